//! Generates a step's Fortran module.

use stencil_runtime::step::Holds;
use stencil_runtime::{DType, Param, ParamKind};

use super::{Interface, StepParam};
use crate::aot::fortran::{Dummy, list, module_with};
use crate::aot::names::{identifiers, sanitize};

/// The names that these procedures use, beyond those of a single program's.
const RESERVED: [&str; 4] = ["step", "file", "host", "present"];

pub fn module(name: &str, interface: &Interface) -> String {
    let all = Vec::from_iter(interface.arguments.iter().chain(&interface.constants));
    let params = Vec::from_iter(all.iter().map(|one| one.param.clone()));
    let reserved = Vec::from_iter(RESERVED.map(String::from).into_iter().chain([format!("{name}_init")]));
    let dummy = |((name, param), one): ((String, _), &&StepParam)| {
        let param: &Param = param;
        let has_origin =
            one.variable.is_some_and(|variable| matches!(variable.kind, Holds::Field { has_origin: true, .. }));
        // An integer that comes back may have outgrown Fortran's default kind.
        let is_index = param.kind == ParamKind::Scalar { dtype: DType::I64 } && !one.is_returned();
        Dummy { name, param, is_index, takes_bounds: has_origin }
    };
    let dummies = Vec::from_iter(identifiers(name, &params, &reserved).into_iter().zip(&params).zip(&all).map(dummy));
    let (arguments, constants) = dummies.split_at(interface.arguments.len());
    let procedures = format!("{}\n{}", init(name, constants), run(name, interface, arguments));
    module_with(
        name,
        &format!("recorded step {}", sanitize(&interface.step.name)),
        ["init", "run"],
        &procedures,
        &params,
    )
}

fn bounds(dummies: &[Dummy]) -> (Vec<String>, String) {
    let names = Vec::from_iter(dummies.iter().filter_map(Dummy::bounds));
    let declarations = names.iter().map(|name| format!("    integer, intent(in), optional :: {name}(:)\n")).collect();
    (names, declarations)
}

fn init(name: &str, dummies: &[Dummy]) -> String {
    let (bounds, bound_declarations) = bounds(dummies);
    let names = ["step", "file", "host", "status"]
        .map(String::from)
        .into_iter()
        .chain(dummies.iter().map(|dummy| dummy.name.clone()));
    let head = list(&format!("  subroutine {name}_init("), names.chain(bounds).collect(), ")");
    let declare = |dummy: &Dummy| {
        dummy.declaration(if dummy.param.is_written() { "intent(inout), optional" } else { "intent(in), optional" })
    };
    let declarations = String::from_iter(dummies.iter().map(declare));
    let assign = |(number, dummy): (usize, &Dummy)| {
        let (given, name) = (format!("stencil_given({})", number + 1), &dummy.name);
        format!("    {given} = present({name})\n    if ({given}) &\n  {}", dummy.assignment(number, true))
    };
    let (assignments, count) = (String::from_iter(dummies.iter().enumerate().map(assign)), dummies.len());
    format!(
        "  ! Starts a run of the model. What is not passed here is read from `file`. The step goes on using the arrays and
  ! tables that are passed, so they must be targets, and last as long as it does.
{head}    type(stencil_step), intent(inout) :: step
    character(*), intent(in), optional :: file
    procedure(stencil_host), optional :: host
    integer, intent(out), optional :: status
{declarations}{bound_declarations}    type(stencil_argument), allocatable :: stencil_arguments(:)
    logical :: stencil_given({count})
    allocate (stencil_arguments({count}))
{assignments}    call stencil_start_step(stencil_program(), step, stencil_arguments, stencil_given, file, host, status)
  end subroutine
"
    )
}

fn run(name: &str, interface: &Interface, dummies: &[Dummy]) -> String {
    let (bounds, bound_declarations) = bounds(dummies);
    let names = ["step".to_owned()]
        .into_iter()
        .chain(dummies.iter().map(|dummy| dummy.name.clone()))
        .chain(["status".to_owned()]);
    let head = list(&format!("  subroutine {name}_run("), names.chain(bounds).collect(), ")");
    let (mut declarations, mut assignments, mut returns) = (String::new(), String::new(), String::new());
    for (number, (dummy, one)) in dummies.iter().zip(&interface.arguments).enumerate() {
        let argument = format!("stencil_arguments({})", number + 1);
        if one.variable.is_none() {
            declarations += &dummy.declaration("intent(out), optional");
            assignments += &format!("    {argument}%word = 0\n");
            returns += &format!("    if (present({0})) &\n      call stencil_take({argument}, {0})\n", dummy.name);
            continue;
        }
        let may_change = dummy.param.is_written() || one.is_returned();
        declarations += &dummy.declaration(if may_change { "intent(inout)" } else { "intent(in)" });
        assignments += &dummy.assignment(number, true);
        if one.is_returned() {
            returns += &format!("    call stencil_take({argument}, {})\n", dummy.name);
        }
    }
    let swap = |(to, from): (usize, usize)| format!("  !   {} <- {}\n", dummies[to].name, dummies[from].name);
    let mut swaps = String::from_iter(interface.swaps().into_iter().map(swap));
    if !swaps.is_empty() {
        swaps.insert_str(
            0,
            "  ! The step swaps arrays, so the next call takes on the left what this one took on the right:\n",
        );
    }
    let count = dummies.len();
    format!(
        "  ! Runs one step.
{swaps}{head}    type(stencil_step), intent(inout) :: step
{declarations}    integer, intent(out), optional :: status
{bound_declarations}    type(stencil_argument) :: stencil_arguments({count})
{assignments}    call stencil_run_step(stencil_program(), step, stencil_arguments, status)
{returns}  end subroutine
"
    )
}
