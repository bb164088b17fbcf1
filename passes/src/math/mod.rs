//! Maths functions.

mod format;
mod hot;
mod real;

pub use hot::{exp, log, pow};
