//! Random fields whose values depend only on the seed, the field's name and the position, never on layout or size.

use std::ops::Range;

use stencil_runtime::{DType, Field, Result, Scalar};

use crate::elements;

/// Floats lie in [0.5, 1) and integers in 1..=4, so that a division or a root makes no NaN to hide a fault behind.
pub(super) fn field(
    seed: Option<u64>,
    name: &str,
    dtype: DType,
    ranges: &[Range<i64>],
    order: &[usize],
) -> Result<Field> {
    let Some(seed) = seed else { return Field::zeros(dtype, ranges, order) };
    let key = name.bytes().map(u64::from).fold(mix(0, seed), mix);
    elements::field_from_fn(dtype, ranges, order, |position| {
        let bits = position.iter().map(|&at| at as u64).fold(key, mix);
        match dtype {
            DType::F64 => Scalar::from_bits(dtype, 0.5f64.to_bits() | bits >> 12),
            DType::F32 => Scalar::from_bits(dtype, u64::from(0.5f32.to_bits()) | bits >> 41),
            DType::Bool => Scalar::from_bits(dtype, bits >> 63),
            _ => Scalar::from_bits(dtype, 1 + (bits >> 62)),
        }
    })
}

/// One step of SplitMix64.
fn mix(state: u64, input: u64) -> u64 {
    let mut bits = (state ^ input).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
