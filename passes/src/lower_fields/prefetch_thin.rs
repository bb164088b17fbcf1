//! Has a loop that takes only a level or two of each column, such as the surface, fetch those of later columns.
//!
//! Where levels are contiguous, each value then lies in a line of its own, and a turn is far shorter than the wait for one.
//!
//! ```text
//! scf.for %c {                              scf.for %c {
//!   stencil.read %a[%c, %k]          =>       prefetch %a[%c + 8, %k]; stencil.read %a[%c, %k]
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use super::future::Future;
use super::storage::Storage;
use crate::analysis::loops::full_range;
use crate::analysis::machine::Machine;
use crate::analysis::stage::{ALONG, THIN_LEVELS, VECTOR};
use crate::analysis::symbolic::extent;
use crate::llvm::LowLevel;

const COLUMNS_AHEAD: i64 = 8;

pub fn prefetch_thin(
    kernel: ops::Kernel,
    storages: &FxHashMap<Value, Storage>,
    machine: &Machine,
    columns: Option<i64>,
) {
    let kind = |op: ops::For| op.attr(ALONG).and_then(Attr::as_dim).map(|dim| machine.kind(dim));
    let is_thin = |op: ops::For| {
        kind(op) == Some(DimKind::Vertical) && extent(full_range(op).0).is_some_and(|levels| levels <= THIN_LEVELS)
    };
    let walks_thin_columns = |&op: &ops::For| {
        kind(op) == Some(DimKind::Horizontal)
            && op.attr(VECTOR).is_none()
            && ops::For::among(op.descendants()).all(is_thin)
    };
    let columns = columns.unwrap_or(COLUMNS_AHEAD);
    if columns == 0 || machine.is_gpu() {
        return;
    }
    for op in ops::For::among(kernel.descendants()).filter(walks_thin_columns) {
        let (mut future, mut done, mut wanted) = (None, FxHashSet::default(), Vec::new());
        for access in op.descendants() {
            let (field, indices) = match access.view() {
                View::Read(read) => (read.memory(), read.indices()),
                View::Write(write) => (write.field(), write.indices()),
                _ => continue,
            };
            let storage = &storages[&field];
            let is_level = |axis: usize| {
                storage.strides[axis].is_none() && machine.kind(field.ty().dims()[axis]) == DimKind::Vertical
            };
            if field.is_defined_inside(*kernel) || !machine.is_bulk(field) || !(0..indices.len()).any(is_level) {
                continue;
            }
            // This column's level stands for the later one's, which may depend on data.
            let future = future.get_or_insert_with(|| Future::new(op, kernel, columns));
            let later = |(axis, &index): (usize, &Value)| if is_level(axis) { Some(index) } else { future.of(index) };
            let Some(later) = indices.iter().enumerate().map(later).collect::<Option<Vec<_>>>() else { continue };
            if later != indices && done.insert((field, later.clone())) {
                wanted.push((Builder::before(access), storage, later));
            }
        }
        // Only now, as the future copies branches, and would take their prefetches for the present's.
        wanted.into_iter().for_each(|(builder, storage, later)| builder.prefetch(storage.address(builder, &later)));
    }
}
