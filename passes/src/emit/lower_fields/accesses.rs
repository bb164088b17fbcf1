//! Turns the ops that name elements of fields and tables into loads, stores and prefetches at addresses.

use stencil_dialects::prelude::*;

use super::Host;
use super::storage::{Blocked, Storage};
use super::temporaries::Arena;
use crate::rewrite::low_level::{LowLevel, memory_type, set_nontemporal, set_unmasked};
use crate::target::Parallelism;

impl Host<'_> {
    /// Allocates a kernel's buffers, and lowers all its accesses.
    pub(super) fn kernel(&mut self, kernel: ops::Kernel) {
        self.cut_at_blocks(kernel);
        let (ops, machine) = (kernel.descendants(), self.facts.machine);
        let allocs = Vec::from_iter(ops::Alloc::among(ops.iter().copied()));
        if !allocs.is_empty() {
            let arena = Arena::plan(Builder::before(*kernel), &allocs, |_| None);
            let memory = Builder::at_start(kernel.body(), kernel.loc()).alloca(kernel.ctx().int(8), arena.bytes);
            // A block's shared memory is far too small to need offsets of 64 bits.
            let narrowed = |(field, storage)| (field, Storage { is_narrow: machine.has_thread_blocks(), ..storage });
            self.storages.extend(arena.place(memory, |alloc| Builder::before(*alloc)).into_iter().map(narrowed));
        }
        self.place_on_chip(kernel);
        let target = |op: &Op| match op.view() {
            View::Write(write) => Some(write.field()),
            View::WritePair(write) => Some(write.field()),
            _ => None,
        };
        let written = Vec::from_iter(ops.iter().filter_map(target));
        let is_read_only = |memory| {
            machine.has_read_only_loads && !written.iter().any(|&one| self.facts.may_share_memory(one, memory))
        };
        ops.into_iter().for_each(|op| self.access(op, &is_read_only));
    }

    /// Emits the address of an element of a field or table.
    fn address(&self, builder: Builder, memory: Value, indices: &[Value]) -> Value {
        let storage = &self.storages[&memory];
        let mut terms = Vec::from_iter(indices.iter().copied().zip(storage.strides.iter().copied()));
        if let Some(Blocked { axis, size, jump }) = storage.blocked {
            if self.offset_indices.contains_key(&indices[axis]) {
                terms[axis].1 = None;
            } else {
                let known = self.known_blocks.get(&indices[axis]).copied();
                terms.push((known.unwrap_or_else(|| size.block_of(builder, indices[axis])), Some(jump)));
            }
        }
        storage.address(builder, terms)
    }

    /// Lowers an op if it refers to the memory of a field or table. `is_read_only` tells whether a given field or table
    /// stays unchanged while the kernel runs.
    pub(super) fn access(&self, op: Op, is_read_only: &dyn Fn(Value) -> bool) {
        let b = Builder::before(op);
        let address = |memory: Value, indices: &[Value]| self.address(b, memory, indices);
        let load = |memory: Value, indices: &[Value], ty: Type| {
            let load = b.load_from(address(memory, indices), ty).def().expect("a load is an op");
            if is_read_only(memory) {
                // An invariant load goes through a GPU's read-only cache, and may be reordered with the kernel's
                // stores.
                load.set_attr("invariant", b.ctx().unit_attr());
            }
            if indices.iter().any(|index| self.offset_indices.get(index) == Some(&true)) {
                set_unmasked(load);
            }
            load
        };
        let results = match op.view() {
            _ if let Some(read) = ops::Read::of(op) => {
                let ty = op.result(0).ty();
                vec![b.decode(load(read.memory(), &read.indices(), memory_type(ty)).result(0), ty)]
            }
            View::Write(write) => {
                let store = b.store_to(address(write.field(), &write.indices()), b.encode(write.value()));
                write.is_streaming().then(|| set_nontemporal(store));
                Vec::new()
            }
            View::ReadPair(read) => {
                let ty = op.result(0).ty();
                let pair = memory_type(ty).vector_of(2);
                // LLVM splits the load of a short vector and forgets that it was invariant, so two 32-bit elements are
                // loaded as one integer.
                let word = if ty.bytes() == 4 { b.ctx().int(64) } else { pair };
                let loaded = align_for_two(load(read.memory(), &read.indices(), word), ty).result(0);
                let both = if word == pair { loaded } else { b.cast(LlvmOp::Bitcast, b.keep_narrow(loaded), pair) };
                Vec::from([0, 1].map(|lane| b.decode(b.lane(both, lane), ty)))
            }
            View::WritePair(write) => {
                let both = b.vector_of(&write.values().map(|value| b.encode(value)));
                align_for_two(b.store_to(address(write.field(), &write.indices()), both), write.values()[0].ty());
                Vec::new()
            }
            View::Prefetch(prefetch) => {
                let address = address(prefetch.memory(), &prefetch.indices());
                match self.facts.machine.parallelism {
                    Parallelism::Vectors { .. } => {
                        b.prefetch_address(address, prefetch.is_far(), prefetch.is_exclusive())
                    }
                    Parallelism::ThreadBlocks { .. } => b.prefetch_global(address),
                }
                Vec::new()
            }
            View::Address(element) => vec![address(element.field(), &element.indices())],
            View::HasPairs(test) => vec![self.storages[&test.memory()].has_pairs(b)],
            View::Stride(stride) => {
                let mut axes = stride.field().ty().dims().into_iter().zip(&self.storages[&stride.field()].strides);
                vec![axes.find_map(|(dim, step)| step.filter(|_| dim == stride.dim())).unwrap_or_else(|| b.index(1))]
            }
            _ => return,
        };
        op.replace(&results);
    }
}

fn align_for_two(access: Op, element: Type) -> Op {
    access.set_attr("alignment", access.ctx().i64_attr(2 * element.bytes()));
    access
}
