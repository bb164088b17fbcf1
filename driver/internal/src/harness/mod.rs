//! Makes the arguments of any program on a mesh, for the tools, the tests and the benchmarks.

mod arguments;
mod axes;
mod blocks;
mod captured;
mod compare;
mod device;
mod extents;
mod placement;
mod ranks;
mod scalars;
mod seeded;
mod stored;

use std::collections::BTreeMap;

pub use arguments::Arguments;
pub(crate) use axes::by_name as direction_by_name;
pub use compare::{Comparison, Deviation, Tolerance, compare};
pub(crate) use device::DeviceArguments;
pub(crate) use ranks::Share;
pub(crate) use scalars::parse_literal;
pub(crate) use seeded::element as seeded_element;

use crate::files::{FieldFile, FileError};

/// Which dimension of a field is contiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// Vertical-contiguous: the levels of a column have stride 1. In a field without levels, the last dimension has.
    K,
    /// Horizontal-contiguous: the first horizontal dimension has stride 1, as in ICON.
    Horizontal,
}

/// The settings with which a program's arguments are made. Start from `Setup::default()`.
#[non_exhaustive]
pub struct Setup {
    /// The size of vertical dimensions.
    pub levels: usize,
    /// Whether the user chose `levels` to match the inputs. An array in a file with one level more is then taken to
    /// hold half levels.
    pub levels_are_stated: bool,
    /// The layout of every field, which does not change its values.
    pub layout: Layout,
    /// The seed of the random values in the fields that no input holds.
    pub seed: u64,
    /// The sizes of dimensions that the mesh does not decide.
    pub sizes: BTreeMap<String, usize>,
    /// The width of the halo on each side of the inputs that have one, by dimension. It is needed only where the halo
    /// is wider than the program needs.
    pub halos: BTreeMap<String, usize>,
    /// The axes that are ICON's `nproma` and `nblks`, counted from 0, by the name of a Serialbox field. They are needed
    /// only where the field's shape is ambiguous.
    pub blocks: BTreeMap<String, [usize; 2]>,
    /// The values of scalars, by name. Each is a number, a bool, or a size or zone bound as in a `default` attribute.
    pub scalars: BTreeMap<String, String>,
    /// Files that hold arguments under their parameters' names. A later file wins over an earlier one.
    pub inputs: Vec<FieldFile>,
    /// The names that the files use for some parameters, by the parameter's name.
    pub variables: BTreeMap<String, String>,
}

impl Default for Setup {
    fn default() -> Self {
        let (sizes, halos, blocks, scalars) = Default::default();
        Self {
            levels: 80,
            levels_are_stated: false,
            layout: Layout::K,
            seed: 0,
            sizes,
            halos,
            blocks,
            scalars,
            inputs: Vec::new(),
            variables: BTreeMap::new(),
        }
    }
}

/// Why arguments cannot be made or compared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BindError {
    /// These scalars have neither a value nor a default.
    #[error("no value for the scalar{} `{}`", if .0.len() > 1 { "s" } else { "" }, .0.join("`, `"))]
    MissingScalars(Vec<String>),
    /// No argument can be made for a parameter.
    #[error("argument `{name}`: {reason}")]
    Argument {
        /// The parameter's name.
        name: String,
        /// The reason why no argument can be made.
        reason: String,
    },
    /// The setup does not suit the program.
    #[error("{0}")]
    Setup(String),
    /// An input cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// The program cannot be compiled.
    #[error(transparent)]
    Program(#[from] crate::Error),
    /// The runtime refused an argument, or failed.
    #[error(transparent)]
    Run(#[from] stencil_runtime::Error),
}

impl BindError {
    fn argument(name: &str, reason: impl ToString) -> Self {
        Self::Argument { name: name.to_owned(), reason: reason.to_string() }
    }
}

type Result<T> = std::result::Result<T, BindError>;
