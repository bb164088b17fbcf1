//! Has a thread compute its two neighbouring columns together, so that it moves both elements with one instruction.
//!
//! ```text
//! scf.for %c = %first to %end {                scf.if (%first is even, %end == %first + 2) {
//!   scf.for %k ... {                     =>      scf.for %k ... {
//!     %x = stencil.read %a[%c, %k]                 %x0 = stencil.read %a[%first, %k] {pair}
//!                                                  %x1 = stencil.read %a[%first + 1, %k]
//!                                              } else { the loop as it was } {pair}
//! ```
//!
//! Only loops and branches that are the same for both columns are shared. Any other op is simply done twice.

use stencil_dialects::prelude::*;

use crate::analysis::loops::full_range;
use crate::analysis::machine::Machine;
use crate::analysis::stage::{ALONG, PAIR, WARP};
use crate::llvm::LowLevel;
use crate::options::Options;

pub fn pair(program: ops::Program, options: &Options) {
    let machine = Machine::new(program, options);
    let is_along_warp = |op: &ops::For| {
        let warp = op.ancestors().find_map(ops::Kernel::of).and_then(|kernel| kernel.attr(WARP));
        warp.is_some() && op.attr(ALONG) == warp && full_range(*op).1 == Some(2) && op.inits().is_empty()
    };
    for op in ops::For::among(program.descendants()).filter(is_along_warp).collect::<Vec<_>>() {
        // A column's own memory would be needed twice.
        if ops::Alloc::among(op.ancestors().find_map(ops::Kernel::of).iter().flat_map(|k| k.descendants())).count() > 0
        {
            continue;
        }
        let (builder, first) = (Builder::before(*op), op.start());
        let is_even = builder.cmpi(IntPredicate::Eq, builder.round_down(first, 2), first);
        let has_both = builder.cmpi(IntPredicate::Eq, builder.addi(first, builder.index(2)), op.stop());
        let (both, apart) = (builder.new_block(&[]), builder.new_block(&[]));
        let columns = [first, both.addi(first, both.index(1))].map(|column| Mapping::of(&[op.counter()], &[column]));
        Pair { machine: &machine, op, columns }.block(both, op.body());
        apart.copy(*op, &mut Mapping::default());
        let branch =
            builder.if_blocks(builder.andi(is_even, has_both), both.scf_yield(&[]), Some(apart.scf_yield(&[])));
        branch.set_attr(PAIR, op.ctx().unit_attr());
        op.erase();
    }
}

struct Pair<'a> {
    machine: &'a Machine<'a>,
    op: ops::For,
    columns: [Mapping; 2],
}

impl Pair<'_> {
    fn is_shared(&self, value: Value) -> bool {
        self.columns[0].get(value) == self.columns[1].get(value)
    }

    /// Those of the first column, then those of the second.
    fn both(&self, values: &[Value]) -> Vec<Value> {
        self.columns.iter().flat_map(|column| column.get_all(values)).collect()
    }

    fn bind(&mut self, old: &[Value], both: &[Value]) {
        let (first, second) = both.split_at(old.len());
        self.columns[0].bind(old, first);
        self.columns[1].bind(old, second);
    }

    /// Gives what the block yields for both.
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
            // Both columns lie in one line.
            View::Prefetch(_) => _ = builder.copy(op, &mut self.columns[0]),
            _ if op.region_count() == 0 && op.operands().iter().all(|&operand| self.is_shared(operand)) => {
                let copy = builder.copy(op, &mut self.columns[0]);
                self.columns[1].bind(&op.results(), &copy.results());
            }
            view => {
                let is_pair = match view {
                    View::Read(read) => self.are_neighbors(read.memory(), &read.indices()),
                    View::Write(write) => self.are_neighbors(write.field(), &write.indices()),
                    _ => false,
                };
                let [first, _] = self.columns.each_mut().map(|column| builder.copy(op, column));
                if is_pair {
                    first.set_attr(PAIR, op.ctx().unit_attr());
                }
            }
        }
    }

    fn are_neighbors(&self, memory: Value, indices: &[Value]) -> bool {
        let unit = self.machine.unit_dim(memory);
        let fits = |(dim, &index): (Dim, &Value)| {
            if Some(dim) == unit { index == self.op.counter() } else { self.is_shared(index) }
        };
        unit.is_some() && memory.ty().element().bytes() >= 4 && memory.ty().dims().into_iter().zip(indices).all(fits)
    }
}
