//! Lets a recording see which program a front end would call, and with what, while nothing runs.

use std::cell::RefCell;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use stencil_frontend::Input;
use stencil_mlir::runtime::Param;

use crate::arguments::{Held, blame, member};
use crate::program::Program;

thread_local! {
    /// The list that takes this thread's calls in place of running them.
    static INTERCEPTED: RefCell<Option<Py<PyList>>> = const { RefCell::new(None) };
}

/// Calls `work`, and returns the program, the arguments and the tables of each call that it would have made.
#[pyfunction]
pub fn intercept<'py>(work: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
    let calls = PyList::empty(work.py());
    let outer = INTERCEPTED.replace(Some(calls.clone().unbind()));
    let outcome = work.call0();
    INTERCEPTED.set(outer);
    outcome.map(|_| calls)
}

/// Notes a call if this thread's calls are being intercepted, and tells whether they are.
pub fn intercepts(program: &Bound<Program>, args: &Bound<PyTuple>, tables: &Bound<PyAny>) -> PyResult<bool> {
    let calls = INTERCEPTED.with_borrow(|calls| calls.as_ref().map(|calls| calls.bind(args.py()).clone()));
    calls.map_or(Ok(false), |calls| calls.append((program, args, tables)).map(|()| true))
}

/// A parameter's name, what a call passes for it, and its kind: `"input"` or `"output"` for a field, `"table"`, or the
/// type of a scalar.
type Operand<'py> = (String, Bound<'py, PyAny>, String);

/// Checks an intercepted call, and returns its operands. A field is given as its description.
#[pyfunction]
pub fn operands<'py>(
    program: &Program,
    args: &Bound<'py, PyTuple>,
    tables: &Bound<'py, PyAny>,
) -> PyResult<Vec<Operand<'py>>> {
    let operand = |input: &Input, param: &Param| match (Held::find(input, args, tables, 0)?, input) {
        (Held::Field(field), _) => Ok((field.into_any(), if param.is_written() { "output" } else { "input" }.into())),
        (_, Input::Table { name, .. }) => Ok((tables.get_item(name)?, "table".into())),
        (_, Input::Scalar { path, element } | Input::Field { path, element, .. }) => {
            Ok((member(args, path)?, element.to_string()))
        }
    };
    let params = program.inputs.iter().zip(&program.compiled.program().signature().params);
    let named = params.map(|(input, param)| {
        let (value, kind) = operand(input, param).map_err(|error| blame(args.py(), &param.name, error))?;
        Ok((param.name.clone(), value, kind))
    });
    named.collect()
}
