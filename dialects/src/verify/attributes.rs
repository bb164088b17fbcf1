//! Checks the attributes that `ods/Stencil.td` declares for ops of upstream dialects.

use super::ensure;
use crate::prelude::*;

/// Checks the op's attribute `name`. A name that the dialect does not declare has no effect, and is accepted.
pub fn verify(op: Op, name: &str) -> Result<()> {
    let Some(value) = op.attr(name) else { return Ok(()) };
    let count = |most: i64| (value.as_int().is_some_and(|count| (0..=most).contains(&count)), "a small count");
    let (dim, unit) = ((value.as_dim().is_some(), "a dimension"), (value == op.ctx().unit_attr(), "a unit attribute"));
    let (owner, (suits, expected)) = match name {
        "stencil.along" | "stencil.tiles" => (OpKind::For, dim),
        "stencil.vector" | "stencil.masked" | "stencil.delayed" | "stencil.transpose" => (OpKind::For, unit),
        "stencil.lanes" | "stencil.unroll" | "stencil.prefetch" | "stencil.whole" => (OpKind::For, count(64)),
        "stencil.folds" => (OpKind::For, (value.as_dims().is_some(), "a list of dimensions")),
        "stencil.bounded" => (OpKind::While, unit),
        "stencil.stored" => (OpKind::Apply, unit),
        "stencil.unaliased" => (OpKind::Program, unit),
        "stencil.ranks" => {
            let is_split = ops::Program::of(op).is_some_and(|program| program.split_dims().is_some());
            (OpKind::Program, (is_split, "a list of dimensions under `points` or `blocks`"))
        }
        "stencil.kernels" => (LlvmOp::Func.into(), (op.listed_kernels().is_some(), "a list of pairs of strings")),
        _ => return Ok(()),
    };
    ensure!(op.is(owner), op, "`{name}` belongs on `{}`", owner.name().unwrap_or_default());
    ensure!(suits, op, "`{name}` must be {expected}, not {value}");
    // Later passes trust these attributes without proof, so they are refused on a loop that a user wrote.
    let is_trusted = op.is_loop() && name != "stencil.folds";
    let is_user_loop = || ops::Kernel::around(op).is_none() && ops::Program::around(op).is_some();
    ensure!(!(is_trusted && is_user_loop()), op, "`{name}` is set by passes, on loops in kernels");
    Ok(())
}
