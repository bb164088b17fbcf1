//! Verifies a program's calls: their arguments, and that inlining them ends with a program of bounded size.

use rustc_hash::FxHashMap;

use super::ensure;
use super::shape::{same, types};
use crate::ops::Callees;
use crate::prelude::*;

/// The most calls that may be open at once, which is limited because inlining and the interpreter recurse into them.
const MAX_DEPTH: usize = 64;
/// The most ops that a program's calls may stand for.
const MOST_OPS: usize = 500_000;

pub fn verify(program: ops::Program) -> Result<()> {
    let calls = program.calls();
    if calls.is_empty() {
        return Ok(());
    }
    let mut graph = CallGraph { callees: Callees::of(program), open: vec![program], known: FxHashMap::default() };
    let mut ops = 0;
    for call in calls {
        let name = call.callee();
        let callee = graph.callees.find(call).ok_or_else(|| call.error(format!("there is no program @{name}")))?;
        same(*call, &format!("the arguments of @{name}"), &types(&call.arguments()), &types(&callee.params()))?;
        let expansion = graph.expand(call, callee)?;
        ops += expansion.ops;
        ensure!(ops <= MOST_OPS, call, "a program's calls may stand for at most {MOST_OPS} ops");
        ensure!(
            !expansion.has_checks || call.is_statement(),
            call,
            "@{name} has a `stencil.check` or a static parameter, so it cannot be called inside a `stencil.loop`"
        );
        if callee.is_unaliased() {
            ensure!(program.is_unaliased(), call, "@{name} is `stencil.unaliased`, so its caller must be too");
            let arguments = call.arguments();
            let is_repeated = |number: usize| arguments.iter().filter(|&&one| one == arguments[number]).count() > 1;
            ensure!(
                !(0..arguments.len()).any(|number| expansion.writes[number] && is_repeated(number)),
                call,
                "@{name} is `stencil.unaliased`, so a field that it writes may be passed only once"
            );
        }
    }
    Ok(())
}

/// What a program amounts to once its calls are inlined.
#[derive(Clone)]
struct Expansion {
    ops: usize,
    /// The most calls that are open at once, counting the call of this program.
    depth: usize,
    has_checks: bool,
    /// Whether each parameter is stored to.
    writes: Vec<bool>,
}

struct CallGraph {
    callees: Callees,
    /// The programs whose calls are being followed, outermost first.
    open: Vec<ops::Program>,
    known: FxHashMap<ops::Program, Expansion>,
}

impl CallGraph {
    /// Follows a call. MLIR may not have verified `callee` yet, so this skips what that verification will refuse.
    fn expand(&mut self, call: ops::Call, callee: ops::Program) -> Result<Expansion> {
        ensure!(!self.open.contains(&callee), call, "@{} calls itself, directly or through others", callee.symbol());
        let depth = self.known.get(&callee).map_or(1, |known| known.depth);
        ensure!(self.open.len() - 1 + depth <= MAX_DEPTH, call, "calls may be nested at most {MAX_DEPTH} deep");
        if let Some(known) = self.known.get(&callee) {
            return Ok(known.clone());
        }
        let (inside, params) = (callee.descendants(), callee.params());
        let dicts = callee.attr("params").and_then(Attr::as_array).unwrap_or_default();
        let mut all = Expansion {
            ops: inside.len() + 1,
            depth,
            has_checks: inside.iter().any(|op| op.is(OpKind::Check))
                || dicts.iter().any(|dict| dict.get("static").is_some()),
            writes: params.iter().map(|param| param.users().any(|user| user.is(OpKind::Store))).collect(),
        };
        self.open.push(callee);
        for inner in callee.calls() {
            let Some(next) = self.callees.find(inner) else { continue };
            let part = self.expand(inner, next)?;
            all.ops = (all.ops + part.ops).min(MOST_OPS + 1);
            all.depth = all.depth.max(part.depth + 1);
            all.has_checks |= part.has_checks;
            let written = inner.arguments().into_iter().zip(part.writes).filter(|&(_, is_written)| is_written);
            for number in written.filter_map(|(field, _)| params.iter().position(|&param| param == field)) {
                all.writes[number] = true;
            }
        }
        self.open.pop();
        self.known.insert(callee, all.clone());
        Ok(all)
    }
}
