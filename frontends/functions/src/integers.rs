//! Arithmetic on integers. Python's have no limit and NumPy's wrap with a warning, so here an overflow is an error.

use stencil_dialects::prelude::*;
use stencil_frontend::{Binary, Element, Scalar};

use crate::bounds::{Bounds, HIGH, LOW};
use crate::importer::Importer;
use crate::syntax::{Expression, Operator};
use crate::value::{Kind, Number};

/// The largest constant that may be added to a moderate integer without a check. It would take 2^52 such steps to
/// overflow, which is weeks of one column's time.
const SMALL_STEP: i64 = 1 << 10;
/// The size from which a product counts as an overflow. It is just below 2^63, as the product is estimated in floats.
const PRODUCT_LIMIT: f64 = 9.223e18;
const TWO_TO_63: f64 = -(i64::MIN as f64);

impl Importer<'_> {
    fn require_no_overflow(&mut self, holds: Value, kind: Kind, expression: &Expression) {
        self.require(holds, &format!("`{}` overflows {}", expression.text, kind.element));
    }

    /// Checks that an integer lies within the limits of its type.
    pub fn fit(&mut self, number: Number, expression: &Expression) -> Number {
        let Some(limits) = number.kind.limits() else { return number };
        if self.prover.proves_within(&number.bounds, limits.map(Some), self.out.loc) {
            return number;
        }
        let [low, high] = limits.map(|limit| self.out.index(limit));
        let (above, below) =
            (self.out.cmpi(IntPredicate::Sge, number.value, low), self.out.cmpi(IntPredicate::Sle, number.value, high));
        let fits = self.out.binary(Arith::AndI, above, below);
        self.require_no_overflow(fits, number.kind, expression);
        Number { bounds: self.prover.both(&number.bounds, &Bounds::between(limits[0], limits[1])), ..number }
    }

    /// Returns whether an exact result with these bounds is far within 64 bits, and marks it as moderate if so.
    fn is_bounded(&mut self, bounds: &mut Bounds) -> bool {
        bounds.is_moderate = self.prover.proves_within(bounds, [None; 2], self.out.loc);
        bounds.is_moderate
    }

    /// Rounds a float towards zero, as `int` does.
    pub fn truncate(&mut self, number: Number, expression: &Expression) -> Number {
        let Number { value, mut bounds, .. } = number;
        // Most processors can convert only to 32 bits in vectors.
        let is_narrow = self.prover.proves_within(&bounds, [i32::MIN, i32::MAX].map(|n| Some(n.into())), self.out.loc);
        if !self.is_bounded(&mut bounds) {
            let (size, limit) = (self.out.unary(Arith::AbsF, value), self.out.float(value.ty(), TWO_TO_63));
            let fits = self.out.cmpf(FloatPredicate::Olt, size, limit);
            self.require(
                fits,
                &format!("`{}` makes an integer of NaN, infinity or a number beyond 2^63", expression.text),
            );
        }
        let whole = self.out.cast(Arith::FPToSI, value, self.out.ctx().int(if is_narrow { 32 } else { 64 }));
        Number { bounds, ..self.loaded(whole, Kind::INT) }
    }

    /// Returns `a + b` if `sign` is 1, and `a - b` if it is -1.
    pub fn add(&mut self, sign: i64, a: &Number, b: &Number, kind: Kind, expression: &Expression) -> Number {
        let value = self.out.binary(if sign > 0 { Arith::AddI } else { Arith::SubI }, a.value, b.value);
        let mut bounds = a.bounds.plus(sign, &b.bounds);
        let is_small = |one: &Number| one.value.constant_int().is_some_and(|n| (-SMALL_STEP..=SMALL_STEP).contains(&n));
        bounds.is_moderate = a.bounds.is_moderate && b.bounds.is_moderate && (is_small(a) || is_small(b));
        if !bounds.is_moderate && !self.is_bounded(&mut bounds) {
            // Without an overflow, the result is less than `a` just if the step is downwards.
            let zero = self.out.index(0);
            let is_down = self.out.cmpi(if sign > 0 { IntPredicate::Slt } else { IntPredicate::Sgt }, b.value, zero);
            let is_not_less = self.out.cmpi(IntPredicate::Sge, value, a.value);
            let fits = self.out.binary(Arith::XOrI, is_down, is_not_less);
            self.require_no_overflow(fits, kind, expression);
        }
        self.fit(Number { value, kind, bounds }, expression)
    }

    fn multiply(&mut self, a: &Number, b: &Number, expression: &Expression) -> Number {
        let mut bounds = match (a.value.constant_int(), b.value.constant_int()) {
            (Some(times), _) => Bounds::exactly(0).plus(times, &b.bounds),
            (_, Some(times)) => Bounds::exactly(0).plus(times, &a.bounds),
            _ => Bounds::default(),
        };
        if !self.is_bounded(&mut bounds) {
            let [x, y] = [a, b].map(|factor| self.widen(factor.value, factor.kind, Kind::FLOAT));
            let estimate = self.out.binary(Arith::MulF, x, y);
            let (size, limit) = (self.out.unary(Arith::AbsF, estimate), self.out.float(x.ty(), PRODUCT_LIMIT));
            let fits = self.out.cmpf(FloatPredicate::Olt, size, limit);
            self.require_no_overflow(fits, a.kind, expression);
        }
        let value = self.out.binary(Arith::MulI, a.value, b.value);
        self.fit(Number { value, kind: a.kind, bounds }, expression)
    }

    /// Returns `a // b` or `a % b`.
    fn divide(&mut self, operator: Binary, a: &Number, b: &Number, expression: &Expression) -> Number {
        let (loc, zero) = (self.out.loc, Bounds::exactly(0));
        let is_positive = self.prover.proves_at_least(&b.bounds, 1, loc);
        if !is_positive {
            let [nothing, minus_one, least] = [0, -1, i64::MIN].map(|number| self.out.index(number));
            let is_not_zero = self.out.cmpi(IntPredicate::Ne, b.value, nothing);
            self.require(is_not_zero, &format!("`{}` divides an integer by zero", expression.text));
            if operator == Binary::FloorDiv && !a.bounds.is_moderate {
                let [x, y] = [(a, least), (b, minus_one)].map(|(n, bad)| self.out.cmpi(IntPredicate::Ne, n.value, bad));
                let fits = self.out.binary(Arith::OrI, x, y);
                self.require_no_overflow(fits, a.kind, expression);
            }
        }
        let wide = self.out.ctx().int(64);
        let [x, y] = [a, b].map(|one| Scalar::new(self.out.cast(Arith::IndexCast, one.value, wide), Element::Int64));
        let result = self.out.operate(operator, x, y).value;
        let Number { value, kind, .. } = self.loaded(result, a.kind);
        let bounds = match value.constant_int() {
            Some(known) => Bounds::exactly(known),
            None if !is_positive => Bounds::default(),
            None if operator == Binary::FloorDiv => self.prover.either(&a.bounds, &zero),
            None => Bounds {
                sides: [zero.sides[LOW].clone(), b.bounds.shifted(-1).sides[HIGH].clone()],
                is_moderate: b.bounds.is_moderate,
            },
        };
        self.fit(Number { value, kind, bounds }, expression)
    }

    fn power(&mut self, base: &Number, exponent: u64, expression: &Expression) -> Number {
        if exponent < 2 {
            return if exponent == 0 { Number { kind: base.kind, ..self.integer(1) } } else { base.clone() };
        }
        let root = self.power(base, exponent / 2, expression);
        let square = self.multiply(&root, &root, expression);
        if exponent.is_multiple_of(2) { square } else { self.multiply(&square, base, expression) }
    }

    /// Applies an arithmetic operator to two integers of one type.
    pub fn operate_on_integers(
        &mut self,
        operator: Operator,
        a: Number,
        b: Number,
        source: &Expression,
    ) -> Result<Number> {
        Ok(match operator {
            Operator::Add => self.add(1, &a, &b, a.kind, source),
            Operator::Sub => self.add(-1, &a, &b, a.kind, source),
            Operator::Mult => self.multiply(&a, &b, source),
            Operator::FloorDiv => self.divide(Binary::FloorDiv, &a, &b, source),
            Operator::Mod => self.divide(Binary::Mod, &a, &b, source),
            _ => match b.value.constant_int().map(u64::try_from) {
                Some(Ok(exponent)) => self.power(&a, exponent, source),
                _ => {
                    let problem = "needs a constant exponent of 0 or more; make the base a float, as in `2.0 ** n`";
                    return Err(self.refuse(source, problem));
                }
            },
        })
    }
}
