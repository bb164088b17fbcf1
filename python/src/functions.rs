//! Imports a Python function of one column, or of whole fields.

use pyo3::prelude::*;
use stencil_functions::Summary;

use crate::source::Source;

/// A linear expression that must not be negative: pairs of a variable's number and its factor, and a constant.
type Assumption = (Vec<(usize, i64)>, i64);

/// The program, followed by the fields of its [`Summary`].
type Function = (Source, Vec<usize>, Vec<(String, Vec<String>)>, bool, Vec<String>, Vec<Assumption>);

/// Imports the JSON that `_functions/variant.py` writes, with the GTIR of each field operator that it lists.
#[pyfunction]
pub fn import_function(py: Python, json: &str, operators: Vec<String>) -> PyResult<Function> {
    let mut summary = Summary::default();
    let Source { program, .. } = Source::import(py, "a Python function", || {
        let operators = operators.iter().map(|gtir| stencil_gtir::import(gtir)).collect::<Result<Vec<_>, _>>()?;
        let imported;
        (imported, summary) = stencil_functions::import(json, &operators)?;
        Ok(imported)
    })?;
    let Summary { taken, results, returns_tuple, tables, assumptions } = summary;
    let results = results.into_iter().map(|(element, dims)| (element.to_string(), dims)).collect();
    let assumptions = assumptions.into_iter().map(|sum| (sum.factors.into_iter().collect(), sum.constant)).collect();
    Ok((Source::of(program), taken, results, returns_tuple, tables, assumptions))
}
