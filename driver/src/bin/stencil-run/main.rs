//! `stencil-run`: runs a program on a mesh, checks its results and times it. See `docs/tools.md`.

mod cli;
mod json;
mod load;
mod progress;
mod report;
mod run;
mod timing;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use stencil_mlir::Error;
use stencil_mlir::harness::BindError;

type Failure = Box<dyn std::error::Error>;
type Result<T> = std::result::Result<T, Failure>;

fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    let printed = run::run(&cli).and_then(|report| {
        let text = if cli.json { format!("{:#}\n", json::render(&report)) } else { report.to_string() };
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot print: {error}").into()),
            _ => Ok(report.passed()),
        }
    });
    match printed {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(failure) => {
            eprintln!("{}", explain(&failure));
            ExitCode::from(2)
        }
    }
}

fn explain(failure: &Failure) -> String {
    match (failure.downcast_ref(), failure.downcast_ref()) {
        // Diagnostics carry their own position and severity.
        (Some(Error::Program(_)), _) | (_, Some(BindError::Program(Error::Program(_)))) => failure.to_string(),
        (_, Some(BindError::MissingScalars(names))) => format!("error: {failure}; add --set {}=VALUE", names[0]),
        _ => format!("error: {failure}"),
    }
}
