//! What the command lines of several tools name: programs, meshes and values.

use std::path::Path;
use std::{fs, io};

use super::Result;
use crate::runtime::mesh::Mesh;
use crate::{Program, files};

pub fn program(file: &Path, program: Option<&str>) -> Result<Program> {
    let (name, source) = if file == Path::new("-") {
        let mut source = Vec::new();
        ("<stdin>".to_owned(), io::copy(&mut io::stdin(), &mut source).map(|_| source))
    } else {
        (file.display().to_string(), fs::read(file))
    };
    let source = source.map_err(|error| format!("{name}: {error}"))?;
    Ok(match program {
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

/// Reads `NAME=VALUE`.
pub fn assignment<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("it has no `=`")?;
    let name = name.trim().trim_start_matches(['%', '@']);
    Ok((name.to_owned(), value.trim().parse().map_err(|error: T::Err| error.to_string())?))
}
