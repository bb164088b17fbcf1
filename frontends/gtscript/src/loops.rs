//! Imports a loop: each of its groups becomes applies, a scan, or, if it needs arrays, a column.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;
use stencil_frontend::name_variable;

use crate::accesses::{Array, Slot};
use crate::dependences::{Group, Step, Sweep};
use crate::needs::reach;
use crate::program::Importer;
use crate::space::{Area, K, Space, Span};
use crate::statements::{Body, Start};
use crate::syntax::Order;
use crate::tree::{Touch, VariableId};
use crate::versions::{Piece, Version};

/// The version of a variable after a step of the current loop.
pub type Results = FxHashMap<(usize, VariableId), Version>;

/// What a step leaves in one variable.
struct Output {
    step: usize,
    variable: VariableId,
    /// The version that the new pieces are added to.
    base: Version,
    /// Each element along the data dimensions, with its value in the step's body.
    values: Vec<(Slot, Value)>,
}

impl<'a> Importer<'a> {
    pub fn run(&mut self, sweep: &Sweep<'a>) -> Result<()> {
        let (mut results, groups) = (Results::default(), sweep.groups());
        for group in &groups {
            if group.is_recurrent {
                self.recurrence(sweep, group, groups.len() == 1, &mut results)?;
            } else {
                group.steps.iter().try_for_each(|&step| self.apply(sweep, step, group.need, &mut results))?;
            }
        }
        let mut written = Vec::from_iter(sweep.last_writer.iter().map(|(&variable, &step)| (step, variable)));
        written.sort_unstable();
        for (step, variable) in written {
            let Some(version) = results.remove(&(step, variable)) else { continue };
            let has_levels = self.stencil.variables[variable].has_levels();
            self.versions[variable] = if has_levels { version } else { self.at_last_level(sweep, &version) };
            if self.stencil.is_parameter(variable) {
                let fixed =
                    self.versions[variable].0.iter().map(|piece| piece.space[K]).filter(|&one| one != Span::ALL);
                let levels = fixed.chain(self.assigned_levels.get(&variable).copied());
                let hull = levels.reduce(|a, b| self.grid.hull_along(K, a, b));
                self.assigned_levels.extend(hull.map(|levels| (variable, levels)));
                self.unstored.retain(|&other| other != variable);
                self.unstored.push(variable);
            }
        }
        Ok(())
    }

    /// Returns what a loop leaves in a field without levels, given that field's value at each level.
    fn at_last_level(&mut self, sweep: &Sweep, version: &Version) -> Version {
        let last = if sweep.order == Order::Backward { sweep.levels.start } else { sweep.levels.stop.plus(-1) };
        let mut flat = Version::default();
        for mut piece in version.0.iter().cloned() {
            if piece.value.ty().is_temp() && self.axes_of(piece.value).contains(&K) {
                let (body, mut point) = self.point_block(&[0, 1]);
                point[K] = Some(body.at(self.dims[K], Offset::Dynamic(self.bound(K, last)), None));
                let value = self.value_at(body, piece.value, &point);
                piece.value = self.out.top().apply(body, &[value]).result(0);
            }
            piece.space[K] = Span::ALL;
            flat = flat.with(&self.grid, piece);
        }
        flat
    }

    /// Imports a step that is part of no recurrence.
    fn apply(&mut self, sweep: &Sweep<'a>, number: usize, need: Area, results: &mut Results) -> Result<()> {
        let step = &sweep.steps[number];
        // What an earlier level has left in a field without levels is not a version that pieces could be added to.
        let passes_on = |&(variable, source): &(VariableId, Option<usize>)| {
            source.is_none() && step.writes.contains(&variable) && self.keeps_previous_level(sweep, variable)
        };
        let area =
            if step.inputs.iter().any(passes_on) { Some(need) } else { self.grid.intersect(&need, &step.region) };
        let Some(area) = area else {
            for &(variable, source) in step.inputs.iter().filter(|input| step.writes.contains(&input.0)) {
                let version = source.map_or(&self.versions[variable], |source| &results[&(source, variable)]).clone();
                results.insert((number, variable), version);
            }
            return Ok(());
        };
        self.locate(step.statement.position);
        let (block, point) = self.point_block(&[0, 1, K]);
        self.out.enter(block);
        let mut body = Body::new(self, sweep, results, &[], point, area);
        let outputs = body.step(number, true)?;
        let fault = body.fault;

        let mut varying = self.varying(&outputs);
        varying.extend(Some(fault).filter(|&fault| !self.out.is_uniform(fault)));
        self.locate(step.statement.position);
        let block = self.out.leave(&varying);
        let mut temps = Mapping::default();
        if varying.is_empty() {
            block.block().discard();
        } else {
            temps.bind(&varying, &self.out.top().apply(block, &varying).results());
        }
        if let ([output], &[value]) = (&outputs[..], &varying[..]) {
            name_variable(temps.get(value), &self.stencil.variables[output.variable].name);
        }
        self.note_fault(temps.get(fault), &[area[0], area[1], sweep.levels]);
        self.record(sweep, area, outputs, &temps, results);
        Ok(())
    }

    pub fn keeps_previous_level(&self, sweep: &Sweep, variable: VariableId) -> bool {
        !self.stencil.variables[variable].has_levels() && sweep.levels_behind(sweep.previous()).is_some()
    }

    /// Lists the distinct values among the outputs that are not uniform.
    fn varying(&self, outputs: &[Output]) -> Vec<Value> {
        let values = outputs.iter().flat_map(|output| &output.values).map(|&(_, value)| value);
        let mut seen = rustc_hash::FxHashSet::default();
        values.filter(|&value| !self.out.is_uniform(value) && seen.insert(value)).collect()
    }

    /// Adds the outputs of steps that ran in `area` to the loop's results. `temps` maps each value to its temp.
    fn record(&self, sweep: &Sweep, area: Area, outputs: Vec<Output>, temps: &Mapping, results: &mut Results) {
        for Output { step, variable, base, values } in outputs {
            let add = |version: Version, (slot, value): (Slot, Value)| {
                let data = slot.data.iter().map(|&index| Span::constant(index, index + 1));
                let space = [area[0], area[1], sweep.levels].into_iter().chain(data).collect();
                self.with_piece(variable, &version, space, temps.get(value))
            };
            results.insert((step, variable), values.into_iter().fold(base, add));
        }
    }

    fn with_piece(&self, variable: VariableId, version: &Version, space: Space, value: Value) -> Version {
        let is_argument = self.stencil.is_parameter(variable);
        let space = if is_argument { self.grid.intersect(&space, &[Span::DOMAIN; 2]) } else { Some(space) };
        space.map_or_else(|| version.clone(), |space| version.with(&self.grid, Piece { space, value }))
    }

    /// Imports a group that runs level by level. If it `is_alone`, only the variables' last values are needed.
    fn recurrence(&mut self, sweep: &Sweep<'a>, group: &Group, is_alone: bool, results: &mut Results) -> Result<()> {
        self.locate(sweep.position);
        let is_own = |variable: &&VariableId| group.steps.binary_search(&sweep.last_writer[variable]).is_ok();
        let in_arrays = Vec::from_iter(sweep.arrays.iter().filter(is_own).copied());
        let (levels, is_forward) = (self.range(K, sweep.levels), sweep.order != Order::Backward);
        let (outer, mut point) = self.point_block(if in_arrays.is_empty() { &[0, 1, K] } else { &[0, 1] });
        let (mut arrays, mut block, confined) = (Vec::new(), outer, self.confined_arguments(sweep, group));
        self.out.enter(outer);
        if !in_arrays.is_empty() {
            for variable in in_arrays {
                arrays.push(self.declare_array(sweep, variable, group.need, confined.contains(&variable)));
            }
            block = outer.new_block(&[outer.ctx().index()]);
            self.out.enter(block);
            let mut level = block.block().arg(0);
            if !is_forward {
                let ends = self.out.binary(Arith::AddI, levels.start, levels.stop);
                let minus_one = self.out.index(-1);
                let mirror = self.out.binary(Arith::AddI, ends, minus_one);
                level = self.out.binary(Arith::SubI, mirror, level);
            }
            point[K] = Some(block.at(levels.dim, Offset::Dynamic(level), Some([levels.start, levels.stop])));
        }

        let mut body = Body::new(self, sweep, results, &group.steps, point.clone(), group.need);
        (body.arrays, body.confined) = (arrays, confined);
        let fault_so_far = block.block().add_arg(body.fault.ty(), block.loc());
        let no_fault = std::mem::replace(&mut body.fault, fault_so_far);
        let mut outputs = Vec::new();
        for &step in &group.steps {
            outputs.extend(body.step(step, !is_alone)?);
        }
        let (mut next, Body { fault, arrays, .. }) = (body.next_state(), body);
        next.insert(0, fault);
        let varying = self.varying(&outputs);
        self.locate(sweep.position);

        let mut temps = Mapping::default();
        let (top, zero) = (self.out.top(), |value: &Value| outer.with_loc(block.loc()).zero(value.ty()));
        let last_fault = if arrays.is_empty() {
            // Every result of a scan is also part of its state.
            varying.iter().for_each(|value| _ = block.block().add_arg(value.ty(), block.loc()));
            let yielded = [next.as_slice(), &varying].concat();
            let inits =
                Vec::from_iter([no_fault].into_iter().chain(yielded[1..].iter().map(|value| top.zero(value.ty()))));
            let scan = top.scan(levels, is_forward, &inits, self.out.leave(&yielded), &yielded);
            temps.bind(&varying, &scan.results()[next.len()..]);
            let faults = Piece { space: vec![Span::ALL; 3], value: scan.result(0) };
            self.at_last_level(sweep, &Version::default().with(&self.grid, faults)).0[0].value
        } else {
            let (dims, positions) = (&self.dims[..3], Vec::from_iter(point[..3].iter().flatten().copied()));
            let keep = |value: &Value| {
                let array = outer.array(value.ty().field_over(dims), &Domain(vec![levels]), None);
                block.set(*value, array, &positions);
                array
            };
            let kept = Vec::from_iter(varying.iter().map(keep));
            let block = self.out.leave(&next).scf_yield(&next);
            let operands =
                [levels.start, levels.stop, self.out.index(1), no_fault].into_iter().chain(next[1..].iter().map(zero));
            let types = Vec::from_iter(next.iter().map(|value| value.ty()));
            let repeat = outer.op_with_regions(OpKind::For, &Vec::from_iter(operands), &types, &[], &[Some(block)]);
            let yielded = [vec![repeat.result(0)], kept, arrays.iter().map(|array| array.value).collect()].concat();
            let column = top.column(self.out.leave(&yielded), &yielded);
            temps.bind(&varying, &column.results()[1..=varying.len()]);
            for (array, &temp) in arrays.iter().zip(&column.results()[varying.len() + 1..]) {
                let version =
                    self.with_piece(array.variable, &self.versions[array.variable], array.space.clone(), temp);
                results.insert((sweep.last_writer[&array.variable], array.variable), version);
            }
            column.result(0)
        };
        self.note_fault(if fault == fault_so_far { no_fault } else { last_fault }, &group.need);
        self.record(sweep, group.need, outputs, &temps, results);
        Ok(())
    }

    /// Lists the arguments that a recurrence writes, and whose old values it needs only in the domain. They may have no
    /// halo, so a recurrence that runs beyond the domain for a temporary's sake must not carry them there.
    fn confined_arguments(&self, sweep: &Sweep, group: &Group) -> Vec<VariableId> {
        let steps = || group.steps.iter().map(|&step| &sweep.steps[step]);
        let written = steps().flat_map(|step| step.writes.iter().copied());
        let mut confined = Vec::from_iter(written.filter(|&variable| self.stencil.is_parameter(variable)));
        for step in steps() {
            step.statement.visit(&mut |touch, regions| {
                let Touch::Read(read) = touch else { return };
                let reached = reach(&self.grid, group.need, &[regions, &[step.region]].concat(), read);
                if reached.is_some_and(|area| !self.grid.covers(&[Span::DOMAIN; 2], &area)) {
                    confined.retain(|&variable| variable != self.storage[read.variable]);
                }
            });
        }
        confined
    }

    /// Declares the array of a variable in the open column, with the values from before the loop.
    fn declare_array(&mut self, sweep: &Sweep, variable: VariableId, need: Area, is_confined: bool) -> Array {
        let (mut reached, mut is_checked) = (None, false);
        let mut note = |touch: Touch, _: &[Area]| {
            let Some(access) = touch.access().filter(|access| self.storage[access.variable] == variable) else {
                return;
            };
            let Some(offset) = access.fixed_offset() else { return is_checked = true };
            let levels = sweep.levels.shifted(offset);
            reached = Some(reached.map_or(levels, |so_far| self.grid.hull_along(K, so_far, levels)));
        };
        sweep.steps.iter().for_each(|step: &Step| step.statement.visit(&mut note));
        let declared = &self.stencil.variables[variable];
        let levels = reached.filter(|_| !is_checked).unwrap_or(self.all_levels(variable));
        let levels = if declared.has_levels() { levels } else { Span::ALL };
        let data = declared.data.iter().map(|&size| Span::constant(0, size));
        let space = Space::from_iter([need[0], need[1], levels].into_iter().chain(data));

        let before = &self.versions[variable];
        let before = if is_confined { before.within(&self.grid, &[Span::DOMAIN; 2]) } else { before.clone() };
        let initial = self.whole(variable, &before, &space);
        let own_axes = declared.axis_numbers().into_iter().skip(2);
        let ranges = Domain::from_iter(own_axes.map(|axis| self.range_in(variable, axis, space[axis])));
        let ty = initial.ty().element().field_over(&initial.ty().dims());
        Array { variable, value: self.out.builder().array(ty, &ranges, Some(initial)), space, is_checked }
    }
}

impl Body<'_, '_> {
    /// Evaluates a step. Returns the values of the variables that it writes last, or with `wants_all` of all it writes.
    fn step(&mut self, number: usize, wants_all: bool) -> Result<Vec<Output>> {
        let (sweep, step) = (self.sweep, &self.sweep.steps[number]);
        let is_read = |variable: &&VariableId| step.inputs.iter().any(|input| input.0 == **variable);
        for &variable in step.writes.iter().filter(|variable| !is_read(variable)) {
            self.restart(variable, Start::Version(self.importer.versions[variable].clone()));
        }
        for &(variable, source) in step.inputs.iter().filter(|input| !sweep.arrays.contains(&input.0)) {
            match source {
                Some(source) if self.members.binary_search(&source).is_ok() => {}
                // A step that nothing needs has no results, and its readers here are in regions that never run.
                Some(source) => {
                    let version = self.results.get(&(source, variable)).cloned().unwrap_or_default();
                    self.restart(variable, Start::Version(version));
                }
                None if self.importer.keeps_previous_level(sweep, variable) => {
                    self.restart(variable, Start::PreviousLevel);
                    // Read here, the value is shared by all the step's branches.
                    if self.members.binary_search(&sweep.last_writer[&variable]).is_ok() {
                        self.slots_of(variable).iter().for_each(|slot| _ = self.current(slot));
                    }
                }
                None => self.restart(variable, Start::Version(self.importer.versions[variable].clone())),
            }
        }
        let is_set = |variable| !matches!(self.starts.get(&variable), Some(Start::Version(old)) if old.0.is_empty());
        self.importer.check_order_of_points(step, sweep.order, is_set)?;
        self.in_region(step.region, std::slice::from_ref(step.statement))?;

        let mut outputs = Vec::new();
        for &variable in step.writes.iter().filter(|variable| !sweep.arrays.contains(variable)) {
            let is_last = sweep.last_writer[&variable] == number;
            if !is_last && !wants_all {
                continue;
            }
            let values = Vec::from_iter(self.slots_of(variable).into_iter().map(|slot| {
                let value = self.current(&slot);
                (slot, value)
            }));
            if is_last {
                self.finals.extend(values.iter().cloned());
            }
            let base = match &self.starts[&variable] {
                Start::Version(version) => version.clone(),
                Start::PreviousLevel => self.importer.versions[variable].clone(),
            };
            outputs.push(Output { step: number, variable, base, values });
        }
        Ok(outputs)
    }
}
