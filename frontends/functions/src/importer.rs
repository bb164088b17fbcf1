//! The state of an import, and the checks that a column makes as it runs.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;
use stencil_frontend::Emitter;

use crate::arrays::Array;
use crate::bounds::{Bounds, Linear, Prover};
use crate::loops::Carried;
use crate::parameters::Parameters;
use crate::syntax::{Call, Function, Position};
use crate::value::{Item, Kind, Number};
use crate::whole::Operators;

/// The slot that holds the number of the first check that has failed in the column, counted from 1, or else 0.
pub const FAULT: usize = 0;
/// The slots that say whether the rest of the loop's body is skipped, whether the loop ends too, and whether the
/// function has returned. Each implies the one before it.
pub const SKIPS: usize = 1;
pub const STOPS: usize = 2;
pub const RETURNED: usize = 3;
pub const RESULT: usize = 4;
/// The slot of a function's first variable.
pub const VARIABLES: usize = 5;

#[derive(Clone, Default)]
pub struct Slot {
    pub item: Option<Item>,
    /// Whether it has been assigned on every path that is still running.
    pub is_assigned: bool,
}

/// Bounds that a condition has shown for a value.
pub type Fact = (Value, Bounds);

/// What is known at one point of one function.
#[derive(Clone, Default)]
pub struct State {
    pub slots: Vec<Slot>,
    /// The facts that hold on every path that is still running.
    pub facts: Vec<Fact>,
}

impl State {
    pub fn set(&mut self, slot: usize, item: Item) {
        self.slots[slot] = Slot { item: Some(item), is_assigned: true };
    }

    /// Returns the value of the fault or of a flag.
    pub fn value(&self, slot: usize) -> Value {
        let Some(Item::Number(number)) = &self.slots[slot].item else { unreachable!("a flag is always a number") };
        number.value
    }

    /// Returns a flag's value, if it is the same on all paths.
    pub fn known(&self, flag: usize) -> Option<bool> {
        self.value(flag).constant_int().map(|truth| truth != 0)
    }

    /// Returns an item with the bounds that the facts give it.
    pub fn refined(&self, mut item: Item, prover: &Prover) -> Item {
        if let (Item::Number(number), Some(false)) = (&mut item, self.known(SKIPS))
            && number.value.constant().is_none()
        {
            for (_, bounds) in self.facts.iter().filter(|fact| fact.0 == number.value) {
                number.bounds = prover.both(&number.bounds, bounds);
            }
        }
        item
    }
}

pub struct Importer<'a> {
    pub out: &'a mut Emitter,
    pub call: &'a Call,
    pub prover: Prover,
    /// The body of the column, whose arguments are its position.
    pub body: Block,
    /// The value of each input in this column.
    pub inputs: Vec<Item>,
    pub arrays: Vec<Array>,
    /// The dimensions for the first, second and later axes of local arrays.
    pub local_dims: Vec<Dim>,
    /// The functions that are being inlined, outermost first.
    pub functions: Vec<&'a Function>,
    pub state: State,
    /// For each `break` of the innermost loop so far, which slots were assigned there.
    pub breaks: Vec<Vec<bool>>,
    /// The calls and unrolled iterations that lead to the current statement.
    pub path: Vec<usize>,
    /// What each loop carried when it was last imported, by its path.
    pub settled: FxHashMap<Vec<usize>, Carried>,
    /// The place and the message of each check.
    pub checks: Vec<(Loc, String)>,
    pub parameters: Parameters,
    /// The field operators, in a function of whole fields.
    pub whole: Option<Operators<'a>>,
    /// In a function of whole fields, the condition of the branches around the current statement.
    pub guard: Value,
}

impl<'a> Importer<'a> {
    /// Starts to import a call into `body`, which it opens.
    pub fn new(call: &'a Call, out: &'a mut Emitter, parameters: Parameters, body: Builder) -> Self {
        out.enter(body);
        let (no_fault, guard) = (out.index(0), out.int(out.ctx().bool(), 1));
        let mut state = State { slots: vec![Slot::default(); VARIABLES], facts: Vec::new() };
        state.set(FAULT, Item::Number(Number::new(no_fault, Kind::INT)));
        let (prover, inputs, arrays, local_dims, functions, breaks, path, settled, checks, whole) = Default::default();
        let body = body.block();
        Self {
            out,
            call,
            prover,
            body,
            inputs,
            arrays,
            local_dims,
            functions,
            state,
            breaks,
            path,
            settled,
            checks,
            parameters,
            whole,
            guard,
        }
    }

    pub fn function(&self) -> &'a Function {
        self.functions.last().expect("a function is being imported")
    }

    pub fn locate(&mut self, [line, column]: Position) {
        self.out.locate(&self.function().file, line, column);
    }

    pub fn integer(&mut self, number: i64) -> Number {
        Number { value: self.out.index(number), kind: Kind::INT, bounds: Bounds::exactly(number) }
    }

    pub fn truth(&mut self, truth: bool) -> Value {
        self.out.int(self.out.ctx().bool(), truth.into())
    }

    pub fn none(&mut self) -> Item {
        Item::Symbol(self.out.index(0), Some(0))
    }

    pub fn set_flag(&mut self, flag: usize, value: Value) {
        self.state.set(flag, Item::Number(Number::new(value, Kind::BOOL)));
    }

    pub fn set_flags(&mut self, flags: &[usize], truth: bool) {
        let value = self.truth(truth);
        flags.iter().for_each(|&flag| self.set_flag(flag, value));
    }

    pub fn set_fault(&mut self, fault: Value) {
        self.state.set(FAULT, Item::Number(Number::new(fault, Kind::INT)));
    }

    /// Returns whether no check has failed in this column so far.
    pub fn is_sound(&mut self) -> Value {
        let none = self.out.index(0);
        self.out.cmpi(IntPredicate::Eq, self.state.value(FAULT), none)
    }

    /// Makes the call fail with `problem` if a condition is false in any column that gets here.
    pub fn require(&mut self, holds: Value, problem: &str) {
        if holds.constant_int().is_some_and(|truth| truth != 0) {
            return;
        }
        let loc = self.out.loc;
        self.checks.push((loc, format!("{}{problem}{}", loc.message_prefix(), callers(loc))));
        let (fault, number) = (self.state.value(FAULT), self.out.index(self.checks.len() as i64));
        let is_sound = self.is_sound();
        let first = self.out.select(is_sound, number, fault);
        let fault = self.out.select(holds, fault, first);
        self.set_fault(fault);
    }

    /// Emits a linear expression of the lengths and the integer arguments.
    pub fn emit(&mut self, sum: &Linear) -> Value {
        let mut total = self.out.index(0);
        for (&variable, &factor) in &sum.factors {
            let factor = self.out.index(factor);
            let term = self.out.binary(Arith::MulI, self.prover.variables[variable].value, factor);
            total = self.out.binary(Arith::AddI, total, term);
        }
        let constant = self.out.index(sum.constant);
        self.out.binary(Arith::AddI, total, constant)
    }
}

/// Returns the end of a message that lists the calls which lead to `loc`.
pub fn callers(loc: Loc) -> String {
    loc.calls().iter().skip(1).map(|call| format!(" (called from {call})")).collect()
}

/// Splits an index into a value and a constant that is added to it.
pub fn split_constant(index: Value) -> (Value, i64) {
    let step = index.def().and_then(|op| {
        let sign = [(Arith::AddI, 1), (Arith::SubI, -1)].into_iter().find(|&(kind, _)| op.is(kind))?.1;
        Some((op.operand(0), i64::from(i32::try_from(op.operand(1).constant_int()?).ok()?) * sign))
    });
    step.unwrap_or((index, 0))
}
