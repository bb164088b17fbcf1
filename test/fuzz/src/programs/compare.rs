//! Runs a case both compiled and interpreted, and compares the results.
//!
//! Fields start small, and grow by just what each refused call asks for. So compiled code runs on the least memory that
//! it accepts, next to a guard page, and every refused call is checked to have written nothing. If the interpreter then
//! needs larger fields, compiled code gets zeros in the added part, which must not change its results.

use stencil_driver::internal::{compulsory_traffic, prepare_unguarded};
use stencil_mlir::runtime::{self, Arg, ArgError, ParamKind, RunOptions, Scalar, Table};
use stencil_mlir::{Check, Compiled, Error, Program, Result, Target};
use stencil_runtime::executable::short_axes;

use super::case::{Case, Input, Storage};
use super::memory::Guarded;
use super::setting::Setting;
use crate::Verdict;

/// The number of times that arguments may be enlarged before a case counts as refused.
const MAX_GROWTHS: usize = 100;
/// The size beyond which a field does not grow.
const MAX_ELEMENTS: usize = 300_000;
/// The number of too short axes above which calls after the first skip the guarded code. That code is compiled anew for
/// each set of short axes, so a large program would be compiled dozens of times while its fields grow.
const MAX_SHORT_AXES: usize = 8;

/// Runs a case compiled and interpreted, and compares the results. The verdict is `Refused` if no arguments are found
/// that the program accepts. Returns an error if the program's text is not valid.
pub fn compare(case: &mut Case, setting: &Setting) -> Result<Verdict> {
    let program = program_of(case, setting)?;
    let compiled = program.compile(&setting.options);
    let mut run_options = RunOptions::default();
    (run_options.staged, run_options.threads) = (setting.options.target == Target::Gpu, Some(setting.threads));
    let mut accepted: Option<Vec<Storage>> = None;
    for growths in 0.. {
        let found = Vec::from_iter(case.storages.iter().map(Guarded::filled));
        let expected = found.clone();
        let blank = |memory: &[Guarded]| {
            for ((memory, storage), kept) in memory.iter().zip(&case.storages).zip(accepted.iter().flatten()) {
                memory.blank_outside(storage, &kept.ranges);
            }
        };
        blank(&found);
        let outcome = run(case, &found, |args| {
            let unguarded = prepare_unguarded(&compiled, args)?;
            if setting.guards_reads && (growths == 0 || short_axes(&unguarded, args).len() <= MAX_SHORT_AXES) {
                compiled.call(args, &run_options).map(drop)
            } else {
                Ok(unguarded.run(args, &run_options).map(drop)?)
            }
        });
        let verdict = if outcome.is_ok() { run(case, &expected, |args| program.interpret(args)) } else { Ok(()) };
        blank(&expected);
        let (outcome, may_have_written) = match outcome {
            Err(Error::Run(runtime::Error::AfterStores(refusal))) => (Err(Error::Run(*refusal)), true),
            outcome => (outcome, false),
        };
        let difference = (verdict.is_ok() && !may_have_written).then(|| difference(&found, &expected)).flatten();
        // The interpreter also reads values that nothing uses, so it may need larger fields than compiled code. It
        // reports one missing point at a time, so the fields then grow by a generous margin.
        let is_generous = verdict.is_err();
        // A field that grows gets new values, so guarded code may come to need elements that it did not need before.
        if outcome.is_err() && setting.guards_reads {
            accepted = None;
        }
        if is_generous && !case.lines.iter().any(|line| line.contains("stencil.bounds")) {
            accepted.get_or_insert_with(|| case.storages.clone());
        }
        if outcome.is_ok() && verdict.is_ok() && !counts_only_what_is_required(case, &compiled, &found)? {
            return Ok(Verdict::Failed("more bytes are compulsory than the compiled code touches".to_owned()));
        }
        match (outcome.and(verdict), difference) {
            (Ok(()), None) if setting.check == Check::Off || accepted.is_some() => break,
            (Ok(()), None) => return Ok(compare_checked(case, &program, setting, &run_options, &expected)),
            (Ok(()), Some(difference)) => return Ok(Verdict::Failed(format!("wrong result: {difference}"))),
            (Err(error), Some(difference)) => {
                return Ok(Verdict::Failed(format!("wrote, then: {error}; {difference}")));
            }
            (Err(Error::Run(error)), None) if is_refusal(&error) => {
                if growths == MAX_GROWTHS || grow(case, &program, &error, is_generous).is_none() {
                    return Ok(Verdict::Refused);
                }
            }
            (Err(error @ Error::Program(_)), None) if setting.may_be_refused || error.to_string().contains("±2^40") => {
                return Ok(Verdict::Refused);
            }
            (Err(error), None) => return Ok(Verdict::Failed(format!("error: {error}"))),
        }
    }
    Ok(Verdict::Accepted)
}

/// Returns whether the compulsory bytes fit into the parts of the arguments that the compiled code asks for.
fn counts_only_what_is_required(case: &Case, compiled: &Compiled, memory: &[Guarded]) -> Result<bool> {
    run(case, memory, |args| {
        let required = prepare_unguarded(compiled, args)?.requirements(args)?;
        let bytes = args.iter().zip(required).map(|(arg, ranges)| {
            let size = if let Arg::Field(view) = arg { view.dtype().size() } else { size_of::<i32>() };
            ranges.into_iter().map(|range| range.count() as u64).fold(size as u64, u64::saturating_mul)
        });
        let traffic = compulsory_traffic(compiled.program(), args)?;
        Ok(traffic.read + traffic.written + traffic.updated <= bytes.fold(0, u64::saturating_add))
    })
}

pub fn program_of(case: &Case, setting: &Setting) -> Result<Program> {
    let program = Program::parse(case.source(), "case.mlir")?;
    let integers = case.params.iter().filter_map(|param| match param.input {
        Input::Scalar(value) if !value.dtype().is_float() => Some((&param.name[1..], value)),
        _ => None,
    });
    if setting.is_static { program.with_static(&Vec::from_iter(integers)) } else { Ok(program) }
}

pub fn is_same(a: Scalar, b: Scalar) -> bool {
    a.to_bits() == b.to_bits() || a.to_f64().is_nan() && b.to_f64().is_nan()
}

/// Runs a case in checked mode, which must give the `expected` outputs whether or not it reports a fault.
fn compare_checked(
    case: &Case,
    program: &Program,
    setting: &Setting,
    run_options: &RunOptions,
    expected: &[Guarded],
) -> Verdict {
    let (mut options, found) = (setting.options.clone(), Vec::from_iter(case.storages.iter().map(Guarded::filled)));
    options.check = setting.check;
    match (
        run(case, &found, |args| program.compile(&options).call(args, run_options).map(drop)),
        difference(&found, expected),
    ) {
        (Ok(()) | Err(Error::Fault(_)), None) => Verdict::Accepted,
        (Err(error), _) if !matches!(error, Error::Fault(_)) => Verdict::Failed(format!("checked: {error}")),
        (_, difference) => Verdict::Failed(format!("checked: {}", difference.unwrap_or_default())),
    }
}

fn is_refusal(error: &runtime::Error) -> bool {
    matches!(error, runtime::Error::Check(_) | runtime::Error::Argument { problem: ArgError::TooSmall { .. }, .. })
}

pub fn run<T>(case: &Case, memory: &[Guarded], call: impl FnOnce(&[Arg]) -> Result<T>) -> Result<T> {
    let table = |input: &Input| if let Input::Table(recipe) = input { Some(recipe.build()) } else { None };
    let tables: Vec<Option<Table>> = case.params.iter().map(|param| table(&param.input)).collect();
    let args = case.params.iter().zip(&tables).map(|(param, table)| match &param.input {
        Input::Scalar(scalar) => Arg::Scalar(*scalar),
        Input::Field { storage, offsets } => memory[*storage].field(&case.storages[*storage], offsets).into(),
        Input::Table(_) => Arg::Table(table.as_ref().unwrap()),
    });
    call(&args.collect::<Vec<_>>())
}

fn difference(found: &[Guarded], expected: &[Guarded]) -> Option<String> {
    // Comparing bytes is much faster than comparing elements, which is needed only because NaNs may differ in their bits.
    (0..found.len()).filter(|&storage| found[storage].to_bytes() != expected[storage].to_bytes()).find_map(|storage| {
        let pairs = found[storage].elements().zip(expected[storage].elements()).enumerate();
        let mut wrong = pairs.filter(|&(_, (found, expected))| !is_same(found, expected));
        let (offset, (found, expected)) = wrong.next()?;
        Some(format!("element {offset} of storage {storage} is {found}, not {expected}; {} more differ", wrong.count()))
    })
}

/// Enlarges the argument that `error` says is too small. Returns `None` if that cannot help.
fn grow(case: &mut Case, program: &Program, error: &runtime::Error, is_generous: bool) -> Option<()> {
    let runtime::Error::Argument { name, problem: ArgError::TooSmall { dim, needed, available, .. } } = error else {
        return None;
    };
    let number = program.signature().params.iter().position(|param| param.name == *name)?;
    if needed.start.unsigned_abs().max(needed.end.unsigned_abs()) > 10_000 {
        return None;
    }
    let margin = |is_short: bool| if is_generous && is_short { available.end - available.start } else { 0 };
    let needed = needed.start - margin(needed.start < available.start)..needed.end + margin(needed.end > available.end);
    match (&program.signature().params[number].kind, &mut case.params[number].input) {
        (ParamKind::Field { dims, .. }, Input::Field { storage, offsets }) => {
            let (axis, storage) = (dims.iter().position(|other| other == dim)?, &mut case.storages[*storage]);
            let (start, end, range) =
                (needed.start - offsets[axis], needed.end - offsets[axis], &mut storage.ranges[axis]);
            *range = if range.is_empty() { start..end } else { range.start.min(start)..range.end.max(end) };
            (storage.span() <= MAX_ELEMENTS).then_some(())
        }
        (ParamKind::Table { source, .. }, Input::Table(table)) if source == dim && needed.start >= 0 => {
            table.rows = needed.end as usize;
            Some(())
        }
        _ => None,
    }
}
