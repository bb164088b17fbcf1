//! The cost model of fusion. It chooses to inline, tile or materialize a producer, whichever costs least in repeated
//! work and in bytes moved.

use rustc_hash::FxHashSet;
use stencil_base::Fusion;
use stencil_dialects::prelude::*;

use super::Fuser;
use super::columns::{has_loops, repetitions};
use super::inline_sites::InlineSite;
use super::tiling::Tiling;
use super::transitive_inputs::{Effort, Reads};
use crate::analysis::comparison::{Comparison, enclosing_conditions, implied_by};
use crate::analysis::registers::registers_of;
use crate::analysis::sum::extent;
use crate::target::cpu::vectors::BOUNDARY_WIDTH;
use crate::target::{budgets, gpu, workload};
use stencil_dialects::ops::Placement;

fn verb(placement: Placement) -> &'static str {
    match placement {
        Placement::Inline => "inlined",
        Placement::Tile => "tiled",
        Placement::Materialize => "materialized",
    }
}

/// An apply counts as computed more than once per point above this many executions, which allows for rounding.
const ONCE: f64 = 1.01;

impl Fuser<'_> {
    /// Chooses the placement of an apply that is read at `sites`. Also returns the reason, unless the choice is
    /// obvious.
    pub(super) fn choose(&mut self, producer: Producer, sites: &[InlineSite]) -> Result<(Placement, Option<String>)> {
        let place = self.facts.options.places.iter().rfind(|place| place.holds(*producer)).map(|place| place.placement);
        let wish = match (producer.placement(), place) {
            (Some(Placement::Materialize), _) => {
                return Ok((Placement::Materialize, Some("materialized, as asked".to_owned())));
            }
            (Some(Placement::Tile), _) => {
                return Ok((self.require_tiling(producer, sites)?, Some("tiled, as asked".to_owned())));
            }
            (Some(Placement::Inline), _) | (None, Some(Placement::Inline)) => Fusion::Inline,
            (None, Some(Placement::Tile)) => Fusion::Tile,
            (None, Some(Placement::Materialize)) => Fusion::Materialize,
            (None, None) => self.facts.options.fusion,
        };
        let points = self.points(&producer.domain());
        let executions: Vec<_> = sites.iter().map(|site| self.executions(site)).collect();
        let repeats = executions.iter().sum::<f64>() / points;
        let is_own = |(&path, dim)| self.paths.is_axis(path, dim);
        let is_pointwise = sites.iter().all(|site| site.paths.iter().zip(producer.dims()).all(is_own));
        if self.feeds_a_transposed_scan(producer, sites) {
            let is_tiled = !is_pointwise
                && self.tiling(producer, sites).is_ok()
                && (wish == Fusion::Tile || wish == Fusion::Auto && self.is_better_tiled(producer, sites, &executions));
            let (choice, how) =
                if is_tiled { (Placement::Tile, "tiled, to be ") } else { (Placement::Materialize, "") };
            return Ok((choice, Some(format!("{how}kept apart from the scan that reads it"))));
        }
        if wish == Fusion::None && self.facts.is_large(producer.result(0)) && !is_pointwise {
            return Ok((Placement::Materialize, Some("materialized, as nothing is to be fused".to_owned())));
        }
        // The option `place` names a source line, which has many ops. It is meant only for those that would otherwise
        // be computed more than once.
        if let Some(place @ (Placement::Tile | Placement::Materialize)) = place.filter(|_| repeats > ONCE) {
            let choice =
                if place == Placement::Tile { self.require_tiling(producer, sites)? } else { Placement::Materialize };
            return Ok((choice, Some(format!("{}, as asked", verb(choice)))));
        }
        if sites.len() == 1 && repeats < ONCE {
            return Ok((Placement::Inline, None));
        }

        let effort = self.transitive_inputs.effort(*producer);
        let growth = (sites.len() - 1) as f64 * effort.size;
        let (choice, why) =
            if growth > if wish == Fusion::Inline { budgets::FORCED_INLINED_OPS } else { budgets::INLINED_OPS } {
                let is_tile = |&(choice, _): &(Placement, f64)| choice == Placement::Tile;
                let fits_a_box = wish != Fusion::Materialize
                    && self.facts.machine.has_tile_cache()
                    && self.tiling(producer, sites).is_ok_and(|tiling| !tiling.shape.is_gathered())
                    && self.costs(producer, sites, &executions, effort).iter().any(is_tile);
                (
                    if fits_a_box { Placement::Tile } else { Placement::Materialize },
                    format!(
                        "its copies would add {} ops",
                        if growth < 1e9 { format!("{growth:.0}") } else { "billions of".to_owned() }
                    ),
                )
            } else if wish == Fusion::Auto && repeats < ONCE && self.is_sparse(producer) {
                // Each site reads another slot, so no work is repeated. If the transitive inputs are too big to copy,
                // they take less memory to store than this temp with all its slots.
                (Placement::Inline, "each is another slot".to_owned())
            } else if wish == Fusion::Tile && !is_pointwise && self.tiling(producer, sites).is_ok() {
                (Placement::Tile, "as asked".to_owned())
            } else if matches!(wish, Fusion::Auto | Fusion::Tile | Fusion::None) {
                let costs = self.costs(producer, sites, &executions, effort);
                let cheapest = costs.iter().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(Placement::Inline, |cost| cost.0);
                let costs: Vec<_> =
                    costs.iter().map(|(choice, cost)| format!("{:.0} {}", cost / points, verb(*choice))).collect();
                (cheapest, format!("a point costs {}", costs.join(", ")))
            } else if wish == Fusion::Materialize && sites.len() > 1 && repeats > ONCE {
                (Placement::Materialize, "as asked".to_owned())
            } else {
                (Placement::Inline, "as asked".to_owned())
            };
        let preposition = if choice == Placement::Inline { "at" } else { "for" };
        Ok((choice, Some(format!("{} {preposition} {} positions: {why}", verb(choice), sites.len()))))
    }

    fn is_sparse(&self, producer: Producer) -> bool {
        producer.dims().into_iter().any(|dim| self.facts.kind(dim) == DimKind::Local)
    }

    fn require_tiling(&self, producer: Producer, sites: &[InlineSite]) -> Result<Placement> {
        self.tiling(producer, sites)
            .map(|_| Placement::Tile)
            .map_err(|why| producer.error(format!("this cannot be tiled: {why}")))
    }

    /// Whether a producer should stay out of a scan that reads it and runs along the contiguous dimension. Such a scan
    /// must transpose each operand, so it should have few, and none that is read through a table.
    fn feeds_a_transposed_scan(&self, producer: Producer, sites: &[InlineSite]) -> bool {
        let dims = producer.dims();
        let is_transposed = |site: &InlineSite| {
            let stage = &self.stages[site.stage];
            stage.sweep.is_some_and(|sweep| {
                self.facts.scans_along_contiguous(&stage.dims, sweep.dim)
                    && self.facts.scans_along_contiguous(&dims, sweep.dim)
            })
        };
        sites.iter().any(is_transposed) && !self.transitive_inputs.reads_one_column_at_most(*producer)
    }

    /// Whether all the scans that read a producer would gain from a halo. That holds for a transposed scan that reads
    /// other columns, as it must read those lane by lane anyway. One that stays in its column would lose its transposed
    /// copy. For any other scan the halo would be computed in short rows on every level, which memory delivers slowly.
    fn suits_its_scans(&self, producer: Producer, sites: &[InlineSite]) -> bool {
        let dims = producer.dims();
        let leaves_its_column = |site: &InlineSite| {
            let mut along = site.paths.iter().zip(&dims);
            along.any(|(&path, &dim)| self.facts.kind(dim) == DimKind::Horizontal && !self.paths.is_axis(path, dim))
        };
        sites.iter().all(|site| {
            let stage = &self.stages[site.stage];
            stage.sweep.is_none_or(|sweep| {
                self.facts.scans_along_contiguous(&stage.dims, sweep.dim)
                    && sites.iter().any(|other| other.stage == site.stage && leaves_its_column(other))
            })
        })
    }

    /// Whether a producer costs less tiled than materialized.
    fn is_better_tiled(&mut self, producer: Producer, sites: &[InlineSite], executions: &[f64]) -> bool {
        let effort = self.transitive_inputs.effort(*producer);
        let costs = self.costs(producer, sites, executions, effort);
        let apart = costs.into_iter().filter(|&(choice, _)| choice != Placement::Inline);
        apart.min_by(|a, b| a.1.total_cmp(&b.1)).is_some_and(|(choice, _)| choice == Placement::Tile)
    }

    /// Returns each possible placement of a producer with its cost, in additions. `executions` says how often each site
    /// would run.
    fn costs(
        &mut self,
        producer: Producer,
        sites: &[InlineSite],
        executions: &[f64],
        effort: Effort,
    ) -> Vec<(Placement, f64)> {
        let prices = self.facts.memory_prices();
        let price = |effort: Effort| effort.price(&prices);
        let one_read = Effort::one_read(self.facts.is_large(producer.result(0)));
        let work = self.work_of(*producer);
        let (timing, joined) = self.destination(&work);
        let points = self.points(&producer.domain());
        let results = producer.results().into_iter().filter(|temp| temp.is_used());
        let bytes = points * results.map(|temp| temp.ty().element().bytes()).sum::<i64>() as f64;

        let (mut inline, mut materialize) = (0.0, points * price(effort));
        let mut kernels: Vec<usize> = Vec::new();
        for (site, count) in sites.iter().zip(executions) {
            let is_gathered = self.paths.is_gathered(&site.paths);
            let there = |effort: Effort| count * price(if is_gathered { effort.gathered() } else { effort });
            let large_reads = Reads {
                gathered: effort.large_reads.gathered * self.distinct_share(producer, site),
                ..effort.large_reads
            };
            inline += there(Effort { large_reads, ..effort });
            materialize += if joined == Some(site.stage) { 0.0 } else { there(one_read) };
            if !kernels.iter().any(|&stage| self.share_a_kernel(stage, site.stage)) {
                kernels.push(site.stage);
            }
        }

        let is_own = |&stage: &usize| joined == Some(stage) || self.would_share_a_kernel(&work, timing, stage);
        let own = (0..self.stages.len()).find(is_own);
        let others = kernels.iter().filter(|stage| !is_own(stage)).count() as f64;
        let traffic = kernels.iter().map(|&stage| self.new_bytes(producer, Some(stage))).sum::<f64>() * prices.byte;
        let is_structured = self.facts.horizontal(&producer.dims()).len() > 1;
        let buffered_reads =
            executions.iter().sum::<f64>() * if is_structured { prices.box_read } else { prices.large_read.direct };
        let tile = points * prices.halo_overlap * (price(effort) + prices.halo) + buffered_reads + traffic;
        inline = inline * self.register_penalty(sites, effort) + traffic;
        materialize += self.new_bytes(producer, own) * prices.byte;
        materialize += if others > 0.0 {
            bytes * (prices.write_factor + others) * prices.byte * self.share_of_traffic(sites)
        } else {
            points * prices.tile_buffer
        };
        materialize += if own.is_none() { prices.launch } else { 0.0 };
        let mut costs = vec![(Placement::Inline, inline), (Placement::Materialize, materialize)];
        let is_worth_tiling = |tiling: Tiling| {
            // Across the columns of a mesh, a CPU would have to gather every operand of the halo.
            let has_vectors = self.facts.machine.has_thread_blocks()
                || self.facts.is_vertical_contiguous()
                || !tiling.shape.is_gathered();
            let is_wanted = self.facts.options.fusion != Fusion::None;
            let has_room =
                sites.iter().all(|site| self.stages[site.stage].timing.step + 1 < budgets::STAGES_IN_SEQUENCE);
            let has_room = has_room && self.fits_two_warps(producer, &tiling);
            let can_gain = others > 0.0 && has_vectors && self.suits_its_scans(producer, sites);
            can_gain && is_wanted && has_room && !self.is_overwritten_by_then(*producer, tiling.host)
        };
        costs.extend(self.tiling(producer, sites).is_ok_and(is_worth_tiling).then_some((Placement::Tile, tile)));
        if costs.iter().any(|&(_, cost)| cost < inline) && self.are_copies_free(*producer, sites, executions) {
            costs[0] = (Placement::Inline, traffic);
        }
        costs
    }

    /// Returns the share of an inline site's gathers that a GPU still makes after the pass `compose-tables`.
    fn distinct_share(&self, producer: Producer, site: &InlineSite) -> f64 {
        let &[table] = self.transitive_inputs.tables(*producer) else { return 1.0 };
        let dims = &self.stages[site.stage].dims;
        let mut chains =
            site.paths.iter().flat_map(|&path| dims.iter().filter_map(move |&dim| self.paths.chain(path, dim)));
        let leads_back =
            chains.any(|chain| chain.last().is_some_and(|&(outer, _)| self.facts.is_inverse(outer, table)));
        let width = table.ty().as_table().map_or(1, |table| table.width);
        let own = (0..width).filter(|&slot| self.facts.is_own_slot(table, slot)).count() as i64;
        let is_composed = self.facts.machine.composes_tables && leads_back;
        if is_composed { (width - own - 1).max(0) as f64 / width as f64 } else { 1.0 }
    }

    /// Returns the factor by which inlining gets more expensive because of the registers that the copies take on a GPU.
    fn register_penalty(&mut self, sites: &[InlineSite], effort: Effort) -> f64 {
        let Some(budget) = self.facts.machine.register_budget.filter(|_| effort.registers() >= gpu::FEW_REGISTERS)
        else {
            return 1.0;
        };
        let copies = |number: usize| sites.iter().filter(|site| site.stage == number).count();
        let Some(number) = sites.iter().map(|site| site.stage).max_by_key(|&number| copies(number)) else { return 1.0 };
        let stage = &self.stages[number];
        let before = registers_of(stage.body, self.facts.innermost_dim(&stage.dims), &mut self.paths);
        ((before + copies(number) as f64 * effort.registers()) / budget.max(before)).max(1.0).powi(2)
    }

    /// Returns how many more bytes the kernel of `stage` would read if it computed a producer. `None` is a new kernel.
    fn new_bytes(&self, producer: Producer, stage: Option<usize>) -> f64 {
        let siblings = (0..self.stages.len()).filter(|&other| stage.is_some_and(|one| self.share_a_kernel(one, other)));
        let read = self.leaves_of(siblings, Some(*producer));
        let bytes = |leaf: Op| self.usual_bytes(leaf.result(0));
        let share = (self.points(&producer.domain()) / self.usual_points(&producer.dims())).min(1.0);
        share
            * self
                .transitive_inputs
                .leaves(*producer)
                .into_iter()
                .filter(|leaf| !read.contains(leaf))
                .map(bytes)
                .sum::<f64>()
    }

    /// Returns the loads and other ops that cannot be inlined which `stages` read, other than through the op `except`.
    pub(super) fn leaves_of(&self, stages: impl IntoIterator<Item = usize>, except: Option<Op>) -> FxHashSet<Op> {
        let accessed = stages.into_iter().flat_map(|number| &self.stages[number].frontier);
        accessed.filter(|&&op| Some(op) != except).flat_map(|&op| self.transitive_inputs.leaves(op)).collect()
    }

    /// Estimates how often the copy at an inline site would be computed.
    fn executions(&self, site: &InlineSite) -> f64 {
        let stage = &self.stages[site.stage];
        let iterations = self.barriers.repetitions(stage.timing.phase);
        if let Some(dims) = site.accesses[0].ancestors().find_map(|op| ops::For::of(op)?.folds()) {
            return iterations * self.usual_points(&dims);
        }
        let conditions = enclosing_conditions(site.block).flat_map(|(condition, taken)| {
            implied_by(condition, taken).into_iter().filter_map(move |one| Some(Comparison::of(one)?.when(taken)))
        });
        let cuts: Vec<_> = conditions.collect();
        // What does not change along the innermost loop is computed ahead of it, unless it has loops of its own.
        let hoisted = self.facts.innermost_dim(&stage.dims).filter(|_| !has_loops(site));
        let count = |(axis, &dim): (usize, &Dim)| {
            if Some(dim) == hoisted
                && stage.dims.len() > 1
                && !site.paths.iter().any(|&one| self.paths.follows(one, dim))
            {
                return workload::HOISTED_EXECUTIONS;
            }
            let here = || cuts.iter().filter(|cut| cut.axis == stage.body.arg(axis));
            let lengths = here()
                .filter(|cut| cut.below)
                .flat_map(|upper| here().filter(|cut| !cut.below).filter_map(|lower| upper.cut.minus(lower.cut)));
            self.extent(dim, lengths.min())
        };
        iterations
            * stage.dims.iter().enumerate().map(count).product::<f64>()
            * repetitions(site, |dim| self.usual_extent(dim))
    }

    fn points(&self, domain: &Domain) -> f64 {
        domain.iter().map(|&range| self.extent(range.dim, extent(range))).product()
    }

    /// Estimates the length of a range along `dim`, given its `known` length if that is a constant. A range that is
    /// reached through a table is never known, so to keep a mesh's sizes comparable, known ones above 1 are ignored.
    fn extent(&self, dim: Dim, known: Option<i64>) -> f64 {
        let is_edge = |known: i64| known <= 1 || known <= BOUNDARY_WIDTH && self.facts.is_structured();
        let believed = known.filter(|&known| is_edge(known) || self.facts.kind(dim) != DimKind::Horizontal);
        believed.map_or(self.usual_extent(dim), |known| known.max(1) as f64)
    }

    /// Returns the bytes of a whole field or temp in a typical workload.
    pub(super) fn usual_bytes(&self, value: Value) -> f64 {
        self.usual_points(&value.ty().dims()) * value.ty().element().bytes() as f64
    }

    pub(super) fn usual_points(&self, dims: &[Dim]) -> f64 {
        dims.iter().map(|&dim| self.usual_extent(dim)).product()
    }

    fn usual_extent(&self, dim: Dim) -> f64 {
        match self.facts.kind(dim) {
            DimKind::Horizontal => workload::COLUMNS * self.facts.relative_size(dim),
            DimKind::Vertical => workload::LEVELS,
            _ => workload::OTHER_POSITIONS,
        }
    }
}
