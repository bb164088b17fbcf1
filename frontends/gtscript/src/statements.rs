//! Evaluates statements at one point. Assignments become SSA values, and masks and regions become branches.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use crate::accesses::{Array, Slot};
use crate::dependences::Sweep;
use crate::faults::NO_FAULT;
use crate::loops::Results;
use crate::program::Importer;
use crate::space::{Area, Span};
use crate::tree::{Expression, Statement, StatementKind, VariableId};
use crate::versions::Version;

/// The state of evaluating the body of an apply, a scan or a column's loop.
pub struct Body<'b, 'a> {
    pub importer: &'b mut Importer<'a>,
    pub sweep: &'b Sweep<'a>,
    pub results: &'b Results,
    /// The steps that run here level by level, in order. An apply has none.
    pub members: &'b [usize],
    /// The block that holds the state which is carried from level to level.
    pub block: Block,
    /// The body's position along each axis that it has.
    pub point: Vec<Option<Value>>,
    /// The horizontal positions at which the current statement may run.
    pub area: Area,
    /// The values that have been assigned at this point.
    pub values: FxHashMap<Slot, Value>,
    /// Where the variables that the loop writes have their values before those assignments.
    pub starts: FxHashMap<VariableId, Start>,
    /// The values at the end of this level.
    pub finals: FxHashMap<Slot, Value>,
    /// The state: a slot, a number of levels, and the slot's value that many levels ago.
    pub state: Vec<(Slot, i64, Value)>,
    /// The reads of the state in the open blocks: a slot, the offset in K, and the value.
    pub recalled: Vec<(Slot, i64, Value)>,
    pub arrays: Vec<Array>,
    /// The arguments that the body writes, and reads only in the domain, although it runs beyond.
    pub confined: Vec<VariableId>,
    /// The least number of a check that has failed at this point or in this column, or [`NO_FAULT`].
    pub fault: Value,
    /// The computed positions that have been checked. Equal ones in one block are the same value.
    pub checked: FxHashSet<Value>,
}

/// Where a variable has its value at the current level, before the body assigns to it.
pub enum Start {
    Version(Version),
    /// The variable has no levels, and holds what the loop left in it one level ago.
    PreviousLevel,
}

impl<'b, 'a> Body<'b, 'a> {
    /// Starts to evaluate in the importer's open block.
    pub fn new(
        importer: &'b mut Importer<'a>,
        sweep: &'b Sweep<'a>,
        results: &'b Results,
        members: &'b [usize],
        point: Vec<Option<Value>>,
        area: Area,
    ) -> Self {
        let (block, fault) = (importer.out.builder().block(), importer.fault_number(NO_FAULT));
        let (values, starts, finals, state, recalled, arrays, confined, checked) = Default::default();
        Self {
            importer,
            sweep,
            results,
            members,
            block,
            point,
            area,
            values,
            starts,
            finals,
            state,
            recalled,
            arrays,
            confined,
            fault,
            checked,
        }
    }

    /// Forgets what the body has assigned to a variable.
    pub fn restart(&mut self, variable: VariableId, start: Start) {
        self.slots_of(variable).iter().for_each(|slot| _ = self.values.remove(slot));
        self.starts.insert(variable, start);
    }

    fn statements(&mut self, statements: &[Statement]) -> Result<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        self.importer.locate(statement.position);
        match &statement.kind {
            StatementKind::Assign(target, value) => {
                let value = self.evaluate(value)?.value;
                self.write(target, value)
            }
            StatementKind::If(condition, then, otherwise) => {
                let holds = self.evaluate(condition)?.value;
                let slots = self.assigned_by(then.iter().chain(otherwise));
                let side =
                    |this: &mut Self, taken| this.statements(if taken { then } else { otherwise }).map(|()| None);
                self.branch(holds, &slots, side).map(drop)
            }
            StatementKind::While(condition, body) => self.repeat(condition, body),
            StatementKind::Region(region, body) => self.in_region(*region, body),
            StatementKind::Require(condition, problem) => {
                let holds = self.evaluate(condition)?.value;
                self.require(holds, problem);
                Ok(())
            }
        }
    }

    pub fn in_region(&mut self, region: Area, statements: &[Statement]) -> Result<()> {
        let outer = self.area;
        let Some(inner) = self.importer.grid.intersect(&outer, &region) else { return Ok(()) };
        let cuts = self.importer.grid.cuts(&region, &outer);
        let Some(is_inside) = self.importer.test(self.importer.out.builder(), &cuts, &self.point) else {
            return self.statements(statements);
        };
        let side = |this: &mut Self, taken| {
            if taken {
                this.area = inner;
                this.statements(statements)?;
                this.area = outer;
            }
            Ok(None)
        };
        self.branch(is_inside, &self.assigned_by(statements), side).map(drop)
    }

    /// Lists the slots that some statements may assign, apart from those in arrays.
    fn assigned_by<'s>(&self, statements: impl IntoIterator<Item = &'s Statement>) -> Vec<Slot> {
        let targets = statements.into_iter().flat_map(Statement::writes);
        let mut slots = Vec::from_iter(targets.filter_map(|target| self.slot(target)));
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// Returns the current values of some slots, followed by the fault.
    fn snapshot(&mut self, slots: &[Slot]) -> Vec<Value> {
        let mut values = Vec::from_iter(slots.iter().map(|slot| self.current(slot)));
        values.push(self.fault);
        values
    }

    /// Sets the values of some slots, and then the fault.
    fn restore(&mut self, slots: &[Slot], values: &[Value]) {
        self.values.extend(slots.iter().cloned().zip(values.iter().copied()));
        self.fault = values[slots.len()];
    }

    /// Emits a branch whose sides may assign to `slots`, and returns the value that they give, if they give one.
    pub fn branch(
        &mut self,
        condition: Value,
        slots: &[Slot],
        mut side: impl FnMut(&mut Self, bool) -> Result<Option<Value>>,
    ) -> Result<Option<Value>> {
        if let Some(truth) = condition.constant_int() {
            return side(self, truth != 0);
        }
        let outer = self.importer.out.builder();
        let (before, fault) = (Vec::from_iter(slots.iter().map(|slot| self.values.get(slot).copied())), self.fault);
        let mut sides = Vec::new();
        for taken in [true, false] {
            self.importer.out.enter(outer.new_block(&[]));
            let result = side(self, taken)?;
            let values = [self.snapshot(slots), Vec::from_iter(result)].concat();
            sides.push((self.leave(&values), values));
            for (slot, &value) in slots.iter().zip(&before) {
                self.values.remove(slot);
                self.values.extend(value.map(|value| (slot.clone(), value)));
            }
            self.fault = fault;
        }
        let differing =
            Vec::from_iter((0..sides[0].1.len()).filter(|&number| sides[0].1[number] != sides[1].1[number]));
        let [then, otherwise] = [0, 1].map(|side| {
            let (block, values) = &sides[side];
            block.scf_yield(&Vec::from_iter(differing.iter().map(|&number| values[number])))
        });
        let mut joined = sides.swap_remove(0).1;
        let results = outer.if_blocks(condition, then, Some(otherwise)).results();
        differing.into_iter().zip(results).for_each(|(number, result)| joined[number] = result);
        self.restore(slots, &joined);
        Ok(joined.get(slots.len() + 1).copied())
    }

    /// Closes the innermost block, in which `results` are needed.
    fn leave(&mut self, results: &[Value]) -> Builder {
        let block = self.importer.out.builder().block();
        while self.recalled.pop_if(|read| read.2.block() == block).is_some() {}
        self.importer.out.leave(results)
    }

    fn repeat(&mut self, condition: &Expression, body: &[Statement]) -> Result<()> {
        let (slots, outer) = (self.assigned_by(body), self.importer.out.builder());
        let (inits, fault_before) = (self.snapshot(&slots), self.fault);
        let [test, turn] = [(); 2].map(|()| outer.new_block_for(&inits));
        let checks_before = self.importer.faults.uses;

        self.importer.out.enter(turn);
        self.restore(&slots, &turn.block().args());
        self.statements(body)?;
        let next = self.snapshot(&slots);
        let turn = self.leave(&next).scf_yield(&next);

        self.importer.out.enter(test);
        self.restore(&slots, &test.block().args());
        let mut goes_on = self.evaluate(condition)?.value;
        // A read outside an array gives zero, on which the loop might never end.
        if !self.importer.faults.is_empty() {
            let none = self.importer.fault_number(NO_FAULT);
            let is_sound = self.importer.out.cmpi(IntPredicate::Eq, self.fault, none);
            goes_on = self.importer.out.binary(Arith::AndI, goes_on, is_sound);
        }
        let passed_on = self.snapshot(&slots);
        let test = self.leave(&[&passed_on[..], &[goes_on]].concat()).scf_condition(goes_on, &passed_on);
        self.restore(&slots, &outer.while_blocks(&inits, test, Some(turn)).results());
        if self.importer.faults.uses == checks_before {
            self.fault = fault_before;
        }
        Ok(())
    }

    /// Returns the box of the positions at which the current statement may run.
    pub fn space(&self) -> [Span; 3] {
        [self.area[0], self.area[1], self.sweep.levels]
    }
}
