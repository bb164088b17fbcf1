//! Unrolls each neighbour reduction into gathers, in slot order, and makes the tests for missing neighbours
//! explicit. Afterwards every access runs at a valid position, so that inlining is plain substitution.
//!
//! ```text
//! neighbor.reduce (%slot, %n) in %table[%c]      %n0 = neighbor.lookup %table[%c, 0]
//!     init(%acc = %z) { %acc + %t[%n] }     =>   %a0 = scf.if valid(%n0) { %z + %t[%n0] } else { %z }
//!                                                %n1 = ...
//! ```

use stencil_dialects::prelude::*;

use crate::analysis::columns::stays_in_range;
use crate::analysis::comparison::{enclosing_conditions, implied_by};

pub fn lower_reductions(program: ops::Program) {
    ops::Access::among(program.descendants()).for_each(guard_access);
    // Inner reductions first, so that each is unrolled once and then copied.
    ops::Reduce::among(program.descendants().into_iter().rev()).for_each(unroll);
}

fn may_be_invalid(position: Value, place: Block) -> bool {
    let by_origin = match position.def().map(Op::view) {
        Some(View::Shift(shift)) => may_be_invalid(shift.position(), place),
        Some(View::At(at)) => !stays_in_range(at),
        Some(View::Lookup(lookup)) => {
            lookup.table_type().skip || may_be_invalid(lookup.source(), place) || may_be_invalid(lookup.slot(), place)
        }
        _ => false,
    };
    let tests_it = |test: Value| test.def().and_then(ops::Valid::of).is_some_and(|test| test.position() == position);
    by_origin
        && !enclosing_conditions(place).any(|(test, taken)| taken && implied_by(test, true).into_iter().any(tests_it))
}

fn guard_access(access: ops::Access) {
    let builder = Builder::before(*access);
    let doubtful = access.positions().into_iter().filter(|&position| may_be_invalid(position, access.block()));
    if let Some(valid) = builder.all(doubtful.map(|position| builder.valid(position))) {
        access
            .replace(&builder.if_or_zero(Some(valid), |inner| vec![inner.access(access.temp(), &access.positions())]));
    }
}

fn unroll(reduce: ops::Reduce) {
    let builder = Builder::before(*reduce);
    let table = reduce.table_type();
    let mut accumulators = reduce.inits();
    for number in 0..table.width {
        let slot = builder.at(table.local, Offset::Literal(number), None);
        let neighbor = builder.lookup(reduce.table(), reduce.source(), slot);
        let arguments = [&[slot, neighbor], accumulators.as_slice()].concat();
        let step = |builder: Builder| builder.inline(reduce.body(), &arguments, &mut Mapping::default());
        accumulators = if may_be_invalid(neighbor, reduce.block()) {
            builder
                .if_else(builder.valid(neighbor), |side, taken| if taken { step(side) } else { accumulators.clone() })
        } else {
            step(builder)
        };
    }
    reduce.replace(&accumulators);
}
