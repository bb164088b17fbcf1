//! Writes outputs with streaming (non-temporal) stores in kernels whose data does not fit in the caches. That saves
//! reading each cache line before it is written.
//!
//! Such stores pay off only for whole cache lines, so they write the middle of a contiguous row, and ordinary stores
//! write its ends. If a call's data fits in the caches, the middle is empty.
//!
//! ```text
//! scf.for %k {                                 %lo, %length = the whole lines of %out[%c, ...] that the loop writes
//!   stencil.write %x into %out[%c, %k]   =>    scf.for %k {
//! }                                              scf.if stencil.whole_vector (%k - %lo) below %length {
//!                                                  stencil.write streaming ... } else { stencil.write ... }
//! ```
//!
//! Fortran's and NumPy's large arrays start 16 bytes into a cache line, and each unpadded column starts somewhere else.
//! So the first vector of each loop starts where a cache line of its first output does. A kernel whose rows run across
//! columns also gets a *phase*: the index along its rows at which such a line starts. Its tiles and buffers are aligned
//! to that index.

use rustc_hash::FxHashSet;
use stencil_dialects::ops::Stream;
use stencil_dialects::prelude::*;

use crate::analysis::columns::own_loops_around;
use crate::analysis::comparison::enclosing_conditions;
use crate::analysis::facts::ProgramFacts;
use crate::analysis::loops::vector_loops;
use crate::analysis::sum::Sum;
use crate::options::Options;
use crate::rewrite::cuts::Reach;
use crate::rewrite::low_level::LowLevel;
use crate::rewrite::symbolic::Symbolic;
use crate::target::budgets;
use crate::target::cpu::{LINE_BYTES, MOST_DELAYED_STREAMS};

pub fn stream(program: ops::Program, options: &Options) {
    let facts = ProgramFacts::new(program, options);
    for kernel in program.kernels().filter(|_| facts.machine.vector_bits() > 0) {
        let when = kernel.stream().or(options.stream).unwrap_or(Stream::Auto);
        if when != Stream::Never {
            Streamer { kernel, facts: &facts, when }.stream_outputs();
        }
    }
}

struct Streamer<'a> {
    kernel: ops::Kernel,
    facts: &'a ProgramFacts<'a>,
    when: Stream,
}

/// A write that covers a contiguous row, in a vector loop.
struct Row {
    write: ops::Write,
    /// The number of the field's contiguous axis.
    axis: usize,
    /// The iterations in which the write runs.
    reach: Reach,
}

impl Streamer<'_> {
    fn stream_outputs(&self) {
        let read: FxHashSet<_> = ops::Read::among(self.kernel.descendants()).map(ops::Read::memory).collect();
        // A field that the kernel also reads is in the cache anyway, so streaming would save nothing.
        let is_unread = |field| !read.iter().any(|&one| self.facts.may_share_memory(one, field));
        let mut outgrows_cache = None;
        for op in vector_loops(*self.kernel).into_iter().filter(|op| !op.is_transpose()) {
            let (rows, is_delayed) = self.rows(op, is_unread);
            let Some(first) = rows.first() else { continue };
            op.set_delayed(is_delayed);
            let is_large = *outgrows_cache.get_or_insert_with(|| {
                let is_large = self.outgrows_cache();
                self.set_phase(first, is_large);
                is_large
            });
            let origin = start_at_a_line(op, &rows, is_large);
            rows.iter().for_each(|row| split(op, row, origin, is_large));
        }
    }

    /// Returns the rows that a loop streams, and whether their stores are to be delayed.
    fn rows(&self, op: ops::For, is_unread: impl Fn(Value) -> bool) -> (Vec<Row>, bool) {
        let mut symbolic = Symbolic::new(Builder::before(*op));
        let writes = Vec::from_iter(ops::Write::among(op.descendants()));
        let mut outputs = writes.clone();
        outputs.retain(|write| is_unread(write.field()) && self.is_in_memory(write.field()));
        let is_delayed = outputs.len() <= MOST_DELAYED_STREAMS && self.reads_behind(op);
        // A delayed write could overtake another one to the same element.
        let is_alone = |write: ops::Write| {
            writes.iter().all(|&other| other == write || !self.facts.may_share_memory(other.field(), write.field()))
        };
        outputs.retain(|&write| !is_delayed || is_alone(write));
        let rows = outputs.into_iter().filter_map(|write| self.row(op, write, &mut symbolic));
        (rows.take(budgets::STREAMED_ROWS).collect(), is_delayed)
    }

    /// Whether a loop reads a field behind its counter, at positions where the previous vector has written its outputs.
    fn reads_behind(&self, op: ops::For) -> bool {
        let is_behind = |index: Value| Sum::from(index).minus(op.counter().into()).is_some_and(|offset| offset < 0);
        let mut reads = ops::Read::among(op.descendants()).filter(|read| self.is_in_memory(read.memory()));
        reads.any(|read| read.indices().into_iter().any(is_behind))
    }

    /// Sets the kernel's phase from an output whose rows run across columns.
    fn set_phase(&self, row: &Row, is_large: Value) {
        let (field, builder) = (row.write.field(), Builder::before(*self.kernel));
        let dim = field.ty().dims()[row.axis];
        // Plans and patches number their tiles from zero, so they cannot have a phase.
        let is_plain = |op: ops::For| {
            op.tiles_along() != Some(dim) && (op.along() != Some(dim) || op.is_vector()) && !op.is_transpose()
        };
        let is_last = self.kernel.domain().last().is_some_and(|range| range.dim == dim);
        if self.facts.kind(dim) == DimKind::Horizontal
            && is_last
            && ops::For::among(self.kernel.descendants()).all(is_plain)
        {
            let index = next_line(builder, field, &vec![builder.index(0); field.ty().dims().len()]);
            self.kernel.set_phase(builder.select(is_large, index, builder.index(0)));
        }
    }

    /// Whether a value is a field with both columns and levels, other than one of the kernel's buffers.
    fn is_in_memory(&self, value: Value) -> bool {
        value.ty().is_field() && self.facts.is_large(value) && !value.is_defined_inside(*self.kernel)
    }

    /// Emits, ahead of the kernel, the run-time test of whether to use streaming stores.
    fn outgrows_cache(&self) -> Value {
        let builder = Builder::before(*self.kernel);
        if self.when == Stream::Always {
            return builder.bool(true);
        }
        let (mut seen, mut total) = (FxHashSet::default(), builder.index(0));
        let operands = self.kernel.descendants().into_iter().flat_map(Op::operands);
        for field in operands.filter(|&field| self.is_in_memory(field) && seen.insert(field)) {
            let allocated = field.def().and_then(ops::Alloc::of).map(ops::Alloc::domain).unwrap_or_default();
            let touched = |dim| {
                let range = self.kernel.domain().along(dim).or(allocated.along(dim));
                range.unwrap_or_else(|| builder.bounds(field, dim))
            };
            let lengths =
                field.ty().dims().into_iter().map(touched).map(|range| builder.length(range.start, range.stop));
            let bytes =
                lengths.fold(builder.index(field.ty().element().bytes()), |bytes, length| builder.muli(bytes, length));
            total = builder.addi(total, bytes);
        }
        builder.outgrows_cache(total)
    }

    /// Returns the row that `write` covers in the loop `op`, or `None` if the write cannot be a streaming store.
    fn row(&self, op: ops::For, write: ops::Write, symbolic: &mut Symbolic) -> Option<Row> {
        let field = Some(write.field()).filter(|field| field.ty().element().bytes() >= 4)?;
        let dim = op.along().filter(|&dim| self.facts.unit_dim(field) == Some(dim))?;
        // The rows of blocks are mostly too short to hold whole lines, and their vectors must start where a block does.
        (!self.facts.blocked_dims().contains(&dim)).then_some(())?;
        let axis = field.ty().dims().into_iter().position(|own| own == dim)?;
        let stays = |(number, index): (usize, Value)| {
            if number == axis { index == op.counter() } else { !index.is_defined_inside(*op) }
        };
        write.indices().into_iter().enumerate().all(stays).then_some(())?;
        // Inside a loop that the program itself contains, some lanes may be inactive.
        own_loops_around(*write).next().is_none().then_some(())?;
        let mut conditions = enclosing_conditions(write.block());
        let reach =
            conditions.try_fold(Reach::of_body(op), |reach, (test, taken)| reach.narrow(op, test, taken, symbolic))?;
        Some(Row { write, axis, reach })
    }
}

impl Row {
    /// Returns the indices of the row's element at `index`.
    fn at(&self, index: Value) -> Vec<Value> {
        let mut indices = self.write.indices();
        indices[self.axis] = index;
        indices
    }

    /// Returns the number of the row's elements in a cache line.
    fn line(&self) -> i64 {
        LINE_BYTES / self.write.value().ty().bytes()
    }
}

/// Starts a loop's vectors where the cache lines of its first row start, if `is_large` holds. Returns the index at
/// which the first vector starts.
fn start_at_a_line(op: ops::For, rows: &[Row], is_large: Value) -> Value {
    let (row, line) = (&rows[0], rows.iter().map(Row::line).fold(1, i64::max));
    let (before, zero) = (Builder::before(*op), Builder::before(*op).index(0));
    let phase = before.select(is_large, next_line(before, row.write.field(), &row.at(zero)), zero);
    let first = before.round_down_from(Some(phase), op.start(), line);
    Builder::at_start(op.body(), op.loc()).vector_origin(first);
    first
}

/// Replaces a row's write by a streaming one for its whole lines, and an ordinary one for the rest. The loop's vectors
/// count from `origin`. If the row's cache lines do not, all its writes are ordinary.
fn split(op: ops::For, row: &Row, origin: Value, is_large: Value) {
    let (before, Row { write, reach, .. }, line) = (Builder::before(*op), row, row.line());
    let is_aligned = before.cmpi(IntPredicate::Eq, next_line(before, write.field(), &row.at(origin)), before.index(0));
    let start = before.round_down_from(Some(origin), before.addi(reach.start, before.index(line - 1)), line);
    let length = before.length(start, before.round_down_from(Some(origin), reach.stop, line));
    let length = before.select(before.andi(is_large, is_aligned), length, before.index(0));

    let builder = Builder::before(**write);
    builder.if_else(builder.whole_vector(builder.subi(op.counter(), start), length), |side, streams| {
        side.write(write.value(), write.field(), &write.indices()).set_streaming(streams);
        Vec::new()
    });
    write.erase();
}

/// Emits the distance, in elements, from an element of a field to the next start of a cache line, which may be 0.
fn next_line(builder: Builder, field: Value, indices: &[Value]) -> Value {
    let address = builder.cast(LlvmOp::PtrToInt, builder.address(field, indices), builder.ctx().int(64));
    let gap = builder.andi(builder.subi(builder.i64(0), address), builder.i64(LINE_BYTES - 1));
    builder.resize(builder.divui(gap, builder.i64(field.ty().element().bytes())), builder.ctx().index())
}
