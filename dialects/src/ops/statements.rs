//! A program as a sequence of statements, and the level of the IR that they are at.

use super::attributes::optional_attrs;
use super::*;
use crate::ir::{Attr, Block, Dim, Result};

/// How far a program has been lowered. Each level has a verifier of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// The program is a graph of temps, as users write it.
    Program,
    /// Every producer is a stage.
    Stages,
    /// The program is kernels of `scf` loops, with reads and writes.
    Loops,
}

impl Program {
    /// Returns the ops at the top level and in each `stencil.repeat`, in the order in which they first run. A repeat
    /// comes before the ops in it, and its `stencil.swap` after them.
    pub fn statements(self) -> Vec<Op> {
        fn collect(block: Block, statements: &mut Vec<Op>) {
            for op in block.ops() {
                statements.push(op);
                Repeat::of(op).into_iter().for_each(|repeat| collect(repeat.body(), statements));
            }
        }
        let mut statements = Vec::new();
        collect(self.body(), &mut statements);
        statements
    }

    /// Returns the statements from `first` on.
    pub fn statements_from(self, first: Op) -> Vec<Op> {
        self.statements().into_iter().skip_while(|&op| op != first).collect()
    }

    pub fn level(self) -> Level {
        let level = |op: Op| match Producer::of(op) {
            Some(producer) => producer.kernel().map(|_| Level::Stages),
            None => op.is(OpKind::Kernel).then_some(Level::Loops),
        };
        self.statements().into_iter().find_map(level).unwrap_or(Level::Program)
    }

    /// Returns the stages of each kernel, after checking that the program follows the rules of [`Level::Stages`].
    pub fn stages_by_kernel(self) -> Result<Vec<Vec<Producer>>> {
        crate::verify::stages_by_kernel(self)
    }

    /// Returns the kernels of a program at [`Level::Loops`].
    pub fn kernels(self) -> impl Iterator<Item = Kernel> {
        Kernel::among(self.statements())
    }

    /// Returns a buffer number that is greater than those of all the program's temporaries.
    pub fn next_buffer(self) -> i64 {
        Alloc::among(self.statements()).map(|alloc| alloc.buffer() + 1).max().unwrap_or(0)
    }

    /// Whether the program refuses a call in which a field that it writes shares memory with another.
    pub fn is_unaliased(self) -> bool {
        self.attr("stencil.unaliased").is_some()
    }

    pub fn set_unaliased(self) {
        self.set_attr("stencil.unaliased", self.ctx().unit_attr());
    }

    /// Returns the dimensions that are split between MPI ranks, and whether they are those of a mesh. Returns `None`
    /// unless this is the program of one rank.
    pub fn split_dims(self) -> Option<(Vec<Dim>, bool)> {
        let ranks = self.attr("stencil.ranks")?;
        let points = ranks.get("points");
        Some((points.or(ranks.get("blocks"))?.as_dims()?, points.is_some()))
    }

    pub fn set_split_dims(self, dims: &[Dim], is_mesh: bool) {
        let entry = (if is_mesh { "points" } else { "blocks" }, self.ctx().dims_attr(dims));
        self.set_attr("stencil.ranks", self.ctx().dict_attr(&[entry]));
    }
}

impl Alloc {
    optional_attrs! {
        /// The number of the only kernel that uses the temporary.
        kernel, set_kernel: i64 = "kernel";
        /// The size along each dimension of a temporary inside a kernel, where 0 means the length of its range.
        extents, set_extents: Vec<i64> = "extents";
    }
}

impl Op {
    /// Whether the host acts at this op between kernels: at either end of a `stencil.repeat`, for an exchange, or for a
    /// report. No stage moves past a barrier.
    pub fn is_barrier(self) -> bool {
        use OpKind::*;
        matches!(self.kind(), Repeat | Swap | Share | Exchange | Wait | Report)
    }

    /// Whether this statement needs the call's workspace, and so must follow all ops that check the arguments or
    /// determine the workspace's size.
    pub fn needs_workspace(self) -> bool {
        use OpKind::*;
        matches!(self.kind(), Kernel | Address | HasPairs | OutgrowsCache) || self.is_barrier()
    }

    /// Whether this op lies directly in a program or in a `stencil.repeat`.
    pub fn is_statement(self) -> bool {
        self.parent().is_some_and(|parent| matches!(parent.kind(), OpKind::Program | OpKind::Repeat))
    }

    /// Returns the symbol and the description of each kernel that this `llvm.func` launches, if it is a host function.
    pub fn listed_kernels(self) -> Option<Vec<[String; 2]>> {
        let entry = |entry: Attr| match entry.as_array()?[..] {
            [symbol, description] => Some([symbol.as_string()?, description.as_string()?]),
            _ => None,
        };
        self.attr("stencil.kernels")?.as_array()?.into_iter().map(entry).collect()
    }

    /// Marks this `llvm.func` as the host function that launches these kernels, each given by its symbol and
    /// description.
    pub fn set_listed_kernels(self, kernels: &[[String; 2]]) {
        let ctx = self.ctx();
        let entry = |entry: &[String; 2]| ctx.array_attr(&entry.each_ref().map(|text| ctx.string_attr(text)));
        self.set_attr("stencil.kernels", ctx.array_attr(&Vec::from_iter(kernels.iter().map(entry))));
    }
}
