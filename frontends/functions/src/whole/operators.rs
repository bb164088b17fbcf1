//! Applies GT4Py's field operators to temps.
//!
//! Each operator has been imported as a program that loads its arguments and stores its results. Its ops are copied, with
//! the caller's temps in place of the loads, and the stored temps as the results.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;
use stencil_frontend::{Imported, Input};

use crate::builtins::Argument;
use crate::importer::Importer;
use crate::syntax::Expression;
use crate::value::{Item, Kind, Temp, describe_field};

pub struct Operators<'a> {
    /// The name of each operator, and the names of its parameters. Its program takes the output after those.
    signatures: &'a [(String, Vec<String>)],
    imported: &'a [Imported],
    programs: &'a [ops::Program],
    /// The parameter for each neighbour table that has been used.
    tables: FxHashMap<String, Value>,
}

impl<'a> Operators<'a> {
    pub fn new(
        signatures: &'a [(String, Vec<String>)],
        imported: &'a [Imported],
        programs: &'a [ops::Program],
    ) -> Self {
        Self { signatures, imported, programs, tables: FxHashMap::default() }
    }
}

impl Importer<'_> {
    pub fn apply_operator(&mut self, number: usize, given: Vec<Argument>, call: &Expression) -> Result<Item> {
        let operators = self.whole.as_ref().expect("the function is one of whole fields");
        let ((_, names), inputs, program) =
            (&operators.signatures[number], &operators.imported[number].inputs, operators.programs[number]);
        let find = |(position, name): (usize, &String)| {
            let is_it = |(at, one): &(usize, &Argument)| one.0.map_or(*at == position, |keyword| keyword == name);
            given.iter().enumerate().find(is_it).map(|(_, argument)| argument)
        };
        let arguments: Option<Vec<_>> = names.iter().enumerate().map(find).collect();
        let Some(arguments) = arguments.filter(|found| found.len() == given.len()) else {
            return Err(self.refuse(call, &format!("must have the arguments ({}), and no `out`", names.join(", "))));
        };
        for (dim, kind) in program.declared_dims() {
            if self.parameters.declare(self.out, &dim.name(), kind) != dim || self.parameters.kinds[&dim] != kind {
                return Err(
                    self.refuse(call, &format!("has a dimension {}, but so is something else called", dim.name()))
                );
            }
        }

        let (mut mapping, mut outputs) = (Mapping::default(), FxHashMap::default());
        for (param, input) in program.params().into_iter().zip(inputs) {
            match input {
                Input::Table { name, .. } => mapping.set(param, self.table(name, param.ty(), input)),
                Input::Field { path, element, .. } if path[0] == names.len() => {
                    _ = outputs.insert(param, (&path[1..], *element))
                }
                Input::Field { path, .. } | Input::Scalar { path, .. } => {
                    let (_, item, source) = arguments[path[0]];
                    mapping.set(param, self.operand(item, &path[1..], input, param.ty(), source)?);
                }
            }
        }
        let (builder, mut results) = (self.out.builder(), Vec::new());
        for op in program.body().ops() {
            match op.view() {
                View::Load(load) if outputs.contains_key(&load.field()) => {
                    mapping.set(load.temp(), self.zeros(load.temp().ty()))
                }
                View::Load(load) => mapping.set(load.temp(), mapping.get(load.field())),
                View::Bounds(bounds) if bounds.memory().ty().is_field() => {
                    let Range { start, stop, .. } = self.range_along(bounds.dim(), call)?;
                    mapping.bind(&op.results(), &[start, stop]);
                }
                View::Store(store) => {
                    store.field().ty().dims().into_iter().try_for_each(|dim| self.range_along(dim, call).map(drop))?;
                    let (path, element) = outputs[&store.field()];
                    results.push((path, Temp::new(mapping.get(store.temp()), element)));
                }
                _ => _ = builder.copy(op, &mut mapping),
            }
        }
        if results.iter().any(|(_, temp)| !is_supported(Kind::numpy(temp.element))) {
            return Err(self.refuse(call, "returns unsigned integers; convert them to signed ones"));
        }
        results.sort_by_key(|result| result.0);
        Ok(nested(&results, 0))
    }

    fn range_along(&mut self, dim: Dim, call: &Expression) -> Result<Range> {
        let range = self.parameters.ranges.get(&dim).map(|known| known.0);
        range.ok_or_else(|| self.refuse(call, &format!("needs a range along {}; pass a field that has it", dim.name())))
    }

    /// Returns the parameter for a neighbour table. Its rows and slots give the ranges that no field has given.
    fn table(&mut self, name: &str, ty: Type, input: &Input) -> Value {
        let tables = &mut self.whole.as_mut().expect("the function is one of whole fields").tables;
        let table = *tables.entry(name.to_owned()).or_insert_with(|| self.out.add_param(name, ty, input.clone()));
        for dim in ty.as_table().into_iter().flat_map(|table| [table.source, table.local]) {
            self.parameters.ranges.entry(dim).or_insert_with(|| (self.out.bounds(table, dim), name.to_owned()));
        }
        table
    }

    /// Returns the value for a parameter of type `ty`, which lies at `path` within an argument.
    fn operand(&mut self, item: &Item, path: &[usize], input: &Input, ty: Type, source: &Expression) -> Result<Value> {
        let wanted = match (item, path, input) {
            (Item::Tuple(items), [first, rest @ ..], _) if *first < items.len() => {
                return self.operand(&items[*first], rest, input, ty, source);
            }
            (Item::Field(temp), [], Input::Field { element, .. })
                if temp.element == *element && temp.ty.dims() == ty.dims() =>
            {
                return Ok(temp.value);
            }
            (Item::Number(number), [], &Input::Scalar { element, .. })
                if is_supported(Kind::numpy(element)) && (element.is_float() || !number.kind.is_float()) =>
            {
                return Ok(self.stored(number.clone(), element, source));
            }
            (_, [], Input::Field { element, .. }) => describe_field(*element, &ty.dims()),
            (_, [], Input::Scalar { element, .. }) => format!("a number of type {element}"),
            _ => "a longer tuple".to_owned(),
        };
        Err(self.refuse(source, &format!("is {}, where the operator takes {wanted}", item.describe())))
    }
}

fn is_supported(kind: Kind) -> bool {
    kind.is_bool() || kind.is_int() || kind.is_float()
}

/// Returns the nested tuples of fields at these paths, which are sorted and agree in their first `depth` indices.
fn nested(results: &[(&[usize], Temp)], depth: usize) -> Item {
    match results {
        [(path, temp)] if path.len() == depth => Item::Field(*temp),
        _ => Item::Tuple(
            results.chunk_by(|a, b| a.0[depth] == b.0[depth]).map(|member| nested(member, depth + 1)).collect(),
        ),
    }
}
