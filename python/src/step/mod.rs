//! The native part of a recorded step. `stencil_mlir/_record` finds the calls, and this module replays them.

mod calls;
mod interception;
mod memory;
mod merging;
mod reduction;

pub use calls::Calls;
pub use interception::{intercept, intercepts, operands};
pub use memory::{Window, layouts};
pub use merging::plan;
pub use reduction::extreme;
