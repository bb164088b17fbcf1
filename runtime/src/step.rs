//! The description of a whole time step, which Python exports and a library for C and Fortran runs.
//!
//! A step has *variables*, which last from call to call, and *phases*. Each call runs the first phase whose guards
//! hold. `docs/recording.md` describes the file in which Python writes this.

use crate::DType;
use crate::aot::Library;
use serde::{Deserialize, Serialize};

/// The description that is embedded in a step's library.
#[derive(Debug, Serialize, Deserialize)]
pub struct StepLibrary {
    /// The step.
    pub step: Step,
    /// The programs that it calls. Their host functions are listed in this order.
    pub programs: Vec<Library>,
    /// For each variable, the axis along which the programs want a stride of 1.
    pub unit_axes: Vec<usize>,
}

/// A recorded step.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// The name of the function that was recorded.
    pub name: String,
    /// A hash of what the step does, which a file of constants must have too.
    pub fingerprint: String,
    /// The fields, tables and numbers.
    pub variables: Vec<Variable>,
    /// The numbers that the function returns.
    pub results: Vec<Returned>,
    /// The ways in which a call can go.
    pub phases: Vec<Phase>,
}

/// A field, a table or a number of the model.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    /// The name by which callers and files of constants know it.
    pub name: String,
    /// The expression that leads to it in Python.
    pub path: String,
    /// What it holds.
    pub kind: Holds,
    /// Whether each call passes it. Any other variable is set once, at the start.
    pub is_argument: bool,
    /// Whether a phase puts another number or array in its place.
    pub is_updated: bool,
}

/// What a variable holds.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holds {
    /// A field.
    Field {
        /// The dimension of each axis.
        dims: Vec<String>,
        /// The element type.
        dtype: DType,
        /// Whether it started at another position than zero when it was recorded.
        has_origin: bool,
    },
    /// A neighbour table.
    Table,
    /// A number of this type.
    Scalar(DType),
}

/// A number that the step returns.
#[derive(Debug, Serialize, Deserialize)]
pub struct Returned {
    /// The name by which callers know the result.
    pub name: String,
    /// The type of the number.
    pub dtype: DType,
}

/// One path through the recorded function.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    /// The form that the model must be in: a number that stands for all of its state that is in no variable. It starts
    /// at 0.
    pub before: usize,
    /// The form that the phase leaves the model in.
    pub after: usize,
    /// The phase's arithmetic. Everything else names a number by its index here, and each follows its inputs.
    pub numbers: Vec<Number>,
    /// The conditions under which the function takes this path.
    pub guards: Vec<Guard>,
    /// What the phase does, in order.
    pub parts: Vec<Part>,
    /// The number for each of the step's results.
    pub results: Vec<usize>,
    /// The variables that get a number at the end, each with that number.
    pub assigned: Vec<(usize, usize)>,
    /// The variables that end with what another held at the start, each with that other.
    pub moved: Vec<(usize, usize)>,
}

/// One operation on numbers.
#[derive(Debug, Serialize, Deserialize)]
pub struct Number {
    /// What it computes.
    pub operation: Operation,
    /// The type of its result. The inputs of arithmetic have that type too, and those of a comparison have one type.
    pub dtype: DType,
    /// The numbers that it takes.
    pub inputs: Vec<usize>,
    /// The file and line in Python.
    pub place: String,
}

/// An operation, with the meaning that it has in Python.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "most are the operators and functions of the same names")]
pub enum Operation {
    /// The number with these bits.
    Constant(u64),
    /// What a variable holds at the start.
    Variable(usize),
    /// The number of a variable's positions along one of its axes. A table's axes are its rows and its slots.
    Extent(usize, usize),
    /// A variable's first position along one of its axes.
    Start(usize, usize),
    /// The result of one of the phase's reductions.
    Reduced(usize),
    Cast,
    Not,
    Negate,
    Absolute,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tanh,
    Round,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    /// Python's `min`, which gives its first argument unless the second is less.
    FirstLeast,
    FirstGreatest,
    /// NumPy's `minimum`, which gives NaN if either argument is.
    Minimum,
    Maximum,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    Unequal,
    /// Whether two numbers have the same bits.
    Same,
}

impl Operation {
    /// The number of inputs that the operation takes.
    pub fn arity(self) -> usize {
        use Operation::*;
        match self {
            Constant(_) | Variable(_) | Extent(..) | Start(..) | Reduced(_) => 0,
            Cast | Not | Negate | Absolute | Sqrt | Exp | Log | Sin | Cos | Tanh | Round => 1,
            _ => 2,
        }
    }
}

/// A condition of a phase.
#[derive(Debug, Serialize, Deserialize)]
pub struct Guard {
    /// The number that must be true.
    pub number: usize,
    /// The line in Python, and what the condition is about.
    pub about: String,
}

/// Calls of programs, and then the calls of the host that follow them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Part {
    /// The calls of programs.
    pub calls: Vec<Call>,
    /// The calls of the host.
    pub hosts: Vec<HostCall>,
}

/// A call of a program.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    /// The program's number.
    pub program: usize,
    /// What is passed for each parameter.
    pub operands: Vec<Operand>,
    /// The file and line in Python.
    pub place: String,
}

/// What a call passes for one parameter.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operand {
    /// A field.
    Field(Slice),
    /// The table in this variable.
    Table(usize),
    /// One of the phase's numbers.
    Number(usize),
    /// The field without axes that takes the result of one of the phase's reductions.
    Reduction(usize),
}

/// All of a variable's field, or a part of it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    /// The variable's number.
    pub variable: usize,
    /// What is taken along each of its axes. With none, the whole field is taken.
    pub cuts: Vec<Cut>,
}

/// What a slice takes along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cut {
    /// A range of positions.
    Keep {
        /// How many are left out at the start.
        front: i64,
        /// How many are left out at the end.
        back: i64,
        /// The position at which the slice starts, if that is not the one that it has in the field.
        start: Option<i64>,
    },
    /// The positions from one of the phase's numbers to before another.
    Between(usize, usize),
    /// One position, which is counted from the field's first, or back from its end if it is negative. The slice lacks
    /// this axis.
    Fix(i64),
}

/// A call that the user has declared, such as a halo exchange.
#[derive(Debug, Serialize, Deserialize)]
pub struct HostCall {
    /// The name of the function or method in Python.
    pub name: String,
    /// The fields among its arguments.
    pub fields: Vec<Slice>,
    /// The numbers among its arguments.
    pub numbers: Vec<usize>,
    /// The file and line in Python.
    pub place: String,
}
