//! Neighbour tables, and how the copy of a GT4Py connectivity is kept equal to it.

use std::sync::OnceLock;

use pyo3::prelude::*;
use stencil_mlir::runtime::{self, FieldView, Watch};

use crate::error::raise;
use crate::field::Field;

/// A checked copy of a neighbour table.
#[pyclass(frozen, module = "stencil_mlir._native")]
pub struct Table {
    pub table: runtime::Table,
    /// The source, local and target dimensions, unless it suits any.
    pub dims: Option<Vec<String>>,
    /// A connectivity's own array, with what that held when it was copied.
    original: Option<(Py<Field>, Watch)>,
    /// A connectivity that holds -1 but has no skip value may mean a position by it.
    without_skips: Option<OnceLock<runtime::Table>>,
}

/// The connectivity's array, its target dimension, and whether it has a skip value.
type Connectivity = (Py<Field>, String, bool);

#[pymethods]
impl Table {
    #[new]
    fn new(entries: &Bound<Field>, connectivity: Option<Connectivity>) -> PyResult<Self> {
        let py = entries.py();
        // SAFETY: the view ends here, and `entries` is borrowed until then.
        let table = runtime::Table::from_view(&unsafe { entries.get().view(py) }?).map_err(raise)?;
        let Some((array, target, has_skip_value)) = connectivity else {
            return Ok(Self { table, dims: None, original: None, without_skips: None });
        };
        // SAFETY: the view ends here, and `array` lives longer.
        let watch = Watch::new(&unsafe { array.get().view(py) }?).map_err(raise)?;
        let dims = Some([entries.get().dims(), &[target]].concat());
        let without_skips = (table.has_skips() && !has_skip_value).then(OnceLock::new);
        Ok(Self { table, dims, original: Some((array, watch)), without_skips })
    }
}

impl Table {
    /// Gives what is needed to tell whether a connectivity has changed since it was copied.
    pub fn watched(&self, py: Python) -> PyResult<Option<(&Watch, FieldView<'_>)>> {
        // SAFETY: the view borrows `self`, which holds the array.
        self.original.as_ref().map(|(array, watch)| Ok((watch, unsafe { array.get().view(py) }?))).transpose()
    }

    /// Gives the table in which -1 is a position, if there is no skip value and one of a call's fields has that position.
    pub fn reaching_below_zero<'f>(
        &self,
        mut fields: impl Iterator<Item = &'f Field>,
    ) -> PyResult<Option<&runtime::Table>> {
        let Some((other, target)) = self.without_skips.as_ref().zip(self.dims.as_ref().and_then(|dims| dims.last()))
        else {
            return Ok(None);
        };
        if !fields.any(|field| field.starts_below_zero(target)) {
            return Ok(None);
        }
        if other.get().is_none() {
            _ = other.set(self.table.without_skips().map_err(raise)?);
        }
        Ok(other.get())
    }
}
