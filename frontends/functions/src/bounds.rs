//! Bounds on numbers, which spare most indices and integer operations their check at run time.
//!
//! A bound is linear in the *variables*: the lengths of the axes and the integer arguments. Whether `z[k + 1]` exists
//! for each `k` in `range(len(t))` depends on those. So a proof may assume any inequality between them that holds in
//! the call at hand. The program checks its assumptions once for each call, and the Python package imports the function
//! again for a call that breaks them.

use std::collections::{BTreeMap, BTreeSet};

use stencil_dialects::prelude::*;

/// The greatest size of a variable. With the two limits below, a [`Linear`] is exact as an `i64` and as an `f64`.
pub const VARIABLE_LIMIT: i64 = 1 << 40;
const FACTORS_LIMIT: u64 = 1 << 12;
const CONSTANT_LIMIT: u64 = 1 << 52;

/// The sides of [`Bounds`].
pub const LOW: usize = 0;
pub const HIGH: usize = 1;

/// A constant plus a multiple of each variable.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Linear {
    pub factors: BTreeMap<usize, i64>,
    pub constant: i64,
}

impl Linear {
    fn new(mut factors: BTreeMap<usize, i64>, constant: i64) -> Option<Self> {
        factors.retain(|_, factor| *factor != 0);
        let size = factors.values().fold(0, |sum: u64, factor| sum.saturating_add(factor.unsigned_abs()));
        (size <= FACTORS_LIMIT && constant.unsigned_abs() <= CONSTANT_LIMIT).then_some(Self { factors, constant })
    }

    fn constant(constant: i64) -> Option<Self> {
        Self::new(BTreeMap::new(), constant)
    }

    /// Returns `self + times * other`.
    fn plus(&self, times: i64, other: &Self) -> Option<Self> {
        let mut factors = self.factors.clone();
        for (&variable, factor) in &other.factors {
            let sum = factors.entry(variable).or_default();
            *sum = sum.checked_add(factor.checked_mul(times)?)?;
        }
        Self::new(factors, self.constant.checked_add(other.constant.checked_mul(times)?)?)
    }

    pub fn negated(&self) -> Self {
        let factors = self.factors.iter().map(|(&variable, factor)| (variable, -factor)).collect();
        Self { factors, constant: -self.constant }
    }
}

/// The claim that a number is at least `limit`, and so is no NaN, if no expression in `given` is negative.
#[derive(Clone, PartialEq)]
pub struct Bound {
    pub limit: Linear,
    pub given: BTreeSet<Linear>,
}

impl Bound {
    fn new(limit: Linear) -> Self {
        Self { limit, given: BTreeSet::new() }
    }

    /// Returns this claim, with the conditions of `other` added to its own.
    pub fn also_given(mut self, other: &Self) -> Self {
        self.given.extend(other.given.iter().cloned());
        self
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Bounds {
    /// A bound on the number, and one on its negative.
    pub sides: [Option<Bound>; 2],
    /// Whether an integer is so far from overflow that no run could get there in small steps.
    pub is_moderate: bool,
}

impl Bounds {
    pub fn between(low: i64, high: i64) -> Self {
        let sides = [Some(low), high.checked_neg()].map(|limit| Linear::constant(limit?).map(Bound::new));
        Self { is_moderate: sides.iter().all(Option::is_some), sides }
    }

    pub fn exactly(number: i64) -> Self {
        Self::between(number, number)
    }

    pub fn negated(&self) -> Self {
        Self { sides: [self.sides[HIGH].clone(), self.sides[LOW].clone()], is_moderate: self.is_moderate }
    }

    /// Returns the bounds of `x + times * y`, where `self` are those of `x` and `other` those of `y`.
    pub fn plus(&self, times: i64, other: &Self) -> Self {
        let side = |side: usize| {
            let (a, b) = (self.sides[side].as_ref()?, other.sides[side ^ usize::from(times < 0)].as_ref()?);
            Some(Bound { limit: a.limit.plus(times.checked_abs()?, &b.limit)?, given: &a.given | &b.given })
        };
        Self { sides: [side(LOW), side(HIGH)], is_moderate: false }
    }

    pub fn shifted(&self, distance: i64) -> Self {
        self.plus(1, &Self::exactly(distance))
    }

    /// Returns the bounds with only one of their sides.
    pub fn only(mut self, side: usize) -> Self {
        (self.sides[1 - side], self.is_moderate) = (None, false);
        self
    }
}

pub struct Variable {
    /// How a message calls it.
    pub name: String,
    pub value: Value,
    /// The value that the variable has in the call at hand.
    pub example: i64,
    pub is_length: bool,
}

#[derive(Default)]
pub struct Prover {
    pub variables: Vec<Variable>,
    /// The expressions that proofs have assumed not to be negative, each with the place that first needed it.
    pub assumed: Vec<(Linear, Loc)>,
}

impl Prover {
    /// Adds a variable and returns its bounds, which are unknown if it is too large in this call.
    pub fn declare(&mut self, variable: Variable, loc: Loc) -> Bounds {
        let own = Linear { factors: BTreeMap::from([(self.variables.len(), 1)]), constant: 0 };
        let is_limited = variable.is_length;
        let is_too_large = !(-VARIABLE_LIMIT..=VARIABLE_LIMIT).contains(&variable.example);
        self.variables.push(variable);
        if is_too_large {
            return Bounds::default();
        }
        let limits = [own.clone(), own.negated()];
        if !is_limited {
            self.assumed.extend(limits.clone().map(|limit| (Linear { constant: VARIABLE_LIMIT, ..limit }, loc)));
        }
        Bounds { sides: limits.map(|limit| Some(Bound::new(limit))), is_moderate: true }
    }

    fn example(&self, sum: &Linear) -> i64 {
        sum.factors.iter().map(|(&number, factor)| factor * self.variables[number].example).sum::<i64>() + sum.constant
    }

    /// Returns the bound with the added condition that `sum` is not negative, or `None` if it is in this call.
    fn supposing(&self, mut bound: Bound, sum: Linear) -> Option<Bound> {
        let is_harmless = |(&number, &factor): (&usize, &i64)| factor > 0 && self.variables[number].is_length;
        if self.example(&sum) < 0 {
            return None;
        }
        if sum.constant < 0 || !sum.factors.iter().all(is_harmless) {
            bound.given.insert(sum);
        }
        Some(bound)
    }

    /// Returns a bound that holds where either of two does.
    pub fn weaker(&self, a: &Option<Bound>, b: &Option<Bound>) -> Option<Bound> {
        let (a, b) = (a.as_ref()?, b.as_ref()?);
        let (less, more) = if self.example(&a.limit) <= self.example(&b.limit) { (a, b) } else { (b, a) };
        self.supposing(less.clone().also_given(more), more.limit.plus(-1, &less.limit)?)
    }

    /// Returns the better of two bounds that both hold.
    pub fn stronger(&self, a: &Option<Bound>, b: &Option<Bound>) -> Option<Bound> {
        let rank = |bound: &&Bound| (self.example(&bound.limit), std::cmp::Reverse(bound.limit.factors.len()));
        b.iter().chain(a).max_by_key(rank).cloned()
    }

    /// Returns the bounds of a number that has either these or those.
    pub fn either(&self, a: &Bounds, b: &Bounds) -> Bounds {
        let sides = [LOW, HIGH].map(|side| self.weaker(&a.sides[side], &b.sides[side]));
        Bounds { sides, is_moderate: a.is_moderate && b.is_moderate }
    }

    /// Returns the bounds of a number that has both these and those.
    pub fn both(&self, a: &Bounds, b: &Bounds) -> Bounds {
        let sides = [LOW, HIGH].map(|side| self.stronger(&a.sides[side], &b.sides[side]));
        Bounds { sides, is_moderate: a.is_moderate || b.is_moderate }
    }

    /// Returns the bounds that survive rounding to a float which holds all integers up to `exact`.
    pub fn rounded(&self, bounds: &Bounds, exact: i64) -> Bounds {
        let side = |bound: Option<Bound>| {
            let (bound, room) = (bound?, Linear::constant(exact)?);
            let [above, below] = [1, -1].map(|sign| room.plus(sign, &bound.limit));
            self.supposing(self.supposing(bound, above?)?, below?)
        };
        Bounds { sides: bounds.sides.clone().map(side), is_moderate: false }
    }

    /// Returns whether a number with these bounds lies from `low` to `high`, of which a missing one only asks for some
    /// bound on that side. If it does, records what that assumes.
    pub fn proves_within(&mut self, bounds: &Bounds, [low, high]: [Option<i64>; 2], loc: Loc) -> bool {
        let claims = [self.claim(&bounds.sides[LOW], low), self.claim(&bounds.sides[HIGH], high.map(|high| -high))];
        let is_proved = claims.iter().all(Option::is_some);
        claims.into_iter().flatten().filter(|_| is_proved).for_each(|claim| self.assume(claim, loc));
        is_proved
    }

    /// Returns whether a number with these bounds is at least `least`. If it is, records what that assumes.
    pub fn proves_at_least(&mut self, bounds: &Bounds, least: i64, loc: Loc) -> bool {
        self.claim(&bounds.sides[LOW], Some(least)).map(|claim| self.assume(claim, loc)).is_some()
    }

    fn claim(&self, bound: &Option<Bound>, least: Option<i64>) -> Option<Bound> {
        let bound = bound.clone()?;
        let Some(least) = least else { return Some(bound) };
        let excess = bound.limit.plus(-1, &Linear::constant(least)?)?;
        self.supposing(bound, excess)
    }

    fn assume(&mut self, claim: Bound, loc: Loc) {
        for sum in claim.given {
            if !self.assumed.iter().any(|(known, _)| known.factors == sum.factors && known.constant <= sum.constant) {
                self.assumed.push((sum, loc));
            }
        }
    }

    /// Spells the condition that `sum` is not negative, as in `len(KHalf) >= len(K) + 1`.
    pub fn spell(&self, sum: &Linear) -> String {
        let side = |sum: &Linear| {
            let term = |(&number, &factor): (&usize, &i64)| match (&self.variables[number].name, factor) {
                (name, 1) => Some(name.clone()),
                (name, 2..) => Some(format!("{factor} * {name}")),
                _ => None,
            };
            let mut terms = Vec::from_iter(sum.factors.iter().filter_map(term));
            terms.extend((sum.constant > 0 || terms.is_empty()).then(|| sum.constant.max(0).to_string()));
            terms.join(" + ")
        };
        format!("{} >= {}", side(sum), side(&sum.negated()))
    }
}
