//! Reads and writes NetCDF files: fields by the CF conventions, and the meshes of ICON, MPAS and UGRID.

mod classic;
mod icon;
mod labels;
pub mod library;
mod missing;
mod polygons;
mod read;
#[cfg(feature = "netcdf")]
mod system;
mod write;

use std::ops::Range;
use std::path::Path;

use stencil_runtime::host_memory::check_memory;

use super::{MeshFile, Reason};
pub(crate) use labels::{Labels, Template};
use library::{NumberType, Source, Variable};
pub(super) use read::Fields;
pub(super) use write::write_fields;

pub(super) fn check_available() -> Result<(), Reason> {
    library::current().map(drop)
}

/// Reads a mesh in whichever convention the file follows. `name` chooses among the meshes of a UGRID file.
pub(super) fn read_mesh(path: &Path, name: Option<&str>) -> Result<MeshFile, Reason> {
    let file = open(path)?;
    if name.is_none() && file.variable("edge_of_cell")?.is_some() {
        return icon::read_grid(&*file);
    }
    let topologies = polygons::topologies(&*file)?;
    if name.is_some() || !topologies.is_empty() {
        polygons::read_ugrid(&*file, topologies, name)
    } else if file.variable("verticesOnCell")?.is_some() {
        polygons::read_mpas(&*file)
    } else if file.dimension("cell")?.is_some() {
        // This says what the file lacks.
        icon::read_grid(&*file)
    } else {
        Err("not a mesh: it has neither ICON's `edge_of_cell`, nor MPAS's `verticesOnCell`, nor a UGRID topology with \
             faces"
            .into())
    }
}

fn open(path: &Path) -> Result<Box<dyn Source>, Reason> {
    let library = library::current()?;
    classic::check_length(path)?;
    // The path is made absolute, so that libnetcdf cannot take it for a URL.
    let opened = library.open(&std::fs::canonicalize(path)?);
    opened.map_err(|error| format!("the NetCDF file is cut short or damaged ({error})").into())
}

/// Reads a range of each axis of a variable, and returns the values' type and bytes. The memory is checked first, as a
/// small file can declare a variable of any size.
fn read_part(file: &dyn Source, variable: &Variable, ranges: &[Range<usize>]) -> Result<(NumberType, Vec<u8>), Reason> {
    let ty = variable.ty.ok_or("it holds no numbers")?;
    let (count, mut bytes) = (ranges.iter().map(Range::len).fold(1, usize::saturating_mul), Vec::new());
    // The values are converted next, which takes up to a double's size for each.
    let has_room = check_memory(count.saturating_mul(ty.size() + size_of::<f64>())).is_ok();
    if !has_room || bytes.try_reserve_exact(count * ty.size()).is_err() {
        return Err(format!("its {count} values do not fit into memory").into());
    }
    bytes.resize(count * ty.size(), 0);
    if count > 0 {
        file.read(&variable.name, ranges, &mut bytes)?;
    }
    Ok((ty, bytes))
}

/// Reads all values of a variable, as doubles. Tools that mask an array of integers write it back as floats, so a
/// mesh's tables may have any type.
fn read_doubles(file: &dyn Source, variable: &Variable) -> Result<impl Iterator<Item = f64> + use<>, Reason> {
    let whole = Vec::from_iter(variable.dims.iter().map(|&(_, length)| 0..length));
    let (ty, bytes) =
        read_part(file, variable, &whole).map_err(|error| format!("cannot read `{}`: {error}", variable.name))?;
    Ok((0..bytes.len()).step_by(ty.size()).map(move |at| ty.to_f64(&bytes[at..])))
}
