//! A stencil as a tree, in which names are resolved, every expression has a type and every conversion is explicit.

use stencil_dialects::ir::SourcePosition;
use stencil_frontend::{Element, ImportError};

use crate::numbers::Function;
use crate::space::{Area, Bound, Span};
use crate::syntax::{Order, Position};

pub struct Stencil {
    pub name: String,
    pub position: Option<Position>,
    pub files: Vec<String>,
    /// The parameters in order, and then the temporaries.
    pub variables: Vec<Variable>,
    pub parameter_count: usize,
    pub loops: Vec<Loop>,
}

/// An index into [`Stencil::variables`].
pub type VariableId = usize;

pub struct Variable {
    pub name: String,
    pub element: Element,
    /// Whether a field has I, J and K. A scalar has `None`.
    pub axes: Option<[bool; 3]>,
    /// The size of each data dimension.
    pub data: Vec<i64>,
}

pub struct Loop {
    pub order: Order,
    /// The levels that the loop runs over. If its interval is computed, its statements test for that.
    pub levels: Span,
    pub has_computed_interval: bool,
    /// The temporaries that are first assigned here.
    pub temporaries: Vec<VariableId>,
    pub body: Vec<Statement>,
    pub position: Option<Position>,
}

pub struct Statement {
    pub kind: StatementKind,
    pub position: Option<Position>,
}

pub enum StatementKind {
    Assign(Access, Expression),
    If(Expression, Vec<Statement>, Vec<Statement>),
    While(Expression, Vec<Statement>),
    Region(Area, Vec<Statement>),
    /// A condition that must hold at every point, with the message for a call in which it does not.
    Require(Expression, &'static str),
}

#[derive(Clone)]
pub struct Expression {
    pub kind: ExpressionKind,
    pub element: Element,
    pub position: Option<Position>,
}

#[derive(Clone)]
pub enum ExpressionKind {
    Literal(String),
    Scalar(VariableId),
    Read(Access),
    /// The number of the current level.
    Level,
    /// The number of the level at a bound.
    LevelAt(Bound),
    Call(Function, Vec<Expression>),
    Cast(Box<Expression>),
    /// A condition, and the values for true and for false. Only the chosen one is evaluated.
    Choice(Box<[Expression; 3]>),
}

/// A read or a write of one element of a field.
#[derive(Clone)]
pub struct Access {
    pub variable: VariableId,
    /// The offsets in I and J.
    pub offset: [i64; 2],
    pub level: Level,
    pub data: Vec<Expression>,
    pub position: Option<Position>,
}

#[derive(Clone)]
pub enum Level {
    /// A constant offset from the current level.
    Fixed(i64),
    /// A computed offset from the current level.
    Relative(Box<Expression>),
    /// A level that is counted from the domain's first.
    Absolute(Box<Expression>),
}

/// A use of a variable by a statement.
#[derive(Clone, Copy)]
pub enum Touch<'a> {
    Scalar(VariableId),
    Read(&'a Access),
    Write(&'a Access),
}

impl<'a> Touch<'a> {
    pub fn access(self) -> Option<&'a Access> {
        match self {
            Self::Scalar(_) => None,
            Self::Read(access) | Self::Write(access) => Some(access),
        }
    }
}

impl Stencil {
    pub fn is_parameter(&self, variable: VariableId) -> bool {
        variable < self.parameter_count
    }

    pub fn source_position(&self, position: Option<Position>) -> Option<SourcePosition> {
        let (file, line, column) = position?;
        Some(SourcePosition { file: self.files.get(file)?.clone(), line, column })
    }

    pub fn error(&self, position: Option<Position>, message: &str) -> ImportError {
        let at = self.source_position(position.or(self.position));
        let prefix = at.map(|at| format!("{}:{}:{}: ", at.file, at.line, at.column));
        ImportError(format!("{}error: {message}", prefix.unwrap_or_default()))
    }
}

impl Variable {
    pub fn has_levels(&self) -> bool {
        self.axes.is_some_and(|axes| axes[2])
    }

    /// Lists a field's axes in the order of its array. I, J and K are 0 to 2, and data dimensions count on from 3.
    pub fn axis_numbers(&self) -> Vec<usize> {
        let has = self.axes.unwrap_or_default();
        (0..3 + self.data.len()).filter(|&axis| has.get(axis) != Some(&false)).collect()
    }
}

impl Access {
    pub fn is_sideways(&self) -> bool {
        self.offset != [0, 0]
    }

    /// Returns the constant offset in K, if the level is given by one.
    pub fn fixed_offset(&self) -> Option<i64> {
        if let Level::Fixed(offset) = self.level { Some(offset) } else { None }
    }

    /// Returns the offset in K if it is a literal, even one that is checked like a computed offset.
    pub fn literal_offset(&self) -> Option<i64> {
        if let Level::Relative(offset) = &self.level { offset.literal_integer() } else { self.fixed_offset() }
    }

    /// Returns the indices along the data dimensions, if all are literals.
    pub fn literal_data(&self) -> Option<Vec<i64>> {
        self.data.iter().map(Expression::literal_integer).collect()
    }

    /// Calls `visit` for each use of a variable in the indices of this access.
    pub fn visit_indices<'a>(&'a self, visit: &mut dyn FnMut(Touch<'a>)) {
        if let Level::Relative(level) | Level::Absolute(level) = &self.level {
            level.visit(visit);
        }
        self.data.iter().for_each(|index| index.visit(visit));
    }
}

impl Expression {
    pub fn literal_integer(&self) -> Option<i64> {
        if let ExpressionKind::Literal(text) = &self.kind { text.parse().ok() } else { None }
    }

    /// Calls `visit` for each use of a variable, in the order of evaluation.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(Touch<'a>)) {
        match &self.kind {
            ExpressionKind::Literal(_) | ExpressionKind::Level | ExpressionKind::LevelAt(_) => {}
            &ExpressionKind::Scalar(variable) => visit(Touch::Scalar(variable)),
            ExpressionKind::Read(access) => {
                access.visit_indices(visit);
                visit(Touch::Read(access));
            }
            ExpressionKind::Call(_, operands) => operands.iter().for_each(|operand| operand.visit(visit)),
            ExpressionKind::Cast(operand) => operand.visit(visit),
            ExpressionKind::Choice(operands) => operands.iter().for_each(|operand| operand.visit(visit)),
        }
    }
}

impl Statement {
    /// Calls `visit` for each use of a variable, in the order of the text, with the regions around it from the
    /// outermost in.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(Touch<'a>, &[Area])) {
        self.visit_within(&mut Vec::new(), visit);
    }

    fn visit_within<'a>(&'a self, regions: &mut Vec<Area>, visit: &mut dyn FnMut(Touch<'a>, &[Area])) {
        let mut here = |touch| visit(touch, regions);
        match &self.kind {
            StatementKind::Assign(target, value) => {
                value.visit(&mut here);
                target.visit_indices(&mut here);
                here(Touch::Write(target));
            }
            StatementKind::If(condition, then, otherwise) => {
                condition.visit(&mut here);
                then.iter().chain(otherwise).for_each(|inner| inner.visit_within(regions, visit));
            }
            StatementKind::While(condition, body) => {
                condition.visit(&mut here);
                body.iter().for_each(|inner| inner.visit_within(regions, visit));
            }
            StatementKind::Region(area, body) => {
                regions.push(*area);
                body.iter().for_each(|inner| inner.visit_within(regions, visit));
                regions.pop();
            }
            StatementKind::Require(condition, _) => condition.visit(&mut here),
        }
    }

    /// Lists the targets of the assignments in this statement.
    pub fn writes(&self) -> Vec<&Access> {
        let mut writes = Vec::new();
        self.visit(&mut |touch, _| writes.extend(if let Touch::Write(target) = touch { Some(target) } else { None }));
        writes
    }
}
