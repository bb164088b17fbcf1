//! The frame of an import: it sets up a module and a program for a front end to fill, and returns them as bytecode.

use stencil_dialects::ir::{Context, SourcePosition};
use stencil_dialects::prelude::*;

use crate::symbols::Symbols;
use crate::{Element, Emitter};

/// The stack size of the importing thread, in bytes. Front ends recurse through their source, which can nest as deep as
/// it has assignments. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 256 << 20;

/// An imported program, and where a call finds the values of its parameters.
#[derive(Clone, Debug)]
pub struct Imported {
    /// A module with one `stencil.program`. It is not verified here, because reading bytecode verifies it.
    pub bytecode: Vec<u8>,
    /// The number of positional arguments in a call of the source program.
    pub argument_count: usize,
    /// The input for each parameter of the `stencil.program`. An argument that is never used has no parameter.
    pub inputs: Vec<Input>,
}

/// Where a call holds the value of a parameter, and what type that value must have.
///
/// A call has positional arguments, which may be nested tuples, and tables by name. A `path` is the number of an
/// argument, followed by an index for each level of tuples. `dims` are the names of dimensions in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Scalar {
        path: Vec<usize>,
        element: Element,
    },
    Field {
        path: Vec<usize>,
        element: Element,
        dims: Vec<String>,
    },
    /// A neighbour table. `dims` are its source, local and target dimensions.
    Table {
        name: String,
        dims: Vec<String>,
    },
}

/// The reason why a program cannot be imported. The text starts with the position in the source, if that is known.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(pub String);

/// A parameter of the `stencil.program` that is being written.
pub(crate) struct Param {
    pub name: String,
    pub input: Input,
}

/// Imports the program `name`, which is defined at `position` and takes `argument_count` arguments.
///
/// `write` adds the parameters and the statements. It runs on a thread of its own, with a large stack.
pub fn import(
    name: &str,
    position: Option<SourcePosition>,
    argument_count: usize,
    write: impl FnOnce(&mut Emitter) -> Result<()> + Send,
) -> Result<Imported, ImportError> {
    import_using(&[], name, position, argument_count, |out, _| write(out))
}

/// Like [`import()`], but `write` also gets the programs of `others`, from which it may copy ops.
pub fn import_using(
    others: &[Imported],
    name: &str,
    position: Option<SourcePosition>,
    argument_count: usize,
    write: impl FnOnce(&mut Emitter, &[ops::Program]) -> Result<()> + Send,
) -> Result<Imported, ImportError> {
    on_large_stack(|| {
        let context = Context::new();
        let modules = others.iter().map(|other| context.parse(&other.bytecode, name)).collect::<Result<Vec<_>, _>>();
        let modules = modules.map_err(|errors| ImportError(errors.into_iter().map(|error| error.message).collect()))?;
        let others = Vec::from_iter(modules.iter().flat_map(|module| ops::Program::all_in(module.op())));
        let ctx = context.ctx();
        let loc = position.map_or(ctx.unknown_loc(), |at| ctx.file_loc(&at.file, at.line, at.column));
        let module = context.new_module(loc);
        let program = Builder::at_end(module.body(), loc).program(name, &[]);
        let mut out = Emitter::new(program);
        write(&mut out, &others)
            .map_err(|error| ImportError(format!("{}error: {}", error.loc.message_prefix(), error.message)))?;
        let inputs = keep_used(program, out.finish());
        Ok(Imported { bytecode: module.to_bytecode(), argument_count, inputs })
    })
}

/// Runs `work` on a thread whose stack has room for a recursion through any source program.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, ImportError> + Send) -> Result<T, ImportError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|reason| ImportError(format!("cannot start a thread to import the program: {reason}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Drops the parameters that nothing uses, gives the others distinct names, and returns their inputs.
fn keep_used(program: ops::Program, mut params: Vec<Param>) -> Vec<Input> {
    for number in (0..params.len()).rev().filter(|&number| !program.body().arg(number).is_used()) {
        program.body().erase_arg(number);
        params.remove(number);
    }
    let (ctx, mut names) = (program.ctx(), Symbols::default());
    let dicts = params.iter().map(|param| ctx.dict_attr(&[("name", ctx.string_attr(&names.fresh(&param.name)))]));
    program.set_attr("params", ctx.array_attr(&dicts.collect::<Vec<_>>()));
    params.into_iter().map(|param| param.input).collect()
}
