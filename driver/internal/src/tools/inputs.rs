//! Reads the programs, meshes and values that the tools' command lines name.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use stencil_base::Keyword;
use stencil_dialects::ir::MOST_BYTES;

use super::Result;
use crate::Program;

/// Returns the path of a source, where `-` stands for standard input.
pub fn source_path(file: &Path) -> &Path {
    if file == Path::new("-") { Path::new("/dev/stdin") } else { file }
}

/// Returns a source's name for messages, and its bytes. Reading stops once they are too many for a program.
pub fn source(file: &Path) -> Result<(String, Vec<u8>)> {
    let (mut bytes, enough) = (Vec::new(), (MOST_BYTES + "\u{feff}".len() + 1) as u64);
    let (name, outcome) = if file == Path::new("-") {
        ("<stdin>".to_owned(), io::stdin().take(enough).read_to_end(&mut bytes))
    } else {
        (file.display().to_string(), File::open(file).and_then(|file| file.take(enough).read_to_end(&mut bytes)))
    };
    outcome.map_err(|error| format!("{name}: {error}"))?;
    Ok((name, bytes))
}

pub fn program(file: &Path, program: Option<&str>) -> Result<Program> {
    let (name, source) = source(file)?;
    Ok(match program {
        Some(program) => Program::parse_named(source, &name, program)?,
        None => Program::parse(source, &name)?,
    })
}

/// Parses `NAME=VALUE`.
pub fn assignment<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("it has no `=`")?;
    let name = name.trim().trim_start_matches(['%', '@']);
    Ok((name.to_owned(), value.trim().parse().map_err(|error: T::Err| error.to_string())?))
}

/// Returns a parser for the words of `T`, which also lists them in help and completions.
pub fn keyword<T: Keyword + Send + Sync>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::ALL.iter().map(|&(_, word)| word)).try_map(|word| T::from_keyword(&word))
}
