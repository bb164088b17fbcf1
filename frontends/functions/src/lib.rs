//! Imports a Python function of one column into the `stencil` dialect, as a program for all columns.
//!
//! The importer runs the function symbolically. Variables become SSA values, calls are inlined, and each array argument
//! becomes an array of a `stencil.column`, which is stored if the function writes to it.
//!
//! ```text
//! def fall(q):                         %new = stencil.column (%c: @Cell) {
//!     for k in range(1, len(q)):  =>     %a = stencil.array [@K = 0 to %n] from %q
//!         q[k] += q[k - 1]               scf.for %k = 1 to %n { set (get %a[%k] + get %a[%k - 1]) into %a[%k] } }
//!                                      stencil.store %new into %q
//! ```
//!
//! `whole/` imports the same language for functions of whole fields.
//!
//! This crate is internal to stencil-mlir. Its input format, in `syntax.rs`, is written by the Python package.

mod arrays;
mod bounds;
mod branches;
mod builtins;
mod column;
mod conditions;
mod expressions;
mod importer;
mod integers;
mod loops;
mod numbers;
mod parameters;
mod pointwise;
mod statements;
mod syntax;
mod value;
mod whole;

use serde::Deserialize;
use stencil_dialects::ir::SourcePosition;
use stencil_frontend::{Element, ImportError, Imported, Input, import_using, on_large_stack};

pub use bounds::Linear;

/// What a caller must know of an imported function.
#[derive(Default)]
pub struct Summary {
    /// What each parameter takes: the inputs are numbered first, then the results, and then the tables.
    pub taken: Vec<usize>,
    /// The type and the dimensions of the field for each result.
    pub results: Vec<(Element, Vec<String>)>,
    pub returns_tuple: bool,
    /// The names of the neighbour tables.
    pub tables: Vec<String>,
    /// The expressions that are not negative in any call that the program accepts. Their variables are the lengths of
    /// the axes, followed by the integer inputs.
    pub assumptions: Vec<Linear>,
}

/// Imports a call of a function from its JSON form. `operators` are the programs of the field operators that it lists.
pub fn import(json: &str, operators: &[Imported]) -> Result<(Imported, Summary), ImportError> {
    let call = on_large_stack(|| {
        let mut reader = serde_json::Deserializer::from_str(json);
        reader.disable_recursion_limit();
        syntax::Call::deserialize(&mut reader).map_err(|reason| ImportError(format!("malformed function: {reason}")))
    })?;
    let (entry, mut summary) = (&call.functions[0], Summary::default());
    let position = SourcePosition { file: entry.file.clone(), line: entry.at[0], column: entry.at[1] };
    let imported = import_using(operators, &entry.name, Some(position), call.inputs.len(), |out, programs| {
        let written = match &call.whole {
            Some(whole) => whole::write(&call, whole, operators, programs, out),
            None => column::write(&call, out),
        };
        summary = written.map_err(|mut error| {
            error.message += &importer::callers(error.loc);
            error
        })?;
        Ok(())
    })?;
    for input in &imported.inputs {
        summary.taken.push(match input {
            Input::Scalar { path, .. } | Input::Field { path, .. } => path[0],
            Input::Table { name, .. } => {
                summary.tables.push(name.clone());
                call.inputs.len() + summary.results.len() + summary.tables.len() - 1
            }
        });
    }
    Ok((imported, summary))
}
