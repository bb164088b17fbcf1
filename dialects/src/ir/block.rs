//! Blocks. Until the last lowering every region has one, so regions need no handle.

use mlir_sys::*;

use super::{Loc, Op, Type, Value};

handle!(Block, MlirBlock);

impl Block {
    /// A block that belongs to no op yet.
    pub fn new(arguments: &[Type], loc: Loc) -> Block {
        let locs = vec![loc.0; arguments.len()];
        Block(c_api!(mlirBlockCreate(arguments.len() as isize, arguments.as_ptr().cast(), locs.as_ptr())))
    }

    pub fn parent(self) -> Option<Op> {
        Op::new_or_none(c_api!(mlirBlockGetParentOperation(self.0)))
    }

    /// This block and the later ones of its region, of which there are some once branches are lowered.
    pub fn and_following(self) -> Vec<Block> {
        std::iter::successors(Some(self), |block| Block::new_or_none(c_api!(mlirBlockGetNextInRegion(block.0))))
            .collect()
    }

    pub fn arg_count(self) -> usize {
        c_api!(mlirBlockGetNumArguments(self.0)) as usize
    }

    pub fn arg(self, number: usize) -> Value {
        assert!(number < self.arg_count(), "the block has no argument {number}");
        Value(c_api!(mlirBlockGetArgument(self.0, number as isize)))
    }

    pub fn args(self) -> Vec<Value> {
        (0..self.arg_count()).map(|number| self.arg(number)).collect()
    }

    pub fn add_arg(self, ty: Type, loc: Loc) -> Value {
        Value(c_api!(mlirBlockAddArgument(self.0, ty.0, loc.0)))
    }

    pub fn erase_arg(self, number: usize) {
        assert!(!self.arg(number).is_used(), "argument {number} is still used");
        c_api!(mlirBlockEraseArgument(self.0, number as u32));
    }

    pub fn first(self) -> Option<Op> {
        Op::new_or_none(c_api!(mlirBlockGetFirstOperation(self.0)))
    }

    /// The ops that the block holds now, so that the caller may add and erase some as it goes.
    pub fn ops(self) -> Vec<Op> {
        std::iter::successors(self.first(), |op| op.next()).collect()
    }

    pub fn terminator(self) -> Option<Op> {
        Op::new_or_none(c_api!(mlirBlockGetTerminator(self.0)))
    }

    /// [`Block::ops`] without the terminator.
    pub fn statements(self) -> Vec<Op> {
        let mut ops = self.ops();
        if self.terminator().is_some() {
            ops.pop();
        }
        ops
    }

    /// The terminator's operands.
    pub fn yielded(self) -> Vec<Value> {
        self.terminator().map(Op::operands).unwrap_or_default()
    }

    /// Every op inside, each before the ops in its regions.
    pub fn descendants(self) -> Vec<Op> {
        fn collect(block: Block, ops: &mut Vec<Op>) {
            for op in std::iter::successors(block.first(), |op| op.next()) {
                ops.push(op);
                op.blocks().for_each(|block| collect(block, ops));
            }
        }
        let mut ops = Vec::new();
        collect(self, &mut ops);
        ops
    }

    /// Takes an op that is in no block.
    pub(crate) fn insert(self, before: Option<Op>, op: Op) {
        match before {
            Some(before) => c_api!(mlirBlockInsertOwnedOperationBefore(self.0, before.0, op.0)),
            None => c_api!(mlirBlockAppendOwnedOperation(self.0, op.0)),
        }
    }

    /// Moves `first` and the ops after it into a new block, and ends this one with a branch to that.
    pub fn split_before(self, first: Op) {
        let (rest, loc) = (Block::new(&[], first.loc()), first.loc());
        c_api!(mlirRegionInsertOwnedBlockAfter(mlirBlockGetParentRegion(self.0), self.0, rest.0));
        for op in Vec::from_iter(std::iter::successors(Some(first), |op| op.next())) {
            op.detach();
            rest.insert(None, op);
        }
        let mut state = c_api!(mlirOperationStateGet(super::text::lend("llvm.br"), loc.0));
        c_api!(mlirOperationStateAddSuccessors(&mut state, 1, &rest.0));
        self.insert(None, Op(c_api!(mlirOperationCreate(&mut state))));
    }

    /// Erases a block that belongs to no op.
    pub fn discard(self) {
        assert!(self.parent().is_none(), "the block belongs to an op");
        c_api!(mlirBlockDestroy(self.0));
    }
}
