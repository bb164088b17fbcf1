//! Imports statements, and inlines calls of Python functions.

use stencil_dialects::prelude::*;

use crate::importer::{FAULT, Importer, RESULT, RETURNED, SKIPS, STOPS, Slot, State, VARIABLES};
use crate::syntax::{Expression, ExpressionKind, Function, Statement, StatementKind};
use crate::value::Item;

impl<'a> Importer<'a> {
    pub fn statements(&mut self, statements: &'a [Statement]) -> Result<()> {
        for (number, statement) in statements.iter().enumerate() {
            if self.state.known(SKIPS) != Some(false) {
                return self.if_running(&mut |this| this.statements(&statements[number..]));
            }
            self.statement(statement)?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement) -> Result<()> {
        self.locate(statement.at);
        match &statement.kind {
            StatementKind::Assign(targets, source) => {
                let item = self.evaluate(source)?;
                targets.iter().try_for_each(|target| self.assign(target, item.clone()))?;
            }
            StatementKind::Update(operation) => self.update(operation)?,
            StatementKind::Evaluate(expression) => _ = self.evaluate_loosely(expression)?,
            StatementKind::If(condition, then, otherwise) => {
                let truth = self.condition(condition)?;
                self.branch(&truth, &mut |this, taken| this.statements(if taken { then } else { otherwise }))?;
            }
            StatementKind::While(condition, body) => self.while_loop(condition, body)?,
            StatementKind::For(target, source, body) => self.for_loop(target, source, body)?,
            StatementKind::Break => {
                self.breaks.push(self.state.slots.iter().map(|slot| slot.is_assigned).collect());
                self.set_flags(&[SKIPS, STOPS], true);
            }
            StatementKind::Continue => self.set_flags(&[SKIPS], true),
            StatementKind::Return(result) => {
                let result = self.evaluate(result)?;
                self.finish(result);
            }
            StatementKind::Assert(condition, problem) => {
                let truth = self.condition(condition)?;
                self.locate(statement.at);
                self.require(truth.value, problem);
                self.state.facts.extend(truth.facts[1].iter().cloned());
            }
            StatementKind::Raise(problem) => {
                let never = self.truth(false);
                self.require(never, problem);
                self.set_flags(&[SKIPS, STOPS, RETURNED], true);
            }
            StatementKind::Refused(problem) => return Err(self.out.error(problem)),
        }
        Ok(())
    }

    fn finish(&mut self, result: Item) {
        self.state.set(RESULT, result);
        self.set_flags(&[SKIPS, STOPS, RETURNED], true);
    }

    pub fn assign(&mut self, target: &'a Expression, item: Item) -> Result<()> {
        match (&target.kind, item) {
            (ExpressionKind::Variable(number), item) => self.state.set(VARIABLES + number, item),
            (ExpressionKind::Tuple(targets), Item::Tuple(items)) if targets.len() == items.len() => {
                targets.iter().zip(items).try_for_each(|(target, item)| self.assign(target, item))?;
            }
            (ExpressionKind::Tuple(_), item) => {
                return Err(self.refuse(target, &format!("cannot be unpacked from {}", item.describe())));
            }
            (ExpressionKind::Subscript(base, indices), item) => {
                let view = self.array(base)?;
                let place = self.place(view, indices, target)?;
                self.write(&place, item, target)?;
            }
            (ExpressionKind::Refused(problem), _) => return Err(self.out.error(problem)),
            _ => return Err(self.refuse(target, "cannot be assigned; use a local variable, or return the value")),
        }
        Ok(())
    }

    /// Imports an assignment such as `q[k] += x`, which evaluates its indices once.
    fn update(&mut self, operation: &'a Expression) -> Result<()> {
        let ExpressionKind::Binary(operator, target, source) = &operation.kind else {
            return self.evaluate(operation).map(drop);
        };
        let ExpressionKind::Subscript(base, indices) = &target.kind else {
            let item = self.evaluate(operation)?;
            return self.assign(target, item);
        };
        let view = self.array(base)?;
        let place = self.place(view, indices, target)?;
        let old = self.read(&place);
        let (old, operand) = (self.as_number(old, target)?, self.number(source)?);
        self.locate(operation.at);
        let new = self.operate(*operator, old, operand, operation)?;
        self.write(&place, Item::Number(new), target)
    }

    /// Matches the arguments of a call with a function's parameters.
    pub fn bind(&mut self, function: &'a Function, arguments: Vec<(Option<&str>, Item)>) -> Result<Vec<Item>> {
        let (name, mut given) = (&function.name, vec![None; function.defaults.len()]);
        for (position, (keyword, item)) in arguments.into_iter().enumerate() {
            let number = match keyword {
                Some(keyword) => function.variables[..given.len()].iter().position(|known| known == keyword),
                None => Some(position).filter(|&position| position < function.positional),
            };
            if number.is_none_or(|number| given[number].replace(item).is_some()) {
                let which = keyword.map_or_else(|| (position + 1).to_string(), |keyword| format!("`{keyword}`"));
                return Err(self.out.error(format!("`{name}` has no parameter left for argument {which}")));
            }
        }
        let complete = |((item, default), parameter): ((Option<Item>, &Option<_>), &String)| match (item, default) {
            (Some(item), _) => Ok(item),
            (None, Some(default)) => self.object(default),
            (None, None) => Err(self.out.error(format!("`{name}` is missing its argument `{parameter}`"))),
        };
        given.into_iter().zip(&function.defaults).zip(&function.variables).map(complete).collect()
    }

    /// Imports a function's body in place of a call, and returns its result.
    pub fn inline(&mut self, function: &'a Function, arguments: Vec<Item>) -> Result<Item> {
        if self.functions.iter().any(|&outer| std::ptr::eq(outer, function)) {
            return Err(self.out.error(format!("`{}` calls itself; write a loop instead", function.name)));
        }
        let mut slots = vec![Slot::default(); VARIABLES + function.variables.len()];
        slots[FAULT] = self.state.slots[FAULT].clone();
        let facts = self.state.facts.clone();
        let caller = std::mem::replace(&mut self.state, State { slots, facts });
        (VARIABLES..).zip(arguments).for_each(|(slot, item)| self.state.set(slot, item));
        self.set_flags(&[SKIPS, STOPS, RETURNED], false);
        self.functions.push(function);
        self.statements(&function.body)?;
        self.if_running(&mut |this| {
            let none = this.none();
            this.finish(none);
            Ok(())
        })?;
        self.functions.pop();
        let mut callee = std::mem::replace(&mut self.state, caller);
        self.set_fault(callee.value(FAULT));
        Ok(callee.slots[RESULT].item.take().unwrap_or_else(|| self.none()))
    }
}
