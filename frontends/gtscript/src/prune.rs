//! Drops the results that nothing uses from applies, scans and branches, and the work that only they needed.
//!
//! A masked block gives a result for every temporary that it assigns, and most are never read again. Left in, they
//! would mislead fusion's cost model, and ask for halos that nothing needs.

use stencil_dialects::prelude::*;

pub fn prune(block: Block) {
    for op in block.statements().into_iter().rev() {
        let has_effect = || op.is(OpKind::Check) || op.is(OpKind::Store) || sets_an_array(op);
        // The emitter still holds some constants, and erases the unused ones itself.
        if !op.is_used() && !op.is(Arith::Constant) && (op.is(OpKind::Column) || !has_effect()) {
            op.erase();
            continue;
        }
        match op.view() {
            View::Scan(scan) => prune_scan(scan),
            View::Apply(_) | View::If(_) if op.results().iter().any(|result| !result.is_used()) => {
                let kept = Vec::from_iter(op.results().iter().map(|result| result.is_used()));
                op.blocks().for_each(|side| keep_yielded(side, &kept));
                rebuild(op, &op.operands(), &kept).blocks().for_each(prune);
            }
            _ => op.blocks().for_each(prune),
        }
    }
}

fn sets_an_array(op: Op) -> bool {
    op.is(OpKind::Set) || op.descendants().into_iter().any(|inner| inner.is(OpKind::Set))
}

fn prune_scan(scan: ops::Scan) {
    prune(scan.body());
    let state = scan.state();
    let kept = Vec::from_iter(scan.results().iter().zip(&state).map(|(temp, old)| temp.is_used() || old.is_used()));
    if kept.iter().all(|&is_kept| is_kept) {
        return;
    }
    keep_yielded(scan.body(), &kept);
    let dropped = state.iter().zip(&kept).rev().filter(|(_, is_kept)| !**is_kept);
    dropped.for_each(|(old, _)| scan.body().erase_arg(old.number()));
    let operands = [&scan.operands()[..2], &chosen(&scan.inits(), &kept)].concat();
    prune_scan(ops::Scan(rebuild(*scan, &operands, &kept)));
}

fn chosen(values: &[Value], kept: &[bool]) -> Vec<Value> {
    values.iter().zip(kept).filter(|(_, is_kept)| **is_kept).map(|(&value, _)| value).collect()
}

fn keep_yielded(block: Block, kept: &[bool]) {
    block.terminator().expect("the block yields").set_operands(&chosen(&block.yielded(), kept));
}

/// Replaces an op by one with the same regions, which has only the results that are `kept`.
fn rebuild(op: Op, operands: &[Value], kept: &[bool]) -> Op {
    let results = chosen(&op.results(), kept);
    let types = Vec::from_iter(results.iter().map(|result| result.ty()));
    let regions = Vec::from_iter((0..op.region_count()).map(|number| op.take_region(number)));
    let attrs = Vec::from_iter(["dim", "forward"].into_iter().filter_map(|name| Some((name, op.attr(name)?))));
    let new = Builder::before(op).op_with_regions(op.kind(), operands, &types, &attrs, &regions);
    results.into_iter().zip(new.results()).for_each(|(old, new)| old.replace_uses(new));
    op.erase();
    new
}
