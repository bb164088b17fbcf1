//! Every analysis and transformation of stencil-mlir. [`pipeline`] lists them in order.
//!
//! This crate is internal and makes no promise of stability; embed `stencil_mlir` instead.

mod facts;
mod legalize;
mod lowered;
mod math;
mod options;
mod pipeline;

pub use facts::ParamFacts;
pub use lowered::Lowered;
pub use math::{exp, libdevice, log, pow};
pub use pipeline::{pipeline, register};
