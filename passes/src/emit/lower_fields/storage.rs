//! Describes the memory layout of fields and tables, and computes the addresses of their elements.

use stencil_dialects::prelude::*;

use super::blocks::BlockSize;
use crate::analysis::facts::ProgramFacts;
use crate::rewrite::low_level::{LowLevel, memory_type};

/// The address and layout of one field or table.
pub struct Storage {
    /// The address that position zero would have.
    pub origin: Value,
    pub element: Type,
    /// The stride of each axis, in elements. `None` stands for a stride that is known to be 1.
    pub strides: Vec<Option<Value>>,
    pub bounds: Domain,
    /// The handle by which the runtime identifies a table or a planned order of tiles. A field has none.
    pub handle: Option<Value>,
    /// Whether the offset of every element fits in 32 bits.
    pub is_narrow: bool,
    pub blocked: Option<Blocked>,
}

/// The axis of a field that may be cut into blocks.
#[derive(Clone, Copy)]
pub struct Blocked {
    pub axis: usize,
    pub size: BlockSize,
    /// The elements that each block adds to an offset, beyond what the axis's stride gives. Without blocks it is 0.
    pub jump: Value,
}

impl Storage {
    /// Emits the address of an element, whose offset is the sum of `terms`: indices with their strides. Those that
    /// change least often are added first, so that partial sums can be hoisted out of loops.
    pub fn address(&self, builder: Builder, mut terms: Vec<(Value, Option<Value>)>) -> Value {
        let loop_depth =
            |index: Value| index.block().parent().into_iter().flat_map(Op::ancestors).filter(|op| op.is_loop()).count();
        terms.sort_by_key(|&(index, stride)| (loop_depth(index), stride.is_none()));
        if self.is_narrow {
            let short = |number| builder.resize(number, builder.ctx().int(32));
            let term = |(index, stride): (Value, Option<Value>)| {
                // Hiding the index from LLVM stops strength reduction from giving each access its own register.
                let index = if loop_depth(index) > 0 { builder.keep_narrow(short(index)) } else { short(index) };
                stride.map_or(index, |stride| builder.muli(index, short(stride)))
            };
            let offset = terms.into_iter().map(term).reduce(|a, b| builder.addi(a, b));
            return offset.map_or(self.origin, |offset| {
                builder.gep(self.origin, memory_type(self.element), builder.keep_narrow(offset))
            });
        }
        terms.into_iter().fold(self.origin, |address, (index, stride)| {
            builder.gep(address, memory_type(self.element), stride.map_or(index, |stride| builder.muli(index, stride)))
        })
    }

    /// Emits the test of whether each even position along the contiguous axis is aligned for two elements.
    pub fn has_pairs(&self, host: Builder) -> Value {
        let origin = host.cast(LlvmOp::PtrToInt, self.origin, host.ctx().int(64));
        let first = host.divui(origin, host.i64(self.element.bytes()));
        let odd_bits = self.strides.iter().flatten().fold(first, |bits, &stride| host.ori(bits, host.widen(stride)));
        host.cmpi(IntPredicate::Eq, host.remui(odd_bits, host.i64(2)), host.i64(0))
    }
}

/// A reader of a call's arguments, which are passed as consecutive 64-bit words.
pub struct Arguments {
    builder: Builder,
    words: Value,
    next: usize,
}

impl Arguments {
    pub fn new(builder: Builder, words: Value) -> Self {
        Self { builder, words, next: 0 }
    }

    pub fn scalar(&mut self, ty: Type) -> Value {
        self.next += 1;
        self.builder.load_number(self.builder.word(self.words, self.next - 1), ty)
    }

    /// Reads the words that describe the field or table `param`.
    pub fn memory(&mut self, param: Value, facts: &ProgramFacts) -> Storage {
        let ctx = self.builder.ctx();
        let origin = self.scalar(ctx.pointer(0));
        let (mut bounds, mut strides) = (Domain::default(), Vec::new());
        for dim in param.ty().dims() {
            let [start, stop, stride] = [(); 3].map(|()| self.scalar(ctx.index()));
            bounds.0.push(Range { dim, start, stop });
            strides.push((facts.unit_dim(param) != Some(dim)).then_some(stride));
        }
        let handle = param.ty().as_table().map(|_| self.scalar(ctx.int(64)));
        Storage {
            origin,
            element: param.ty().element(),
            strides,
            bounds,
            handle,
            is_narrow: facts.is_narrow(param),
            blocked: None,
        }
    }
}
