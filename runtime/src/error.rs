//! Everything that can go wrong, in words for the user.

use crate::DType;
use std::ops::Range;

/// The result of a runtime operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the runtime refused or failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("`{program}` takes {expected} arguments, but {found} were given")]
    ArgumentCount { program: String, expected: usize, found: usize },
    #[error("argument `{name}` {problem}")]
    Argument { name: String, problem: ArgError },
    /// Axes, a dimension order or a value that do not suit the memory that they are meant for.
    #[error("{0}")]
    Layout(String),
    #[error("row {row}, slot {slot} of the table is {entry}; an entry is -1 (skip) or a position below 2^31")]
    TableEntry { row: usize, slot: usize, entry: i64 },
    /// A condition that the compiled program checks before it runs does not hold.
    #[error("{0}")]
    Check(String),
    #[error("out of host memory: cannot allocate {bytes} bytes")]
    OutOfMemory { bytes: usize },
    #[error("out of device memory: cannot allocate {bytes} bytes on device {device}, where {free} of {total} are free")]
    OutOfDeviceMemory { bytes: usize, device: usize, free: usize, total: usize },
    #[error("no GPU is available: {0}")]
    NoGpu(String),
    #[error("the CUDA driver (CUDA {driver}) is too old for this program's PTX (version {ptx}); update the driver")]
    DriverTooOld { driver: String, ptx: String },
    #[error("a call on a stream that is being captured cannot {0}, which waits for the device")]
    Captured(&'static str),
    #[error("CUDA failed to {action}: {reason}")]
    Cuda { action: &'static str, reason: String },
}

/// What is wrong with one argument. Each message continues "argument `name` ".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ArgError {
    #[error("is missing")]
    Missing,
    #[error("is given twice")]
    Repeated,
    #[error("is no parameter of the program")]
    Unknown,
    #[error("must be a {expected}, not a {found}")]
    Kind { expected: &'static str, found: &'static str },
    #[error("must have type {expected}, not {found}")]
    DType { expected: DType, found: DType },
    #[error("must have {} dimension{} ({}), not {found}", dims.len(), if dims.len() == 1 { "" } else { "s" }, dims.join(", "))]
    Rank { dims: Vec<String>, found: usize },
    #[error("must have {expected} neighbours per row, not {found}")]
    TableWidth { expected: usize, found: usize },
    #[error("is written by the program, but is read-only")]
    ReadOnly,
    #[error("is written by the program, but its strides {strides:?} make its elements overlap")]
    SelfOverlap { strides: Vec<i64> },
    #[error("is not aligned to the {alignment} bytes of its elements")]
    Misaligned { alignment: usize },
    #[error("differs in layout, aliasing or skip values from the one that this code was compiled for")]
    Variant,
    #[error("is in host memory, but the program runs on the GPU")]
    OnHost,
    #[error("is in device memory, but the program runs on the CPU")]
    OnDevice,
    #[error("is in the memory of device {found}, but the program runs on device {expected}")]
    OnOtherDevice { expected: usize, found: usize },
    #[error(
        "is too small along {dim}: the program needs {needed:?}, but it has {available:?}{}",
        cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default()
    )]
    TooSmall { dim: String, needed: Range<i64>, available: Range<i64>, cause: Option<String> },
}
