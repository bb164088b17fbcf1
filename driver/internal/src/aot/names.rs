//! Turns users' names into identifiers and comments that are safe in generated C and Fortran.

use std::collections::BTreeSet;

use stencil_runtime::{Param, ParamKind};

/// The most characters of a name. Fortran allows 63, and we add suffixes.
const LONGEST: usize = 50;
const OUR_PREFIX: &str = "stencil_";
/// The names that the generated procedures use, apart from those that start with [`OUR_PREFIX`].
const RESERVED: &str = "status verify check int c_bool c_int8_t c_int16_t c_int32_t c_int64_t c_float c_double";
pub const BOUNDS_ENDING: &str = "_lbound";

/// Checks that `name` can be the prefix of a library's functions.
pub fn check_library_name(name: &str) -> Result<(), String> {
    if name.len() > LONGEST {
        Err(format!("it has more than {LONGEST} letters"))
    } else if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || sanitize(name) != name {
        Err("it must be a letter followed by letters, digits and underscores".to_owned())
    } else if format!("{name}_").to_ascii_lowercase().starts_with(OUR_PREFIX) {
        Err(format!("names that start with `{OUR_PREFIX}` are the runtime's"))
    } else {
        Ok(())
    }
}

/// Replaces all but ASCII letters and digits with underscores, and cuts the name to the length of an identifier.
pub fn sanitize(name: &str) -> String {
    name.chars().take(LONGEST).map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect()
}

/// Returns an identifier for each parameter. They are distinct even if case is ignored or [`BOUNDS_ENDING`] is added.
/// None of them is among `reserved`.
pub fn identifiers(library: &str, params: &[Param], reserved: &[String]) -> Vec<String> {
    let own = [format!("mo_{library}"), format!("{library}_run"), format!("{library}_compare")];
    let mut taken = BTreeSet::from_iter(
        RESERVED.split(' ').chain(own.iter().chain(reserved).map(String::as_str)).map(str::to_lowercase),
    );
    let identifier = |param: &Param| {
        let lower = sanitize(&param.name).to_ascii_lowercase();
        let may_start = lower.starts_with(|first: char| first.is_ascii_alphabetic()) && !lower.starts_with(OUR_PREFIX);
        let stem = sanitize(&format!("{}{}", if may_start { "" } else { "arg_" }, param.name));
        let spellings = |name: &String| [name.to_lowercase(), name.to_lowercase() + BOUNDS_ENDING];
        let mut candidates = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
        let name = candidates.find(|name| spellings(name).iter().all(|one| !taken.contains(one))).unwrap_or_default();
        taken.extend(spellings(&name));
        name
    };
    params.iter().map(identifier).collect()
}

/// Describes the argument that a parameter takes, for a comment in generated code.
pub fn describe(param: &Param) -> String {
    let text = match &param.kind {
        ParamKind::Scalar { dtype } => dtype.to_string(),
        ParamKind::Field { dims, dtype, written, .. } => {
            let dims = Vec::from_iter(dims.iter().map(|dim| sanitize(dim))).join(", ");
            format!("{dtype} over ({dims}){}", if *written { ", written" } else { "" })
        }
        ParamKind::Table { source, target, width, .. } => {
            format!("{width} of {} per {}", sanitize(target), sanitize(source))
        }
    };
    text.chars().take(LONGEST).collect()
}
