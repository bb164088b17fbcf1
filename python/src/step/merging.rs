//! Asks the planner which calls of a recorded step to merge.

use pyo3::prelude::*;
use stencil_driver::internal::{Call, Event, Merged, MovedView, Step, compile_options, plan_merges};
use stencil_frontend::Element;

use crate::arguments::{self, Held};
use crate::error::{raise, refuse};
use crate::field::Field;
use crate::program::{Program, SameThread};
use crate::source::Source;

/// One of the values that a step's events take.
#[derive(FromPyObject)]
pub struct Value<'py> {
    /// A field's description, a table or a number.
    value: Bound<'py, PyAny>,
    /// The type of a number, or any other word for a field or a table.
    kind: String,
    name: String,
    is_fixed: bool,
    is_scratch: bool,
}

/// A program and the values that it takes, or no program and the values that the host touches.
type Listed<'py> = (Option<Bound<'py, Program>>, Vec<usize>);

/// The first event that a merged call replaces, the one after its last, its program and its operands.
type Replacement = (usize, usize, Source, Vec<usize>);

/// The merged calls, the fields with other origins that they take after `values`, and the remarks.
type Plan = (Vec<Replacement>, Vec<(usize, Field)>, Vec<String>);

/// Plans the merges of `events`, whose programs all have the settings of `like`.
#[pyfunction]
pub fn plan(py: Python, like: &Program, events: Vec<Listed>, values: Vec<Value>) -> PyResult<Plan> {
    let held = values.iter().map(hold).collect::<PyResult<Vec<_>>>()?;
    let args = held.iter().map(Held::as_arg).collect::<PyResult<Vec<_>>>()?;
    let event = |(program, operands): Listed| match program {
        Some(program) => Event::Call(Call { program: program.get().compiled.program().clone(), operands }),
        None => Event::Host { touched: operands },
    };
    let events = Vec::from_iter(events.into_iter().map(event));
    let names = Vec::from_iter(values.iter().map(|value| value.name.clone()));
    let (is_fixed, is_scratch): (Vec<_>, Vec<_>) =
        values.iter().map(|value| (value.is_fixed, value.is_scratch)).unzip();
    let (args, options) = (SameThread(&args), compile_options(&like.compiled));
    let (events, names, is_fixed, is_scratch) = (&events, &names, &is_fixed, &is_scratch);
    let plan = py
        .detach(move || plan_merges(&Step { events, values: args.into_inner(), names, is_fixed, is_scratch, options }));
    let plan = plan.map_err(raise)?;

    let replacement =
        |Merged { events, call }: Merged| (events.start, events.end, Source::of(call.program), call.operands);
    let moved =
        |MovedView { value, starts }: MovedView| Ok((value, Field::starting_at(values[value].value.cast()?, &starts)?));
    let views = plan.views.into_iter().map(moved).collect::<PyResult<_>>()?;
    Ok((plan.merged.into_iter().map(replacement).collect(), views, plan.remarks))
}

fn hold<'py>(Value { value, kind, .. }: &Value<'py>) -> PyResult<Held<'py>> {
    if let Ok(field) = value.cast::<Field>() {
        return Ok(Held::Field(field.clone()));
    }
    if kind == "table" {
        return arguments::table_of(value).map(Held::Table);
    }
    arguments::scalar(value, Element::named(kind).ok_or_else(|| refuse("has an unknown type"))?).map(Held::Scalar)
}
