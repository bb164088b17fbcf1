//! The part of a call that is specific to GPUs: its stream, workspace, staged fields and kernel launches.

use super::capture::Capture;
use super::graph::Kernels;
use super::launches::{KernelLaunch, Launches};
use super::module::Module;
use super::staging::Staging;
use super::workspace::Workspace;
use super::{Batch, Device, DeviceBuffer, Ptx, Stopwatch, Stream, graph};
use crate::{Arg, Error, FieldView, KernelInfo, Param, Result, RunOptions, RunReport, Table};
use std::sync::Arc;

pub(crate) struct GpuCall<'a> {
    device: Device,
    stream: Stream,
    module: Arc<Module>,
    args: &'a [Arg<'a>],
    staging: Staging,
    begun: bool,
    workspace: Option<Workspace>,
    queue: Queue,
    capture: Option<Capture>,
    /// The batch that takes the deferred launches, if the call is one of several.
    batch: Option<Arc<Batch>>,
}

/// How a call's kernel launches reach the stream.
enum Queue {
    /// Each launch is queued at once.
    Direct,
    /// Each launch is queued between two timing events, which are kept here with its kernel's number.
    Timed(Vec<(usize, Stopwatch)>),
    /// The launches are collected, so that they can be queued together as a CUDA graph.
    Deferred(Launches),
}

impl<'a> GpuCall<'a> {
    /// Starts a call. The context of `device` must be current until the call is dropped.
    pub fn new(
        device: Device,
        ptx: &Ptx,
        kernels: &[KernelInfo],
        args: &'a [Arg<'a>],
        options: &RunOptions,
    ) -> Result<Self> {
        let capture = Capture::of(options.stream)?;
        let is_staged = Staging::is_needed(args);
        let queue = match (&capture, options.time_kernels, is_staged) {
            (Some(_), true, _) => return Err(Error::Captured("time its kernels")),
            (Some(_), _, true) => return Err(Error::Captured("copy fields from the host")),
            (None, true, _) => Queue::Timed(Vec::new()),
            (None, _, false) if options.graphs.unwrap_or_else(graph::by_default) => {
                Queue::Deferred(Launches::default())
            }
            _ => Queue::Direct,
        };
        let joins = |batch: &Arc<Batch>| matches!(queue, Queue::Deferred(_)) && batch.is_on(device, options.stream);
        let batch = options.batch.clone().filter(joins);
        options.batch.iter().filter(|_| batch.is_none()).try_for_each(|earlier| earlier.flush())?;
        Ok(Self {
            device,
            stream: options.stream,
            module: ptx.module(device, kernels.iter().map(|kernel| kernel.name.as_str()))?,
            args,
            staging: Staging::new(device, args)?,
            begun: false,
            workspace: None,
            queue,
            capture,
            batch,
        })
    }

    pub fn origin(&self, view: &FieldView<'_>) -> u64 {
        self.staging.origin(view)
    }

    pub fn device(&self) -> Device {
        self.device
    }

    /// Queues the deferred launches and returns the stream, for work that the host will wait for. Fails if the stream
    /// is being captured.
    pub fn flush_for_host(&mut self) -> Result<Stream> {
        self.capture.as_ref().map_or(Ok(()), |_| Err(Error::Captured("exchange halos")))?;
        self.flush().map(|()| self.stream)
    }

    /// Returns the address of `buffer`. If the call is being captured or is in a batch, this also keeps the buffer alive,
    /// since the kernels are queued after the call.
    pub fn address_of(&self, buffer: Arc<DeviceBuffer>) -> u64 {
        self.capture.iter().for_each(|_| self.module.keep(Arc::clone(&buffer)));
        self.batch.iter().for_each(|batch| batch.keep(Arc::clone(&buffer)));
        buffer.address()
    }

    pub fn table_address(&self, table: &Table) -> Result<u64> {
        table.device_address(self.device)
    }

    /// Queues the staged copies, and returns the address of a workspace unless `bytes` is zero.
    pub fn begin(&mut self, bytes: usize) -> Result<Option<u64>> {
        let address = (bytes > 0).then(|| self.take_workspace(bytes)).transpose()?;
        // SAFETY: the staging is dropped with this call, which borrows the arguments.
        unsafe { self.staging.upload(self.stream) }?;
        self.begun = true;
        Ok(address)
    }

    fn take_workspace(&mut self, bytes: usize) -> Result<u64> {
        if let Some(batch) = &self.batch {
            return batch.workspace(bytes);
        }
        let Some(capture) = &self.capture else {
            let workspace = self.device.workspaces().take(self.device, bytes, self.stream)?;
            return Ok(self.workspace.insert(workspace).address());
        };
        let workspace = capture.workspace(self.device, bytes)?;
        self.module.keep(Arc::clone(&workspace));
        Ok(workspace.address())
    }

    /// Queues a kernel, or defers it until the next [`flush`](Self::flush).
    ///
    /// # Safety
    /// The launch must have all of the kernel's parameters, and the kernel must stay within the call's memory.
    pub unsafe fn launch(&mut self, launch: KernelLaunch<'_>) -> Result<()> {
        self.module.allow_shared(launch.kernel, launch.shared_bytes)?;
        // SAFETY: the caller vouches for the kernel and its parameters.
        let queue = || unsafe { self.module.queue(launch, self.stream) };
        match &mut self.queue {
            Queue::Direct => queue()?,
            Queue::Timed(timings) => timings.push((launch.kernel, Stopwatch::around(self.stream, queue)?)),
            Queue::Deferred(launches) => launches.push(launch),
        }
        Ok(())
    }

    /// Queues the deferred launches, after those of the earlier calls in a batch.
    fn flush(&mut self) -> Result<()> {
        self.hand_over()?;
        self.batch.as_ref().map_or(Ok(()), |batch| batch.flush())
    }

    /// Passes the deferred launches on to the batch or to the stream, and tells whether they were queued as a graph.
    fn hand_over(&mut self) -> Result<bool> {
        let Queue::Deferred(launches) = &mut self.queue else { return Ok(false) };
        let launches = std::mem::take(launches);
        // SAFETY: the callers of `launch` vouched for each, and the call's memory is still borrowed.
        unsafe {
            let Some(batch) = &self.batch else { return self.module.queue_all(&launches, self.stream) };
            batch.add(&self.module, &launches);
        }
        Ok(false)
    }

    /// Queues the launches of a loop's latest iteration, as a graph if they repeat, and returns the loop's condition. A
    /// `condition` of zero means that the loop has none, and gives true.
    ///
    /// # Safety
    /// `condition` must be zero or in the workspace.
    pub unsafe fn next_iteration(&mut self, condition: u64) -> Result<bool> {
        self.flush()?;
        match self.capture {
            _ if condition == 0 => Ok(true),
            Some(_) => Err(Error::Captured("test a loop's condition")),
            // SAFETY: the caller vouches for the address.
            None => Ok(unsafe { super::memory::read_bytes(condition, self.stream) }? != [0]),
        }
    }

    /// Waits for the kernels so far, and reads a word that they have written.
    ///
    /// # Safety
    /// `address` must be in the workspace.
    pub unsafe fn fetch(&mut self, address: u64) -> Result<i64> {
        self.capture.as_ref().map_or(Ok(()), |_| Err(Error::Captured("check its reads outside a field")))?;
        self.flush()?;
        // SAFETY: the caller vouches for the address.
        unsafe { super::memory::read_bytes(address, self.stream) }.map(i64::from_ne_bytes)
    }

    /// Ends a call that had no error: queues what is left, reads the timings and copies staged outputs back.
    pub fn finish(&mut self, params: &[Param], report: &mut RunReport) -> Result<()> {
        report.as_graph = self.hand_over()?;
        let timings = if let Queue::Timed(timings) = &self.queue { &timings[..] } else { &[] };
        for (kernel, stopwatch) in timings {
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
        // A kernel's failure must be noticed before the first output on the host changes.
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
