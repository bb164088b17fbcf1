//! The problem sizes that the cost model assumes, as the real ones are known only at run time. They are typical of
//! operational weather models.

/// The columns of a grid. On a mesh, each dimension's size is this times a factor that its tables imply. Estimate.
pub const COLUMNS: f64 = 1e5;
/// The levels of a column, unless their number is a constant. Estimate.
pub const LEVELS: f64 = 80.0;
/// The positions of a dimension that is neither horizontal nor vertical, such as a table's slots or tracers. Estimate.
pub const OTHER_POSITIONS: f64 = 4.0;
/// The iterations of a `stencil.loop`. Estimate.
pub const REPEATS: f64 = 16.0;
/// The iterations of a loop that a program has in a body, if it runs along no dimension. Estimate.
pub const INNER_ITERATIONS: f64 = 20.0;
/// The iterations of a kernel's untiled loops, used only to decide whether a CPU's threads are worth waking. Estimate.
pub const UNTILED_ITERATIONS: i64 = 32;
/// The columns that one of several ranks owns. Estimate.
pub const RANK_COLUMNS: f64 = 10_000.0;
/// The columns in one ring of a rank's halo. Estimate.
pub const RANK_RING_COLUMNS: f64 = 400.0;
/// The times per column that work runs if it is hoisted out of the loop over levels. Estimate.
pub const HOISTED_EXECUTIONS: f64 = 2.0;

/// Returns the size of a mesh's dimension relative to its cells, from the slots of its narrowest table to another
/// dimension. Estimate: a mesh of triangles, whose edges have 2 cells, and whose vertices have 6.
pub fn relative_size(slots: i64) -> f64 {
    3.0 / slots.clamp(2, 6) as f64
}

/// The share of a structured grid's vectors that hold a point of one edge formula: one in a row of 200 columns.
/// Estimate.
pub const RIM_SHARE: f64 = 0.04;
