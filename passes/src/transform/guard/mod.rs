//! Lets a conditional read lie outside its field or table, as long as its value reaches no output.
//!
//! ```text
//! %m: field {guarded = [@K]}                %site = reduce max (the fault of %r), near the ends of K
//!                                           stencil.report %site
//! %x = access %m[%k + 1]             =>     %x = access (%m within its bounds, and else zero)[%k + 1]
//! %r = select %c, %x, %y                    %r = select %c, %x, %y
//! store %r into %out                        store %r into %out
//! ```
//!
//! The check runs ahead of the stores, so no zero that stands for a missing element is ever stored. It computes only
//! the conditions, and only where a read can lie outside. The driver marks a parameter `guarded` once a call has found
//! it too small, so other programs and calls never have this code.

mod checks;
mod conditional;
mod interior;
mod known;

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use self::conditional::Conditional;
pub use self::conditional::conditionally_read;
pub use self::known::guard_known_reads;
use crate::analysis::footprint::Footprint;
use crate::options::Options;
use crate::prepare::flatten::require_flat;
use crate::rewrite::region::guarded_bounds;
use crate::rewrite::simplify::erase_dead;
use crate::transform::faults::{GuardedRead, GuardedReads, pointwise, read_only_by_accesses};
use crate::transform::reductions::expand_local_reductions;

pub fn guard_reads(program: ops::Program, options: &Options) -> Result<()> {
    let with_dims = |param: Value| Some((param, program.guarded_dims(param.number())?));
    let guarded = FxHashMap::from_iter(program.params().into_iter().filter_map(with_dims));
    if guarded.is_empty() {
        known::erase_stored_temps(program);
        return Ok(());
    }
    require_flat(program)?;
    erase_dead(program.body());
    let loads =
        Vec::from_iter(ops::Load::among(program.statements()).filter(|load| guarded.contains_key(&load.field())));
    loads.iter().copied().for_each(read_only_by_accesses);

    let (conditional, mut reads) = (Conditional::of(program), GuardedReads::default());
    let footprint = Footprint::of(program).unwrap_or_default();
    let top = Builder::at_start(program.body(), program.loc());
    for load in loads {
        let (field, dims) = (load.field(), &guarded[&load.field()]);
        let needs_a_guard = |&access: &Op| {
            conditional.may_be_guarded(access) && !known::stays_inside(program, &footprint, access, field, dims)
        };
        let accesses = Vec::from_iter(load.temp().users().filter(needs_a_guard));
        let padded = pad(load, &Vec::from_iter(dims.iter().map(|&dim| guarded_bounds(top, program, field, dim))));
        for access in accesses {
            let is_guarded = |(_, at): &(usize, Value)| at.ty().as_position().is_some_and(|dim| dims.contains(&dim));
            let positions = access.operands_from(1).into_iter().enumerate().filter(is_guarded).collect();
            reads.insert(access, GuardedRead { memory: field, positions });
            access.set_operand(0, padded);
        }
    }
    for table in program.params() {
        let rows = table.ty().as_table().map(|ty| ty.source);
        let Some(rows) = rows.filter(|rows| guarded.get(&table).is_some_and(|dims| dims.contains(rows))) else {
            continue;
        };
        let rows = top.bounds(table, rows);
        let is_a_read = |op: &Op| matches!(op.view(), View::Lookup(_) | View::Reduce(_));
        for read in table.users().filter(is_a_read).filter(|&read| conditional.may_be_guarded(read)) {
            reads.insert(read, GuardedRead { memory: table, positions: vec![(0, read.operand(1))] });
            read.set_operand(1, confine(Builder::before(read), read.operand(1), rows));
        }
    }
    checks::add_checks(program, &reads, &known::stored_temps(program, &footprint), options)?;
    known::erase_stored_temps(program);
    erase_dead(program.body());
    expand_local_reductions(program, options)
}

/// Emits a temp that equals the load within `bounds`, and zero outside them.
fn pad(load: ops::Load, bounds: &[Range]) -> Value {
    let b = Builder::after(*load);
    let zero = pointwise(b, load.temp(), |body, _| body.zero(load.temp().ty().element()));
    bounds
        .iter()
        .fold(load.temp(), |inner, range| b.piecewise(range.dim, &[(zero, range.start), (inner, range.stop)], zero))
}

/// Emits a position that equals `position` within `range`, and is invalid outside it.
fn confine(b: Builder, position: Value, range: Range) -> Value {
    let index = b.select(b.valid(position), b.index_of(position), range.stop);
    b.at(range.dim, Offset::Dynamic(index), Some([range.start, range.stop]))
}
