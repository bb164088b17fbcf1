//! The implementation of the library `stencil_mlir` and of the command-line tools.
//!
//! This crate is internal to stencil-mlir. `stencil_mlir` re-exports some of its types, and with them their `pub`
//! methods. So a method that only our own crates may call is `pub(crate)`, and has a function in [`internal`].

#![warn(missing_docs)]

mod aot;
mod artifact;
pub mod build;
mod cache;
mod checked;
mod compiled;
mod diagnosis;
mod elements;
mod error;
mod explanation;
pub mod files;
mod guarded;
pub mod harness;
pub mod internal;
mod interpreter;
mod jit;
mod merge;
mod once_map;
mod options;
mod program;
mod ranks;
pub mod tools;
mod traffic;
mod tune;

pub use compiled::Compiled;
pub use error::{Diagnostic, Error, Location, Result, Severity};
pub use options::{Check, Options};
pub use program::{DefaultValue, Program};
pub use stencil_base::{DimKind, Fusion, Target};
pub use tune::Tuned;
