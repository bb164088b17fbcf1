//! The description of an array that a call takes as a field.

use pyo3::prelude::*;
use smallvec::SmallVec;
use stencil_frontend::Element;
use stencil_mlir::runtime::{Axis, DType, FieldView, Memory};
use stencil_runtime::share_memory;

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
    /// The layout of an array on a GPU, or of a window into an array. A NumPy array has none here: each call reads its
    /// layout, because it can change its shape or become read-only.
    fixed: Option<(Layout, Memory)>,
    pub owner_stream: OwnerStream,
    element: Element,
    dims: Vec<String>,
    ranges: Vec<(i64, i64)>,
}

/// The layout of an array on a GPU: its address, the length and the stride in bytes of each axis, and whether it may be
/// written.
type DeviceLayout = (usize, Vec<(i64, i64)>, bool);

type Placement = (usize, Vec<(i64, i64)>, (usize, usize), bool);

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
        let layout =
            |(address, axes, writable): DeviceLayout| Layout { address, item_size, axes: axes.into(), writable };
        let fixed = on_device.map(|on_device| (layout(on_device), Memory::Device));
        Ok(Self { owner, fixed, owner_stream: OwnerStream::from_code(owner_stream), element, dims, ranges })
    }

    /// Returns the dimensions, the range of positions along each, and the name of the element type.
    fn domain(&self) -> (Vec<String>, Vec<(i64, i64)>, String) {
        (self.dims.clone(), self.ranges.clone(), self.element.to_string())
    }

    fn shares_memory(&self, py: Python, other: &Self) -> PyResult<bool> {
        // SAFETY: both views end here, and the fields are borrowed until then.
        Ok(unsafe { share_memory(&self.view(py)?, &other.view(py)?) })
    }

    /// Returns the address of the first element, the length and the stride in bytes of each axis, the range of
    /// addresses that the elements span, and whether they are on a GPU.
    fn placement(&self, py: Python) -> PyResult<Placement> {
        let (layout, memory) = self.layout(py)?;
        let span = layout.span();
        Ok((layout.address, layout.axes.to_vec(), (span.start, span.end), memory == Memory::Device))
    }
}

impl Field {
    /// Describes a NumPy array whose elements are known to have the type `element`.
    pub fn of_host_array(array: Py<PyAny>, element: Element, dims: Vec<String>, ranges: Vec<(i64, i64)>) -> Self {
        Self { owner: array, fixed: None, owner_stream: OwnerStream::None, element, dims, ranges }
    }

    /// Returns a field with this one's type and domain, in the memory of `array`.
    ///
    /// # Safety
    /// `layout` must lie within `array`, which is in `memory`.
    pub unsafe fn moved_into(&self, array: &Bound<Self>, layout: Layout, memory: Memory) -> Self {
        let (owner, owner_stream) = (array.clone().into_any().unbind(), array.get().owner_stream);
        let (dims, ranges) = (self.dims.clone(), self.ranges.clone());
        Self { owner, fixed: Some((layout, memory)), owner_stream, element: self.element, dims, ranges }
    }

    /// Returns the same elements as `field` has, at positions that start at `starts`.
    pub fn starting_at(field: &Bound<Self>, starts: &[i64]) -> PyResult<Self> {
        let (this, (layout, memory)) = (field.get(), field.get().layout(field.py())?);
        let moved = |(&(start, end), &first): (&(i64, i64), &i64)| (first, first + (end - start));
        // SAFETY: the layout is the field's own.
        Ok(Self {
            ranges: this.ranges.iter().zip(starts).map(moved).collect(),
            ..unsafe { this.moved_into(field, layout, memory) }
        })
    }

    /// Returns this field's type and domain, with no memory.
    pub fn without_memory(&self, py: Python) -> Self {
        Self::of_host_array(py.None(), self.element, self.dims.clone(), self.ranges.clone())
    }

    pub fn layout(&self, py: Python) -> PyResult<(Layout, Memory)> {
        self.fixed.clone().map_or_else(|| Ok((Layout::of_host_array(self.owner.bind(py))?, Memory::Host)), Ok)
    }

    pub fn element(&self) -> Element {
        self.element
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
        let (layout, memory) = self.layout(py)?;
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
