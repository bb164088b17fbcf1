//! Keeps the edges and corners of a structured grid in kernels of their own, in a program that changes nothing else.
//!
//! A kernel covers the bounding box of its stages. One that filled two opposite corners would visit the whole grid.

use stencil_dialects::prelude::*;

use super::Fuser;
use crate::analysis::facts::ProgramFacts;
use crate::analysis::sum::{Sum, extent};
use crate::target::cpu::vectors::BOUNDARY_WIDTH;

/// The horizontal dimensions along which a domain is thin, each with the run-time value that its range counts from.
/// Where that is a constant, the flag tells the far end of the dimension from the one near zero.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Rim(Vec<(Dim, Option<Value>, bool)>);

impl Rim {
    pub fn of(domain: &Domain, facts: &ProgramFacts) -> Self {
        let columns = facts.horizontal(&domain.dims());
        let is_thin = |range: &&Range| {
            columns.len() > 1 && columns.contains(&range.dim) && extent(**range).is_some_and(|n| n <= BOUNDARY_WIDTH)
        };
        let side = |range: &Range| {
            (range.dim, Sum::from(range.start).base, range.start.constant_int().is_some_and(|at| at > BOUNDARY_WIDTH))
        };
        Self(domain.iter().filter(is_thin).map(side).collect())
    }

    /// Whether the domain is thin along no dimension.
    pub fn is_interior(&self) -> bool {
        self.0.is_empty()
    }
}

pub fn stores_only_rims(program: ops::Program, facts: &ProgramFacts) -> bool {
    ops::Store::among(program.statements()).all(|store| !Rim::of(&store.domain(), facts).is_interior())
}

impl Fuser<'_> {
    /// Returns the edge or corner that work on a domain belongs to. Beside the interior, none is kept apart.
    pub(super) fn rim_of(&self, domain: &Domain) -> Rim {
        if self.stores_only_rims { Rim::of(domain, &self.facts) } else { Rim::default() }
    }
}
