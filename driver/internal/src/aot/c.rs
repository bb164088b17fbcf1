//! Generates a library's C header, and the C code that connects its functions to the compiled variants.

use stencil_runtime::aot::Library;
use stencil_runtime::{DType, ParamKind};

use super::names::{describe, sanitize};

pub const SHARED_HEADER: &str = include_str!("../../../../runtime/capi/include/stencil_mlir.h");

pub fn c_type(kind: &ParamKind) -> &'static str {
    match kind {
        ParamKind::Field { .. } => "stencil_field",
        ParamKind::Table { .. } => "const stencil_table *",
        ParamKind::Scalar { dtype } => match dtype {
            DType::Bool => "bool",
            DType::I8 => "int8_t",
            DType::I16 => "int16_t",
            DType::I32 => "int32_t",
            DType::I64 => "int64_t",
            DType::F32 => "float",
            DType::F64 => "double",
        },
    }
}

/// Returns the library's C header. Parameter names appear only in comments, so they cannot clash with a keyword or
/// macro.
pub fn header(name: &str, library: &Library) -> String {
    let (program, params) = (sanitize(&library.public_signature().name), &library.public_signature().params);
    let line = |(number, param): (usize, &stencil_runtime::Param)| {
        let declaration = format!("{}{}", c_type(&param.kind), if number + 1 < params.len() { "," } else { "" });
        format!("\n    {declaration:22} /* {}: {} */", sanitize(&param.name), describe(param))
    };
    let lines = if params.is_empty() { "void".to_owned() } else { params.iter().enumerate().map(line).collect() };
    format!(
        r#"/* The stencil program {program}. Written by stencil-compile. */
#ifndef STENCIL_LIBRARY_{name}_H
#define STENCIL_LIBRARY_{name}_H

#include "stencil_mlir.h"

#ifdef __cplusplus
extern "C"
#endif
stencil_status {name}_run({lines}
);

#endif
"#
    )
}

/// Returns C code that defines `NAME_run`, and `NAME_program` for the Fortran module. The code calls into
/// `runtime/capi/src/program.rs`.
pub fn glue(name: &str, library: &Library, description: &[u8]) -> String {
    let params = library.public_signature().params.iter().enumerate();
    let entries = Vec::from_iter(library.variants.iter().map(|(_, code)| code.entry.clone()));
    let declared = Vec::from_iter(params.clone().map(|(number, param)| format!("{} p{number}", c_type(&param.kind))));
    let declared = if declared.is_empty() { "void".to_owned() } else { declared.join(", ") };
    let pointers: String = params.map(|(number, _)| format!("&p{number}, ")).collect();
    let record = record(name, &entries, description);
    format!(
        r#"{record}
stencil_status stencil_call(void *program, const void *const *arguments);

stencil_status {name}_run({declared}) {{
  const void *arguments[] = {{{pointers}NULL}};
  return stencil_call(&program, arguments);
}}
"#
    )
}

/// Returns C code that defines the variable `program`, which holds a description and the host functions `entries`, and
/// `NAME_program`, which gives its address.
pub fn record(name: &str, entries: &[String], description: &[u8]) -> String {
    let (format, entries) = (Library::FORMAT, entries.join(", "));
    let escaped = |line: &[u8]| String::from_iter(line.iter().map(|byte| format!("\\{byte:03o}")));
    let description: String = description.chunks(64).map(|line| format!("\n\"{}\"", escaped(line))).collect();
    format!(
        r#"{SHARED_HEADER}
#include <stddef.h>

typedef void entry(const uint64_t *, void *);
extern entry {entries};
static entry *const entries[] = {{{entries}}};
static const char description[] ={description};
static struct {{
  uint32_t format;
  const char *description;
  size_t length;
  entry *const *entries;
  void *loaded;
}} program = {{{format}, description, sizeof description - 1, entries, NULL}};

void *{name}_program(void) {{ return &program; }}
"#
    )
}
