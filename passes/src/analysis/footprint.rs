//! Finds the boxes that a program with constant bounds reads and writes in its fields.
//!
//! A read's box holds every position that a call can read, whatever its fields and tables hold. It is no smaller than
//! the one that domain inference finds.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use crate::analysis::comparison::{Comparison, implied_by};
use crate::analysis::cuboid::{Cuboid, constant_range};
use crate::analysis::sum::LIMIT;

/// Where the points lie that a value is read at, relative to the point of the store that it leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    OwnColumn,
    OtherColumns,
}

/// A load or a store of the field that is the parameter `param`. Its box is not empty.
#[derive(Clone, Debug)]
pub enum Effect {
    Load { param: usize, needed: Cuboid, reach: Reach },
    Store { param: usize, domain: Cuboid },
}

/// The boxes of a program's statements and accesses. What is never needed has no entry.
#[derive(Default)]
pub struct Footprint {
    /// The loads and the stores, in order, each with its op.
    pub effects: Vec<(Op, Effect)>,
    /// The points at which each producer is computed, and the positions that each access reads.
    pub boxes: FxHashMap<Op, Cuboid>,
    /// The box in which each temp is needed by the statements that have been visited.
    needs: FxHashMap<Value, (Cuboid, Reach)>,
}

impl Footprint {
    /// Returns `None` if a store's bounds are not constants, or if the program has a loop around statements, a
    /// reduction over a domain, a call or a temporary.
    pub fn of(program: ops::Program) -> Option<Self> {
        let is_horizontal = |&(_, kind): &(Dim, DimKind)| kind == DimKind::Horizontal;
        let horizontal = Vec::from_iter(program.declared_dims().into_iter().filter(is_horizontal).map(|(dim, _)| dim));
        let mut all = Self::default();
        for op in program.body().ops().into_iter().rev() {
            match op.view() {
                View::Loop(_) | View::Repeat(_) | View::DomainReduce(_) | View::Call(_) | View::Alloc(_) => {
                    return None;
                }
                View::Store(store) => {
                    let domain = Cuboid::of(&store.domain(), &store.field().ty().dims())?;
                    if !domain.is_empty() {
                        all.add(store.temp(), domain.clone(), Reach::OwnColumn);
                        all.effects.push((op, Effect::Store { param: store.field().number(), domain }));
                    }
                }
                View::Load(load) => {
                    let effect = |(needed, reach)| (op, Effect::Load { param: load.field().number(), needed, reach });
                    all.effects.extend(all.needs.remove(&load.temp()).map(effect));
                }
                View::Piecewise(piecewise) => all.pass_through(piecewise),
                View::Select(_) if let Some((needed, reach)) = all.needs.remove(&op.result(0)) => {
                    op.operands_from(1).into_iter().for_each(|temp| all.add(temp, needed.clone(), reach));
                }
                _ => Producer::of(op).into_iter().for_each(|producer| all.pass_into(producer, &horizontal)),
            }
        }
        all.effects.reverse();
        Some(all)
    }

    fn add(&mut self, temp: Value, needed: Cuboid, reach: Reach) {
        if !needed.is_empty() {
            let wider = |known: &mut (Cuboid, Reach)| *known = (known.0.hull(&needed), known.1.max(reach));
            self.needs.entry(temp).and_modify(wider).or_insert((needed, reach));
        }
    }

    fn pass_through(&mut self, piecewise: ops::Piecewise) {
        let temp = piecewise.result(0);
        let Some((mut rest, reach)) = self.needs.remove(&temp) else { return };
        let axis = temp.ty().dims().into_iter().position(|dim| dim == piecewise.dim()).expect("the temp has it");
        for (piece, cut) in piecewise.pieces() {
            let (range, cut) = (rest.0[axis].clone(), cut.constant_int().map(clamped));
            self.add(piece, rest.with(axis, range.start..cut.map_or(range.end, |cut| cut.min(range.end))), reach);
            rest.0[axis].start = cut.map_or(range.start, |cut| cut.max(range.start));
        }
        self.add(piecewise.otherwise(), rest, reach);
    }

    fn pass_into(&mut self, producer: Producer, horizontal: &[Dim]) {
        let dims = producer.dims();
        // A column's arrays have more dimensions than its points.
        let own_part = |temp: Value| {
            let ((needed, reach), all) = (self.needs.remove(&temp)?, temp.ty().dims());
            let along = |dim: &Dim| all.iter().position(|other| other == dim).map(|axis| needed.0[axis].clone());
            Some((Cuboid(dims.iter().filter_map(along).collect()), reach))
        };
        let parts = producer.results().into_iter().filter_map(own_part);
        // A value of no dimensions is computed even where nothing needs it.
        let parts = parts.chain(dims.is_empty().then_some((Cuboid(Vec::new()), Reach::OwnColumn)));
        let Some((mut here, reach)) = parts.reduce(|a, b| (a.0.hull(&b.0), a.1.max(b.1))) else { return };
        if let Some(Range { dim, start, stop }) = producer.scan().map(ops::Scan::range) {
            let axis = dims.iter().position(|&other| other == dim).expect("a scan runs along one of its dimensions");
            here.0[axis] = constant_range(start, stop).unwrap_or(Cuboid::ANYWHERE);
        }
        self.boxes.insert(*producer, here.clone());
        walk(producer.body(), &here, &mut |op, here| match op.view() {
            View::Access(access) => {
                let leaves = |position: Value| {
                    position.ty().as_position().is_some_and(|dim| horizontal.contains(&dim)) && !is_own(position)
                };
                let reach = if access.positions().into_iter().any(leaves) { Reach::OtherColumns } else { reach };
                let read = read_by(access, here);
                self.boxes.insert(op, read.clone());
                self.add(access.temp(), read, reach);
            }
            View::Array(array) if let Some(initial) = array.initial() => {
                let range = |dim: Dim| match array.ranges().along(dim) {
                    Some(range) => constant_range(range.start, range.stop),
                    None => dims.iter().position(|&other| other == dim).map(|axis| here.0[axis].clone()),
                };
                let ranges = initial.ty().dims().into_iter().map(|dim| range(dim).unwrap_or(Cuboid::ANYWHERE));
                self.add(initial, Cuboid(ranges.collect()), reach);
            }
            _ => {}
        });
    }
}

/// Visits each op that runs in a block of a producer, with a box that holds the points at which it does. The block runs
/// at the points `here`.
pub fn walk(block: Block, here: &Cuboid, visit: &mut impl FnMut(Op, &Cuboid)) {
    if here.is_empty() {
        return;
    }
    for op in block.ops() {
        visit(op, here);
        match ops::If::of(op) {
            Some(choice) => {
                for (side, taken) in [true, false].into_iter().filter_map(|taken| Some((choice.branch(taken)?, taken)))
                {
                    walk(side, &narrowed(here, choice.condition(), taken), visit);
                }
            }
            None => op.blocks().for_each(|inner| walk(inner, here, visit)),
        }
    }
}

/// Returns the part of `here` in which a condition may equal `taken`.
pub fn narrowed(here: &Cuboid, condition: Value, taken: bool) -> Cuboid {
    let mut part = here.clone();
    for comparison in implied_by(condition, taken).into_iter().filter_map(Comparison::of) {
        let Comparison { axis, bound, cut, below } = comparison.when(taken);
        if is_own(axis) && bound.constant_int().is_some() {
            let (range, cut) = (&mut part.0[axis.number()], clamped(cut.constant));
            *range = if below { range.start..range.end.min(cut) } else { range.start.max(cut)..range.end };
        }
    }
    part
}

/// Returns a box that holds the positions which an access reads when it runs at the points `here`.
pub fn read_by(access: ops::Access, here: &Cuboid) -> Cuboid {
    Cuboid(access.positions().into_iter().map(|one| range_of(one, here).unwrap_or(Cuboid::ANYWHERE)).collect())
}

fn range_of(position: Value, here: &Cuboid) -> Option<std::ops::Range<i64>> {
    let small = |offset: Offset| offset.constant().filter(|number| (-LIMIT..=LIMIT).contains(number));
    match position.def().map(Op::view) {
        None => is_own(position).then(|| here.0[position.number()].clone()),
        Some(View::Shift(shift)) => {
            let (from, by) = (range_of(shift.position(), here)?, small(shift.offset())?);
            // An end that is unknown stays so.
            let moved = |end: i64| if end.abs() > LIMIT { end } else { clamped(end + by) };
            Some(moved(from.start)..moved(from.end))
        }
        Some(View::At(at)) => match at.range() {
            Some(range) => constant_range(range.start, range.stop),
            None => small(at.index()).map(|index| index..index + 1),
        },
        Some(_) => None,
    }
}

/// Whether a position is the point's own, which is an argument of a producer's body.
fn is_own(position: Value) -> bool {
    position.def().is_none() && position.block().parent().and_then(Producer::of).is_some()
}

fn clamped(position: i64) -> i64 {
    position.clamp(Cuboid::ANYWHERE.start, Cuboid::ANYWHERE.end)
}
