//! The parts of fields that go into messages, and how the host copies them.

use std::ops::Range;
use std::ptr;

use crate::plan::List;
use crate::{Axis, Error, Result};

/// A field in an exchange, as `stencil.share` describes it.
pub struct Shared {
    origin: u64,
    element: usize,
    /// A bit for each split dimension along which ranks give each other their positions of the first axis.
    pub across: u64,
    pub axes: Vec<SharedAxis>,
}

pub struct SharedAxis {
    held: Axis,
    /// By all ranks together.
    pub needed: Range<i64>,
    /// Empty if there is none.
    pub period: Range<i64>,
    /// Which of the program's split dimensions it is.
    pub split: Option<usize>,
    /// Before and after a rank's own positions.
    pub depths: [i64; 2],
}

/// Some positions along an axis.
#[derive(Clone)]
pub enum Span<'a> {
    Range(Range<i64>),
    /// The first so many `i32`s of a list, which are less than a bound.
    Listed {
        list: &'a List,
        count: usize,
        bound: i64,
    },
}

/// One loop over the elements of a piece.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub count: usize,
    /// In bytes.
    pub stride: i64,
    /// The positions, unless they count from 0.
    pub list: Option<&'a List>,
}

/// A box of a field's elements, or a list of columns.
pub struct Piece<'a> {
    pub first: u64,
    pub element: usize,
    /// One for each axis, at least.
    pub runs: Vec<Run<'a>>,
}

impl Shared {
    /// Reads the words of `stencil_rt_share`.
    ///
    /// # Safety
    /// The field must be writable, and used by no other thread, whenever its pieces are copied.
    pub unsafe fn read(words: &[i64]) -> Self {
        let axis = |&[start, end, stride, low, high, from, to, split, before, after]: &[i64; 10]| SharedAxis {
            held: Axis::new(start..end, stride),
            needed: low..high,
            period: from..to,
            split: split.try_into().ok(),
            depths: [before, after],
        };
        let axes = words[3..].as_chunks().0.iter().map(axis).collect();
        Self { origin: words[0] as u64, element: words[1] as usize, across: words[2] as u64, axes }
    }

    /// `spans` are not empty, and there is one for each axis.
    pub fn piece<'a>(&self, spans: impl IntoIterator<Item = Span<'a>>) -> Result<Piece<'a>> {
        let mut piece = Piece { first: self.origin, element: self.element, runs: Vec::new() };
        for (SharedAxis { held, .. }, span) in self.axes.iter().zip(spans) {
            let (range, count, list) = match span {
                Span::Range(range) => (range.clone(), (range.end - range.start) as usize, None),
                Span::Listed { list, count, bound } => (0..bound, count, Some(list)),
            };
            if range.start < held.start || held.end < range.end {
                return Err(Error::Layout(format!("an exchange needs {range:?} of a field over {:?}", held.range())));
            }
            let stride = held.stride.wrapping_mul(self.element as i64);
            piece.first = piece.first.wrapping_add_signed(range.start.wrapping_mul(stride));
            piece.runs.push(Run { count, stride, list });
        }
        Ok(piece)
    }
}

impl Run<'_> {
    /// The bytes from the piece's first address to each step.
    pub fn offsets(self) -> impl Iterator<Item = i64> {
        let listed = self.list.map(List::as_slice::<i32>);
        (0..self.count).map(move |step| listed.map_or(step as i64, |listed| listed[step].into()) * self.stride)
    }
}

impl<'a> Piece<'a> {
    pub fn bytes(&self) -> usize {
        self.runs.iter().map(|run| run.count).product::<usize>() * self.element
    }

    /// The axis that is quickest to walk first.
    pub fn densest_axis(&self) -> usize {
        (0..self.runs.len())
            .min_by_key(|&axis| (self.runs[axis].count == 1, self.runs[axis].stride.unsigned_abs()))
            .unwrap_or(0)
    }

    /// The loops of a message in which one axis is the innermost.
    pub fn loops(&self, innermost: usize) -> Vec<Run<'a>> {
        let mut runs = self.runs.clone();
        runs[innermost.min(self.runs.len() - 1)..].rotate_left(1);
        runs
    }

    /// Copies a piece on the host into a message if it `packs`, and otherwise out of it.
    pub fn copy(&self, innermost: usize, message: &mut [u8], packs: bool) {
        assert_eq!(message.len(), self.bytes());
        let (field, message, loops) = (self.first as *mut u8, &mut message.as_mut_ptr(), self.loops(innermost));
        // SAFETY: `piece` found the elements within a field for which `Shared::read`'s caller vouches, and the message
        // has room for them.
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

/// # Safety
/// The loops must reach only elements of `N` bytes, for all of which the message has room.
unsafe fn copy<const N: usize>(field: *mut u8, message: &mut *mut u8, loops: &[Run], packs: bool) {
    let mut transfer = |at: *mut u8, bytes: usize| {
        let (from, to) = if packs { (at, *message) } else { (*message, at) };
        // SAFETY: as the caller promises.
        unsafe { ptr::copy_nonoverlapping(from, to, bytes) };
        *message = message.wrapping_add(bytes);
    };
    let at = |offset: i64| field.wrapping_offset(offset as isize);
    match *loops {
        [] => transfer(field, N),
        [Run { count, stride, list: None }] if stride == N as i64 => transfer(field, count * N),
        [run] => run.offsets().for_each(|offset| transfer(at(offset), N)),
        [run, ref inner @ ..] => {
            for offset in run.offsets() {
                // SAFETY: as the caller promises.
                unsafe { copy::<N>(at(offset), message, inner, packs) }
            }
        }
    }
}
