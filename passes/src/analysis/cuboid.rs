//! Boxes of positions whose bounds are known numbers.

use std::ops::Range;

use stencil_dialects::prelude::{Builder, Dim, Domain, Value};

use crate::analysis::sum::LIMIT;

/// A half-open range of positions for each dimension of a field or a temp, in the order of its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cuboid(pub Vec<Range<i64>>);

impl Cuboid {
    /// The range of a position about which nothing is known. It holds every bound that a program may have.
    pub const ANYWHERE: Range<i64> = -2 * LIMIT..2 * LIMIT;

    /// Returns the box of a domain along `dims`, or `None` unless its bounds are constants within the limits.
    pub fn of(domain: &Domain, dims: &[Dim]) -> Option<Self> {
        let range = |&dim| domain.along(dim).and_then(|range| constant_range(range.start, range.stop));
        dims.iter().map(range).collect::<Option<_>>().map(Self)
    }

    pub fn to_domain(&self, builder: Builder, dims: &[Dim]) -> Domain {
        let bounds = self.0.iter().flat_map(|range| [range.start, range.end].map(|bound| builder.index(bound)));
        Domain::new(dims, &Vec::from_iter(bounds))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().any(Range::is_empty)
    }

    /// Returns the number of points.
    pub fn volume(&self) -> f64 {
        self.0.iter().map(|range| (range.end - range.start).max(0) as f64).product()
    }

    /// Whether every point of `other` lies in this box.
    pub fn contains(&self, other: &Self) -> bool {
        other.is_empty() || self.0.iter().zip(&other.0).all(|(a, b)| a.start <= b.start && b.end <= a.end)
    }

    /// Returns the points that both boxes have, or `None` if there are none.
    pub fn meet(&self, other: &Self) -> Option<Self> {
        let common = self.0.iter().zip(&other.0).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end));
        common.clone().all(|range| !range.is_empty()).then(|| Self(common.collect()))
    }

    /// Returns the smallest box that holds two boxes, neither of which is empty.
    pub fn hull(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)).collect())
    }

    /// Returns disjoint boxes that hold the points of this one which `other` lacks.
    pub fn without(&self, other: &Self) -> Vec<Self> {
        let Some(common) = self.meet(other) else { return vec![self.clone()] };
        let (mut rest, mut pieces) = (self.clone(), Vec::new());
        for (axis, range) in common.0.into_iter().enumerate() {
            let sides = [rest.0[axis].start..range.start, range.end..rest.0[axis].end];
            pieces.extend(sides.into_iter().filter(|side| !side.is_empty()).map(|side| rest.with(axis, side)));
            rest.0[axis] = range;
        }
        pieces
    }

    /// Returns this box with another range along one axis.
    pub fn with(&self, axis: usize, range: Range<i64>) -> Self {
        let mut other = self.clone();
        other.0[axis] = range;
        other
    }

    /// Returns this box, moved by an offset along each axis.
    pub fn moved(&self, offsets: impl IntoIterator<Item = i64>) -> Self {
        Self(self.0.iter().zip(offsets).map(|(range, by)| range.start + by..range.end + by).collect())
    }
}

/// Returns the range between two constants, or `None` if either is not constant or lies beyond the limits.
pub fn constant_range(start: Value, stop: Value) -> Option<Range<i64>> {
    let [start, stop] = [start, stop].map(|bound| bound.constant_int().filter(|at| (-LIMIT..=LIMIT).contains(at)));
    Some(start?..stop?)
}
