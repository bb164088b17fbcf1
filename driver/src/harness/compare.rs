//! How far a result is from what was expected, and where.

use stencil_runtime::{Axis, Field, Scalar};

use super::{BindError, Result};
use crate::elements;

/// A value passes if `|actual - expected| <= absolute + relative * |expected|`. If both are zero, as by default, it
/// must have the same bits. A NaN always matches a NaN, whatever their payloads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    /// The error allowed of any value.
    pub absolute: f64,
    /// The further error allowed, as a share of the expected value.
    pub relative: f64,
}

/// How two fields differ.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The number of values compared.
    pub values: u64,
    /// How many of them have other bits.
    pub differing: u64,
    /// How many of them are outside the tolerance.
    pub failing: u64,
    /// The largest absolute error; `None` if no value differs.
    pub absolute: Option<Deviation>,
    /// The largest error over the size of the expected value; `None` if no value differs.
    pub relative: Option<Deviation>,
}

/// One value that differs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Deviation {
    /// By how much; infinite if only one of the two is a NaN.
    pub error: f64,
    /// Where, per axis.
    pub position: Vec<i64>,
    /// The value found.
    pub actual: Scalar,
    /// The value expected.
    pub expected: Scalar,
}

/// Compares fields of one type over the same positions, in any layouts.
pub fn compare(actual: &Field, expected: &Field, tolerance: Tolerance) -> Result<Comparison> {
    let [found, wanted] =
        [actual, expected].map(|field| (field.dtype(), Vec::from_iter(field.axes().iter().map(Axis::range))));
    if found != wanted {
        let message = format!("cannot compare {} over {:?} with {} over {:?}", found.0, found.1, wanted.0, wanted.1);
        return Err(BindError::Setup(message));
    }
    let axes = actual.axes();
    let mut comparison = Comparison { values: actual.len() as u64, ..Comparison::default() };
    if axes == expected.axes() && actual.as_bytes() == expected.as_bytes() {
        return Ok(comparison);
    }
    for (index, (actual, expected)) in (0..).zip(elements::values(actual).zip(elements::values(expected))) {
        let Some(error) = distance(actual, expected) else { continue };
        let size = expected.to_f64().abs();
        let within = error.is_finite() && error <= tolerance.absolute + tolerance.relative * size;
        comparison.differing += 1;
        comparison.failing += u64::from(tolerance == Tolerance::default() || !within);
        let relative = if error == 0.0 || error.is_infinite() { error } else { error / size };
        for (worst, error) in [(&mut comparison.absolute, error), (&mut comparison.relative, relative)] {
            if worst.as_ref().is_none_or(|worst| error > worst.error) {
                *worst = Some(Deviation { error, position: elements::position(axes, index), actual, expected });
            }
        }
    }
    Ok(comparison)
}

/// `None` for the same bits, or two NaNs.
fn distance(actual: Scalar, expected: Scalar) -> Option<f64> {
    let (a, b) = (actual.to_f64(), expected.to_f64());
    if actual.to_bits() == expected.to_bits() || a.is_nan() && b.is_nan() {
        return None;
    }
    Some(match actual.to_i64().zip(expected.to_i64()) {
        Some((a, b)) => a.abs_diff(b) as f64,
        None if a.is_nan() || b.is_nan() => f64::INFINITY,
        None => (a - b).abs(),
    })
}
