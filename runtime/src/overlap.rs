//! Decides whether strided views share bytes.
//!
//! Interleaved views, such as two columns of one array, have overlapping address ranges but no common byte.
//! Telling them apart is a bounded linear Diophantine equation. A short search solves it for the strides that
//! slicing makes; where the search gives up, the answer is the safe one: they overlap.

use crate::FieldView;
use smallvec::SmallVec;

/// The maximum number of candidates that one search may try.
const BUDGET: u32 = 10_000;

/// One term of the equation: `step * x`, for any `x` in `0..=most`.
#[derive(Clone, Copy)]
struct Term {
    step: u64,
    most: u64,
}

type Terms = SmallVec<[Term; 9]>;

/// Returns a term per axis, whose sums are the offsets of a non-empty view's elements from the lowest one. One element
/// counts as `size`.
fn terms(view: &FieldView<'_>, size: usize) -> impl Iterator<Item = Term> {
    let moving = view.axes().iter().filter(|axis| axis.extent() > 1);
    moving.map(move |axis| Term { step: axis.stride.unsigned_abs() * size as u64, most: axis.extent() - 1 })
}

/// Tells whether any two views have a byte in common.
pub fn share_memory(a: &FieldView<'_>, b: &FieldView<'_>) -> bool {
    let (first, second) = (a.span(), b.span());
    first.start < second.end && second.start < first.end && a.memory() == b.memory() && overlap(a, b)
}

/// Tells whether two views have a byte in common. They must be non-empty, lie in the same memory, and have address
/// ranges that intersect.
pub(crate) fn overlap(a: &FieldView<'_>, b: &FieldView<'_>) -> bool {
    if a.blocks().is_some() || b.blocks().is_some() {
        let others = b.plain_parts();
        return a.plain_parts().iter().any(|part| others.iter().any(|other| share_memory(part, other)));
    }
    // A common byte has one offset above `a`'s lowest byte and one below `b`'s highest. The two add up to the distance
    // between those bytes.
    let (size_a, size_b) = (a.dtype().size(), b.dtype().size());
    let mut all: Terms = terms(a, size_a).chain(terms(b, size_b)).collect();
    all.push(Term { step: 1, most: (size_a + size_b - 2) as u64 });
    solvable(all, b.span().end - 1 - a.span().start)
}

/// Tells whether two positions of a view address the same element.
#[inline]
pub(crate) fn overlaps_itself(view: &FieldView<'_>) -> bool {
    if view.blocks().is_some() {
        return blocks_overlap(view);
    }
    let nested = match view.axes() {
        [] => true,
        [axis] => axis.stride != 0,
        [a, b] => {
            let (inner, outer) = if a.stride.unsigned_abs() < b.stride.unsigned_abs() { (a, b) } else { (b, a) };
            inner.stride != 0
                && inner.extent().saturating_mul(inner.stride.unsigned_abs()) <= outer.stride.unsigned_abs()
        }
        _ => false,
    };
    !nested && !view.is_empty() && repeats(terms(view, 1).collect())
}

/// Tells whether two positions of a view that is cut into blocks address the same element.
fn blocks_overlap(view: &FieldView<'_>) -> bool {
    let parts = view.plain_parts();
    let meets_earlier = |number: usize| parts[..number].iter().any(|earlier| share_memory(earlier, &parts[number]));
    parts.iter().any(overlaps_itself) || (0..parts.len()).any(meets_earlier)
}

/// Tells whether two different choices of the terms' `x` give the same sum.
fn repeats(mut terms: Terms) -> bool {
    terms.sort_unstable_by_key(|term| term.step);
    if terms.first().is_some_and(|term| term.step == 0) {
        return true;
    }
    // Suppose that `term` is the last one in which the choices differ. They differ there by 1 or more, and in each
    // earlier term by `-most..=most`.
    let mut reach = 0;
    terms.iter().enumerate().any(|(i, term)| {
        let earlier = reach;
        reach += term.step * term.most;
        term.step <= earlier && {
            let differences = terms[..i].iter().map(|term| Term { most: 2 * term.most, ..*term });
            solvable(differences.chain([Term { most: term.most - 1, ..*term }]).collect(), earlier - term.step)
        }
    })
}

/// Returns true if the terms can add up to `sum`, and also if the search runs out of budget.
fn solvable(mut terms: Terms, sum: u64) -> bool {
    terms.retain(|term| term.step > 0 && term.most > 0);
    terms.sort_unstable_by_key(|term| std::cmp::Reverse(term.step));
    terms.dedup_by(|next, kept| {
        let same = next.step == kept.step;
        kept.most += if same { next.most } else { 0 };
        same
    });
    search(&terms, sum, &mut { BUDGET })
}

fn search(terms: &[Term], sum: u64, budget: &mut u32) -> bool {
    let Some((term, rest)) = terms.split_first() else { return sum == 0 };
    // Small terms can only make up the remainder that the common divisor of the larger ones leaves.
    let reach = |terms: &[Term]| terms.iter().map(|term| term.step * term.most).sum::<u64>();
    let mut divisor = 0;
    for (i, term) in terms.iter().enumerate() {
        divisor = gcd(divisor, term.step);
        if sum % divisor > reach(&terms[i + 1..]) {
            return false;
        }
    }
    let least = sum.saturating_sub(reach(rest)).div_ceil(term.step);
    (least..=term.most.min(sum / term.step)).any(|x| {
        *budget = budget.saturating_sub(1);
        *budget == 0 || search(rest, sum - x * term.step, budget)
    })
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Sorts address ranges, and joins those that intersect.
pub(crate) fn merge(mut spans: Vec<std::ops::Range<u64>>) -> Vec<std::ops::Range<u64>> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let intersect = next.start < kept.end;
        kept.end = if intersect { kept.end.max(next.end) } else { kept.end };
        intersect
    });
    spans
}
