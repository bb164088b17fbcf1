//! What passes need to know about the IR.

pub mod comparison;
pub mod loops;
pub mod machine;
pub mod paths;
pub mod region;
pub mod stage;
pub mod symbolic;
pub mod weights;
