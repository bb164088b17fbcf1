//! Imports `for` and `while`.
//!
//! What a loop carries, and with which types and bounds, shows only once its body has been imported. So the body is
//! imported again, with what the last attempt has shown, until nothing changes.

use std::collections::BTreeMap;

use stencil_dialects::prelude::*;

use crate::bounds::{Bounds, HIGH, LOW};
use crate::conditions::Truth;
use crate::importer::{Importer, RESULT, RETURNED, SKIPS, STOPS, State};
use crate::syntax::{Expression, ExpressionKind, Object, Statement};
use crate::value::{Item, Kind, Number, Part, Steps};

/// The form of each slot that a loop changes.
pub type Carried = BTreeMap<usize, Item>;

/// The counter of a `for`, which always runs upwards.
struct Counter<'a> {
    target: &'a Expression,
    /// The start, the stop and the step.
    range: [Value; 3],
    /// In a loop that runs downwards, the number that the counter is subtracted from.
    mirror: Option<Value>,
    /// The bounds of the loop's variable.
    bounds: Bounds,
}

enum Header<'a> {
    For(Box<Counter<'a>>),
    While(&'a Expression),
    /// `while True`, which only its body can end.
    Endless,
}

/// One attempt at importing a loop.
struct Attempt {
    /// The blocks of the condition and of the body, each with the values that it passes on.
    blocks: [(Builder, Vec<Value>); 2],
    goes_on: Value,
    /// What the loop turns out to carry.
    carried: Carried,
    breaks: Vec<Vec<bool>>,
}

impl<'a> Importer<'a> {
    pub fn while_loop(&mut self, condition: &'a Expression, body: &'a [Statement]) -> Result<()> {
        let is_endless = matches!(&condition.kind, ExpressionKind::Object(Object::Number(_, digits)) if digits == "1");
        self.repeat(&if is_endless { Header::Endless } else { Header::While(condition) }, body)
    }

    pub fn for_loop(&mut self, target: &'a Expression, source: &'a Expression, body: &'a [Statement]) -> Result<()> {
        match self.evaluate(source)? {
            Item::Range(steps) => {
                let counter = self.counter(target, *steps);
                self.repeat(&Header::For(Box::new(counter)), body)
            }
            Item::Tuple(items) => self.unroll(target, items, body),
            other => {
                let problem = format!("is {}; loop over indices, as in `for k in range(len(t))`", other.describe());
                Err(self.refuse(source, &problem))
            }
        }
    }

    fn counter(&mut self, target: &'a Expression, Steps { start, stop, step }: Steps) -> Counter<'a> {
        let (first, last) = (start.bounds.clone(), stop.bounds.shifted(-step.signum()));
        let (low, high) = if step > 0 { (first, last) } else { (last, first) };
        let is_moderate = start.bounds.is_moderate && stop.bounds.is_moderate;
        let bounds = Bounds { sides: [low.sides[LOW].clone(), high.sides[HIGH].clone()], is_moderate };
        let (start, mut stop) = (start.value, stop.value);
        // After a failed check, a range may be of any length.
        if bounds.sides.iter().any(Option::is_none) {
            let is_sound = self.is_sound();
            stop = self.out.select(is_sound, stop, start);
        }
        let [zero, one, stride] = [0, 1, step.abs()].map(|number| self.out.index(number));
        let ([from, to], mirror) = if step > 0 {
            ([start, stop], None)
        } else if is_moderate && self.out.is_uniform(start) && self.out.is_uniform(stop) {
            // Passes know that this form stays within its range.
            let [from, to] = [stop, start].map(|end| self.out.binary(Arith::AddI, end, one));
            ([from, to], Some(self.out.binary(Arith::AddI, start, from)))
        } else {
            // In this form, columns whose ranges differ reach each level together.
            ([start, stop].map(|end| self.out.binary(Arith::SubI, zero, end)), Some(zero))
        };
        Counter { target, range: [from, to, stride], mirror, bounds }
    }

    /// Imports a loop over a tuple, with a copy of its body for each element.
    fn unroll(&mut self, target: &'a Expression, items: Vec<Item>, body: &'a [Statement]) -> Result<()> {
        let outer_breaks = std::mem::take(&mut self.breaks);
        let mut before_any_jump = self.state.clone();
        let mut has_jumped = false;
        for (number, item) in items.into_iter().enumerate() {
            self.path.push(number);
            self.if_running(&mut |this| {
                this.assign(target, item.clone())?;
                this.statements(body)
            })?;
            self.path.pop();
            has_jumped |= self.state.known(SKIPS) != Some(false);
            if has_jumped {
                self.state.facts.clone_from(&before_any_jump.facts);
                let slots = self.state.slots.iter_mut().zip(&before_any_jump.slots);
                slots.for_each(|(slot, earlier)| slot.is_assigned = earlier.is_assigned);
            } else {
                before_any_jump = self.state.clone();
            }
            self.set_flag(SKIPS, self.state.value(STOPS));
        }
        self.breaks = outer_breaks;
        self.leave_loop();
        Ok(())
    }

    /// Lets the paths run on that have only left a loop.
    fn leave_loop(&mut self) {
        let returned = self.state.value(RETURNED);
        [SKIPS, STOPS].into_iter().for_each(|flag| self.set_flag(flag, returned));
    }

    fn repeat(&mut self, header: &Header<'a>, body: &'a [Statement]) -> Result<()> {
        let (outer, entry) = (self.out.builder(), self.state.clone());
        let path = [&self.path[..], &[body.as_ptr().addr()]].concat();
        // Starting from the last result keeps the attempts at nested loops from multiplying.
        let mut carried = self.settled.remove(&path).unwrap_or_default();
        for (&slot, form) in &mut carried {
            if let Some(first) = entry.slots[slot].item.as_ref().filter(|_| entry.slots[slot].is_assigned) {
                *form = form.join(&entry.refined(first.clone(), &self.prover), &self.prover);
            }
        }
        let Attempt { blocks: [(test, passed_on), (turn, next)], goes_on, breaks, .. } = loop {
            let (assumed, checks) = (self.prover.assumed.len(), self.checks.len());
            let attempt = self.attempt(header, body, &entry, &carried)?;
            if attempt.carried == carried {
                break attempt;
            }
            attempt.blocks.iter().for_each(|(builder, _)| builder.block().discard());
            self.prover.assumed.truncate(assumed);
            self.checks.truncate(checks);
            carried = attempt.carried;
        };

        self.out.loc = outer.loc();
        let first = |slot: usize| entry.slots[slot].item.as_ref().filter(|_| entry.slots[slot].is_assigned);
        let inits = Vec::from_iter(carried.iter().flat_map(|(&slot, form)| self.conform(first(slot), form)));
        let results = match header {
            _ if self.whole.is_some() => {
                let range = if let Header::For(counter) = header { Some(counter.range) } else { None };
                let (test, turn) = ((test, [vec![goes_on], passed_on].concat()), (turn, next));
                self.repeat_stencils(range, carried.contains_key(&STOPS), [test, turn], inits)
            }
            Header::For(counter) if !carried.contains_key(&STOPS) => {
                test.block().discard();
                let (operands, block) = ([&counter.range[..], &inits].concat(), turn.scf_yield(&next));
                let types = Vec::from_iter(inits.iter().map(|init| init.ty()));
                outer.op_with_regions(OpKind::For, &operands, &types, &[], &[Some(block)]).results()
            }
            Header::For(counter) => {
                let test = test.scf_condition(goes_on, &[vec![test.block().arg(0)], passed_on].concat());
                let turn = turn.scf_yield(&[vec![turn.addi(turn.block().arg(0), counter.range[2])], next].concat());
                outer.while_blocks(&[&counter.range[..1], &inits].concat(), test, Some(turn)).results().split_off(1)
            }
            _ => outer
                .while_blocks(&inits, test.scf_condition(goes_on, &passed_on), Some(turn.scf_yield(&next)))
                .results(),
        };
        self.resume(&entry, &carried, &results);
        if matches!(header, Header::Endless) {
            carried.keys().for_each(|&slot| self.state.slots[slot].is_assigned |= is_assigned_at_all(&breaks, slot));
            if breaks.is_empty() {
                self.set_flags(&[RETURNED], true);
            }
        }
        self.settled.insert(path, carried);
        self.leave_loop();
        Ok(())
    }

    /// Sets the state to that before a loop, but with `values` for what the loop carries.
    fn resume(&mut self, entry: &State, carried: &Carried, values: &[Value]) {
        let mut values = values.iter().copied();
        self.state = entry.clone();
        carried.iter().for_each(|(&slot, form)| self.state.slots[slot].item = Some(form.with_parts(&mut values)));
    }

    fn attempt(
        &mut self,
        header: &Header<'a>,
        body: &'a [Statement],
        entry: &State,
        carried: &Carried,
    ) -> Result<Attempt> {
        let (outer, counters) = (self.out.builder(), usize::from(matches!(header, Header::For(_))));
        let kinds =
            std::iter::repeat_n(Part::INT, counters).chain(carried.values().flat_map(Item::parts).map(|part| part.1));
        let types = Vec::from_iter(kinds.map(|kind| kind.ty(outer.ctx())));
        let [test, turn] = [(); 2].map(|()| outer.new_block(&types));
        let (outer_breaks, mut grown) = (std::mem::take(&mut self.breaks), carried.clone());

        let always = self.truth(true);
        let guard = std::mem::replace(&mut self.guard, always);
        self.out.enter(test);
        self.resume(entry, carried, &test.block().args()[counters..]);
        let Truth { value: goes_on, facts: [_, facts] } = self.goes_on(header, test.block())?;
        let passed_on = self.pass_on(entry, carried, &mut grown, false);
        self.out.leave(&[&passed_on[..], &[goes_on]].concat());

        self.out.enter(turn);
        self.resume(entry, carried, &turn.block().args()[counters..]);
        let renamed = Mapping::of(&test.block().args(), &turn.block().args());
        self.state.facts.extend(facts.into_iter().map(|(value, bounds)| (renamed.get(value), bounds)));
        self.set_flags(&[STOPS, RETURNED], false);
        if let Header::For(counter) = header {
            let count = turn.block().arg(0);
            let value = counter.mirror.map_or(count, |mirror| self.out.binary(Arith::SubI, mirror, count));
            self.assign(
                counter.target,
                Item::Number(Number { value, kind: Kind::INT, bounds: counter.bounds.clone() }),
            )?;
        }
        self.statements(body)?;
        let next = self.pass_on(entry, carried, &mut grown, matches!(header, Header::Endless));
        self.out.leave(&next);
        self.guard = guard;
        let breaks = std::mem::replace(&mut self.breaks, outer_breaks);
        Ok(Attempt { blocks: [(test, passed_on), (turn, next)], goes_on, carried: grown, breaks })
    }

    /// Evaluates whether a loop takes another turn.
    fn goes_on(&mut self, header: &Header<'a>, test: Block) -> Result<Truth> {
        let running = self.out.not(self.state.value(STOPS));
        let mut truth = match header {
            Header::For(counter) => {
                let has_more = self.out.cmpi(IntPredicate::Slt, test.arg(0), counter.range[1]);
                return Ok(Truth::new(self.out.binary(Arith::AndI, running, has_more)));
            }
            Header::While(condition) => {
                self.short_circuit(false, Truth::new(running), &mut |this| this.condition(condition))?
            }
            Header::Endless => Truth::new(running),
        };
        // After a failed check, the loop might never end.
        let is_sound = self.is_sound();
        truth.value = self.out.binary(Arith::AndI, truth.value, is_sound);
        Ok(truth)
    }

    /// Adds to `grown` what the current state shows that a loop must carry. If that is no more than `carried`, returns
    /// the values to pass on.
    fn pass_on(&mut self, entry: &State, carried: &Carried, grown: &mut Carried, is_endless: bool) -> Vec<Value> {
        for (slot, (now, first)) in self.state.slots.iter().zip(&entry.slots).enumerate() {
            let is_handed_out = slot == RESULT || (is_endless && is_assigned_at_all(&self.breaks, slot));
            let is_changed = slot != SKIPS && now.item != first.item && (first.is_assigned || is_handed_out);
            let Some(item) = now.item.clone().filter(|_| is_changed || grown.contains_key(&slot)) else { continue };
            let item = self.state.refined(item, &self.prover);
            let form = match (grown.get(&slot), first.item.clone().filter(|_| first.is_assigned)) {
                (Some(earlier), _) => {
                    let mut form = earlier.join(&item, &self.prover);
                    form.widen(earlier);
                    form
                }
                (None, Some(first)) => entry.refined(first, &self.prover).join(&item, &self.prover),
                (None, None) => item,
            };
            grown.insert(slot, form);
        }
        if grown != carried {
            return Vec::new();
        }
        let state = self.state.clone();
        carried.iter().flat_map(|(&slot, form)| self.conform(state.slots[slot].item.as_ref(), form)).collect()
    }
}

fn is_assigned_at_all(breaks: &[Vec<bool>], slot: usize) -> bool {
    !breaks.is_empty() && breaks.iter().all(|assigned| assigned[slot])
}
