//! Moves what does not change in a loop ahead of it, reads included: above all, the table entries and coefficients
//! that are the same at every level.
//!
//! ```text
//! scf.for %k {                                      %n = stencil.read %table[%c, 0]
//!   %n = stencil.read %table[%c, 0]           =>    scf.for %k {
//!   %x = stencil.read %field[%n, %k]                  %x = stencil.read %field[%n, %k]
//! ```
//!
//! Arithmetic is total, so it may leave a branch. A read may be out of bounds where its branch is not taken. On a
//! GPU, which predicates loads for free, it leaves with a test; on a CPU it stays, as a cheap read from cache.

use stencil_dialects::prelude::*;

use crate::analysis::comparison::enclosing_conditions;
use crate::analysis::machine::Machine;
use crate::analysis::stage::ALONG;
use crate::analysis::weights::op_weight;
use crate::options::Options;
use crate::simplify::simplify;

/// The most that an op may cost and still be computed where it may not be needed.
const SPECULATION_LIMIT: f64 = 20.0;

pub fn hoist(program: ops::Program, options: &Options) {
    let machine = Machine::new(program, options);
    let loops: Vec<_> = ops::For::among(program.descendants()).filter(|op| op.attr(ALONG).is_some()).collect();
    for op in loops.into_iter().rev() {
        let written = ops::Write::among(op.descendants()).map(ops::Write::field).collect();
        Hoister { machine: &machine, op, written }.block(op.body());
    }
    simplify(program);
}

struct Hoister<'a> {
    machine: &'a Machine<'a>,
    op: ops::For,
    written: Vec<Value>,
}

impl Hoister<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        !value.is_defined_inside(*self.op)
    }

    fn block(&self, block: Block) {
        let always_runs = block == self.op.body();
        for op in block.statements() {
            match op.view() {
                View::If(branch) => self.branch(branch),
                _ if op.region_count() > 0 || !op.operands().into_iter().all(|one| self.is_invariant(one)) => {}
                View::Read(read)
                    if self.written.iter().any(|&one| self.machine.may_share_memory(one, read.memory())) => {}
                View::Read(_) if always_runs => op.move_before(*self.op),
                View::Read(read) if self.machine.is_gpu() => self.predicate(read),
                _ if op.is_effect_free() && (always_runs || op_weight(op) <= SPECULATION_LIMIT) => {
                    op.move_before(*self.op)
                }
                _ => {}
            }
        }
    }

    fn branch(&self, branch: ops::If) {
        branch.blocks().for_each(|side| self.block(side));
        let Some((then, otherwise)) = branch.branch(true).zip(branch.branch(false)) else { return };
        // A result that both sides merely pass on needs no branch, and may be invariant itself.
        let pairs = then.yielded().into_iter().zip(otherwise.yielded());
        for (result, (a, b)) in branch.results().into_iter().zip(pairs) {
            if [branch.condition(), a, b].into_iter().all(|value| self.is_invariant(value)) {
                result.replace_uses(Builder::before(*self.op).with_loc(branch.loc()).select(branch.condition(), a, b));
            }
        }
    }

    fn predicate(&self, read: ops::Read) {
        let builder = Builder::before(*self.op).with_loc(read.loc());
        let around =
            enclosing_conditions(read.block()).take(read.ancestors().take_while(|&op| op != *self.op).count() - 1);
        let (kept, dropped): (Vec<_>, Vec<_>) = around.partition(|&(condition, _)| self.is_invariant(condition));
        let mut conditions: Vec<_> =
            kept.into_iter().map(|(one, taken)| if taken { one } else { builder.not(one) }).collect();
        if !dropped.is_empty() {
            for (dim, index) in read.memory().ty().dims().into_iter().zip(read.indices()) {
                let alloc = read.memory().def().and_then(ops::Alloc::of);
                let range = alloc
                    .and_then(|alloc| alloc.domain().along(dim))
                    .unwrap_or_else(|| builder.bounds(read.memory(), dim));
                conditions.push(builder.within(index, range.start, range.stop));
            }
        }
        read.replace(
            &builder.if_or_zero(builder.all(conditions), |inner| vec![inner.read(read.memory(), &read.indices())]),
        );
    }
}
