//! Moves the statements of a program to other positions, so that calls which see one array with different origins can
//! share a program. Shifts stay as they are, and so the statements still fuse.
//!
//! ```text
//! %i = stencil.index %p                      %i = stencil.index (stencil.shift %p by -3)
//! store %t into %f [@I = 0 to 8]       =>    store %t into %f [@I = 3 to 11]
//! ```

use stencil_dialects::prelude::*;

use crate::analysis::sum::LIMIT;
use crate::transform::faults::pointwise;

/// Returns the dimensions along which [`translate`] cannot move a program: those of tables, those that a shift leads
/// from or onto, and those with a bound or a cut that is not constant.
pub fn pinned_dims(program: ops::Program) -> Vec<Dim> {
    let tables = program.params().into_iter().filter_map(|param| param.ty().as_table());
    let mut pinned = Vec::from_iter(tables.flat_map(|table| [table.source, table.local, table.target]));
    for op in program.descendants() {
        if let Some(shift) = ops::Shift::of(op).filter(|shift| shift.position().ty() != op.result(0).ty()) {
            pinned.extend([shift.position(), op.result(0)].into_iter().filter_map(|one| one.ty().as_position()));
        }
        let varies = |&(operand, _): &(usize, Dim)| op.operand(operand).constant_int().is_none();
        pinned.extend(bounds_of(op).into_iter().filter(varies).map(|(_, dim)| dim));
    }
    pinned
}

/// Rewrites top-level statements so that each temp has at `p + offset(dim)` what it had at `p`. The fields that they
/// load and store must move likewise. `offset` must be zero along the [`pinned_dims`].
pub fn translate(statements: &[Op], offset: impl Fn(Dim) -> i64) {
    for op in statements.iter().flat_map(|&op| op.descendants().into_iter().chain([op])) {
        let builder = Builder::before(op);
        for (operand, dim) in bounds_of(op).into_iter().filter(|&(_, dim)| offset(dim) != 0) {
            let bound = op.operand(operand).constant_int().expect("the dimension is not pinned");
            // Only a cut may lie beyond the limit, where it stands for infinity.
            let moved = if (-LIMIT..=LIMIT).contains(&bound) { bound + offset(dim) } else { bound };
            op.set_operand(operand, builder.index(moved));
        }
        let moved_dim = |position: Value| position.ty().as_position().filter(|&dim| offset(dim) != 0);
        match op.view() {
            View::Index(index) if let Some(dim) = moved_dim(index.position()) => {
                op.set_operand(0, builder.shift(index.position(), Offset::Literal(-offset(dim)), dim));
            }
            View::At(at) if let Some(dim) = moved_dim(op.result(0)) => {
                let index = match at.index().constant() {
                    Some(index) => Offset::Literal(index.wrapping_add(offset(dim))),
                    None => Offset::Dynamic(builder.addi(op.operand(0), builder.index(offset(dim)))),
                };
                op.replace(&[builder.at(dim, index, at.range().map(|range| [range.start, range.stop]))]);
            }
            _ => {}
        }
    }
}

/// Returns the operands of an op that are bounds or cuts, each by its number and with its dimension.
fn bounds_of(op: Op) -> Vec<(usize, Dim)> {
    let pairs = |first: usize, dims: Vec<Dim>| (first..).zip(dims.into_iter().flat_map(|dim| [dim; 2])).collect();
    match op.view() {
        View::Store(store) => pairs(2, store.domain().dims()),
        View::Scan(scan) => pairs(0, vec![scan.range().dim]),
        View::Array(array) => pairs(0, array.ranges().dims()),
        View::At(at) if let Some(range) = at.range() => pairs(op.operand_count() - 2, vec![range.dim]),
        View::Piecewise(piecewise) => (1..op.operand_count()).step_by(2).map(|cut| (cut, piecewise.dim())).collect(),
        _ => Vec::new(),
    }
}

/// Emits a temp that has at each point what `temp` has at that point plus `offsets`.
pub fn shifted(builder: Builder, temp: Value, offsets: &[i64]) -> Value {
    if offsets.iter().all(|&offset| offset == 0) {
        return temp;
    }
    pointwise(builder, temp, |body, point| {
        let there = |((&position, &offset), dim): ((&Value, &i64), Dim)| match offset {
            0 => position,
            _ => body.shift(position, Offset::Literal(offset), dim),
        };
        body.access(temp, &Vec::from_iter(point.iter().zip(offsets).zip(temp.ty().dims()).map(there)))
    })
}
