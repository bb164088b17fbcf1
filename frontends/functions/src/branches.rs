//! Imports both sides of a condition, and merges the variables after them.
//!
//! MLIR's structured branches have no jumps. So `break`, `continue` and `return` set flags, and the statements that
//! follow one of them go into a branch on those flags.

use stencil_dialects::prelude::*;

use crate::conditions::Truth;
use crate::importer::{Importer, RETURNED, SKIPS, STOPS, Slot, State, VARIABLES};
use crate::value::{Item, Part};

impl Importer<'_> {
    /// Emits a branch. `side` is called with `true` and with `false`, unless the condition is constant.
    pub fn branch(&mut self, truth: &Truth, side: &mut dyn FnMut(&mut Self, bool) -> Result<()>) -> Result<()> {
        if let Some(known) = truth.value.constant_int() {
            return side(self, known != 0);
        }
        let (outer, before) = (self.out.builder(), self.state.clone());
        let mut import = |taken: bool| -> Result<(Builder, State)> {
            let guard = self.narrow_guard(truth.value, taken);
            self.out.enter(outer.new_block(&[]));
            self.state.facts.extend(truth.facts[usize::from(taken)].iter().cloned());
            side(self, taken)?;
            self.guard = guard;
            let state = std::mem::replace(&mut self.state, before.clone());
            let items = state.slots.iter().filter_map(|slot| slot.item.as_ref());
            let needed = Vec::from_iter(items.flat_map(Item::parts).map(|part| part.0));
            Ok((self.out.leave(&needed), state))
        };
        let sides = [import(true)?, import(false)?];
        self.out.loc = outer.loc();
        self.merge(truth.value, sides);
        Ok(())
    }

    /// Emits a branch whose sides give a value, and returns that value.
    pub fn choose(&mut self, truth: &Truth, side: &mut dyn FnMut(&mut Self, bool) -> Result<Item>) -> Result<Item> {
        let slot = self.state.slots.len();
        self.state.slots.push(Slot::default());
        self.branch(truth, &mut |this, taken| {
            let item = side(this, taken)?;
            this.state.set(slot, item);
            Ok(())
        })?;
        Ok(self.state.slots.pop().and_then(|slot| slot.item).expect("each side gives a value"))
    }

    /// Emits `rest` for the paths that have met no `break`, `continue` or `return`.
    pub fn if_running(&mut self, rest: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let skips = self.state.value(SKIPS);
        let implied = Vec::from_iter([SKIPS, STOPS, RETURNED].into_iter().filter(|&f| self.state.value(f) == skips));
        self.branch(&Truth::new(skips), &mut |this, has_left| {
            if has_left {
                this.set_flags(&implied, true);
                return Ok(());
            }
            this.set_flags(&[SKIPS, STOPS, RETURNED], false);
            rest(this)
        })
    }

    /// Returns the parts of `item`, converted to those of `form`. They are zeros if there is no item.
    pub fn conform(&mut self, item: Option<&Item>, form: &Item) -> Vec<Value> {
        let parts = item.map(Item::parts).unwrap_or_default();
        let convert = |(number, (_, to))| match (parts.get(number), to) {
            (Some(&(value, Part::Number(from))), Part::Number(to)) => self.widen(value, from, to),
            (Some(&(value, _)), _) => value,
            (None, Part::Number(to)) => self.zero(to),
            (None, Part::Temp(ty)) => self.zeros(ty),
        };
        form.parts().into_iter().enumerate().map(convert).collect()
    }

    /// Makes an `scf.if` of two sides, and sets the state after it.
    fn merge(&mut self, condition: Value, sides: [(Builder, State); 2]) {
        let has_left = sides.each_ref().map(|(_, state)| state.known(SKIPS) == Some(true));
        let mut changes = Vec::new();
        for number in 0..self.state.slots.len() {
            let slots = sides.each_ref().map(|(_, state)| &state.slots[number]);
            self.state.slots[number].is_assigned = [0, 1].iter().all(|&side| slots[side].is_assigned || has_left[side]);
            if slots[0].item == slots[1].item {
                self.state.slots[number].item = slots[0].item.clone();
                continue;
            }
            let items = sides.each_ref().map(|(_, state)| {
                let is_needed = number < VARIABLES || state.known(RETURNED) != Some(true);
                state.slots[number].item.clone().filter(|_| is_needed).map(|item| state.refined(item, &self.prover))
            });
            match items.iter().flatten().cloned().reduce(|a, b| a.join(&b, &self.prover)) {
                Some(form) => changes.push((number, form, items)),
                None => self.state.slots[number].item = None,
            }
        }
        if let Some(left) = has_left.iter().position(|&has_left| has_left) {
            self.state.facts = sides[1 - left].1.facts.clone();
        }

        let [then, otherwise] = [0, 1].map(|side| {
            self.out.enter(sides[side].0);
            let parts = changes.iter().flat_map(|(_, form, items)| self.conform(items[side].as_ref(), form));
            let values: Vec<_> = parts.collect();
            self.out.leave(&values);
            values
        });
        let pairs = Vec::from_iter(then.into_iter().zip(otherwise).map(<[Value; 2]>::from));
        let mut merged = self.either(condition, sides.map(|side| side.0), &pairs).into_iter();
        for (number, form, _) in changes {
            self.state.slots[number].item = Some(form.with_parts(&mut merged));
        }
    }

    /// Emits a branch between two blocks, and returns the value that it gives for each pair. Equal pairs give one value.
    fn either(&mut self, condition: Value, blocks: [Builder; 2], pairs: &[[Value; 2]]) -> Vec<Value> {
        // A program's top level has no branches. Its ops have no effects, so both sides may run.
        if self.whole.is_some() || blocks.iter().all(|side| side.block().first().is_none()) {
            blocks.iter().flat_map(|side| side.block().ops()).for_each(|op| self.out.builder().adopt(op));
            blocks.iter().for_each(|side| side.block().discard());
            return pairs.iter().map(|&[then, otherwise]| self.out.select(condition, then, otherwise)).collect();
        }
        let mut distinct = Vec::new();
        for pair in pairs.iter().filter(|pair| pair[0] != pair[1]) {
            if !distinct.contains(pair) {
                distinct.push(*pair);
            }
        }
        let [then, otherwise] =
            [0, 1].map(|side| blocks[side].scf_yield(&Vec::from_iter(distinct.iter().map(|pair| pair[side]))));
        let results = self.out.builder().if_blocks(condition, then, Some(otherwise)).results();
        let merged = |pair: &[Value; 2]| distinct.iter().position(|one| one == pair).map_or(pair[0], |at| results[at]);
        pairs.iter().map(merged).collect()
    }
}
