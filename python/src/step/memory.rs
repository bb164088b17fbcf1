//! What a recording assumes about the memory of its arrays, so that it can be replayed on others like them.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use stencil_mlir::runtime::Memory;

use crate::buffer::Layout;
use crate::error::refuse;
use crate::field::Field;

/// Returns a key that is equal for two lists of arrays if they have the same types, domains and strides, and overlap
/// in the same way.
#[pyfunction]
#[pyo3(signature = (*arrays))]
pub fn layouts<'py>(py: Python<'py>, arrays: Vec<Bound<'py, Field>>) -> PyResult<Bound<'py, PyBytes>> {
    let (mut key, mut spans) = (Vec::new(), Vec::with_capacity(arrays.len()));
    for (number, array) in arrays.iter().map(Bound::get).enumerate() {
        let (layout, memory) = array.layout(py)?;
        let is_on_device = memory == Memory::Device;
        key.extend([array.element() as u8, layout.writable.into(), is_on_device.into(), layout.axes.len() as u8]);
        let numbers = layout.axes.iter().chain(array.ranges()).flat_map(|&(first, second)| [first, second]);
        key.extend(numbers.flat_map(i64::to_ne_bytes));
        key.extend(array.dims().iter().flat_map(|dim| dim.bytes().chain([0])));
        let span = layout.span();
        spans.extend((!span.is_empty()).then_some((is_on_device, span.start, number, span.end)));
    }
    // Each array is placed by its distance from the lowest one that it overlaps, directly or through others.
    spans.sort_unstable();
    let mut places = vec![[0; 2]; arrays.len()];
    let mut lowest = (false, 0, 0, 0);
    for span @ (is_on_device, start, number, end) in spans {
        if is_on_device != lowest.0 || start >= lowest.3 {
            lowest = span;
        }
        lowest.3 = lowest.3.max(end);
        places[number] = [lowest.2, start - lowest.1];
    }
    key.extend(places.into_iter().flatten().flat_map(usize::to_ne_bytes));
    Ok(PyBytes::new(py, &key))
}

/// The part of an array that a call has taken as a field. It can be found again in any array of the same layout.
#[pyclass(frozen, module = "stencil_mlir._native")]
pub struct Window {
    /// The array's layout, at address zero.
    array: (Layout, Memory),
    /// The field's layout, whose address counts from the array's.
    layout: Layout,
    field: Field,
}

#[pymethods]
impl Window {
    #[new]
    fn new(py: Python, array: &Field, field: &Field) -> PyResult<Self> {
        let ((whole, memory), (part, part_memory)) = (array.layout(py)?, field.layout(py)?);
        let (outer, inner) = (whole.span(), part.span());
        let is_inside = inner.is_empty() || outer.start <= inner.start && inner.end <= outer.end;
        if !is_inside || memory != part_memory || part.writable && !whole.writable {
            return Err(refuse("is no part of the array"));
        }
        let layout = Layout { address: part.address.wrapping_sub(whole.address), ..part };
        Ok(Self { array: (Layout { address: 0, ..whole }, memory), layout, field: field.without_memory(py) })
    }
}

impl Window {
    /// Returns this part of `array`, or an error if that has another layout than the array of the recording.
    pub fn of<'py>(&self, array: &Bound<'py, Field>) -> PyResult<Bound<'py, Field>> {
        let (whole, memory) = array.get().layout(array.py())?;
        let layout = Layout { address: whole.address.wrapping_add(self.layout.address), ..self.layout.clone() };
        if (Layout { address: 0, ..whole }, memory) != self.array {
            return Err(refuse("has another shape or layout than it had when the step was recorded"));
        }
        // SAFETY: `new` has found this part within an array of the same layout.
        Bound::new(array.py(), unsafe { self.field.moved_into(array, layout, memory) })
    }
}
