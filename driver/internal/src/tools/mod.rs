//! The command-line tools, as functions: the binaries call them, and so do the Python package's scripts.
//!
//! Their command lines are stable, as `docs/tools.md` describes them. These functions are not.

mod compile;
mod inputs;
mod opt;
mod python;
mod run;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{Arg, Command, Parser, value_parser};
use clap_complete::Shell;

use crate::Error;
use crate::harness::BindError;

type Failure = Box<dyn std::error::Error>;
type Result<T, E = Failure> = std::result::Result<T, E>;

/// A tool takes its whole command line, and returns its exit status.
pub type Tool = fn(Vec<OsString>) -> u8;

pub use compile::main as compile;
pub use opt::main as opt;
pub use run::main as run;

/// Returns the tool that the binary called `name` runs.
pub fn named(name: &str) -> Option<Tool> {
    match name {
        "stencil-compile" => Some(compile),
        "stencil-opt" => Some(opt),
        "stencil-run" => Some(run),
        _ => None,
    }
}

/// Parses a command line. `Err` holds the exit status, once help, completions or an error have been printed.
fn parse<Cli: Parser>(args: Vec<OsString>) -> Result<Cli, u8> {
    let matches = read(Cli::command(), args)?;
    Cli::from_arg_matches(&matches).map_err(print)
}

fn read(command: Command, args: Vec<OsString>) -> Result<clap::ArgMatches, u8> {
    let completions = Arg::new("completions").long("completions").value_name("SHELL").exclusive(true);
    let completions = completions.value_parser(value_parser!(Shell)).help_heading(None::<&str>);
    let mut command = command.arg(completions.help("Print the script that completes this command in a shell"));
    let matches = command.try_get_matches_from_mut(args).map_err(print)?;
    let Some(&shell) = matches.get_one::<Shell>("completions") else { return Ok(matches) };
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut command, name, &mut script);
    Err(if io::stdout().write_all(&script).is_ok() { 0 } else { 2 })
}

fn print(message: clap::Error) -> u8 {
    _ = message.print();
    if message.use_stderr() { 2 } else { 0 }
}

fn explain(failure: &Failure) -> String {
    match (failure.downcast_ref(), failure.downcast_ref()) {
        // Diagnostics carry their own position and severity.
        (Some(Error::Program(_) | Error::Fault(_)), _) | (_, Some(BindError::Program(Error::Program(_)))) => {
            failure.to_string()
        }
        (_, Some(BindError::MissingScalars(names))) => format!("error: {failure}; add --set {}=VALUE", names[0]),
        _ => format!("error: {failure}"),
    }
}
