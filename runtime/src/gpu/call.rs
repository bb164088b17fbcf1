//! The GPU's side of one call.

use super::module::Module;
use super::staging::Staging;
use super::workspace::Workspace;
use super::{Device, Ptx, Stopwatch, Stream};
use crate::{Arg, FieldView, KernelInfo, Param, Result, RunOptions, RunReport, Table};
use std::sync::Arc;

pub(crate) struct GpuCall<'a> {
    device: Device,
    stream: Stream,
    module: Arc<Module>,
    args: &'a [Arg<'a>],
    staging: Staging,
    begun: bool,
    workspace: Option<Workspace>,
    /// Each launch and its kernel's number, if kernels are timed.
    timings: Option<Vec<(usize, Stopwatch)>>,
}

impl<'a> GpuCall<'a> {
    pub fn new(ptx: &Ptx, kernels: &[KernelInfo], args: &'a [Arg<'a>], options: &RunOptions) -> Result<Self> {
        let device = Device::current()?;
        Ok(Self {
            device,
            stream: options.stream,
            module: ptx.module(device, kernels.iter().map(|kernel| kernel.name.as_str()))?,
            args,
            staging: Staging::new(device, args)?,
            begun: false,
            workspace: None,
            timings: options.time_kernels.then(Vec::new),
        })
    }

    pub fn origin(&self, view: &FieldView<'_>) -> u64 {
        self.staging.origin(view)
    }

    pub fn table_address(&self, table: &Table) -> Result<u64> {
        table.device_address(self.device, self.stream)
    }

    /// Queues the staged copies, and returns the address of a workspace unless `bytes` is zero.
    pub fn begin(&mut self, bytes: usize) -> Result<Option<u64>> {
        if bytes > 0 {
            self.workspace = Some(self.device.workspaces().take(self.device, bytes, self.stream)?);
        }
        // SAFETY: the staging is dropped with this call, which borrows the arguments.
        unsafe { self.staging.upload(self.stream) }?;
        self.begun = true;
        Ok(self.workspace.as_ref().map(Workspace::address))
    }

    /// # Safety
    /// `params` must be all of the kernel's parameters, and the kernel must stay within the call's memory.
    pub unsafe fn launch(&mut self, kernel: usize, grid: [i64; 3], block: [i64; 3], params: &[u64]) -> Result<()> {
        // SAFETY: the caller vouches for the kernel and its parameters.
        let queue = || unsafe { self.module.launch(kernel, grid, block, params, self.stream) };
        match &mut self.timings {
            Some(timings) => timings.push((kernel, Stopwatch::around(self.stream, queue)?)),
            None => queue()?,
        }
        Ok(())
    }

    /// Ends a call that had no error: reads the timings and copies staged outputs back.
    pub fn finish(&self, params: &[Param], report: &mut RunReport) -> Result<()> {
        for (kernel, stopwatch) in self.timings.iter().flatten() {
            let Some(seconds) = stopwatch.seconds()? else {
                report.kernel_seconds.clear();
                self.stream.synchronize()?;
                break;
            };
            report.kernel_seconds[*kernel] += seconds;
        }
        if !self.begun || self.staging.is_empty() {
            return Ok(());
        }
        // A fault in a kernel must show before the first output changes.
        self.stream.synchronize()?;
        params.iter().zip(self.args).try_for_each(|(param, arg)| match arg {
            // SAFETY: the signature's check found each output writable and free of overlap with itself.
            Arg::Field(view) if param.is_written() => unsafe { self.staging.download(view, self.stream) },
            _ => Ok(()),
        })
    }
}

impl Drop for GpuCall<'_> {
    fn drop(&mut self) {
        if let Some(workspace) = self.workspace.take() {
            self.device.workspaces().put(workspace);
        }
    }
}
