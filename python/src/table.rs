//! Neighbour tables, and how the copy of a GT4Py connectivity is kept equal to it.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use stencil_driver::internal::{prepare_unguarded, table_uses};
use stencil_mlir::Compiled;
use stencil_mlir::runtime::{self, Arg, FieldView};
use stencil_runtime::Watch;
use stencil_runtime::executable::short_axes;

use crate::arguments::Held;
use crate::error::{raise, refuse};
use crate::field::Field;

/// A checked copy of a neighbour table.
#[pyclass(frozen, module = "stencil_mlir._native")]
pub struct Table {
    pub table: runtime::Table,
    /// The source, local and target dimensions, or `None` for a table that is accepted with any dimensions.
    pub dims: Option<Vec<String>>,
    /// The array of the GT4Py connectivity that was copied, and a watch that detects later writes to it.
    original: Option<(Py<Field>, Watch)>,
    /// A second copy, made on first use, in which -1 is a position. Only a connectivity that holds -1 but has no skip
    /// value has one.
    without_skips: Option<OnceLock<runtime::Table>>,
}

/// A GT4Py connectivity's array, its target dimension, and whether it has a skip value.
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

    /// Returns the bytes of the entries, row by row as 32-bit integers, and the number of slots.
    fn entries<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>, usize) {
        let (table, width) = (&self.table, self.table.width());
        let entries = (0..table.rows() * width).filter_map(|at| table.get(at / width, at % width));
        (PyBytes::new(py, &Vec::from_iter(entries.flat_map(i32::to_ne_bytes))), width)
    }

    /// Whether the table holds -1 but has no skip value, so that each call decides what -1 means.
    #[getter]
    fn is_ambiguous(&self) -> bool {
        self.without_skips.is_some()
    }
}

impl Table {
    /// Returns the watch and the array that tell whether the connectivity has changed, or `None` if the table is not
    /// from one.
    pub fn watched(&self, py: Python) -> PyResult<Option<(&Watch, FieldView<'_>)>> {
        // SAFETY: the view borrows `self`, which holds the array.
        self.original.as_ref().map(|(array, watch)| Ok((watch, unsafe { array.get().view(py) }?))).transpose()
    }

    /// Returns the copy in which -1 is a position, or `None` unless the connectivity holds -1 and has no skip value.
    fn without_skips(&self) -> PyResult<Option<&runtime::Table>> {
        let Some(other) = &self.without_skips else { return Ok(None) };
        if other.get().is_none() {
            _ = other.set(self.table.without_skips().map_err(raise)?);
        }
        Ok(other.get())
    }
}

/// Decides what -1 means in each connectivity that has no skip value, and puts the matching copy into `args`. GT4Py's
/// embedded execution takes -1 for a position, except in a reduction. Here it is a position if every field that is read
/// through the table has that position, and otherwise a missing neighbour.
pub fn resolve_minus_one<'a, 'py: 'a>(
    compiled: &Compiled,
    held: impl IntoIterator<Item = &'a Held<'py>>,
    args: &mut Vec<Arg<'a>>,
) -> PyResult<()> {
    for (number, one) in held.into_iter().enumerate() {
        let Held::Table(table) = one else { continue };
        if table.get().without_skips.is_none() {
            continue;
        }
        let uses = table_uses(compiled, number).map_err(raise)?;
        if uses.is_reduced && !uses.has_single_reads {
            continue;
        }
        let mut trial = args.clone();
        trial[number] = Arg::Table(table.get().without_skips()?.unwrap_or(&table.get().table));
        let short =
            |args: &[Arg]| Ok::<_, PyErr>(short_axes(&*prepare_unguarded(compiled, args).map_err(raise)?, args));
        let as_before = short(args)?;
        if !short(&trial)?.iter().all(|axis| as_before.contains(axis)) {
            continue;
        }
        if uses.is_reduced {
            let name = &compiled.program().signature().params[number].name;
            return Err(refuse(format!(
                "argument `{name}` holds -1 but has no `skip_value`, so that would be a position in one read of this \
                 program and a missing neighbour in its reduction"
            )));
        }
        *args = trial;
    }
    Ok(())
}
