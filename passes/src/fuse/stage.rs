//! A stage that fusion is still filling, and how it finally becomes an apply, a scan or a column with its stores.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use super::placement::Timing;
use super::rims::Rim;
use super::tiling::Tiling;
use crate::options::Schedule;
use crate::rewrite::region::hull_of_domains;
use crate::rewrite::symbolic::Symbolic;

/// The dimension and the direction of a scan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sweep {
    pub dim: Dim,
    pub forward: bool,
}

impl Sweep {
    pub fn of(scan: ops::Scan) -> Self {
        Self { dim: scan.range().dim, forward: scan.is_forward() }
    }
}

pub struct Stage {
    pub dims: Vec<Dim>,
    /// The dimensions that tell one column from another.
    pub column_dims: Vec<Dim>,
    pub rim: Rim,
    pub timing: Timing,
    /// The direction of the stage's scans, if it has any.
    pub sweep: Option<Sweep>,
    /// How the stage is read, if it is a halo stage. Its `column_dims` are then those of its readers.
    pub halo: Option<Tiling>,
    /// The bytes that the halos which the stage reads take in a GPU's smallest block, or 0 if it reads none.
    pub halo_bytes: i64,
    /// The stage's body, which belongs to no op yet. It yields the next state of its scans, and then the outputs.
    pub body: Block,
    /// The loads and producers that the body accesses.
    pub frontier: FxHashSet<Op>,
    /// The domains in which the stage has work to do.
    pub domains: Vec<Domain>,
    /// The arrays of the stage's columns, each with its backing field.
    pub arrays: Vec<(Value, Output)>,
    loc: Loc,
    /// The schedule options that the stage's ops have asked for.
    schedule: Schedule,
    /// The initial state of the stage's scans.
    inits: Vec<Value>,
    /// The stage's stores, in reverse program order.
    outputs: Vec<Output>,
    /// The branch that computes the outputs of each domain.
    guards: FxHashMap<Domain, ops::If>,
}

/// A field that a stage writes, and the domain in which it does.
pub struct Output {
    pub field: Value,
    pub domain: Domain,
    pub loc: Loc,
}

/// Emits the test of whether a point lies in a domain. Returns `None` if the domain has no dimensions.
pub fn inside(builder: Builder, point: &[Value], domain: &Domain) -> Option<Value> {
    let within =
        |(&position, range): (&Value, &Range)| builder.within(builder.index_of(position), range.start, range.stop);
    builder.all(point.iter().zip(domain.iter()).map(within))
}

impl Stage {
    pub fn new(dims: Vec<Dim>, column_dims: Vec<Dim>, timing: Timing, builder: Builder) -> Self {
        let body = builder.new_point_block(&dims, &[]);
        body.op(OpKind::Yield, &[], &[], &[]);
        Self {
            dims,
            column_dims,
            rim: Rim::default(),
            timing,
            sweep: None,
            halo: None,
            halo_bytes: 0,
            body: body.block(),
            frontier: FxHashSet::default(),
            domains: Vec::new(),
            arrays: Vec::new(),
            loc: builder.loc(),
            schedule: Schedule::default(),
            inits: Vec::new(),
            outputs: Vec::new(),
            guards: FxHashMap::default(),
        }
    }

    /// Returns what two stages must have in common to share a kernel.
    pub fn columns(&self) -> (&[Dim], &Rim) {
        (&self.column_dims, &self.rim)
    }

    pub fn point(&self) -> Vec<Value> {
        self.body.args().into_iter().take(self.dims.len()).collect()
    }

    fn terminator(&self) -> Op {
        self.body.terminator().expect("the body ends with a yield")
    }

    /// Adds the `schedule` attribute of an op that the stage computes to the stage's own schedule.
    pub fn follow(&mut self, op: Op) -> Result<()> {
        self.schedule.add(op)
    }

    /// Extends the stage's work to a domain.
    pub fn cover(&mut self, domain: &Domain) {
        if !self.domains.contains(domain) {
            self.domains.push(domain.clone());
        }
    }

    pub fn writes(&self, field: Value) -> bool {
        self.outputs.iter().any(|output| output.field == field)
    }

    /// Makes the stage store a temp, whose producer is yet to be inlined.
    pub fn add_output(&mut self, temp: Value, field: Value, domain: &Domain, loc: Loc) {
        let (point, builder) = (self.point(), Builder::before(self.terminator()).with_loc(loc));
        let value = match self.guards.get(domain).copied() {
            Some(guard) => {
                let end = guard.body().terminator().expect("a side ends with a yield");
                let value = Builder::before(end).with_loc(loc).access(temp, &point);
                let guard = guard.with_result([value, Builder::before(*guard).zero(value.ty())]);
                self.guards.insert(domain.clone(), guard);
                guard.result(guard.result_count() - 1)
            }
            None => {
                let condition = inside(builder, &point, domain);
                let value = builder.if_or_zero(condition, |inner| vec![inner.access(temp, &point)])[0];
                self.guards.extend(value.def().and_then(ops::If::of).map(|guard| (domain.clone(), guard)));
                value
            }
        };
        self.terminator().set_operands(&[self.body.yielded(), vec![value]].concat());
        self.frontier.extend(temp.def());
        self.cover(domain);
        self.outputs.push(Output { field, domain: domain.clone(), loc });
    }

    /// Makes the stage take one step of a scan at each point. The stage must access the scan only at its own point.
    pub fn absorb_scan(&mut self, scan: ops::Scan) {
        let (point, builder) = (self.point(), Builder::at_start(self.body, scan.loc()));
        let state: Vec<_> = scan.inits().iter().map(|init| self.body.add_arg(init.ty(), scan.loc())).collect();
        let running = inside(builder, &point, &scan.domain()).expect("a scan has a dimension");
        let arguments = [point, state.clone()].concat();
        let next = builder.if_else(running, |side, taken| {
            if taken { side.inline(scan.body(), &arguments, &mut Mapping::default()) } else { state.clone() }
        });
        for (temp, value) in scan.results().into_iter().zip(&next) {
            temp.users().for_each(|access| access.replace(&[*value]));
        }
        let mut yielded = self.body.yielded();
        yielded.splice(self.inits.len()..self.inits.len(), next);
        self.terminator().set_operands(&yielded);
        self.inits.extend(scan.inits());
        self.frontier.extend(ops::Access::among(scan.descendants()).filter_map(|access| access.temp().def()));
        self.cover(&scan.domain());
    }

    /// Emits the stage's loads, the stage and its stores at `place`.
    pub fn emit(&self, place: Builder, kernel: i64, symbolic: &mut Symbolic) {
        let builder = place.with_loc(self.loc);
        let mut reloaded = FxHashMap::default();
        for access in ops::Access::among(self.body.descendants()) {
            let load = access.temp().def().and_then(ops::Load::of).expect("every producer has been inlined");
            let fresh = reloaded.entry(load.field()).or_insert_with(|| builder.with_loc(load.loc()).load(load.field()));
            access.set_operand(0, *fresh);
        }

        let domain = hull_of_domains(&self.domains, &self.dims, symbolic);
        let yielded = self.body.yielded();
        self.terminator().erase();
        let body = Builder::at_end(self.body, self.loc);
        let op = if let Some(sweep) = self.sweep {
            // Every result of a scan is part of its state, so each output gets a state variable that is never read.
            let mut inits = self.inits.clone();
            for output in &yielded[inits.len()..] {
                self.body.add_arg(output.ty(), self.loc);
                inits.push(builder.zero(output.ty()));
            }
            let range = domain.along(sweep.dim).expect("a scan runs along one of its dimensions");
            let scan = builder.scan(range, sweep.forward, &inits, body, &yielded);
            scan.set_domain(&domain);
            scan.producer()
        } else if !self.arrays.is_empty() {
            let arrays = self.arrays.iter().map(|&(array, _)| array);
            let column = builder.column(body, &yielded.iter().copied().chain(arrays).collect::<Vec<_>>());
            column.set_operands(&domain.bounds());
            for (number, (_, backing)) in self.arrays.iter().enumerate() {
                builder.with_loc(backing.loc).store(
                    column.result(yielded.len() + number),
                    backing.field,
                    &backing.domain,
                );
            }
            column.producer()
        } else {
            let apply = builder.apply(body, &yielded);
            apply.set_domain(&domain);
            apply.producer()
        };
        op.set_kernel(kernel);
        op.set_schedule((!self.schedule.is_empty()).then(|| self.schedule.to_string()));
        op.set_halo(self.halo.is_some());
        for (number, output) in self.outputs.iter().enumerate().rev() {
            builder.with_loc(output.loc).store(op.result(self.inits.len() + number), output.field, &output.domain);
        }
    }
}
