//! Moves a program's scalar arithmetic and set-up ahead of the statements that work on fields.

use rustc_hash::FxHashSet;
use stencil_dialects::prelude::*;

/// Whether a statement has no effects and defines no temp, so that it gives the same result wherever it stands.
pub fn is_scalar(op: Op) -> bool {
    op.is_effect_free() && !op.results().iter().any(|result| result.ty().is_temp())
}

/// Moves scalar arithmetic to the start of a program, so that any domain may use it. Returns the first other statement.
pub fn move_scalars_first(program: ops::Program) -> Option<Op> {
    let mut ops = program.statements().into_iter().skip_while(|&op| is_scalar(op));
    let first = ops.next()?;
    ops.filter(|&op| is_scalar(op)).for_each(|op| op.move_before(first));
    Some(first)
}

/// Moves the scalars, checks and allocations of a program of stages ahead of its first stage or barrier, and returns
/// that op.
pub fn move_setup_first(program: ops::Program) -> Option<Op> {
    let is_work = |op: &Op| op.is_barrier() || Producer::of(*op).is_some();
    let mut ops = program.statements().into_iter().skip_while(|op| !is_work(op));
    let first = ops.next()?;
    let is_setup = |op: &Op| !is_work(op) && !matches!(op.kind(), OpKind::Load | OpKind::Store);
    ops.filter(is_setup).for_each(|op| op.move_before(first));
    Some(first)
}

/// Refuses a module whose programs have not yet become host functions.
pub fn require_host_functions(module: Op) -> Result<()> {
    match ops::Program::all_in(module).first() {
        Some(program) => Err(program.error("this program has no host function yet; run --stencil-lower-fields first")),
        None => Ok(()),
    }
}

/// Returns the top-level ops that some temps are computed from, directly or not.
pub fn producers_of(temps: &[Value]) -> FxHashSet<Op> {
    let (mut pending, mut found) = (temps.to_vec(), FxHashSet::default());
    while let Some(temp) = pending.pop() {
        if let Some(op) = temp.def().filter(|&op| found.insert(op)) {
            let operands = op.descendants().into_iter().chain([op]).flat_map(Op::operands);
            pending.extend(operands.filter(|operand| operand.ty().is_temp()));
        }
    }
    found
}
