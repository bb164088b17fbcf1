//! The numbers that decide which consecutive calls of a recorded step become one program.
//!
//! Candidates are chosen by the bytes that they would move. Each is then fused, and priced as the stages that it has
//! become.

/// The most calls in one merged program. Estimate.
pub const MOST_CALLS: usize = 24;
/// The most ops in one merged program, which keeps LLVM's time in proportion. Estimate.
pub const MOST_OPS: usize = 6_000;
/// The share of its own bytes that a call must save to join a merged program. Estimate.
pub const SURCHARGE: f64 = 0.05;
/// The bytes that writing one byte moves, as a CPU fetches a line before it writes it. Hardware.
pub const WRITE_FACTOR: f64 = 2.0;
/// The bytes that one byte of a halo is worth, where calls pass a value on to other columns. Estimate.
pub const HALO_FACTOR: f64 = 0.75;
/// The share of the separate calls' cost that a merged program must stay below, which allows for the model's errors.
/// Tuned.
pub const MOST_COST_SHARE: f64 = 0.92;
/// If a fused program moves more than this multiple of the bytes that were expected, its parts are tried too. Estimate.
pub const UNEXPECTED_BYTES: f64 = 1.2;
/// The time of the arithmetic and the cached reads in whole stages, as a multiple of their prices. Tuned.
pub const WORK_FACTOR: f64 = 1.5;
/// The most boxes that a store is trimmed to: the corners and the edges of a structured grid. Estimate.
pub const MOST_TRIMMED_BOXES: usize = 8;
/// The greatest share of its domain that a store is trimmed to. Estimate.
pub const MOST_TRIMMED_SHARE: f64 = 0.125;
/// Boxes of a trimmed store that lie at most this many positions apart become one. Estimate.
pub const TRIMMED_GAP: i64 = 2;
