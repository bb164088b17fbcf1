//! Turns stages into loop nests in kernels, and positions into indices.
//!
//! ```text
//! %t = stencil.apply (%c, %k) on [...]              stencil.kernel [@Cell = ...] tile [16] { ^(%first, %end):
//!     {order = [@Cell, @K], tile = [16, 0]}   =>      scf.for %c = %first to %end {
//!     { %a[%c, %k] }                                    scf.for %k = ... {
//! stencil.store %t into %b [...]                          stencil.write (stencil.read %A[%c, %k]) into %b[%c, %k]
//! ```

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use crate::analysis::machine::Machine;
use crate::analysis::region::hull_of_domains;
use crate::analysis::stage::{self, Producer, kernels};
use crate::analysis::symbolic::{Symbolic, at_most};
use crate::lower_positions::lower_positions;
use crate::lower_reductions::lower_reductions;
use crate::options::Options;
use crate::schedule::{check_tiles_are_independent, loops_of};
use crate::simplify::erase_dead;

pub fn lower_to_loops(program: ops::Program, options: &Options) -> Result<()> {
    let machine = Machine::new(program, options);
    lower_reductions(program);
    let kernels = kernels(program)?;
    let allocs: Vec<_> = ops::Alloc::among(program.body().ops()).collect();
    let mut buffers = allocs.iter().map(|alloc| alloc.buffer() + 1).max().unwrap_or(0)..;
    for stages in kernels {
        let kernel = new_kernel(program, &stages)?;
        check_tiles_are_independent(&stages, &kernel.domain().dims(), &machine)?;
        if options.explain {
            explain(program, &stages);
        }
        let body = Builder::at_end(kernel.body(), kernel.loc());
        for alloc in allocs.iter().filter(|alloc| alloc.attr(stage::KERNEL) == stages[0].attr(stage::KERNEL)) {
            let domain: Domain =
                alloc.domain().iter().map(|&range| kernel.tile().along(range.dim).unwrap_or(range)).collect();
            for bounds in ops::Bounds::among(alloc.result(0).users()) {
                bounds.replace(&domain.reordered(&[bounds.dim()]).bounds());
            }
            alloc.result(0).replace_uses(body.alloc(alloc.result(0).ty(), &domain, alloc.buffer()));
        }
        for stage in stages {
            Nest::new(stage, kernel, &mut buffers)?.emit(body.with_loc(stage.loc()));
            let loads = stage.loads();
            stage.stores().into_iter().for_each(|store| store.erase());
            stage.erase();
            loads.into_iter().filter(|load| !load.is_used()).for_each(|load| load.erase());
        }
    }
    erase_dead(program.body());
    Ok(())
}

/// An empty kernel at the end of the program, over the dimensions that the stages tile.
fn new_kernel(program: ops::Program, stages: &[Producer]) -> Result<ops::Kernel> {
    let tiled = |stage: Producer| Ok(loops_of(stage)?.into_iter().filter(|&(_, size)| size > 0).collect::<Vec<_>>());
    let first = tiled(stages[0])?;
    for &stage in stages {
        let own: Vec<_> = tiled(stage)?;
        if own.len() != first.len() || !own.iter().all(|tile| first.contains(tile)) {
            return Err(stage.error("the stages of a kernel must have the same tiles"));
        }
    }
    let (dims, sizes): (Vec<_>, Vec<_>) = first.into_iter().unzip();
    let builder = Builder::at_end(program.body(), stages[0].loc());
    let domains: Vec<_> = stages.iter().map(|stage| stage.domain()).collect();
    let kernel = builder.kernel(&hull_of_domains(&domains, &dims, &mut Symbolic::new(builder)), &sizes);

    let ctx = builder.ctx();
    if let Some(threads) = stages[0].attr(stage::THREADS).and_then(Attr::as_i64s) {
        let along_tiles = loops_of(stages[0])?.into_iter().zip(threads).filter(|((_, size), _)| *size > 0);
        kernel.set_attr(stage::THREADS, ctx.i64s_attr(&along_tiles.map(|(_, count)| count).collect::<Vec<_>>()));
    }
    for name in [stage::WARP, stage::REGISTERS] {
        stages[0].attr(name).into_iter().for_each(|attr| kernel.set_attr(name, attr));
    }
    kernel.set_attr(stage::DESCRIPTION, ctx.string_attr(&describe(program, stages)));
    Ok(kernel)
}

fn explain(program: ops::Program, stages: &[Producer]) {
    let stores = stages.iter().flat_map(|stage| stage.stores());
    let (local, global): (Vec<_>, Vec<_>) =
        stores.filter_map(|store| store.field().def()).partition(|alloc| alloc.attr(stage::KERNEL).is_some());
    stages[0].loc().remark(&format!(
        "kernel {} writes {}; stages: {}, tile buffers: {}, full-size temporaries: {}",
        stages[0].kernel().unwrap_or(0),
        describe(program, stages),
        stages.len(),
        local.len(),
        global.len()
    ));
}

/// Names the arguments that the stages write.
fn describe(program: ops::Program, stages: &[Producer]) -> String {
    let mut names = Vec::new();
    for field in stages.iter().flat_map(|stage| stage.stores()).map(ops::Store::field) {
        let name = if field.def().is_none() { program.param_name(field.number()) } else { continue };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() { "temporaries".to_owned() } else { names.join(", ") }
}

/// The loops of one stage.
struct Nest<'a> {
    stage: Producer,
    kernel: ops::Kernel,
    loops: Vec<(Dim, i64)>,
    buffers: &'a mut std::ops::RangeFrom<i64>,
    /// What the stage covers of the tile, in the order of the loops.
    ranges: Domain,
    /// The counters of the loops that are open.
    indices: FxHashMap<Dim, Value>,
    /// For a scan whose loop is not the innermost: where each piece of state that is read waits for the next step.
    rows: Vec<Option<Value>>,
}

impl<'a> Nest<'a> {
    fn new(stage: Producer, kernel: ops::Kernel, buffers: &'a mut std::ops::RangeFrom<i64>) -> Result<Self> {
        let (loops, indices) = (loops_of(stage)?, FxHashMap::default());
        Ok(Self { stage, kernel, loops, buffers, ranges: Domain::default(), indices, rows: Vec::new() })
    }

    fn emit(mut self, builder: Builder) {
        let mut symbolic = Symbolic::new(builder);
        let mut conditions = Vec::new();
        for &(dim, _) in &self.loops {
            let own = self.stage.domain().along(dim).expect("the loops are the stage's dimensions");
            let range = match self.kernel.domain().along(dim).zip(self.kernel.tile().along(dim)) {
                Some((all, tile)) => Range {
                    dim,
                    start: if at_most(own.start, all.start) {
                        tile.start
                    } else {
                        builder.maxsi(own.start, tile.start)
                    },
                    stop: if at_most(all.stop, own.stop) { tile.stop } else { builder.minsi(own.stop, tile.stop) },
                },
                None => own,
            };
            // A tile is never empty.
            if self.kernel.tile().along(dim) != Some(range) {
                conditions.push(symbolic.less(range.start, range.stop));
            }
            self.ranges.0.push(range);
        }
        self.allocate_rows();
        let has_points = Some(symbolic.all(conditions)).filter(|condition| condition.constant_int() != Some(1));
        builder.when(has_points, |inner| _ = self.open_loop(inner, 0, &[]));
    }

    /// The dimensions of the loops within a scan's own.
    fn row_dims(&self) -> Vec<Dim> {
        let along = self.stage.scan().map(|scan| scan.range().dim);
        self.loops.iter().map(|&(dim, _)| dim).skip_while(|&dim| Some(dim) != along).skip(1).collect()
    }

    fn allocate_rows(&mut self) {
        let dims = self.row_dims();
        let Some(scan) = self.stage.scan().filter(|_| !dims.is_empty()) else { return };
        let range = |&dim: &Dim| self.kernel.tile().along(dim).or(self.stage.domain().along(dim));
        let domain: Domain = dims.iter().filter_map(range).collect();
        let builder = Builder::at_start(self.kernel.body(), scan.loc());
        let row = |state: Value| {
            let buffer = self.buffers.next().filter(|_| state.is_used())?;
            Some(builder.alloc(state.ty().field_over(&dims), &domain, buffer))
        };
        self.rows = scan.state().into_iter().map(row).collect();
    }

    /// Emits the loops from `depth` inwards. Takes and gives the state of a scan that is innermost.
    fn open_loop(&mut self, builder: Builder, depth: usize, state: &[Value]) -> Vec<Value> {
        let Some(&Range { dim, start, stop }) = self.ranges.get(depth) else { return self.point(builder, state) };
        let (is_innermost, scan) =
            (depth + 1 == self.loops.len(), self.stage.scan().filter(|scan| scan.range().dim == dim));
        if self.loops[depth].1 == 1 {
            self.indices.insert(dim, start);
            return self.open_loop(builder, depth + 1, state);
        }
        let inits = scan.filter(|_| is_innermost).map(ops::Scan::inits).unwrap_or_default();
        let mirror =
            scan.filter(|scan| !scan.is_forward()).map(|_| builder.addi(start, builder.subi(stop, builder.index(1))));
        let op = builder.for_loop([start, stop, builder.index(1)], &inits, |inner, counter, state| {
            self.indices.insert(dim, mirror.map_or(counter, |mirror| inner.subi(mirror, counter)));
            let next = self.open_loop(inner, depth + 1, state);
            next.into_iter().take(state.len()).collect()
        });
        op.set_attr(stage::ALONG, dim.attr());
        let marks =
            if scan.is_some() { &[stage::UNROLL][..] } else { &[stage::VECTOR, stage::TRANSPOSE, stage::UNROLL] };
        for mark in marks.iter().filter(|_| is_innermost) {
            self.stage.attr(mark).into_iter().for_each(|attr| op.set_attr(mark, attr));
        }
        Vec::new()
    }

    fn indices(&self, dims: &[Dim]) -> Vec<Value> {
        dims.iter().map(|dim| self.indices[dim]).collect()
    }

    /// Emits the work of one point, and gives the stage's results there.
    fn point(&mut self, builder: Builder, state: &[Value]) -> Vec<Value> {
        let state = if self.rows.is_empty() { state.to_vec() } else { self.read_rows(builder) };
        let point = self.indices(&self.stage.dims());
        let values = lower_positions(builder, self.stage.body(), &point, &state);
        for (row, &value) in self.rows.iter().zip(&values) {
            row.iter().for_each(|&row| builder.write(value, row, &self.indices(&self.row_dims())));
        }
        let stores = self.stage.stores();
        for group in stores.chunk_by(|a, b| a.domain() == b.domain()) {
            builder.when(self.within(builder, &group[0].domain()), |inner| {
                for store in group {
                    inner.with_loc(store.loc()).write(values[store.temp().number()], store.field(), &point);
                }
            });
        }
        values
    }

    fn read_rows(&self, builder: Builder) -> Vec<Value> {
        let scan = self.stage.scan().expect("only scans have rows");
        let range = self.ranges.along(scan.range().dim).expect("a scan runs along one of its dimensions");
        let first = if scan.is_forward() { range.start } else { builder.subi(range.stop, builder.index(1)) };
        let is_first = builder.cmpi(IntPredicate::Eq, self.indices[&range.dim], first);
        let state = |(row, init): (&Option<Value>, Value)| {
            row.map_or(init, |row| builder.select(is_first, init, builder.read(row, &self.indices(&self.row_dims()))))
        };
        self.rows.iter().zip(scan.inits()).map(state).collect()
    }

    /// Whether the point lies in a part of the stage's domain; none if it always does.
    fn within(&self, builder: Builder, part: &Domain) -> Option<Value> {
        let mut conditions = Vec::new();
        for (all, part) in self.stage.domain().iter().filter_map(|all| Some((*all, part.along(all.dim)?))) {
            let index = self.indices[&all.dim];
            if !at_most(part.start, all.start) {
                conditions.push(builder.cmpi(IntPredicate::Sge, index, part.start));
            }
            if !at_most(all.stop, part.stop) {
                conditions.push(builder.less(index, part.stop));
            }
        }
        builder.all(conditions)
    }
}
