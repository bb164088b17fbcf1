//! The integration tests, a module per topic.

mod bad_input;
mod builder;
mod bundles;
mod columns;
mod command;
mod diffusion_compiled;
mod diffusion_formulas;
mod embedding;
mod emulator;
mod files;
mod gpu_math;
mod interpreter;
mod libraries;
mod math;
mod random;
mod reference;
mod regressions;
mod schedules;
mod solvers;
mod specialization;
mod stencil_run;
mod support;
