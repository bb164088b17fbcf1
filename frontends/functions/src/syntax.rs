//! A call of a function as the Python package describes it: syntax trees whose names are resolved, and the types
//! of the arguments.

use std::collections::BTreeMap;

use serde::Deserialize;
use stencil_frontend::Element;

use crate::value::Kind;

/// A line and a column.
pub type Position = [u32; 2];

#[derive(Deserialize)]
pub struct Call {
    /// The function that is called, followed by those that it may call.
    pub functions: Vec<Function>,
    /// The value of each of the first function's parameters.
    pub arguments: Vec<Object>,
    pub inputs: Vec<Input>,
    /// The fields that the caller has given for the results, if any.
    pub outputs: Option<Vec<Input>>,
    /// The dimensions that tell columns apart.
    pub columns: Vec<String>,
    /// The dimensions within a column, each with its length in this call.
    pub axes: Vec<(String, i64)>,
    /// What only a function of whole fields has. It has no columns and no axes.
    pub whole: Option<Whole>,
}

#[derive(Deserialize)]
pub struct Whole {
    /// The dimensions of the inputs, each with the keyword of its kind.
    pub dims: Vec<(String, String)>,
    /// The name of each field operator, and the names of its parameters.
    pub operators: Vec<(String, Vec<String>)>,
}

/// A field or a scalar that each call passes.
#[derive(Deserialize)]
pub struct Input {
    pub name: String,
    pub kind: Kind,
    /// A field's dimensions, or `None` for a scalar.
    pub dims: Option<Vec<String>>,
    /// The dimensions that the function indexes, in the order of its indices.
    pub axes: Vec<String>,
    /// An integer scalar's value in this call.
    pub example: Option<i64>,
}

/// A Python object from outside the function: an argument, a default, or the value of a global name.
#[derive(Deserialize)]
pub enum Object {
    /// A number in decimal. A bool is 0 or 1.
    Number(Kind, String),
    /// An object that can only be compared, such as a string or a member of an enum. `None` has the number 0.
    Symbol(i64),
    Tuple(Vec<Object>),
    /// An object with attributes, such as a dataclass, and the name of its class.
    Record(String, BTreeMap<String, Object>),
    Input(usize),
    Function(usize),
    /// One of GT4Py's field operators.
    Operator(usize),
    /// One of GT4Py's dimensions.
    Dimension(String),
    /// A function of Python's or NumPy's, by a name such as `len`, `math.exp` or `numpy.exp`.
    Builtin(String),
    /// A type of numbers, or a dtype.
    Type(Kind),
    /// Any other object, with a description such as "a dict".
    Opaque(String),
}

#[derive(Deserialize)]
pub struct Function {
    pub name: String,
    pub file: String,
    pub at: Position,
    /// The names of the local variables, starting with the parameters.
    pub variables: Vec<String>,
    /// The default of each parameter.
    pub defaults: Vec<Option<Object>>,
    /// The number of parameters that can be given by position.
    pub positional: usize,
    pub body: Vec<Statement>,
}

#[derive(Deserialize)]
pub struct Statement {
    pub at: Position,
    pub kind: StatementKind,
}

#[derive(Deserialize)]
pub enum StatementKind {
    /// The targets, and their value.
    Assign(Vec<Expression>, Expression),
    /// An assignment such as `x += 1`, as the operation `x + 1`.
    Update(Expression),
    Evaluate(Expression),
    If(Expression, Vec<Statement>, Vec<Statement>),
    While(Expression, Vec<Statement>),
    /// The target, what it runs through, and the body.
    For(Expression, Expression, Vec<Statement>),
    Break,
    Continue,
    Return(Expression),
    /// A condition, and the message if it is false.
    Assert(Expression, String),
    Raise(String),
    /// A statement that cannot be compiled, with the error for a function that reaches it.
    Refused(String),
}

#[derive(Deserialize)]
pub struct Expression {
    pub at: Position,
    /// The source text, for messages.
    pub text: String,
    pub kind: ExpressionKind,
}

#[derive(Deserialize)]
pub enum ExpressionKind {
    Variable(usize),
    Object(Object),
    Tuple(Vec<Expression>),
    Attribute(Box<Expression>, String),
    /// What is indexed, and the indices, where `None` is `:`.
    Subscript(Box<Expression>, Vec<Option<Expression>>),
    Unary(Unary, Box<Expression>),
    Binary(Operator, Box<Expression>, Box<Expression>),
    /// A chain of comparisons, such as `a < b <= c`.
    Compare(Box<Expression>, Vec<(Relation, Expression)>),
    Not(Box<Expression>),
    /// `or` if the flag is set, and otherwise `and`. The flag is thus the truth that makes the right side needless.
    Logical(bool, Box<Expression>, Box<Expression>),
    /// A condition, the value if it holds, and the value otherwise.
    Choice(Box<[Expression; 3]>),
    /// What is called, and the arguments, each with its keyword if it has one.
    Call(Box<Expression>, Vec<(Option<String>, Expression)>),
    Refused(String),
}

/// The unary operators, under the names that Python's `ast` has for them.
#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum Unary {
    UAdd,
    USub,
    Invert,
}

/// The binary operators, under the names that Python's `ast` has for them.
#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum Operator {
    Add,
    Sub,
    Mult,
    Div,
    FloorDiv,
    Mod,
    Pow,
    BitAnd,
    BitOr,
    BitXor,
}

/// The comparisons, under the names that Python's `ast` has for them.
#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum Relation {
    Eq,
    NotEq,
    Lt,
    LtE,
    Gt,
    GtE,
    Is,
    IsNot,
}

impl Input {
    pub fn element(&self) -> Element {
        self.kind.element
    }
}
