//! Finds the value of each of a program's parameters among the arguments and tables of a Python call.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use stencil_frontend::{Element, Input};
use stencil_mlir::runtime::{Arg, RunOptions, Scalar};
use stencil_runtime::Watch;

use crate::error::{ArgumentError, raise, refuse};
use crate::field::{Field, check_dims, dtype};
use crate::gt4py;
use crate::streams::OwnerStream;
use crate::table::Table;

/// One argument of a call, which keeps its memory alive.
#[derive(Clone)]
pub enum Held<'py> {
    Scalar(Scalar),
    Field(Bound<'py, Field>),
    Table(Bound<'py, Table>),
}

impl<'py> Held<'py> {
    /// Finds and checks the argument for one parameter, in a call on `stream`.
    pub fn find(
        input: &Input,
        args: &Bound<'py, PyTuple>,
        tables: &Bound<'py, PyAny>,
        stream: usize,
    ) -> PyResult<Self> {
        Ok(match input {
            Input::Scalar { path, element } => Self::Scalar(scalar(&member(args, path)?, *element)?),
            Input::Field { path, element, dims } => {
                let field = member(args, path)?;
                let field = field.cast::<Field>().cloned().or_else(|_| gt4py::describe_field(&field, stream))?;
                field.get().check(*element, dims)?;
                Self::Field(field)
            }
            Input::Table { name, dims } => Self::Table(table(tables, name, dims)?),
        })
    }

    pub fn owner_stream(&self) -> OwnerStream {
        if let Self::Field(field) = self { field.get().owner_stream } else { OwnerStream::None }
    }

    pub fn as_arg(&self) -> PyResult<Arg<'_>> {
        Ok(match self {
            Self::Scalar(scalar) => Arg::Scalar(*scalar),
            // SAFETY: the view borrows `self`, which holds the field.
            Self::Field(field) => Arg::Field(unsafe { field.get().view(field.py()) }?),
            Self::Table(table) => Arg::Table(&table.get().table),
        })
    }
}

/// Returns whether the array of any table among a call's arguments has been written since the table copied it.
pub fn has_stale_table(py: Python, held: &[Held], options: &RunOptions) -> PyResult<bool> {
    let mut watched = SmallVec::<[_; 8]>::new();
    for one in held {
        let Held::Table(table) = one else { continue };
        // An array that no longer fits its description has changed too.
        let Ok(found) = table.get().watched(py) else { return Ok(true) };
        watched.extend(found);
    }
    Ok(!watched.is_empty() && Watch::any_changed(&watched, options).map_err(raise)?)
}

/// Makes the next call copy the table for `input` again. Any other kind of input is ignored.
pub fn forget_table(input: &Input, tables: &Bound<PyAny>) -> PyResult<()> {
    if let Input::Table { name, .. } = input {
        gt4py::forget_table(&tables.get_item(name)?)?;
    }
    Ok(())
}

/// Returns the table `name` among a call's tables, after checking that it has the dimensions `dims`.
pub fn table<'py>(tables: &Bound<'py, PyAny>, name: &str, dims: &[String]) -> PyResult<Bound<'py, Table>> {
    checked_table(&tables.get_item(name).map_err(|_| gt4py::missing_table())?, dims)
}

/// Returns the copy of a table or a connectivity, after checking that it has the dimensions `dims`.
pub fn checked_table<'py>(table: &Bound<'py, PyAny>, dims: &[String]) -> PyResult<Bound<'py, Table>> {
    let table = table_of(table)?;
    table.get().dims.iter().try_for_each(|found| check_dims(dims, found))?;
    Ok(table)
}

pub fn table_of<'py>(table: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Table>> {
    table.cast::<Table>().cloned().or_else(|_| gt4py::describe_table(table))
}

/// Adds the parameter's name to an error from reading its argument.
#[cold]
pub fn blame(py: Python, name: &str, error: PyErr) -> PyErr {
    if error.is_instance_of::<ArgumentError>(py) {
        return refuse(format!("argument `{name}` {}", error.value(py)));
    }
    if !error.is_instance_of::<PyException>(py) {
        return error;
    }
    let named = refuse(format!("argument `{name}` cannot be read: {error}"));
    named.set_cause(py, Some(error));
    named
}

pub fn member<'py>(args: &Bound<'py, PyTuple>, path: &[usize]) -> PyResult<Bound<'py, PyAny>> {
    path.iter().try_fold(args.clone().into_any(), |tuple, &index| {
        let member = tuple.cast::<PyTuple>().ok().and_then(|tuple| tuple.get_item(index).ok());
        member.ok_or_else(|| refuse("is missing from its tuple"))
    })
}

pub fn scalar(value: &Bound<PyAny>, element: Element) -> PyResult<Scalar> {
    let bits = match element {
        Element::Bool => value.extract::<bool>().map(u64::from),
        Element::Int8 => value.extract::<i8>().map(|number| number as u64),
        Element::Int16 => value.extract::<i16>().map(|number| number as u64),
        Element::Int32 => value.extract::<i32>().map(|number| number as u64),
        Element::Int64 => value.extract::<i64>().map(|number| number as u64),
        Element::UInt8 => value.extract::<u8>().map(u64::from),
        Element::UInt16 => value.extract::<u16>().map(u64::from),
        Element::UInt32 => value.extract::<u32>().map(u64::from),
        Element::UInt64 => value.extract::<u64>(),
        Element::Float32 => value.extract::<f32>().map(|number| number.to_bits().into()),
        Element::Float64 => value.extract::<f64>().map(f64::to_bits),
    };
    let bits = bits.map_err(|_| refuse(format!("must be a scalar of type {element}, not {value:?}")))?;
    Ok(Scalar::from_bits(dtype(element), bits))
}
