//! Lays some cases' fields out in blocks, as ICON's `(nproma, nlev, nblks)` arrays are.

use fastrand::Rng;

use super::case::{Case, Input, Storage};
use crate::random::RngExt;

/// How one axis of a storage is cut into blocks.
#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    pub axis: usize,
    pub size: i64,
    /// The number of axes whose strides are smaller than that of the blocks.
    pub place: usize,
}

/// Puts most fields of every third case or so into blocks of one size. The program stays as it is.
pub fn sometimes_in_blocks(mut case: Case, seed: u64) -> Case {
    let mut random = Rng::with_seed(seed.rotate_left(16));
    if !random.percent(35) {
        return case;
    }
    let size = random.pick(&[1, 2, 3, 5, 8, 8, 12, 16, 33]);
    let dims: &[&str] = if random.percent(92) { &["Cell", "Edge", "I"] } else { &["K", "J"] };
    let is_contiguous = random.percent(75);
    for (number, storage) in case.storages.iter_mut().enumerate() {
        let views = Vec::from_iter(case.params.iter().filter_map(|param| match &param.input {
            Input::Field { storage, offsets } if *storage == number => Some((&param.ty, offsets)),
            _ => None,
        }));
        let Some((ty, _)) = views.first() else { continue };
        let mut names = ty.split('@').skip(1).filter_map(|rest| rest.split([' ', ',']).next());
        // Blocks count from position zero, so a view cannot be moved along their axis.
        let is_unmoved = |&axis: &usize| views.iter().all(|(_, offsets)| offsets[axis] == 0);
        let Some(axis) = names.position(|name| dims.contains(&name)).filter(is_unmoved) else { continue };
        if is_contiguous {
            storage.order.sort_by_key(|&other| other != axis);
        }
        let rank = storage.order.len();
        let place = if random.percent(80) { rank } else { random.usize(..=rank) };
        storage.blocking = random.percent(90).then_some(Blocking { axis, size, place });
    }
    case
}

impl Storage {
    /// Returns the blocking, and the storage without one that has the same memory: its blocked axis runs through one
    /// block, and a last axis counts the blocks. Returns `None` if this storage has no blocks, or has grown to
    /// positions that blocks cannot hold.
    pub fn with_block_axis(&self) -> Option<(Blocking, Storage)> {
        let blocking @ Blocking { axis, size, place } = self.blocking?;
        let range = &self.ranges[axis];
        (range.start >= 0 && !range.is_empty() && self.steps[axis] != 0).then_some(())?;
        let mut plain = Storage { blocking: None, ..self.clone() };
        plain.ranges[axis] = 0..size;
        plain.order.insert(place, plain.ranges.len());
        plain.ranges.push(0..(range.end + size - 1) / size);
        plain.steps.push(1);
        Some((blocking, plain))
    }
}
