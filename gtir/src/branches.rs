//! Turns the `if` statements of a scan back into branches.
//!
//! Both sides of an `if` are imported into one block and joined by selects, so that they share what they have in
//! common and nesting cannot multiply the code. But authors write `if` to skip work, as microphysics does where
//! nothing falls. So what only one side needs then moves into an `scf.if`, if that is enough to pay for a branch.
//!
//! ```text
//! %a = stencil.math exp %x                      %r = scf.if %wet {
//! %r = arith.select %wet, %a, %x        =>        %a = stencil.math exp %x
//!                                                 scf.yield %a
//!                                               } else { scf.yield %x }
//! ```

use rustc_hash::FxHashSet;
use stencil_dialects::prelude::*;

/// In simple operations. One maths function is worth as much.
const WORTH_A_BRANCH: usize = 20;

pub fn restore_branches(block: Block) {
    let mut ops = block.ops();
    while let Some(&last) = ops.last() {
        let is_alike = |op: &&Op| ops::Select::of(**op).is_some() && op.operand(0) == last.operand(0);
        let count = if ops::Select::of(last).is_some() { ops.iter().rev().take_while(is_alike).count() } else { 0 };
        let selects = ops.split_off(ops.len() - count.max(1));
        let feed_each_other =
            || selects.iter().any(|select| select.result(0).users().any(|user| selects.contains(&user)));
        if count == 0 || feed_each_other() {
            continue;
        }
        let sides = [1, 2].map(|operand| needed_only_by(&selects, operand, &ops));
        if sides.iter().flatten().map(|&op| cost(op)).sum::<usize>() >= WORTH_A_BRANCH {
            let moved: FxHashSet<_> = sides.iter().flatten().collect();
            ops.retain(|op| !moved.contains(op));
            branch(&selects, &sides);
        }
    }
}

fn cost(op: Op) -> usize {
    if ops::Math::of(op).is_some() { WORTH_A_BRANCH } else { 1 }
}

/// The arithmetic among `earlier` that serves nothing but one operand of `selects`, last first.
fn needed_only_by(selects: &[Op], operand: usize, earlier: &[Op]) -> Vec<Op> {
    let (mut found, mut order) = (FxHashSet::default(), Vec::new());
    for &op in earlier.iter().rev().filter(|&&op| ops::Access::of(op).is_none() && op.result_count() == 1) {
        let serves =
            |(user, number): (Op, usize)| found.contains(&user) || (number == operand && selects.contains(&user));
        if op.result(0).uses().into_iter().all(serves) {
            found.insert(op);
            order.push(op);
        }
    }
    order
}

fn branch(selects: &[Op], sides: &[Vec<Op>; 2]) {
    let results = Builder::before(selects[0]).if_else(selects[0].operand(0), |inner, taken| {
        let side = usize::from(!taken);
        sides[side].iter().rev().for_each(|&op| inner.adopt(op));
        selects.iter().map(|select| select.operand(1 + side)).collect()
    });
    selects.iter().zip(&results).for_each(|(select, &result)| select.replace(&[result]));
    results[0].def().expect("they are the results of an `scf.if`").blocks().for_each(restore_branches);
}
