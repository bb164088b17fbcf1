//! Verify mode: the program runs on copies of its outputs, the model runs its own loops, and the two are compared.

use std::ffi::c_int;
use std::time::Instant;

use stencil_runtime::aot::MAX_RANK;
use stencil_runtime::compare::{Tolerance, compare};
use stencil_runtime::copies::{Copies, fields_where};
use stencil_runtime::{Arg, Axis, Device, FieldView, Memory, Variant};

use crate::program::{Args, Loaded, Pointers, Program, read_args};
use crate::settings;
use crate::status::{Failure, Result, guard};

/// The program's results, which are kept while the model's own loops run.
struct Pending {
    program: &'static Loaded,
    memory: Memory,
    copies: Copies,
    /// The number in `copies` of each output.
    outputs: Vec<usize>,
    summary: Summary,
    model_started: Instant,
}

/// The type `summary` of the Fortran module.
#[repr(C)]
#[derive(Clone, Copy)]
struct Summary {
    kernel_seconds: f64,
    model_seconds: f64,
    is_specialized: bool,
}

/// The type `difference` of the Fortran module.
#[repr(C)]
#[derive(Default)]
struct Difference {
    differing: u64,
    absolute: f64,
    relative: f64,
    /// The number of entries of `position` that are set, which is 0 if nothing differs.
    rank: u64,
    position: [i64; MAX_RANK],
}

/// Runs the program on copies of its outputs, and returns those copies.
fn start(program: &'static Loaded, args: &[Arg]) -> Result<Pending> {
    let (params, mut options) = (&program.signature.params, settings::options());
    let (memory, found) = (program.memory(&options), Variant::of(&program.signature, args)?.params);
    // An input that shares memory with an output has to share the copy.
    let is_copied = |number: usize| {
        (0..args.len()).any(|one| params[one].is_written() && found[one].storage == found[number].storage)
    };
    let (numbers, originals) = fields_where(args, |number, _| is_copied(number));
    let copies = Copies::of(&originals, memory)?;
    let mut args = args.to_vec();
    numbers.iter().enumerate().for_each(|(copy, &number)| args[number] = copies.view(copy).into());

    (options.staged, options.time_kernels) = (true, true);
    let (variant, executable) = program.choose(&args)?;
    let is_specialized = variant.is_narrow();
    let kernel_seconds =
        program.run(executable, &args, &options)?.kernel_seconds.iter().fold(0.0, |sum, one| sum + one);
    drop(args);
    let outputs = (0..numbers.len()).filter(|&copy| params[numbers[copy]].is_written()).collect();
    let summary = Summary { kernel_seconds, model_seconds: 0.0, is_specialized };
    Ok(Pending { program, memory, copies, outputs, summary, model_started: Instant::now() })
}

/// Compares the program's result with the model's, whose axes may start at other positions.
fn difference(name: &str, ours: &FieldView, models: &FieldView) -> Result<Difference> {
    let shape = |view: &FieldView| (view.dtype(), Vec::from_iter(view.axes().iter().map(Axis::extent)));
    if shape(ours) != shape(models) {
        let (before, now) = (shape(ours).1, shape(models).1);
        return Err(Failure::of_argument(name, format!("has the shape {now:?}, but the call had {before:?}")));
    }
    let models = models.clone().starting_at(&Vec::from_iter(ours.axes().iter().map(|axis| axis.start)))?;
    let comparison = compare(ours, &models, Tolerance::default())?;
    let mut difference = Difference { differing: comparison.differing, ..Difference::default() };
    if let Some((absolute, relative)) = comparison.absolute.zip(comparison.relative) {
        (difference.absolute, difference.relative) = (absolute.error, relative.error);
        difference.rank = absolute.position.len() as u64;
        difference.position[..absolute.position.len()].copy_from_slice(&absolute.position);
    }
    Ok(difference)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_verify_start(
    program: &Program,
    pointers: Pointers,
    out: &mut Option<Box<Pending>>,
) -> c_int {
    guard(|| {
        *out = None;
        let (program, mut args) = (program.loaded()?, Args::new());
        if program.sharing.is_some() {
            return Err(Failure::refusal("verify mode needs a library that was compiled without --ranks"));
        }
        let memory = program.memory(&settings::options());
        // SAFETY: generated code passes the pointers, and its caller vouches for the arguments.
        unsafe { read_args(program.signature.params.iter(), pointers, memory, &mut args) }?;
        *out = Some(Box::new(start(program, &args)?));
        Ok(())
    })
}

/// Compares the model's results with the program's. `pointers` lists only the outputs, and `differences` gets an entry
/// for each.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_verify_finish(
    program: &Program,
    pointers: Pointers,
    pending: &mut Option<Box<Pending>>,
    summary: *mut Summary,
    differences: *mut Difference,
) -> c_int {
    guard(|| {
        let program = program.loaded()?;
        let pending = pending.take_if(|pending| std::ptr::eq(pending.program, program)).ok_or_else(|| {
            Failure::refusal(format!(
                "there is nothing to compare: `{}` has not run with this check",
                program.signature.name
            ))
        })?;
        if pending.memory == Memory::Device {
            Device::current()?.synchronize()?;
        }
        let model_seconds = pending.model_started.elapsed().as_secs_f64();
        let (outputs, mut args) = (program.signature.params.iter().filter(|param| param.is_written()), Args::new());
        // SAFETY: generated code passes a pointer per output, and its caller vouches for the fields.
        unsafe { read_args(outputs.clone(), pointers, pending.memory, &mut args) }?;
        for ((number, view), param) in fields_where(&args, |_, _| true).1.into_iter().enumerate().zip(outputs) {
            let downloaded =
                (pending.memory == Memory::Device).then(|| Copies::of(&[view], Memory::Device)).transpose()?;
            let models = downloaded.as_ref().map_or(view.clone(), |copies| copies.view(0));
            let difference = difference(&param.name, &pending.copies.view(pending.outputs[number]), &models)?;
            // SAFETY: the Fortran module passes room for a difference per output.
            unsafe { differences.add(number).write(difference) };
        }
        // SAFETY: the Fortran module passes room for the summary.
        unsafe { summary.write(Summary { model_seconds, ..pending.summary }) };
        Ok(())
    })
}
