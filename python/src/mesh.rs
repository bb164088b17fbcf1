//! The topology of a mesh, for `stencil_mlir.open_mesh`.

use std::path::PathBuf;

use pyo3::exceptions::{PyFileNotFoundError, PyValueError};
use pyo3::prelude::*;
use stencil_driver::files::{self, MeshFile, MeshFormat};
use stencil_mlir::runtime::mesh::{self, Location, MeshError};

#[pyclass(frozen, module = "stencil_mlir._native")]
pub struct Mesh {
    mesh: mesh::Mesh,
    /// The file, or `None` for a built-in mesh.
    #[pyo3(get)]
    file: Option<PathBuf>,
    #[pyo3(get)]
    format: &'static str,
    /// The variable that describes a UGRID mesh.
    #[pyo3(get)]
    topology: Option<String>,
    /// The file's dimensions of cells, edges and vertices.
    #[pyo3(get)]
    dims: [Option<String>; 3],
}

fn refuse(error: MeshError) -> PyErr {
    match error {
        MeshError::Runtime(error) => crate::error::raise(error),
        _ => PyValueError::new_err(error.to_string()),
    }
}

#[pymethods]
impl Mesh {
    #[new]
    fn new(py: Python, path: PathBuf) -> PyResult<Self> {
        crate::netcdf::choose_library();
        let file = Some(files::split_choice(&path).0).filter(|file| file.exists());
        let MeshFile { mesh, format, dims } = py.detach(|| files::open_mesh(&path)).map_err(|error| {
            if file.is_some() || path.to_str().and_then(mesh::Mesh::built_in).is_some() {
                PyValueError::new_err(error.to_string())
            } else {
                PyFileNotFoundError::new_err(error.to_string())
            }
        })?;
        let (format, topology) = match format {
            MeshFormat::BuiltIn => ("built-in", None),
            MeshFormat::Icon => ("ICON", None),
            MeshFormat::Mpas => ("MPAS", None),
            MeshFormat::Ugrid(topology) => ("UGRID", Some(topology)),
        };
        Ok(Self { mesh, file: file.map(std::path::absolute).transpose()?, format, topology, dims })
    }

    /// Returns the name of each table, with the dimensions of its rows and of its entries.
    #[staticmethod]
    fn table_types() -> PyResult<Vec<(&'static str, &'static str, &'static str)>> {
        let typed = |name| mesh::Mesh::table_locations(name).map(|(source, target)| (name, source.dim(), target.dim()));
        mesh::Mesh::table_names().map(typed).collect::<Result<_, _>>().map_err(refuse)
    }

    fn sizes(&self) -> [usize; 3] {
        Location::ALL.map(|location| self.mesh.size(location))
    }

    fn is_limited_area(&self) -> bool {
        self.mesh.is_limited_area()
    }

    /// Returns a table's width, and the bytes of its 32-bit entries, row after row.
    fn table(&self, py: Python, name: &str) -> PyResult<(usize, Vec<u8>)> {
        py.detach(|| {
            let table = self.mesh.table(name).map_err(refuse)?;
            let entries =
                (0..table.rows()).flat_map(|row| (0..table.width()).filter_map(move |slot| table.get(row, slot)));
            Ok((table.width(), entries.flat_map(i32::to_ne_bytes).collect()))
        })
    }

    fn zone(&self, dim: &str, name: &str) -> PyResult<(usize, usize)> {
        let unknown = || PyValueError::new_err(format!("a mesh has the dimensions Cell, Edge and Vertex, not {dim}"));
        let zone = self.mesh.zone(Location::from_dim(dim).ok_or_else(unknown)?, name).map_err(refuse)?;
        Ok((zone.start, zone.end))
    }

    /// Returns the bytes of three doubles for each vertex of a built-in sphere, or `None` for any other mesh.
    fn vertex_positions(&self, py: Python) -> Option<Vec<u8>> {
        py.detach(|| Some(self.mesh.vertex_positions()?.into_iter().flatten().flat_map(f64::to_ne_bytes).collect()))
    }
}
