//! `stencil-opt`. See `docs/tools.md`.

fn main() -> std::process::ExitCode {
    stencil_mlir::tools::opt(std::env::args_os().collect()).into()
}
