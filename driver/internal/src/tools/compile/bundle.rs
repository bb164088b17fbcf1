//! Makes the bundle that the command line of `stencil-compile` asks for.

use std::fs;
use std::path::Path;

use stencil_replay::{Bundle, HandWritten};

use super::cli::{BundleArgs, Cli};
use crate::aot::Linker;
use crate::aot::bundle::Recipe;
use crate::files::{self, FieldFile, MeshFile, MeshFormat};
use crate::harness::{Layout, Setup};
use crate::jit::Host;
use crate::tools::Result;

/// The default CPU of a bundle. The host of every GPU that we compile for supports it, so a bundle runs on any of them.
const PORTABLE_CPU: &str = if cfg!(target_arch = "x86_64") { "x86-64-v3" } else { "neoverse-n1" };
const HAND_WRITTEN_VERSION: u32 = 1;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct HandWrittenFile {
    version: u32,
    kernels: HandWritten,
}

pub fn make(cli: &Cli) -> Result<Vec<u8>> {
    let args = &cli.bundle;
    let grid = args.grid.as_deref().unwrap_or(Path::new("R2B5"));
    let mut setup = Setup { layout: Layout::Horizontal, ..Setup::default() };
    setup.levels = args.levels.map_or(setup.levels, |levels| levels.get());
    (setup.sizes, setup.scalars) = (args.size.iter().cloned().collect(), cli.set.iter().cloned().collect());
    let host = cli.cpu.clone().map_or_else(|| Host::named(PORTABLE_CPU), Ok)?;
    let hand_written = args
        .hand_written
        .as_deref()
        .map(|path| read_hand_written(path).map_err(|error| format!("{}: {error}", path.display())));
    let hand_written = hand_written.transpose()?;
    let MeshFile { mesh, format, .. } = files::open_mesh(grid)?;
    let recipe = Recipe {
        mesh: &mesh,
        mesh_is_built_in: format == MeshFormat::BuiltIn,
        setup: &setup,
        patterns: &args.input.iter().map(|path| FieldFile::open(path)).collect::<Result<Vec<_>, _>>()?,
        is_static: args.is_static,
        pass_options: &cli.pass_options,
        schedules: &schedules(args)?,
        hand_written: hand_written.as_ref(),
        linker: &Linker::new(cli.cc.as_deref(), &host),
        host: &host,
    };
    let bundled = |source: &Path| {
        let program = super::read(cli, source)?;
        let is_named_by_file = cli.program.is_none() && source.is_file();
        recipe.apply(&if is_named_by_file { stem(source) } else { program.signature().name.clone() }, &program)
    };
    let programs = cli.sources.iter().map(|source| bundled(source)).collect::<Result<_>>()?;
    Ok(Bundle { grid: stem(grid), programs }.to_bytes()?)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

/// Returns each distinct set of pass options, and whether it is the baseline.
fn schedules(args: &BundleArgs) -> Result<Vec<(String, bool)>> {
    let tidy = |text: &String| Vec::from_iter(text.split_whitespace().filter(|word| *word != "default")).join(" ");
    let baseline = args.baseline.as_ref().map(tidy);
    let variants = args.variant.iter().map(tidy).chain(args.variant.is_empty().then(String::new));
    let mut schedules = Vec::new();
    for options in variants.chain(baseline.clone()) {
        super::check_pass_options(&options)?;
        if schedules.iter().all(|(known, _)| *known != options) {
            schedules.push((options.clone(), Some(options) == baseline));
        }
    }
    Ok(schedules)
}

fn read_hand_written(path: &Path) -> Result<HandWritten> {
    match serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))? {
        HandWrittenFile { version: HAND_WRITTEN_VERSION, kernels } if !kernels.forms.is_empty() => Ok(kernels),
        HandWrittenFile { version: HAND_WRITTEN_VERSION, .. } => Err("it has no forms".into()),
        HandWrittenFile { version, .. } => Err(format!("it has version {version}, not {HAND_WRITTEN_VERSION}").into()),
    }
}
