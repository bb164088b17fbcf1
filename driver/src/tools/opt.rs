//! `stencil-opt`: `mlir-opt` for the `stencil` and `neighbor` dialects.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use clap::{Arg, ArgAction, Command, ValueHint};
use stencil_dialects::ir::check_text;

use crate::error::Source;

const OVERVIEW: &str = "\
Runs passes on the stencil and neighbor dialects.

Examples:
  stencil-opt diffusion.mlir --stencil-infer-domains --stencil-fuse='explain=true'
  stencil-opt diffusion.mlir --stencil-gpu-pipeline='chip=sm_90' --mlir-print-ir-after-all
  source <(stencil-opt --completions bash)
";

/// Of MLIR's many flags, those that are worth completing.
const MLIR_FLAGS: [&str; 9] = [
    "canonicalize",
    "cse",
    "mlir-print-debuginfo",
    "mlir-print-ir-after-all",
    "mlir-print-op-generic",
    "mlir-timing",
    "pass-pipeline",
    "split-input-file",
    "verify-diagnostics",
];

/// Runs `stencil-opt`. MLIR reads the command line, and may end the process; so call it once.
pub fn main(args: Vec<OsString>) -> u8 {
    let first = args.get(1).and_then(|arg| arg.to_str()).unwrap_or_default();
    if matches!(first.split('=').next(), Some("--version" | "-V" | "--completions")) {
        return super::read(outline(), args).err().unwrap_or(0);
    }
    for file in args.iter().skip(1).map(Path::new).filter(|file| file.is_file()) {
        let name = file.display().to_string();
        if let Err(refusal) = check_text(&fs::read(file).unwrap_or_default(), &name) {
            eprintln!("{}", Source::default().error(vec![refusal]));
            return 1;
        }
    }
    stencil_passes::register();
    stencil_dialects::pass::opt_main(args, OVERVIEW)
}

/// As much of the command line as `--version` and `--completions` need.
fn outline() -> Command {
    let flags = stencil_passes::names().chain(MLIR_FLAGS);
    Command::new("stencil-opt")
        .version(env!("CARGO_PKG_VERSION"))
        .arg(Arg::new("file").value_hint(ValueHint::FilePath))
        .arg(Arg::new("output").short('o').value_hint(ValueHint::FilePath))
        .args(flags.map(|name| Arg::new(name).long(name).action(ArgAction::SetTrue)))
}
