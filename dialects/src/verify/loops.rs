//! The rules of a program whose stages have become kernels of `scf` loops.

use super::ensure;
use crate::prelude::*;

pub fn verify(program: ops::Program) -> Result<()> {
    let mut has_begun = false;
    for op in program.statements() {
        match place_of(op) {
            Place::Setup | Place::SetupOrKernel => {
                ensure!(!has_begun, op, "`{}` must come before every kernel, loop and exchange", op.name());
            }
            Place::Host | Place::Anywhere => {}
            Place::Kernel => return Err(op.error(format!("`{}` must be inside a kernel", op.name()))),
            Place::Nowhere => return Err(misplaced(op)),
        }
        has_begun |= op.needs_workspace();
        if op.is(OpKind::Kernel) {
            op.descendants().into_iter().try_for_each(verify_in_kernel)?;
        }
    }
    super::solvers::verify_exchanges(program)
}

/// Where an op may appear in a program that has kernels.
enum Place {
    /// The op belongs among the first statements, which check the call's arguments and size its workspace.
    Setup,
    SetupOrKernel,
    /// The op is a statement that runs on the host, outside kernels.
    Host,
    Kernel,
    Anywhere,
    Nowhere,
}

fn place_of(op: Op) -> Place {
    use OpKind::*;
    match op.kind() {
        Require | Check | TableRange | Order | Halo | Lines => Place::Setup,
        Alloc => Place::SetupOrKernel,
        Bounds | Kernel | Repeat | Swap | Share | Exchange | Wait | Report | HasPairs | OutgrowsCache => Place::Host,
        FieldRead | Entry | Write | ReadPair | WritePair | Prefetch | Stride | WholeVector | VectorOrigin => {
            Place::Kernel
        }
        If | For | While | ScfYield | ScfCondition | Vector(_) | Gpu(_) => Place::Kernel,
        Arith(_) | Select | Function(_) | Math | Address | Llvm(_) => Place::Anywhere,
        Load | Store | Apply | Scan | Column | Yield | Piecewise | DomainReduce | Loop | Call => Place::Nowhere,
        Access | Shift | At | Index | Valid | Array | Get | Set | Lookup | Reduce | ReduceYield => Place::Nowhere,
        DimDecl | Program | Module | Leave | Foreign => Place::Nowhere,
    }
}

fn misplaced(op: Op) -> Error {
    op.error(format!("`{}` has no place in a program that has kernels", op.name()))
}

fn verify_in_kernel(op: Op) -> Result<()> {
    match place_of(op) {
        Place::Setup | Place::Host => return Err(op.error(format!("`{}` cannot be inside a kernel", op.name()))),
        Place::Nowhere => return Err(misplaced(op)),
        Place::SetupOrKernel | Place::Kernel | Place::Anywhere => {}
    }
    let is_in_vector_loop = || ops::For::among(op.ancestors()).any(ops::For::is_vector);
    match op.view() {
        View::For(repeat) if repeat.is_vector() => {
            ensure!(repeat.along().is_some(), op, "a vector loop must run along a dimension");
            let is_plain = repeat.inits().is_empty() && repeat.step().constant_int() == Some(1);
            ensure!(is_plain, op, "a vector loop must take steps of 1, and carry nothing");
        }
        View::For(repeat) => ensure!(repeat.lanes().is_none(), op, "only a vector loop has lanes"),
        View::WholeVector(_) => ensure!(is_in_vector_loop(), op, "`stencil.whole_vector` must be inside a vector loop"),
        View::VectorOrigin(origin) => {
            let owner = op.parent().and_then(ops::For::of).filter(|owner| owner.is_vector());
            let is_known = owner.is_some_and(|owner| !origin.index().is_defined_inside(*owner));
            ensure!(
                is_known,
                op,
                "`stencil.vector_origin` must lie directly in a vector loop, and its index outside it"
            );
        }
        View::Write(write) if write.is_streaming() => {
            let branch = op.parent().and_then(ops::If::of).filter(|branch| branch.branch(true) == Some(op.block()));
            let is_whole =
                branch.and_then(|branch| branch.condition().def()).is_some_and(|test| test.is(OpKind::WholeVector));
            ensure!(is_whole, op, "a streaming write must lie directly under a `stencil.whole_vector`");
        }
        _ => {}
    }
    Ok(())
}
