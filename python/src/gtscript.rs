//! A stencil of `gt4py.cartesian`. Each call checks its arguments here, and finds the program for its aliases and for
//! the size of its domain.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use stencil_gtscript::{Alias, Argument, Form, Use};
use stencil_mlir::runtime::FieldView;
use stencil_runtime::share_memory;

use crate::arguments::blame;
use crate::buffer::Layout;
use crate::error::{CompileError, refuse};
use crate::field::Field;
use crate::program::Program;
use crate::source::Source;

/// A program, and the least size along I, J and K of the domains that it serves.
type Imported = (Py<Program>, [i64; 3]);

#[pyclass(frozen, dict, module = "stencil_mlir._native")]
pub struct Stencil {
    stencil: stencil_gtscript::Stencil,
    parameters: Vec<Parameter>,
    /// The program of each form so far.
    programs: Mutex<HashMap<Form, Imported>>,
    /// A Python function that makes a `Program` of a `Source`.
    make_program: Py<PyAny>,
    /// A Python function that describes any array but a plain one of NumPy's, given its dimensions, origin and stream.
    describe: Py<PyAny>,
    ndarray: Py<PyAny>,
    /// The tables of every call, of which a stencil has none.
    no_tables: Py<PyDict>,
}

/// What a call needs at hand for one argument.
struct Parameter {
    name: Py<PyString>,
    /// NumPy's object for the element type.
    dtype: Py<PyAny>,
    dims: Vec<String>,
}

/// An argument's name, its type, which of I, J and K a field has, its data dimensions, its use, and its halo.
type Description = (String, String, Option<[bool; 3]>, Vec<i64>, &'static str, [[i64; 2]; 3]);

#[pymethods]
impl Stencil {
    #[new]
    fn new(py: Python, json: &str, make_program: Py<PyAny>, describe: Py<PyAny>) -> PyResult<Self> {
        let stencil = py.detach(|| stencil_gtscript::Stencil::parse(json));
        let stencil = stencil.map_err(|error| CompileError::new_err(error.to_string()))?;
        let numpy = py.import(intern!(py, "numpy"))?;
        let parameter = |argument: &Argument| {
            let dtype = numpy.call_method1(intern!(py, "dtype"), (argument.element.to_string(),))?.unbind();
            Ok(Parameter { name: PyString::intern(py, &argument.name).unbind(), dtype, dims: argument.dims.clone() })
        };
        let parameters = stencil.interface.arguments.iter().map(parameter).collect::<PyResult<_>>()?;
        let (ndarray, no_tables) = (numpy.getattr(intern!(py, "ndarray"))?.unbind(), PyDict::new(py).unbind());
        Ok(Self { stencil, parameters, programs: Mutex::default(), make_program, describe, ndarray, no_tables })
    }

    /// Describes the arguments, with their uses under the names of GT4Py's `AccessKind`.
    fn arguments(&self) -> Vec<Description> {
        let describe = |argument: &Argument| {
            let usage = match argument.usage {
                Use::None => "NONE",
                Use::Read => "READ",
                Use::Write => "WRITE",
                Use::ReadWrite => "READ_WRITE",
            };
            let Argument { name, element, axes, data, halo, .. } = argument;
            (name.clone(), element.to_string(), *axes, data.clone(), usage, *halo)
        };
        self.stencil.interface.arguments.iter().map(describe).collect()
    }

    fn least_levels(&self) -> i64 {
        self.stencil.interface.least_levels
    }

    /// Returns the program for arguments that share no memory, on any domain that is not very small.
    fn general_program(&self, py: Python) -> PyResult<Py<Program>> {
        Ok(self.program(py, &Form::default())?.0)
    }

    /// Checks a call, and returns its program and that program's arguments.
    fn bind<'py>(
        &self,
        domain: &Bound<'py, PyAny>,
        origins: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyDict>,
        stream: usize,
    ) -> PyResult<(Py<Program>, Bound<'py, PyTuple>)> {
        let py = arguments.py();
        let sizes = domain.extract::<[i32; 3]>().ok().filter(|sizes| sizes.iter().all(|&size| size >= 0));
        let sizes =
            sizes.ok_or_else(|| refuse(format!("the domain must be three sizes below 2^31, not {domain:?}")))?;
        self.check_names(arguments)?;
        let mut values = Vec::with_capacity(self.parameters.len() + sizes.len());
        for (argument, parameter) in self.stencil.interface.arguments.iter().zip(&self.parameters) {
            let value = self.value(argument, parameter, arguments, origins, stream);
            values.push(value.map_err(|error| blame(py, &argument.name, error))?);
        }
        let mut form = Form { aliases: self.aliases(&values)?, sizes: [None; 3] };
        let program = loop {
            let (program, least) = self.program(py, &form)?;
            let small = [0, 1, 2].map(|axis| Some(i64::from(sizes[axis])).filter(|&size| size < least[axis]));
            if small == [None; 3] {
                break program;
            }
            form.sizes = [0, 1, 2].map(|axis| form.sizes[axis].or(small[axis]));
        };
        for size in sizes {
            values.push(size.into_pyobject(py)?.into_any());
        }
        Ok((program, PyTuple::new(py, values)?))
    }

    /// Calls the stencil. If it `waits`, a call on a GPU returns only when its kernels have finished.
    fn run(
        &self,
        domain: &Bound<PyAny>,
        origins: &Bound<PyAny>,
        arguments: &Bound<PyDict>,
        stream: usize,
        waits: bool,
    ) -> PyResult<()> {
        let (program, args) = self.bind(domain, origins, arguments, stream)?;
        Program::run(program.bind(args.py()), &args, self.no_tables.bind(args.py()), stream, waits).map(drop)
    }
}

impl Stencil {
    fn program(&self, py: Python, form: &Form) -> PyResult<(Py<Program>, [i64; 3])> {
        // The lock is never held while Python runs or the GIL is released.
        let programs = || self.programs.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((program, least)) = programs().get(form) {
            return Ok((program.clone_ref(py), *least));
        }
        let mut least = [0; 3];
        let source = Source::import(py, "GTScript", || {
            let imported;
            (imported, least) = self.stencil.import(form)?;
            Ok(imported)
        })?;
        let program = self.make_program.bind(py).call1((source,))?.cast_into::<Program>()?.unbind();
        let earlier = programs().insert(form.clone(), (program.clone_ref(py), least));
        drop(earlier);
        Ok((program, least))
    }

    /// Refuses an argument that the stencil does not have.
    fn check_names(&self, arguments: &Bound<PyDict>) -> PyResult<()> {
        // With no more arguments than parameters, a stranger among them leaves another one missing.
        if arguments.len() <= self.parameters.len() {
            return Ok(());
        }
        let is_known = |name: &String| self.stencil.interface.arguments.iter().any(|argument| argument.name == *name);
        let unknown = arguments.keys().iter().map(|name| name.to_string()).find(|name| !is_known(name));
        Err(refuse(format!("argument `{}` is no parameter of `{}`", unknown.unwrap_or_default(), self.stencil.name())))
    }

    /// Returns what the program takes for one argument: a scalar as it is, or the description of a field.
    fn value<'py>(
        &self,
        argument: &Argument,
        parameter: &Parameter,
        arguments: &Bound<'py, PyDict>,
        origins: &Bound<'py, PyAny>,
        stream: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = arguments.py();
        let value = arguments.get_item(&parameter.name)?.ok_or_else(|| refuse("is missing"))?;
        if argument.axes.is_none() || argument.usage == Use::None && value.is_none() {
            return Ok(value);
        }
        let field = self.field(argument, parameter, &value, origins, stream);
        match field {
            Ok(field) => Ok(field.into_any()),
            // As in GT4Py, an argument that the stencil does not use may be anything.
            Err(_) if argument.usage == Use::None => Ok(py.None().into_bound(py)),
            Err(error) => Err(error),
        }
    }

    fn field<'py>(
        &self,
        argument: &Argument,
        Parameter { name, dtype, dims }: &Parameter,
        array: &Bound<'py, PyAny>,
        origins: &Bound<'py, PyAny>,
        stream: usize,
    ) -> PyResult<Bound<'py, Field>> {
        let (py, spatial) = (array.py(), dims.len() - argument.data.len());
        let given = origins.get_item(name).map_err(|_| refuse("has no origin"))?;
        let origin = given.extract::<Vec<i32>>().ok().filter(|origin| [spatial, dims.len()].contains(&origin.len()));
        let mut origin =
            origin.ok_or_else(|| refuse(format!("must have an origin of {} integers, not {given:?}", dims.len())))?;
        origin.resize(dims.len(), 0);

        let is_plain = array.get_type().is(&self.ndarray) && array.getattr(intern!(py, "dtype"))?.is(dtype);
        let layout = is_plain.then(|| Layout::of_host_array(array)).transpose()?;
        let field = match layout.filter(|layout| layout.axes.len() == dims.len()) {
            Some(layout) => {
                let range =
                    |(&origin, &(length, _)): (&i32, &(i64, i64))| (-i64::from(origin), length - i64::from(origin));
                let ranges = origin.iter().zip(&layout.axes).map(range).collect();
                Bound::new(py, Field::of_host_array(array.clone().unbind(), argument.element, dims.clone(), ranges))?
            }
            None => self.describe.bind(py).call1((array, dims, origin, stream))?.cast_into::<Field>()?,
        };
        field.get().check(argument.element, dims)?;
        let data = field.get().ranges()[spatial..].iter().map(|(start, stop)| stop - start);
        if !data.clone().eq(argument.data.iter().copied()) {
            let found = Vec::from_iter(data);
            return Err(refuse(format!("must have the data dimensions {:?}, not {found:?}", argument.data)));
        }
        Ok(field)
    }

    /// Lists the pairs of fields that share memory, of which the stencil writes at least one.
    fn aliases(&self, values: &[Bound<PyAny>]) -> PyResult<Vec<Alias>> {
        let (arguments, mut views) = (&self.stencil.interface.arguments, Vec::with_capacity(values.len()));
        for (number, value) in values.iter().enumerate().filter(|(number, _)| arguments[*number].usage != Use::None) {
            if let Ok(field) = value.cast::<Field>() {
                // SAFETY: the view ends with this function, and `values` holds the field until then.
                let view = unsafe { field.get().view(value.py()) };
                views.push((number, view.map_err(|error| blame(value.py(), &arguments[number].name, error))?));
            }
        }
        let mut aliases = Vec::new();
        for (count, &(second, ref later)) in views.iter().enumerate() {
            for &(first, ref earlier) in &views[..count] {
                let (a, b) = (&arguments[first], &arguments[second]);
                if (a.usage.writes() || b.usage.writes()) && share_memory(earlier, later) {
                    let is_exact = (a.element, &a.dims) == (b.element, &b.dims) && is_same_view(earlier, later);
                    aliases.push(Alias { first, second, is_exact });
                }
            }
        }
        Ok(aliases)
    }
}

fn is_same_view(a: &FieldView, b: &FieldView) -> bool {
    a.as_ptr() == b.as_ptr() && a.axes() == b.axes()
}
