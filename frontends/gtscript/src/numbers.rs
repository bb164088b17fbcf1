//! GTScript's operators and native functions: their types, which are neither C's nor NumPy's, and their results.

use stencil_dialects::prelude::*;
use stencil_frontend::{Binary, Comparison, Element, Emitter, Scalar, Unary, constant_float};

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Identity,
    Unary(Unary),
    Binary(Binary),
    RoundAwayFromZero,
    Convert(Element),
}

impl Function {
    /// Returns the function that GT4Py calls `name`, if it takes `arity` operands.
    pub fn named(name: &str, arity: usize) -> Option<Self> {
        use MathFunction::*;
        let (exact, inexact) = (|op| Self::Unary(Unary::Exact(op)), |function| Self::Unary(Unary::Inexact(function)));
        let compare = |comparison| Self::Binary(Binary::Compare(comparison));
        Some(match (name, arity) {
            ("+", 1) => Self::Identity,
            ("-", 1) => Self::Unary(Unary::Neg),
            ("not", 1) => Self::Unary(Unary::Not),
            ("abs", 1) => Self::Unary(Unary::Abs),
            ("isnan", 1) => Self::Unary(Unary::IsNan),
            ("isinf", 1) => Self::Unary(Unary::IsInf),
            ("isfinite", 1) => Self::Unary(Unary::IsFinite),
            ("sqrt", 1) => exact(Arith::Sqrt),
            ("floor", 1) => exact(Arith::Floor),
            ("ceil", 1) => exact(Arith::Ceil),
            ("trunc", 1) => exact(Arith::Trunc),
            ("round", 1) => exact(Arith::RoundEven),
            ("round_away_from_zero", 1) => Self::RoundAwayFromZero,
            ("arcsin", 1) => inexact(Asin),
            ("arccos", 1) => inexact(Acos),
            ("arctan", 1) => inexact(Atan),
            ("arcsinh", 1) => inexact(Asinh),
            ("arccosh", 1) => inexact(Acosh),
            ("arctanh", 1) => inexact(Atanh),
            (
                "sin" | "cos" | "tan" | "sinh" | "cosh" | "tanh" | "exp" | "log" | "log10" | "gamma" | "cbrt" | "erf"
                | "erfc",
                1,
            ) => inexact(MathFunction::from_keyword(name).ok()?),
            (_, 1) => Self::Convert(Element::named(name)?),
            ("+", 2) => Self::Binary(Binary::Add),
            ("-", 2) => Self::Binary(Binary::Subtract),
            ("*", 2) => Self::Binary(Binary::Multiply),
            ("/", 2) => Self::Binary(Binary::Divide),
            ("mod", 2) => Self::Binary(Binary::Mod),
            ("pow", 2) => Self::Binary(Binary::Power),
            ("min", 2) => Self::Binary(Binary::Minimum),
            ("max", 2) => Self::Binary(Binary::Maximum),
            ("and", 2) => Self::Binary(Binary::And),
            ("or", 2) => Self::Binary(Binary::Or),
            ("==", 2) => compare(Comparison::Eq),
            ("!=", 2) => compare(Comparison::NotEq),
            ("<", 2) => compare(Comparison::Less),
            ("<=", 2) => compare(Comparison::LessEqual),
            (">", 2) => compare(Comparison::Greater),
            (">=", 2) => compare(Comparison::GreaterEqual),
            _ => return None,
        })
    }

    /// Returns why GT4Py refuses operands of which `widest` has the widest type, if it does.
    pub fn objection(self, widest: Element) -> Option<&'static str> {
        use Binary::*;
        match self {
            Self::Unary(Unary::Not) | Self::Binary(And | Or) => {
                (widest != Element::Bool).then_some("`not`, `and` and `or` take only booleans")
            }
            Self::Identity | Self::Unary(Unary::Neg) | Self::Binary(Add | Subtract | Multiply | Divide) => {
                (widest == Element::Bool).then_some("arithmetic needs a number, but has only booleans")
            }
            _ => None,
        }
    }

    /// Returns the type in which the function is computed, if `widest` is the widest type among its operands.
    ///
    /// GT4Py takes the narrowest type for which NumPy has the function, and counts `float32` as wider than `int64`.
    pub fn operand_type(self, widest: Element) -> Element {
        match self {
            Self::Unary(Unary::Exact(Arith::Floor | Arith::Ceil | Arith::Trunc)) => widest,
            Self::Unary(Unary::Exact(_) | Unary::Inexact(_))
            | Self::Binary(Binary::Divide)
            | Self::RoundAwayFromZero => widest.promote(Element::Float32),
            Self::Binary(Binary::Mod | Binary::Power) => widest.promote(Element::Int8),
            _ => widest,
        }
    }

    pub fn result_type(self, operands: Element) -> Element {
        match self {
            Self::Unary(Unary::IsNan | Unary::IsInf | Unary::IsFinite) | Self::Binary(Binary::Compare(_)) => {
                Element::Bool
            }
            Self::Convert(element) => element,
            _ => operands,
        }
    }

    /// Emits the function of operands that all have its [operand type](Self::operand_type).
    pub fn emit(self, out: &mut Emitter, operands: &[Scalar]) -> Scalar {
        let first = operands[0];
        match self {
            Self::Identity => first,
            Self::Convert(element) => out.convert(first, element),
            // Of these functions only `floor`, `ceil` and `trunc` keep an integer operand.
            Self::Unary(Unary::Exact(_)) if !first.element.is_float() => first,
            Self::Unary(operator) => out.operate_on(operator, first),
            Self::Binary(extreme @ (Binary::Minimum | Binary::Maximum)) if first.element.is_float() => {
                Scalar::new(float_extreme(out, extreme, first.value, operands[1].value), first.element)
            }
            Self::Binary(operator) => out.operate(operator, first, operands[1]),
            Self::RoundAwayFromZero => {
                let (size, half) = (out.unary(Arith::AbsF, first.value), out.float(first.value.ty(), 0.5));
                let raised = out.binary(Arith::AddF, size, half);
                let whole = out.unary(Arith::Floor, raised);
                Scalar::new(out.binary(Arith::CopySign, whole, first.value), first.element)
            }
        }
    }
}

/// Emits NumPy's `minimum` or `maximum`, which passes on a NaN. Unlike `arith.minimumf` it does not order the two
/// zeros, and so takes one instruction if an operand is a constant.
fn float_extreme(out: &mut Emitter, extreme: Binary, a: Value, b: Value) -> Value {
    let is_number = |value| constant_float(value).is_some_and(|number| !number.is_nan());
    let [a, b] = if is_number(b) { [b, a] } else { [a, b] };
    let wins = out.cmpf(if extreme == Binary::Minimum { FloatPredicate::Olt } else { FloatPredicate::Ogt }, a, b);
    let chosen = out.select(wins, a, b);
    if is_number(a) {
        return chosen;
    }
    let is_nan = out.cmpf(FloatPredicate::Uno, a, a);
    out.select(is_nan, a, chosen)
}
