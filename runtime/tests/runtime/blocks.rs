//! Tests of views that are cut into blocks.

use crate::message;
use crate::programs::field;
use std::cell::Cell;
use std::collections::HashSet;
use stencil_runtime::{
    Arg, Axis, Blocks, DType, Field, FieldView, Scalar, Signature, Variant, address_of, share_memory,
};

fn variant(views: &[&FieldView<'_>]) -> stencil_runtime::Result<Variant> {
    let params = ["a", "b"].iter().zip(views).map(|(name, _)| field(name, &["Cell", "K"], DType::F64, true)).collect();
    Variant::of(
        &Signature { name: "p".into(), params },
        &Vec::from_iter(views.iter().map(|&view| Arg::from(view.clone()))),
    )
}

#[test]
fn a_field_in_blocks_has_icons_layout_and_so_have_its_parts() {
    let mut field = Field::zeros_in_blocks(DType::I64, &[0..10, 0..3], &[1, 0], 0, 4).unwrap();
    let view = field.view_mut();
    assert_eq!(view.blocks(), Some(Blocks { axis: 0, size: 4, stride: 12 }));
    for (cell, level) in (0..10).flat_map(|cell| (0..3).map(move |level| (cell, level))) {
        view.set(&[cell, level], (100 + 10 * cell + level).into()).unwrap();
    }
    assert_eq!(view.get(&[10, 0]), None);

    let part = view.clone().narrowed(&[5..10, 1..3]).unwrap();
    assert_eq!(
        [[4, 1], [5, 1], [9, 2]].map(|at| part.get(&at)),
        [None, Some(Scalar::I64(151)), Some(Scalar::I64(192))]
    );
    assert_eq!(part.clone().fixed_at(1, 2).unwrap().get(&[8]), Some(Scalar::I64(182)));
    let column = part.clone().fixed_at(0, 9).unwrap();
    assert_eq!((column.blocks(), column.get(&[1])), (None, Some(Scalar::I64(191))));
    assert_eq!(part.clone().starting_at(&[5, 0]).unwrap().get(&[8, 0]), Some(Scalar::I64(181)));
    assert!(message(part.clone().starting_at(&[0, 0])).contains("cannot be moved"));
    assert!(message(part.clone().narrowed(&[4..10, 1..3])).contains("is no part of"));
    assert!(message(part.fixed_at(1, 0)).contains("has no position 0 along axis 1"));
    drop((view, column));

    let last_block = [180, 190, 0, 0, 181, 191, 0, 0, 182, 192, 0, 0];
    assert_eq!(field.clone().as_slice::<i64>().unwrap()[24..], last_block);
    assert!(message(Field::zeros_in_blocks(DType::I64, &[0..10, 0..3], &[1, 0], 0, 0)).contains("at least 1"));
}

#[test]
fn one_call_has_one_size_of_blocks() {
    let [mut a, mut b] =
        [4, 5].map(|size| Field::zeros_in_blocks(DType::F64, &[0..10, 0..3], &[1, 0], 0, size).unwrap());
    let facts = variant(&[&a.view_mut()]).unwrap().params[0];
    assert_eq!((facts.blocked_axis, facts.unit_axis, facts.is_wide), (Some(0), Some(0), false));
    assert!(message(variant(&[&a.view_mut(), &b.view_mut()])).contains("`a` has blocks of 4 and `b` has blocks of 5"));
}

#[test]
fn overlaps_of_views_in_blocks_are_found_exactly() {
    let (data, mut random) = (vec![Cell::new(0.0); 400], fastrand::Rng::with_seed(1));
    let mut outcomes = HashSet::new();
    for _ in 0..3000 {
        let [(a, in_a), (b, in_b)] = [(); 2].map(|()| {
            let (size, count, levels) = (random.i64(1..5), random.i64(1..12), random.i64(1..4));
            let strides = [[1, -1, 2][random.usize(..3)], random.i64(-12..13), random.i64(-20..21)];
            let axes = Vec::from_iter(
                [size, 11 / size + 1, levels].into_iter().zip(strides).map(|(n, step)| Axis::new(0..n, step)),
            );
            let (whole, start) =
                (FieldView::from_cells(&data[random.usize(..30)..], &axes).unwrap(), random.i64(0..count));
            let points =
                (start..count).flat_map(|cell| (0..levels).map(move |level| [cell % size, cell / size, level]));
            let addresses = Vec::from_iter(points.map(|point| address_of(&whole, &point)));
            (whole.in_blocks(0, 1, count).unwrap().narrowed(&[start..count, 0..levels]).unwrap(), addresses)
        });
        let (is_shared, repeats) =
            (in_a.iter().any(|one| in_b.contains(one)), HashSet::<_>::from_iter(&in_a).len() < in_a.len());
        assert_eq!((share_memory(&a, &b), variant(&[&a]).is_err()), (is_shared, repeats), "{a:?} {b:?}");
        outcomes.insert((is_shared, repeats));
    }
    assert_eq!(outcomes.len(), 4);
}
