//! Checks the indices that a stencil computes, so that a bad one ends the call before anything is stored.
//!
//! The checks are numbered in the order of the text. A body keeps the least number of a failed one beside its values,
//! and a reduction finds whether any point has one.

use stencil_dialects::ops::Reducer;
use stencil_dialects::prelude::*;

use crate::program::Importer;
use crate::space::Span;
use crate::statements::Body;

/// The fault of a point at which no check has failed.
pub const NO_FAULT: usize = i32::MAX as usize;

#[derive(Default)]
pub struct Faults {
    /// The location and the message of each check.
    checks: Vec<(Loc, String)>,
    /// How often a check has been emitted.
    pub uses: usize,
    /// The least number of a failed check in each body that has not been reported yet.
    pending: Vec<Value>,
    has_stored: bool,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.checks.is_empty()
    }
}

impl Body<'_, '_> {
    /// Makes the call fail with `problem` if a condition is false at any point that gets here.
    pub fn require(&mut self, holds: Value, problem: &str) {
        let (faults, loc) = (&mut self.importer.faults, self.importer.out.loc);
        let message = loc.message_prefix() + problem;
        let number = faults.checks.iter().position(|check| check.1 == message).unwrap_or_else(|| {
            faults.checks.push((loc, message));
            faults.checks.len() - 1
        });
        faults.uses += 1;
        let number = self.importer.fault_number(number);
        let first = self.importer.out.binary(Arith::MinSI, self.fault, number);
        self.fault = self.importer.out.select(holds, self.fault, first);
    }
}

impl Importer<'_> {
    pub fn fault_number(&mut self, number: usize) -> Value {
        self.out.int(self.out.ctx().int(32), number as i64)
    }

    /// Notes a body's fault, which is uniform or a temp over the first axes, for the points of `space`.
    pub fn note_fault(&mut self, fault: Value, space: &[Span]) {
        if fault.ty().is_temp() {
            let domain = Domain::from_iter(space.iter().enumerate().map(|(axis, &span)| self.range(axis, span)));
            self.faults.pending.push(self.out.top().domain_reduce(Reducer::Min, fault, &domain, true).result(0));
        } else if fault.constant_int() != Some(NO_FAULT as i64) {
            self.faults.pending.push(fault);
        }
    }

    /// Emits the checks that must pass before the next stores.
    pub fn report_faults(&mut self) -> Result<()> {
        let had_stored = std::mem::replace(&mut self.faults.has_stored, true);
        let (top, none) = (self.out.top(), self.fault_number(NO_FAULT));
        // The earliest body's fault is reported, as the others may follow from it.
        let earlier_first = |later, earlier| top.select(top.cmpi(IntPredicate::Ne, earlier, none), earlier, later);
        let Some(fault) = self.faults.pending.drain(..).rev().reduce(earlier_first) else { return Ok(()) };
        if had_stored && let Some((loc, _)) = self.faults.checks.last() {
            return Err(loc.error(
                "a computed index cannot follow a write to an argument that overlaps another; pass a copy for one of them",
            ));
        }
        for (number, (loc, message)) in self.faults.checks.clone().into_iter().enumerate() {
            let (top, number) = (top.with_loc(loc), self.fault_number(number));
            top.check(top.cmpi(IntPredicate::Ne, fault, number), &message);
        }
        Ok(())
    }
}
