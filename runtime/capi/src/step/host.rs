//! Calls the model back, as for a halo exchange.

use std::ffi::{CString, c_char, c_int, c_void};

use stencil_runtime::step::{Cut, Holds, HostCall, Slice, Variable};
use stencil_runtime::{Axis, Blocks, FieldView};

use crate::blocks::Blocking;
use crate::field::Field;
use crate::status::{Failure, Result};

/// The `stencil_host` of `stencil_mlir.h`.
pub type HostFunction = unsafe extern "C" fn(&Call, *mut c_void) -> c_int;

/// The `stencil_host_call` of `stencil_mlir.h`.
#[repr(C)]
pub struct Call {
    name: *const c_char,
    fields: *const HostField,
    numbers: *const f64,
    field_count: i32,
    number_count: i32,
}

/// The `stencil_host_field` of `stencil_mlir.h`.
#[repr(C)]
struct HostField {
    name: *const c_char,
    dim: *const c_char,
    array: Field,
}

pub struct Host {
    function: Option<HostFunction>,
    context: *mut c_void,
}

/// A field as the host gets it, with its name and its first dimension.
pub struct Described(CString, CString, Field);

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// Describes a field for the host. It must have no gaps, so that Fortran can make a pointer to it.
pub fn describe(
    variable: &Variable,
    blocking: Option<(usize, Blocking)>,
    slice: &Slice,
    view: &FieldView,
) -> Result<Described> {
    let mut axes = view.axes().to_vec();
    // A view has no blocks if there is only one, or if they follow each other without a gap. The host still expects them.
    let implied = || {
        let (own, Blocking { nproma, count }) = blocking?;
        let is_fixed = |cut: &&Cut| matches!(cut, Cut::Fix(_));
        let axis = own - slice.cuts.iter().take(own).filter(is_fixed).count();
        let is_whole = !slice.cuts.get(own).is_some_and(|cut| is_fixed(&cut)) && axes[axis].extent() == count as u64;
        is_whole.then(|| Blocks { axis, size: nproma, stride: nproma * axes[axis].stride })
    };
    if let Some(blocks) = view.blocks().or_else(implied) {
        let count = axes[blocks.axis].extent().div_ceil(blocks.size as u64);
        axes[blocks.axis] = Axis::new(0..blocks.size, axes[blocks.axis].stride);
        axes.push(Axis::new(0..count as i64, blocks.stride));
    }
    let is_dense = |axes: &mut dyn Iterator<Item = &Axis>| {
        let step = |stride: i64, axis: &Axis| (axis.stride == stride).then(|| stride * axis.extent() as i64);
        axes.filter(|axis| axis.extent() > 1).try_fold(1, step).is_some()
    };
    if !is_dense(&mut axes.iter()) && !is_dense(&mut axes.iter().rev()) {
        return Err(Failure::of_argument(&variable.name, "goes to the host, so it must be a whole array without gaps"));
    }
    let dims = if let Holds::Field { dims, .. } = &variable.kind { dims.as_slice() } else { &[] };
    let first = (0..dims.len()).find(|&axis| !matches!(slice.cuts.get(axis), Some(Cut::Fix(_))));
    let array =
        Field::describing(view, &axes).ok_or_else(|| Failure::of_argument(&variable.name, "has too many axes"))?;
    Ok(Described(c_string(&variable.name), c_string(first.map_or("", |axis| &dims[axis])), array))
}

impl Host {
    pub fn new(function: Option<HostFunction>, context: *mut c_void) -> Self {
        Self { function, context }
    }

    pub fn is_given(&self) -> bool {
        self.function.is_some()
    }

    /// # Safety
    /// The function must be safe to call with its context, and the fields must be alive.
    pub unsafe fn call(&self, call: &HostCall, fields: &[Described], numbers: &[f64]) -> Result<()> {
        let field = |Described(name, dim, array): &Described| HostField {
            name: name.as_ptr(),
            dim: dim.as_ptr(),
            array: array.clone(),
        };
        let (name, fields) = (c_string(&call.name), Vec::from_iter(fields.iter().map(field)));
        let (field_count, number_count) = (fields.len() as i32, numbers.len() as i32);
        let described =
            Call { name: name.as_ptr(), fields: fields.as_ptr(), numbers: numbers.as_ptr(), field_count, number_count };
        // SAFETY: the caller vouches for the function, and all that it is given outlives the call.
        match self.function.map_or(0, |function| unsafe { function(&described, self.context) }) {
            0 => Ok(()),
            status => {
                Err(Failure::refusal(format!("{}: the host's `{}` has returned {status}", call.place, call.name)))
            }
        }
    }
}
