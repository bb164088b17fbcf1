//! Errors while IR is alive, and diagnostics that outlive it.

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

use melior::diagnostic::DiagnosticSeverity;
use mlir_sys::mlirEmitError;

use super::{Loc, SourcePosition, shim, text};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a verifier or a pass refuses its input, and where.
#[derive(Debug)]
pub struct Error {
    pub loc: Loc,
    pub message: String,
}

impl Loc {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { loc: self, message: message.into() }
    }

    pub fn remark(self, message: &str) {
        c_api!(shim::stencilEmitRemark(self.0, text::lend(message)));
    }
}

impl Error {
    fn emit(self) {
        let message = CString::new(self.message.replace('\0', "")).unwrap_or_default();
        c_api!(mlirEmitError(self.loc.0, message.as_ptr()));
    }
}

/// Runs Rust code for C++, which a panic must not cross. Emits any failure, and tells whether there was none.
pub(crate) fn guard(loc: Loc, work: impl FnOnce() -> Result<()>) -> bool {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(loc.error(format!("internal error, please report it: {}", cause.unwrap_or("unknown cause"))))
    });
    outcome.map_err(Error::emit).is_ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    Remark,
    Note,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub position: Option<SourcePosition>,
    pub message: String,
    pub notes: Vec<Diagnostic>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, position: None, message: message.into(), notes: Vec::new() }
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        Self { position: error.loc.position(), ..Self::error(error.message) }
    }
}

impl From<&melior::diagnostic::Diagnostic<'_>> for Diagnostic {
    fn from(diagnostic: &melior::diagnostic::Diagnostic) -> Self {
        let notes = (0..diagnostic.note_count()).filter_map(|number| diagnostic.note(number).ok());
        Self {
            severity: match diagnostic.severity() {
                DiagnosticSeverity::Error => Severity::Error,
                DiagnosticSeverity::Warning => Severity::Warning,
                DiagnosticSeverity::Remark => Severity::Remark,
                DiagnosticSeverity::Note => Severity::Note,
            },
            position: Loc(diagnostic.location().to_raw()).position(),
            message: diagnostic.to_string(),
            // MLIR attaches the op in generic form, which is of no use to the author of a program.
            notes: notes
                .map(|note| Self::from(&note))
                .filter(|note| !note.message.starts_with("see current"))
                .collect(),
        }
    }
}
