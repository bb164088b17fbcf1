//! The command line of `stencil-compile`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser};

use crate::Target;
use crate::aot::Order;
use crate::jit::Host;
use crate::tools::Result;
use crate::tools::inputs::{assignment, keyword};

const EXAMPLES: &str = "Examples:
  stencil-compile diffusion_w.mlir -o libdiffusion_w.a
  stencil-compile my_model.stencils:laplacian -o liblaplacian.so --target gpu
  stencil-compile diffusion_w.mlir -o w.ptx --pass-options chip=sm_90
  stencil-compile diffusion_w.mlir -o w.bundle --grid R2B5 --variant levels=4 --variant levels=8";

/// Compiles a stencil program ahead of time.
///
/// Exits with 2 if the input is refused or a step fails, and then writes nothing.
#[derive(Parser)]
#[command(name = "stencil-compile", version, after_help = EXAMPLES, next_display_order = 0)]
pub struct Cli {
    /// MLIR text or bytecode, `-` for standard input, a GT4Py program as MODULE:NAME, or an exported .step. A bundle takes several
    #[arg(required = true, value_name = "SOURCE")]
    pub sources: Vec<PathBuf>,
    /// The file to write. Its extension chooses what: .a or .so for C and Fortran, .ptx, or .bundle for stencil-replay
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The program to compile, in a file that holds several
    #[arg(long, value_name = "NAME")]
    pub program: Option<String>,
    /// A dict with a GT4Py program's neighbour tables [default: ICON's]
    #[arg(long, value_name = "MODULE:NAME")]
    pub offset_provider: Option<String>,
    /// Which axis of each field is contiguous, in the fastest code of a library and in PTX [default: fortran]
    #[arg(long)]
    pub order: Option<Order>,
    /// An integer or bool that the code is compiled for; in a bundle, the value of any scalar
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment::<String>)]
    pub set: Vec<(String, String)>,
    /// Options for the passes, as in stencil-opt's pipelines: `key=value`, separated by spaces
    #[arg(long, value_name = "OPTIONS", default_value = "", hide_default_value = true)]
    pub pass_options: String,
    /// The CPU that runs the code, such as znver4 or neoverse-v2 [default: native; for a bundle on x86-64, x86-64-v3]
    #[arg(long, value_name = "NAME", value_parser = Host::named)]
    pub cpu: Option<Host>,
    /// The C compiler that links [default: $CC, or cc]
    #[arg(long, value_name = "COMMAND")]
    pub cc: Option<String>,

    #[command(flatten)]
    pub library: LibraryArgs,
    #[command(flatten)]
    pub bundle: BundleArgs,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Libraries")]
pub struct LibraryArgs {
    /// Where the program runs [default: cpu]
    #[arg(long, value_parser = keyword::<Target>())]
    pub target: Option<Target>,
    /// What the functions, the header and the module are named after [default: NAME in libNAME.a]
    #[arg(long)]
    pub name: Option<String>,
    /// Compile for MPI ranks that call it together, each on its part of the grid
    #[arg(long)]
    pub ranks: bool,
    /// The runtime libstencil_capi.a to link, when compiling for another architecture than this one
    #[arg(long, value_name = "FILE")]
    pub runtime: Option<PathBuf>,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Bundles")]
pub struct BundleArgs {
    /// An ICON grid file, or a built-in mesh [default: R2B5]
    #[arg(long)]
    pub grid: Option<PathBuf>,
    /// The size of vertical dimensions [default: 80]
    #[arg(long, value_name = "N")]
    pub levels: Option<NonZeroUsize>,
    /// The size of a dimension that the mesh does not decide
    #[arg(long, value_name = "DIM=N", value_parser = assignment::<usize>)]
    pub size: Vec<(String, usize)>,
    /// An .npz or NetCDF file of arrays that repeat until they fill their fields; other fields are random
    #[arg(short, long, value_name = "FILE")]
    pub input: Vec<PathBuf>,
    /// Compile for the values that the integer and bool scalars have
    #[arg(long = "static")]
    pub is_static: bool,
    /// The pass options of one variant, or `default`; may be repeated [default: default]
    #[arg(long, value_name = "OPTIONS")]
    pub variant: Vec<String>,
    /// The pass options of the variant that the others are measured against
    #[arg(long, value_name = "OPTIONS")]
    pub baseline: Option<String>,
    /// A JSON file of hand-written kernels in PTX that compute the same results
    #[arg(long, value_name = "FILE")]
    pub hand_written: Option<PathBuf>,
}

/// The kind of file that `stencil-compile` writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Library { is_shared: bool },
    Ptx,
    Bundle,
}

impl Cli {
    /// Tells whether a source is a whole step that Python has exported.
    pub fn has_step(&self) -> bool {
        self.sources.iter().any(|source| source.extension().is_some_and(|ending| ending == "step"))
    }

    /// Returns the kind of file to write, and refuses options that would have no effect on it.
    pub fn product(&self) -> Result<Product> {
        let product = match self.output.extension().and_then(|ending| ending.to_str()) {
            Some("a") => Product::Library { is_shared: false },
            Some("so") => Product::Library { is_shared: true },
            Some("ptx") => Product::Ptx,
            Some("bundle") => Product::Bundle,
            _ => {
                let name = self.output.display();
                return Err(
                    format!("{name}: the name must end in .a, .so, .ptx or .bundle, to choose the product").into()
                );
            }
        };
        let is_for_one_program = self.library.ranks || !self.set.is_empty() || self.program.is_some();
        if self.has_step() && (is_for_one_program || !matches!(product, Product::Library { .. })) {
            return Err(
                "a step needs an output that ends in .a or .so, and takes no --ranks, --set or --program".into()
            );
        }
        if product != Product::Bundle && self.sources.len() > 1 {
            return Err("only a bundle holds several programs".into());
        }
        if product != Product::Bundle && self.bundle != BundleArgs::default() {
            return Err("the options that --help lists under \"Bundles\" need an output that ends in .bundle".into());
        }
        if product == Product::Bundle && self.order.is_some() {
            return Err("a bundle's fields are horizontal-contiguous, so it takes no --order".into());
        }
        if !matches!(product, Product::Library { .. }) && self.library != LibraryArgs::default() {
            return Err("--target, --name, --ranks and --runtime need an output that ends in .a or .so".into());
        }
        if self.offset_provider.is_some()
            && !self.sources.iter().any(|source| crate::tools::python::is_in_python(source))
        {
            return Err("--offset-provider needs a GT4Py program, named as MODULE:NAME".into());
        }
        Ok(product)
    }
}
