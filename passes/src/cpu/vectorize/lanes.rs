//! Copies a loop's body so that it does several iterations at once. Only what differs between lanes is widened.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use super::delayed::Delayed;
use super::two_rows::Extremes;
use crate::analysis::speculation::may_trap;
use crate::analysis::varying::varying_with;
use crate::rewrite::low_level::{LowLevel, is_nontemporal, is_unmasked};
use crate::target::cpu::{LINE_BYTES, prefetch};
use crate::target::prices;

/// How a scalar value of the original loop is represented across the lanes.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// All lanes hold this number or address.
    Uniform(Value),
    /// Lane 0 has this index or address, and each further lane the next index or element.
    Linear(Value),
    /// Each lane holds its element of this vector.
    Vector(Value),
    /// Each lane holds an address: a common base plus the lane's offset, in elements.
    Scattered { base: Value, offsets: Value },
}

/// The state of making one vector copy of a loop's body, with `count` lanes.
pub struct Lanes {
    pub(super) count: usize,
    /// The values that may differ between lanes. This tells in advance which values an inner loop must carry as
    /// vectors.
    pub(super) varying: FxHashSet<Value>,
    /// The representation of each value copied so far. A value with no entry comes from outside the loop.
    shapes: FxHashMap<Value, Shape>,
    /// The conditions that have the same value in all lanes, each with that value if it is known.
    agreed: FxHashMap<Value, Option<bool>>,
    /// The lanes of each vector of table entries, loaded as scalars, which is cheaper than extracting them from the
    /// vector.
    pub(super) scalar_lanes: FxHashMap<Value, Vec<Value>>,
    /// The indices that are the counter plus an offset read from data, and the addresses at such indices. Their lanes
    /// are usually consecutive.
    pub(super) likely_consecutive: FxHashSet<Value>,
    /// The extreme lanes of each vector of indices that loads choose their rows by.
    pub(super) extremes: FxHashMap<Value, Extremes>,
    /// The branches that choose between two rows and a gather. With no active lane, they cost less than a jump over
    /// them.
    pub(super) row_choices: FxHashSet<Op>,
    /// Whether the copy runs only at the ends of the loop, so that its size matters more than its speed.
    pub(super) is_rare: bool,
    /// The number of loops, scalar reads and scalar divisions emitted. No mask guards these, so they are safe only if
    /// some lane is active.
    unmasked_ops: usize,
    pub(super) delayed: Delayed,
}

/// One side of a branch that is being emitted.
struct Side<'a> {
    /// The insertion point at the end of the side's block, which has no terminator yet.
    end: Builder,
    values: Vec<Value>,
    /// The state of the [`Delayed`] stores after the side has run.
    pending: &'a [Value],
}

impl Lanes {
    /// Starts a copy in which the loop's `counter` is `first` in lane 0, and one more in each further lane.
    pub fn new(
        count: usize,
        counter: Value,
        first: Value,
        agreed: &[(Value, Option<bool>)],
        is_rare: bool,
        delayed: Delayed,
    ) -> Self {
        Self {
            count,
            varying: varying_with(counter),
            shapes: [(counter, Shape::Linear(first))].into_iter().collect(),
            agreed: agreed.iter().copied().collect(),
            scalar_lanes: FxHashMap::default(),
            likely_consecutive: FxHashSet::default(),
            extremes: FxHashMap::default(),
            row_choices: FxHashSet::default(),
            is_rare,
            unmasked_ops: 0,
            delayed,
        }
    }

    /// Emits the mask of the lanes whose number is below `limit`.
    pub fn below(builder: Builder, limit: Value, count: usize) -> Value {
        builder.less(builder.lane_numbers(limit.ty(), count), builder.broadcast(limit, count))
    }

    pub(super) fn shape(&self, value: Value) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Shape::Uniform(value))
    }

    pub(super) fn uniform(&self, value: Value) -> Option<Value> {
        if let Shape::Uniform(value) = self.shape(value) { Some(value) } else { None }
    }

    pub(super) fn vector(&self, builder: Builder, value: Value) -> Value {
        match self.shape(value) {
            Shape::Uniform(value) => builder.broadcast(value, self.count),
            Shape::Linear(first) => {
                builder.addi(builder.broadcast(first, self.count), builder.lane_numbers(first.ty(), self.count))
            }
            Shape::Vector(vector) => vector,
            Shape::Scattered { .. } => unreachable!("addresses are only loaded from and stored to"),
        }
    }

    pub(super) fn vectors(&self, builder: Builder, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.vector(builder, value)).collect()
    }

    pub(super) fn define(&mut self, old: &[Value], new: &[Value]) {
        let shape = |new: Value| if new.ty().lanes().is_some() { Shape::Vector(new) } else { Shape::Uniform(new) };
        self.shapes.extend(old.iter().zip(new).map(|(&old, &new)| (old, shape(new))));
    }

    /// Emits the vector form of a block's ops. `mask` holds the active lanes, or is `None` if all are active.
    pub fn block(&mut self, builder: Builder, block: Block, mask: Option<Value>) {
        for op in block.statements() {
            let builder = builder.with_loc(op.loc());
            match op.view() {
                View::If(branch) => match self.uniform(branch.condition()) {
                    Some(condition) => self.uniform_branch(builder, branch, condition, mask),
                    None => self.divergent_branch(builder, branch, mask),
                },
                View::For(inner) => self.for_loop(builder, inner, mask),
                View::While(inner) => self.while_loop(builder, inner, mask),
                _ => self.op(builder, op, mask),
            }
            self.unmasked_ops += usize::from(op.is_loop());
        }
    }

    fn op(&mut self, builder: Builder, op: Op, mask: Option<Value>) {
        let operands = op.operands();
        if let Some(uniform) = operands.iter().map(|&operand| self.uniform(operand)).collect::<Option<Vec<_>>>() {
            self.unmasked_ops += usize::from(op.is(LlvmOp::Load) || may_trap(op));
            return self.define(&op.results(), &builder.copy_shell(op, &uniform).results());
        }
        let shapes: Vec<_> = operands.iter().map(|&operand| self.shape(operand)).collect();
        let scalar = |operands: &[Value]| builder.copy_shell(op, operands).result(0);
        let agreed = op.results().first().and_then(|result| self.agreed.get(result));
        let shape = match (op.view(), shapes.as_slice()) {
            _ if let Some(&Some(truth)) = agreed => Shape::Uniform(builder.bool(truth)),
            // A streaming store writes a whole vector, which may be longer than a cache line, so both ends are tested.
            (View::WholeVector(_), &[Shape::Linear(first), Shape::Uniform(length)]) => {
                let last = builder.addi(first, builder.index(self.count as i64 - 1));
                let [first, last] = [first, last].map(|offset| builder.cmpi(IntPredicate::Ult, offset, length));
                Shape::Uniform(builder.andi(first, last))
            }
            (_, &[Shape::Linear(a), Shape::Uniform(b)] | &[Shape::Uniform(a), Shape::Linear(b)])
                if agreed.is_some() =>
            {
                Shape::Uniform(scalar(&[a, b]))
            }
            (View::Llvm(LlvmOp::Store), &[_, Shape::Linear(first)]) if is_nontemporal(op) => {
                let vector = self.vector(builder, operands[0]);
                return self.delayed.stream(builder, op, first, vector);
            }
            (View::Llvm(LlvmOp::Store), &[_, address]) => {
                let element = operands[0].ty();
                builder.store_lanes(addresses(builder, address, element), self.vector(builder, operands[0]), mask);
                return;
            }
            (View::Llvm(LlvmOp::Prefetch), &[address]) => return self.prefetch(builder, op, address),
            (View::Llvm(LlvmOp::Load), _) if !self.is_rare && is_unmasked(op) => {
                self.unmasked_ops += 1;
                Shape::Vector(self.load(builder, op, None))
            }
            (View::Llvm(LlvmOp::Load), _) => Shape::Vector(self.load(builder, op, mask)),
            (View::Llvm(LlvmOp::Gep), &[base, offset]) => match (base, offset) {
                (Shape::Uniform(a), Shape::Linear(b)) | (Shape::Linear(a), Shape::Uniform(b)) => {
                    Shape::Linear(scalar(&[a, b]))
                }
                (Shape::Scattered { base, offsets }, Shape::Uniform(b)) => {
                    Shape::Scattered { base: scalar(&[base, b]), offsets }
                }
                _ => self.scatter(builder, base, self.vector(builder, operands[1])),
            },
            (View::Arith(Arith::AddI), &[Shape::Uniform(a), Shape::Linear(b)])
            | (View::Arith(Arith::AddI | Arith::SubI), &[Shape::Linear(a), Shape::Uniform(b)]) => {
                Shape::Linear(scalar(&[a, b]))
            }
            (View::Arith(Arith::IndexCast), &[Shape::Linear(a)]) if op.result(0).ty().bits() == 64 => {
                Shape::Linear(scalar(&[a]))
            }
            _ => {
                let mut vectors = self.vectors(builder, &operands);
                // A branch may be all that keeps a divisor from being zero, and inactive lanes divide too.
                if let Some(mask) = mask.filter(|_| may_trap(op)) {
                    vectors[1] = builder.select(mask, vectors[1], builder.int(vectors[1].ty(), 1));
                }
                let vector = scalar(&vectors);
                vector.set_type(vector.ty().vector_of(self.count));
                if op.is(Arith::IndexCast)
                    && let Some(lanes) = self.scalar_lanes.get(&vectors[0])
                {
                    self.scalar_lanes.insert(vector, lanes.iter().map(|&lane| scalar(&[lane])).collect());
                }
                Shape::Vector(vector)
            }
        };
        let counts = |(operand, shape)| matches!(shape, Shape::Linear(_)) || self.likely_consecutive.contains(operand);
        if keeps_consecutive(op) && operands.iter().zip(shapes).any(counts) {
            self.likely_consecutive.insert(op.result(0));
        }
        self.shapes.insert(op.result(0), shape);
    }

    /// Emits one prefetch per cache line's worth of lanes, or several if a plan's list has scattered the lanes.
    fn prefetch(&mut self, builder: Builder, op: Op, address: Shape) {
        let Some(element) = op.operand(0).def().and_then(|step| step.attr("elem_type")?.as_type()) else { return };
        let (address, share) = match self.row_address(op.operand(0)) {
            Some(rows) => (self.furthest_row(builder, &rows, element), 1),
            None => (address, if self.is_loaded_per_lane(op.operand(0)) { prefetch::GATHERED_LINES } else { 1 }),
        };
        for lane in (0..self.count).step_by((LINE_BYTES / element.bytes() / share) as usize) {
            let (base, offset) = match address {
                Shape::Linear(first) => (first, builder.i64(lane as i64)),
                Shape::Scattered { base, offsets } => (base, self.lane(builder, offsets, lane)),
                Shape::Uniform(_) | Shape::Vector(_) => return,
            };
            builder.copy_shell(op, &[builder.gep(base, element, offset)]);
        }
    }

    /// Whether an address is offset by a number that each lane has loaded.
    fn is_loaded_per_lane(&self, value: Value) -> bool {
        value.def().filter(|_| self.varying.contains(&value)).is_some_and(|op| match op.view() {
            View::Llvm(LlvmOp::Load) => true,
            View::Llvm(LlvmOp::Gep) | View::Arith(Arith::IndexCast) => {
                op.operands().into_iter().any(|one| self.is_loaded_per_lane(one))
            }
            _ => false,
        })
    }

    /// Returns the addresses `base` plus the vector of offsets `more`.
    fn scatter(&self, builder: Builder, base: Shape, more: Value) -> Shape {
        let (base, offsets) = match base {
            Shape::Linear(base) => (base, builder.addi(more, builder.lane_numbers(more.ty().element(), self.count))),
            Shape::Scattered { base, offsets } => (base, builder.addi(offsets, more)),
            Shape::Uniform(base) | Shape::Vector(base) => (base, more),
        };
        Shape::Scattered { base, offsets }
    }

    fn uniform_branch(&mut self, builder: Builder, op: ops::If, condition: Value, mask: Option<Value>) {
        if let Some(truth) = condition.constant_int() {
            let Some(side) = op.branch(truth != 0) else { return };
            self.block(builder, side, mask);
            let shapes: Vec<_> = side.yielded().into_iter().map(|value| self.shape(value)).collect();
            self.shapes.extend(op.results().into_iter().zip(shapes));
            return;
        }
        let (pending, sides) = (self.delayed.state.clone(), [true, false].map(|taken| op.branch(taken)));
        let copies = sides.map(|side| {
            let inner = builder.new_block(&[]);
            side.into_iter().for_each(|side| self.block(inner, side, mask));
            (inner, std::mem::replace(&mut self.delayed.state, pending.clone()))
        });
        let yielded = sides.map(|side| side.map(Block::yielded).unwrap_or_default());
        let stays_uniform = |number: usize| yielded.iter().all(|values| self.uniform(values[number]).is_some());
        let [then, otherwise] = [0, 1].map(|side| {
            let inner = copies[side].0;
            let new = |(number, &value): (usize, &Value)| {
                self.uniform(value).filter(|_| stays_uniform(number)).unwrap_or_else(|| self.vector(inner, value))
            };
            Side { end: inner, values: yielded[side].iter().enumerate().map(new).collect(), pending: &copies[side].1 }
        });
        let results = self.join(builder, condition, then, otherwise);
        self.define(&op.results(), &results);
    }

    /// Emits a branch between two sides, and returns its values. The stores that are pending after it are those of the
    /// side that was taken.
    fn join(&mut self, builder: Builder, condition: Value, then: Side, otherwise: Side) -> Vec<Value> {
        let changed = Vec::from_iter((0..then.pending.len()).filter(|&at| then.pending[at] != otherwise.pending[at]));
        let [first, second] = [&then, &otherwise].map(|side| {
            let pending = changed.iter().map(|&at| side.pending[at]);
            side.end.scf_yield(&Vec::from_iter(side.values.iter().copied().chain(pending)))
        });
        let is_idle = second.statements().is_empty() && second.yielded().is_empty();
        if is_idle {
            second.discard();
        }
        let mut results = builder.if_blocks(condition, first, (!is_idle).then_some(second)).results();
        self.delayed.state = then.pending.to_vec();
        changed
            .into_iter()
            .zip(results.split_off(then.values.len()))
            .for_each(|(at, new)| self.delayed.state[at] = new);
        results
    }

    /// Emits a branch whose condition differs between lanes: each side runs under its mask, and the results are
    /// blended.
    fn divergent_branch(&mut self, builder: Builder, op: ops::If, mask: Option<Value>) {
        let condition = self.vector(builder, op.condition());
        let mut results = Vec::new();
        for (side, taken) in [true, false].into_iter().filter_map(|taken| Some((op.branch(taken)?, taken))) {
            let lanes = if taken { condition } else { builder.not(condition) };
            let mask = mask.map_or(lanes, |mask| builder.andi(mask, lanes));
            let (inner, outer_unmasked) = (builder.new_block(&[]), self.unmasked_ops);
            let before = self.delayed.state.clone();
            self.block(inner, side, Some(mask));
            let values = self.vectors(inner, &side.yielded());
            let priced = inner.block().ops().into_iter().filter(|op| !self.row_choices.contains(op));
            let cost: f64 = priced.flat_map(|op| op.descendants().into_iter().chain([op])).map(prices::of_op).sum();
            let must_jump = std::mem::replace(&mut self.unmasked_ops, outer_unmasked) > outer_unmasked;
            if must_jump || cost > prices::WORTH_A_JUMP {
                let (after, end) = (self.delayed.state.clone(), builder.new_block(&[]));
                let skipped =
                    Side { end, values: values.iter().map(|value| end.zero(value.ty())).collect(), pending: &before };
                results.push(self.join(
                    builder,
                    builder.any_lane(mask),
                    Side { end: inner, values, pending: &after },
                    skipped,
                ));
            } else {
                inner.block().ops().into_iter().for_each(|op| builder.adopt(op));
                inner.block().discard();
                results.push(values);
            }
        }
        if let [then, otherwise] = results.as_slice() {
            let blended: Vec<_> = then.iter().zip(otherwise).map(|(&a, &b)| builder.select(condition, a, b)).collect();
            self.define(&op.results(), &blended);
        }
    }
}

/// Returns the address of lane 0 if the lanes are consecutive, and otherwise a vector with one address per lane.
pub(super) fn addresses(builder: Builder, shape: Shape, element: Type) -> Value {
    match shape {
        Shape::Linear(first) => first,
        Shape::Scattered { base, offsets } => builder.gep(base, element, offsets),
        Shape::Uniform(_) | Shape::Vector(_) => unreachable!("each lane writes an element of its own"),
    }
}

/// Whether an op keeps consecutive lanes consecutive, provided that the offset or bound it applies is the same in all.
fn keeps_consecutive(op: Op) -> bool {
    use Arith::*;
    matches!(op.view(), View::Arith(AddI | SubI | MinSI | MaxSI | IndexCast | ExtSI | TruncI) | View::Llvm(LlvmOp::Gep))
}
