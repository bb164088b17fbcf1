//! Narrows stores to the boxes in which they can change their field, where a program moves a few values within one.
//!
//! ```text
//! %t = apply { if %nord[%k] > 0 { if in a corner { %q[elsewhere] } else { %q[here] } } else { %q[here] } }
//! store %t into %q [everywhere]         =>    for each corner: store (a copy of %t) into %q [that corner]
//! ```
//!
//! As it stands, such a program copies the whole field, since it overwrites what it reads in other columns.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use crate::analysis::cuboid::Cuboid;
use crate::analysis::footprint::{Effect, Footprint, Reach, narrowed};
use crate::rewrite::simplify::erase_dead;
use crate::rewrite::statements::producers_of;
use crate::target::merging;
use crate::transform::faults::pointwise;

/// Narrows the stores of a program with constant bounds, if it overwrites a field that it reads in other columns, and
/// all of them shrink to a few small boxes. Returns whether it has.
pub fn trim_stores(program: ops::Program) -> bool {
    let Some(Footprint { effects, .. }) = Footprint::of(program) else { return false };
    let is_read_apart = |field: usize| {
        let reads = |effect: &Effect| matches!(effect, Effect::Load { param, reach: Reach::OtherColumns, .. } if *param == field);
        effects.iter().any(|(_, effect)| reads(effect))
    };
    let (mut plans, mut needs_a_copy) = (Vec::new(), false);
    for (op, effect) in &effects {
        let Effect::Store { param, domain } = effect else { continue };
        let mut changes = Changes { program, store: ops::Store(*op), domain, known: FxHashMap::default() };
        let boxes = changes.of(changes.store.temp());
        let points: f64 = boxes.iter().map(Cuboid::volume).sum();
        if boxes.len() > merging::MOST_TRIMMED_BOXES || points > merging::MOST_TRIMMED_SHARE * domain.volume() {
            return false;
        }
        needs_a_copy |= is_read_apart(*param);
        plans.push((changes.store, boxes));
    }
    if needs_a_copy {
        // All values are computed ahead of the stores that they do not depend on, as they were before.
        let parts = Vec::from_iter(
            plans.iter().map(|(store, boxes)| Vec::from_iter(boxes.iter().map(|_| own_copy(program, store.temp())))),
        );
        for ((store, boxes), temps) in plans.into_iter().zip(parts) {
            let (builder, dims) = (Builder::before(*store), store.field().ty().dims());
            boxes
                .iter()
                .zip(temps)
                .for_each(|(part, temp)| _ = builder.store(temp, store.field(), &part.to_domain(builder, &dims)));
            store.erase();
        }
        erase_dead(program.body());
    }
    needs_a_copy
}

/// Copies a temp with all that it is computed from, so that the copy's domain is only that of its own store. The copy
/// is materialized, so that the store overwrites nothing that is still to be read.
fn own_copy(program: ops::Program, temp: Value) -> Value {
    let (producers, mut mapping) = (producers_of(&[temp]), Mapping::default());
    for op in program.body().ops().into_iter().filter(|op| producers.contains(op)) {
        Builder::after(op).copy(op, &mut mapping);
    }
    let copy = mapping.get(temp);
    let builder = Builder::after(copy.def().expect("a temp is a result"));
    let kept = pointwise(builder, copy, |body, point| body.access(copy, point));
    kept.def().and_then(Producer::of).expect("it is an apply").set_placement(ops::Placement::Materialize);
    kept
}

/// The search for the points at which one store can change its field.
struct Changes<'a> {
    program: ops::Program,
    store: ops::Store,
    domain: &'a Cuboid,
    known: FxHashMap<Value, Vec<Cuboid>>,
}

impl Changes<'_> {
    /// Returns disjoint boxes outside which a value is what the field holds before the store. The value is a temp with
    /// the field's dimensions, or a number in the body of an apply that defines one.
    fn of(&mut self, value: Value) -> Vec<Cuboid> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let boxes = match value.def().map(Op::view) {
            Some(View::Load(load)) if self.is_current(load) => Vec::new(),
            Some(View::Apply(apply)) => self.of(apply.body().yielded()[value.number()]),
            Some(View::Access(access)) if is_at_own_point(access) => self.of(access.temp()),
            Some(View::Select(select)) => self.of_choice(select.condition(), |taken| select.branch(taken)),
            Some(View::If(choice)) => self.of_choice(choice.condition(), |taken| {
                choice.branch(taken).expect("a branch with results has both sides").yielded()[value.number()]
            }),
            _ => vec![self.domain.clone()],
        };
        self.known.insert(value, boxes.clone());
        boxes
    }

    fn of_choice(&mut self, condition: Value, side: impl Fn(bool) -> Value) -> Vec<Cuboid> {
        let mut all = Vec::<Cuboid>::new();
        for taken in [true, false] {
            let here = narrowed(self.domain, condition, taken);
            for mut part in self.of(side(taken)).iter().filter_map(|part| part.meet(&here)) {
                while let Some(near) = all.iter().position(|other| are_near(other, &part)) {
                    part = part.hull(&all.remove(near));
                }
                all.push(part);
            }
        }
        all
    }

    /// Whether a load gives what the field still holds at the store.
    fn is_current(&self, load: ops::Load) -> bool {
        let between = std::iter::successors(load.next(), |op| op.next()).take_while(|&op| op != *self.store);
        let is_apart = |other: ops::Store| other.field() != load.field() && self.program.is_unaliased();
        load.field() == self.store.field() && ops::Store::among(between).all(is_apart)
    }
}

fn is_at_own_point(access: ops::Access) -> bool {
    access.ancestors().find_map(ops::Apply::of).is_some_and(|apply| access.positions() == apply.point())
}

fn are_near(a: &Cuboid, b: &Cuboid) -> bool {
    a.0.iter().zip(&b.0).all(|(a, b)| a.start.max(b.start) - a.end.min(b.end) <= merging::TRIMMED_GAP)
}
