//! How to compile.

use std::path::PathBuf;

/// Where a program runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// This machine's cores and vector units.
    #[default]
    Cpu,
    /// An NVIDIA GPU. Compiling needs no driver.
    Gpu,
}

/// What becomes of a temp that is read at several positions. No choice changes a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fusion {
    /// The cost model decides.
    #[default]
    Auto,
    /// It is computed again at each position.
    Inline,
    /// It is computed once, into a temporary.
    Materialize,
}

/// How to compile a program. Start from `Options::default()`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// Where it runs.
    pub target: Target,
    /// What becomes of shared temps.
    pub fusion: Fusion,
    /// More options for the passes, as `stencil-opt` takes them: `key=value`, separated by spaces.
    pub pass_options: String,
    /// A folder that keeps compiled code between processes. Any number may share it, and it may be read-only.
    pub cache: Option<PathBuf>,
}

impl Options {
    /// The defaults for `target`.
    pub fn for_target(target: Target) -> Self {
        Self { target, ..Self::default() }
    }
}
