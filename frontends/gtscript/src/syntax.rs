//! The JSON form of a stencil's GTIR, before any of GT4Py's passes have run on it. Its nodes are a flat list, so that
//! neither the writer nor the JSON reader needs to recurse.

use serde::Deserialize;
use stencil_frontend::Element;

use crate::space::Bound;

#[derive(Deserialize)]
pub struct Stencil {
    pub name: String,
    pub position: Option<Position>,
    pub files: Vec<String>,
    pub parameters: Vec<Declaration>,
    pub loops: Vec<Loop>,
    pub nodes: Vec<(Node, Option<Position>)>,
}

/// An index into [`Stencil::files`], a line and a column.
pub type Position = (usize, u32, u32);

/// An index into [`Stencil::nodes`].
pub type NodeId = usize;

#[derive(Deserialize)]
pub struct Declaration {
    pub name: String,
    /// The type, or `None` for a temporary that takes the type of its first assignment.
    pub element: Option<Element>,
    /// Whether a field has I, J and K. A scalar has `None`.
    pub axes: Option<[bool; 3]>,
    /// The size of each data dimension.
    pub data: Vec<i64>,
}

#[derive(Deserialize)]
pub struct Loop {
    pub order: Order,
    pub interval: [Limit; 2],
    pub temporaries: Vec<Declaration>,
    pub body: Vec<NodeId>,
    pub position: Option<Position>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Parallel,
    Forward,
    Backward,
}

/// One end of an interval.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Fixed(Bound),
    /// A level that a scalar or a field gives, counted from the domain's first.
    Computed(NodeId),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Node {
    Literal(String, Element),
    Scalar(String),
    /// A field's name, its offsets in I and J, its level and its indices along the data dimensions.
    Field(String, [i32; 2], Level, Vec<NodeId>),
    /// The number of the current level, as `K` gives it.
    Level(Element),
    /// An operator or a native function, under GT4Py's name for it.
    Call(String, Vec<NodeId>),
    Cast(Element, NodeId),
    /// A condition, and the values for true and for false.
    Choice(NodeId, NodeId, NodeId),
    Assign(NodeId, NodeId),
    If(NodeId, Vec<NodeId>, Vec<NodeId>),
    While(NodeId, Vec<NodeId>),
    /// The start and the stop of a region along I and J, and its statements.
    Region([[Bound; 2]; 2], Vec<NodeId>),
    /// A construct that cannot be imported, with its name.
    Unsupported(String),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Fixed(i32),
    Relative(NodeId),
    Absolute(NodeId),
}
