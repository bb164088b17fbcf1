//! Accessors of `stencil.call`, and the lookup of the program that a call names.

use rustc_hash::FxHashMap;

use super::*;
use crate::ir::{Attr, Value};

impl Call {
    /// Returns the name of the program that is called.
    pub fn callee(self) -> String {
        self.required("callee", Attr::as_dim).name()
    }

    pub fn arguments(self) -> Vec<Value> {
        self.operands()
    }
}

impl Program {
    /// Returns the program's own calls, also those in loops, in order.
    pub fn calls(self) -> Vec<Call> {
        fn collect(block: crate::ir::Block, calls: &mut Vec<Call>) {
            for op in block.ops() {
                calls.extend(Call::of(op));
                Loop::of(op).into_iter().flat_map(|op| op.blocks()).for_each(|body| collect(body, calls));
            }
        }
        let mut calls = Vec::new();
        collect(self.body(), &mut calls);
        calls
    }
}

/// The programs of a module, by name.
pub struct Callees(FxHashMap<String, Program>);

impl Callees {
    /// Lists the programs that lie beside `program`, and that one itself. They need not have been verified yet.
    pub fn of(program: Program) -> Self {
        let named = |other: Program| other.region(0).and(Some((other.attr("sym_name")?.as_string()?, other)));
        Self(Program::among(program.block().ops()).filter(|one| one.region_count() == 1).filter_map(named).collect())
    }

    pub fn find(&self, call: Call) -> Option<Program> {
        self.0.get(&call.attr("callee")?.as_dim()?.name()).copied()
    }

    /// Returns the program that a verified call runs.
    pub fn get(&self, call: Call) -> Program {
        self.find(call).expect("the verifier checks that the program exists")
    }
}
