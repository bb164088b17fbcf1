//! Follows the elements of each array through a step: which stores each load sees, and who needs each store.

use rustc_hash::FxHashMap;
use stencil_dialects::ir::Context;
use stencil_passes::{Cuboid, Effect, Reach};
use stencil_runtime::{Arg, ParamKind};

use super::arrays::Arrays;
use super::callee::{Callee, Known};
use super::{Call, Event, Step};
use crate::Result;

/// The farthest from zero that a field's positions may lie, so that a merged program's bounds stay within the limits.
const FARTHEST_POSITION: u64 = 1 << 32;
/// The event that stands for everything after the step.
pub const AFTERWARDS: usize = usize::MAX;

pub struct Load {
    pub array: usize,
    /// The number of points that are read.
    pub points: f64,
    pub reach: Reach,
    /// The stores that the load sees, each with the number of points that it gives.
    pub sources: Vec<(usize, f64)>,
}

pub struct Store {
    pub event: usize,
    /// The number of the store's statement in its callee.
    pub statement: usize,
    pub array: usize,
    pub domain: Cuboid,
    /// The events that may read what the store has written, each with the part that it reads.
    pub readers: Vec<(usize, Cuboid)>,
}

/// A call of the step, with its effects on the arrays.
pub struct Site<'a> {
    pub call: &'a Call,
    pub callee: usize,
    /// The array of each parameter that is a field.
    pub arrays: Vec<Option<usize>>,
    pub loads: Vec<Load>,
    pub stores: std::ops::Range<usize>,
    /// Why the call cannot be merged with any other, if it cannot.
    pub obstacle: Option<&'static str>,
}

impl Site<'_> {
    pub fn has_tables(&self) -> bool {
        self.call.program.signature().params.iter().any(|param| matches!(param.kind, ParamKind::Table { .. }))
    }
}

pub struct Flow<'a> {
    pub step: Step<'a>,
    pub arrays: Arrays<'a>,
    pub callees: Vec<Callee<'a>>,
    /// The call that each event is, or `None` where the host acts.
    pub sites: Vec<Option<Site<'a>>>,
    pub stores: Vec<Store>,
    /// The scratch arrays that carry values from one step to the next, each with the first event that reads those.
    pub carried: Vec<(usize, usize)>,
    states: Vec<State>,
}

/// What has happened to an array so far.
#[derive(Clone, Default)]
struct State {
    /// The parts that have been written, which are disjoint, each with the store that wrote it last.
    written: Vec<(Cuboid, usize)>,
    /// The parts that were read before they were written, each with the event that read it.
    inherited: Vec<(Cuboid, usize)>,
}

impl<'a> Flow<'a> {
    pub fn of(step: &Step<'a>, context: &'a Context) -> Result<Self> {
        let arrays = Arrays::of(step);
        let states = vec![State::default(); arrays.all.len()];
        let (callees, sites, stores, carried) = Default::default();
        let mut flow = Self { step: *step, arrays, callees, sites, stores, carried, states };
        let mut numbers = FxHashMap::default();
        for event in step.events {
            let site = match event {
                Event::Call(call) => {
                    let known = Vec::from_iter(call.operands.iter().map(|&value| Known::of(step, value)));
                    let key = (call.program.bytecode(), known);
                    if !numbers.contains_key(&key) {
                        flow.callees.push(Callee::new(context, call, &key.1)?);
                    }
                    Some(flow.add_call(call, *numbers.entry(key).or_insert(flow.callees.len() - 1)))
                }
                Event::Host { touched } => {
                    flow.add_host(touched);
                    None
                }
            };
            flow.sites.push(site);
        }
        flow.finish();
        Ok(flow)
    }

    pub fn site(&self, event: usize) -> &Site<'a> {
        self.sites[event].as_ref().expect("the event is a call")
    }

    /// Returns the first position along each axis of the field that is `value`.
    pub fn starts(&self, value: usize) -> Vec<i64> {
        let Arg::Field(view) = &self.step.values[value] else { return Vec::new() };
        view.axes().iter().map(|axis| axis.start).collect()
    }

    /// What the host writes is not known, so the earlier stores stay those that later loads may see.
    fn add_host(&mut self, touched: &[usize]) {
        for &value in touched {
            let Arg::Field(view) = &self.step.values[value] else { continue };
            for array in self.arrays.sharing_memory_with(view) {
                self.read(array, &self.arrays.all[array].whole());
            }
        }
    }

    fn add_call(&mut self, call: &'a Call, callee: usize) -> Site<'a> {
        let params = &call.program.signature().params;
        let behind = |(param, &value): (&'a stencil_runtime::Param, &usize)| self.arrays.behind(value, &param.kind);
        let arrays = Vec::from_iter(params.iter().zip(&call.operands).map(behind));
        let (first_store, obstacle) = (self.stores.len(), self.callees[callee].obstacle);
        let mut site = Site { call, callee, arrays, loads: Vec::new(), stores: first_store..first_store, obstacle };
        let is_far_out = |&value: &usize| self.starts(value).iter().any(|at| at.unsigned_abs() > FARTHEST_POSITION);
        let effects = self.callees[callee].effects.clone().filter(|_| !call.operands.iter().any(is_far_out));
        let Some(effects) = effects else {
            let is_read = |number: &usize| matches!(params[*number].kind, ParamKind::Field { read: true, .. });
            for array in (0..params.len()).filter(is_read).filter_map(|number| site.arrays[number]) {
                self.read(array, &self.arrays.all[array].whole());
            }
            return Site { obstacle: obstacle.or(Some("its positions lie beyond 2^32")), ..site };
        };
        for (statement, effect) in effects {
            let (Effect::Load { param, needed: part, .. } | Effect::Store { param, domain: part }) = &effect;
            let array = site.arrays[*param].expect("the parameter is a field");
            let part = part.moved(self.starts(call.operands[*param]).into_iter().map(|start| -start));
            let whole = self.arrays.all[array].whole();
            match effect {
                Effect::Load { reach, .. } => {
                    let Some(part) = part.meet(&whole) else { continue };
                    site.loads.push(Load { array, points: part.volume(), reach, sources: self.read(array, &part) });
                }
                Effect::Store { .. } if whole.contains(&part) => self.write(array, part, statement),
                Effect::Store { .. } => site.obstacle = Some("it stores outside a field"),
            }
        }
        site.stores.end = self.stores.len();
        site.obstacle = site.obstacle.or_else(|| self.sharing_within(&site));
        site
    }

    /// Returns the obstacle to merging a call whose arguments share memory in a way that it must see for itself.
    fn sharing_within(&self, site: &Site) -> Option<&'static str> {
        let params = site.call.program.signature().params.iter().zip(&site.arrays);
        let mut written = params.filter(|(param, _)| param.is_written()).filter_map(|(_, array)| *array);
        let is_shared = |array: usize| {
            let is_repeated = site.arrays.iter().filter(|&&other| other == Some(array)).count() > 1;
            is_repeated && self.callees[site.callee].is_unaliased
                || self.arrays.all[array].overlaps.iter().any(|&other| site.arrays.contains(&Some(other)))
        };
        written.any(is_shared).then_some("one of its outputs overlaps another argument")
    }

    /// Records that the current event reads part of an array, and returns the stores that it sees.
    fn read(&mut self, array: usize, part: &Cuboid) -> Vec<(usize, f64)> {
        let (event, state, mut sources) = (self.sites.len(), &mut self.states[array], Vec::new());
        let mut unwritten = Vec::from_iter(Some(part.clone()).filter(|_| self.arrays.all[array].is_scratch));
        for (piece, store) in &state.written {
            let Some(common) = piece.meet(part) else { continue };
            unwritten = unwritten.iter().flat_map(|rest| rest.without(piece)).collect();
            sources.push((*store, common.volume()));
            self.stores[*store].readers.push((event, common));
        }
        for rest in unwritten {
            if !state.inherited.iter().any(|(known, _)| known.contains(&rest)) {
                state.inherited.push((rest, event));
            }
        }
        sources
    }

    fn write(&mut self, array: usize, domain: Cuboid, statement: usize) {
        let written = &mut self.states[array].written;
        let rest = |(piece, store): (Cuboid, usize)| piece.without(&domain).into_iter().map(move |rest| (rest, store));
        *written = std::mem::take(written).into_iter().flat_map(rest).collect();
        written.push((domain.clone(), self.stores.len()));
        // Reads through another array are not followed, so such a store must stay whole.
        let is_shared = !self.arrays.all[array].overlaps.is_empty();
        let readers = Vec::from_iter(is_shared.then(|| (AFTERWARDS, domain.clone())));
        self.stores.push(Store { event: self.sites.len(), statement, array, domain, readers });
    }

    /// Records what must outlast the step: all of an ordinary array, and of a scratch one what the next step reads.
    fn finish(&mut self) {
        for (array, state) in self.states.iter().enumerate() {
            let (is_scratch, mut first_reader) = (self.arrays.all[array].is_scratch, AFTERWARDS);
            for (piece, store) in &state.written {
                let readers = &mut self.stores[*store].readers;
                readers.extend((!is_scratch).then(|| (AFTERWARDS, piece.clone())));
                for (common, event) in state.inherited.iter().filter_map(|(part, at)| Some((part.meet(piece)?, *at))) {
                    readers.push((AFTERWARDS, common));
                    first_reader = first_reader.min(event);
                }
            }
            self.carried.extend((first_reader != AFTERWARDS).then_some((array, first_reader)));
        }
    }
}
