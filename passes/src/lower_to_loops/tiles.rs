//! The kernel around some stages, and the tile that its body works on.
//!
//! On a CPU the kernel's own tile may be a *patch*, with a loop over the stages' tiles in it. On a GPU it is one
//! thread's share, and the threads of a block form a *team* that computes halos together. On a mesh, either takes its
//! tiles in an order that the runtime has planned.

use stencil_dialects::prelude::*;

use crate::analysis::halo::{Halo, leading_table};
use crate::analysis::machine::Machine;
use crate::analysis::region::hull_of_domains;
use crate::analysis::stage::{self, Producer};
use crate::analysis::symbolic::Symbolic;
use crate::llvm::LowLevel;
use crate::options::SCHEDULE;
use crate::schedule::loops_of;

/// The tiles that are brought together when no halo says how many.
const CLUSTER: i64 = 32;

/// How one dimension is cut.
#[derive(Clone, Copy)]
struct Cut {
    all: Range,
    size: i64,
    /// The tiles of a patch, and the threads of a team. One of them is 1.
    patch: i64,
    threads: i64,
}

pub struct Tiling {
    program: ops::Program,
    /// Bounds and plans are computed ahead of the program's first kernel, if it has one yet.
    first_kernel: Option<Op>,
    first: Producer,
    cuts: Vec<Cut>,
    is_gpu: bool,
    has_halos: bool,
    /// The table whose rows are visited in a planned order.
    table: Option<Value>,
}

/// One tiled dimension, inside the kernel.
#[derive(Clone, Copy)]
pub struct Axis {
    pub all: Range,
    /// What the stages cover now. It is not empty if the tile exists.
    pub own: Range,
    pub size: i64,
    /// What halos must serve now, and its greatest length.
    pub team: Range,
    pub team_size: i64,
    /// This thread's number in its team, and their count.
    pub lane: Option<(Value, i64)>,
    /// If a window slides along it: whether this is the first tile of its patch.
    pub is_first: Option<Value>,
}

pub struct Tile {
    axes: Vec<Axis>,
    /// On a GPU, a thread beyond the domain still helps its team.
    pub exists: Vec<Value>,
    pub plan: Option<Plan>,
    /// Ahead of all kernels.
    pub host: Builder,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub dim: Dim,
    pub order: Value,
    pub patch: i64,
    /// The place of this tile in the order.
    pub number: Value,
}

impl Tile {
    pub fn along(&self, dim: Dim) -> Option<Axis> {
        self.axes.iter().copied().find(|axis| axis.all.dim == dim)
    }
}

impl Tiling {
    /// None if the stages are all halos, which then serve nothing.
    pub fn of(
        program: ops::Program,
        first_kernel: Option<Op>,
        stages: &[Producer],
        halos: &[Halo],
        machine: &Machine,
    ) -> Result<Option<Self>> {
        let own: Vec<_> = stages.iter().copied().filter(|stage| !stage.is_halo()).collect();
        let Some(&first) = own.iter().find(|stage| stage.attr(stage::TRANSPOSE).is_none()).or(own.first()) else {
            return Ok(None);
        };
        let tiled = |stage| Ok(loops_of(stage)?.into_iter().filter(|&(_, size)| size > 0).collect::<Vec<_>>());
        let sizes: Vec<_> = tiled(first)?;
        for &stage in &own {
            let others: Vec<_> = tiled(stage)?;
            if others.len() != sizes.len() || !others.iter().all(|size| sizes.contains(size)) {
                return Err(stage.error("the stages of a kernel must have the same tiles"));
            }
        }
        let [patches, threads] = [(stage::PATCH, !machine.is_gpu(), 1 << 20), (stage::THREADS, machine.is_gpu(), 1024)]
            .map(|(name, applies, most)| per_tiled_loop(first, name, applies, most));
        let (patches, threads) = (patches?, threads?);

        let (dims, domains): (Vec<_>, Vec<_>) =
            (sizes.iter().map(|size| size.0).collect(), own.iter().map(|stage| stage.domain()).collect());
        let host = first_kernel.map_or(Builder::at_end(program.body(), first.loc()), Builder::before);
        let hull = hull_of_domains(&domains, &dims, &mut Symbolic::new(host.with_loc(first.loc())));
        let cut =
            |axis: usize| Cut { all: hull[axis], size: sizes[axis].1, patch: patches[axis], threads: threads[axis] };
        let cuts: Vec<_> = (0..dims.len()).map(cut).collect();

        let gathered = halos.iter().find_map(|halo| halo.gathered.as_ref());
        let suits = |dim| dims.contains(&dim) && gathered.is_none_or(|gathered| gathered.source == dim);
        let is_planned = gathered.is_some() || first.attr(stage::REORDER).is_some();
        let table = is_planned.then(|| leading_table(stages, machine, suits)).flatten();
        let planned = table.and_then(|table| table.ty().as_table()).map(|table| table.source);
        if !machine.is_gpu() && cuts.iter().filter(|cut| cut.patch > 1 || Some(cut.all.dim) == planned).count() > 1 {
            return Err(first.error("a patch runs along one dimension, which on a mesh is that of its tables"));
        }
        Ok(Some(Self {
            program,
            first_kernel,
            first,
            cuts,
            is_gpu: machine.is_gpu(),
            has_halos: !halos.is_empty(),
            table,
        }))
    }

    pub fn dims(&self) -> Vec<Dim> {
        self.cuts.iter().map(|cut| cut.all.dim).collect()
    }

    fn is_planned(&self, cut: &Cut) -> bool {
        self.table.and_then(|table| table.ty().as_table()).is_some_and(|table| table.source == cut.all.dim)
    }

    /// Whether a GPU's blocks must be whole and aligned along it.
    fn has_teams(&self, cut: &Cut) -> bool {
        self.is_gpu && (self.is_planned(cut) || self.has_halos && cut.threads > 1)
    }

    /// Appends the kernel to the program. Gives its tile, and the place for the stages.
    pub fn open(&self, description: &str, schedule: &str) -> (Tile, Builder) {
        let kernel = self.kernel();
        for (name, text) in
            [(stage::DESCRIPTION, description), (SCHEDULE, schedule)].into_iter().filter(|one| !one.1.is_empty())
        {
            kernel.set_attr(name, kernel.ctx().string_attr(text));
        }
        let mut body = Builder::at_end(kernel.body(), kernel.loc());
        let mut tile = Tile {
            axes: Vec::new(),
            exists: Vec::new(),
            plan: None,
            host: Builder::before(self.first_kernel.unwrap_or(*kernel)).with_loc(kernel.loc()),
        };
        for (cut, &own) in self.cuts.iter().zip(kernel.tile().iter()) {
            let mut axis =
                Axis { all: cut.all, own, size: cut.size, team: own, team_size: cut.size, lane: None, is_first: None };
            if self.has_teams(cut) {
                self.join_team(body, cut, &mut axis, &mut tile);
            } else if cut.patch > 1 || self.is_planned(cut) {
                body = self.walk_patch(body, cut, &mut axis, &mut tile);
            }
            tile.axes.push(axis);
        }
        (tile, body)
    }

    fn kernel(&self) -> ops::Kernel {
        let (first, ctx) = (self.first, self.first.ctx());
        let builder = Builder::at_end(self.program.body(), first.loc());
        let range = |cut: &Cut| {
            if !self.has_teams(cut) {
                return cut.all;
            }
            let (all, size) = (cut.all, cut.size * cut.threads);
            let start = builder.round_down(all.start, size);
            let stop = builder.round_down(builder.addi(all.stop, builder.index(size - 1)), size);
            Range { dim: all.dim, start, stop: builder.select(builder.less(all.start, all.stop), stop, start) }
        };
        let sizes: Vec<_> = self.cuts.iter().map(|cut| cut.size * cut.patch).collect();
        let kernel = builder.kernel(&self.cuts.iter().map(range).collect(), &sizes);
        if self.is_gpu && first.attr(stage::THREADS).is_some() {
            kernel
                .set_attr(stage::THREADS, ctx.i64s_attr(&self.cuts.iter().map(|cut| cut.threads).collect::<Vec<_>>()));
        }
        let may_shrink = !self.has_halos && self.cuts.last().is_some_and(|cut| cut.patch == 1 && !self.is_planned(cut));
        for name in [stage::WARP, stage::REGISTERS].into_iter().chain(may_shrink.then_some(stage::SHRINK)) {
            first.attr(name).into_iter().for_each(|attr| kernel.set_attr(name, attr));
        }
        kernel
    }

    /// Where the tile that is visited in the place of a number would start if it were whole.
    fn first_of(&self, body: Builder, cut: &Cut, number: Value, tile: &mut Tile) -> Value {
        let size = cut.size * cut.threads;
        let Some(table) = self.table.filter(|_| self.is_planned(cut)) else {
            return body.muli(number, body.index(size));
        };
        let cluster = if cut.patch > 1 { cut.patch } else { CLUSTER };
        let order = tile.host.order(table, cut.all, size, self.first.attr(stage::REORDER).map_or(0, |_| cluster));
        tile.plan = Some(Plan { dim: cut.all.dim, order, patch: cut.patch, number });
        body.resize(body.read(order, &[number]), number.ty())
    }

    /// Opens the loop over a patch's tiles, and gives the end of its body.
    fn walk_patch(&self, body: Builder, cut: &Cut, axis: &mut Axis, tile: &mut Tile) -> Builder {
        let start = number_of(body, axis.own.start, cut.size);
        let stop = number_of(body, body.addi(axis.own.stop, body.index(cut.size - 1)), cut.size);
        let is_plain = cut.size == 1 && !self.is_planned(cut);
        let op = if is_plain {
            body.for_each(axis.own.start, axis.own.stop, |_, _| {})
        } else {
            body.for_each(start, stop, |_, _| {})
        };
        op.set_attr(if is_plain { stage::ALONG } else { stage::TILES }, cut.all.dim.attr());

        let inner = Builder::before(op.body().terminator().expect("a loop ends with a yield"));
        let first = if is_plain { op.counter() } else { self.first_of(inner, cut, op.counter(), tile) };
        let whole = Range { start: first, stop: inner.addi(first, inner.index(cut.size)), ..cut.all };
        axis.own = if cut.size == 1 { whole } else { clip(inner, whole, cut.all) };
        axis.team = axis.own;
        axis.is_first = (!self.is_planned(cut)).then(|| inner.cmpi(IntPredicate::Eq, op.counter(), op.start()));
        inner
    }

    fn join_team(&self, body: Builder, cut: &Cut, axis: &mut Axis, tile: &mut Tile) {
        axis.team_size = cut.size * cut.threads;
        let number = number_of(body, axis.own.start, axis.team_size);
        let offset = body.subi(axis.own.start, body.muli(number, body.index(axis.team_size)));
        let first = self.first_of(body, cut, number, tile);
        let run = |start: Value, length: i64| Range { start, stop: body.addi(start, body.index(length)), ..cut.all };
        let whole = run(body.addi(first, offset), cut.size);
        let own = clip(body, whole, cut.all);
        tile.exists.push(body.less(own.start, own.stop));
        axis.own = if cut.size == 1 { whole } else { own };
        axis.team = clip(body, run(first, axis.team_size), cut.all);
        axis.lane = (cut.threads > 1).then(|| (body.divui(offset, body.index(cut.size)), cut.threads));
    }
}

/// The entries of an attribute that has one per loop, for the tiled ones. They are 1 by default.
fn per_tiled_loop(stage: Producer, name: &str, applies: bool, most: i64) -> Result<Vec<i64>> {
    let loops = loops_of(stage)?;
    let entries = stage.attr(name).filter(|_| applies).map_or(Some(vec![1; loops.len()]), Attr::as_i64s);
    let entries = entries.filter(|all| all.len() == loops.len() && all.iter().all(|one| (1..=most).contains(one)));
    let entries =
        entries.ok_or_else(|| stage.error(format!("`{name}` needs an entry of 1 to {most} per dimension")))?;
    Ok(loops.into_iter().zip(entries).filter(|((_, size), _)| *size > 0).map(|(_, entry)| entry).collect())
}

/// The number of the tile that holds a position.
fn number_of(builder: Builder, position: Value, size: i64) -> Value {
    builder.divsi(builder.round_down(position, size), builder.index(size))
}

pub fn clip(builder: Builder, range: Range, to: Range) -> Range {
    Range { dim: range.dim, start: builder.maxsi(to.start, range.start), stop: builder.minsi(to.stop, range.stop) }
}
