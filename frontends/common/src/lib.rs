//! The core that every front end builds on. It knows no source language, no pass and no Python.
//!
//! A front end calls [`import()`] with a function that walks its own syntax tree and writes ops through an [`Emitter`].
//! The emitter promotes types, folds constants, shares common subexpressions, hoists what is the same at every point,
//! and gives each op its source location. `test/suite/tiny_language.rs` is a complete small front end.
//!
//! This crate is internal to stencil-mlir and makes no promise of stability.

mod arithmetic;
mod element;
mod emit;
mod fold;
mod import;
mod locations;
mod ranges;
mod symbols;

pub use arithmetic::{Binary, Comparison, Scalar, Unary};
pub use element::Element;
pub use emit::{Emitter, erase_unused};
pub use fold::constant_float;
pub use import::{ImportError, Imported, Input, import, import_using, on_large_stack};
pub use locations::name_variable;
