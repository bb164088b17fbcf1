//! Replaces each static scalar by its constant, and checks at run time that the argument matches. It also drops `skip`
//! from the type of a table that holds no skip values, so that reads through it need no tests.
//!
//! ```text
//! %order: i32 {static = 4 : i32}                    stencil.check %order == 4; every use takes the constant
//! %c2e: !neighbor.table<..., 3, skip>         =>    %c2e: !neighbor.table<..., 3>
//!     {skips = false}
//! ```
//!
//! The other facts about parameters, such as layout and aliasing, stay attributes for later passes to use.

use stencil_dialects::prelude::*;

pub fn specialize(program: ops::Program) {
    let dicts = program.param_dicts();
    for ((param, facts), dict) in program.params().into_iter().zip(program.facts()).zip(dicts) {
        if let Some(table) = param.ty().as_table() {
            param.set_type(TableType { skip: facts.has_skips, ..table }.ty());
        } else if let Some(value) = dict.get("static") {
            let (uses, builder) = (param.uses(), Builder::at_start(program.body(), param.loc()));
            let constant = check_static(builder, param, value, &program.param_name(param.number()));
            uses.into_iter().for_each(|(user, operand)| user.set_operand(operand, constant));
        }
    }
}

/// Emits a check that the argument for the static parameter `name` is the integer `value`, and returns that constant.
pub fn check_static(builder: Builder, argument: Value, value: Attr, name: &str) -> Value {
    let number = value.as_int().expect("the verifier checks that a static value is an integer");
    let constant = builder.constant(argument.ty(), value);
    let problem = format!("argument `{name}` is static, and the program was compiled for {number}");
    builder.check(builder.cmpi(IntPredicate::Eq, argument, constant), &problem);
    constant
}
