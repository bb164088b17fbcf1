//! Builds the program that a [`Recipe`] describes.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::ir::{Context, Module};
use stencil_dialects::prelude::*;
use stencil_passes::{Cuboid, Fate, forward_stores, guard_known_reads, shifted, translate};

use super::callee::{Callee, Known};
use super::recipe::{Part, Recipe};
use crate::Program;
use crate::error::Source;

/// A merged program.
pub struct Assembled<'a> {
    pub module: Module<'a>,
    pub program: Program,
    /// For each of the program's parameters, its number in the recipe. Those that are no longer used are left out.
    pub params: Vec<usize>,
}

pub fn assemble<'a>(context: &'a Context, callees: &[Callee], recipe: &Recipe) -> crate::Result<Assembled<'a>> {
    let own = Vec::from_iter(recipe.0.iter().map(|part| &callees[part.callee]));
    let mut source = Source { file: own[0].call.program.source().file.clone(), ..Source::default() };
    own.iter().for_each(|callee| source.texts.extend(callee.call.program.source().texts.clone()));
    let module = context.new_module(own[0].program().loc());
    let build = |module: Op| {
        let program = declare(Builder::at_end(module.body(), module.loc()), &own, recipe);
        let mut fates = FxHashMap::default();
        own.iter().zip(&recipe.0).for_each(|(callee, part)| append(program, callee.program(), part, &mut fates));
        forward_stores(program, &fates);
        guard_known_reads(program, &ranges(&own, recipe));
        Ok(drop_unused_params(program))
    };
    let params = module.run(true, build).map_err(|diagnostics| source.error(diagnostics))?;
    Ok(Assembled { program: Program::of_module(&module, None, source)?, module, params })
}

/// Declares the callees' dimensions, and an empty program with the recipe's parameters.
fn declare(builder: Builder, callees: &[&Callee], recipe: &Recipe) -> ops::Program {
    let (mut symbols, mut names, mut params) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
    for (callee, part) in callees.iter().map(|callee| callee.program()).zip(&recipe.0) {
        for dim in ops::DimDecl::among(callee.block().ops()).filter(|dim| symbols.insert(dim.dim().name())) {
            builder.copy(*dim, &mut Mapping::default());
        }
        for (param, binding) in callee.params().into_iter().zip(&part.bindings) {
            if binding.as_ref().is_some_and(|binding| binding.param == params.len()) {
                params.push((unique(&callee.param_name(param.number()), &mut names), param.ty()));
            }
        }
    }
    let name = match callees {
        [first, .., last] => format!("{}_to_{}", first.program().symbol(), last.program().symbol()),
        _ => callees[0].program().symbol(),
    };
    builder.program(&unique(&name, &mut symbols), &Vec::from_iter(params.iter().map(|(name, ty)| (name.as_str(), *ty))))
}

/// Returns the positions that each parameter has in the merged program. Only fields have any.
fn ranges(callees: &[&Callee], recipe: &Recipe) -> Vec<Cuboid> {
    let mut all = Vec::new();
    for (callee, part) in callees.iter().zip(&recipe.0) {
        for ((param, known), binding) in callee.program().params().into_iter().zip(&callee.known).zip(&part.bindings) {
            let Some(binding) = binding.as_ref().filter(|binding| binding.param == all.len()) else { continue };
            let own = Cuboid(if let Known::Ranges(ranges) = known { ranges.clone() } else { Vec::new() });
            let axes = param.ty().dims().into_iter().zip(&binding.shifts);
            all.push(own.moved(axes.map(|(dim, shift)| part.offsets[&dim.name()] + shift)));
        }
    }
    all
}

/// Returns `stem`, with a number if it is `taken`, and takes that name.
fn unique(stem: &str, taken: &mut FxHashSet<String>) -> String {
    let mut names = [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
    names.find(|name| taken.insert(name.clone())).expect("there is no last number")
}

/// Copies a callee's statements to the end of a program, and records the fates of its stores.
fn append(program: ops::Program, callee: ops::Program, part: &Part, fates: &mut FxHashMap<Op, Fate>) {
    let (builder, mut mapping) = (Builder::at_end(program.body(), callee.loc()), Mapping::default());
    for (param, binding) in callee.params().into_iter().zip(&part.bindings) {
        binding.iter().for_each(|binding| mapping.set(param, program.body().arg(binding.param)));
    }
    let originals = callee.body().ops();
    let mut copies = Vec::from_iter(originals.iter().map(|&op| builder.copy(op, &mut mapping)));
    translate(&copies, |dim| part.offsets[&dim.name()]);
    let shifts = |field: Value| &part.bindings[field.number()].as_ref().expect("the field is used").shifts;
    for (original, copy) in originals.into_iter().zip(&mut copies) {
        match original.view() {
            View::Load(load) => shift_load(ops::Load(*copy), shifts(load.field())),
            View::Store(store) => *copy = shift_store(ops::Store(*copy), shifts(store.field())),
            _ => {}
        }
    }
    fates.extend(part.fates.iter().map(|(statement, fate)| (copies[*statement], fate.clone())));
}

/// Makes a load's readers see its field at their positions plus `shifts`.
fn shift_load(load: ops::Load, shifts: &[i64]) {
    let uses = load.temp().uses();
    let temp = shifted(Builder::after(*load), load.temp(), shifts);
    uses.into_iter().for_each(|(user, operand)| user.set_operand(operand, temp));
}

/// Replaces a store by one that writes each value at its position plus `shifts`.
fn shift_store(store: ops::Store, shifts: &[i64]) -> Op {
    let (builder, dims) = (Builder::before(*store), store.field().ty().dims());
    let domain = Cuboid::of(&store.domain(), &dims).expect("the bounds are constants").moved(shifts.iter().copied());
    let temp = shifted(builder, store.temp(), &Vec::from_iter(shifts.iter().map(|shift| -shift)));
    let moved = builder.store(temp, store.field(), &domain.to_domain(builder, &dims));
    store.erase();
    *moved
}

/// Erases the parameters that nothing uses, and returns the numbers that the others had.
fn drop_unused_params(program: ops::Program) -> Vec<usize> {
    let (dicts, params) = (program.param_dicts(), program.params());
    let (used, unused): (Vec<_>, Vec<_>) = (0..params.len()).partition(|&number| params[number].is_used());
    unused.into_iter().rev().for_each(|number| program.body().erase_arg(number));
    program.set_attr("params", program.ctx().array_attr(&Vec::from_iter(used.iter().map(|&number| dicts[number]))));
    used
}
