//! Runs the iterations of each loop that is marked `vector` in the lanes of vectors.
//!
//! ```text
//! scf.for %k = %lo to %hi {                scf.for %k = round_down(%lo) to %hi step 8 {
//!   %x = llvm.load %row[%k]          =>      %mask = %lo <= %k + [0, ..., 7] < %hi
//!   ...                                      %x = llvm.intr.masked.load %row[%k], %mask : vector<8xf64>
//! } {vector}                                 ...
//! ```
//!
//! The iterations are independent by construction, so there is nothing to prove. Where masks are free the loop has
//! one masked body, which halves compile time and keeps vectors aligned. Elsewhere whole vectors come first, then
//! a masked tail.

use stencil_dialects::prelude::*;

use super::lanes::{Lanes, Unsupported};
use crate::analysis::stage::VECTOR;
use crate::llvm::LowLevel;
use crate::options::Options;

pub fn vectorize(module: Op, options: &Options) {
    let loops: Vec<_> = ops::For::among(module.descendants()).filter(|op| op.attr(VECTOR).is_some()).collect();
    for op in loops {
        op.remove_attr(VECTOR);
        let lanes = options.vector_bits / widest_element(op);
        if lanes < 2 {
            continue;
        }
        let staging = Builder::before(*op).new_block(&[]);
        match emit_loops(staging, op, lanes, options.masks) {
            Ok(()) => {
                staging.block().ops().into_iter().for_each(|new| new.move_before(*op));
                op.erase();
            }
            Err(Unsupported(loc)) if options.explain => {
                loc.remark("its length varies, so the loop around it stays scalar")
            }
            Err(_) => {}
        }
        staging.block().discard();
    }
}

/// In bits, and at least 32: narrower data is rare, and more lanes would only spill its indices.
fn widest_element(op: ops::For) -> usize {
    let values = op
        .descendants()
        .into_iter()
        .filter(|op| op.name() == "llvm.load" || op.name().ends_with('f'))
        .flat_map(Op::results);
    let stored = op.descendants().into_iter().filter(|op| op.name() == "llvm.store").map(|store| store.operand(0));
    values.chain(stored).map(|value| value.ty().bits() as usize).fold(32, usize::max)
}

fn emit_loops(builder: Builder, op: ops::For, lanes: usize, masks: bool) -> Result<(), Unsupported> {
    let (start, stop, width) = (op.start(), op.stop(), lanes as i64);
    let is_whole = |bound: Value| bound.constant_int().is_some_and(|bound| bound % width == 0);
    let mut outcome = Ok(());
    let mut emit = |first: Value, end: Value, cut_start: bool, cut_stop: bool| {
        let new = builder.for_loop([first, end, builder.index(width)], &[], |inner, counter, _| {
            let mask =
                inner.all([(cut_start, start, false), (cut_stop, stop, true)].into_iter().filter(|cut| cut.0).map(
                    |(_, bound, below)| {
                        let lanes_below = Lanes::below(inner, inner.subi(bound, counter), lanes);
                        if below { lanes_below } else { inner.not(lanes_below) }
                    },
                ));
            outcome = outcome.and(Lanes::new(lanes, op.counter(), counter).block(inner, op.body(), mask));
            Vec::new()
        });
        op.discardable_attrs().into_iter().for_each(|(name, attr)| new.set_attr(name, attr));
    };
    if masks {
        emit(builder.round_down(start, width), stop, !is_whole(start), !is_whole(stop));
    } else {
        let middle = builder.addi(start, builder.round_down(builder.subi(stop, start), width));
        emit(start, middle, false, false);
        if !(is_whole(start) && is_whole(stop)) {
            emit(middle, stop, false, true);
        }
    }
    outcome
}
