//! Conditions that cut an axis in two.

use stencil_dialects::prelude::*;

use super::symbolic::Sum;

/// Whether a value is the same at every point of a program.
pub fn is_uniform(value: Value) -> bool {
    value.constant().is_some() || value.block().parent().and_then(ops::Program::of).is_some()
}

/// The condition `axis < cut` if `below`, and otherwise `axis >= cut`.
#[derive(Clone, Copy)]
pub struct Comparison {
    /// A position that is an argument of a block.
    pub axis: Value,
    /// The uniform operand of the comparison.
    pub bound: Value,
    pub cut: Sum,
    pub below: bool,
}

impl Comparison {
    pub fn of(condition: Value) -> Option<Self> {
        let op = condition.def().filter(|op| op.name() == "arith.cmpi")?;
        let (inclusive, below) = match IntPredicate::of(op)? {
            IntPredicate::Slt => (false, true),
            IntPredicate::Sle => (true, true),
            IntPredicate::Sgt => (true, false),
            IntPredicate::Sge => (false, false),
            _ => return None,
        };
        let oriented = |index: Value, bound: Value, swapped: bool| {
            let (axis, offset) = shifted_axis(ops::Index::of(index.def()?)?.position())?;
            let cut = is_uniform(bound).then(|| Sum::from(bound).plus(i64::from(inclusive != swapped) - offset))?;
            Some(Self { axis, bound, cut, below: below != swapped })
        };
        oriented(op.operand(0), op.operand(1), false).or_else(|| oriented(op.operand(1), op.operand(0), true))
    }

    /// This comparison if it is `taken`, and otherwise its opposite.
    pub fn when(self, taken: bool) -> Self {
        Self { below: self.below == taken, ..self }
    }
}

/// The block argument and the constant that a position is the sum of.
fn shifted_axis(position: Value) -> Option<(Value, i64)> {
    let Some(op) = position.def() else { return Some((position, 0)) };
    let shift = ops::Shift::of(op)?;
    let (axis, offset) = shifted_axis(shift.position())?;
    Some((axis, offset.checked_add(shift.offset().constant()?)?))
}

/// The conditions that are all `taken` if this one is, itself included.
pub fn implied_by(condition: Value, taken: bool) -> Vec<Value> {
    let connective = if taken { "arith.andi" } else { "arith.ori" };
    let mut conditions = vec![condition];
    let mut next = 0;
    while let Some(&condition) = conditions.get(next) {
        for operand in condition.def().filter(|op| op.name() == connective).map(Op::operands).unwrap_or_default() {
            if !conditions.contains(&operand) {
                conditions.push(operand);
            }
        }
        next += 1;
    }
    conditions
}

/// The condition of each `scf.if` around a block, from the inside out, and which way it went.
pub fn enclosing_conditions(block: Block) -> impl Iterator<Item = (Value, bool)> {
    let blocks = std::iter::successors(Some(block), |block| ops::If::of(block.parent()?).map(|op| op.block()));
    blocks.filter_map(|block| ops::If::of(block.parent()?).map(|op| (op.condition(), op.branch(true) == Some(block))))
}
