//! Verifies reductions, loops and exchanges, and the uses of scalars that are known only once kernels have run.

use rustc_hash::FxHashSet;

use super::ensure;
use super::shape::{body, has_dim, listed_dims, repeated, same, types};
use crate::ops::Reducer;
use crate::prelude::*;

pub fn verify_reduce(op: ops::DomainReduce) -> Result<()> {
    let Some(reducer) = op.known_reducer() else {
        return Err(op.error(format!("a reduction is one of {}", Reducer::ALL.map(Reducer::keyword).join(", "))));
    };
    let (dims, temp, name) = (listed_dims(*op, 1)?, op.temp().ty(), reducer.keyword());
    dims.iter().try_for_each(|&dim| has_dim(*op, temp, dim))?;
    let takes_bools = matches!(reducer, Reducer::Any | Reducer::All);
    let wanted = if takes_bools { "i1" } else { "numbers" };
    ensure!(temp.element().is_bool() == takes_bools, op, "`{name}` takes {wanted}, not {}", temp.element());

    let kept: Vec<_> = temp.dims().into_iter().filter(|dim| !dims.contains(dim)).collect();
    let as_scalars = kept.is_empty() && !op.result_types().first().is_some_and(|ty| ty.is_temp());
    let positions = vec![op.ctx().int(64); if reducer.gives_positions() { dims.len() } else { 0 }];
    let elements = [temp.element()].into_iter().chain(positions);
    let expected: Vec<_> = elements.map(|ty| if as_scalars { ty } else { ty.temp_over(&kept) }).collect();
    same(*op, "the results", &op.result_types(), &expected)
}

pub fn verify_loop(op: ops::Loop) -> Result<()> {
    let (dims, state) = (op.attr("dims").and_then(Attr::as_dims).unwrap_or_default(), op.result_types());
    let numbers = vec![op.ctx().index(); 1 + 2 * dims.len()];
    same(*op, "the operands", &types(&op.operands()), &[numbers, state.clone()].concat())?;
    if let Some(dim) = repeated(&dims) {
        return Err(op.error(format!("the domain lists {dim} twice")));
    }
    for &ty in &state {
        let is_carried = ty.is_temp() || ty.is_float() || ty.is_int_or_index();
        ensure!(is_carried, op, "a loop can carry only numbers and temps, not {ty}");
        if let Some(dim) = ty.dims().into_iter().find(|dim| !dims.contains(dim)) {
            return Err(op.error(format!("the loop carries {ty}, so its domain needs a range for {dim}")));
        }
    }
    let is_bool = |number| state.get(number).is_some_and(|ty: &Type| ty.is_bool());
    ensure!(op.condition().is_none_or(is_bool), op, "a loop's condition must be an i1 that it carries");
    body(*op, &[], &state, OpKind::Yield, &state)
}

pub fn verify_repeat(repeat: ops::Repeat) -> Result<()> {
    ensure!(repeat.body().arg_count() == 0, repeat, "the body takes no arguments");
    let end = repeat.body().terminator().and_then(ops::Swap::of);
    let end = end.ok_or_else(|| repeat.error("the body must end with `stencil.swap`"))?;
    let is_temporary = |field: &Value| field.def().is_some_and(|op| op.is(OpKind::Alloc) && !repeat.contains(op));
    let is_pair = |[a, b]: [Value; 2]| a.ty() == b.ty() && [a, b].iter().all(is_temporary);
    let are_pairs = end.operand_count().is_multiple_of(2) && end.pairs().into_iter().all(is_pair);
    ensure!(are_pairs, end, "expected pairs of temporaries of one type, from outside the loop");
    let is_swapped_once = |field: &Value| ops::Swap::among(field.users()).count() == 1;
    ensure!(end.operands().iter().all(is_swapped_once), end, "a temporary can be in only one pair of one swap");
    let is_carried =
        |field: Value| field.ty() == repeat.ctx().bool().field_over(&[]) && end.operands().contains(&field);
    ensure!(repeat.condition().is_none_or(is_carried), repeat, "a loop's condition must be a single i1 that it swaps");
    Ok(())
}

/// Checks that each `stencil.share` leads to an exchange, and each exchange to a wait, with no other barrier between.
pub fn verify_exchanges(program: ops::Program) -> Result<()> {
    let mut barriers =
        program.statements().into_iter().filter(|op| op.is_barrier() && !op.is(OpKind::Report)).peekable();
    let mut previous = None;
    while let Some(op) = barriers.next() {
        let next = barriers.peek().map(|next| next.kind());
        match op.kind() {
            OpKind::Share => {
                ensure!(matches!(next, Some(OpKind::Share | OpKind::Exchange)), op, "no `stencil.exchange` follows");
            }
            OpKind::Exchange => ensure!(next == Some(OpKind::Wait), op, "no `stencil.wait` completes this exchange"),
            OpKind::Wait => ensure!(previous == Some(OpKind::Exchange), op, "no `stencil.exchange` has started"),
            _ => {}
        }
        previous = Some(op.kind());
    }
    Ok(())
}

/// The top-level scalars that depend on a reduction or a loop, and so are known only once kernels have run.
#[derive(Default)]
pub struct KernelScalars {
    values: FxHashSet<Value>,
}

impl KernelScalars {
    /// Records the scalars of this kind that `op` defines, and refuses an op that needs one before any kernel runs, as
    /// for a bound. Call this for each op of a program, in order.
    pub fn visit(&mut self, op: Op, is_statement: bool) -> Result<()> {
        let is_scalar = |value: &Value| !value.ty().is_temp();
        let sizes = match op.view() {
            View::Loop(repeat) => {
                self.values.extend(op.results().into_iter().chain(op.body().args()).filter(is_scalar));
                [vec![repeat.count()], repeat.domain().bounds()].concat()
            }
            View::DomainReduce(_) => {
                self.values.extend(op.results().into_iter().filter(is_scalar));
                op.operands()
            }
            _ if self.values.is_empty() => return Ok(()),
            View::Scan(scan) => [vec![scan.range().start, scan.range().stop], scan.domain().bounds()].concat(),
            View::At(at) if at.range().is_some() => op.operands_from(op.operand_count() - 2),
            _ if is_statement && op.kind().is_arithmetic() => {
                if op.operands().iter().any(|operand| self.values.contains(operand)) {
                    self.values.extend(op.results().into_iter().filter(is_scalar));
                }
                return Ok(());
            }
            _ if op.attr("dims").is_some() => op.operands(),
            View::At(_) | View::Shift(_) | View::Piecewise(_) | View::Apply(_) => op.operands(),
            View::TableRange(_) | View::Repeat(_) => op.operands(),
            _ => return Ok(()),
        };
        ensure!(
            !sizes.iter().any(|size| self.values.contains(size)),
            op,
            "`{}` needs its operands before any kernel runs, so none may come from a reduction or a loop",
            op.name()
        );
        Ok(())
    }
}
