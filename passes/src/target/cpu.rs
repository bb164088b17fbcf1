//! A CPU's caches and vectors, and the tiles and distances that suit them.

use super::machine::ReductionShape;

/// The bytes of a cache line. Hardware: x86-64 and Neoverse.
pub const LINE_BYTES: i64 = 64;
/// The associativity of a level 1 cache, in lines per set. Hardware: Zen 4, and Intel up to Skylake.
pub const CACHE_WAYS: usize = 8;
/// The most outputs of a loop whose streaming stores are delayed. With more, the pending vectors spill, and an iteration
/// is long enough to hide a load's wait for a store. Tuned.
pub const MOST_DELAYED_STREAMS: usize = 2;

/// The shape of a CPU's reductions: one vector of partial results per run, and enough runs for all threads.
/// [`ReductionShape`] gives the units. Estimate.
pub const REDUCTION: ReductionShape = ReductionShape { lanes: 8, least_terms: 2048, most_runs: 1024, fan_in: 1024 };

/// The sizes of tiles and patches. In a horizontal-contiguous layout, a *row* is a tile's run of consecutive columns.
pub mod tiles {
    /// The columns of a vertical-contiguous tile that is transposed for a scan or a loop. Two vectors of columns keep
    /// a scan's pipeline busy. Tuned.
    pub const TRANSPOSED_COLUMNS: i64 = 16;
    /// The columns of a vertical-contiguous tile that is not transposed, so that more columns fit in the cache. Tuned.
    pub const PLAIN_COLUMNS: i64 = 32;
    /// The columns in a horizontal-contiguous row of a structured grid, if the kernel passes through the levels once.
    /// This is long enough for the hardware's prefetcher. Tuned.
    pub const ROW_ALONE: i64 = 1024;
    /// The columns in a horizontal-contiguous row whose temporaries must stay in the cache for all levels. Tuned.
    pub const ROW_WITH_TEMPORARIES: i64 = 256;
    /// The bytes that a point touches in a kernel whose fields are too many for the hardware's prefetcher. Estimate.
    pub const MANY_FIELDS_BYTES: i64 = 256;
    /// The bytes that one level of a row on a mesh may touch, if the kernel passes through the levels once. Tuned.
    pub const ROW_BYTES: i64 = 512 << 10;
    /// The most columns in a row whose length is derived from [`ROW_BYTES`]. Tuned.
    pub const LONGEST_ROW: i64 = 4096;
    /// The most such columns if fields lie in blocks, so that a row's offsets and coefficients stay near. Tuned.
    pub const LONGEST_ROW_OF_BLOCKS: i64 = 512;
    /// The columns that a row shrinks to if threads would otherwise lack tiles. Estimate.
    pub const SHORTEST_ROW: i64 = 128;
    /// The rows of a structured grid in one tile, which share their neighbours in the cache. Estimate.
    pub const ROWS: i64 = 8;
    /// The tiles in a patch, which share a halo's buffer: enough that few points lie on the patch's edge, and few
    /// enough to balance the threads. Estimate.
    pub const PER_PATCH: i64 = 32;
    /// The rows in a patch, if the levels are also divided among threads. Estimate.
    pub const ROWS_PER_PATCH: i64 = 128;
    /// The bytes that a tile's temporaries may take per level. With 80 levels they fill a level 2 cache. Estimate.
    pub const TEMPORARY_BYTES_PER_LEVEL: i64 = 12 << 10;
    /// The bytes per level that a halo on a mesh may keep for later tiles of its patch: 200 kB in all. Estimate.
    pub const KEPT_BYTES_PER_LEVEL: i64 = 2560;
    /// The tiles that each thread should have. With fewer, threads finish far apart. Estimate.
    pub const PER_THREAD: i64 = 8;
}

/// The shapes of vectors.
pub mod vectors {
    /// The most vector registers that one value may take. Tuned.
    pub const MOST_REGISTERS: usize = 4;
    /// The most live values of a loop whose values take several AVX-512 registers each. At [`MOST_REGISTERS`] they fill
    /// half of a level 1 cache. Estimate.
    pub const MOST_LIVE_WIDE_VALUES: usize = 96;
    /// The most lanes of any vector, so that tiles which start at multiples of this number split no vector. Hardware:
    /// four AVX-512 registers of 32-bit elements.
    pub const MOST_LANES: i64 = 64;
    /// The price, in additions, from which a loop's body is too long for a core to overlap it with the next iteration.
    /// Tuned.
    pub const LONG_FORMULA: f64 = 24.0;
    /// The most lanes on a side of the square that is transposed in registers. Hardware: AVX2 has 16 registers.
    pub const TRANSPOSE_LANES: i64 = 8;
    /// The distance, in positions, from an end of a structured range within which a cut counts as a boundary condition.
    /// Estimate.
    pub const BOUNDARY_WIDTH: i64 = 16;
}

/// How far ahead kernels prefetch.
pub mod prefetch {
    /// The prefetch distance of a vector loop, in columns. Tuned.
    pub const COLUMNS_AHEAD: i64 = 2;
    /// The most rows that a loop prefetches at the distance [`COLUMNS_AHEAD`]. With more, three columns of each would
    /// not fit in a level 1 cache, so the loop prefetches only the next column. Tuned.
    pub const MOST_ROWS_AHEAD: usize = 20;
    /// The prefetch distance, in columns, of a loop over only a level or two of each column. Tuned.
    pub const THIN_COLUMNS_AHEAD: i64 = 8;
    /// The prefetch distance across columns, in cache lines, of a loop over levels in a column's body. Estimate.
    pub const LINES_AHEAD: i64 = 4;
    /// The prefetch distance, in levels, of a read at a level that comes from data. Such loops often read the next
    /// level too. Estimate.
    pub const COMPUTED_LEVELS_AHEAD: i64 = 2;
    /// The prefetch distance, in tiles, of a loop over levels that works on transposed copies. Estimate.
    pub const TILES_AHEAD: i64 = 2;
    /// The rows of a mesh whose gathered cache lines are listed together. More would share more lines, but a block
    /// should not be much longer than the shortest tile. Tuned.
    pub const GATHERED_BLOCK: i64 = 256;
    /// The cache lines of a gathered field that are prefetched for each line's worth of rows. The tables of ICON's
    /// grids reach 1.8 to 3.6. Tuned.
    pub const GATHERED_LINES: i64 = 4;
    /// The prefetch distance of a loop across a block, in points, if that is more than a level of the block. Tuned.
    pub const BLOCK_POINTS_AHEAD: i64 = 128;
    /// The fewest points in a block of a field whose gathered lines are prefetched. In shorter blocks a column's levels
    /// lie in consecutive lines, which the hardware follows by itself. Tuned.
    pub const SHORTEST_GATHERED_BLOCK: i64 = 16;
    /// The most large fields of which all levels of [`GATHERED_BLOCK`] rows fit in a level 2 cache. Estimate.
    pub const MOST_FIELDS_A_GROUP_AHEAD: usize = 7;
    /// The number of sequentially read fields that the hardware's prefetcher follows well by itself. Tuned.
    pub const STREAMS_FOLLOWED: usize = 8;
    /// The price per field, in additions, beyond which a core does not run far enough ahead to keep memory busy. Tuned.
    pub const WORK_PER_STREAM: f64 = 8.0;
}

/// How often a loop that may never end asks whether the call has been interrupted.
pub mod polls {
    /// The iterations between polls, each of which costs about as much as ten iterations of a short loop. Estimate.
    pub const INTERVAL: i64 = 1 << 14;
    /// The most iterations that a loop nest may have and still need no polls. Estimate.
    pub const FEW_ITERATIONS: i64 = 1 << 10;
}
