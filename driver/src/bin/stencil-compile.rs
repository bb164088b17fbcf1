//! `stencil-compile`. See `docs/tools.md`.

fn main() -> std::process::ExitCode {
    stencil_mlir::tools::compile(std::env::args_os().collect()).into()
}
