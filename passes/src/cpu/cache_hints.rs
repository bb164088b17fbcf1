//! Marks the accesses of vector loops that should treat the caches specially.
//!
//! - A large field that a kernel writes and never reads is streamed past the caches. An ordinary store would
//!   first fetch the line that it is about to overwrite.
//! - One access per field prefetches. Kernels have more streams, in shorter runs, than the hardware follows.
//!
//! ```text
//! stencil.write %v into %out[%c, %k]   =>   scf.if %is_large { stencil.write ... {stream} } else { stencil.write ... }
//! ```

use stencil_dialects::prelude::*;

use crate::analysis::loops::full_range;
use crate::analysis::machine::Machine;
use crate::analysis::stage::{ALONG, PREFETCH, STREAM, VECTOR};
use crate::llvm::LowLevel;
use crate::options::Options;

/// A smaller field may still be in the last-level cache when it is next read.
const LARGE_BYTES: f64 = 8e6;

pub fn add_cache_hints(program: ops::Program, options: &Options) {
    let machine = Machine::new(program, options);
    for kernel in ops::Kernel::among(program.body().ops()) {
        let inside = kernel.descendants();
        let read: Vec<_> = ops::Read::among(inside.iter().copied()).map(ops::Read::memory).collect();
        for op in ops::For::among(inside).filter(|op| op.attr(VECTOR).is_some()) {
            let along = op.attr(ALONG).and_then(Attr::as_dim);
            let is_bulk = |field: Value| {
                !field.is_defined_inside(*kernel) && machine.is_bulk(field) && machine.unit_dim(field) == along
            };
            let mut prefetched = Vec::new();
            for access in op.descendants() {
                let field = match access.view() {
                    View::Read(read) => read.memory(),
                    View::Write(write) => write.field(),
                    _ => continue,
                };
                if !is_bulk(field) {
                    continue;
                }
                if options.stream && !read.iter().any(|&other| machine.may_share_memory(other, field)) {
                    stream(ops::Write(access), kernel);
                } else if options.prefetch > 0 && !prefetched.contains(&field) {
                    prefetched.push(field);
                    access.set_attr(PREFETCH, op.ctx().i64_attr(options.prefetch));
                }
            }
        }
    }
}

fn stream(write: ops::Write, kernel: ops::Kernel) {
    let (host, f64) = (Builder::before(*kernel), write.ctx().f64());
    let ranges = ops::For::among(write.ancestors()).filter(|op| op.attr(ALONG).is_some()).map(|op| full_range(op).0);
    let untiled: Vec<_> = ranges.filter(|range| kernel.domain().along(range.dim).is_none()).collect();
    let lengths: Vec<_> =
        kernel.domain().iter().chain(&untiled).map(|range| host.length(range.start, range.stop)).collect();
    let least = LARGE_BYTES / write.value().ty().bytes() as f64;
    let is_large = match lengths.iter().map(|length| Some(length.constant_int()? as f64)).product::<Option<f64>>() {
        Some(points) => host.bool(points >= least),
        None => {
            let factors = lengths.iter().map(|&length| host.cast("arith.sitofp", host.widen(length), f64));
            host.cmpf(
                FloatPredicate::Oge,
                factors.fold(host.float(f64, 1.0), |a, b| host.mulf(a, b)),
                host.float(f64, least),
            )
        }
    };
    Builder::before(*write).if_else(is_large, |side, taken| {
        let copy = side.copy(*write, &mut Mapping::default());
        if taken {
            copy.set_attr(STREAM, copy.ctx().unit_attr());
        }
        Vec::new()
    });
    write.erase();
}
