//! Works out, forwards from the guarded reads, where a temp cannot depend on a read outside an argument.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use super::known::Stored;
use crate::rewrite::region::guarded_bounds;
use crate::transform::faults::GuardedReads;

/// The points of a temp that certainly depend on no read outside an argument.
#[derive(Clone, Copy)]
pub enum Interior {
    Everywhere,
    Within(Range),
    Unknown,
}

/// The interior of each temp in a program.
pub struct Interiors(FxHashMap<Value, Interior>);

impl Interiors {
    /// Finds the interiors. Their bounds are emitted at `b`, which must come after the program's scalars.
    pub fn of(b: Builder, program: ops::Program, reads: &GuardedReads, stored: &Stored) -> Self {
        let mut known = Self(FxHashMap::default());
        for op in program.statements().into_iter().filter(|op| !op.is_barrier() && !stored.contains_key(op)) {
            let mut interior = Interior::Everywhere;
            for reader in op.descendants().into_iter().chain([op]) {
                let limits = known.limits(b, reader, reads).into_iter();
                interior = limits.fold(interior, |interior, limit| interior.meet(b, limit));
            }
            // A scan carries a fault along its dimension.
            if let (Interior::Within(range), Some(scan)) = (interior, ops::Scan::of(op))
                && range.dim == scan.range().dim
            {
                interior = Interior::Unknown;
            }
            known.0.extend(op.results().into_iter().map(|temp| (temp, interior)));
        }
        known
    }

    pub fn get(&self, temp: Value) -> Interior {
        self.0.get(&temp).copied().unwrap_or(Interior::Everywhere)
    }

    /// Returns the interiors to which `reader` limits the results of the top-level op that contains it.
    fn limits(&self, b: Builder, reader: Op, reads: &GuardedReads) -> Vec<Interior> {
        if let Some(read) = reads.get(&reader) {
            let dims = read.memory.ty().dims();
            let program = ops::Program::around(reader).expect("the read is in a program");
            let limit = |&(axis, position): &(usize, Value)| {
                keeping_within(b, position, guarded_bounds(b, program, read.memory, dims[axis]))
            };
            return read.positions.iter().map(limit).collect();
        }
        let limit = |operand: Value| match (self.get(operand), reader.view()) {
            (Interior::Within(range), View::Access(access)) => {
                let along = access.positions().into_iter().find(|position| position.ty() == range.dim.position_type());
                along.map_or(Interior::Unknown, |position| keeping_within(b, position, range))
            }
            (Interior::Within(_), View::Array(_)) => Interior::Unknown,
            (interior, _) => interior,
        };
        reader.operands().into_iter().map(limit).collect()
    }
}

/// Returns the points of a body at which `position` lies within `range`. They are unknown unless `position` is the
/// body's own point or a shift of it.
fn keeping_within(b: Builder, position: Value, range: Range) -> Interior {
    let Some(dim) = position.ty().as_position() else { return Interior::Unknown };
    match position.def().map(Op::view) {
        None if position.block().parent().and_then(ops::Reduce::of).is_none() => {
            Interior::Within(Range { dim, ..range })
        }
        Some(View::Shift(shift)) => {
            let offset = shift.offset().constant().map_or(shift.offset(), Offset::Literal);
            let [start, stop] = [range.start, range.stop].map(|bound| b.subi(bound, b.offset_value(offset)));
            keeping_within(b, shift.position(), Range { dim, start, stop })
        }
        _ => Interior::Unknown,
    }
}

impl Interior {
    /// Returns the intersection of two interiors, which is unknown if they limit different dimensions.
    pub fn meet(self, b: Builder, other: Self) -> Self {
        match (self, other) {
            (Self::Everywhere, one) | (one, Self::Everywhere) => one,
            (Self::Within(one), Self::Within(other)) if one == other => self,
            (Self::Within(one), Self::Within(other)) if one.dim == other.dim => Self::Within(Range {
                start: b.maxsi(one.start, other.start),
                stop: b.minsi(one.stop, other.stop),
                ..one
            }),
            _ => Self::Unknown,
        }
    }

    /// Returns boxes that cover the part of `domain` outside this interior.
    pub fn outside(self, b: Builder, domain: &Domain) -> Vec<Domain> {
        let (interior, whole) = match self {
            Self::Everywhere => return Vec::new(),
            Self::Within(range) if let Some(whole) = domain.along(range.dim) => (range, whole),
            _ => return vec![domain.clone()],
        };
        let first = b.maxsi(b.minsi(interior.start, whole.stop), whole.start);
        let end = b.maxsi(b.minsi(interior.stop, whole.stop), first);
        let with = |slab: Range| domain.iter().map(|&range| if range.dim == slab.dim { slab } else { range }).collect();
        [Range { stop: first, ..whole }, Range { start: end, ..whole }].map(with).into()
    }
}
