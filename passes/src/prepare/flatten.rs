//! Moves into memory the values that a `stencil.loop` carries, and every scalar that depends on a field.
//!
//! ```text
//! %r = stencil.loop %n times on [D] init(%x = %t) {     store %t into %a [D]
//!   %next = f(%x)                                       stencil.repeat %n times {
//!   stencil.yield %next                            =>     store f(load %a) into %b [D]
//! }                                                       stencil.swap %a, %b }
//!                                                       %r = load %a
//! ```
//!
//! A *late* scalar is one that a loop carries or a reduction gives, or that is computed from such a scalar. It becomes
//! a temp of no dimensions, and so stays in the kernels' memory: a GPU's host waits only to read a loop's condition.
//! Domains do not change between iterations, so later passes treat a loop's statements like any others, but keep them
//! in their loop. The checks of late scalars that no store separates become one `stencil.report`.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use crate::prepare::expand_choices::expand_selects;
use crate::rewrite::low_level::memory_type;

pub fn flatten(program: ops::Program) {
    if require_flat(program).is_ok() {
        return;
    }
    expand_selects(program);
    let mut flattener = Flattener::default();
    program.statements().into_iter().for_each(|op| flattener.statement(op));
    flattener.report_checks();
    // Replaced ops are erased after their users. Ops that were moved out of an old loop may still use its arguments.
    while !flattener.replaced.is_empty() {
        let is_free = |op: &Op| !op.is_used() && op.blocks().flat_map(Block::args).all(|one| !one.is_used());
        let free = flattener.replaced.iter().rposition(is_free).expect("uses have no cycle");
        flattener.replaced.remove(free).erase();
    }
}

/// Refuses a program that still has a `stencil.loop` or a reduction over a domain.
pub fn require_flat(program: ops::Program) -> Result<()> {
    require_inlined(program)?;
    match program.statements().into_iter().find(|op| matches!(op.view(), View::Loop(_) | View::DomainReduce(_))) {
        Some(op) => Err(op.error("run --stencil-flatten and --stencil-expand-reductions first")),
        None => Ok(()),
    }
}

/// Refuses a program that still has calls.
pub fn require_inlined(program: ops::Program) -> Result<()> {
    program.calls().first().map_or(Ok(()), |call| Err(call.error("run --stencil-inline-calls first")))
}

#[derive(Default)]
struct Flattener {
    /// The temp that stands for each late scalar, whose value only kernels know.
    late: FxHashMap<Value, Value>,
    /// The ops that are to be erased at the end.
    replaced: Vec<Op>,
    /// The checks since the last store whose conditions are late.
    checks: Vec<ops::Check>,
    /// Whether a store comes before the current op.
    has_stored: bool,
    /// The number of buffers allocated so far.
    buffers: i64,
}

impl Flattener {
    fn statement(&mut self, op: Op) {
        let builder = Builder::before(op);
        match op.view() {
            View::Loop(repeat) => self.flatten(repeat),
            View::DomainReduce(reduce) if !op.result(0).ty().is_temp() => {
                let new = builder.domain_reduce(reduce.reducer(), reduce.temp(), &reduce.domain(), false);
                self.replace(op, new.results());
            }
            View::Store(_) => {
                self.report_checks();
                self.has_stored = true;
            }
            View::Check(check) if self.late.contains_key(&check.condition()) => self.checks.push(check),
            _ if op.region_count() > 0 => {
                ops::Scan::of(op).into_iter().for_each(|scan| self.move_late_inits_inside(scan));
                self.read_late(op.body());
            }
            _ if op.operands().iter().any(|operand| self.late.contains_key(operand)) => {
                let temp = self.temp_of(builder, |body| body.copy_shell(op, &op.operands()).result(0));
                self.replace(op, vec![temp]);
            }
            _ => {}
        }
    }

    /// Has a kernel find the first late check that fails, and the host report it.
    fn report_checks(&mut self) {
        let Some(&last) = self.checks.last() else { return };
        let (builder, word) = (Builder::before(*last), last.ctx().int(64));
        let first_failed = self.temp_of(builder, |body| {
            let checks = self.checks.iter().enumerate().rev();
            checks.fold(body.zero(word), |later, (number, check)| {
                body.select(check.condition(), later, body.int(word, number as i64 + 1))
            })
        });
        let site = builder.alloc(word.field_over(&[]), &Domain::default(), self.buffers).result(0);
        self.buffers += 1;
        builder.store(first_failed, site, &Domain::default());
        let messages = Vec::from_iter(self.checks.iter().map(|check| ops::Site::Check(check.message())));
        builder.report(site, site, &messages, self.has_stored);
        self.checks.drain(..).for_each(|check| check.erase());
    }

    fn replace(&mut self, op: Op, temps: Vec<Value>) {
        op.results().into_iter().zip(temps).for_each(|(old, temp)| self.bind(old, temp));
        self.replaced.push(op);
    }

    fn bind(&mut self, old: Value, temp: Value) {
        if old.ty().is_temp() { old.replace_uses(temp) } else { _ = self.late.insert(old, temp) }
    }

    /// Emits a temp of no dimensions that holds the scalar which `compute` emits.
    fn temp_of(&self, builder: Builder, compute: impl FnOnce(Builder) -> Value) -> Value {
        let body = builder.new_point_block(&[], &[]);
        let value = compute(body);
        let stored = if value.ty().is_index() { body.resize(value, memory_type(value.ty())) } else { value };
        let apply = builder.apply(body, &[stored]);
        self.read_late(apply.body());
        apply.result(0)
    }

    fn as_temp(&self, builder: Builder, value: Value) -> Value {
        let known = self.late.get(&value).copied().or(value.ty().is_temp().then_some(value));
        known.unwrap_or_else(|| self.temp_of(builder, |_| value))
    }

    /// Replaces each use of a late scalar in a body by a read of its temp.
    fn read_late(&self, body: Block) {
        let mut read = FxHashMap::default();
        for op in body.descendants() {
            for (number, operand) in op.operands().into_iter().enumerate() {
                let (Some(&temp), builder) = (self.late.get(&operand), Builder::at_start(body, op.loc())) else {
                    continue;
                };
                let access = || builder.resize(builder.access(temp, &[]), operand.ty());
                op.set_operand(number, *read.entry(operand).or_insert_with(access));
            }
        }
    }

    /// Makes a scan's body select its late initial values at the first level, since only a body can read their temps.
    fn move_late_inits_inside(&self, scan: ops::Scan) {
        let (range, outside) = (scan.range(), Builder::before(*scan));
        let along = scan.point().into_iter().find(|position| position.ty().as_position() == Some(range.dim));
        for (number, (init, state)) in scan.inits().into_iter().zip(scan.state()).enumerate() {
            if !self.late.contains_key(&init) {
                continue;
            }
            let first = if scan.is_forward() { range.start } else { outside.subi(range.stop, outside.index(1)) };
            let (uses, body) = (state.uses(), Builder::at_start(scan.body(), scan.loc()));
            let index = body.index_of(along.expect("a scan runs along one of its dimensions"));
            let current = body.select(body.cmpi(IntPredicate::Eq, index, first), init, state);
            uses.into_iter().for_each(|(user, operand)| user.set_operand(operand, current));
            scan.set_operand(2 + number, outside.zero(init.ty()));
        }
    }

    fn flatten(&mut self, old: ops::Loop) {
        let (outside, domain) = (Builder::before(*old), old.domain());
        let store =
            |b: Builder, temp: Value, field: Value| _ = b.store(temp, field, &domain.reordered(&field.ty().dims()));
        let mut pairs = Vec::new();
        for init in old.inits() {
            let temp = self.as_temp(outside, init);
            let (dims, element) = (temp.ty().dims(), temp.ty().element());
            let alloc = |number| outside.alloc(element.field_over(&dims), &domain.reordered(&dims), number).result(0);
            let pair = [self.buffers, self.buffers + 1].map(alloc);
            self.buffers += 2;
            store(outside, temp, pair[0]);
            pairs.push(pair);
        }
        let new = outside.repeat(old.count(), old.condition().map(|number| pairs[number][0]), &pairs);
        let inside = Builder::before(*new.end());
        let current = |b: Builder| Vec::from_iter(pairs.iter().map(|&[current, _]| b.load(current)));
        old.body().args().into_iter().zip(current(inside)).for_each(|(argument, temp)| self.bind(argument, temp));
        for op in old.body().statements() {
            inside.adopt(op);
            self.statement(op);
        }
        let next: Vec<_> = old.body().yielded().into_iter().map(|value| self.as_temp(inside, value)).collect();
        next.into_iter().zip(&pairs).for_each(|(temp, &[_, other])| store(inside, temp, other));
        old.body().terminator().into_iter().for_each(Op::erase);
        self.replace(*old, current(outside));
    }
}
