//! Makes each vector loop prefetch the rows that it will need a few iterations of the enclosing loop later. A row is
//! the contiguous part of a field that one run of the vector loop covers.
//!
//! A row is a few cache lines long, and a table can put the next one anywhere, so the hardware cannot predict it.
//!
//! ```text
//! scf.for %c {                                    %n' = neighbor.entry %table[min(%c + 2, %last), 0]
//!   %n = neighbor.entry %table[%c, 0]       =>    ...
//!   scf.for %k { stencil.read %a[%n, %k]          scf.for %k { prefetch %a[%n', %k]; stencil.read %a[%n, %k]
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use crate::analysis::facts::ProgramFacts;
use crate::analysis::loops::{vector_loops, written_by};
use crate::analysis::sum::Sum;
use crate::analysis::varying::varying_with;
use crate::cpu::lookahead::Lookahead;
use crate::options::Options;
use crate::target::cpu::prefetch;
use crate::target::prices;

pub fn prefetch_rows(program: ops::Program, options: &Options) {
    let facts = ProgramFacts::new(program, options);
    program.kernels().for_each(|kernel| prefetch_in(kernel, &facts, kernel.prefetch().or(options.prefetch)));
}

/// Adds the prefetches of one kernel. `columns` is the prefetch distance that the user has asked for, if any.
fn prefetch_in(kernel: ops::Kernel, facts: &ProgramFacts, columns: Option<i64>) {
    if columns.map_or_else(|| is_predictable(kernel, facts), |columns| columns == 0) {
        return;
    }
    let (mut lookaheads, written) = (FxHashMap::default(), written_by(*kernel));
    for op in vector_loops(*kernel) {
        let Some((outer, dim)) =
            ops::For::among(op.ancestors().skip(1)).find_map(|outer| Some((outer, outer.loop_dim()?)))
        else {
            continue;
        };
        let distance = match columns {
            // A horizontal row is as long as several columns, so one iteration ahead is far enough.
            _ if facts.kind(dim) != DimKind::Horizontal => 1,
            Some(columns) => columns,
            None if rows_in(op, facts) > prefetch::MOST_ROWS_AHEAD => 1,
            None => prefetch::COLUMNS_AHEAD,
        };
        let lookahead = lookaheads.entry(outer).or_insert_with(|| {
            let mut lookahead = Lookahead::new(outer, kernel, distance);
            prefetch_coefficients(&mut lookahead);
            lookahead
        });
        for row in rows_ahead(op, outer, facts) {
            let is_written = written.iter().any(|&one| facts.is_same_view(one, row.field));
            if let Some(prefetch) = row.prefetch(lookahead) {
                prefetch.set_exclusive(is_written);
            }
        }
        if facts.kind(dim) == DimKind::Vertical {
            prefetch_computed_levels(op, outer, dim, facts);
        }
    }
}

/// Prefetches for the reads in the vector loop `op` whose level comes from data, as in a vertical remap. Such a level
/// usually moves on by one with each iteration of `outer`, which runs along `levels`.
fn prefetch_computed_levels(op: ops::For, outer: ops::For, levels: Dim, facts: &ProgramFacts) {
    let (varying, mut done) = (varying_with(op.counter()), Vec::<(Value, Op)>::new());
    let is_backward = |user: Op| user.is(Arith::SubI) && user.operand(1) == outer.counter();
    let step = if outer.counter().users().any(is_backward) { -1 } else { 1 };
    for row in accesses(op.body()).into_iter().filter_map(|access| Row::of(access, op, facts)) {
        let Row { field, mut indices, unit, place } = row;
        let axis = field.ty().dims().into_iter().position(|dim| dim == levels);
        let Some(axis) = axis.filter(|&axis| axis != unit && varying.contains(&indices[axis])) else { continue };
        // The prefetch needs no test of its level, so it goes ahead of the branch that has one.
        let test =
            place.parent().filter(|test| *test != *op && !indices.iter().any(|one| one.is_defined_inside(*test)));
        let place = test.unwrap_or(place);
        if !done.iter().any(|&(other, earlier)| other == field && place.ancestor_in(earlier.block()).is_some()) {
            let builder = Builder::before(place);
            indices[axis] = builder.addi(indices[axis], builder.index(step * prefetch::COMPUTED_LEVELS_AHEAD));
            builder.prefetch(field, &indices);
            done.push((field, place));
        }
    }
}

/// Counts the distinct rows that a vector loop reads of arguments that have both columns and levels.
fn rows_in(op: ops::For, facts: &ProgramFacts) -> usize {
    let is_large = |read: &ops::Read| read.memory().def().is_none() && facts.is_large(read.memory());
    let row = |read: ops::Read| Vec::from_iter(read.operands().into_iter().filter(|one| !one.is_defined_inside(*op)));
    ops::Read::among(op.descendants()).filter(is_large).map(row).collect::<FxHashSet<_>>().len()
}

/// Whether a kernel only passes through a few fields in address order, with little arithmetic. The hardware's
/// prefetcher then does better unaided.
fn is_predictable(kernel: ops::Kernel, facts: &ProgramFacts) -> bool {
    let ops = kernel.descendants();
    let read = ops::Read::among(ops.iter().copied()).map(ops::Read::memory);
    let memories: FxHashSet<_> = read.chain(ops::Write::among(ops.iter().copied()).map(ops::Write::field)).collect();
    facts.is_vertical_contiguous()
        && prices::of_float_ops(&ops) <= prefetch::WORK_PER_STREAM * memories.len() as f64
        && kernel.domain().iter().count() == 1
        && memories.len() <= prefetch::STREAMS_FOLLOWED
        && memories.iter().all(|memory| memory.ty().is_field() && memory.def().is_none())
}

/// Prefetches for the reads of coefficients that were hoisted out of the vector loop, once per field and neighbour.
fn prefetch_coefficients(lookahead: &mut Lookahead) {
    let mut done = Vec::new();
    // From one tile to the next, even a column's own coefficients may lie anywhere.
    let jumps = ops::For::among(lookahead.op.ancestors()).any(|outer| outer.tiles_along().is_some());
    let reads = ops::Read::among(lookahead.op.body().ops());
    for read in reads.filter(|read| read.memory().ty().is_field() && read.memory().def().is_none()) {
        let indices = read.indices();
        let is_unpredictable =
            |index: &&Value| (jumps || index.def().is_some()) && index.is_defined_inside(*lookahead.op);
        let Some(&neighbor) = indices.iter().find(is_unpredictable) else { continue };
        if !done.contains(&(read.memory(), neighbor))
            && let Some(later) = indices.iter().map(|&index| lookahead.of(index)).collect::<Option<Vec<_>>>()
        {
            done.push((read.memory(), neighbor));
            Builder::before(*read).prefetch(read.memory(), &later);
        }
    }
}

/// A row that a vector loop reads or writes.
struct Row {
    field: Value,
    /// The indices of the row's first access.
    indices: Vec<Value>,
    /// The number of the field's contiguous axis.
    unit: usize,
    /// The op ahead of which the prefetch goes. It runs whenever one of the row's accesses does.
    place: Op,
}

/// Returns the rows of the vector loop `op` that a later iteration of `outer` is the first to touch.
fn rows_ahead(op: ops::For, outer: ops::For, facts: &ProgramFacts) -> Vec<Row> {
    let mut rows = Vec::<Row>::new();
    for new in accesses(op.body()).into_iter().filter_map(|access| Row::of(access, op, facts)) {
        let Some((row, lead)) = rows.iter_mut().find_map(|row| new.lead_over(row, outer).map(|lead| (row, lead)))
        else {
            rows.push(new);
            continue;
        };
        let holds_both = |place: &Op| new.place.ancestor_in(place.block()).is_some();
        row.place = row.place.ancestors().find(holds_both).expect("the vector loop holds both");
        // A position that is computed inside a branch may not be known at the new place.
        let unit =
            if row.indices[row.unit].is_defined_inside(row.place) { op.counter() } else { row.indices[row.unit] };
        if lead > 0 {
            row.indices = new.indices;
        }
        row.indices[row.unit] = unit;
    }
    rows
}

/// Returns the reads and the ordinary writes in a block and its branches, but not in its loops.
fn accesses(block: Block) -> Vec<Op> {
    let within = |op: Op| match op.view() {
        View::If(branch) => branch.blocks().flat_map(accesses).collect(),
        View::FieldRead(_) => vec![op],
        View::Write(write) if !write.is_streaming() => vec![op],
        _ => Vec::new(),
    };
    block.ops().into_iter().flat_map(within).collect()
}

impl Row {
    /// Returns the row of a read or a write in the vector loop `op`, or `None` if it is not worth prefetching.
    fn of(access: Op, op: ops::For, facts: &ProgramFacts) -> Option<Self> {
        let (field, mut indices) = match ops::Write::of(access) {
            Some(write) => (write.field(), write.indices()),
            None => ops::Read::of(access).map(|read| (read.memory(), read.indices()))?,
        };
        let is_in_a_tile = field.def().is_some_and(|alloc| ops::Kernel::around(alloc).is_some());
        let unit = facts.unit_axis(field).filter(|_| facts.is_large(field) && !is_in_a_tile)?;
        if Sum::from(indices[unit]).base != Some(op.counter()) {
            // Whichever level is read, it lies in the column that the loop passes through.
            (facts.kind(field.ty().dims()[unit]) == DimKind::Vertical && facts.is_vertical_contiguous())
                .then_some(())?;
            indices[unit] = op.counter();
        }
        Some(Self { field, indices, unit, place: access })
    }

    /// Returns how many iterations of `outer` later `other` will be this row, or `None` if it never will.
    fn lead_over(&self, other: &Row, outer: ops::For) -> Option<i64> {
        let lead = |axis: usize| {
            let own = Sum::from(self.indices[axis]);
            own.minus(other.indices[axis].into()).filter(|&lead| lead == 0 || own.base == Some(outer.counter()))
        };
        // The ordinary write beside a streaming one keeps its own prefetch, since the streamed lines must not be fetched.
        let is_beside_a_stream = |row: &Row| {
            let test = row.place.parent().and_then(ops::If::of).and_then(|branch| branch.condition().def());
            test.is_some_and(|test| test.is(OpKind::WholeVector))
        };
        (self.field == other.field && !is_beside_a_stream(self) && !is_beside_a_stream(other)).then_some(())?;
        (0..self.indices.len()).filter(|&axis| axis != self.unit).map(lead).sum()
    }

    /// Emits the prefetch of the later row, unless that is unknown or the same.
    fn prefetch(&self, lookahead: &mut Lookahead) -> Option<ops::Prefetch> {
        let later = |(axis, &index): (usize, &Value)| if axis == self.unit { Some(index) } else { lookahead.of(index) };
        let later: Vec<_> = self.indices.iter().enumerate().map(later).collect::<Option<_>>()?;
        (later != self.indices).then(|| Builder::before(self.place).prefetch(self.field, &later))
    }
}
