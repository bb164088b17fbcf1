//! Describes the target machines and their cost model. Passes ask this module, and keep for themselves only the
//! limits of their own searches.
//!
//! | File | Holds |
//! |---|---|
//! | [`machine`] | What a CPU or a GPU can do, which decides the techniques that passes may use |
//! | [`prices`] | The cost model: what ops, memory and exchanges between ranks cost |
//! | [`workload`] | The sizes that the cost model assumes, as the real ones are known only at run time |
//! | [`cpu`], [`gpu`] | Caches, registers and shared memory, and the tiles, blocks and distances that suit them |
//! | [`chips`] | What differs between generations of GPUs |
//! | [`merging`] | When consecutive calls of a recorded step are worth merging |
//! | [`budgets`] | Limits that keep compile time in proportion to the program |
//!
//! No number here changes a result. Costs are in *additions*: the time of one floating-point addition for one point.
//! Each number states its unit, and ends with one of three sources:
//!
//! - *Hardware*: a fact from the manuals of the processor or of CUDA.
//! - *Tuned*: chosen by timing the benchmarks, on the CPUs or the H200 that `docs/performance.md` names.
//! - *Estimate*: reasoned from the hardware or from typical models, with no timing of its own on record.

pub mod budgets;
pub mod chips;
pub mod cpu;
pub mod gpu;
pub mod machine;
pub mod merging;
pub mod prices;
pub mod workload;

pub use machine::{Layout, Machine, Parallelism};

/// Rows of a temporary start at a multiple of this many elements, in memory and in position, so that whole vectors are
/// aligned. Hardware: a cache line of doubles.
pub const ROW_ALIGNMENT: i64 = 8;
/// Buffers start at a multiple of this many bytes. Hardware: the alignment of CUDA's allocations.
pub const BUFFER_ALIGNMENT: i64 = 256;
/// The bytes of padding between buffers, so that equal sizes do not compete for the same cache sets. Estimate.
pub const BUFFER_STAGGER: i64 = 256;
/// A range of at most this many levels is *thin*: it covers little but the surface or the top. Estimate.
pub const THIN_LEVELS: i64 = 2;
/// The number of tiles of a mesh that are visited together because they share neighbours. A patch's size takes
/// precedence. Estimate.
pub const TILES_PER_CLUSTER: i64 = 32;
/// The greatest offset, in positions, at which one stage may read a halo along a structured dimension. Estimate.
pub const MOST_HALO_OFFSET: i64 = 8;
/// The most neighbours per point at which a halo on a mesh may be read. With more, its buffer would not fit in the
/// cache. Estimate.
pub const MOST_HALO_CHAINS: usize = 64;

/// Returns the elements that a buffer's row of `length` positions takes, with padding to [`ROW_ALIGNMENT`].
/// `is_aligned` says that the row lies between two consecutive multiples of `length`.
pub fn row_extent(length: i64, is_aligned: bool) -> i64 {
    let slack = if is_aligned && length % ROW_ALIGNMENT == 0 { 0 } else { ROW_ALIGNMENT - 1 };
    (length + slack + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT
}
