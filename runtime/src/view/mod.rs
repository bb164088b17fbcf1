//! Views of fields in borrowed memory, with any strides.

mod blocks;

pub use blocks::Blocks;
pub(crate) use blocks::reciprocal;

use crate::{DType, Element, Error, Result, Scalar};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::{cell::Cell, marker::PhantomData, ops::Range};

pub(crate) type Axes = SmallVec<[Axis; 4]>;

/// One dimension of a field: the positions `start..end`, which lie `stride` elements apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Axis {
    /// The first position.
    pub start: i64,
    /// One past the last position.
    pub end: i64,
    /// The distance between neighbouring positions, in elements. It may be negative or zero. On an axis that is cut
    /// into [`Blocks`], it holds within a block.
    pub stride: i64,
}

impl Axis {
    /// Returns an axis with the positions of `range`, which lie `stride` elements apart.
    #[inline]
    pub const fn new(range: Range<i64>, stride: i64) -> Self {
        Self { start: range.start, end: range.end, stride }
    }

    /// The axis's range of positions.
    #[inline]
    pub const fn range(&self) -> Range<i64> {
        self.start..self.end
    }

    /// The number of positions.
    #[inline]
    pub const fn extent(&self) -> u64 {
        if self.end > self.start { self.end.abs_diff(self.start) } else { 0 }
    }

    /// Returns the axes of a dense array over `ranges`. `order` lists the axis numbers from the outermost to the
    /// contiguous one.
    pub fn dense(ranges: &[Range<i64>], order: &[usize]) -> Result<Vec<Self>> {
        if order.len() != ranges.len() || !(0..ranges.len()).all(|axis| order.contains(&axis)) {
            return Err(Error::Layout(format!("{order:?} is not an order of {} axes", ranges.len())));
        }
        let mut axes: Vec<_> = ranges.iter().map(|range| Self::new(range.clone(), 0)).collect();
        let mut stride = 1i64;
        for &axis in order.iter().rev() {
            axes[axis].stride = stride;
            stride = stride
                .checked_mul(i64::try_from(axes[axis].extent().max(1)).map_err(|_| too_large(&axes))?)
                .ok_or_else(|| too_large(&axes))?;
        }
        Ok(axes)
    }
}

fn too_large(axes: &[Axis]) -> Error {
    let ranges: Vec<_> = axes.iter().map(Axis::range).collect();
    Error::Layout(format!("a field over {ranges:?} is larger than the address space"))
}

/// The elements from the lowest address that some axes reach to the highest.
pub(crate) struct Footprint {
    /// The number of elements, including any gaps.
    pub len: usize,
    /// The index of the element that is at the `start` of every axis.
    pub first: usize,
}

impl Footprint {
    /// Returns the footprint of `axes`, or an error if its size in bytes would not fit an `isize`.
    pub fn of(axes: &[Axis], dtype: DType) -> Result<Self> {
        let mut footprint = Self { len: 0, first: 0 };
        if axes.iter().all(|axis| axis.extent() > 0) {
            footprint.len = 1;
            for axis in axes {
                let reach = (axis.extent() - 1).saturating_mul(axis.stride.unsigned_abs()) as usize;
                footprint.len = footprint.len.saturating_add(reach);
                footprint.first = footprint.first.saturating_add(if axis.stride < 0 { reach } else { 0 });
            }
        }
        if footprint.len > isize::MAX as usize / dtype.size() { Err(too_large(axes)) } else { Ok(footprint) }
    }
}

/// The kind of memory that holds a field's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// Ordinary memory.
    Host,
    /// The memory of a CUDA device.
    Device,
}

/// A field in the caller's memory, with any strides and origin. One of its axes may be cut into [`Blocks`].
///
/// Like `&[Cell<T>]`, a view can be cloned and written through a shared reference, so several views may alias
/// one buffer; for the same reason it stays on its thread.
#[derive(Clone, Debug)]
pub struct FieldView<'a> {
    first: *mut u8,
    axes: Axes,
    blocks: Option<Blocks>,
    dtype: DType,
    memory: Memory,
    writable: bool,
    borrow: PhantomData<&'a [Cell<u8>]>,
}

impl<'a> FieldView<'a> {
    /// Returns a read-only view of `data`. `data[0]` is the element with the lowest address: with no negative stride,
    /// the one at the `start` of every axis. Fails if a position would lie outside `data`.
    pub fn from_slice<T: Element>(data: &'a [T], axes: &[Axis]) -> Result<Self> {
        // SAFETY: the slice is borrowed for 'a, and the view cannot write.
        unsafe { Self::within(data.as_ptr().cast_mut().cast(), data.len(), T::DTYPE, axes, false) }
    }

    /// Returns a writable view of `data`, whose elements are placed as in [`from_slice`](Self::from_slice).
    pub fn from_slice_mut<T: Element>(data: &'a mut [T], axes: &[Axis]) -> Result<Self> {
        Self::from_cells(Cell::from_mut(data).as_slice_of_cells(), axes)
    }

    /// Returns a writable view of memory that other views may share. Its elements are placed as in
    /// [`from_slice`](Self::from_slice).
    pub fn from_cells<T: Element>(data: &'a [Cell<T>], axes: &[Axis]) -> Result<Self> {
        // SAFETY: cells may be written through a shared borrow, and the view is neither Send nor Sync.
        unsafe { Self::within(data.as_ptr().cast_mut().cast(), data.len(), T::DTYPE, axes, true) }
    }

    /// Returns a view of the `len` elements at `data`, or an error if the axes reach beyond them.
    ///
    /// # Safety
    /// The `len` elements at `data` must be as [`from_raw_parts`](Self::from_raw_parts) demands.
    unsafe fn within(data: *mut u8, len: usize, dtype: DType, axes: &[Axis], writable: bool) -> Result<Self> {
        let footprint = Footprint::of(axes, dtype)?;
        if footprint.len > len {
            let needed = footprint.len;
            return Err(Error::Layout(format!("the axes span {needed} elements, but the slice has {len}")));
        }
        let first = data.wrapping_add(footprint.first * dtype.size());
        // SAFETY: every position lies in the footprint, which lies in the caller's elements.
        Ok(unsafe { Self::from_raw_parts(first, dtype, axes, Memory::Host, writable) })
    }

    /// Returns a view of foreign memory, such as a NumPy or DLPack array. `first` is the address of the element at the
    /// `start` of every axis. It does not allocate for up to four axes.
    ///
    /// # Safety
    /// For `'a`, every position must address a readable (and, if `writable`, writable) element of one allocation
    /// in `memory`. No other thread may write these elements, or read them if the view is written.
    #[inline]
    pub unsafe fn from_raw_parts(first: *mut u8, dtype: DType, axes: &[Axis], memory: Memory, writable: bool) -> Self {
        Self { first, axes: Axes::from_slice(axes), blocks: None, dtype, memory, writable, borrow: PhantomData }
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The view's axes, in the order of the field's dimensions.
    #[inline]
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The address of the element at the `start` of every axis.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.first
    }

    /// The kind of memory that holds the elements.
    #[inline]
    pub fn memory(&self) -> Memory {
        self.memory
    }

    /// Whether the view may be written.
    #[inline]
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Whether the view has no positions. A view with no axes has one.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.axes.iter().any(|axis| axis.end <= axis.start)
    }

    /// Returns a read-only view of the same elements.
    pub fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    /// Returns a view of the same elements whose axes begin at the positions in `start`. For example, `[-1, 0]` makes
    /// the first row a halo. An axis that is cut into blocks must keep its start.
    pub fn starting_at(mut self, start: &[i64]) -> Result<Self> {
        if start.len() != self.axes.len() {
            return Err(Error::Layout(format!("{start:?} is not a position along {} axes", self.axes.len())));
        }
        if let Some(Blocks { axis, .. }) =
            self.blocks.filter(|blocks| self.axes[blocks.axis].start != start[blocks.axis])
        {
            return Err(Error::Layout(format!("axis {axis} is cut into blocks, so its positions cannot be moved")));
        }
        for (axis, &start) in self.axes.iter_mut().zip(start) {
            let end = start.checked_add_unsigned(axis.extent());
            let end =
                end.ok_or_else(|| Error::Layout(format!("an axis that starts at {start} would end beyond 2^63")))?;
            *axis = Axis::new(start..end, axis.stride);
        }
        Ok(self)
    }

    /// Returns the element at `position`, or `None` if that is outside the view or in device memory.
    #[inline]
    pub fn get(&self, position: &[i64]) -> Option<Scalar> {
        let address = self.host_address(position)?;
        // SAFETY: the address is that of an element of this view, in host memory.
        let bits = unsafe {
            match self.dtype.size() {
                1 => address.read().into(),
                2 => address.cast::<u16>().read_unaligned().into(),
                4 => address.cast::<u32>().read_unaligned().into(),
                _ => address.cast::<u64>().read_unaligned(),
            }
        };
        Some(Scalar::from_bits(self.dtype, bits))
    }

    /// Writes the element at `position`. Fails if the value has another type, the position is outside the view, or the
    /// view is read-only or in device memory.
    #[inline]
    pub fn set(&self, position: &[i64], value: Scalar) -> Result<()> {
        let allowed = self.writable && value.dtype() == self.dtype;
        let address = self.host_address(position).filter(|_| allowed).ok_or_else(|| self.refusal(position, value))?;
        let bits = value.to_bits();
        // SAFETY: the address is that of a writable element of this view, in host memory, of the value's type.
        unsafe {
            match self.dtype.size() {
                1 => address.write(bits as u8),
                2 => address.cast::<u16>().write_unaligned(bits as u16),
                4 => address.cast::<u32>().write_unaligned(bits as u32),
                _ => address.cast::<u64>().write_unaligned(bits),
            }
        }
        Ok(())
    }

    #[cold]
    fn refusal(&self, position: &[i64], value: Scalar) -> Error {
        let reason = if !self.writable {
            "is read-only".to_owned()
        } else if self.memory == Memory::Device {
            "is in device memory".to_owned()
        } else if value.dtype() != self.dtype {
            format!("holds {}, not {}", self.dtype, value.dtype())
        } else {
            format!("covers {:?}", self.axes.iter().map(Axis::range).collect::<Vec<_>>())
        };
        Error::Layout(format!("cannot write at {position:?}: the field {reason}"))
    }

    #[inline]
    fn host_address(&self, position: &[i64]) -> Option<*mut u8> {
        if self.memory != Memory::Host || position.len() != self.axes.len() {
            return None;
        }
        self.axes.iter().zip(position).all(|(axis, at)| axis.range().contains(at)).then(|| self.address(position))
    }

    /// Returns the address that `position` has, or would have if it lay in the view.
    #[inline]
    fn address(&self, position: &[i64]) -> *mut u8 {
        let along = |(axis, &at): (&Axis, &i64)| at.wrapping_sub(axis.start).wrapping_mul(axis.stride);
        let mut offset = self.axes.iter().zip(position).map(along).fold(0, i64::wrapping_add);
        if let Some(blocks @ Blocks { axis, size, .. }) = self.blocks {
            let passed = position[axis] / size - self.axes[axis].start / size;
            offset = offset.wrapping_add(passed.wrapping_mul(blocks.jump(&self.axes)));
        }
        self.first.wrapping_offset(offset.wrapping_mul(self.dtype.size() as i64) as isize)
    }

    /// Returns the address that position (0, 0, ..) would have.
    #[inline]
    pub(crate) fn origin(&self) -> u64 {
        let mut offset =
            self.axes.iter().fold(0i64, |sum, axis| sum.wrapping_add(axis.start.wrapping_mul(axis.stride)));
        if let Some(blocks @ Blocks { axis, size, .. }) = self.blocks {
            offset = offset.wrapping_add((self.axes[axis].start / size).wrapping_mul(blocks.jump(&self.axes)));
        }
        (self.first as u64).wrapping_sub((offset as u64).wrapping_mul(self.dtype.size() as u64))
    }

    /// Returns the range of addresses from the view's lowest byte to its highest, or `0..0` if the view is empty.
    #[inline]
    pub(crate) fn span(&self) -> Range<u64> {
        if self.blocks.is_none() { self.plain_span() } else { self.blocked_span() }
    }

    fn blocked_span(&self) -> Range<u64> {
        let hull = |a: Range<u64>, b: Range<u64>| a.start.min(b.start)..a.end.max(b.end);
        self.plain_parts().iter().map(Self::plain_span).reduce(hull).unwrap_or_default()
    }

    #[inline]
    fn plain_span(&self) -> Range<u64> {
        let (mut below, mut above) = (0i64, 1i64);
        for axis in self.axes() {
            if axis.end <= axis.start {
                return 0..0;
            }
            // The other axes of an empty view may hold anything, so nothing here may trap on overflow.
            let reach = (axis.end - 1).wrapping_sub(axis.start).wrapping_mul(axis.stride);
            below = below.wrapping_add(reach.min(0));
            above = above.wrapping_add(reach.max(0));
        }
        let address = |elements: i64| (self.first as u64).wrapping_add_signed(elements * self.dtype.size() as i64);
        address(below)..address(above)
    }
}

/// Returns the address of the element of `view` at `position`, which must lie in the view for the result to be of use.
#[inline]
pub fn address_of(view: &FieldView<'_>, position: &[i64]) -> *mut u8 {
    view.address(position)
}

/// Returns the range of addresses from the lowest byte of `view` to its highest, or `0..0` if it is empty.
#[inline]
pub fn span_of(view: &FieldView<'_>) -> Range<u64> {
    view.span()
}
