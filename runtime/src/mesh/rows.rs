//! The entries of one of a mesh's tables, of any width.

use super::{Location, MISSING, MeshError};
use crate::host_memory::check_memory;

/// An upper bound on the bytes that building a table takes per entry.
const BYTES_PER_ENTRY: usize = 16;

/// A table's entries, row after row. Indices start at 0, and -1 is a missing neighbour.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    /// The number of slots in a row.
    pub width: usize,
    /// The entries, whose number is a multiple of `width`.
    pub entries: Vec<i32>,
}

impl Rows {
    pub(super) fn of_arrays<const WIDTH: usize>(rows: Vec<[i32; WIDTH]>) -> Self {
        Self { width: WIDTH, entries: rows.into_flattened() }
    }

    /// Returns `count` rows that `fill` has written, given each one's number. Slots start out as missing.
    pub(super) fn filled(count: usize, width: usize, mut fill: impl FnMut(i32, &mut [i32])) -> Result<Self, MeshError> {
        check_memory(count.saturating_mul(width).saturating_mul(BYTES_PER_ENTRY))?;
        let mut rows = Self { width, entries: vec![MISSING; count * width] };
        (0..).zip(rows.entries.chunks_exact_mut(width)).for_each(|(number, row)| fill(number, row));
        Ok(rows)
    }

    pub(super) fn count(&self) -> usize {
        self.entries.len().checked_div(self.width).unwrap_or(0)
    }

    /// Returns a row, which is empty if `index` is a missing neighbour.
    pub(super) fn row(&self, index: i32) -> &[i32] {
        usize::try_from(index).map_or(&[], |index| &self.entries[index * self.width..][..self.width])
    }

    pub(super) fn row_mut(&mut self, index: i32) -> &mut [i32] {
        &mut self.entries[index as usize * self.width..][..self.width]
    }

    /// Returns the entries of a row that are not missing.
    pub(super) fn neighbors(&self, index: i32) -> impl Iterator<Item = i32> + Clone {
        self.row(index).iter().copied().filter(|&entry| entry != MISSING)
    }

    /// Returns the table that lists, for each of `targets` points, the rows that name it, in rising order.
    pub(super) fn inverse(&self, targets: usize) -> Result<Self, MeshError> {
        let mut counts = vec![0; targets];
        self.entries.iter().filter(|&&entry| entry != MISSING).for_each(|&entry| counts[entry as usize] += 1);
        let mut inverse = Self::filled(targets, counts.iter().copied().fold(1, usize::max), |_, _| {})?;
        for row in (0..self.count() as i32).rev() {
            for target in self.neighbors(row) {
                counts[target as usize] -= 1;
                inverse.row_mut(target)[counts[target as usize]] = row;
            }
        }
        Ok(inverse)
    }
}

/// Refuses a table that lacks a row for some point of `source`, or has an entry below `least` or beyond the points of
/// `target`. Each location comes with its number of points.
pub(super) fn check_entries(
    table: &'static str,
    (entries, width): (&[i32], usize),
    (location, rows): (Location, usize),
    (target, size): (Location, usize),
    least: i32,
) -> Result<(), MeshError> {
    if width == 0 || rows.checked_mul(width) != Some(entries.len()) {
        return Err(MeshError::WrongRowCount { table, rows: entries.len() / width.max(1), location, size: rows });
    }
    match entries.iter().position(|&entry| entry < least || i64::from(entry) >= size as i64) {
        None => Ok(()),
        Some(at) => {
            Err(MeshError::OutOfRange { table, row: at / width, slot: at % width, entry: entries[at], target, size })
        }
    }
}
