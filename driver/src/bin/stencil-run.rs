//! `stencil-run`. See `docs/tools.md`.

fn main() -> std::process::ExitCode {
    stencil_mlir::tools::run(std::env::args_os().collect()).into()
}
