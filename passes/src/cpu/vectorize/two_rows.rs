//! Vectorizes a load across columns at a level that comes from data, as in a vertical remap.
//!
//! Neighbouring columns nearly always ask for one of two levels. The load is then two masked loads of plain rows, and
//! the levels are compared only once, for all the fields that are read at them.
//!
//! ```text
//! llvm.load %a[%i, %level]   =>   if all lanes have the least or the greatest %level:
//!                                   blend(masked.load %a[%i, %least], masked.load %a[%i, %greatest])
//!                                 else: gather
//! ```

use stencil_dialects::prelude::*;

use super::lanes::{Lanes, Shape};
use crate::analysis::sum::Sum;
use crate::rewrite::low_level::LowLevel;

/// The least and the greatest of the lanes' indices, each with the mask of the lanes that have it.
#[derive(Clone, Copy)]
pub(super) struct Extremes {
    rows: [(Value, Value); 2],
    /// The mask of the lanes that have neither.
    others: Value,
}

/// An address whose lanes are consecutive, apart from one term: `(index + constant) * stride`.
pub(super) struct RowAddress {
    origin: Value,
    /// The other terms, as they are in lane 0.
    offsets: Vec<Value>,
    index: Value,
    constant: i64,
    stride: Value,
}

impl RowAddress {
    /// Emits the address that lane 0 would have with the scalar `index`.
    fn in_row(&self, builder: Builder, element: Type, index: Value) -> Value {
        let row = builder.muli(builder.addi(index, builder.int(index.ty(), self.constant)), self.stride);
        self.offsets.iter().chain([&row]).fold(self.origin, |sum, &offset| builder.gep(sum, element, offset))
    }
}

impl Lanes {
    /// Returns the shape of the addresses in the furthest row that any lane chooses, which is the one to prefetch.
    pub(super) fn furthest_row(&mut self, builder: Builder, address: &RowAddress, element: Type) -> Shape {
        Shape::Linear(address.in_row(builder, element, self.extremes(address.index).rows[1].0))
    }

    /// Takes a scalar address apart, if each lane reads its own element of a row that it chooses.
    pub(super) fn row_address(&self, mut address: Value) -> Option<RowAddress> {
        let (mut offsets, mut row, mut linear_terms) = (Vec::new(), None, 0);
        let origin = loop {
            let (Shape::Uniform(origin) | Shape::Linear(origin)) = self.shape(address) else {
                let step = address.def().filter(|op| op.is(LlvmOp::Gep))?;
                match self.shape(step.operand(1)) {
                    Shape::Uniform(offset) => offsets.push(offset),
                    Shape::Linear(offset) => {
                        offsets.push(offset);
                        linear_terms += 1;
                    }
                    _ if row.is_some() => return None,
                    _ => {
                        let offset = step.operand(1).def()?;
                        let product = if offset.is(Arith::IndexCast) { offset.operand(0).def()? } else { offset };
                        row = Some(Some(product).filter(|op| op.is(Arith::MulI))?);
                    }
                }
                address = step.operand(0);
                continue;
            };
            linear_terms += usize::from(matches!(self.shape(address), Shape::Linear(_)));
            break origin;
        };
        let product = row.filter(|_| linear_terms == 1)?;
        let Sum { base, constant } = product.operand(0).into();
        let Shape::Vector(index) = self.shape(base?) else { return None };
        Some(RowAddress { origin, offsets, index, constant, stride: self.uniform(product.operand(1))? })
    }

    /// Emits the load from two rows, with `gather` for the case that the active lanes need more.
    pub(super) fn load_two_rows(
        &mut self,
        builder: Builder,
        address: &RowAddress,
        element: Type,
        mask: Option<Value>,
        gather: impl Fn(&Self, Builder) -> Value,
    ) -> Value {
        let Extremes { rows, others } = self.extremes(address.index);
        let active = |builder: Builder, lanes| mask.map_or(lanes, |mask| builder.andi(mask, lanes));
        let load = |side: Builder, rows_suffice: bool| {
            if !rows_suffice {
                return vec![gather(self, side)];
            }
            let [least, greatest] = rows.map(|(index, lanes)| {
                let row = address.in_row(side, element, index);
                side.load_lanes(row, element.vector_of(self.count), Some(active(side, lanes)))
            });
            vec![side.select(rows[0].1, least, greatest)]
        };
        let rows_suffice = builder.likely(builder.not(builder.any_lane(active(builder, others))));
        let loaded = builder.if_else(rows_suffice, load)[0];
        self.row_choices.extend(loaded.def());
        loaded
    }

    /// Compares the lanes of a vector of indices, directly after its definition, so that all its uses can share that.
    fn extremes(&mut self, indices: Value) -> Extremes {
        let count = self.count;
        *self.extremes.entry(indices).or_insert_with(|| {
            let builder =
                indices.def().map_or_else(|| Builder::at_start(indices.block(), indices.loc()), Builder::after);
            let (ty, words) = (indices.ty().element(), builder.widen(indices));
            let ends = [builder.least_lane(words), builder.not(builder.least_lane(builder.not(words)))];
            let rows = ends.map(|end| {
                (builder.resize(end, ty), builder.cmpi(IntPredicate::Eq, words, builder.broadcast(end, count)))
            });
            Extremes { rows, others: builder.not(builder.ori(rows[0].1, rows[1].1)) }
        })
    }
}
