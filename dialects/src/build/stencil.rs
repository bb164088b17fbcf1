//! Builder methods for the `stencil` and `neighbor` ops that users write.

use stencil_base::Keyword;

use super::{Builder, types_of};
use crate::ir::{Attr, Dim, TableType, Type, Value};
use crate::ops::{self, DimKind, Domain, Offset, OpKind, Range};

fn table_type(table: Value) -> TableType {
    table.ty().as_table().expect("the operand is a table")
}

impl Builder {
    pub fn declare_dim(self, name: &str, kind: DimKind) -> Dim {
        let ctx = self.ctx();
        let attrs = [("sym_name", ctx.string_attr(name)), ("kind", ctx.string_attr(kind.keyword()))];
        self.op(OpKind::DimDecl, &[], &[], &attrs);
        ctx.dim(name)
    }

    /// Builds a program with an empty body.
    pub fn program(self, name: &str, params: &[(&str, Type)]) -> ops::Program {
        let ctx = self.ctx();
        let dicts: Vec<_> = params.iter().map(|(name, _)| ctx.dict_attr(&[("name", ctx.string_attr(name))])).collect();
        let body = self.new_block(&params.iter().map(|&(_, ty)| ty).collect::<Vec<_>>()).block;
        let attrs = [("sym_name", ctx.string_attr(name)), ("params", ctx.array_attr(&dicts))];
        ops::Program(self.op_with_regions(OpKind::Program, &[], &[], &attrs, &[Some(body)]))
    }

    /// Builds a call of the program named `callee`.
    pub fn call_program(self, callee: &str, arguments: &[Value]) -> ops::Call {
        ops::Call(self.op(OpKind::Call, arguments, &[], &[("callee", self.ctx().symbol_attr(callee))]))
    }

    pub fn bounds(self, memory: Value, dim: Dim) -> Range {
        let op = self.op(OpKind::Bounds, &[memory], &[self.ctx().index(); 2], &[("dim", dim.attr())]);
        Range { dim, start: op.result(0), stop: op.result(1) }
    }

    pub fn load(self, field: Value) -> Value {
        self.value(OpKind::Load, &[field], field.ty().element().temp_over(&field.ty().dims()), &[])
    }

    pub fn store(self, temp: Value, field: Value, domain: &Domain) -> ops::Store {
        let operands = [vec![temp, field], domain.bounds()].concat();
        ops::Store(self.op(OpKind::Store, &operands, &[], &[self.dims_of(domain)]))
    }

    /// Returns the `dims` attribute, with its name, of an op that has this domain.
    pub(super) fn dims_of(self, domain: &Domain) -> (&'static str, Attr) {
        ("dims", self.ctx().dims_attr(&domain.dims()))
    }

    /// Starts the body of an apply, a scan or a column. Its arguments are a position per dimension, then any state.
    pub fn new_point_block(self, dims: &[Dim], state: &[Type]) -> Builder {
        self.new_block(&dims.iter().map(|dim| dim.position_type()).chain(state.iter().copied()).collect::<Vec<_>>())
    }

    /// Makes `body` yield `values`, and returns the types of the temps that they define.
    fn finish_point_block(body: Builder, values: &[Value]) -> Vec<Type> {
        body.op(OpKind::Yield, values, &[], &[]);
        let dims: Vec<_> = body.block.args().iter().filter_map(|argument| argument.ty().as_position()).collect();
        values.iter().map(|value| value.ty().temp_over(&dims)).collect()
    }

    /// Builds an apply whose `body` yields `values`.
    pub fn apply(self, body: Builder, values: &[Value]) -> ops::Apply {
        let temps = Self::finish_point_block(body, values);
        ops::Apply(self.op_with_regions(OpKind::Apply, &[], &temps, &[], &[Some(body.block)]))
    }

    /// Builds a scan whose `body` yields `next` as the state after each step.
    pub fn scan(self, range: Range, forward: bool, inits: &[Value], body: Builder, next: &[Value]) -> ops::Scan {
        let temps = Self::finish_point_block(body, next);
        let operands = [&[range.start, range.stop], inits].concat();
        let attrs = [("dim", range.dim.attr()), ("forward", self.ctx().bool_attr(forward))];
        ops::Scan(self.op_with_regions(OpKind::Scan, &operands, &temps, &attrs, &[Some(body.block)]))
    }

    /// Builds a `stencil.piecewise`. Each of `pieces` is a temp and the cut below which that temp is used.
    pub fn piecewise(self, dim: Dim, pieces: &[(Value, Value)], otherwise: Value) -> Value {
        let operands: Vec<_> = pieces.iter().flat_map(|&(temp, cut)| [temp, cut]).chain([otherwise]).collect();
        self.value(OpKind::Piecewise, &operands, otherwise.ty(), &[("dim", dim.attr())])
    }

    pub fn access(self, temp: Value, positions: &[Value]) -> Value {
        self.value(OpKind::Access, &[&[temp], positions].concat(), temp.ty().element(), &[])
    }

    /// Builds the position along `onto` whose index is that of `position` plus `offset`.
    pub fn shift(self, position: Value, offset: Offset, onto: Dim) -> Value {
        let (operands, attrs) = self.offset_parts(offset);
        self.value(OpKind::Shift, &[vec![position], operands].concat(), onto.position_type(), &attrs)
    }

    /// Builds the position with a given index. If `range` gives a start and a stop, the position is invalid outside
    /// them.
    pub fn at(self, dim: Dim, index: Offset, range: Option<[Value; 2]>) -> Value {
        let (mut operands, mut attrs) = self.offset_parts(index);
        let ranged = i32::from(range.is_some());
        attrs.push(("operandSegmentSizes", self.ctx().i32s_attr(&[operands.len() as i32, ranged, ranged])));
        operands.extend(range.into_iter().flatten());
        self.value(OpKind::At, &operands, dim.position_type(), &attrs)
    }

    fn offset_parts(self, offset: Offset) -> (Vec<Value>, Vec<(&'static str, Attr)>) {
        match offset {
            Offset::Literal(number) => (Vec::new(), vec![("literal", self.ctx().i64_attr(number))]),
            Offset::Dynamic(value) => (vec![value], Vec::new()),
        }
    }

    pub fn offset_value(self, offset: Offset) -> Value {
        match offset {
            Offset::Literal(number) => self.index(number),
            Offset::Dynamic(value) => value,
        }
    }

    pub fn index_of(self, position: Value) -> Value {
        self.value(OpKind::Index, &[position], self.ctx().index(), &[])
    }

    pub fn valid(self, position: Value) -> Value {
        self.value(OpKind::Valid, &[position], self.ctx().bool(), &[])
    }

    pub fn lookup(self, table: Value, source: Value, slot: Value) -> Value {
        self.value(OpKind::Lookup, &[table, source, slot], table_type(table).target.position_type(), &[])
    }

    /// Starts a body for [`Builder::reduce`]. Its arguments are the slot, the neighbour, then the accumulators.
    pub fn new_reduce_block(self, table: Value, accumulators: &[Type]) -> Builder {
        let table = table_type(table);
        self.new_point_block(&[table.local, table.target], accumulators)
    }

    /// Builds a `neighbor.reduce` whose `body` yields `next` as the accumulators after each slot.
    pub fn reduce(self, table: Value, source: Value, inits: &[Value], body: Builder, next: &[Value]) -> ops::Reduce {
        body.op(OpKind::ReduceYield, next, &[], &[]);
        let operands = [&[table, source], inits].concat();
        ops::Reduce(self.op_with_regions(OpKind::Reduce, &operands, &types_of(inits), &[], &[Some(body.block)]))
    }
}
