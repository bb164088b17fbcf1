//! The parameters of the program, and the checks of a call.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;
use stencil_frontend::{Element, Emitter, Input};

use crate::Linear;
use crate::bounds::Variable;
use crate::importer::{FAULT, Importer};
use crate::syntax::{self, Expression, ExpressionKind};
use crate::value::{Item, Number};

/// The dimensions of the parameters. All fields have one range along each.
#[derive(Default)]
pub struct Parameters {
    pub dims: FxHashMap<String, Dim>,
    pub kinds: FxHashMap<Dim, DimKind>,
    /// The range along each dimension, and the name of the first parameter that has it.
    pub ranges: FxHashMap<Dim, (Range, String)>,
}

impl Parameters {
    /// Returns the dimension that the caller calls `name`, and declares it at its first use.
    pub fn declare(&mut self, out: &mut Emitter, name: &str, kind: DimKind) -> Dim {
        let dim = *self.dims.entry(name.to_owned()).or_insert_with(|| out.declare_dim(name, kind));
        self.kinds.entry(dim).or_insert(kind);
        dim
    }

    pub fn domain(&self, dims: &[Dim]) -> Domain {
        dims.iter().map(|dim| self.ranges[dim].0).collect()
    }
}

impl Importer<'_> {
    /// Adds a field as the parameter for the input or result `number`, and checks its ranges against earlier ones.
    pub fn add_field(&mut self, number: usize, name: &str, element: Element, names: &[String]) -> Value {
        let (out, dims) = (&mut *self.out, Vec::from_iter(names.iter().map(|name| self.parameters.dims[name])));
        let input = Input::Field { path: vec![number], element, dims: names.to_vec() };
        let field = out.add_param(name, element.ty(out.ctx()).field_over(&dims), input);
        for (&dim, dim_name) in dims.iter().zip(names) {
            let own = out.bounds(field, dim);
            let (range, first) = self.parameters.ranges.entry(dim).or_insert_with(|| (own, name.to_owned()));
            if own != *range {
                let [starts, stops] =
                    [(own.start, range.start), (own.stop, range.stop)].map(|(a, b)| out.cmpi(IntPredicate::Eq, a, b));
                let is_same = out.binary(Arith::AndI, starts, stops);
                out.top().check(is_same, &format!("`{name}` and `{first}` must have the same range along {dim_name}"));
            }
        }
        field
    }

    /// Adds a parameter for each input.
    pub fn add_inputs(&mut self) -> Vec<Value> {
        let call = self.call;
        let add = |(number, input): (usize, &syntax::Input)| match &input.dims {
            Some(dims) => self.add_field(number, &input.name, input.element(), dims),
            None => {
                let source = Input::Scalar { path: vec![number], element: input.element() };
                self.out.add_param(&input.name, input.kind.ty(self.out.ctx()), source)
            }
        };
        call.inputs.iter().enumerate().map(add).collect()
    }

    /// Returns the number that a scalar parameter holds. An integer becomes a variable of the proofs.
    pub fn scalar(&mut self, input: &syntax::Input, param: Value) -> Item {
        let mut number = Number::new(param, input.kind);
        if let Some(example) = input.example {
            let variable = Variable { name: input.name.clone(), value: param, example, is_length: false };
            number.bounds = self.prover.declare(variable, self.out.loc);
        }
        Item::Number(number)
    }

    /// Imports the call, once its inputs are known. Returns the results, and whether they are a tuple.
    pub fn run(&mut self) -> Result<(Vec<Item>, bool)> {
        let (call, entry, loc) = (self.call, &self.call.functions[0], self.out.loc);
        let arguments = call.arguments.iter().map(|argument| self.object(argument)).collect::<Result<_>>()?;
        let (items, is_tuple) = match self.inline(entry, arguments)? {
            Item::Symbol(_, Some(0)) => (Vec::new(), false),
            Item::Tuple(items) => (items, true),
            item => (vec![item], false),
        };
        self.out.loc = loc;
        self.functions.push(entry);
        if let Some(outputs) = call.outputs.as_ref().filter(|outputs| outputs.len() != items.len()) {
            let (count, given) = (items.len(), outputs.len());
            return Err(loc.error(format!("`{}` has {count} results, but `out` has {given} arrays", entry.name)));
        }
        Ok((items, is_tuple))
    }

    /// Returns the name of the field for a result, as an expression that messages can quote.
    pub fn result(&self, number: usize) -> Expression {
        let given = self.call.outputs.as_ref().map(|outputs| outputs[number].name.clone());
        let text = given.unwrap_or_else(|| format!("result{number}"));
        Expression { at: self.function().at, text, kind: ExpressionKind::Tuple(Vec::new()) }
    }

    /// Returns the number of the first check that has failed, as an `i32`, or `None` if none can fail.
    pub fn fault(&mut self) -> Option<Value> {
        let fault = Some(self.state.value(FAULT)).filter(|fault| fault.constant_int() != Some(0))?;
        Some(self.out.cast(Arith::IndexCast, fault, self.out.ctx().int(32)))
    }

    /// Makes the call fail with the message of the check whose number is `fault`.
    pub fn report(&self, fault: Value) {
        for (number, (loc, message)) in (1..).zip(&self.checks) {
            let top = self.out.top().with_loc(*loc);
            top.check(top.cmpi(IntPredicate::Ne, fault, top.int(fault.ty(), number)), message);
        }
    }

    /// Makes the program refuse a call that breaks what the proofs have assumed, and returns the assumptions.
    pub fn check_assumptions(&mut self) -> Vec<Linear> {
        let (assumed, zero) = (std::mem::take(&mut self.prover.assumed), self.out.index(0));
        for (sum, loc) in &assumed {
            let value = self.emit(sum);
            let holds = self.out.cmpi(IntPredicate::Sge, value, zero);
            let message = format!("{}this was compiled for {}", loc.message_prefix(), self.prover.spell(sum));
            self.out.top().with_loc(*loc).check(holds, &message);
        }
        assumed.into_iter().map(|(sum, _)| sum).collect()
    }
}
