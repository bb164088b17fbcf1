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

use super::{Result, explain};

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
