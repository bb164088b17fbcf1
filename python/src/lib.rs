//! `stencil_mlir._native`: reads GTIR or MLIR, and carries a call's arguments to the compiled program.
//!
//! All that happens on every call is here. What happens once per program, field or table is in Python.

mod arguments;
mod buffer;
mod dlpack;
mod error;
mod field;
mod memory;
mod program;
mod ranks;
mod schedules;
mod signals;
mod signature;
mod streams;
mod table;
mod tools;
mod triad;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        dlpack::read_dlpack,
        error::{ArgumentError, CompileError, FaultError},
        field::Field,
        memory::HostMemory,
        program::Program,
        ranks::Decomposition,
        schedules::{read_schedule, write_schedule},
        streams::is_capturing,
        table::Table,
        tools::run_tool,
        triad::Triad,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
