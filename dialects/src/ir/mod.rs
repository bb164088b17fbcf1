//! Handles to MLIR's objects.
//!
//! A pass moves, replaces and erases ops while it holds others, which lifetimes cannot describe. So [`Op`],
//! [`Block`], [`Value`], [`Type`], [`Attr`] and [`Loc`] are plain copyable pointers, as in MLIR's C++, and their
//! users keep **the handle rule**: do not use a handle, or a string from it, after its object is erased or its
//! [`Context`] is dropped. Handles are not `Send`, and none crosses the public interface of `stencil_mlir`.

/// Calls MLIR's C API on handles.
macro_rules! c_api {
    ($call:expr) => {{
        // SAFETY: the arguments are live handles, by the handle rule, or borrows that outlast the call. Where the
        // function needs a particular kind of object, or an index in range, the caller has checked it.
        unsafe { $call }
    }};
}

/// Defines a handle that is compared and hashed by address.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $raw:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(pub(crate) $raw);

        impl $name {
            #[allow(dead_code, reason = "some kinds of handle are never null")]
            pub(crate) fn new_or_none(raw: $raw) -> Option<Self> {
                (!raw.ptr.is_null()).then_some(Self(raw))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.0.ptr == other.0.ptr
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.0.ptr.hash(state);
            }
        }
    };
}

/// Implements `Display` and `Debug` with one of MLIR's printers.
macro_rules! printed_by {
    ($name:ident, $print:ident) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                let bytes = crate::ir::text::collect(|send, out| c_api!($print(self.0, send, out)));
                formatter.write_str(&String::from_utf8_lossy(&bytes))
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(self, formatter)
            }
        }
    };
}

mod attribute;
mod block;
mod context;
mod diagnostic;
mod limits;
mod location;
mod mapping;
mod operation;
pub(crate) mod shim;
pub(crate) mod text;
mod types;
mod value;

pub use attribute::{Attr, Dim};
pub use block::Block;
pub(crate) use context::registry;
pub use context::{Context, Ctx, Module, bytecode_of, register_dialects};
pub(crate) use diagnostic::guard;
pub use diagnostic::{Diagnostic, Error, Result, Severity};
pub use limits::{MOST_BYTES, check_text, is_bytecode};
pub use location::{Loc, SourcePosition};
pub use mapping::Mapping;
pub use operation::Op;
pub use types::{TableType, Type, TypeKind};
pub use value::Value;
