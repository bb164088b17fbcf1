//! Copies of a caller's fields, which keep their strides and their aliasing.

use crate::buffer::{Buffer, CACHE_LINE};
use crate::gpu::{self, DeviceCopy};
use crate::pool::Pool;
use crate::{Arg, Axis, Blocks, DType, FieldView, Memory, Result, RunOptions, default_threads, overlap, threads};
use std::ops::Range;

/// The number of bytes that a thread copies at a time.
const PIECE: u64 = 1 << 20;

/// Buffers that are kept for reuse, because faulting in fresh pages costs more than the copy itself.
static IDLE: Pool<Buffer> = Pool::new();

/// Copies of some fields, numbered in the order in which the fields were given.
pub struct Copies {
    fields: Vec<(*mut u8, DType, Vec<Axis>, Option<Blocks>)>,
    storage: Storage,
}

enum Storage {
    Own { _buffer: Buffer },
    Pooled(Option<Box<Buffer>>),
    Device { _copy: DeviceCopy },
}

/// Returns the parameter numbers and the views of those fields among `args` for which `wanted` is true.
pub fn fields_where<'a>(
    args: &'a [Arg<'a>],
    wanted: impl Fn(usize, &FieldView) -> bool,
) -> (Vec<usize>, Vec<&'a FieldView<'a>>) {
    let field = |(number, arg): (usize, &'a Arg<'a>)| match arg {
        Arg::Field(view) if wanted(number, view) => Some((number, view)),
        _ => None,
    };
    args.iter().enumerate().filter_map(field).unzip()
}

/// Lays out the copies in one buffer. Returns each address range that the views cover, with the offset of its copy, and
/// the buffer's size in bytes. A copy has the same alignment within a cache line as its original.
fn arrange(views: &[&FieldView<'_>]) -> (Vec<(Range<u64>, u64)>, usize) {
    let (spans, mut size) = (views.iter().filter(|view| !view.is_empty()).map(|view| view.span()), 0u64);
    let place = |span: Range<u64>| {
        let offset = size.next_multiple_of(CACHE_LINE as u64) + span.start % CACHE_LINE as u64;
        size = offset + (span.end - span.start);
        (span, offset)
    };
    (overlap::merge(spans.collect()).into_iter().map(place).collect(), size as usize)
}

/// Copies each address range to its offset from `base`, on up to `threads` threads.
///
/// # Safety
/// Each span must be readable, and `base` writable at its offset.
unsafe fn copy_on_host(spans: &[(Range<u64>, u64)], base: u64, threads: usize) {
    for (span, offset) in spans {
        let len = span.end - span.start;
        threads::for_each_run(threads, len.div_ceil(PIECE), &|_, pieces| {
            let (start, end) = (pieces.start * PIECE, len.min(pieces.end * PIECE));
            let (source, target) = ((span.start + start) as *const u8, (base + offset + start) as *mut u8);
            // SAFETY: the caller vouches for source and target, and no two threads get the same piece.
            unsafe { target.copy_from_nonoverlapping(source, (end - start) as usize) };
        });
    }
}

impl Copies {
    /// Copies views, which must all lie in `memory`, to the host. For device memory, this first waits for the device.
    pub fn of(views: &[&FieldView<'_>], memory: Memory) -> Result<Self> {
        let (spans, size) = arrange(views);
        let buffer = Buffer::zeroed(size, CACHE_LINE)?;
        let base = buffer.as_ptr() as u64;
        // SAFETY: a span is made of intersecting views' spans, so it lies in one allocation; the buffer holds it.
        unsafe {
            match memory {
                Memory::Host => copy_on_host(&spans, base, 1),
                Memory::Device => spans.iter().try_for_each(|(span, offset)| {
                    gpu::read_foreign(span.start, (base + offset) as *mut u8, (span.end - span.start) as usize)
                })?,
            }
        }
        Ok(Self::placed(views, &spans, base, Storage::Own { _buffer: buffer }))
    }

    /// Copies views, which must all lie in `memory`, to that same kind of memory. It uses the threads or the stream of
    /// `options`.
    pub fn beside(views: &[&FieldView<'_>], memory: Memory, options: &RunOptions) -> Result<Self> {
        let (spans, size) = arrange(views);
        if memory == Memory::Device {
            // SAFETY: each span lies in one allocation on the device, and `size` covers all of them at their offsets.
            let copy = unsafe { DeviceCopy::new(&spans, size, options) }?;
            return Ok(Self::placed(views, &spans, copy.address(), Storage::Device { _copy: copy }));
        }
        let buffer = IDLE.take_at_least(size)?;
        let base = buffer.as_ptr() as u64;
        // SAFETY: each span lies in one allocation, and the buffer holds all of them at their offsets.
        unsafe { copy_on_host(&spans, base, options.threads.unwrap_or_else(default_threads)) };
        Ok(Self::placed(views, &spans, base, Storage::Pooled(Some(buffer))))
    }

    fn placed(views: &[&FieldView<'_>], spans: &[(Range<u64>, u64)], base: u64, storage: Storage) -> Self {
        let field = |view: &&FieldView<'_>| {
            let address = view.as_ptr() as u64;
            let enclosing = spans.iter().find(|(span, _)| span.contains(&address));
            let first = enclosing.map(|(span, offset)| (base + offset + (address - span.start)) as *mut u8);
            (first.unwrap_or_default(), view.dtype(), view.axes().to_vec(), view.blocks())
        };
        Self { fields: views.iter().map(field).collect(), storage }
    }

    /// Returns a writable view of the copy with this number.
    pub fn view(&self, number: usize) -> FieldView<'_> {
        let (first, dtype, axes, blocks) = &self.fields[number];
        let memory = if matches!(self.storage, Storage::Device { .. }) { Memory::Device } else { Memory::Host };
        // SAFETY: the storage holds the field's span, and the raw pointers keep `self` on one thread.
        unsafe { FieldView::from_raw_parts(*first, *dtype, axes, memory, true).with_raw_blocks(*blocks) }
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        if let Storage::Pooled(buffer) = &mut self.storage {
            buffer.take().into_iter().for_each(|buffer| IDLE.put(buffer));
        }
    }
}
