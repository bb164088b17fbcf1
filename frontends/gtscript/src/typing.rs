//! Builds the [tree](crate::tree) from the JSON form, and gives it the types that GT4Py's own passes would.
//!
//! GT4Py types a temporary before it converts any operand. So `t = i / j` makes `t` an integer if `i` and `j` are,
//! although the quotient is computed in `float32`. Each expression therefore also has a *declared* type.

use rustc_hash::FxHashMap;
use stencil_frontend::{Binary, Comparison, Element, ImportError};

use crate::interface::Interface;
use crate::numbers::Function;
use crate::space::{Bound, K, Span};
use crate::syntax::{self, Declaration, Limit, Node, NodeId, Order, Position};
use crate::tree::{
    Access, Expression, ExpressionKind, Level, Loop, Statement, StatementKind, Stencil, Variable, VariableId,
};

/// The deepest nesting of expressions and statements, which is limited because the importer recurses through them.
const MOST_NESTING: usize = 20_000;

type Result<T> = std::result::Result<T, ImportError>;

struct Resolver<'a> {
    nodes: &'a [(Node, Option<Position>)],
    stencil: Stencil,
    by_name: FxHashMap<String, VariableId>,
    /// Whether each variable has its type yet.
    is_typed: Vec<bool>,
    /// The position of the innermost node around the current one that has a position.
    position: Option<Position>,
    nesting: usize,
    /// How far each argument is known to reach above the domain's first level and below its last.
    vertical_halos: Vec<[i64; 2]>,
    /// The most levels that the current loop can run over, if its interval is computed.
    computed_levels: Option<Span>,
}

pub fn resolve(source: syntax::Stencil) -> Result<Stencil> {
    let stencil = resolve_with(&source, Vec::new())?;
    if !stencil.loops.iter().any(|each| each.has_computed_interval) {
        return Ok(stencil);
    }
    // The halos follow from the other loops, which may come later in the text.
    resolve_with(&source, Interface::of(&stencil)?.arguments.iter().map(|argument| argument.halo[K]).collect())
}

fn resolve_with(source: &syntax::Stencil, vertical_halos: Vec<[i64; 2]>) -> Result<Stencil> {
    let syntax::Stencil { name, position, files, parameters, loops, nodes } = source;
    let (name, position, files, parameter_count) = (name.clone(), *position, files.clone(), parameters.len());
    let stencil = Stencil { name, position, files, variables: Vec::new(), parameter_count, loops: Vec::new() };
    let (by_name, is_typed, nesting, computed_levels) = Default::default();
    let mut resolver =
        Resolver { nodes, stencil, by_name, is_typed, position, nesting, vertical_halos, computed_levels };
    parameters.iter().for_each(|parameter| _ = resolver.declare(parameter));
    loops.iter().try_for_each(|source| resolver.add_loop(source))?;
    Ok(resolver.stencil)
}

fn convert(expression: Expression, element: Element) -> Expression {
    if expression.element == element {
        return expression;
    }
    Expression { position: expression.position, kind: ExpressionKind::Cast(Box::new(expression)), element }
}

impl<'a> Resolver<'a> {
    fn error(&self, message: &str) -> ImportError {
        self.stencil.error(self.position, message)
    }

    fn declare(&mut self, declaration: &Declaration) -> VariableId {
        let Declaration { name, element, axes, data } = declaration;
        // GT4Py adds the call site to the name of an inlined function's variable.
        let is_temporary = self.stencil.variables.len() >= self.stencil.parameter_count;
        let shown =
            name.split_once("__").filter(|parts| is_temporary && !parts.0.is_empty()).map_or(&**name, |parts| parts.0);
        let variable = Variable {
            name: shown.to_owned(),
            element: element.unwrap_or(Element::Bool),
            axes: *axes,
            data: data.clone(),
        };
        self.by_name.insert(name.clone(), self.stencil.variables.len());
        self.is_typed.push(element.is_some());
        self.stencil.variables.push(variable);
        self.stencil.variables.len() - 1
    }

    fn add_loop(&mut self, source: &syntax::Loop) -> Result<()> {
        self.position = source.position;
        let (levels, test) = match source.interval {
            [Limit::Fixed(start), Limit::Fixed(stop)] => (Span { start, stop }, None),
            interval => {
                let or = |limit, outermost| if let Limit::Fixed(bound) = limit { bound } else { outermost };
                let levels =
                    Span { start: or(interval[0], Span::DOMAIN.start), stop: or(interval[1], Span::DOMAIN.stop) };
                (levels, Some(self.computed_interval(interval)?))
            }
        };
        let temporaries = source.temporaries.iter().map(|temporary| self.declare(temporary)).collect();
        self.computed_levels = test.is_some().then_some(levels);
        let mut body = self.statements(&source.body)?;
        self.computed_levels = None;
        if let Some(test) = &test {
            let guard = |statement: Statement| Statement {
                position: statement.position,
                kind: StatementKind::If(test.clone(), vec![statement], Vec::new()),
            };
            body = body.into_iter().map(guard).collect();
        }
        let (order, position) = (source.order, source.position);
        self.stencil.loops.push(Loop {
            order,
            levels,
            has_computed_interval: test.is_some(),
            temporaries,
            body,
            position,
        });
        Ok(())
    }

    /// Adds a loop that evaluates and checks the ends of an interval. Returns the test for a level to lie between them.
    fn computed_interval(&mut self, interval: [Limit; 2]) -> Result<Expression> {
        let position = self.position;
        let of_type = |kind, element| Expression { kind, element, position };
        let call = |operator, a: &Expression, b: &Expression| {
            of_type(ExpressionKind::Call(Function::Binary(operator), vec![a.clone(), b.clone()]), Element::Bool)
        };
        let level_at = |bound| of_type(ExpressionKind::LevelAt(bound), Element::Int64);
        let (mut body, mut ends) = (Vec::new(), Vec::new());
        for limit in interval {
            let value = match limit {
                Limit::Fixed(bound) => level_at(bound),
                Limit::Computed(id) => self.expression(id)?.0,
            };
            if let ExpressionKind::Read(access) = &value.kind
                && self.stencil.variables[access.variable].has_levels()
                && !matches!(access.level, Level::Absolute(_))
            {
                return Err(self.error("an interval cannot end at a field that varies with K"));
            }
            // The loop may change a field that bounds it, so its value is kept in a temporary.
            let name = format!("the interval's {}", if ends.is_empty() { "start" } else { "end" });
            let declaration = Declaration { name, element: Some(Element::Int64), axes: Some([true; 3]), data: vec![] };
            let variable = self.declare(&declaration);
            let access = Access { variable, offset: [0; 2], level: Level::Fixed(0), data: Vec::new(), position };
            ends.push(of_type(ExpressionKind::Read(access.clone()), Element::Int64));
            body.push(Statement { kind: StatementKind::Assign(access, convert(value, Element::Int64)), position });
        }
        let (start, stop, at_most) = (&ends[0], &ends[1], Binary::Compare(Comparison::LessEqual));
        let [top, bottom] = [Bound::Start(0), Bound::End(0)].map(level_at);
        let is_inside = call(Binary::And, &call(at_most, &top, start), &call(at_most, stop, &bottom));
        let is_valid = call(Binary::Or, &call(at_most, stop, start), &is_inside);
        body.push(Statement { kind: StatementKind::Require(is_valid, "this interval leaves the domain"), position });
        let (order, levels, temporaries) = (Order::Parallel, Span::DOMAIN, Vec::new());
        self.stencil.loops.push(Loop { order, levels, has_computed_interval: true, temporaries, body, position });

        let level = of_type(ExpressionKind::Level, Element::Int64);
        Ok(call(Binary::And, &call(at_most, start, &level), &call(Binary::Compare(Comparison::Less), &level, stop)))
    }

    /// Runs `work` on a node, with errors at its position.
    fn within<T>(&mut self, id: NodeId, work: impl FnOnce(&mut Self, &'a Node) -> Result<T>) -> Result<T> {
        let (node, position) = self.nodes.get(id).ok_or_else(|| self.error("malformed GTIR: a node is missing"))?;
        let outer = self.position;
        (self.position, self.nesting) = (position.or(outer), self.nesting + 1);
        if self.nesting > MOST_NESTING {
            return Err(self.error(&format!("expressions and statements may be nested at most {MOST_NESTING} deep")));
        }
        let result = work(self, node);
        (self.position, self.nesting) = (outer, self.nesting - 1);
        result
    }

    fn unexpected(&self, node: &Node) -> ImportError {
        match node {
            Node::Unsupported(what) => self.error(&format!("{what} is not supported")),
            _ => self.error("malformed GTIR: a node is out of place"),
        }
    }

    fn statements(&mut self, ids: &[NodeId]) -> Result<Vec<Statement>> {
        let statement = |this: &mut Self, node| Ok(Statement { kind: this.statement(node)?, position: this.position });
        ids.iter().map(|&id| self.within(id, statement)).collect()
    }

    fn statement(&mut self, node: &Node) -> Result<StatementKind> {
        Ok(match node {
            &Node::Assign(target, value) => {
                let (value, declared) = self.expression(value)?;
                let target = self.within(target, |this, node| this.access(node, Some(declared)))?;
                let element = self.stencil.variables[target.variable].element;
                StatementKind::Assign(target, convert(value, element))
            }
            Node::If(condition, then, otherwise) => {
                StatementKind::If(self.condition(*condition)?, self.statements(then)?, self.statements(otherwise)?)
            }
            Node::While(condition, body) => StatementKind::While(self.condition(*condition)?, self.statements(body)?),
            Node::Region(ends, body) => {
                StatementKind::Region(ends.map(|[start, stop]| Span { start, stop }), self.statements(body)?)
            }
            _ => return Err(self.unexpected(node)),
        })
    }

    fn condition(&mut self, id: NodeId) -> Result<Expression> {
        match self.expression(id)? {
            (condition, Element::Bool) => Ok(convert(condition, Element::Bool)),
            (_, element) => Err(self.error(&format!("a condition must be boolean, not {element}"))),
        }
    }

    fn index(&mut self, id: NodeId) -> Result<Expression> {
        match self.expression(id)? {
            (index, element) if element.is_signed() && index.element.is_signed() => Ok(index),
            (Expression { element, .. }, _) => Err(self.error(&format!("an index must be an integer, not {element}"))),
        }
    }

    /// Returns a variable that has its type. A temporary that has none yet takes the type `assigned`.
    fn variable(&mut self, name: &str, assigned: Option<Element>) -> Result<VariableId> {
        let variable =
            self.by_name.get(name).copied().filter(|&variable| self.is_typed[variable] || assigned.is_some());
        let variable = variable.ok_or_else(|| self.error(&format!("`{name}` is read before it is assigned")))?;
        if let Some(element) = assigned.filter(|_| !self.is_typed[variable]) {
            (self.stencil.variables[variable].element, self.is_typed[variable]) = (element, true);
        }
        Ok(variable)
    }

    /// Resolves a read, or the target of a value of the type `assigned`.
    fn access(&mut self, node: &Node, assigned: Option<Element>) -> Result<Access> {
        let Node::Field(name, offset, level, data) = node else { return Err(self.unexpected(node)) };
        let level = match *level {
            syntax::Level::Fixed(offset) => Level::Fixed(offset.into()),
            syntax::Level::Relative(id) => Level::Relative(Box::new(self.index(id)?)),
            syntax::Level::Absolute(id) => Level::Absolute(Box::new(self.index(id)?)),
        };
        let data = data.iter().map(|&id| self.index(id)).collect::<Result<Vec<_>>>()?;
        let variable = self.variable(name, assigned)?;
        let Variable { axes, data: sizes, .. } = &self.stencil.variables[variable];
        let Some(axes) = axes.filter(|_| sizes.len() == data.len()) else {
            return Err(self.error(&format!("`{name}` is not a field with {} data dimensions", data.len())));
        };
        for (index, size) in data.iter().zip(sizes) {
            if let Some(index) = index.literal_integer().filter(|index| !(0..*size).contains(index)) {
                return Err(self.error(&format!("`{name}` has no element {index} in a data dimension of size {size}")));
            }
        }
        if !axes[2] && !matches!(level, Level::Fixed(_)) {
            return Err(self.error(&format!("`{name}` has no K axis to choose a level from")));
        }
        if assigned.is_some() && axes[..2] != [true; 2] {
            return Err(self.error(&format!("`{name}` cannot be assigned, as it lacks I or J")));
        }
        let offset = [0, 1].map(|axis| if axes[axis] { offset[axis].into() } else { 0 });
        let level = match level {
            _ if !axes[2] => Level::Fixed(0),
            // Only the data tells whether such an access stays in its array, so it is checked like a computed one.
            Level::Fixed(offset) if self.may_leave_halo(variable, offset) => {
                let kind = ExpressionKind::Literal(offset.to_string());
                Level::Relative(Box::new(Expression { kind, element: Element::Int64, position: self.position }))
            }
            level => level,
        };
        Ok(Access { variable, offset, level, data, position: self.position })
    }

    /// Whether the current loop has a computed interval, from which an offset in K can lead beyond a field's halo.
    fn may_leave_halo(&self, variable: VariableId, offset: i64) -> bool {
        let [low, high] = self.vertical_halos.get(variable).copied().unwrap_or_default();
        self.computed_levels.is_some_and(|levels| {
            let Span { start, stop } = levels.shifted(offset);
            matches!(start, Bound::Start(start) if -start > low) || matches!(stop, Bound::End(stop) if stop > high)
        })
    }

    /// Returns an expression and its declared type.
    fn expression(&mut self, id: NodeId) -> Result<(Expression, Element)> {
        self.within(id, |this, node| {
            let (kind, element, declared) = this.typed(node)?;
            Ok((Expression { kind, element, position: this.position }, declared.unwrap_or(element)))
        })
    }

    /// Returns what a node computes, its type, and its declared type where that may differ.
    fn typed(&mut self, node: &Node) -> Result<(ExpressionKind, Element, Option<Element>)> {
        Ok(match node {
            &Node::Literal(ref text, element) => {
                let limit = 1i128 << (element.bits() - 1);
                if element.is_signed() && text.parse::<i128>().is_ok_and(|number| !(-limit..limit).contains(&number)) {
                    return Err(self.error(&format!("{text} does not fit in {element}")));
                }
                (ExpressionKind::Literal(text.clone()), element, None)
            }
            Node::Scalar(name) => {
                let variable = self.variable(name, None)?;
                if self.stencil.variables[variable].axes.is_some() {
                    return Err(self.error(&format!("`{name}` is a field, but is used as a scalar")));
                }
                (ExpressionKind::Scalar(variable), self.stencil.variables[variable].element, None)
            }
            Node::Field(..) => {
                let access = self.access(node, None)?;
                let element = self.stencil.variables[access.variable].element;
                (ExpressionKind::Read(access), element, None)
            }
            &Node::Level(element) => (ExpressionKind::Level, element, None),
            &Node::Cast(element, operand) => {
                (ExpressionKind::Cast(Box::new(self.expression(operand)?.0)), element, None)
            }
            &Node::Choice(condition, then, otherwise) => {
                let (condition, then, otherwise) =
                    (self.condition(condition)?, self.expression(then)?, self.expression(otherwise)?);
                let element = then.0.element.promote(otherwise.0.element);
                let operands = [condition, convert(then.0, element), convert(otherwise.0, element)];
                (ExpressionKind::Choice(Box::new(operands)), element, Some(then.1.promote(otherwise.1)))
            }
            Node::Call(name, operands) => {
                let function = Function::named(name, operands.len());
                let function = function.ok_or_else(|| self.error(&format!("`{name}` is not supported")))?;
                let operands = operands.iter().map(|&id| self.expression(id)).collect::<Result<Vec<_>>>()?;
                let (widest, declared) = operands.iter().fold((Element::Bool, Element::Bool), |so_far, operand| {
                    (so_far.0.promote(operand.0.element), so_far.1.promote(operand.1))
                });
                if let Some(objection) = function.objection(declared) {
                    return Err(self.error(objection));
                }
                let element = function.operand_type(widest);
                let operands = operands.into_iter().map(|(operand, _)| convert(operand, element)).collect();
                let (element, declared) = (function.result_type(element), function.result_type(declared));
                (ExpressionKind::Call(function, operands), element, Some(declared))
            }
            _ => return Err(self.unexpected(node)),
        })
    }
}
