//! Whether strided views share bytes.
//!
//! Interleaved views, such as two columns of one array, have overlapping address ranges but no common byte.
//! Telling them apart is a bounded linear Diophantine equation. A short search solves it for the strides that
//! slicing makes; where the search gives up, the answer is the safe one: they overlap.

use crate::FieldView;
use smallvec::SmallVec;

/// The most candidates that one question may try.
const BUDGET: u32 = 10_000;

/// `step * x` for any `x` in `0..=most`.
#[derive(Clone, Copy)]
struct Term {
    step: u64,
    most: u64,
}

type Terms = SmallVec<[Term; 9]>;

/// The offsets, in units of `size` per element, of a non-empty view's elements from the lowest one.
fn terms(view: &FieldView<'_>, size: usize) -> impl Iterator<Item = Term> {
    let moving = view.axes().iter().filter(|axis| axis.extent() > 1);
    moving.map(move |axis| Term { step: axis.stride.unsigned_abs() * size as u64, most: axis.extent() - 1 })
}

/// Whether two non-empty views in one memory, whose spans intersect, have a byte in common.
pub(crate) fn overlap(a: &FieldView<'_>, b: &FieldView<'_>) -> bool {
    // Counting up from a's lowest byte and down from b's highest, the two offsets add up to the distance.
    let (size_a, size_b) = (a.dtype().size(), b.dtype().size());
    let mut all: Terms = terms(a, size_a).chain(terms(b, size_b)).collect();
    all.push(Term { step: 1, most: (size_a + size_b - 2) as u64 });
    solvable(all, b.span().end - 1 - a.span().start)
}

/// Whether two positions of a view are one element.
#[inline]
pub(crate) fn overlaps_itself(view: &FieldView<'_>) -> bool {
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

/// Whether two different choices give the same sum.
fn repeats(mut terms: Terms) -> bool {
    terms.sort_unstable_by_key(|term| term.step);
    if terms.first().is_some_and(|term| term.step == 0) {
        return true;
    }
    // Let the choices differ last in `term`, by 1 or more, and in each earlier one by `-most..=most`.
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

/// Whether the terms can add up to `sum`, or the search cannot tell.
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

/// The same addresses, with the ranges that intersect joined.
pub(crate) fn merge(mut spans: Vec<std::ops::Range<u64>>) -> Vec<std::ops::Range<u64>> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let intersect = next.start < kept.end;
        kept.end = if intersect { kept.end.max(next.end) } else { kept.end };
        intersect
    });
    spans
}
