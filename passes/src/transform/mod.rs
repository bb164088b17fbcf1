//! Transformations from one program to another. Their results are fused and lowered like any other program.

pub mod calls;
pub mod distribute;
pub mod faults;
pub mod forward;
pub mod guard;
pub mod reductions;
pub mod translate;
pub mod trim;
