//! Loads the program, the mesh and the fields that the command line of `stencil-run` names.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::files::capture::Capture;
use crate::files::{self, FieldFile};
use crate::harness::{Arguments, Setup};
use crate::tools::{inputs, python};
use crate::{DimKind, Program};
use stencil_runtime::Field;
use stencil_runtime::mesh::{Location, Mesh};

use super::Result;
use super::cli::Cli;
use super::progress::Progress;

/// The arguments and the mesh that a program is run on.
pub struct RunInputs {
    pub arguments: Arguments,
    /// What the arguments were made from.
    pub setup: Setup,
    pub grid: String,
    /// The mesh, or `None` for a capture.
    pub mesh: Option<Mesh>,
    /// The numbers of cells, edges and vertices.
    pub sizes: [usize; 3],
    pub levels: usize,
}

/// A program, and what had to be read along with it.
pub struct Loaded {
    pub program: Program,
    pub capture: Option<Capture>,
    /// The mesh, if the types of a GT4Py program's tables were taken from it.
    pub mesh: Option<Mesh>,
    /// The time that parsing or importing the program took.
    pub time: Duration,
}

fn grid(cli: &Cli) -> &Path {
    cli.grid.as_deref().unwrap_or(Path::new("R2B4"))
}

pub fn program(cli: &Cli) -> Result<Loaded> {
    let is_in_python = python::is_in_python(&cli.file);
    if cli.offset_provider.is_some() && !is_in_python {
        return Err("--offset-provider needs a GT4Py program, named as MODULE:NAME".into());
    }
    let mesh = is_in_python.then(|| files::open_mesh(grid(cli))).transpose()?.map(|file| file.mesh);
    let start = Instant::now();
    let (program, capture) = match &mesh {
        Some(mesh) => (python::export(&cli.file, cli.offset_provider.as_deref(), mesh)?, None),
        None => from_file(cli)?,
    };
    Ok(Loaded { program, capture, mesh, time: start.elapsed() })
}

/// Reads the program, and also the capture if the file is one.
fn from_file(cli: &Cli) -> Result<(Program, Option<Capture>)> {
    if !Capture::is_at(&cli.file) {
        return Ok((inputs::program(&cli.file, cli.program.as_deref())?, None));
    }
    let has_sizes = cli.levels.is_some() || !cli.size.is_empty() || !cli.halo.is_empty();
    if cli.grid.is_some() || has_sizes || !cli.input.is_empty() {
        return Err(
            "a capture brings its own fields, so it takes no --grid, --levels, --size, --halo or --input".into()
        );
    }
    let capture = Capture::open(&cli.file)?;
    if let names @ [_, ..] = capture.manifest.overlapping.as_slice() {
        eprintln!("warning: `{}` overlapped another field in the captured call, but not here", names.join("`, `"));
    }
    Ok((Program::parse(&capture.manifest.program, &cli.file.display().to_string())?, Some(capture)))
}

pub fn run_inputs(
    cli: &Cli,
    program: &Program,
    capture: Option<&Capture>,
    mesh: Option<Mesh>,
    progress: &Progress,
) -> Result<RunInputs> {
    if let Some(capture) = capture {
        progress.start("reading the capture");
        let setup = setup(cli)?;
        let arguments = Arguments::captured(program, capture, &setup)?;
        let sizes = Location::ALL.map(|location| arguments.greatest_extent(|dim| dim == location.dim()));
        let levels = arguments.greatest_extent(|dim| program.dims()[dim] == DimKind::Vertical);
        return Ok(RunInputs { arguments, setup, grid: cli.file.display().to_string(), mesh: None, sizes, levels });
    }
    let grid = grid(cli);
    progress.start(format!("reading the grid {}", grid.display()));
    let mesh = mesh.map_or_else(|| files::open_mesh(grid).map(|file| file.mesh), Ok)?;
    progress.start("making the arguments");
    let setup = setup(cli)?;
    let (arguments, sizes) = (Arguments::new(program, &mesh, &setup)?, Location::ALL.map(|one| mesh.size(one)));
    Ok(RunInputs { arguments, grid: grid.display().to_string(), mesh: Some(mesh), sizes, levels: setup.levels, setup })
}

fn setup(cli: &Cli) -> Result<Setup> {
    Ok(Setup {
        levels: cli.levels.map_or(Setup::default().levels, |levels| levels.get()),
        levels_are_stated: cli.levels.is_some(),
        layout: cli.layout(cli.compile_target()),
        seed: cli.seed,
        sizes: cli.size.iter().cloned().collect(),
        halos: cli.halo.iter().cloned().collect(),
        blocks: cli.blocks.iter().cloned().collect(),
        scalars: cli.set.iter().cloned().collect(),
        variables: cli.map.iter().cloned().collect(),
        inputs: cli.input.iter().map(|path| Ok(FieldFile::open(path)?)).collect::<Result<_>>()?,
    })
}

/// Reads the expected value of each output from `path`. A file that holds none would pass any result, so it is refused.
pub fn expected(path: &Path, arguments: &Arguments) -> Result<Vec<Option<Field>>> {
    let expected = arguments.expected(&FieldFile::open(path)?)?;
    if expected.iter().all(Option::is_none) {
        let outputs = Vec::from_iter(arguments.outputs().map(|output| output.name)).join(", ");
        return Err(format!("{} holds none of the program's outputs ({outputs})", path.display()).into());
    }
    Ok(expected)
}
