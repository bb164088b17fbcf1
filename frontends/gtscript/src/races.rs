//! Refuses statements whose result would depend on the order in which points are computed.

use stencil_dialects::prelude::*;

use crate::dependences::{Step, Sweep};
use crate::needs::reach;
use crate::program::Importer;
use crate::space::{Area, Span};
use crate::syntax::Order;
use crate::tree::{Access, Touch};

/// An access, whether it writes, and the area that it reaches.
type Reach<'a> = (&'a Access, bool, Area);

impl<'a> Importer<'a> {
    fn reaches(&self, step: &Step<'a>) -> Vec<Reach<'a>> {
        let mut reaches = Vec::new();
        let Some(area) = step.need.and_then(|need| self.grid.intersect(&need, &step.region)) else { return reaches };
        step.statement.visit(&mut |touch, regions| {
            let reached = touch.access().and_then(|access| Some((access, reach(&self.grid, area, regions, access)?)));
            reaches.extend(reached.map(|(access, area)| (access, matches!(touch, Touch::Write(_)), area)));
        });
        reaches
    }

    /// Checks the reads of other points that the same step writes.
    ///
    /// A step reads the values from before it. `debug` gives those too for a point that it visits later, but for any
    /// other GT4Py's backends disagree.
    pub fn check_order_of_points(&self, step: &Step<'a>, order: Order, is_set: impl Fn(usize) -> bool) -> Result<()> {
        let reaches = self.reaches(step);
        for (number, &(read, _, area)) in reaches.iter().enumerate().filter(|(_, reach)| !reach.1) {
            let level = if order == Order::Parallel { read.literal_offset().unwrap_or(-1) } else { 0 };
            let (offset, variable) = ((read.offset, level), self.storage[read.variable]);
            if offset == ([0; 2], 0) || order != Order::Parallel && read.fixed_offset() != Some(0) {
                continue;
            }
            if offset > ([0; 2], 0) && is_set(variable) {
                continue;
            }
            // Under another name, an assignment reads all its operands before it writes.
            let races = |(place, &(target, is_write, written)): (usize, &Reach)| {
                is_write
                    && self.storage[target.variable] == variable
                    && (place < number || target.variable == read.variable && read.is_sideways())
                    && self.grid.intersect(&area, &written).is_some()
            };
            if reaches.iter().enumerate().any(races) {
                let name = &self.stencil.variables[read.variable].name;
                let problem = format!(
                    "`{name}` is read at an offset in the same `if` or region that writes it, so the result would \
                     depend on the order of the points; read it after that block, or in a block of its own"
                );
                return Err(self.error_at(read.position, problem));
            }
        }
        Ok(())
    }

    /// Checks that a sweep does not use an argument after it has written one that partly overlaps it. Such writes reach
    /// memory only when the sweep ends.
    pub fn check_overlaps(&self, sweep: &Sweep<'a>) -> Result<()> {
        if self.overlaps.is_empty() {
            return Ok(());
        }
        let reaches = Vec::from_iter(sweep.steps.iter().flat_map(|step| self.reaches(step)));
        let repeats = sweep.order != Order::Parallel && Span::length(sweep.levels) != Some(1);
        for (number, &(target, ..)) in reaches.iter().enumerate().filter(|(_, reach)| reach.1) {
            let later = &reaches[if repeats { 0 } else { number }..];
            let pair = |other: &Access| [target, other].map(|access| self.storage[access.variable]);
            if let Some((other, ..)) = later.iter().find(|(other, ..)| self.overlaps.contains(&pair(other))) {
                let [written, used] = [target, other].map(|access| &self.stencil.variables[access.variable].name);
                let problem = format!(
                    "`{written}` and `{used}` overlap in memory without being the same array at the same origin, and \
                     this block uses `{used}` after it writes `{written}`; pass a copy for one of them"
                );
                return Err(self.error_at(other.position, problem));
            }
        }
        Ok(())
    }
}
