//! A program from any source language, and the ways to call, explain, tune and profile it.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Instant;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use stencil_driver::internal::render_explanation;
use stencil_frontend::Input;
use stencil_mlir::runtime::{self, Arg, Device, ParamKind, RunOptions, Stream};
use stencil_mlir::{Compiled, DimKind, Target};
use stencil_runtime::Variant;
use stencil_runtime::executable::short_axes;

use crate::arguments::{self, Held, blame};
use crate::error::{Raised, raise};
use crate::profile::{self, Observer};
use crate::ranks::Decomposition;
use crate::settings::{Mode, Settings};
use crate::source::Source;
use crate::streams::ForeignStreams;
use crate::table::resolve_minus_one;
use crate::{signals, signature, step};

/// The base class of `_program.Program`.
#[pyclass(frozen, subclass, module = "stencil_mlir._native")]
pub struct Program {
    pub compiled: Compiled,
    pub inputs: Vec<Input>,
    argument_count: usize,
    pub mode: Mode,
    threads: Option<usize>,
    /// The number of the GPU that the user chose, and that device once a call has opened it.
    device: Option<(usize, OnceLock<Device>)>,
}

/// The variant of the arguments for which code is generated before the first call.
#[pyclass(frozen, module = "stencil_mlir._native")]
pub struct ExpectedVariant(Variant);

/// A wrapper that lets arguments pass into `Python::detach`, which asks for `Send` only to keep Python objects out.
pub struct SameThread<'a>(pub &'a [Arg<'a>]);

// SAFETY: `detach` runs its closure on the calling thread, and arguments hold no Python object.
unsafe impl Send for SameThread<'_> {}

impl<'a> SameThread<'a> {
    pub fn into_inner(self) -> &'a [Arg<'a>] {
        self.0
    }
}

/// A description of what a kernel computes, and the kernel's time in seconds if the device can measure it.
type KernelProfile = (String, Option<f64>);

/// The best schedule, its speedup, and each schedule that was tried with its relative speed.
type Tuning = (String, f64, Vec<(String, f64)>);

#[pymethods]
impl Program {
    #[new]
    fn new(source: &Source, settings: Settings) -> PyResult<Self> {
        let (mode, threads) = (settings.mode()?, settings.threads);
        let device = settings.device.map(|ordinal| (ordinal, OnceLock::new()));
        let compiled = source.program.compile(&settings.options()?);
        let (inputs, argument_count) = (source.inputs.clone(), source.argument_count);
        Ok(Self { compiled, inputs, argument_count, mode, threads, device })
    }

    /// Returns the program's name and parameters.
    fn signature(&self, py: Python) -> PyResult<(String, Vec<signature::Parameter>)> {
        let program = self.compiled.program();
        Ok((program.signature().name.clone(), signature::parameters(py, program)?))
    }

    /// Returns the element type of each field, by name, and the names of the vertical dimensions.
    fn field_types(&self) -> (HashMap<String, String>, Vec<String>) {
        let program = self.compiled.program();
        let types = self.inputs.iter().zip(&program.signature().params).filter_map(|(input, param)| match input {
            Input::Field { element, .. } => Some((param.name.clone(), element.to_string())),
            _ => None,
        });
        let vertical = program.dims().iter().filter(|(_, kind)| **kind == DimKind::Vertical);
        (types.collect(), vertical.map(|(dim, _)| dim.clone()).collect())
    }

    fn mlir(&self, locations: bool) -> PyResult<String> {
        self.compiled.program().to_mlir(locations).map_err(raise)
    }

    /// Returns the names of the parameters. An argument that an imported program does not use has no parameter.
    fn parameters(&self) -> Vec<String> {
        self.compiled.program().signature().params.iter().map(|param| param.name.clone()).collect()
    }

    /// Checks and copies the tables that the program uses. Returns the variant of a call with those tables, and with
    /// distinct fields from the package's own allocators.
    fn bind_tables(&self, tables: &Bound<PyAny>) -> PyResult<ExpectedVariant> {
        let bind = |input: &Input| match input {
            Input::Table { name, dims } => arguments::table(tables, name, dims).map(Some),
            _ => Ok(None),
        };
        let (bound, signature) =
            (self.for_each_param(tables.py(), &self.inputs, bind)?, self.compiled.program().signature());
        let unit_axis = |number: usize| self.unit_axis(&signature.params[number].kind);
        Ok(ExpectedVariant(Variant::distinct(signature, unit_axis, |number| {
            Some(&bound[number].as_ref()?.get().table)
        })))
    }

    /// Returns the variant of a call with distinct fields in `gt4py.cartesian`'s storage: the first axis is contiguous,
    /// or the last of a table that has only data dimensions.
    fn in_cartesian_storage(&self) -> ExpectedVariant {
        let (signature, kinds) = (self.compiled.program().signature(), self.compiled.program().dims());
        let unit_axis = |number: usize| {
            let ParamKind::Field { dims, .. } = &signature.params[number].kind else { return None };
            Some(if kinds[dims.first()?] == DimKind::Data { dims.len() - 1 } else { 0 })
        };
        ExpectedVariant(Variant::distinct(signature, unit_axis, |_| None))
    }

    /// Generates the code for a variant that one of the two methods above has returned.
    fn prepare(&self, py: Python, expected: &ExpectedVariant) -> PyResult<()> {
        if self.mode == Mode::Interpreter {
            return Ok(());
        }
        py.detach(|| stencil_driver::internal::prepare_variant(&self.compiled, &expected.0)).map(drop).map_err(raise)
    }

    /// Calls the program, and returns the seconds that its code took. If `timed`, the call waits for the GPU before and
    /// after.
    pub fn run(
        this: &Bound<Self>,
        args: &Bound<PyTuple>,
        tables: &Bound<PyAny>,
        stream: usize,
        timed: bool,
    ) -> PyResult<f64> {
        if step::intercepts(this, args, tables)? {
            return Ok(0.0);
        }
        let this = this.get();
        this.with_arguments(args, tables, stream, |args, options| this.execute(args, &options, timed))
    }

    /// Whether calls are checked or captured.
    #[getter]
    fn is_observed(&self) -> bool {
        stencil_driver::internal::is_observed(&self.compiled)
    }

    /// Calls the program on all ranks together. If this rank's arguments are refused, the other ranks are told.
    fn run_on(
        &self,
        ranks: &Decomposition,
        args: &Bound<PyTuple>,
        tables: &Bound<PyAny>,
        stream: usize,
    ) -> PyResult<()> {
        let mut has_joined = false;
        let outcome = self.with_arguments(args, tables, stream, |args, options| {
            has_joined = true;
            self.compiled.call_on(&ranks.get(), args, &options).map(drop)
        });
        if let (Err(error), false) = (&outcome, has_joined) {
            ranks.refuse(args.py(), &error.value(args.py()).to_string());
        }
        outcome
    }

    /// Explains the program as `explain` does, for a call on all ranks together.
    fn explain_on(&self, ranks: &Decomposition, args: &Bound<PyTuple>, tables: &Bound<PyAny>) -> PyResult<String> {
        self.with_arguments(args, tables, 0, |args, _| {
            Ok(render_explanation(self.compiled.program(), &self.compiled.explain_on(&ranks.get(), args)?))
        })
    }

    /// Checks the arguments of a call, and generates the code for them.
    fn generate(&self, args: &Bound<PyTuple>, tables: &Bound<PyAny>) -> PyResult<()> {
        self.with_arguments(args, tables, 0, |args, _| Ok(self.compiled.prepare(args)?.requirements(args).map(drop)?))
    }

    /// Returns the axes along which the arguments lack positions that the program may read, each as the parameter's
    /// name and the axis's number.
    fn short_axes(&self, args: &Bound<PyTuple>, tables: &Bound<PyAny>) -> PyResult<Vec<(String, usize)>> {
        let params = &self.compiled.program().signature().params;
        self.with_arguments(args, tables, 0, |args, _| {
            let short = short_axes(&*stencil_driver::internal::prepare_unguarded(&self.compiled, args)?, args);
            Ok(short.into_iter().map(|[param, axis]| (params[param].name.clone(), axis)).collect())
        })
    }

    /// Returns the bytes that a call on these arguments has only to read, only to write, and to update.
    fn traffic(&self, args: &Bound<PyTuple>, tables: &Bound<PyAny>) -> PyResult<(u64, u64, u64)> {
        self.with_arguments(args, tables, 0, |args, _| {
            let traffic = stencil_driver::internal::compulsory_traffic(self.compiled.program(), args)?;
            Ok((traffic.read, traffic.written, traffic.updated))
        })
    }

    /// Returns the text that explains the compiler's choices for these arguments.
    fn explain(&self, args: &Bound<PyTuple>, tables: &Bound<PyAny>) -> PyResult<String> {
        self.with_arguments(args, tables, 0, |args, _| {
            Ok(render_explanation(self.compiled.program(), &self.compiled.explain(args)?))
        })
    }

    /// Returns the path of each field that the program writes: its argument's number, then its index in each level of
    /// tuples.
    fn outputs(&self) -> Vec<Vec<usize>> {
        let output = |(input, param): (&Input, &runtime::Param)| match (input, &param.kind) {
            (Input::Field { path, .. }, ParamKind::Field { written: true, .. }) => Some(path.clone()),
            _ => None,
        };
        self.inputs.iter().zip(&self.compiled.program().signature().params).filter_map(output).collect()
    }

    /// Times the program under many schedules, and calls `restore` before each run.
    fn tune(
        &self,
        args: &Bound<PyTuple>,
        tables: &Bound<PyAny>,
        stream: usize,
        restore: Py<PyAny>,
    ) -> PyResult<Tuning> {
        let tuned = self.with_arguments(args, tables, stream, |args, mut options| {
            options.time_kernels = true;
            Ok(self.compiled.tune(args, |executable| {
                Python::attach(|py| restore.call0(py).map(drop)).map_err(Raised)?;
                let seconds = executable.run(args, &options).map_err(|error| Raised(raise(error)))?.kernel_seconds;
                let untimed = || Raised(PyRuntimeError::new_err("this device cannot measure time"));
                (seconds.len() == executable.kernels().len()).then(|| seconds.iter().sum()).ok_or_else(untimed)
            }))
        })?;
        tuned.map(|tuned| (tuned.schedule, tuned.speedup, tuned.trials)).map_err(|Raised(error)| error)
    }

    /// Runs the program, and returns a profile of each kernel and the size of the temporaries in bytes.
    fn profile(&self, args: &Bound<PyTuple>, tables: &Bound<PyAny>) -> PyResult<(Vec<KernelProfile>, usize)> {
        self.with_arguments(args, tables, 0, |args, mut options| {
            options.time_kernels = true;
            let executable = self.compiled.prepare(args)?;
            let report = executable.run(args, &options)?;
            let kernels = executable.kernels().iter().enumerate();
            let kernels = kernels
                .map(|(number, kernel)| (kernel.description.clone(), report.kernel_seconds.get(number).copied()));
            Ok((kernels.collect(), report.workspace_bytes))
        })
    }
}

impl Program {
    /// Finds and checks the arguments of a call, and runs `work` on them without the GIL.
    fn with_arguments<T: Send>(
        &self,
        args: &Bound<PyTuple>,
        tables: &Bound<PyAny>,
        stream: usize,
        work: impl FnOnce(&[Arg], RunOptions) -> stencil_mlir::Result<T> + Send,
    ) -> PyResult<T> {
        let py = args.py();
        if args.len() != self.argument_count {
            let program = self.compiled.program().signature().name.clone();
            return Err(raise(runtime::Error::ArgumentCount {
                program,
                expected: self.argument_count,
                found: args.len(),
            }));
        }
        let find = || self.for_each_param(py, &self.inputs, |input| Held::find(input, args, tables, stream));
        let mut held = find()?;
        let options = self.run_options(stream)?;
        if arguments::has_stale_table(py, &held, &options)? {
            self.for_each_param(py, &self.inputs, |input| arguments::forget_table(input, tables))?;
            held = find()?;
        }
        let mut args = self.for_each_param(py, &held, Held::as_arg)?;
        resolve_minus_one(&self.compiled, &held, &mut args)?;
        let args = SameThread(&args);
        self.detached(py, &held, stream, options, move |options| work(args.into_inner(), options))
    }

    /// Returns the options of a call on `stream`.
    pub fn run_options(&self, stream: usize) -> PyResult<RunOptions> {
        let mut options = RunOptions::default();
        (options.threads, options.staged) = (self.threads, self.mode == Mode::GpuStaged);
        options.device = self.chosen_device().map_err(raise)?;
        // SAFETY: the package passes 0, or the handle of CuPy's current stream.
        options.stream = unsafe { Stream::from_raw(stream) };
        Ok(options)
    }

    /// Runs `work` without the GIL, in order with the streams of the libraries that own the arrays in `held`.
    pub fn detached<T: Send>(
        &self,
        py: Python,
        held: &[Held],
        stream: usize,
        options: RunOptions,
        work: impl FnOnce(RunOptions) -> stencil_mlir::Result<T> + Send,
    ) -> PyResult<T> {
        let foreign = if self.mode.target() == Target::Gpu {
            // SAFETY: `__cuda_array_interface__` promises a stream for as long as its array lives, and `held` keeps the
            // arrays alive.
            unsafe { ForeignStreams::besides(stream, held.iter().map(Held::owner_stream)) }
        } else {
            ForeignStreams::default()
        };
        let (device, stream) = (options.device, options.stream);
        let call = move || foreign.around(device, stream, || work(options));
        let outcome = py.detach(move || signals::handle_during(call));
        profile::report_calls(py)?;
        outcome?.map_err(raise)
    }

    /// Returns the text that explains the compiler's choices for arguments that have been found already.
    pub fn explain_arguments(&self, args: &[Arg]) -> PyResult<String> {
        self.compiled.explain(args).map(|remarks| render_explanation(self.compiled.program(), &remarks)).map_err(raise)
    }

    fn chosen_device(&self) -> runtime::Result<Option<Device>> {
        let Some((ordinal, opened)) = &self.device else { return Ok(None) };
        let device = opened.get().copied().map_or_else(|| Device::open(*ordinal), Ok)?;
        Ok(Some(*opened.get_or_init(|| device)))
    }

    /// Converts one item for each parameter, and names the parameter in any error.
    fn for_each_param<'a, T, U>(
        &self,
        py: Python,
        items: &'a [T],
        convert: impl Fn(&'a T) -> PyResult<U>,
    ) -> PyResult<Vec<U>> {
        let mut converted = Vec::with_capacity(items.len());
        for (item, param) in items.iter().zip(&self.compiled.program().signature().params) {
            converted.push(convert(item).map_err(|error| blame(py, &param.name, error))?);
        }
        Ok(converted)
    }

    /// Runs the program, and returns its seconds. While a profile is open, the call is measured for it.
    pub fn execute(&self, args: &[Arg], options: &RunOptions, timed: bool) -> stencil_mlir::Result<f64> {
        let Some(observer) = Observer::current() else { return Ok(self.execute_alone(args, options, timed)?.0) };
        let mut options = options.clone();
        options.time_kernels = true;
        observer.measure(&self.compiled, (self.mode.name(), self.threads), args, || {
            self.execute_alone(args, &options, true)
        })
    }

    /// Runs the program, and returns its seconds, and those of its kernels if `options` ask for them.
    fn execute_alone(&self, args: &[Arg], options: &RunOptions, timed: bool) -> stencil_mlir::Result<(f64, Vec<f64>)> {
        if timed && self.mode != Mode::Interpreter {
            self.compiled.prepare(args)?;
        }
        let device = || options.device.map_or_else(Device::current, Ok);
        let synchronize =
            || if timed && self.mode == Mode::Compiled(Target::Gpu) { device()?.synchronize() } else { Ok(()) };
        synchronize()?;
        let start = Instant::now();
        let kernel_seconds = match self.mode {
            Mode::Interpreter => self.compiled.program().interpret(args).map(|()| Vec::new())?,
            _ => self.compiled.call(args, options)?.kernel_seconds,
        };
        synchronize()?;
        Ok((start.elapsed().as_secs_f64(), kernel_seconds))
    }

    /// Returns the axis of a parameter that the package's allocators make contiguous: for a field on a GPU the first
    /// that is not local, and on a CPU the last.
    fn unit_axis(&self, param: &ParamKind) -> Option<usize> {
        match param {
            ParamKind::Field { dims, .. } if self.mode.target() == Target::Gpu => {
                let kinds = self.compiled.program().dims();
                (0..dims.len()).min_by_key(|&axis| kinds[&dims[axis]] == DimKind::Local)
            }
            ParamKind::Field { dims, .. } => dims.len().checked_sub(1),
            ParamKind::Table { .. } => Some(0),
            ParamKind::Scalar { .. } => None,
        }
    }
}
