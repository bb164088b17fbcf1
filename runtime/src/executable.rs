//! A compiled program, and how to call it.

use crate::call::{Call, Mode, word_count};
use crate::gpu::{Batch, GpuCall, Ptx};
use crate::ranks::Exchanger;
use crate::threads::LentThreads;
use crate::{Arg, ArgError, Device, Entry, FieldView, Memory, Result, Signature, Stream, Variant};
use serde::{Deserialize, Serialize};
use std::{any::Any, fmt, ops::Range, sync::Arc};

/// One kernel of a compiled program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelInfo {
    /// The kernel's name, which in a GPU program is its PTX symbol.
    pub name: String,
    /// A description of what the kernel computes, for reports.
    pub description: String,
}

/// How to run a program. Start from `RunOptions::default()`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// The maximum number of CPU threads to use; [`default_threads`](crate::default_threads) if `None`.
    pub threads: Option<usize>,
    /// Whether to time each kernel. On a GPU the call then waits for its kernels.
    pub time_kernels: bool,
    /// Where a GPU program runs; the [current](Device::current) device if `None`.
    pub device: Option<Device>,
    /// The CUDA stream on which a GPU program queues its work.
    pub stream: Stream,
    /// Whether a GPU program accepts fields in host memory. It copies them to the device, waits for its
    /// kernels, and copies the outputs back.
    pub staged: bool,
    /// Whether a GPU program of several kernels queues a repeated call as one CUDA graph. `None` means yes, unless the
    /// environment variable `STENCIL_CUDA_GRAPHS` is 0.
    pub graphs: Option<bool>,
    pub(crate) lent_threads: Option<LentThreads>,
    pub(crate) batch: Option<Arc<Batch>>,
}

impl RunOptions {
    /// Returns the device on which a GPU program runs with these options.
    #[inline]
    pub(crate) fn device_or_current(&self) -> Result<Device> {
        self.device.map_or_else(Device::current, Ok)
    }
}

/// The report of a finished call.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RunReport {
    /// The seconds spent in each kernel. The list is empty unless [`RunOptions::time_kernels`] is set and the device
    /// can measure time.
    pub kernel_seconds: Vec<f64>,
    /// The size of the program's temporaries, in bytes.
    pub workspace_bytes: usize,
    /// Whether the kernels were queued as one CUDA graph.
    pub as_graph: bool,
}

/// One variant of a program, compiled for the CPU or for a GPU.
pub struct Executable {
    signature: Signature,
    pub(crate) word_count: usize,
    entry: Entry,
    kernels: Vec<KernelInfo>,
    ptx: Option<Ptx>,
    variant: Option<Variant>,
    _keep_alive: Box<dyn Any + Send + Sync>,
}

impl Executable {
    /// The program's name and parameters.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The program's kernels, by number.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    /// Returns the PTX of a GPU program, or `None` for a CPU program.
    pub fn ptx(&self) -> Option<&str> {
        self.ptx.as_ref().map(Ptx::text)
    }

    /// Has the driver assemble a GPU program for the [current](Device::current) device now, not in its first run.
    pub fn preload(&self) -> Result<()> {
        let Some(ptx) = &self.ptx else { return Ok(()) };
        ptx.module(Device::current()?, self.kernels.iter().map(|kernel| kernel.name.as_str())).map(drop)
    }

    /// Runs the program. If an argument is refused, nothing is written.
    ///
    /// A GPU program whose fields are all on the device returns once its kernels are queued.
    pub fn run(&self, args: &[Arg<'_>], options: &RunOptions) -> Result<RunReport> {
        self.check(args)?;
        // SAFETY: the arguments were just checked.
        unsafe { self.run_with_exchanger(args, options, None) }
    }

    /// Runs the program without checking its arguments. A rank passes the `exchanger` that updates its halos.
    ///
    /// # Safety
    /// The arguments must meet the condition of [`run_unchecked`].
    #[inline]
    pub(crate) unsafe fn run_with_exchanger<'a>(
        &'a self,
        args: &'a [Arg<'a>],
        options: &'a RunOptions,
        exchanger: Option<Box<Exchanger<'a>>>,
    ) -> Result<RunReport> {
        let run = |mode| {
            let mut call = Call::new(self, args, options, mode);
            call.exchanger = exchanger;
            // SAFETY: the arguments were checked, and the caller of `from_entry` vouches for the entry.
            unsafe { call.enter(self.entry) }?;
            call.finish()
        };
        let Some((device, ptx)) = self.device_for(args, options)?.zip(self.ptx.as_ref()) else { return run(Mode::Cpu) };
        let run_there = || run(Mode::Gpu(Box::new(GpuCall::new(device, ptx, &self.kernels, args, options)?)));
        if options.device.is_some() { device.scope(run_there) } else { run_there() }
    }

    /// Returns the GPU that would run the program, or `None` for a CPU program. Fails if a field lies in memory that
    /// the program cannot use.
    #[inline]
    pub(crate) fn device_for(&self, args: &[Arg<'_>], options: &RunOptions) -> Result<Option<Device>> {
        if self.ptx.is_none() {
            self.refuse(args, |view| (view.memory() == Memory::Device).then_some(ArgError::OnDevice))?;
            return Ok(None);
        }
        self.refuse(args, |view| (view.memory() == Memory::Host && !options.staged).then_some(ArgError::OnHost))?;
        let device = options.device_or_current()?;
        self.refuse(args, |view| {
            let is_there = view.memory() == Memory::Device && !view.is_empty();
            let found = is_there.then(|| device.other_owner(view.as_ptr() as u64))??;
            Some(ArgError::OnOtherDevice { expected: device.ordinal(), found })
        })?;
        Ok(Some(device))
    }

    /// Returns the positions that a run on `args` would need, per parameter and axis. A range is `0..0` where the run
    /// would need none.
    ///
    /// No kernel runs, no GPU is needed, and the fields may have any size, so the result can be used to allocate them.
    pub fn requirements(&self, args: &[Arg<'_>]) -> Result<Vec<Vec<Range<i64>>>> {
        self.signature.check(args)?;
        let nothing = |arg: &Arg<'_>| (0..).map_while(|axis| arg.axis(axis)).map(|_| 0..0).collect();
        let mut needed: Vec<_> = args.iter().map(nothing).collect();
        let options = RunOptions::default();
        let mut call = Call::new(self, args, &options, Mode::Dry(&mut needed));
        // SAFETY: the arguments have passed the signature's check. Their variant does not matter: in a dry run
        // `stencil_rt_begin` returns null, and the entry then returns before any kernel.
        unsafe { call.enter(self.entry) }?;
        call.finish()?;
        Ok(needed)
    }

    pub(crate) fn check(&self, args: &[Arg<'_>]) -> Result<()> {
        let Some(expected) = &self.variant else { return self.signature.check(args) };
        let found = Variant::of(&self.signature, args)?;
        match found.params.iter().zip(&expected.params).position(|(found, expected)| found != expected) {
            Some(number) => Err(self.signature.params[number].error(ArgError::Variant)),
            None => Ok(()),
        }
    }

    fn refuse(&self, args: &[Arg<'_>], problem: impl Fn(&FieldView<'_>) -> Option<ArgError>) -> Result<()> {
        args.iter().zip(&self.signature.params).try_for_each(|(arg, param)| match arg {
            Arg::Field(view) => problem(view).map_or(Ok(()), |problem| Err(param.error(problem))),
            _ => Ok(()),
        })
    }
}

/// Wraps compiled code as an executable, which is a GPU program if there is `ptx`. It refuses arguments of any variant
/// other than `variant`, if that is given. `keep_alive` owns the code, and is dropped with the executable.
///
/// # Safety
/// `entry` must follow the calling convention for `signature`, from any thread, while `keep_alive` lives: it touches
/// only the positions that it has required, and writes only the fields marked as written. If the code is specialised
/// and `variant` is `None`, the executable must be run only on arguments that meet the code's assumptions.
pub unsafe fn from_entry(
    signature: Signature,
    variant: Option<Variant>,
    entry: Entry,
    kernels: Vec<KernelInfo>,
    ptx: Option<String>,
    keep_alive: Box<dyn Any + Send + Sync>,
) -> Executable {
    let word_count = word_count(&signature);
    Executable { signature, word_count, entry, kernels, ptx: ptx.map(Ptx::new), variant, _keep_alive: keep_alive }
}

/// Does what [`Executable::run`] does, without checking the arguments' types and variant a second time.
///
/// # Safety
/// [`Variant::of`] the executable's signature and `args` must be the variant that the executable was compiled for.
pub unsafe fn run_unchecked(executable: &Executable, args: &[Arg<'_>], options: &RunOptions) -> Result<RunReport> {
    // SAFETY: the caller vouches for the arguments.
    unsafe { executable.run_with_exchanger(args, options, None) }
}

/// Returns the axes of `args` that lack positions which a run needs, each as `[parameter number, axis number]`. The
/// list is empty if the run would be refused for another reason.
pub fn short_axes(executable: &Executable, args: &[Arg<'_>]) -> Vec<[usize; 2]> {
    let mut short = Vec::new();
    for (param, axes) in executable.requirements(args).unwrap_or_default().into_iter().enumerate() {
        for (axis, needed) in axes.into_iter().enumerate().filter(|(_, needed)| !needed.is_empty()) {
            if args[param].axis(axis).is_some_and(|has| needed.start < has.start || has.end < needed.end) {
                short.push([param, axis]);
            }
        }
    }
    short
}

/// Returns the error, if any, that a run on `args` would give before its first kernel. No kernel runs.
pub fn check_extents(executable: &Executable, args: &[Arg<'_>]) -> Result<()> {
    let (needed, options) = (executable.requirements(args)?, RunOptions::default());
    let mut call = Call::new(executable, args, &options, Mode::Cpu);
    for (param, axes) in needed.into_iter().enumerate() {
        axes.into_iter().enumerate().for_each(|(axis, range)| call.require(param, axis, range));
    }
    call.finish().map(drop)
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Executable");
        fields.field("signature", &self.signature).field("kernels", &self.kernels).finish_non_exhaustive()
    }
}
