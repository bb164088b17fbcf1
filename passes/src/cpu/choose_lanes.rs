//! Chooses how many iterations each vector loop takes at a time, and whether it has a second body without masks.
//!
//! ```text
//! scf.for %k { ... } {stencil.vector}   =>   scf.for %k { ... } {stencil.vector, stencil.lanes = 8, stencil.masked}
//! ```
//!
//! This pass runs while reads still name their fields and tables. `vectorize` applies the choice once reads are loads
//! from addresses.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use crate::analysis::facts::ProgramFacts;
use crate::analysis::loops::{full_range, vector_loops};
use crate::analysis::sum::extent;
use crate::analysis::varying::varying_with;
use crate::options::Options;
use crate::rewrite::simplify::erase_dead;
use crate::target::cpu::{CACHE_WAYS, LINE_BYTES, vectors};
use crate::target::prices;

pub fn choose_lanes(program: ops::Program, options: &Options) {
    let facts = ProgramFacts::new(program, options);
    erase_dead(program.body());
    for kernel in program.kernels() {
        let is_structured = facts.horizontal(&kernel.domain().dims()).len() > 1;
        for op in vector_loops(*kernel) {
            let is_across_columns = op.along().is_some_and(|dim| facts.kind(dim) == DimKind::Horizontal);
            let is_in_blocks = op.along().is_some_and(|dim| facts.blocked_dims().contains(&dim));
            let body = Body { op, ops: op.descendants(), is_structured, is_across_columns, is_in_blocks };
            let lanes = body.lanes(facts.machine.vector_bits());
            op.set_vector(lanes > 1);
            if lanes > 1 {
                op.set_lanes(lanes as i64);
                // A structured grid's loops are long and often compute-bound, so even computing masks slows them.
                op.set_masked(facts.machine.has_cheap_masks() && !is_structured && !body.gathers_columns());
            }
        }
    }
}

/// A vector loop, and the ops in it.
struct Body {
    op: ops::For,
    ops: Vec<Op>,
    is_structured: bool,
    is_across_columns: bool,
    /// Whether the loop will be cut where blocks end, which may be after a single register's worth of columns.
    is_in_blocks: bool,
}

impl Body {
    fn lanes(&self, vector_bits: usize) -> usize {
        let per_register = vector_bits / self.widest_element();
        let for_streams = self.lanes_of_a_streamed_line().min(vectors::MOST_REGISTERS * per_register);
        for_streams.max(per_register * self.registers_per_value(vector_bits, per_register))
    }

    /// Returns the bits of the widest element, and at least 32: narrower data is rare, and with more lanes its indices
    /// would spill.
    fn widest_element(&self) -> usize {
        let bits = |&op: &Op| match op.view() {
            View::Write(write) => Some(write.value().ty().bits()),
            View::FieldRead(_) => Some(op.result(0).ty().bits()),
            _ => op.result_types().into_iter().find(|ty| ty.is_float()).map(Type::bits),
        };
        self.ops.iter().filter_map(bits).fold(32, u32::max) as usize
    }

    /// Returns the lanes that each streaming store needs to fill a cache line at once, or 0 if the loop has no such
    /// store.
    ///
    /// A core collects streaming stores in a few line-sized buffers, which reads also use. A line that is not filled at
    /// once is often written to memory in parts, which can double a kernel's time.
    fn lanes_of_a_streamed_line(&self) -> usize {
        let streamed = ops::Write::among(self.ops.iter().copied()).filter(|write| write.is_streaming());
        streamed.map(|write| (LINE_BYTES / write.value().ty().bytes()) as usize).max().unwrap_or(0)
    }

    /// Returns how many vector registers each value should span.
    fn registers_per_value(&self, vector_bits: usize, per_register: usize) -> usize {
        let (length, two) = (extent(full_range(self.op).0), 2 * per_register as i64);
        let has_maths = self.ops.iter().any(|op| op.is(OpKind::Math));
        // Horizontal rows often map to the same cache set, so many of them evict each other before half of a line is
        // used.
        let is_crowded = self.is_across_columns && ops::Read::among(self.ops.iter().copied()).count() > CACHE_WAYS;
        let has_loops = self.ops.iter().any(|op| op.is_loop());
        match vector_bits {
            // A maths function is a long chain of dependent ops. AVX-512 has the registers for four such chains. A
            // whole physics scheme has parallel work enough, and wider values would spill beyond the level 1 cache.
            512.. if has_maths && self.is_across_columns && self.is_structured => {
                if self.most_live_values() > vectors::MOST_LIVE_WIDE_VALUES { 1 } else { vectors::MOST_REGISTERS }
            }
            ..512 if has_maths || is_crowded => 2,
            // Each iteration of an inner loop waits for the one before, so even wide registers have time for a second.
            _ if has_loops && per_register <= 8 && length.is_none_or(|length| length >= two) => 2,
            _ if self.is_in_blocks => 1,
            // A core's out-of-order window is too small to reach the next vector of a long formula.
            512..
                if per_register <= 8 && length.is_some_and(|length| length % two == 0) && self.is_a_long_formula() =>
            {
                2
            }
            _ => 1,
        }
    }

    /// Estimates the most floating-point values that are live at once.
    fn most_live_values(&self) -> usize {
        let places: FxHashMap<Op, usize> = self.ops.iter().copied().zip(0..).collect();
        let (mut deaths, mut live, mut most) = (vec![0; self.ops.len()], 0, 0);
        for (place, op) in self.ops.iter().enumerate() {
            for value in op.results().into_iter().filter(|value| value.ty().is_float()) {
                deaths[value.users().filter_map(|user| places.get(&user).copied()).fold(place, usize::max)] += 1;
                live += 1;
            }
            most = most.max(live);
            live -= deaths[place];
        }
        most
    }

    /// Whether the body has much arithmetic, and no branches except those between a streaming and an ordinary store.
    fn is_a_long_formula(&self) -> bool {
        let chooses_a_store =
            |branch: ops::If| branch.condition().def().is_some_and(|test| test.is(OpKind::WholeVector));
        ops::If::among(self.ops.iter().copied()).all(chooses_a_store)
            && prices::of_float_ops(&self.ops) >= vectors::LONG_FORMULA
    }

    /// Whether the lanes read at positions that they have read from memory, as from a table. Such a gather costs twice
    /// as much under a mask.
    fn gathers_columns(&self) -> bool {
        let reads = Vec::from_iter(ops::Read::among(self.ops.iter().copied()));
        let indices = FxHashSet::from_iter(reads.iter().flat_map(|read| read.indices()));
        let is_a_position = |value: Value| {
            !value.ty().is_float() && !value.ty().is_bool() && !varying_with(value).is_disjoint(&indices)
        };
        self.is_across_columns && reads.iter().any(|read| read.is_table_entry() || is_a_position(read.result(0)))
    }
}
