//! Operators and conversions, with the types that Python and NumPy give their results.

use stencil_dialects::prelude::*;
use stencil_frontend::{Binary, Element, Scalar};

use crate::bounds::{Bounds, HIGH, LOW};
use crate::importer::Importer;
use crate::syntax::{Expression, Operator, Relation, Unary};
use crate::value::{Kind, Number};

impl Importer<'_> {
    pub fn zero(&mut self, kind: Kind) -> Value {
        let ty = kind.ty(self.out.ctx());
        if kind.is_float() { self.out.float(ty, 0.0) } else { self.out.int(ty, 0) }
    }

    /// Converts a number in a way that cannot fail: to a bool, to a float, or between integers without a check.
    pub fn widen(&mut self, value: Value, from: Kind, to: Kind) -> Value {
        let (ctx, ty) = (self.out.ctx(), to.ty(self.out.ctx()));
        match value.constant_int() {
            _ if value.ty() == ty => value,
            Some(number) if from.is_int() && to.is_float() => self.out.float(ty, number as f64),
            _ if to.is_int() => {
                let wide = self.out.cast(Arith::ExtUI, value, ctx.int(64));
                self.out.cast(Arith::IndexCast, wide, ty)
            }
            _ if from.is_int() => {
                let wide = self.out.cast(Arith::IndexCast, value, ctx.int(64));
                self.out.convert(Scalar::new(wide, Element::Int64), to.element).value
            }
            _ => self.out.convert(Scalar::new(value, from.element), to.element).value,
        }
    }

    pub fn widened(&mut self, number: &Number, kind: Kind) -> Number {
        let bounds = number.bounds_as(kind, &self.prover);
        Number { value: self.widen(number.value, number.kind, kind), kind, bounds }
    }

    /// Converts a number as `kind(number)` does. A result that does not fit is an error.
    pub fn convert(&mut self, number: Number, kind: Kind, expression: &Expression) -> Number {
        if !kind.is_int() {
            return self.widened(&number, kind);
        }
        let whole =
            if number.kind.is_float() { self.truncate(number, expression) } else { self.widened(&number, kind) };
        self.fit(Number { kind, ..whole }, expression)
    }

    /// Returns a number as a field holds it.
    pub fn stored(&mut self, number: Number, element: Element, expression: &Expression) -> Value {
        let Number { value, kind, .. } = self.convert(number, Kind::numpy(element), expression);
        if kind.is_int() { self.out.cast(Arith::IndexCast, value, element.ty(self.out.ctx())) } else { value }
    }

    /// Returns the number for a value that a field holds.
    pub fn loaded(&mut self, value: Value, kind: Kind) -> Number {
        let index = self.out.ctx().index();
        Number::new(if kind.is_int() { self.out.cast(Arith::IndexCast, value, index) } else { value }, kind)
    }

    pub fn operate_on(&mut self, operator: Unary, number: Number, expression: &Expression) -> Result<Number> {
        let kind = if number.kind == Kind::BOOL { Kind::INT } else { number.kind };
        if kind.is_bool() || (operator == Unary::Invert && !number.kind.is_int()) {
            return Err(
                self.refuse(expression, "has no such operator for its type; write `not`, or convert with `int()`")
            );
        }
        let number = self.widened(&number, kind);
        Ok(match operator {
            Unary::UAdd => number,
            Unary::USub if kind.is_float() => {
                Number { value: self.out.unary(Arith::NegF, number.value), kind, bounds: number.bounds.negated() }
            }
            Unary::USub | Unary::Invert => {
                let minuend = self.integer(if operator == Unary::Invert { -1 } else { 0 });
                self.add(-1, &minuend, &number, kind, expression)
            }
        })
    }

    pub fn operate(&mut self, operator: Operator, a: Number, b: Number, expression: &Expression) -> Result<Number> {
        let mut kind = a.kind.promote(b.kind);
        let bitwise = [(Operator::BitAnd, Arith::AndI), (Operator::BitOr, Arith::OrI), (Operator::BitXor, Arith::XOrI)];
        if let Some(&(_, op)) = bitwise.iter().find(|known| known.0 == operator) {
            if kind.is_float() {
                return Err(self.refuse(expression, "has a float operand; write `and` or `or`, or `**` for a power"));
            }
            let [a, b] = [a, b].map(|number| self.widened(&number, kind).value);
            return Ok(Number::new(self.out.binary(op, a, b), kind));
        }
        if kind.is_bool() {
            return Err(self.refuse(expression, "is arithmetic on two bools; convert one with `int()`"));
        }
        let is_reciprocal =
            operator == Operator::Pow && kind == Kind::INT && b.value.constant_int().is_some_and(|n| n < 0);
        if kind.is_int() && (operator == Operator::Div || is_reciprocal) {
            kind.element = Element::Float64;
        }
        let [a, b] = [a, b].map(|number| self.widened(&number, kind));
        if kind.is_int() {
            return self.operate_on_integers(operator, a, b, expression);
        }
        let operator = match operator {
            Operator::Add => Binary::Add,
            Operator::Sub => Binary::Subtract,
            Operator::Mult => Binary::Multiply,
            Operator::Div => Binary::Divide,
            Operator::FloorDiv => Binary::FloorDiv,
            Operator::Mod => Binary::Mod,
            _ => return Ok(Number::new(self.out.math(MathFunction::PowF, &[a.value, b.value]), kind)),
        };
        let [a, b] = [a, b].map(|number| Scalar::new(number.value, kind.element));
        Ok(Number::new(self.out.operate(operator, a, b).value, kind))
    }

    pub fn absolute(&mut self, number: Number, expression: &Expression) -> Number {
        if number.kind.is_float() {
            return Number::new(self.out.unary(Arith::AbsF, number.value), number.kind);
        }
        if number.kind.is_bool() {
            return if number.kind.is_python { self.widened(&number, Kind::INT) } else { number };
        }
        let zero = self.integer(0);
        let negative = self.add(-1, &zero, &number, number.kind, expression);
        let size = self.extreme(true, &number, &negative);
        Number { bounds: self.prover.both(&size.bounds, &Bounds::exactly(0).only(LOW)), ..size }
    }

    /// Returns Python's `max` or `min`, which is `a` unless `b` is greater or less. So only a NaN in `a` is kept.
    pub fn extreme(&mut self, is_max: bool, a: &Number, b: &Number) -> Number {
        let kind = a.kind.join(b.kind);
        let [x, y] = [a, b].map(|number| self.widened(number, kind));
        let (raised, mut bounds) = (if is_max { LOW } else { HIGH }, self.prover.either(&x.bounds, &y.bounds));
        bounds.sides[raised] = self.prover.stronger(&x.bounds.sides[raised], &y.bounds.sides[raised]);
        if kind.is_int() {
            let value = self.out.binary(if is_max { Arith::MaxSI } else { Arith::MinSI }, x.value, y.value);
            return Number { value, kind, bounds };
        }
        if a.kind.is_float() {
            let not_nan = x.bounds.sides.iter().flatten().next();
            bounds.sides[raised] =
                bounds.sides[raised].take().zip(not_nan).map(|(bound, proof)| bound.also_given(proof));
        }
        let takes_b = self.compare(if is_max { Relation::Gt } else { Relation::Lt }, b, a).value;
        Number { value: self.out.select(takes_b, y.value, x.value), kind, bounds }
    }
}
