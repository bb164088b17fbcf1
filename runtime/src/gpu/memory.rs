//! Device memory.

use super::stream::OwnStream;
use super::sys::{self, CUresult};
use super::{Device, Stream, check};
use crate::view::Footprint;
use crate::{Axis, DType, Error, Field, FieldView, Memory, Result};
use std::ops::Range;

/// An owned allocation on a device. Copies and fills need its context to be current.
#[derive(Debug)]
pub(crate) struct DeviceBuffer {
    device: Device,
    address: u64,
    len: usize,
}

impl DeviceBuffer {
    /// Allocates uninitialised memory that is 256-byte aligned. If the device is full, this frees the idle workspaces
    /// and tries again.
    pub fn new(device: Device, len: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the driver writes one address. It refuses a size of zero.
        let mut allocate = || unsafe { sys::cuMemAlloc_v2(&mut address, len.max(1)) };
        device.scope(|| {
            let mut status = allocate();
            if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
                device.workspaces().clear();
                status = allocate();
            }
            if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
                let (mut free, mut total) = (0, 0);
                // SAFETY: the driver writes two sizes.
                check(unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) }, "allocate memory")?;
                return Err(Error::OutOfDeviceMemory { bytes: len, device: device.ordinal(), free, total });
            }
            check(status, "allocate memory")
        })?;
        Ok(Self { device, address, len })
    }

    /// Copies `bytes` to the device. The copy is complete on return, so any stream may read it. This waits for no other
    /// work.
    pub fn upload(device: Device, bytes: &[u8]) -> Result<Self> {
        let (buffer, stream) = (Self::new(device, bytes.len())?, OwnStream::new()?);
        // SAFETY: the sizes are equal, and the copy ends before the borrow does.
        unsafe { buffer.queue_write(0, bytes.as_ptr(), bytes.len(), *stream) }?;
        stream.synchronize().map(|()| buffer)
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn device(&self) -> Device {
        self.device
    }

    /// Sets every byte to `byte`, and waits until that is done.
    pub fn fill(&self, byte: u8) -> Result<()> {
        // SAFETY: the range is the allocation.
        check(unsafe { sys::cuMemsetD8_v2(self.address, byte, self.len.max(1)) }, "fill memory")?;
        Stream::default().synchronize()
    }

    /// Queues a copy of `len` bytes from the host into the buffer.
    ///
    /// # Safety
    /// `offset + len` must be within the buffer, and `source` readable for `len` bytes until `stream` has passed.
    pub unsafe fn queue_write(&self, offset: usize, source: *const u8, len: usize, stream: Stream) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for both ranges.
        let status =
            unsafe { sys::cuMemcpyHtoDAsync_v2(self.address + offset as u64, source.cast(), len, stream.raw()) };
        check(status, "copy to the device")
    }

    /// Copies `len` bytes from the buffer to the host, and waits for `stream`.
    ///
    /// # Safety
    /// `offset + len` must be within the buffer, and `target` writable for `len` bytes.
    pub unsafe fn read(&self, offset: usize, target: *mut u8, len: usize, stream: Stream) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for both ranges, and the copy ends before this function does.
        let status =
            unsafe { sys::cuMemcpyDtoHAsync_v2(target.cast(), self.address + offset as u64, len, stream.raw()) };
        check(status, "copy from the device")?;
        stream.synchronize()
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and not used again.
        self.device.release(|| unsafe { sys::cuMemFree_v2(self.address) });
    }
}

/// Waits for `stream`, and returns the `N` bytes at a device address.
///
/// # Safety
/// `N` bytes at `address` must be readable on the current device.
pub(super) unsafe fn read_bytes<const N: usize>(address: u64, stream: Stream) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    // SAFETY: the caller vouches for the source, and the copy ends before this function does.
    let status = unsafe { sys::cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), address, N, stream.raw()) };
    check(status, "copy from the device")?;
    stream.synchronize().map(|()| bytes)
}

/// Waits for the current device, then copies some of the caller's memory from it.
///
/// # Safety
/// `source` must be readable on that device, and `target` writable, for `len` bytes.
pub(crate) unsafe fn read_foreign(source: u64, target: *mut u8, len: usize) -> Result<()> {
    Device::current()?.synchronize()?;
    // SAFETY: the caller vouches for both ranges, and the copy ends before the call does.
    check(unsafe { sys::cuMemcpyDtoH_v2(target.cast(), source, len) }, "copy from the device")
}

/// A dense field in the memory of a GPU. Dropping it waits for the device.
#[derive(Debug)]
pub struct DeviceField {
    dtype: DType,
    axes: Vec<Axis>,
    blocks: Option<crate::Blocks>,
    buffer: DeviceBuffer,
}

impl DeviceField {
    /// Returns a field of zeros on the [current](Device::current) device, laid out as by [`Field::zeros`].
    pub fn zeros(dtype: DType, ranges: &[Range<i64>], order: &[usize]) -> Result<Self> {
        let axes = Axis::dense(ranges, order)?;
        let buffer = DeviceBuffer::new(Device::current()?, Footprint::of(&axes, dtype)?.len * dtype.size())?;
        buffer.fill(0)?;
        Ok(Self { dtype, axes, blocks: None, buffer })
    }

    /// Returns a copy of `field`, with the same layout, on the [current](Device::current) device.
    pub fn upload(field: &Field) -> Result<Self> {
        let buffer = DeviceBuffer::upload(Device::current()?, field.as_bytes())?;
        Ok(Self { dtype: field.dtype(), axes: field.axes().to_vec(), blocks: field.view().blocks(), buffer })
    }

    /// Waits for all work on the device, then copies the field to the host.
    pub fn download(&self) -> Result<Field> {
        let mut field = Field::with_layout(self.dtype, self.axes.clone(), self.blocks, self.buffer.len)?;
        let (device, target) = (self.buffer.device, field.view_mut().as_ptr());
        device.synchronize()?;
        // SAFETY: both fields have the same type and axes, and so the same size.
        device.scope(|| unsafe { self.buffer.read(0, target, self.buffer.len, Stream::default()) })?;
        Ok(field)
    }

    /// Queues a copy of `source`, which has the same type and axes, on the default stream.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        let (to, from) = (&self.buffer, &source.buffer);
        let layout = |field: &Self| (field.dtype, field.blocks, field.buffer.len, field.buffer.device);
        if self.axes != source.axes || layout(self) != layout(source) {
            return Err(Error::Layout("a copy needs fields of the same type and axes, on one device".to_owned()));
        }
        // SAFETY: the allocations are distinct and of one size, and dropping either waits for the copy.
        let copy = || unsafe { sys::cuMemcpyDtoDAsync_v2(to.address, from.address, to.len, Stream::default().raw()) };
        to.device.scope(|| check(copy(), "copy on the device"))
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The field's axes, in the order of its dimensions.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// Returns a read-only view of the field.
    pub fn view(&self) -> FieldView<'_> {
        // SAFETY: the buffer holds the footprint of the axes, and is borrowed by the view.
        unsafe {
            FieldView::from_raw_parts(self.buffer.address as _, self.dtype, &self.axes, Memory::Device, false)
                .with_raw_blocks(self.blocks)
        }
    }

    /// Returns a writable view of the field. Clone the view to pass the field twice.
    pub fn view_mut(&mut self) -> FieldView<'_> {
        // SAFETY: the buffer holds the footprint of the axes, and is borrowed exclusively by the view.
        unsafe {
            FieldView::from_raw_parts(self.buffer.address as _, self.dtype, &self.axes, Memory::Device, true)
                .with_raw_blocks(self.blocks)
        }
    }
}
