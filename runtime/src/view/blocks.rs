//! Views in which one axis is cut into blocks, as the cells of ICON's `(nproma, nlev, nblks)` arrays are.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::{Axis, FieldView};
use crate::{Error, Result};

/// The end of the positions that a blocked axis may have. Compiled code finds a block by a multiplication, which is
/// exact below this.
const POSITION_LIMIT: i64 = 1 << 31;

/// How one axis of a field is cut into blocks. Block `b` holds the positions from `b * size` to before
/// `(b + 1) * size`, which lie the axis's own stride apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blocks {
    /// The number of the axis.
    pub axis: usize,
    /// The number of positions in a block, which ICON calls `nproma`.
    pub size: i64,
    /// The distance from one block to the next, in elements.
    pub stride: i64,
}

impl Blocks {
    /// Returns the elements that each block adds to an offset, beyond what the stride of `axes` alone would give.
    #[inline]
    pub(crate) fn jump(&self, axes: &[Axis]) -> i64 {
        self.stride.wrapping_sub(self.size.wrapping_mul(axes[self.axis].stride))
    }
}

/// Returns the factor and the shift for which `position * factor >> shift` is `position / size`, in unsigned 64-bit
/// arithmetic, for every position that a blocked axis may have.
pub(crate) fn reciprocal(size: i64) -> [u64; 2] {
    let shift = POSITION_LIMIT.ilog2() + (size as u64).next_power_of_two().ilog2();
    [(1u64 << shift).div_ceil(size as u64), shift.into()]
}

impl<'a> FieldView<'a> {
    /// How the view is cut into blocks, or `None` if its strides alone lead to every element.
    #[inline]
    pub fn blocks(&self) -> Option<Blocks> {
        self.blocks
    }

    /// Returns a view in which two axes have become one, with the positions `0..count`. The axis `within` runs through
    /// a block and gives its place to the new axis, and the axis `across` counts the blocks. Both must start at 0.
    ///
    /// For ICON's `(nproma, nlev, nblks)`, `in_blocks(0, 2, cells)` gives a view over cells and levels. The unused end
    /// of the last block is no part of it.
    pub fn in_blocks(mut self, within: usize, across: usize, count: i64) -> Result<Self> {
        let refuse = |problem: &str| Err(Error::Layout(format!("cannot join axes {within} and {across}: {problem}")));
        let Some((&inner, &outer)) = self.axes.get(within).zip(self.axes.get(across)).filter(|_| within != across)
        else {
            return refuse(&format!("they must be two of the view's {} axes", self.axes.len()));
        };
        if self.blocks.is_some() {
            return refuse("the view is in blocks already");
        }
        if (inner.start, outer.start) != (0, 0) {
            return refuse("both must start at position 0");
        }
        let (size, most) = (inner.end, inner.extent().saturating_mul(outer.extent()).min(POSITION_LIMIT as u64));
        if !(0..=most as i64).contains(&count) {
            return refuse(&format!("they can hold 0 to {most} positions, not {count}"));
        }
        // Within blocks of one position any stride is right, and 1 allows the fastest code.
        self.axes[within] = Axis::new(0..count, if size == 1 { 1 } else { inner.stride });
        self.axes.remove(across);
        let blocks = Blocks { axis: within - usize::from(across < within), size, stride: outer.stride };
        if count > size && blocks.jump(&self.axes) != 0 {
            if self.axes[blocks.axis].stride == 0 {
                return refuse("the positions of a block are all one element");
            }
            self.blocks = Some(blocks);
        }
        Ok(self)
    }

    /// Returns a view of the positions in `ranges`, which must lie within this view's. They keep their numbers.
    pub fn narrowed(mut self, ranges: &[Range<i64>]) -> Result<Self> {
        let holds =
            |(axis, part): (&Axis, &Range<i64>)| part.is_empty() || axis.start <= part.start && part.end <= axis.end;
        if ranges.len() != self.axes.len() || !self.axes.iter().zip(ranges).all(holds) {
            let own = Vec::from_iter(self.axes.iter().map(Axis::range));
            return Err(Error::Layout(format!("{ranges:?} is no part of a field over {own:?}")));
        }
        if ranges.iter().any(Range::is_empty) {
            self.blocks = None;
        } else {
            let starts: SmallVec<[i64; 4]> = ranges.iter().map(|range| range.start).collect();
            self.first = self.address(&starts);
        }
        self.axes.iter_mut().zip(ranges).for_each(|(axis, range)| *axis = Axis::new(range.clone(), axis.stride));
        Ok(self)
    }

    /// Returns a view of the elements at `position` along the axis with this number, without that axis.
    pub fn fixed_at(self, axis: usize, position: i64) -> Result<Self> {
        let mut ranges: SmallVec<[Range<i64>; 4]> = self.axes.iter().map(Axis::range).collect();
        if !ranges.get(axis).is_some_and(|range| range.contains(&position)) {
            return Err(Error::Layout(format!("a field over {ranges:?} has no position {position} along axis {axis}")));
        }
        ranges[axis] = position..position + 1;
        let mut view = self.narrowed(&ranges)?;
        view.axes.remove(axis);
        let kept = view.blocks.filter(|blocks| blocks.axis != axis);
        view.blocks = kept.map(|blocks| Blocks { axis: blocks.axis - usize::from(axis < blocks.axis), ..blocks });
        Ok(view)
    }

    /// Returns this view with its strides read as `blocks` says. This rebuilds a view from its raw parts.
    ///
    /// # Safety
    /// `blocks` must come from [`blocks`](Self::blocks) of a view with the same axes. With them, the view must meet the
    /// conditions of [`from_raw_parts`](Self::from_raw_parts), which it need not have met before.
    #[inline]
    pub unsafe fn with_raw_blocks(self, blocks: Option<Blocks>) -> Self {
        Self { blocks, ..self }
    }

    /// Returns views without blocks that together have exactly this view's elements: a partial first block, the whole
    /// blocks, and a partial last block. Their positions are of no meaning.
    pub(crate) fn plain_parts(&self) -> SmallVec<[Self; 3]> {
        let Some(Blocks { axis, size, stride }) = self.blocks.filter(|_| !self.is_empty()) else {
            return smallvec![Self { blocks: None, ..self.clone() }];
        };
        let Axis { start, end, .. } = self.axes[axis];
        let whole_start = ((start + size - 1) / size * size).min(end);
        let whole_end = (end / size * size).max(whole_start);
        let part = |range: Range<i64>| {
            let mut starts: SmallVec<[i64; 4]> = self.axes.iter().map(|axis| axis.start).collect();
            starts[axis] = range.start;
            let (mut axes, length) = (self.axes.clone(), range.end - range.start);
            axes[axis] = Axis::new(0..length.min(size), axes[axis].stride);
            axes.extend((length > size).then(|| Axis::new(0..length / size, stride)));
            Self { first: self.address(&starts), axes, blocks: None, ..*self }
        };
        let ranges = [start..whole_start, whole_start..whole_end, whole_end..end];
        ranges.into_iter().filter(|range| !range.is_empty()).map(part).collect()
    }
}

#[test]
fn a_reciprocal_divides_exactly_up_to_the_limit() {
    for size in (1..2000).chain([65_535, 65_537, 1_000_003, (1 << 30) + 1, POSITION_LIMIT - 1]) {
        let ([factor, shift], last_block) = (reciprocal(size), (POSITION_LIMIT - 1) / size * size);
        for position in [0, size - 1, size, last_block - 1, last_block, POSITION_LIMIT - 1] {
            assert_eq!((position as u64 * factor) >> shift, (position / size) as u64, "{position} / {size}");
        }
    }
}
