//! Makes a program on a mesh the program of one rank. `docs/mpi.md` has the numbering of a rank's points.
//!
//! ```text
//!                                          stencil.exchange %u depths [1]
//! %t = apply { %u[neighbour] }             store (%t where the global number is in %a..%b) into %v [0 to %interior]
//! store %t into %v [%a to %b]        =>    stencil.wait
//!                                          store (the same) into %v [%interior to %owned]
//! ```
//!
//! A rank stores only the points that it owns, and computes temps as far into its halo as those need. Whatever the
//! program says about positions, it now says about their global numbers.

mod exchanges;
mod localize;
mod reach;

use stencil_dialects::prelude::*;

use crate::expand_choices::expand_choices;
use crate::options::Options;
use crate::simplify::simplify;

/// On a program that has the parameters of [`add_ranks`].
const RANKS: &str = "ranks";
/// The parameters for each dimension, and after those for all.
const PER_DIM: usize = 5;
const LAST: usize = 2;

/// What a rank has along one dimension.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub dim: Dim,
    /// A field with the global number of each point.
    pub numbers: Value,
    /// The number of points of all ranks.
    pub size: Value,
    /// The ends of the interior, of the points that it owns, and of its halo.
    pub interior: Value,
    pub owned: Value,
    pub end: Value,
}

pub(crate) struct Ranks {
    pub parts: Vec<Part>,
    pub rank: Value,
    pub count: Value,
}

/// The horizontal dimensions that a program's parameters have.
pub fn split_dims(program: ops::Program) -> Vec<Dim> {
    let ends = |ty: Type| [ty.dims(), Vec::from_iter(ty.as_table().map(|table| table.target))].concat();
    let used = Vec::from_iter(program.params().into_iter().flat_map(|param| ends(param.ty())));
    let declared = program.declared_dims().into_iter();
    declared.filter(|(dim, kind)| *kind == DimKind::Horizontal && used.contains(dim)).map(|(dim, _)| dim).collect()
}

/// The rings that the program reads around a rank's points. Refuses what cannot be split.
pub fn halo_depth(program: ops::Program) -> Result<usize> {
    Ok(reach::Reach::of(program)?.deepest as usize)
}

/// Adds the parameters of each `Part` in the order of [`split_dims`], then the rank and the number of ranks.
pub fn add_ranks(program: ops::Program) {
    let (ctx, mut dicts, dims) = (program.ctx(), program.param_dicts(), split_dims(program));
    let mut add = |name: String, ty: Type| {
        dicts.push(ctx.dict_attr(&[("name", ctx.string_attr(&format!("rank.{name}")))]));
        program.body().add_arg(ty, program.loc());
    };
    for dim in dims {
        add(format!("{}.numbers", dim.name()), ctx.int(64).field_over(&[dim]));
        ["size", "interior", "owned", "end"].iter().for_each(|what| add(format!("{}.{what}", dim.name()), ctx.index()));
    }
    ["number", "count"].iter().for_each(|&name| add(name.to_owned(), ctx.index()));
    program.set_attr("params", ctx.array_attr(&dicts));
    program.set_attr(RANKS, ctx.unit_attr());
}

impl Ranks {
    /// None for the program of a single process.
    pub fn of(program: ops::Program) -> Result<Option<Self>> {
        if program.attr(RANKS).is_none() {
            return Ok(None);
        }
        let (params, dims, index) = (program.params(), split_dims(program), program.ctx().index());
        let of_dim = |&dim: &Dim| [program.ctx().int(64).field_over(&[dim]), index, index, index, index];
        let types = Vec::from_iter(dims.iter().flat_map(of_dim).chain([index; LAST]));
        let own = &params[params.len().saturating_sub(types.len())..];
        if !own.iter().map(|param| param.ty()).eq(types) {
            return Err(program.error("a program with `ranks` needs the parameters of --stencil-add-ranks"));
        }
        let part = |(dim, own): (Dim, &[Value])| Part {
            dim,
            numbers: own[0],
            size: own[1],
            interior: own[2],
            owned: own[3],
            end: own[4],
        };
        let parts = dims.into_iter().zip(own.chunks(PER_DIM)).map(part).collect();
        Ok(Some(Self { parts, rank: own[own.len() - LAST], count: own[own.len() - 1] }))
    }

    /// The part along one of `dims`.
    pub fn among(&self, dims: &[Dim]) -> Option<Part> {
        self.parts.iter().copied().find(|part| dims.contains(&part.dim))
    }
}

impl Part {
    /// The global number of a position, which `numbers`, a load of this part's, gives.
    pub fn number(b: Builder, numbers: Value, position: Value) -> Value {
        b.resize(b.access(numbers, &[position]), b.ctx().index())
    }

    /// Refuses a call in which a range lies outside the mesh, as a field would have been too small for it.
    pub fn check_covers(self, b: Builder, range: Range) {
        let is_outside = b.ori(b.less(range.start, b.index(0)), b.less(self.size, range.stop));
        let place = b.loc().position().map(|position| format!("{position}: ")).unwrap_or_default();
        let problem = format!("{place}the range along {} reaches beyond the mesh", self.dim.name());
        b.check(b.not(b.andi(b.less(range.start, range.stop), is_outside)), &problem);
    }
}

/// For a flat program. Reductions over the mesh keep their global domains until they are expanded.
pub fn place_exchanges(program: ops::Program, options: &Options) -> Result<()> {
    let Some(ranks) = Ranks::of(program)? else { return Ok(()) };
    if let Some(op) = ops::Loop::among(program.body().ops()).next() {
        return Err(op.error("run --stencil-flatten first"));
    }
    expand_choices(program);
    simplify(program);
    let reach = reach::Reach::of(program)?;
    let segments = exchanges::place(program, &ranks, &reach, options.explain);
    localize::localize(program, &ranks, &segments);
    Ok(())
}
