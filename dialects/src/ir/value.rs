//! SSA values.

use mlir_sys::*;

use super::{Attr, Block, Loc, Op, Type};

handle!(Value, MlirValue);
printed_by!(Value, mlirValuePrint);

impl Value {
    pub fn ty(self) -> Type {
        Type(c_api!(mlirValueGetType(self.0)))
    }

    pub fn set_type(self, ty: Type) {
        c_api!(mlirValueSetType(self.0, ty.0));
    }

    pub fn loc(self) -> Loc {
        Loc(c_api!(mlirValueGetLocation(self.0)))
    }

    /// The op whose result this is; none for a block's argument.
    pub fn def(self) -> Option<Op> {
        c_api!(mlirValueIsAOpResult(self.0)).then(|| Op(c_api!(mlirOpResultGetOwner(self.0))))
    }

    /// The block that defines this value.
    pub fn block(self) -> Block {
        self.def().map_or_else(|| Block(c_api!(mlirBlockArgumentGetOwner(self.0))), Op::block)
    }

    /// Which result of its op, or argument of its block, this is.
    pub fn number(self) -> usize {
        match self.def() {
            Some(_) => c_api!(mlirOpResultGetResultNumber(self.0)) as usize,
            None => c_api!(mlirBlockArgumentGetArgNumber(self.0)) as usize,
        }
    }

    pub fn is_defined_inside(self, op: Op) -> bool {
        self.block().parent().is_some_and(|parent| op.contains(parent))
    }

    pub fn is_used(self) -> bool {
        !c_api!(mlirValueGetFirstUse(self.0)).ptr.is_null()
    }

    /// Each use, as an op and the number of its operand.
    pub fn uses(self) -> Vec<(Op, usize)> {
        let mut uses = Vec::new();
        let mut next = c_api!(mlirValueGetFirstUse(self.0));
        while !next.ptr.is_null() {
            uses.push((Op(c_api!(mlirOpOperandGetOwner(next))), c_api!(mlirOpOperandGetOperandNumber(next)) as usize));
            next = c_api!(mlirOpOperandGetNextUse(next));
        }
        uses
    }

    pub fn users(self) -> impl Iterator<Item = Op> {
        self.uses().into_iter().map(|(user, _)| user)
    }

    pub fn replace_uses(self, with: Value) {
        if self != with {
            c_api!(mlirValueReplaceAllUsesOfWith(self.0, with.0));
        }
    }

    /// The value of an `arith.constant`.
    pub fn constant(self) -> Option<Attr> {
        self.def().filter(|op| op.name() == "arith.constant")?.attr("value")
    }

    pub fn constant_int(self) -> Option<i64> {
        self.constant()?.as_int()
    }
}
