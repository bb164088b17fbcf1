//! NetCDF, through the system's library.

mod classic;
mod fields;
mod grid;

use std::path::Path;

use super::Reason;
pub(super) use fields::{open_fields, write_fields};
pub(super) use grid::read_grid;

pub(super) fn check_available() -> Result<(), Reason> {
    Ok(())
}

fn open(path: &Path) -> Result<netcdf::File, Reason> {
    classic::check_length(path)?;
    // An absolute path, so that the library cannot take the name for a URL.
    netcdf::open(std::fs::canonicalize(path)?)
        .map_err(|error| format!("the NetCDF file is cut short or damaged ({error})").into())
}
