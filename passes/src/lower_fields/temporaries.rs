//! Packs temporaries into one block of memory: the call's workspace, or a thread's scratch.

use std::collections::BTreeMap;

use stencil_dialects::prelude::*;

use super::storage::Storage;
use crate::llvm::{LowLevel, memory_type};

/// Rows start at a multiple of this many elements, in memory and in position, so that whole vectors are aligned.
const ROW_ALIGNMENT: i64 = 8;
const BUFFER_ALIGNMENT: i64 = 256;
/// Between buffers, so that those of one size do not compete for the same cache sets.
const STAGGER: i64 = 256;
/// More bytes than any machine has. Sizes stop here instead of overflowing.
const TOO_LARGE: i64 = 1 << 50;

pub struct Arena {
    pub bytes: Value,
    temporaries: Vec<Temporary>,
    offsets: BTreeMap<i64, Value>,
}

struct Temporary {
    alloc: ops::Alloc,
    /// In the order of the alloc's domain.
    strides: Vec<Option<Value>>,
}

impl Arena {
    /// Emits the sizes, on the host. Within a kernel they are those of its largest tile.
    pub fn plan(builder: Builder, allocs: &[ops::Alloc], kernel: Option<ops::Kernel>) -> Self {
        let mut sizes = BTreeMap::new();
        let mut temporaries = Vec::new();
        for &alloc in allocs {
            let (mut strides, mut elements) = (Vec::new(), None);
            for &range in alloc.domain().iter().rev() {
                let extent = extent(builder, range, elements.is_none(), kernel);
                strides.insert(0, elements);
                elements = Some(elements.map_or(extent, |elements| product(builder, elements, extent)));
            }
            let element_bytes = builder.index(alloc.result(0).ty().element().bytes());
            let bytes = elements.map_or(element_bytes, |elements| builder.muli(elements, element_bytes));
            sizes.entry(alloc.buffer()).and_modify(|size| *size = builder.maxsi(*size, bytes)).or_insert(bytes);
            temporaries.push(Temporary { alloc, strides });
        }
        let mut bytes = builder.index(0);
        let mut offsets = BTreeMap::new();
        for (buffer, size) in sizes {
            offsets.insert(buffer, bytes);
            let padded =
                builder.round_down(builder.addi(size, builder.index(BUFFER_ALIGNMENT - 1 + STAGGER)), BUFFER_ALIGNMENT);
            bytes = builder.minsi(builder.addi(bytes, padded), builder.index(TOO_LARGE));
        }
        Self { bytes, temporaries, offsets }
    }

    /// Emits each temporary's address, given that of the block.
    pub fn place(&self, builder: Builder, memory: Value) -> Vec<(Value, Storage)> {
        let place = |Temporary { alloc, strides }: &Temporary| {
            let (field, domain) = (alloc.result(0), alloc.domain());
            let first = domain.iter().zip(strides).fold(builder.index(0), |first, (range, stride)| {
                let along = stride.map(|stride| builder.muli(range.start, stride));
                builder.subi(first, along.unwrap_or_else(|| builder.round_down(range.start, ROW_ALIGNMENT)))
            });
            let start = builder.gep(memory, builder.ctx().int(8), self.offsets[&alloc.buffer()]);
            let element = field.ty().element();
            let stride = |dim| domain.iter().position(|range| range.dim == dim).and_then(|axis| strides[axis]);
            let strides = field.ty().dims().into_iter().map(stride).collect();
            let origin = builder.gep(start, memory_type(element), first);
            (field, Storage { origin, element, strides, bounds: domain, handle: None })
        };
        self.temporaries.iter().map(place).collect()
    }
}

fn extent(builder: Builder, range: Range, is_row: bool, kernel: Option<ops::Kernel>) -> Value {
    let tile =
        kernel.and_then(|kernel| Some(kernel.tile_sizes()[kernel.tile().iter().position(|&tile| tile == range)?]));
    let padded = |length: Value| builder.muli(builder.pieces(length, ROW_ALIGNMENT), builder.index(ROW_ALIGNMENT));
    match tile {
        // Tiles start at multiples of their size.
        Some(size) if !is_row || size % ROW_ALIGNMENT == 0 => builder.index(size),
        Some(size) => padded(builder.index(size + ROW_ALIGNMENT - 1)),
        None if is_row => padded(builder.length(builder.round_down(range.start, ROW_ALIGNMENT), range.stop)),
        None => builder.length(range.start, range.stop),
    }
}

fn product(builder: Builder, a: Value, b: Value) -> Value {
    let f64 = builder.ctx().f64();
    let [x, y] = [a, b].map(|factor| builder.cast("arith.sitofp", builder.widen(factor), f64));
    let fits = builder.cmpf(FloatPredicate::Olt, builder.mulf(x, y), builder.float(f64, TOO_LARGE as f64));
    builder.select(fits, builder.muli(a, b), builder.index(TOO_LARGE))
}
