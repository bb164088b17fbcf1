//! The integration tests, a module per topic.

mod bad_input;
mod builder;
mod bundles;
mod checked;
mod columns;
mod command;
mod diffusion_compiled;
mod diffusion_formulas;
mod embedding;
mod emulator;
mod files;
mod fuzz;
mod gpu_math;
mod grid_files;
mod interpreter;
mod libraries;
mod limits;
mod math;
mod reference;
mod regressions;
mod schedules;
mod serialbox;
mod solvers;
mod specialization;
mod stencil_run;
mod support;
