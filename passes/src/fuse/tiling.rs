//! A third place for a producer, between inlining and a temporary: a buffer that holds it for one tile.
//!
//! On a mesh that is numbered with any locality, most neighbours of a tile's columns are in that tile. They are read
//! from the buffer, and the few others are computed again on the spot. That needs no plan per table.
//!
//! ```text
//! %t[%n, %k]   =>   scf.if %n in stencil.bounds %buffer[@Cell] { %buffer[%n, %k] } else { %t[%n, %k], inlined }
//! ```
//!
//! This is right for any bounds, so the buffer is an ordinary temporary until the layout pass shrinks it.

use stencil_dialects::prelude::*;

use super::Fuser;
use super::homes::Home;
use crate::analysis::comparison::{enclosing_conditions, implied_by};
use crate::analysis::paths::Path;
use crate::analysis::stage::Producer;

impl Fuser<'_> {
    /// Whether all readers are in one kernel over the producer's own columns, and take their levels in vectors.
    pub(super) fn can_tile(&self, producer: Producer, homes: &[Home]) -> bool {
        let columns = self.machine.horizontal(&producer.dims());
        let suits = |home: &Home| {
            let stage = &self.stages[home.stage];
            // A test of a fixed column against the bounds would be taken for the same in every tile.
            let moves = |&dim: &Dim| home.paths.iter().any(|&path| self.paths.follows(path, dim));
            columns.iter().all(moves)
                && stage.column_dims == columns
                && stage.sweep.is_none()
                && self.share_a_kernel(home.stage, homes[0].stage)
        };
        self.machine.fuses_columns()
            && self.machine.has_contiguous_columns()
            && columns.len() == 1
            && self.machine.is_bulk(producer.result(0))
            && homes.iter().all(suits)
    }

    /// Whether a tile would hold most of what its readers want.
    pub(super) fn reads_stay_near(&self, producer: Producer, homes: &[Home]) -> bool {
        let is_near = |(&path, dim): (&Path, Dim)| {
            self.machine.kind(dim) != DimKind::Horizontal
                || self.paths.is_near(path, &|table| self.machine.is_clustered(table))
        };
        homes.iter().all(|home| home.paths.iter().zip(producer.dims()).all(is_near))
    }

    /// Leaves accesses of the producer only where it is to be inlined.
    pub(super) fn tile(&mut self, producer: Producer) {
        let (dims, domain) = (producer.dims(), producer.domain());
        let column = self.machine.horizontal(&dims)[0];
        let axis = dims.iter().position(|&dim| dim == column).expect("it is one of the dimensions");
        let stage = self.place_in_column(*producer);
        for temp in producer.results().into_iter().filter(|temp| temp.is_used()) {
            let readers = self.accesses(temp);
            let load = self.temporary(temp, stage, &domain);
            let held = self.symbolic.builder.bounds(load.field(), column);
            for (access, reader) in readers {
                self.stages[reader].frontier.insert(*load);
                let path = self.paths.of_access(access)[axis];
                if self.paths.is_axis(path, column) {
                    access.set_operand(0, load.temp());
                    continue;
                }
                let (builder, positions) = (Builder::before(*access), access.positions());
                let is_held = builder.within(builder.index_of(positions[axis]), held.start, held.stop);
                let read = |side: Builder, held| vec![side.access(if held { load.temp() } else { temp }, &positions)];
                access.replace(&builder.if_else(is_held, read));
            }
        }
    }
}

/// Whether a block runs only for the few positions that a tile's buffer lacks.
pub fn is_a_miss(block: Block) -> bool {
    let tests_bounds = |condition: Value| {
        let operands = implied_by(condition, true).into_iter().filter_map(Value::def).flat_map(Op::operands);
        operands.filter_map(|operand| ops::Bounds::of(operand.def()?)).any(|bounds| bounds.memory().def().is_some())
    };
    enclosing_conditions(block).any(|(condition, taken)| !taken && tests_bounds(condition))
}
