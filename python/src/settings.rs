//! The user's choices of how and where a program is compiled and run.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use stencil_base::Keyword;
use stencil_mlir::{Options, Target};

/// The attributes of `_options.Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    target: String,
    fusion: String,
    pass_options: String,
    check: String,
    cache: Option<PathBuf>,
    pub threads: Option<usize>,
    pub device: Option<usize>,
}

/// How a program's calls are executed.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Compiled code runs on arrays in the target's own memory.
    Compiled(Target),
    /// Compiled code runs on a GPU, and each call copies host arrays there and back.
    GpuStaged,
    Interpreter,
}

impl Mode {
    /// Returns the name that the user gives as the `target`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compiled(target) => target.keyword(),
            Self::GpuStaged => "gpu_staged",
            Self::Interpreter => "interpreter",
        }
    }

    pub fn target(self) -> Target {
        match self {
            Self::Compiled(target) => target,
            Self::GpuStaged => Target::Gpu,
            Self::Interpreter => Target::Cpu,
        }
    }
}

impl Settings {
    pub fn mode(&self) -> PyResult<Mode> {
        match self.target.as_str() {
            "gpu_staged" => Ok(Mode::GpuStaged),
            "interpreter" => Ok(Mode::Interpreter),
            word => keyword("target", word).map(Mode::Compiled),
        }
    }

    pub fn options(self) -> PyResult<Options> {
        let mut options = Options::for_target(self.mode()?.target());
        options.fusion = keyword("fusion", &self.fusion)?;
        options.check = self.check.parse().map_err(PyValueError::new_err)?;
        (options.pass_options, options.cache) = (self.pass_options, self.cache);
        Ok(options)
    }
}

fn keyword<T: Keyword>(setting: &str, word: &str) -> PyResult<T> {
    T::from_keyword(word).map_err(|expected| PyValueError::new_err(format!("unknown {setting} '{word}': {expected}")))
}
