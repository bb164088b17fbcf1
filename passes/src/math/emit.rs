//! The operations of [`Real`] as IR, on scalars or vectors.

use std::ops::{Add, Div, Mul, Neg, Sub};

use stencil_dialects::prelude::*;

use super::format::{DOUBLE, Format, SINGLE};
use super::real::Real;

/// A float value, and where ops on it go.
#[derive(Clone, Copy)]
pub struct Emitted {
    pub b: Builder,
    pub value: Value,
}

impl Emitted {
    fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    fn apply(self, name: &str, others: &[Self]) -> Self {
        let operands: Vec<_> = [self].iter().chain(others).map(|operand| operand.value).collect();
        self.with(self.b.value(name, &operands, self.value.ty(), &[]))
    }

    fn bits_type(self) -> Type {
        let ty = self.value.ty();
        ty.with_element(ty.ctx().int(ty.element().bits()))
    }

    fn bits(self) -> Value {
        self.b.cast("arith.bitcast", self.value, self.bits_type())
    }

    fn on_bits(self, name: &str, other: Value) -> Self {
        self.with(self.b.cast("arith.bitcast", self.b.binary(name, self.bits(), other), self.value.ty()))
    }

    fn choose(self, predicate: FloatPredicate, other: Self, then: Self, otherwise: Self) -> Self {
        self.with(self.b.select(self.b.cmpf(predicate, self.value, other.value), then.value, otherwise.value))
    }
}

macro_rules! operators {
    ($($operator:ident, $method:ident, $name:literal;)*) => {$(
        impl $operator for Emitted {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.apply($name, &[other])
            }
        }
    )*};
}

operators! {
    Add, add, "arith.addf";
    Sub, sub, "arith.subf";
    Mul, mul, "arith.mulf";
    Div, div, "arith.divf";
}

impl Neg for Emitted {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply("arith.negf", &[])
    }
}

impl Real for Emitted {
    fn format(self) -> &'static Format {
        if self.value.ty().element().bits() == 32 { &SINGLE } else { &DOUBLE }
    }

    fn number(self, value: f64) -> Self {
        self.with(self.b.float(self.value.ty(), value))
    }

    fn fma(self, factor: Self, addend: Self) -> Self {
        self.apply("math.fma", &[factor, addend])
    }

    fn abs(self) -> Self {
        self.apply("math.absf", &[])
    }

    fn copysign(self, sign: Self) -> Self {
        self.apply("math.copysign", &[sign])
    }

    fn floor(self) -> Self {
        self.apply("math.floor", &[])
    }

    fn sqrt(self) -> Self {
        self.apply("math.sqrt", &[])
    }

    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        self.choose(FloatPredicate::Olt, other, then, otherwise)
    }

    fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
        self.choose(FloatPredicate::Oeq, other, then, otherwise)
    }

    fn add_bits(self, other: Self) -> Self {
        self.on_bits("arith.addi", other.bits())
    }

    fn sub_bits(self, other: Self) -> Self {
        self.on_bits("arith.subi", other.bits())
    }

    fn shift_bits_left(self, count: u32) -> Self {
        self.on_bits("arith.shli", self.b.int(self.bits_type(), count.into()))
    }

    fn shift_bits_right(self, count: u32) -> Self {
        self.on_bits("arith.shrui", self.b.int(self.bits_type(), count.into()))
    }
}
