//! The arithmetic. Every op is defined for all its inputs.

use std::cmp::Ordering;

use stencil_dialects::prelude::*;

use super::Word;

/// Takes up to three operands, and ignores the rest.
pub type Function = Box<dyn Fn([Word; 3]) -> Word>;

/// An integer type, by its number of bits.
#[derive(Clone, Copy)]
pub struct Int(pub u32);

impl Int {
    pub fn signed(self, word: Word) -> i64 {
        ((word << (64 - self.0)) as i64) >> (64 - self.0)
    }

    pub fn wrap(self, number: i128) -> Word {
        number as Word & (Word::MAX >> (64 - self.0))
    }
}

/// A float type. Values are held as `f64`, whose sums, products, quotients and roots round to the right `f32`.
#[derive(Clone, Copy)]
pub struct Float {
    single: bool,
}

impl Float {
    pub fn of(ty: Type) -> Self {
        Self { single: ty.bits() == 32 }
    }

    pub fn value(self, word: Word) -> f64 {
        if self.single { f32::from_bits(word as u32).into() } else { f64::from_bits(word) }
    }

    pub fn round(self, number: f64) -> Word {
        if self.single { (number as f32).to_bits().into() } else { number.to_bits() }
    }

    pub fn round_integer(self, number: i128) -> Word {
        if self.single { (number as f32).to_bits().into() } else { (number as f64).to_bits() }
    }
}

/// What an `arith`, `math` or `stencil.math` op computes; none for any other op.
pub fn function(op: Op) -> Option<Function> {
    let [to] = *op.result_types() else { return None };
    let from = op.operands().first().map_or(to, |operand| operand.ty());
    let name = match op.name().split_once('.')? {
        ("stencil", "math") => ops::Math(op).function(),
        ("arith" | "math", name) => name,
        _ => return None,
    };
    let (int, float) = (Int(from.bits()), Float::of(from));
    let (to_int, to_float) = (Int(to.bits()), Float::of(to));
    let saturating = |least: i128, greatest: i128| -> Function {
        Box::new(move |[a, ..]| to_int.wrap((float.value(a) as i128).clamp(least, greatest)))
    };
    let test = |holds: fn(f64) -> bool| -> Function { Box::new(move |[a, ..]| holds(float.value(a)).into()) };
    Some(match name {
        "constant" => {
            let value = op.attr("value")?;
            let word = value.as_float().map(|x| float.round(x)).or(value.as_int().map(|n| int.wrap(n.into())))?;
            Box::new(move |_| word)
        }
        "select" => Box::new(|[condition, a, b]| if condition != 0 { a } else { b }),
        "cmpi" => compare_ints(IntPredicate::of(op)?, int),
        "cmpf" => compare_floats(FloatPredicate::of(op)?, float),
        "extsi" | "index_cast" => Box::new(move |[a, ..]| to_int.wrap(int.signed(a).into())),
        "extui" | "index_castui" | "trunci" | "bitcast" => Box::new(move |[a, ..]| to_int.wrap(a.into())),
        "extf" | "truncf" => Box::new(move |[a, ..]| to_float.round(float.value(a))),
        "sitofp" => Box::new(move |[a, ..]| to_float.round_integer(int.signed(a).into())),
        "uitofp" => Box::new(move |[a, ..]| to_float.round_integer(a.into())),
        "fptosi" => saturating(-1 << (to.bits() - 1), (1 << (to.bits() - 1)) - 1),
        "fptoui" => saturating(0, (1 << to.bits()) - 1),
        "isnan" => test(f64::is_nan),
        "isinf" => test(f64::is_infinite),
        "isfinite" => test(f64::is_finite),
        "fpowi" => {
            let (exponent, power) = (Int(op.operand(1).ty().bits()), on_floats("powf", float)?);
            Box::new(move |[a, n, _]| power([a, float.round_integer(exponent.signed(n).into()), 0]))
        }
        _ if from.is_float() => on_floats(name, float)?,
        _ => on_ints(name, int)?,
    })
}

/// Computes without overflow, then keeps the low bits.
fn on_ints(name: &str, int: Int) -> Option<Function> {
    let signed = |work: fn(i128, i128) -> i128| -> Function {
        Box::new(move |[a, b, _]| int.wrap(work(int.signed(a).into(), int.signed(b).into())))
    };
    let unsigned =
        |work: fn(i128, i128) -> i128| -> Function { Box::new(move |[a, b, _]| int.wrap(work(a.into(), b.into()))) };
    let amount = move |word: Word| word % Word::from(int.0);
    Some(match name {
        "addi" => signed(|a, b| a + b),
        "subi" => signed(|a, b| a - b),
        "muli" => signed(|a, b| a * b),
        "divsi" => signed(|a, b| a.checked_div(b).unwrap_or(0)),
        "divui" => unsigned(|a, b| a.checked_div(b).unwrap_or(0)),
        "remsi" => signed(|a, b| a.checked_rem(b).unwrap_or(0)),
        "remui" => unsigned(|a, b| a.checked_rem(b).unwrap_or(0)),
        "floordivsi" => signed(floor_divide),
        "ceildivsi" => signed(|a, b| -floor_divide(-a, b)),
        "ceildivui" => unsigned(|a, b| -floor_divide(-a, b)),
        "minsi" => signed(i128::min),
        "maxsi" => signed(i128::max),
        "minui" => unsigned(i128::min),
        "maxui" => unsigned(i128::max),
        "andi" => unsigned(|a, b| a & b),
        "ori" => unsigned(|a, b| a | b),
        "xori" => unsigned(|a, b| a ^ b),
        "absi" => signed(|a, _| a.abs()),
        "ipowi" => signed(integer_power),
        "shli" => Box::new(move |[a, b, _]| int.wrap((a << amount(b)).into())),
        "shrsi" => Box::new(move |[a, b, _]| int.wrap((int.signed(a) >> amount(b)).into())),
        "shrui" => Box::new(move |[a, b, _]| a >> amount(b)),
        _ => return None,
    })
}

fn floor_divide(a: i128, b: i128) -> i128 {
    (a * b.signum()).checked_div_euclid(b.abs()).unwrap_or(0)
}

/// A negative power is a quotient, truncated.
fn integer_power(base: i128, exponent: i128) -> i128 {
    match exponent {
        0 => 1,
        ..0 if base.abs() == 1 => integer_power(base, -exponent),
        ..0 => 0,
        _ => {
            integer_power(base.wrapping_mul(base), exponent / 2).wrapping_mul(if exponent % 2 == 1 { base } else { 1 })
        }
    }
}

fn on_floats(name: &str, float: Float) -> Option<Function> {
    let double = |work: fn([f64; 2]) -> f64| -> Function {
        Box::new(move |[a, b, _]| float.round(work([float.value(a), float.value(b)])))
    };
    let single = |work: fn([f32; 3]) -> f32| -> Function {
        Box::new(move |words| work(words.map(|word| f32::from_bits(word as u32))).to_bits().into())
    };
    Some(match name {
        "addf" => double(|[a, b]| a + b),
        "subf" => double(|[a, b]| a - b),
        "mulf" => double(|[a, b]| a * b),
        "divf" => double(|[a, b]| a / b),
        "negf" => double(|[a, _]| -a),
        "maximumf" => double(|[a, b]| maximum(a, b)),
        "minimumf" => double(|[a, b]| -maximum(-a, -b)),
        "maxnumf" => double(|[a, b]| maximum_number(a, b)),
        "minnumf" => double(|[a, b]| -maximum_number(-a, -b)),
        "absf" => double(|[a, _]| a.abs()),
        "copysign" => double(|[a, b]| a.copysign(b)),
        "sqrt" => double(|[a, _]| a.sqrt()),
        "rsqrt" if float.single => single(|[a, ..]| 1.0 / a.sqrt()),
        "rsqrt" => double(|[a, _]| 1.0 / a.sqrt()),
        "floor" => double(|[a, _]| a.floor()),
        "ceil" => double(|[a, _]| a.ceil()),
        "trunc" => double(|[a, _]| a.trunc()),
        "round" => double(|[a, _]| a.round()),
        "roundeven" => double(|[a, _]| a.round_ties_even()),
        "fma" if float.single => single(|[a, b, c]| a.mul_add(b, c)),
        "fma" => Box::new(move |[a, b, c]| float.value(a).mul_add(float.value(b), float.value(c)).to_bits()),
        "exp" if float.single => single(|[a, ..]| stencil_passes::exp(a)),
        "exp" => double(|[a, _]| stencil_passes::exp(a)),
        "log" if float.single => single(|[a, ..]| stencil_passes::log(a)),
        "log" => double(|[a, _]| stencil_passes::log(a)),
        "powf" if float.single => single(|[a, b, _]| stencil_passes::pow(a, b)),
        "powf" => double(|[a, b]| stencil_passes::pow(a, b)),
        "remf" => return on_floats("fmod", float),
        _ => double(stencil_runtime::math::function(name)?),
    })
}

fn maximum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::max_by(a, b, f64::total_cmp) }
}

fn maximum_number(a: f64, b: f64) -> f64 {
    maximum(if a.is_nan() { b } else { a }, if b.is_nan() { a } else { b })
}

fn compare_ints(predicate: IntPredicate, int: Int) -> Function {
    use IntPredicate::*;
    Box::new(move |[a, b, _]| {
        Word::from(match predicate {
            Eq => a == b,
            Ne => a != b,
            Slt => int.signed(a) < int.signed(b),
            Sle => int.signed(a) <= int.signed(b),
            Sgt => int.signed(a) > int.signed(b),
            Sge => int.signed(a) >= int.signed(b),
            Ult => a < b,
            Ule => a <= b,
            Ugt => a > b,
            Uge => a >= b,
        })
    })
}

fn compare_floats(predicate: FloatPredicate, float: Float) -> Function {
    use FloatPredicate::*;
    Box::new(move |[a, b, _]| {
        Word::from(match float.value(a).partial_cmp(&float.value(b)) {
            Some(Ordering::Less) => matches!(predicate, Olt | Ole | One | Ord | Ult | Ule | Une | True),
            Some(Ordering::Equal) => matches!(predicate, Oeq | Ole | Oge | Ord | Ueq | Ule | Uge | True),
            Some(Ordering::Greater) => matches!(predicate, Ogt | Oge | One | Ord | Ugt | Uge | Une | True),
            None => matches!(predicate, Ueq | Ugt | Uge | Ult | Ule | Une | Uno | True),
        })
    })
}
