//! Chooses the phase for a call of a step, checks all of its calls, and then runs them.

use std::ffi::c_void;
use std::rc::Rc;

use stencil_runtime::copies::Copies;
use stencil_runtime::executable::check_extents;
use stencil_runtime::step::{Call, Holds, Operand, Phase, Slice, Step};
use stencil_runtime::{Arg, DType, Device, Executable, FieldView, Memory, ParamKind, RunOptions, Scalar};

use super::LoadedStep;
use super::host::{self, Described};
use super::numbers::{Numbers, cast};
use super::variables::{self, Instance, blocking_of};
use crate::program::Pointers;
use crate::settings;
use crate::status::{Failure, Result};

/// A call of a program, with its code and its arguments. Those that wait for a reduction are zero.
struct Checked<'a> {
    call: &'a Call,
    code: &'a Executable,
    args: Vec<Arg<'a>>,
}

struct CheckedPart<'a> {
    calls: Vec<Checked<'a>>,
    /// The fields of each call of the host.
    hosts: Vec<Vec<Described>>,
}

/// # Safety
/// `pointers` must have an entry for each argument that meets the conditions of [`variables::read`], and is writable
/// for a number that the step changes. An entry for each result follows, which is null or writable.
pub unsafe fn run(instance: &mut Instance, pointers: Pointers) -> Result<()> {
    let (step, options) = (&instance.loaded.step, settings::options());
    let (mut values, memory) = (instance.values.clone(), instance.loaded.memory(&options));
    let arguments = Vec::from_iter((0..values.len()).filter(|&number| step.variables[number].is_argument));
    // SAFETY: the caller vouches for this many entries.
    let pointers = unsafe { std::slice::from_raw_parts(pointers, arguments.len() + step.results.len()) };
    for (&number, &pointer) in arguments.iter().zip(pointers) {
        // SAFETY: the caller vouches for the argument, which is not kept beyond this call.
        values[number] = unsafe { variables::read(&step.variables[number], pointer, memory) }?;
    }
    let (phase, mut numbers) = choose(step, instance.form, &values)?;
    let parts = check(instance, phase, &values, &numbers, memory)?;
    let updated =
        execute(instance, phase, parts, &mut numbers, &options).and_then(|()| update(step, phase, &values, &numbers));
    let (updated, results) = updated.map_err(Failure::after_writing)?;

    for (number, (variable, value)) in step.variables.iter().zip(updated).enumerate() {
        match (arguments.binary_search(&number), value) {
            (Err(_), value) => instance.values[number] = value,
            // SAFETY: the caller vouches that this entry is writable.
            (Ok(place), Arg::Scalar(value)) if variable.is_updated => unsafe { write(pointers[place], value) },
            _ => {}
        }
    }
    let wanted = pointers[arguments.len()..].iter().zip(results).filter(|(pointer, _)| !pointer.is_null());
    // SAFETY: the caller vouches that these entries are writable.
    wanted.for_each(|(&pointer, value)| unsafe { write(pointer, value) });
    instance.form = phase.after;
    Ok(())
}

/// # Safety
/// `pointer` must lead to a writable number of the value's type.
unsafe fn write(pointer: *const c_void, value: Scalar) {
    let bytes = value.to_bits().to_le_bytes();
    // SAFETY: the caller vouches for that many bytes.
    unsafe { pointer.cast_mut().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), value.dtype().size()) };
}

/// Returns the first phase whose guards hold. If there is none, the error is about the one that came nearest.
fn choose<'a>(step: &'a Step, form: usize, values: &[Arg]) -> Result<(&'a Phase, Numbers<'a>)> {
    let mut nearest = None;
    for phase in step.phases.iter().filter(|phase| phase.before == form) {
        let numbers = Numbers::new(&phase.numbers, values);
        let holds = |number: usize| matches!(numbers.get(number), Ok(Some(Scalar::Bool(true))));
        match phase.guards.iter().position(|guard| !holds(guard.number)) {
            None => return numbers.check().map(|()| (phase, numbers)),
            Some(passed) if nearest.is_none_or(|(most, _)| passed > most) => {
                nearest = Some((passed, &phase.guards[passed].about))
            }
            Some(_) => {}
        }
    }
    let cause = nearest.map_or("it has run all the steps that were exported", |(_, about)| about);
    Err(Failure::refusal(format!("the step would go a way that the library does not hold: {cause}")))
}

fn check<'a>(
    instance: &mut Instance,
    phase: &'a Phase,
    values: &[Arg<'a>],
    numbers: &Numbers,
    memory: Memory,
) -> Result<Vec<CheckedPart<'a>>> {
    let (loaded, blockings) = (instance.loaded, Rc::clone(&instance.blockings));
    let mut check_call = |call: &'a Call| {
        let program = &loaded.programs[call.program];
        let (mut args, mut is_complete) = (Vec::with_capacity(call.operands.len()), true);
        for (operand, param) in call.operands.iter().zip(&program.signature.params) {
            args.push(match (operand, &param.kind) {
                (Operand::Field(slice), _) => Arg::Field(variables::take(values, numbers, slice)?),
                (&Operand::Table(variable), _) => values[variable].clone(),
                (&Operand::Reduction(number), &ParamKind::Field { dtype, .. }) => {
                    Arg::Field(instance.reduction(number, dtype, memory)?)
                }
                (&Operand::Number(number), &ParamKind::Scalar { dtype }) => {
                    let value = numbers.get(number)?;
                    is_complete &= value.is_some() || dtype.is_float();
                    Arg::Scalar(fit(value.unwrap_or(Scalar::I64(0)), dtype, &param.name)?)
                }
                _ => return Err(Failure::refusal("the library is damaged")),
            });
        }
        let (_, code) = program.choose(&args)?;
        if is_complete {
            check_extents(code, &args)?;
        }
        Ok(Checked { call, code, args })
    };
    let describe = |slice: &Slice| {
        let variable = &loaded.step.variables[slice.variable];
        let blocking = if variable.is_argument { blocking_of(variable) } else { blockings[slice.variable] };
        host::describe(variable, blocking, slice, &variables::take(values, numbers, slice)?)
    };
    let mut parts = Vec::new();
    for part in &phase.parts {
        let calls = part.calls.iter().map(|call| check_call(call).map_err(|failure| locate(loaded, call, failure)));
        let hosts = part.hosts.iter().map(|call| call.fields.iter().map(describe).collect());
        parts.push(CheckedPart { calls: calls.collect::<Result<_>>()?, hosts: hosts.collect::<Result<_>>()? });
    }
    Ok(parts)
}

fn fit(value: Scalar, dtype: DType, name: &str) -> Result<Scalar> {
    cast(value, dtype)
        .filter(|cast| dtype.is_float() || dtype == DType::Bool || cast.to_f64() == value.to_f64())
        .ok_or_else(|| Failure::of_argument(name, format!("is {}, which does not fit {dtype}", value.to_f64())))
}

/// Adds the place of a call to its error, and the variable that was passed for the parameter that the error is about.
fn locate(loaded: &LoadedStep, call: &Call, failure: Failure) -> Failure {
    let (signature, message) = (&loaded.programs[call.program].signature, failure.to_string());
    let mut blamed =
        signature.params.iter().zip(&call.operands).filter(|(param, _)| message.contains(&format!("`{}`", param.name)));
    let passed = blamed.find_map(|(param, operand)| match operand {
        Operand::Field(Slice { variable, .. }) | Operand::Table(variable) => {
            Some(format!("; there `{}` is the step's `{}`", param.name, loaded.step.variables[*variable].name))
        }
        _ => None,
    });
    failure.reworded(format!("{}: in `{}`: {message}{}", call.place, signature.name, passed.unwrap_or_default()))
}

fn execute(
    instance: &Instance,
    phase: &Phase,
    parts: Vec<CheckedPart>,
    numbers: &mut Numbers,
    options: &RunOptions,
) -> Result<()> {
    let loaded = instance.loaded;
    let is_on_device = loaded.memory(options) == Memory::Device;
    let mut reduced = Reduced::default();
    for (part, CheckedPart { mut calls, hosts }) in phase.parts.iter().zip(parts) {
        for Checked { call, args, .. } in &mut calls {
            for ((operand, arg), param) in
                call.operands.iter().zip(args).zip(&loaded.programs[call.program].signature.params)
            {
                if let (&Operand::Number(number), Arg::Scalar(value)) = (operand, arg) {
                    *value = fit(reduced.number(numbers, number)?, value.dtype(), &param.name)?;
                }
            }
        }
        let run_all = |options: &RunOptions| {
            calls.iter().try_for_each(|Checked { call, code, args }| {
                let outcome = loaded.programs[call.program].run(code, args, options);
                outcome.map(drop).map_err(|failure| locate(loaded, call, failure))
            })
        };
        if is_on_device && !stencil_capture::is_requested() {
            // SAFETY: the arguments last for the whole step, and calls that are not captured only queue their kernels.
            unsafe { instance.graphs.together(options, run_all) }?;
        } else {
            run_all(options)?;
        }
        for (operand, arg) in calls.iter().flat_map(|checked| checked.call.operands.iter().zip(&checked.args)) {
            if let (&Operand::Reduction(number), Arg::Field(view)) = (operand, arg) {
                reduced.pending.push((number, view.clone()));
            }
        }
        for (call, fields) in part.hosts.iter().zip(hosts) {
            if is_on_device {
                Device::current()?.synchronize()?;
            }
            let given = call.numbers.iter().map(|&number| reduced.number(numbers, number).map(Scalar::to_f64));
            // SAFETY: the caller of `init` vouched for the host's function, and the fields last for the whole step.
            unsafe { instance.host.call(call, &fields, &given.collect::<Result<Vec<_>>>()?) }?;
        }
    }
    let mut last = phase.results.iter().chain(phase.assigned.iter().map(|(_, number)| number));
    last.try_for_each(|&number| reduced.number(numbers, number).map(drop))
}

/// The reductions that have been queued. Their results are fetched only when needed, as that waits for a GPU.
#[derive(Default)]
struct Reduced<'a> {
    pending: Vec<(usize, FieldView<'a>)>,
}

impl Reduced<'_> {
    fn number(&mut self, numbers: &mut Numbers, index: usize) -> Result<Scalar> {
        if numbers.get(index)?.is_none() {
            let fetch = |(number, view): (usize, FieldView)| {
                Ok((number, Copies::of(&[&view], view.memory())?.view(0).get(&[])))
            };
            let results = self.pending.drain(..).map(fetch).collect::<Result<Vec<_>>>()?;
            numbers.advance(|number| results.iter().find(|(known, _)| *known == number)?.1);
        }
        numbers.get(index)?.ok_or_else(|| Failure::refusal("the library is damaged"))
    }
}

/// Returns what the variables hold after a phase, and its results.
fn update<'a>(
    step: &Step,
    phase: &Phase,
    before: &[Arg<'a>],
    numbers: &Numbers,
) -> Result<(Vec<Arg<'a>>, Vec<Scalar>)> {
    let known = |number: usize| numbers.get(number)?.ok_or_else(|| Failure::refusal("the library is damaged"));
    let mut after = before.to_vec();
    phase.moved.iter().for_each(|&(variable, source)| after[variable] = before[source].clone());
    for &(variable, number) in &phase.assigned {
        after[variable] = Arg::Scalar(known(number)?);
    }
    for (variable, value) in step.variables.iter().zip(&mut after) {
        if let (&Holds::Scalar(dtype), Arg::Scalar(value)) = (&variable.kind, value) {
            *value = fit(*value, dtype, &variable.name)?;
        }
    }
    let results = phase
        .results
        .iter()
        .zip(&step.results)
        .map(|(&number, result)| fit(known(number)?, result.dtype, &result.name));
    Ok((after, results.collect::<Result<_>>()?))
}
