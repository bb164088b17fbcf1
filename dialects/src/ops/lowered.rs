//! Accessors of the `stencil` ops that passes introduce into programs and stages.

use stencil_base::Keyword;

use super::*;
use crate::ir::{Attr, Value};

impl Math {
    /// Returns the function, or `None` if its keyword is unknown, which the verifier refuses.
    pub(crate) fn known_function(self) -> Option<MathFunction> {
        MathFunction::from_keyword(&self.required("function", Attr::as_string)).ok()
    }

    pub fn function(self) -> MathFunction {
        self.known_function().expect("the verifier checks the keyword")
    }
}

impl Require {
    pub fn memory(self) -> Value {
        self.operand(0)
    }

    pub fn domain(self) -> Domain {
        Domain::new(&self.required("dims", Attr::as_dims), &self.operands_from(1))
    }
}

impl Check {
    pub fn condition(self) -> Value {
        self.operand(0)
    }

    pub fn message(self) -> String {
        self.required("message", Attr::as_string)
    }
}

/// Something that kernels may find wrong with a call.
pub enum Site {
    /// A read that may lie outside an argument. `place` is its source location, as text for an error message.
    Read { param: usize, axis: usize, place: String },
    /// A `stencil.check` that depends on a field, with its message.
    Check(String),
}

impl Report {
    /// Returns the field of one `i64` that holds the 1-based index of an entry of [`Report::sites`], or 0.
    pub fn site(self) -> Value {
        self.operand(0)
    }

    pub fn position(self) -> Value {
        self.operand(1)
    }

    /// Returns what may be reported, or `None` if an entry of the attribute is malformed.
    pub fn sites(self) -> Option<Vec<Site>> {
        let site = |entry: Attr| {
            if let Some(message) = entry.as_string() {
                return Some(Site::Check(message));
            }
            let [param, axis, place] = entry.as_array()?[..] else { return None };
            let [param, axis] = [param, axis].map(|number| usize::try_from(number.as_int()?).ok());
            Some(Site::Read { param: param?, axis: axis?, place: place.as_string()? })
        };
        self.required("sites", Attr::as_array).into_iter().map(site).collect()
    }

    pub fn is_after_stores(self) -> bool {
        self.attr("after_stores").is_some()
    }
}

impl Alloc {
    /// Returns the temporary's domain, with its dimensions ordered from the largest stride to the contiguous one.
    pub fn domain(self) -> Domain {
        Domain::new(&self.required("dims", Attr::as_dims), &self.operands())
    }

    /// Returns the number of the temporary's buffer. Temporaries with the same number share memory.
    pub fn buffer(self) -> i64 {
        self.required("buffer", Attr::as_int)
    }
}
