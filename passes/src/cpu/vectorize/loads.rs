//! Vectorizes loads, whose lanes may read consecutive elements or scattered ones.
//!
//! Gather instructions are used only in code that seldom runs, where they save space. They are no faster than scalar
//! loads on AMD's cores, and on many of Intel's each waits until all streaming stores have reached memory.

use stencil_dialects::prelude::*;

use super::lanes::{Lanes, Shape, addresses};
use crate::rewrite::low_level::{LowLevel, is_unmasked};

/// The symbol of a constant zero, which inactive lanes read in place of their own address.
pub(super) const ZERO: &str = "stencil.zero";

impl Lanes {
    /// Emits the vector form of the scalar load `op`.
    pub(super) fn load(&mut self, builder: Builder, op: Op, mask: Option<Value>) -> Value {
        let (element, address) = (op.result(0).ty(), self.shape(op.operand(0)));
        let (ty, may_be_index) = (element.vector_of(self.count), element.is_int() && mask.is_none());
        let (vector, lanes) = match address {
            Shape::Scattered { base, offsets } if let Some(rows) = self.row_address(op.operand(0)) => {
                let gather = |this: &Self, side| this.gather(side, base, offsets, element, mask).0;
                return self.load_two_rows(builder, &rows, element, mask, gather);
            }
            Shape::Scattered { base, offsets } if self.likely_consecutive.contains(&op.operand(0)) => {
                let first = builder.lane(offsets, 0);
                let consecutive =
                    builder.addi(builder.broadcast(first, self.count), builder.lane_numbers(first.ty(), self.count));
                let deviates =
                    builder.all(mask.into_iter().chain([builder.cmpi(IntPredicate::Ne, offsets, consecutive)]));
                let load = |side: Builder, is_scattered| match is_scattered {
                    true => vec![self.gather(side, base, offsets, element, mask).0],
                    false => vec![side.load_lanes(side.gep(base, element, first), ty, mask)],
                };
                return builder.if_else(builder.any_lane(deviates.expect("there is a condition")), load)[0];
            }
            Shape::Scattered { base, offsets } => self.gather(builder, base, offsets, element, mask),
            // Each field has a row of offsets of its own, which doubles a gather's loads. So two are loaded at once.
            Shape::Linear(first) if may_be_index && element.bits() == 32 && is_unmasked(op) => {
                let word = builder.ctx().int(64);
                let halves = |number: usize| {
                    let address = builder.gep(first, word, builder.i64(number as i64));
                    let both =
                        builder.value(LlvmOp::Load, &[address], word, &[("alignment", builder.ctx().i64_attr(4))]);
                    [both, builder.shrsi(both, builder.i64(32))].map(|half| builder.resize(half, element))
                };
                (builder.load_from(first, ty), Some((0..self.count / 2).flat_map(halves).collect()))
            }
            Shape::Linear(first) if may_be_index => {
                let each = |lane| builder.load_from(builder.gep(first, element, builder.i64(lane as i64)), element);
                (builder.load_from(first, ty), Some((0..self.count).map(each).collect()))
            }
            _ => return builder.load_lanes(addresses(builder, address, element), ty, mask),
        };
        self.scalar_lanes.extend(lanes.filter(|_| may_be_index).map(|lanes| (vector, lanes)));
        vector
    }

    /// Loads the elements at `offsets` from `base`. Returns their vector, and also the scalars if they were loaded one
    /// by one.
    fn gather(
        &self,
        builder: Builder,
        base: Value,
        offsets: Value,
        element: Type,
        mask: Option<Value>,
    ) -> (Value, Option<Vec<Value>>) {
        let all = || builder.gep(base, element, offsets);
        let each: Vec<_> = match mask {
            _ if self.is_rare => return (builder.load_lanes(all(), element.vector_of(self.count), mask), None),
            None => (0..self.count).map(|lane| builder.gep(base, element, self.lane(builder, offsets, lane))).collect(),
            Some(mask) => {
                let zero_addresses = builder.gep(builder.address_of(ZERO), element, builder.zero(offsets.ty()));
                let safe = builder.value(LlvmOp::Select, &[mask, all(), zero_addresses], zero_addresses.ty(), &[]);
                (0..self.count).map(|lane| builder.lane(safe, lane)).collect()
            }
        };
        let lanes: Vec<_> = each.into_iter().map(|address| builder.load_from(address, element)).collect();
        (builder.vector_of(&lanes), Some(lanes))
    }

    /// Returns one lane of a vector, reusing its scalar load if there is one.
    pub(super) fn lane(&self, builder: Builder, vector: Value, number: usize) -> Value {
        self.scalar_lanes.get(&vector).map_or_else(|| builder.lane(vector, number), |lanes| lanes[number])
    }
}

/// Defines the constant [`ZERO`] in the module, if any op refers to it.
pub fn declare_zero(module: Op) {
    let ctx = module.ctx();
    let symbol = Some(ctx.symbol_attr(ZERO));
    if module.descendants().iter().any(|op| op.attr("global_name") == symbol) {
        Builder::at_start(module.body(), module.loc()).private_constant(ZERO, ctx.int(64), ctx.i64_attr(0));
    }
}
