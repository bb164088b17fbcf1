//! `stencil-run`: runs a program on a mesh, checks its results and times it. See `docs/tools.md`.

mod cli;
mod json;
mod load;
mod progress;
mod report;
mod steps;
mod timing;

use std::ffi::OsString;
use std::io::{self, Write};

use crate::Error;
use crate::harness::BindError;

type Failure = Box<dyn std::error::Error>;
type Result<T> = std::result::Result<T, Failure>;

/// Runs `stencil-run`.
pub fn main(args: Vec<OsString>) -> u8 {
    let cli: cli::Cli = match super::parse(args) {
        Ok(cli) => cli,
        Err(status) => return status,
    };
    let printed = steps::run(&cli).and_then(|report| {
        let text = if cli.json { format!("{:#}\n", json::render(&report)) } else { report.to_string() };
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot print: {error}").into()),
            _ => Ok(report.passed()),
        }
    });
    match printed {
        Ok(true) => 0,
        Ok(false) => 1,
        Err(failure) => {
            eprintln!("{}", explain(&failure));
            2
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
