//! Makes one library of a whole step that Python has exported.

mod c;
mod file;
mod fortran;

use std::path::{Path, PathBuf};

use stencil_runtime::aot::Library;
use stencil_runtime::step::{Call, Holds, Operand, Step, StepLibrary, Variable};
use stencil_runtime::{Param, ParamKind, Variant};

pub use self::file::StepFile;
use super::library::Recipe;
use super::{Order, Result, build_all, variants};
use crate::{DimKind, Program};

/// A parameter of a step's `init` or `run`.
struct StepParam<'a> {
    param: Param,
    /// The variable that it stands for, which a result lacks.
    variable: Option<&'a Variable>,
}

impl StepParam<'_> {
    /// Whether `run` gives a number back through this parameter.
    fn is_returned(&self) -> bool {
        let is_scalar = matches!(self.param.kind, ParamKind::Scalar { .. });
        self.variable.is_none_or(|variable| is_scalar && variable.is_argument && variable.is_updated)
    }
}

/// What the header and the Fortran module declare.
struct Interface<'a> {
    step: &'a Step,
    constants: Vec<StepParam<'a>>,
    /// The arguments, followed by the results.
    arguments: Vec<StepParam<'a>>,
}

/// Returns the contents of the library at `path`, and of the source files beside it.
pub fn make(recipe: &Recipe, StepFile { step, programs }: StepFile, path: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let assumed = |(number, program): (usize, &Program)| {
        variants_of(program, calls(&step).filter(|call| call.program == number), recipe.order)
    };
    let assumed = Vec::from_iter(programs.iter().enumerate().map(assumed));
    let jobs = programs
        .iter()
        .zip(&assumed)
        .flat_map(|(program, all)| all.iter().map(move |one| (program, recipe.options.clone(), one)));
    let (codes, objects) = build_all(recipe.host, &format!("{}_variant", recipe.name), &Vec::from_iter(jobs))?;
    let entries = Vec::from_iter(codes.iter().map(|code| code.entry.clone()));
    let mut codes = codes.into_iter();
    let describe = |(program, assumed): (&Program, Vec<Variant>)| {
        let variants = assumed.into_iter().zip(&mut codes).collect();
        let (signature, vectors) = (program.signature().clone(), recipe.host.vectors());
        Ok(Library { signature, source: program.to_mlir(true)?, vectors, variants, guarded: 0, sharing: None })
    };
    let libraries = programs.iter().zip(assumed).map(describe).collect::<Result<_>>()?;
    let unit_axes = step.variables.iter().map(|variable| unit_axis(variable, &programs, recipe.order)).collect();
    let library = StepLibrary { step, programs: libraries, unit_axes };

    let interface = Interface::of(&library.step, &programs);
    let glue = c::glue(recipe.name, &interface, &entries, &postcard::to_stdvec(&library)?);
    recipe.link(path, &objects, &glue, c::header(recipe.name, &interface), fortran::module(recipe.name, &interface))
}

fn calls(step: &Step) -> impl Iterator<Item = &Call> {
    step.phases.iter().flat_map(|phase| &phase.parts).flat_map(|part| &part.calls)
}

/// Returns the variants of a program: for each way in which its calls share memory, one for each kind of tables.
fn variants_of<'a>(program: &Program, calls: impl Iterator<Item = &'a Call>, order: Order) -> Vec<Variant> {
    let (params, by_tables) = (&program.signature().params, variants::for_a_step(program, order));
    let mut found = Vec::new();
    for call in calls {
        let field = |number: usize| match (&call.operands[number], &params[number].kind) {
            (Operand::Field(slice), ParamKind::Field { dims, .. }) => Some((slice, dims)),
            _ => None,
        };
        for mut variant in by_tables.iter().cloned() {
            for (number, facts) in variant.params.iter_mut().enumerate() {
                let Some((slice, _)) = field(number) else { continue };
                let sharing = (0..params.len())
                    .filter(|&other| field(other).is_some_and(|(own, _)| own.variable == slice.variable));
                let sharing = Vec::from_iter(sharing);
                if sharing.iter().any(|&other| params[other].is_written()) {
                    facts.storage = sharing[0];
                    facts.view = sharing.into_iter().find(|&other| field(other) == field(number)).unwrap_or(number);
                }
            }
            if !found.contains(&variant) {
                found.push(variant);
            }
        }
    }
    // A call takes the first variant that fits, and one that assumes more sharing fits calls with less.
    found.sort_by_key(|variant| {
        variant.params.iter().enumerate().filter(|(number, facts)| facts.storage != *number).count()
    });
    found
}

/// Returns the axis of a variable's field along which the code of [`variants::for_a_step`] wants a stride of 1.
fn unit_axis(variable: &Variable, programs: &[Program], order: Order) -> usize {
    let Holds::Field { dims, .. } = &variable.kind else { return 0 };
    let is_horizontal =
        |dim: &String| programs.iter().any(|program| program.dims().get(dim) == Some(&DimKind::Horizontal));
    match (order, &Vec::from_iter((0..dims.len()).filter(|&axis| is_horizontal(&dims[axis])))[..]) {
        (Order::C, _) => dims.len().saturating_sub(1),
        (Order::Fortran, &[only]) => only,
        (Order::Fortran, _) => 0,
    }
}

impl<'a> Interface<'a> {
    fn of(step: &'a Step, programs: &[Program]) -> Self {
        let mut uses: Vec<Vec<&Param>> = vec![Vec::new(); step.variables.len()];
        for call in calls(step) {
            for (operand, param) in call.operands.iter().zip(&programs[call.program].signature().params) {
                match operand {
                    Operand::Field(slice) => uses[slice.variable].push(param),
                    Operand::Table(variable) => uses[*variable].push(param),
                    Operand::Number(_) | Operand::Reduction(_) => {}
                }
            }
        }
        let hosts = step.phases.iter().flat_map(|phase| &phase.parts).flat_map(|part| &part.hosts);
        let for_host = Vec::from_iter(hosts.flat_map(|call| &call.fields).map(|slice| slice.variable));
        let param = |(number, variable): (usize, &'a Variable)| {
            let kind = match &variable.kind {
                Holds::Field { dims, dtype, .. } => {
                    let is_written = uses[number].iter().any(|param| param.is_written()) || for_host.contains(&number);
                    ParamKind::Field {
                        dims: dims.clone(),
                        dtype: *dtype,
                        read: true,
                        written: is_written || variable.is_updated,
                    }
                }
                Holds::Table => uses[number].first().map_or_else(any_table, |param| param.kind.clone()),
                &Holds::Scalar(dtype) => ParamKind::Scalar { dtype },
            };
            StepParam { param: Param { name: variable.name.clone(), kind }, variable: Some(variable) }
        };
        let (mut arguments, constants): (Vec<_>, _) = step
            .variables
            .iter()
            .enumerate()
            .map(param)
            .partition(|one| one.variable.is_some_and(|variable| variable.is_argument));
        arguments.extend(step.results.iter().map(|result| StepParam {
            param: Param { name: result.name.clone(), kind: ParamKind::Scalar { dtype: result.dtype } },
            variable: None,
        }));
        Self { step, constants, arguments }
    }

    /// Returns each argument that the step fills from another, as the indices of the two in `arguments`. All phases
    /// agree on these.
    fn swaps(&self) -> Vec<(usize, usize)> {
        let index = |number: usize| {
            let is_it = |one: &StepParam| {
                one.variable.is_some_and(|variable| std::ptr::eq(variable, &self.step.variables[number]))
            };
            self.arguments.iter().position(|one| is_it(one) && !one.is_returned())
        };
        let moved = self.step.phases.iter().take(1).flat_map(|phase| &phase.moved);
        moved.filter_map(|&(variable, source)| index(variable).zip(index(source))).collect()
    }
}

fn any_table() -> ParamKind {
    ParamKind::Table { source: String::new(), local: String::new(), target: String::new(), width: 0, skip: true }
}
