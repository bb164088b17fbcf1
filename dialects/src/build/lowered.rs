//! Builder methods for the `stencil` and `neighbor` ops that passes introduce.

use stencil_base::Keyword;

use super::Builder;
use crate::ir::{Attr, Dim, Type, Value};
use crate::ops::{self, Chain, Domain, OpKind, Range};

impl Builder {
    pub fn math(self, function: ops::MathFunction, inputs: &[Value]) -> Value {
        self.value(OpKind::Math, inputs, inputs[0].ty(), &[("function", self.ctx().string_attr(function.keyword()))])
    }

    pub fn require(self, memory: Value, domain: &Domain) {
        self.op(OpKind::Require, &[vec![memory], domain.bounds()].concat(), &[], &[self.dims_of(domain)]);
    }

    pub fn check(self, condition: Value, message: &str) {
        self.op(OpKind::Check, &[condition], &[], &[("message", self.ctx().string_attr(message))]);
    }

    pub fn report(self, site: Value, position: Value, sites: &[ops::Site], after_stores: bool) {
        let ctx = self.ctx();
        let entry = |site: &ops::Site| match site {
            ops::Site::Check(message) => ctx.string_attr(message),
            ops::Site::Read { param, axis, place } => {
                ctx.array_attr(&[ctx.i64_attr(*param as i64), ctx.i64_attr(*axis as i64), ctx.string_attr(place)])
            }
        };
        let mut attrs = vec![("sites", ctx.array_attr(&Vec::from_iter(sites.iter().map(entry))))];
        attrs.extend(after_stores.then(|| ("after_stores", ctx.unit_attr())));
        self.op(OpKind::Report, &[site, position], &[], &attrs);
    }

    /// Builds a `neighbor.range`, and returns the start and the stop of the neighbours of `rows`.
    pub fn table_range(self, table: Value, rows: [Value; 2], slot: Option<i64>) -> [Value; 2] {
        let attrs: Vec<_> = slot.map(|slot| ("slot", self.ctx().i64_attr(slot))).into_iter().collect();
        let op = self.op(OpKind::TableRange, &[table, rows[0], rows[1]], &[self.ctx().index(); 2], &attrs);
        [op.result(0), op.result(1)]
    }

    /// Builds a `neighbor.order`, which lists the tiles of `rows` so that consecutive tiles share neighbours.
    pub fn order(self, table: Value, rows: Range, tile: i64, cluster: i64) -> Value {
        let ctx = self.ctx();
        let attrs = [("tile", ctx.i64_attr(tile)), ("cluster", ctx.i64_attr(cluster))];
        self.value(OpKind::Order, &[table, rows.start, rows.stop], ctx.int(64).field_over(&[rows.dim]), &attrs)
    }

    /// Builds a `neighbor.halo`, which lists the neighbours that each tile of `order` computes into a buffer.
    pub fn halo(self, order: Value, within: Range, chains: &[Chain], patch: i64, capacity: i64) -> ops::Halo {
        let (ctx, (tables, [slots, lengths])) = (self.ctx(), self.describe_chains(chains));
        let attrs = [slots, lengths, ("patch", ctx.i64_attr(patch)), ("capacity", ctx.i64_attr(capacity))];
        let list = |number| ctx.int(if number < 2 { 64 } else { 32 }).field_over(&order.ty().dims());
        let lists: Vec<_> = (0..3 + chains.len()).map(list).collect();
        ops::Halo(self.op(OpKind::Halo, &[vec![order, within.start, within.stop], tables].concat(), &lists, &attrs))
    }

    /// Builds a `neighbor.lines`, which lists the neighbours to prefetch for each `block` of consecutive rows.
    pub fn lines(self, rows: Range, chains: &[Chain], block: i64) -> Value {
        let (ctx, (tables, [slots, lengths])) = (self.ctx(), self.describe_chains(chains));
        let (list, attrs) = (ctx.int(32).field_over(&[rows.dim]), [slots, lengths, ("block", ctx.i64_attr(block))]);
        self.value(OpKind::Lines, &[vec![rows.start, rows.stop], tables].concat(), list, &attrs)
    }

    /// Returns the operands and the attributes that describe a plan's chains.
    fn describe_chains(self, chains: &[Chain]) -> (Vec<Value>, [(&'static str, Attr); 2]) {
        let (tables, slots): (Vec<_>, Vec<_>) = chains.iter().flatten().copied().unzip();
        let lengths = Vec::from_iter(chains.iter().map(|chain| chain.len() as i64));
        (tables, [("slots", self.ctx().i64s_attr(&slots)), ("lengths", self.ctx().i64s_attr(&lengths))])
    }

    /// Builds a temporary. `domain` lists its dimensions from the largest stride to the contiguous one.
    pub fn alloc(self, field: Type, domain: &Domain, buffer: i64) -> ops::Alloc {
        let attrs = [self.dims_of(domain), ("buffer", self.ctx().i64_attr(buffer))];
        ops::Alloc(self.op(OpKind::Alloc, &domain.bounds(), &[field], &attrs))
    }

    /// Builds a kernel with an empty body.
    pub fn kernel(self, domain: &Domain, tile_sizes: &[i64]) -> ops::Kernel {
        let body = self.new_block(&vec![self.ctx().index(); 2 * domain.len()]).block;
        let segments = ("operandSegmentSizes", self.ctx().i32s_attr(&[2 * domain.len() as i32, 0]));
        let attrs = [self.dims_of(domain), ("tile", self.ctx().i64s_attr(tile_sizes)), segments];
        ops::Kernel(self.op_with_regions(OpKind::Kernel, &domain.bounds(), &[], &attrs, &[Some(body)]))
    }

    /// Reads an element of a field, or an entry of a table.
    pub fn read(self, memory: Value, indices: &[Value]) -> Value {
        let kind = if memory.ty().is_field() { OpKind::FieldRead } else { OpKind::Entry };
        self.value(kind, &[&[memory], indices].concat(), memory.ty().element(), &[])
    }

    pub fn write(self, value: Value, field: Value, indices: &[Value]) -> ops::Write {
        ops::Write(self.op(OpKind::Write, &[&[value, field], indices].concat(), &[], &[]))
    }

    pub fn read_pair(self, memory: Value, indices: &[Value]) -> [Value; 2] {
        let op = self.op(OpKind::ReadPair, &[&[memory], indices].concat(), &[memory.ty().element(); 2], &[]);
        [op.result(0), op.result(1)]
    }

    pub fn write_pair(self, [first, second]: [Value; 2], field: Value, indices: &[Value]) {
        self.op(OpKind::WritePair, &[&[first, second, field], indices].concat(), &[], &[]);
    }

    pub fn has_pairs(self, memory: Value) -> Value {
        self.value(OpKind::HasPairs, &[memory], self.ctx().bool(), &[])
    }

    pub fn prefetch(self, memory: Value, indices: &[Value]) -> ops::Prefetch {
        ops::Prefetch(self.op(OpKind::Prefetch, &[&[memory], indices].concat(), &[], &[]))
    }

    pub fn address(self, field: Value, indices: &[Value]) -> Value {
        self.value(OpKind::Address, &[&[field], indices].concat(), self.ctx().pointer(0), &[])
    }

    pub fn stride(self, field: Value, dim: Dim) -> Value {
        self.value(OpKind::Stride, &[field], self.ctx().index(), &[("dim", dim.attr())])
    }

    pub fn outgrows_cache(self, bytes: Value) -> Value {
        self.value(OpKind::OutgrowsCache, &[bytes], self.ctx().bool(), &[])
    }

    pub fn vector_origin(self, index: Value) {
        self.op(OpKind::VectorOrigin, &[index], &[], &[]);
    }

    pub fn whole_vector(self, offset: Value, length: Value) -> Value {
        self.value(OpKind::WholeVector, &[offset, length], self.ctx().bool(), &[])
    }
}
