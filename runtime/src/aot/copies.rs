//! Host copies of a caller's fields, which keep their strides and their aliasing.

use crate::buffer::{Buffer, CACHE_LINE};
use crate::{Axis, DType, FieldView, Memory, Result, gpu, overlap};
use std::ops::Range;

/// Copies of some fields, by number.
pub struct Copies {
    fields: Vec<(*mut u8, DType, Vec<Axis>)>,
    _buffers: Vec<Buffer>,
}

impl Copies {
    /// Copies views that all lie in `memory`. A device first finishes its work.
    pub fn of(views: &[&FieldView<'_>], memory: Memory) -> Result<Self> {
        let spans = overlap::merge(views.iter().filter(|view| !view.is_empty()).map(|view| view.span()).collect());
        // A copy is aligned as its original is.
        let place =
            |span: &Range<u64>, address: u64| (address - span.start) as usize + span.start as usize % CACHE_LINE;
        let mut buffers = Vec::new();
        for span in &spans {
            let (buffer, len) = (Buffer::zeroed(place(span, span.end), CACHE_LINE)?, (span.end - span.start) as usize);
            let target = buffer.as_ptr().wrapping_add(place(span, span.start));
            // SAFETY: the span is made of intersecting views' spans, so it lies in one allocation; the buffer holds it.
            unsafe {
                match memory {
                    Memory::Host => target.copy_from_nonoverlapping(span.start as *const u8, len),
                    Memory::Device => gpu::read_foreign(span.start, target, len)?,
                }
            }
            buffers.push(buffer);
        }
        let field = |view: &&FieldView<'_>| {
            let address = view.as_ptr() as u64;
            let home = spans.iter().zip(&buffers).find(|(span, _)| span.contains(&address));
            let first = home.map(|(span, buffer)| buffer.as_ptr().wrapping_add(place(span, address)));
            (first.unwrap_or_default(), view.dtype(), view.axes().to_vec())
        };
        Ok(Self { fields: views.iter().map(field).collect(), _buffers: buffers })
    }

    /// A writable view of a copy.
    pub fn view(&self, number: usize) -> FieldView<'_> {
        let (first, dtype, axes) = &self.fields[number];
        // SAFETY: a buffer holds the field's span, and the raw pointers keep `self` on one thread.
        unsafe { FieldView::from_raw_parts(*first, *dtype, axes, Memory::Host, true) }
    }
}
