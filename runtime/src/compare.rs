//! Compares a computed field with an expected one, and reports how much they differ and where.

use crate::{Axis, Error, FieldView, Memory, Result, Scalar};
use std::slice;

/// The error that a comparison allows. A value passes if `|actual - expected| <= absolute + relative * |expected|`. If
/// both are zero, as by default, it must have the same bits. A NaN always matches a NaN, whatever their payloads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    /// The error allowed of any value.
    pub absolute: f64,
    /// The further error allowed, as a fraction of the expected value's magnitude.
    pub relative: f64,
}

/// How two fields differ.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The number of values compared.
    pub values: u64,
    /// The number of values whose bits differ from the expected ones.
    pub differing: u64,
    /// The number of values that are outside the tolerance.
    pub failing: u64,
    /// The largest absolute error; `None` if no value differs.
    pub absolute: Option<Deviation>,
    /// The largest error relative to the expected value's magnitude; `None` if no value differs.
    pub relative: Option<Deviation>,
}

/// One value that differs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Deviation {
    /// The size of the error, which is infinite if only one of the two values is a NaN.
    pub error: f64,
    /// The value's position along each axis.
    pub position: Vec<i64>,
    /// The value found.
    pub actual: Scalar,
    /// The value expected.
    pub expected: Scalar,
}

/// Compares host fields of one type over the same positions, in any layouts. Among equal errors, the position that
/// comes first in C order is reported.
pub fn compare(actual: &FieldView<'_>, expected: &FieldView<'_>, tolerance: Tolerance) -> Result<Comparison> {
    let [found, wanted] =
        [actual, expected].map(|view| (view.dtype(), Vec::from_iter(view.axes().iter().map(Axis::range))));
    if found != wanted {
        let message = format!("cannot compare {} over {:?} with {} over {:?}", found.0, found.1, wanted.0, wanted.1);
        return Err(Error::Layout(message));
    }
    if actual.memory() == Memory::Device || expected.memory() == Memory::Device {
        return Err(Error::Layout("cannot compare fields in device memory".to_owned()));
    }
    let axes = actual.axes();
    let mut comparison = Comparison { values: axes.iter().map(Axis::extent).product(), ..Comparison::default() };
    let is_alike = axes == expected.axes() && actual.blocks() == expected.blocks();
    if is_alike && dense_bytes(actual).is_some_and(|bytes| Some(bytes) == dense_bytes(expected)) {
        return Ok(comparison);
    }
    let mut inner_first = Vec::from_iter(0..axes.len());
    inner_first.sort_by_key(|&axis| axes[axis].stride.unsigned_abs());
    let mut position = Vec::from_iter(axes.iter().map(|axis| axis.start));
    for _ in 0..comparison.values {
        if let Some((actual, expected)) = actual.get(&position).zip(expected.get(&position)) {
            comparison.add(&position, actual, expected, tolerance);
        }
        for &axis in &inner_first {
            position[axis] += 1;
            if position[axis] < axes[axis].end {
                break;
            }
            position[axis] = axes[axis].start;
        }
    }
    Ok(comparison)
}

impl Comparison {
    #[inline]
    fn add(&mut self, position: &[i64], actual: Scalar, expected: Scalar, tolerance: Tolerance) {
        let Some(error) = distance(actual, expected) else { return };
        let size = expected.to_f64().abs();
        let within = error.is_finite() && error <= tolerance.absolute + tolerance.relative * size;
        self.differing += 1;
        self.failing += u64::from(tolerance == Tolerance::default() || !within);
        let relative = if error == 0.0 || error.is_infinite() { error } else { error / size };
        for (worst, error) in [(&mut self.absolute, error), (&mut self.relative, relative)] {
            let is_worse = |old: &Deviation| error > old.error || (error == old.error && *position < *old.position);
            if worst.as_ref().is_none_or(is_worse) {
                *worst = Some(Deviation { error, position: position.to_vec(), actual, expected });
            }
        }
    }
}

/// Returns the bytes of a host view, or `None` unless its elements fill its address range without gaps.
fn dense_bytes<'a>(view: &'a FieldView<'_>) -> Option<&'a [u8]> {
    let span = view.span();
    let bytes = view.axes().iter().map(Axis::extent).fold(view.dtype().size() as u64, u64::saturating_mul);
    let is_dense = bytes > 0 && bytes == span.end - span.start && !crate::overlap::overlaps_itself(view);
    // SAFETY: every byte of the span belongs to an element, and the caller writes none while it compares.
    is_dense.then(|| unsafe { slice::from_raw_parts(view.as_ptr().with_addr(span.start as usize), bytes as usize) })
}

/// Returns the absolute difference of two values, or `None` if they have the same bits or are both NaNs.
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
