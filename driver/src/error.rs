//! What can go wrong, in words for the user.

use std::fmt;

use stencil_dialects::ir;

/// The result of parsing, compiling or running.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a program was refused or a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program is not valid, or cannot be compiled.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Program(Vec<Diagnostic>),
    /// The arguments do not suit the program, or the machine cannot run it.
    #[error(transparent)]
    Run(#[from] stencil_runtime::Error),
    /// LLVM could not generate or load the code.
    #[error("code generation failed: {0}")]
    Codegen(String),
}

/// A message about a place in a program's source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// `error`, `warning`, `remark` or `note`.
    pub severity: &'static str,
    /// What is the matter.
    pub message: String,
    /// The file, and the line and column counted from 1.
    pub position: Option<(String, u32, u32)>,
    /// The text of that line.
    pub source_line: Option<String>,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some((file, line, column)) = &self.position {
            write!(formatter, "{file}:{line}:{column}: ")?;
        }
        write!(formatter, "{}: {}", self.severity, self.message)?;
        if let (Some(text), Some((_, _, column))) = (&self.source_line, &self.position) {
            let before = text.char_indices().take_while(|&(offset, _)| offset + 1 < *column as usize);
            let indent: String = before.map(|(_, letter)| if letter == '\t' { '\t' } else { ' ' }).collect();
            write!(formatter, "\n{text}\n{indent}^")?;
        }
        Ok(())
    }
}

/// The text that a program was parsed from, for quoting.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    pub file: String,
    pub text: String,
}

impl Source {
    pub fn quote(&self, diagnostics: Vec<ir::Diagnostic>) -> Vec<Diagnostic> {
        let with_notes = |mut diagnostic: ir::Diagnostic| {
            let notes = std::mem::take(&mut diagnostic.notes);
            std::iter::once(diagnostic).chain(notes)
        };
        diagnostics.into_iter().flat_map(with_notes).map(|diagnostic| self.quote_one(diagnostic)).collect()
    }

    pub fn error(&self, mut diagnostics: Vec<ir::Diagnostic>) -> Error {
        diagnostics.retain(|diagnostic| diagnostic.severity != ir::Severity::Remark);
        Error::Program(self.quote(diagnostics))
    }

    fn quote_one(&self, diagnostic: ir::Diagnostic) -> Diagnostic {
        let here = diagnostic.position.as_ref().filter(|position| position.file == self.file);
        let line = here.and_then(|position| self.text.lines().nth((position.line as usize).checked_sub(1)?));
        Diagnostic {
            severity: match diagnostic.severity {
                ir::Severity::Error => "error",
                ir::Severity::Warning => "warning",
                ir::Severity::Remark => "remark",
                ir::Severity::Note => "note",
            },
            source_line: line.map(str::to_owned),
            position: diagnostic.position.map(|position| (position.file, position.line, position.column)),
            message: diagnostic.message,
        }
    }
}
