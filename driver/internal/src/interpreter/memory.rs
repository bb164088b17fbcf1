//! Copies of the caller's memory: what a load saw, and what a store overwrote.

use std::ops::Range;

use stencil_runtime::{Axis, DType, Error, FieldView, Result, Scalar};

use super::{Point, Word};

/// Iterates over the points of a box, with the last dimension fastest.
pub fn points(ranges: &[Range<i64>]) -> impl Iterator<Item = Point> {
    let first = ranges.iter().all(|range| !range.is_empty()).then(|| ranges.iter().map(|range| range.start).collect());
    std::iter::successors(first, move |point: &Point| {
        let mut next = Point::from_slice(point);
        for (position, range) in next.iter_mut().zip(ranges).rev() {
            *position += 1;
            if *position < range.end {
                return Some(next);
            }
            *position = range.start;
        }
        None
    })
}

/// The elements of a field, as they were at one time.
pub struct Snapshot {
    axes: Vec<Axis>,
    words: Vec<Word>,
}

impl Snapshot {
    pub fn take(view: &FieldView<'_>) -> Result<Self> {
        // An axis of stride 0 repeats one element, however long it is.
        let is_repeated = |axis: &Axis| axis.stride == 0 && axis.extent() > 0;
        let distinct = |axis: &Axis| if is_repeated(axis) { axis.start..axis.start + 1 } else { axis.range() };
        let ranges: Vec<_> = view.axes().iter().map(distinct).collect();
        let dense = Axis::dense(&ranges, &Vec::from_iter(0..ranges.len()))?;
        let axes = view.axes().iter().zip(dense).map(|(axis, dense)| if is_repeated(axis) { *axis } else { dense });
        Ok(Self { axes: axes.collect(), words: read(view, &ranges) })
    }

    /// Makes an empty snapshot. The caller must push a word for each of the [`points`] of `ranges`.
    pub fn with_room_for(ranges: &[Range<i64>]) -> Result<Self> {
        let (axes, mut words) = (Axis::dense(ranges, &Vec::from_iter(0..ranges.len()))?, Vec::new());
        let count = axes.iter().fold(1usize, |count, axis| count.saturating_mul(axis.extent() as usize));
        words.try_reserve_exact(count).map_err(|_| Error::OutOfMemory { bytes: count.saturating_mul(8) })?;
        Ok(Self { axes, words })
    }

    pub fn push(&mut self, word: Word) {
        self.words.push(word);
    }

    /// Returns the element at `point`, or `None` outside the field.
    pub fn get(&self, point: &[i64]) -> Option<Word> {
        let mut offset = 0;
        for (axis, &position) in self.axes.iter().zip(point) {
            if position < axis.start || position >= axis.end {
                return None;
            }
            offset += position.wrapping_sub(axis.start) * axis.stride;
        }
        Some(self.words[offset as usize])
    }
}

/// The old contents of all that stores have overwritten, so that a program that fails can be undone.
#[derive(Default)]
pub struct Journal<'a>(Vec<(FieldView<'a>, Vec<Range<i64>>, Vec<Word>)>);

impl<'a> Journal<'a> {
    /// Writes a word per point of `ranges`, which lie inside the view.
    pub fn write(&mut self, view: &FieldView<'a>, ranges: &[Range<i64>], words: &[Word]) -> Result<()> {
        let raw = bools_as_bytes(view);
        let before = read(&raw, ranges);
        self.0.push((raw, ranges.to_vec(), before));
        write(view, ranges, words)
    }

    pub fn undo(self) -> Result<()> {
        self.0.iter().rev().try_for_each(|(view, ranges, words)| write(view, ranges, words))
    }
}

fn read(view: &FieldView<'_>, ranges: &[Range<i64>]) -> Vec<Word> {
    points(ranges).map(|point| view.get(&point).expect("the point is in the field").to_bits()).collect()
}

fn write(view: &FieldView<'_>, ranges: &[Range<i64>], words: &[Word]) -> Result<()> {
    points(ranges).zip(words).try_for_each(|(point, &word)| view.set(&point, Scalar::from_bits(view.dtype(), word)))
}

/// Views a field of bools as bytes. A true byte need not be 1, and must be restored exactly.
fn bools_as_bytes<'a>(view: &FieldView<'a>) -> FieldView<'a> {
    let dtype = if view.dtype() == DType::Bool { DType::I8 } else { view.dtype() };
    // SAFETY: The new view has the same elements and lifetime, and is only used to restore bytes that they held.
    unsafe {
        FieldView::from_raw_parts(view.as_ptr(), dtype, view.axes(), view.memory(), view.is_writable())
            .with_raw_blocks(view.blocks())
    }
}
