//! Copies between memories that are contiguous along different dimensions, a square of vectors at a time.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use super::storage::Storage;
use crate::llvm::{LowLevel, memory_type};

/// Wider squares would not fit in the registers.
const MOST_LANES: i64 = 8;

/// Takes the inner of two loops whose body reads along the outer one and writes along the inner one. Leaves the
/// loops as they are if that is not so.
pub fn lower_transpose(inner: ops::For, storages: &FxHashMap<Value, Storage>, vector_bits: usize) -> Option<()> {
    let outer = ops::For::of(inner.parent()?).filter(|outer| outer.body().statements() == [*inner])?;
    let &[read, write] = inner.body().statements().as_slice() else { return None };
    let (read, write) = (ops::Read::of(read)?, ops::Write::of(write)?);
    let (from, to, indices) = (&storages[&read.memory()], &storages[&write.field()], read.indices());
    let runs_along = |storage: &Storage, op: ops::For| {
        storage.strides.iter().zip(&indices).any(|(stride, &index)| stride.is_none() && index == op.counter())
    };
    let element = memory_type(from.element);
    let lanes = (vector_bits as i64 / i64::from(element.bits())).min(MOST_LANES);
    (lanes > 1 && runs_along(from, outer) && runs_along(to, inner) && indices == write.indices()).then_some(())?;

    let builder = Builder::before(*outer);
    let address = |builder: Builder, storage: &Storage, at: [Value; 2]| {
        storage.address(builder, &Mapping::of(&[outer.counter(), inner.counter()], &at).get_all(&indices))
    };
    let whole_stop =
        |op: ops::For| builder.addi(op.start(), builder.round_down(builder.subi(op.stop(), op.start()), lanes));
    let [outer_stop, inner_stop] = [outer, inner].map(whole_stop);
    let step = builder.index(lanes);
    builder.for_loop([outer.start(), outer_stop, step], &[], |builder, i, _| {
        builder.for_loop([inner.start(), inner_stop, step], &[], |builder, j, _| {
            let plus = |index, more| builder.addi(index, builder.index(more));
            let load =
                |row| builder.load_from(address(builder, from, [i, plus(j, row)]), element.vector_of(lanes as usize));
            for (row, vector) in (0..).zip(transposed(builder, (0..lanes).map(load).collect())) {
                builder.store_to(address(builder, to, [plus(i, row), j]), vector);
            }
            Vec::new()
        });
        Vec::new()
    });

    // The original loops do the rest, an element at a time.
    let body = Builder::before(*inner);
    inner.set_operand(0, body.select(body.less(outer.counter(), outer_stop), inner_stop, inner.start()));
    outer.set_operand(0, builder.select(builder.less(inner_stop, inner.stop()), outer.start(), outer_stop));
    Some(())
}

/// Swaps ever larger blocks across the diagonal, which takes one instruction per vector and round.
fn transposed(builder: Builder, mut rows: Vec<Value>) -> Vec<Value> {
    let lanes = rows.len();
    for block in (0..lanes.ilog2()).map(|round| 1 << round) {
        let swapped = |row: usize| {
            let source = |lane: usize| (lane & !block | row & block) + if lane & block == 0 { 0 } else { lanes };
            let mask = builder.ctx().i64s_attr(&(0..lanes).map(|lane| source(lane) as i64).collect::<Vec<_>>());
            builder.value("vector.shuffle", &[rows[row & !block], rows[row | block]], rows[0].ty(), &[("mask", mask)])
        };
        rows = (0..lanes).map(swapped).collect();
    }
    rows
}
