//! What passes need to know about the IR.

pub mod columns;
pub mod comparison;
pub mod halo;
pub mod loops;
pub mod machine;
pub mod paths;
pub mod region;
pub mod registers;
pub mod stage;
pub mod symbolic;
pub mod varying;
pub mod waves;
pub mod weights;
