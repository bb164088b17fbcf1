//! Element-by-element access to fields of any type and layout.

use std::ops::Range;

use stencil_runtime::{DType, Element, Field, FieldView, Result, Scalar};

/// A field of `dtype`, filled in memory order with values of that type.
pub(crate) fn field_from_fn(
    dtype: DType,
    ranges: &[Range<i64>],
    order: &[usize],
    value: impl FnMut(&[i64]) -> Scalar,
) -> Result<Field> {
    fn typed<T: Element>(
        ranges: &[Range<i64>],
        order: &[usize],
        mut value: impl FnMut(&[i64]) -> Scalar,
    ) -> Result<Field> {
        Field::from_fn(ranges, order, |position| {
            T::from_scalar(value(position)).expect("the value has the field's type")
        })
    }
    match dtype {
        DType::Bool => typed::<bool>(ranges, order, value),
        DType::I8 => typed::<i8>(ranges, order, value),
        DType::I16 => typed::<i16>(ranges, order, value),
        DType::I32 => typed::<i32>(ranges, order, value),
        DType::I64 => typed::<i64>(ranges, order, value),
        DType::F32 => typed::<f32>(ranges, order, value),
        DType::F64 => typed::<f64>(ranges, order, value),
    }
}

/// The values of a view on the host over `ranges`, which are as long as its own.
pub(crate) fn copy(view: &FieldView, ranges: &[Range<i64>], order: &[usize]) -> Result<Field> {
    let mut there = vec![0; ranges.len()];
    field_from_fn(view.dtype(), ranges, order, |position| {
        for (axis, at) in position.iter().enumerate() {
            there[axis] = at - ranges[axis].start + view.axes()[axis].start;
        }
        view.get(&there).expect("the ranges are as long as the field's")
    })
}

/// A field's values in C order, whatever its layout.
pub(crate) fn values(field: &Field) -> impl Iterator<Item = Scalar> {
    let view = field.view();
    let mut position: Vec<_> = field.axes().iter().map(|axis| axis.start).collect();
    (0..field.len()).map_while(move |_| {
        let value = view.get(&position);
        for (at, axis) in position.iter_mut().zip(view.axes()).rev() {
            *at += 1;
            if *at < axis.end {
                break;
            }
            *at = axis.start;
        }
        value
    })
}
