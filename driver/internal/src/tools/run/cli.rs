//! The command line of `stencil-run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use stencil_base::Keyword;
use stencil_runtime::RunOptions;

use crate::files::{FileError, read_schedule};
use crate::harness::{Layout, Tolerance};
use crate::tools::inputs::{assignment, keyword};
use crate::{Fusion, Options, Program, Target};

const EXAMPLES: &str = "\
Examples:
  stencil-run diffusion.mlir --verify
  stencil-run diffusion.mlir --grid R2B5 --levels 80 --target gpu --time
  stencil-run diffusion.mlir --grid grid.nc --input state.npz --set limited_area=false --output result.npz
  stencil-run model.stencils:diffuse --grid mesh.nc --input state.nc@time=3 --map t=theta --output result.nc
  stencil-run diffusion.mlir --grid R2B5 --tune --schedule schedules.json
  source <(stencil-run --completions bash)";

/// Runs a stencil program on a mesh, checks its results and times it.
///
/// Exits with 1 if a comparison fails, and with 2 if the input is refused or the run fails.
#[derive(Parser)]
#[command(name = "stencil-run", version, next_display_order = 0, after_help = EXAMPLES)]
pub struct Cli {
    /// The program, as MLIR text or bytecode, a captured call, or MODULE:NAME in Python; `-` reads standard input
    pub file: PathBuf,
    /// The program to run, in a file that holds several
    #[arg(long, value_name = "NAME")]
    pub program: Option<String>,
    /// A dict with a GT4Py program's neighbour tables, of which only the types matter [default: the grid's tables]
    #[arg(long, value_name = "MODULE:NAME")]
    pub offset_provider: Option<String>,

    /// An ICON, MPAS or UGRID file, or a built-in mesh such as R2B5 or torus4x3 [default: R2B4]
    #[arg(long, help_heading = "Inputs")]
    pub grid: Option<PathBuf>,
    /// The size of vertical dimensions [default: 80]
    #[arg(long, value_name = "N", help_heading = "Inputs")]
    pub levels: Option<NonZeroUsize>,
    /// The size of a dimension that the mesh does not decide
    #[arg(long, value_name = "DIM=N", value_parser = assignment::<usize>, help_heading = "Inputs")]
    pub size: Vec<(String, usize)>,
    /// The halo on each side of the input fields that have one, if it is wider than the program needs
    #[arg(long, value_name = "DIM=N", value_parser = assignment::<usize>, help_heading = "Inputs")]
    pub halo: Vec<(String, usize)>,
    /// The axes of a Serialbox field that are ICON's nproma and nblks, counted from 1, if its shape does not tell
    #[arg(long, value_name = "NAME=P,B", value_parser = block_axes, help_heading = "Inputs")]
    pub blocks: Vec<(String, [usize; 2])>,
    /// A scalar: a number, a bool, or a size or bound such as `levels-1` or `cell.start.nudging`
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment::<String>, help_heading = "Inputs")]
    pub set: Vec<(String, String)>,
    /// An .npz or NetCDF file, NAME.npy, or MetaData-PREFIX.json@SAVEPOINT, that holds arguments by name; other fields
    /// are random. FILE.nc@time=N chooses a record
    #[arg(short, long, value_name = "FILE", help_heading = "Inputs")]
    pub input: Vec<PathBuf>,
    /// The name that the inputs use for a parameter
    #[arg(long, value_name = "PARAMETER=VARIABLE", value_parser = assignment::<String>, requires = "input", help_heading = "Inputs")]
    pub map: Vec<(String, String)>,
    /// The seed of the random fields
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Inputs")]
    pub seed: u64,
    /// The contiguous dimension [default: k, but horizontal for the GPU]
    #[arg(long, help_heading = "Inputs")]
    layout: Option<LayoutName>,

    /// Where to run
    #[arg(long, default_value = "cpu", help_heading = "Running")]
    pub target: Runner,
    /// The most CPU threads to use [default: OMP_NUM_THREADS, or all cores]
    #[arg(long, value_name = "N", help_heading = "Running")]
    pub threads: Option<NonZeroUsize>,
    /// The GPU to use, counted from 0 among those that CUDA_VISIBLE_DEVICES shows [default: 0]
    #[arg(long, value_name = "N", help_heading = "Running")]
    pub device: Option<usize>,
    /// How to compute a temp that is read at several positions
    #[arg(long, default_value = "auto", value_parser = keyword::<Fusion>(), help_heading = "Running")]
    fusion: Fusion,
    /// Compile for the values that the integer and bool scalars have, as GT4Py's static arguments do
    #[arg(long = "static", help_heading = "Running")]
    pub is_static: bool,
    /// Options for the passes, as in stencil-opt's pipelines: `key=value`, separated by spaces
    #[arg(long, value_name = "OPTIONS", help_heading = "Running")]
    pass_options: Option<String>,
    /// A file of schedules: pass options per program. With --tune it is written, and otherwise read
    #[arg(long, value_name = "FILE", help_heading = "Running")]
    pub schedule: Option<PathBuf>,
    /// Time candidate schedules on these arguments, and run with the fastest
    #[arg(long, help_heading = "Running")]
    pub tune: bool,
    /// Find a bad read whose value is stored, and with `finite` also a NaN or an infinity that is stored
    #[arg(long, value_name = "reads|finite", num_args = 0..=1, require_equals = true, default_missing_value = "reads", help_heading = "Running")]
    pub check: Option<crate::Check>,

    /// Write the fields that the program stores into to an .npz or .nc file
    #[arg(short, long, value_name = "FILE", help_heading = "Results")]
    pub output: Option<PathBuf>,
    /// Add intermediate values to --output, by their names or lines in the source
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "output", help_heading = "Results")]
    pub dump: Vec<String>,
    /// Compare the results with the interpreter's
    #[arg(long, help_heading = "Results")]
    pub verify: bool,
    /// Compare the results with those in a file such as --input takes
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub expect: Option<PathBuf>,
    /// The relative error that comparisons allow [default: the same bits]
    #[arg(long, value_name = "X", value_parser = tolerance, help_heading = "Results")]
    rtol: Option<f64>,
    /// The absolute error that comparisons allow [default: the same bits]
    #[arg(long, value_name = "X", value_parser = tolerance, help_heading = "Results")]
    atol: Option<f64>,
    /// Time the compiler and each kernel, and compare the bandwidth with the memory's limit
    #[arg(long, help_heading = "Results")]
    pub time: bool,
    /// How many timed runs to take the best of
    #[arg(long, value_name = "N", default_value = "10", requires = "time", help_heading = "Results")]
    pub repeat: NonZeroUsize,
    /// Write the program's PTX, which needs no GPU; if no other result is asked for, nothing is run
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub emit_ptx: Option<PathBuf>,
    /// Say on standard error what the compiler fused, and why
    #[arg(long, help_heading = "Results")]
    pub explain: bool,
    /// Print the report as JSON
    #[arg(long, help_heading = "Results")]
    pub json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Runner {
    Cpu,
    Gpu,
    Interpreter,
}

#[derive(Clone, Copy, ValueEnum)]
enum LayoutName {
    K,
    Horizontal,
}

impl Cli {
    /// Returns whether anything that was asked for needs the program to run.
    pub fn runs(&self) -> bool {
        self.emit_ptx.is_none()
            || self.verify
            || self.time
            || self.tune
            || self.check.is_some()
            || self.output.is_some()
            || self.expect.is_some()
    }

    /// Returns the target to compile for. For the interpreter it is the CPU, whose code decides the sizes of the
    /// fields.
    pub fn compile_target(&self) -> Target {
        if self.target == Runner::Gpu || !self.runs() { Target::Gpu } else { Target::Cpu }
    }

    pub fn layout(&self, target: Target) -> Layout {
        match (self.layout, target) {
            (Some(LayoutName::Horizontal), _) | (None, Target::Gpu) => Layout::Horizontal,
            _ => Layout::K,
        }
    }

    /// Returns the options to compile with. Flags on the command line override the schedule file.
    pub fn options(&self, program: &Program, target: Target) -> Result<Options, FileError> {
        let file = self.schedule.as_deref().filter(|_| !self.tune);
        let saved = file.map(|path| read_schedule(path, &program.signature().name, target)).transpose()?;
        let fusion = (self.fusion != Fusion::Auto).then(|| format!("fusion={}", self.fusion.keyword()));
        let pass_options =
            [saved, fusion, self.pass_options.clone()].into_iter().flatten().collect::<Vec<_>>().join(" ");
        Ok(Options { target, pass_options, check: self.check.unwrap_or_default(), ..Options::default() })
    }

    pub fn tolerance(&self) -> Tolerance {
        Tolerance { absolute: self.atol.unwrap_or(0.0), relative: self.rtol.unwrap_or(0.0) }
    }
}

impl From<&Cli> for RunOptions {
    fn from(cli: &Cli) -> Self {
        let mut options = Self::default();
        (options.threads, options.staged) = (cli.threads.map(NonZeroUsize::get), true);
        options
    }
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0).ok_or("it must be a number, 0 or more")
}

fn block_axes(text: &str) -> Result<(String, [usize; 2]), String> {
    let (name, axes) = assignment::<String>(text)?;
    let axis = |number: &str| number.trim().parse::<usize>().ok()?.checked_sub(1);
    let axes = axes.split_once(',').and_then(|(proma, blocks)| Some([axis(proma)?, axis(blocks)?]));
    Ok((name, axes.ok_or("it needs two axes, counted from 1, as in geofac_n2s=1,3")?))
}
