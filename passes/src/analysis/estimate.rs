//! Estimates the time of a call from the stages that fusion has made, for arguments of known sizes.
//!
//! A kernel moves each field that it touches once, and does the work of its stages. The two overlap in part.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use crate::analysis::cuboid::{Cuboid, constant_range};
use crate::analysis::facts::ProgramFacts;
use crate::analysis::footprint::{read_by, walk};
use crate::analysis::paths::Paths;
use crate::options::Options;
use crate::target::{ROW_ALIGNMENT, merging};

/// What a call is expected to cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    /// The time, in additions.
    pub cost: f64,
    /// The bytes that move to and from main memory.
    pub bytes: f64,
}

type Positions<'a> = &'a dyn Fn(&str) -> std::ops::Range<i64>;

pub fn estimate_stages(program: ops::Program, options: &Options, positions: Positions) -> Result<Estimate> {
    let facts = ProgramFacts::new(program, options);
    let (prices, mut total) = (facts.memory_prices(), Estimate::default());
    for stages in program.stages_by_kernel()? {
        let mut kernel = Kernel { facts: &facts, positions, work: 0.0, moved: FxHashMap::default(), stages: &stages };
        stages.iter().for_each(|&stage| kernel.add(stage));
        // Whole numbers add up to the same in any order, so the map's order cannot change a choice.
        let bytes: f64 = kernel.moved.iter().map(|(&key, part)| kernel.bytes(key, part).round()).sum();
        total.bytes += bytes;
        total.cost += prices.launch + (bytes * prices.byte).hypot(merging::WORK_FACTOR * kernel.work);
    }
    Ok(total)
}

/// A field, and whether it is written or else read.
type Use = (Value, bool);

struct Kernel<'a> {
    facts: &'a ProgramFacts<'a>,
    positions: Positions<'a>,
    stages: &'a [Producer],
    /// The price of the arithmetic and of the reads from the cache, in additions.
    work: f64,
    /// The part of each field that the kernel reads or writes in main memory.
    moved: FxHashMap<Use, Cuboid>,
}

impl Kernel<'_> {
    fn add(&mut self, stage: Producer) {
        let (facts, prices, dims) = (self.facts, self.facts.memory_prices(), stage.dims());
        let overlap = if stage.is_halo() { prices.halo_overlap } else { 1.0 };
        let (mut paths, inner) = (Paths::default(), facts.contiguous_dim(&dims));
        let inner = dims.iter().position(|&dim| Some(dim) == inner);
        walk(stage.body(), &self.cuboid(&stage.domain(), &dims), &mut |op, here| {
            let mut price = facts.machine.price(op);
            if let Some(access) = ops::Access::of(op) {
                let each = if facts.is_large(access.temp()) { prices.large_read } else { prices.coefficient_read };
                let along = paths.of_access(access);
                price += if paths.is_gathered(&along) { each.gathered } else { each.direct };
                let load = access.temp().def().and_then(ops::Load::of).expect("a stage accesses only loads");
                self.touch((load.field(), false), read_by(access, here));
            }
            self.work += overlap * price * in_whole_lines(here, inner);
        });
        for store in stage.stores() {
            let domain = self.cuboid(&store.domain(), &store.field().ty().dims());
            if self.stays_in_cache(store.field()) {
                self.work += overlap * domain.volume() * if stage.is_halo() { prices.halo } else { prices.tile_buffer };
            }
            self.touch((store.field(), true), domain);
        }
    }

    /// Returns the box of a domain. A range that comes from a table counts as all positions.
    fn cuboid(&self, domain: &Domain, dims: &[Dim]) -> Cuboid {
        let known = |dim| domain.along(dim).and_then(|range| constant_range(range.start, range.stop));
        let all = |dim: Dim| (self.positions)(&dim.name());
        let within =
            |range: std::ops::Range<i64>, all: std::ops::Range<i64>| range.start.max(all.start)..range.end.min(all.end);
        Cuboid(dims.iter().map(|&dim| known(dim).map_or_else(|| all(dim), |range| within(range, all(dim)))).collect())
    }

    fn touch(&mut self, key: Use, part: Cuboid) {
        let whole = self.cuboid(&Domain::default(), &key.0.ty().dims());
        if let Some(part) = part.meet(&whole).filter(|_| !self.stays_in_cache(key.0)) {
            self.moved.entry(key).and_modify(|known| *known = known.hull(&part)).or_insert(part);
        }
    }

    /// Whether a field is a temporary that only this kernel uses.
    fn stays_in_cache(&self, field: Value) -> bool {
        let is_inside = |op: Op| self.stages.iter().any(|stage| stage.contains(op));
        let is_own = |user: Op| match user.view() {
            View::Load(load) => load.temp().users().all(is_inside),
            View::Store(store) => store.temp().def().is_some_and(is_inside),
            _ => false,
        };
        field.def().is_some() && field.users().all(is_own)
    }

    fn bytes(&self, (field, is_written): Use, part: &Cuboid) -> f64 {
        let is_fetched = is_written && !self.moved.contains_key(&(field, false));
        let dims = field.ty().dims();
        let inner = self.facts.contiguous_dim(&dims).filter(|&dim| self.facts.kind(dim) != DimKind::Local);
        let elements = in_whole_lines(part, dims.iter().position(|&dim| Some(dim) == inner));
        let factor = if is_fetched { self.facts.memory_prices().write_factor } else { 1.0 };
        factor * elements * field.ty().element().bytes() as f64
    }
}

/// Returns the points of a box, where a row along the axis `inner` counts as at least a cache line or a vector.
fn in_whole_lines(cuboid: &Cuboid, inner: Option<usize>) -> f64 {
    let row = inner.map_or(ROW_ALIGNMENT, |axis| cuboid.0[axis].end - cuboid.0[axis].start);
    cuboid.volume() * (ROW_ALIGNMENT as f64 / row.max(1) as f64).max(1.0)
}
