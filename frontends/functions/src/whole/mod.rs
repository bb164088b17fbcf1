//! Imports a function of whole fields, such as a solver around GT4Py's field operators.
//!
//! Its statements become those of the program itself. A field is a temp, and so never changes.
//!
//! ```text
//! while np.max(x) > 1:       %x = stencil.loop ... init(%goes_on = max(%x0) > 1, %x = %x0) while %goes_on {
//!     x = smooth(x)      =>    %next = stencil.apply { the body of smooth }
//! return x                     stencil.yield max(%next) > 1, %next }
//!                            stencil.store %x into %result0
//! ```

mod fields;
mod loops;
mod operators;

use stencil_dialects::prelude::*;
use stencil_frontend::{Emitter, Imported};

pub use self::operators::Operators;
use crate::Summary;
use crate::importer::Importer;
use crate::parameters::Parameters;
use crate::syntax::{Call, Whole};
use crate::value::{Item, Temp};

pub fn write(
    call: &Call,
    whole: &Whole,
    imported: &[Imported],
    programs: &[ops::Program],
    out: &mut Emitter,
) -> Result<Summary> {
    let mut parameters = Parameters::default();
    for (name, kind) in &whole.dims {
        let kind = DimKind::from_keyword(kind).map_err(|problem| out.error(problem))?;
        parameters.declare(out, name, kind);
    }
    // The emitter would move arithmetic at the top level ahead of the reductions that it needs.
    let body = out.top().new_block(&[]);
    let mut importer = Importer::new(call, out, parameters, body);
    importer.whole = Some(Operators::new(&whole.operators, imported, programs));
    for (input, param) in call.inputs.iter().zip(importer.add_inputs()) {
        let item = match input.dims {
            Some(_) => Item::Field(Temp::new(importer.out.top().load(param), input.element())),
            None => importer.scalar(input, param),
        };
        importer.inputs.push(item);
    }
    let (results, returns_tuple) = importer.run()?;
    if results.is_empty() {
        let name = &importer.function().name;
        return Err(importer
            .out
            .error(format!("`{name}` returns nothing; it cannot change a field, so return the new one")));
    }
    let (mut summary, mut stores) = (Summary { returns_tuple, ..Summary::default() }, Vec::new());
    for (number, item) in results.into_iter().enumerate() {
        stores.push(importer.add_field_result(number, item, &mut summary)?);
    }
    summary.assumptions = importer.check_assumptions();

    let fault = importer.fault();
    let body = importer.out.leave(&Vec::from_iter(stores.iter().map(|store| store.0).chain(fault))).block();
    let top = importer.out.top();
    body.ops().into_iter().for_each(|op| top.adopt(op));
    body.discard();
    fault.into_iter().for_each(|fault| importer.report(fault));
    for (temp, field) in stores {
        top.store(temp, field, &importer.parameters.domain(&field.ty().dims()));
    }
    Ok(summary)
}

impl Importer<'_> {
    /// Adds a field for a field or a number that the function returns. Returns the temp to store, and the field.
    fn add_field_result(&mut self, number: usize, item: Item, summary: &mut Summary) -> Result<(Value, Value)> {
        let (call, source, name) = (self.call, self.result(number), &self.function().name);
        let given = call.outputs.as_ref().map(|outputs| &outputs[number]);
        let temp = match &item {
            Item::Field(temp) => *temp,
            Item::Number(result) => {
                let element = self.result_element(result.kind.element, given)?;
                let value = self.stored(result.clone(), element, &source);
                let builder = self.out.builder();
                Temp::new(builder.apply(builder.new_point_block(&[], &[]), &[value]).result(0), element)
            }
            _ => {
                return Err(self
                    .out
                    .error(format!("`{name}` returns {}, and not fields and numbers", item.describe())));
            }
        };
        let name_of = |dim: Dim| self.parameters.dims.iter().find(|known| *known.1 == dim).map(|known| known.0.clone());
        let dims = Vec::from_iter(temp.ty.dims().into_iter().filter_map(name_of));
        if given.is_some_and(|given| given.element() != temp.element || given.dims.as_ref() != Some(&dims)) {
            return Err(self.out.error(format!(
                "`{name}` returns {}, which `{}` is not",
                item.describe(),
                source.text
            )));
        }
        let field = self.add_field(call.inputs.len() + number, &source.text, temp.element, &dims);
        summary.results.push((temp.element, dims));
        Ok((temp.value, field))
    }
}
