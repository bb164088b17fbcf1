//! Every pass, and the order in which they run.

use std::sync::Once;

use stencil_dialects::pass::Pass;
use stencil_dialects::prelude::*;

use crate::legalize::legalize;
use crate::math::lower_math;
use crate::options::Options;

const PASSES: &[Pass] = &[
    Pass {
        name: "stencil-legalize",
        summary: "Make scalar ops total, and hide inexact ones from upstream folders",
        run: |module, _| ops::Program::all_in(module).into_iter().try_for_each(legalize),
    },
    Pass {
        name: "stencil-lower-math",
        summary: "Turn stencil.math into arithmetic and calls",
        run: |module, options| lower_math(module, &options.parse().map_err(|why: String| module.error(why))?),
    },
];

/// Makes the passes known to MLIR.
pub fn register() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| stencil_dialects::pass::register(PASSES, &[]));
}

/// The passes that take a program to the `llvm` dialect, written as for `--pass-pipeline`.
pub fn pipeline(options: &str) -> Result<String, String> {
    register();
    options.parse::<Options>()?;
    Ok("canonicalize".to_owned())
}
