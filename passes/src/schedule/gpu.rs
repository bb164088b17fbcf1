//! Loops, tiles and blocks for a GPU.

use stencil_dialects::prelude::*;

use super::{Kernel, parallel_dims, scan_dim, set_loops, set_per_loop};
use crate::analysis::halo::{Halo, leading_table};
use crate::analysis::machine::Machine;
use crate::analysis::paths::Paths;
use crate::analysis::registers::Reads;
use crate::analysis::stage::{PREFETCH, Producer, REGISTERS, REORDER, SHRINK, THREADS, UNROLL, WARP};
use crate::analysis::weights::bytes_per_point;
use crate::layout::row_extent;
use crate::options::Fusion;

/// What a block may have without asking, on any GPU.
pub const SHARED_BYTES: i64 = 48 << 10;
pub const WARP_THREADS: i64 = 32;

const BLOCK: [i64; 2] = [128, 1];
/// On a structured grid a squarer block has less rim.
const BLOCK_WITH_BOX: [i64; 2] = [32, 8];
const BLOCK_ALONG_LEVELS: [i64; 2] = [16, 8];

/// How the points of a stage are shared out.
struct Mapping {
    order: Vec<Dim>,
    warp: Option<Dim>,
    /// The block's second dimension.
    across: Option<Dim>,
    /// The dimension of each thread's own loop.
    serial: Option<Dim>,
}

#[derive(Clone, Copy)]
struct Shape {
    block: [i64; 2],
    levels: i64,
    columns: i64,
}

/// How a thread goes through its levels.
#[derive(Clone, Copy)]
struct Pace {
    levels: i64,
    unroll: i64,
    prefetch: i64,
    pairs: bool,
}

impl Pace {
    /// What a thread keeps in registers it reads once, so the more that is, the more levels should share it. With little
    /// to keep, many short threads hold more reads in flight than a loop can. The bounds were measured on an H200.
    fn of(kernel: &Kernel, mapping: &Mapping) -> Self {
        if kernel.options.fusion == Fusion::None {
            return Self { levels: 1, unroll: 1, prefetch: 0, pairs: false };
        }
        let usual = Self { levels: 4, unroll: 1, prefetch: 1, pairs: false };
        let [stage] = kernel.stages else { return usual };
        let kept = 4.0 * Reads::of(stage.body(), mapping.serial, &mut Paths::default()).kept;
        match kept / bytes_per_point(kernel.stages, kernel.machine) as f64 {
            _ if stage.scan().is_some() => usual,
            ..0.75 => Self { levels: 2, unroll: 2, prefetch: 0, pairs: is_mostly_single(*stage, kernel.machine) },
            2.0.. => Self { levels: 8, ..usual },
            _ => usual,
        }
    }
}

/// Whether most of the large fields of a stage have four bytes an element, which alone make a short request.
fn is_mostly_single(stage: Producer, machine: &Machine) -> bool {
    let fields =
        stage.loads().into_iter().map(ops::Load::field).chain(stage.stores().into_iter().map(ops::Store::field));
    let votes = fields
        .filter(|&field| machine.is_bulk(field))
        .map(|field| if field.ty().element().bytes() == 4 { 1 } else { -1 });
    votes.sum::<i64>() > 0
}

impl Mapping {
    fn of(stage: Producer, kernel: &Kernel) -> Self {
        let warp = kernel.machine.contiguous_dim(&parallel_dims(stage));
        let serial = scan_dim(stage).or(kernel.machine.innermost_dim(&stage.dims()));
        let mut order = stage.dims();
        order.sort_by_key(|&dim| (Some(dim) == serial, Some(dim) == warp));
        let others = || order.iter().copied().filter(|&dim| Some(dim) != warp && Some(dim) != scan_dim(stage));
        let across = others().rfind(|&dim| kernel.machine.kind(dim) == DimKind::Horizontal).or(others().next_back());
        Self { order, warp, across, serial }
    }

    fn tile(&self, dim: Dim, shape: Shape) -> i64 {
        match Some(dim) {
            dim if dim == self.serial => shape.levels,
            dim if dim == self.warp => shape.columns,
            _ => 1,
        }
    }

    fn threads(&self, dim: Dim, shape: Shape) -> i64 {
        [self.warp, self.across].iter().position(|&one| one == Some(dim)).map_or(1, |axis| shape.block[axis])
    }

    /// Roughly, and never too few.
    fn shared_bytes(&self, halo: &Halo, shape: Shape) -> i64 {
        let size = |dim| self.order.contains(&dim).then(|| self.tile(dim, shape) * self.threads(dim, shape));
        let extents: Vec<_> = halo.stage.dims().into_iter().map(|dim| halo.extent(dim, size).unwrap_or(1)).collect();
        let points = extents.iter().fold(1i64, |points, &extent| points.saturating_mul(extent));
        let padded = extents.iter().map(|&extent| (points / extent).saturating_mul(row_extent(extent, false)));
        let is_along_warp = |dim: Dim| {
            Some(dim) == self.warp
                || halo.gathered.as_ref().is_some_and(|one| one.target == dim && Some(one.source) == self.warp)
        };
        let points =
            halo.stage.dims().into_iter().zip(padded).find(|&(dim, _)| is_along_warp(dim)).map_or(points, |one| one.1);
        points.saturating_mul(halo.point_bytes()).saturating_add(512 * halo.stage.stores().len() as i64)
    }
}

pub fn schedule(kernel: &Kernel) {
    let (machine, options) = (kernel.machine, kernel.options);
    let Some(first) = kernel.own_stages().next() else { return };
    let pace = Pace::of(kernel, &Mapping::of(first, kernel));
    let shape = shape(first, kernel, pace);
    let is_fused = options.fusion != Fusion::None;
    for stage in kernel.unscheduled() {
        let (ctx, mapping) = (stage.ctx(), Mapping::of(stage, kernel));
        set_loops(stage, &mapping.order, |dim| mapping.tile(dim, shape));
        set_per_loop(stage, THREADS, &mapping.order, |dim| mapping.threads(dim, shape));
        mapping.warp.into_iter().for_each(|dim| stage.set_attr(WARP, dim.attr()));
        options.registers.into_iter().for_each(|count| stage.set_attr(REGISTERS, ctx.i64_attr(count)));
        if mapping.serial.is_some() {
            let unroll = if stage.scan().is_some() {
                options.scan_unroll.unwrap_or(1)
            } else {
                options.unroll.unwrap_or(pace.unroll).min(shape.levels)
            };
            stage.set_attr(UNROLL, ctx.i64_attr(unroll));
            stage.set_attr(PREFETCH, ctx.i64_attr(options.prefetch.unwrap_or(pace.prefetch)));
            if options.levels.is_none() && shape.levels > unroll && kernel.halos.is_empty() {
                stage.set_attr(SHRINK, ctx.i64_attr(unroll));
            }
        }
        let has_many_blocks = stage.scan().is_none() && machine.horizontal(&stage.dims()).len() == 1;
        if options.reorder
            && is_fused
            && has_many_blocks
            && leading_table(kernel.stages, machine, |dim| Some(dim) == mapping.warp).is_some()
        {
            stage.set_attr(REORDER, ctx.unit_attr());
        }
    }
}

/// That of the options, or less if the halos would not fit in shared memory.
fn shape(stage: Producer, kernel: &Kernel, pace: Pace) -> Shape {
    let (machine, options, mapping) = (kernel.machine, kernel.options, Mapping::of(stage, kernel));
    let is_horizontal = |dim: Option<Dim>| dim.is_some_and(|dim| machine.kind(dim) == DimKind::Horizontal);
    let block = options.block.unwrap_or(match (is_horizontal(mapping.warp), is_horizontal(mapping.across)) {
        (false, _) => BLOCK_ALONG_LEVELS,
        (true, true) if !kernel.halos.is_empty() => BLOCK_WITH_BOX,
        (true, _) => BLOCK,
    });
    let levels = if stage.scan().is_some() { 0 } else { options.levels.unwrap_or(pace.levels) };
    let has_pairs = options.pairs.unwrap_or(pace.pairs) && kernel.stages.len() == 1 && stage.column().is_none();
    let mut shape = Shape { block, levels, columns: if has_pairs { 2 } else { 1 } };
    while kernel.halos.iter().fold(0i64, |sum, halo| sum.saturating_add(mapping.shared_bytes(halo, shape)))
        > SHARED_BYTES
    {
        let [x, y] = &mut shape.block;
        let Some(size) = [&mut shape.levels, y, x].into_iter().find(|size| **size > 1) else { break };
        *size /= 2;
    }
    shape
}
