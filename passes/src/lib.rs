//! Every analysis and transformation of stencil-mlir. `pipeline.rs` lists the passes in order.
//!
//! Each module below imports only from those before it, which a test checks.
//!
//! | Module | Job |
//! |---|---|
//! | `target` | Describes CPUs and GPUs, and holds the cost model and all tuning numbers |
//! | `options` | Parses the options that all passes share |
//! | `math` | Defines the maths functions, for both the interpreter and compiled code |
//! | `analysis` | Finds facts about the IR, and changes nothing |
//! | `rewrite` | Holds the helpers for emitting and simplifying IR that many passes use |
//! | `prepare` | Brings a program into the form that fusion expects |
//! | `transform` | Turns a program into another one: for calls, checked mode, guarded reads, ranks and reductions |
//! | `fuse`, `schedule` | Fuse producers into stages, and choose their loop orders and tiles |
//! | `loops` | Turns stages into loops, and improves those for any machine |
//! | `cpu`, `gpu` | Optimise loops for one kind of machine, with one file per optimisation |
//! | `emit` | Turns fields into addresses, and kernels into functions |
//!
//! This crate is internal and makes no promise of stability; embed `stencil_mlir` instead.

mod analysis;
mod cpu;
mod emit;
mod fuse;
mod gpu;
mod loops;
mod math;
mod options;
mod pipeline;
mod prepare;
mod rewrite;
mod schedule;
mod target;
#[cfg(test)]
mod tests;
mod transform;

pub use analysis::cuboid::Cuboid;
pub use analysis::estimate::Estimate;
pub use analysis::footprint::{Effect, Footprint, Reach};
pub use emit::lowered::Lowered;
pub use math::functions::evaluate;
pub use options::Options;
pub use pipeline::{distribute, estimate, fold, lower, lower_rank, names, register};
pub use rewrite::simplify::simplify;
pub use target::merging;
pub use transform::calls::inline_calls;
pub use transform::distribute::{Distribution, Step};
pub use transform::faults::{Cause, Site, Sites, Watch, trace_faults};
pub use transform::forward::{Fate, forward_stores};
pub use transform::guard::{conditionally_read, guard_known_reads};
pub use transform::translate::{pinned_dims, shifted, translate};
pub use transform::trim::trim_stores;
