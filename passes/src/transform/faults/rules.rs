//! The rules by which faults pass through arithmetic, and by which NaNs and reads outside a field cause them.

use stencil_dialects::prelude::*;

use super::{Cause, Tracer, Watch};
use crate::rewrite::region::guarded_bounds;

/// Combines faults into the one that arises first in the program. Returns `None` if all of them are `None`.
pub(super) fn first(b: Builder, faults: impl IntoIterator<Item = Option<Value>>) -> Option<Value> {
    let mut distinct = Vec::new();
    for fault in faults.into_iter().flatten() {
        if !distinct.contains(&fault) {
            distinct.push(fault);
        }
    }
    distinct.into_iter().reduce(|one, other| b.maxsi(one, other))
}

/// Returns the fault, or else the constant 0, which stands for no fault.
pub(super) fn or_none(b: Builder, fault: Option<Value>) -> Value {
    fault.unwrap_or_else(|| b.zero(b.ctx().int(64)))
}

pub(super) fn is_raised(b: Builder, fault: Value) -> Value {
    b.less(b.zero(fault.ty()), fault)
}

pub(super) fn is_not_finite(b: Builder, number: Value) -> Value {
    b.cmpf(FloatPredicate::Uge, b.unary(Arith::AbsF, number), b.float(number.ty(), f64::INFINITY))
}

impl Tracer {
    /// Returns the fault of a scalar op's result, given the `faults` of its operands.
    pub(super) fn of_arithmetic(&mut self, b: Builder, op: Op, faults: &[Option<Value>]) -> Option<Value> {
        let (result, any) = (op.result(0), || first(b, faults.iter().copied()));
        match (op.view(), faults) {
            (View::Select(_), &[condition, then, otherwise]) => {
                let choose = |_| b.select(op.operand(0), or_none(b, then), or_none(b, otherwise));
                first(b, [condition, then.or(otherwise).map(choose)])
            }
            // An operand that has no fault and decides the result alone hides the other's fault, as in `valid && x >
            // 0`.
            (View::Arith(logic @ (Arith::AndI | Arith::OrI)), _) if result.ty().is_bool() => {
                let decides = |(operand, fault): (Value, &Option<Value>)| {
                    let truth = if logic == Arith::OrI { operand } else { b.not(operand) };
                    fault.map_or(truth, |fault| b.andi(truth, b.not(is_raised(b, fault))))
                };
                let fault = any()?;
                let is_decided = op.operands().into_iter().zip(faults).map(decides).reduce(|x, y| b.ori(x, y))?;
                Some(b.select(is_decided, or_none(b, None), fault))
            }
            _ if self.watch != Watch::Origins => any(),
            _ if !result.ty().is_float() || result.constant().and_then(Attr::as_float).is_some_and(f64::is_finite) => {
                None
            }
            _ => {
                let name = ops::Math::of(op).map_or_else(|| op.name(), |math| math.function().keyword().to_owned());
                let (cause, is_bad) = (Cause::NotFiniteResult { op: name }, is_not_finite(b, result));
                let own = self.sites.raise(b, op, cause, is_bad, None);
                Some(any().map_or(own, |earlier| b.select(b.andi(is_bad, is_raised(b, earlier)), earlier, own)))
            }
        }
    }

    /// Under [`Watch::Origins`], gives each float parameter a fault that is raised if it is not finite.
    pub(super) fn arguments(&mut self) {
        let (params, b) = (self.program.params(), Builder::at_start(self.program.body(), self.program.loc()));
        let is_watched = self.watch == Watch::Origins;
        for param in params.into_iter().filter(|param| is_watched && param.ty().is_float()) {
            let cause = Cause::NotFiniteArgument { param: param.number() };
            let fault = self.sites.raise(b, *self.program, cause, is_not_finite(b, param), None);
            self.set_fault(param, Some(fault));
        }
    }

    /// Returns a fault that is raised if `value`, which `op` has read from `field` at `point`, is not finite.
    pub(super) fn of_element(&mut self, b: Builder, op: Op, field: Value, point: &[Value], value: Value) -> Value {
        let count = |earlier, (range, &position): (Range, &Value)| {
            b.addi(b.muli(earlier, b.subi(range.stop, range.start)), b.subi(b.index_of(position), range.start))
        };
        let index = self.bounds(field).into_iter().zip(point).fold(b.index(0), count);
        let cause = Cause::NotFiniteArgument { param: field.number() };
        self.sites.raise(b, op, cause, is_not_finite(b, value), Some(index))
    }

    /// Makes the positions of `point` invalid where they lie outside `memory`, and returns the fault of `op` for that.
    pub(super) fn confine(&mut self, b: Builder, op: Op, memory: Value, point: &mut [Value]) -> Option<Value> {
        let is_valid = b.all(point.iter().map(|&position| b.valid(position)))?;
        let mut faults = Vec::new();
        for (axis, (position, range)) in point.iter_mut().zip(self.bounds(memory)).enumerate() {
            let index = b.index_of(*position);
            *position = b.at(
                range.dim,
                Offset::Dynamic(b.select(is_valid, index, range.stop)),
                Some([range.start, range.stop]),
            );
            let (cause, is_outside) =
                (Cause::OutsideMemory { param: memory.number(), axis }, b.not(b.valid(*position)));
            faults.push(Some(self.sites.raise(b, op, cause, b.andi(is_valid, is_outside), Some(index))));
        }
        first(b, faults)
    }

    /// Returns a fault of `op` that is raised if `point` is valid and one of `positions` lies outside `memory`. Each
    /// position comes with the number of its axis.
    pub(super) fn outside(
        &mut self,
        b: Builder,
        op: Op,
        memory: Value,
        point: &[Value],
        positions: &[(usize, Value)],
    ) -> Option<Value> {
        let (is_valid, bounds) = (b.all(point.iter().map(|&position| b.valid(position)))?, self.bounds(memory));
        let along = |&(axis, position): &(usize, Value)| {
            let (index, cause) = (b.index_of(position), Cause::OutsideMemory { param: memory.number(), axis });
            let is_outside = b.not(b.within(index, bounds[axis].start, bounds[axis].stop));
            Some(self.sites.raise(b, op, cause, b.andi(is_valid, is_outside), Some(index)))
        };
        first(b, positions.iter().map(along))
    }

    fn bounds(&self, memory: Value) -> Vec<Range> {
        let b = Builder::at_start(self.program.body(), memory.loc());
        memory.ty().dims().into_iter().map(|dim| guarded_bounds(b, self.program, memory, dim)).collect()
    }
}
