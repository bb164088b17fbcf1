//! Turns the errors of the compiler and the runtime into Python exceptions.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError};
use pyo3::{PyErr, import_exception};
use stencil_mlir::{Error, runtime};

import_exception!(stencil_mlir._errors, CompileError);
import_exception!(stencil_mlir._errors, ArgumentError);
import_exception!(stencil_mlir._errors, FaultError);

/// Returns the Python exception for an error of the compiler or the runtime.
pub fn raise(error: impl Into<Error>) -> PyErr {
    use runtime::Error::*;
    let error = error.into();
    let message = error.to_string();
    match error {
        Error::Run(OutOfMemory { .. } | OutOfDeviceMemory { .. }) => PyMemoryError::new_err(message),
        Error::Run(
            Argument { .. } | ArgumentCount { .. } | Layout(_) | TableEntry { .. } | Check(_) | OtherRank { .. },
        ) => ArgumentError::new_err(message),
        Error::Fault(_) | Error::Run(AfterStores(_)) => FaultError::new_err(message),
        Error::Run(_) | Error::Capture(_) => PyRuntimeError::new_err(message),
        _ => CompileError::new_err(message),
    }
}

/// Returns an `ArgumentError`. `problem` is the rest of a sentence whose start, "argument `name`", a caller adds.
pub fn refuse(problem: impl Into<String>) -> PyErr {
    ArgumentError::new_err(problem.into())
}

/// A Python exception that a callback raised, while it passes through the compiler as an error.
pub struct Raised(pub PyErr);

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        Self(raise(error))
    }
}
