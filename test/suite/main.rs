//! The integration tests, a module per topic.

mod diffusion_formulas;
mod interpreter;
mod math;
mod support;
