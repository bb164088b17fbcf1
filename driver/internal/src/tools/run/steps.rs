//! The steps of `stencil-run`, in order. Every input is checked before a kernel runs, and files are written last.

use std::num::NonZeroUsize;
use std::time::Instant;

use crate::files::{self, NamedField};
use crate::harness::{Arguments, BindError, Tolerance, compare};
use crate::interpreter::dump::Dump;
use crate::{Compiled, Error, Program, Target, explanation};
use stencil_runtime::{Decomposition, Device, Field, RunOptions, default_threads};

use super::cli::{Cli, Runner};
use super::load::{Loaded, RunInputs};
use super::progress::Progress;
use super::report::{Check, FieldCheck, Output, Report};
use super::{Result, load, outputs, ranks, timing};

/// Does all that the command line asks for, and returns the report. Of several ranks, only the first has one.
pub fn run(cli: &Cli, mut world: Option<&mut Decomposition>) -> Result<Option<Report>> {
    check_request(cli)?;
    world.as_ref().map(|_| ranks::check_request(cli)).transpose()?;
    let is_first = world.as_ref().is_none_or(|world| world.rank() == 0);
    let Loaded { program, capture, mesh, time: parse_time } = load::program(cli)?;
    let device = describe_device(cli, world.as_deref())?;

    let progress = Progress::new();
    let RunInputs { mut arguments, setup, grid, mesh, sizes, levels } =
        load::run_inputs(cli, &program, capture.as_ref(), mesh, &progress)?;

    progress.start("compiling");
    let program = if cli.is_static { arguments.static_program()? } else { program };
    let mut compile_options = cli.options(&program, cli.compile_target())?;
    let mut compiled = program.compile(&compile_options);
    let compiling = Instant::now();
    let prepared = compiled.prepare(&arguments.args());
    let compile_seconds = (parse_time + compiling.elapsed()).as_secs_f64();
    match prepared {
        // The interpreter can run what the compiler refuses, though on fields without halos.
        Err(Error::Program(_) | Error::Codegen(_)) if cli.target == Runner::Interpreter && cli.runs() => {
            capture.is_none().then(|| arguments.place_stored(&[])).transpose()?;
        }
        prepared if capture.is_some() => drop(prepared?),
        prepared => prepared.map_err(BindError::from).and_then(|_| arguments.fit(&compiled))?,
    }
    let options = RunOptions::from(cli);
    let tuned =
        cli.tune.then(|| timing::tune(cli, &compiled, &mut arguments, options.clone(), &progress)).transpose()?;
    if let Some(tuned) = &tuned {
        compile_options.pass_options += &format!(" {}", tuned.schedule);
        compiled = program.compile(&compile_options);
    }
    if cli.explain && world.is_none() {
        eprintln!("{}", explanation::render(&program, &compiled.explain(&arguments.args())?));
    }
    let ptx = cli.emit_ptx.as_ref().map(|_| emit_ptx(cli, &compiled, &mut arguments)).transpose()?;
    let stored = match (&cli.expect, &capture) {
        _ if !is_first => None,
        (Some(path), _) => Some((path, load::expected(path, &arguments)?)),
        // With `--set` the scalars differ from the captured call's, so its outputs are not comparable.
        (None, Some(capture)) if cli.set.is_empty() => Some((&cli.file, arguments.captured_outputs(capture)?)),
        _ => None,
    };
    let takes_labels = is_first && cli.output.as_deref().is_some_and(files::takes_labels);
    let labels = if takes_labels { arguments.labels(&setup)? } else { Vec::new() };
    drop(setup);

    let mut report = Report {
        program: program.signature().name.clone(),
        grid,
        sizes,
        levels,
        layout: cli.layout(cli.compile_target()),
        target: cli.runs().then_some((cli.target, device)),
        seeded: (!cli.input.is_empty()).then(|| arguments.seeded().map(str::to_owned).collect()),
        outputs: Vec::new(),
        checks: Vec::new(),
        timing: None,
        ranks_report: None,
        tuned,
        written: cli
            .output
            .iter()
            .chain(&cli.emit_ptx)
            .chain(cli.schedule.iter().filter(|_| cli.tune))
            .map(|path| path.display().to_string())
            .collect(),
    };
    let mut dumps = Vec::new();
    if !cli.dump.is_empty() && is_first {
        progress.start("running the interpreter, for --dump");
        dumps = program.intermediates(&arguments.try_clone()?.args(), &cli.dump)?;
    }
    if cli.runs() {
        let reference = (cli.verify && is_first).then(|| arguments.try_clone()).transpose()?;
        progress.start("running");
        match (cli.target, &mut world) {
            (Runner::Interpreter, _) => program.interpret(&arguments.args())?,
            (_, Some(world)) => {
                let mesh = mesh.ok_or("a capture has no mesh to share out, so it needs a single rank")?;
                report.ranks_report = Some(ranks::run(cli, world, &compiled, mesh, &mut arguments)?);
            }
            (_, None) => drop(compiled.call(&arguments.args(), &options)?),
        }
        if !is_first {
            return Ok(None);
        }
        report.outputs = arguments.outputs().map(Output::of).collect();
        if let Some(reference) = reference {
            progress.start("running the interpreter, to verify");
            report.checks.push(verify(&program, reference, &arguments, cli.tolerance())?);
        }
        if let Some((path, stored)) = stored {
            let pairs = arguments.outputs().zip(stored.iter().map(Option::as_ref));
            report.checks.push(check("expect", path.display().to_string(), pairs, cli.tolerance())?);
        }
        if cli.time && world.is_none() {
            // Timed runs update fields in place, so they get a copy if the results are still to be written.
            let mut copy = cli.output.is_some().then(|| arguments.try_clone()).transpose()?;
            let arguments = copy.as_mut().unwrap_or(&mut arguments);
            report.timing = Some(timing::measure(cli, &compiled, arguments, options, compile_seconds, &progress)?);
        }
    }

    progress.start("writing");
    if let Some(path) = &cli.output {
        for dump in dumps.iter_mut().filter(|dump| arguments.outputs().any(|output| output.name == dump.name)) {
            dump.name += ".1";
        }
        let dumped = dumps.iter().map(|Dump { name, dims, field }| NamedField { name, dims, field });
        files::write_labelled(path, &Vec::from_iter(arguments.outputs().chain(dumped)), &labels)?;
    }
    if let Some((path, ptx)) = cli.emit_ptx.as_ref().zip(ptx) {
        files::write_text(path, &ptx)?;
    }
    if let Some(path) = cli.schedule.as_ref().filter(|_| cli.tune) {
        files::write_schedule(path, &report.program, cli.compile_target(), compile_options.pass_options.trim())?;
    }
    Ok(Some(report))
}

fn check_request(cli: &Cli) -> Result<()> {
    if cli.target == Runner::Interpreter && cli.verify {
        return Err("--verify compares compiled code with the interpreter, so it needs --target cpu or gpu".into());
    }
    if cli.target == Runner::Interpreter && (cli.time || cli.tune) {
        let flag = if cli.time { "--time" } else { "--tune" };
        return Err(format!("{flag} measures compiled code, so it needs --target cpu or gpu").into());
    }
    if cli.target == Runner::Interpreter && cli.check.is_some() {
        return Err("--check is a mode of compiled code, so it needs --target cpu or gpu".into());
    }
    if cli.target != Runner::Gpu && cli.device.is_some() {
        return Err("--device chooses a GPU, so it needs --target gpu".into());
    }
    outputs::check(cli)
}

/// Describes the threads or the GPU for the report. This also selects the GPU, so that a missing one is found early.
fn describe_device(cli: &Cli, world: Option<&Decomposition>) -> Result<String> {
    Ok(match cli.target {
        Runner::Gpu if cli.runs() => {
            let ordinal = cli.device.map_or_else(|| world.map_or(Ok(0), ranks::device), Ok)?;
            Device::select(ordinal)?.name().to_owned()
        }
        Runner::Cpu => match cli.threads.map_or_else(default_threads, NonZeroUsize::get) {
            1 => "1 thread".to_owned(),
            threads => format!("{threads} threads"),
        },
        _ => String::new(),
    })
}

/// Returns the PTX that `--target gpu` would run.
fn emit_ptx(cli: &Cli, compiled: &Compiled, arguments: &mut Arguments) -> Result<String> {
    let executable = if cli.compile_target() == Target::Gpu {
        compiled.prepare(&arguments.args())?
    } else {
        let mut arguments = arguments.with_layout(cli.layout(Target::Gpu))?;
        compiled.program().compile(&cli.options(compiled.program(), Target::Gpu)?).prepare(&arguments.args())?
    };
    Ok(executable.ptx().ok_or("the compiler made no PTX")?.to_owned())
}

fn verify(program: &Program, mut reference: Arguments, results: &Arguments, tolerance: Tolerance) -> Result<Check> {
    program.interpret(&reference.args())?;
    let pairs = results.outputs().zip(reference.outputs().map(|output| Some(output.field)));
    check("verify", "the interpreter".to_owned(), pairs, tolerance)
}

fn check<'a>(
    flag: &'static str,
    against: String,
    pairs: impl Iterator<Item = (NamedField<'a>, Option<&'a Field>)>,
    tolerance: Tolerance,
) -> Result<Check> {
    let field = |(output, expected): (NamedField<'_>, Option<&Field>)| {
        let comparison = expected.map(|expected| compare(output.field, expected, tolerance)).transpose()?;
        Ok(FieldCheck { name: output.name.to_owned(), dims: output.dims.to_vec(), comparison })
    };
    Ok(Check { flag, against, fields: pairs.map(field).collect::<Result<_>>()? })
}
