//! Plans which consecutive calls of a recorded step run as one program, and builds those programs.
//!
//! | File | Job |
//! |---|---|
//! | [`arrays`] | Finds the arrays behind the step's fields |
//! | [`callee`] | Fixes a call's integers, which makes its domains known boxes |
//! | [`flow`] | Finds the stores that each load sees, and the parts of each store that outlast the step |
//! | [`draft`] | Decides what becomes of each store if some calls are merged, and counts the bytes that then move |
//! | [`recipe`], [`assemble`] | Describe such a program without addresses, and build it |
//! | [`search`] | Divides the calls by those bytes, and keeps a program if it costs less once it is fused |
//! | [`remarks`] | Explains the choices |

mod arrays;
mod assemble;
mod callee;
mod draft;
mod flow;
mod recipe;
mod remarks;
mod search;

use std::ops::Range;

use stencil_dialects::ir::Context;
use stencil_runtime::{Arg, fork};

use self::flow::Flow;
use self::search::Search;
use crate::checked::Checker;
use crate::program::with_large_stack;
use crate::{Options, Program, Result};

/// A call of a program.
#[derive(Clone, Debug)]
pub struct Call {
    /// The program that is called.
    pub program: Program,
    /// For each parameter, an index into [`Step::values`]. In a [`Plan`], the indices beyond those count its `views`.
    pub operands: Vec<usize>,
}

/// One thing that a step does.
#[derive(Clone, Debug)]
pub enum Event {
    /// A program runs.
    Call(Call),
    /// The host acts. No calls are merged across this.
    Host {
        /// The values that the host may read and write.
        touched: Vec<usize>,
    },
}

/// A recorded step. A replay passes fields with the same shapes, strides and overlaps, and tables of the same shape.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// What the step does, in order.
    pub events: &'a [Event],
    /// The arguments of all calls. The elements of fields are never read.
    pub values: &'a [Arg<'a>],
    /// What the user calls each value.
    pub names: &'a [String],
    /// Whether each value is a scalar that is the same in every replay.
    pub is_fixed: &'a [bool],
    /// Whether each value is a field whose contents after the step do not matter to the user.
    pub is_scratch: &'a [bool],
    /// The options that the calls are compiled with.
    pub options: &'a Options,
}

/// One call that replaces some consecutive calls.
#[derive(Clone, Debug)]
pub struct Merged {
    /// The events that the call replaces.
    pub events: Range<usize>,
    /// The call that replaces them.
    pub call: Call,
}

/// A field of a step with another origin. Calls that give their arrays different origins need these to be merged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MovedView {
    /// The index of the field in [`Step::values`].
    pub value: usize,
    /// The first position along each axis.
    pub starts: Vec<i64>,
}

/// The calls of a step that are worth merging. Each merged call is right whether or not the others are used.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The merged calls, in order.
    pub merged: Vec<Merged>,
    /// More operands for the merged calls. The first has the index that follows those of [`Step::values`].
    pub views: Vec<MovedView>,
    /// What was merged, and why the rest was not.
    pub remarks: Vec<String>,
}

impl Plan {
    /// Returns the arguments of a call, from the values of the step or of one of its replays.
    pub fn args<'a>(&self, call: &Call, values: &[Arg<'a>]) -> Result<Vec<Arg<'a>>> {
        let arg = |&operand: &usize| match operand.checked_sub(values.len()) {
            Some(view) => self.views[view].of(values),
            None => Ok(values[operand].clone()),
        };
        call.operands.iter().map(arg).collect()
    }
}

impl MovedView {
    fn of<'a>(&self, values: &[Arg<'a>]) -> Result<Arg<'a>> {
        Ok(match &values[self.value] {
            Arg::Field(view) => Arg::Field(view.clone().starting_at(&self.starts)?),
            other => other.clone(),
        })
    }
}

/// Chooses the calls of a step that are worth merging. Every field that is not scratch gets the bits that the separate
/// calls give it, both after the step and wherever the host touches it.
pub fn plan_merges(step: &Step) -> Result<Plan> {
    check(step)?;
    if Checker::new(step.options).is_some() {
        let remarks = vec!["no calls are merged, so that checked mode sees every store".to_owned()];
        return Ok(Plan { remarks, ..Plan::default() });
    }
    let _hold = fork::hold();
    with_large_stack(|| {
        let context = Context::new();
        let flow = Flow::of(step, &context)?;
        let mut search = Search::new(&flow, &context);
        let outcomes = search.run()?;
        let mut plan = Plan { remarks: remarks::of(&flow, &outcomes), ..Plan::default() };
        for (events, built) in outcomes.into_iter().filter_map(search::Outcome::into_merged) {
            let operands = built.operands.into_iter().map(|operand| operand.index_in(&mut plan.views, step)).collect();
            plan.merged.push(Merged { events, call: Call { program: built.program, operands } });
        }
        Ok(plan)
    })
}

/// Refuses a step whose lists disagree, or whose calls' arguments do not suit their programs.
fn check(step: &Step) -> Result<()> {
    let count = step.values.len();
    let refuse = |problem: &str| Err(stencil_runtime::Error::Check(format!("cannot plan the step: {problem}")).into());
    if [step.names.len(), step.is_fixed.len(), step.is_scratch.len()] != [count; 3] {
        return refuse("each value needs a name and two flags");
    }
    for event in step.events {
        let (Event::Call(Call { operands, .. }) | Event::Host { touched: operands }) = event;
        if operands.iter().any(|&operand| operand >= count) {
            return refuse("an event names a value that it does not have");
        }
        if let Event::Call(call) = event {
            call.program.signature().check(&Plan::default().args(call, step.values)?)?;
        }
    }
    Ok(())
}
