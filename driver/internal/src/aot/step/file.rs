//! Reads and checks the file that Python's `ExportedStep.save` writes.

use serde::Deserialize;
use stencil_runtime::ParamKind;
use stencil_runtime::aot::MAX_RANK;
use stencil_runtime::step::{Cut, Holds, Operand, Operation, Phase, Slice, Step};
use stencil_runtime::threads::map_in_parallel;

use crate::Program;
use crate::aot::Result;

const VERSION: u64 = 1;

pub struct StepFile {
    pub step: Step,
    pub programs: Vec<Program>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

#[derive(Deserialize)]
struct Contents {
    step: Step,
    programs: Vec<Source>,
}

#[derive(Deserialize)]
struct Source {
    mlir: String,
    /// The axes along which the step's fields lack positions that the program reads under a condition, each as the
    /// numbers of the parameter and of the axis.
    guarded: Vec<[usize; 2]>,
}

impl StepFile {
    /// Errors name `file`.
    pub fn parse(bytes: &[u8], file: &str) -> Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let not_ours = |error| format!("{file} is no exported step: {error}");
        let Versioned { version } = serde_json::from_slice(bytes).map_err(not_ours)?;
        if version != VERSION {
            return Err(
                format!("{file} has version {version}, and this stencil-compile reads version {VERSION}").into()
            );
        }
        let Contents { step, programs } = serde_json::from_slice(bytes).map_err(not_ours)?;
        let programs = map_in_parallel(&programs, |Source { mlir, guarded }| {
            let program = Program::parse(mlir, file)?;
            let mut axes = if guarded.is_empty() { Vec::new() } else { program.conditional_axes()? };
            axes.retain(|axis| guarded.contains(axis));
            Ok(if axes.is_empty() { None } else { program.guarding(&axes)? }.unwrap_or(program))
        });
        let parsed = Self { step, programs: programs.into_iter().collect::<crate::Result<_>>()? };
        let has_too_many_dims = |kind: &Holds| matches!(kind, Holds::Field { dims, .. } if dims.len() > MAX_RANK);
        if let Some(variable) = parsed.step.variables.iter().find(|variable| has_too_many_dims(&variable.kind)) {
            return Err(format!(
                "`{}` has more than {MAX_RANK} dimensions, which a library cannot take",
                variable.path
            )
            .into());
        }
        match parsed.step.phases.iter().position(|phase| !parsed.is_consistent(phase)) {
            Some(number) => {
                Err(format!("{file} is damaged: phase {number} does not fit the step's variables and programs").into())
            }
            None if parsed.programs.is_empty() => Err(format!("the step in {file} calls no program").into()),
            None => Ok(parsed),
        }
    }

    /// Tells whether everything that a phase names by a number exists, and is of the right kind.
    fn is_consistent(&self, phase: &Phase) -> bool {
        let holds = |variable: usize| self.step.variables.get(variable).map(|variable| &variable.kind);
        let rank = |variable: usize| {
            if let Some(Holds::Field { dims, .. }) = holds(variable) { Some(dims.len()) } else { None }
        };
        let is_scalar = |variable: usize| matches!(holds(variable), Some(Holds::Scalar(_)));
        let is_number = |&number: &usize| number < phase.numbers.len();
        let slice_rank = |Slice { variable, cuts }: &Slice| {
            let fixed = cuts.iter().filter(|cut| matches!(cut, Cut::Fix(_))).count();
            let has_bounds = |cut: &Cut| !matches!(cut, Cut::Between(start, stop) if !is_number(start.max(stop)));
            rank(*variable)
                .filter(|&rank| cuts.is_empty() || cuts.len() == rank && cuts.iter().all(has_bounds))
                .map(|rank| rank - fixed)
        };
        let numbers_fit = phase.numbers.iter().enumerate().all(|(index, number)| {
            let is_known = match number.operation {
                Operation::Variable(variable) => is_scalar(variable),
                Operation::Extent(variable, axis) if matches!(holds(variable), Some(Holds::Table)) => axis < 2,
                Operation::Extent(variable, axis) | Operation::Start(variable, axis) => {
                    rank(variable).is_some_and(|rank| axis < rank)
                }
                _ => true,
            };
            is_known
                && number.inputs.len() == number.operation.arity()
                && number.inputs.iter().all(|&input| input < index)
        });
        let calls_fit = phase.parts.iter().flat_map(|part| &part.calls).all(|call| {
            let Some(params) = self.programs.get(call.program).map(|program| &program.signature().params) else {
                return false;
            };
            params.len() == call.operands.len()
                && call.operands.iter().zip(params).all(|(operand, param)| match (operand, &param.kind) {
                    (Operand::Field(slice), ParamKind::Field { dims, .. }) => slice_rank(slice) == Some(dims.len()),
                    (Operand::Reduction(_), ParamKind::Field { dims, .. }) => dims.is_empty(),
                    (Operand::Table(variable), ParamKind::Table { .. }) => {
                        matches!(holds(*variable), Some(Holds::Table))
                    }
                    (Operand::Number(number), ParamKind::Scalar { .. }) => is_number(number),
                    _ => false,
                })
        });
        let mut hosts = phase.parts.iter().flat_map(|part| &part.hosts);
        let are_alike = |&(variable, source): &(usize, usize)| match (holds(variable), holds(source)) {
            (Some(Holds::Scalar(_)), Some(Holds::Scalar(_))) => true,
            // An argument's array must not outlast its call in a variable that is no argument.
            (Some(a), Some(b)) => {
                let [variable, source] =
                    [variable, source].map(|number| (rank(number), self.step.variables[number].is_argument));
                std::mem::discriminant(a) == std::mem::discriminant(b) && variable == source
            }
            _ => false,
        };
        numbers_fit
            && calls_fit
            && hosts.all(|call| {
                call.numbers.iter().all(is_number) && call.fields.iter().all(|slice| slice_rank(slice).is_some())
            })
            && phase.guards.iter().all(|guard| is_number(&guard.number))
            && phase.results.len() == self.step.results.len()
            && phase.results.iter().all(is_number)
            && phase.assigned.iter().all(|(variable, number)| is_scalar(*variable) && is_number(number))
            && phase.moved.iter().all(are_alike)
    }
}
