//! Turns a graph of small producers into a few [stages](Producer).
//!
//! ```text
//! %a = apply { f(%x[%c]) }                       %r:2 = apply {kernel = 0} {
//! %b = apply { %a[%n0] + %a[%n1] }                 yield f(%x[%n0]) + f(%x[%n1]), g(%y[%e])
//! %g = apply { g(%y[%e]) }                  =>   }
//! store %b into %B                               store %r#0 into %B
//! store %g into %G                               store %r#1 into %G
//! ```
//!
//! The pass goes once through the program, backwards. A store joins the last stage that its readers allow. By the time
//! the pass reaches a producer, everything that uses it lies in a stage, so the cost model sees exactly how often it
//! would be computed. It is then copied once per distinct position, or gets a temporary, whose store is placed like any
//! other. So each op is copied only to where it ends up, and the pass needs no iteration to a fixed point.

mod barriers;
mod columns;
mod cost;
mod guards;
mod inline_sites;
mod masks;
mod own_slots;
mod placement;
mod rims;
mod roofline;
mod stage;
mod statements;
mod sweeps;
mod tiling;
mod transitive_inputs;

use rustc_hash::FxHashMap;
use stencil_base::Fusion;
use stencil_dialects::prelude::*;

use self::barriers::Barriers;
use self::own_slots::skip_own_slots;
use self::placement::Batch;
use self::stage::{Stage, inside};
use self::transitive_inputs::TransitiveInputs;
use crate::analysis::facts::ProgramFacts;
use crate::analysis::fields::used_part;
use crate::analysis::paths::{Distance, Paths};
use crate::analysis::sum::{Sum, extent};
use crate::options::Options;
use crate::prepare::flatten::require_flat;
use crate::prepare::lower_reductions::lower_reductions;
use crate::rewrite::region::empty_domain;
use crate::rewrite::simplify::simplify;
use crate::rewrite::symbolic::Symbolic;

pub fn fuse(program: ops::Program, options: &Options) -> Result<()> {
    require_flat(program)?;
    let is_choice =
        |op: &Op| op.is_effect_free() && op.region_count() == 0 && op.results().iter().any(|r| r.ty().is_temp());
    let lacks_domain = |op: &Op| is_choice(op) || Producer::of(*op).is_some_and(|producer| !producer.has_domain());
    if let Some(op) = program.statements().into_iter().find(lacks_domain) {
        return Err(op.error("this has no domain; run --stencil-infer-domains first"));
    }
    if let Some(place) =
        options.places.iter().find(|place| !ops::Apply::among(program.statements()).any(|op| place.holds(*op)))
    {
        return Err(program.error(format!("option `place`: nothing that the program needs is defined at {place}")));
    }
    let facts = ProgramFacts::new(program, options);
    lower_reductions(program, options);
    skip_own_slots(program.descendants(), &facts);
    simplify(program);

    let mut paths = Paths::default();
    let mut transitive_inputs = TransitiveInputs::new(program, &facts, &mut paths);
    if options.fusion != Fusion::None && masks::join_masked(program, &transitive_inputs, options) {
        transitive_inputs = TransitiveInputs::new(program, &facts, &mut paths);
    }
    let mut fuser = Fuser {
        transitive_inputs,
        stores_only_rims: rims::stores_only_rims(program, &facts),
        facts,
        paths,
        symbolic: Symbolic::new(Builder::at_end(program.body(), program.loc())),
        stages: Vec::new(),
        stage_of_body: FxHashMap::default(),
        pending: program.statements(),
        loads: Vec::new(),
        stores: Vec::new(),
        in_place: Default::default(),
        statement: 0,
        buffers: program.next_buffer(),
        barriers: Barriers::default(),
        batch: Batch::default(),
        last_phases: FxHashMap::default(),
        scans: FxHashMap::default(),
        used_parts: FxHashMap::default(),
    };
    fuser.run()?;
    fuser.emit(program);
    simplify(program);
    Ok(())
}

/// The state of the walk backwards through a program. A stage is known by its index in `stages`.
struct Fuser<'a> {
    facts: ProgramFacts<'a>,
    paths: Paths,
    /// Whether the program changes nothing but edges and corners of a structured grid.
    stores_only_rims: bool,
    transitive_inputs: TransitiveInputs,
    /// The builder of bounds and temporaries. During the walk it inserts at the end of the program.
    symbolic: Symbolic,
    stages: Vec<Stage>,
    stage_of_body: FxHashMap<Block, usize>,
    /// The ops that are still to be visited. The next one is last.
    pending: Vec<Op>,
    /// The loads that have been visited, and so come after the current op.
    loads: Vec<ops::Load>,
    /// The stores that have been placed in stages.
    stores: Vec<PlacedStore>,
    in_place: columns::InPlace,
    /// The number of the current statement, where a statement is a run of adjacent stores.
    statement: usize,
    /// The number of the next temporary's buffer.
    buffers: i64,
    barriers: Barriers,
    batch: Batch,
    /// The last phase in which each store may run, so that its statement stays whole.
    last_phases: FxHashMap<Op, usize>,
    /// The number of scans in each phase.
    scans: FxHashMap<usize, usize>,
    /// The part of each field that the program uses, cached.
    used_parts: FxHashMap<Value, Domain>,
}

struct PlacedStore {
    field: Value,
    stage: usize,
    statement: usize,
}

impl Fuser<'_> {
    fn run(&mut self) -> Result<()> {
        while let Some(op) = self.pending.pop() {
            self.symbolic.builder = self.symbolic.builder.with_loc(op.loc());
            if let Some(last) = ops::Store::of(op).filter(|_| !self.last_phases.contains_key(&op)) {
                self.keep_statement_whole(last);
            }
            match op.view() {
                View::Store(store) if store.domain().iter().any(|&range| extent(range) == Some(0)) => op.erase(),
                View::Store(store) if self.can_back_its_array(store) => {}
                View::Store(store) => self.store(store)?,
                View::Load(_) | View::Apply(_) | View::Scan(_) | View::Column(_) if !op.is_used() => self.erase(op),
                View::Load(load) => self.load(load),
                _ if op.is_barrier() => {
                    self.barriers.pass(op, self.unused_phase());
                    self.batch.restart();
                    self.statement += 1;
                }
                _ => Producer::of(op).map_or(Ok(()), |producer| self.producer(producer))?,
            }
        }
        Ok(())
    }

    fn store(&mut self, store: ops::Store) -> Result<()> {
        let (field, temp) = (store.field(), store.temp());
        let domain = store.domain().reordered(&field.ty().dims());
        let stage = self.place_store(store);
        self.forward(store, &domain, stage);
        self.add_output(stage, temp, field, &domain, store.loc());
        self.stages[stage].follow(*store)?;
        store.erase();
        Ok(())
    }

    fn add_output(&mut self, stage: usize, temp: Value, field: Value, domain: &Domain, loc: Loc) {
        let is_new = !self.stages[stage].writes(field);
        self.stages[stage].add_output(temp, field, domain, loc);
        // If the stage already has a later store of the field, that one imposes all the ordering that this one would.
        if is_new {
            self.stores.push(PlacedStore { field, stage, statement: self.statement });
        }
    }

    /// Forwards a stored value to later reads of the field in the same stage. A stage reads before it writes, so those
    /// reads must take the value from the stored temp.
    fn forward(&mut self, store: ops::Store, domain: &Domain, stage: usize) {
        for load in self.loads.clone() {
            if !self.facts.may_share_memory(load.field(), store.field()) {
                continue;
            }
            let readers = self.accesses_in(load.temp(), stage);
            if readers.is_empty() {
                continue;
            }
            let builder = Builder::before(*store);
            let old = builder.load(load.field());
            let body = builder.new_point_block(&domain.dims(), &[]);
            let point = body.block().args();
            let value_of = |side: Builder, stored| vec![side.access(if stored { store.temp() } else { old }, &point)];
            let values = match inside(body, &point, domain) {
                Some(stored) => body.if_else(stored, value_of),
                None => value_of(body, true),
            };
            let current = builder.apply(body, &values);
            current.set_domain(&self.used_part(load.field()));
            readers.iter().for_each(|access| access.set_operand(0, current.result(0)));
            for op in old.def().into_iter().chain([*current]) {
                self.transitive_inputs.add(op, &self.facts, &mut self.paths);
                self.pending.push(op);
            }
        }
    }

    fn used_part(&mut self, field: Value) -> Domain {
        let find = || used_part(field).unwrap_or_else(|| empty_domain(&field.ty().dims(), &mut self.symbolic));
        self.used_parts.entry(field).or_insert_with(find).clone()
    }

    /// Visits a load, and copies it to a temporary if its field would be overwritten before it has been read.
    fn load(&mut self, load: ops::Load) {
        self.statement += 1;
        if self.is_overwritten_too_soon(load) {
            self.explain(load.loc(), || "copied, since the field is overwritten while it is still read".to_owned());
            let domain = self.used_part(load.field());
            self.materialize(*load, &domain);
        }
        self.loads.push(load);
    }

    /// Visits a producer, and moves its work into the stages that read it or into a stage that stores it.
    fn producer(&mut self, producer: Producer) -> Result<()> {
        self.statement += 1;
        if let Some(scan) = producer.scan() {
            let stage = self.materialize(*scan, &scan.domain());
            self.stages[stage].follow(*scan)?;
            self.stages[stage].absorb_scan(scan);
        } else if let Some(column) = producer.column() {
            self.column(column)?;
        } else {
            let mut sites = self.inline_sites(producer);
            let (choice, reason) = self.choose(producer, &sites)?;
            if let Some(reason) = reason {
                self.explain(producer.loc(), || reason);
            }
            match choice {
                ops::Placement::Inline => {}
                ops::Placement::Tile => self.tile(producer, &sites),
                ops::Placement::Materialize => _ = self.materialize(*producer, &producer.domain()),
            }
            if choice != ops::Placement::Inline {
                sites = self.inline_sites(producer);
            }
            for site in sites {
                self.stages[site.stage].frontier.extend(self.transitive_inputs.inputs(*producer));
                self.stages[site.stage].follow(*producer)?;
                site.fill(producer, &self.facts);
            }
        }
        self.stages.iter_mut().for_each(|stage| _ = stage.frontier.remove(&*producer));
        self.erase(*producer);
        Ok(())
    }

    fn erase(&mut self, op: Op) {
        self.transitive_inputs.forget(op);
        op.erase();
    }

    /// Chooses and returns the one stage that computes an op's results. Other stages read them from temporaries.
    fn materialize(&mut self, op: Op, domain: &Domain) -> usize {
        let stage = self.place_producer(op);
        self.compute_in(stage, op, domain);
        stage
    }

    /// Has a stage compute an op's results, and store those that other stages read in temporaries.
    fn compute_in(&mut self, stage: usize, op: Op, domain: &Domain) {
        self.stages[stage].frontier.insert(op);
        for temp in op.results().into_iter().filter(|&temp| ops::Array::behind(temp).is_none()) {
            let elsewhere: Vec<_> = self.accesses(temp).into_iter().filter(|&(_, reader)| reader != stage).collect();
            if elsewhere.is_empty() {
                continue;
            }
            let last_level = ops::Scan::of(op).and_then(|scan| self.last_level_alone(scan, &elsewhere));
            let load = self.temporary(temp, stage, last_level.as_ref().unwrap_or(domain));
            for (access, reader) in elsewhere {
                access.set_operand(0, load.temp());
                self.stages[reader].frontier.insert(*load);
            }
        }
    }

    /// Returns the last level of a scan's domain, if some accesses of its result read nothing else.
    fn last_level_alone(&mut self, scan: ops::Scan, accesses: &[(ops::Access, usize)]) -> Option<Domain> {
        let Range { dim, start, stop } = scan.range();
        let last = if scan.is_forward() { Sum::from(stop).plus(-1) } else { start.into() };
        let is_last = |position: Value| {
            let at = position.def().and_then(ops::At::of).filter(|at| at.range().is_none());
            at.is_some_and(|at| match at.index() {
                Offset::Dynamic(index) => Sum::from(index) == last,
                Offset::Literal(index) => last.base.is_none() && last.constant == index,
            })
        };
        let axis = scan.result(0).ty().dims().into_iter().position(|other| other == dim)?;
        accesses.iter().all(|(access, _)| is_last(access.positions()[axis])).then_some(())?;
        let [first, next] = [last, last.plus(1)].map(|level| self.symbolic.value(level));
        let level = Range { dim, start: self.symbolic.max(first, start), stop: self.symbolic.min(next, stop) };
        Some(scan.domain().iter().map(|&range| if range.dim == dim { level } else { range }).collect())
    }

    /// Has a stage store a temp into a new temporary, and returns a load of that temporary.
    fn temporary(&mut self, temp: Value, stage: usize, domain: &Domain) -> ops::Load {
        let load = self.allocate(temp, domain);
        self.add_output(stage, temp, load.field(), domain, load.loc());
        load
    }

    /// Allocates a temporary for a temp, and returns a load of it.
    fn allocate(&mut self, temp: Value, domain: &Domain) -> ops::Load {
        let op = temp.def().expect("a temp is a result");
        let field =
            self.symbolic.builder.alloc(temp.ty().element().field_over(&domain.dims()), domain, self.buffers).result(0);
        self.buffers += 1;
        let load = ops::Load(Builder::after(op).load(field).def().expect("a load is an op"));
        self.transitive_inputs.add(*load, &self.facts, &mut self.paths);
        self.loads.push(load);
        load
    }

    /// Returns the accesses of a temp that lie in stages, each with its stage.
    fn accesses(&self, temp: Value) -> Vec<(ops::Access, usize)> {
        let with_stage = |access: ops::Access| {
            // A stage's body belongs to no op yet, so it is the outermost block around its accesses. The ancestors of
            // an access that is still in the program lead up to the module instead.
            let outermost = access.ancestors().last().filter(|_| ops::Program::around(*access).is_none())?;
            Some((access, *self.stage_of_body.get(&outermost.block())?))
        };
        ops::Access::among(temp.users()).filter_map(with_stage).collect()
    }

    fn accesses_in(&self, temp: Value, stage: usize) -> Vec<ops::Access> {
        self.accesses(temp).into_iter().filter(|&(_, reader)| reader == stage).map(|(access, _)| access).collect()
    }

    /// Returns, for each access of a temp in a stage, that stage and how far the access lies from the stage's own
    /// point.
    fn readers(&mut self, temp: Value) -> Vec<(usize, Distance)> {
        let accesses = self.accesses(temp);
        let reader = |(access, number): (ops::Access, usize)| {
            let stage: &Stage = &self.stages[number];
            if self.in_place.is_fill(access, &self.facts) {
                return (number, Distance::Point);
            }
            let is_in_a_halo = stage.halo.is_some();
            (
                number,
                if is_in_a_halo { Distance::Far } else { self.paths.distance(access, &stage.dims, &stage.column_dims) },
            )
        };
        accesses.into_iter().map(reader).collect()
    }

    fn explain(&self, loc: Loc, message: impl FnOnce() -> String) {
        if self.facts.options.explain {
            loc.remark(&message());
        }
    }

    /// Inserts the finished stages into the program, in order and between its barriers, and numbers their kernels.
    fn emit(mut self, program: ops::Program) {
        // The bounds that stages share must be known in every loop, and so go ahead of all barriers and stages.
        let ahead = self.barriers.move_to_end(program);
        let divider = ahead.index(0).def().expect("a constant is an op");
        self.symbolic.builder = Builder::before(divider).with_loc(self.symbolic.builder.loc());
        let (mut kernel, mut previous) = (-1, None);
        for number in self.order() {
            let stage = &self.stages[number];
            if !previous.is_some_and(|previous| self.continues_kernel(previous, number)) {
                kernel += 1;
            }
            let next = self.barriers.first_after(stage.timing.phase);
            stage.emit(
                next.map_or(Builder::at_end(program.body(), program.loc()), Builder::before),
                kernel,
                &mut self.symbolic,
            );
            previous = Some(number);
        }
    }
}
