//! Operations on public types that our own Python package, tests and benchmarks need, and that users must not see.

use std::sync::Arc;

use stencil_runtime::{Arg, Executable, Variant};

pub use crate::compiled::TableUses;
pub use crate::diagnosis::{Diagnosis, Obstacle, diagnose};
pub use crate::explanation::render as render_explanation;
use crate::files::Direction;
pub use crate::files::netcdf::library as netcdf;
use crate::harness::{self, Arguments};
pub use crate::merge::{Call, Event, Merged, MovedView, Plan, Step, plan_merges};
pub use crate::traffic::compulsory_traffic;
use crate::{Compiled, Program, Result};

/// Like [`Compiled::prepare`], but never guards conditional reads: the code needs every position that it could read.
pub fn prepare_unguarded(compiled: &Compiled, args: &[Arg]) -> Result<Arc<Executable>> {
    compiled.prepare_unguarded(args)
}

/// Returns the code for `variant`, so that a program can be compiled before its arguments exist.
pub fn prepare_variant(compiled: &Compiled, variant: &Variant) -> Result<Arc<Executable>> {
    compiled.prepare_variant(variant)
}

/// Returns the options that the program is compiled with.
pub fn compile_options(compiled: &Compiled) -> &crate::Options {
    compiled.options()
}

/// Returns what a dimension runs along, if models commonly use its name: `x`, `y`, `z`, `time` or `mesh`.
pub fn direction_by_name(dim: &str) -> Option<&'static str> {
    harness::direction_by_name(dim).map(|direction| match direction {
        Direction::X => "x",
        Direction::Y => "y",
        Direction::Z => "z",
        Direction::Time => "time",
        Direction::Mesh => "mesh",
    })
}

/// Tells whether the program's calls are checked or captured, and so must each run by itself.
pub fn is_observed(compiled: &Compiled) -> bool {
    compiled.is_observed()
}

/// Returns how the program uses the table that is its parameter `number`.
pub fn table_uses(compiled: &Compiled, number: usize) -> Result<TableUses> {
    compiled.table_uses(number)
}

/// Returns the program of `arguments`, with every integer and bool parameter fixed at its value there.
pub fn static_program(arguments: &Arguments) -> Result<Program> {
    arguments.static_program()
}
