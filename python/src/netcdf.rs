//! Lets the compiler's readers and writers use NetCDF through the Python module `netCDF4`, so that the wheel links no
//! libnetcdf of its own. `_netcdf.py` is the other half.

use std::ops::Range;
use std::path::Path;

use pyo3::buffer::PyBuffer;
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use stencil_driver::internal::netcdf::{self, Attribute, Library, NumberType, Reason, Sink, Source, Variable};

/// Makes this process use `netCDF4`, unless the package was built for the system's libnetcdf.
pub fn choose_library() {
    if !cfg!(feature = "netcdf") {
        netcdf::use_library(&NetCdf4);
    }
}

/// Returns what a dimension runs along, if files commonly use its name.
#[pyfunction]
pub fn direction_by_name(dim: &str) -> Option<&'static str> {
    stencil_driver::internal::direction_by_name(dim)
}

/// An attribute's text, or NumPy's name for the type of its numbers with their bytes.
#[derive(FromPyObject, IntoPyObject)]
enum Value {
    Text(String),
    Numbers(String, Vec<u8>),
}

/// A variable's dimensions, NumPy's name for its type, whether it is prefilled, and its attributes.
type Description = (Vec<(String, usize)>, String, bool, Vec<(String, Value)>);

struct NetCdf4;

/// A `Reader` or a `Writer` of `_netcdf.py`.
struct Open(Py<PyAny>);

fn attached<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Result<T, Reason> {
    Python::attach(|py| work(py).map_err(|error| error.value(py).to_string().into()))
}

impl Open {
    fn new(class: &str, path: &Path) -> Result<Box<Self>, Reason> {
        attached(|py| Ok(Box::new(Self(py.import("stencil_mlir._netcdf")?.call_method1(class, (path,))?.unbind()))))
    }

    fn call<T>(&self, method: &str, args: impl for<'py> PyCallArgs<'py>) -> Result<T, Reason>
    where
        T: for<'a, 'py> FromPyObject<'a, 'py>,
    {
        attached(|py| self.0.bind(py).call_method1(method, args)?.extract().map_err(Into::into))
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        _ = self.call::<Py<PyAny>>("close", ());
    }
}

impl Library for NetCdf4 {
    fn open(&self, path: &Path) -> Result<Box<dyn Source>, Reason> {
        Ok(Open::new("Reader", path)?)
    }

    fn create(&self, path: &Path) -> Result<Box<dyn Sink>, Reason> {
        Ok(Open::new("Writer", path)?)
    }
}

impl Source for Open {
    fn names(&self) -> Result<Vec<String>, Reason> {
        self.call("names", ())
    }

    fn dimension(&self, name: &str) -> Result<Option<usize>, Reason> {
        self.call("dimension", (name,))
    }

    fn variable(&self, name: &str) -> Result<Option<Variable>, Reason> {
        let attribute = |(name, value)| match value {
            Value::Text(text) => Some((name, Attribute::Text(text))),
            Value::Numbers(ty, bytes) => Some((name, Attribute::Numbers(NumberType::named(&ty)?, bytes))),
        };
        let described: Option<Description> = self.call("variable", (name,))?;
        Ok(described.map(|(dims, ty, is_prefilled, attributes)| Variable {
            name: name.to_owned(),
            dims,
            ty: NumberType::named(&ty),
            is_prefilled,
            attributes: attributes.into_iter().filter_map(attribute).collect(),
        }))
    }

    fn read(&self, name: &str, ranges: &[Range<usize>], bytes: &mut [u8]) -> Result<(), Reason> {
        let ranges = Vec::from_iter(ranges.iter().map(|range| (range.start, range.end)));
        attached(|py| {
            PyBuffer::<u8>::get(&self.0.bind(py).call_method1("read", (name, ranges))?)?.copy_to_slice(py, bytes)
        })
    }
}

impl Sink for Open {
    fn add(&mut self, variable: &Variable, bytes: &[u8]) -> Result<(), Reason> {
        let attributes = variable.attributes.iter().cloned().map(|(name, value)| match value {
            Attribute::Text(text) => (name, Value::Text(text)),
            Attribute::Numbers(ty, bytes) => (name, Value::Numbers(ty.name().to_owned(), bytes)),
        });
        let ty = variable.ty.ok_or("it holds no numbers")?.name().to_owned();
        let description: Description = (variable.dims.clone(), ty, variable.is_prefilled, attributes.collect());
        self.call::<Py<PyAny>>("add", (&variable.name, description, bytes)).map(drop)
    }

    fn close(self: Box<Self>) -> Result<(), Reason> {
        self.call::<Py<PyAny>>("close", ()).map(drop)
    }
}
