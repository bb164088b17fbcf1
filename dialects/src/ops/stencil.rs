//! Accessors of the `stencil` ops that users write.

use stencil_base::Keyword;

use super::*;
use crate::ir::{Attr, Dim, Value};

impl DimDecl {
    pub fn dim(self) -> Dim {
        self.ctx().dim(&self.required("sym_name", Attr::as_string))
    }

    /// Returns the dimension's kind, or `None` if its keyword is unknown, which the verifier refuses.
    pub fn kind(self) -> Option<DimKind> {
        DimKind::from_keyword(&self.required("kind", Attr::as_string)).ok()
    }

    /// Returns the matching dimension of full levels, if this is a dimension of half levels.
    pub fn full(self) -> Option<Dim> {
        self.attr("full")?.as_dim()
    }
}

impl Program {
    /// Returns the programs of a module.
    pub fn all_in(module: Op) -> Vec<Program> {
        Program::among(module.body().ops()).collect()
    }

    /// Returns the program that is or holds an op.
    pub fn around(op: Op) -> Option<Program> {
        op.ancestors().find_map(Program::of)
    }

    pub fn symbol(self) -> String {
        self.required("sym_name", Attr::as_string)
    }

    pub fn params(self) -> Vec<Value> {
        self.body().args()
    }

    /// Returns the attribute dictionary of each parameter.
    pub fn param_dicts(self) -> Vec<Attr> {
        self.required("params", Attr::as_array)
    }

    pub fn param_attr(self, number: usize, key: &str) -> Option<Attr> {
        self.param_dicts().get(number)?.get(key)
    }

    pub fn param_name(self, number: usize) -> String {
        self.param_attr(number, "name").and_then(Attr::as_string).unwrap_or_default()
    }

    pub fn set_param_attr(self, number: usize, key: &str, value: Attr) {
        let mut dicts = self.param_dicts();
        dicts[number] = dicts[number].with_entry(key, value);
        self.set_attr("params", self.ctx().array_attr(&dicts));
    }

    /// Returns the dimensions that the program's module declares.
    pub fn declared_dims(self) -> Vec<(Dim, DimKind)> {
        DimDecl::among(self.block().ops()).filter_map(|decl| Some((decl.dim(), decl.kind()?))).collect()
    }

    /// Declares a dimension whose name nothing else in the module has.
    pub fn declare_fresh_dim(self, stem: &str, kind: DimKind) -> Dim {
        let is_taken = |name: &String| {
            self.block().ops().iter().any(|op| op.attr("sym_name").and_then(Attr::as_string).as_ref() == Some(name))
        };
        let name = (0..).map(|number| format!("{stem}{number}")).find(|name| !is_taken(name));
        crate::Builder::before(*self).declare_dim(&name.expect("there is no last number"), kind)
    }

    /// Returns each declared dimension of half levels, paired with its dimension of full levels.
    pub fn half_levels(self) -> Vec<(Dim, Dim)> {
        DimDecl::among(self.block().ops()).filter_map(|decl| Some((decl.dim(), decl.full()?))).collect()
    }
}

impl Bounds {
    pub fn memory(self) -> Value {
        self.operand(0)
    }

    pub fn dim(self) -> Dim {
        self.required("dim", Attr::as_dim)
    }
}

impl Load {
    pub fn field(self) -> Value {
        self.operand(0)
    }

    pub fn temp(self) -> Value {
        self.result(0)
    }
}

impl Store {
    pub fn temp(self) -> Value {
        self.operand(0)
    }

    pub fn field(self) -> Value {
        self.operand(1)
    }

    pub fn domain(self) -> Domain {
        Domain::new(&self.required("dims", Attr::as_dims), &self.operands_from(2))
    }
}

impl Apply {
    pub fn dims(self) -> Vec<Dim> {
        self.result(0).ty().dims()
    }

    /// Returns the body's position arguments.
    pub fn point(self) -> Vec<Value> {
        self.body().args()
    }

    /// Returns the temp that this apply copies, if it stands for a store of that temp. A guarded read that reaches such
    /// a temp is an error, as if it were stored.
    pub fn stored_temp(self) -> Option<Value> {
        self.attr("stencil.stored")?;
        let [only] = self.body().statements()[..] else { return None };
        let is_copy = |access: &Access| access.positions() == self.point() && self.body().yielded() == only.results();
        Access::of(only).filter(is_copy).map(Access::temp)
    }

    pub fn set_stored(self) {
        self.set_attr("stencil.stored", self.ctx().unit_attr());
    }

    /// Returns the domain on which the results are needed. It has no ranges before domain inference.
    pub fn domain(self) -> Domain {
        Domain::new(&self.dims(), &self.operands())
    }

    pub fn set_domain(self, domain: &Domain) {
        self.set_operands(&domain.reordered(&self.dims()).bounds());
    }
}

impl Scan {
    pub fn dims(self) -> Vec<Dim> {
        self.result(0).ty().dims()
    }

    /// Returns the dimension and the range that the scan runs over.
    pub fn range(self) -> Range {
        Range { dim: self.required("dim", Attr::as_dim), start: self.operand(0), stop: self.operand(1) }
    }

    pub fn is_forward(self) -> bool {
        self.required("forward", Attr::as_bool)
    }

    pub fn inits(self) -> Vec<Value> {
        self.operands_from(2).into_iter().take(self.result_count()).collect()
    }

    /// Returns the body's position arguments.
    pub fn point(self) -> Vec<Value> {
        self.body().args().into_iter().take(self.dims().len()).collect()
    }

    /// Returns the body's arguments that hold the carried state.
    pub fn state(self) -> Vec<Value> {
        self.body().args().into_iter().skip(self.dims().len()).collect()
    }

    /// Returns the domain on which the scan is computed. It has no ranges before domain inference.
    pub fn domain(self) -> Domain {
        Domain::new(&self.dims(), &self.operands_from(2 + self.result_count()))
    }

    pub fn set_domain(self, domain: &Domain) {
        let range = self.range();
        let bounds = domain.reordered(&self.dims()).bounds();
        self.set_operands(&[vec![range.start, range.stop], self.inits(), bounds].concat());
    }
}

impl Piecewise {
    pub fn dim(self) -> Dim {
        self.required("dim", Attr::as_dim)
    }

    /// Returns each temp but the last, paired with the cut below which it is used.
    pub fn pieces(self) -> Vec<(Value, Value)> {
        self.operands().chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()
    }

    /// Returns the temp that is used from the greatest cut on.
    pub fn otherwise(self) -> Value {
        self.operand(self.operand_count() - 1)
    }
}

impl Access {
    pub fn temp(self) -> Value {
        self.operand(0)
    }

    pub fn positions(self) -> Vec<Value> {
        self.operands_from(1)
    }
}

impl Shift {
    pub fn position(self) -> Value {
        self.operand(0)
    }

    pub fn offset(self) -> Offset {
        self.attr("literal").and_then(Attr::as_int).map_or_else(|| Offset::Dynamic(self.operand(1)), Offset::Literal)
    }
}

impl At {
    pub fn index(self) -> Offset {
        self.attr("literal").and_then(Attr::as_int).map_or_else(|| Offset::Dynamic(self.operand(0)), Offset::Literal)
    }

    /// Returns the range outside which the position is invalid, if the op has one.
    pub fn range(self) -> Option<Range> {
        let dim = self.result(0).ty().as_position()?;
        let &[.., start, stop] = self.operands().as_slice() else { return None };
        Some(Range { dim, start, stop })
    }
}

impl Index {
    pub fn position(self) -> Value {
        self.operand(0)
    }
}

impl Valid {
    pub fn position(self) -> Value {
        self.operand(0)
    }
}
