//! Stores the arguments that have been assigned, each once and only where it has been.

use stencil_dialects::ops::Placement;
use stencil_dialects::prelude::*;

use crate::choices::Choice;
use crate::program::Importer;
use crate::space::{Bound, K, Space, Span};
use crate::tree::VariableId;

/// A box of an argument that is to be stored, and how to find its values.
struct Store {
    variable: VariableId,
    space: Space,
    choice: Choice,
    axes: Vec<usize>,
}

/// Returns, along I and J, whether a box hugs the domain's end or its start, or `None` if it grows with the domain.
fn sides(space: &[Span]) -> [Option<bool>; 2] {
    [0, 1].map(|axis| space[axis].length().map(|_| matches!(space[axis].start, Bound::End(_))))
}

impl Importer<'_> {
    pub fn store_all(&mut self) -> Result<()> {
        self.report_faults()?;
        let assigned = |&variable: &VariableId| {
            let pieces = self.versions[variable].0.iter().filter(|piece| piece.space[0] != Span::ALL);
            (variable, Vec::from_iter(pieces.map(|piece| piece.space.clone())))
        };
        let assigned = Vec::from_iter(self.unstored.iter().map(assigned));
        self.unstored.clear();
        // If nothing but edges and corners changes, each gets its own store, so that no loop crosses the interior.
        let is_rim = assigned.iter().flat_map(|(_, spaces)| spaces).all(|space| sides(space) != [None; 2]);
        let mut stores = Vec::new();
        for (variable, spaces) in assigned {
            let axes = self.stencil.variables[variable].axis_numbers();
            for space in self.hulls(spaces, is_rim) {
                let choice = self.versions[variable].choice(&self.grid, &space);
                stores.push(Store { variable, space, choice, axes: axes.clone() });
            }
        }

        let mut temps = vec![None; stores.len()];
        for (number, store) in stores.iter().enumerate() {
            let is_plain = |&value: &Value| !is_rim && value.ty().is_temp() && self.axes_of(value) == store.axes;
            temps[number] = store.choice.only().filter(is_plain);
        }
        for (number, store) in stores.iter().enumerate() {
            let is_alike = |other: &usize| {
                let Store { space, choice, axes, .. } = &stores[*other];
                temps[*other].is_none()
                    && (space, &choice.tree, axes) == (&store.space, &store.choice.tree, &store.axes)
            };
            if temps[number].is_some() {
                continue;
            }
            let alike = Vec::from_iter((number..stores.len()).filter(is_alike));
            let choices = Vec::from_iter(alike.iter().map(|&other| (stores[other].variable, &stores[other].choice)));
            let merged = self.merge(&store.axes, &choices);
            // A rim that reads the field which it fills would otherwise have all of that field copied first.
            merged.producer().set_placement(is_rim.then_some(Placement::Materialize));
            alike.into_iter().zip(merged.results()).for_each(|(other, temp)| temps[other] = Some(temp));
        }
        for (store, temp) in stores.iter().zip(temps.into_iter().flatten()) {
            let ranges = store.axes.iter().map(|&axis| self.range_in(store.variable, axis, store.space[axis]));
            let mut domain = Domain::from_iter(ranges);
            // Levels that the array lacks must still be refused when all that it has are stored.
            if let Some(&levels) = self.assigned_levels.get(&store.variable).filter(|_| store.space[K] == Span::ALL) {
                let assigned = self.range(K, levels);
                domain.0[K] = self.out.span(domain[K], assigned);
            }
            self.out.builder().store(temp, self.parameters[store.variable], &domain);
        }
        Ok(())
    }

    /// Returns boxes that together hold all `spaces`: one, or with `by_side` one for each edge and corner.
    fn hulls(&self, spaces: Vec<Space>, by_side: bool) -> Vec<Space> {
        let mut hulls = Vec::<Space>::new();
        for space in spaces {
            match hulls.iter_mut().find(|hull| !by_side || sides(hull) == sides(&space)) {
                Some(hull) => *hull = self.grid.hull(hull.clone(), &space),
                None => hulls.push(space),
            }
        }
        let is_covered = |hull: &Space| hulls.iter().any(|other| other != hull && self.grid.covers(other, hull));
        hulls.iter().filter(|hull| !is_covered(hull)).cloned().collect()
    }
}
