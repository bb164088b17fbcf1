//! Emits the runtime calls that return plans: the index lists that give a kernel on a mesh the order of its tiles,
//! the contents of their halos, and the neighbours to prefetch.

use stencil_dialects::prelude::*;

use super::Host;
use super::storage::Storage;
use crate::rewrite::low_level::LowLevel;

impl Host<'_> {
    /// Emits the runtime call for a plan, and records where its lists lie. Ignores other ops.
    pub(super) fn plan(&mut self, op: Op) {
        let (builder, word) = (Builder::before(op), op.ctx().int(64));
        let words = |count: usize| builder.alloca(word, builder.i64(count as i64));
        let handle = |memory: Value| self.storages[&memory].handle.expect("it is a table or a plan");
        let encode = |chains: &[ops::Chain]| {
            let mut steps = Vec::new();
            for chain in chains {
                steps.push(builder.i64(chain.len() as i64));
                for &(memory, slot) in chain {
                    // The slot -1 tells the runtime that this is another halo's list of neighbours.
                    steps.extend([handle(memory), builder.i64(memory.ty().as_table().map_or(-1, |_| slot))]);
                }
            }
            let array = words(steps.len());
            steps
                .into_iter()
                .enumerate()
                .for_each(|(number, step)| _ = builder.store_to(builder.word(array, number), step));
            [builder.i64(chains.len() as i64), array]
        };
        let (answer, own_handle) = match op.view() {
            View::Order(order) => {
                let (rows, answer) = (order.rows(), words(2));
                let [tile, cluster] = [order.tile(), order.cluster()].map(|number| builder.i64(number));
                let arguments = [self.launch, handle(order.table()), rows.start, rows.stop, tile, cluster, answer];
                builder.call_runtime(self.module, "order", &arguments, None);
                (answer, Some(builder.load_from(builder.word(answer, 1), word)))
            }
            View::Halo(halo) => {
                let ([count, steps], [start, stop]) = (encode(&halo.chains()), halo.within());
                let [patch, capacity] = [halo.patch(), halo.capacity()].map(|one| builder.i64(one));
                let answer = words(op.result_count());
                let arguments = [self.launch, handle(halo.order()), patch, capacity, start, stop, count, steps, answer];
                builder.call_runtime(self.module, "halo", &arguments, None);
                (answer, Some(builder.load_from(answer, word)))
            }
            View::Lines(lines) => {
                let ([count, steps], [start, stop], answer) = (encode(&lines.chains()), lines.rows(), words(1));
                let arguments = [self.launch, start, stop, builder.i64(lines.block_rows()), count, steps, answer];
                builder.call_runtime(self.module, "lines", &arguments, None);
                (answer, None)
            }
            _ => return,
        };
        for (number, list) in op.results().into_iter().enumerate() {
            let origin = builder.load_from(builder.word(answer, number), op.ctx().pointer(0));
            let (element, strides, bounds) = (list.ty().element(), vec![None], Domain::default());
            self.storages.insert(
                list,
                Storage { origin, element, strides, bounds, handle: own_handle, is_narrow: false, blocked: None },
            );
        }
    }
}
