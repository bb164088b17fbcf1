//! Evaluates expressions at one point.

use stencil_dialects::prelude::*;
use stencil_frontend::{Binary, Comparison, Element, Scalar};

use crate::numbers::Function;
use crate::space::K;
use crate::statements::Body;
use crate::tree::{Expression, ExpressionKind};

impl Body<'_, '_> {
    pub fn evaluate(&mut self, expression: &Expression) -> Result<Scalar> {
        let outer = self.importer.out.loc;
        self.importer.locate(expression.position);
        let value = self.value_of(expression)?;
        self.importer.out.loc = outer;
        Ok(Scalar::new(value, expression.element))
    }

    fn value_of(&mut self, expression: &Expression) -> Result<Value> {
        let (element, ty) = (expression.element, expression.element.ty(self.importer.out.ctx()));
        Ok(match &expression.kind {
            ExpressionKind::Literal(text) => self.importer.out.literal(text, element)?.value,
            &ExpressionKind::Scalar(variable) => self.importer.parameters[variable],
            ExpressionKind::Read(access) => self.read(access)?,
            ExpressionKind::Level => {
                let level = self.level();
                self.importer.out.cast(Arith::IndexCast, level, ty)
            }
            &ExpressionKind::LevelAt(bound) => {
                let level = self.importer.bound(K, bound);
                self.importer.out.cast(Arith::IndexCast, level, ty)
            }
            ExpressionKind::Cast(operand) => {
                let operand = self.evaluate(operand)?;
                self.importer.out.convert(operand, element).value
            }
            ExpressionKind::Choice(operands) => {
                let [condition, then, otherwise] = &**operands;
                let holds = self.evaluate(condition)?.value;
                if self.may_fault(then) || self.may_fault(otherwise) || holds.constant().is_some() {
                    return self
                        .lazily(holds, |this, taken| Ok(this.evaluate(if taken { then } else { otherwise })?.value));
                }
                let (then, otherwise) = (self.evaluate(then)?, self.evaluate(otherwise)?);
                self.importer.out.select(holds, then.value, otherwise.value)
            }
            &ExpressionKind::Call(Function::Binary(logic @ (Binary::And | Binary::Or)), ref operands)
                if self.may_fault(&operands[1]) =>
            {
                let first = self.evaluate(&operands[0])?.value;
                let is_open = |taken| taken == (logic == Binary::And);
                self.lazily(first, |this, taken| {
                    Ok(if is_open(taken) { this.evaluate(&operands[1])?.value } else { first })
                })?
            }
            &ExpressionKind::Call(Function::Binary(Binary::Compare(comparison)), ref operands)
                if operands.iter().any(is_level) =>
            {
                self.compare_level(comparison, operands)?
            }
            ExpressionKind::Call(function, operands) => {
                let operands = operands.iter().map(|operand| self.evaluate(operand)).collect::<Result<Vec<_>>>()?;
                function.emit(self.importer.out, &operands).value
            }
        })
    }

    /// Evaluates only the side that a condition chooses, so that an index on the other side is not checked.
    fn lazily(&mut self, condition: Value, mut side: impl FnMut(&mut Self, bool) -> Result<Value>) -> Result<Value> {
        Ok(self.branch(condition, &[], |this, taken| side(this, taken).map(Some))?.expect("both sides give a value"))
    }

    /// Whether an expression has an index that is checked as the program runs.
    fn may_fault(&self, expression: &Expression) -> bool {
        let mut found = false;
        expression.visit(&mut |touch| found |= touch.access().is_some_and(|access| self.is_checked(access)));
        found
    }

    /// Emits the number of the current level, as an index.
    pub fn level(&mut self) -> Value {
        let position = self.point[K].expect("a body has a level");
        self.importer.out.shared(|body| body.index_of(position))
    }

    /// Compares `K` as an index, in which form the compiler knows at which levels the comparison holds.
    fn compare_level(&mut self, comparison: Comparison, operands: &[Expression]) -> Result<Value> {
        let mut indices = Vec::new();
        for operand in operands {
            let index = if is_level(operand) { self.level() } else { self.index(operand)? };
            indices.push(Scalar::new(index, Element::Int64));
        }
        Ok(self.importer.out.operate(Binary::Compare(comparison), indices[0], indices[1]).value)
    }

    pub fn index(&mut self, expression: &Expression) -> Result<Value> {
        let number = self.evaluate(expression)?;
        self.importer.out.as_index(number)
    }
}

fn is_level(expression: &Expression) -> bool {
    matches!(expression.kind, ExpressionKind::Level)
}
