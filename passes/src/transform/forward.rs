//! Passes stored temps on to later loads, and drops the stores, or the parts of them, that nothing else needs.
//!
//! ```text
//! store %t into %f [@K = 1 to 9]
//! %u = load %f                           =>     %old = load %f
//! store (g %u) into %h [@K = 0 to 9]            store (g (piecewise @K %old until 1 else %t)) into %h [@K = 0 to 9]
//! ```
//!
//! All bounds are constants, so the box that a load is read in divides exactly into parts that each come from one store
//! or from memory. A read outside the field stays one, with the same guard or error.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use crate::analysis::cuboid::Cuboid;
use crate::analysis::footprint::{Effect, Footprint, Reach};
use crate::analysis::sum::LIMIT;
use crate::rewrite::simplify::erase_dead;
use crate::transform::faults::pointwise;

/// What becomes of a store.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fate {
    /// Later loads read it from memory.
    Stored,
    /// Later loads take its temp, and it writes only the part `kept`, if any.
    Forwarded { kept: Option<Cuboid> },
}

/// Gives each store its fate. The program must have a [`Footprint`], and no field that it writes may share memory with
/// another.
pub fn forward_stores(program: ops::Program, fates: &FxHashMap<Op, Fate>) {
    let effects = Footprint::of(program).expect("the bounds are constants").effects;
    let is_kept = |op: &Op| fates.get(op) != Some(&Fate::Forwarded { kept: None });
    let first = program.body().first().map(Builder::before);
    let mut histories = FxHashMap::<usize, History>::default();
    for (op, effect) in &effects {
        let (Effect::Load { param, .. } | Effect::Store { param, .. }) = *effect;
        let history = histories.entry(param).or_insert_with(|| {
            let field = program.params()[param];
            let initial = first.expect("the program has an op").with_loc(op.loc()).load(field);
            let is_written = field.users().any(|user| user.is(OpKind::Store) && is_kept(&user));
            History { initial, is_written, layers: Vec::new() }
        });
        match effect {
            Effect::Store { domain, .. } => {
                let is_forwarded = matches!(fates.get(op), Some(Fate::Forwarded { .. }));
                history.layers.push((domain.clone(), is_forwarded.then(|| as_stored(ops::Store(*op)))));
            }
            Effect::Load { needed, reach, .. } => history.replace(ops::Load(*op), needed, *reach),
        }
    }
    for (op, _) in effects.into_iter().filter(|(_, effect)| matches!(effect, Effect::Store { .. })) {
        if let Some(Fate::Forwarded { kept }) = fates.get(&op) {
            let (store, builder) = (ops::Store(op), Builder::before(op));
            if let Some(part) = kept {
                builder.store(store.temp(), store.field(), &part.to_domain(builder, &store.field().ty().dims()));
            }
            op.erase();
        }
    }
    erase_dead(program.body());
}

/// Emits a copy of a store's temp that counts as stored, so that guarded reads are checked where they were before.
fn as_stored(store: ops::Store) -> Value {
    let copy = pointwise(Builder::before(*store), store.temp(), |body, point| body.access(store.temp(), point));
    copy.def().and_then(ops::Apply::of).expect("it is an apply").set_stored();
    copy
}

/// What the statements so far have stored into one field.
struct History {
    /// A load of the field at the program's start.
    initial: Value,
    /// Whether any store of the field stays.
    is_written: bool,
    /// The domain of each store, with its temp if that is forwarded.
    layers: Vec<(Cuboid, Option<Value>)>,
}

/// Where the elements in a box come from.
enum Origin {
    /// No store has written them.
    Initial,
    /// A store has written them to memory.
    Memory,
    Temp(Value),
    /// The box divides along an axis. Each part comes with the position at which it ends.
    Parts(usize, Vec<(Origin, i64)>),
}

impl History {
    fn replace(&self, load: ops::Load, needed: &Cuboid, reach: Reach) {
        let is_forwarded = |(domain, temp): &(Cuboid, Option<Value>)| temp.is_some() && domain.meet(needed).is_some();
        let origin = self.origin(needed);
        if !self.layers.iter().any(is_forwarded) && !matches!(origin, Origin::Initial) {
            return;
        }
        let builder = Builder::before(*load);
        // Fusion does not know that a rim of old values lies outside what is stored, and would copy the whole field.
        let is_rim = matches!(origin, Origin::Parts(..)) && self.is_written && reach == Reach::OtherColumns;
        load.temp().replace_uses(self.emit(builder, &origin, builder.load(load.field()), is_rim));
    }

    fn origin(&self, part: &Cuboid) -> Origin {
        let last = self.layers.iter().rev().find_map(|(domain, temp)| Some((domain.meet(part)?, temp)));
        let Some((common, temp)) = last else { return Origin::Initial };
        let Some(axis) = (0..part.0.len()).find(|&axis| common.0[axis] != part.0[axis]) else {
            return temp.map_or(Origin::Memory, Origin::Temp);
        };
        let ends = [part.0[axis].start, common.0[axis].start, common.0[axis].end, part.0[axis].end];
        let ranges = ends.windows(2).map(|pair| pair[0]..pair[1]).filter(|range| !range.is_empty());
        Origin::Parts(axis, ranges.map(|range| (self.origin(&part.with(axis, range.clone())), range.end)).collect())
    }

    /// Emits the temp of an origin. `current` is a load of what the field holds now. With `copies_initial`, each part
    /// that no store has written gets a temporary.
    fn emit(&self, builder: Builder, origin: &Origin, current: Value, copies_initial: bool) -> Value {
        match origin {
            Origin::Initial if copies_initial => {
                let copy = pointwise(builder, self.initial, |body, point| body.access(self.initial, point));
                copy.def().and_then(Producer::of).expect("it is an apply").set_placement(ops::Placement::Materialize);
                copy
            }
            Origin::Initial => self.initial,
            Origin::Memory => current,
            Origin::Temp(temp) => *temp,
            Origin::Parts(axis, parts) => {
                let piece = |(origin, end): &(Origin, i64)| {
                    (self.emit(builder, origin, current, copies_initial), builder.index(LIMIT.min(*end)))
                };
                let mut pieces = Vec::from_iter(parts.iter().map(piece));
                let (last, _) = pieces.pop().expect("a box divides into two parts or three");
                builder.piecewise(current.ty().dims()[*axis], &pieces, last)
            }
        }
    }
}
