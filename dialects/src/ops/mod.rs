//! Typed views of ops. Their getters assume verified IR.

mod attributes;
mod call;
mod column;
mod domain;
mod facts;
mod kernel;
mod kind;
mod lowered;
mod neighbor;
mod producer;
mod scf;
mod solvers;
mod statements;
mod stencil;

pub use call::Callees;
pub use domain::{Domain, Offset, Range};
pub use kernel::{Read, Stream};
pub use kind::*;
pub use lowered::Site;
pub use neighbor::Chain;
pub use producer::{Placement, Producer};
pub use solvers::Reducer;
pub use statements::Level;
pub use stencil_base::DimKind;

use crate::ir::Op;

impl Op {
    /// Reads an attribute that the op's ODS definition requires, and panics if it is missing or malformed.
    fn required<T>(self, name: &str, read: impl FnOnce(crate::ir::Attr) -> Option<T>) -> T {
        self.attr(name).and_then(read).unwrap_or_else(|| panic!("{} has no valid `{name}`", self.name()))
    }
}
