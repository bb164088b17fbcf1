//! How many registers a GPU's thread needs, roughly. The more it has, the fewer threads hide the memory's latency.

use rustc_hash::FxHashSet;
use stencil_dialects::prelude::*;

use super::paths::Paths;

/// For the thread's position, its loop and the arithmetic in progress.
const BASE: f64 = 20.0;
/// The share of a level's reads that the assembler keeps in flight together.
pub const IN_FLIGHT: f64 = 0.5;

/// What a thread reads, in 32-bit words.
#[derive(Clone, Copy, Default)]
pub struct Reads {
    /// What its loop does not change, which stays in registers throughout: table entries and coefficients.
    pub kept: f64,
    /// In each turn of that loop.
    pub per_level: f64,
}

impl Reads {
    /// For a stage's body, with a loop along `serial`.
    pub fn of(body: Block, serial: Option<Dim>, paths: &mut Paths) -> Self {
        let (mut seen, mut gathered, mut reads) = (FxHashSet::default(), FxHashSet::default(), Self::default());
        for access in ops::Access::among(body.descendants()) {
            let along = paths.of_access(access);
            let varies = serial.is_none_or(|dim| along.iter().any(|&path| paths.follows(path, dim)));
            let entries = along.iter().filter(|&&path| varies && !paths.is_affine(path) && gathered.insert(path));
            reads.kept += entries.count() as f64;
            if seen.insert((access.temp(), along)) {
                let words = (access.temp().ty().element().bytes() as f64 / 4.0).ceil();
                *if varies { &mut reads.per_level } else { &mut reads.kept } += words;
            }
        }
        reads
    }
}

/// For a stage's body, with a loop along `serial`.
pub fn estimate(body: Block, serial: Option<Dim>, paths: &mut Paths) -> f64 {
    let reads = Reads::of(body, serial, paths);
    BASE + reads.kept + reads.per_level * IN_FLIGHT
}
