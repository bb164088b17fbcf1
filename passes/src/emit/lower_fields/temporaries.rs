//! Packs temporaries into one block of memory: the call's workspace, or the scratch memory for a kernel's buffers.

use std::collections::BTreeMap;

use stencil_dialects::prelude::*;

use super::blocks::BlockSize;
use super::storage::{Blocked, Storage};
use crate::rewrite::low_level::{LowLevel, memory_type};
use crate::target::{BUFFER_ALIGNMENT, BUFFER_STAGGER, ROW_ALIGNMENT};

/// A size beyond any machine's memory, in bytes or elements. Sizes saturate at this value instead of overflowing.
const TOO_LARGE: i64 = 1 << 50;

/// The layout of temporaries in one block of memory. Temporaries with the same buffer number share an offset.
pub struct Arena {
    pub bytes: Value,
    temporaries: Vec<Temporary>,
    offsets: BTreeMap<i64, Value>,
}

struct Temporary {
    alloc: ops::Alloc,
    /// The strides in elements, in the order of the alloc's domain. `None` stands for 1.
    strides: Vec<Option<Value>>,
    /// The blocks of the contiguous axis, and the offset of the first element that is allocated along it.
    blocked: Option<(Blocked, Value)>,
}

/// The blocks of a temporary's contiguous axis. An axis that needs no blocks, or cannot have any, is a single padded
/// one.
struct Rows {
    has_blocks: Value,
    length: Value,
    first_block: Value,
    count: Value,
}

impl Rows {
    fn new(b: Builder, range: Range, size: BlockSize) -> Self {
        let is_allowed = b.within(range.start, b.index(0), range.stop);
        let is_long = b.within(range.stop, b.addi(size.positions, b.index(1)), b.index(BlockSize::POSITION_LIMIT));
        let has_blocks = b.andi(is_allowed, is_long);
        let first_block = size.block_of(b, range.start);
        let count = b.subi(size.block_of(b, b.addi(range.stop, b.index(-1))), b.addi(first_block, b.index(-1)));
        let length = b.select(has_blocks, size.positions, extent(b, range, true));
        Self { has_blocks, length, first_block, count: b.select(has_blocks, count, b.index(1)) }
    }
}

impl Arena {
    /// Emits the host code that computes sizes and offsets. A kernel's buffers are sized for its largest tile.
    /// `blocked_axis` tells whether a temporary lies in blocks, which must be along its contiguous axis.
    pub fn plan(
        builder: Builder,
        allocs: &[ops::Alloc],
        blocked_axis: impl Fn(Value) -> Option<(usize, BlockSize)>,
    ) -> Self {
        let mut sizes = BTreeMap::new();
        let mut temporaries = Vec::new();
        for &alloc in allocs {
            let (mut strides, mut elements) = (Vec::new(), None);
            let fixed = alloc.extents().unwrap_or_default();
            let blocks = blocked_axis(alloc.result(0)).zip(alloc.domain().last().copied());
            let blocks = blocks.map(|((axis, size), row)| (axis, size, row, Rows::new(builder, row, size)));
            for (axis, &range) in alloc.domain().iter().enumerate().rev() {
                let extent = match (fixed.get(axis), &blocks) {
                    (Some(&fixed @ 1..), _) => builder.index(fixed),
                    (_, Some((.., rows))) if elements.is_none() => rows.length,
                    _ => extent(builder, range, elements.is_none()),
                };
                strides.insert(0, elements);
                elements = Some(elements.map_or(extent, |elements| product(builder, elements, extent)));
            }
            let blocked = blocks.zip(elements).map(|((axis, size, row, rows), per_block)| {
                elements = Some(product(builder, per_block, rows.count));
                let jump = builder.select(rows.has_blocks, builder.subi(per_block, rows.length), builder.index(0));
                let starts = [builder.muli(rows.first_block, per_block), builder.round_down(row.start, ROW_ALIGNMENT)];
                (Blocked { axis, size, jump }, builder.select(rows.has_blocks, starts[0], starts[1]))
            });
            let element_bytes = builder.index(alloc.result(0).ty().element().bytes());
            let bytes = elements.map_or(element_bytes, |elements| builder.muli(elements, element_bytes));
            sizes.entry(alloc.buffer()).and_modify(|size| *size = builder.maxsi(*size, bytes)).or_insert(bytes);
            temporaries.push(Temporary { alloc, strides, blocked });
        }
        let mut bytes = builder.index(0);
        let mut offsets = BTreeMap::new();
        for (buffer, size) in sizes {
            offsets.insert(buffer, bytes);
            let padded = builder
                .round_down(builder.addi(size, builder.index(BUFFER_ALIGNMENT - 1 + BUFFER_STAGGER)), BUFFER_ALIGNMENT);
            bytes = builder.minsi(builder.addi(bytes, padded), builder.index(TOO_LARGE));
        }
        Self { bytes, temporaries, offsets }
    }

    /// Emits each temporary's address, given the address `memory` of the block.
    pub fn place(&self, memory: Value, builder: impl Fn(ops::Alloc) -> Builder) -> Vec<(Value, Storage)> {
        let place = |Temporary { alloc, strides, blocked }: &Temporary| {
            let builder = builder(*alloc);
            let (field, domain) = (alloc.result(0), alloc.domain());
            let first = domain.iter().zip(strides).fold(builder.index(0), |first, (range, stride)| {
                let along = stride.map(|stride| builder.muli(range.start, stride));
                let row = || {
                    builder.round_down_from(
                        ops::Kernel::around(**alloc).and_then(|kernel| kernel.phase_along(range.dim)),
                        range.start,
                        ROW_ALIGNMENT,
                    )
                };
                builder.subi(first, along.or(blocked.map(|(_, first)| first)).unwrap_or_else(row))
            });
            let start = builder.gep(memory, builder.ctx().int(8), self.offsets[&alloc.buffer()]);
            let element = field.ty().element();
            let stride = |dim| domain.iter().position(|range| range.dim == dim).and_then(|axis| strides[axis]);
            let strides = field.ty().dims().into_iter().map(stride).collect();
            let origin = builder.gep(start, memory_type(element), first);
            let blocked = blocked.map(|(blocked, _)| blocked);
            (field, Storage { origin, element, strides, bounds: domain, handle: None, is_narrow: false, blocked })
        };
        self.temporaries.iter().map(place).collect()
    }
}

/// Emits the number of elements allocated along an axis. The contiguous axis (`is_row`) is padded to aligned ends.
fn extent(builder: Builder, range: Range, is_row: bool) -> Value {
    if !is_row {
        return builder.length(range.start, range.stop);
    }
    let length = builder.length(builder.round_down(range.start, ROW_ALIGNMENT), range.stop);
    builder.muli(builder.pieces(length, builder.index(ROW_ALIGNMENT)), builder.index(ROW_ALIGNMENT))
}

/// Emits `a * b`, saturating at [`TOO_LARGE`].
pub fn product(builder: Builder, a: Value, b: Value) -> Value {
    if let Some((a, b)) = a.constant_int().zip(b.constant_int()) {
        return builder.index(a.saturating_mul(b).min(TOO_LARGE));
    }
    let f64 = builder.ctx().f64();
    let [x, y] = [a, b].map(|factor| builder.cast(Arith::SIToFP, builder.widen(factor), f64));
    let fits = builder.cmpf(FloatPredicate::Olt, builder.mulf(x, y), builder.float(f64, TOO_LARGE as f64));
    builder.select(fits, builder.muli(a, b), builder.index(TOO_LARGE))
}
