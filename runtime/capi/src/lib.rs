//! The runtime that `stencil-compile` links into libraries for C and Fortran.
//!
//! `include/stencil_mlir.h` documents the functions that users call, and says what their pointers must be. The others
//! are for generated code and for `include/stencil_mlir.f90`.

mod blocks;
mod field;
mod program;
mod ranks;
mod settings;
mod status;
mod step;
mod table;
mod verify;
