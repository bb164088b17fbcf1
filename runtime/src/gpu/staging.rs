//! Device copies of host fields, for the length of one call.
//!
//! Host memory is mirrored byte for byte, one allocation for each set of fields whose address ranges intersect.
//! So strides and aliasing, and with them the variant, are the same on the device.

use super::{Device, DeviceBuffer, Stream};
use crate::buffer::{Buffer, CACHE_LINE};
use crate::{Arg, FieldView, Memory, Result};
use std::ops::Range;

pub(super) struct Staging(Vec<Mirror>);

struct Mirror {
    host: Range<u64>,
    buffer: DeviceBuffer,
}

impl Mirror {
    /// Returns the offset in the buffer that mirrors a host address. It has the same alignment within a cache line.
    fn offset(&self, host: u64) -> u64 {
        host.wrapping_sub(self.host.start).wrapping_add(self.host.start % CACHE_LINE as u64)
    }
}

fn is_staged(view: &FieldView<'_>) -> bool {
    view.memory() == Memory::Host && !view.is_empty()
}

impl Staging {
    pub fn is_needed(args: &[Arg<'_>]) -> bool {
        args.iter().any(|arg| matches!(arg, Arg::Field(view) if is_staged(view)))
    }

    /// Allocates room for the host fields among `args`.
    pub fn new(device: Device, args: &[Arg<'_>]) -> Result<Self> {
        let span = |arg: &Arg<'_>| match arg {
            Arg::Field(view) if is_staged(view) => Some(view.span()),
            _ => None,
        };
        let spans = crate::overlap::merge(args.iter().filter_map(span).collect());
        let mirror = |host: Range<u64>| {
            let len = (host.end - host.start) as usize + host.start as usize % CACHE_LINE;
            Ok(Mirror { host, buffer: DeviceBuffer::new(device, len)? })
        };
        spans.into_iter().map(mirror).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn mirror(&self, view: &FieldView<'_>) -> Option<&Mirror> {
        self.0.iter().find(|mirror| mirror.host.contains(&(view.as_ptr() as u64)) && is_staged(view))
    }

    /// Returns the device address of a view's position (0, 0, ..).
    pub fn origin(&self, view: &FieldView<'_>) -> u64 {
        let origin = view.origin();
        self.mirror(view).map_or(origin, |mirror| mirror.buffer.address().wrapping_add(mirror.offset(origin)))
    }

    /// Queues the copies to the device. Outputs are copied too, since a program may write only part of them.
    ///
    /// # Safety
    /// The arguments given to `new` must stay borrowed until this is dropped, which waits for the device.
    pub unsafe fn upload(&self, stream: Stream) -> Result<()> {
        self.0.iter().try_for_each(|mirror @ Mirror { host, buffer }| {
            let (offset, len) = (mirror.offset(host.start) as usize, (host.end - host.start) as usize);
            // SAFETY: the range is made of intersecting spans, each within one allocation; the buffer was sized for it.
            unsafe { buffer.queue_write(offset, host.start as *const u8, len, stream) }
        })
    }

    /// Copies a view's elements back, and no byte between them.
    ///
    /// # Safety
    /// `view` must be one of the arguments given to `new` or a part of one, writable and with no two positions the same
    /// element.
    pub unsafe fn download(&self, view: &FieldView<'_>, stream: Stream) -> Result<()> {
        if view.blocks().is_some() {
            // SAFETY: each part has only elements of the view.
            return view.plain_parts().iter().try_for_each(|part| unsafe { self.download(part, stream) });
        }
        let Some(mirror) = self.mirror(view) else { return Ok(()) };
        let span = view.span();
        let (target, offset, len) =
            (span.start as *mut u8, mirror.offset(span.start), (span.end - span.start) as usize);
        let runs = Runs::of(view);
        if runs.bytes == len {
            // SAFETY: the view's elements fill its span, which the mirror contains.
            return unsafe { mirror.buffer.read(offset as usize, target, len, stream) };
        }
        let copy = Buffer::zeroed(len, 1)?;
        // SAFETY: the mirror contains the span, and the copy is as long.
        unsafe { mirror.buffer.read(offset as usize, copy.as_ptr(), len, stream) }?;
        // SAFETY: each run consists of the view's elements, and lies at the same offset in the copy.
        for_each_offset(&runs.outer, 0, &mut |at| unsafe {
            target.add(at).copy_from_nonoverlapping(copy.as_ptr().add(at), runs.bytes);
        });
        Ok(())
    }
}

/// A view's elements as equal runs of consecutive bytes.
struct Runs {
    bytes: usize,
    /// The step in bytes and the count of each loop around the runs, innermost first.
    outer: Vec<(usize, usize)>,
}

impl Runs {
    fn of(view: &FieldView<'_>) -> Self {
        let mut bytes = view.dtype().size();
        let moving = view.axes().iter().filter(|axis| axis.extent() > 1);
        let mut outer: Vec<_> =
            moving.map(|axis| (axis.stride.unsigned_abs() as usize * bytes, axis.extent() as usize)).collect();
        outer.sort_unstable();
        while outer.first().is_some_and(|&(step, _)| step == bytes) {
            bytes *= outer.remove(0).1;
        }
        Self { bytes, outer }
    }
}

fn for_each_offset(loops: &[(usize, usize)], base: usize, visit: &mut impl FnMut(usize)) {
    match loops.split_last() {
        None => visit(base),
        Some((&(step, count), inner)) => (0..count).for_each(|i| for_each_offset(inner, base + i * step, visit)),
    }
}
