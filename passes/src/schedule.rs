//! Chooses each stage's loop order and tiles, and writes them as attributes. Those that a stage has are kept.
//!
//! | Target and layout | Loops | Tile |
//! |---|---|---|
//! | CPU, levels contiguous | column, then vectors of levels | a few columns |
//! | CPU, columns contiguous, and any scan | level, then vectors of columns | as many columns as stay in cache |
//! | GPU | a thread per column, then levels | one column, a few levels; all of them in a scan |

use stencil_dialects::prelude::*;

use crate::analysis::machine::Machine;
use crate::analysis::paths::{Distance, Paths};
use crate::analysis::stage::{
    KERNEL, ORDER, Producer, REGISTERS, THREADS, TILE, UNROLL, VECTOR, WARP, is_read_where_held, kernels,
};
use crate::options::Options;

/// The columns in a tile when levels are contiguous. Two vectors of them keep a scan's pipeline busy.
const COLUMNS: i64 = 16;
/// The columns in a tile that should hold most of their own neighbours.
const PATCH: i64 = 256;
/// The columns in a tile when they are contiguous: long enough for the prefetcher, short enough for the cache.
const ROW_ALONE: i64 = 1024;
const ROW_WITH_TEMPORARIES: i64 = 256;
/// The rows of a structured grid in a tile, which share their neighbours in cache.
const ROWS: i64 = 8;

const GPU_LEVELS: i64 = 4;
const GPU_BLOCK: [i64; 2] = [128, 1];

pub fn schedule(program: ops::Program, options: &Options) -> Result<()> {
    let machine = Machine::new(program, options);
    for stages in kernels(program)? {
        for &stage in stages.iter().filter(|stage| stage.attr(ORDER).is_none()) {
            if machine.is_gpu() {
                schedule_for_gpu(stage, &machine)
            } else {
                schedule_for_cpu(stage, &stages, &machine)
            }
        }
    }
    Ok(())
}

fn scan_dim(stage: Producer) -> Option<Dim> {
    stage.scan().map(|scan| scan.range().dim)
}

/// The dimensions along which the points are independent.
fn parallel_dims(stage: Producer) -> Vec<Dim> {
    stage.dims().into_iter().filter(|&dim| Some(dim) != scan_dim(stage)).collect()
}

fn set_loops(stage: Producer, order: &[Dim], tile: impl Fn(Dim) -> i64) {
    stage.set_attr(ORDER, stage.ctx().dims_attr(order));
    stage.set_attr(TILE, stage.ctx().i64s_attr(&order.iter().copied().map(tile).collect::<Vec<_>>()));
}

fn schedule_for_cpu(stage: Producer, kernel: &[Producer], machine: &Machine) {
    let is_horizontal = |dim| machine.kind(dim) == DimKind::Horizontal;
    let columns = machine.horizontal(&parallel_dims(stage));
    let inner = machine.contiguous_dim(&parallel_dims(stage));
    let mut order = stage.dims();
    order.sort_by_key(|&dim| (Some(dim) == inner, columns.contains(&dim) == inner.is_some_and(is_horizontal)));

    let has_deep_columns =
        |stage: &Producer| machine.contiguous_dim(&stage.dims()).is_some_and(|dim| !is_horizontal(dim));
    let length = machine.options.tile.unwrap_or(match kernel {
        _ if kernel.iter().flat_map(|stage| stage.stores()).any(|store| is_read_where_held(store.field())) => PATCH,
        _ if kernel.iter().any(has_deep_columns) => COLUMNS,
        [_] => ROW_ALONE,
        _ => ROW_WITH_TEMPORARIES,
    });
    let row = machine.contiguous_dim(&columns);
    set_loops(stage, &order, |dim| match dim {
        _ if Some(dim) == row => length,
        _ if columns.contains(&dim) => {
            if kernel.len() == 1 && stage.scan().is_none() {
                ROWS
            } else {
                1
            }
        }
        _ => 0,
    });
    if inner.is_some_and(|dim| machine.kind(dim) != DimKind::Local) {
        stage.set_attr(VECTOR, stage.ctx().unit_attr());
    }
}

fn schedule_for_gpu(stage: Producer, machine: &Machine) {
    let warp = machine.contiguous_dim(&parallel_dims(stage));
    let serial = scan_dim(stage).or(machine.innermost_dim(&stage.dims()));
    let mut order = stage.dims();
    order.sort_by_key(|&dim| (Some(dim) == serial, Some(dim) == warp));
    let levels = if stage.scan().is_some() { 0 } else { machine.options.levels.unwrap_or(GPU_LEVELS) };
    set_loops(stage, &order, |dim| if Some(dim) == serial { levels } else { 1 });

    let options = machine.options;
    let unroll =
        if stage.scan().is_some() { options.scan_unroll.unwrap_or(1) } else { options.unroll.unwrap_or(1).min(levels) };
    if serial.is_some() {
        stage.set_attr(UNROLL, stage.ctx().i64_attr(unroll));
    }
    options.registers.into_iter().for_each(|count| stage.set_attr(REGISTERS, stage.ctx().i64_attr(count)));

    let along_columns = warp.is_some_and(|dim| machine.kind(dim) == DimKind::Horizontal);
    let [x, y] = machine.options.block.unwrap_or(if along_columns { GPU_BLOCK } else { [16, 8] });
    let second = order.iter().copied().rfind(|&dim| Some(dim) != warp && Some(dim) != scan_dim(stage));
    let threads = order.iter().map(|&dim| {
        if Some(dim) == warp {
            x
        } else if Some(dim) == second {
            y
        } else {
            1
        }
    });
    stage.set_attr(THREADS, stage.ctx().i64s_attr(&threads.collect::<Vec<_>>()));
    warp.into_iter().for_each(|dim| stage.set_attr(WARP, dim.attr()));
}

/// A stage's loops, from the outermost in, each with its tile size.
pub fn loops_of(stage: Producer) -> Result<Vec<(Dim, i64)>> {
    let (order, tile) = (stage.attr(ORDER).and_then(Attr::as_dims), stage.attr(TILE).and_then(Attr::as_i64s));
    let (Some(order), Some(tile)) = (order, tile) else {
        return Err(stage.error("this stage has no `order` and `tile`; run --stencil-schedule first"));
    };
    let dims = stage.dims();
    if order.len() != dims.len() || tile.len() != dims.len() || !dims.iter().all(|dim| order.contains(dim)) {
        return Err(stage.error("`order` and `tile` must have an entry for each of the stage's dimensions"));
    }
    let loops: Vec<_> = order.into_iter().zip(tile).collect();
    if stage.attr(UNROLL).is_some_and(|unroll| !unroll.as_int().is_some_and(|count| (1..=16).contains(&count))) {
        return Err(stage.error("`unroll` must be 1 to 16"));
    }
    let allowed = |dim: Dim| match dim {
        _ if Some(dim) == scan_dim(stage) => 0..=0,
        _ if stage.attr(WARP) == Some(dim.attr()) => 1..=1,
        _ => 0..=1 << 20,
    };
    match loops.iter().find(|&&(dim, size)| !allowed(dim).contains(&size)) {
        Some((dim, size)) => Err(stage.error(format!("this stage cannot have tiles of {size} along {dim}"))),
        None => Ok(loops),
    }
}

/// Refuses a kernel in which one tile would depend on another. Only attributes that a user has set can give one.
pub fn check_tiles_are_independent(stages: &[Producer], tiled: &[Dim], machine: &Machine) -> Result<()> {
    if stages.len() == 1 {
        return Ok(());
    }
    let stores: Vec<_> = stages.iter().flat_map(|stage| stage.stores()).collect();
    let refuse = |op: Op| Err(op.error("this depends on what another tile writes; change `kernel` or `tile`"));
    let mut paths = Paths::default();
    for stage in stages {
        let reads = stage.accesses().into_iter().filter_map(|access| {
            let field = ops::Load::of(access.temp().def()?)?.field();
            let is_own = is_read_where_held(field) && field.def().is_some_and(|alloc| alloc.attr(KERNEL).is_some());
            (!is_own).then_some((*access, field))
        });
        for (op, field) in reads.chain(stage.stores().into_iter().map(|store| (*store, store.field()))) {
            for store in stores.iter().filter(|store| machine.may_share_memory(store.field(), field)) {
                let is_far = |access| paths.distance(access, &stage.dims(), tiled) == Distance::Far;
                if !machine.is_same_view(store.field(), field) || ops::Access::of(op).is_some_and(is_far) {
                    return refuse(op);
                }
            }
        }
    }
    Ok(())
}
