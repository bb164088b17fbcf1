//! `stencil_mlir._native`, the native part of the Python package. It runs the front ends, and carries a call's
//! arguments to the compiled program.
//!
//! Work that every call does is here. Work that is done once for each program, field or table is in Python.

mod arguments;
mod buffer;
mod dlpack;
mod error;
mod field;
mod functions;
mod gt4py;
mod gtscript;
mod memory;
mod mesh;
mod netcdf;
mod profile;
mod program;
mod ranks;
mod schedules;
mod settings;
mod signals;
mod signature;
mod source;
mod step;
mod streams;
mod table;
mod tools;
mod triad;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        dlpack::read_dlpack,
        field::Field,
        functions::import_function,
        gt4py::{describe_field, describe_table},
        gtscript::Stencil,
        memory::HostMemory,
        mesh::Mesh,
        netcdf::direction_by_name,
        profile::{observe_calls, write_text},
        program::Program,
        ranks::Decomposition,
        schedules::{read_schedule, write_schedule},
        source::{Source, import_gtir, parse_mlir},
        step::{Calls, Window, extreme, intercept, layouts, operands, plan},
        streams::is_capturing,
        table::Table,
        tools::run_tool,
        triad::Triad,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
