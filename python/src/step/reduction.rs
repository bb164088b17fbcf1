//! The program that takes the place of NumPy's `max` or `min` in a recorded step.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use stencil_mlir::Program;
use stencil_mlir::build::{Builder, Dim, Index, Number, Range, apply};
use stencil_mlir::runtime::Element;

use crate::error::raise;
use crate::source::Source;

/// Returns a program that stores the greatest or the least element of a slice of a field. Its parameters are the
/// field, the result, and for each dimension a start and a stop that count as those of a Python slice do. `dims` has
/// the name and the kind of each dimension.
#[pyfunction]
pub fn extreme(py: Python, is_greatest: bool, dtype: &str, dims: Vec<(String, String)>) -> PyResult<Source> {
    let build = match dtype {
        "float32" => build::<f32>,
        "float64" => build::<f64>,
        "int32" => build::<i32>,
        "int64" => build::<i64>,
        _ => return Err(PyValueError::new_err(format!("there is no reduction of {dtype}"))),
    };
    let name = if is_greatest { "max" } else { "min" };
    py.detach(|| Program::build(name, |p| build(p, is_greatest, &dims))).map(Source::of).map_err(raise)
}

fn build<T: Number + Element>(p: &Builder, is_greatest: bool, dims: &[(String, String)]) {
    let declare = |(name, kind): &(String, String)| match kind.as_str() {
        "horizontal" => p.horizontal(name),
        "vertical" => p.vertical(name),
        "local" => p.local(name),
        _ => p.data(name),
    };
    let declared = Vec::from_iter(dims.iter().map(declare));
    let (field, result) = (p.field::<T>("field", &declared), p.field::<T>("result", []));
    let slice = |(&dim, (name, _)): (&Dim, &(String, String))| {
        let whole = field.bounds(dim);
        let [start, stop] = ["start", "stop"].map(|end| {
            let index = p.scalar::<Index>(&format!("{name}_{end}"));
            let index = index.min(whole.stop - whole.start).max(whole.start - whole.stop);
            index.lt(0).select(whole.stop, whole.start) + index
        });
        p.check(start.lt(stop), "an empty slice has no greatest or least element");
        dim.range(start, stop)
    };
    let terms = field.load().over(Vec::<Range>::from_iter(declared.iter().zip(dims).map(slice)));
    let found = if is_greatest { terms.max() } else { terms.min() };
    p.store(result, apply([], |[]| found), []);
}
