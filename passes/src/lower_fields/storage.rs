//! Where the elements of a field or table lie.

use stencil_dialects::prelude::*;

use crate::analysis::machine::Machine;
use crate::llvm::{LowLevel, memory_type};

pub struct Storage {
    /// The address that position zero would have.
    pub origin: Value,
    pub element: Type,
    /// In elements, per axis. None is known to be 1.
    pub strides: Vec<Option<Value>>,
    pub bounds: Domain,

    /// By which the runtime knows a table.
    pub handle: Option<Value>,
}

impl Storage {
    /// Adds the axes that change least often first, so that partial sums can leave the loops.
    pub fn address(&self, builder: Builder, indices: &[Value]) -> Value {
        let mut terms: Vec<_> = indices.iter().copied().zip(&self.strides).collect();
        let loop_depth =
            |index: Value| index.block().parent().into_iter().flat_map(Op::ancestors).filter_map(ops::For::of).count();
        terms.sort_by_key(|&(index, stride)| (loop_depth(index), stride.is_none()));
        terms.into_iter().fold(self.origin, |address, (index, stride)| {
            builder.gep(address, memory_type(self.element), stride.map_or(index, |stride| builder.muli(index, stride)))
        })
    }
}

/// Reads the words of a call's arguments, in order.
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

    pub fn memory(&mut self, param: Value, machine: &Machine) -> Storage {
        let ctx = self.builder.ctx();
        let origin = self.scalar(ctx.pointer(0));
        let (mut bounds, mut strides) = (Domain::default(), Vec::new());
        for dim in param.ty().dims() {
            let [start, stop, stride] = [(); 3].map(|()| self.scalar(ctx.index()));
            bounds.0.push(Range { dim, start, stop });
            strides.push((machine.unit_dim(param) != Some(dim)).then_some(stride));
        }
        let handle = param.ty().as_table().map(|_| self.scalar(ctx.int(64)));
        Storage { origin, element: param.ty().element(), strides, bounds, handle }
    }
}
