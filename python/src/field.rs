//! The description of an array that a call takes as a field.

use pyo3::prelude::*;
use smallvec::SmallVec;
use stencil_frontend::Element;
use stencil_mlir::runtime::{Axis, DType, FieldView, Memory};

use crate::buffer::Layout;
use crate::error::refuse;
use crate::streams::OwnerStream;

/// Returns the runtime's type for `element`. The runtime does not tell signed from unsigned integers.
pub fn dtype(element: Element) -> DType {
    match (element.is_float(), element.bits()) {
        (true, 32) => DType::F32,
        (true, _) => DType::F64,
        (_, 1) => DType::Bool,
        (_, 8) => DType::I8,
        (_, 16) => DType::I16,
        (_, 32) => DType::I32,
        _ => DType::I64,
    }
}

/// An array, with its element type, its dimensions and its range of positions along each.
#[pyclass(frozen, module = "stencil_mlir._native")]
pub struct Field {
    /// A NumPy array, or whatever keeps device memory alive.
    owner: Py<PyAny>,
    /// The layout of an array on a GPU. A NumPy array has none here: each call reads its layout, because it can change
    /// its shape or become read-only.
    on_device: Option<Layout>,
    pub owner_stream: OwnerStream,
    element: Element,
    dims: Vec<String>,
    ranges: Vec<(i64, i64)>,
}

/// The layout of an array on a GPU: its address, the length and the stride in bytes of each axis, and whether it may be
/// written.
type DeviceLayout = (usize, Vec<(i64, i64)>, bool);

#[pymethods]
impl Field {
    #[new]
    #[pyo3(signature = (owner, dtype, dims, ranges, on_device = None, owner_stream = 0))]
    fn new(
        owner: Py<PyAny>,
        dtype: &str,
        dims: Vec<String>,
        ranges: Vec<(i64, i64)>,
        on_device: Option<DeviceLayout>,
        owner_stream: isize,
    ) -> PyResult<Self> {
        let element = Element::named(dtype).ok_or_else(|| refuse(format!("has the unsupported type {dtype}")))?;
        let item_size = self::dtype(element).size();
        let on_device =
            on_device.map(|(address, axes, writable)| Layout { address, item_size, axes: axes.into(), writable });
        Ok(Self { owner, on_device, owner_stream: OwnerStream::from_code(owner_stream), element, dims, ranges })
    }
}

impl Field {
    /// Describes a NumPy array whose elements are known to have the type `element`.
    pub fn of_host_array(array: Py<PyAny>, element: Element, dims: Vec<String>, ranges: Vec<(i64, i64)>) -> Self {
        Self { owner: array, on_device: None, owner_stream: OwnerStream::None, element, dims, ranges }
    }

    pub fn ranges(&self) -> &[(i64, i64)] {
        &self.ranges
    }

    pub fn check(&self, element: Element, dims: &[String]) -> PyResult<()> {
        if self.element != element {
            return Err(refuse(format!("must have type {element}, not {}", self.element)));
        }
        check_dims(dims, &self.dims)
    }

    pub fn dims(&self) -> &[String] {
        &self.dims
    }

    /// Returns the array as the runtime takes it, after checking that it still fits this description.
    ///
    /// # Safety
    /// `self` must outlive `'a`.
    pub unsafe fn view<'a>(&self, py: Python) -> PyResult<FieldView<'a>> {
        let (layout, memory) = match &self.on_device {
            Some(layout) => (layout, Memory::Device),
            None => (&Layout::of_host_array(self.owner.bind(py))?, Memory::Host),
        };
        let dtype = dtype(self.element);
        let (size, mut axes) = (dtype.size() as i64, SmallVec::<[Axis; 4]>::new());
        let misfit = || {
            let shape: Vec<_> = layout.axes.iter().map(|&(length, _)| length).collect();
            refuse(format!("has an array of shape {shape:?} that does not fit its domain and type"))
        };
        if layout.item_size != dtype.size() || layout.axes.len() != self.ranges.len() {
            return Err(misfit());
        }
        for (&(start, end), &(length, stride)) in self.ranges.iter().zip(&layout.axes) {
            let stride = match length {
                // GT4Py repeats a single element along the whole range.
                1 if end.saturating_sub(start) != 1 => 0,
                _ if end.saturating_sub(start).max(0) != length => return Err(misfit()),
                _ if length > 1 && stride & (size - 1) != 0 => {
                    return Err(refuse(format!(
                        "has a stride of {stride} bytes, which is no whole number of elements"
                    )));
                }
                _ => stride >> size.trailing_zeros(),
            };
            axes.push(Axis::new(start..end, stride));
        }
        // SAFETY: each position is an element of the array, which `owner` keeps alive. As with NumPy's own
        // functions, it is for the user to keep other threads off it.
        Ok(unsafe { FieldView::from_raw_parts(layout.address as *mut u8, dtype, &axes, memory, layout.writable) })
    }
}

pub fn check_dims(expected: &[String], found: &[String]) -> PyResult<()> {
    if expected == found {
        return Ok(());
    }
    Err(refuse(format!("must have the dimensions ({}), not ({})", expected.join(", "), found.join(", "))))
}
