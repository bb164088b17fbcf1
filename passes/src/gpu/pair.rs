//! Makes a thread compute its two neighbouring columns together, so that one instruction loads or stores both elements.
//!
//! ```text
//! scf.for %c = %first to %end {                scf.if (%first is even, %end == %first + 2, stencil.has_pairs %a) {
//!   scf.for %k ... {                     =>      scf.for %k ... {
//!     %x = stencil.read %a[%c, %k]                 %x0, %x1 = stencil.read_pair %a[%first, %k]
//!                                              } else { the loop as it was }
//! ```
//!
//! Loops and branches are shared only if their bounds or conditions are the same for both columns. Any other op that
//! depends on the column is emitted twice.

use stencil_dialects::prelude::*;

use crate::analysis::facts::ProgramFacts;
use crate::analysis::loops::full_range;
use crate::options::Options;
use crate::rewrite::low_level::LowLevel;

pub fn pair(program: ops::Program, options: &Options) {
    let facts = ProgramFacts::new(program, options);
    for kernel in program.kernels() {
        let ops = kernel.descendants();
        // Kernels with buffers are skipped, because each column of a pair would need its own.
        if kernel.warp().is_none() || ops.iter().any(|op| op.is(OpKind::Alloc)) {
            continue;
        }
        let takes_two =
            |op: &ops::For| op.along() == kernel.warp() && full_range(*op).1 == Some(2) && op.inits().is_empty();
        Vec::from_iter(ops::For::among(ops).filter(takes_two)).into_iter().for_each(|op| pair_loop(op, kernel, &facts));
    }
}

fn pair_loop(op: ops::For, kernel: ops::Kernel, facts: &ProgramFacts) {
    let (host, builder, first) = (Builder::before(*kernel), Builder::before(*op), op.start());
    let is_even = builder.cmpi(IntPredicate::Eq, builder.round_down(first, 2), first);
    let has_both = builder.cmpi(IntPredicate::Eq, builder.addi(first, builder.index(2)), op.stop());
    let (both, unpaired) = (builder.new_block(&[]), builder.new_block(&[]));
    let columns = [first, both.addi(first, both.index(1))].map(|column| Mapping::of(&[op.counter()], &[column]));
    let mut pair = Pair { facts, op, columns, paired: Vec::new() };
    pair.block(both, op.body());
    unpaired.copy(*op, &mut Mapping::default());
    let are_aligned = host.all(pair.paired.into_iter().map(|memory| host.has_pairs(memory)));
    let condition = are_aligned.into_iter().fold(builder.andi(is_even, has_both), |all, one| builder.andi(all, one));
    builder.if_blocks(condition, both.scf_yield(&[]), Some(unpaired.scf_yield(&[])));
    op.erase();
}

/// The state of copying the body of the loop `op` for two columns at once.
struct Pair<'a> {
    facts: &'a ProgramFacts<'a>,
    op: ops::For,
    columns: [Mapping; 2],
    /// The fields and tables that are read or written in pairs. Their alignment is tested at each call.
    paired: Vec<Value>,
}

impl Pair<'_> {
    /// Whether a value is the same for both columns.
    fn is_shared(&self, value: Value) -> bool {
        self.columns[0].get(value) == self.columns[1].get(value)
    }

    /// Returns the first column's copies of the values, followed by the second's.
    fn both(&self, values: &[Value]) -> Vec<Value> {
        self.columns.iter().flat_map(|column| column.get_all(values)).collect()
    }

    fn bind(&mut self, old: &[Value], both: &[Value]) {
        let (first, second) = both.split_at(old.len());
        self.columns[0].bind(old, first);
        self.columns[1].bind(old, second);
    }

    /// Copies a block for both columns. Returns what it yields for the first, followed by what it yields for the
    /// second.
    fn block(&mut self, builder: Builder, block: Block) -> Vec<Value> {
        block.statements().into_iter().for_each(|op| self.op(builder.with_loc(op.loc()), op));
        self.both(&block.yielded())
    }

    fn op(&mut self, builder: Builder, op: Op) {
        match op.view() {
            View::If(branch) if self.is_shared(branch.condition()) => {
                let condition = self.columns[0].get(branch.condition());
                let side = |side: Builder, taken| branch.branch(taken).map_or(Vec::new(), |old| self.block(side, old));
                let results = builder.if_else(condition, side);
                self.bind(&op.results(), &results);
            }
            View::For(inner) if [inner.start(), inner.stop(), inner.step()].iter().all(|&one| self.is_shared(one)) => {
                let bounds = [inner.start(), inner.stop(), inner.step()].map(|one| self.columns[0].get(one));
                let new = builder.for_loop(bounds, &self.both(&inner.inits()), |body, counter, carried| {
                    self.bind(&[inner.counter()], &[counter; 2]);
                    self.bind(&inner.body().args()[1..], carried);
                    self.block(body, inner.body())
                });
                self.bind(&op.results(), &new.results());
            }
            // Both columns lie in one cache line, so one prefetch serves them.
            View::Prefetch(_) => _ = builder.copy(op, &mut self.columns[0]),
            _ if op.region_count() == 0 && op.operands().iter().all(|&operand| self.is_shared(operand)) => {
                let copy = builder.copy(op, &mut self.columns[0]);
                self.columns[1].bind(&op.results(), &copy.results());
            }
            _ if let Some(read) =
                ops::Read::of(op).filter(|read| self.are_neighbors(read.memory(), &read.indices())) =>
            {
                let both = builder.read_pair(read.memory(), &self.columns[0].get_all(&read.indices()));
                self.bind(&op.results(), &both);
                self.require_alignment(read.memory());
            }
            View::Write(write) if self.are_neighbors(write.field(), &write.indices()) => {
                let both = self.columns.each_ref().map(|column| column.get(write.value()));
                builder.write_pair(both, write.field(), &self.columns[0].get_all(&write.indices()));
                self.require_alignment(write.field());
            }
            _ => self.columns.iter_mut().for_each(|column| _ = builder.copy(op, column)),
        }
    }

    fn require_alignment(&mut self, memory: Value) {
        if !self.paired.contains(&memory) {
            self.paired.push(memory);
        }
    }

    /// Whether the two columns access adjacent elements that are wide enough to be moved as a pair.
    fn are_neighbors(&self, memory: Value, indices: &[Value]) -> bool {
        // The two columns could lie in different blocks.
        let unit = self.facts.unit_dim(memory).filter(|_| self.facts.blocked_dim(memory).is_none());
        let fits = |(dim, &index): (Dim, &Value)| {
            if Some(dim) == unit { index == self.op.counter() } else { self.is_shared(index) }
        };
        unit.is_some() && memory.ty().element().bytes() >= 4 && memory.ty().dims().into_iter().zip(indices).all(fits)
    }
}
