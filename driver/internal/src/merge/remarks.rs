//! Explains a plan in the user's words. Calls are counted from 1.

use std::collections::BTreeSet;
use std::ops::Range;

use stencil_passes::Fate;

use super::flow::Flow;
use super::search::{Outcome, Verdict};

pub fn of(flow: &Flow, outcomes: &[Outcome]) -> Vec<String> {
    let mut remarks = Vec::from_iter(outcomes.iter().map(|outcome| of_outcome(flow, outcome)));
    let apart =
        flow.sites.iter().flatten().filter_map(|site| Some((&site.call.program.signature().name, site.obstacle?)));
    remarks.extend(BTreeSet::from_iter(apart).iter().map(|(name, why)| format!("`{name}` is not merged, as {why}")));
    for &(array, event) in &flow.carried {
        let reader = if flow.sites[event].is_some() { calls(flow, &(event..event + 1)) } else { "the host".to_owned() };
        remarks.push(format!(
            "{} is scratch, but {reader} may read what the previous step left in it, so its last stores stay",
            name(flow, array)
        ));
    }
    let written = BTreeSet::from_iter(flow.stores.iter().map(|store| store.array));
    for array in written.into_iter().filter(|&array| flow.arrays.all[array].is_scratch) {
        if let Some(&other) = flow.arrays.all[array].overlaps.first() {
            let (own, other) = (name(flow, array), name(flow, other));
            remarks.push(format!("{own} is scratch, but overlaps another view of memory, {other}, so its stores stay"));
        }
    }
    remarks
}

fn of_outcome(flow: &Flow, Outcome { draft, verdict }: &Outcome) -> String {
    let calls = calls(flow, &draft.events);
    let stores_of = |is_dropped: bool| {
        let stores = draft.stores(flow).filter(|(_, fate)| (**fate == Fate::Forwarded { kept: None }) == is_dropped);
        BTreeSet::from_iter(stores.map(|(store, _)| store.array))
    };
    let dropped = Vec::from_iter(stores_of(true).difference(&stores_of(false)).map(|&array| name(flow, array)));
    let without = if dropped.is_empty() { String::new() } else { format!(", without storing {}", dropped.join(", ")) };
    let what = if draft.events.len() > 1 { "merged" } else { "trimmed" };
    match verdict {
        Verdict::Merged { share, .. } => {
            format!("{calls}: {what}{without}; that should take {:.0}% of the time", 100.0 * share)
        }
        Verdict::Trimmed(_) => format!("{calls}: trimmed to the few points that it can change"),
        Verdict::NoGain { share } => {
            format!("{calls}: not {what}, as that would take about {:.0}% of the time", 100.0 * share)
        }
        Verdict::Refused(why) => {
            format!("{calls}: not {what}, as the compiler refuses that: {}", why.lines().next().unwrap_or_default())
        }
    }
}

fn calls(flow: &Flow, events: &Range<usize>) -> String {
    let first = flow.sites[..events.start].iter().flatten().count() + 1;
    let name = |event: usize| &flow.site(event).call.program.signature().name;
    match events.len() {
        1 => format!("call {first} (`{}`)", name(events.start)),
        count => {
            format!("calls {first} to {} (`{}` to `{}`)", first + count - 1, name(events.start), name(events.end - 1))
        }
    }
}

fn name(flow: &Flow, array: usize) -> String {
    format!("`{}`", flow.step.names[flow.arrays.all[array].first.0])
}
