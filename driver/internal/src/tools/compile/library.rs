//! Makes the library that the command line of `stencil-compile` asks for.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::cli::Cli;
use crate::Options;
use crate::aot::library::{RUNTIME, Recipe};
use crate::aot::step::{self, StepFile};
use crate::aot::{Linker, Order, check_library_name};
use crate::jit::{self, Host};
use crate::tools::{Result, inputs};

/// A word in the first line of each source file that we write, by which we recognise our own files.
const SIGNATURE: &str = "stencil-compile";

pub fn make(cli: &Cli, is_shared: bool) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let stem = cli.output.file_stem().unwrap_or_default().to_string_lossy();
    let name = cli.library.name.as_deref().unwrap_or(stem.strip_prefix("lib").unwrap_or(&stem));
    check_library_name(name).map_err(|problem| format!("`{name}` cannot name functions, as {problem}; use --name"))?;
    let host = cli.cpu.as_ref().unwrap_or(jit::host());
    let target = cli.library.target.unwrap_or_default();
    let recipe = Recipe {
        name,
        is_shared,
        is_for_ranks: cli.library.ranks,
        options: &Options { target, pass_options: cli.pass_options.clone(), ..Options::default() },
        order: cli.order.unwrap_or(Order::Fortran),
        host,
        runtime: &runtime(cli.library.runtime.as_deref(), host)?,
        linker: &Linker::new(cli.cc.as_deref(), host),
    };
    let files = if cli.has_step() {
        let (file, contents) = inputs::source(&cli.sources[0])?;
        step::make(&recipe, StepFile::parse(&contents, &file)?, &cli.output)?
    } else {
        recipe.apply(&super::specialized(cli)?, &cli.output)?
    };
    files.iter().filter(|(path, _)| *path != cli.output).try_for_each(|(path, _)| check_replaceable(path))?;
    Ok(files)
}

/// Refuses to replace a file that we did not write. A model may well have its own `diffusion.f90` beside
/// `diffusion.mlir`.
fn check_replaceable(path: &Path) -> Result<()> {
    let old = fs::read(path).unwrap_or_default();
    if old.is_empty() || String::from_utf8_lossy(&old).lines().next().is_some_and(|line| line.contains(SIGNATURE)) {
        return Ok(());
    }
    Err(format!("{} would be replaced, and is not ours; use another folder or --name", path.display()).into())
}

fn runtime(file: Option<&Path>, host: &Host) -> Result<Cow<'static, [u8]>> {
    match file {
        Some(file) => Ok(fs::read(file).map_err(|error| format!("{}: {error}", file.display()))?.into()),
        None if host.architecture() == env::consts::ARCH && !RUNTIME.is_empty() => Ok(RUNTIME.into()),
        None => {
            let architecture = host.architecture();
            let triple = format!("{architecture}-unknown-linux-gnu");
            Err(format!(
                "this stencil-compile carries no runtime for {architecture}. In stencil-mlir's sources, run\n  \
                 cargo build --package stencil-capi --profile capi --target {triple}\n\
                 and pass --runtime target/{triple}/capi/libstencil_capi.a"
            )
            .into())
        }
    }
}
