//! Writes the program around a function's body: its parameters, the checks of a call, the column and the stores.

use rustc_hash::FxHashMap;
use stencil_dialects::ops::Reducer;
use stencil_dialects::prelude::*;
use stencil_frontend::{Element, Emitter};

use crate::Summary;
use crate::arrays::along;
use crate::bounds::{Prover, Variable};
use crate::importer::{FAULT, Importer, Slot, State, VARIABLES};
use crate::pointwise;
use crate::syntax::{Call, Expression, ExpressionKind, Input};
use crate::value::{Item, Number};

/// The parameters that are fields, and their dimensions.
#[derive(Default)]
struct Fields {
    dims: FxHashMap<String, Dim>,
    /// The range along each dimension, and the name of the first field that has it.
    ranges: FxHashMap<Dim, (Range, String)>,
}

impl Fields {
    fn declare_dims(call: &Call, out: &mut Emitter) -> Self {
        let mut fields = Self::default();
        // The kinds only guide schedules. Loops over levels run along the first axis of what differs by column.
        let is_vertical = |name: &String| {
            let differs = |input: &&Input| input.dims.as_ref().is_some_and(|dims| dims.len() > input.axes.len());
            call.inputs.iter().filter(differs).any(|input| input.axes.first() == Some(name))
        };
        let axes =
            call.axes.iter().map(|(name, _)| (name, if is_vertical(name) { DimKind::Vertical } else { DimKind::Data }));
        for (name, kind) in call.columns.iter().map(|name| (name, DimKind::Horizontal)).chain(axes) {
            fields.dims.insert(name.clone(), out.declare_dim(name, kind));
        }
        fields
    }

    /// Adds the parameter with this number, and checks that it has the ranges of the earlier ones.
    fn add(&mut self, out: &mut Emitter, number: usize, name: &str, element: Element, names: &[String]) -> Value {
        let dims = Vec::from_iter(names.iter().map(|name| self.dims[name]));
        let input = stencil_frontend::Input::Field { path: vec![number], element, dims: names.to_vec() };
        let field = out.add_param(name, element.ty(out.ctx()).field_over(&dims), input);
        for (&dim, dim_name) in dims.iter().zip(names) {
            let own = out.bounds(field, dim);
            let (range, first) = self.ranges.entry(dim).or_insert_with(|| (own, name.to_owned()));
            if own != *range {
                let [starts, stops] =
                    [(own.start, range.start), (own.stop, range.stop)].map(|(a, b)| out.cmpi(IntPredicate::Eq, a, b));
                let is_same = out.binary(Arith::AndI, starts, stops);
                out.top().check(is_same, &format!("`{name}` and `{first}` must have the same range along {dim_name}"));
            }
        }
        field
    }

    fn domain(&self, dims: &[Dim]) -> Domain {
        dims.iter().map(|dim| self.ranges[dim].0).collect()
    }
}

pub fn write(call: &Call, out: &mut Emitter) -> Result<Summary> {
    let (loc, entry, mut fields) = (out.loc, &call.functions[0], Fields::declare_dims(call, out));
    let columns = Vec::from_iter(call.columns.iter().map(|name| fields.dims[name]));
    let body = out.top().new_point_block(&columns, &[]);
    out.enter(body);
    let (inputs, arrays, local_dims, breaks, path, settled, checks) = Default::default();
    let mut importer = Importer {
        out,
        call,
        prover: Prover::default(),
        body: body.block(),
        inputs,
        arrays,
        local_dims,
        functions: Vec::new(),
        state: State { slots: vec![Slot::default(); VARIABLES], facts: Vec::new() },
        breaks,
        path,
        settled,
        checks,
    };
    let no_fault = importer.out.index(0);
    importer.set_fault(no_fault);
    let mut stores = importer.read_inputs(&mut fields);
    let arguments = call.arguments.iter().map(|argument| importer.object(argument)).collect::<Result<_>>()?;
    let result = importer.inline(entry, arguments)?;

    importer.out.loc = loc;
    importer.functions.push(entry);
    let mut summary = Summary { returns_tuple: matches!(result, Item::Tuple(_)), ..Summary::default() };
    stores.retain(|(array, _)| array.users().any(|user| user.is(OpKind::Set)));
    importer.add_results(result, &mut fields, &mut stores, &mut summary)?;
    let fault = Some(importer.state.value(FAULT)).filter(|&fault| fault != no_fault);
    if stores.is_empty() && fault.is_none() {
        return Err(loc.error(format!("`{}` returns nothing, and writes to none of its arguments", entry.name)));
    }
    summary.assumptions = importer.check_assumptions();

    let Importer { out, checks, .. } = importer;
    let fault = fault.map(|fault| out.cast(Arith::IndexCast, fault, loc.ctx().int(32)));
    let yielded = Vec::from_iter(stores.iter().map(|store| store.0).chain(fault));
    let (body, top) = (out.leave(&yielded), out.top());
    let mut temps = pointwise::finish_column(top, body, &yielded);
    // A check ahead of the stores would keep the arrays from living in their fields, so it comes after them.
    let fault = fault.and_then(|_| temps.pop());
    let fault = fault.map(|temp| top.domain_reduce(Reducer::Max, temp, &fields.domain(&columns), true).result(0));
    for (temp, (_, field)) in temps.into_iter().zip(stores) {
        let dims = field.ty().dims();
        top.store(spread(top, temp, &dims), field, &fields.domain(&dims));
    }
    for (fault, (number, (loc, message))) in fault.into_iter().cycle().zip((1..).zip(checks)) {
        let top = top.with_loc(loc);
        top.check(top.cmpi(IntPredicate::Ne, fault, top.int(fault.ty(), number)), &message);
    }
    // In Python, a write through one name would show through the other.
    top.block().parent().and_then(ops::Program::of).expect("the top level is a program's").set_unaliased();
    Ok(summary)
}

/// Returns a temp over `dims` with the values of one that has some of them, in any order.
fn spread(top: Builder, temp: Value, dims: &[Dim]) -> Value {
    if temp.ty().dims() == dims {
        return temp;
    }
    let body = top.new_point_block(dims, &[]);
    top.apply(body, &[body.access(temp, &along(temp, &body.block().args()))]).result(0)
}

impl Importer<'_> {
    /// Adds the inputs as parameters. Returns each array that the column may write, with its field.
    fn read_inputs(&mut self, fields: &mut Fields) -> Vec<(Value, Value)> {
        let (call, loc, zero) = (self.call, self.out.loc, self.out.index(0));
        let mut add = |(number, input): (usize, &Input)| match &input.dims {
            Some(dims) => fields.add(self.out, number, &input.name, input.element(), dims),
            None => {
                let source = stencil_frontend::Input::Scalar { path: vec![number], element: input.element() };
                self.out.add_param(&input.name, input.kind.ty(loc.ctx()), source)
            }
        };
        let params = Vec::from_iter(call.inputs.iter().enumerate().map(&mut add));
        let mut axes = FxHashMap::default();
        for (name, example) in &call.axes {
            let (range, first) = fields.ranges.get_mut(&fields.dims[name]).expect("an input has each axis");
            let starts_at_zero = self.out.cmpi(IntPredicate::Eq, std::mem::replace(&mut range.start, zero), zero);
            self.out.top().check(starts_at_zero, &format!("`{first}` must start at 0 along {name}"));
            let variable =
                Variable { name: format!("len({name})"), value: range.stop, example: *example, is_length: true };
            let length = Number { value: range.stop, bounds: self.prover.declare(variable, loc), ..self.integer(0) };
            axes.insert(name, (range.dim, length));
        }
        let mut writable = Vec::new();
        for (input, param) in call.inputs.iter().zip(params) {
            let item = if input.dims.is_none() {
                let mut number = Number::new(param, input.kind);
                if let Some(example) = input.example {
                    let variable = Variable { name: input.name.clone(), value: param, example, is_length: false };
                    number.bounds = self.prover.declare(variable, loc);
                }
                Item::Number(number)
            } else if input.axes.is_empty() {
                let temp = self.out.top().load(param);
                let value = self.out.builder().access(temp, &along(temp, &self.body.args()));
                Item::Number(self.loaded(value, input.kind))
            } else {
                let (own, temp) = (input.axes.iter().map(|name| axes[name].clone()), self.out.top().load(param));
                let view = self.add_array(input.kind, &param.ty().dims(), own.collect(), Some(temp));
                writable.push((self.arrays[view.array].memory, param));
                Item::Array(view)
            };
            self.inputs.push(item);
        }
        writable
    }

    /// Adds a field for each number that the function returns, and adds the pair to `stores`.
    fn add_results(
        &mut self,
        result: Item,
        fields: &mut Fields,
        stores: &mut Vec<(Value, Value)>,
        summary: &mut Summary,
    ) -> Result<()> {
        let (call, entry) = (self.call, self.function());
        let items = match result {
            Item::Symbol(_, Some(0)) => Vec::new(),
            Item::Tuple(items) => items,
            item => vec![item],
        };
        if let Some(outputs) = call.outputs.as_ref().filter(|outputs| outputs.len() != items.len()) {
            let (count, given) = (items.len(), outputs.len());
            return Err(self.out.error(format!("`{}` has {count} results, but `out` has {given} arrays", entry.name)));
        }
        for (number, item) in items.into_iter().enumerate() {
            let Item::Number(result) = item else {
                let advice = match item {
                    Item::Array(_) => "take the array as a parameter, and fill it",
                    _ => "it must return the same count of numbers on every path, or nothing",
                };
                return Err(self.out.error(format!("`{}` returns {}; {advice}", entry.name, item.describe())));
            };
            let (name, element, dims) = match &call.outputs {
                Some(outputs) => {
                    (outputs[number].name.clone(), outputs[number].element(), outputs[number].dims.as_ref())
                }
                None => (format!("result{number}"), result.kind.element, None),
            };
            let field = fields.add(self.out, call.inputs.len() + number, &name, element, dims.unwrap_or(&call.columns));
            let source = Expression { at: entry.at, text: name, kind: ExpressionKind::Tuple(Vec::new()) };
            stores.push((self.stored(result, element, &source), field));
            summary.results.push(element);
        }
        Ok(())
    }

    /// Makes the program refuse a call that breaks what the proofs have assumed, and returns the assumptions.
    fn check_assumptions(&mut self) -> Vec<crate::Linear> {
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
