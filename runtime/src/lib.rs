//! What compiled stencil programs need when they run: fields, neighbour tables, argument checks, threads and
//! the CUDA driver. This crate links no MLIR, LLVM or NetCDF.
//!
//! The crate is internal, but `stencil_mlir::runtime` re-exports some of its types, and with them their `pub` methods.
//! Operations on those types that only our own crates need are therefore free functions, such as those in
//! [`executable`] and [`ranks`].

#![warn(missing_docs)]

pub mod abi;
mod affinity;
pub mod aot;
mod arrays;
mod buffer;
mod cache;
mod call;
pub mod compare;
pub mod copies;
mod dtype;
mod error;
pub mod executable;
pub mod field;
pub mod files;
pub mod fork;
mod gpu;
pub mod host_memory;
pub mod interrupt;
mod memo;
pub mod mesh;
mod overlap;
mod plan;
mod pool;
pub mod ranks;
pub mod seeded;
mod signature;
pub mod step;
mod streaming_stores;
mod table;
pub mod threads;
pub mod triad;
mod variant;
mod view;
mod watch;

pub use abi::{Entry, Launch, symbols};
pub use dtype::{DType, Element, Scalar};
pub use error::{ArgError, Error, Result};
pub use executable::{Executable, KernelInfo, RunOptions, RunReport};
pub use field::Field;
pub use gpu::{BatchGraphs, Device, DeviceField, Stream};
pub use interrupt::interruptible;
pub use overlap::share_memory;
pub use ranks::Decomposition;
pub use signature::{Arg, Param, ParamKind, Signature};
pub use stencil_base::ParamFacts;
pub use table::Table;
pub use threads::default_threads;
pub use variant::Variant;
pub use view::{Axis, Blocks, FieldView, Memory, address_of, span_of};
pub use watch::Watch;
