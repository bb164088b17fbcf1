//! Reads what the command line names.

use std::path::Path;

use crate::files::FieldFile;
use crate::harness::{Arguments, Setup};
use crate::runtime::Field;

use super::Result;
use super::cli::Cli;

pub fn setup(cli: &Cli) -> Result<Setup> {
    Ok(Setup {
        levels: cli.levels.get(),
        layout: cli.layout(cli.compile_target()),
        seed: cli.seed,
        sizes: cli.size.iter().cloned().collect(),
        scalars: cli.set.iter().cloned().collect(),
        inputs: cli.input.iter().map(|path| Ok(FieldFile::open(path)?)).collect::<Result<_>>()?,
    })
}

/// What `path` holds for each output. A file that holds none would pass any result, so it is refused.
pub fn expected(path: &Path, arguments: &Arguments) -> Result<Vec<Option<Field>>> {
    let expected = arguments.expected(&FieldFile::open(path)?)?;
    if expected.iter().all(Option::is_none) {
        let outputs = Vec::from_iter(arguments.outputs().map(|output| output.name)).join(", ");
        return Err(format!("{} holds none of the program's outputs ({outputs})", path.display()).into());
    }
    Ok(expected)
}
