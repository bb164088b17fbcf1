//! Chooses the stage for each store or materialized producer: the last one that leaves every dependence intact.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use stencil_base::Fusion;
use stencil_dialects::prelude::*;

use super::Fuser;
use super::rims::Rim;
use super::stage::{Stage, Sweep};
use super::tiling::Tiling;
use crate::analysis::paths::Distance;
use crate::target::budgets;

/// The stores that may share kernels; all earlier stores run in earlier phases. A batch is limited in size, because
/// LLVM's compile time grows with the square of the number of live values.
#[derive(Default)]
pub struct Batch {
    /// The last phase in which the batch's stores may run.
    last_phase: usize,
    /// The ops whose results are stored. The results of one op count once, since they gain nothing by being apart.
    stored: Vec<Option<Op>>,
    scans: usize,
}

impl Batch {
    /// Empties the batch. This is called at a barrier, which no kernel can cross anyway.
    pub fn restart(&mut self) {
        *self = Self { last_phase: self.last_phase, ..Self::default() };
    }
}

/// When a stage runs, counted backwards from the end of the program. Stages with equal timing are independent.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timing {
    /// A phase finishes everywhere before the next one starts.
    pub phase: usize,
    /// Within a phase, a step need only finish in a column before the next one starts there.
    pub step: usize,
}

/// A store or a producer that needs a stage, with its constraints on that stage.
pub struct Work {
    dims: Vec<Dim>,
    column_dims: Vec<Dim>,
    rim: Rim,
    sweep: Option<Sweep>,
    halo: Option<Tiling>,
    has_arrays: bool,
    /// The last phase in which the work may run.
    last_phase: usize,
    /// The stages that the work must not come after, each with the distance between the points that depend on each
    /// other.
    before: Vec<(usize, Distance)>,
}

impl Work {
    fn columns(&self) -> (&[Dim], &Rim) {
        (&self.column_dims, &self.rim)
    }
}

impl Fuser<'_> {
    fn work(&self, dims: Vec<Dim>, domain: &Domain, sweep: Option<Sweep>) -> Work {
        let mut column_dims = self.facts.horizontal(&dims);
        column_dims.retain(|&dim| sweep.is_none_or(|sweep| sweep.dim != dim));
        let (last_phase, rim) = (self.barriers.last_phase(), self.rim_of(domain));
        Work { dims, column_dims, rim, sweep, halo: None, has_arrays: false, last_phase, before: Vec::new() }
    }

    /// Returns an unused phase that runs earlier than all existing stages.
    pub(super) fn unused_phase(&self) -> usize {
        self.stages.iter().map(|stage| stage.timing.phase).fold(self.barriers.last_phase(), usize::max) + 1
    }

    fn start_batch(&mut self) {
        self.batch = Batch { last_phase: self.unused_phase(), ..Batch::default() };
        // The readers of these loads now come after every store that is still to be placed.
        self.loads.clear();
    }

    /// Starts a new batch if the stores of a statement fit into that, but not into the current one.
    pub(super) fn make_room_in_batch(&mut self, stores: &[ops::Store]) {
        let count = FxHashSet::from_iter(stores.iter().map(|store| store.temp().def())).len();
        let (most, taken) = (self.facts.options.stores, self.batch.stored.len());
        if (2..=most).contains(&count) && taken + count > most {
            self.start_batch();
        }
    }

    /// Counts a store of an op's result, and starts a new batch if the current one is full.
    fn join_batch(&mut self, op: Option<Op>) {
        if !self.batch.stored.contains(&op) {
            let is_scan = op.and_then(ops::Scan::of).is_some();
            if self.batch.stored.len() == self.facts.options.stores
                || is_scan && self.batch.scans == budgets::STORED_SCANS
            {
                self.start_batch();
            }
            self.batch.stored.push(op);
            self.batch.scans += usize::from(is_scan);
        }
    }

    /// Returns the stage, new or existing, that is to make a store.
    pub(super) fn place_store(&mut self, store: ops::Store) -> usize {
        self.join_batch(store.temp().def());
        let work = self.work_of_store(store);
        self.place(Work { last_phase: work.last_phase.max(self.last_phases[&*store]), ..work })
    }

    pub(super) fn work_of_store(&mut self, store: ops::Store) -> Work {
        let (field, temp) = (store.field(), store.temp());
        // If a scan's results are only stored, or read by other scans, the scan's own stage can do the store.
        let is_only_stored = |scan: &ops::Scan| {
            let in_a_scan =
                |temp| self.accesses(temp).iter().filter(|&&(_, stage)| self.stages[stage].sweep.is_some()).count();
            let stored = |temp: Value| ops::Store::among(temp.users()).count();
            scan.results().into_iter().all(|temp| stored(temp) + in_a_scan(temp) == temp.uses().len())
        };
        let sweep = temp.def().and_then(ops::Scan::of).filter(is_only_stored).map(Sweep::of);
        let mut work = self.work(field.ty().dims(), &store.domain().reordered(&field.ty().dims()), sweep);
        work.last_phase = work.last_phase.max(self.batch.last_phase);
        work.before = self.later_users(field);
        temp.def().into_iter().for_each(|op| self.precede_overwriters(op, &mut work));
        work
    }

    /// Returns the stages that read or write a field's memory after the current op, each with the dependence's
    /// distance.
    fn later_users(&mut self, field: Value) -> Vec<(usize, Distance)> {
        let mut users = Vec::new();
        for load in self.loads.clone() {
            if self.facts.may_share_memory(load.field(), field) {
                let least = self.distance_between(load.field(), field);
                users.extend(
                    self.readers(load.temp()).into_iter().map(|(stage, distance)| (stage, distance.max(least))),
                );
            }
        }
        let overwriters = self.stores.iter().filter(|later| self.facts.may_share_memory(later.field, field));
        users.extend(overwriters.map(|later| (later.stage, self.distance_between(later.field, field))));
        users
    }

    /// Returns the stage for a column, some of whose arrays are backed by `fields`. No other stage may use an array
    /// until the column has finished.
    pub(super) fn place_column(&mut self, column: ops::Column, fields: &[Value]) -> usize {
        let mut work =
            Work { has_arrays: !column.arrays().is_empty(), ..self.work(column.dims(), &column.domain(), None) };
        if !fields.is_empty() {
            self.join_batch(Some(*column));
            work.last_phase = work.last_phase.max(self.batch.last_phase);
        }
        let apart = |(stage, distance): (usize, Distance)| (stage, distance.max(Distance::Column));
        for temp in column.results() {
            let (readers, is_array) = (self.readers(temp), ops::Array::behind(temp).is_some());
            work.before.extend(readers.into_iter().map(|reader| if is_array { apart(reader) } else { reader }));
        }
        for &field in fields {
            work.before.extend(self.later_users(field).into_iter().map(apart));
        }
        self.precede_overwriters(*column, &mut work);
        self.place(work)
    }

    /// Returns the stage, new or existing, that is to compute a load or a producer for all its readers.
    pub(super) fn place_producer(&mut self, op: Op) -> usize {
        let mut work = self.work_of(op);
        if work.sweep.is_none() {
            return self.place(work);
        }
        // Scans that feed a single store are limited too: a phase has no more scans than a batch has stores.
        let has_room = |phase: &usize| self.scans.get(phase).is_none_or(|&count| count < self.facts.options.stores);
        let phase = self.destination(&work).0.phase;
        if !has_room(&phase) {
            work.last_phase = (phase..).find(has_room).expect("some phase has no scans");
        }
        let stage = self.place(work);
        *self.scans.entry(self.stages[stage].timing.phase).or_default() += 1;
        stage
    }

    /// Returns a halo stage for an op, which runs ahead of all the op's readers and in their kernel.
    pub(super) fn place_halo(&mut self, op: Op, tiling: Tiling) -> usize {
        let readers = op.results().into_iter().flat_map(|temp| self.accesses(temp));
        let before = readers.map(|(_, stage)| (stage, Distance::Column)).collect();
        let (column_dims, rim) = (self.stages[tiling.host].column_dims.clone(), self.stages[tiling.host].rim.clone());
        let work = self.work(op.result(0).ty().dims(), &Domain::default(), None);
        self.place(Work { column_dims, rim, halo: Some(tiling), before, ..work })
    }

    /// Whether something that an op reads is overwritten before the kernel of a stage has finished.
    pub(super) fn is_overwritten_by_then(&self, op: Op, stage: usize) -> bool {
        let phase = self.stages[stage].timing.phase;
        let early = || self.stores.iter().filter(|later| self.stages[later.stage].timing.phase >= phase);
        self.transitive_inputs
            .fields_read(op)
            .any(|(field, _)| early().any(|later| self.facts.may_share_memory(later.field, field)))
    }

    /// Describes the work of computing a load or a producer once, for all its readers.
    pub(super) fn work_of(&mut self, op: Op) -> Work {
        let sweep = ops::Scan::of(op).map(Sweep::of);
        let domain = Producer::of(op).map(Producer::domain).unwrap_or_default();
        let mut work = self.work(op.result(0).ty().dims(), &domain, sweep);
        work.before = op.results().into_iter().flat_map(|temp| self.readers(temp)).collect();
        self.precede_overwriters(op, &mut work);
        work
    }

    /// Makes `work` run ahead of the later statements that overwrite what `op` reads, which spares a copy of those
    /// fields.
    fn precede_overwriters(&self, op: Op, work: &mut Work) {
        for (field, distance) in self.transitive_inputs.fields_read(op) {
            for later in self.stores.iter().filter(|later| later.statement != self.statement) {
                if self.facts.may_share_memory(later.field, field) {
                    work.before.push((later.stage, distance.max(self.distance_between(later.field, field))));
                }
            }
        }
    }

    /// Returns how far apart one element may lie in two fields that share memory.
    fn distance_between(&self, a: Value, b: Value) -> Distance {
        if self.facts.is_same_view(a, b) { Distance::Point } else { Distance::Far }
    }

    /// Whether a store that comes after a load in the program would run before one of its accesses.
    pub(super) fn is_overwritten_too_soon(&mut self, load: ops::Load) -> bool {
        let readers = self.readers(load.temp());
        self.stores.iter().filter(|later| self.facts.may_share_memory(later.field, load.field())).any(|later| {
            let (least, writer) = (self.distance_between(later.field, load.field()), &self.stages[later.stage]);
            !readers.iter().all(|&(number, distance)| {
                let (reader, distance) = (&self.stages[number], distance.max(least));
                let in_column = distance < Distance::Far && reader.columns() == writer.columns();
                let reads_first = reader.timing.phase > writer.timing.phase
                    || (in_column && reader.timing > writer.timing)
                    || (number == later.stage && distance == Distance::Point);
                reads_first && !self.barriers.repeats_both(reader.timing.phase, writer.timing.phase)
            })
        })
    }

    fn can_join(&self, work: &Work, stage: &Stage) -> bool {
        let is_transposed = |sweep: Sweep| self.facts.scans_along_contiguous(&work.dims, sweep.dim);
        (&stage.dims, stage.columns(), &stage.halo) == (&work.dims, work.columns(), &work.halo)
            && match (work.sweep, stage.sweep) {
                (None, None) => true,
                (Some(a), Some(b)) => a == b,
                (Some(sweep), None) | (None, Some(sweep)) => {
                    !is_transposed(sweep) && stage.halo_bytes == 0 && !work.has_arrays && stage.arrays.is_empty()
                }
            }
    }

    /// Returns the timing that `work` would get, and the existing stage that it would join, if any.
    pub(super) fn destination(&self, work: &Work) -> (Timing, Option<usize>) {
        let earliest = |&(number, distance): &(usize, Distance)| {
            let (stage, timing) = (&self.stages[number], self.stages[number].timing);
            if distance == Distance::Far || stage.columns() != work.columns() {
                Timing { phase: timing.phase + 1, step: 0 }
            } else if distance == Distance::Point && self.can_join(work, stage) {
                timing
            } else {
                Timing { step: timing.step + 1, ..timing }
            }
        };
        let mut timing = work.before.iter().map(earliest).fold(Timing { phase: work.last_phase, step: 0 }, Timing::max);
        let mut bound = work.before.iter().map(|&(number, _)| number).filter(|&n| self.stages[n].timing == timing);
        if let Some(first) = bound.next() {
            if bound.all(|number| number == first) {
                return (timing, Some(first));
            }
            timing.step += 1;
        }
        if timing.step >= budgets::STAGES_IN_SEQUENCE && work.halo.is_none() {
            timing = Timing { phase: timing.phase + 1, step: 0 };
        }
        let sibling = self.stages.iter().position(|stage| stage.timing == timing && self.can_join(work, stage));
        (timing, sibling.filter(|_| self.facts.options.fusion != Fusion::None))
    }

    fn place(&mut self, work: Work) -> usize {
        let (timing, existing) = self.destination(&work);
        let number = existing.unwrap_or_else(|| {
            let mut stage = Stage::new(work.dims, work.column_dims, timing, self.symbolic.builder);
            (stage.halo, stage.rim) = (work.halo, work.rim);
            self.stage_of_body.insert(stage.body, self.stages.len());
            self.stages.push(stage);
            self.stages.len() - 1
        });
        self.stages[number].sweep = work.sweep.or(self.stages[number].sweep);
        number
    }

    /// Whether `work` with the given timing would run in the same kernel as a stage.
    pub(super) fn would_share_a_kernel(&self, work: &Work, timing: Timing, stage: usize) -> bool {
        let stage = &self.stages[stage];
        self.facts.fuses_columns() && (timing.phase, work.columns()) == (stage.timing.phase, stage.columns())
    }

    pub(super) fn share_a_kernel(&self, a: usize, b: usize) -> bool {
        self.root(a) == self.root(b) || (self.facts.fuses_columns() && self.columns_of(a) == self.columns_of(b))
    }

    /// Whether a stage runs in the kernel of the stage just before it. On a GPU, consecutive scans over the same
    /// columns also do, since separate kernels would have no more threads than one.
    pub(super) fn continues_kernel(&self, previous: usize, next: usize) -> bool {
        let [a, b] = [previous, next].map(|number| &self.stages[number]);
        let are_scans = a.sweep.zip(b.sweep).is_some_and(|(a, b)| a.dim == b.dim) && a.dims == b.dims;
        let is_fused = self.facts.options.fusion != Fusion::None;
        self.share_a_kernel(previous, next)
            || (are_scans && is_fused && self.columns_of(previous) == self.columns_of(next))
    }

    /// Returns the stage whose kernel a stage runs in: for a halo stage its host, unless the machine fuses all stages
    /// over the same columns anyway, and otherwise the stage itself.
    fn root(&self, number: usize) -> usize {
        self.stages[number].halo.as_ref().filter(|_| !self.facts.fuses_columns()).map_or(number, |halo| halo.host)
    }

    /// Returns a stage's phase, and which columns it works on.
    fn columns_of(&self, number: usize) -> (usize, (&[Dim], &Rim)) {
        (self.stages[number].timing.phase, self.stages[number].columns())
    }

    /// Returns the stages in the order in which they run.
    pub(super) fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.stages.len()).collect();
        order.sort_by_cached_key(|&number| {
            let root = self.root(number);
            let timing = self.stages[root].timing;
            let first_alike = (0..number).find(|&other| self.columns_of(other) == self.columns_of(number));
            Reverse((timing.phase, first_alike.unwrap_or(number), timing.step, root, number))
        });
        order
    }
}
