//! How many registers a GPU's thread needs, roughly. The more it has, the fewer threads hide the memory's latency.

use rustc_hash::FxHashSet;
use stencil_dialects::prelude::*;

use super::paths::Paths;

/// For the thread's position, its loop and the arithmetic in progress.
const BASE: f64 = 20.0;
/// The share of a level's reads that the assembler keeps in flight together.
pub const IN_FLIGHT: f64 = 0.5;

/// For a stage's body, with a loop along `serial`. What that loop does not change stays in registers throughout.
pub fn estimate(body: Block, serial: Option<Dim>, paths: &mut Paths) -> f64 {
    let (mut reads, mut gathered, mut total) = (FxHashSet::default(), FxHashSet::default(), BASE);
    for access in ops::Access::among(body.descendants()) {
        let along = paths.of_access(access);
        let varies = serial.is_none_or(|dim| along.iter().any(|&path| paths.follows(path, dim)));
        total += along.iter().filter(|&&path| varies && !paths.is_affine(path) && gathered.insert(path)).count() as f64;
        if reads.insert((access.temp(), along)) {
            let words = (access.temp().ty().element().bytes() as f64 / 4.0).ceil();
            total += if varies { words * IN_FLIGHT } else { words };
        }
    }
    total
}
