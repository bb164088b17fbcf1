//! Imports a Python function of one column.

use pyo3::prelude::*;

use crate::signature;
use crate::source::Source;

/// A linear expression that must not be negative: pairs of a variable's number and its factor, and a constant.
type Assumption = (Vec<(usize, i64)>, i64);

/// The program, the number of the input or result that each parameter takes, the types of the results, whether the
/// function returns them as a tuple, and what the program assumes of sizes and integer arguments.
type Column = (Source, Vec<usize>, Vec<String>, bool, Vec<Assumption>);

/// Imports the JSON that `_columns/variant.py` writes.
#[pyfunction]
pub fn import_column(py: Python, json: &str) -> PyResult<Column> {
    let mut summary = stencil_column::Summary::default();
    let Source { program, .. } = Source::import(py, "a column function", || {
        let imported;
        (imported, summary) = stencil_column::import(json)?;
        Ok(imported)
    })?;
    let inputs = signature::inputs(&program);
    let source = Source { program, argument_count: inputs.len(), inputs };
    let results = summary.results.iter().map(ToString::to_string).collect();
    let assumptions = summary.assumptions.into_iter().map(|sum| (sum.factors.into_iter().collect(), sum.constant));
    Ok((source, summary.taken, results, summary.returns_tuple, assumptions.collect()))
}
