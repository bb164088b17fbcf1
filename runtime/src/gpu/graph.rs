//! Replays the launches of a call as one CUDA graph.
//!
//! The host function runs in every call, so every argument is checked. A graph stands in for its launches only if they
//! equal the graph's word for word: it cannot be stale. It is built when the same launches come a second time, so
//! a call whose arguments always change never pays for one.

use super::launches::{KernelLaunch, Launches};
use super::stream::{OwnStream, Stream};
use super::sys::{self, CUfunction, CUgraph, CUgraphExec, CUresult, CUstreamCaptureMode};
use super::{check, lock};
use crate::memo::{BoundedCache, hash_of};
use crate::{Result, fork};
use std::sync::{Mutex, OnceLock};
use std::{env, ptr};

/// The memory that each launch in a graph is assumed to take, in bytes. The driver does not report it, so this is far
/// more than the launch's parameters take.
const LAUNCH_BYTES: usize = 64 << 10;
/// The first driver version that has `cuGraphAddKernelNode_v2`, CUDA 12.0.
const OLDEST_DRIVER: i32 = 12_000;

/// Tells whether calls use graphs by default, which they do unless `STENCIL_CUDA_GRAPHS` is 0.
pub(super) fn by_default() -> bool {
    static ENABLED: OnceLock<bool> = OnceLock::new();
    *fork::get_or_init(&ENABLED, || env::var_os("STENCIL_CUDA_GRAPHS").is_none_or(|value| value != "0"))
}

/// The kernels that launches name by their numbers.
pub(super) trait Kernels {
    fn function(&self, kernel: usize) -> CUfunction;

    /// Queues one launch on `stream`.
    ///
    /// # Safety
    /// The launch must have all of the kernel's parameters, and the kernel must only touch memory that it may.
    unsafe fn queue(&self, launch: KernelLaunch<'_>, stream: Stream) -> Result<()>;
}

/// The launches of recent calls, with the graphs that were built from them.
#[derive(Default)]
pub(super) struct Graphs(Mutex<BoundedCache<Recent>>);

struct Recent {
    /// The call's stream. Runs of one graph wait for each other, so streams do not share graphs.
    stream: Stream,
    launches: Launches,
    /// The graph, which is built at the second such call. It is `Some(None)` if the driver would not build it.
    graph: Option<Option<Graph>>,
}

impl Graphs {
    /// Queues `launches`, and tells whether it did so as a graph. It does if there are several and they have been seen
    /// before.
    ///
    /// # Safety
    /// Each launch must meet the conditions of [`Kernels::queue`], and a number must mean the same kernel in every call.
    pub unsafe fn queue(&self, kernels: &impl Kernels, launches: &Launches, stream: Stream) -> Result<bool> {
        // SAFETY: the caller vouches for the launches.
        unsafe {
            if launches.len() > 1 && self.replay(kernels, launches, stream)? {
                return Ok(true);
            }
            launches.iter().try_for_each(|launch| kernels.queue(launch, stream)).map(|()| false)
        }
    }

    /// # Safety
    /// As for [`Self::queue`].
    unsafe fn replay(&self, kernels: &impl Kernels, launches: &Launches, stream: Stream) -> Result<bool> {
        let mut recent = lock(&self.0);
        let hash = hash_of((stream, launches));
        let Some(call) = recent.find(hash).filter(|call| call.stream == stream && call.launches == *launches) else {
            let call = Recent { stream, launches: launches.clone(), graph: None };
            recent.insert(hash, call, |call| call.launches.len() * LAUNCH_BYTES);
            return Ok(false);
        };
        // If the graph cannot be built, the launches are queued one by one, and any error then names its kernel.
        let Some(graph) = call.graph.get_or_insert_with(|| Graph::build(kernels, launches)) else {
            return Ok(false);
        };
        // SAFETY: the handles are alive, the lock keeps other threads off the graph, and the caller vouches for it.
        check(unsafe { sys::cuGraphLaunch(graph.0, stream.raw()) }, "launch a graph of kernels").map(|()| true)
    }

    /// Drops all graphs. Their context must be current.
    pub fn clear(&self) {
        *lock(&self.0) = BoundedCache::default();
    }
}

struct Graph(CUgraphExec);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Graph {}

impl Graph {
    fn build(kernels: &impl Kernels, launches: &Launches) -> Option<Self> {
        static HAS_NODES: OnceLock<bool> = OnceLock::new();
        if super::driver::version().ok()? < OLDEST_DRIVER {
            return None;
        }
        let has_nodes = *HAS_NODES.get_or_init(|| Nodes::new().err() != Some(CUresult::CUDA_ERROR_NOT_SUPPORTED));
        let nodes = if has_nodes { Nodes::chain(kernels, launches) } else { Nodes::captured(kernels, launches) }?;
        let mut handle = ptr::null_mut();
        // SAFETY: the graph is alive, and the driver writes one handle.
        succeeded(unsafe { sys::cuGraphInstantiateWithFlags(&mut handle, nodes.0, 0) })?;
        Some(Self(handle))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again. The driver lets a queued run finish first.
        unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}

/// A graph that has not been instantiated yet.
struct Nodes(CUgraph);

impl Nodes {
    fn new() -> Result<Self, CUresult> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver writes one handle.
        match unsafe { sys::cuGraphCreate(&mut handle, 0) } {
            CUresult::CUDA_SUCCESS => Ok(Self(handle)),
            status => Err(status),
        }
    }

    /// Builds a graph node by node, each launch after the one before. This is preferred to stream capture, during which
    /// no other thread of the caller's could wait for the device.
    fn chain(kernels: &impl Kernels, launches: &Launches) -> Option<Self> {
        let nodes = Self::new().ok()?;
        let mut previous = None;
        for launch in launches.iter() {
            let ([[gx, gy, gz], [bx, by, bz]], mut pointers) = (launch.sizes(), launch.pointers());
            let params = sys::CUDA_KERNEL_NODE_PARAMS {
                func: kernels.function(launch.kernel),
                gridDimX: gx,
                gridDimY: gy,
                gridDimZ: gz,
                blockDimX: bx,
                blockDimY: by,
                blockDimZ: bz,
                sharedMemBytes: launch.shared_bytes,
                kernelParams: pointers.as_mut_ptr(),
                extra: ptr::null_mut(),
                kern: ptr::null_mut(),
                ctx: ptr::null_mut(),
            };
            let (mut node, after) = (ptr::null_mut(), previous.as_ref().map_or(ptr::null(), ptr::from_ref));
            // SAFETY: `after` is null or one node of this graph, and the driver copies the parameters.
            succeeded(unsafe {
                sys::cuGraphAddKernelNode_v2(&mut node, nodes.0, after, previous.is_some().into(), &params)
            })?;
            previous = Some(node);
        }
        Some(nodes)
    }

    /// Builds a graph by stream capture, for an emulated or virtual device that supports no other way.
    fn captured(kernels: &impl Kernels, launches: &Launches) -> Option<Self> {
        let (stream, mut handle) = (OwnStream::new().ok()?, ptr::null_mut());
        // SAFETY: the stream is ours, a captured launch runs nothing, and the driver writes one handle.
        unsafe {
            succeeded(sys::cuStreamBeginCapture_v2(stream.raw(), CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED))?;
            let queued = launches.iter().try_for_each(|launch| kernels.queue(launch, *stream));
            succeeded(sys::cuStreamEndCapture(stream.raw(), &mut handle))?;
            Some(Self(handle)).filter(|_| queued.is_ok())
        }
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        unsafe { sys::cuGraphDestroy(self.0) };
    }
}

fn succeeded(status: CUresult) -> Option<()> {
    (status == CUresult::CUDA_SUCCESS).then_some(())
}
