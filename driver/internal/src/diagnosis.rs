//! Finds what may keep a call from running at the speed of memory, from its program and its arguments alone.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use stencil_dialects::prelude::View;
use stencil_runtime::{Arg, Axis, ParamKind, Table};

use crate::explanation::{KernelRemark, counted};
use crate::{Compiled, Diagnostic, DimKind, Location, Program, Result};

/// The fewest elements at which a field's layout is worth mentioning.
const LARGE_FIELD: u64 = 4096;
/// The number of consecutive points that count as close together in memory.
const NEIGHBORHOOD: usize = 64;
/// The fewest rows at which a table's numbering is worth mentioning. With fewer, the caches hold what it reaches.
const LARGE_TABLE: usize = 4096;
/// The number of runs of rows from which a table's numbering is judged.
const SAMPLES: usize = 32;
/// The number of fields whose traffic takes about as long as one call of a maths function.
const FIELDS_PER_FUNCTION: usize = 2;

/// One reason for a call to be slow.
#[derive(Clone, Debug)]
pub struct Obstacle {
    /// A few words that name the cause.
    pub cause: &'static str,
    /// What was found, and what to try.
    pub advice: String,
}

/// What is known about a call's speed without timing it.
#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// The fields that each kernel writes, and its place in the source. It is empty in checked mode, which runs other
    /// kernels.
    pub kernels: Vec<(String, Option<Location>)>,
    /// The obstacles, starting with the kinds that usually cost most.
    pub obstacles: Vec<Obstacle>,
}

/// Diagnoses a call of `compiled` on `args`. This runs the passes again.
pub fn diagnose(compiled: &Compiled, args: &[Arg]) -> Result<Diagnosis> {
    let (program, remarks) = (compiled.program(), compiled.explain(args)?);
    let kernels = KernelRemark::all_in(&remarks);
    let advice = "Checked mode traces every read. Leave out `check`, and unset STENCIL_MLIR_CHECK.".to_owned();
    let obstacles = [
        compiled.is_checked().then_some(Obstacle { cause: "checked mode", advice }),
        strided_fields(program, args),
        mixed_layouts(program, args),
        scattered_tables(program, args),
        forced_choices(&remarks),
        arithmetic(program)?,
        copies(&remarks),
        temporaries(&kernels),
    ];
    let kernels = kernels.iter().filter(|_| !compiled.is_checked());
    Ok(Diagnosis {
        kernels: kernels.map(|kernel| (kernel.outputs.to_owned(), kernel.remark.location.clone())).collect(),
        obstacles: obstacles.into_iter().flatten().collect(),
    })
}

/// Returns the name, the dimensions and the axes of each large field.
fn large_fields<'a>(program: &'a Program, args: &'a [Arg]) -> Vec<(&'a str, &'a [String], &'a [Axis])> {
    let fields = program.signature().params.iter().zip(args).filter_map(|(param, arg)| match (&param.kind, arg) {
        (ParamKind::Field { dims, .. }, Arg::Field(view)) => Some((param.name.as_str(), &dims[..], view.axes())),
        _ => None,
    });
    let elements =
        |axes: &[Axis]| axes.iter().filter(|axis| axis.stride != 0).map(Axis::extent).fold(1, u64::saturating_mul);
    fields.filter(|(.., axes)| elements(axes) >= LARGE_FIELD).collect()
}

fn contiguous_axis(axes: &[Axis]) -> Option<usize> {
    axes.iter().position(|axis| axis.stride == 1 && axis.extent() > 1)
}

fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("`{}`", Vec::from_iter(names).join("`, `"))
}

fn place(remark: &Diagnostic) -> String {
    remark.location.as_ref().map(|at| format!(" at {}:{}", at.file, at.line)).unwrap_or_default()
}

fn strided_fields(program: &Program, args: &[Arg]) -> Option<Obstacle> {
    let mut fields = large_fields(program, args);
    fields.retain(|(.., axes)| contiguous_axis(axes).is_none());
    let advice = format!(
        "No axis of {} is contiguous, so whole cache lines are fetched for single elements, and vectors are filled one \
         by one. Give each field an array of its own, or slice a larger array along its outermost axis.",
        listed(fields.iter().map(|field| field.0))
    );
    (!fields.is_empty()).then_some(Obstacle { cause: "strided fields", advice })
}

fn mixed_layouts(program: &Program, args: &[Arg]) -> Option<Obstacle> {
    // The key is `None` for contiguous levels, and otherwise counts the horizontal dimensions before the contiguous one.
    let mut layouts = BTreeMap::<Option<usize>, (&str, Vec<&str>)>::new();
    for (name, dims, axes) in large_fields(program, args) {
        let kinds = Vec::from_iter(dims.iter().map(|dim| program.dims()[dim]));
        let has_choice = kinds.contains(&DimKind::Vertical) && kinds.contains(&DimKind::Horizontal);
        let is_spatial = |axis: usize| matches!(kinds[axis], DimKind::Horizontal | DimKind::Vertical);
        let Some(axis) = contiguous_axis(axes).filter(|&axis| has_choice && is_spatial(axis)) else { continue };
        let earlier = kinds[..axis].iter().filter(|&&kind| kind == DimKind::Horizontal).count();
        let key = (kinds[axis] == DimKind::Horizontal).then_some(earlier);
        layouts.entry(key).or_insert_with(|| (&dims[axis], Vec::new())).1.push(name);
    }
    let mut layouts = Vec::from_iter(layouts.into_values());
    layouts.sort_by_key(|(_, names)| names.len());
    let [(rare_dim, rare), .., (usual_dim, usual)] = &layouts[..] else { return None };
    let advice = format!(
        "{rare_dim} is contiguous in {}, but {usual_dim} in `{}`, so one of them is read across its rows. Allocate all \
         fields alike, as `allocator=backend` does.",
        listed(rare.iter().copied()),
        usual[0]
    );
    Some(Obstacle { cause: "mixed layouts", advice })
}

/// Returns whether most entries of consecutive rows lie far from each other.
fn is_scattered(table: &Table) -> bool {
    let (mut entries, mut neighborhoods) = (0, 0);
    for sample in 0..SAMPLES {
        let first = sample * (table.rows() - NEIGHBORHOOD) / SAMPLES;
        let rows = first as i64..(first + NEIGHBORHOOD) as i64;
        let near =
            Vec::from_iter(rows.flat_map(|row| (0..table.width()).filter_map(move |slot| table.neighbor(row, slot))));
        entries += near.len();
        neighborhoods += FxHashSet::from_iter(near.iter().map(|entry| entry / NEIGHBORHOOD as i64)).len();
    }
    4 * neighborhoods > entries
}

fn scattered_tables(program: &Program, args: &[Arg]) -> Option<Obstacle> {
    let tables = program.signature().params.iter().zip(args);
    let tables = tables
        .filter(|(_, arg)| matches!(arg, Arg::Table(table) if table.rows() >= LARGE_TABLE && is_scattered(table)));
    let names = Vec::from_iter(tables.map(|(param, _)| param.name.as_str()));
    let advice = format!(
        "Consecutive rows of {} lead to points that lie far apart, so neighbours are seldom in the cache. Number the \
         mesh along a space-filling curve, or by reverse Cuthill-McKee.",
        listed(names.iter().copied())
    );
    (!names.is_empty()).then_some(Obstacle { cause: "scattered neighbours", advice })
}

fn forced_choices(remarks: &[Diagnostic]) -> Option<Obstacle> {
    // A remark on one value says at how many positions it is read. Those on reductions do not, and are no choices.
    let remark = remarks.iter().find(|remark| remark.message.ends_with("positions: as asked"))?;
    let advice = format!(
        "A schedule overrides the compiler's choice for the value{}. Compare with a run without `fusion`, \
         `pass_options` and `schedules`.",
        place(remark)
    );
    Some(Obstacle { cause: "a forced schedule", advice })
}

fn arithmetic(program: &Program) -> Result<Option<Obstacle>> {
    let (mut functions, mut first_call, mut first_loop) = (BTreeMap::<String, usize>::new(), None, None);
    program.with_ir(|_, _, ir| {
        for op in ir.descendants() {
            let place = || op.loc().position().map(|at| format!(" at {}:{}", at.file, at.line)).unwrap_or_default();
            match op.view() {
                View::Math(_) => {
                    *functions.entry(op.name().rsplit('.').next().unwrap_or_default().to_owned()).or_default() += 1;
                    first_call.get_or_insert_with(place);
                }
                View::While(_) => _ = first_loop.get_or_insert_with(place),
                _ => {}
            }
        }
        Ok(())
    })?;
    let fields = program.signature().params.iter().filter(|param| matches!(param.kind, ParamKind::Field { .. }));
    if functions.values().sum::<usize>() * FIELDS_PER_FUNCTION >= fields.count()
        && let Some(place) = first_call
    {
        let calls = functions.iter().map(|(name, &count)| format!("{name} {}", counted(count, "time", "times")));
        let advice = format!(
            "The program calls {}, first{place}. One call takes about as long as moving {FIELDS_PER_FUNCTION} fields. \
             Compute once what does not change between steps, write whole powers as products, or use float32.",
            Vec::from_iter(calls).join(", ")
        );
        return Ok(Some(Obstacle { cause: "maths functions", advice }));
    }
    Ok(first_loop.map(|place| Obstacle {
        cause: "an inner loop",
        advice: format!(
            "The loop{place} runs for as long as the slowest column of a vector needs. A better first guess or a \
             looser tolerance shortens it."
        ),
    }))
}

fn copies(remarks: &[Diagnostic]) -> Option<Obstacle> {
    let remark = remarks.iter().find(|remark| remark.message.starts_with("copied"))?;
    let advice = format!(
        "The field{} is overwritten while its neighbours are still read, so it is copied first. Write to a second \
         field, and swap the two.",
        place(remark)
    );
    Some(Obstacle { cause: "an update in place", advice })
}

fn temporaries(kernels: &[KernelRemark]) -> Option<Obstacle> {
    let first = kernels.iter().find(|kernel| kernel.temporaries > 0)?;
    let count = kernels.iter().map(|kernel| kernel.temporaries).sum();
    let advice = format!(
        "The kernels pass {} through memory, first{}. `explain` says why, and `tune` tries the alternatives.",
        counted(count, "full-size temporary", "full-size temporaries"),
        place(first.remark)
    );
    Some(Obstacle { cause: "temporaries", advice })
}
