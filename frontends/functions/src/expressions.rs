//! Evaluates expressions.

use stencil_dialects::prelude::*;

use crate::bounds::Bounds;
use crate::importer::{Importer, VARIABLES};
use crate::syntax::{Expression, ExpressionKind, Object};
use crate::value::{ArrayView, Item, Kind, Number};

/// The longest tuple that may have a computed index, which becomes a select for each element.
const LONGEST_CHOICE: usize = 64;

impl<'a> Importer<'a> {
    /// Returns an error that starts with an expression's text.
    pub fn refuse(&mut self, expression: &Expression, problem: &str) -> Error {
        self.locate(expression.at);
        self.out.error(format!("`{}` {problem}", expression.text))
    }

    /// Returns the error for an item that stands where `wanted` is needed.
    pub fn unfit(&mut self, item: &Item, expression: &Expression, wanted: &str) -> Error {
        let advice = match item {
            Item::Array(_) => "; loop over its elements, as in `for k in range(len(t)): t[k] = ...`",
            Item::Field(_) => "; reduce it with `np.sum`, `np.max` or `np.any`, or choose with `np.where`",
            _ => "",
        };
        self.refuse(expression, &format!("is {}, where {wanted} is needed{advice}", item.describe()))
    }

    pub fn as_number(&mut self, item: Item, expression: &Expression) -> Result<Number> {
        if let Item::Number(number) = item { Ok(number) } else { Err(self.unfit(&item, expression, "a number")) }
    }

    pub fn as_integer(&mut self, item: Item, expression: &Expression) -> Result<Number> {
        match item {
            Item::Number(number) if number.kind.is_int() => Ok(Number { kind: Kind::INT, ..number }),
            Item::Number(_) => {
                Err(self.refuse(expression, &format!("may be {}; make it an integer with `int()`", item.describe())))
            }
            _ => Err(self.unfit(&item, expression, "an integer")),
        }
    }

    pub fn as_array(&mut self, item: Item, expression: &Expression) -> Result<ArrayView> {
        match item {
            Item::Array(view) => Ok(view),
            Item::Field(_) => Err(self.refuse(expression, "is a whole field; shift or mask it in a field operator")),
            Item::Number(_) => Err(self.refuse(
                expression,
                "is a number; a parameter that is an array needs its axes, as in `t: stencil_mlir.Levels`",
            )),
            _ => {
                let problem = format!("is {}, and not an array; make one with `np.zeros(n)`", item.describe());
                Err(self.refuse(expression, &problem))
            }
        }
    }

    pub fn number(&mut self, expression: &'a Expression) -> Result<Number> {
        let item = self.evaluate(expression)?;
        self.as_number(item, expression)
    }

    pub fn array(&mut self, expression: &'a Expression) -> Result<ArrayView> {
        let item = self.evaluate(expression)?;
        self.as_array(item, expression)
    }

    pub fn evaluate(&mut self, expression: &'a Expression) -> Result<Item> {
        match self.evaluate_loosely(expression)? {
            Item::Mixed(forms) => Err(self.refuse(
                expression,
                &format!("is {forms}; give it one kind of value, such as `np.zeros_like(x)` for a field"),
            )),
            Item::Symbol(_, Some(number)) => self.object(&Object::Symbol(number)),
            item => Ok(self.state.refined(item, &self.prover)),
        }
    }

    /// Evaluates an expression, whose value may be [`Item::Mixed`].
    pub fn evaluate_loosely(&mut self, expression: &'a Expression) -> Result<Item> {
        self.locate(expression.at);
        Ok(match &expression.kind {
            ExpressionKind::Variable(number) => {
                let slot = &self.state.slots[VARIABLES + number];
                let Some(item) = slot.item.clone().filter(|_| slot.is_assigned) else {
                    let problem = "may have no value here; give it one before the branch or loop that assigns it";
                    return Err(self.refuse(expression, problem));
                };
                item
            }
            ExpressionKind::Object(object) => self.object(object)?,
            ExpressionKind::Tuple(items) => {
                Item::Tuple(items.iter().map(|item| self.evaluate(item)).collect::<Result<_>>()?)
            }
            ExpressionKind::Attribute(base, name) => {
                let base = self.evaluate(base)?;
                self.attribute(base, name, expression)?
            }
            ExpressionKind::Subscript(base, indices) => match (self.evaluate(base)?, &indices[..]) {
                (Item::Tuple(items), [Some(index)]) => self.element_of(items, index, expression)?,
                (item, _) => {
                    let view = self.as_array(item, base)?;
                    let place = self.place(view, indices, expression)?;
                    self.read(&place)
                }
            },
            ExpressionKind::Unary(operator, operand) => {
                let operands = vec![(self.evaluate(operand)?, &**operand)];
                self.compute(operands, expression, &mut |this, x| this.operate_on(*operator, x[0].clone(), expression))?
            }
            ExpressionKind::Binary(operator, left, right) => {
                let operands = vec![(self.evaluate(left)?, &**left), (self.evaluate(right)?, &**right)];
                let mut operate =
                    |this: &mut Self, x: &[Number]| this.operate(*operator, x[0].clone(), x[1].clone(), expression);
                self.compute(operands, expression, &mut operate)?
            }
            ExpressionKind::Compare(first, rest)
                if let Some(mask) = self.compare_fields(first, rest, expression)? =>
            {
                mask
            }
            ExpressionKind::Compare(first, rest) => {
                let (truth, kind) = self.comparisons(first, rest)?;
                Item::Number(Number::new(truth.value, kind))
            }
            ExpressionKind::Not(_) => Item::Number(Number::new(self.condition(expression)?.value, Kind::BOOL)),
            ExpressionKind::Logical(decisive, left, right) => {
                let first = self.evaluate(left)?;
                let truth = self.truth_of(&first, left)?;
                let mut side =
                    |this: &mut Self, taken| if taken == *decisive { Ok(first.clone()) } else { this.evaluate(right) };
                self.choose(&truth, &mut side)?
            }
            ExpressionKind::Choice(parts) => {
                let truth = self.condition(&parts[0])?;
                self.choose(&truth, &mut |this, taken| this.evaluate(&parts[if taken { 1 } else { 2 }]))?
            }
            ExpressionKind::Call(callee, arguments) => self.call(callee, arguments, expression)?,
            ExpressionKind::Refused(problem) => return Err(self.out.error(problem)),
        })
    }

    pub fn object(&mut self, object: &Object) -> Result<Item> {
        Ok(match object {
            Object::Number(kind, digits) if kind.is_int() => {
                let number = digits.parse().map_err(|_| self.out.error(format!("{digits} does not fit in 64 bits")))?;
                Item::Number(Number { kind: *kind, ..self.integer(number) })
            }
            Object::Number(kind, digits) => {
                let value = self.out.literal(digits, kind.element)?.value;
                let whole = digits.parse::<f64>().ok().filter(|number| kind.is_float() && number.fract() == 0.0);
                let bounds = whole.map(|number| Bounds::exactly(number as i64)).unwrap_or_default();
                Item::Number(Number { value, kind: *kind, bounds })
            }
            Object::Symbol(number) => Item::Symbol(self.out.index(*number), Some(*number)),
            Object::Tuple(items) => Item::Tuple(items.iter().map(|item| self.object(item)).collect::<Result<_>>()?),
            Object::Record(class, members) => {
                let members = members.iter().map(|(name, member)| Ok((name.clone(), self.object(member)?)));
                Item::Record(class.clone(), members.collect::<Result<_>>()?)
            }
            Object::Input(number) => self.inputs[*number].clone(),
            Object::Function(number) => Item::Function(*number),
            Object::Operator(number) => Item::Operator(*number),
            Object::Dimension(name) => Item::Dimension(name.clone()),
            Object::Builtin(name) => Item::Builtin(name.clone()),
            Object::Type(kind) => Item::Type(*kind),
            Object::Opaque(description) => Item::Opaque(description.clone()),
        })
    }

    fn attribute(&mut self, base: Item, name: &str, expression: &Expression) -> Result<Item> {
        Ok(match (&base, name) {
            (Item::Record(_, members), _) if members.contains_key(name) => members[name].clone(),
            (Item::Array(view), "shape") => Item::Tuple(self.lengths(view).into_iter().map(Item::Number).collect()),
            (Item::Array(view), "size") if let [length] = &self.lengths(view)[..] => Item::Number(length.clone()),
            (Item::Array(view), "dtype") => Item::Type(self.arrays[view.array].kind),
            (Item::Number(number), "dtype") if !number.kind.is_python => Item::Type(number.kind),
            (Item::Field(temp), "dtype") => Item::Type(Kind::numpy(temp.element)),
            (Item::Type(_), "type") => base,
            (Item::Array(_), _) => {
                return Err(self.refuse(expression, "is not supported; loop over the array's elements instead"));
            }
            _ => return Err(self.refuse(expression, &format!("is no attribute that {} has here", base.describe()))),
        })
    }

    fn element_of(&mut self, items: Vec<Item>, index: &'a Expression, expression: &Expression) -> Result<Item> {
        let (number, length) = (self.evaluate(index)?, self.integer(items.len() as i64));
        let number = self.as_integer(number, index)?;
        let (position, _) = self.checked_index(number, &length, expression);
        if let Some(item) = position.constant_int().and_then(|known| items.get(usize::try_from(known).ok()?)) {
            return Ok(item.clone());
        }
        let form = items.iter().cloned().reduce(|a, b| a.join(&b, &self.prover));
        let Some(form) = form.filter(|_| items.len() <= LONGEST_CHOICE) else {
            let problem = format!("needs a tuple of 1 to {LONGEST_CHOICE} elements; make the table a NumPy array");
            return Err(self.refuse(expression, &problem));
        };
        let mut chosen = self.conform(items.first(), &form);
        for (number, item) in (0..).zip(&items).skip(1) {
            let number = self.out.index(number);
            let (is_this, parts) = (self.out.cmpi(IntPredicate::Eq, position, number), self.conform(Some(item), &form));
            chosen = parts.into_iter().zip(chosen).map(|(new, old)| self.out.select(is_this, new, old)).collect();
        }
        Ok(form.with_parts(&mut chosen.into_iter()))
    }

    fn call(
        &mut self,
        callee: &'a Expression,
        sources: &'a [(Option<String>, Expression)],
        expression: &'a Expression,
    ) -> Result<Item> {
        let mut arguments = Vec::new();
        let function = match &callee.kind {
            ExpressionKind::Attribute(base, name) => match self.evaluate(base)? {
                array @ Item::Array(_) => {
                    arguments.push((None, array, &**base));
                    Item::Builtin(format!("numpy.ndarray.{name}"))
                }
                other => self.attribute(other, name, callee)?,
            },
            _ => self.evaluate(callee)?,
        };
        for (keyword, source) in sources {
            arguments.push((keyword.as_deref(), self.evaluate(source)?, source));
        }
        self.locate(expression.at);
        match function {
            Item::Function(number) => {
                let function = &self.call.functions[number];
                let arguments =
                    self.bind(function, arguments.into_iter().map(|(key, item, _)| (key, item)).collect())?;
                self.path.push(std::ptr::from_ref(expression).addr());
                self.out.enter_call();
                let result = self.inline(function, arguments)?;
                self.out.leave_call();
                self.path.pop();
                self.locate(expression.at);
                Ok(result)
            }
            Item::Builtin(name) => self.builtin(&name, arguments, expression),
            Item::Type(kind) if let [(None, item, source)] = &arguments[..] => {
                let mut convert = |this: &mut Self, x: &[Number]| Ok(this.convert(x[0].clone(), kind, expression));
                self.compute(vec![(item.clone(), *source)], expression, &mut convert)
            }
            Item::Operator(number) if self.whole.is_some() => self.apply_operator(number, arguments, expression),
            other => {
                let problem = format!("is {}, which cannot be called so; write a plain function", other.describe());
                Err(self.refuse(callee, &problem))
            }
        }
    }
}
