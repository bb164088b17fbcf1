//! The runtime's errors, with their messages for the user.

use crate::DType;
use std::ops::Range;

/// The result of a runtime operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the runtime refused or failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A call has too few or too many arguments.
    #[error("`{program}` takes {expected} arguments, but {found} were given")]
    ArgumentCount {
        /// The program's name.
        program: String,
        /// The number of the program's parameters.
        expected: usize,
        /// The number of arguments.
        found: usize,
    },
    /// One argument does not suit its parameter.
    #[error("argument `{name}` {problem}")]
    Argument {
        /// The parameter's name.
        name: String,
        /// What is wrong with the argument.
        problem: ArgError,
    },
    /// Some axes, an order of dimensions or a value do not suit the memory that they are meant for.
    #[error("{0}")]
    Layout(String),
    /// A table holds something that is neither a position nor a skip.
    #[error(
        "row {row}, slot {slot} of the table is {entry}; an entry is -1 (skip) or a position that fits into 32 bits"
    )]
    TableEntry {
        /// The entry's row.
        row: usize,
        /// The entry's slot.
        slot: usize,
        /// The entry.
        entry: i64,
    },
    /// A condition that the compiled program checks before it runs does not hold.
    #[error("{0}")]
    Check(String),
    /// The caller has [stopped](crate::interruptible) a loop.
    #[error("the call was interrupted, and its outputs may be partly written")]
    Interrupted,
    /// A check failed after earlier statements of the program had already stored their results.
    #[error("{0}; the call may have written its outputs")]
    AfterStores(Box<Error>),
    /// Another rank refused a call that all ranks make together.
    #[error("on rank {rank}: {message}")]
    OtherRank {
        /// The lowest rank that refused.
        rank: usize,
        /// That rank's error message.
        message: String,
    },
    /// MPI is missing or not running.
    #[error("{0}")]
    NoMpi(String),
    /// The host has too little memory.
    #[error("out of host memory: cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// The number of bytes that were requested.
        bytes: usize,
    },
    /// A GPU has too little memory.
    #[error("out of device memory: cannot allocate {bytes} bytes on device {device}, where {free} of {total} are free")]
    OutOfDeviceMemory {
        /// The number of bytes that were requested.
        bytes: usize,
        /// The device's number.
        device: usize,
        /// The number of bytes that are free on the device.
        free: usize,
        /// The size of the device's memory, in bytes.
        total: usize,
    },
    /// There is no driver, or no such device.
    #[error("no GPU is available: {0}")]
    NoGpu(String),
    /// The NVIDIA driver cannot assemble the program.
    #[error("the CUDA driver (CUDA {driver}) is too old for this program's PTX (version {ptx}); update the driver")]
    DriverTooOld {
        /// The CUDA version that the driver supports.
        driver: String,
        /// The version of the program's PTX.
        ptx: String,
    },
    /// A call would have to wait for the device, but the caller is capturing its stream into a CUDA graph.
    #[error("a call on a stream that is being captured cannot {0}, which waits for the device")]
    Captured(&'static str),
    /// A call of the CUDA driver failed.
    #[error("CUDA failed to {action}: {reason}")]
    Cuda {
        /// The operation that failed.
        action: &'static str,
        /// The driver's description of the failure.
        reason: String,
    },
}

/// What is wrong with one argument. Each message continues "argument `name` ".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ArgError {
    /// A call with named arguments has none for this parameter.
    #[error("is missing")]
    Missing,
    /// A call with named arguments has two for this parameter.
    #[error("is given twice")]
    Repeated,
    /// No parameter has this name.
    #[error("is no parameter of the program")]
    Unknown,
    /// The argument is of the wrong kind, such as a scalar where a field is expected.
    #[error("must be a {expected}, not a {found}")]
    Kind {
        /// The parameter's kind: `field`, `table` or `scalar`.
        expected: &'static str,
        /// The argument's kind.
        found: &'static str,
    },
    /// A field has the wrong element type, or a scalar has the wrong type.
    #[error("must have type {expected}, not {found}")]
    DType {
        /// The parameter's type.
        expected: DType,
        /// The argument's type.
        found: DType,
    },
    /// A field has the wrong number of axes.
    #[error("must have {} dimension{} ({}), not {found}", dims.len(), if dims.len() == 1 { "" } else { "s" }, dims.join(", "))]
    Rank {
        /// The parameter's dimensions.
        dims: Vec<String>,
        /// The number of axes that the argument has.
        found: usize,
    },
    /// A table has the wrong number of slots.
    #[error("must have {expected} neighbours per row, not {found}")]
    TableWidth {
        /// The number of slots per row that the parameter has.
        expected: usize,
        /// The number of slots per row that the argument has.
        found: usize,
    },
    /// An output cannot be written.
    #[error("is written by the program, but is read-only")]
    ReadOnly,
    /// Two positions of an output address the same element.
    #[error("is written by the program, but its strides {strides:?} make its elements overlap")]
    SelfOverlap {
        /// The output's strides, in elements.
        strides: Vec<i64>,
    },
    /// A field's address is not aligned for its element type.
    #[error("is not aligned to the {alignment} bytes of its elements")]
    Misaligned {
        /// The required alignment, in bytes.
        alignment: usize,
    },
    /// An [`Executable`](crate::Executable) was prepared for other arguments.
    #[error("differs in layout, aliasing or skip values from the one that this code was compiled for")]
    Variant,
    /// A GPU program was given host memory, without [`staged`](crate::RunOptions::staged).
    #[error("is in host memory, but the program runs on the GPU")]
    OnHost,
    /// A CPU program was given device memory.
    #[error("is in device memory, but the program runs on the CPU")]
    OnDevice,
    /// A field lies on another GPU.
    #[error("is in the memory of device {found}, but the program runs on device {expected}")]
    OnOtherDevice {
        /// The number of the device that runs the program.
        expected: usize,
        /// The number of the device that holds the field.
        found: usize,
    },
    /// A field or table lacks positions that the program needs.
    #[error(
        "is too small along {dim}: the program needs {needed:?}, but it has {available:?}{}",
        cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default()
    )]
    TooSmall {
        /// The dimension along which positions are lacking.
        dim: String,
        /// The positions that are needed.
        needed: Range<i64>,
        /// The positions that the argument has.
        available: Range<i64>,
        /// What leads outside the argument, such as a table entry, if that is known.
        cause: Option<String>,
    },
}
