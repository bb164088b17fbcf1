//! Boxes of positions whose ends count from the start or the end of the domain, as GTScript's intervals and regions do.
//!
//! The domain's size is known only at run time. [`Grid`] orders two ends as they lie in a large domain, and records the
//! least size at which all its answers hold. A smaller domain gets a program of its own, with constant sizes.

use std::cell::Cell;

use serde::Deserialize;

/// The number of the vertical axis. I and J are 0 and 1, and the data dimensions follow K.
pub const K: usize = 2;

pub fn axis_name(axis: usize) -> String {
    ["I", "J", "K"].get(axis).map_or_else(|| format!("D{}", axis - K - 1), |name| name.to_string())
}

/// One end of a range. The derived order is that of a domain which is large enough.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    /// Below every position.
    Low,
    /// An offset from the domain's first position.
    Start(i64),
    /// An offset from the position after the domain's last.
    End(i64),
    /// Above every position.
    High,
}

impl Bound {
    pub fn plus(self, distance: i64) -> Self {
        match self {
            Self::Start(offset) => Self::Start(offset.saturating_add(distance)),
            Self::End(offset) => Self::End(offset.saturating_add(distance)),
            Self::Low | Self::High => self,
        }
    }
}

/// A half-open range of positions along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: Bound,
    pub stop: Bound,
}

/// A range along I and one along J.
pub type Area = [Span; 2];

/// A range along each of I, J and K, and then along each data dimension.
pub type Space = Vec<Span>;

impl Span {
    pub const ALL: Self = Self { start: Bound::Low, stop: Bound::High };
    pub const DOMAIN: Self = Self { start: Bound::Start(0), stop: Bound::End(0) };

    pub fn constant(start: i64, stop: i64) -> Self {
        Self { start: Bound::Start(start), stop: Bound::Start(stop) }
    }

    pub fn shifted(self, distance: i64) -> Self {
        Self { start: self.start.plus(distance), stop: self.stop.plus(distance) }
    }

    /// Returns the length, if it is the same in a domain of any size.
    pub fn length(self) -> Option<i64> {
        match (self.start, self.stop) {
            (Bound::Start(start), Bound::Start(stop)) | (Bound::End(start), Bound::End(stop)) => {
                Some(stop.saturating_sub(start))
            }
            _ => None,
        }
    }
}

/// The test `position < bound` along an axis if `below`, and otherwise `position >= bound`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cut {
    pub axis: usize,
    pub bound: Bound,
    pub below: bool,
}

/// What is known or assumed about the size of the domain.
pub struct Grid {
    pub sizes: [Option<i64>; 3],
    least: [Cell<i64>; 3],
}

impl Grid {
    pub fn new(sizes: [Option<i64>; 3]) -> Self {
        Self { sizes, least: sizes.map(|size| Cell::new(size.unwrap_or(1))) }
    }

    /// Returns the least size along each axis at which every comparison so far has the result that it was given.
    pub fn least_sizes(&self) -> [i64; 3] {
        self.least.each_ref().map(Cell::get)
    }

    /// Returns a bound as an offset from the start, if the size along its axis is known.
    pub fn resolve(&self, axis: usize, bound: Bound) -> Bound {
        match (bound, self.sizes.get(axis)) {
            (Bound::End(offset), Some(&Some(size))) => Bound::Start(size.saturating_add(offset)),
            _ => bound,
        }
    }

    pub fn at_most(&self, axis: usize, left: Bound, right: Bound) -> bool {
        let given = |least: i64, answer| {
            self.least[axis].set(self.least[axis].get().max(least));
            answer
        };
        match (self.resolve(axis, left), self.resolve(axis, right)) {
            (Bound::Low, _) | (_, Bound::High) => true,
            (Bound::High, _) | (_, Bound::Low) => false,
            (Bound::Start(a), Bound::Start(b)) | (Bound::End(a), Bound::End(b)) => a <= b,
            (Bound::Start(a), Bound::End(b)) => given(a.saturating_sub(b), true),
            (Bound::End(a), Bound::Start(b)) => given(b.saturating_sub(a).saturating_add(1), false),
        }
    }

    fn ordered(&self, axis: usize, a: Bound, b: Bound) -> [Bound; 2] {
        // With the bound from the start on the left, the two may also coincide in the smallest domain.
        let [a, b] = if matches!(a, Bound::End(_)) { [b, a] } else { [a, b] };
        if self.at_most(axis, a, b) { [a, b] } else { [b, a] }
    }

    pub fn is_empty(&self, axis: usize, span: Span) -> bool {
        self.at_most(axis, span.stop, span.start)
    }

    /// Returns the common part of two boxes, or `None` if they have none.
    pub fn intersect<T: Clone + AsMut<[Span]>>(&self, a: &T, b: &[Span]) -> Option<T> {
        let mut common = a.clone();
        for (axis, (one, other)) in common.as_mut().iter_mut().zip(b).enumerate() {
            let start = self.ordered(axis, one.start, other.start)[1];
            *one = Span { start, stop: self.ordered(axis, one.stop, other.stop)[0] };
            if self.is_empty(axis, *one) {
                return None;
            }
        }
        Some(common)
    }

    pub fn hull_along(&self, axis: usize, a: Span, b: Span) -> Span {
        Span { start: self.ordered(axis, a.start, b.start)[0], stop: self.ordered(axis, a.stop, b.stop)[1] }
    }

    /// Returns the smallest box that holds two boxes.
    pub fn hull<T: AsMut<[Span]>>(&self, mut a: T, b: &[Span]) -> T {
        for (axis, (one, &other)) in a.as_mut().iter_mut().zip(b).enumerate() {
            *one = self.hull_along(axis, *one, other);
        }
        a
    }

    /// Returns the tests that a position in `outer` must pass to lie in `inner`. There are none if `inner` covers it.
    pub fn cuts(&self, inner: &[Span], outer: &[Span]) -> Vec<Cut> {
        let mut cuts = Vec::new();
        for (axis, (inner, outer)) in inner.iter().zip(outer).enumerate() {
            let lower = (!self.at_most(axis, inner.start, outer.start)).then_some((inner.start, false));
            let upper = (!self.at_most(axis, outer.stop, inner.stop)).then_some((inner.stop, true));
            cuts.extend(lower.into_iter().chain(upper).map(|(bound, below)| Cut { axis, bound, below }));
        }
        cuts
    }

    pub fn covers(&self, outer: &[Span], inner: &[Span]) -> bool {
        self.cuts(outer, inner).is_empty()
    }

    /// Returns disjoint boxes that hold the positions of `whole` outside `part`.
    pub fn subtract(&self, whole: &Space, part: &[Span]) -> Vec<Space> {
        if self.intersect(whole, part).is_none() {
            return vec![whole.clone()];
        }
        let mut rest = whole.clone();
        let split_off = |cut: Cut| {
            let mut outside = rest.clone();
            cut.opposite().narrow(&mut outside);
            cut.narrow(&mut rest);
            outside
        };
        self.cuts(part, whole).into_iter().map(split_off).collect()
    }
}

impl Cut {
    pub fn opposite(self) -> Self {
        Self { below: !self.below, ..self }
    }

    /// Shrinks a box that this cut passes through to the side on which the test holds.
    pub fn narrow(self, space: &mut [Span]) {
        let span = &mut space[self.axis];
        *if self.below { &mut span.stop } else { &mut span.start } = self.bound;
    }
}
