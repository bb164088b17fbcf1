//! Consecutive calls of a recorded step, which run with no Python between them.

use std::sync::atomic::{AtomicUsize, Ordering};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use stencil_driver::internal::is_observed;
use stencil_frontend::Input;
use stencil_mlir::Target;
use stencil_mlir::runtime::{Arg, RunOptions};
use stencil_runtime::BatchGraphs;

use super::Window;
use crate::arguments::{self, Held, blame};
use crate::error::refuse;
use crate::gt4py;
use crate::profile::is_profiling;
use crate::program::{Program, SameThread};
use crate::settings::Mode;
use crate::table::resolve_minus_one;

/// A program, the number of the operand for each of its parameters, and the source line of the call.
type Call = (Py<Program>, Vec<usize>, String);

/// Calls of programs that all have the same settings.
#[pyclass(frozen, module = "stencil_mlir._native")]
pub struct Calls {
    calls: Vec<Call>,
    operands: Vec<Operand>,
    graphs: BatchGraphs,
}

struct Operand {
    /// The numbers of the first call and of the parameter that take this operand.
    first_use: (usize, usize),
    /// For a field, its place in the array that is passed.
    window: Option<Py<Window>>,
}

#[pymethods]
impl Calls {
    /// `windows` has an entry for each operand, and the calls must first use the operands in that order.
    #[new]
    fn new(calls: Vec<Call>, windows: Vec<Option<Py<Window>>>) -> PyResult<Self> {
        let (mut operands, mut windows) = (Vec::new(), windows.into_iter());
        for (call, (program, numbers, _)) in calls.iter().enumerate() {
            let misfit = || PyValueError::new_err("the operands do not fit the calls");
            (numbers.len() == program.get().inputs.len()).then_some(()).ok_or_else(misfit)?;
            for (param, &number) in numbers.iter().enumerate() {
                if number >= operands.len() {
                    let window = windows.next().filter(|_| number == operands.len()).ok_or_else(misfit)?;
                    operands.push(Operand { first_use: (call, param), window });
                }
            }
        }
        Ok(Self { calls, operands, graphs: BatchGraphs::default() })
    }

    /// Makes the calls, given a value for each operand. Returns the number of CUDA graphs that they were queued as.
    fn run(&self, py: Python, values: Vec<Bound<PyAny>>, stream: usize) -> PyResult<usize> {
        let Some(first) = self.calls.first().map(|call| call.0.get()) else { return Ok(0) };
        let (options, held) = self.hold(py, &values, stream)?;
        let all = self.arguments(py, &held)?;
        let (all, current) = (SameThread(&all), AtomicUsize::new(0));
        let is_batch = first.mode == Mode::Compiled(Target::Gpu) && !is_observed(&first.compiled) && !is_profiling();
        let outcome = first.detached(py, &held, stream, options, |options| {
            let mut rest = all.into_inner();
            let mut each = |options: &RunOptions| {
                self.calls.iter().enumerate().try_for_each(|(number, (program, operands, _))| {
                    current.store(number, Ordering::Relaxed);
                    let args = rest.split_off(..operands.len()).unwrap_or_default();
                    program.get().execute(args, options, false).map(drop)
                })
            };
            // SAFETY: `held` keeps the arguments alive, and calls that are not observed only queue their kernels.
            if is_batch { unsafe { self.graphs.together(&options, each) } } else { each(&options).map(|()| 0) }
        });
        outcome.map_err(|error| self.locate(py, current.load(Ordering::Relaxed), error))
    }

    /// Returns the text that explains the compiler's choices for each call, given a value for each operand.
    fn explain(&self, py: Python, values: Vec<Bound<PyAny>>) -> PyResult<Vec<String>> {
        let (_, held) = self.hold(py, &values, 0)?;
        let all = self.arguments(py, &held)?;
        let mut rest = all.as_slice();
        let mut explained: Vec<(&Py<Program>, String)> = Vec::new();
        for (program, operands, _) in &self.calls {
            let args = rest.split_off(..operands.len()).unwrap_or_default();
            let earlier = explained.iter().find(|(known, _)| known.is(program)).map(|(_, text)| Ok(text.clone()));
            explained.push((program, earlier.unwrap_or_else(|| program.get().explain_arguments(args))?));
        }
        Ok(explained.into_iter().map(|(_, text)| text).collect())
    }
}

impl Calls {
    /// Checks the values of the operands. A connectivity that has changed since it was copied is copied again.
    fn hold<'py>(
        &self,
        py: Python<'py>,
        values: &[Bound<'py, PyAny>],
        stream: usize,
    ) -> PyResult<(RunOptions, Vec<Held<'py>>)> {
        if values.len() != self.operands.len() {
            return Err(PyValueError::new_err("there must be a value for each operand"));
        }
        let options = self.calls.first().map(|call| call.0.get().run_options(stream)).transpose()?.unwrap_or_default();
        let find = || self.operands.iter().zip(values).map(|(operand, value)| self.hold_one(operand, value)).collect();
        let held: PyResult<Vec<_>> = find();
        let held = held?;
        if !arguments::has_stale_table(py, &held, &options)? {
            return Ok((options, held));
        }
        let mut tables = held.iter().zip(values).filter(|(held, _)| matches!(held, Held::Table(_)));
        tables.try_for_each(|(_, table)| gt4py::forget_table(table))?;
        find().map(|held| (options, held))
    }

    fn hold_one<'py>(&self, operand: &Operand, value: &Bound<'py, PyAny>) -> PyResult<Held<'py>> {
        let (call, param) = operand.first_use;
        let program = self.calls[call].0.get();
        let held = || match (&program.inputs[param], &operand.window) {
            (Input::Scalar { element, .. }, _) => arguments::scalar(value, *element).map(Held::Scalar),
            (Input::Table { dims, .. }, _) => arguments::checked_table(value, dims).map(Held::Table),
            (Input::Field { .. }, Some(window)) => window.get().of(value.cast()?).map(Held::Field),
            (Input::Field { .. }, None) => Err(refuse("has no window")),
        };
        let name = &program.compiled.program().signature().params[param].name;
        held().map_err(|error| self.locate(value.py(), call, blame(value.py(), name, error)))
    }

    /// Returns the arguments of all calls, one call after another.
    fn arguments<'a>(&self, py: Python, held: &'a [Held]) -> PyResult<Vec<Arg<'a>>> {
        let operands = held.iter().map(Held::as_arg).collect::<PyResult<Vec<_>>>()?;
        let mut all = Vec::new();
        for (call, (program, numbers, _)) in self.calls.iter().enumerate() {
            let mut args = Vec::from_iter(numbers.iter().map(|&number| operands[number].clone()));
            resolve_minus_one(&program.get().compiled, numbers.iter().map(|&number| &held[number]), &mut args)
                .map_err(|error| self.locate(py, call, error))?;
            all.append(&mut args);
        }
        Ok(all)
    }

    /// Adds the source line of a call to its error, since a replay has no traceback that would show it.
    fn locate(&self, py: Python, call: usize, error: PyErr) -> PyErr {
        let note = format!("{}: note: in this call of the recorded step", self.calls[call].2);
        error.add_note(py, note).err().unwrap_or(error)
    }
}
