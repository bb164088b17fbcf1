//! Finding the driver, and devices, contexts and streams.

use super::workspace::Workspaces;
use super::{check, describe, lock};
use crate::{Error, Result};
use cudarc::driver::sys::{self, CUcontext, CUdevice, CUdevice_attribute, CUresult, CUstream};
use std::sync::{Arc, Mutex, OnceLock};
use std::{ffi::CStr, fmt, ptr};

/// A CUDA stream. The default is the legacy default stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stream(usize);

impl Stream {
    /// The stream with this `CUstream` or `cudaStream_t` handle.
    ///
    /// # Safety
    /// Whenever the stream is used, the handle must be a live stream of the current context, or one of CUDA's
    /// constants for the default streams.
    pub const unsafe fn from_raw(handle: usize) -> Self {
        Self(handle)
    }

    pub(super) fn raw(self) -> CUstream {
        self.0 as CUstream
    }

    pub(super) fn synchronize(self) -> Result<()> {
        // SAFETY: the handle is valid, by `from_raw`; streams are only used once a device is open.
        check(unsafe { sys::cuStreamSynchronize(self.raw()) }, "finish the work on a stream")
    }
}

/// A GPU, through one CUDA context. The context must not be destroyed or reset while this library is in use.
#[derive(Clone, Copy)]
pub struct Device(&'static Context);

struct Context {
    handle: usize,
    name: String,
    compute_capability: (u32, u32),
    multiprocessors: u32,
    cache_bytes: usize,
    workspaces: Workspaces,
}

/// Loads and starts the driver. No other driver call may come first: cudarc panics if the library is missing.
fn start_driver() -> Result<()> {
    static STARTED: OnceLock<Result<(), String>> = OnceLock::new();
    let started = STARTED.get_or_init(|| {
        // SAFETY: this only opens NVIDIA's library.
        if !unsafe { sys::is_culib_present() } {
            return Err("the NVIDIA driver (libcuda.so.1) was not found".to_owned());
        }
        // SAFETY: the library is there.
        match unsafe { sys::cuInit(0) } {
            CUresult::CUDA_SUCCESS => Ok(()),
            status => Err(format!("the NVIDIA driver did not start: {}", describe(status))),
        }
    });
    started.clone().map_err(Error::NoGpu)
}

impl Device {
    /// The device of this thread's current context, which CuPy or the CUDA runtime may have set. If there is
    /// none, this selects device 0.
    pub fn current() -> Result<Self> {
        start_driver()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the driver is started, and writes one handle.
        check(unsafe { sys::cuCtxGetCurrent(&mut handle) }, "find the current context")?;
        if handle.is_null() { Self::select(0) } else { Self::of_current(handle) }
    }

    /// Makes the primary context of device number `ordinal` current on this thread, as `cudaSetDevice` does.
    pub fn select(ordinal: usize) -> Result<Self> {
        start_driver()?;
        let (mut count, mut device, mut handle) = (0, 0, ptr::null_mut());
        // SAFETY: the driver is started, and each call writes one value. The context is retained for good.
        unsafe {
            check(sys::cuDeviceGetCount(&mut count), "count the devices")?;
            if ordinal >= count as usize {
                return Err(Error::NoGpu(format!("device {ordinal} was asked for, but there are {count}")));
            }
            check(sys::cuDeviceGet(&mut device, ordinal as i32), "find the device")?;
            check(sys::cuDevicePrimaryCtxRetain(&mut handle, device), "open the device")?;
            check(sys::cuCtxSetCurrent(handle), "select the device")?;
        }
        Self::of_current(handle)
    }

    fn of_current(handle: CUcontext) -> Result<Self> {
        static KNOWN: Mutex<Vec<Device>> = Mutex::new(Vec::new());
        let mut known = lock(&KNOWN);
        if let Some(device) = known.iter().find(|device| device.0.handle == handle as usize) {
            return Ok(*device);
        }
        let device = Self(Box::leak(Box::new(Context::query(handle)?)));
        known.push(device);
        Ok(device)
    }

    /// The product name.
    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// The major and minor version: (9, 0) is `sm_90`.
    pub fn compute_capability(self) -> (u32, u32) {
        self.0.compute_capability
    }

    /// The number of streaming multiprocessors.
    pub fn multiprocessors(self) -> u32 {
        self.0.multiprocessors
    }

    /// The size of the level 2 cache.
    pub fn cache_bytes(self) -> usize {
        self.0.cache_bytes
    }

    /// Waits for all queued work, and reports a fault in any of it.
    pub fn synchronize(self) -> Result<()> {
        // SAFETY: the context is current.
        self.scope(|| check(unsafe { sys::cuCtxSynchronize() }, "finish the queued work"))
    }

    /// Runs `work` with this context current, on any thread.
    pub(crate) fn scope<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context is alive.
        check(unsafe { sys::cuCtxPushCurrent_v2(self.0.handle as CUcontext) }, "enter the context")?;
        let result = work();
        // SAFETY: this undoes the push above.
        unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        result
    }

    /// Frees something once no queued kernel can be using it. A failure leaves nothing to be done.
    pub(super) fn release(self, free: impl FnOnce() -> CUresult) {
        _ = self.synchronize();
        _ = self.scope(|| Ok(free()));
    }

    pub(super) fn workspaces(self) -> &'static Workspaces {
        &self.0.workspaces
    }
}

impl Context {
    fn query(handle: CUcontext) -> Result<Self> {
        use CUdevice_attribute::*;
        let mut device: CUdevice = 0;
        let mut name = [0u8; 256];
        // SAFETY: the context is current, and the driver is told the buffer's size.
        unsafe {
            check(sys::cuCtxGetDevice(&mut device), "find the context's device")?;
            check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device), "name the device")?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the device exists, and the driver writes one integer.
            check(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device) }, "query the device")?;
            Ok::<_, Error>(value as u32)
        };
        Ok(Self {
            handle: handle as usize,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            compute_capability: (
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            cache_bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
            workspaces: Workspaces::default(),
        })
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.0.handle == other.0.handle
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

/// A value that is made once for each context that needs it.
pub(crate) struct PerDevice<T>(Mutex<Vec<(Device, Arc<T>)>>);

impl<T> Default for PerDevice<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> PerDevice<T> {
    pub fn get(&self, device: Device, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut values = lock(&self.0);
        if let Some((_, value)) = values.iter().find(|(owner, _)| *owner == device) {
            return Ok(Arc::clone(value));
        }
        let value = Arc::new(make()?);
        values.push((device, Arc::clone(&value)));
        Ok(value)
    }
}
