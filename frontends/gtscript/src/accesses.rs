//! Reads and writes fields from within a body: at its own point, in the state of a recurrence, in a column's array, or
//! in a version.

use stencil_dialects::prelude::*;

use crate::program::Importer;
use crate::space::{Bound, Cut, K, Space, Span};
use crate::statements::{Body, Start};
use crate::syntax::Order;
use crate::tree::{Access, Level, VariableId};
use crate::versions::Version;

/// One number that a variable has at each point.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot {
    pub variable: VariableId,
    /// The index along each data dimension.
    pub data: Vec<i64>,
}

/// A column's array, which holds a variable while a loop runs.
pub struct Array {
    pub variable: VariableId,
    pub value: Value,
    pub space: Space,
    /// Whether it has all the variable's levels, and every access is checked against those. Otherwise it has exactly
    /// the levels that are accessed.
    pub is_checked: bool,
}

/// The element that an access reaches: its position along each axis, and a box that holds it from any point.
struct Place {
    point: Vec<Option<Value>>,
    space: Space,
}

impl Importer<'_> {
    /// Returns the levels that a variable has. Those of an argument are known only at run time.
    pub fn all_levels(&self, variable: VariableId) -> Span {
        if self.stencil.is_parameter(variable) { Span::ALL } else { Span::DOMAIN }
    }
}

impl Body<'_, '_> {
    fn array(&self, access: &Access) -> Option<&Array> {
        self.arrays.iter().find(|array| array.variable == self.importer.storage[access.variable])
    }

    /// Returns the slot of an access, unless an index is computed or the variable is in an array.
    pub fn slot(&self, access: &Access) -> Option<Slot> {
        let variable = self.importer.storage[access.variable];
        Some(Slot { variable, data: access.literal_data().filter(|_| !self.sweep.arrays.contains(&variable))? })
    }

    /// Lists the slots of a variable that the loop writes.
    pub fn slots_of(&self, variable: VariableId) -> Vec<Slot> {
        if self.importer.stencil.variables[variable].data.is_empty() {
            return vec![Slot { variable, data: Vec::new() }];
        }
        let targets = self.sweep.steps.iter().flat_map(|step| step.statement.writes());
        let mut slots =
            Vec::from_iter(targets.filter_map(|one| self.slot(one)).filter(|slot| slot.variable == variable));
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// Whether an index of an access is checked as the program runs.
    pub fn is_checked(&self, access: &Access) -> bool {
        access.fixed_offset().is_none()
            || access.literal_data().is_none()
            || self.array(access).is_some_and(|array| array.is_checked)
    }

    pub fn write(&mut self, target: &Access, value: Value) -> Result<()> {
        if let Some(slot) = self.slot(target) {
            self.values.insert(slot, value);
            return Ok(());
        }
        let (array, positions) = self.element(target)?;
        self.importer.out.builder().set(value, array, &positions);
        Ok(())
    }

    pub fn read(&mut self, access: &Access) -> Result<Value> {
        if self.array(access).is_some() {
            let (array, positions) = self.element(access)?;
            return Ok(self.importer.out.builder().get(array, &positions));
        }
        let variable = self.importer.storage[access.variable];
        if let Some(&last) = self.sweep.last_writer.get(&variable)
            && let (Some(slot), Some(offset)) = (self.slot(access), access.fixed_offset())
        {
            return Ok(match offset {
                0 if !access.is_sideways() => self.current(&slot),
                0 => self.at_start(&slot, access.offset),
                _ if self.sweep.levels_behind(offset).is_some() => self.behind(&slot, last, access.offset, offset),
                _ => self.in_version(&slot, &self.importer.versions[variable].clone(), access.offset, offset, None),
            });
        }
        // Another group of this loop has finished the array that it kept the variable in.
        let finished = self.sweep.last_writer.get(&variable).and_then(|&last| self.results.get(&(last, variable)));
        let version = finished.filter(|_| self.sweep.arrays.contains(&variable));
        let version = version.unwrap_or(&self.importer.versions[variable]).clone();
        let place = self.place(access, false)?;
        Ok(self.look_up(variable, &version, &place))
    }

    /// Returns the value that a slot now has at this point.
    pub fn current(&mut self, slot: &Slot) -> Value {
        self.values.get(slot).copied().unwrap_or_else(|| self.at_start(slot, [0; 2]))
    }

    /// Returns a slot's value at this level, from before the body assigned to it.
    fn at_start(&mut self, slot: &Slot, sideways: [i64; 2]) -> Value {
        match &self.starts[&slot.variable] {
            Start::Version(version) => self.in_version(slot, &version.clone(), sideways, 0, None),
            Start::PreviousLevel => {
                self.behind(slot, self.sweep.last_writer[&slot.variable], sideways, self.sweep.previous())
            }
        }
    }

    /// Returns the value that the step `last` has left in a slot at a level which the loop has passed, or the old value
    /// at a level outside the loop.
    fn behind(&mut self, slot: &Slot, last: usize, sideways: [i64; 2], offset: i64) -> Value {
        let before = self.importer.versions[slot.variable].clone();
        if self.members.binary_search(&last).is_err() {
            let version = self.results.get(&(last, slot.variable)).unwrap_or(&before);
            return self.in_version(slot, version, sideways, offset, None);
        }
        if !self.slots_of(slot.variable).contains(slot) {
            return self.in_version(slot, &before, sideways, offset, None);
        }
        if let Some(read) = self.recalled.iter().find(|read| (&read.0, read.1) == (slot, offset)) {
            return read.2;
        }
        let (levels, distance) = (self.sweep.levels, offset.abs());
        let is_first = match self.sweep.order {
            Order::Backward => Cut { axis: K, bound: levels.stop.plus(-distance), below: false },
            _ => Cut { axis: K, bound: levels.start.plus(distance), below: true },
        };
        let carried = self.carried(slot, distance);
        let is_early = self.importer.test(self.importer.out.builder(), &[is_first], &self.point);
        // In a column's own loop, the compiler cannot tell at which levels a branch is taken.
        let narrowed = self.arrays.is_empty().then_some(is_first);
        let side = |this: &mut Self, taken| {
            Ok(Some(if taken { this.in_version(slot, &before, sideways, offset, narrowed) } else { carried }))
        };
        let value = self.branch(is_early.expect("there is a cut"), &[], side).ok().flatten();
        let value = value.expect("both sides give a value");
        self.recalled.push((slot.clone(), offset, value));
        value
    }

    /// Returns the part of the state that holds a slot's value some levels ago.
    fn carried(&mut self, slot: &Slot, distance: i64) -> Value {
        let mut known = Vec::from_iter(self.state.iter().filter(|state| state.0 == *slot).map(|state| state.2));
        while known.len() < distance as usize {
            let ty = self.importer.zero(slot.variable).ty();
            known.push(self.block.add_arg(ty, self.importer.out.loc));
            self.state.push((slot.clone(), known.len() as i64, known[known.len() - 1]));
        }
        known[distance as usize - 1]
    }

    /// Returns the state for the next level.
    pub fn next_state(&self) -> Vec<Value> {
        let next = |(slot, distance, _): &(Slot, i64, Value)| {
            let nearer = self.state.iter().find(|other| other.0 == *slot && other.1 == distance - 1);
            nearer.map_or_else(|| self.finals[slot], |nearer| nearer.2)
        };
        self.state.iter().map(next).collect()
    }

    /// Reads a slot from a version at fixed offsets. `cut` is a test that the current point is known to pass.
    fn in_version(
        &mut self,
        slot: &Slot,
        version: &Version,
        sideways: [i64; 2],
        level: i64,
        cut: Option<Cut>,
    ) -> Value {
        let mut space = self.space();
        cut.into_iter().for_each(|cut| cut.narrow(&mut space));
        let mut place = Place { point: Vec::new(), space: Vec::new() };
        for (axis, offset) in [sideways[0], sideways[1], level].into_iter().enumerate() {
            self.add_shifted(&mut place, space[axis], offset);
        }
        slot.data.iter().for_each(|&index| self.add_literal(&mut place, index));
        if self.confined.contains(&slot.variable) {
            let in_domain = version.within(&self.importer.grid, &[Span::DOMAIN; 2]);
            return self.look_up(slot.variable, &in_domain, &place);
        }
        self.look_up(slot.variable, version, &place)
    }

    fn look_up(&mut self, variable: VariableId, version: &Version, place: &Place) -> Value {
        let value = self.importer.view(variable, version, &place.space);
        if !value.ty().is_temp() {
            return value;
        }
        let positions = Vec::from_iter(self.importer.axes_of(value).into_iter().flat_map(|axis| place.point[axis]));
        self.importer.out.shared(|body| body.access(value, &positions))
    }

    /// Returns the array that an access reaches, and the positions of its element.
    fn element(&mut self, access: &Access) -> Result<(Value, Vec<Value>)> {
        let &Array { value, variable, is_checked, .. } = self.array(access).expect("the variable is in an array");
        let place = self.place(access, is_checked)?;
        let axes = self.importer.stencil.variables[variable].axis_numbers();
        Ok((value, axes.into_iter().flat_map(|axis| place.point[axis]).collect()))
    }

    /// Evaluates the indices of an access, and checks the computed ones. With `checks_fixed`, any level is checked.
    fn place(&mut self, access: &Access, checks_fixed: bool) -> Result<Place> {
        let (space, variable) = (self.space(), self.importer.storage[access.variable]);
        let mut place = Place { point: Vec::new(), space: Vec::new() };
        (0..K).for_each(|axis| self.add_shifted(&mut place, space[axis], access.offset[axis]));
        let is_there = |this: &Self, level: i64| {
            let (grid, all) = (&this.importer.grid, this.importer.all_levels(variable));
            grid.at_most(K, all.start, Bound::Start(level)) && grid.at_most(K, Bound::Start(level + 1), all.stop)
        };
        match &access.level {
            &Level::Fixed(offset) if !checks_fixed => self.add_shifted(&mut place, space[K], offset),
            Level::Absolute(level)
                if let Some(level) = level.literal_integer().and_then(|level| i32::try_from(level).ok())
                    && !checks_fixed
                    && is_there(self, level.into()) =>
            {
                self.add_literal(&mut place, level.into());
            }
            level => {
                let [origin, distance] = match level {
                    &Level::Fixed(offset) => [self.level(), self.importer.out.index(offset)],
                    Level::Relative(offset) => [self.level(), self.index(offset)?],
                    Level::Absolute(level) => [self.importer.out.index(0), self.index(level)?],
                };
                let index = self.importer.out.binary(Arith::AddI, origin, distance);
                self.add_checked(&mut place, access, index, self.importer.all_levels(variable));
            }
        }
        for (index, &size) in access.data.iter().zip(&self.importer.stencil.variables[variable].data) {
            match index.literal_integer() {
                Some(index) => self.add_literal(&mut place, index),
                None => {
                    let index = self.index(index)?;
                    self.add_checked(&mut place, access, index, Span::constant(0, size));
                }
            }
        }
        Ok(place)
    }

    /// Adds to a place its next axis, on which it lies at an offset from a point in `span`.
    fn add_shifted(&mut self, place: &mut Place, span: Span, offset: i64) {
        let axis = place.space.len();
        let (own, dim) = (self.point[axis].expect("a body has I, J and K"), self.importer.dims[axis]);
        let shift = |body: Builder| body.shift(own, Offset::Literal(offset), dim);
        place.point.push(Some(if offset == 0 { own } else { self.importer.out.shared(shift) }));
        place.space.push(span.shifted(offset));
    }

    fn add_literal(&mut self, place: &mut Place, index: i64) {
        let dim = self.importer.dims[place.space.len()];
        place.point.push(Some(self.importer.out.shared(|body| body.at(dim, Offset::Literal(index), None))));
        place.space.push(Span::constant(index, index + 1));
    }

    /// Adds to a place its next axis, on which it lies at a computed index that must be in `span`.
    fn add_checked(&mut self, place: &mut Place, access: &Access, index: Value, span: Span) {
        let (axis, importer) = (place.space.len(), &mut *self.importer);
        let Range { dim, start, stop } = importer.range_in(importer.storage[access.variable], axis, span);
        let out = &mut *importer.out;
        let position = out.shared(|body| body.at(dim, Offset::Dynamic(index), Some([start, stop])));
        place.point.push(Some(position));
        place.space.push(span);
        if !self.checked.insert(position) {
            return;
        }
        let is_inside = if out.is_uniform(index) {
            let (above, below) = (out.cmpi(IntPredicate::Sge, index, start), out.cmpi(IntPredicate::Slt, index, stop));
            out.binary(Arith::AndI, above, below)
        } else {
            out.shared(|body| body.valid(position))
        };
        let name = &importer.stencil.variables[access.variable].name;
        let what = if axis == K { "at a level that it does not have" } else { "outside a data dimension" };
        self.require(is_inside, &format!("`{name}` is accessed {what}"));
    }
}
