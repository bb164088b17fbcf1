//! Takes out of a column what need not run in one: arrays that it only reads, and loops whose turns are independent.
//!
//! ```text
//! stencil.column (%c) { scf.for %k = 0 to %n { set f(get %a[%c, %k]) into %a[%c, %k] } }
//!     =>   stencil.apply (%c, %k) { f(%a[%c, %k]) }
//! ```
//!
//! An apply can run in vectors along whichever dimension is contiguous. A loop becomes one if the whole function
//! consists of such loops, or if it fills a table that is the same in every column, which is then computed once.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;
use stencil_frontend::erase_unused;

use crate::arrays::along;
use crate::importer::split_constant;

/// Makes a column of `body`, and returns the temp for each of the numbers and arrays in `yielded`.
pub fn finish_column(top: Builder, body: Builder, yielded: &[Value]) -> Vec<Value> {
    let (block, arrays) = (body.block(), Vec::from_iter(ops::Array::among(body.block().ops())));
    // A terminator keeps track of the yielded values while ops are replaced.
    let end = body.op(OpKind::Yield, yielded, &[], &[]);
    let mut contents = Contents(arrays.iter().filter_map(|array| Some((array.result(0), array.initial()?))).collect());
    let work =
        Vec::from_iter(block.ops().into_iter().filter(|&op| within(op).any(|op| op.is_loop() || op.is(OpKind::Set))));
    let is_all_pointwise = work.iter().all(|&op| Pointwise::of(op).is_some());
    for op in work {
        if let Some(pointwise) = Pointwise::of(op) {
            pointwise.extract(top, &mut contents, is_all_pointwise);
        }
    }
    let is_set = |array: Value| array.users().any(|user| user.is(OpKind::Set));
    for array in arrays.iter().map(|array| array.result(0)).filter(|&array| !is_set(array)) {
        ops::Get::among(array.users()).for_each(|get| contents.replace(get));
    }

    let yielded = end.operands();
    let is_done = |value: Value| value.ty().is_field() && !is_set(value);
    let done = Vec::from_iter(yielded.iter().map(|&value| is_done(value).then(|| contents.0[&value])));
    let remaining = Vec::from_iter(yielded.into_iter().filter(|&value| !is_done(value)));
    end.erase();
    erase_unused(block, &remaining);
    let mut results = Vec::new().into_iter();
    if remaining.is_empty() {
        block.discard();
    } else {
        results = top.column(body, &remaining).results().into_iter();
    }
    done.into_iter().filter_map(|temp| temp.or_else(|| results.next())).collect()
}

/// Returns an op and all ops in it.
fn within(op: Op) -> impl Iterator<Item = Op> {
    [op].into_iter().chain(op.descendants())
}

/// The temp that each array holds until the column sets an element. An array without one holds zeros.
struct Contents(FxHashMap<Value, Value>);

impl Contents {
    fn read(&self, builder: Builder, array: Value, positions: &[Value]) -> Value {
        match self.0.get(&array) {
            Some(&temp) => builder.access(temp, &along(temp, positions)),
            None => builder.zero(array.ty().element()),
        }
    }

    fn replace(&self, get: ops::Get) {
        get.replace(&[self.read(Builder::before(*get), get.array(), &get.positions())]);
    }
}

/// A loop over the whole of some arrays, which touches only their elements at its counter.
struct Pointwise {
    op: ops::For,
    arrays: Vec<Value>,
    dim: Dim,
}

impl Pointwise {
    fn of(op: Op) -> Option<Self> {
        let op = ops::For::of(op)?;
        let counts_from_zero = op.start().constant_int() == Some(0) && op.step().constant_int() == Some(1);
        let (mut arrays, mut dims) = (Vec::new(), FxHashSet::default());
        for set in ops::Set::among(op.descendants()) {
            let [range] = ops::Array::of(set.array().def()?)?.ranges()[..] else { return None };
            let mut between = set.ancestors().skip(1).take_while(|&outer| outer != *op);
            if range.stop != op.stop() || between.any(Op::is_loop) {
                return None;
            }
            dims.insert(range.dim);
            arrays.extend((!arrays.contains(&set.array())).then_some(set.array()));
        }
        let is_elsewhere = |position: Value| {
            position.def().and_then(ops::At::of).is_some_and(|at| at.index() != Offset::Dynamic(op.counter()))
        };
        let mut uses = arrays.iter().flat_map(|array| array.users()).filter(|&user| op.contains(user));
        let is_independent = op.result_count() == 0 && !uses.any(|user| user.operands().into_iter().any(is_elsewhere));
        let [dim] = Vec::from_iter(dims)[..] else { return None };
        (counts_from_zero && is_independent).then_some(Self { op, arrays, dim })
    }

    /// Returns the ops of the column's body that the loop needs, in order.
    fn inputs(&self) -> Vec<Op> {
        let (column, mut needed, mut unvisited) = (self.op.block(), FxHashSet::default(), vec![*self.op]);
        while let Some(op) = unvisited.pop() {
            let definitions = within(op).flat_map(Op::operands).filter_map(Value::def);
            let inputs = definitions.filter(|op| op.block() == column && !op.is(OpKind::Array));
            unvisited.extend(inputs.filter(|&op| needed.insert(op)));
        }
        column.ops().into_iter().filter(|op| needed.contains(op)).collect()
    }

    /// Replaces the loop by an apply. Unless `may_differ`, it does so only if all columns would compute the same.
    fn extract(&self, top: Builder, contents: &mut Contents, may_differ: bool) {
        let (op, inputs, top) = (self.op, self.inputs(), top.with_loc(self.op.loc()));
        if !may_differ {
            let is_set_elsewhere = |array: Value| ops::Set::among(array.users()).any(|set| !op.contains(*set));
            let gets = ops::Get::among(inputs.iter().chain([&*op]).flat_map(|&op| within(op)));
            if inputs.iter().flat_map(|&op| within(op)).any(|op| op.is_loop() || op.is(OpKind::Set))
                || gets.map(ops::Get::array).chain(self.arrays.iter().copied()).any(is_set_elsewhere)
            {
                return;
            }
        }
        let (body, mut mapping) = (top.new_point_block(&self.arrays[0].ty().dims(), &[]), Mapping::default());
        let (point, column) = (body.block().args(), op.block().args());
        let own =
            |ty: Type| point.iter().copied().find(|position| position.ty() == ty).expect("an array has that dimension");
        column.iter().for_each(|&position| mapping.set(position, own(position.ty())));
        inputs.into_iter().for_each(|input| _ = body.copy(input, &mut mapping));
        let earlier_reads = Vec::from_iter(ops::Get::among(body.block().descendants()));

        let level = own(self.dim.position_type());
        let (counter, mut values) =
            (body.index_of(level), Vec::from_iter(self.arrays.iter().map(|&array| contents.read(body, array, &point))));
        body.inline(op.body(), &[counter], &mut mapping);
        earlier_reads.into_iter().for_each(|get| contents.replace(get));
        self.forward(body.block(), &mut values, contents);
        for at in ops::At::among(body.block().descendants()) {
            self.follow_level(at, counter, level);
        }
        erase_unused(body.block(), &values);
        let is_shared = point.iter().all(|&position| position == level || !position.is_used());
        if !is_shared && !may_differ {
            return body.block().discard();
        }
        point.iter().rev().filter(|&&position| is_shared && position != level).for_each(|position| {
            body.block().erase_arg(position.number());
        });

        let is_earlier = |get: &ops::Get| get.ancestor_in(op.block()).is_some_and(|outer| outer.is_before(*op));
        for (&array, temp) in self.arrays.iter().zip(top.apply(body, &values).results()) {
            ops::Get::among(array.users()).filter(is_earlier).for_each(|get| contents.replace(get));
            contents.0.insert(array, temp);
        }
        op.erase();
    }

    /// Replaces the reads and writes of arrays in a copy of the loop's body. `values` are the loop's arrays' elements.
    fn forward(&self, block: Block, values: &mut [Value], contents: &Contents) {
        let number = |array| self.arrays.iter().position(|&known| known == array);
        for op in block.ops() {
            match op.view() {
                View::Get(get) => match number(get.array()) {
                    Some(number) => get.replace(&[values[number]]),
                    None => contents.replace(get),
                },
                View::Set(set) => {
                    values[number(set.array()).expect("the loop's arrays are those that it sets")] = set.value();
                    set.erase();
                }
                View::If(mut branch) => {
                    let [then, otherwise] = [true, false].map(|taken| {
                        let mut values = values.to_vec();
                        branch.branch(taken).into_iter().for_each(|side| self.forward(side, &mut values, contents));
                        values
                    });
                    let differing = Vec::from_iter((0..values.len()).filter(|&at| then[at] != otherwise[at]));
                    let first = branch.result_count();
                    differing.iter().for_each(|&at| branch = branch.with_result([then[at], otherwise[at]]));
                    values.copy_from_slice(&then);
                    (first..).zip(differing).for_each(|(result, at)| values[at] = branch.result(result));
                }
                _ => op.blocks().for_each(|inner| self.forward(inner, values, contents)),
            }
        }
    }

    /// Replaces a position at a fixed distance from the counter by a shift, if that is valid at every level.
    fn follow_level(&self, at: ops::At, counter: Value, level: Value) {
        let (Offset::Dynamic(index), Some(range)) = (at.index(), at.range()) else { return };
        let ((base, distance), (end, room)) = (split_constant(index), split_constant(range.stop));
        let (last, excess) = split_constant(self.op.stop());
        if base == counter && end == last && (0..=room - excess).contains(&distance) {
            let shift = || Builder::before(*at).shift(level, Offset::Literal(distance), range.dim);
            at.replace(&[if distance == 0 && range.dim == self.dim { level } else { shift() }]);
        }
    }
}
