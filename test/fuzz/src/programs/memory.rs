//! Memory between guard pages, so that code which accesses beyond a field crashes.

use std::ops::Range;
use std::ptr::null_mut;
use std::slice;

use fastrand::Rng;
use stencil_mlir::runtime::{Axis, DType, FieldView, Memory, Scalar};

use super::arithmetic::{dtype, number};
use super::case::{CACHE_LINE, Storage};
use crate::random::RngExt;

/// The size of each guard region, in bytes. It is a multiple of every page size.
const GUARD: usize = 64 << 10;

/// The elements of one storage, in a mapping of their own between two inaccessible guard regions.
pub struct Guarded {
    mapping: *mut u8,
    mapped: usize,
    /// The byte offset of the elements in the mapping. Unless the storage is aligned, they touch one of the guard
    /// regions.
    start: usize,
    len: usize,
    dtype: DType,
}

impl Guarded {
    /// Allocates the memory of `storage` and fills it with random numbers, the gaps between its elements included.
    pub fn filled(storage: &Storage) -> Self {
        let (mut random, dtype, len) = (Rng::with_seed(storage.seed), dtype(storage.ty), storage.span());
        let bytes = len * dtype.size();
        let usable = (bytes + CACHE_LINE).next_multiple_of(GUARD);
        let offset = match storage.order.first() {
            Some(&row) if storage.is_aligned => {
                (storage.ranges[row].start as usize).wrapping_mul(dtype.size()) % CACHE_LINE
            }
            _ if random.percent(70) => usable - bytes,
            _ => 0,
        };
        let mut contents = Vec::with_capacity(bytes);
        for _ in 0..len {
            // Every byte but zero means true.
            let truth = if dtype == DType::Bool { random.pick(&[1, 1, 2, 0xff]) } else { 1 };
            let word = truth * number(&mut random, storage.ty, storage.edge_case_percent);
            contents.extend_from_slice(&word.to_le_bytes()[..dtype.size()]);
        }
        Self::holding(&contents, dtype, usable + 2 * GUARD, GUARD + offset)
    }

    /// Maps `mapped` bytes, guard regions included, and copies `contents` to the byte offset `start`.
    fn holding(contents: &[u8], dtype: DType, mapped: usize, start: usize) -> Self {
        assert!(GUARD <= start && start + contents.len() + GUARD <= mapped);
        let (usable, flags) = (mapped - 2 * GUARD, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and the contents lie inside the part that is made accessible.
        let mapping = unsafe {
            let mapping = libc::mmap(null_mut(), mapped, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            assert_eq!(libc::mprotect(mapping.byte_add(GUARD), usable, libc::PROT_READ | libc::PROT_WRITE), 0);
            mapping.cast::<u8>().add(start).copy_from_nonoverlapping(contents.as_ptr(), contents.len());
            mapping.cast()
        };
        Self { mapping, mapped, start, len: contents.len() / dtype.size(), dtype }
    }

    /// Returns a copy of the elements' bytes. A borrow would be unsound, because views write through `&self`.
    pub fn to_bytes(&self) -> Vec<u8> {
        // SAFETY: the elements are accessible, and nothing writes them while they are copied.
        unsafe { slice::from_raw_parts(self.mapping.add(self.start), self.len * self.dtype.size()) }.to_vec()
    }

    /// Returns the field that lies in `storage`, whose positions are the storage's plus `offsets`.
    pub fn field(&self, storage: &Storage, offsets: &[i64]) -> FieldView<'_> {
        let Some((blocking, plain)) = storage.with_block_axis() else { return self.view(&storage.axes(offsets)) };
        let ranges = Vec::from_iter(storage.axes(offsets).iter().map(Axis::range));
        let apart = self.view(&plain.axes(&[offsets, &[0]].concat()));
        apart.in_blocks(blocking.axis, ranges.len(), ranges[blocking.axis].end).unwrap().narrowed(&ranges).unwrap()
    }

    fn view(&self, axes: &[Axis]) -> FieldView<'_> {
        let reach = |axis: &Axis| axis.extent().saturating_sub(1) as usize * axis.stride.unsigned_abs() as usize;
        assert!(axes.iter().any(|axis| axis.extent() == 0) || axes.iter().map(reach).sum::<usize>() < self.len);
        let first: usize = axes.iter().filter(|axis| axis.stride < 0).map(reach).sum();
        let first = self.mapping.wrapping_add(self.start + first * self.dtype.size());
        // SAFETY: the axes span no more than the elements, which the view borrows.
        unsafe { FieldView::from_raw_parts(first, self.dtype, axes, Memory::Host, true) }
    }

    /// Zeroes the elements whose positions lie outside the ranges `kept`.
    pub fn blank_outside(&self, storage: &Storage, kept: &[Range<i64>]) {
        let view = self.field(storage, &vec![0; kept.len()]);
        for point in storage.points() {
            if (0..kept.len()).any(|axis| storage.steps[axis] != 0 && !kept[axis].contains(&point[axis])) {
                view.set(&point, Scalar::from_bits(self.dtype, 0)).unwrap();
            }
        }
    }

    /// Returns all elements in memory order, those in the gaps included.
    pub fn elements(&self) -> impl Iterator<Item = Scalar> {
        let view = self.view(&[Axis::new(0..self.len as i64, 1)]);
        (0..self.len as i64).map(move |offset| view.get(&[offset]).unwrap())
    }
}

impl Clone for Guarded {
    fn clone(&self) -> Self {
        Self::holding(&self.to_bytes(), self.dtype, self.mapped, self.start)
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: the range is the whole mapping, and no view of it is left.
        unsafe { libc::munmap(self.mapping.cast(), self.mapped) };
    }
}
