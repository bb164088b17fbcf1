//! The `neighbor` ops.

use super::*;
use crate::ir::{Attr, TableType, Value};

fn table_type(table: Value) -> TableType {
    table.ty().as_table().expect("ODS checks that this is a table")
}

impl Lookup {
    pub fn table(self) -> Value {
        self.operand(0)
    }

    pub fn table_type(self) -> TableType {
        table_type(self.table())
    }

    pub fn source(self) -> Value {
        self.operand(1)
    }

    pub fn slot(self) -> Value {
        self.operand(2)
    }
}

impl Reduce {
    pub fn table(self) -> Value {
        self.operand(0)
    }

    pub fn table_type(self) -> TableType {
        table_type(self.table())
    }

    pub fn source(self) -> Value {
        self.operand(1)
    }

    pub fn inits(self) -> Vec<Value> {
        self.operands_from(2)
    }

    pub fn slot(self) -> Value {
        self.body().arg(0)
    }

    pub fn neighbor(self) -> Value {
        self.body().arg(1)
    }

    pub fn accumulators(self) -> Vec<Value> {
        self.body().args().split_off(2)
    }
}

impl TableRange {
    pub fn table(self) -> Value {
        self.operand(0)
    }

    pub fn rows(self) -> Range {
        Range { dim: table_type(self.table()).source, start: self.operand(1), stop: self.operand(2) }
    }

    /// None for all slots.
    pub fn slot(self) -> Option<i64> {
        self.attr("slot").and_then(Attr::as_int)
    }
}
