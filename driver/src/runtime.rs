//! The types that calls use: fields, tables, scalars, meshes and devices.

#[doc(inline)]
pub use stencil_runtime::{
    Arg, ArgError, Axis, Blocks, DType, Decomposition, Device, DeviceField, Element, Error, Executable, Field,
    FieldView, KernelInfo, Memory, Param, ParamKind, Result, RunOptions, RunReport, Scalar, Signature, Stream, Table,
    default_threads, interruptible, mesh,
};

/// Makes the arguments of a call from anything that converts to an [`Arg`]: in order for
/// [`Compiled::call`](crate::Compiled::call), or as `name = value` for
/// [`Compiled::call_named`](crate::Compiled::call_named).
///
/// | Parameter | Takes |
/// |---|---|
/// | A field | `&` or `&mut` of a slice, a `Vec`, an `ndarray` array, a [`Field`] or a [`DeviceField`]; an `ndarray` view; a [`FieldView`] |
/// | A table | `&`[`Table`] |
/// | A scalar | A number or a bool of exactly its type, where an index is an `i64` |
#[macro_export]
macro_rules! args {
    ($($name:ident = $value:expr),+ $(,)?) => {
        [$((::core::stringify!($name), $crate::runtime::Arg::from($value))),+]
    };
    ($($value:expr),* $(,)?) => {
        [$($crate::runtime::Arg::from($value)),*]
    };
}
