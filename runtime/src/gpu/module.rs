//! Loading PTX and launching its kernels.

use super::graph::{Graphs, Kernels};
use super::launches::{KernelLaunch, Launches};
use super::sys::{self, CUfunction, CUfunction_attribute, CUjit_option, CUmodule, CUresult};
use super::{Device, DeviceBuffer, PerDevice, Stream, check, describe, driver, lock};
use crate::{Error, Result};
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// The bytes of shared memory that a block may have unless its kernel has opted in to more.
const USUAL_SHARED_BYTES: u32 = 48 << 10;

/// PTX text, and its modules in the contexts where it has run.
pub(crate) struct Ptx {
    text: String,
    modules: PerDevice<Module>,
}

impl Ptx {
    pub fn new(text: String) -> Self {
        Self { text, modules: PerDevice::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns the module for `device`, whose context is current. `kernels` must be the same in every call.
    pub fn module<'a>(&self, device: Device, kernels: impl Iterator<Item = &'a str>) -> Result<Arc<Module>> {
        self.modules.get(device, || {
            let mut module = Module::load(device, &self.text)?;
            module.kernels = kernels.map(|name| module.find(name)).collect::<Result<_>>()?;
            Ok(module)
        })
    }
}

pub(crate) struct Module {
    device: Device,
    handle: CUmodule,
    kernels: Vec<Kernel>,
    graphs: Graphs,
    /// The buffers that calls used while they were captured into the caller's graphs, which may run at any later time.
    captured: Mutex<Vec<Arc<DeviceBuffer>>>,
}

struct Kernel {
    name: String,
    function: CUfunction,
    /// Whether the kernel has opted in to all the shared memory that the device gives a block.
    has_opted_in: AtomicBool,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Module {}
// SAFETY: the driver synchronises concurrent uses of its handles, and our own mutable state is atomic or locked.
unsafe impl Sync for Module {}

impl Module {
    fn load(device: Device, ptx: &str) -> Result<Self> {
        let failure = |reason| Error::Cuda { action: "load the program's PTX", reason };
        let text = CString::new(ptx.trim_end_matches('\0')).map_err(|error| failure(error.to_string()))?;
        let mut log = [0u8; 4096];
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let mut handle = ptr::null_mut();
        // SAFETY: the text is a C string, and the options give the log's address and size.
        let status = unsafe {
            sys::cuModuleLoadDataEx(&mut handle, text.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        };
        match status {
            CUresult::CUDA_SUCCESS => {
                let (kernels, graphs, captured) = Default::default();
                Ok(Self { device, handle, kernels, graphs, captured })
            }
            CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => Err(driver::too_old(driver::version()?, version_of(ptx))),
            _ => {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                Err(failure(format!("{} on {}\n{log}", describe(status), device.name()).trim_end().to_owned()))
            }
        }
    }

    fn find(&self, name: &str) -> Result<Kernel> {
        let failure = |reason| Error::Cuda { action: "find a kernel", reason: format!("`{name}`: {reason}") };
        let symbol = CString::new(name).map_err(|error| failure(error.to_string()))?;
        let mut function = ptr::null_mut();
        // SAFETY: the module is loaded, the name is a C string, and the driver writes one handle.
        match unsafe { sys::cuModuleGetFunction(&mut function, self.handle, symbol.as_ptr()) } {
            CUresult::CUDA_SUCCESS => Ok(Kernel { name: name.to_owned(), function, has_opted_in: false.into() }),
            status => Err(failure(describe(status))),
        }
    }

    /// Lets a kernel be launched with `bytes` of dynamic shared memory, if the device has that much. The kernel's limit
    /// is raised to the device's, and never lowered, so that concurrent calls and earlier graphs stay valid.
    pub(super) fn allow_shared(&self, kernel: usize, bytes: u32) -> Result<()> {
        let Kernel { function, has_opted_in, .. } = &self.kernels[kernel];
        if bytes > USUAL_SHARED_BYTES && !has_opted_in.load(Ordering::Acquire) {
            let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function belongs to this module, which is loaded.
            let status = unsafe { sys::cuFuncSetAttribute(*function, limit, self.device.shared_bytes(1) as i32) };
            check(status, "give a kernel more shared memory")?;
            has_opted_in.store(true, Ordering::Release);
        }
        Ok(())
    }

    /// Queues kernel number `kernel` on `stream`, with no dynamic shared memory.
    ///
    /// # Safety
    /// `params` must be all of the kernel's parameters, and the kernel must only touch memory that it may.
    pub unsafe fn launch(
        &self,
        kernel: usize,
        grid: [i64; 3],
        block: [i64; 3],
        params: &[u64],
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the launch.
        unsafe { self.queue(KernelLaunch { kernel, grid, block, shared_bytes: 0, params }, stream) }
    }

    /// Queues `launches`, and tells whether it did so as a graph.
    ///
    /// # Safety
    /// Each launch must meet the conditions of [`launch`](Self::launch).
    pub(super) unsafe fn queue_all(&self, launches: &Launches, stream: Stream) -> Result<bool> {
        // SAFETY: the graphs are this module's, and the caller vouches for the launches.
        unsafe { self.graphs.queue(self, launches, stream) }
    }

    /// Keeps a buffer of a captured call alive for as long as this module.
    pub(super) fn keep(&self, workspace: Arc<DeviceBuffer>) {
        let mut captured = lock(&self.captured);
        if !captured.iter().any(|kept| Arc::ptr_eq(kept, &workspace)) {
            captured.push(workspace);
        }
    }
}

impl Kernels for Module {
    fn function(&self, kernel: usize) -> CUfunction {
        self.kernels[kernel].function
    }

    unsafe fn queue(&self, launch: KernelLaunch<'_>, stream: Stream) -> Result<()> {
        let KernelLaunch { kernel, grid, block, shared_bytes, .. } = launch;
        let Kernel { name, function, .. } = &self.kernels[kernel];
        let ([[gx, gy, gz], [bx, by, bz]], mut pointers) = (launch.sizes(), launch.pointers());
        // SAFETY: the caller vouches for the kernel; the driver copies the parameters before it returns.
        let status = unsafe {
            let (params, extra) = (pointers.as_mut_ptr(), ptr::null_mut());
            sys::cuLaunchKernel(*function, gx, gy, gz, bx, by, bz, shared_bytes, stream.raw(), params, extra)
        };
        if status == CUresult::CUDA_SUCCESS {
            return Ok(());
        }
        let reason = format!("`{name}` on {grid:?} blocks of {block:?} threads: {}", describe(status));
        Err(Error::Cuda { action: "launch a kernel", reason })
    }
}

fn version_of(ptx: &str) -> &str {
    ptx.lines().find_map(|line| line.trim().strip_prefix(".version")).map_or("unknown", str::trim)
}

impl Drop for Module {
    fn drop(&mut self) {
        self.device.release(|| {
            self.graphs.clear();
            // SAFETY: the module is ours, and not used again.
            unsafe { sys::cuModuleUnload(self.handle) }
        });
    }
}

#[test]
fn an_old_driver_is_named_with_both_versions() {
    assert_eq!(
        driver::too_old(11_080, version_of("// text\n.version 8.7\n.target sm_90\n")).to_string(),
        "the CUDA driver (CUDA 11.8) is too old for this program's PTX (version 8.7); update the driver"
    );
}
