//! The parts of fields that go into messages, and how the host copies them.

use std::ops::Range;
use std::ptr;

use crate::plan::List;
use crate::{Axis, Error, Result};

/// A field in an exchange, as `stencil.share` describes it.
pub struct SharedField {
    origin: u64,
    /// The size of an element, in bytes.
    element: usize,
    /// A bit for each split dimension across which a reduction's partial results are exchanged, or 0 in a halo
    /// exchange. In a reduction, the field's first axis has one position for each rank that takes part.
    pub across: u64,
    pub axes: Vec<SharedAxis>,
}

pub struct SharedAxis {
    /// The positions that this rank's field holds, and their stride.
    held: Axis,
    /// The size of the axis's blocks, and the elements that each adds to an offset. Without blocks, those are 0.
    blocks: [i64; 2],
    /// The positions that are needed by all ranks together.
    pub needed: Range<i64>,
    /// The positions of one period of a periodic axis, or an empty range if the axis is not periodic.
    pub period: Range<i64>,
    /// The axis's number among the program's split dimensions, or `None` if it is not split.
    pub split: Option<usize>,
    /// The depth of the halo before and after a rank's own positions. On a mesh, the first is the number of rings.
    pub depths: [i64; 2],
}

/// Some positions along an axis.
#[derive(Clone)]
pub enum Span<'a> {
    Range(Range<i64>),
    /// The positions in the first `count` entries of a list of `i32`s. All are less than `bound`.
    Listed {
        list: &'a List,
        count: usize,
        bound: i64,
    },
}

/// One loop over the elements of a piece.
#[derive(Clone, Copy)]
pub struct Loop<'a> {
    pub count: usize,
    /// The distance between consecutive positions, in bytes.
    pub stride: i64,
    /// The positions to visit, or `None` if they are `0..count`.
    pub list: Option<&'a List>,
    /// The blocks that the positions lie in, if they do.
    pub blocks: Option<LoopBlocks>,
}

/// The blocks that a loop passes through.
#[derive(Clone, Copy)]
pub struct LoopBlocks {
    /// The position in the field that the loop's position 0 has.
    pub start: i64,
    pub size: i64,
    /// The bytes that each block adds to an offset.
    pub jump: i64,
}

/// The part of a field that goes into one message: a box of elements, or a list of columns.
pub struct Piece<'a> {
    /// The address from which the loops' offsets count.
    pub first: u64,
    /// The size of an element, in bytes.
    pub element: usize,
    /// The loops over the piece's elements, one for each axis of the field.
    pub runs: Vec<Loop<'a>>,
}

impl SharedField {
    /// Reads the words of `stencil_rt_share`.
    ///
    /// # Safety
    /// The field must be writable, and used by no other thread, whenever its pieces are copied.
    pub unsafe fn read(words: &[i64]) -> Self {
        let axis =
            |&[start, end, stride, low, high, from, to, split, before, after, size, jump]: &[i64; 12]| SharedAxis {
                held: Axis::new(start..end, stride),
                blocks: [size, jump],
                needed: low..high,
                period: from..to,
                split: split.try_into().ok(),
                depths: [before, after],
            };
        let axes = words[3..].as_chunks().0.iter().map(axis).collect();
        Self { origin: words[0] as u64, element: words[1] as usize, across: words[2] as u64, axes }
    }

    /// Returns the piece that `spans` select, or an error if the field lacks some of it. There must be one span for
    /// each axis, and none may be empty.
    pub fn piece<'a>(&self, spans: impl IntoIterator<Item = Span<'a>>) -> Result<Piece<'a>> {
        let mut piece = Piece { first: self.origin, element: self.element, runs: Vec::new() };
        for (&SharedAxis { held, blocks: [size, jump], .. }, span) in self.axes.iter().zip(spans) {
            let (range, count, list) = match span {
                Span::Range(range) => (range.clone(), (range.end - range.start) as usize, None),
                Span::Listed { list, count, bound } => (0..bound, count, Some(list)),
            };
            if range.start < held.start || held.end < range.end {
                return Err(Error::Layout(format!("an exchange needs {range:?} of a field over {:?}", held.range())));
            }
            let stride = held.stride.wrapping_mul(self.element as i64);
            piece.first = piece.first.wrapping_add_signed(range.start.wrapping_mul(stride));
            let blocks = (jump != 0).then(|| LoopBlocks { start: range.start, size, jump: jump * self.element as i64 });
            piece.runs.push(Loop { count, stride, list, blocks });
        }
        Ok(piece)
    }
}

impl Loop<'_> {
    /// Returns the byte offset of each iteration from the piece's first address.
    pub fn offsets(self) -> impl Iterator<Item = i64> {
        let listed = self.list.map(List::as_slice::<i32>);
        (0..self.count).map(move |step| {
            let position = listed.map_or(step as i64, |listed| listed[step].into());
            position * self.stride
                + self.blocks.map_or(0, |blocks| (blocks.start + position) / blocks.size * blocks.jump)
        })
    }
}

impl<'a> Piece<'a> {
    pub fn bytes(&self) -> usize {
        self.runs.iter().map(|run| run.count).product::<usize>() * self.element
    }

    /// Returns the axis with the smallest stride, preferring one with several positions. It makes the fastest inner
    /// loop.
    pub fn densest_axis(&self) -> usize {
        (0..self.runs.len())
            .min_by_key(|&axis| (self.runs[axis].count == 1, self.runs[axis].stride.unsigned_abs()))
            .unwrap_or(0)
    }

    /// Returns the loops in the order of a message whose innermost axis is `innermost`.
    pub fn loops(&self, innermost: usize) -> Vec<Loop<'a>> {
        let mut runs = self.runs.clone();
        runs[innermost.min(self.runs.len() - 1)..].rotate_left(1);
        runs
    }

    /// Copies a piece in host memory into `message` if `packs` is true, and otherwise out of it.
    pub fn copy(&self, innermost: usize, message: &mut [u8], packs: bool) {
        assert_eq!(message.len(), self.bytes());
        let (field, message, loops) = (self.first as *mut u8, &mut message.as_mut_ptr(), self.loops(innermost));
        // SAFETY: `piece` found the elements within a field for which `SharedField::read`'s caller vouches, and the
        // message has room for them.
        unsafe {
            match self.element {
                1 => copy::<1>(field, message, &loops, packs),
                2 => copy::<2>(field, message, &loops, packs),
                4 => copy::<4>(field, message, &loops, packs),
                _ => copy::<8>(field, message, &loops, packs),
            }
        }
    }
}

/// Copies the elements that `loops` reach to or from a message, and advances `message` past them.
///
/// # Safety
/// The loops must reach only elements of `N` bytes, for all of which the message has room.
unsafe fn copy<const N: usize>(field: *mut u8, message: &mut *mut u8, loops: &[Loop], packs: bool) {
    let mut transfer = |at: *mut u8, bytes: usize| {
        let (from, to) = if packs { (at, *message) } else { (*message, at) };
        // SAFETY: the caller vouches for the elements that the loops reach, and for the message.
        unsafe { ptr::copy_nonoverlapping(from, to, bytes) };
        *message = message.wrapping_add(bytes);
    };
    let at = |offset: i64| field.wrapping_offset(offset as isize);
    match *loops {
        [] => transfer(field, N),
        [Loop { count, stride, list: None, blocks: None }] if stride == N as i64 => transfer(field, count * N),
        [run] => run.offsets().for_each(|offset| transfer(at(offset), N)),
        [run, ref inner @ ..] => {
            for offset in run.offsets() {
                // SAFETY: the caller vouches for the elements that the loops reach, and for the message.
                unsafe { copy::<N>(at(offset), message, inner, packs) }
            }
        }
    }
}
