//! Runs the steps of a program. A temp is computed at a point when that point is first asked for.
//!
//! No temp depends on itself and no program calls itself, so no body is entered twice at once, and one set of registers serves all.

mod misses;
mod solvers;

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stencil_dialects::prelude::{Dim, Op, ops};
use stencil_runtime::{Arg, ArgError, Error, FieldView, Table, interrupt};

use self::misses::Misses;
use super::array::Array;
use super::code::{Action, Body, Code, Register, Step};
use super::memo::Memo;
use super::memory::{Journal, Snapshot, points};
use super::{Miss, Number, Point, Word};

/// The result of a step. The error is boxed to keep the type small.
type Result<T> = std::result::Result<T, Box<Error>>;
type Numbers = SmallVec<[Number; 4]>;

/// The stack that must be free, in bytes. A chain of temps recurses once per temp, so the stack grows by a segment
/// whenever less is left.
const STACK_RESERVE: usize = 256 << 10;
const STACK_SEGMENT: usize = 8 << 20;
const BODIES_PER_POLL: u64 = 256;

/// Runs a program, and returns the last value that each `watched` temp had at each point. After an error, the arguments
/// hold what they held before.
pub fn run(
    code: &Code,
    args: &[Arg<'_>],
    watched: impl Iterator<Item = Register>,
) -> Result<FxHashMap<Register, Memo>> {
    let mut machine = Machine {
        program: code.program,
        args,
        words: vec![0; code.registers.len()],
        positions: vec![None; code.registers.len()],
        misses: vec![None; code.registers.len()],
        origins: Misses::default(),
        temps: Vec::new(),
        memos: Vec::new(),
        arrays: Vec::new(),
        journal: Journal::default(),
        bodies_run: 0,
        watched: watched.map(|temp| (temp, Memo::new(1))).collect(),
    };
    for (number, (arg, &register)) in args.iter().zip(&code.body.arguments).enumerate() {
        machine.words[register] = if let Arg::Scalar(scalar) = arg { scalar.to_bits() } else { number as Word };
    }
    let outcome = machine.run(&code.body);
    if outcome.is_err() {
        machine.journal.undo()?;
    }
    outcome.map(|_| machine.watched)
}

struct Machine<'c, 'a> {
    program: ops::Program,
    args: &'c [Arg<'a>],
    words: Vec<Word>,
    /// The position in each register, where `None` is the invalid position.
    positions: Vec<Option<i64>>,
    /// The out-of-range read, if any, that each register was computed from. Such a register holds no number or
    /// position.
    misses: Vec<Option<Miss>>,
    origins: Misses,
    temps: Vec<Temp<'c>>,
    memos: Vec<Memo>,
    arrays: Vec<Array>,
    journal: Journal<'a>,
    bodies_run: u64,
    watched: FxHashMap<Register, Memo>,
}

enum Temp<'c> {
    Loaded { param: usize, snapshot: Snapshot },
    Computed { producer: &'c Step, memo: usize, result: usize },
    Column { producer: &'c Step, memo: usize, result: usize },
    Carried { by: Op, values: Snapshot },
    Piecewise { axis: usize, parts: &'c [Register] },
}

impl<'c, 'a> Machine<'c, 'a> {
    /// Runs a body whose arguments are set, and returns what it yields.
    fn run(&mut self, body: &'c Body) -> Result<Numbers> {
        self.bodies_run += 1;
        if self.bodies_run.is_multiple_of(BODIES_PER_POLL) {
            interrupt::poll()?;
        }
        for step in &body.steps {
            if !self.origins.is_empty() {
                let miss = self.inherited_miss(step)?;
                step.outputs.iter().for_each(|&output| self.put(output, miss.map_or(Ok(0), Err)));
                if miss.is_some() {
                    continue;
                }
            }
            if let Action::Scalar(function) = &step.action {
                let mut inputs = [0; 3];
                for number in 0..step.inputs.len() {
                    inputs[number] = self.words[step.inputs[number]];
                }
                self.words[step.outputs[0]] = function(inputs);
            } else {
                self.step(step)?;
            }
        }
        Ok(self.get(&body.yielded))
    }

    fn step(&mut self, step: &'c Step) -> Result<()> {
        let (inputs, outputs) = (&step.inputs[..], &step.outputs[..]);
        match step.action {
            Action::Scalar(_) => unreachable!("`run` does the arithmetic"),
            Action::If { ref then, ref otherwise } => {
                let values = self.run(if self.words[inputs[0]] != 0 { then } else { otherwise })?;
                self.set(outputs, &values);
            }
            Action::For(ref body) => {
                let mut carried = self.get(&inputs[3..]);
                for counter in self.range(inputs).step_by(self.int(inputs[2]) as usize) {
                    self.words[body.arguments[0]] = counter as Word;
                    self.set(&body.arguments[1..], &carried);
                    carried = self.run(body)?;
                }
                self.set(outputs, &carried);
            }
            Action::While { ref test, step: ref body } => {
                let mut carried = self.get(inputs);
                let results = loop {
                    self.set(&test.arguments, &carried);
                    let verdict = self.run(test)?;
                    if self.demand(verdict[0])? == 0 {
                        break verdict;
                    }
                    self.set(&body.arguments, &verdict[1..]);
                    carried = self.run(body)?;
                };
                self.set(outputs, &results[1..]);
            }
            Action::Column { .. } => {
                for (result, &output) in outputs.iter().enumerate() {
                    self.define(output, Temp::Column { producer: step, memo: self.memos.len(), result });
                }
                self.memos.push(Memo::new(outputs.len()));
            }
            Action::Array => {
                let bounds = inputs.chunks_exact(2);
                let initial = bounds.remainder().first().copied();
                let array = Array::new(ops::Array(step.op), bounds.map(|ends| self.range(ends)), initial);
                self.words[outputs[0]] = self.arrays.len() as Word;
                self.arrays.push(array);
            }
            Action::Get => {
                let (array, point) = (self.words[inputs[0]], self.point(&inputs[1..]));
                let number = point.map_or(Ok(Ok(0)), |point| self.element(array, &point, step.op))?;
                self.put(outputs[0], number);
            }
            Action::Set => {
                if let Some(point) = self.point(&inputs[2..]) {
                    let number = self.number(inputs[0]);
                    self.arrays[self.words[inputs[1]] as usize].set(point, number);
                }
            }
            Action::Access => {
                let number = self.access(step)?;
                self.put(outputs[0], number);
            }
            Action::Shift { literal } => {
                let offset = literal.unwrap_or_else(|| self.int(inputs[1]));
                self.positions[outputs[0]] = self.positions[inputs[0]].map(|position| position.wrapping_add(offset));
            }
            Action::At { literal } => {
                let index = literal.unwrap_or_else(|| self.int(inputs[0]));
                let is_valid = inputs.last_chunk::<2>().is_none_or(|bounds| self.range(bounds).contains(&index));
                self.positions[outputs[0]] = is_valid.then_some(index);
            }
            Action::Index => self.words[outputs[0]] = self.positions[inputs[0]].unwrap_or(0) as Word,
            Action::Valid => self.words[outputs[0]] = self.positions[inputs[0]].is_some().into(),
            Action::Lookup => match self.neighbor(step, self.positions[inputs[2]]) {
                Ok(neighbor) => self.positions[outputs[0]] = neighbor,
                Err(miss) => self.put(outputs[0], Err(miss)),
            },
            Action::Reduce(ref body) => {
                let mut accumulators = self.get(&inputs[2..]);
                for slot in 0..self.table(inputs[0]).width() as i64 {
                    match self.neighbor(step, Some(slot)) {
                        Ok(Some(neighbor)) => accumulators = self.run_at(body, &[slot, neighbor], &accumulators)?,
                        Ok(None) => {}
                        Err(miss) => accumulators.fill(Err(self.pass_on(step, miss)?)),
                    }
                }
                self.set(outputs, &accumulators);
            }
            Action::Bounds { axis } => {
                let range = self.extents(self.param(inputs[0])).swap_remove(axis);
                self.set(outputs, &[Ok(range.start as Word), Ok(range.end as Word)]);
            }
            Action::Load => {
                let snapshot = Snapshot::take(self.field(inputs[0]))?;
                self.define(outputs[0], Temp::Loaded { param: self.param(inputs[0]), snapshot });
            }
            Action::Apply(_) | Action::Scan { .. } => self.define_computed(step),
            Action::Piecewise { axis } => self.define(outputs[0], Temp::Piecewise { axis, parts: inputs }),
            Action::DomainReduce(_) => self.define_reduction(step)?,
            Action::Loop(ref body) => self.repeat(step, body)?,
            Action::Call(ref body) => self.call(inputs, body)?,
            Action::Store => self.store(step)?,
            Action::Check if self.words[inputs[0]] != 0 => {}
            Action::Check => return Err(Error::Check(ops::Check(step.op).message()).into()),
        }
        Ok(())
    }

    /// Runs a program's body on the fields, tables and numbers in `arguments`.
    fn call(&mut self, arguments: &[Register], body: &'c Body) -> Result<()> {
        let (temps, memos) = (self.temps.len(), self.memos.len());
        self.set(&body.arguments, &self.get(arguments));
        self.run(body)?;
        // A program returns nothing, so its temps are no longer reachable.
        self.temps.truncate(temps);
        self.memos.truncate(memos);
        Ok(())
    }

    /// Runs a body whose arguments are positions, then numbers.
    fn run_at(&mut self, body: &'c Body, point: &[i64], state: &[Number]) -> Result<Numbers> {
        for (&register, &position) in body.arguments.iter().zip(point) {
            self.positions[register] = Some(position);
        }
        self.set(&body.arguments[point.len()..], state);
        stacker::maybe_grow(STACK_RESERVE, STACK_SEGMENT, || self.run(body))
    }

    fn access(&mut self, step: &Step) -> Result<Number> {
        self.point(&step.inputs[1..]).map_or(Ok(Ok(0)), |point| self.value(step.inputs[0], &point, step.op))
    }

    /// Returns the point in the registers `positions`, or `None` if any position is invalid.
    fn point(&self, positions: &[Register]) -> Option<Point> {
        positions.iter().map(|&register| self.positions[register]).collect()
    }

    /// Returns an array's element at a point. Errors name the op `reader`.
    fn element(&mut self, array: Word, point: &[i64], reader: Op) -> Result<Number> {
        let array = &self.arrays[array as usize];
        match (array.written(point), array.initial) {
            (Some(number), _) => Ok(number),
            (None, Some(temp)) if array.missed_by(point).is_none() => self.value(temp, point, reader),
            _ => Ok(Ok(0)),
        }
    }

    /// Returns one result of a column at a point. The whole column runs when any of its results is first needed.
    fn column(&mut self, producer: &'c Step, memo: usize, result: usize, point: &[i64], reader: Op) -> Result<Number> {
        let Action::Column { body, results } = &producer.action else { unreachable!("the temp is a column's") };
        let column: Point = results[result].axes.iter().map(|&axis| point[axis]).collect();
        let number = match self.memos[memo].get(&column) {
            Some(numbers) => numbers[result],
            None => {
                let numbers = self.run_at(body, &column, &[])?;
                self.memos[memo].insert(&column, &numbers);
                numbers[result]
            }
        };
        let (Ok(array), true) = (number, results[result].is_array) else { return Ok(number) };
        match self.arrays[array as usize].missed_by(point) {
            Some((axis, range)) => Err(outside_range(
                producer.op,
                producer.op.result(result).ty().dims()[axis],
                range,
                point[axis],
                reader,
            )),
            None => stacker::maybe_grow(STACK_RESERVE, STACK_SEGMENT, || self.element(array, point, reader)),
        }
    }

    /// Returns the value of a temp at a point. Errors name the op `reader`.
    fn value(&mut self, temp: Register, point: &[i64], reader: Op) -> Result<Number> {
        let number = match self.temps[self.words[temp] as usize] {
            Temp::Loaded { param, ref snapshot } => snapshot.get(point).ok_or_else(|| self.miss(param, point, reader)),
            Temp::Computed { producer, memo, result } => match self.memos[memo].get(point) {
                Some(values) => values[result],
                None => self.compute(producer, memo, point, reader)?[result],
            },
            Temp::Column { producer, memo, result } => self.column(producer, memo, result, point, reader)?,
            Temp::Carried { by, ref values } => {
                Ok(values.get(point).ok_or_else(|| solvers::outside_loop(by, point, reader))?)
            }
            Temp::Piecewise { axis, parts } => {
                let piece = parts.chunks_exact(2).find(|piece| point[axis] < self.int(piece[1]));
                let piece = piece.map_or(parts[parts.len() - 1], |piece| piece[0]);
                stacker::maybe_grow(STACK_RESERVE, STACK_SEGMENT, || self.value(piece, point, reader))?
            }
        };
        if let Some(seen) = self.watched.get_mut(&temp) {
            seen.insert(point, &[number]);
        }
        Ok(number)
    }

    fn compute(&mut self, producer: &'c Step, memo: usize, point: &[i64], reader: Op) -> Result<Numbers> {
        match producer.action {
            Action::Apply(ref body) => {
                let values = self.run_at(body, point, &[])?;
                self.memos[memo].insert(point, &values);
                Ok(values)
            }
            Action::DomainReduce(_) => {
                let values = stacker::maybe_grow(STACK_RESERVE, STACK_SEGMENT, || self.reduction_at(producer, point))?;
                self.memos[memo].insert(point, &values);
                Ok(values)
            }
            Action::Scan { axis, forward, ref body } => {
                let range = self.range(&producer.inputs);
                if !range.contains(&point[axis]) {
                    let dim = ops::Scan(producer.op).range().dim;
                    return Err(outside_range(producer.op, dim, range, point[axis], reader));
                }
                // The scan resumes from the nearest earlier position whose state is known.
                let direction = if forward { 1 } else { -1 };
                let mut here = Point::from_slice(point);
                let mut state = loop {
                    here[axis] = here[axis].wrapping_sub(direction);
                    if !range.contains(&here[axis]) {
                        break self.get(&producer.inputs[2..][..producer.outputs.len()]);
                    } else if let Some(known) = self.memos[memo].get(&here) {
                        break Numbers::from_slice(known);
                    }
                };
                while here[axis] != point[axis] {
                    here[axis] = here[axis].wrapping_add(direction);
                    state = self.run_at(body, &here, &state)?;
                    self.memos[memo].insert(&here, &state);
                }
                Ok(state)
            }
            _ => unreachable!("only applies and scans are computed"),
        }
    }

    /// Returns the neighbour in one slot, for a step whose first two inputs are a table and a row.
    fn neighbor(&mut self, step: &Step, slot: Option<i64>) -> std::result::Result<Option<i64>, Miss> {
        let (Some(row), Some(slot)) = (self.positions[step.inputs[1]], slot) else { return Ok(None) };
        // A negative position becomes a huge one, which is outside too.
        let (table, slot_number) = (self.table(step.inputs[0]), slot as usize);
        table
            .get(row as usize, slot_number)
            .ok_or_else(|| self.miss(self.param(step.inputs[0]), &[row, slot], step.op))?;
        Ok(table.neighbor(row, slot_number))
    }

    fn store(&mut self, step: &Step) -> Result<()> {
        let (store, param) = (ops::Store(step.op), self.param(step.inputs[1]));
        let listed = store.domain().dims();
        let range_of = |dim| listed.iter().zip(step.inputs[2..].chunks(2)).find(|&(&other, _)| other == dim);
        let dims = store.field().ty().dims();
        let ranges: Vec<_> = dims.into_iter().filter_map(range_of).map(|(_, bounds)| self.range(bounds)).collect();
        if ranges.iter().any(Range::is_empty) {
            return Ok(());
        }
        self.require(param, &ranges, step.op)?;
        let values = points(&ranges).map(|point| self.stored_value(step.inputs[0], &point, step.op));
        let values = values.collect::<Result<Vec<_>>>()?;
        Ok(self.journal.write(self.field(step.inputs[1]), &ranges, &values)?)
    }

    /// Returns the value of a temp at a point, and fails if it depends on an out-of-range read.
    fn stored_value(&mut self, temp: Register, point: &[i64], reader: Op) -> Result<Word> {
        let number = self.value(temp, point, reader)?;
        self.demand(number)
    }

    /// Fails unless a field covers `ranges`.
    fn require(&self, param: usize, ranges: &[Range<i64>], user: Op) -> Result<()> {
        for (axis, (needed, available)) in ranges.iter().cloned().zip(self.extents(param)).enumerate() {
            if !available.contains(&needed.start) || needed.end > available.end {
                return Err(self.too_small(param, axis, needed, user));
            }
        }
        Ok(())
    }

    #[cold]
    fn too_small(&self, param: usize, axis: usize, needed: Range<i64>, user: Op) -> Box<Error> {
        let dim = self.program.params()[param].ty().dims()[axis].name();
        let (available, cause) = (self.extents(param).swap_remove(axis), Some(describe(user)));
        let problem = ArgError::TooSmall { dim, needed, available, cause };
        Error::Argument { name: self.program.param_name(param), problem }.into()
    }

    fn extents(&self, param: usize) -> Vec<Range<i64>> {
        match &self.args[param] {
            Arg::Field(view) => view.axes().iter().map(|axis| axis.range()).collect(),
            Arg::Table(table) => vec![0..table.rows() as i64, 0..table.width() as i64],
            Arg::Scalar(_) => Vec::new(),
        }
    }

    fn define(&mut self, register: Register, temp: Temp<'c>) {
        self.words[register] = self.temps.len() as Word;
        self.temps.push(temp);
    }

    fn number(&self, register: Register) -> Number {
        self.misses[register].map_or(Ok(self.words[register]), Err)
    }

    fn put(&mut self, register: Register, number: Number) {
        (self.words[register], self.misses[register]) = (number.unwrap_or(0), number.err());
    }

    fn get(&self, registers: &[Register]) -> Numbers {
        let mut numbers = Numbers::new();
        registers.iter().for_each(|&register| numbers.push(self.number(register)));
        numbers
    }

    fn set(&mut self, registers: &[Register], numbers: &[Number]) {
        registers.iter().zip(numbers).for_each(|(&register, &number)| self.put(register, number));
    }

    fn int(&self, register: Register) -> i64 {
        self.words[register] as i64
    }

    /// Returns the range whose start and stop are in the first two of `registers`.
    fn range(&self, registers: &[Register]) -> Range<i64> {
        self.int(registers[0])..self.int(registers[1])
    }

    fn param(&self, register: Register) -> usize {
        self.words[register] as usize
    }

    fn field(&self, register: Register) -> &'c FieldView<'a> {
        let Arg::Field(view) = &self.args[self.param(register)] else { unreachable!("the signature was checked") };
        view
    }

    fn table(&self, register: Register) -> &'a Table {
        let Arg::Table(table) = self.args[self.param(register)] else { unreachable!("the signature was checked") };
        table
    }
}

#[cold]
fn outside_range(producer: Op, dim: Dim, range: Range<i64>, position: i64, reader: Op) -> Box<Error> {
    let (dim, producer, reader) = (dim.name(), describe(producer), describe(reader));
    Error::Check(format!("{producer} runs over {range:?} along {dim}, but {reader} needs it at {position}")).into()
}

fn describe(op: Op) -> String {
    op.loc().position().map_or_else(|| op.name(), |position| format!("{} at {position}", op.name()))
}
