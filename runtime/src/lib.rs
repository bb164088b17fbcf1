//! What compiled stencil programs need when they run: fields, neighbour tables, argument checks, threads and
//! the CUDA driver. This crate links no MLIR, LLVM or NetCDF.

mod buffer;
mod dtype;
mod error;
mod field;
pub mod mesh;
mod overlap;
mod signature;
mod table;
mod variant;
mod view;

pub use dtype::{DType, Element, Scalar};
pub use error::{ArgError, Error, Result};
pub use field::Field;
pub use signature::{Arg, Param, ParamKind, Signature};
pub use table::Table;
pub use variant::{ParamVariant, Variant};
pub use view::{Axis, FieldView, Memory};
