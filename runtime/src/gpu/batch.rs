//! Collects the kernels of consecutive calls, and queues them as one CUDA graph.
//!
//! Each call still checks its arguments and lists its launches, so the graph cannot be stale. A call that has to wait
//! for the device, as for a loop's condition, ends one graph and starts the next.

use super::capture::Capture;
use super::graph::{self, Graphs, Kernels};
use super::launches::{KernelLaunch, Launches};
use super::module::Module;
use super::sys::{CUfunction, CUresult};
use super::workspace::Workspace;
use super::{Device, DeviceBuffer, PerDevice, Stream, lock};
use crate::{Error, Result, RunOptions};
use std::sync::{Arc, Mutex};
use std::{fmt, mem};

/// The graphs of one sequence of calls. They keep the code of those calls loaded.
#[derive(Default)]
pub struct BatchGraphs(PerDevice<OnDevice>);

struct OnDevice {
    device: Device,
    graphs: Graphs,
    kernels: Mutex<AllKernels>,
}

/// The kernels of several modules, in one numbering.
#[derive(Default)]
struct AllKernels(Vec<(Arc<Module>, usize)>);

/// The calls that have been made on one stream, and whose kernels are not queued yet.
pub(crate) struct Batch {
    known: Arc<OnDevice>,
    stream: Stream,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    launches: Launches,
    /// The workspaces of the calls, in order of size. The pool could free one, so it gets them back only at the end.
    workspaces: Vec<Workspace>,
    /// The plans that the launches read, which their tables could evict.
    buffers: Vec<Arc<DeviceBuffer>>,
    graphs_queued: usize,
}

impl BatchGraphs {
    /// Runs `calls`, whose GPU calls queue their kernels together if they use the options that it is given. Returns the
    /// number of graphs that were queued.
    ///
    /// # Safety
    /// The arguments of the calls must live until this returns, and nothing but those calls may touch them meanwhile.
    /// The options that `calls` is given must not be used afterwards.
    pub unsafe fn together<E: From<Error>>(
        &self,
        options: &RunOptions,
        calls: impl FnOnce(&RunOptions) -> Result<(), E>,
    ) -> Result<usize, E> {
        let device = options.device_or_current()?;
        let is_captured = device.scope(|| Ok(Capture::of(options.stream)?.is_some()))?;
        if is_captured || options.staged || !options.graphs.unwrap_or_else(graph::by_default) {
            return calls(options).map(|()| 0);
        }
        let known =
            self.0.get(device, || Ok(OnDevice { device, graphs: Graphs::default(), kernels: Mutex::default() }))?;
        let batch = Arc::new(Batch { known, stream: options.stream, pending: Mutex::default() });
        // The calls before one that fails still take effect.
        let outcome = calls(&RunOptions { batch: Some(Arc::clone(&batch)), ..options.clone() });
        let queued = device.scope(|| batch.finish());
        outcome.and(Ok(queued?))
    }
}

impl Batch {
    /// Tells whether a call on this device and stream can join the batch.
    pub(super) fn is_on(&self, device: Device, stream: Stream) -> bool {
        (self.known.device.ordinal(), self.stream) == (device.ordinal(), stream)
    }

    /// Returns the address of a workspace of at least `bytes` bytes. The calls run in order, so they can share it.
    pub(super) fn workspace(&self, bytes: usize) -> Result<u64> {
        let (device, workspaces) = (self.known.device, &mut lock(&self.pending).workspaces);
        if workspaces.last().is_none_or(|largest| largest.len() < bytes) {
            workspaces.push(device.workspaces().take(device, bytes, self.stream)?);
        }
        Ok(workspaces.last().map_or(0, Workspace::address))
    }

    pub(super) fn keep(&self, buffer: Arc<DeviceBuffer>) {
        lock(&self.pending).buffers.push(buffer);
    }

    /// Adds the launches of one call.
    ///
    /// # Safety
    /// Each launch must meet the conditions of [`Module::launch`].
    pub(super) unsafe fn add(&self, module: &Arc<Module>, launches: &Launches) {
        let (mut kernels, mut pending) = (lock(&self.known.kernels), lock(&self.pending));
        for launch in launches.iter() {
            pending.launches.push(KernelLaunch { kernel: kernels.number(module, launch.kernel), ..launch });
        }
    }

    /// Queues the launches so far. The device's context must be current.
    pub(super) fn flush(&self) -> Result<()> {
        let (kernels, mut pending) = (lock(&self.known.kernels), lock(&self.pending));
        let launches = mem::take(&mut pending.launches);
        // SAFETY: the callers of `add` vouched for each launch, and the caller of `together` for their memory.
        let is_graph = unsafe { self.known.graphs.queue(&*kernels, &launches, self.stream) }?;
        pending.graphs_queued += usize::from(is_graph);
        Ok(())
    }

    fn finish(&self) -> Result<usize> {
        let flushed = self.flush();
        let pending = mem::take(&mut *lock(&self.pending));
        pending.workspaces.into_iter().for_each(|workspace| self.known.device.workspaces().put(workspace));
        flushed.map(|()| pending.graphs_queued)
    }
}

impl AllKernels {
    fn number(&mut self, module: &Arc<Module>, kernel: usize) -> usize {
        self.0.iter().position(|known| Arc::ptr_eq(&known.0, module) && known.1 == kernel).unwrap_or_else(|| {
            self.0.push((Arc::clone(module), kernel));
            self.0.len() - 1
        })
    }
}

impl Kernels for AllKernels {
    fn function(&self, kernel: usize) -> CUfunction {
        let (module, kernel) = &self.0[kernel];
        module.function(*kernel)
    }

    unsafe fn queue(&self, launch: KernelLaunch<'_>, stream: Stream) -> Result<()> {
        let (module, kernel) = &self.0[launch.kernel];
        // SAFETY: the caller vouches for the launch.
        unsafe { module.queue(KernelLaunch { kernel: *kernel, ..launch }, stream) }
    }
}

impl Drop for OnDevice {
    fn drop(&mut self) {
        self.device.release(|| {
            self.graphs.clear();
            CUresult::CUDA_SUCCESS
        });
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("stream", &self.stream).finish_non_exhaustive()
    }
}
