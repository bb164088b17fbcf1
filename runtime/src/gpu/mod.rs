//! Running on a GPU through the CUDA driver, which is loaded when it is first needed.

mod batch;
mod call;
mod capture;
mod device;
mod driver;
mod event;
mod graph;
mod launches;
mod memory;
mod module;
mod ordering;
mod pack;
mod snapshot;
mod staging;
mod stream;
mod sys;
mod workspace;

pub(crate) use batch::Batch;
pub use batch::BatchGraphs;
pub(crate) use call::GpuCall;
pub use device::Device;
pub(crate) use device::PerDevice;
pub(crate) use event::Stopwatch;
pub(crate) use launches::KernelLaunch;
pub use memory::DeviceField;
pub(crate) use memory::{DeviceBuffer, read_foreign};
pub(crate) use module::Ptx;
pub(crate) use pack::DeviceMessages;
pub(crate) use snapshot::DeviceSnapshot;
pub use stream::Stream;
pub(crate) use workspace::DeviceCopy;

use crate::fork::lock;
use crate::{Error, Result};
use std::ffi::CStr;
use sys::CUresult;

/// Turns the driver's status into a result. `action` completes the message "CUDA failed to ...".
fn check(status: CUresult, action: &'static str) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(Error::Cuda { action, reason: describe(status) }) }
}

#[cold]
fn describe(status: CUresult) -> String {
    let mut text = std::ptr::null();
    // SAFETY: the driver returned the status, so it is loaded; it sets `text` to null or to a static C string.
    let text = unsafe {
        sys::cuGetErrorString(status, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    format!("{} (error {})", text.to_string_lossy(), status as u32)
}
