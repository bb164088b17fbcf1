//! Operations.

use mlir_sys::*;

use super::attribute::unnamed;
use super::{Attr, Block, Ctx, Error, Loc, Type, Value, shim, text};

handle!(Op, MlirOperation);
printed_by!(Op, mlirOperationPrint);

impl Op {
    /// Makes an op that is in no block. Each region takes a block that belongs to no op, or stays empty.
    pub(crate) fn new(
        name: &str,
        loc: Loc,
        operands: &[Value],
        results: &[Type],
        attrs: &[(&str, Attr)],
        regions: &[Option<Block>],
    ) -> Op {
        let attrs = loc.ctx().named(attrs);
        let regions: Vec<_> = regions.iter().map(|&block| region_of(block)).collect();
        let mut state = c_api!(mlirOperationStateGet(text::lend(name), loc.0));
        c_api!(mlirOperationStateAddOperands(&mut state, operands.len() as isize, operands.as_ptr().cast()));
        c_api!(mlirOperationStateAddResults(&mut state, results.len() as isize, results.as_ptr().cast()));
        c_api!(mlirOperationStateAddAttributes(&mut state, attrs.len() as isize, attrs.as_ptr()));
        c_api!(mlirOperationStateAddOwnedRegions(&mut state, regions.len() as isize, regions.as_ptr()));
        Op(c_api!(mlirOperationCreate(&mut state)))
    }

    pub fn name(self) -> &'static str {
        text::borrow(c_api!(mlirIdentifierStr(mlirOperationGetName(self.0))))
    }

    pub fn ctx(self) -> Ctx {
        Ctx(c_api!(mlirOperationGetContext(self.0)))
    }

    pub fn loc(self) -> Loc {
        Loc(c_api!(mlirOperationGetLocation(self.0)))
    }

    pub fn set_loc(self, loc: Loc) {
        c_api!(mlirOperationSetLocation(self.0, loc.0));
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        self.loc().error(message)
    }

    pub fn operand_count(self) -> usize {
        c_api!(mlirOperationGetNumOperands(self.0)) as usize
    }

    pub fn operand(self, number: usize) -> Value {
        assert!(number < self.operand_count(), "{} has no operand {number}", self.name());
        Value(c_api!(mlirOperationGetOperand(self.0, number as isize)))
    }

    pub fn operands(self) -> Vec<Value> {
        self.operands_from(0)
    }

    pub fn operands_from(self, first: usize) -> Vec<Value> {
        (first..self.operand_count()).map(|n| Value(c_api!(mlirOperationGetOperand(self.0, n as isize)))).collect()
    }

    pub fn set_operand(self, number: usize, value: Value) {
        assert!(number < self.operand_count(), "{} has no operand {number}", self.name());
        c_api!(mlirOperationSetOperand(self.0, number as isize, value.0));
    }

    pub fn set_operands(self, values: &[Value]) {
        c_api!(mlirOperationSetOperands(self.0, values.len() as isize, values.as_ptr().cast()));
    }

    pub fn result_count(self) -> usize {
        c_api!(mlirOperationGetNumResults(self.0)) as usize
    }

    pub fn result(self, number: usize) -> Value {
        assert!(number < self.result_count(), "{} has no result {number}", self.name());
        Value(c_api!(mlirOperationGetResult(self.0, number as isize)))
    }

    pub fn results(self) -> Vec<Value> {
        (0..self.result_count()).map(|number| self.result(number)).collect()
    }

    pub fn result_types(self) -> Vec<Type> {
        (0..self.result_count()).map(|number| self.result(number).ty()).collect()
    }

    /// An inherent or a discardable attribute.
    pub fn attr(self, name: &str) -> Option<Attr> {
        Attr::new_or_none(c_api!(mlirOperationGetAttributeByName(self.0, text::lend(name))))
    }

    pub fn attrs(self) -> Vec<(&'static str, Attr)> {
        let count = c_api!(mlirOperationGetNumAttributes(self.0));
        (0..count).map(|number| unnamed(c_api!(mlirOperationGetAttribute(self.0, number)))).collect()
    }

    pub fn discardable_attrs(self) -> Vec<(&'static str, Attr)> {
        let count = c_api!(mlirOperationGetNumDiscardableAttributes(self.0));
        (0..count).map(|number| unnamed(c_api!(mlirOperationGetDiscardableAttribute(self.0, number)))).collect()
    }

    pub fn set_attr(self, name: &str, value: Attr) {
        c_api!(mlirOperationSetAttributeByName(self.0, text::lend(name), value.0));
    }

    /// Removes a discardable attribute.
    pub fn remove_attr(self, name: &str) {
        c_api!(mlirOperationRemoveDiscardableAttributeByName(self.0, text::lend(name)));
    }

    pub fn region_count(self) -> usize {
        c_api!(mlirOperationGetNumRegions(self.0)) as usize
    }

    /// The first block of a region; none if the region is empty.
    pub fn region(self, number: usize) -> Option<Block> {
        assert!(number < self.region_count(), "{} has no region {number}", self.name());
        Block::new_or_none(c_api!(mlirRegionGetFirstBlock(mlirOperationGetRegion(self.0, number as isize))))
    }

    /// The first block of each region that has one.
    pub fn blocks(self) -> impl Iterator<Item = Block> {
        (0..self.region_count()).filter_map(move |number| self.region(number))
    }

    pub fn body(self) -> Block {
        self.region(0).expect("the op has a body")
    }

    /// Takes the block out of a region, for another op.
    pub fn take_region(self, number: usize) -> Option<Block> {
        self.region(number).inspect(|block| c_api!(mlirBlockDetach(block.0)))
    }

    /// Gives an empty region a block that belongs to no op.
    pub fn fill_region(self, number: usize, block: Block) {
        assert!(self.region(number).is_none() && block.parent().is_none());
        c_api!(mlirRegionAppendOwnedBlock(mlirOperationGetRegion(self.0, number as isize), block.0));
    }

    pub fn block(self) -> Block {
        Block::new_or_none(c_api!(mlirOperationGetBlock(self.0))).expect("the op is in a block")
    }

    pub fn parent(self) -> Option<Op> {
        Op::new_or_none(c_api!(mlirOperationGetParentOperation(self.0)))
    }

    /// This op, its parent, and so on.
    pub fn ancestors(self) -> impl Iterator<Item = Op> {
        std::iter::successors(Some(self), |op| op.parent())
    }

    /// This op or the ancestor that lies directly in `block`.
    pub fn ancestor_in(self, block: Block) -> Option<Op> {
        self.ancestors().find(|op| Block::new_or_none(c_api!(mlirOperationGetBlock(op.0))) == Some(block))
    }

    /// Whether `other` is this op or is nested in it.
    pub fn contains(self, other: Op) -> bool {
        other.ancestors().any(|op| op == self)
    }

    /// Every op nested in this one, each before the ops in its own regions.
    pub fn descendants(self) -> Vec<Op> {
        self.blocks().flat_map(Block::descendants).collect()
    }

    pub fn next(self) -> Option<Op> {
        Op::new_or_none(c_api!(mlirOperationGetNextInBlock(self.0)))
    }

    /// For two ops of one block.
    pub fn is_before(self, other: Op) -> bool {
        assert!(self.block() == other.block(), "the ops are in different blocks");
        c_api!(mlirOperationIsBeforeInBlock(self.0, other.0))
    }

    /// Whether all that uses its results lies after `other`, in that op's block.
    pub fn is_used_only_after(self, other: Op) -> bool {
        let is_later = |user: Op| user.ancestor_in(other.block()).is_some_and(|user| other.is_before(user));
        self.results().into_iter().flat_map(Value::users).all(is_later)
    }

    pub fn move_before(self, other: Op) {
        c_api!(mlirOperationMoveBefore(self.0, other.0));
    }

    pub fn move_after(self, other: Op) {
        c_api!(mlirOperationMoveAfter(self.0, other.0));
    }

    pub(crate) fn detach(self) {
        c_api!(mlirOperationRemoveFromParent(self.0));
    }

    pub fn is_used(self) -> bool {
        (0..self.result_count()).any(|number| self.result(number).is_used())
    }

    pub fn erase(self) {
        assert!(!self.is_used(), "{} is still used", self.name());
        c_api!(mlirOperationDestroy(self.0));
    }

    /// Replaces the results and erases the op.
    pub fn replace(self, with: &[Value]) {
        assert_eq!(self.result_count(), with.len(), "{} has another number of results", self.name());
        with.iter().enumerate().for_each(|(number, &value)| self.result(number).replace_uses(value));
        self.erase();
    }

    /// Whether neither this op nor any in it reads, writes or allocates.
    pub fn is_effect_free(self) -> bool {
        c_api!(shim::stencilOpIsEffectFree(self.0))
    }

    /// Whether the op is unused and at most reads.
    pub fn is_dead(self) -> bool {
        c_api!(shim::stencilOpIsDead(self.0))
    }

    /// A hash of the name and the attributes.
    pub fn shape_hash(self) -> usize {
        c_api!(shim::stencilOpHashShape(self.0))
    }

    /// Whether both ops do the same to the same operands.
    pub fn is_equivalent(self, other: Op) -> bool {
        c_api!(shim::stencilOpsAreEquivalent(self.0, other.0))
    }

    /// A copy that is in no block, with empty regions.
    pub(crate) fn shell(self) -> Op {
        Op(c_api!(shim::stencilOpCloneWithoutRegions(self.0)))
    }
}

fn region_of(block: Option<Block>) -> MlirRegion {
    let region = c_api!(mlirRegionCreate());
    if let Some(block) = block {
        assert!(block.parent().is_none(), "the block belongs to an op");
        c_api!(mlirRegionAppendOwnedBlock(region, block.0));
    }
    region
}
