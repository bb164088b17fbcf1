//! Decides what becomes of each store if some consecutive calls are merged, and counts the bytes that would then move.
//!
//! The count takes the calls to become one kernel. Calls that plainly cannot are refused.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_passes::{Fate, Reach, merging};

use super::flow::{Flow, Store};
use crate::DimKind;

pub struct Draft {
    pub events: Range<usize>,
    /// The fate of each of the calls' stores, in order, with boxes in their arrays.
    pub fates: Vec<Fate>,
    pub bytes: f64,
    /// The events that follow a call whose values are needed in other columns. If the program does not become one
    /// kernel, it is most likely to fall apart at one of these.
    pub seams: Vec<usize>,
}

impl Draft {
    /// Describes one call as it is.
    pub fn plain(flow: &Flow, event: usize) -> Self {
        let fates = vec![Fate::Stored; flow.site(event).stores.len()];
        let mut draft = Self { events: event..event + 1, fates, bytes: 0.0, seams: Vec::new() };
        draft.bytes = draft.moved_bytes(flow);
        draft
    }

    /// Describes calls as one program, or returns `None` if they would not become one kernel.
    pub fn merged(flow: &Flow, events: Range<usize>) -> Option<Self> {
        let first = flow.site(events.start).stores.start;
        let mut fates = vec![Fate::Stored; flow.site(events.end - 1).stores.end - first];
        // These are the stores whose values a later call needs in other columns, and the arrays that are read there.
        let (mut in_halos, mut read_apart) = (vec![false; fates.len()], Vec::new());
        for site in events.clone().rev().map(|event| flow.site(event)) {
            for store in site.stores.clone() {
                fates[store - first] = fate(&flow.stores[store], events.end, in_halos[store - first]);
            }
            let is_in_a_halo = site.stores.clone().any(|store| in_halos[store - first]);
            for load in site.loads.iter().filter(|load| is_in_a_halo || load.reach == Reach::OtherColumns) {
                let mut forwarded = 0.0;
                for &(store, points) in load.sources.iter().filter(|source| source.0 >= first) {
                    in_halos[store - first] |= store < site.stores.start;
                    forwarded += points;
                }
                // Fusion seldom finds it worth while to nest one halo of a mesh in another.
                if is_in_a_halo && load.reach == Reach::OtherColumns && forwarded > 0.0 && site.has_tables() {
                    return None;
                }
                read_apart.extend((2.0 * forwarded < load.points).then_some(load.array));
            }
        }
        let mut draft = Self { events, fates, bytes: 0.0, seams: Vec::new() };
        (draft.events.len() == 1 || draft.fits_one_kernel(flow, &read_apart)).then_some(())?;
        let halos = || flow.stores[first..].iter().zip(&in_halos).filter(|one| *one.1).map(|one| one.0);
        let halo_bytes: f64 = halos().map(|store| flow.arrays.all[store.array].bytes(store.domain.volume())).sum();
        draft.bytes = draft.moved_bytes(flow) + merging::HALO_FACTOR * halo_bytes;
        draft.seams = halos().map(|store| store.event + 1).collect();
        Some(draft)
    }

    /// Returns the calls' stores, each with its fate.
    pub fn stores<'a>(&'a self, flow: &'a Flow) -> impl Iterator<Item = (&'a Store, &'a Fate)> {
        flow.stores[flow.site(self.events.start).stores.start..].iter().zip(&self.fates)
    }

    /// Whether the program differs from its calls as they are.
    pub fn is_a_change(&self) -> bool {
        self.events.len() > 1 || self.fates.iter().any(|fate| *fate != Fate::Stored)
    }

    /// Whether the stores that stay are over the same columns, and none overwrites an array that is `read_apart`, in
    /// other columns.
    fn fits_one_kernel(&self, flow: &Flow, read_apart: &[usize]) -> bool {
        let kept = self.stores(flow).filter(|(_, fate)| **fate != Fate::Forwarded { kept: None });
        let columns = |store: &Store| {
            let kinds = flow.site(store.event).call.program.dims();
            Vec::from_iter(flow.arrays.all[store.array].dims.iter().filter(|&dim| kinds[dim] == DimKind::Horizontal))
        };
        let mut shared = None;
        kept.map(|(store, _)| (store.array, columns(store)))
            .all(|(array, own)| !read_apart.contains(&array) && *shared.get_or_insert_with(|| own.clone()) == own)
    }

    fn moved_bytes(&self, flow: &Flow) -> f64 {
        let first = flow.site(self.events.start).stores.start;
        let mut points = FxHashMap::<usize, [f64; 2]>::default();
        for load in self.events.clone().flat_map(|event| &flow.site(event).loads) {
            let passed_on: f64 = load.sources.iter().filter(|source| source.0 >= first).map(|source| source.1).sum();
            let [read, _] = points.entry(load.array).or_default();
            *read = read.max(load.points - passed_on);
        }
        for (store, fate) in self.stores(flow) {
            let part = if let Fate::Forwarded { kept } = fate { kept.as_ref() } else { Some(&store.domain) };
            let [_, written] = points.entry(store.array).or_default();
            *written = written.max(part.map_or(0.0, |part| part.volume()));
        }
        // A line that is read need not be fetched again before it is written.
        let moved = |[read, written]: [f64; 2]| written + read.max((merging::WRITE_FACTOR - 1.0) * written);
        points.into_iter().map(|(array, points)| flow.arrays.all[array].bytes(moved(points)).round()).sum()
    }
}

/// Returns the fate of a store in a program that ends before the event `end`.
fn fate(store: &Store, end: usize, is_in_a_halo: bool) -> Fate {
    let later = store.readers.iter().filter(|(event, _)| *event >= end).map(|(_, part)| part);
    match later.fold(None, |all, part| Some(all.map_or_else(|| part.clone(), |all| part.hull(&all)))) {
        Some(kept) if !is_in_a_halo && 2.0 * kept.volume() > store.domain.volume() => Fate::Stored,
        kept => Fate::Forwarded { kept },
    }
}

/// What the calls of a growing program have in common, which decides whether another may join them at all.
#[derive(Default)]
pub struct Company<'a> {
    ops: usize,
    /// The kind of each dimension, and its full levels if it holds half levels.
    dims: FxHashMap<&'a str, (DimKind, Option<&'a str>)>,
    arrays: FxHashSet<usize>,
    written: FxHashSet<usize>,
}

impl<'a> Company<'a> {
    /// Adds a call, and returns whether the calls can still be one program.
    pub fn admit(&mut self, flow: &Flow<'a>, event: usize) -> bool {
        let (site, program) = (flow.site(event), &flow.site(event).call.program);
        self.ops += flow.callees[site.callee].ops;
        self.arrays.extend(site.arrays.iter().flatten());
        self.written.extend(flow.stores[site.stores.clone()].iter().map(|store| store.array));
        let agrees = |(name, &kind): (&'a String, &DimKind)| {
            let own = (kind, program.full_levels(name));
            *self.dims.entry(name).or_insert(own) == own
        };
        let is_alone = |&array: &usize| flow.arrays.all[array].overlaps.iter().all(|one| !self.arrays.contains(one));
        program.dims().iter().all(agrees) && self.ops <= merging::MOST_OPS && self.written.iter().all(is_alone)
    }
}
