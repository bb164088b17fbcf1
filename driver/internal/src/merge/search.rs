//! Chooses the calls to merge. Counting bytes is quick, and proposes a division of the calls. Each proposal is then built
//! and fused, and is kept only if the cost model prices it clearly below its calls. Otherwise shorter ones are tried.

use std::ops::Range;

use rustc_hash::FxHashMap;
use stencil_dialects::ir::Context;
use stencil_passes::{Estimate, merging};
use stencil_runtime::{Arg, ParamKind, Variant, interrupt};

use super::assemble::assemble;
use super::draft::{Company, Draft};
use super::flow::Flow;
use super::recipe::{Operand, Recipe};
use crate::{Program, Result, artifact};

/// A merged program with its arguments.
pub struct Built {
    pub program: Program,
    pub operands: Vec<Operand>,
    estimate: Estimate,
}

/// What became of a proposal.
pub struct Outcome {
    pub draft: Draft,
    pub verdict: Verdict,
}

pub enum Verdict {
    /// The program pays. It costs `share` of what its calls do, which saves `gain` additions.
    Merged { built: Built, share: f64, gain: f64 },
    /// The one call now stores only the few points that it can change.
    Trimmed(Built),
    /// The program would cost `share` of what its calls do.
    NoGain { share: f64 },
    /// The compiler refuses the program, for this reason.
    Refused(String),
}

impl Outcome {
    pub fn into_merged(self) -> Option<(Range<usize>, Built)> {
        if let Verdict::Merged { built, .. } | Verdict::Trimmed(built) = self.verdict {
            Some((self.draft.events, built))
        } else {
            None
        }
    }

    fn gain(&self) -> f64 {
        if let Verdict::Merged { gain, .. } = self.verdict { gain } else { 0.0 }
    }
}

/// A recipe's program, and its estimate for each variant of the arguments that has been met.
struct Known {
    program: Program,
    params: Vec<usize>,
    estimates: FxHashMap<Variant, Result<Estimate>>,
}

pub struct Search<'a> {
    flow: &'a Flow<'a>,
    context: &'a Context,
    known: FxHashMap<Recipe, Known>,
}

impl<'a> Search<'a> {
    pub fn new(flow: &'a Flow<'a>, context: &'a Context) -> Self {
        Self { flow, context, known: FxHashMap::default() }
    }

    /// Returns the outcomes for the whole step, in order.
    pub fn run(&mut self) -> Result<Vec<Outcome>> {
        let flow = self.flow;
        let is_free = |event: &usize| flow.sites[*event].as_ref().is_some_and(|site| site.obstacle.is_none());
        let is_trimmed = |event: usize| flow.callees[flow.site(event).callee].is_trimmed;
        let (events, mut outcomes) = (Vec::from_iter((0..flow.sites.len()).filter(is_free)), Vec::new());
        for run in events.chunk_by(|&a, &b| a + 1 == b && !is_trimmed(a) && !is_trimmed(b)) {
            if is_trimmed(run[0]) {
                let draft = Draft::plain(flow, run[0]);
                outcomes.push(Outcome { verdict: self.build(&draft).map_or_else(refused, Verdict::Trimmed), draft });
            } else {
                outcomes.extend(self.choose(run[0]..run[0] + run.len(), merging::MOST_CALLS)?);
            }
        }
        Ok(outcomes)
    }

    /// Returns the outcomes for some calls, of which at most `most` may be merged into one program.
    fn choose(&mut self, events: Range<usize>, most: usize) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for draft in self.divide(events, most).into_iter().filter(Draft::is_a_change) {
            interrupt::poll()?;
            let verdict = self.judge(&draft).unwrap_or_else(refused);
            let is_as_expected = matches!(&verdict, Verdict::Merged { built, .. }
                if built.estimate.bytes <= merging::UNEXPECTED_BYTES * draft.bytes);
            let parts = if is_as_expected { Vec::new() } else { self.choose_parts(&draft)? };
            let whole = Outcome { draft, verdict };
            if parts.iter().map(Outcome::gain).sum::<f64>() > whole.gain() {
                outcomes.extend(parts);
            } else {
                outcomes.push(whole);
            }
        }
        Ok(outcomes)
    }

    /// Returns the outcomes for the calls of a proposal, if they may not all be merged.
    fn choose_parts(&mut self, draft: &Draft) -> Result<Vec<Outcome>> {
        let Range { start, end } = draft.events;
        match draft.seams.iter().min_by_key(|&&seam| (2 * seam).abs_diff(start + end)) {
            Some(&seam) => {
                let mut outcomes = self.choose(start..seam, seam - start)?;
                outcomes.extend(self.choose(seam..end, end - seam)?);
                Ok(outcomes)
            }
            None if end - start > 1 => self.choose(start..end, 2 * (end - start) / 3),
            None => Ok(Vec::new()),
        }
    }

    /// Divides calls into the runs of at most `most` that move the fewest bytes.
    fn divide(&self, events: Range<usize>, most: usize) -> Vec<Draft> {
        let flow = self.flow;
        let plain = Vec::from_iter(events.clone().map(|event| Draft::plain(flow, event)));
        let plain_bytes = Vec::from_iter(plain.iter().map(|draft| draft.bytes));
        // For each call, these are the fewest bytes from there to the end, and the run that starts there.
        let (mut least, mut best) = (vec![0.0; events.len() + 1], plain);
        for (place, start) in events.clone().enumerate().rev() {
            least[place] = plain_bytes[place] + least[place + 1];
            let (mut company, mut separate) = (Company::default(), 0.0);
            for count in (1..=most.min(events.end - start)).take_while(|count| company.admit(flow, start + count - 1)) {
                separate += plain_bytes[place + count - 1];
                let Some(draft) = Draft::merged(flow, start..start + count) else { continue };
                // The surcharge keeps out a call that shares nothing with the others.
                let bytes = draft.bytes + merging::SURCHARGE * separate + least[place + count];
                if bytes < least[place] {
                    (least[place], best[place]) = (bytes, draft);
                }
            }
        }
        let mut next = events.start;
        best.retain(|draft| {
            let is_chosen = draft.events.start == next;
            next = if is_chosen { draft.events.end } else { next };
            is_chosen
        });
        best
    }

    fn judge(&mut self, draft: &Draft) -> Result<Verdict> {
        let mut separate = 0.0;
        for event in draft.events.clone() {
            separate += self.build(&Draft::plain(self.flow, event))?.estimate.cost;
        }
        let built = self.build(draft)?;
        let (share, gain) = (built.estimate.cost / f64::max(separate, 1.0), separate - built.estimate.cost);
        Ok(if share < merging::MOST_COST_SHARE {
            Verdict::Merged { built, share, gain }
        } else {
            Verdict::NoGain { share }
        })
    }

    fn build(&mut self, draft: &Draft) -> Result<Built> {
        let (flow, (recipe, all)) = (self.flow, Recipe::of(self.flow, draft));
        let assemble = || assemble(self.context, &flow.callees, &recipe);
        let mut module = None;
        if !self.known.contains_key(&recipe) {
            let new = assemble()?;
            let known = Known { program: new.program, params: new.params, estimates: FxHashMap::default() };
            self.known.insert(recipe.clone(), known);
            module = Some(new.module);
        }
        let Known { program, params, estimates } = self.known.get_mut(&recipe).expect("the recipe is known by now");
        let operands = Vec::from_iter(params.iter().map(|&number| all[number].clone()));
        let args = operands.iter().map(|operand| operand.arg(&flow.step)).collect::<Result<Vec<_>>>()?;
        let estimate = estimates.entry(Variant::of(program.signature(), &args)?).or_insert_with_key(|variant| {
            let module = module.map_or_else(|| assemble().map(|again| again.module), Ok)?;
            artifact::estimate(&module, flow.step.options, variant, &|dim| positions(program, &args, dim))
        });
        Ok(Built { program: program.clone(), operands, estimate: estimate.clone()? })
    }
}

fn refused(error: crate::Error) -> Verdict {
    Verdict::Refused(error.to_string())
}

/// Returns the smallest range that holds the positions of all arguments along a dimension.
fn positions(program: &Program, args: &[Arg], dim: &str) -> Range<i64> {
    let along = |(param, arg): (&stencil_runtime::Param, &Arg)| match (&param.kind, arg) {
        (ParamKind::Field { dims, .. }, Arg::Field(view)) => {
            Some(view.axes()[dims.iter().position(|name| name == dim)?].range())
        }
        (ParamKind::Table { source, .. }, Arg::Table(table)) if source == dim => Some(0..table.rows() as i64),
        (ParamKind::Table { local, width, .. }, _) if local == dim => Some(0..*width as i64),
        _ => None,
    };
    let ranges = program.signature().params.iter().zip(args).filter_map(along);
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..1)
}
