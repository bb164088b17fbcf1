//! Reads GT4Py's fields and connectivities as arguments, which a program from any source accepts.
//!
//! `gt4py/_arguments.py` describes such an object, and leaves the description on it. Later calls find that description
//! here, without running Python code.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyClass, intern};

use crate::error::refuse;
use crate::field::Field;
use crate::table::Table;

/// Returns the description of a field, for a call on `stream`.
#[pyfunction]
pub fn describe_field<'py>(field: &Bound<'py, PyAny>, stream: usize) -> PyResult<Bound<'py, Field>> {
    remembered(field)
        .map_or_else(|| Ok(helpers(field.py())?.call_method1("describe_field", (field, stream))?.cast_into()?), Ok)
}

/// Returns the checked copy of a connectivity.
#[pyfunction]
pub fn describe_table<'py>(table: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Table>> {
    remembered(table)
        .map_or_else(|| Ok(helpers(table.py())?.call_method1("describe_table", (table,))?.cast_into()?), Ok)
}

/// Makes the next call copy a connectivity again.
pub fn forget_table(table: &Bound<PyAny>) -> PyResult<()> {
    helpers(table.py())?.call_method1("forget", (table,)).map(drop)
}

/// Returns the refusal of a call whose tables, which GT4Py calls the offset provider, lack one that is needed.
pub fn missing_table() -> PyErr {
    refuse("is missing from the offset provider")
}

fn helpers(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    py.import(intern!(py, "stencil_mlir.gt4py._arguments"))
}

/// Returns the description that `_arguments.py` left on a field or connectivity, or `None` if there is none or the
/// object's array or domain has been replaced since.
fn remembered<'py, T: PyClass>(field: &Bound<'py, PyAny>) -> Option<Bound<'py, T>> {
    let py = field.py();
    let entry = field.getattr(intern!(py, "_stencil_mlir")).ok()?.cast_into::<PyTuple>().ok()?;
    let (array, domain) = (field.getattr(intern!(py, "_ndarray")).ok()?, field.getattr(intern!(py, "_domain")).ok()?);
    let is_current = entry.get_borrowed_item(0).ok()?.is(&array) && entry.get_borrowed_item(1).ok()?.is(&domain);
    entry.get_item(2).ok().filter(|_| is_current)?.cast_into().ok()
}
