//! `stencil-compile`: compiles a program ahead of time. See `docs/tools.md`.

mod bundle;
mod cli;
mod library;

use std::ffi::OsString;
use std::path::Path;

use stencil_runtime::ParamKind;
use stencil_runtime::files::FilesInUse;
use stencil_runtime::mesh::Mesh;

use self::cli::{Cli, Product};
use super::{Result, explain, inputs, python};
use crate::aot::{self, Order};
use crate::artifact::Artifact;
use crate::{Options, Program, Target, files, harness};

/// Runs `stencil-compile`.
pub fn main(args: Vec<OsString>) -> u8 {
    match super::parse(args).map(|cli| compile(&cli)) {
        Ok(Ok(())) => 0,
        Ok(Err(failure)) => {
            eprintln!("{}", explain(&failure));
            2
        }
        Err(status) => status,
    }
}

fn compile(cli: &Cli) -> Result<()> {
    let product = cli.product()?;
    check_pass_options(&cli.pass_options)?;
    files_read(cli).writes("the output", &cli.output)?;
    files::check_writable(&cli.output)?;
    let files = match product {
        Product::Library { is_shared } => library::make(cli, is_shared)?,
        Product::Ptx => vec![(cli.output.clone(), ptx(cli)?.into())],
        Product::Bundle => vec![(cli.output.clone(), bundle::make(cli)?)],
    };
    let mut used = files_read(cli);
    files.iter().try_for_each(|(path, _)| used.writes("the output", path))?;
    Ok(files::write_together(&files)?)
}

fn files_read(cli: &Cli) -> FilesInUse {
    let mut used = FilesInUse::default();
    used.reads("the source", cli.sources.iter().map(|source| inputs::source_path(source)));
    used.reads("--runtime", &cli.library.runtime);
    used.reads("--grid", cli.bundle.grid.iter().flat_map(|path| files::parts(path)));
    used.reads("--input", cli.bundle.input.iter().flat_map(|path| files::parts(path)));
    used.reads("--hand-written", &cli.bundle.hand_written);
    used
}

fn check_pass_options(options: &str) -> Result<()> {
    if let Some(setting) = options.split_whitespace().find(|setting| setting.starts_with("target=")) {
        return Err(format!("option `{setting}`: the output and --target choose that").into());
    }
    Ok(options.parse::<stencil_passes::Options>().map(drop)?)
}

/// Reads a program from a file or from a Python module. A GT4Py program's tables are those of a triangle mesh by
/// default.
fn read(cli: &Cli, source: &Path) -> Result<Program> {
    if python::is_in_python(source) {
        return python::export(source, cli.offset_provider.as_deref(), &Mesh::torus(3, 3)?);
    }
    inputs::program(source, cli.program.as_deref())
}

/// Reads the only source, and fixes the parameters that `--set` names at their values.
fn specialized(cli: &Cli) -> Result<Program> {
    let program = read(cli, &cli.sources[0])?;
    let signature = program.signature();
    let value = |name: &str, text: &str| match signature.params.iter().find(|param| param.name == name).map(|p| &p.kind)
    {
        Some(&ParamKind::Scalar { dtype }) if !dtype.is_float() => harness::parse_literal(text, dtype),
        _ => Err(format!("`{}` has no such integer or bool", signature.name)),
    };
    let mut values = Vec::new();
    for (name, text) in &cli.set {
        values.push((name.as_str(), value(name, text).map_err(|problem| format!("--set {name}: {problem}"))?));
    }
    Ok(program.with_static(&values)?)
}

fn ptx(cli: &Cli) -> Result<String> {
    let program = specialized(cli)?;
    let options = Options { target: Target::Gpu, pass_options: cli.pass_options.clone(), ..Options::default() };
    let variant = aot::usual(program.signature(), cli.order.unwrap_or(Order::Fortran));
    Ok(Artifact::build(&program, &options, &variant)?.ptx.ok_or("there is no PTX")?)
}
