//! Turns a program's global positions into a rank's own.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use super::exchanges::Segment;
use super::{Part, Ranks};

pub fn localize(program: ops::Program, ranks: &Ranks, segments: &FxHashMap<Op, Segment>) {
    let (ops, top) = (program.descendants(), Builder::at_start(program.body(), program.loc()));
    let zero = top.index(0);
    for &part in &ranks.parts {
        let numbers = top.load(part.numbers);
        let along = |domain: &Domain, start, stop| -> Domain {
            domain
                .iter()
                .map(|&range| if range.dim == part.dim { Range { start, stop, ..range } } else { range })
                .collect()
        };
        for op in ops.iter().copied().filter(|&op| dims_of(op).contains(&part.dim)) {
            let b = Builder::before(op);
            match op.view() {
                View::Bounds(_) => {
                    op.results().into_iter().zip([zero, part.size]).for_each(|(end, to)| end.replace_uses(to))
                }
                View::Index(index) => op.result(0).replace_uses(Part::number(b, numbers, index.position())),
                View::Alloc(alloc) => op.set_operands(&along(&alloc.domain(), zero, part.end).bounds()),
                View::Store(store) => {
                    let (start, stop) = match segments.get(&op) {
                        Some(Segment::Interior) => (zero, part.interior),
                        Some(Segment::Rim) => (part.interior, part.owned),
                        None => (zero, part.owned),
                    };
                    let operands = [masked(store, part, numbers), store.field()];
                    op.set_operands(&[&operands[..], &along(&store.domain(), start, stop).bounds()].concat());
                }
                _ => {}
            }
        }
    }
}

/// The dimensions along which an op names positions.
fn dims_of(op: Op) -> Vec<Dim> {
    match op.view() {
        View::Bounds(bounds) => vec![bounds.dim()],
        View::Index(index) => Vec::from_iter(index.position().ty().as_position()),
        View::Alloc(alloc) => alloc.domain().dims(),
        View::Store(store) => store.domain().dims(),
        _ => Vec::new(),
    }
}

/// What a store leaves at each point: its temp within its global range, and elsewhere what was there.
fn masked(store: ops::Store, part: Part, numbers: Value) -> Value {
    let (b, dims) = (Builder::before(*store), store.field().ty().dims());
    let range = store.domain().along(part.dim).expect("the store has the dimension");
    part.check_covers(b, range);
    let old = store.field().def().is_none().then(|| b.load(store.field()));
    let body = b.new_point_block(&dims, &[]);
    let point = body.block().args();
    let position = point[dims.iter().position(|&dim| dim == part.dim).expect("the field has the dimension")];
    let is_stored = body.within(Part::number(body, numbers, position), range.start, range.stop);
    let values = body.if_else(is_stored, |side, taken| {
        let temp = if taken { Some(store.temp()) } else { old };
        vec![temp.map_or_else(|| side.zero(store.temp().ty().element()), |temp| side.access(temp, &point))]
    });
    b.apply(body, &values).result(0)
}
