//! Runs a whole recorded step. `stencil_runtime::step` describes it.

mod constants;
mod host;
mod numbers;
mod phase;
mod variables;

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::{ptr, slice};

use stencil_runtime::Entry;
use stencil_runtime::step::{Holds, Step, StepLibrary};

use self::host::{Host, HostFunction};
use self::variables::Instance;
use crate::program::{Decode, Loaded, Pointers, Record};
use crate::status::{Failure, Result, guard};

/// A step whose description has been decoded.
pub struct LoadedStep {
    step: Step,
    programs: Vec<Loaded>,
    unit_axes: Vec<usize>,
}

impl Decode for LoadedStep {
    unsafe fn decode(description: &[u8], mut entries: *const Entry) -> Result<Self> {
        let StepLibrary { step, programs, unit_axes } = crate::program::from_bytes(description)?;
        let programs = programs.into_iter().map(|library| {
            let own = entries;
            entries = entries.wrapping_add(library.variants.len());
            // SAFETY: the compiler lists the entries of each program after those of the program before.
            unsafe { Loaded::new(library, own) }
        });
        Ok(Self { step, programs: programs.collect::<Result<_>>()?, unit_axes })
    }
}

/// The `stencil_step` of `stencil_mlir.h`.
pub struct Handle(Mutex<Instance>);

/// The `stencil_named` of `stencil_mlir.h`.
#[repr(C)]
struct Named {
    name: *const c_char,
    value: *const c_void,
}

/// Starts a step. `pointers` has an entry for each variable that is no argument, which is null to take it from `file`.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_step_create(
    record: &Record<LoadedStep>,
    handle: Option<&mut *mut Handle>,
    file: *const c_char,
    pointers: Pointers,
    function: Option<HostFunction>,
    context: *mut c_void,
) -> c_int {
    guard(|| {
        let handle = handle.ok_or_else(|| Failure::of_argument("step", "is null"))?;
        *handle = ptr::null_mut();
        // SAFETY: `stencil_mlir.h` requires a C string or null.
        let file = (!file.is_null()).then(|| Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(file) }.to_bytes())));
        // SAFETY: `stencil_mlir.h` requires that what is given, and the context, last as long as the step.
        let instance = unsafe { Instance::new(record.loaded()?, file, pointers, Host::new(function, context)) }?;
        *handle = Box::into_raw(Box::new(Handle(Mutex::new(instance))));
        Ok(())
    })
}

/// Does what [`stencil_step_create`] does, with the `count` variables that the caller gives listed by name.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_step_create_named(
    record: &Record<LoadedStep>,
    mut handle: Option<&mut *mut Handle>,
    file: *const c_char,
    given: *const Named,
    count: c_int,
    function: Option<HostFunction>,
    context: *mut c_void,
) -> c_int {
    let mut pointers = Vec::<*const c_void>::new();
    let status = guard(|| {
        handle.iter_mut().for_each(|handle| **handle = ptr::null_mut());
        let constants = Vec::from_iter(record.loaded()?.step.variables.iter().filter(|variable| !variable.is_argument));
        pointers.resize(constants.len(), ptr::null());
        let count = usize::try_from(count).ok().filter(|&count| count == 0 || !given.is_null());
        let count = count.ok_or_else(|| Failure::of_argument("count", "is negative, or `given` is null"))?;
        // SAFETY: `stencil_mlir.h` requires that many entries.
        for named in if count == 0 { &[] } else { unsafe { slice::from_raw_parts(given, count) } } {
            // SAFETY: `stencil_mlir.h` requires a C string.
            let name = if named.name.is_null() { c"" } else { unsafe { CStr::from_ptr(named.name) } }.to_string_lossy();
            let number = constants.iter().position(|variable| variable.name == name);
            let number = number.ok_or_else(|| Failure::of_argument(&name, "is no constant of this step"))?;
            if named.value.is_null() || !pointers[number].is_null() {
                return Err(Failure::of_argument(&name, "is null, or is given twice"));
            }
            let is_table = matches!(constants[number].kind, Holds::Table);
            pointers[number] = if is_table { ptr::from_ref(&named.value).cast() } else { named.value };
        }
        Ok(())
    });
    if status != 0 {
        return status;
    }
    // SAFETY: the pointers are those that the caller vouches for, in the order of the variables.
    unsafe { stencil_step_create(record, handle, file, pointers.as_ptr(), function, context) }
}

/// Runs a step. `pointers` has an entry for each variable that is an argument, and then one for each result. Numbers
/// that the step changes, and its results, are written there.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_step_run(
    record: &Record<LoadedStep>,
    handle: Option<&Handle>,
    pointers: Pointers,
) -> c_int {
    guard(|| {
        let Handle(instance) = handle.ok_or_else(|| Failure::of_argument("step", "has not been through `init`"))?;
        let mut instance = instance.try_lock().map_err(|_| Failure::of_argument("step", "is already running"))?;
        if !ptr::eq(instance.loaded, record.loaded()?) {
            return Err(Failure::of_argument("step", "comes from the `init` of another library"));
        }
        // SAFETY: generated code passes the pointers, and its caller vouches for the arguments.
        unsafe { phase::run(&mut instance, pointers) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn stencil_step_free(handle: Option<Box<Handle>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}
