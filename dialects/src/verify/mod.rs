//! The rules of the dialects that ODS's type constraints do not cover. `docs/dialects.md` states them for users.
//!
//! Some rules hold at every level of the IR:
//!
//! - [`shape`]: each op's operands, attributes and regions agree, so that views and printers can rely on them.
//! - [`attributes`]: our attributes on upstream ops have their types, and are on the right ops.
//! - [`params`]: a program's parameters have names, and defaults that suit them.
//! - [`column`](mod@column), [`solvers`] and [`half_levels`]: the rules of columns, reductions, loops and half levels.
//!
//! Each [`Level`] adds its own rules, in one walk of the program:
//!
//! - [`program`]: which ops and types may appear where in a graph of temps. These rules also hold for stages.
//! - [`calls`]: a call's arguments suit its program, and no program calls itself.
//! - [`stages`]: producers read only loads and feed only stores, and the stages of a kernel can run together.
//! - [`loops`]: only kernels touch memory, and they come after all checks of the call's arguments.

mod attributes;
mod calls;
mod column;
mod half_levels;
mod loops;
mod params;
mod program;
mod shape;
mod solvers;
mod stages;

use mlir_sys::{MlirOperation, MlirStringRef};

pub(crate) use self::stages::stages_by_kernel;
use crate::ir::{Op, Result, called_by_mlir, text};
use crate::ops::{Level, Program};

/// MLIR calls this for each of our ops, after it has verified the ops inside.
#[unsafe(no_mangle)]
extern "C" fn stencilVerifyOp(op: MlirOperation) -> bool {
    // SAFETY: MLIR passes a live op, and does not change the IR while it is being verified.
    unsafe { called_by_mlir(op, verify) }
}

/// MLIR calls this for each attribute whose name starts with `stencil.`.
#[unsafe(no_mangle)]
extern "C" fn stencilVerifyAttribute(op: MlirOperation, name: MlirStringRef) -> bool {
    // SAFETY: MLIR passes a live op and the name of one of its attributes, and changes neither during the call.
    unsafe { called_by_mlir(op, |op| attributes::verify(op, text::valid_prefix(text::bytes(name)))) }
}

fn verify(op: Op) -> Result<()> {
    let Some(program) = Program::of(op) else { return shape::verify(op) };
    params::verify(program)?;
    program::verify_signature(program)?;
    match program.level() {
        Level::Program => program::verify(program),
        Level::Stages => program::verify(program).and_then(|()| stages_by_kernel(program).map(drop)),
        Level::Loops => loops::verify(program),
    }
}

/// Returns an error at an op or a location unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $place:expr, $($message:tt)*) => {
        if !$condition {
            return Err($place.error(format!($($message)*)));
        }
    };
}
use ensure;

/// Formats items as `(a, b)`.
fn list<T: ToString>(items: &[T]) -> String {
    format!("({})", items.iter().map(T::to_string).collect::<Vec<_>>().join(", "))
}
