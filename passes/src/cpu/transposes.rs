//! Vectorizes copies between fields that have different contiguous dimensions, by transposing square blocks in
//! registers.
//!
//! ```text
//! scf.for %c { scf.for %k {                            scf.for %c step 4 { scf.for %k step 4 {
//!   write (read %a[%c, %k]) into %b[%c, %k]     =>       4 loads of vectors, 8 shuffles, 4 stores of vectors } }
//! } {stencil.transpose} }                              the loops as they were, for the elements that are left
//! ```

use stencil_dialects::prelude::*;

use crate::analysis::facts::ProgramFacts;
use crate::options::Options;
use crate::rewrite::low_level::{LowLevel, has_symbol, memory_type};
use crate::target::budgets;
use crate::target::cpu::vectors;

pub fn vectorize_transposes(program: ops::Program, options: &Options) {
    let facts = ProgramFacts::new(program, options);
    let loops = Vec::from_iter(ops::For::among(program.descendants()).filter(|op| op.is_transpose()));
    for copy in loops.iter().filter_map(|&inner| Transpose::of(inner, &facts)) {
        if loops.len() > budgets::INLINE_TRANSPOSES {
            copy.replace_by_call(program.parent().expect("a program is in a module"));
        } else {
            copy.vectorize_squares(copy.loops, |builder, side, at| copy.address(builder, side, at));
        }
    }
}

/// A nest of two loops that copies a field. The source is contiguous along the outer loop, and the destination along
/// the inner.
struct Transpose {
    loops: [ops::For; 2],
    /// The source and the destination.
    fields: [Value; 2],
    indices: Vec<Value>,
    element: Type,
    lanes: i64,
}

impl Transpose {
    fn of(inner: ops::For, facts: &ProgramFacts) -> Option<Self> {
        let outer = ops::For::of(inner.parent()?).filter(|outer| outer.body().statements() == [*inner])?;
        let &[read, write] = inner.body().statements().as_slice() else { return None };
        let (read, write) = (ops::Read::of(read)?, ops::Write::of(write)?);
        let (from, to, indices) = (read.memory(), write.field(), read.indices());
        let runs_along =
            |field, op: ops::For| facts.unit_axis(field).is_some_and(|axis| indices.get(axis) == Some(&op.counter()));
        // A square's rows could straddle two blocks.
        [from, to].iter().all(|&field| facts.blocked_dim(field).is_none()).then_some(())?;
        let element = memory_type(from.ty().element());
        let lanes = (facts.machine.vector_bits() as i64 / i64::from(element.bits())).min(vectors::TRANSPOSE_LANES);
        (lanes > 1 && runs_along(from, outer) && runs_along(to, inner) && indices == write.indices()).then_some(())?;
        Some(Self { loops: [outer, inner], fields: [from, to], indices, element, lanes })
    }

    /// Emits the address of an element of the source (`side` 0) or the destination (1). `at` holds a value for each
    /// loop's counter.
    fn address(&self, builder: Builder, side: usize, at: [Value; 2]) -> Value {
        let counters = self.loops.map(ops::For::counter);
        builder.address(self.fields[side], &Mapping::of(&counters, &at).get_all(&self.indices))
    }

    /// Emits vector code for the whole squares that `loops` cover, and narrows `loops` to the remaining elements.
    fn vectorize_squares(&self, loops: [ops::For; 2], address: impl Fn(Builder, usize, [Value; 2]) -> Value) {
        let ([outer, inner], lanes) = (loops, self.lanes);
        let (builder, row_type) = (Builder::before(*outer), self.element.vector_of(lanes as usize));
        let whole_stop =
            |op: ops::For| builder.addi(op.start(), builder.round_down(builder.subi(op.stop(), op.start()), lanes));
        let [outer_stop, inner_stop] = loops.map(whole_stop);
        let step = builder.index(lanes);
        builder.for_loop([outer.start(), outer_stop, step], &[], |builder, i, _| {
            builder.for_loop([inner.start(), inner_stop, step], &[], |builder, j, _| {
                let plus = |index, more| builder.addi(index, builder.index(more));
                let load = |row| builder.load_from(address(builder, 0, [i, plus(j, row)]), row_type);
                for (row, vector) in (0..).zip(transposed(builder, (0..lanes).map(load).collect())) {
                    builder.store_to(address(builder, 1, [plus(i, row), j]), vector);
                }
                Vec::new()
            });
            Vec::new()
        });
        let body = Builder::before(*inner);
        inner.set_operand(0, body.select(body.less(outer.counter(), outer_stop), inner_stop, inner.start()));
        outer.set_operand(0, builder.select(builder.less(inner_stop, inner.stop()), outer.start(), outer_stop));
    }

    /// Defines the transposing function `symbol(from, to, from_stride, to_stride, outer_length, inner_length)`.
    fn define(&self, symbol: &str, module: Op) {
        let (ctx, place) = (module.ctx(), Builder::at_start(module.body(), module.loc()));
        let inputs = [[ctx.pointer(0); 2], [ctx.int(64); 2], [ctx.int(64); 2]].concat();
        let body = place.new_block(&inputs);
        let [strides, lengths] =
            [2, 4].map(|first| [first, first + 1].map(|number| body.resize(body.block().arg(number), ctx.index())));
        let address = |builder: Builder, side: usize, at: [Value; 2]| {
            let offset = builder.addi(builder.muli(at[1 - side], strides[side]), at[side]);
            builder.gep(body.block().arg(side), self.element, offset)
        };
        let (zero, mut inner) = (body.index(0), None);
        let outer = body.for_each(zero, lengths[0], |builder, i| {
            inner = Some(builder.for_each(zero, lengths[1], |builder, j| {
                let value = builder.load_from(address(builder, 0, [i, j]), self.element);
                builder.store_to(address(builder, 1, [i, j]), value);
            }));
        });
        self.vectorize_squares([outer, inner.expect("the outer loop has a body")], address);
        body.op(LlvmOp::Return, &[], &[], &[]);
        let function = place.function(symbol, &inputs, None, Some(body.block()));
        function.set_attr("linkage", ctx.parse_attr("#llvm.linkage<internal>"));
    }

    /// Replaces both loops by a call of the module's one function for transposes of this element type.
    fn replace_by_call(&self, module: Op) {
        let symbol = format!("stencil.transpose.{}", self.element);
        if !has_symbol(module, &symbol) {
            self.define(&symbol, module);
        }
        let builder = Builder::before(*self.loops[0]);
        let corners = [0, 1].map(|side| self.address(builder, side, self.loops.map(ops::For::start)));
        let stride = |side: usize| {
            let axis = self.indices.iter().position(|&index| index == self.loops[1 - side].counter());
            let dim = self.fields[side].ty().dims()[axis.expect("each loop runs along an axis")];
            builder.widen(builder.stride(self.fields[side], dim))
        };
        let lengths = self.loops.map(|op| builder.widen(builder.length(op.start(), op.stop())));
        builder.call(&symbol, &[corners, [0, 1].map(stride), lengths].concat(), None);
        self.loops[0].erase();
    }
}

/// Transposes a square of vectors by swapping ever larger blocks across the diagonal, which takes one instruction per
/// vector and round.
fn transposed(builder: Builder, mut rows: Vec<Value>) -> Vec<Value> {
    let lanes = rows.len();
    for block in (0..lanes.ilog2()).map(|round| 1 << round) {
        let swapped = |row: usize| {
            let source = |lane: usize| (lane & !block | row & block) + if lane & block == 0 { 0 } else { lanes };
            let mask = builder.ctx().i64s_attr(&(0..lanes).map(|lane| source(lane) as i64).collect::<Vec<_>>());
            builder.value(VectorOp::Shuffle, &[rows[row & !block], rows[row | block]], rows[0].ty(), &[("mask", mask)])
        };
        rows = (0..lanes).map(swapped).collect();
    }
    rows
}
