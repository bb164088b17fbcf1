//! Runs the iterations of each loop that is marked `vector` in the lanes of vectors.
//!
//! ```text
//! scf.for %k = %lo to %hi {                scf.for %k = round_down(%lo) to %hi step 8 {
//!   %x = llvm.load %row[%k]          =>      %mask = %lo <= %k + [0, ..., 7] < %hi
//!   ...                                      %x = llvm.intr.masked.load %row[%k], %mask : vector<8xf64>
//! } {vector = 8}                             ...
//! ```
//!
//! The iterations are independent by construction, so there is nothing to prove. Vectors start at multiples of
//! their length, and so are aligned if rows are. A loop of whole vectors needs no mask.

use stencil_dialects::prelude::*;

use super::lanes::{Lanes, Unsupported};
use crate::analysis::stage::{VECTOR, WHOLE};
use crate::llvm::LowLevel;
use crate::options::Options;

pub fn vectorize(module: Op, options: &Options) {
    let marked = |op: ops::For| Some((op, op.attr(VECTOR)?.as_int().filter(|lanes| (2..=64).contains(lanes))?));
    for (op, lanes) in ops::For::among(module.descendants()).filter_map(marked).collect::<Vec<_>>() {
        op.remove_attr(VECTOR);
        let staging = Builder::before(*op).new_block(&[]);
        match emit_loop(staging, op, lanes) {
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

fn emit_loop(builder: Builder, op: ops::For, lanes: i64) -> Result<(), Unsupported> {
    let is_ragged =
        |bound: Value| op.attr(WHOLE).is_none() && bound.constant_int().is_none_or(|bound| bound % lanes != 0);
    let [start, stop] = [op.start(), op.stop()].map(|bound| is_ragged(bound).then_some(bound));
    // Rounding an empty range down could give it a vector with no active lane.
    let round = |start| builder.select(builder.less(start, op.stop()), builder.round_down(start, lanes), op.stop());
    let mut outcome = Ok(());
    let new = builder.for_loop(
        [start.map_or(op.start(), round), op.stop(), builder.index(lanes)],
        &[],
        |inner, counter, _| {
            let below = |bound: Value| Lanes::below(inner, inner.subi(bound, counter), lanes as usize);
            let mask = inner.all(start.map(|start| inner.not(below(start))).into_iter().chain(stop.map(below)));
            // Otherwise strength reduction gives each row a pointer of its own to advance, and they spill.
            outcome = Lanes::new(lanes as usize, op.counter(), inner.opaque(counter)).block(inner, op.body(), mask);
            Vec::new()
        },
    );
    op.discardable_attrs().into_iter().for_each(|(name, attr)| new.set_attr(name, attr));
    outcome
}
