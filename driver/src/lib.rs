//! A compiler for weather and climate stencils.
//!
//! [`Program::parse`] reads a program in the `stencil` and `neighbor` dialects, [`Program::compile`] readies it
//! for a CPU or a GPU, and [`Compiled::call`] runs it on the fields and tables of [`runtime`].

mod aot;
mod artifact;
mod cache;
mod compiled;
mod elements;
mod error;
pub mod files;
pub mod harness;
mod interpreter;
mod jit;
mod options;
mod program;
#[doc(hidden)]
pub mod tools;

pub use compiled::Compiled;
pub use error::{Diagnostic, Error, Result};
pub use options::{Fusion, Options, Target};
pub use program::{DefaultValue, DimKind, Program};
pub use stencil_runtime as runtime;
