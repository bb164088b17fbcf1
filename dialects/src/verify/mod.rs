//! The rules of the dialects that ODS's type constraints do not cover.

use mlir_sys::MlirOperation;

use crate::ir::{Op, Result, guard};
use crate::ops::View;

/// Called by MLIR for each of our ops, after the ops inside it.
#[unsafe(no_mangle)]
extern "C" fn stencilVerifyOp(op: MlirOperation) -> bool {
    let op = Op(op);
    guard(op.loc(), || verify(op))
}

fn verify(op: Op) -> Result<()> {
    match op.view() {
        View::DimDecl(dim) if dim.kind().is_none() => {
            Err(op.error("a dimension is `horizontal`, `vertical`, `local` or `data`"))
        }
        _ => Ok(()),
    }
}
