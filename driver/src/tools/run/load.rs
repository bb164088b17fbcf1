//! Reads what the command line names.

use std::path::Path;
use std::{fs, io};

use crate::Program;
use crate::files::{self, FieldFile};
use crate::harness::{Arguments, Setup};
use crate::runtime::Field;
use crate::runtime::mesh::Mesh;

use super::Result;
use super::cli::Cli;

pub fn program(cli: &Cli) -> Result<Program> {
    let (name, source) = if cli.file == Path::new("-") {
        let mut source = Vec::new();
        ("<stdin>".to_owned(), io::copy(&mut io::stdin(), &mut source).map(|_| source))
    } else {
        (cli.file.display().to_string(), fs::read(&cli.file))
    };
    let source = source.map_err(|error| format!("{name}: {error}"))?;
    Ok(match &cli.program {
        Some(program) => Program::parse_named(source, &name, program)?,
        None => Program::parse(source, &name)?,
    })
}

/// A file wins over a built-in mesh of the same name.
pub fn mesh(grid: &Path) -> Result<Mesh> {
    if grid.exists() {
        return Ok(files::read_grid(grid)?);
    }
    match grid.to_str().and_then(Mesh::built_in) {
        Some(mesh) => Ok(mesh.map_err(|error| format!("{}: {error}", grid.display()))?),
        None => Err(format!("{}: no such file, nor a built-in mesh such as R2B5 or torus4x3", grid.display()).into()),
    }
}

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
