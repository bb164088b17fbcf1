//! Source locations.

use std::fmt;

use mlir_sys::*;

use super::{Ctx, text};

handle!(
    /// Where an op came from.
    Loc,
    MlirLocation
);
printed_by!(Loc, mlirLocationPrint);

/// Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourcePosition {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for SourcePosition {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl Ctx {
    pub fn unknown_loc(self) -> Loc {
        Loc(c_api!(mlirLocationUnknownGet(self.0)))
    }

    pub fn file_loc(self, file: &str, line: u32, column: u32) -> Loc {
        Loc(c_api!(mlirLocationFileLineColGet(self.0, text::lend(file), line, column)))
    }
}

impl Loc {
    pub fn ctx(self) -> Ctx {
        Ctx(c_api!(mlirLocationGetContext(self.0)))
    }

    /// The location of an op that stands for both.
    pub fn fuse(self, other: Loc) -> Loc {
        if self == other {
            return self;
        }
        Loc(c_api!(mlirLocationFusedGet(self.ctx().0, 2, [self.0, other.0].as_ptr(), mlirAttributeGetNull())))
    }

    /// This location, in code that was inlined at `caller`.
    pub fn called_from(self, caller: Loc) -> Loc {
        Loc(c_api!(mlirLocationCallSiteGet(self.0, caller.0)))
    }

    /// The first position in a file that this names.
    pub fn position(self) -> Option<SourcePosition> {
        if c_api!(mlirLocationIsAFileLineColRange(self.0)) {
            let file = c_api!(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(self.0)));
            return Some(SourcePosition {
                file: text::borrow(file).to_owned(),
                line: c_api!(mlirLocationFileLineColRangeGetStartLine(self.0)) as u32,
                column: c_api!(mlirLocationFileLineColRangeGetStartColumn(self.0)) as u32,
            });
        }
        self.children().into_iter().find_map(Loc::position)
    }

    /// That position, then the position of each call that it was inlined through.
    pub fn calls(self) -> Vec<SourcePosition> {
        let mut chains = self.children().into_iter().map(Loc::calls);
        if c_api!(mlirLocationIsACallSite(self.0)) {
            return chains.flatten().collect();
        }
        chains.find(|chain| !chain.is_empty()).unwrap_or_else(|| Vec::from_iter(self.position()))
    }

    /// This location, for an op whose result of that number the source calls `name`.
    pub fn naming(self, result: usize, name: &str) -> Loc {
        Loc(c_api!(mlirLocationNameGet(self.ctx().0, text::lend(&format!("{name}#{result}")), self.0)))
    }

    /// All that [`Loc::naming`] has been given.
    pub fn names(self) -> Vec<(usize, &'static str)> {
        let mut names = Vec::from_iter(self.children().into_iter().flat_map(Loc::names));
        if c_api!(mlirLocationIsAName(self.0)) {
            let label = text::borrow(c_api!(mlirIdentifierStr(mlirLocationNameGetName(self.0))));
            names.extend(label.rsplit_once('#').and_then(|(name, result)| Some((result.parse().ok()?, name))));
        }
        names
    }

    fn children(self) -> Vec<Loc> {
        if c_api!(mlirLocationIsAFused(self.0)) {
            let mut parts = vec![self; c_api!(mlirLocationFusedGetNumLocations(self.0)) as usize];
            c_api!(mlirLocationFusedGetLocations(self.0, parts.as_mut_ptr().cast()));
            parts
        } else if c_api!(mlirLocationIsACallSite(self.0)) {
            vec![Loc(c_api!(mlirLocationCallSiteGetCallee(self.0))), Loc(c_api!(mlirLocationCallSiteGetCaller(self.0)))]
        } else if c_api!(mlirLocationIsAName(self.0)) {
            vec![Loc(c_api!(mlirLocationNameGetChildLoc(self.0)))]
        } else {
            Vec::new()
        }
    }
}
