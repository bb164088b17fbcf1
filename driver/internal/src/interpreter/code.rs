//! Translates a program's ops to steps, with a register for every SSA value. Asking MLIR at each point would be too
//! slow.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use super::scalar::{self, Function};

pub type Register = usize;

pub struct Code {
    pub program: ops::Program,
    pub body: Body,
    pub registers: FxHashMap<Value, Register>,
}

#[derive(Default)]
pub struct Body {
    pub arguments: Vec<Register>,
    pub steps: Vec<Step>,
    pub yielded: Vec<Register>,
}

pub struct Step {
    pub op: Op,
    pub action: Action,
    /// The op's operands, in order.
    pub inputs: Vec<Register>,
    pub outputs: Vec<Register>,
}

pub enum Action {
    Scalar(Function),
    If { then: Body, otherwise: Body },
    For(Body),
    While { test: Body, step: Body },
    Access,
    Shift { literal: Option<i64> },
    At { literal: Option<i64> },
    Index,
    Valid,
    Lookup,
    Reduce(Body),
    Bounds { axis: usize },
    Load,
    Apply(Body),
    Scan { axis: usize, forward: bool, body: Body },
    Column { body: Body, results: Vec<ColumnResult> },
    Array,
    Get,
    Set,
    Piecewise { axis: usize },
    DomainReduce(Reduction),
    Loop(Body),
    Call(Body),
    Store,
    Check,
}

/// One temp that a `stencil.column` defines.
pub struct ColumnResult {
    /// The temp's axis for each dimension of the column.
    pub axes: Vec<usize>,
    /// Whether the body yields an array for the temp, and not a number.
    pub is_array: bool,
}

/// A reduction of a temp over a domain.
pub struct Reduction {
    pub reducer: ops::Reducer,
    pub element: Type,
    /// For each axis of the temp, its place in a list of the kept dimensions followed by the reduced ones.
    pub axes: Vec<usize>,
}

impl Code {
    pub fn read(program: ops::Program) -> Result<Self> {
        let mut reader = Reader { callees: ops::Callees::of(program), registers: FxHashMap::default() };
        let body = reader.body(program.body())?;
        Ok(Self { program, body, registers: reader.registers })
    }
}

struct Reader {
    callees: ops::Callees,
    registers: FxHashMap<Value, Register>,
}

impl Reader {
    fn registers(&mut self, values: Vec<Value>) -> Vec<Register> {
        let register = |value| {
            let next = self.registers.len();
            *self.registers.entry(value).or_insert(next)
        };
        values.into_iter().map(register).collect()
    }

    fn body(&mut self, block: Block) -> Result<Body> {
        let arguments = self.registers(block.args());
        let steps = block.statements().into_iter().map(|op| self.step(op)).collect::<Result<_>>()?;
        Ok(Body { arguments, steps, yielded: self.registers(block.yielded()) })
    }

    fn step(&mut self, op: Op) -> Result<Step> {
        let action = self.action(op)?;
        Ok(Step { op, action, inputs: self.registers(op.operands()), outputs: self.registers(op.results()) })
    }

    fn action(&mut self, op: Op) -> Result<Action> {
        let literal = |offset| if let Offset::Literal(number) = offset { Some(number) } else { None };
        Ok(match op.view() {
            View::If(choice) => {
                let mut branch = |taken| choice.branch(taken).map_or(Ok(Body::default()), |block| self.body(block));
                Action::If { then: branch(true)?, otherwise: branch(false)? }
            }
            View::For(_) => Action::For(self.body(op.body())?),
            View::While(repeat) => Action::While { test: self.body(repeat.test())?, step: self.body(repeat.step())? },
            View::Column(column) => {
                let result = |temp| ColumnResult {
                    axes: column.dims().into_iter().map(|dim| axis_of(temp, dim)).collect(),
                    is_array: ops::Array::behind(temp).is_some(),
                };
                Action::Column { body: self.body(op.body())?, results: op.results().into_iter().map(result).collect() }
            }
            View::Array(_) => Action::Array,
            View::Get(_) => Action::Get,
            View::Set(_) => Action::Set,
            View::Access(_) => Action::Access,
            View::Shift(shift) => Action::Shift { literal: literal(shift.offset()) },
            View::At(at) => Action::At { literal: literal(at.index()) },
            View::Index(_) => Action::Index,
            View::Valid(_) => Action::Valid,
            View::Lookup(_) => Action::Lookup,
            View::Reduce(_) => Action::Reduce(self.body(op.body())?),
            View::Bounds(bounds) => Action::Bounds { axis: axis_of(bounds.memory(), bounds.dim()) },
            View::Load(_) => Action::Load,
            View::Apply(_) => Action::Apply(self.body(op.body())?),
            View::Scan(scan) => Action::Scan {
                axis: axis_of(op.result(0), scan.range().dim),
                forward: scan.is_forward(),
                body: self.body(op.body())?,
            },
            View::Piecewise(piecewise) => Action::Piecewise { axis: axis_of(op.result(0), piecewise.dim()) },
            View::DomainReduce(reduce) => {
                let (temp, known) = (reduce.temp().ty(), [op.result(0).ty().dims(), reduce.domain().dims()].concat());
                let axes = temp.dims().into_iter().map(|dim| place_of(dim, &known)).collect();
                Action::DomainReduce(Reduction { reducer: reduce.reducer(), element: temp.element(), axes })
            }
            View::Loop(_) => Action::Loop(self.body(op.body())?),
            View::Call(call) => Action::Call(self.body(self.callees.get(call).body())?),
            View::Store(_) => Action::Store,
            View::Check(_) => Action::Check,
            _ => Action::Scalar(scalar::function(op).ok_or_else(|| {
                op.error(format!("the interpreter cannot run `{}`; give it the program before any pass", op.name()))
            })?),
        })
    }
}

pub fn axis_of(value: Value, dim: Dim) -> usize {
    place_of(dim, &value.ty().dims())
}

pub fn place_of(dim: Dim, dims: &[Dim]) -> usize {
    dims.iter().position(|&other| other == dim).expect("the verifier checks the dimension")
}
