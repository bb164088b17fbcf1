//! The `stencil` and `neighbor` ops that passes introduce.

use super::Builder;
use crate::ir::{Type, Value};
use crate::ops::{self, Domain};

impl Builder {
    pub fn math(self, function: &str, inputs: &[Value]) -> Value {
        self.value(ops::Math::NAME, inputs, inputs[0].ty(), &[("function", self.ctx().string_attr(function))])
    }

    pub fn require(self, memory: Value, domain: &Domain) {
        self.op(ops::Require::NAME, &[vec![memory], domain.bounds()].concat(), &[], &[self.dims_of(domain)]);
    }

    pub fn check(self, condition: Value, message: &str) {
        self.op(ops::Check::NAME, &[condition], &[], &[("message", self.ctx().string_attr(message))]);
    }

    pub fn table_range(self, table: Value, rows: [Value; 2], slot: Option<i64>) -> [Value; 2] {
        let attrs: Vec<_> = slot.map(|slot| ("slot", self.ctx().i64_attr(slot))).into_iter().collect();
        let op = self.op(ops::TableRange::NAME, &[table, rows[0], rows[1]], &[self.ctx().index(); 2], &attrs);
        [op.result(0), op.result(1)]
    }

    /// `domain` runs from the slowest dimension to the contiguous one.
    pub fn alloc(self, field: Type, domain: &Domain, buffer: i64) -> Value {
        let attrs = [self.dims_of(domain), ("buffer", self.ctx().i64_attr(buffer))];
        self.value(ops::Alloc::NAME, &domain.bounds(), field, &attrs)
    }

    /// A kernel with an empty body.
    pub fn kernel(self, domain: &Domain, tile_sizes: &[i64]) -> ops::Kernel {
        let body = self.new_block(&vec![self.ctx().index(); 2 * domain.len()]).block;
        let attrs = [self.dims_of(domain), ("tile", self.ctx().i64s_attr(tile_sizes))];
        ops::Kernel(self.op_with_regions(ops::Kernel::NAME, &domain.bounds(), &[], &attrs, &[Some(body)]))
    }

    pub fn read(self, memory: Value, indices: &[Value]) -> Value {
        self.value(ops::Read::NAME, &[&[memory], indices].concat(), memory.ty().element(), &[])
    }

    pub fn write(self, value: Value, field: Value, indices: &[Value]) {
        self.op(ops::Write::NAME, &[&[value, field], indices].concat(), &[], &[]);
    }
}
