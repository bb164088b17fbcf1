//! Boxes of positions that may turn out to be empty at run time.

use stencil_dialects::prelude::*;

use crate::analysis::sum::{Sum, at_most};
use crate::rewrite::symbolic::Symbolic;

/// A box that is `domain` if all `conditions` hold, and otherwise empty. The conditions imply that `domain` is not
/// empty.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Region {
    pub conditions: Vec<Value>,
    pub domain: Domain,
}

impl Region {
    /// Returns the region of a domain, or `None` if the domain is known to be empty.
    pub fn of(domain: &Domain, symbolic: &mut Symbolic) -> Option<Self> {
        let region = Self { conditions: Vec::new(), domain: domain.clone() };
        domain.iter().try_fold(region, |region, range| region.given(symbolic.less(range.start, range.stop)))
    }

    /// Adds a condition to this region. Returns `None` if the condition is known to be false.
    pub fn given(mut self, condition: Value) -> Option<Self> {
        match condition.constant_int() {
            Some(0) => return None,
            None if !self.conditions.contains(&condition) => self.conditions.push(condition),
            _ => {}
        }
        Some(self)
    }

    /// Replaces this region's range along the dimension of `range`.
    pub fn with(mut self, range: Range) -> Self {
        self.domain.0.iter_mut().filter(|old| old.dim == range.dim).for_each(|old| *old = range);
        self
    }

    /// Whether it can be proved that all of `other` lies in this region.
    pub fn covers(&self, other: &Region) -> bool {
        self.conditions.iter().all(|condition| other.conditions.contains(condition))
            && self
                .domain
                .iter()
                .zip(other.domain.iter())
                .all(|(outer, inner)| at_most(outer.start, inner.start) && at_most(inner.stop, outer.stop))
    }

    /// Returns the bounding box of regions that list the same dimensions in the same order, or `None` if there are
    /// none.
    pub fn hull(regions: impl IntoIterator<Item = Region>, symbolic: &mut Symbolic) -> Option<Region> {
        let mut greatest: Vec<Region> = Vec::new();
        for region in regions {
            if !greatest.iter().any(|other| other.covers(&region)) {
                greatest.retain(|other| !region.covers(other));
                greatest.push(region);
            }
        }
        greatest.into_iter().reduce(|a, b| a.join(&b, symbolic))
    }

    fn join(&self, other: &Region, symbolic: &mut Symbolic) -> Region {
        let mut conditions = self.conditions.clone();
        conditions.retain(|condition| other.conditions.contains(condition));
        let [has_a, has_b] = [self, other]
            .map(|side| symbolic.all(side.conditions.iter().copied().filter(|one| !conditions.contains(one))));
        let mut either = |a: Value, b: Value, pick: fn(&mut Symbolic, Value, Value) -> Value| {
            if Sum::from(a) == Sum::from(b) {
                return a;
            }
            let (a, b) = (symbolic.select(has_a, a, b), symbolic.select(has_b, b, a));
            pick(symbolic, a, b)
        };
        let join = |(a, b): (&Range, &Range)| Range {
            dim: a.dim,
            start: either(a.start, b.start, Symbolic::min),
            stop: either(a.stop, b.stop, Symbolic::max),
        };
        let domain = self.domain.iter().zip(other.domain.iter()).map(join).collect();
        conditions.extend(Some(symbolic.any([has_a, has_b])).filter(|either| either.constant_int().is_none()));
        Region { conditions, domain }
    }

    /// Converts this region to a domain whose first range is empty when a condition fails. A region with no dimensions
    /// loses its conditions.
    pub fn to_domain(&self, symbolic: &mut Symbolic) -> Domain {
        let implied: Vec<_> = self.domain.iter().map(|range| symbolic.less(range.start, range.stop)).collect();
        let holds = symbolic.all(self.conditions.iter().copied().filter(|one| !implied.contains(one)));
        let mut domain = self.domain.clone();
        if let Some(first) = domain.0.first_mut() {
            first.stop = symbolic.select(holds, first.stop, first.start);
        }
        domain
    }
}

pub fn empty_domain(dims: &[Dim], symbolic: &mut Symbolic) -> Domain {
    Domain::new(dims, &vec![symbolic.constant(0); 2 * dims.len()])
}

/// Returns the bounding box of some domains, projected onto `dims`.
pub fn hull_of_domains(domains: &[Domain], dims: &[Dim], symbolic: &mut Symbolic) -> Domain {
    if domains.iter().all(|domain| *domain == domains[0]) && domains.first().is_some_and(|one| one.len() == dims.len())
    {
        return domains[0].reordered(dims);
    }
    let along = |domain: &Domain| Some(Region { domain: domain.reordered(dims), ..Region::of(domain, symbolic)? });
    let regions: Vec<_> = domains.iter().filter_map(along).collect();
    match Region::hull(regions, symbolic) {
        Some(hull) => hull.to_domain(symbolic),
        None => empty_domain(dims, symbolic),
    }
}

/// Emits the range along `dim` outside which the guarded reads of a program's field or table touch no memory.
pub fn guarded_bounds(builder: Builder, program: ops::Program, memory: Value, dim: Dim) -> Range {
    let constant =
        |range: std::ops::Range<i64>| Range { dim, start: builder.index(range.start), stop: builder.index(range.end) };
    program.guarded_range(memory, dim).map_or_else(|| builder.bounds(memory, dim), constant)
}
