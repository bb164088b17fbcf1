//! Compiles ahead of time, into files that run without LLVM.

pub mod bundle;
mod c;
mod fortran;
pub mod library;
mod linker;
mod names;
pub mod step;
mod variants;

pub use linker::Linker;
pub use names::check_library_name;
use stencil_runtime::Variant;
use stencil_runtime::aot::Code;
use stencil_runtime::threads::map_in_parallel;
pub use variants::{Order, usual};

use crate::artifact::Artifact;
use crate::jit::Host;
use crate::{Options, Program};

/// A result whose error tells the user why a file could not be made.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Compiles the program of each job, on all cores, and returns the descriptions of the code and the object files. Each
/// host function is named `prefix` followed by the job's number.
fn build_all(host: &Host, prefix: &str, jobs: &[(&Program, Options, &Variant)]) -> Result<(Vec<Code>, Vec<Vec<u8>>)> {
    let built = map_in_parallel(&Vec::from_iter(jobs.iter().enumerate()), |(number, (program, options, variant))| {
        Artifact::build_for(host, Some(&format!("{prefix}{number}")), program, options, variant)
    });
    let split = |Artifact { object, entry, kernels, ptx }| (Code { entry, kernels, ptx }, object);
    Ok(built.into_iter().map(|artifact| artifact.map(split)).collect::<crate::Result<_>>()?)
}
