//! Writes the program around a function of one column: its arrays, the column and the stores.

use rustc_hash::FxHashMap;
use stencil_dialects::ops::Reducer;
use stencil_dialects::prelude::*;
use stencil_frontend::{Element, Emitter};

use crate::Summary;
use crate::arrays::along;
use crate::bounds::Variable;
use crate::importer::Importer;
use crate::parameters::Parameters;
use crate::pointwise;
use crate::syntax::{Call, Input};
use crate::value::{Item, Number};

pub fn write(call: &Call, out: &mut Emitter) -> Result<Summary> {
    let mut parameters = Parameters::default();
    let columns = Vec::from_iter(call.columns.iter().map(|name| parameters.declare(out, name, DimKind::Horizontal)));
    for (name, _) in &call.axes {
        // The kinds only guide schedules. Loops over levels run along the first axis of what differs by column.
        let differs = |input: &&Input| input.dims.as_ref().is_some_and(|dims| dims.len() > input.axes.len());
        let is_vertical = call.inputs.iter().filter(differs).any(|input| input.axes.first() == Some(name));
        parameters.declare(out, name, if is_vertical { DimKind::Vertical } else { DimKind::Data });
    }
    let body = out.top().new_point_block(&columns, &[]);
    let mut importer = Importer::new(call, out, parameters, body);
    let mut stores = importer.read_column();
    let (results, returns_tuple) = importer.run()?;
    let mut summary = Summary { returns_tuple, ..Summary::default() };
    stores.retain(|(array, _)| array.users().any(|user| user.is(OpKind::Set)));
    for (number, item) in results.into_iter().enumerate() {
        stores.push(importer.add_result(number, item, &mut summary)?);
    }
    let fault = importer.fault();
    summary.assumptions = importer.check_assumptions();

    let yielded = Vec::from_iter(stores.iter().map(|store| store.0).chain(fault));
    let (body, top, parameters) = (importer.out.leave(&yielded), importer.out.top(), &importer.parameters);
    let mut temps = pointwise::finish_column(top, body, &yielded);
    let fault = fault.and_then(|_| temps.pop());
    let fault = fault.map(|temp| top.domain_reduce(Reducer::Max, temp, &parameters.domain(&columns), true).result(0));
    for (temp, (_, field)) in temps.into_iter().zip(stores) {
        let dims = field.ty().dims();
        top.store(spread(top, temp, &dims), field, &parameters.domain(&dims));
    }
    // A check ahead of the stores would keep the arrays from living in their fields.
    fault.into_iter().for_each(|fault| importer.report(fault));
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
    /// Finds the column's part of each input. Returns each array that the column may write, with its field.
    fn read_column(&mut self) -> Vec<(Value, Value)> {
        let (call, params, zero) = (self.call, self.add_inputs(), self.out.index(0));
        // Indices count from 0. Columns do too, as a constant start makes short scalar loops faster.
        for name in call.columns.iter().chain(call.axes.iter().map(|axis| &axis.0)) {
            // A dimension that only a result's field has gets its range later.
            let Some((range, first)) = self.parameters.ranges.get_mut(&self.parameters.dims[name]) else { continue };
            let starts_at_zero = self.out.cmpi(IntPredicate::Eq, std::mem::replace(&mut range.start, zero), zero);
            self.out.top().check(starts_at_zero, &format!("`{first}` must start at 0 along {name}"));
        }
        let mut axes = FxHashMap::default();
        for (name, example) in &call.axes {
            let dim = self.parameters.dims[name];
            let (value, example) = (self.parameters.ranges[&dim].0.stop, *example);
            let variable = Variable { name: format!("len({name})"), value, example, is_length: true };
            let length = Number { value, bounds: self.prover.declare(variable, self.out.loc), ..self.integer(0) };
            axes.insert(name, (dim, length));
        }
        let mut writable = Vec::new();
        for (input, param) in call.inputs.iter().zip(params) {
            let item = if input.dims.is_none() {
                self.scalar(input, param)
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

    /// Returns the type in which a number is returned. As in NumPy, `out` may lose precision, but not a fraction.
    pub fn result_element(&self, own: Element, given: Option<&Input>) -> Result<Element> {
        let rank = |element: Element| u8::from(element != Element::Bool) + u8::from(element.is_float());
        match given.map_or(own, Input::element) {
            element if rank(element) >= rank(own) => Ok(element),
            element => Err(self.out.error(format!("`out` is {element}, which cannot hold this result of type {own}"))),
        }
    }

    /// Adds a field for a number that the function returns. Returns the value to store, and the field.
    fn add_result(&mut self, number: usize, item: Item, summary: &mut Summary) -> Result<(Value, Value)> {
        let Item::Number(result) = item else {
            let advice = match item {
                Item::Array(_) => "take the array as a parameter, and fill it",
                _ => "it must return the same count of numbers on every path, or nothing",
            };
            return Err(self.out.error(format!("`{}` returns {}; {advice}", self.function().name, item.describe())));
        };
        let (call, source) = (self.call, self.result(number));
        let given = call.outputs.as_ref().map(|outputs| &outputs[number]);
        let element = self.result_element(result.kind.element, given)?;
        let dims = given.and_then(|given| given.dims.as_ref()).unwrap_or(&call.columns);
        summary.results.push((element, dims.clone()));
        let field = self.add_field(call.inputs.len() + number, &source.text, element, dims);
        Ok((self.stored(result, element, &source), field))
    }
}
