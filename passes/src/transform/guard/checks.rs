//! Puts a check ahead of each store whose values may come from a read outside an argument.
//!
//! A check traces the faults of its own copy of the producers. If it shared the producers with the store, fusion would
//! keep their values in memory between the check and the store.

use rustc_hash::FxHashSet;
use stencil_dialects::ops::{Reducer, Site};
use stencil_dialects::prelude::*;

use super::interior::{Interior, Interiors};
use super::known::Stored;
use crate::analysis::cuboid::Cuboid;
use crate::analysis::facts::ProgramFacts;
use crate::options::Options;
use crate::rewrite::statements::{move_scalars_first, producers_of};
use crate::transform::distribute::Buffers;
use crate::transform::faults::{Cause, GuardedRead, GuardedReads, Sites, pointwise, trace_guarded_reads};

/// The most shifts that an error message names.
const MOST_SHIFTS: usize = 3;

/// Stores over one domain, which are checked together.
struct Group {
    /// The number of the top-level op ahead of which the check runs.
    place: usize,
    domain: Domain,
    temps: Vec<Value>,
}

/// Emits the checks of all stores that may depend on the guarded `reads`, and a `stencil.report` at each place of
/// checks.
pub fn add_checks(program: ops::Program, reads: &GuardedReads, stored: &Stored, options: &Options) -> Result<()> {
    let Some(first) = move_scalars_first(program) else { return Ok(()) };
    let interiors = Interiors::of(Builder::before(first), program, reads, stored);
    let ops = program.statements_from(first);
    let (facts, mut groups) = (ProgramFacts::new(program, options), Vec::<Group>::new());
    let output = |op: Op| match (ops::Store::of(op), stored.get(&op)) {
        (Some(store), _) => Some((store.temp(), store.domain().reordered(&store.temp().ty().dims()))),
        (_, Some((temp, needed))) => Some((*temp, needed.to_domain(Builder::before(first), &temp.ty().dims()))),
        _ => None,
    };
    for (number, (temp, domain)) in ops.iter().enumerate().filter_map(|(number, &op)| Some((number, output(op)?))) {
        if matches!(interiors.get(temp), Interior::Everywhere) {
            continue;
        }
        let place = earliest_place(&ops[..number], temp, &facts);
        let is_alike = |group: &&mut Group| {
            let [own, other] = [&domain, &group.domain].map(|one| Cuboid::of(one, &one.dims()));
            group.domain == domain || own.is_some() && own == other && group.domain.dims() == domain.dims()
        };
        match groups.iter_mut().filter(|group| group.place == place).find(is_alike) {
            Some(group) => group.temps.push(temp),
            None => groups.push(Group { place, domain, temps: vec![temp] }),
        }
    }
    groups.sort_by_key(|group| group.place);

    let mut buffers = Buffers::of(program);
    for groups in groups.chunk_by(|one, other| one.place == other.place) {
        let (earlier, later) = ops.split_at(groups[0].place);
        let mut check = Check { program, reads, stored, later, sites: Sites::default(), described: Vec::new() };
        let (b, mut faults) = (Builder::before(later[0]), Vec::new());
        for group in groups {
            let interior = group.temps.iter().fold(Interior::Everywhere, |all, &temp| all.meet(b, interiors.get(temp)));
            // A reduction's loop takes a short row lane by lane, so such rows are computed ahead of it.
            let is_short = matches!(interior, Interior::Within(range) if facts.machine.has_tile_cache()
                && facts.contiguous_dim(&group.domain.dims()) == Some(range.dim));
            for part in interior.outside(b, &group.domain) {
                faults.extend(check.worst(&group.temps, &part, is_short));
            }
        }
        if check.sites.are_too_many() {
            return Err(program.error("the program has too many reads that may lie outside its arguments"));
        }
        let body = b.new_point_block(&[], &[]);
        let none = body.zero(b.ctx().int(64));
        let worst = faults.into_iter().fold(none, |worst, fault| body.maxsi(worst, body.access(fault, &[])));
        let decoded = b.apply(body, &Sites::emit_decoding(body, worst));
        let [site, position] = [0, 1].map(|number| {
            let field = buffers.alloc(b, b.ctx().int(64), &Domain::default());
            b.store(decoded.result(number), field, &Domain::default()).field()
        });
        let may_have_stored = |op: &Op| match op.view() {
            View::Store(store) => store.field().def().is_none(),
            _ => op.is_barrier(),
        };
        b.report(site, position, &check.described, earlier.iter().any(may_have_stored));
    }
    Ok(())
}

/// Returns how many of the `earlier` ops must run before `temp` can be checked. The fewer stores those include, the
/// more often an error leaves all outputs as they were.
fn earliest_place(earlier: &[Op], temp: Value, facts: &ProgramFacts) -> usize {
    let (producers, mut loaded) = (producers_of(&[temp]), Vec::new());
    let is_needed = |op: &Op| match op.view() {
        View::Load(load) if producers.contains(op) => {
            loaded.push(load.field());
            false
        }
        View::Store(store) => loaded.iter().any(|&field| facts.may_share_memory(field, store.field())),
        _ => op.is_barrier(),
    };
    earlier.iter().rposition(is_needed).map_or(0, |number| number + 1)
}

/// The checks that run at one place of a program.
struct Check<'a> {
    program: ops::Program,
    reads: &'a GuardedReads,
    stored: &'a Stored,
    /// The program's original top-level ops from the place of the checks on.
    later: &'a [Op],
    sites: Sites,
    /// The description of each of `sites`, for error messages.
    described: Vec<Site>,
}

impl Check<'_> {
    /// Emits a temp of no dimensions with the first fault that `temps` have in `domain`. Returns `None` if they can
    /// have none. With `materializes`, the faults of all points are stored first.
    fn worst(&mut self, temps: &[Value], domain: &Domain, materializes: bool) -> Option<Value> {
        let (b, producers) = (Builder::before(self.later[0]), producers_of(temps));
        let (mut mapping, mut copies, mut reads) = (Mapping::default(), Vec::new(), GuardedReads::default());
        let (mut places, mut is_earlier) = (Vec::new(), true);
        for op in self.program.statements() {
            is_earlier &= op != self.later[0];
            // A load ahead of the check is shared and not copied, as it may hold values that the field no longer has.
            if !producers.contains(&op) || is_earlier && op.is(OpKind::Load) {
                continue;
            }
            let copy = b.copy(op, &mut mapping);
            // The check has other kernels, in which the user's schedule or tiles could be impossible.
            let placement = Producer::of(copy).and_then(Producer::placement).filter(|&one| one != ops::Placement::Tile);
            copy.remove_user_schedule();
            Producer::of(copy).into_iter().for_each(|copy| copy.set_placement(placement));
            for (original, reader) in op.descendants().into_iter().zip(copy.descendants()) {
                let Some(GuardedRead { memory, positions }) = self.reads.get(&original) else { continue };
                let copied = positions.iter().map(|&(axis, position)| (axis, mapping.get(position))).collect();
                reads.insert(reader, GuardedRead { memory: *memory, positions: copied });
                places.extend(positions.iter().map(|&(axis, position)| {
                    ((original.loc().calls(), memory.number(), axis), describe(original, position, &producers))
                }));
            }
            // A temp that stands for a store has a check of its own, so it passes no fault on.
            copies.extend((!self.stored.contains_key(&op)).then_some(copy));
        }
        let faults = trace_guarded_reads(self.program, copies, reads, &mapping.get_all(temps), &mut self.sites);
        for site in &self.sites.all()[self.described.len()..] {
            let Cause::OutsideMemory { param, axis } = site.cause else { unreachable!("only such reads are watched") };
            let place = places.iter().find(|(key, _)| (&key.0, key.1, key.2) == (&site.calls, param, axis));
            self.described.push(Site::Read {
                param,
                axis,
                place: place.map(|(_, text)| text.clone()).unwrap_or_default(),
            });
        }
        let faults = Vec::from_iter(faults.into_iter().flatten());
        let any = pointwise(b, *faults.first()?, |body, point| {
            faults[1..].iter().fold(body.access(faults[0], point), |all, &one| body.maxsi(all, body.access(one, point)))
        });
        any.def().and_then(Producer::of)?.set_placement(materializes.then_some(ops::Placement::Materialize));
        Some(b.domain_reduce(Reducer::Max, any, domain, false).result(0))
    }
}

/// Describes a read's source position for an error message. If the read is at its producer's own point, a shift in a
/// later reader is what takes it outside, so such shifts are named too.
fn describe(read: Op, position: Value, producers: &FxHashSet<Op>) -> String {
    let calls = Vec::from_iter(read.loc().calls().iter().map(ToString::to_string));
    let place = if calls.is_empty() { "an unknown line".to_owned() } else { calls.join(", called from ") };
    let top_level = |op: Op| op.ancestors().find(|outer| producers.contains(outer));
    let mut pending = Vec::from_iter(top_level(read).filter(|_| position.def().is_none()));
    let (mut seen, mut shifts) = (FxHashSet::default(), Vec::new());
    while let Some(producer) = pending.pop() {
        for user in producer.results().into_iter().flat_map(Value::users) {
            let Some(reader) = top_level(user) else { continue };
            if user.operands().iter().any(|operand| operand.ty() == position.ty() && operand.def().is_some()) {
                shifts.extend(user.loc().position());
            } else if seen.insert(reader) {
                pending.push(reader);
            }
        }
    }
    shifts.sort();
    shifts.dedup();
    let shifts = Vec::from_iter(shifts.iter().take(MOST_SHIFTS).map(ToString::to_string));
    if shifts.is_empty() { place } else { format!("{place}, for the shift at {}", shifts.join(" or ")) }
}
