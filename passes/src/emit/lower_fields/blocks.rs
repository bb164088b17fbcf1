//! Finds the block that a position lies in, and cuts a CPU's tiles so that no vector straddles two blocks.
//!
//! An element of a blocked field lies `block * jump` elements further on than its strides say, where the block is its
//! position divided by the blocks' size. That sum is right for any access, but it makes every lane's address its own.
//! In a part of a tile that lies in one block, the term is the same for all lanes, and rows are contiguous again.
//!
//! ```text
//! stencil.kernel { ^(%first, %end):            stencil.kernel { ^(%first, %end):
//!   scf.for %k {                         =>      scf.for %block = %first / %size to ... {
//!     scf.for %c = %first to %end {                scf.for %k {
//!                                                    scf.for %c = the part of %first to %end that is in %block {
//! ```

use rustc_hash::FxHashSet;
use stencil_dialects::prelude::*;

use super::Host;
use crate::analysis::loops::{is_read_from_memory, vector_loops};
use crate::analysis::sum::at_most;
use crate::rewrite::low_level::LowLevel;
use crate::target::cpu::prefetch;

/// The size of the blocks of a call's fields. If no field has blocks, it is beyond every position.
#[derive(Clone, Copy)]
pub struct BlockSize {
    pub positions: Value,
    /// The factor and the shift that together divide a position by the size.
    reciprocal: [Value; 2],
}

impl BlockSize {
    /// The end of the positions whose block [`BlockSize::block_of`] finds. No blocked field has others.
    pub const POSITION_LIMIT: i64 = 1 << 31;

    /// Emits the call that asks the runtime for the size.
    pub fn of_call(builder: Builder, module: Op, launch: Value) -> Self {
        let answer = builder.alloca(builder.ctx().int(64), builder.i64(3));
        builder.call_runtime(module, "block_size", &[launch, answer], None);
        let [positions, factor, shift] =
            [0, 1, 2].map(|number| builder.load_number(builder.word(answer, number), builder.ctx().index()));
        Self { positions, reciprocal: [factor, shift] }
    }

    /// Emits the number of the block that holds a position of a blocked field.
    pub fn block_of(self, builder: Builder, position: Value) -> Value {
        builder.shrui(builder.muli(position, self.reciprocal[0]), self.reciprocal[1])
    }

    /// Emits the numbers of the blocks that a range of any positions meets, as a start and a stop.
    fn blocks_of(self, builder: Builder, range: Range) -> [Value; 2] {
        let (zero, one) = (builder.index(0), builder.index(1));
        let floor = |position: Value| {
            let below = builder.select(builder.less(position, zero), builder.subi(self.positions, one), zero);
            builder.divsi(builder.subi(position, below), self.positions)
        };
        [floor(range.start), builder.addi(floor(builder.subi(range.stop, one)), one)]
    }

    /// Emits a loop over the blocks that `range` meets, and moves `ops` into it. Returns the block's number, and its
    /// part of the range.
    fn repeat_per_block(self, ops: &[Op], range: Range) -> (Value, Range) {
        let ahead = Builder::before(ops[0]);
        let [first, end] = self.blocks_of(ahead, range);
        let blocks = ahead.for_each(first, end, |_, _| {});
        blocks.set_tiles_along(range.dim);
        let inner = Builder::before(blocks.body().terminator().expect("a loop ends with a yield"));
        let start = inner.muli(blocks.counter(), self.positions);
        let stop = inner.minsi(range.stop, inner.addi(start, self.positions));
        let part = Range { start: inner.maxsi(range.start, start), stop, ..range };
        ops.iter().for_each(|&op| inner.adopt(op));
        (blocks.counter(), part)
    }
}

/// The part of a tile that lies in one block.
#[derive(Clone, Copy)]
pub struct Part {
    pub block: Value,
    pub range: Range,
    /// The greatest length of the range.
    pub longest: i64,
    pub size: BlockSize,
}

impl Host<'_> {
    /// Makes each vector loop along a blocked dimension stay within one block.
    pub(super) fn cut_at_blocks(&mut self, kernel: ops::Kernel) {
        let Some(size) = self.block_size else { return };
        for dim in self.facts.blocked_dims() {
            let mut loops = vector_loops(*kernel);
            loops.retain(|op| op.along() == Some(dim));
            // Patches and plans number whole tiles, so a kernel that has them cannot take a part of one.
            let has_whole_tiles = ops::For::among(kernel.descendants()).any(|op| op.tiles_along() == Some(dim));
            let mut tiles = kernel.tile().0.into_iter().zip(kernel.tile_sizes());
            let tile = tiles.find(|(tile, _)| tile.dim == dim).filter(|_| !has_whole_tiles);
            let is_within =
                |op: &ops::For, tile: Range| at_most(tile.start, op.start()) && at_most(op.stop(), tile.stop);
            match tile.filter(|&(tile, _)| !loops.is_empty() && loops.iter().all(|op| is_within(op, tile))) {
                Some((tile, longest)) => self.cut_tile(kernel, size, tile, longest, &loops),
                None => loops.into_iter().for_each(|op| self.cut_loop(op, size, dim)),
            }
        }
    }

    /// Runs a kernel's whole body once for each block of its tile, so that it passes through a block's levels in the
    /// order of memory. `loops` are its vector loops along the tile.
    fn cut_tile(&mut self, kernel: ops::Kernel, size: BlockSize, tile: Range, longest: i64, loops: &[ops::For]) {
        let uses = [tile.start, tile.stop].map(Value::uses);
        let (block, range) = size.repeat_per_block(&kernel.body().ops(), tile);
        for (uses, bound) in uses.into_iter().zip([range.start, range.stop]) {
            uses.into_iter().for_each(|(user, number)| user.set_operand(number, bound));
        }
        for &op in loops {
            self.keep_in_block(op, block, range);
            self.adapt_prefetches(op, kernel, size);
            self.tabulate(op, kernel, Part { block, range, longest, size });
        }
    }

    /// Runs a vector loop once for each block of its range.
    fn cut_loop(&mut self, op: ops::For, size: BlockSize, dim: Dim) {
        let (block, part) = size.repeat_per_block(&[*op], Range { dim, start: op.start(), stop: op.stop() });
        op.set_operand(0, part.start);
        op.set_operand(1, part.stop);
        self.keep_in_block(op, block, part);
    }

    /// Records that a vector loop runs within `part` of `block`, and starts its vectors where that part does.
    pub(super) fn keep_in_block(&mut self, op: ops::For, block: Value, part: Range) {
        self.known_blocks.insert(op.counter(), block);
        Builder::at_start(op.body(), op.loc()).vector_origin(part.start);
    }

    /// Adapts a vector loop's prefetches to the size of the blocks. In a short block the next level comes too soon, so
    /// a row's prefetch moves to a later one, which beyond the last level usually lies in the next block.
    fn adapt_prefetches(&self, op: ops::For, kernel: ops::Kernel, size: BlockSize) {
        let Some(levels) = self.levels_around(op) else { return };
        let (host, counter) = (Builder::before(*kernel), levels.counter());
        let is_backward = counter.users().any(|user| user.is(Arith::SubI) && user.operand(1) == counter);
        let further = host.divui(host.index(prefetch::BLOCK_POINTS_AHEAD), size.positions);
        let further = if is_backward { host.subi(host.index(0), further) } else { further };
        let wants_lines = host.cmpi(IntPredicate::Sge, size.positions, host.index(self.shortest_with_lines(kernel)));
        for prefetch in ops::Prefetch::among(op.descendants()) {
            let (field, indices) = (prefetch.memory(), prefetch.indices());
            let Some((blocked, _)) = self.blocked_axis(field) else { continue };
            if is_read_from_memory(indices[blocked]) {
                Builder::after(*prefetch).when(Some(wants_lines), |inner| inner.adopt(*prefetch));
            } else if let Some(axis) = field.ty().dims().into_iter().position(|dim| Some(dim) == levels.along()) {
                prefetch.set_operand(1 + axis, Builder::before(*prefetch).addi(indices[axis], further));
            }
        }
    }

    /// Returns the size of the shortest blocks in which a kernel prefetches the lines that it gathers from. Short
    /// blocks fetch them a whole group of rows ahead, which is in vain if the kernel's other fields evict them
    /// meanwhile.
    fn shortest_with_lines(&self, kernel: ops::Kernel) -> i64 {
        let operands = kernel.descendants().into_iter().flat_map(Op::operands);
        let is_large =
            |&one: &Value| one.ty().is_field() && self.facts.is_large(one) && !one.is_defined_inside(*kernel);
        let are_few = operands.filter(is_large).collect::<FxHashSet<_>>().len() <= prefetch::MOST_FIELDS_A_GROUP_AHEAD;
        if are_few { prefetch::SHORTEST_GATHERED_BLOCK } else { prefetch::GATHERED_BLOCK }
    }

    /// Returns the loop over levels that a vector loop lies in.
    pub(super) fn levels_around(&self, op: ops::For) -> Option<ops::For> {
        let is_vertical = |outer: &ops::For| outer.along().is_some_and(|dim| self.facts.kind(dim) == DimKind::Vertical);
        ops::For::among(op.ancestors().skip(1)).find(is_vertical)
    }
}
