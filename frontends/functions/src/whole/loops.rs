//! Makes a `stencil.loop` of a Python loop around whole fields.

use stencil_dialects::prelude::*;

use crate::importer::Importer;

/// The count of a loop that only its condition ends.
const ENDLESS: i64 = 1 << 40;

impl Importer<'_> {
    /// Adds the condition of a branch to the guard, and returns the guard as it was.
    pub fn narrow_guard(&mut self, condition: Value, taken: bool) -> Value {
        let outer = self.guard;
        if self.whole.is_some() {
            let holds = if taken { condition } else { self.out.not(condition) };
            self.guard = self.out.binary(Arith::AndI, outer, holds);
        }
        outer
    }

    /// Emits a loop from its test and its body, and returns what it carries at the end.
    ///
    /// Each block comes with its results, of which the test's first is the condition. If the loop has a `range`, their
    /// first argument is its counter.
    pub fn repeat_stencils(
        &mut self,
        range: Option<[Value; 3]>,
        may_stop: bool,
        [(test, mut tested), (turn, mut next)]: [(Builder, Vec<Value>); 2],
        mut inits: Vec<Value>,
    ) -> Vec<Value> {
        let mut count = None;
        if let Some([start, stop, step]) = range {
            inits.insert(0, start);
            tested.insert(1, test.block().arg(0));
            next.insert(0, turn.addi(turn.block().arg(0), step));
            // Without a condition, the host of a GPU need not wait for each turn.
            let is_known = [start, stop, self.guard].into_iter().all(|value| self.out.is_uniform(value));
            count = (is_known && !may_stop).then(|| self.turns([start, stop, step]));
        }
        let (outer, [test, turn]) = (self.out.builder(), [test.scf_yield(&tested), turn.scf_yield(&next)]);
        let mut first = outer.inline(test, &inits, &mut Mapping::default());
        // Both sides of a branch run, but a loop on the side that is not taken might never end.
        first[0] = self.out.binary(Arith::AndI, first[0], self.guard);
        let body = outer.new_block_for(&first);
        let next = body.inline(turn, &body.block().args()[1..], &mut Mapping::default());
        let next = body.inline(test, &next, &mut Mapping::default());
        [test, turn].into_iter().for_each(Block::discard);

        let mut dims = Vec::from_iter(first.iter().flat_map(|value| value.ty().dims()));
        dims.sort_by_key(|dim| dim.name());
        dims.dedup();
        let turns = count.unwrap_or_else(|| self.out.index(ENDLESS));
        let repeat = outer.stencil_loop(turns, &self.parameters.domain(&dims), &first, body, &next);
        if count.is_none() {
            repeat.set_condition(0);
        }
        repeat.results().split_off(1 + usize::from(range.is_some()))
    }

    /// Returns the number of turns of a loop over a uniform range, which is not positive if it has none.
    fn turns(&mut self, [start, stop, step]: [Value; 3]) -> Value {
        let (length, none) = (self.out.binary(Arith::SubI, stop, start), self.out.index(0));
        let turns = self.out.binary(Arith::CeilDivSI, length, step);
        self.out.select(self.guard, turns, none)
    }
}
