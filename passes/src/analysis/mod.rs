//! Facts about the IR that passes need. Nothing here changes the IR.

pub mod columns;
pub mod comparison;
pub mod cuboid;
pub mod estimate;
pub mod facts;
pub mod fields;
pub mod footprint;
pub mod halo;
pub mod loops;
pub mod paths;
pub mod registers;
pub mod skew;
pub mod speculation;
pub mod sum;
pub mod sweeps;
pub mod termination;
pub mod varying;
