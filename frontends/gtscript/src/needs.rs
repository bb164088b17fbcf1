//! Finds, backwards from the end of a stencil, the horizontal area in which each step's results are needed.
//!
//! Arguments are written in the domain, and a temporary as far outside it as its readers reach. The areas are upper
//! bounds, which decide the regions that can matter. The compiler's own inference then computes only what is read.

use crate::dependences::Sweep;
use crate::program::Importer;
use crate::space::{Area, Grid, Span};
use crate::tree::{Access, StatementKind, Touch};

impl Importer<'_> {
    pub fn infer_needs(&self, sweeps: &mut [Sweep]) {
        let (grid, is_parameter) = (&self.grid, |variable| self.stencil.is_parameter(variable));
        let mut later = vec![None; self.stencil.variables.len()];
        later[..self.stencil.parameter_count].fill(Some([Span::DOMAIN; 2]));
        for sweep in sweeps.iter_mut().rev() {
            let mut needs = vec![None; sweep.steps.len()];
            for (number, step) in sweep.steps.iter().enumerate() {
                let outlasts = |variable: &&usize| is_parameter(**variable) || sweep.last_writer[variable] == number;
                let is_check = matches!(step.statement.kind, StatementKind::Require(..));
                needs[number] = is_check.then_some([Span::DOMAIN; 2]);
                step.writes
                    .iter()
                    .filter(outlasts)
                    .for_each(|&variable| widen(grid, &mut needs[number], later[variable]));
            }
            for component in sweep.components.iter().rev() {
                // No step of a recurrence reads another sideways, so its needs stop growing.
                let own = |needs: &[Option<Area>]| Vec::from_iter(component.iter().map(|&step| needs[step]));
                let mut before = Vec::new();
                while before != own(&needs) {
                    before = own(&needs);
                    for &number in component.iter().rev() {
                        let Some(need) = needs[number] else { continue };
                        for edge in sweep.steps[number].edges.iter().filter(|edge| !is_parameter(edge.variable)) {
                            let read = edge.read.as_ref().map(|(read, regions)| reach(grid, need, regions, read));
                            widen(grid, &mut needs[edge.source], read.unwrap_or(Some(need)));
                        }
                    }
                }
                let common = before.into_iter().flatten().reduce(|a, b| grid.hull(a, &b));
                for &number in component {
                    let step = &mut sweep.steps[number];
                    step.need = common;
                    if needs[number] != common {
                        let part = needs[number].and_then(|need| grid.intersect(&need, &step.region));
                        step.region = part.unwrap_or([Span::constant(0, 0); 2]);
                    }
                }
            }
            for step in &sweep.steps {
                let Some(need) = step.need else { continue };
                let area = grid.intersect(&need, &step.region);
                step.statement.visit(&mut |touch, regions| match (touch, area) {
                    (Touch::Read(read), Some(area)) if !is_parameter(read.variable) => {
                        widen(grid, &mut later[read.variable], reach(grid, area, regions, read));
                    }
                    _ => {}
                });
                // Where a step does not assign, its readers get the value from before the loop.
                for &(variable, _) in step.inputs.iter().filter(|input| !is_parameter(input.0)) {
                    widen(grid, &mut later[variable], step.writes.contains(&variable).then_some(need));
                }
            }
        }
    }
}

fn widen(grid: &Grid, known: &mut Option<Area>, more: Option<Area>) {
    *known = known.iter().copied().chain(more).reduce(|a, b| grid.hull(a, &b));
}

/// Returns the area that a read reaches from the part of `area` that lies in all `regions`.
pub fn reach(grid: &Grid, area: Area, regions: &[Area], read: &Access) -> Option<Area> {
    let area = regions.iter().try_fold(area, |area, region| grid.intersect(&area, region))?;
    Some([0, 1].map(|axis| area[axis].shifted(read.offset[axis])))
}
