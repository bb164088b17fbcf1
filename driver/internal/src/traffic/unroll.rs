//! Runs a program's steps on terms in place of numbers. Branches become choices, and loops and scans are unrolled.

use std::ops::Range;

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::{Arith, Dim, Type, ops};
use stencil_runtime::{Arg, Signature, Variant};

use super::space::Space;
use super::terms::{FALSE, Function, INVALID, Kind, Positions, TRUE, Term, Terms, UNKNOWN};
use crate::interpreter::code::{Action, Body, Code, Register, Step};
use crate::interpreter::{Point, points};

/// How many iterations of a loop are unrolled whose condition is not a constant. What later ones compute is unknown.
const MOST_UNDECIDED_ITERATIONS: usize = 256;
/// How many steps are run before all loops are given up.
const MOST_STEPS: usize = 1 << 20;
/// The most elements that a column's array may have. Those of a larger one are unknown.
const MOST_ELEMENTS: usize = 1 << 12;

/// A field that the call stores into.
pub struct Output {
    pub param: usize,
    /// The term of what the field holds before the call.
    pub before: Term,
    /// The term of what it holds afterwards.
    pub after: Term,
    /// Whether a field that overlaps it is stored into later, which may replace some of those values.
    pub is_overwritten: bool,
}

pub fn unroll<'a>(
    code: &'a Code,
    space: &'a Space,
    signature: &Signature,
    args: &[Arg],
    variant: &Variant,
) -> (Terms<'a>, Vec<Output>) {
    let mut unroller = Unroller {
        args,
        variant,
        terms: Terms::new(space),
        registers: vec![UNKNOWN; code.registers.len()],
        dims: FxHashMap::default(),
        contents: Vec::new(),
        is_stale: vec![false; args.len()],
        arrays: Vec::new(),
        guard: TRUE,
        steps_run: 0,
    };
    let is_written = |storage| {
        signature
            .params
            .iter()
            .zip(&variant.params)
            .any(|(param, facts)| facts.storage == storage && param.is_written())
    };
    for (number, (arg, facts)) in args.iter().zip(&variant.params).enumerate() {
        let terms = &mut unroller.terms;
        let (register, contents) = match arg {
            Arg::Scalar(scalar) => (terms.constant(scalar.to_bits()), UNKNOWN),
            Arg::Field(_) => (number, terms.field(facts.view, is_written(facts.storage))),
            Arg::Table(_) => (number, terms.table(number, facts.has_skips)),
        };
        unroller.registers[code.body.arguments[number]] = register;
        unroller.contents.push(contents);
    }
    let before = unroller.contents.clone();
    unroller.run(&code.body, &[]);
    let output = |param: usize| Output {
        param,
        before: before[param],
        after: unroller.contents[param],
        is_overwritten: unroller.is_stale[param],
    };
    let outputs = (0..args.len()).map(output).filter(|output| output.after != output.before).collect();
    (unroller.terms, outputs)
}

struct Unroller<'a, 'b> {
    args: &'b [Arg<'b>],
    variant: &'b Variant,
    terms: Terms<'a>,
    /// The term in each register. A field or table is its parameter's number, and an array its index in `arrays`.
    registers: Vec<Term>,
    dims: FxHashMap<Dim, usize>,
    /// What each field or table holds now. The first of a field's aliases stands for all of them.
    contents: Vec<Term>,
    /// Whether a store into an overlapping field may have changed a field.
    is_stale: Vec<bool>,
    /// The arrays of the current column.
    arrays: Vec<Array>,
    /// The condition under which the current step runs.
    guard: Term,
    steps_run: usize,
}

struct Array {
    /// The dimension and the range of each axis that the column lacks.
    axes: Vec<(usize, Range<i64>)>,
    /// The term at each point, or none if the array is too large.
    elements: FxHashMap<Point, Term>,
}

impl<'a> Unroller<'a, '_> {
    /// Runs a body on `arguments`, and returns what it yields.
    fn run(&mut self, body: &'a Body, arguments: &[Term]) -> Vec<Term> {
        self.set(&body.arguments, arguments);
        self.steps_run += 1 + body.steps.len();
        for step in &body.steps {
            let results = self.step(step, &self.get(&step.inputs));
            self.set(&step.outputs, &results);
        }
        self.get(&body.yielded)
    }

    /// Like [`Self::run`], for a body that runs only where `condition` holds.
    fn run_if(&mut self, condition: Term, body: &'a Body, arguments: &[Term]) -> Vec<Term> {
        if condition == FALSE {
            return vec![UNKNOWN; body.yielded.len()];
        }
        let outer = self.guard;
        self.guard = self.terms.select(outer, condition, FALSE);
        let results = self.run(body, arguments);
        self.guard = outer;
        results
    }

    fn step(&mut self, step: &'a Step, inputs: &[Term]) -> Vec<Term> {
        let is_logic = |kind| step.op.is(kind) && step.op.result(0).ty().is_bool();
        let result = match step.action {
            Action::Scalar(_) if ops::Select::of(step.op).is_some() => {
                self.terms.select(inputs[0], inputs[1], inputs[2])
            }
            Action::Scalar(_) if is_logic(Arith::AndI) => self.terms.logic(false, [inputs[0], inputs[1]]),
            Action::Scalar(_) if is_logic(Arith::OrI) => self.terms.logic(true, [inputs[0], inputs[1]]),
            Action::Scalar(ref function) => self.terms.step(step.outputs[0], function, inputs),
            Action::If { ref then, ref otherwise } => {
                let fails = self.terms.select(inputs[0], FALSE, TRUE);
                let (then, otherwise) = (self.run_if(inputs[0], then, &[]), self.run_if(fails, otherwise, &[]));
                return self.select_each(inputs[0], &then, &otherwise);
            }
            Action::For(ref body) => {
                return self.count(&inputs[..3], None, &inputs[3..], |this, all| this.run(body, all));
            }
            Action::While { ref test, step: ref body } => {
                return self.repeat(
                    inputs,
                    |this, carried| this.run(test, carried),
                    |this, passed| this.run(body, passed),
                );
            }
            Action::Loop(ref body) => {
                let (bounds, wanted) =
                    ([self.terms.int(0), inputs[0], self.terms.int(1)], ops::Loop(step.op).condition());
                let initial = &inputs[inputs.len() - step.outputs.len()..];
                return self.count(&bounds, wanted, initial, |this, all| this.run(body, &all[1..]));
            }
            Action::Access => {
                let positions = self.positions(step.op.operand(0).ty(), &inputs[1..]);
                self.terms.moved(inputs[0], &positions, 0)
            }
            Action::Shift { literal } => {
                let offset = literal.map_or_else(|| inputs[1], |offset| self.terms.int(offset));
                self.terms.compute(Function::Shift, &[inputs[0], offset])
            }
            Action::At { literal } => {
                let index = literal.map_or_else(|| inputs[0], |index| self.terms.int(index));
                match inputs.last_chunk::<2>().map(|bounds| self.range(bounds)) {
                    Some(range) => self.terms.compute(Function::Within(range.start, range.end), &[index]),
                    None => index,
                }
            }
            Action::Index => {
                let is_valid = self.terms.compute(Function::Valid, inputs);
                self.terms.select(is_valid, inputs[0], FALSE)
            }
            Action::Valid => self.terms.compute(Function::Valid, inputs),
            Action::Lookup => self.neighbor(step, inputs, inputs[2]),
            Action::Reduce(ref body) => return self.reduce_neighbors(step, body, inputs),
            Action::Bounds { axis } => {
                let range = match &self.args[inputs[0]] {
                    Arg::Field(view) => view.axes()[axis].range(),
                    Arg::Table(table) => 0..[table.rows(), table.width()][axis] as i64,
                    Arg::Scalar(_) => 0..0,
                };
                return vec![self.terms.int(range.start), self.terms.int(range.end)];
            }
            Action::Load => {
                let view = self.variant.params[inputs[0]].view;
                if self.is_stale[view] { UNKNOWN } else { self.contents[view] }
            }
            Action::Apply(ref body) => {
                let here = self.here(step.op.result(0).ty().dims());
                return self.run(body, &here);
            }
            Action::Scan { axis, forward, ref body } => return self.scan(step, (axis, forward), body, inputs),
            Action::Column { ref body, ref results } => {
                let here = self.here(ops::Column(step.op).dims());
                let yielded = self.run(body, &here).into_iter().zip(results);
                let temps = yielded.map(|(one, result)| if result.is_array { self.element(one, &[]) } else { one });
                let temps = temps.collect();
                self.arrays.clear();
                return temps;
            }
            Action::Array => self.array(step, inputs),
            Action::Get => {
                let positions = self.positions(step.op.operand(0).ty(), &inputs[1..]);
                self.element(inputs[0], &positions)
            }
            Action::Set => {
                let positions = self.positions(step.op.operand(1).ty(), &inputs[2..]);
                self.set_element(inputs[1], &positions, inputs[0]);
                return Vec::new();
            }
            Action::Piecewise { axis } => {
                let here = self.here(step.op.result(0).ty().dims())[axis];
                inputs.chunks_exact(2).rev().fold(inputs[inputs.len() - 1], |rest, piece| {
                    let is_before = self.terms.compute(Function::Less, &[here, piece[1]]);
                    self.terms.select(is_before, piece[0], rest)
                })
            }
            // The first term may decide an `any` or an `all`, so no other is certainly needed.
            Action::DomainReduce(ref fold) if matches!(fold.reducer, ops::Reducer::Any | ops::Reducer::All) => UNKNOWN,
            Action::DomainReduce(_) => {
                let ranges = self.domain(ops::DomainReduce(step.op).domain().dims(), &inputs[1..]);
                self.terms.reduced(inputs[0], ranges)
            }
            Action::Store => {
                self.store(step, inputs);
                return Vec::new();
            }
            Action::Check => return Vec::new(),
            Action::Call(_) => unreachable!("a program is folded before it is counted, which inlines its calls"),
        };
        vec![result; step.outputs.len()]
    }

    /// Unrolls a loop whose counter has a start, a stop and a step. It also ends once the carried value with the number
    /// `wanted` is false. `body` takes the counter, followed by the carried values.
    fn count(
        &mut self,
        bounds: &[Term],
        wanted: Option<usize>,
        initial: &[Term],
        body: impl Fn(&mut Self, &[Term]) -> Vec<Term>,
    ) -> Vec<Term> {
        let test = |this: &mut Self, all: &[Term]| {
            let is_due = this.terms.compute(Function::Less, &[all[0], bounds[1]]);
            [&[this.terms.select(is_due, wanted.map_or(TRUE, |number| all[1 + number]), FALSE)], all].concat()
        };
        let advance = |this: &mut Self, all: &[Term]| {
            [vec![this.terms.compute(Function::Shift, &[all[0], bounds[2]])], body(this, all)].concat()
        };
        self.repeat(&[&bounds[..1], initial].concat(), test, advance).split_off(1)
    }

    /// Unrolls a loop, and returns its results. `test` returns the condition, followed by the values that either pass
    /// to `body` or are the results.
    fn repeat(
        &mut self,
        initial: &[Term],
        test: impl Fn(&mut Self, &[Term]) -> Vec<Term>,
        body: impl Fn(&mut Self, &[Term]) -> Vec<Term>,
    ) -> Vec<Term> {
        let (outer, mut carried, mut exits) = (self.guard, initial.to_vec(), Vec::new());
        let last = loop {
            let mut passed = test(self, &carried);
            let goes_on = passed.remove(0);
            if goes_on == FALSE {
                break passed;
            }
            if goes_on != TRUE {
                self.guard = self.terms.select(self.guard, goes_on, FALSE);
                exits.push((goes_on, passed.clone()));
            }
            if exits.len() > MOST_UNDECIDED_ITERATIONS || self.steps_run > MOST_STEPS {
                passed.fill(UNKNOWN);
                self.forget_what_changes(|this| drop(body(this, &passed)));
                break passed;
            }
            carried = body(self, &passed);
        };
        self.guard = outer;
        exits.iter().rfold(last, |later, (goes_on, now)| self.select_each(*goes_on, &later, now))
    }

    /// Stands in for the iterations of a loop that are not unrolled. It runs one more on unknown values, and makes each
    /// field and array that this one changes unknown.
    fn forget_what_changes(&mut self, iterate: impl FnOnce(&mut Self)) {
        let contents = self.contents.clone();
        let arrays = Vec::from_iter(self.arrays.iter().map(|array| array.elements.clone()));
        iterate(self);
        let fields = self.contents.iter_mut().zip(contents).filter(|(now, before)| **now != *before);
        let arrays = self.arrays.iter_mut().zip(&arrays).filter(|(now, before)| now.elements != **before);
        let elements = arrays.flat_map(|(now, before)| now.elements.iter_mut().map(|(at, term)| (term, before[at])));
        for (term, before) in fields.chain(elements) {
            *term = self.terms.select(self.guard, UNKNOWN, before);
        }
    }

    fn scan(&mut self, step: &Step, (axis, forward): (usize, bool), body: &'a Body, inputs: &[Term]) -> Vec<Term> {
        let (range, mut here) = (self.range(inputs), self.here(step.op.result(0).ty().dims()));
        let (level, mut state) = (here[axis], inputs[2..][..step.outputs.len()].to_vec());
        let mut states = FxHashMap::default();
        for (up, down) in range.clone().zip(range.clone().rev()) {
            if self.steps_run > MOST_STEPS {
                return vec![UNKNOWN; state.len()];
            }
            let position = if forward { up } else { down };
            here[axis] = self.terms.int(position);
            state = self.run(body, &[&here[..], &state].concat());
            states.insert(position, state.clone());
        }
        let result = |number: usize| pick(&mut self.terms, level, range.clone(), &mut |_, at| states[&at][number]);
        (0..state.len()).map(result).collect()
    }

    /// Returns the neighbour in one slot, for a step whose first two inputs are a table and a row.
    fn neighbor(&mut self, step: &Step, inputs: &[Term], slot: Term) -> Term {
        let (table, row) = (inputs[0], inputs[1]);
        let own_slots = self.variant.params[table].own_slots;
        if self.terms.as_int(slot).is_some_and(|slot| (0..32).contains(&slot) && own_slots >> slot & 1 == 1) {
            return row;
        }
        let positions = self.positions(step.op.operand(0).ty(), &[row, slot]);
        self.terms.moved(self.contents[table], &positions, INVALID)
    }

    fn reduce_neighbors(&mut self, step: &Step, body: &'a Body, inputs: &[Term]) -> Vec<Term> {
        let Arg::Table(table) = self.args[inputs[0]] else { unreachable!("the signature was checked") };
        (0..table.width() as i64).fold(inputs[2..].to_vec(), |so_far, slot| {
            if self.steps_run > MOST_STEPS {
                return vec![UNKNOWN; so_far.len()];
            }
            let slot = self.terms.int(slot);
            let neighbor = self.neighbor(step, inputs, slot);
            let is_valid = self.terms.compute(Function::Valid, &[neighbor]);
            let next = self.run_if(is_valid, body, &[&[slot, neighbor], &so_far[..]].concat());
            self.select_each(is_valid, &next, &so_far)
        })
    }

    fn store(&mut self, step: &Step, inputs: &[Term]) {
        let (facts, ranges) = (self.variant.params[inputs[1]], ops::Store(step.op).domain().dims());
        let (old, mut new) = (self.contents[facts.view], inputs[0]);
        for (dim, range) in self.domain(ranges, &inputs[2..]) {
            if range.is_empty() {
                return;
            }
            // Along an axis that repeats one element, one position is as good as any.
            if self.terms.space.dims_of(facts.view) >> dim & 1 == 0 {
                let first = self.terms.int(range.start);
                new = self.terms.moved(new, &[(dim, first)], 0);
                continue;
            }
            let here = self.terms.here(dim);
            let is_inside = is_within(&mut self.terms, here, &range);
            new = self.terms.select(is_inside, new, old);
        }
        self.contents[facts.view] = self.terms.select(self.guard, new, old);
        for (is_stale, other) in self.is_stale.iter_mut().zip(&self.variant.params) {
            *is_stale |= other.storage == facts.storage && other.view != facts.view;
        }
    }

    fn array(&mut self, step: &Step, inputs: &[Term]) -> usize {
        let axes = self.domain(ops::Array(step.op).ranges().dims(), inputs);
        let initial = inputs.chunks_exact(2).remainder().first().copied().unwrap_or(FALSE);
        let ranges = Vec::from_iter(axes.iter().map(|(_, range)| range.clone()));
        let fits = points(&ranges).nth(MOST_ELEMENTS).is_none();
        let element = |point: Point| {
            let positions =
                Positions::from_iter(axes.iter().zip(&point).map(|(axis, &at)| (axis.0, self.terms.int(at))));
            (point, self.terms.moved(initial, &positions, 0))
        };
        let elements = points(&ranges).take_while(|_| fits).map(element).collect();
        self.arrays.push(Array { axes, elements });
        self.arrays.len() - 1
    }

    /// Returns what an array holds at `positions`. Along an axis that they lack, the position is the reader's own.
    fn element(&mut self, array: usize, positions: &[(usize, Term)]) -> Term {
        let array = &self.arrays[array];
        if array.elements.is_empty() { UNKNOWN } else { array.element(&mut self.terms, positions, &Point::new()) }
    }

    fn set_element(&mut self, array: usize, positions: &[(usize, Term)], value: Term) {
        let (Array { axes, elements }, terms) = (&mut self.arrays[array], &mut self.terms);
        if elements.is_empty() || self.steps_run > MOST_STEPS {
            return elements.clear();
        }
        let targets = Vec::from_iter(axes.iter().map(|&(dim, _)| position_along(terms, positions, dim)));
        let reach = |((_, range), &target): (&(usize, Range<i64>), &Term)| {
            terms.as_int(target).map_or(range.clone(), |at| at.max(range.start)..at.saturating_add(1).min(range.end))
        };
        for point in points(&Vec::from_iter(axes.iter().zip(&targets).map(reach))) {
            let is_hit = targets.iter().zip(&point).fold(self.guard, |is_hit, (&target, &at)| {
                let at = terms.int(at);
                let is_there = terms.compute(Function::Equal, &[target, at]);
                terms.select(is_hit, is_there, FALSE)
            });
            elements.entry(point).and_modify(|element| *element = terms.select(is_hit, value, *element));
            self.steps_run += 1;
        }
    }

    fn select_each(&mut self, condition: Term, then: &[Term], otherwise: &[Term]) -> Vec<Term> {
        then.iter().zip(otherwise).map(|(&then, &otherwise)| self.terms.select(condition, then, otherwise)).collect()
    }

    fn dim(&mut self, dim: Dim) -> usize {
        *self.dims.entry(dim).or_insert_with(|| self.terms.space.number(&dim.name()))
    }

    fn here(&mut self, dims: Vec<Dim>) -> Vec<Term> {
        let position = |dim| {
            let dim = self.dim(dim);
            self.terms.here(dim)
        };
        dims.into_iter().map(position).collect()
    }

    /// Pairs a position along each axis of a type with that axis's dimension.
    fn positions(&mut self, ty: Type, positions: &[Term]) -> Positions {
        ty.dims().into_iter().zip(positions).map(|(dim, &position)| (self.dim(dim), position)).collect()
    }

    fn domain(&mut self, dims: Vec<Dim>, bounds: &[Term]) -> Vec<(usize, Range<i64>)> {
        dims.into_iter().zip(bounds.chunks_exact(2)).map(|(dim, ends)| (self.dim(dim), self.range(ends))).collect()
    }

    /// Returns the range between the first two of `bounds`, which are constants because they are uniform.
    fn range(&self, bounds: &[Term]) -> Range<i64> {
        self.terms.as_int(bounds[0]).zip(self.terms.as_int(bounds[1])).map_or(0..0, |(start, stop)| start..stop)
    }

    fn get(&self, registers: &[Register]) -> Vec<Term> {
        registers.iter().map(|&register| self.registers[register]).collect()
    }

    fn set(&mut self, registers: &[Register], terms: &[Term]) {
        registers.iter().zip(terms).for_each(|(&register, &term)| self.registers[register] = term);
    }
}

impl Array {
    /// Returns the element at `positions`, of which those along the first axes have been found to be `chosen`.
    fn element(&self, terms: &mut Terms, positions: &[(usize, Term)], chosen: &Point) -> Term {
        let Some((dim, range)) = self.axes.get(chosen.len()) else { return self.elements[chosen] };
        let position = position_along(terms, positions, *dim);
        pick(terms, position, range.clone(), &mut |terms, at| {
            self.element(terms, positions, &chosen.iter().copied().chain([at]).collect())
        })
    }
}

fn position_along(terms: &mut Terms, positions: &[(usize, Term)], dim: usize) -> Term {
    positions.iter().find(|position| position.0 == dim).map_or_else(|| terms.here(dim), |position| position.1)
}

fn is_within(terms: &mut Terms, position: Term, range: &Range<i64>) -> Term {
    let inside = terms.compute(Function::Within(range.start, range.end), &[position]);
    terms.compute(Function::Valid, &[inside])
}

/// A function that returns the term for one position.
type Choices<'f> = &'f mut dyn FnMut(&mut Terms, i64) -> Term;

/// Returns the term that is the choice for `position` within `range`, and zero outside it.
fn pick(terms: &mut Terms, position: Term, range: Range<i64>, choices: Choices) -> Term {
    match terms[position].kind {
        _ if range.is_empty() => FALSE,
        Kind::Constant(word) if range.contains(&(word as i64)) => choices(terms, word as i64),
        Kind::Constant(_) => FALSE,
        _ => {
            let (is_inside, chosen) = (is_within(terms, position, &range), bisect(terms, position, range, choices));
            terms.select(is_inside, chosen, FALSE)
        }
    }
}

fn bisect(terms: &mut Terms, position: Term, range: Range<i64>, choices: Choices) -> Term {
    let middle = range.start + (range.end - range.start) / 2;
    if middle == range.start {
        return choices(terms, middle);
    }
    let [low, high] = [range.start..middle, middle..range.end].map(|half| bisect(terms, position, half, choices));
    let middle = terms.int(middle);
    let is_low = terms.compute(Function::Less, &[position, middle]);
    terms.select(is_low, low, high)
}
