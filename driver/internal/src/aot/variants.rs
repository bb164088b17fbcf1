//! Chooses the variants to compile ahead of time, when the arguments are not yet known.

use stencil_dialects::prelude::{Dim, ops};
use stencil_runtime::mesh::Mesh;
use stencil_runtime::{Param, ParamFacts, ParamKind, Signature, Table, Variant};

use crate::guarded::ArgumentAxis;
use crate::{DimKind, Program};

/// Which axis of a field is contiguous.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Order {
    /// The first axis
    Fortran,
    /// The last axis
    C,
}

/// Returns the variant for fields in `order` that share no memory, and tables that are as their types say.
pub fn usual(signature: &Signature, order: Order) -> Variant {
    with_tables(signature, order, |_| None)
}

/// Returns a library's variants, from the fastest to one that accepts any arguments that the program does.
pub fn ladder(program: &Program, order: Order) -> crate::Result<Vec<Variant>> {
    let signature = program.signature();
    let is_table = |number: usize| matches!(signature.params[number].kind, ParamKind::Table { .. });
    let is_field = |number: usize| matches!(signature.params[number].kind, ParamKind::Field { .. });
    let with_skips = |variant: &Variant, has_skips| edit(variant, is_table, |param| param.has_skips = has_skips);

    let as_typed = usual(signature, order);
    let likeliest = match on_sphere(signature, order) {
        // A regional grid's boundary adds skip values, and changes none of the other facts.
        Some(global) => [global.clone(), with_skips(&global, true)],
        None => [with_skips(&as_typed, false), as_typed.clone()],
    };
    let any_tables = with_skips(&as_typed, true);
    let any_size = edit(&any_tables, |number| is_field(number) || is_table(number), |param| param.is_wide = true);
    let any_strides = edit(&any_size, is_field, |param| param.unit_axis = None);
    let first_field = (0..signature.params.len()).find(|&number| is_field(number)).unwrap_or(0);
    let any_aliasing = edit(&any_strides, is_field, |param| param.storage = first_field);
    let mut variants = [likeliest.as_slice(), std::slice::from_ref(&any_tables)].concat();
    variants.dedup();
    if order == Order::Fortran && blocked_axes(program).iter().any(Option::is_some) {
        variants.extend([&likeliest[0], &any_tables].map(|variant| in_blocks(program, variant)));
    }
    variants.extend([any_strides, any_aliasing]);
    // A call on several ranks refuses fields that share memory, so it needs no variant for them.
    if program.is_rank_program() || program.with_ir(|_, _, op| Ok(op.is_unaliased()))? {
        variants.pop();
    }
    let general = variants.last_mut().expect("there are several variants");
    general.params.iter_mut().zip(blocked_axes(program)).for_each(|(param, axis)| param.blocked_axis = axis);
    variants.dedup();
    Ok(variants)
}

/// Returns the variants of a program in a recorded step, before any sharing of memory is added. A step has dozens of
/// programs, so each gets only the code for the likeliest tables and that for any tables, both of which take blocks.
pub fn for_a_step(program: &Program, order: Order) -> Vec<Variant> {
    let signature = program.signature();
    let is_table = |number: usize| matches!(signature.params[number].kind, ParamKind::Table { .. });
    let with_skips = |has_skips| edit(&usual(signature, order), is_table, |param| param.has_skips = has_skips);
    let by_tables = [on_sphere(signature, order).unwrap_or_else(|| with_skips(false)), with_skips(true)];
    by_tables
        .iter()
        .map(|variant| if order == Order::Fortran { in_blocks(program, variant) } else { variant.clone() })
        .collect()
}

/// Returns `variant` for fields in ICON's layout, with what it says of tables and of shared memory.
///
/// The result is fast for blocks of any size, and also accepts fields without blocks. Those need stride 1 along the
/// mesh's dimension, as blocks do within themselves. A field that has slots may have any strides.
pub fn in_blocks(program: &Program, variant: &Variant) -> Variant {
    let mut variant = variant.clone();
    for ((facts, param), axis) in variant.params.iter_mut().zip(&program.signature().params).zip(blocked_axes(program))
    {
        if let (ParamKind::Field { dims, .. }, Some(_)) = (&param.kind, axis) {
            let has_slots = dims.iter().any(|dim| program.dims()[dim] == DimKind::Local);
            (facts.unit_axis, facts.blocked_axis) = (axis.filter(|_| !has_slots), axis);
        }
    }
    variant
}

/// Returns the axis of each parameter that a library lets lie in blocks: a field's only horizontal one. On a structured
/// grid, where fields have several, no parameter has such an axis.
fn blocked_axes(program: &Program) -> Vec<Option<usize>> {
    let horizontal = |param: &Param| match &param.kind {
        ParamKind::Field { dims, .. } => {
            Vec::from_iter((0..dims.len()).filter(|&axis| program.dims()[&dims[axis]] == DimKind::Horizontal))
        }
        _ => Vec::new(),
    };
    let axes = Vec::from_iter(program.signature().params.iter().map(horizontal));
    let is_structured = axes.iter().any(|axes| axes.len() > 1);
    axes.iter().map(|axes| axes.first().copied().filter(|_| !is_structured)).collect()
}

/// Returns the guarded forms of `program`, which accept fields that lack positions that are read only under a
/// condition. Each comes with the variant from `ladder` to compile it for. `whole` is the program as it was written,
/// which differs from `program` if that is one rank's.
///
/// Reads beyond the top or the bottom of a column are common, and get a fast variant, and another for blocks. Others
/// get the most general one.
pub fn guarded(whole: &Program, program: &Program, ladder: &[Variant]) -> crate::Result<Vec<(Program, Variant)>> {
    let kind = |&[param, axis]: &ArgumentAxis| match &whole.signature().params[param].kind {
        ParamKind::Field { dims, .. } => Some(whole.dims()[&dims[axis]]),
        _ => None,
    };
    let mut axes = whole.conditional_axes()?;
    axes.retain(|axis| kind(axis).is_some_and(|kind| kind != DimKind::Local));
    let shifts_levels = whole.with_ir(|_, _, op| {
        let is_vertical = |dim: Dim| whole.dims()[&dim.name()] == DimKind::Vertical;
        Ok(ops::Shift::among(op.descendants()).any(|shift| shift.result(0).ty().as_position().is_some_and(is_vertical)))
    })?;
    let levels =
        Vec::from_iter(axes.iter().copied().filter(|axis| shifts_levels && kind(axis) == Some(DimKind::Vertical)));
    let fast = |is_blocked: bool| {
        let has_blocks = |variant: &Variant| variant.params.iter().any(|param| param.blocked_axis.is_some());
        ladder.iter().rfind(|variant| variant.is_narrow() && has_blocks(variant) == is_blocked)
    };
    let (for_levels, for_all) = (program.guarding(&levels)?, program.guarding(&axes)?);
    let forms = [(&for_levels, fast(false)), (&for_levels, fast(true)), (&for_all, ladder.last())];
    Ok(forms.into_iter().filter_map(|(form, variant)| form.clone().zip(variant.cloned())).collect())
}

fn edit(variant: &Variant, applies: impl Fn(usize) -> bool, change: impl Fn(&mut ParamFacts)) -> Variant {
    let mut variant = variant.clone();
    variant.params.iter_mut().enumerate().filter(|(number, _)| applies(*number)).for_each(|(_, param)| change(param));
    variant
}

fn with_tables<'a>(signature: &Signature, order: Order, table: impl Fn(usize) -> Option<&'a Table>) -> Variant {
    let unit_axis = |number: usize| match &signature.params[number].kind {
        ParamKind::Field { dims, .. } => dims.len().checked_sub(1).map(|last| if order == Order::C { last } else { 0 }),
        _ => None,
    };
    Variant::distinct(signature, unit_axis, table)
}

/// Returns the variant for any global ICON grid, or `None` unless all tables have ICON's names and widths. Calls check
/// the variant's facts against their arguments, so a wrong guess is harmless.
fn on_sphere(signature: &Signature, order: Order) -> Option<Variant> {
    let sphere = Mesh::icosahedral(2, 1).ok()?;
    let table = |number: usize| match &signature.params[number].kind {
        ParamKind::Table { local, width, .. } => Some(sphere.table(local).ok().filter(|table| table.width() == *width)),
        _ => None,
    };
    let are_known = (0..signature.params.len()).filter_map(table).all(|table| table.is_some());
    are_known.then(|| with_tables(signature, order, |number| table(number).flatten()))
}
