//! Strings across the C boundary.

use std::ffi::c_void;

use mlir_sys::{MlirStringCallback, MlirStringRef};

pub fn lend(text: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    let bytes = text.as_ref();
    MlirStringRef { data: bytes.as_ptr().cast(), length: bytes.len() }
}

/// The caller keeps the result no longer than MLIR keeps the string.
pub fn bytes(string: MlirStringRef) -> &'static [u8] {
    if string.length == 0 {
        return &[];
    }
    // SAFETY: MLIR hands out `length` readable bytes; the handle rule bounds how long they are used.
    unsafe { std::slice::from_raw_parts(string.data.cast(), string.length) }
}

/// Like [`bytes`], up to the first byte that is not UTF-8.
pub fn borrow(string: MlirStringRef) -> &'static str {
    let bytes = bytes(string);
    str::from_utf8(bytes).unwrap_or_else(|_| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()))
}

/// Gathers what a printer sends to its callback.
pub fn collect(print: impl FnOnce(MlirStringCallback, *mut c_void)) -> Vec<u8> {
    unsafe extern "C" fn append(part: MlirStringRef, out: *mut c_void) {
        // SAFETY: `out` is the vector below, which nothing else touches during `print`.
        unsafe { &mut *out.cast::<Vec<u8>>() }.extend_from_slice(bytes(part));
    }
    let mut out = Vec::new();
    print(Some(append), (&raw mut out).cast());
    out
}
