//! Every pass, and the order in which they run.

use std::sync::Once;

use crate::options::Options;

/// Makes the passes known to MLIR.
pub fn register() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| stencil_dialects::pass::register(&[], &[]));
}

/// The passes that take a program to the `llvm` dialect, written as for `--pass-pipeline`.
pub fn pipeline(options: &str) -> Result<String, String> {
    register();
    options.parse::<Options>()?;
    Ok("canonicalize".to_owned())
}
