//! The emitter, which writes each distinct op once, in the outermost place where it can stand.
//!
//! Arithmetic on scalar parameters goes to the head of the program, even from inside a stencil. So it precedes
//! every temp, and can become the range of a scan that was written earlier.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use crate::import::Param;
use crate::symbols::Symbols;
use crate::{Input, fold};

/// One part of the description by which equal ops are recognised.
#[derive(PartialEq, Eq, Hash)]
enum Token {
    Kind(OpKind),
    Attr(Attr),
    Type(Type),
    /// An operand that is defined outside the op.
    Outer(Value),
    /// An operand that is defined in the op's own regions, numbered in order of definition.
    Inner(usize),
}

/// A block that is being filled.
struct Scope {
    builder: Builder,
    /// The shared ops in the block, by their description.
    known: FxHashMap<Vec<Token>, Op>,
}

/// The writer of one program. [`import`](crate::import()) makes it.
pub struct Emitter {
    /// The location that new ops and errors get.
    pub loc: Loc,
    /// The locations of the calls that are being inlined, outermost first.
    pub(crate) call_sites: Vec<Loc>,
    program: ops::Program,
    params: Vec<Param>,
    /// The module's symbols: the program's name and the names of the dimensions.
    symbols: Symbols,
    /// The start of the program's body, which holds the constants and the arithmetic on scalar parameters.
    head: Scope,
    /// A placeholder op that separates `head` from `top` until the program is finished.
    divider: Op,
    /// The rest of the program's body, which holds the loads, the temps and the stores.
    top: Scope,
    /// The bodies that are being filled: an apply's or a scan's, then those of the reductions nested in it.
    open: Vec<Scope>,
}

impl Scope {
    fn new(builder: Builder) -> Self {
        Self { builder, known: FxHashMap::default() }
    }
}

impl Emitter {
    pub(crate) fn new(program: ops::Program) -> Self {
        let top = Builder::at_end(program.body(), program.loc());
        let divider = top.index(0).def().expect("a constant is an op");
        let (head, top) = (Scope::new(Builder::before(divider)), Scope::new(top));
        let mut symbols = Symbols::default();
        symbols.fresh(&program.symbol());
        let (call_sites, params, open) = Default::default();
        Self { loc: program.loc(), call_sites, program, params, symbols, head, divider, top, open }
    }

    /// Erases the ops whose results no store needs, and returns the parameters.
    pub(crate) fn finish(self) -> Vec<Param> {
        self.divider.erase();
        erase_unused(self.program.body(), &[]);
        self.params
    }

    pub fn ctx(&self) -> Ctx {
        self.loc.ctx()
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.loc.error(message)
    }

    /// Returns a builder at the end of the current block, for ops that must not be shared, such as loads and stores.
    pub fn builder(&self) -> Builder {
        self.open.last().unwrap_or(&self.top).builder.with_loc(self.loc)
    }

    /// Returns a builder at the end of the program, even while a body is open. That body's op will follow.
    pub fn top(&self) -> Builder {
        self.top.builder.with_loc(self.loc)
    }

    /// Returns a builder ahead of every load, temp and store.
    pub fn head(&self) -> Builder {
        self.head.builder.with_loc(self.loc)
    }

    /// Adds a parameter whose value a call holds at `input`. The parameter is dropped again if nothing uses it.
    pub fn add_param(&mut self, name: &str, ty: Type, input: Input) -> Value {
        self.params.push(Param { name: name.to_owned(), input });
        self.program.body().add_arg(ty, self.program.loc())
    }

    /// Declares a new dimension. If the program or another dimension is called `name`, its symbol gets a suffix.
    pub fn declare_dim(&mut self, name: &str, kind: DimKind) -> Dim {
        Builder::before(*self.program).declare_dim(&self.symbols.fresh(name), kind)
    }

    /// Returns the number of open bodies, which is 0 at the top level of the program.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Returns whether `value` is a number that is the same at every point.
    pub fn is_uniform(&self, value: Value) -> bool {
        value.block() == self.top.builder.block() && !value.ty().is_temp()
    }

    /// Sends the ops that follow to the end of `body`.
    pub fn enter(&mut self, body: Builder) {
        self.open.push(Scope::new(body));
    }

    /// Closes the innermost body, erases the ops in it that `results` do not need, and returns its builder.
    pub fn leave(&mut self, results: &[Value]) -> Builder {
        let body = self.open.pop().expect("a body is open").builder;
        erase_unused(body.block(), results);
        body.with_loc(self.loc)
    }

    /// Returns the current point's position along `dim`, or `None` if no body is open. The open apply or scan gains
    /// that dimension if it lacks it.
    pub fn position(&mut self, dim: Dim) -> Option<Value> {
        let (block, ty) = (self.open.first()?.builder.block(), dim.position_type());
        Some(block.args().into_iter().find(|arg| arg.ty() == ty).unwrap_or_else(|| block.add_arg(ty, self.loc)))
    }

    /// Returns the result of the op that `build` writes in the current block, or of an equal op that is there already.
    pub fn shared(&mut self, build: impl FnOnce(Builder) -> Value) -> Value {
        let scope = self.open.last_mut().unwrap_or(&mut self.top);
        share(scope, self.loc, build)
    }

    /// Returns the result of the arithmetic on `operands` that `build` writes, after folding, hoisting and sharing it.
    /// `build` must return the result of a new op, because that op may be erased.
    pub fn compute(&mut self, operands: &[Value], build: impl FnOnce(Builder) -> Value) -> Value {
        let is_uniform = operands.iter().all(|&operand| self.is_uniform(operand));
        let scope = if is_uniform { &mut self.head } else { self.open.last_mut().unwrap_or(&mut self.top) };
        let value = build(scope.builder.with_loc(self.loc));
        let op = value.def().expect("arithmetic is an op");
        let Some(folded) = fold::fold(op) else { return share(scope, self.loc, |_| value) };
        let ty = value.ty();
        op.erase();
        match folded {
            fold::Folded::Value(value) => value,
            fold::Folded::Int(number) => self.int(ty, number),
            fold::Folded::Float(number) => self.float(ty, number),
        }
    }

    pub fn int(&mut self, ty: Type, number: i64) -> Value {
        share(&mut self.head, self.loc, |builder| builder.int(ty, number))
    }

    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        share(&mut self.head, self.loc, |builder| builder.float(ty, number))
    }

    pub fn index(&mut self, number: i64) -> Value {
        self.int(self.ctx().index(), number)
    }

    pub fn unary(&mut self, kind: Arith, operand: Value) -> Value {
        self.compute(&[operand], |builder| builder.unary(kind, operand))
    }

    pub fn binary(&mut self, kind: Arith, left: Value, right: Value) -> Value {
        self.compute(&[left, right], |builder| builder.binary(kind, left, right))
    }

    pub fn cast(&mut self, kind: Arith, operand: Value, to: Type) -> Value {
        self.compute(&[operand], |builder| builder.cast(kind, operand, to))
    }

    pub fn math(&mut self, function: MathFunction, inputs: &[Value]) -> Value {
        self.compute(inputs, |builder| builder.math(function, inputs))
    }

    pub fn cmpi(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.compute(&[left, right], |builder| builder.cmpi(predicate, left, right))
    }

    pub fn cmpf(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        self.compute(&[left, right], |builder| builder.cmpf(predicate, left, right))
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        match condition.constant_int() {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => self.compute(&[condition, then, otherwise], |builder| builder.select(condition, then, otherwise)),
        }
    }

    pub fn not(&mut self, truth: Value) -> Value {
        let ones = self.int(truth.ty(), -1);
        self.binary(Arith::XOrI, truth, ones)
    }

    /// Returns the range of a field or table parameter along `dim`.
    pub fn bounds(&mut self, memory: Value, dim: Dim) -> Range {
        let start = share(&mut self.head, self.loc, |builder| builder.bounds(memory, dim).start);
        Range { dim, start, stop: start.def().expect("the bounds are an op's").result(1) }
    }
}

/// Writes an op in `scope` and returns its result. If the scope has an equal op, that one is used instead, and its
/// location gains `loc`.
fn share(scope: &mut Scope, loc: Loc, build: impl FnOnce(Builder) -> Value) -> Value {
    let value = build(scope.builder.with_loc(loc));
    let (op, number) = (value.def().expect("the builder wrote an op"), value.number());
    let first = *scope.known.entry(tokens(op)).or_insert(op);
    if first != op {
        op.erase();
        // A constant keeps its first location, because it has too many uses to list them all.
        if first.operand_count() + first.region_count() > 0 {
            first.set_loc(first.loc().fuse(loc));
            for inner in first.descendants() {
                inner.set_loc(inner.loc().fuse(loc));
            }
        }
    }
    first.result(number)
}

/// Returns a description of `op` and its regions that is equal for ops that compute the same.
fn tokens(op: Op) -> Vec<Token> {
    fn describe(op: Op, inner: &mut FxHashMap<Value, usize>, tokens: &mut Vec<Token>) {
        tokens.push(Token::Kind(op.kind()));
        tokens.extend(op.attr_values().into_iter().map(Token::Attr));
        let operands = op.operands().into_iter();
        tokens.extend(operands.map(|value| inner.get(&value).map_or(Token::Outer(value), |&n| Token::Inner(n))));
        tokens.extend(op.result_types().into_iter().map(Token::Type));
        for block in op.blocks() {
            define(block.args(), inner);
            for nested in block.ops() {
                describe(nested, inner, tokens);
                define(nested.results(), inner);
            }
        }
    }

    fn define(values: Vec<Value>, inner: &mut FxHashMap<Value, usize>) {
        for value in values {
            inner.insert(value, inner.len());
        }
    }

    let mut tokens = Vec::new();
    describe(op, &mut FxHashMap::default(), &mut tokens);
    tokens
}

/// Erases the ops of `block` whose results are neither used nor among `results`. Ops with no result stay, and
/// so do branches and loops that change a column's array.
pub fn erase_unused(block: Block, results: &[Value]) {
    let needed = FxHashSet::from_iter(results.iter().filter_map(|result| result.def()));
    let sets = |op: Op| !op.is(OpKind::Column) && op.descendants().into_iter().any(|inner| inner.is(OpKind::Set));
    for op in block.ops().into_iter().rev() {
        if op.result_count() > 0 && !op.is_used() && !needed.contains(&op) && !sets(op) {
            op.erase();
        }
    }
}
