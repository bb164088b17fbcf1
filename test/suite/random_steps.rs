//! Generates steps: seeded sequences of calls on a few arrays, which see those with many origins and overlaps.

use std::cell::Cell;
use std::fmt::Write;

use fastrand::Rng;
use stencil_driver::internal::{Call, Event};
use stencil_mlir::Program;
use stencil_mlir::runtime::{Arg, Axis, FieldView, Scalar, Table};

use crate::support::RngExt;

pub const DIMS: &str =
    "stencil.dim @I horizontal stencil.dim @J horizontal stencil.dim @K vertical stencil.dim @N local
    !f = !stencil.field<@I x @J x @K, f64>  !t = !stencil.temp<@I x @J x @K, f64>
    !n = !neighbor.table<@I x @N -> @I, 2, skip>";
const EXTENTS: [i64; 3] = [10, 7, 5];
const ARRAYS: usize = 6;
/// The farthest that a read lies from its point along `I` or `J`.
const MARGIN: i64 = 1;

/// An argument, described without addresses.
#[derive(Clone, PartialEq)]
pub enum Value {
    /// An array whose first element has the positions `starts`. It lacks its first `skipped` rows.
    Field {
        array: usize,
        starts: [i64; 3],
        skipped: i64,
    },
    Table,
    Index(i64),
    /// A float that changes from step to step.
    Factor,
}

impl Value {
    pub fn ty(&self) -> &'static str {
        match self {
            Self::Field { .. } => "!f",
            Self::Table => "!n",
            Self::Index(_) => "index",
            Self::Factor => "f64",
        }
    }
}

/// The arrays and the table of one run.
pub struct Memory {
    pub arrays: Vec<Vec<Cell<f64>>>,
    table: Table,
}

impl Memory {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut array = |_| (0..EXTENTS.iter().product()).map(|_| Cell::new(random.float(-1.0..1.0))).collect();
        let arrays = (0..ARRAYS).map(&mut array).collect();
        let table = Table::from_fn(EXTENTS[0] as usize, 2, |_, _| random.i64(-1..EXTENTS[0])).unwrap();
        Self { arrays, table }
    }

    pub fn bits(&self, array: usize) -> Vec<u64> {
        self.arrays[array].iter().map(|cell| cell.get().to_bits()).collect()
    }

    pub fn args(&self, values: &[Value], factor: f64) -> Vec<Arg<'_>> {
        let arg = |value: &Value| match *value {
            Value::Field { array, starts, skipped } => {
                let mut ranges = [0, 1, 2].map(|axis| starts[axis]..starts[axis] + EXTENTS[axis]);
                ranges[0].start += skipped;
                let cells = &self.arrays[array][(skipped * EXTENTS[1] * EXTENTS[2]) as usize..];
                FieldView::from_cells(cells, &Axis::dense(&ranges, &[0, 1, 2]).unwrap()).unwrap().into()
            }
            Value::Table => Arg::Table(&self.table),
            Value::Index(number) => Scalar::I64(number).into(),
            Value::Factor => factor.into(),
        };
        values.iter().map(arg).collect()
    }
}

pub struct RandomStep {
    pub events: Vec<Event>,
    pub values: Vec<Value>,
    /// The text of each call's program, without declarations. The program of call N is `@pN`.
    pub texts: Vec<String>,
    /// Whether each array is scratch.
    pub scratch: [bool; ARRAYS],
    random: Rng,
    /// The array that the latest statement has written.
    latest: usize,
}

impl RandomStep {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (scratch, has_table) = (std::array::from_fn(|array| array > 1 && random.percent(70)), random.percent(25));
        let mut step = Self { events: vec![], values: vec![], texts: vec![], scratch, random, latest: 0 };
        let (has_origins, has_overlaps) = (!has_table && step.random.percent(70), step.random.percent(20));
        for _ in 0..step.random.usize(2..9) {
            let origin = [(); 3].map(|()| if has_origins { step.random.i64(-2..2) } else { 0 });
            let (params, body, names) = Default::default();
            Writer { step: &mut step, origin, has_origins, has_overlaps, has_table, params, body, names }.call();
            if step.random.percent(10) {
                let touched = vec![step.value(Value::Field { array: step.latest, starts: [0; 3], skipped: 0 })];
                step.events.push(Event::Host { touched });
            }
        }
        step
    }

    fn value(&mut self, value: Value) -> usize {
        self.values.iter().position(|known| *known == value).unwrap_or_else(|| {
            self.values.push(value);
            self.values.len() - 1
        })
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.events.iter().filter_map(|event| if let Event::Call(call) = event { Some(call) } else { None })
    }
}

/// The state of writing one call.
struct Writer<'a> {
    step: &'a mut RandomStep,
    /// The positions that the call gives the first element of most arrays.
    origin: [i64; 3],
    has_origins: bool,
    has_overlaps: bool,
    has_table: bool,
    params: Vec<Value>,
    body: String,
    names: usize,
}

impl Writer<'_> {
    fn call(mut self) {
        for _ in 0..self.step.random.pick(&[1, 1, 1, 2]) {
            if self.step.random.percent(8) { self.corner() } else { self.statement() }
        }
        let params = Vec::from_iter((0..).zip(&self.params).map(|(number, one)| format!("%p{number}: {}", one.ty())));
        let text = format!("stencil.program @p{}({}) {{\n{}}}\n", self.step.texts.len(), params.join(", "), self.body);
        let program = Program::parse(format!("{DIMS}\n{text}"), "step.mlir").unwrap_or_else(|error| panic!("{error}"));
        let operands = self.params.into_iter().map(|value| self.step.value(value)).collect();
        self.step.texts.push(text);
        self.step.events.push(Event::Call(Call { program, operands }));
    }

    fn param(&mut self, value: Value) -> String {
        self.params.push(value);
        format!("%p{}", self.params.len() - 1)
    }

    fn emit(&mut self, op: impl AsRef<str>) -> String {
        self.names += 1;
        writeln!(self.body, "%v{} = {}", self.names, op.as_ref()).unwrap();
        format!("%v{}", self.names)
    }

    /// Returns a constant or a parameter that holds a position, which counts from the arrays' first element.
    fn position(&mut self, axis: usize, place: i64) -> String {
        let number = self.origin[axis] + place;
        if self.step.random.bool() {
            self.param(Value::Index(number))
        } else {
            self.emit(format!("arith.constant {number} : index"))
        }
    }

    /// Returns a field. Some lie one position farther along `J` than the others, or lack a row.
    fn field(&mut self, array: usize) -> String {
        let mut starts = self.origin;
        starts[1] += i64::from(self.has_origins && self.step.random.percent(10));
        let skipped = i64::from(self.has_overlaps && !self.has_table && self.step.random.percent(20));
        self.param(Value::Field { array, starts, skipped })
    }

    fn load(&mut self, array: usize) -> String {
        let field = self.field(array);
        self.emit(format!("stencil.load {field} : !f"))
    }

    fn store(&mut self, temp: &str, field: &str, ends: [[i64; 2]; 3]) {
        let [[a, b], [c, d], [e, f]] = [0, 1, 2].map(|axis| ends[axis].map(|end| self.position(axis, end)));
        let domain = format!("[@I = {a} to {b}, @J = {c} to {d}, @K = {e} to {f}]");
        writeln!(self.body, "stencil.store {temp} into {field} {domain} : !f").unwrap();
    }

    fn statement(&mut self) {
        let (latest, random) = (self.step.latest, &mut self.step.random);
        let [first, second, output] =
            [70, 10, 20].map(|chance| if random.percent(chance) { latest } else { random.usize(..ARRAYS) });
        let mut inset = |least: i64| least + if random.percent(25) { random.i64(1..3) } else { 0 };
        let ends = [(0, MARGIN + 1), (1, MARGIN + 1), (2, 0)]
            .map(|(axis, low)| [inset(low), EXTENTS[axis] - inset(low.min(MARGIN))]);
        let (a, b) = (self.load(first), self.load(second));
        let temp = self.producer(&a, &b);
        let temp = if self.step.random.percent(30) { self.producer_in_place(&temp, &b) } else { temp };
        let field = self.field(output);
        self.store(&temp, &field, ends);
        self.step.latest = output;
    }

    fn apply(&mut self, lines: &str) -> String {
        self.emit(format!("stencil.apply (%i: @I, %j: @J, %k: @K) -> f64 {{\n{lines}\nstencil.yield %r : f64 }}"))
    }

    /// Returns a temp that reads `a` at other points, and `b` at its own.
    fn producer(&mut self, a: &str, b: &str) -> String {
        let (factor, [top, bottom]) = (self.param(Value::Factor), [0, EXTENTS[2]].map(|end| self.position(2, end)));
        let combine = format!(
            "%y = stencil.access {b}[%i, %j, %k] : !t  %m = arith.mulf {factor}, %x : f64  %r = arith.subf %y, %m : f64"
        );
        let (by, level) =
            (self.step.random.pick(&[-MARGIN, MARGIN]), self.origin[2] + self.step.random.i64(0..EXTENTS[2]));
        let read = match self.step.random.usize(..8) {
            0 | 1 if self.has_table => {
                let table = self.param(Value::Table);
                format!(
                    "%slot = stencil.at 1 : <@N>  %o = neighbor.lookup {table}[%i, %slot] : !n
                     %x = stencil.access {a}[%o, %j, %k] : !t"
                )
            }
            0 => format!("%o = stencil.shift %i by {by} : <@I>  %x = stencil.access {a}[%o, %j, %k] : !t"),
            1 => format!("%o = stencil.shift %j by {by} : <@J>  %x = stencil.access {a}[%i, %o, %k] : !t"),
            2 => format!("%o = stencil.at {level} : <@K>  %x = stencil.access {a}[%i, %j, %o] : !t"),
            // This read leaves the column, where a condition discards it.
            3 => format!(
                "%o = stencil.shift %k by {by} : <@K>  %far = stencil.access {a}[%i, %j, %o] : !t
                 %n = stencil.index %o : <@K>  %above = arith.cmpi slt, %n, {bottom} : index
                 %below = arith.cmpi sge, %n, {top} : index  %inside = arith.andi %above, %below : i1
                 %x = arith.select %inside, %far, {factor} : f64"
            ),
            4 => format!(
                "%own = stencil.access {b}[%i, %j, %k] : !t  %ten = arith.constant 10.0 : f64
                 %big = arith.mulf %own, %ten : f64  %int = arith.fptosi %big : f64 to i32
                 %n = arith.index_cast %int : i32 to index  %o = stencil.at %n in {top} to {bottom} : <@K>
                 %x = stencil.access {a}[%i, %j, %o] : !t"
            ),
            5 => {
                let direction = self.step.random.pick(&["forward", "backward"]);
                return self.emit(format!(
                    "stencil.scan (%i: @I, %j: @J, %k: @K) {direction} @K = {top} to {bottom} init(%s = {factor}) -> f64 {{
                     %own = stencil.access {a}[%i, %j, %k] : !t  %x = arith.addf %own, %s : f64
                     {combine}  stencil.yield %r : f64 }}"
                ));
            }
            6 if self.step.random.bool() => {
                return self.emit(format!(
                    "stencil.column (%i: @I, %j: @J) -> !f {{
                     %array = stencil.array [@K = {top} to {bottom}] from {a} : !f  %o = stencil.at {level} : <@K>
                     stencil.set {factor} into %array[%i, %j, %o] : !f  stencil.yield %array : !f }}"
                ));
            }
            _ => format!("%x = stencil.access {a}[%i, %j, %k] : !t"),
        };
        self.apply(&format!("{read}\n{combine}"))
    }

    /// Returns a temp that is `a` below some position and `b` from there on.
    fn producer_in_place(&mut self, a: &str, b: &str) -> String {
        let (axis, dim, position) = self.step.random.pick(&[(0, "I", "i"), (1, "J", "j"), (2, "K", "k")]);
        let place = self.step.random.i64(1..EXTENTS[axis]);
        let cut = self.position(axis, place);
        if self.step.random.bool() {
            return self.emit(format!("stencil.piecewise @{dim} {a} until {cut} else {b} : !t"));
        }
        self.apply(&format!(
            "%n = stencil.index %{position} : <@{dim}>  %c = arith.cmpi slt, %n, {cut} : index
             %r = scf.if %c -> f64 {{ %x = stencil.access {a}[%i, %j, %k] : !t  scf.yield %x : f64 }}
             else {{ %y = stencil.access {b}[%i, %j, %k] : !t  scf.yield %y : f64 }}"
        ))
    }

    /// Writes a statement that fills a corner of a field from its neighbours, and puts all other values back.
    fn corner(&mut self) {
        let array = self.step.random.usize(..ARRAYS);
        let (field, last_i, first_j) = (self.field(array), self.position(0, 3), self.position(1, EXTENTS[1] - 1));
        let old = self.emit(format!("stencil.load {field} : !f"));
        let temp = self.apply(&format!(
            "%m = stencil.index %i : <@I>  %low = arith.cmpi slt, %m, {last_i} : index
             %n = stencil.index %j : <@J>  %high = arith.cmpi sge, %n, {first_j} : index  %c = arith.andi %low, %high : i1
             %r = scf.if %c -> f64 {{
               %o = stencil.shift %i by 1 : <@I>  %x = stencil.access {old}[%o, %j, %k] : !t  scf.yield %x : f64
             }} else {{ %y = stencil.access {old}[%i, %j, %k] : !t  scf.yield %y : f64 }}"
        ));
        self.store(&temp, &field, [[1, EXTENTS[0]], [1, EXTENTS[1]], [0, EXTENTS[2]]]);
    }
}
