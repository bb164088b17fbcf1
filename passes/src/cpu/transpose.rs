//! Lets a scan run in vectors of columns when levels are contiguous in memory.
//!
//! Each operand is copied into a tile's buffer in which columns are contiguous, and each result back out of one.
//! The copies transpose in registers, which costs about a tenth of what gathers and scatters would.
//!
//! ```text
//! %x = stencil.scan { %a[%c, %k] }            store (apply {transpose} { %a[%c, %k] }) into %A'
//! stencil.store %x into %X              =>    store (scan { %A'[%c, %k] }) into %X'
//!                                             store (apply {transpose} { %X'[%c, %k] }) into %X
//! ```

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use crate::analysis::machine::Machine;
use crate::analysis::stage::{KERNEL, ORDER, Producer, TILE, TRANSPOSE, kernels, used_part};
use crate::options::Options;
use crate::schedule::loops_of;

pub fn transpose_scans(program: ops::Program, options: &Options) -> Result<()> {
    let machine = Machine::new(program, options);
    let Some(&first) = Producer::all_in(program).first() else { return Ok(()) };
    // Temporaries are allocated ahead of the first kernel, so their bounds must be known there.
    let is_early = |op: &Op| op.is_effect_free() && op.region_count() == 0;
    std::iter::successors(first.next(), |op| op.next())
        .filter(is_early)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|op| op.move_before(*first));
    let buffers = ops::Alloc::among(program.body().ops()).map(|alloc| alloc.buffer() + 1).max().unwrap_or(0);
    let mut transposer = Transposer { machine: &machine, program, buffers, transposed: FxHashMap::default() };
    for stages in kernels(program)? {
        transposer.transposed.clear();
        let mut copies_out = Vec::new();
        for stage in stages {
            if let Some(grain) = Grain::of(stage, &machine)? {
                transposer.copy_in(&grain);
                copies_out.extend(transposer.copy_out(&grain));
            }
        }
        // A temporary that only the next scan reads need never be turned back.
        for store in
            copies_out.into_iter().filter(|store| store.field().def().is_some() && store.field().uses().len() == 1)
        {
            let copy = store.temp().def();
            store.erase();
            copy.into_iter().for_each(Op::erase);
        }
    }
    crate::simplify::erase_dead(program.body());
    Ok(())
}

/// A scan along the contiguous dimension.
struct Grain {
    stage: Producer,
    loops: Vec<(Dim, i64)>,
    levels: Dim,
    /// The dimension of its vectors.
    row: Dim,
}

impl Grain {
    fn of(stage: Producer, machine: &Machine) -> Result<Option<Self>> {
        let Some(levels) = stage.scan().map(|scan| scan.range().dim) else { return Ok(None) };
        let loops = loops_of(stage)?;
        let (row, tile) = loops[loops.len() - 1];
        let is_worth_it =
            machine.scans_across_grain(&stage.dims(), levels) && machine.options.vector_bits > 0 && tile > 1;
        Ok(is_worth_it.then_some(Self { stage, loops, levels, row }))
    }

    /// A stage that copies a field, whose innermost loop runs along the dimension in which `to` is contiguous.
    fn copy(&self, builder: Builder, from: Value, to: Value, domain: &Domain, inner: Dim) -> ops::Store {
        let (ctx, temp, body) = (builder.ctx(), builder.load(from), builder.new_point_block(&self.stage.dims(), &[]));
        let apply = builder.apply(body, &[body.access(temp, &body.block().args())]);
        apply.set_domain(domain);
        let mut loops = self.loops.clone();
        loops.sort_by_key(|&(dim, _)| (dim == inner, dim == self.levels || dim == self.row));
        let (order, tile): (Vec<_>, Vec<_>) = loops.into_iter().unzip();
        apply.set_attr(KERNEL, self.stage.attr(KERNEL).expect("a stage has a kernel"));
        apply.set_attr(ORDER, ctx.dims_attr(&order));
        apply.set_attr(TILE, ctx.i64s_attr(&tile));
        apply.set_attr(TRANSPOSE, ctx.unit_attr());
        builder.store(apply.result(0), to, domain)
    }
}

struct Transposer<'a> {
    machine: &'a Machine<'a>,
    program: ops::Program,
    buffers: i64,
    /// For temporaries, which are written only once: their copies in this kernel.
    transposed: FxHashMap<Value, Value>,
}

impl Transposer<'_> {
    fn needs_copy(&self, field: Value, grain: &Grain) -> bool {
        field.ty().dims() == grain.stage.dims()
            && (field.def().is_some() || self.machine.unit_dim(field) == Some(grain.levels))
    }

    fn new_buffer(&mut self, like: Value, domain: &Domain) -> Value {
        self.buffers += 1;
        Builder::before(*Producer::all_in(self.program)[0]).alloc(like.ty(), domain, self.buffers - 1)
    }

    fn copy_in(&mut self, grain: &Grain) {
        let (stage, columns) = (grain.stage, grain.stage.domain());
        let stays_in_column = |access: ops::Access| {
            let pairs = access.positions().into_iter().zip(stage.point());
            pairs.zip(stage.dims()).all(|((position, own), dim)| position == own || dim == grain.levels)
        };
        for load in stage.loads() {
            let (field, builder) = (load.field(), Builder::before(*stage));
            let accesses: Vec<_> = stage.accesses().into_iter().filter(|access| access.temp() == load.temp()).collect();
            let Some(used) = used_part(field).filter(|_| self.needs_copy(field, grain)) else { continue };
            if !accesses.iter().copied().all(stays_in_column) {
                continue;
            }
            let copy = self.transposed.get(&field).copied().unwrap_or_else(|| {
                let early = Builder::before(*Producer::all_in(self.program)[0]);
                let clip = |(own, &used): (&Range, &Range)| match own.dim {
                    dim if dim == grain.levels => used,
                    dim => {
                        Range { dim, start: early.maxsi(own.start, used.start), stop: early.minsi(own.stop, used.stop) }
                    }
                };
                let domain = columns.iter().zip(used.iter()).map(clip).collect();
                let copy = self.new_buffer(field, &domain);
                grain.copy(builder, field, copy, &domain, grain.row);
                copy
            });
            let temp = builder.load(copy);
            accesses.into_iter().for_each(|access| access.set_operand(0, temp));
            if !load.is_used() {
                load.erase();
            }
        }
    }

    fn copy_out(&mut self, grain: &Grain) -> Vec<ops::Store> {
        let stores = grain.stage.stores();
        let Some(&last) = stores.last() else { return Vec::new() };
        let builder = Builder::after(*last);
        let mut copies = Vec::new();
        for store in stores.into_iter().filter(|store| self.needs_copy(store.field(), grain)).collect::<Vec<_>>() {
            let (field, domain) = (store.field(), store.domain().reordered(&grain.stage.dims()));
            let copy = self.new_buffer(field, &domain);
            store.set_operand(1, copy);
            self.transposed.extend(field.def().map(|_| (field, copy)));
            copies.push(grain.copy(builder, copy, field, &domain, grain.levels));
        }
        copies
    }
}
