//! Infers, backwards from the stores, a box in which each temp is needed, and the part of each argument that must
//! exist.
//!
//! ```text
//! %t = stencil.apply (%k: @K) { %a[%k - 1] }          stencil.require %a [@K = %lo - 1 to %hi - 1]
//! stencil.store %t into %b [@K = %lo to %hi]     =>   stencil.require %b [@K = %lo to %hi]
//!                                                     %t = stencil.apply (%k: @K) on [@K = %lo to %hi] ...
//! ```
//!
//! Later passes rely on this: *computing a temp anywhere in its domain stays within the domains of what it reads.*
//! A branch narrows the box if its condition is uniform or compares an axis with a uniform value. A read through a
//! table needs the range from the least to the greatest entry in the rows that are used.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use crate::analysis::comparison::{Comparison, implied_by, is_uniform};
use crate::analysis::sum::{LIMIT, Sum};
use crate::prepare::expand_arrays::expand_arrays;
use crate::prepare::expand_choices::expand_choices;
use crate::prepare::flatten::require_flat;
use crate::rewrite::region::{Region, empty_domain};
use crate::rewrite::simplify::simplify;
use crate::rewrite::statements::move_scalars_first;
use crate::rewrite::symbolic::Symbolic;

pub fn infer_domains(program: ops::Program) -> Result<()> {
    require_flat(program)?;
    expand_choices(program);
    expand_arrays(program);
    simplify(program);
    let Some(first) = move_scalars_first(program) else { return Ok(()) };
    let mut inference = Inference::before(first, Domain::default());
    for op in program.statements().into_iter().rev() {
        inference.symbolic.builder = Builder::before(first).with_loc(op.loc());
        match op.view() {
            View::Store(store) => inference.store(store)?,
            View::Alloc(carried) => inference.check_carried(carried)?,
            View::Load(load) => {
                let needs = inference.needs.remove(&load.temp()).unwrap_or_default();
                inference.needs.entry(load.field()).or_default().extend(needs);
            }
            _ if let Some(producer) = Producer::of(op) => producer.set_domain(&inference.producer(producer)?),
            _ => {}
        }
    }
    // Tables are checked first, because a missing row would otherwise be reported as a strange range of neighbours.
    let (tables, others): (Vec<_>, _) = program.params().into_iter().partition(|one| one.ty().as_table().is_some());
    for memory in tables.into_iter().chain(others) {
        if let Some(region) = inference.hull(&[memory]).filter(|region| !region.domain.is_empty()) {
            let domain = region.to_domain(&mut inference.symbolic);
            Builder::before(first).with_loc(memory.loc()).require(memory, &domain);
        }
    }
    Ok(())
}

/// The state of domain inference, which visits a program's statements from last to first.
pub struct Inference {
    pub symbolic: Symbolic,
    /// Ranges for the dimensions that are not inferred: any need along such a dimension counts as its whole range.
    whole: Domain,
    /// The regions in which each temp, field and table is read or written.
    needs: FxHashMap<Value, Vec<Region>>,
    /// Maps the part of a region in which a condition holds to the part in which it fails, and to the whole region.
    halves: FxHashMap<Region, Vec<(Region, Region)>>,
    /// The range of entries that has been emitted for each table, range of rows and slot.
    table_ranges: FxHashMap<(Value, Sum, Sum, Option<i64>), [Value; 2]>,
    /// The values that already have a run-time check against [`LIMIT`].
    limited: FxHashSet<Value>,
}

impl Inference {
    /// Starts an inference that emits its bounds and checks ahead of `first`. Along the dimensions of `whole`, every
    /// need counts as the whole range.
    pub fn before(first: Op, whole: Domain) -> Self {
        let (needs, halves, table_ranges, limited) = Default::default();
        Self { symbolic: Symbolic::new(Builder::before(first)), whole, needs, halves, table_ranges, limited }
    }

    /// Checks a domain's bounds against [`LIMIT`] and returns its region, or `None` if it is known to be empty.
    pub fn region(&mut self, domain: &Domain) -> Result<Option<Region>> {
        domain.bounds().into_iter().try_for_each(|bound| self.limit(bound).map(drop))?;
        let region = Region::of(domain, &mut self.symbolic);
        Ok(region.map(|region| self.whole.iter().copied().fold(region, Region::with)))
    }

    /// Records that a temp, field or table is needed in a region.
    pub fn need(&mut self, value: Value, region: Option<Region>) {
        self.needs.entry(value).or_default().extend(region);
    }

    /// Removes the recorded needs of some values, and returns their bounding box.
    pub fn hull(&mut self, values: &[Value]) -> Option<Region> {
        let mut regions: Vec<_> = values.iter().filter_map(|value| self.needs.remove(value)).flatten().collect();
        let mut next = 0;
        while let Some(lower) = regions.get(next) {
            let cuts = self.halves.get(lower).into_iter().flatten();
            let wholes = cuts.filter(|(upper, whole)| regions.contains(upper) && !regions.contains(whole));
            let wholes: Vec<_> = wholes.map(|(_, whole)| whole.clone()).collect();
            next = if wholes.is_empty() { next + 1 } else { 0 };
            regions.extend(wholes);
        }
        Region::hull(regions, &mut self.symbolic)
    }

    /// Makes sure that a number from the user is small enough to compute bounds with.
    fn limit(&mut self, number: Value) -> Result<Value> {
        let builder = self.symbolic.builder;
        let problem = "a bound or an offset is beyond ±2^40";
        match number.constant_int() {
            Some(constant) if !(-LIMIT..=LIMIT).contains(&constant) => return Err(builder.loc().error(problem)),
            None if !is_narrow(number) && self.limited.insert(number) => {
                let [start, stop] = [-LIMIT, LIMIT + 1].map(|bound| self.symbolic.constant(bound));
                self.check(builder.within(number, start, stop), problem);
            }
            _ => {}
        }
        Ok(number)
    }

    /// Emits a run-time check that fails with `problem`, unless the condition is known to hold.
    pub fn check(&mut self, condition: Value, problem: &str) {
        let builder = self.symbolic.builder;
        if condition.constant_int() != Some(1) {
            let place = builder.loc().message_prefix();
            builder.check(condition, &format!("{place}{problem}"));
        }
    }

    pub fn store(&mut self, store: ops::Store) -> Result<()> {
        let region = self.region(&store.domain().reordered(&store.field().ty().dims()))?;
        self.need(store.field(), region.clone());
        self.need(store.temp(), region);
        Ok(())
    }

    /// Returns the domain on which a producer must be computed, and records what its body needs there.
    pub fn producer(&mut self, producer: Producer) -> Result<Domain> {
        let dims = producer.dims();
        let mut needed = match producer.column() {
            Some(column) => self.columns_needed(column)?,
            None => self.hull(&producer.results()),
        };
        if dims.is_empty() {
            // A domain of no dimensions cannot be empty, so a single value is always computed.
            needed = Some(Region { conditions: Vec::new(), domain: Domain::default() });
        }
        let Some(mut region) = needed else { return Ok(empty_domain(&dims, &mut self.symbolic)) };
        if let Some(scan) = producer.scan() {
            self.check_range("scan", scan.range(), &region)?;
            region = region.with(scan.range());
        }
        let domain = region.to_domain(&mut self.symbolic);
        self.block(producer.body(), &region).map(|()| domain)
    }

    /// Emits checks that a buffer which a loop carries is read only within the loop's domain.
    pub fn check_carried(&mut self, buffer: ops::Alloc) -> Result<()> {
        let Some(needed) = self.hull(&buffer.results()) else { return Ok(()) };
        let ranges =
            Vec::from_iter(buffer.domain().0.into_iter().filter(|range| self.whole.along(range.dim).is_none()));
        ranges.into_iter().try_for_each(|range| self.check_range("loop's temp", range, &needed))
    }

    /// Returns the columns that must be computed. A column is computed whole if any point of any result is needed.
    fn columns_needed(&mut self, column: ops::Column) -> Result<Option<Region>> {
        let mut regions = Vec::new();
        for temp in column.results() {
            let ranges = ops::Array::behind(temp).map(ops::Array::ranges).unwrap_or_default();
            ranges.bounds().into_iter().try_for_each(|bound| self.limit(bound).map(drop))?;
            let Some(region) = self.hull(&[temp]) else { continue };
            ranges.iter().try_for_each(|&range| self.check_range("column", range, &region))?;
            regions.push(Region { domain: region.domain.reordered(&column.dims()), ..region });
        }
        Ok(Region::hull(regions, &mut self.symbolic))
    }

    fn check_range(&mut self, what: &str, range: Range, needed: &Region) -> Result<()> {
        let read = needed.domain.along(range.dim).expect("the range lies along one of the temp's dimensions");
        let (start, stop) = (self.limit(range.start)?, self.limit(range.stop)?);
        let outside = [self.symbolic.less(read.start, start), self.symbolic.less(stop, read.stop)];
        let outside = self.symbolic.any(outside);
        let wrong = self.symbolic.all(needed.conditions.iter().copied().chain([outside]));
        let right = self.symbolic.not(wrong);
        self.check(right, &format!("this {what} is read outside its range along {}", range.dim));
        Ok(())
    }

    /// Records what a block needs when it runs at the points of `here`.
    fn block(&mut self, block: Block, here: &Region) -> Result<()> {
        for op in block.ops() {
            match op.view() {
                View::Access(access) => self.read(access.temp(), &access.positions(), here),
                View::Lookup(lookup) => self.read(lookup.table(), &[lookup.source(), lookup.slot()], here),
                View::Reduce(reduce) => {
                    self.read(reduce.table(), &[reduce.source(), reduce.slot()], here);
                    self.block(reduce.body(), here)?;
                }
                View::If(branch) => {
                    for taken in [true, false] {
                        let narrowed = self.narrow(here, branch.condition(), taken)?;
                        branch.branch(taken).zip(narrowed).map_or(Ok(()), |(block, part)| self.block(block, &part))?;
                    }
                }
                View::Shift(_) | View::At(_) => self.limit_position(op)?,
                _ => op.blocks().try_for_each(|block| self.block(block, here))?,
            }
        }
        Ok(())
    }

    fn limit_position(&mut self, op: Op) -> Result<()> {
        let numbers = match op.view() {
            View::Shift(shift) => vec![self.offset(shift.offset())],
            View::At(at) => at.range().map_or_else(|| vec![self.offset(at.index())], |r| vec![r.start, r.stop]),
            _ => Vec::new(),
        };
        numbers.into_iter().try_for_each(|number| self.limit(number).map(drop))
    }

    fn offset(&mut self, offset: Offset) -> Value {
        match offset {
            Offset::Literal(number) => self.symbolic.constant(number),
            Offset::Dynamic(value) => value,
        }
    }

    /// Returns the part of `here` in which a condition may equal `taken`, or `None` if it never does.
    fn narrow(&mut self, here: &Region, condition: Value, taken: bool) -> Result<Option<Region>> {
        let mut part = Some(here.clone());
        for condition in implied_by(condition, taken) {
            let Some(whole) = part.take() else { break };
            let has_parts = |axis: Value| self.whole.along(whole.domain[axis.number()].dim).is_none();
            let comparison = Comparison::of(condition).filter(|one| is_point_argument(one.axis) && has_parts(one.axis));
            let [holds, fails] = if is_uniform(condition) {
                [whole.clone().given(condition), whole.clone().given(self.symbolic.not(condition))]
            } else if let Some(comparison) = comparison {
                self.limit(comparison.bound)?;
                [true, false].map(|taken| self.cut(&whole, comparison.when(taken)))
            } else {
                part = Some(whole);
                continue;
            };
            if let (Some(holds), Some(fails)) = (&holds, &fails) {
                self.halves.entry(holds.clone()).or_default().push((fails.clone(), whole));
            }
            part = if taken { holds } else { fails };
        }
        Ok(part)
    }

    fn cut(&mut self, whole: &Region, comparison: Comparison) -> Option<Region> {
        let mut range = whole.domain[comparison.axis.number()];
        let cut = self.symbolic.value(comparison.cut);
        if comparison.below {
            range.stop = self.symbolic.min(range.stop, cut);
        } else {
            range.start = self.symbolic.max(range.start, cut);
        }
        whole.clone().with(range).given(self.symbolic.less(range.start, range.stop))
    }

    fn read(&mut self, value: Value, positions: &[Value], here: &Region) {
        let mut conditions = Vec::new();
        let domain = positions.iter().map(|&position| self.range(position, here, &mut conditions)).collect();
        let region = Region { conditions: here.conditions.clone(), domain };
        self.need(value, conditions.into_iter().try_fold(region, Region::given));
    }

    /// Returns the range of a position's valid values, and adds to `conditions` those under which it has any.
    fn range(&mut self, position: Value, here: &Region, conditions: &mut Vec<Value>) -> Range {
        let dim = position.ty().as_position().expect("the value is a position");
        if let Some(whole) = self.whole.along(dim) {
            return whole;
        }
        let reduce = position.block().parent().and_then(ops::Reduce::of);
        let [start, stop] = match (position.def().map(Op::view), reduce) {
            (None, None) => return here.domain[position.number()],
            (None, Some(reduce)) if position == reduce.slot() => {
                [0, reduce.table_type().width].map(|slot| self.symbolic.constant(slot))
            }
            (None, Some(reduce)) => self.neighbors(reduce.table(), reduce.source(), None, here, conditions),
            (Some(View::Lookup(lookup)), _) => {
                let slots = self.range(lookup.slot(), here, conditions);
                let slot = slots.start.constant_int().filter(|&slot| slots.stop.constant_int() == Some(slot + 1));
                let slot = slot.filter(|slot| (0..lookup.table_type().width).contains(slot));
                self.neighbors(lookup.table(), lookup.source(), slot, here, conditions)
            }
            (Some(View::Shift(shift)), _) => {
                let (from, offset) = (self.range(shift.position(), here, conditions), self.offset(shift.offset()));
                [from.start, from.stop].map(|bound| self.symbolic.add(bound, offset))
            }
            (Some(View::At(at)), _) => match at.range() {
                Some(range) => {
                    conditions.push(self.symbolic.less(range.start, range.stop));
                    [range.start, range.stop]
                }
                None => {
                    let index = self.offset(at.index());
                    [index, self.symbolic.plus(index, 1)]
                }
            },
            (Some(_), _) => unreachable!("no other op gives a position"),
        };
        Range { dim, start, stop }
    }

    fn neighbors(
        &mut self,
        table: Value,
        source: Value,
        slot: Option<i64>,
        here: &Region,
        conditions: &mut Vec<Value>,
    ) -> [Value; 2] {
        let rows = self.range(source, here, conditions);
        let key = (table, rows.start.into(), rows.stop.into(), slot);
        let emit = || self.symbolic.builder.table_range(table, [rows.start, rows.stop], slot);
        let [start, stop] = *self.table_ranges.entry(key).or_insert_with(emit);
        if table.ty().as_table().is_some_and(|table| table.skip) {
            conditions.push(self.symbolic.less(start, stop));
        }
        [start, stop]
    }
}

/// Whether an index is plainly far within [`LIMIT`]: it is a 32-bit number, perhaps raised to a small constant and then
/// moved by one.
fn is_narrow(index: Value) -> bool {
    let is_small = |number: i64| i32::try_from(number).is_ok();
    let is_cast =
        |value: Value| value.def().is_some_and(|op| op.is(Arith::IndexCast) && op.operand(0).ty().bits() <= 32);
    let is_raised =
        |op: Op| op.is(Arith::MaxSI) && is_cast(op.operand(0)) && op.operand(1).constant_int().is_some_and(is_small);
    let Sum { base, constant } = index.into();
    is_small(constant) && base.is_some_and(|base| is_cast(base) || base.def().is_some_and(is_raised))
}

fn is_point_argument(position: Value) -> bool {
    position.block().parent().and_then(Producer::of).is_some()
}
