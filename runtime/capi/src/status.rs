//! How errors reach C: as a status, and a message that each thread keeps.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{self, AssertUnwindSafe};

use stencil_runtime::Error;

const OK: c_int = 0;
const REFUSED: c_int = 1;
const FAILED: c_int = 2;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

pub struct Failure {
    status: c_int,
    message: String,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn refusal(message: impl Into<String>) -> Self {
        Self { status: REFUSED, message: message.into() }
    }

    pub fn of_argument(name: &str, problem: impl std::fmt::Display) -> Self {
        Self::refusal(format!("argument `{name}` {problem}"))
    }

    pub fn reworded(self, message: String) -> Self {
        Self { message, ..self }
    }

    /// Turns a refusal into a failure, since outputs may already have been written.
    pub fn after_writing(self) -> Self {
        Self { status: FAILED, ..self }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use Error::*;
        let is_refusal = matches!(error, Argument { .. } | Layout(_) | TableEntry { .. } | Check(_) | OtherRank { .. });
        Self { status: if is_refusal { REFUSED } else { FAILED }, message: error.to_string() }
    }
}

/// Runs the body of an exported function. An error or a panic becomes a status, and this thread's message.
#[inline]
pub fn guard(work: impl FnOnce() -> Result<()>) -> c_int {
    let internal = |_| Err(Failure { status: FAILED, message: "internal error in stencil-mlir's runtime".to_owned() });
    let Err(Failure { status, message }) = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(internal) else {
        return OK;
    };
    _ = MESSAGE.try_with(|kept| kept.replace(CString::new(message.replace('\0', " ")).unwrap_or_default()));
    status
}

#[unsafe(no_mangle)]
extern "C" fn stencil_message() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
