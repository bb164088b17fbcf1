//! Notices when an array that we have copied, such as a neighbour table, no longer holds what it did.
//!
//! No flag or version counter sees a write through every view of an array, so each check reads all of it: the host
//! hashes it, and a GPU compares it with a copy.

use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

use twox_hash::XxHash3_64;

use crate::gpu::DeviceSnapshot;
use crate::threads::{default_threads, for_each_run};
use crate::{Axis, Blocks, DType, FieldView, Memory, Result, RunOptions};

/// The maximum size of a piece that is hashed as a unit, in bytes.
const PIECE_BYTES: u64 = 64 << 10;
/// The fewest pieces that a thread is given. With fewer, it costs more to wake the thread than it saves.
const PIECES_PER_THREAD: usize = 4;

/// A record of what an array held at one time.
pub struct Watch {
    layout: (usize, DType, Vec<Axis>, Option<Blocks>, Memory),
    contents: Contents,
}

enum Contents {
    /// The pieces of a host array: each is a range of addresses, with the hash of its bytes.
    Host(Vec<(Range<u64>, u64)>),
    Device(DeviceSnapshot),
}

impl Watch {
    /// Records what `view` holds now. If that is on a device, this waits for the device.
    pub fn new(view: &FieldView<'_>) -> Result<Self> {
        let contents = if view.memory() == Memory::Device && !view.is_empty() {
            // SAFETY: the span is that of a view on the device.
            Contents::Device(unsafe { DeviceSnapshot::new(view.span()) }?)
        } else {
            // SAFETY: the pieces lie within the view's span.
            Contents::Host(
                view.plain_parts()
                    .iter()
                    .flat_map(pieces)
                    .map(|piece| (piece.clone(), unsafe { hash(&piece) }))
                    .collect(),
            )
        };
        Ok(Self {
            layout: (view.as_ptr() as usize, view.dtype(), view.axes().to_vec(), view.blocks(), view.memory()),
            contents,
        })
    }

    /// Tells whether any of the views differs from what its watch has noted. On a GPU this waits for the work that is
    /// queued on the stream of `options`. After a change, none of the watches may be used again.
    pub fn any_changed(watched: &[(&Self, FieldView<'_>)], options: &RunOptions) -> Result<bool> {
        let (mut pieces, mut snapshots) = (Vec::new(), Vec::new());
        for (watch, view) in watched {
            let (address, dtype, axes, blocks, memory) = &watch.layout;
            if (*address, *dtype, &axes[..], *blocks, *memory)
                != (view.as_ptr() as usize, view.dtype(), view.axes(), view.blocks(), view.memory())
            {
                return Ok(true);
            }
            match &watch.contents {
                Contents::Host(own) => pieces.extend(own),
                Contents::Device(snapshot) => snapshots.push(snapshot),
            }
        }
        let has_changed = AtomicBool::new(false);
        let check = |_, run: Range<u64>| {
            // SAFETY: each piece lies within the span of a live view, whose layout was just found unchanged.
            if pieces[run.start as usize..run.end as usize].iter().any(|(piece, old)| unsafe { hash(piece) } != *old) {
                has_changed.store(true, Ordering::Relaxed);
            }
        };
        match (pieces.len() / PIECES_PER_THREAD).min(options.threads.unwrap_or_else(default_threads)) {
            0 | 1 => check(0, 0..pieces.len() as u64),
            threads => for_each_run(threads, pieces.len() as u64, &check),
        }
        // SAFETY: each snapshot covers the span of a live view, whose layout was just found unchanged.
        Ok(has_changed.into_inner() || unsafe { DeviceSnapshot::any_differs(&snapshots, options) }?)
    }
}

/// Returns ranges of addresses that cover all elements of a view without blocks, and little else.
fn pieces(view: &FieldView<'_>) -> Vec<Range<u64>> {
    let size = view.dtype().size() as u64;
    let mut axes = Vec::from_iter(view.axes().iter().filter(|axis| axis.stride != 0));
    axes.sort_by_key(|axis| axis.stride.unsigned_abs());
    let (mut starts, mut length) = (Vec::from_iter((!view.is_empty()).then(|| view.span().start)), size);
    for axis in axes {
        let (step, count) = (axis.stride.unsigned_abs() * size, axis.extent());
        // Gaps within a cache line, or no longer than what lies between them, are quicker to read than to skip.
        if starts.len() == 1 && step <= (2 * length).max(64) {
            length += step * (count - 1);
        } else {
            starts = (0..count).flat_map(|number| starts.iter().map(move |start| start + number * step)).collect();
        }
    }
    let cut = |start: u64| {
        (start..start + length).step_by(PIECE_BYTES as usize).map(move |at| at..(at + PIECE_BYTES).min(start + length))
    };
    starts.into_iter().flat_map(cut).collect()
}

/// Hashes the bytes in a range of addresses.
///
/// # Safety
/// The addresses must be readable on the host.
unsafe fn hash(piece: &Range<u64>) -> u64 {
    // SAFETY: the caller vouches for the addresses.
    XxHash3_64::oneshot(unsafe { slice::from_raw_parts(piece.start as *const u8, (piece.end - piece.start) as usize) })
}
