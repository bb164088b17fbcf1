//! A compiler for weather and climate stencils.

mod elements;
pub mod files;
