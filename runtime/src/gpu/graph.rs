//! Replays the launches of a call as one CUDA graph.
//!
//! The host function runs in every call, so every argument is checked. A graph stands in for its launches only if they
//! equal the graph's word for word: it cannot be stale. It is built when the same launches come a second time, so
//! a call whose arguments always change never pays for one.

use super::launches::Launches;
use super::module::Module;
use super::stream::{OwnStream, Stream};
use super::sys::{self, CUgraph, CUgraphExec, CUresult, CUstreamCaptureMode};
use super::{check, lock};
use crate::memo::{Store, hash_of};
use crate::{Result, fork};
use std::sync::{Mutex, OnceLock};
use std::{env, ptr};

/// What a launch in a graph counts for. The driver does not tell, so this is far more than its parameters take.
const LAUNCH_BYTES: usize = 64 << 10;
/// The first driver with this form of `cuGraphAddKernelNode`.
const OLDEST_DRIVER: i32 = 12_000;

/// True unless `STENCIL_CUDA_GRAPHS` is 0.
pub(super) fn by_default() -> bool {
    static ENABLED: OnceLock<bool> = OnceLock::new();
    *fork::get_or_init(&ENABLED, || env::var_os("STENCIL_CUDA_GRAPHS").is_none_or(|value| value != "0"))
}

/// The recent calls of one module.
#[derive(Default)]
pub(super) struct Graphs(Mutex<Store<Recent>>);

struct Recent {
    /// Runs of one graph wait for each other, so streams do not share graphs.
    stream: Stream,
    launches: Launches,
    /// Set at the second call; to `None` if the driver would not build it.
    graph: Option<Option<Graph>>,
}

impl Graphs {
    /// Queues `launches` as a graph if they have been seen before, and tells whether it did.
    ///
    /// # Safety
    /// As for [`Module::launch`] of each, and `module` must be the same in every call.
    pub unsafe fn replay(&self, module: &Module, launches: &Launches, stream: Stream) -> Result<bool> {
        let mut recent = lock(&self.0);
        let hash = hash_of((stream, launches));
        let Some(call) = recent.find(hash).filter(|call| call.stream == stream && call.launches == *launches) else {
            let call = Recent { stream, launches: launches.clone(), graph: None };
            recent.insert(hash, call, |call| call.launches.len() * LAUNCH_BYTES);
            return Ok(false);
        };
        // Whatever is wrong with a launch shows when it is queued alone, under its kernel's name.
        let Some(graph) = call.graph.get_or_insert_with(|| Graph::build(module, launches)) else {
            return Ok(false);
        };
        // SAFETY: the handles are alive, the lock keeps other threads off the graph, and the caller vouches for it.
        check(unsafe { sys::cuGraphLaunch(graph.0, stream.raw()) }, "launch a graph of kernels").map(|()| true)
    }

    /// The module's context must be current.
    pub fn clear(&self) {
        *lock(&self.0) = Store::default();
    }
}

struct Graph(CUgraphExec);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Graph {}

impl Graph {
    fn build(module: &Module, launches: &Launches) -> Option<Self> {
        static HAS_NODES: OnceLock<bool> = OnceLock::new();
        if super::driver::version().ok()? < OLDEST_DRIVER {
            return None;
        }
        let has_nodes = *HAS_NODES.get_or_init(|| Nodes::new().err() != Some(CUresult::CUDA_ERROR_NOT_SUPPORTED));
        let nodes = if has_nodes { Nodes::chain(module, launches) } else { Nodes::captured(module, launches) }?;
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

/// A graph before it is made ready to run.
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

    /// Better than a capture, during which no other thread of the caller's could wait for the device.
    fn chain(module: &Module, launches: &Launches) -> Option<Self> {
        let nodes = Self::new().ok()?;
        let mut previous = None;
        for launch in launches.iter() {
            let ([[gx, gy, gz], [bx, by, bz]], mut pointers) = (launch.sizes(), launch.pointers());
            let params = sys::CUDA_KERNEL_NODE_PARAMS {
                func: module.function(launch.kernel),
                gridDimX: gx,
                gridDimY: gy,
                gridDimZ: gz,
                blockDimX: bx,
                blockDimY: by,
                blockDimZ: bz,
                sharedMemBytes: 0,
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

    /// For an emulated or virtual device that makes graphs by capture alone.
    fn captured(module: &Module, launches: &Launches) -> Option<Self> {
        let (stream, mut handle) = (OwnStream::new().ok()?, ptr::null_mut());
        // SAFETY: the stream is ours, a captured launch runs nothing, and the driver writes one handle.
        unsafe {
            succeeded(sys::cuStreamBeginCapture_v2(stream.raw(), CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED))?;
            let queued = launches.iter().try_for_each(|launch| module.queue(launch, *stream));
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
