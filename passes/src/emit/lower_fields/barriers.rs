//! Lowers the ops that the host runs between kernels: `stencil.repeat`, halo exchanges and fault reports. A
//! `stencil.swap` exchanges the addresses of temporaries, and copies no data.

use rustc_hash::FxHashMap;
use stencil_dialects::ops::Site;
use stencil_dialects::prelude::*;

use super::Host;
use crate::rewrite::low_level::LowLevel;

/// A map from each temporary that a loop swaps to the stack slot that holds its current address.
type Slots = FxHashMap<Value, Value>;

impl Host<'_> {
    /// Lowers `work`, the statements that need the workspace, which all lie in one block. `entry` is an insertion point
    /// in that block, outside all loops.
    pub(super) fn lower_work(&mut self, work: &[Op], swapped: &[Value], entry: Builder) {
        let slot = |&field: &Value| (field, entry.alloca(entry.ctx().pointer(0), entry.i64(1)));
        let slots = swapped.iter().map(slot).collect();
        self.lower_statements(work, &slots, entry.block());
    }

    fn lower_statements(&mut self, statements: &[Op], slots: &Slots, outside: Block) {
        for &op in statements {
            let (b, launch) = (Builder::before(op), self.launch);
            match op.view() {
                View::Kernel(kernel) => self.kernel(kernel),
                View::Repeat(repeat) => self.repeat(repeat, slots, outside),
                View::Report(report) => self.report(report),
                View::Share(share) => self.share(share, Builder::at_start(outside, op.loc())),
                View::Exchange(_) | View::Wait(_) => {
                    b.call_runtime(self.module, if op.is(OpKind::Wait) { "wait" } else { "exchange" }, &[launch], None);
                    op.erase();
                }
                View::OutgrowsCache(_) => {
                    let answer =
                        b.call_runtime(self.module, "outgrows_cache", &[launch, op.operand(0)], Some(b.ctx().int(64)));
                    op.replace(&[b.cmpi(IntPredicate::Ne, answer.result(0), b.i64(0))]);
                }
                _ => self.access(op, &|_| false),
            }
        }
    }

    /// Replaces a `stencil.repeat` by an `scf.while`, which asks the runtime before each iteration whether to go on.
    fn repeat(&mut self, repeat: ops::Repeat, slots: &Slots, outside: Block) {
        let (builder, ctx, end) = (Builder::before(*repeat), repeat.ctx(), repeat.end());
        // An earlier iteration of an outer loop may have left the slots swapped.
        end.operands().iter().for_each(|field| _ = builder.store_to(slots[field], self.storages[field].origin));
        let [test, step] = [(); 2].map(|()| builder.new_block(&[ctx.index()]));
        let done = test.block().arg(0);
        let goes_on = test.if_or_zero(Some(test.less(done, repeat.count())), |b| {
            let condition =
                repeat.condition().map_or_else(|| b.i64(0), |field| b.load_from(slots[&field], ctx.int(64)));
            let answer = b.call_runtime(self.module, "next_turn", &[self.launch, condition], Some(ctx.int(64)));
            vec![b.cmpi(IntPredicate::Ne, answer.result(0), b.i64(0))]
        });
        builder.while_blocks(&[builder.index(0)], test.scf_condition(goes_on[0], &[done]), Some(step.block()));

        let (swapped, statements) = (end.operands(), repeat.body().statements());
        self.reload_addresses(step, &swapped, slots);
        statements.iter().for_each(|&op| step.adopt(op));
        for [a, b] in end.pairs() {
            step.store_to(slots[&a], self.storages[&b].origin);
            step.store_to(slots[&b], self.storages[&a].origin);
        }
        step.scf_yield(&[step.addi(step.block().arg(0), step.index(1))]);
        self.lower_statements(&statements, slots, outside);
        self.reload_addresses(builder, &swapped, slots);
        repeat.erase();
    }

    fn reload_addresses(&mut self, builder: Builder, fields: &[Value], slots: &Slots) {
        for field in fields {
            let origin = builder.load_from(slots[field], builder.ctx().pointer(0));
            self.storages.entry(*field).and_modify(|storage| storage.origin = origin);
        }
    }

    /// Lowers a `stencil.report` to calls that tell the runtime what the kernels have found wrong, if anything. No
    /// branch is needed around later kernels, since the runtime runs none once it has an error.
    fn report(&mut self, report: ops::Report) {
        let (b, module, launch) = (Builder::before(*report), self.module, self.launch);
        let [site, position] = [report.site(), report.position()].map(|field| self.storages[&field].origin);
        let found = b.call_runtime(module, "fetch", &[launch, site], Some(b.ctx().int(64))).result(0);
        for (number, site) in (1..).zip(report.sites().unwrap_or_default()) {
            let (Site::Read { place: text, .. } | Site::Check(text)) = &site;
            let text = self.string(b, text);
            b.when(Some(b.cmpi(IntPredicate::Eq, found, b.i64(number))), |b| match site {
                Site::Read { param, axis, .. } => {
                    let [param, axis, after_stores] =
                        [param, axis, report.is_after_stores().into()].map(|number| b.i64(number as i64));
                    b.call_runtime(module, "read_outside", &[launch, param, axis, position, text, after_stores], None);
                }
                Site::Check(_) if report.is_after_stores() => {
                    b.call_runtime(module, "fail_after_stores", &[launch, text], None);
                }
                Site::Check(_) => _ = b.call_runtime(module, "check", &[launch, b.i64(0), text], None),
            });
        }
        report.erase();
    }

    /// Lowers a `stencil.share` to a runtime call with a list of words that describes the field; `docs/runtime.md` has
    /// the format. The list is allocated at `outside`, which must be in no loop, or the stack would grow in every
    /// iteration.
    fn share(&self, share: ops::Share, outside: Builder) {
        let (b, storage, depths) = (Builder::before(*share), &self.storages[&share.field()], share.depths());
        let number = |dim: Dim| self.split.iter().position(|&one| one == dim);
        let across = share.across().into_iter().filter_map(number).fold(0, |bits, number| bits | 1 << number);
        let mut words = vec![b.cast(LlvmOp::PtrToInt, storage.origin, b.ctx().int(64))];
        words.extend([storage.element.bytes(), across].map(|word| b.i64(word)));
        for (axis, (needed, stride)) in share.domain().iter().zip(&storage.strides).enumerate() {
            let (own, split) = (storage.bounds.along(needed.dim).expect("it has the dimension"), number(needed.dim));
            let period = share.period().filter(|period| period.dim == needed.dim);
            let period = period.map_or([b.index(0); 2], |period| [period.start, period.stop]);
            let ranges = [own.start, own.stop, stride.unwrap_or_else(|| b.index(1)), needed.start, needed.stop];
            words.extend(ranges.into_iter().chain(period).map(|word| b.widen(word)));
            // A mesh has one halo depth, which serves for both sides.
            let depth =
                |side| split.and_then(|dim| depths.get(2 * dim + side).or(depths.first())).copied().unwrap_or(0);
            words.extend([split.map_or(-1, |dim| dim as i64), depth(0), depth(1)].map(|word| b.i64(word)));
            let blocked = storage.blocked.filter(|blocked| blocked.axis == axis);
            words.extend(blocked.map_or([b.i64(0); 2], |one| [one.size.positions, one.jump].map(|word| b.widen(word))));
        }
        let list = outside.alloca(b.ctx().int(64), outside.i64(words.len() as i64));
        words.iter().enumerate().for_each(|(number, &word)| _ = b.store_to(b.word(list, number), word));
        b.call_runtime(self.module, "share", &[self.launch, list, b.i64(words.len() as i64)], None);
        share.erase();
    }
}
