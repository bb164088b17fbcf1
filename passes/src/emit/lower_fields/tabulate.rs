//! Computes once for all levels what a vector loop across a block needs on each: the offsets of the neighbours that it
//! gathers from blocked fields, and the coefficients that it reads, whatever their strides.
//!
//! ```text
//!                                              scf.for %c { %offsets[%c] = the offset in %a of %table[%c, 0]
//!                                                           %weights[%c] = %w[%c, 0] }
//! scf.for %k { scf.for %c {              =>    scf.for %k { scf.for %c {
//!   %a[%table[%c, 0], %k] * %w[%c, 0]            %a[%k][%offsets[%c]] * %weights[%c]
//! ```
//!
//! The first loop runs whether or not the second would reach a read, so each of its reads is guarded by its bounds.
//!
//! Gathers are limited by the number of loads. Fields that are read at the same neighbour usually have the same layout,
//! so they share one load of its offset if a call shows that they do.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use super::Host;
use super::blocks::Part;
use super::storage::Blocked;
use crate::analysis::loops::written_by;
use crate::analysis::speculation::may_trap;
use crate::analysis::varying::varying_with;
use crate::rewrite::low_level::{LowLevel, memory_type, set_unmasked};
use crate::target::cpu::{LINE_BYTES, prefetch, tiles};

/// The most ops in a chain from a loop's counter to a tabulated value. This bounds the recursion.
const LONGEST_CHAIN: u32 = 24;

/// The state of tabulating for one vector loop.
struct Tabulator<'a, 'b> {
    host: &'a Host<'b>,
    op: ops::For,
    levels: ops::For,
    kernel: ops::Kernel,
    written: Vec<Value>,
    part: Part,
    /// The end of the body of the loop that fills the rows, and that loop's counter.
    filler: Builder,
    column: Value,
    /// The address of the first row.
    memory: Value,
    /// The bytes that the rows so far take.
    bytes: i64,
    /// The copy in the filling loop of each value that was asked for, or `None` if it cannot have one.
    copies: FxHashMap<Value, Option<Value>>,
    /// The reads and casts in the filling loop by their operands, so that those of several branches share a row.
    emitted: FxHashMap<(Vec<Value>, Type), Value>,
    /// The byte offset of the row of each value, which holds its offsets in a field if one is named.
    rows: FxHashMap<(Value, Option<Value>), (i64, Type)>,
    /// The tests of whether some fields have equal offsets.
    comparisons: FxHashMap<Vec<Value>, Option<Value>>,
}

/// Accesses at one neighbour, which can all be made where the first is.
struct Gathers {
    accesses: Vec<Op>,
    /// The neighbour's position, in the filling loop.
    position: Value,
    /// Whether inactive lanes may make the accesses too.
    is_safe: bool,
}

impl Host<'_> {
    /// Tabulates for the vector loop `op`, which runs within `part`, if it lies in a loop over levels.
    pub(super) fn tabulate(&mut self, op: ops::For, kernel: ops::Kernel, part: Part) {
        let is_short = (1..=tiles::LONGEST_ROW).contains(&part.longest);
        let Some(levels) = self.levels_around(op).filter(|_| is_short) else { return };
        let (ahead, dim) = (Builder::before(*levels), part.range.dim);
        let number = ops::Alloc::among(kernel.descendants()).map(|alloc| alloc.buffer() + 1).max().unwrap_or(0);
        let first_byte = Range { dim, start: ahead.index(0), stop: ahead.index(1) };
        let buffer = ahead.alloc(ahead.ctx().int(8).field_over(&[dim]), &Domain(vec![first_byte]), number);
        let memory = ahead.address(buffer.result(0), &[first_byte.start]);
        let filling = ahead.for_each(part.range.start, part.range.stop, |_, _| {});
        let (copies, emitted, rows, comparisons) = Default::default();
        let mut tabulator = Tabulator {
            host: self,
            op,
            levels,
            kernel,
            written: written_by(*kernel),
            part,
            filler: Builder::before(filling.body().terminator().expect("a loop ends with a yield")),
            column: filling.counter(),
            memory,
            bytes: 0,
            copies,
            emitted,
            rows,
            comparisons,
        };
        let gathers = tabulator.rewrite_gathers();
        tabulator.rewrite_coefficients();
        let bytes = tabulator.bytes;
        if bytes == 0 {
            return [*filling, memory.def().expect("an address is an op"), *buffer].into_iter().for_each(Op::erase);
        }
        buffer.set_extents(vec![bytes]);
        filling.set_along(dim);
        filling.set_vector(true);
        filling.set_lanes(op.lanes());
        filling.set_masked(true);
        self.keep_in_block(filling, part.block, part.range);
        self.offset_indices.extend(gathers);
    }
}

impl Tabulator<'_, '_> {
    /// Makes the vector loop's gathers from blocked fields use rows of offsets. Returns each value that has taken the
    /// place of a blocked axis's index, and whether inactive lanes may read there too.
    fn rewrite_gathers(&mut self) -> Vec<(Value, bool)> {
        let mut offsets = Vec::new();
        for Gathers { accesses, position, is_safe } in self.find_gathers() {
            let (b, leader) = (Builder::before(accesses[0]), accesses[0].operand(0));
            let others = accesses.iter().map(|access| access.operand(0)).filter(|&field| field != leader);
            let are_equal = self.have_equal_offsets(leader, others);
            let mut emit = |b: Builder, share_one: bool| {
                let (mut known, mut results) = (FxHashMap::default(), Vec::new());
                for &access in &accesses {
                    let field = access.operand(0);
                    let offset = *known.entry(if share_one { leader } else { field }).or_insert_with_key(|&field| {
                        b.resize(self.look_up(b, position, Some(field), is_safe), position.ty())
                    });
                    offsets.push((offset, is_safe));
                    let copy = b.copy_shell(access, &access.operands());
                    copy.set_operand(1 + self.blocked(field).axis, offset);
                    results.extend(copy.results());
                }
                results
            };
            let mut results = match are_equal {
                Some(are_equal) => b.if_else(b.likely(are_equal), emit),
                None => emit(b, true),
            }
            .into_iter();
            accesses
                .into_iter()
                .for_each(|access| access.replace(&Vec::from_iter(results.by_ref().take(access.result_count()))));
        }
        offsets
    }

    /// Returns the reads and prefetches of blocked fields at positions that are the same on every level.
    fn find_gathers(&mut self) -> Vec<Gathers> {
        let (varying, mut groups) = (varying_with(self.op.counter()), Vec::<Gathers>::new());
        for access in self.op.descendants() {
            let is_read = access.is(OpKind::FieldRead);
            let Some(field) = (is_read || access.is(OpKind::Prefetch)).then(|| access.operand(0)) else { continue };
            let Some(blocked) = self.host.storages.get(&field).and_then(|storage| storage.blocked) else { continue };
            let mut others = access.operands_from(1);
            let index = others.remove(blocked.axis);
            let is_gather = index != self.op.counter() && varying.contains(&index);
            if !is_gather || is_read && self.copy(access.result(0), LONGEST_CHAIN).is_some() {
                continue;
            }
            let Some(position) = self.copy(index, LONGEST_CHAIN) else { continue };
            // Every offset in a row leads into the field, so one active lane shows that all lanes can read.
            let is_safe = !self.op.is_masked() && !others.iter().any(|other| varying.contains(other));
            let can_move_up =
                is_read && !self.is_written(field) && !others.iter().any(|other| other.is_defined_inside(*self.op));
            let suits = |group: &&mut Gathers| {
                let first = group.accesses[0];
                (group.position, group.is_safe, first.block(), first.kind())
                    == (position, is_safe, access.block(), access.kind())
            };
            match groups.iter_mut().rfind(suits).filter(|_| can_move_up) {
                Some(group) => group.accesses.push(access),
                None => groups.push(Gathers { accesses: vec![access], position, is_safe }),
            }
        }
        groups
    }

    /// Makes the vector loop take the values that it reads on every level from rows.
    fn rewrite_coefficients(&mut self) {
        let varying = varying_with(self.op.counter());
        // Users come first, so that a table entry that only led to gathers is dead by its turn.
        for op in self.op.descendants().into_iter().rev() {
            if op.is_dead() {
                op.erase();
            } else if let Some(read) = ops::Read::of(op).filter(|read| varying.contains(&read.result(0)))
                && let Some(copy) = self.copy(read.result(0), LONGEST_CHAIN)
            {
                read.replace(&[self.look_up(Builder::before(op), copy, None, false)]);
            }
        }
    }

    /// Emits, ahead of the kernel, the test of whether each position has the same offset in `leader` as in all
    /// `others`. Returns `None` if there are no others.
    fn have_equal_offsets(&mut self, leader: Value, others: impl Iterator<Item = Value>) -> Option<Value> {
        let (host, fields) = (Builder::before(*self.kernel), Vec::from_iter([leader].into_iter().chain(others)));
        if let Some(&known) = self.comparisons.get(&fields) {
            return known;
        }
        let layout = |field: Value| {
            let (Blocked { axis, jump, .. }, range) = (self.blocked(field), self.blocked_range(field));
            [jump, self.host.storages[&field].strides[axis].unwrap_or_else(|| host.index(1)), range.start, range.stop]
        };
        let pairs = fields[1..].iter().flat_map(|&other| layout(leader).into_iter().zip(layout(other)));
        let are_equal = host.all(pairs.map(|(a, b)| host.cmpi(IntPredicate::Eq, a, b)));
        self.comparisons.insert(fields, are_equal);
        are_equal
    }

    fn is_written(&self, memory: Value) -> bool {
        self.written.iter().any(|&one| self.host.facts.may_share_memory(one, memory))
    }

    fn blocked(&self, field: Value) -> Blocked {
        self.host.storages[&field].blocked.expect("the field is blocked")
    }

    /// Returns the positions that a blocked field has along its blocked axis.
    fn blocked_range(&self, field: Value) -> Range {
        let dim = self.host.facts.blocked_dim(field).expect("the field is blocked");
        self.host.storages[&field].bounds.along(dim).expect("it has the dimension")
    }

    /// Emits the read of the filling loop's `value` for the current column, or of its offset as a position in `field`.
    /// With `is_unmasked`, inactive lanes read it too.
    fn look_up(&mut self, builder: Builder, value: Value, field: Option<Value>, is_unmasked: bool) -> Value {
        let (row, ty) = self.rows.get(&(value, field)).copied().unwrap_or_else(|| {
            let stored = field.map_or(value, |field| self.offset_in(field, value));
            let (row, ty) = (self.bytes, stored.ty());
            self.filler.store_to(self.element(self.filler, row, ty, self.column), self.filler.encode(stored));
            // An odd number of lines keeps the rows in different cache sets.
            self.bytes +=
                (((self.part.longest * memory_type(ty).bytes() + LINE_BYTES - 1) / LINE_BYTES) | 1) * LINE_BYTES;
            self.rows.insert((value, field), (row, ty));
            (row, ty)
        });
        let stored = builder.load_from(self.element(builder, row, ty, self.op.counter()), memory_type(ty));
        stored.def().filter(|_| is_unmasked).into_iter().for_each(set_unmasked);
        builder.decode(stored, ty)
    }

    /// Emits the address of a column's element in the row that starts `row` bytes into the buffer.
    fn element(&self, builder: Builder, row: i64, ty: Type, column: Value) -> Value {
        let ty = memory_type(ty);
        let in_first_row = builder.gep(self.memory, ty, builder.subi(column, self.part.range.start));
        builder.gep(in_first_row, ty, builder.i64(row / ty.bytes()))
    }

    /// Emits the offset of a position along the blocked axis of `field`, as an integer that is just wide enough. A
    /// position outside the field gets the offset of its first.
    fn offset_in(&self, field: Value, position: Value) -> Value {
        let (b, storage) = (self.filler, &self.host.storages[&field]);
        let (blocked, range) = (self.blocked(field), self.blocked_range(field));
        let position = b.select(b.within(position, range.start, range.stop), position, range.start);
        let within = storage.strides[blocked.axis].map_or(position, |stride| b.muli(position, stride));
        let offset = b.addi(within, b.muli(blocked.size.block_of(b, position), blocked.jump));
        b.resize(offset, b.ctx().int(if self.host.facts.is_wide(field) { 64 } else { 32 }))
    }

    /// Returns the filling loop's copy of a value of the vector loop, which is equal to it wherever that is computed.
    /// Returns `None` if the value may differ between levels, or takes a chain of more than `steps` ops.
    fn copy(&mut self, value: Value, steps: u32) -> Option<Value> {
        if value == self.op.counter() {
            return Some(self.column);
        }
        if !value.is_defined_inside(*self.levels) {
            return Some(value);
        }
        if let Some(&known) = self.copies.get(&value) {
            return known;
        }
        let copy = steps.checked_sub(1).and_then(|steps| self.copy_definition(value, steps));
        self.copies.insert(value, copy);
        copy
    }

    fn copy_definition(&mut self, value: Value, steps: u32) -> Option<Value> {
        let (op, b) = (value.def()?, self.filler);
        if let Some(branch) = ops::If::of(op) {
            let [then, otherwise] = [true, false].map(|taken| Some(branch.branch(taken)?.yielded()[value.number()]));
            let condition = self.copy(branch.condition(), steps)?;
            return Some(b.select(condition, self.copy(then?, steps)?, self.copy(otherwise?, steps)?));
        }
        let is_arithmetic = matches!(op.kind(), OpKind::Arith(_) | OpKind::Select) && !may_trap(op);
        (is_arithmetic && op.result_count() == 1 || ops::Read::of(op).is_some()).then_some(())?;
        let operands =
            op.operands().into_iter().map(|operand| self.copy(operand, steps)).collect::<Option<Vec<_>>>()?;
        if is_arithmetic && !op.is(Arith::IndexCast) {
            return Some(b.copy_shell(op, &operands).result(0));
        }
        let key = (operands, value.ty());
        if let Some(&known) = self.emitted.get(&key) {
            return Some(known);
        }
        let copy = if is_arithmetic { b.resize(key.0[0], key.1) } else { self.guarded_read(key.0[0], &key.0[1..])? };
        self.emitted.insert(key, copy);
        Some(copy)
    }

    /// Emits the row of a list of lines that the current column prefetches. The list has the lines of a whole group of
    /// rows in any order, so a shorter block would fetch many too late. It fetches those of the next group instead.
    fn row_of_lines(&self) -> Value {
        let (b, rows) = (self.filler, self.kernel.domain().along(self.part.range.dim).expect("the kernel has tiles"));
        let is_short = b.less(self.part.size.positions, b.index(prefetch::GATHERED_BLOCK));
        let later = b.addi(self.column, b.select(is_short, b.index(prefetch::GATHERED_BLOCK), b.index(0)));
        b.minsi(later, b.subi(rows.stop, b.index(1)))
    }

    /// Emits a read that gives zero outside `memory`. Returns `None` if the kernel may change that memory.
    fn guarded_read(&self, memory: Value, indices: &[Value]) -> Option<Value> {
        let b = self.filler;
        (!self.is_written(memory) && !memory.is_defined_inside(*self.kernel)).then_some(())?;
        if memory.def().is_some_and(|plan| plan.is(OpKind::Lines)) {
            return (indices == [self.column]).then(|| b.read(memory, &[self.row_of_lines()]));
        }
        let bounds = &self.host.storages.get(&memory)?.bounds;
        let ranges = memory.ty().dims().into_iter().map(|dim| bounds.along(dim)).collect::<Option<Vec<_>>>()?;
        let tests = ranges.into_iter().zip(indices).map(|(range, &index)| b.within(index, range.start, range.stop));
        Some(b.if_or_zero(b.all(tests), |inner| vec![inner.read(memory, indices)])[0])
    }
}
