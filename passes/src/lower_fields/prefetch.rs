//! Has each vector loop fetch the rows that it will need a few turns of the loop around it later.
//!
//! A row is a few cache lines long, and a table can send the next one anywhere, so the hardware cannot foresee them.
//!
//! ```text
//! scf.for %c {                                    %n' = stencil.read %table[min(%c + 3, %last), 0]
//!   %n = stencil.read %table[%c, 0]         =>    ...
//!   scf.for %k { stencil.read %a[%n, %k]          scf.for %k { prefetch %a[%n', %k]; stencil.read %a[%n, %k]
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use super::storage::Storage;
use crate::analysis::machine::Machine;
use crate::analysis::stage::{ALONG, STREAMS, TILES, VECTOR};
use crate::analysis::symbolic::Sum;
use crate::llvm::LowLevel;

const COLUMNS_AHEAD: i64 = 2;
const STREAMS_FOLLOWED: usize = 8;

pub fn prefetch_rows(
    kernel: ops::Kernel,
    storages: &FxHashMap<Value, Storage>,
    machine: &Machine,
    columns: Option<i64>,
) {
    let usual = if is_foreseeable(kernel, machine) { 0 } else { COLUMNS_AHEAD };
    let columns @ 1.. = columns.unwrap_or(usual) else { return };
    let mut futures = FxHashMap::default();
    for op in ops::For::among(kernel.descendants()).filter(|op| op.attr(VECTOR).is_some()) {
        let Some((outer, dim)) =
            ops::For::among(op.ancestors().skip(1)).find_map(|outer| Some((outer, outer.attr(ALONG)?.as_dim()?)))
        else {
            continue;
        };
        // A row of columns is as long as several columns.
        let distance = if machine.kind(dim) == DimKind::Horizontal { columns } else { 1 };
        let future = futures.entry(outer).or_insert_with(|| {
            let mut future = Future::new(outer, kernel, distance);
            prefetch_coefficients(&mut future, storages);
            future
        });
        Prefetcher { op, future, storages, machine, done: Vec::new() }.block(op.body());
    }
}

/// Whether a kernel only walks through a few fields from end to end, which the hardware follows better unaided.
fn is_foreseeable(kernel: ops::Kernel, machine: &Machine) -> bool {
    let ops = kernel.descendants();
    let read = ops::Read::among(ops.iter().copied()).map(ops::Read::memory);
    let memories: FxHashSet<_> = read.chain(ops::Write::among(ops.iter().copied()).map(ops::Write::field)).collect();
    machine.has_contiguous_columns()
        && kernel.domain().iter().count() == 1
        && memories.len() <= STREAMS_FOLLOWED
        && memories.iter().all(|memory| memory.ty().is_field() && memory.def().is_none())
}

/// Of the reads that were hoisted out of the vector loop: one for each field and neighbour.
fn prefetch_coefficients(future: &mut Future, storages: &FxHashMap<Value, Storage>) {
    let mut done = Vec::new();
    // From one tile to the next, even a column's own coefficients may lie anywhere.
    let jumps = future.op.ancestors().any(|outer| outer.attr(TILES).is_some());
    let reads = ops::Read::among(future.op.body().ops());
    for read in reads.filter(|read| read.memory().ty().is_field() && read.memory().def().is_none()) {
        let indices = read.indices();
        let is_unforeseen = |index: &&Value| (jumps || index.def().is_some()) && index.is_defined_inside(*future.op);
        let Some(&neighbor) = indices.iter().find(is_unforeseen) else { continue };
        if !done.contains(&(read.memory(), neighbor))
            && let Some(later) = indices.iter().map(|&index| future.of(index)).collect::<Option<Vec<_>>>()
        {
            done.push((read.memory(), neighbor));
            let builder = Builder::before(*read);
            builder.prefetch(storages[&read.memory()].address(builder, &later));
        }
    }
}

/// The values that a loop's body will have in a later iteration.
struct Future {
    op: ops::For,
    values: Mapping,
}

impl Future {
    fn new(op: ops::For, kernel: ops::Kernel, distance: i64) -> Self {
        let (ahead, builder) = (Builder::before(*op), Builder::at_start(op.body(), op.loc()));
        let last = |stop: Value| builder.subi(stop, builder.index(1));
        let wanted = builder.addi(op.counter(), builder.index(distance));
        let tiles = ops::For::among(op.ancestors().skip(1)).find(|outer| outer.attr(TILES).is_some());
        let next_tile = tiles.filter(|tiles| follows(op.stop(), tiles.counter())).and_then(|tiles| {
            let mut next = Future::new(tiles, kernel, 1);
            next.of(op.start()).zip(next.of(op.stop()))
        });
        let later = match next_tile {
            Some((start, stop)) => {
                let beyond = builder.minsi(builder.addi(start, builder.subi(wanted, op.stop())), last(stop));
                let beyond = builder.select(builder.less(start, stop), beyond, op.counter());
                builder.select(builder.less(wanted, op.stop()), wanted, beyond)
            }
            None => {
                // Tables may be read anywhere in the stage's domain, in this tile or not.
                let mut whole = Mapping::of(&kernel.tile().bounds(), &kernel.domain().bounds());
                builder.minsi(wanted, last(recompute(ahead, op.stop(), kernel, &mut whole, op.attr(TILES).is_some())))
            }
        };
        Self { op, values: Mapping::of(&[op.counter()], &[later]) }
    }

    /// None if the value depends on a field, or on an inner loop.
    fn of(&mut self, value: Value) -> Option<Value> {
        if !value.is_defined_inside(*self.op) {
            return Some(value);
        }
        if let Some(known) = self.values.find(value) {
            return Some(known);
        }
        let op = value.def().filter(|op| op.block() == self.op.body() && ops::For::of(*op).is_none())?;
        let inside: Vec<_> = op.descendants().into_iter().chain([op]).collect();
        let is_harmless = |read: ops::Read| match read.memory().def() {
            Some(source) => ops::Alloc::of(source).is_none(),
            None => *read != op || read.memory().ty().as_table().is_some(),
        };
        (ops::Read::among(inside.iter().copied()).all(is_harmless)
            && ops::Write::among(inside.iter().copied()).count() == 0)
            .then_some(())?;
        for operand in inside.iter().flat_map(|one| one.operands()).filter(|operand| !operand.is_defined_inside(op)) {
            self.of(operand)?;
        }
        Builder::after(op).copy(op, &mut self.values);
        self.values.find(value)
    }
}

/// Whether a value is computed from another.
fn follows(value: Value, source: Value) -> bool {
    let inputs = value.def().filter(|op| op.block() == source.block()).map(Op::operands).unwrap_or_default();
    value == source || inputs.into_iter().any(|input| follows(input, source))
}

/// A bound of a loop, for other bounds of the kernel's tile. Unless it is a tile's number, it must be clipped to
/// the stage's domain, or stays as it is.
fn recompute(builder: Builder, value: Value, kernel: ops::Kernel, mapping: &mut Mapping, is_safe: bool) -> Value {
    let is_safe = is_safe || value.def().is_some_and(|op| op.name() == "arith.minsi");
    let op = value.def().filter(|op| is_safe && op.name().starts_with("arith.") && op.block() == kernel.body());
    let Some(op) = op.filter(|_| mapping.find(value).is_none()) else { return mapping.get(value) };
    op.operands().into_iter().for_each(|operand| _ = recompute(builder, operand, kernel, mapping, true));
    builder.copy(op, mapping).result(value.number())
}

struct Prefetcher<'a> {
    op: ops::For,
    future: &'a mut Future,
    storages: &'a FxHashMap<Value, Storage>,
    machine: &'a Machine<'a>,
    /// The rows that are fetched on the way to the current op.
    done: Vec<(Value, Vec<Value>)>,
}

impl Prefetcher<'_> {
    fn block(&mut self, block: Block) {
        let outer = self.done.len();
        let ops = block.ops();
        for &op in &ops {
            match op.view() {
                View::Read(read) => _ = self.access(op, read.memory(), read.indices()),
                View::Write(write) if op.attr(STREAMS).is_none() => _ = self.access(op, write.field(), write.indices()),
                _ => {}
            }
        }
        ops::If::among(ops).flat_map(|branch| branch.blocks()).for_each(|side| self.block(side));
        self.done.truncate(outer);
    }

    fn access(&mut self, op: Op, field: Value, mut indices: Vec<Value>) -> Option<()> {
        let storage = &self.storages[&field];
        let is_in_a_tile = field.def().is_some_and(|alloc| alloc.ancestors().any(|op| ops::Kernel::of(op).is_some()));
        let unit = storage
            .strides
            .iter()
            .position(Option::is_none)
            .filter(|_| self.machine.is_bulk(field) && !is_in_a_tile)?;
        let is_horizontal = |dim| self.machine.kind(dim) == DimKind::Horizontal;
        let is_along_the_loop = Sum::from(indices[unit]).base == Some(self.op.counter());
        let is_in_a_column =
            self.machine.kind(field.ty().dims()[unit]) == DimKind::Vertical && self.machine.has_contiguous_columns();
        // Across columns, a table's neighbours lie near one another, so those of one lane stand for all.
        let is_gathered = self.op.attr(ALONG).and_then(Attr::as_dim).is_some_and(is_horizontal)
            && is_horizontal(field.ty().dims()[unit])
            && indices[unit].is_defined_inside(*self.op);
        (is_along_the_loop || is_in_a_column || is_gathered).then_some(())?;
        let level = std::mem::replace(&mut indices[unit], self.op.counter());
        let row = (field, indices.clone());
        if is_along_the_loop || is_gathered {
            indices[unit] = level;
        }
        (!self.done.contains(&row)).then_some(())?;
        let later = |(axis, &index): (usize, &Value)| if axis == unit { Some(index) } else { self.future.of(index) };
        let later: Vec<_> = indices.iter().enumerate().map(later).collect::<Option<_>>()?;
        self.done.push(row);
        let builder = Builder::before(op);
        (later != indices).then(|| builder.prefetch(storage.address(builder, &later)))
    }
}
