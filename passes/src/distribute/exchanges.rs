//! Where halos are refreshed.
//!
//! A load that is read in the halo needs an exchange after its field was last written, and outside any loop that leaves
//! the field alone. That is an interval of the program, and the fewest points that lie in all intervals are found by
//! taking them in the order of their ends.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use super::Ranks;
use super::reach::Reach;

/// The part of a rank's own points that a store covers, if not all.
#[derive(Clone, Copy)]
pub enum Segment {
    Interior,
    Rim,
}

struct Statements {
    ops: Vec<Op>,
    /// From each `stencil.loop_start` to its end, inner loops first.
    loops: Vec<RangeInclusive<usize>>,
}

impl Statements {
    fn of(program: ops::Program) -> Self {
        let (ops, mut open, mut loops) = (program.body().ops(), Vec::new(), Vec::new());
        for (place, op) in ops.iter().enumerate() {
            match op.view() {
                View::LoopStart(_) => open.push(place),
                View::LoopEnd(_) => loops.extend(open.pop().map(|start| start..=place)),
                _ => {}
            }
        }
        Self { ops, loops }
    }

    fn writes(&self, place: usize, field: Value) -> bool {
        let op = self.ops[place];
        matches!(op.view(), View::Store(_) | View::LoopEnd(_)) && op.operands().contains(&field)
    }

    /// The loops that an op inserted before `place` would be in.
    fn around(&self, place: usize) -> impl Iterator<Item = &RangeInclusive<usize>> {
        self.loops.iter().filter(move |turn| *turn.start() < place && place <= *turn.end())
    }

    /// The ops before which the exchange for a load may stand.
    fn interval(&self, load: usize, field: Value) -> RangeInclusive<usize> {
        let changes = |turn: &RangeInclusive<usize>| turn.clone().any(|place| self.writes(place, field));
        let last = self.around(load).take_while(|turn| !changes(turn)).last().map_or(load, |turn| *turn.start());
        let mut changing = self.loops.iter().filter(|turn| changes(turn)).flat_map(|turn| [*turn.start(), *turn.end()]);
        let bounds = FxHashSet::from_iter(&mut changing);
        let after = |stops: &dyn Fn(usize) -> bool| (0..last).rfind(|&place| stops(place)).map_or(0, |place| place + 1);
        let first = after(&|place| self.writes(place, field) || bounds.contains(&place));
        // Ahead of the other loads of its statement too.
        first..=after(&|place| self.ops[place].is_mark() || ops::Store::of(self.ops[place]).is_some())
    }

    /// The statement that starts at `place`, up to its last store.
    fn statement(&self, place: usize) -> &[Op] {
        let (rest, is_store) = (&self.ops[place..], |op: &Op| ops::Store::of(*op).is_some());
        let first = rest.iter().position(is_store).unwrap_or(rest.len());
        let ends = |(number, op): (usize, &Op)| op.is_mark() || number > first && ops::Load::of(*op).is_some();
        let rest = &rest[..rest.iter().enumerate().position(ends).unwrap_or(rest.len())];
        &rest[..rest.iter().rposition(is_store).map_or(0, |last| last + 1)]
    }
}

pub fn place(program: ops::Program, ranks: &Ranks, reach: &Reach, explain: bool) -> FxHashMap<Op, Segment> {
    let statements = Statements::of(program);
    let need = |(place, &op): (usize, &Op)| {
        let load = ops::Load::of(op)?;
        Some((statements.interval(place, load.field()), load.field(), *reach.halos.get(&load.temp())?))
    };
    let mut needs = Vec::from_iter(statements.ops.iter().enumerate().filter_map(need));
    needs.sort_by_key(|(interval, ..)| *interval.end());

    let mut exchanges: Vec<(usize, Vec<(Value, i64)>)> = Vec::new();
    for (interval, field, (rings, read)) in needs {
        let always_runs = |place| statements.around(place).all(|turn| turn.contains(interval.end()));
        let serves = |&number: &usize| interval.contains(&exchanges[number].0) && always_runs(exchanges[number].0);
        let has_field = |&number: &usize| exchanges[number].1.iter().any(|known| known.0 == field);
        let number = (0..exchanges.len()).filter(serves).max_by_key(has_field).unwrap_or_else(|| {
            exchanges.push((*interval.end(), Vec::new()));
            exchanges.len() - 1
        });
        match exchanges[number].1.iter_mut().find(|known| known.0 == field) {
            Some(known) => known.1 = known.1.max(rings),
            None => exchanges[number].1.push((field, rings)),
        }
        if explain {
            let name = field
                .def()
                .map_or_else(|| format!("`{}`", program.param_name(field.number())), |_| "a loop's temp".to_owned());
            read.loc().remark(&format!("exchange {number} brings the halo of {name} for this read, to depth {rings}"));
        }
    }

    let mut segments = FxHashMap::default();
    for (place, fields) in &exchanges {
        let (builder, statement) = (Builder::before(statements.ops[*place]), statements.statement(*place));
        builder.exchange(fields);
        let is_alone = exchanges.iter().all(|(other, _)| !(place + 1..place + statement.len()).contains(other));
        if is_alone && can_start_early(statement, ranks, reach) {
            let mut mapping = Mapping::default();
            for &op in statement.iter().filter(|&&op| ops::Check::of(op).is_none()) {
                let copy = builder.copy(op, &mut mapping);
                segments.extend([(copy, Segment::Interior), (op, Segment::Rim)]);
            }
        }
        builder.wait();
    }
    segments
}

/// Whether a statement can run on the interior while its halos are on their way, and then on the rim.
fn can_start_early(statement: &[Op], ranks: &Ranks, reach: &Reach) -> bool {
    let stored = Vec::from_iter(ops::Store::among(statement.iter().copied()).map(ops::Store::field));
    let inside = FxHashSet::from_iter(statement.iter().flat_map(|op| op.descendants().into_iter().chain([*op])));
    let suits = |&op: &Op| {
        let is_far = op.results().iter().any(|temp| reach.halos.contains_key(temp));
        let escapes = op
            .results()
            .into_iter()
            .any(|temp| temp.ty().is_temp() && temp.users().any(|user| !inside.contains(&user)));
        !escapes
            && match op.view() {
                View::Load(load) => !(is_far && stored.contains(&load.field())),
                View::Store(store) => ranks.among(&store.domain().dims()).is_some(),
                View::DomainReduce(_) | View::Alloc(_) => false,
                // The rim's neighbours lie all over the interior, where a temporary would be computed once more.
                _ => !is_far,
            }
    };
    statement.iter().all(suits)
}
