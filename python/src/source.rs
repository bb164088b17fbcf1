//! The front ends, with one function for each language, and the `Source` that they all yield.

use pyo3::prelude::*;
use stencil_frontend::{ImportError, Imported, Input};
use stencil_mlir::Program;
use stencil_runtime::fork;

use crate::error::{CompileError, raise};
use crate::signature;

/// A verified program in the dialects, and where a call holds its arguments.
#[pyclass(frozen, module = "stencil_mlir._native")]
pub struct Source {
    /// The program, with the names and defaults of its parameters and the source text that its errors quote.
    pub program: Program,
    /// The input for each parameter of `program`.
    pub inputs: Vec<Input>,
    /// The number of positional arguments in a call.
    pub argument_count: usize,
}

impl Source {
    /// Wraps a program whose calls pass one argument for each parameter, in order.
    pub fn of(program: Program) -> Self {
        let inputs = signature::inputs(&program);
        Self { program, argument_count: inputs.len(), inputs }
    }

    /// Runs a front end without the GIL, and verifies its result. An error that has no position names `language`.
    pub fn import(
        py: Python,
        language: &str,
        front_end: impl FnOnce() -> Result<Imported, ImportError> + Send,
    ) -> PyResult<Self> {
        py.detach(|| {
            let _hold = fork::hold();
            let Imported { bytecode, inputs, argument_count } =
                front_end().map_err(|error| CompileError::new_err(error.to_string()))?;
            Ok(Self { program: Program::parse(bytecode, language).map_err(raise)?, inputs, argument_count })
        })
    }
}

/// Imports GT4Py's IR from the JSON that `gt4py/_gtir.py` writes.
#[pyfunction]
pub fn import_gtir(py: Python, json: &str) -> PyResult<Source> {
    Source::import(py, "GTIR", || stencil_gtir::import(json))
}

/// Parses MLIR text or bytecode. Errors name `file`, and `name` chooses among several programs.
#[pyfunction]
pub fn parse_mlir(py: Python, content: &[u8], file: &str, name: Option<&str>) -> PyResult<Source> {
    let parsed = py.detach(|| match name {
        Some(name) => Program::parse_named(content, file, name),
        None => Program::parse(content, file),
    });
    parsed.map(Source::of).map_err(raise)
}
