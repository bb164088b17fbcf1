//! Replaces each `stencil.call` by the statements of the program that it names.
//!
//! ```text
//! stencil.program @copy(%from, %to) { %t = load %from; store %t into %to }
//! stencil.program @both(%a, %b, %c) {            stencil.program @both(%a, %b, %c) {
//!   stencil.call @copy(%a, %b)             =>      %t = load %a; store %t into %b
//!   stencil.call @copy(%b, %c) }                   %u = load %b; store %u into %c }
//! ```
//!
//! A load is a snapshot and stores happen in order, so this holds however the arguments share memory.

use stencil_dialects::ops::Callees;
use stencil_dialects::prelude::*;

use crate::prepare::specialize::check_static;

pub fn inline_calls(program: ops::Program) {
    let mut pending = program.calls();
    if pending.is_empty() {
        return;
    }
    let callees = Callees::of(program);
    while let Some(call) = pending.pop() {
        let (callee, builder) = (callees.get(call), Builder::before(*call));
        let mut mapping = Mapping::of(&callee.params(), &call.arguments());
        for (param, argument) in callee.params().into_iter().zip(call.arguments()) {
            if let Some(value) = callee.param_attr(param.number(), "static") {
                mapping.set(param, check_static(builder, argument, value, &callee.param_name(param.number())));
            }
        }
        for op in callee.body().ops() {
            let copy = builder.copy(op, &mut mapping);
            for op in copy.descendants().into_iter().chain([copy]) {
                op.set_loc(op.loc().called_from(call.loc()));
                pending.extend(ops::Call::of(op));
            }
        }
        call.erase();
    }
}
