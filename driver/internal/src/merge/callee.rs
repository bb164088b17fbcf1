//! A program with the integers and the sizes of one call as constants, so that its domains are known boxes.

use std::ops::Range;

use rustc_hash::FxHashMap;
use stencil_dialects::ir::{Context, Module};
use stencil_dialects::prelude::*;
use stencil_passes::{Effect, Footprint, pinned_dims, simplify, trim_stores};
use stencil_runtime::Arg;

use super::{Call, Step};
use crate::interpreter::code::axis_of;
use crate::interpreter::scalar::{self, Int};

/// What every replay passes for a parameter.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Known {
    Integer(i64),
    /// A field or a table with these positions along its axes.
    Ranges(Vec<Range<i64>>),
    Nothing,
}

impl Known {
    pub fn of(step: &Step, value: usize) -> Self {
        match &step.values[value] {
            Arg::Field(view) => Self::Ranges(view.axes().iter().map(|axis| axis.range()).collect()),
            Arg::Table(table) => Self::Ranges(vec![0..table.rows() as i64, 0..table.width() as i64]),
            Arg::Scalar(scalar) => {
                scalar.to_i64().filter(|_| step.is_fixed[value]).map_or(Self::Nothing, Self::Integer)
            }
        }
    }
}

pub struct Callee<'a> {
    pub module: Module<'a>,
    /// The first call that this stands for.
    pub call: &'a Call,
    pub known: Vec<Known>,
    /// The loads and stores, each with the number of its statement, or `None` if their boxes are not known.
    pub effects: Option<Vec<(usize, Effect)>>,
    /// Why the call cannot be merged with any other, if it cannot.
    pub obstacle: Option<&'static str>,
    /// Whether the stores have been narrowed to a few small boxes. Such a call is replaced, but on its own.
    pub is_trimmed: bool,
    /// Whether each parameter is still used.
    pub uses: Vec<bool>,
    /// The dimensions along which the program cannot be moved to another origin.
    pub pinned: Vec<String>,
    pub is_unaliased: bool,
    pub ops: usize,
}

impl<'a> Callee<'a> {
    pub fn new(context: &'a Context, call: &'a Call, known: &[Known]) -> crate::Result<Self> {
        let source = call.program.source();
        let module = context.parse(call.program.bytecode(), &source.file).map_err(|why| source.error(why))?;
        let program = ops::Program::all_in(module.op())[0];
        let is_refused = !fix_arguments(program, known);
        let all = program.descendants();
        let has = |kind: OpKind| all.iter().any(|op| op.is(kind));
        let is_scheduled = |op: &Op| op.user_schedule().is_some() || op.attr("placement").is_some();
        let obstacle = match () {
            () if has(OpKind::Loop) || has(OpKind::DomainReduce) => Some("it has a loop or a reduction over a domain"),
            // A guarded read of an earlier call would be refused if it could decide when such a loop ends.
            () if has(OpKind::While) => Some("it has a `while` loop"),
            () if is_refused || has(OpKind::Check) => Some("it checks its arguments"),
            () if Footprint::of(program).is_none() => Some("its domain may change from step to step"),
            () if all.iter().chain([&*program]).any(is_scheduled) => Some("it has a schedule of its own"),
            () => None,
        };
        let (ops, is_trimmed) = (all.len(), obstacle.is_none() && trim_stores(program));
        let numbers = FxHashMap::from_iter(program.body().ops().into_iter().zip(0..));
        let numbered = |all: Footprint| all.effects.into_iter().map(|(op, effect)| (numbers[&op], effect)).collect();
        let effects = Footprint::of(program).map(numbered);
        let uses = program.params().into_iter().map(Value::is_used).collect();
        let pinned = pinned_dims(program).into_iter().map(Dim::name).collect();
        let (is_unaliased, known) = (program.is_unaliased(), known.to_vec());
        Ok(Self { module, call, known, effects, obstacle, is_trimmed, uses, pinned, is_unaliased, ops })
    }

    /// Returns the program. The handle lasts until a pass runs on any module.
    pub fn program(&self) -> ops::Program {
        ops::Program::all_in(self.module.op())[0]
    }
}

/// Replaces what is known about the arguments by constants, and folds the integers that follow. Returns false if a
/// static parameter may get another value than its own.
fn fix_arguments(program: ops::Program, known: &[Known]) -> bool {
    let (top, mut is_accepted) = (Builder::at_start(program.body(), program.loc()), true);
    for (param, known) in program.params().into_iter().zip(known) {
        let fixed = program.param_attr(param.number(), "static").and_then(Attr::as_int);
        is_accepted &= fixed.is_none_or(|fixed| *known == Known::Integer(fixed));
        match known {
            Known::Integer(number) => param.replace_uses(top.int(param.ty(), *number)),
            Known::Ranges(ranges) => {
                for bounds in ops::Bounds::among(param.users()) {
                    let (range, before) = (&ranges[axis_of(param, bounds.dim())], Builder::before(*bounds));
                    bounds.result(0).replace_uses(before.index(range.start));
                    bounds.result(1).replace_uses(before.index(range.end));
                }
            }
            Known::Nothing => {}
        }
    }
    for op in program.descendants() {
        if let Some(word) = folded(op) {
            op.replace(&[Builder::before(op).int(op.result(0).ty(), word as i64)]);
        } else if ops::Check::of(op).is_some_and(|check| check.condition().constant_int() == Some(1)) {
            op.erase();
        }
    }
    simplify(program);
    is_accepted
}

/// Returns the result of arithmetic on integer constants.
fn folded(op: Op) -> Option<u64> {
    let is_integer = op.kind().is_arithmetic() && op.operand_count() > 0 && op.result(0).ty().is_int_or_index();
    let mut words = is_integer.then_some([0; 3])?;
    for (word, operand) in words.iter_mut().zip(op.operands()) {
        *word = Int(operand.ty().bits()).wrap(operand.constant_int()?.into());
    }
    Some(scalar::function(op)?(words))
}
