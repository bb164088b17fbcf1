//! Gives each table the type that its contents allow, so that a table without skip values costs no tests.
//!
//! ```text
//! %c2e: !neighbor.table<@Cell x @C2E -> @Edge, 3, skip> {skips = false}
//!     =>  %c2e: !neighbor.table<@Cell x @C2E -> @Edge, 3> {skips = false}
//! ```
//!
//! The other [facts](ParamFacts) stay attributes, for the passes that use them.

use stencil_dialects::prelude::*;

use crate::ParamFacts;

pub fn specialize(program: ops::Program) {
    for (param, facts) in program.params().into_iter().zip(ParamFacts::of(program)) {
        if let Some(table) = param.ty().as_table() {
            param.set_type(TableType { skip: facts.has_skips, ..table }.ty());
        }
    }
}
