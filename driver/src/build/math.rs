//! The maths functions, under the names that Rust's floats give them.

use stencil_dialects::ops;

use super::session::Id;
use super::{Expr, Float, Number};

impl<T: Number> Expr<T> {
    /// The lesser of the two. Unlike Rust's, it is NaN if either is, and -0 is less than +0.
    #[track_caller]
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.binary(["arith.minsi", "arith.minimumf"], other.into())
    }

    /// The greater of the two. Unlike Rust's, it is NaN if either is, and -0 is less than +0.
    #[track_caller]
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.binary(["arith.maxsi", "arith.maximumf"], other.into())
    }

    /// The absolute value.
    #[track_caller]
    pub fn abs(self) -> Self {
        Self::compute([self.0], |b, x| b.unary(if x[0].ty().is_float() { "math.absf" } else { "math.absi" }, x[0]))
    }
}

macro_rules! functions {
    ($($method:ident($($other:ident),*) = $name:literal, $doc:literal;)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $method(self, $($other: impl Into<Self>),*) -> Self {
            Self::function($name, [self.0, $($other.into().0),*])
        }
    )*};
}

macro_rules! tests {
    ($($method:ident = $name:literal, $doc:literal;)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $method(self) -> Expr<bool> {
            Expr::compute([self.0], |b, x| b.value($name, x, b.ctx().bool(), &[]))
        }
    )*};
}

/// The functions down to `powf` give the same bits on every target. On a GPU the others need NVIDIA's libdevice, and
/// their last bits may differ.
impl<T: Float> Expr<T> {
    functions! {
        sqrt() = "sqrt", "The square root.";
        mul_add(factor, addend) = "fma", "`self * factor + addend`, rounded once.";
        copysign(sign) = "copysign", "This magnitude with that sign.";
        floor() = "floor", "Rounds down.";
        ceil() = "ceil", "Rounds up.";
        trunc() = "trunc", "Rounds towards zero.";
        round() = "round", "Rounds to the nearest integer, and halves away from zero.";
        round_ties_even() = "roundeven", "Rounds to the nearest integer, and halves to an even one.";
        exp() = "exp", "The exponential.";
        ln() = "log", "The natural logarithm.";
        powf(exponent) = "powf", "The power. With an exponent of 1, 2, 3 or 4 it is a product, and with 0.5 a root.";
        exp2() = "exp2", "2 to this power.";
        exp_m1() = "expm1", "`exp(self) - 1`, also near 0.";
        log2() = "log2", "The logarithm to base 2.";
        log10() = "log10", "The logarithm to base 10.";
        ln_1p() = "log1p", "`ln(1 + self)`, also near 0.";
        cbrt() = "cbrt", "The cube root.";
        erf() = "erf", "The error function.";
        erfc() = "erfc", "The complementary error function.";
        gamma() = "gamma", "The gamma function.";
        sin() = "sin", "The sine.";
        cos() = "cos", "The cosine.";
        tan() = "tan", "The tangent.";
        asin() = "asin", "The inverse sine.";
        acos() = "acos", "The inverse cosine.";
        atan() = "atan", "The inverse tangent.";
        atan2(x) = "atan2", "The angle of the point (`x`, `self`).";
        sinh() = "sinh", "The hyperbolic sine.";
        cosh() = "cosh", "The hyperbolic cosine.";
        tanh() = "tanh", "The hyperbolic tangent.";
        asinh() = "asinh", "The inverse hyperbolic sine.";
        acosh() = "acosh", "The inverse hyperbolic cosine.";
        atanh() = "atanh", "The inverse hyperbolic tangent.";
    }

    tests! {
        is_nan = "math.isnan", "Whether it is NaN.";
        is_infinite = "math.isinf", "Whether it is plus or minus infinity.";
        is_finite = "math.isfinite", "Whether it is neither infinite nor NaN.";
    }

    #[track_caller]
    fn function<const N: usize>(name: &str, operands: [Id; N]) -> Self {
        Self::compute(operands, |b, x| match ops::Math::arity(name) {
            Some(_) => b.value(ops::Math::NAME, x, x[0].ty(), &[("function", b.ctx().string_attr(name))]),
            None => b.value(&format!("math.{name}"), x, x[0].ty(), &[]),
        })
    }
}
