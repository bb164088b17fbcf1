//! The C interface to neighbour tables.

use std::ffi::c_int;

use stencil_runtime::{Axis, DType, FieldView, Memory, Table};

use crate::field::Field;
use crate::status::{Failure, Result, guard};

/// The entry for an index and a block that name no point. No field has this position, so a call that reads it is
/// refused.
const NO_POINT: i64 = i32::MIN as i64;

/// Stores the table that `make` returns in `out`, or null if it fails. `first` is the number of the first position.
fn create(out: Option<&mut *mut Table>, first: c_int, make: impl FnOnce() -> Result<Table>) -> c_int {
    guard(|| {
        let out = out.ok_or_else(|| Failure::of_argument("table", "is null"))?;
        *out = std::ptr::null_mut();
        if !matches!(first, 0 | 1) {
            return Err(Failure::of_argument("first", format!("must be 0 or 1, not {first}")));
        }
        *out = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

/// Checks that the argument `name` holds integers, and has an axis that starts at 0 for each of `axes`.
fn integers<'a>(name: &str, view: std::result::Result<FieldView<'a>, String>, axes: &[&str]) -> Result<FieldView<'a>> {
    let view = view.map_err(|problem| Failure::of_argument(name, problem))?;
    let problem = if view.axes().len() != axes.len() {
        format!("must have {} dimensions ({})", axes.len(), axes.join(", "))
    } else if view.dtype().is_float() || view.dtype() == DType::Bool {
        format!("must hold integers, not {}", view.dtype())
    } else if view.axes().iter().any(|axis| axis.start != 0) {
        format!("must start at {} 0", axes.join(" 0 and "))
    } else {
        return Ok(view);
    };
    Err(Failure::of_argument(name, problem))
}

fn integer_at(view: &FieldView, position: &[i64]) -> i64 {
    view.get(position).and_then(|entry| entry.to_i64()).unwrap_or(i64::MIN)
}

/// Tells whether an array is one block of an array of `(nproma, nblks, slots)` that has several.
fn is_one_of_several_blocks(view: &FieldView) -> bool {
    let [rows, block, slots] = view.axes() else { return false };
    let is_apart = |nproma: i64| nproma > 0 && slots.stride > nproma && slots.stride % nproma == 0;
    block.extent() == 1 && rows.stride == 1 && slots.extent() > 1 && is_apart(rows.extent() as i64)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_table_create(table: Option<&mut *mut Table>, entries: Field, first: c_int) -> c_int {
    create(table, first, || {
        let axes = ["row", "slot"];
        // SAFETY: `stencil_mlir.h` requires entries in host memory, and the views only read them.
        let (given, view) =
            unsafe { (entries.host_view(), entries.view("", &axes.map(String::from), Memory::Host, false)) };
        if given.as_ref().is_ok_and(is_one_of_several_blocks) {
            let problem =
                "is one block of several, whose neighbours may lie in the others; pass all of `idx` and `blk`";
            return Err(Failure::of_argument("entries", problem));
        }
        let view = integers("entries", view, &axes)?;
        let [rows, slots] = [0, 1].map(|axis| view.axes()[axis].extent() as usize);
        Ok(Table::from_fn(rows, slots, |row, slot| {
            let entry = integer_at(&view, &[row as i64, slot as i64]);
            if entry == i64::from(Table::SKIP) { entry } else { entry.saturating_sub(first.into()) }
        })?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_table_create_blocked(
    table: Option<&mut *mut Table>,
    idx: Field,
    blk: Field,
    rows: i64,
    first: c_int,
) -> c_int {
    create(table, first, || {
        let axes = ["nproma", "nblks", "slot"];
        // SAFETY: `stencil_mlir.h` requires both arrays in host memory.
        let (idx, blk) =
            unsafe { (integers("idx", idx.host_view(), &axes)?, integers("blk", blk.host_view(), &axes)?) };
        let [shape, other] = [&idx, &blk].map(|view| Vec::from_iter(view.axes().iter().map(Axis::extent)));
        if shape != other {
            return Err(Failure::of_argument("blk", format!("has the shape {other:?}, but `idx` has {shape:?}")));
        }
        let (nproma, nblks, first) = (idx.axes()[0].end, shape[1], i64::from(first));
        if rows < 0 || rows > 0 && (nproma <= 0 || (rows as u64).div_ceil(nproma as u64) != nblks) {
            let problem = format!("is {rows}, which does not end in the last of {nblks} blocks of {nproma}");
            return Err(Failure::of_argument("rows", problem));
        }
        Ok(Table::from_fn(rows as usize, shape[2] as usize, |row, slot| {
            let position = [row as i64 % nproma, row as i64 / nproma, slot as i64];
            let [index, block] = [&idx, &blk].map(|view| integer_at(view, &position).saturating_sub(first));
            if (-1 - first..0).contains(&index) {
                return Table::SKIP.into();
            }
            let point = block.saturating_mul(nproma).saturating_add(index);
            let is_a_point = (0..nproma).contains(&index) && (0..=i32::MAX.into()).contains(&point);
            if is_a_point { point } else { NO_POINT }
        })?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn stencil_table_free(table: Option<Box<Table>>) {
    guard(|| {
        drop(table);
        Ok(())
    });
}
