//! Upstream choices and loops.

use super::*;
use crate::ir::{Block, Value};

impl Select {
    pub fn condition(self) -> Value {
        self.operand(0)
    }

    pub fn branch(self, taken: bool) -> Value {
        self.operand(if taken { 1 } else { 2 })
    }
}

impl If {
    pub fn condition(self) -> Value {
        self.operand(0)
    }

    /// An `scf.if` without results may have no `else`.
    pub fn branch(self, taken: bool) -> Option<Block> {
        self.region(usize::from(!taken))
    }
}

impl For {
    pub fn start(self) -> Value {
        self.operand(0)
    }

    pub fn stop(self) -> Value {
        self.operand(1)
    }

    pub fn step(self) -> Value {
        self.operand(2)
    }

    pub fn inits(self) -> Vec<Value> {
        self.operands_from(3)
    }

    pub fn counter(self) -> Value {
        self.body().arg(0)
    }

    pub fn carried(self) -> Vec<Value> {
        self.body().args().split_off(1)
    }
}
