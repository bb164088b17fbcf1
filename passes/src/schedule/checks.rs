//! Reads a schedule back, and refuses one that could change a result.

use stencil_dialects::prelude::*;

use super::scan_dim;
use crate::analysis::machine::Machine;
use crate::analysis::paths::{Distance, Paths};
use crate::analysis::stage::{ORDER, PREFETCH, Producer, TILE, UNROLL, WARP};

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
    if stage.attr(PREFETCH).is_some_and(|groups| !groups.as_int().is_some_and(|count| (0..=64).contains(&count))) {
        return Err(stage.error("`prefetch` must be 0 to 64"));
    }
    let allowed = |dim: Dim| match dim {
        _ if Some(dim) == scan_dim(stage) => 0..=0,
        _ if stage.attr(WARP) == Some(dim.attr()) => 1..=2,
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
    for &stage in stages {
        if loops_of(stage)?.iter().any(|&(dim, size)| size > 1 && stage.attr(WARP) == Some(dim.attr())) {
            return Err(stage.error("a thread takes two columns only in a kernel of one stage"));
        }
    }
    let stores: Vec<_> = stages.iter().filter(|stage| !stage.is_halo()).flat_map(|stage| stage.stores()).collect();
    let refuse = |op: Op| Err(op.error("this depends on what another tile writes; change `kernel` or `tile`"));
    let mut paths = Paths::default();
    for stage in stages {
        let reads = stage.accesses().into_iter();
        let reads = reads.filter_map(|access| Some((*access, ops::Load::of(access.temp().def()?)?.field())));
        for (op, field) in reads.chain(stage.stores().into_iter().map(|store| (*store, store.field()))) {
            for store in stores.iter().filter(|store| machine.may_share_memory(store.field(), field)) {
                let is_far = |access| paths.distance(access, &stage.dims(), tiled) == Distance::Far;
                if stage.is_halo()
                    || !machine.is_same_view(store.field(), field)
                    || ops::Access::of(op).is_some_and(is_far)
                {
                    return refuse(op);
                }
            }
        }
    }
    Ok(())
}
