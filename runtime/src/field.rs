//! Fields that own their memory.

use crate::buffer::{Buffer, CACHE_LINE};
use crate::view::Footprint;
use crate::{Axis, Blocks, DType, Element, Error, FieldView, Memory, Result};
use std::{alloc, ops::Range, slice};

/// A dense field in host memory: 64-byte aligned, on huge pages when large, and offset from other fields so
/// that they do not share cache sets.
#[derive(Debug)]
pub struct Field {
    dtype: DType,
    axes: Vec<Axis>,
    blocks: Option<Blocks>,
    buffer: Buffer,
}

impl Field {
    /// Returns a field of zeros over `ranges`. `order` lists the axis numbers from the outermost to the contiguous one:
    /// `[0, 1]` is C order and `[1, 0]` is Fortran order.
    pub fn zeros(dtype: DType, ranges: &[Range<i64>], order: &[usize]) -> Result<Self> {
        let axes = Axis::dense(ranges, order)?;
        let len = Footprint::of(&axes, dtype)?.len;
        Self::with_layout(dtype, axes, None, len * dtype.size())
    }

    /// Returns a field of zeros whose axis number `axis` is cut into blocks of `size` positions. That axis must start
    /// at 0. `order` arranges a block as in [`zeros`](Self::zeros), and whole blocks follow each other. So the order
    /// `[1, 0]` and the axis 0 give ICON's `(nproma, nlev, nblks)`.
    pub fn zeros_in_blocks(
        dtype: DType,
        ranges: &[Range<i64>],
        order: &[usize],
        axis: usize,
        size: i64,
    ) -> Result<Self> {
        let Some(count) = ranges.get(axis).filter(|range| range.start == 0 && size > 0).map(|range| range.end.max(0))
        else {
            let problem = "blocks need an axis that starts at 0, and a size of at least 1";
            return Err(Error::Layout(format!(
                "cannot cut axis {axis} of {ranges:?} into blocks of {size}: {problem}"
            )));
        };
        let (mut apart, across) = (ranges.to_vec(), ranges.len());
        apart[axis] = 0..size;
        apart.push(0..(count as u64).div_ceil(size as u64) as i64);
        let whole = Self::zeros(dtype, &apart, &[&[across], order].concat())?;
        let joined = whole.view().in_blocks(axis, across, count)?;
        let (axes, blocks) = (joined.axes().to_vec(), joined.blocks());
        drop(joined);
        Ok(Self { axes, blocks, ..whole })
    }

    /// Returns a field whose element at each position is `value(position)`. The function is called in memory order.
    pub fn from_fn<T: Element>(
        ranges: &[Range<i64>],
        order: &[usize],
        mut value: impl FnMut(&[i64]) -> T,
    ) -> Result<Self> {
        let mut field = Self::zeros(T::DTYPE, ranges, order)?;
        let mut position: Vec<_> = ranges.iter().map(|range| range.start).collect();
        for element in field.as_slice_mut().unwrap_or_default() {
            *element = value(&position);
            for &axis in order.iter().rev() {
                position[axis] += 1;
                if position[axis] < ranges[axis].end {
                    break;
                }
                position[axis] = ranges[axis].start;
            }
        }
        Ok(field)
    }

    /// Returns a field of zeros with the layout of another, whose memory takes `bytes`.
    pub(crate) fn with_layout(dtype: DType, axes: Vec<Axis>, blocks: Option<Blocks>, bytes: usize) -> Result<Self> {
        Ok(Self { dtype, axes, blocks, buffer: Buffer::zeroed(bytes, CACHE_LINE)? })
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The field's axes, in the order of its dimensions.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The number of elements, including those at the unused end of a last block.
    pub fn len(&self) -> usize {
        self.buffer.len() / self.dtype.size()
    }

    /// Whether the field has no elements.
    pub fn is_empty(&self) -> bool {
        self.buffer.len() == 0
    }

    /// The bytes of the field's elements, in memory order.
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: the buffer is initialised, and writing it takes `&mut self`.
        unsafe { slice::from_raw_parts(self.buffer.as_ptr(), self.buffer.len()) }
    }

    /// Returns the elements in memory order, or `None` if `T` is not their type.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        // SAFETY: the buffer is aligned and holds values of `T`, and writing it takes `&mut self`.
        (T::DTYPE == self.dtype).then(|| unsafe { slice::from_raw_parts(self.buffer.as_ptr().cast(), self.len()) })
    }

    /// Returns the elements in memory order, or `None` if `T` is not their type.
    pub fn as_slice_mut<T: Element>(&mut self) -> Option<&mut [T]> {
        // SAFETY: the buffer is aligned, holds values of `T` and is borrowed exclusively.
        (T::DTYPE == self.dtype).then(|| unsafe { slice::from_raw_parts_mut(self.buffer.as_ptr().cast(), self.len()) })
    }

    /// Returns a read-only view of the field.
    #[inline]
    pub fn view(&self) -> FieldView<'_> {
        // SAFETY: the buffer holds the footprint of the axes, and is borrowed by the view.
        unsafe {
            FieldView::from_raw_parts(self.buffer.as_ptr(), self.dtype, &self.axes, Memory::Host, false)
                .with_raw_blocks(self.blocks)
        }
    }

    /// Returns a writable view of the field. Clone the view to pass the field twice.
    #[inline]
    pub fn view_mut(&mut self) -> FieldView<'_> {
        // SAFETY: the buffer holds the footprint of the axes, and is borrowed exclusively by the view.
        unsafe {
            FieldView::from_raw_parts(self.buffer.as_ptr(), self.dtype, &self.axes, Memory::Host, true)
                .with_raw_blocks(self.blocks)
        }
    }
}

/// Returns a writable view of `field` with a single axis, which holds all its elements in memory order.
pub fn flat_view_mut(field: &mut Field) -> FieldView<'_> {
    let axes = [Axis::new(0..field.len() as i64, 1)];
    // SAFETY: the buffer holds that many elements, and is borrowed exclusively by the view.
    unsafe { FieldView::from_raw_parts(field.buffer.as_ptr(), field.dtype, &axes, Memory::Host, true) }
}

impl Clone for Field {
    fn clone(&self) -> Self {
        let copy = Self::with_layout(self.dtype, self.axes.clone(), self.blocks, self.buffer.len())
            .unwrap_or_else(|_| alloc::handle_alloc_error(alloc::Layout::for_value(self.as_bytes())));
        // SAFETY: the buffers are distinct and of one size.
        unsafe { copy.buffer.as_ptr().copy_from_nonoverlapping(self.buffer.as_ptr(), self.buffer.len()) };
        copy
    }
}
