//! Marks the accesses of vector loops that should treat the caches specially.
//!
//! - A field that a kernel writes and never reads is streamed past the caches, if it turns out to be large and
//!   aligned. An ordinary store would first fetch the line that it is about to overwrite.
//! - One access per field prefetches. Kernels have more streams, in shorter runs, than the hardware follows.
//!
//! ```text
//! stencil.write %v into %out[%c, %k]   =>   stencil.write %v into %out[%c, %k] {stream}
//! ```

use stencil_dialects::prelude::*;

use crate::analysis::machine::Machine;
use crate::analysis::stage::{ALONG, PREFETCH, STREAM, VECTOR};

use crate::options::Options;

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
                    access.set_attr(STREAM, op.ctx().unit_attr());
                } else if options.prefetch > 0 && !prefetched.contains(&field) {
                    prefetched.push(field);
                    access.set_attr(PREFETCH, op.ctx().i64_attr(options.prefetch));
                }
            }
        }
    }
}
