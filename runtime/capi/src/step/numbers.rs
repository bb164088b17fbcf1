//! A phase's arithmetic, with the results that Python gives.

use stencil_runtime::step::{Number, Operation};
use stencil_runtime::{Arg, DType, Scalar};

use crate::status::{Failure, Result};

#[derive(Clone, Copy)]
enum Value {
    Known(Scalar),
    /// The number depends on a reduction that has not run yet.
    Waiting,
    /// Python would raise an exception at the number with this index, which this one is or depends on.
    Undefined(usize),
}

pub struct Numbers<'a> {
    operations: &'a [Number],
    values: Vec<Value>,
}

impl<'a> Numbers<'a> {
    /// Computes all numbers that depend only on the variables.
    pub fn new(operations: &'a [Number], variables: &[Arg]) -> Self {
        let leaf = |(index, number): (usize, &Number)| {
            let value = match (number.operation, number.dtype) {
                (Operation::Constant(bits), dtype) => Some(Scalar::from_bits(dtype, bits)),
                (Operation::Variable(variable), dtype) => match variables[variable] {
                    Arg::Scalar(value) => cast(value, dtype),
                    _ => None,
                },
                (Operation::Extent(variable, axis), _) => match &variables[variable] {
                    Arg::Field(view) => Some(Scalar::I64(view.axes()[axis].extent() as i64)),
                    Arg::Table(table) => Some(Scalar::I64([table.rows(), table.width()][axis] as i64)),
                    _ => None,
                },
                (Operation::Start(variable, axis), _) => match &variables[variable] {
                    Arg::Field(view) => Some(Scalar::I64(view.axes()[axis].start)),
                    _ => None,
                },
                _ => return Value::Waiting,
            };
            value.map_or(Value::Undefined(index), Value::Known)
        };
        let mut numbers = Self { operations, values: operations.iter().enumerate().map(leaf).collect() };
        numbers.advance(|_| None);
        numbers
    }

    /// Computes the numbers whose inputs are known, given the results of the reductions that have run.
    pub fn advance(&mut self, reduced: impl Fn(usize) -> Option<Scalar>) {
        for (index, Number { operation, dtype, inputs, .. }) in self.operations.iter().enumerate() {
            let result = |result: Option<Scalar>| result.map_or(Value::Undefined(index), Value::Known);
            let input = |number: usize| inputs.get(number).or(inputs.first()).map(|&input| self.values[input]);
            self.values[index] = match (self.values[index], operation, input(0), input(1)) {
                (Value::Waiting, &Operation::Reduced(number), ..) => {
                    reduced(number).map_or(Value::Waiting, Value::Known)
                }
                (Value::Waiting, _, Some(Value::Known(a)), Some(Value::Known(b))) => {
                    result(apply(*operation, *dtype, a, b))
                }
                (Value::Waiting, _, Some(bad @ Value::Undefined(_)), _)
                | (Value::Waiting, _, _, Some(bad @ Value::Undefined(_))) => bad,
                (value, ..) => value,
            };
        }
    }

    /// Returns a number, or `None` if it depends on a reduction whose result has not been given yet.
    pub fn get(&self, index: usize) -> Result<Option<Scalar>> {
        match self.values[index] {
            Value::Known(value) => Ok(Some(value)),
            Value::Waiting => Ok(None),
            Value::Undefined(cause) => Err(Failure::refusal(format!(
                "{}: this divides by zero, overflows or has no result",
                self.operations[cause].place
            ))),
        }
    }

    /// Fails if any number so far is undefined.
    pub fn check(&self) -> Result<()> {
        (0..self.values.len()).try_for_each(|index| self.get(index).map(drop))
    }
}

/// Converts a number as Python's `bool`, `int` and `float` do. Returns `None` if it does not fit.
pub fn cast(value: Scalar, dtype: DType) -> Option<Scalar> {
    const INTEGER_LIMIT: f64 = (1u64 << 63) as f64;
    let real = value.to_f64();
    let integer = || value.to_i64().or((-INTEGER_LIMIT..INTEGER_LIMIT).contains(&real).then_some(real as i64));
    Some(match dtype {
        DType::Bool => Scalar::Bool(real != 0.0),
        DType::I8 => Scalar::I8(integer()?.try_into().ok()?),
        DType::I16 => Scalar::I16(integer()?.try_into().ok()?),
        DType::I32 => Scalar::I32(integer()?.try_into().ok()?),
        DType::I64 => Scalar::I64(integer()?),
        DType::F32 => Scalar::F32(real as f32),
        DType::F64 => Scalar::F64(real),
    })
}

/// Applies an operation. One with a single input is given it twice.
fn apply(operation: Operation, dtype: DType, a: Scalar, b: Scalar) -> Option<Scalar> {
    use Operation::*;
    use std::cmp::Ordering;
    let order = a.to_i64().zip(b.to_i64()).map_or(a.to_f64().partial_cmp(&b.to_f64()), |(a, b)| Some(a.cmp(&b)));
    let is = |wanted: fn(Ordering) -> bool| Some(Scalar::Bool(order.is_some_and(wanted)));
    match operation {
        Cast => cast(a, dtype),
        Not => Some(Scalar::Bool(a.to_f64() == 0.0)),
        Less => is(Ordering::is_lt),
        LessOrEqual => is(Ordering::is_le),
        Greater => is(Ordering::is_gt),
        GreaterOrEqual => is(Ordering::is_ge),
        Equal => is(Ordering::is_eq),
        Unequal => Some(Scalar::Bool(order != Some(Ordering::Equal))),
        Same => Some(Scalar::Bool(a.to_bits() == b.to_bits() || a.to_f64().is_nan() && b.to_f64().is_nan())),
        FirstLeast => Some(if order == Some(Ordering::Greater) { b } else { a }),
        FirstGreatest => Some(if order == Some(Ordering::Less) { b } else { a }),
        Minimum => Some(if order == Some(Ordering::Less) || a.to_f64().is_nan() { a } else { b }),
        Maximum => Some(if order == Some(Ordering::Greater) || a.to_f64().is_nan() { a } else { b }),
        _ if dtype.is_float() => {
            let result = match (a, b, operation) {
                (Scalar::F32(a), Scalar::F32(b), Power) => Scalar::F32(a.powf(b)),
                // For the other operations on `f32`, rounding a result in double precision gives the same bits.
                _ => cast(Scalar::F64(on_reals(operation, a.to_f64(), b.to_f64())?), dtype)?,
            };
            let has_failed = !result.to_f64().is_finite() && a.to_f64().is_finite() && b.to_f64().is_finite();
            (!has_failed).then_some(result)
        }
        _ => on_integers(operation, a.to_i64()?, b.to_i64()?).map(Scalar::I64),
    }
}

fn on_reals(operation: Operation, a: f64, b: f64) -> Option<f64> {
    use Operation::*;
    // Python's remainder has the sign of the divisor.
    let (truncated, is_adjusted) = (a % b, a % b != 0.0 && (a % b < 0.0) != (b < 0.0));
    Some(match operation {
        Negate => -a,
        Absolute => a.abs(),
        Sqrt => a.sqrt(),
        Exp => a.exp(),
        Log => a.ln(),
        Sin => a.sin(),
        Cos => a.cos(),
        Tanh => a.tanh(),
        Round => a.round_ties_even(),
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        Power => a.powf(b),
        Modulo if is_adjusted => truncated + b,
        Modulo => truncated.copysign(b),
        FloorDivide => match (a - truncated) / b - f64::from(u8::from(is_adjusted)) {
            0.0 => 0f64.copysign(a / b),
            quotient => quotient.floor() + f64::from(u8::from(quotient - quotient.floor() > 0.5)),
        },
        _ => return None,
    })
}

fn on_integers(operation: Operation, a: i64, b: i64) -> Option<i64> {
    use Operation::*;
    let is_adjusted = || a.checked_rem(b).is_some_and(|rest| rest != 0 && (rest < 0) != (b < 0));
    match operation {
        Negate => a.checked_neg(),
        Absolute => a.checked_abs(),
        Add => a.checked_add(b),
        Subtract => a.checked_sub(b),
        Multiply => a.checked_mul(b),
        FloorDivide => Some(a.checked_div(b)? - i64::from(is_adjusted())),
        Modulo => Some(a.checked_rem(b)? + if is_adjusted() { b } else { 0 }),
        Power => a.checked_pow(b.try_into().ok()?),
        _ => None,
    }
}
