//! Describes a merged program completely, but without addresses or users' names, so that equal runs of calls share one.
//!
//! The program has one parameter for each array. Calls may give an array different origins, so each call is moved to
//! where its arrays line up with those of the others.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stencil_passes::Fate;
use stencil_runtime::{Arg, ParamKind};

use super::draft::Draft;
use super::flow::{Flow, Site};
use super::{MovedView, Step};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Recipe(pub Vec<Part>);

/// One call of a merged program.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Part {
    pub callee: usize,
    /// How far the call is moved along each dimension.
    pub offsets: BTreeMap<String, i64>,
    /// What each of the callee's parameters becomes, unless it is unused.
    pub bindings: Vec<Option<Binding>>,
    /// The fate of each store, by the number of its statement, with boxes in the merged program's positions.
    pub fates: Vec<(usize, Fate)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Binding {
    /// The number of the merged program's parameter. Parameters are numbered in the order of their first bindings.
    pub param: usize,
    /// For a field, how much farther than the call it must be moved along each axis.
    pub shifts: Vec<i64>,
}

/// An argument of a merged program.
#[derive(Clone)]
pub enum Operand {
    Value(usize),
    View(MovedView),
}

impl Operand {
    pub fn arg<'a>(&self, step: &Step<'a>) -> crate::Result<Arg<'a>> {
        match self {
            Self::Value(value) => Ok(step.values[*value].clone()),
            Self::View(view) => view.of(step.values),
        }
    }

    /// Returns the index that a plan's call has for this operand, and adds it to the plan's `views` if need be.
    pub fn index_in(self, views: &mut Vec<MovedView>, step: &Step) -> usize {
        match self {
            Self::Value(value) => value,
            Self::View(view) => {
                let number = views.iter().position(|known| *known == view).unwrap_or(views.len());
                views.extend((number == views.len()).then_some(view));
                step.values.len() + number
            }
        }
    }
}

/// What makes two arguments one parameter.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Array(usize),
    /// A table or a scalar. An `index` and an `i64` have the same kind, so the last part tells those apart.
    Value(usize, &'a ParamKind, bool),
}

impl Recipe {
    /// Returns the recipe of a draft, and the argument for each parameter.
    pub fn of(flow: &Flow, draft: &Draft) -> (Self, Vec<Operand>) {
        let sites = Vec::from_iter(draft.events.clone().map(|event| flow.site(event)));
        let Alignment { offsets, origins } = Alignment::of(flow, &sites);
        let (mut numbers, mut operands, mut parts) = (FxHashMap::default(), Vec::new(), Vec::new());
        let mut fates = draft.stores(flow);
        for (site, offsets) in sites.iter().zip(offsets) {
            let (callee, mut bindings) = (&flow.callees[site.callee], Vec::new());
            for (number, (param, &value)) in
                site.call.program.signature().params.iter().zip(&site.call.operands).enumerate()
            {
                let array = site.arrays[number];
                bindings.push(callee.uses[number].then(|| {
                    let is_index = || callee.program().params()[number].ty().is_index();
                    let identity =
                        array.map_or_else(|| Identity::Value(value, &param.kind, is_index()), Identity::Array);
                    let param = *numbers.entry(identity).or_insert_with(|| {
                        let view = |array| view_of(flow, &sites, array, &origins[&array]);
                        operands.push(array.map_or(Operand::Value(value), view));
                        operands.len() - 1
                    });
                    let shifts = |array: usize| {
                        let axes = flow.arrays.all[array].dims.iter().zip(&origins[&array]).zip(flow.starts(value));
                        axes.map(|((dim, origin), start)| origin - start - offsets[dim]).collect()
                    };
                    Binding { param, shifts: array.map(shifts).unwrap_or_default() }
                }));
            }
            let fates = fates.by_ref().take(site.stores.len()).map(|(store, fate)| match fate {
                Fate::Forwarded { kept: Some(part) } => {
                    (store.statement, Fate::Forwarded { kept: Some(part.moved(origins[&store.array].iter().copied())) })
                }
                _ => (store.statement, fate.clone()),
            });
            parts.push(Part { callee: site.callee, offsets, bindings, fates: fates.collect() });
        }
        (Self(parts), operands)
    }
}

/// Returns the fields that a call uses, each as its array and its value.
fn fields<'a>(flow: &'a Flow, site: &'a Site) -> impl Iterator<Item = (usize, usize)> {
    let used = site.arrays.iter().zip(&site.call.operands).zip(&flow.callees[site.callee].uses);
    used.filter_map(|((array, &value), &is_used)| Some((array.filter(|_| is_used)?, value)))
}

/// Returns a view of an array that begins at `starts`. It is writable if any view that the calls have of it is.
fn view_of(flow: &Flow, sites: &[&Site], array: usize, starts: &[i64]) -> Operand {
    let values = sites.iter().flat_map(|site| fields(flow, site)).filter(|field| field.0 == array).map(|field| field.1);
    // A replay may pass a read-only view where this step has a writable one, unless a call writes it.
    let is_written = |value: usize| {
        let mut params =
            sites.iter().flat_map(|site| site.call.program.signature().params.iter().zip(&site.call.operands));
        params.any(|(param, &operand)| operand == value && param.is_written())
    };
    let best = values.min_by_key(|&value| (!is_written(value), flow.starts(value) != starts));
    match best.expect("a call uses the array") {
        value if flow.starts(value) == starts => Operand::Value(value),
        value => Operand::View(MovedView { value, starts: starts.to_vec() }),
    }
}

/// Where the calls and the arrays of a merged program lie.
struct Alignment {
    /// How far each call is moved along each dimension.
    offsets: Vec<BTreeMap<String, i64>>,
    /// The first position of each array along each of its axes.
    origins: FxHashMap<usize, Vec<i64>>,
}

impl Alignment {
    fn of(flow: &Flow, sites: &[&Site]) -> Self {
        let arrays = sites.iter().flat_map(|site| fields(flow, site)).map(|(array, _)| array);
        let origins = arrays.map(|array| (array, vec![0; flow.arrays.all[array].dims.len()])).collect();
        let mut all = Self { offsets: vec![BTreeMap::new(); sites.len()], origins };
        for dim in sites.iter().flat_map(|site| site.call.program.dims().keys()) {
            if !all.offsets[0].contains_key(dim) {
                all.align(flow, sites, dim);
            }
        }
        all
    }

    /// Places the calls along one dimension, each by an array that it shares with those that are placed already.
    fn align(&mut self, flow: &Flow, sites: &[&Site], dim: &String) {
        let along = |site: &&Site| {
            let with_start = |(array, value): (usize, usize)| {
                let axis = flow.arrays.all[array].dims.iter().position(|other| other == dim)?;
                Some((array, axis, flow.starts(value)[axis]))
            };
            // The large fields matter most, as only what is passed on through those can be fused.
            let mut fields = Vec::from_iter(fields(flow, site).filter_map(with_start));
            fields.sort_by_key(|field| std::cmp::Reverse(flow.arrays.all[field.0].dims.len()));
            fields
        };
        let (fields, mut origins) = (Vec::from_iter(sites.iter().map(along)), FxHashMap::<usize, i64>::default());
        let mut pending = Vec::from_iter(0..sites.len());
        while !pending.is_empty() {
            let pinned = |call: usize| flow.callees[sites[call].callee].pinned.contains(dim).then_some(0);
            let linked =
                |call: usize| fields[call].iter().find_map(|(array, _, start)| Some(origins.get(array)? - start));
            let first = |offset: &dyn Fn(usize) -> Option<i64>| {
                pending.iter().enumerate().find_map(|(place, &call)| Some((place, offset(call)?)))
            };
            let (place, offset) = first(&pinned).or_else(|| first(&linked)).unwrap_or((0, 0));
            let call = pending.remove(place);
            self.offsets[call].insert(dim.clone(), offset);
            for &(array, axis, start) in &fields[call] {
                let origin = *origins.entry(array).or_insert(start + offset);
                self.origins.entry(array).and_modify(|starts| starts[axis] = origin);
            }
        }
    }
}
