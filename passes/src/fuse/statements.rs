//! Keeps the stores of one statement together, so that a program of many statements is no slower than its parts.
//!
//! A store on its own goes as late as its readers allow. If a later statement needs only some of a statement's outputs
//! in other columns, the rest would then move to a later kernel, and would there read the statement's inputs again, or
//! what the outputs share from a temporary. So stores that have inputs in common all go to the phase of the earliest.

use rustc_hash::FxHashSet;
use stencil_dialects::prelude::*;

use super::Fuser;
use crate::rewrite::statements::is_scalar;

/// Stores over the same columns that are linked by the large fields which they read.
struct Siblings {
    stores: Vec<Op>,
    columns: Vec<Dim>,
    inputs: FxHashSet<Op>,
    last_phase: usize,
}

impl Fuser<'_> {
    /// Begins the visit of the statement that ends with the store `last`, and sets the last phase of its stores.
    pub(super) fn keep_statement_whole(&mut self, last: ops::Store) {
        let earlier = self.pending.iter().rev().filter(|&&op| !is_scalar(op)).map_while(|&op| ops::Store::of(op));
        let stores = Vec::from_iter([last].into_iter().chain(earlier));
        self.make_room_in_batch(&stores);
        self.last_phases.extend(stores.iter().map(|store| (**store, 0)));
        // Nothing holds back the program's last statement, which is often its only one.
        if stores.len() == 1 || self.stages.is_empty() {
            return;
        }
        let mut families = Vec::<Siblings>::new();
        for store in stores {
            let mut own = self.alone(store);
            let is_linked =
                |other: &mut Siblings| other.columns == own.columns && !other.inputs.is_disjoint(&own.inputs);
            for other in Vec::from_iter(families.extract_if(.., is_linked)) {
                own.stores.extend(other.stores);
                own.inputs.extend(other.inputs);
                own.last_phase = own.last_phase.max(other.last_phase);
            }
            families.push(own);
        }
        for Siblings { stores, last_phase, .. } in families {
            self.last_phases.extend(stores.into_iter().map(|store| (store, last_phase)));
        }
    }

    fn alone(&mut self, store: ops::Store) -> Siblings {
        let work = self.work_of_store(store);
        let leaves = store.temp().def().into_iter().flat_map(|op| self.transitive_inputs.leaves(op));
        Siblings {
            stores: vec![*store],
            columns: self.facts.horizontal(&store.field().ty().dims()),
            inputs: leaves.filter(|leaf| self.facts.is_large(leaf.result(0))).collect(),
            last_phase: self.destination(&work).0.phase,
        }
    }
}
