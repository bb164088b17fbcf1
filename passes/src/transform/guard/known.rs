//! Guards for a program whose bounds are all constants, such as the merged calls of a recorded step.
//!
//! Only the accesses that really leave a field are then guarded. Temps that stand for stores are checked as those
//! stores were, so that no check has to compute all the calls before it.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use super::conditionally_read;
use crate::analysis::cuboid::Cuboid;
use crate::analysis::footprint::{Effect, Footprint};
use crate::analysis::sum::LIMIT;

/// The applies that stand for stores, each with the temp that it copies and the box in which that is needed.
pub type Stored = FxHashMap<Op, (Value, Cuboid)>;

/// Marks the fields as `guarded` that conditional reads at known positions leave. `ranges` has the positions of each
/// parameter along its axes, which every call must keep.
pub fn guard_known_reads(program: ops::Program, ranges: &[Cuboid]) {
    let is_conditional = conditionally_read(program);
    for (_, effect) in Footprint::of(program).into_iter().flat_map(|footprint| footprint.effects) {
        let Effect::Load { param, needed, .. } = effect else { continue };
        let mut guarded = program.guarded_dims(param).unwrap_or_default();
        for ((dim, read), has) in program.params()[param].ty().dims().into_iter().zip(needed.0).zip(&ranges[param].0) {
            let is_known = -LIMIT <= read.start && read.end <= LIMIT;
            if is_conditional[param]
                && is_known
                && (read.start < has.start || has.end < read.end)
                && !guarded.contains(&dim)
            {
                guarded.push(dim);
                program.set_guarded_dims(param, &guarded);
                program.set_guarded_ranges(param, &ranges[param].0);
            }
        }
    }
}

/// Whether an access of a field is known to stay within it along `dims`.
pub fn stays_inside(program: ops::Program, footprint: &Footprint, access: Op, field: Value, dims: &[Dim]) -> bool {
    let Some(read) = footprint.boxes.get(&access) else { return false };
    let mut guarded = field.ty().dims().into_iter().zip(&read.0).filter(|(dim, _)| dims.contains(dim));
    guarded.all(|(dim, read)| {
        program.guarded_range(field, dim).is_some_and(|has| has.start <= read.start && read.end <= has.end)
    })
}

/// Lists the applies that stand for stores, and that are needed in a known box.
pub fn stored_temps(program: ops::Program, footprint: &Footprint) -> Stored {
    let is_known = |needed: &&Cuboid| needed.0.iter().all(|range| -LIMIT <= range.start && range.end <= LIMIT);
    let entry = |apply: ops::Apply| {
        Some((*apply, (apply.stored_temp()?, footprint.boxes.get(&*apply).filter(is_known)?.clone())))
    };
    ops::Apply::among(program.statements()).filter_map(entry).collect()
}

/// Replaces the applies that stand for stores by the temps that they copy.
pub fn erase_stored_temps(program: ops::Program) {
    for apply in ops::Apply::among(program.statements()) {
        apply.stored_temp().into_iter().for_each(|temp| apply.replace(&[temp]));
    }
}
