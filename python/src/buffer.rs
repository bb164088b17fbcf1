//! Python's buffer protocol, without the allocations and the format string of PyO3's wrapper.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use pyo3::{ffi, prelude::*};
use smallvec::SmallVec;

/// Where the elements of an array are.
#[derive(Clone, PartialEq, Hash)]
pub struct Layout {
    /// The address of the element at index 0 on every axis.
    pub address: usize,
    pub item_size: usize,
    /// The length and the stride in bytes of each axis.
    pub axes: SmallVec<[(i64, i64); 4]>,
    pub writable: bool,
}

impl Layout {
    /// Returns the addresses from the lowest byte of the elements to the highest, of which an empty array has none.
    pub fn span(&self) -> Range<usize> {
        if self.axes.iter().any(|&(length, _)| length == 0) {
            return self.address..self.address;
        }
        let reaches = self.axes.iter().map(|&(length, stride)| ((length - 1) * stride) as isize);
        let (below, above) = reaches.fold((0, 0), |(below, above), reach| (below + reach.min(0), above + reach.max(0)));
        self.address.wrapping_add_signed(below)..self.address.wrapping_add_signed(above) + self.item_size
    }

    /// Returns the layout of a NumPy array, whose memory stays where it is for as long as the array lives.
    pub fn of_host_array(array: &Bound<PyAny>) -> PyResult<Self> {
        let mut buffer = MaybeUninit::<ffi::Py_buffer>::uninit();
        // SAFETY: on success the exporter fills `buffer`, with `ndim` lengths and strides as we ask for both.
        // They are copied before the buffer is released.
        unsafe {
            if ffi::PyObject_GetBuffer(array.as_ptr(), buffer.as_mut_ptr(), ffi::PyBUF_STRIDES) != 0 {
                return Err(PyErr::fetch(array.py()));
            }
            let buffer = buffer.assume_init_mut();
            let per_axis =
                |numbers| if buffer.ndim == 0 { &[] } else { slice::from_raw_parts(numbers, buffer.ndim as usize) };
            let axes = per_axis(buffer.shape).iter().zip(per_axis(buffer.strides));
            let layout = Self {
                address: buffer.buf as usize,
                item_size: buffer.itemsize as usize,
                axes: axes.map(|(&length, &stride)| (length as i64, stride as i64)).collect(),
                writable: buffer.readonly == 0,
            };
            ffi::PyBuffer_Release(buffer);
            Ok(layout)
        }
    }
}
