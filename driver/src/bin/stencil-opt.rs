//! `mlir-opt` for the `stencil` and `neighbor` dialects.

use std::process::ExitCode;

fn main() -> ExitCode {
    stencil_passes::register();
    stencil_dialects::pass::opt_main(std::env::args_os(), "The stencil-mlir optimiser driver").into()
}
