//! The functions of Python, `math` and NumPy that a column may call.

use stencil_dialects::prelude::*;
use stencil_frontend::{Element, Scalar, Unary};

use crate::importer::Importer;
use crate::syntax::{Expression, Operator};
use crate::value::{Item, Kind, Number, Steps};

/// An argument's keyword, its value and its source.
pub type Argument<'a> = (Option<&'a str>, Item, &'a Expression);

/// The functions that make an array, each with the number that fills it. `full` takes that as an argument.
const MAKERS: [(&str, Option<i64>); 4] = [("empty", Some(0)), ("zeros", Some(0)), ("ones", Some(1)), ("full", None)];

impl Importer<'_> {
    pub fn builtin(&mut self, name: &str, mut arguments: Vec<Argument>, call: &Expression) -> Result<Item> {
        if let Some(item) = self.of_fields(name, &arguments, call)? {
            return Ok(item);
        }
        if let Some(made) = name.strip_prefix("numpy.").map(|name| (name.strip_suffix("_like"), name))
            && let Some(&(_, filler)) = MAKERS.iter().find(|maker| maker.0 == made.0.unwrap_or(made.1))
        {
            return self.make_array(made.0.is_some(), filler, arguments, call);
        }
        if arguments.iter().any(|argument| argument.0.is_some()) {
            return Err(self.refuse(call, "takes no keywords here; give its arguments by position"));
        }
        match (name, &mut arguments[..]) {
            ("len", [(_, Item::Tuple(items), _)]) => return Ok(Item::Number(self.integer(items.len() as i64))),
            ("len", [(_, item, source)]) => {
                let view = self.as_array(item.clone(), source)?;
                return Ok(Item::Number(self.lengths(&view).swap_remove(0)));
            }
            ("range", [_] | [_, _] | [_, _, _]) => return self.range(arguments),
            ("reversed", [(_, Item::Range(steps), _)]) if steps.step.abs() == 1 => {
                let step = self.integer(steps.step);
                let [start, stop] = [&steps.stop, &steps.start].map(|end| self.add(-1, end, &step, Kind::INT, call));
                return Ok(Item::Range(Box::new(Steps { start, stop, step: -steps.step })));
            }
            ("reversed" | "enumerate" | "zip", _) => {
                return Err(self.refuse(call, "is not supported; loop over a `range` of indices"));
            }
            ("numpy.copy" | "numpy.ndarray.copy", [(_, Item::Array(view), _)]) => {
                let copy = self.new_array(self.arrays[view.array].kind, self.lengths(view), call)?;
                self.fill(&copy, Item::Array(view.clone()), call)?;
                return Ok(Item::Array(copy));
            }
            ("numpy.ndarray.fill", [(_, Item::Array(view), _), (_, filler @ Item::Number(_), _)]) => {
                self.fill(view, filler.clone(), call)?;
                return Ok(self.none());
            }
            _ => {}
        }
        let operands = arguments.into_iter().map(|(_, item, source)| (item, source)).collect();
        self.compute(operands, call, &mut |this, numbers| {
            let result = match name.split_once('.') {
                None => this.of_python(name, numbers, call)?,
                Some(("math", name)) => this.of_math(name, numbers, call),
                Some((_, name)) => this.of_numpy(name, numbers, call)?,
            };
            let problem = "is not supported with these arguments; write it with arithmetic, `if` and loops";
            result.ok_or_else(|| this.refuse(call, problem))
        })
    }

    fn range(&mut self, arguments: Vec<Argument>) -> Result<Item> {
        let last = arguments[arguments.len() - 1].2;
        let numbers = arguments.into_iter().map(|(_, item, source)| self.as_integer(item, source));
        let mut numbers = numbers.collect::<Result<Vec<_>>>()?;
        if numbers.len() == 1 {
            numbers.insert(0, self.integer(0));
        }
        let step = numbers.get(2).map_or(Some(1), |step| step.value.constant_int());
        let Some(step) = step.filter(|&step| step != 0 && i32::try_from(step).is_ok()) else {
            return Err(self.refuse(last, "must be a constant other than 0, as it is a step; or write a `while` loop"));
        };
        Ok(Item::Range(Box::new(Steps { start: numbers[0].clone(), stop: numbers[1].clone(), step })))
    }

    /// Imports a call such as `zeros(shape, dtype)` or `full_like(array, value)`.
    fn make_array(
        &mut self,
        is_like: bool,
        filler: Option<i64>,
        given: Vec<Argument>,
        call: &Expression,
    ) -> Result<Item> {
        let (mut positional, mut kind) = (Vec::new(), None);
        for (keyword, item, source) in given {
            match (keyword, item) {
                (None | Some("dtype"), Item::Type(dtype)) => kind = Some(Kind::numpy(dtype.element)),
                (None, item) => positional.push((item, source)),
                _ => {
                    return Err(
                        self.refuse(source, "is not supported here; give a shape and a `dtype`, such as `t.dtype`")
                    );
                }
            }
        }
        let (filler, own_kind, (model, source)) = match (filler, &positional[..]) {
            (Some(filler), [model]) => (self.integer(filler), Kind::numpy(Element::Float64), model.clone()),
            (None, [model, (Item::Number(filler), _)]) => {
                (filler.clone(), Kind::numpy(filler.kind.element), model.clone())
            }
            _ => {
                return Err(
                    self.refuse(call, "has other arguments than in `np.zeros(n, dtype)` or `np.full(n, x, dtype)`")
                );
            }
        };
        let (own_kind, lengths) = match model {
            model if is_like => {
                let view = self.as_array(model, source)?;
                (self.arrays[view.array].kind, self.lengths(&view))
            }
            Item::Tuple(items) => {
                (own_kind, items.into_iter().map(|n| self.as_integer(n, source)).collect::<Result<_>>()?)
            }
            length => (own_kind, vec![self.as_integer(length, source)?]),
        };
        let view = self.new_array(kind.unwrap_or(own_kind), lengths, call)?;
        // An array starts as zeros, but only once, and a loop may come here again.
        if filler.value.constant_int() != Some(0) || self.out.depth() > 1 {
            self.fill(&view, Item::Number(filler), call)?;
        }
        Ok(Item::Array(view))
    }

    fn of_python(&mut self, name: &str, numbers: &[Number], call: &Expression) -> Result<Option<Number>> {
        Ok(Some(match (name, numbers) {
            ("abs", [x]) => self.absolute(x.clone(), call),
            ("min" | "max", [first, rest @ ..]) if !rest.is_empty() => {
                rest.iter().fold(first.clone(), |so_far, next| self.extreme(name == "max", &so_far, next))
            }
            ("round", [x]) => self.round_to_integer(Arith::RoundEven, x, call),
            ("pow", [x, y]) => self.operate(Operator::Pow, x.clone(), y.clone(), call)?,
            _ => return Ok(None),
        }))
    }

    fn round_to_integer(&mut self, rounding: Arith, x: &Number, call: &Expression) -> Number {
        let value = if x.kind.is_float() { self.out.unary(rounding, x.value) } else { x.value };
        self.convert(Number { value, ..x.clone() }, Kind::INT, call)
    }

    /// Imports a function of `math`, which computes in double precision.
    fn of_math(&mut self, name: &str, numbers: &[Number], call: &Expression) -> Option<Number> {
        match (rounding(name), numbers) {
            (Some(rounding), [x]) => Some(self.round_to_integer(rounding, x, call)),
            _ => self.on_floats(name, numbers, Kind::FLOAT),
        }
    }

    fn of_numpy(&mut self, name: &str, numbers: &[Number], call: &Expression) -> Result<Option<Number>> {
        if let ("where", [condition, a, b]) = (name, numbers) {
            let (holds, kind) = (self.widened(condition, Kind::BOOL), Kind::numpy(a.kind.promote(b.kind).element));
            let [a, b] = [a, b].map(|number| self.convert(number.clone(), kind, call).value);
            return Ok(Some(Number::new(self.out.select(holds.value, a, b), kind)));
        }
        let Some(promoted) = numbers.iter().map(|number| number.kind).reduce(Kind::promote) else { return Ok(None) };
        let kind = Kind::numpy(promoted.element);
        let numbers = Vec::from_iter(numbers.iter().map(|number| self.convert(number.clone(), kind, call)));
        Ok(Some(match (name, &numbers[..]) {
            ("absolute", [x]) => self.absolute(x.clone(), call),
            ("minimum" | "maximum", [x, y]) => self.numpy_extreme(name == "maximum", x, y),
            ("clip", [x, low, high]) => {
                let raised = self.numpy_extreme(true, x, low);
                self.numpy_extreme(false, &raised, high)
            }
            ("power", [x, y]) => self.operate(Operator::Pow, x.clone(), y.clone(), call)?,
            ("square", [x]) => self.operate(Operator::Mult, x.clone(), x.clone(), call)?,
            // For these, NumPy's result is an integer or has half precision.
            _ if kind.element.bits() <= 8 || (kind.is_int() && (name == "fmod" || rounding(name).is_some())) => {
                return Ok(None);
            }
            _ => {
                let name = name.strip_prefix("arc").map_or_else(|| name.to_owned(), |rest| format!("a{rest}"));
                return Ok(self.on_floats(&name, &numbers, kind.promote(Kind::numpy(Element::Float32))));
            }
        }))
    }

    fn numpy_extreme(&mut self, is_max: bool, x: &Number, y: &Number) -> Number {
        if !x.kind.is_float() {
            return self.extreme(is_max, x, y);
        }
        Number::new(self.out.binary(if is_max { Arith::MaximumF } else { Arith::MinimumF }, x.value, y.value), x.kind)
    }

    /// Applies the function that `math` calls `name`, in floats of the type `kind`.
    fn on_floats(&mut self, name: &str, numbers: &[Number], kind: Kind) -> Option<Number> {
        let values = Vec::from_iter(numbers.iter().map(|number| self.widen(number.value, number.kind, kind)));
        let function = match (name, &values[..]) {
            ("copysign", &[x, y]) => return Some(Number::new(self.out.binary(Arith::CopySign, x, y), kind)),
            ("fmod" | "pow" | "atan2", [_, _]) => {
                let function = match name {
                    "fmod" => MathFunction::FMod,
                    "pow" => MathFunction::PowF,
                    _ => MathFunction::Atan2,
                };
                return Some(Number::new(self.out.math(function, &values), kind));
            }
            ("fmod" | "atan2", _) | (_, [] | [_, _, ..]) => return None,
            ("isnan", _) => Unary::IsNan,
            ("isinf", _) => Unary::IsInf,
            ("isfinite", _) => Unary::IsFinite,
            ("fabs", _) => Unary::Abs,
            ("sqrt", _) => Unary::Exact(Arith::Sqrt),
            ("rint", _) => Unary::Exact(Arith::RoundEven),
            _ if let Some(rounding) = rounding(name) => Unary::Exact(rounding),
            _ => Unary::Inexact(MathFunction::from_keyword(name).ok()?),
        };
        let Scalar { value, element } = self.out.operate_on(function, Scalar::new(values[0], kind.element));
        Some(Number::new(value, Kind { element, ..kind }))
    }
}

fn rounding(name: &str) -> Option<Arith> {
    let roundings = [("floor", Arith::Floor), ("ceil", Arith::Ceil), ("trunc", Arith::Trunc)];
    roundings.into_iter().find(|known| known.0 == name).map(|known| known.1)
}
