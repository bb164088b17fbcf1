//! What compiled code asks of the other ranks. Internal to stencil-mlir.

use crate::{Axis, Error, Result};
use std::fmt::Debug;

/// The other ranks of a call. All of them start the same exchanges, one at a time.
pub trait Ranks: Debug + Send + Sync {
    /// Sends what the others need of these fields.
    fn start(&self, fields: &[Exchanged]) -> Result<()>;
    /// Writes what has come for the same fields.
    fn wait(&self, fields: &[Exchanged]) -> Result<()>;
}

/// A field on the host in an exchange, as a list of points with some bytes each.
pub struct Exchanged {
    /// Which of the program's split dimensions it has.
    pub dim: usize,
    /// The rings to refresh, or 0 if it has a point for each rank.
    pub depth: usize,
    points: Axis,
    element: usize,
    origin: *mut u8,
    /// The offsets in bytes and the lengths of a point's contiguous parts.
    runs: Vec<(isize, usize)>,
}

impl Exchanged {
    /// Reads the list of `stencil_rt_exchange`.
    ///
    /// # Safety
    /// Its fields must be writable, and used by no other thread, whenever the results are used.
    pub(crate) unsafe fn all_in(mut words: &[i64]) -> Vec<Self> {
        let mut fields = Vec::new();
        while let &[dim, axis, depth, element, rank, origin, ref rest @ ..] = words {
            let (axes, rest) = rest.split_at(3 * rank as usize);
            let mut axes = Vec::from_iter(axes.chunks(3).map(|axis| Axis::new(axis[0]..axis[1], axis[2])));
            let (points, mut runs) = (axes.remove(axis as usize), Vec::<(isize, usize)>::new());
            let mut offsets = vec![0];
            for axis in axes {
                offsets =
                    offsets.iter().flat_map(|outer| axis.range().map(move |at| outer + at * axis.stride)).collect();
            }
            for offset in offsets.into_iter().map(|offset| (offset * element) as isize) {
                match runs.last_mut() {
                    Some((start, length)) if *start + *length as isize == offset => *length += element as usize,
                    _ => runs.push((offset, element as usize)),
                }
            }
            let (dim, depth, element) = (dim as usize, depth as usize, element as usize);
            fields.push(Self { dim, depth, points, element, origin: origin as *mut u8, runs });
            words = rest;
        }
        fields
    }

    /// The bytes of one point.
    pub fn point_bytes(&self) -> usize {
        self.runs.iter().map(|run| run.1).sum()
    }

    fn parts(&self, point: u32) -> Result<impl Iterator<Item = (*mut u8, usize)>> {
        if !self.points.range().contains(&point.into()) {
            return Err(Error::Layout(format!(
                "a field over {:?} lacks point {point} of its rank",
                self.points.range()
            )));
        }
        let first = self.origin.wrapping_offset(point as isize * self.points.stride as isize * self.element as isize);
        Ok(self.runs.iter().map(move |&(offset, length)| (first.wrapping_offset(offset), length)))
    }

    /// Appends the bytes of `points` to a message.
    pub fn pack(&self, points: &[u32], message: &mut Vec<u8>) -> Result<()> {
        for &point in points {
            // SAFETY: the parts are elements of the field, for which `all_in`'s caller vouches.
            self.parts(point)?
                .for_each(|(at, length)| message.extend(unsafe { std::slice::from_raw_parts(at, length) }));
        }
        Ok(())
    }

    /// Takes the bytes of `points` from the front of a message.
    pub fn unpack(&self, points: &[u32], message: &mut &[u8]) -> Result<()> {
        for &point in points {
            for (at, length) in self.parts(point)? {
                let bytes = message
                    .split_off(..length)
                    .ok_or_else(|| Error::Layout("a halo's message is too short".to_owned()))?;
                // SAFETY: as in `pack`.
                unsafe { at.copy_from_nonoverlapping(bytes.as_ptr(), length) };
            }
        }
        Ok(())
    }
}
