//! Vectorizes each loop that has the attribute `stencil.vector`, with the number of lanes that `choose-lanes` has given
//! it.
//!
//! ```text
//! scf.for %k = %lo to %hi {                scf.for %k = round_down(%lo) to %hi step 8 {
//!   %x = llvm.load %row[%k]          =>      %mask = %lo <= %k + [0, ..., 7] < %hi
//!   ...                                      %x = llvm.intr.masked.load %row[%k], %mask : vector<8xf64>
//! } {stencil.vector, stencil.lanes = 8}      ...
//! ```
//!
//! The iterations are independent by construction, so no dependence analysis is needed. Vectors start at multiples of
//! their length, and so are aligned if rows are. They count from zero, or from an index at which a cache line of an
//! output starts: the loop's `stencil.vector_origin`, or else the kernel's phase.
//!
//! A loop with the attribute `stencil.masked` has only that masked body. In other loops the masked body runs only for
//! the vectors that straddle an end of the loop or a boundary condition. The *plain* vectors, which straddle neither,
//! run a second body without masks, in which such conditions are scalar.

mod delayed;
mod edges;
mod inner_loops;
mod lanes;
mod loads;
mod two_rows;

use stencil_dialects::prelude::*;

use self::delayed::Delayed;
use self::edges::Edges;
use self::lanes::Lanes;
use self::loads::declare_zero;
use crate::analysis::loops::{full_range, vector_loops};
use crate::analysis::sum::Sum;
use crate::rewrite::cuts::Cut;
use crate::rewrite::low_level::LowLevel;
use crate::rewrite::statements::require_host_functions;
use crate::rewrite::symbolic::Symbolic;

pub fn vectorize(module: Op) -> Result<()> {
    require_host_functions(module)?;
    let is_horizontal = |decl: &ops::DimDecl| decl.kind() == Some(DimKind::Horizontal);
    let horizontal =
        Vec::from_iter(ops::DimDecl::among(module.body().ops()).filter(is_horizontal).map(ops::DimDecl::dim));
    for op in vector_loops(module) {
        let lanes = op.lanes().filter(|&lanes| lanes > 1);
        let lanes = lanes.ok_or_else(|| op.error("this loop has no lanes; run --stencil-choose-lanes first"))?;
        let kernel = ops::Kernel::around(*op).ok_or_else(|| op.error("this vector loop is in no kernel"))?;
        let is_structured = kernel.domain().iter().filter(|range| horizontal.contains(&range.dim)).count() > 1;
        let mut phase = op.along().and_then(|dim| kernel.phase_along(dim));
        for origin in ops::VectorOrigin::among(op.body().ops()) {
            phase = Some(origin.index());
            origin.erase();
        }
        Loop { op, lanes, phase, is_structured }.emit(Builder::before(*op), op.is_masked());
        op.erase();
    }
    declare_zero(module);
    Ok(())
}

struct Loop {
    op: ops::For,
    lanes: i64,
    /// The index from which vectors count, if that is not zero.
    phase: Option<Value>,
    is_structured: bool,
}

/// The facts about a plain vector: one that straddles neither an end of the loop nor a boundary condition.
struct Plain {
    /// The start of the range `start..stop`, in which all the vector's lanes lie.
    start: Value,
    stop: Value,
    /// The indices at which a condition changes its value. The vector straddles none of them.
    cuts: Vec<Value>,
    /// The conditions that have the same value in all lanes, each with that value if it is known.
    agreed: Vec<(Value, Option<bool>)>,
}

impl Loop {
    fn is_aligned(&self, bound: Sum) -> bool {
        self.phase.is_none() && bound.base.is_none() && bound.constant % self.lanes == 0
    }

    fn emit(&self, builder: Builder, masks_are_free: bool) {
        let (op, plain) = (self.op, self.plain(builder));
        let is_always_plain = plain.cuts.is_empty()
            && [(plain.start, op.start()), (plain.stop, op.stop())]
                .into_iter()
                .all(|(inner, outer)| inner == outer && self.is_aligned(outer.into()));
        let start = builder.round_down_from(self.phase, op.start(), self.lanes);
        let mut delayed = Delayed::new(builder, op, self.lanes as usize);
        let bounds = [start, op.stop(), builder.index(self.lanes)];
        let new = builder.for_loop(bounds, &delayed.state.clone(), |inner, counter, pending| {
            delayed.state = pending.to_vec();
            // Hiding the counter from LLVM stops strength reduction from giving each row its own pointer, which would
            // spill.
            let first = inner.opaque(counter);
            let body = |builder: Builder, is_plain: bool| {
                let (agreed, mask) =
                    if is_plain { (plain.agreed.as_slice(), None) } else { (&[][..], self.mask(builder, counter)) };
                let is_rare = !is_plain && !masks_are_free;
                let mut lanes = Lanes::new(self.lanes as usize, op.counter(), first, agreed, is_rare, delayed.clone());
                lanes.block(builder, op.body(), mask);
                lanes.delayed.state
            };
            if is_always_plain || masks_are_free {
                body(inner, is_always_plain)
            } else {
                inner.if_else(inner.likely(self.is_plain(inner, counter, &plain)), body)
            }
        });
        new.set_along(op.along());
        delayed.state = new.results();
        delayed.flush(builder);
    }

    /// Emits the mask of the lanes that lie in the loop's range. Returns `None` if all lanes always do.
    fn mask(&self, builder: Builder, first: Value) -> Option<Value> {
        let [start, stop] =
            [self.op.start(), self.op.stop()].map(|bound| Some(bound).filter(|&bound| !self.is_aligned(bound.into())));
        let below = |bound: Value| Lanes::below(builder, builder.subi(bound, first), self.lanes as usize);
        builder.all(start.map(|start| builder.not(below(start))).into_iter().chain(stop.map(below)))
    }

    /// Finds the range of the plain vectors, and the conditions that are scalar in them.
    fn plain(&self, builder: Builder) -> Plain {
        let (op, mut symbolic) = (self.op, Symbolic::new(builder));
        let (range, _) = full_range(op);
        let mut plain = Plain { start: op.start(), stop: op.stop(), cuts: Vec::new(), agreed: Vec::new() };
        let edges = self.is_structured.then(|| Edges::of(range));
        for condition in op.descendants().into_iter().flat_map(Op::results) {
            let Some(cut) = Cut::at_invariant(condition, op) else { continue };
            let at = symbolic.value(cut.at);
            let is_near = |end: Sum| cut.at.minus(end).is_some_and(|distance| distance.abs() <= self.lanes);
            // A boundary layer is too thin to hold a plain vector, so plain vectors are confined to the interior.
            let guess = edges.as_ref().and_then(|edges| edges.interior_is_below(cut.at));
            let below = if guess.unwrap_or_else(|| is_near(range.stop.into())) {
                plain.stop = symbolic.min(plain.stop, at);
                Some(true)
            } else if guess.is_some()
                || is_near(range.start.into())
                || is_near(Sum { base: None, constant: 0 }) && range.start.constant().is_none()
            {
                plain.start = symbolic.max(plain.start, at);
                Some(false)
            } else {
                if !self.is_aligned(cut.at) && !plain.cuts.contains(&at) {
                    plain.cuts.push(at);
                }
                None
            };
            plain.agreed.push((condition, below.map(|below| below == cut.below)));
        }
        plain
    }

    /// Emits the test of whether the vector that starts at `first` is plain.
    fn is_plain(&self, builder: Builder, first: Value, plain: &Plain) -> Value {
        let last = builder.addi(first, builder.index(self.lanes - 1));
        let inside = builder.andi(builder.cmpi(IntPredicate::Sge, first, plain.start), builder.less(last, plain.stop));
        let misses =
            |&cut: &Value| builder.cmpi(IntPredicate::Uge, builder.subi(last, cut), builder.index(self.lanes - 1));
        plain.cuts.iter().map(misses).fold(inside, |all, one| builder.andi(all, one))
    }
}
