//! The command-line tools, for the package's scripts.

use std::ffi::OsString;
use std::io::{self, Write};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Runs a tool on its whole command line, and returns its exit status.
#[pyfunction]
pub fn run_tool(name: &str, args: Vec<OsString>) -> PyResult<u8> {
    crate::netcdf::choose_library();
    let tool = stencil_driver::tools::named(name);
    let status = tool.ok_or_else(|| PyValueError::new_err(format!("there is no tool '{name}'")))?(args);
    // Rust flushes its standard output only at the end of a Rust `main`, and this process has none.
    _ = io::stdout().flush();
    Ok(status)
}
