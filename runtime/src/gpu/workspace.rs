//! Pooled device memory for temporaries.
//!
//! A call gives its workspace back while its kernels are still queued. An event marks where they end, and the
//! next user's stream waits for it, so the host never does.

use super::event::Event;
use super::sys;
use super::{Device, DeviceBuffer, Stream, check, lock};
use crate::{Result, RunOptions};
use std::ops::Range;
use std::sync::Mutex;

#[derive(Default)]
pub(super) struct Workspaces(Mutex<Vec<Workspace>>);

pub(super) struct Workspace {
    buffer: DeviceBuffer,
    last_stream: Stream,
    last_use: Event,
}

impl Workspace {
    pub fn address(&self) -> u64 {
        self.buffer.address()
    }

    pub fn len(&self) -> usize {
        self.buffer.len()
    }
}

impl Workspaces {
    /// Returns a workspace of at least `bytes` bytes for work on `stream`. A workspace that another stream is still
    /// using is left alone, so that streams do not wait for each other.
    pub fn take(&self, device: Device, bytes: usize, stream: Stream) -> Result<Workspace> {
        let found = {
            let mut idle = lock(&self.0);
            let own = idle.iter().rposition(|workspace| workspace.last_stream == stream);
            own.or_else(|| idle.iter().position(|workspace| workspace.last_use.has_passed())).map(|at| idle.remove(at))
        };
        if let Some(workspace) = found.filter(|workspace| workspace.buffer.len() >= bytes) {
            workspace.last_use.make_wait(stream)?;
            return Ok(Workspace { last_stream: stream, ..workspace });
        }
        Ok(Workspace { buffer: DeviceBuffer::new(device, bytes)?, last_stream: stream, last_use: Event::untimed()? })
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    pub fn put(&self, workspace: Workspace) {
        if workspace.last_use.record(workspace.last_stream).is_ok() {
            lock(&self.0).push(workspace);
        }
    }
}

/// Some of the caller's device memory, copied into a workspace.
pub(crate) struct DeviceCopy(Device, Option<Workspace>);

impl DeviceCopy {
    /// Queues a copy of each address range in `spans` to its offset in a new workspace of `size` bytes.
    ///
    /// # Safety
    /// The spans must be readable on the device of `options`, and at their offsets fit into `size` bytes.
    pub unsafe fn new(spans: &[(Range<u64>, u64)], size: usize, options: &RunOptions) -> Result<Self> {
        let device = options.device_or_current()?;
        device.scope(|| {
            let copy = Self(device, Some(device.workspaces().take(device, size, options.stream)?));
            for (span, offset) in spans {
                let (target, len) = (copy.address() + offset, (span.end - span.start) as usize);
                // SAFETY: the caller vouches for both ranges.
                let status = unsafe { sys::cuMemcpyDtoDAsync_v2(target, span.start, len, options.stream.raw()) };
                check(status, "copy on the device")?;
            }
            Ok(copy)
        })
    }

    pub fn address(&self) -> u64 {
        self.1.as_ref().map_or(0, Workspace::address)
    }
}

impl Drop for DeviceCopy {
    fn drop(&mut self) {
        let Self(device, workspace) = self;
        _ = device.scope(|| {
            workspace.take().into_iter().for_each(|workspace| device.workspaces().put(workspace));
            Ok(())
        });
    }
}
