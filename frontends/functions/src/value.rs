//! What an expression gives while the function is imported, and what a variable holds where two paths meet.

use std::collections::BTreeMap;

use serde::Deserialize;
use stencil_dialects::prelude::*;
use stencil_frontend::Element;

use crate::bounds::{Bounds, Prover};

/// The type of a number in Python.
#[derive(Clone, Copy, Deserialize, PartialEq)]
pub struct Kind {
    pub element: Element,
    /// Whether it is Python's own `bool`, `int` or `float`, which adapts to a NumPy type that it is combined with.
    pub is_python: bool,
}

impl Kind {
    pub const BOOL: Self = Self { element: Element::Bool, is_python: true };
    pub const INT: Self = Self { element: Element::Int64, is_python: true };
    pub const FLOAT: Self = Self { element: Element::Float64, is_python: true };

    pub fn numpy(element: Element) -> Self {
        Self { element, is_python: false }
    }

    pub fn is_bool(self) -> bool {
        self.element == Element::Bool
    }

    pub fn is_int(self) -> bool {
        self.element.is_signed()
    }

    pub fn is_float(self) -> bool {
        self.element.is_float()
    }

    /// Returns the type of an operation on two numbers, by the rules of NumPy 2.
    pub fn promote(self, other: Self) -> Self {
        let rank = |kind: Self| u8::from(kind.is_int()) + 2 * u8::from(kind.is_float());
        match (self.is_python, other.is_python) {
            (true, true) => Self { element: self.element.promote(other.element), is_python: true },
            (true, false) if rank(self) <= rank(other) => other,
            (false, true) => other.promote(self),
            _ if [self, other].iter().any(|kind| kind.is_int() && kind.element.bits() > 16)
                && (self.is_float() || other.is_float()) =>
            {
                Self::numpy(Element::Float64)
            }
            _ => Self::numpy(self.element.promote(other.element)),
        }
    }

    /// Returns the type of a number that has this type on one path and `other` on another.
    pub fn join(self, other: Self) -> Self {
        let promoted = self.promote(other);
        // Python's integers have no narrow limits to keep to.
        if promoted.is_int() && [self, other].contains(&Self::INT) { Self::INT } else { promoted }
    }

    /// Returns the type that holds such a number. Integers of all widths are indices, as none may overflow.
    pub fn ty(self, ctx: Ctx) -> Type {
        if self.is_int() { ctx.index() } else { self.element.ty(ctx) }
    }

    /// Returns the least and the greatest value of an integer type that is narrower than an index.
    pub fn limits(self) -> Option<[i64; 2]> {
        let bits = self.element.bits();
        (self.is_int() && bits < 64).then(|| [-(1 << (bits - 1)), (1 << (bits - 1)) - 1])
    }
}

#[derive(Clone, PartialEq)]
pub struct Number {
    pub value: Value,
    pub kind: Kind,
    pub bounds: Bounds,
}

impl Number {
    /// Returns a number of which only its type is known.
    pub fn new(value: Value, kind: Kind) -> Self {
        let bounds = kind.limits().map(|[low, high]| Bounds::between(low, high)).unwrap_or_default();
        Self { value, kind, bounds }
    }

    /// Returns the bounds that the number has after a conversion to `kind` that cannot fail.
    pub fn bounds_as(&self, kind: Kind, prover: &Prover) -> Bounds {
        match kind.element {
            element if element == self.kind.element => self.bounds.clone(),
            Element::Bool => Bounds::default(),
            _ if self.kind.is_bool() => Bounds::between(0, 1),
            Element::Float32 => prover.rounded(&self.bounds, 1 << f32::MANTISSA_DIGITS),
            _ => self.bounds.clone(),
        }
    }
}

/// An array, or the part of it at some fixed indices.
#[derive(Clone, PartialEq)]
pub struct ArrayView {
    pub array: usize,
    /// The index along each of the array's axes, or `None` if the view has that axis.
    pub fixed: Vec<Option<Value>>,
}

/// A whole field.
#[derive(Clone, Copy, PartialEq)]
pub struct Temp {
    pub value: Value,
    pub element: Element,
    /// The value's type, which is still known once an attempt at a loop has been erased.
    pub ty: Type,
}

impl Temp {
    pub fn new(value: Value, element: Element) -> Self {
        Self { value, element, ty: value.ty() }
    }
}

/// The type of one of an item's SSA values.
#[derive(Clone, Copy)]
pub enum Part {
    Number(Kind),
    Temp(Type),
}

impl Part {
    pub const INT: Self = Self::Number(Kind::INT);

    pub fn ty(self, ctx: Ctx) -> Type {
        match self {
            Self::Number(kind) => kind.ty(ctx),
            Self::Temp(ty) => ty,
        }
    }
}

/// A `range`.
#[derive(Clone, PartialEq)]
pub struct Steps {
    pub start: Number,
    pub stop: Number,
    pub step: i64,
}

/// The value of a Python expression. The variants without a comment are as in [`crate::syntax::Object`].
#[derive(Clone, PartialEq)]
pub enum Item {
    Number(Number),
    /// The number of a symbol, and that number again if it is the same on all paths.
    Symbol(Value, Option<i64>),
    Tuple(Vec<Item>),
    Record(String, BTreeMap<String, Item>),
    Array(ArrayView),
    Range(Box<Steps>),
    Field(Temp),
    Function(usize),
    Operator(usize),
    Dimension(String),
    Builtin(String),
    Type(Kind),
    Opaque(String),
    /// What differs between paths in more than its numbers, with a description. Using it is an error.
    Mixed(String),
}

impl Item {
    /// Returns a noun for messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Number(number) if number.kind.is_float() => "a float".to_owned(),
            Self::Number(number) if number.kind.is_int() => "an integer".to_owned(),
            Self::Number(_) => "a bool".to_owned(),
            Self::Symbol(_, Some(0)) => "None".to_owned(),
            Self::Symbol(..) => "None, a string or an enum".to_owned(),
            Self::Tuple(items) => format!("a tuple of {}", items.len()),
            Self::Record(class, _) => format!("a {class}"),
            Self::Array(_) => "an array".to_owned(),
            Self::Range(_) => "a range".to_owned(),
            Self::Field(temp) => describe_field(temp.element, &temp.ty.dims()),
            Self::Operator(_) => "a field operator".to_owned(),
            Self::Dimension(_) => "a dimension".to_owned(),
            Self::Function(_) | Self::Builtin(_) => "a function".to_owned(),
            Self::Type(_) => "a type".to_owned(),
            Self::Opaque(description) | Self::Mixed(description) => description.clone(),
        }
    }

    /// Returns the SSA values that a branch or a loop must pass on for this item, with their types.
    pub fn parts_mut(&mut self) -> Vec<(&mut Value, Part)> {
        match self {
            Self::Number(number) => vec![(&mut number.value, Part::Number(number.kind))],
            Self::Field(temp) => vec![(&mut temp.value, Part::Temp(temp.ty))],
            Self::Symbol(value, _) => vec![(value, Part::INT)],
            Self::Tuple(items) => items.iter_mut().flat_map(Self::parts_mut).collect(),
            Self::Array(view) => view.fixed.iter_mut().flatten().map(|index| (index, Part::INT)).collect(),
            Self::Range(steps) => vec![(&mut steps.start.value, Part::INT), (&mut steps.stop.value, Part::INT)],
            _ => Vec::new(),
        }
    }

    pub fn parts(&self) -> Vec<(Value, Part)> {
        self.clone().parts_mut().into_iter().map(|(value, part)| (*value, part)).collect()
    }

    /// Returns an item of this form, whose parts are the next of `values`.
    pub fn with_parts(&self, values: &mut impl Iterator<Item = Value>) -> Self {
        let mut item = self.clone();
        item.parts_mut().into_iter().zip(values).for_each(|((part, _), value)| *part = value);
        item
    }

    /// Returns the form of an item that may be this one or `other`. Its parts are still those of this one.
    pub fn join(&self, other: &Self, prover: &Prover) -> Self {
        let numbers = |a: &Number, b: &Number| {
            let kind = a.kind.join(b.kind);
            Number {
                value: a.value,
                kind,
                bounds: prover.either(&a.bounds_as(kind, prover), &b.bounds_as(kind, prover)),
            }
        };
        let axes = |view: &ArrayView| Vec::from_iter(view.fixed.iter().map(Option::is_none));
        match (self, other) {
            (Self::Mixed(_), _) => self.clone(),
            (_, Self::Mixed(_)) => other.clone(),
            (Self::Symbol(value, a), Self::Symbol(_, b)) => Self::Symbol(*value, a.filter(|_| a == b)),
            (Self::Number(a), Self::Number(b)) => Self::Number(numbers(a, b)),
            (Self::Tuple(a), Self::Tuple(b)) if a.len() == b.len() => {
                let items = Vec::from_iter(a.iter().zip(b).map(|(a, b)| a.join(b, prover)));
                items.iter().find(|item| matches!(item, Self::Mixed(_))).cloned().unwrap_or(Self::Tuple(items))
            }
            (Self::Field(a), Self::Field(b)) if (a.element, a.ty) == (b.element, b.ty) => self.clone(),
            (Self::Array(a), Self::Array(b)) if a.array == b.array && axes(a) == axes(b) => self.clone(),
            (Self::Range(a), Self::Range(b)) if a.step == b.step => {
                let (start, stop) = (numbers(&a.start, &b.start), numbers(&a.stop, &b.stop));
                Self::Range(Box::new(Steps { start, stop, step: a.step }))
            }
            _ if self == other => self.clone(),
            _ => Self::Mixed(match (self.describe(), other.describe()) {
                (a, b) if a == b => format!("{a} on one path, and a different one on another"),
                (a, b) => format!("{a} on one path, and {b} on another"),
            }),
        }
    }

    /// Forgets the bounds in which this item differs from `earlier`, so that a loop's bounds settle.
    pub fn widen(&mut self, earlier: &Self) {
        let numbers = |new: &mut Number, old: &Number| {
            let sides = new.bounds.sides.iter_mut().zip(&old.bounds.sides);
            sides.filter(|(new, old)| **new != **old).for_each(|(new, _)| *new = None);
        };
        match (self, earlier) {
            (Self::Number(new), Self::Number(old)) => numbers(new, old),
            (Self::Tuple(new), Self::Tuple(old)) => new.iter_mut().zip(old).for_each(|(new, old)| new.widen(old)),
            (Self::Range(new), Self::Range(old)) => {
                numbers(&mut new.start, &old.start);
                numbers(&mut new.stop, &old.stop);
            }
            _ => {}
        }
    }
}

pub fn describe_field(element: Element, dims: &[Dim]) -> String {
    format!("a field of {element} over ({})", Vec::from_iter(dims.iter().map(|dim| dim.name())).join(", "))
}
