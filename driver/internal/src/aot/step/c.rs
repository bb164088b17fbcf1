//! Generates a step's C header, and the C code that connects its functions to the runtime.

use super::{Interface, StepParam};
use crate::aot::c::{c_type, record};
use crate::aot::names::{describe, sanitize};

const INIT_PARAMS: &str = "stencil_step **step, const char *file, const stencil_named *given, int count,\n    stencil_host *host, void *context";

fn declared_type(one: &StepParam) -> String {
    format!("{}{}", c_type(&one.param.kind), if one.is_returned() { " *" } else { "" })
}

/// Returns the header. Parameter names appear only in comments, so they cannot clash with a keyword or macro.
pub fn header(name: &str, interface: &Interface) -> String {
    let about = |one: &StepParam| format!("{}: {}", sanitize(&one.param.name), describe(&one.param));
    let constants = String::from_iter(interface.constants.iter().map(|one| format!("\n *   {}", about(one))));
    let argument = |one: &StepParam| {
        let role = if one.variable.is_none() {
            ", a result, or null"
        } else if one.is_returned() {
            ", changed"
        } else {
            ""
        };
        format!(",\n    /* {}{role} */\n    {}", about(one), declared_type(one))
    };
    let arguments = String::from_iter(interface.arguments.iter().map(argument));
    let named = |number: usize| sanitize(&interface.arguments[number].param.name);
    let swap = |(to, from): (usize, usize)| {
        format!("\n * The next call takes as {} what this one took as {}.", named(to), named(from))
    };
    let (swaps, step) = (String::from_iter(interface.swaps().into_iter().map(swap)), sanitize(&interface.step.name));
    format!(
        r#"/* The recorded step {step}. Written by stencil-compile. */
#ifndef STENCIL_LIBRARY_{name}_H
#define STENCIL_LIBRARY_{name}_H

#include "stencil_mlir.h"

#ifdef __cplusplus
extern "C" {{
#endif

/* Starts a run of the model. Each of the following is taken from the `count` entries of `given`, or else from `file`,
 * which may be null. `host` is called with `context` for each halo exchange or other call of the host.
 *{constants}
 */
stencil_status {name}_init({INIT_PARAMS});

/* Runs one step.{swaps}
 */
stencil_status {name}_run(
    stencil_step *step{arguments}
);

#ifdef __cplusplus
}}
#endif

#endif
"#
    )
}

/// Returns C code that defines `NAME_init` and `NAME_run`. The code calls into `runtime/capi/src/step/`.
pub fn glue(name: &str, interface: &Interface, entries: &[String], description: &[u8]) -> String {
    let arguments = interface.arguments.iter().enumerate();
    let declared =
        String::from_iter(arguments.clone().map(|(number, one)| format!(", {} p{number}", declared_type(one))));
    let pointers = String::from_iter(
        arguments.map(|(number, one)| format!("{}p{number}, ", if one.is_returned() { "" } else { "&" })),
    );
    let record = record(name, entries, description);
    format!(
        r#"{record}
stencil_status stencil_step_create_named(void *program, {INIT_PARAMS});
stencil_status stencil_step_run(void *program, stencil_step *step, const void *const *arguments);

stencil_status {name}_init({INIT_PARAMS}) {{
  return stencil_step_create_named(&program, step, file, given, count, host, context);
}}

stencil_status {name}_run(stencil_step *step{declared}) {{
  const void *arguments[] = {{{pointers}NULL}};
  return stencil_step_run(&program, step, arguments);
}}
"#
    )
}
