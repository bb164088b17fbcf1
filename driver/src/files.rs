//! Meshes of ICON, MPAS and UGRID, and fields in `.npz`, `.npy`, NetCDF and Serialbox files.
//! NetCDF needs the cargo feature `netcdf`.

#[doc(inline)]
pub use stencil_driver::files::{
    FieldFile, FileError, NamedField, read_grid, read_schedule, write_fields, write_schedule,
};
