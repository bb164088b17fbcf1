//! Chooses the loop order, the tiles and the vectorised loops of a kernel on a CPU.

use rustc_hash::FxHashSet;
use stencil_dialects::prelude::*;

use super::{Kernel, parallel_dims, per_loop};
use crate::analysis::columns::{contiguous_within_column, is_better_scalar, walked_by};
use crate::analysis::fields::is_thin;
use crate::analysis::halo::leading_table;
use crate::analysis::paths::Paths;
use crate::analysis::skew::SkewedNest;
use crate::target::cpu::tiles;

pub fn schedule(kernel: &Kernel) {
    // The order of the loops decides which stages can share one, and that in turn decides the tiles.
    kernel.unscheduled.iter().for_each(|&stage| stage.set_order(order_of(stage, kernel)));
    let nests = SkewedNest::all_in(kernel.stages, kernel.facts, kernel.options);
    let is_large = |stage: Producer| stage.column().is_some() || kernel.facts.is_large(stage.result(0));
    let passes = nests.iter().filter(|nest| nest.members.iter().any(|member| is_large(member.stage))).count();
    let kept_bytes = temporary_bytes(kernel, &nests);
    kernel.unscheduled.iter().for_each(|&stage| schedule_stage(stage, kernel, passes, kept_bytes));
}

fn order_of(stage: Producer, kernel: &Kernel) -> Vec<Dim> {
    let facts = kernel.facts;
    let (columns, inner) = (facts.horizontal(&parallel_dims(stage)), facts.contiguous_dim(&parallel_dims(stage)));
    let is_across_columns = inner.is_some_and(|dim| facts.kind(dim) == DimKind::Horizontal);
    let mut order = stage.dims();
    order.sort_by_key(|&dim| (Some(dim) == inner, columns.contains(&dim) == is_across_columns));
    let rank = |dim: &Dim| kernel.options.order.iter().position(|name| *name == dim.name());
    let mut named: Vec<_> = order.iter().copied().filter(|dim| rank(dim).is_some()).collect();
    named.sort_by_key(rank);
    order.iter_mut().filter(|dim| rank(dim).is_some()).zip(named).for_each(|(place, dim)| *place = dim);
    order
}

/// Sets a stage's tiles, vectors and patches. `passes` is the number of separate loops over levels in its kernel, and
/// `kept_bytes` is what a point keeps in temporaries from one of them to the next.
fn schedule_stage(stage: Producer, kernel: &Kernel, passes: usize, kept_bytes: i64) {
    let facts = kernel.facts;
    let is_horizontal = |dim| facts.kind(dim) == DimKind::Horizontal;
    let (columns, order) = (facts.horizontal(&parallel_dims(stage)), order_of(stage, kernel));
    let inner = facts.contiguous_dim(&parallel_dims(stage));

    let has_contiguous_levels =
        |stage: &Producer| facts.contiguous_dim(&stage.dims()).is_some_and(|dim| !is_horizontal(dim));
    let walks_contiguous_levels = |&stage: &Producer| {
        let is_contiguous = |field| contiguous_within_column(stage, field, facts).is_some();
        walked_by(stage).into_iter().any(is_contiguous)
    };
    let is_vertical_contiguous =
        kernel.stages.iter().any(|stage| has_contiguous_levels(stage) || walks_contiguous_levels(stage));
    let walks_its_column =
        |stage: &Producer| stage.scan().is_some() || stage.descendants().into_iter().any(Op::is_loop);
    let is_alone = kernel.own_stages().count() == 1;
    let level = Some(kernel).filter(|_| !is_vertical_contiguous && is_alone).and_then(independent_level);
    let length = kernel.options.tile.unwrap_or(match kernel.stages {
        stages if is_vertical_contiguous && !stages.iter().any(walks_its_column) => tiles::PLAIN_COLUMNS,
        _ if is_vertical_contiguous => tiles::TRANSPOSED_COLUMNS,
        _ if passes <= 1 && columns.len() == 1 => {
            let longest =
                if facts.blocked_dims().is_empty() { tiles::LONGEST_ROW } else { tiles::LONGEST_ROW_OF_BLOCKS };
            1 << (tiles::ROW_BYTES / touched_bytes(kernel).max(1)).clamp(tiles::ROW_WITH_TEMPORARIES, longest).ilog2()
        }
        _ if passes <= 1 || level.is_some() => tiles::ROW_ALONE,
        // Keeping a few temporaries in the cache gains less than short rows of so many fields would lose.
        _ if columns.len() > 1 && touched_bytes(kernel) >= tiles::MANY_FIELDS_BYTES.max(8 * kept_bytes) => {
            2 * tiles::ROW_WITH_TEMPORARIES
        }
        _ if columns.len() > 1 && tiles::ROW_WITH_TEMPORARIES * kept_bytes > tiles::TEMPORARY_BYTES_PER_LEVEL => {
            tiles::ROW_WITH_TEMPORARIES / 2
        }
        _ => tiles::ROW_WITH_TEMPORARIES,
    });
    let row = facts.contiguous_dim(&columns);
    let rows = if kernel.stages.len() == 1 && stage.scan().is_none() { tiles::ROWS } else { 1 };
    stage.set_tile(per_loop(&order, |dim| match dim {
        _ if let Some(&(_, size)) = kernel.options.tiles.iter().find(|(name, _)| *name == dim.name()) => size,
        _ if Some(dim) == row => length,
        _ if columns.contains(&dim) => rows,
        _ => (Some(dim) == level).into(),
    }));
    if kernel.options.tile.is_none() && kernel.options.tiles.is_empty() && length > tiles::SHORTEST_ROW {
        stage.set_shrink(tiles::SHORTEST_ROW);
    }
    // In a kernel of only a level or two, vector lanes would be idle. Its columns are also best taken in memory order,
    // which the hardware's prefetcher foresees.
    let is_thin = is_vertical_contiguous && kernel.stages.iter().all(|&stage| has_thin_levels(stage, kernel));
    let stays_scalar = is_thin || is_better_scalar(stage, facts);
    if !stays_scalar && inner.and(order.last()).is_some_and(|&dim| facts.kind(dim) != DimKind::Local) {
        stage.set_vector(true);
    }

    // A patch reuses halo values as it slides from row to row. It slides along a row only in a vertical-contiguous
    // layout, since it would otherwise cut vectors of columns in two.
    let sliding = columns.iter().copied().find(|&dim| Some(dim) != row).or(row.filter(|_| is_vertical_contiguous));
    if !kernel.halos.is_empty() && sliding.is_some() {
        let patch =
            kernel.options.patch.unwrap_or(if level.is_some() { tiles::ROWS_PER_PATCH } else { tiles::PER_PATCH });
        stage.set_patch(per_loop(&order, |dim| if Some(dim) == sliding { patch } else { 1 }));
    }
    if kernel.options.reorder
        && is_vertical_contiguous
        && !is_thin
        && columns.len() == 1
        && leading_table(kernel.stages, facts, |dim| Some(dim) == row).is_some()
    {
        stage.set_reordered(true);
    }
}

/// Whether a stage covers only a level or two, such as the surface.
fn has_thin_levels(stage: Producer, kernel: &Kernel) -> bool {
    let levels = stage.domain().iter().copied().find(|range| kernel.facts.kind(range.dim) == DimKind::Vertical);
    levels.is_some_and(is_thin)
}

/// Returns the bytes that one point of a kernel reads and writes, coefficients and neighbours included.
fn touched_bytes(kernel: &Kernel) -> i64 {
    let (mut paths, mut seen) = (Paths::default(), FxHashSet::default());
    let accesses = kernel.stages.iter().flat_map(|stage| stage.accesses());
    let reads = accesses.filter(|&access| seen.insert((access.temp(), paths.of_access(access)))).map(ops::Access::temp);
    let writes = kernel.stages.iter().flat_map(|stage| stage.stores()).map(ops::Store::temp);
    reads.chain(writes).map(|temp| temp.ty().element().bytes()).sum()
}

/// Returns the bytes that one point of a kernel writes to temporaries, apart from those of halo stages and those
/// that slide through a window.
fn temporary_bytes(kernel: &Kernel, nests: &[SkewedNest]) -> i64 {
    let fields = kernel.own_stages().flat_map(Producer::stores).map(ops::Store::field);
    let is_kept = |&field: &Value| {
        field.def().is_some() && kernel.facts.is_large(field) && nests.iter().all(|nest| nest.window(field).is_none())
    };
    fields.filter(is_kept).map(|field| field.ty().element().bytes()).sum()
}

/// Returns the vertical dimension, if a kernel has halo stages and can compute one level at a time. Its halo buffers
/// then hold a single level.
fn independent_level(kernel: &Kernel) -> Option<Dim> {
    let stage = kernel.own_stages().next().filter(|stage| stage.scan().is_none() && !kernel.halos.is_empty())?;
    let level = stage.dims().into_iter().find(|&dim| kernel.facts.kind(dim) == DimKind::Vertical)?;
    kernel.halos.iter().all(|halo| halo.margin(level) == Some([0, 0])).then_some(level)
}
