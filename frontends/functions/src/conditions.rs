//! Conditions, and the bounds that they show for integers.

use stencil_dialects::prelude::*;
use stencil_frontend::{Binary, Comparison, Element, Scalar};

use crate::bounds::{Bounds, HIGH, LOW};
use crate::importer::{Fact, Importer, split_constant};
use crate::syntax::{Expression, ExpressionKind, Relation};
use crate::value::{Item, Kind, Number};

pub struct Truth {
    pub value: Value,
    /// The facts that hold if it is false, and those that hold if it is true.
    pub facts: [Vec<Fact>; 2],
}

impl Truth {
    pub fn new(value: Value) -> Self {
        Self { value, facts: Default::default() }
    }
}

impl<'a> Importer<'a> {
    /// Evaluates an expression of which only the truth matters.
    pub fn condition(&mut self, expression: &'a Expression) -> Result<Truth> {
        match &expression.kind {
            ExpressionKind::Not(operand) => {
                let Truth { value, facts: [if_false, if_true] } = self.condition(operand)?;
                Ok(Truth { value: self.out.not(value), facts: [if_true, if_false] })
            }
            ExpressionKind::Logical(decisive, left, right) => {
                let left = self.condition(left)?;
                self.short_circuit(*decisive, left, &mut |this| this.condition(right))
            }
            ExpressionKind::Compare(first, rest) => Ok(self.comparisons(first, rest)?.0),
            _ => {
                let item = self.evaluate(expression)?;
                self.truth_of(&item, expression)
            }
        }
    }

    pub fn truth_of(&mut self, item: &Item, expression: &Expression) -> Result<Truth> {
        match item {
            Item::Symbol(_, Some(0)) => Ok(Truth::new(self.truth(false))),
            Item::Number(number) => Ok(Truth::new(self.widen(number.value, number.kind, Kind::BOOL))),
            Item::Array(_) | Item::Field(_) => Err(self.unfit(item, expression, "a condition")),
            _ => Err(self.refuse(expression, &format!("is {}; compare it with `==` or `is`", item.describe()))),
        }
    }

    /// Returns `left`, if it equals `decisive`, and otherwise `right`.
    pub fn short_circuit(
        &mut self,
        decisive: bool,
        left: Truth,
        right: &mut dyn FnMut(&mut Self) -> Result<Truth>,
    ) -> Result<Truth> {
        let (other, mut facts) = (usize::from(!decisive), <[Vec<Fact>; 2]>::default());
        let both = self.choose(&left, &mut |this, taken| {
            let mut truth = if taken == decisive { Truth::new(this.truth(decisive)) } else { right(this)? };
            facts[other].append(&mut truth.facts[other]);
            Ok(Item::Number(Number::new(truth.value, Kind::BOOL)))
        })?;
        facts[other].extend(left.facts[other].iter().cloned());
        Ok(Truth { value: both.parts()[0].0, facts })
    }

    /// Evaluates a chain of comparisons, and returns its truth and the type of that.
    pub fn comparisons(&mut self, first: &'a Expression, rest: &'a [(Relation, Expression)]) -> Result<(Truth, Kind)> {
        let (left, mut kind) = (self.evaluate(first)?, Kind::BOOL);
        let truth = self.compare_onwards((&left, first), rest, &mut kind)?;
        Ok((truth, kind))
    }

    fn compare_onwards(
        &mut self,
        left: (&Item, &Expression),
        chain: &'a [(Relation, Expression)],
        kind: &mut Kind,
    ) -> Result<Truth> {
        let [(relation, source), rest @ ..] = chain else { unreachable!("a comparison has two sides") };
        let right = self.evaluate(source)?;
        let is_equality = matches!(relation, Relation::Eq | Relation::Is);
        let is_ordering = matches!(relation, Relation::Lt | Relation::LtE | Relation::Gt | Relation::GtE);
        let is_identity = matches!(relation, Relation::Is | Relation::IsNot);
        let truth = match (left.0, &right) {
            (Item::Symbol(a, _), Item::Symbol(b, _)) if !is_ordering => {
                Truth::new(self.out.cmpi(if is_equality { IntPredicate::Eq } else { IntPredicate::Ne }, *a, *b))
            }
            (Item::Symbol(..), other) | (other, Item::Symbol(..))
                if is_identity || (!is_ordering && matches!(other, Item::Number(_))) =>
            {
                Truth::new(self.truth(!is_equality))
            }
            (Item::Type(a), Item::Type(b)) if !is_ordering && !is_identity && !a.is_python && !b.is_python => {
                Truth::new(self.truth((a == b) == is_equality))
            }
            _ if is_identity => return Err(self.out.error("`is` cannot compare numbers, nor an IntEnum; write `==`")),
            _ => {
                let (a, b) = (self.as_number(left.0.clone(), left.1)?, self.as_number(right.clone(), source)?);
                kind.is_python &= a.kind.is_python && b.kind.is_python;
                self.compare(*relation, &a, &b)
            }
        };
        if rest.is_empty() {
            return Ok(truth);
        }
        self.short_circuit(false, truth, &mut |this| this.compare_onwards((&right, source), rest, kind))
    }

    pub fn compare(&mut self, relation: Relation, a: &Number, b: &Number) -> Truth {
        let kind = Some(a.kind.promote(b.kind)).filter(|kind| kind.is_float()).unwrap_or(Kind::INT);
        let [left, right] = [a, b].map(|one| Scalar::new(self.widen(one.value, one.kind, kind), kind.element));
        let comparison = match relation {
            Relation::Eq | Relation::Is => Comparison::Eq,
            Relation::NotEq | Relation::IsNot => Comparison::NotEq,
            Relation::Lt => Comparison::Less,
            Relation::LtE => Comparison::LessEqual,
            Relation::Gt => Comparison::Greater,
            Relation::GtE => Comparison::GreaterEqual,
        };
        let Scalar { value, element } = self.out.operate(Binary::Compare(comparison), left, right);
        debug_assert_eq!(element, Element::Bool);
        if !(a.kind.is_int() && b.kind.is_int()) {
            return Truth::new(value);
        }
        let equal = || [below(a, b, 0), below(b, a, 0)].concat();
        let unequal = || [apart(a, b), apart(b, a)].concat();
        let facts = match comparison {
            Comparison::Eq => [unequal(), equal()],
            Comparison::NotEq => [equal(), unequal()],
            Comparison::Less => [below(b, a, 0), below(a, b, 1)],
            Comparison::LessEqual => [below(b, a, 1), below(a, b, 0)],
            Comparison::Greater => [below(a, b, 0), below(b, a, 1)],
            Comparison::GreaterEqual => [below(a, b, 1), below(b, a, 0)],
        };
        Truth { value, facts }
    }
}

/// Returns a fact about an integer, and the same fact about `k` if the integer is such as `k + 1`.
fn facts_of(value: Value, bounds: Bounds) -> [Fact; 2] {
    let (base, constant) = split_constant(value);
    [(base, bounds.shifted(-constant)), (value, bounds)]
}

/// Returns the facts that follow from `a + gap <= b`.
fn below(a: &Number, b: &Number, gap: i64) -> Vec<Fact> {
    [facts_of(a.value, b.bounds.shifted(-gap).only(HIGH)), facts_of(b.value, a.bounds.shifted(gap).only(LOW))].concat()
}

/// Returns the facts about `a` that follow from `a != b`. There are some if `b` is one of its bounds.
fn apart(a: &Number, b: &Number) -> Vec<Fact> {
    let beyond = |(side, step): (usize, i64)| {
        let (own, [Some(low), Some(high)]) = (a.bounds.sides[side].as_ref()?, &b.bounds.sides) else { return None };
        let mut bounds = a.bounds.shifted(step).only(side);
        bounds.sides[side] = Some(bounds.sides[side].take()?.also_given(low).also_given(high));
        let is_on_bound = low.limit == high.limit.negated() && own.limit == [low, high][side].limit;
        is_on_bound.then(|| facts_of(a.value, bounds))
    };
    [(LOW, 1), (HIGH, -1)].into_iter().filter_map(beyond).flatten().collect()
}
