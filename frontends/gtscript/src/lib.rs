//! Imports GTScript, the language of `gt4py.cartesian`, into the `stencil` dialect.
//!
//! GTScript assigns to fields, in intervals of levels and in horizontal regions. The importer keeps, for each field, a
//! list of the boxes that have been assigned so far, each with the temp that holds its values. A read chooses among the
//! boxes that it can reach, and each argument is stored once, at the end.
//!
//! ```text
//! with computation(FORWARD):           %first = stencil.apply { %a[%k] }
//!     with interval(0, 1):             %rest = stencil.scan forward @K = 1 to %nk {
//!         b = a                   =>     %a[%k] + (%k < 2 ? %first[%k - 1] : %state) }
//!     with interval(1, None):          %b = stencil.apply { %k >= 1 ? %rest[%k] : %first[%k] }
//!         b = a + b[0, 0, -1]          stencil.store %b
//! ```
//!
//! This crate is internal to stencil-mlir. Its input format, in `syntax.rs`, is written by the Python package.

mod accesses;
mod choices;
mod dependences;
mod expressions;
mod faults;
mod interface;
mod loops;
mod needs;
mod numbers;
mod program;
mod prune;
mod races;
mod space;
mod statements;
mod stores;
mod syntax;
mod tree;
mod typing;
mod versions;

use stencil_frontend::{ImportError, Imported, on_large_stack};

pub use interface::{Argument, Interface, Use};

/// A stencil whose types have been resolved, and which passes the checks that GT4Py makes of any stencil.
pub struct Stencil {
    tree: tree::Stencil,
    pub interface: Interface,
}

/// The facts about a call that decide which program a stencil becomes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Form {
    /// The arguments that share memory with another, where at least one of the two is written.
    pub aliases: Vec<Alias>,
    /// The domain's size along each axis on which it is too small for the general program.
    pub sizes: [Option<i64>; 3],
}

/// Two arguments that share memory, by their numbers. `first` is the lower one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alias {
    pub first: usize,
    pub second: usize,
    /// Whether they are the same elements at the same positions. Otherwise they merely overlap.
    pub is_exact: bool,
}

impl Stencil {
    /// Reads a stencil from its JSON form.
    pub fn parse(json: &str) -> Result<Self, ImportError> {
        on_large_stack(|| {
            let source =
                serde_json::from_str(json).map_err(|reason| ImportError(format!("malformed GTIR: {reason}")))?;
            let mut tree = typing::resolve(source)?;
            let interface = Interface::of(&tree)?;
            interface::remove_unreached_regions(&mut tree);
            Ok(Self { interface, tree })
        })
    }

    pub fn name(&self) -> &str {
        &self.tree.name
    }

    /// Returns the program for calls of one form, and the least size along each axis that it accepts.
    ///
    /// The program takes the stencil's arguments, and then the three sizes of the domain.
    pub fn import(&self, form: &Form) -> Result<(Imported, [i64; 3]), ImportError> {
        let (tree, mut least) = (&self.tree, [0; 3]);
        let count = self.interface.arguments.len() + 3;
        let imported = stencil_frontend::import(&tree.name, tree.source_position(tree.position), count, |out| {
            least = program::write(tree, form, out)?;
            Ok(())
        })?;
        Ok((imported, least))
    }
}
