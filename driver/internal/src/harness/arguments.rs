//! [`Arguments`] holds a value for each parameter of a program, and fits the fields to what the program needs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use stencil_runtime::host_memory::check_memory;
use stencil_runtime::mesh::Mesh;
use stencil_runtime::{Arg, Axis, Field, Param, ParamKind, Scalar, Signature, Table};

use super::extents::Extents;
use super::placement::StoredAxis;
use super::scalars::Names;
use super::stored::Stored;
use super::{BindError, Layout, Result, Setup, seeded};
use crate::files::{FieldFile, Labels, NamedField};
use crate::{Compiled, Program, elements};

/// How often fields are fitted at most. A domain may follow from the size of a field, so growing one field can make
/// another too small.
const FITTING_ROUNDS: usize = 8;

/// The arguments of one program, which own their memory. Clone them to run the program twice from the same state.
#[derive(Clone, Debug)]
pub struct Arguments {
    pub(super) program: Program,
    pub(super) values: Vec<Value>,
    pub(super) extents: Extents,
    pub(super) layout: Layout,
    /// The seed of the fields that no input file holds. With `None` they are zero.
    pub(super) seed: Option<u64>,
    /// The file of each argument that came from one, by the number of its parameter.
    pub(super) files: BTreeMap<usize, PathBuf>,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Field {
        field: Field,
        is_seeded: bool,
    },
    /// The field of the earlier parameter with this number, passed again.
    Alias(usize),
    Table(Table),
    Scalar(Scalar),
}

impl Arguments {
    /// Makes the arguments, and takes each from `setup` if it is there. Otherwise a table is the mesh's table that is
    /// named like its local dimension, a scalar has its default, and a field is random.
    pub fn new(program: &Program, mesh: &Mesh, setup: &Setup) -> Result<Self> {
        Self::with_seed(program, mesh, setup, Some(setup.seed))
    }

    /// Like [`Arguments::new`]. Without a seed, the fields that would be random are zero, and cost no memory until they
    /// are touched.
    pub(crate) fn with_seed(program: &Program, mesh: &Mesh, setup: &Setup, seed: Option<u64>) -> Result<Self> {
        check_names(program, setup)?;
        let extents = Extents::new(program, mesh, setup)?;
        let names = Names { mesh, levels: setup.levels, extents: &extents };
        let params = &program.signature().params;
        let stored = Vec::from_iter(params.iter().map(|param| Stored::among_inputs(&param.name, setup)));
        let value = |(Param { name, kind }, &stored): (&Param, &Option<Stored>)| {
            let refuse = |reason: String| BindError::argument(name, reason);
            Ok(match (kind, stored) {
                (ParamKind::Field { dims, dtype, .. }, Some(stored)) => {
                    Value::Field { field: stored.field(dims, *dtype, &extents, setup.layout)?, is_seeded: false }
                }
                (ParamKind::Field { dims, dtype, .. }, None) => {
                    let ranges = Vec::from_iter(dims.iter().map(|dim| 0..extents.of(dim).size));
                    let field = seeded::field(seed, name, *dtype, &ranges, &extents.order(dims, setup.layout));
                    Value::Field { field: field.map_err(|error| refuse(error.to_string()))?, is_seeded: true }
                }
                (ParamKind::Table { source, local, target, .. }, stored) => Value::Table(match stored {
                    Some(stored) => stored.table([source, local], &extents)?,
                    None => mesh_table(mesh, source, local, target).map_err(refuse)?,
                }),
                (&ParamKind::Scalar { dtype }, stored) => Value::Scalar(match (setup.scalars.get(name), stored) {
                    (Some(text), _) => names.evaluate(text, dtype).map_err(refuse)?,
                    (None, Some(stored)) => stored.scalar(dtype)?,
                    (None, None) => names.default(&program.defaults()[name], dtype).map_err(refuse)?,
                }),
            })
        };
        let values = params.iter().zip(&stored).map(value).collect::<Result<_>>()?;
        let files = (0..).zip(&stored).filter_map(|(number, &one)| Some((number, one?.path().to_owned()))).collect();
        Ok(Self { program: program.clone(), values, extents, layout: setup.layout, seed, files })
    }

    /// Gives fields the halos and extra levels that the program reads or writes. This compiles the program.
    ///
    /// A random field grows. A field from a file keeps its size, and is shifted so that it starts with its halo. Such a
    /// field is refused if the run would leave out a part of it, or if its positions are ambiguous.
    pub fn fit(&mut self, compiled: &Compiled) -> Result<()> {
        let mut needed = Vec::new();
        let conditional = if self.files.is_empty() { Vec::new() } else { self.program.conditional_axes()? };
        for _ in 0..FITTING_ROUNDS {
            let args = self.args();
            needed = compiled.prepare_unguarded(&args)?.requirements(&args)?;
            for &[number, axis] in &conditional {
                self.forgo_halo(number, axis, &mut needed[number][axis]);
            }
            let mut changed = false;
            for (number, needed) in needed.iter().enumerate() {
                changed |= self.fit_field(number, needed)?;
            }
            if !changed {
                break;
            }
        }
        self.place_stored(&needed)
    }

    /// Cuts `needed` down to a field from a file that has no room for a halo. The field then stays at position 0, which
    /// is allowed because conditional reads may lie outside it.
    fn forgo_halo(&self, number: usize, axis: usize, needed: &mut Range<i64>) {
        let (ParamKind::Field { dims, .. }, Value::Field { field, is_seeded: false }) =
            (&self.program.signature().params[number].kind, &self.values[number])
        else {
            return;
        };
        let (length, extent) = (field.axes()[axis].extent() as i64, self.extents.of(&dims[axis]));
        let has_half_levels = extent.may_hold_half_levels() && length == extent.size + 1;
        let lacks_room = length < needed.end - needed.start;
        if length == extent.size && (extent.is_stated || lacks_room) || has_half_levels && lacks_room {
            *needed = needed.start.max(0)..needed.end.min(length);
        }
    }

    /// Settles the positions of the arrays from files. A parameter that `needed` lacks is taken to need no halo.
    pub(crate) fn place_stored(&mut self, needed: &[Vec<Range<i64>>]) -> Result<()> {
        let (program, mut axes) = (self.program.clone(), Vec::new());
        let params = &program.signature().params;
        for &number in self.files.keys() {
            let (dims, ranges) = match (&params[number].kind, &self.values[number]) {
                (ParamKind::Field { dims, .. }, Value::Field { field, .. }) => (&dims[..], ranges_of(field)),
                (ParamKind::Table { source, .. }, Value::Table(table)) => {
                    (std::slice::from_ref(source), std::iter::once(0..table.rows() as i64).collect())
                }
                _ => continue,
            };
            for (axis, (dim, held)) in dims.iter().zip(ranges).enumerate() {
                let extent = self.extents.of(dim);
                let needed = needed.get(number).map_or(0..extent.size, |needed| needed[axis].clone());
                axes.push((number, StoredAxis { dim, extent, held, needed }));
            }
        }
        for own in axes.chunk_by(|first, second| first.0 == second.0) {
            let (number, Param { name, kind }) = (own[0].0, &params[own[0].0]);
            let placed = |(_, axis): &(usize, StoredAxis)| {
                let start = if axis.extent.is_fixed { 0 } else { axis.start(axes.iter().map(|(_, other)| other))? };
                Ok(start..start + axis.held.end - axis.held.start)
            };
            let refuse =
                |problem: String| BindError::argument(name, format!("in {}, {problem}", self.files[&number].display()));
            let ranges = own.iter().map(placed).collect::<std::result::Result<Vec<_>, _>>().map_err(refuse)?;
            if let (ParamKind::Field { dims, .. }, Value::Field { field, .. }) = (kind, &mut self.values[number])
                && ranges != ranges_of(field)
            {
                *field = elements::copy(&field.view(), &ranges, &self.extents.order(dims, self.layout))?;
            }
        }
        Ok(())
    }

    fn fit_field(&mut self, number: usize, needed: &[Range<i64>]) -> Result<bool> {
        let Param { name, kind } = &self.program.signature().params[number];
        let (ParamKind::Field { dims, dtype, .. }, Value::Field { field, is_seeded }) =
            (kind, &mut self.values[number])
        else {
            return Ok(false);
        };
        let fitted = |((dim, axis), needed): ((&String, &Axis), &Range<i64>)| {
            let extent = self.extents.of(dim);
            if needed.is_empty()
                || extent.is_fixed
                || !*is_seeded && extent.stated_start(axis.extent() as i64).is_some()
            {
                return axis.range();
            }
            let start = axis.start.min(needed.start);
            start..if *is_seeded { axis.end.max(needed.end) } else { start + axis.extent() as i64 }
        };
        let ranges = Vec::from_iter(dims.iter().zip(field.axes()).zip(needed).map(fitted));
        if ranges == ranges_of(field) {
            return Ok(false);
        }
        let order = self.extents.order(dims, self.layout);
        let fitted = if *is_seeded {
            seeded::field(self.seed, name, *dtype, &ranges, &order)
        } else {
            elements::copy(&field.view(), &ranges, &order)
        };
        *field = fitted.map_err(|error| BindError::argument(name, error))?;
        Ok(true)
    }

    /// Returns a copy of the arguments with the same values in another layout.
    pub fn with_layout(&self, layout: Layout) -> Result<Self> {
        let value = |(param, value): (&Param, &Value)| match (&param.kind, value) {
            (ParamKind::Field { dims, .. }, &Value::Field { ref field, is_seeded }) => Ok(Value::Field {
                field: elements::copy(&field.view(), &ranges_of(field), &self.extents.order(dims, layout))?,
                is_seeded,
            }),
            _ => Ok(value.clone()),
        };
        let values = self.params().map(value).collect::<Result<_>>()?;
        let (program, extents, files) = (self.program.clone(), self.extents.clone(), self.files.clone());
        Ok(Self { program, values, extents, layout, seed: self.seed, files })
    }

    /// Returns a clone, or an error if the memory has no room for one.
    pub(crate) fn try_clone(&self) -> Result<Self> {
        check_memory(self.fields().map(|named| named.field.as_bytes().len()).sum())?;
        Ok(self.clone())
    }

    /// Reads a file's array for a field over `dims`, with its axes in that order. The axes may have any length.
    pub(crate) fn pattern(&self, file: &FieldFile, name: &str, dims: &[String]) -> Result<Field> {
        let stored = Stored::find(file, name).ok_or_else(|| BindError::argument(name, "the file lacks it"))?;
        stored.pattern(dims, &self.extents)
    }

    /// Returns the program with every integer and bool parameter fixed at its value in these arguments.
    pub(crate) fn static_program(&self) -> crate::Result<Program> {
        let integers = self.params().filter_map(|(param, value)| match value {
            Value::Scalar(value) if !value.dtype().is_float() => Some((param.name.as_str(), *value)),
            _ => None,
        });
        self.program.with_static(&Vec::from_iter(integers))
    }

    /// Returns the axes of a field over `dims`, from the outermost to the contiguous one.
    pub(crate) fn order(&self, dims: &[String]) -> Vec<usize> {
        self.extents.order(dims, self.layout)
    }

    /// Returns the arguments in the form that a call takes.
    pub fn args(&mut self) -> Vec<Arg<'_>> {
        let mut args: Vec<Arg> = Vec::new();
        for value in &mut self.values {
            args.push(match value {
                Value::Field { field, .. } => field.view_mut().into(),
                Value::Alias(number) => args[*number].clone(),
                Value::Table(table) => Arg::Table(table),
                Value::Scalar(value) => Arg::Scalar(*value),
            });
        }
        args
    }

    /// Returns all fields, in the order of the parameters.
    pub fn fields(&self) -> impl Iterator<Item = NamedField<'_>> {
        self.params().filter_map(|pair| self.named_field(pair))
    }

    /// Returns the fields that the program writes.
    pub fn outputs(&self) -> impl Iterator<Item = NamedField<'_>> {
        self.params().filter(|(param, _)| param.is_written()).filter_map(|pair| self.named_field(pair))
    }

    /// Returns the coordinates and attributes that each of the [`outputs`](Self::outputs) takes over from the NetCDF
    /// files of `setup`, which these arguments were made with.
    pub(crate) fn labels(&self, setup: &Setup) -> Result<Vec<Labels>> {
        let inputs =
            self.fields().filter_map(|field| Stored::among_inputs(field.name, setup)?.template(field, &self.extents));
        let inputs = Vec::from_iter(inputs);
        let unreadable = |name, reason| BindError::argument(name, format!("cannot read its coordinates: {reason}"));
        self.outputs()
            .map(|output| Labels::of(output, &inputs).map_err(|reason| unreadable(output.name, reason)))
            .collect()
    }

    /// Resets the fields that the program updates in place to their values in `original`.
    pub(crate) fn restore(&mut self, original: &Self) {
        for (number, param) in self.program.signature().params.iter().enumerate() {
            let has_alias = original.values.iter().any(|value| matches!(value, &Value::Alias(of) if of == number));
            if has_alias || matches!(param.kind, ParamKind::Field { read: true, written: true, .. }) {
                self.values[number] = original.values[number].clone();
            }
        }
    }

    /// Frees the memory of all fields and tables.
    pub(crate) fn release(&mut self) -> Result<()> {
        for value in &mut self.values {
            match value {
                Value::Field { field, .. } => *field = Field::zeros(field.dtype(), &[], &[])?,
                Value::Table(table) => *table = Table::from_fn(0, table.width(), |_, _| 0)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub(crate) fn replace(&mut self, number: usize, field: Field) {
        self.values[number] = Value::Field { field, is_seeded: false };
    }

    /// Returns the names of the fields that no input file held.
    pub(crate) fn seeded(&self) -> impl Iterator<Item = &str> {
        let seeded = self.params().filter(|(_, value)| matches!(value, Value::Field { is_seeded: true, .. }));
        seeded.map(|(param, _)| param.name.as_str())
    }

    /// Reads, for each of the [`outputs`](Self::outputs), the array of the same name in `file`, over the same
    /// positions.
    pub(crate) fn expected(&self, file: &FieldFile) -> Result<Vec<Option<Field>>> {
        let expected = |NamedField { name, dims, field }| {
            let Some(stored) = Stored::find(file, name) else { return Ok(None) };
            let expected = stored.field(dims, field.dtype(), &self.extents, self.layout)?;
            let [found, shape] = [&expected, field].map(|field| Vec::from_iter(field.axes().iter().map(Axis::extent)));
            if found != shape {
                return Err(stored.refuse(format!("it has the shape {found:?}, but the result has {shape:?}")));
            }
            Ok(Some(elements::copy(&expected.view(), &ranges_of(field), &self.extents.order(dims, self.layout))?))
        };
        self.outputs().map(expected).collect()
    }

    fn params(&self) -> impl Iterator<Item = (&Param, &Value)> {
        self.program.signature().params.iter().zip(&self.values)
    }

    fn named_field<'a>(&'a self, (param, value): (&'a Param, &'a Value)) -> Option<NamedField<'a>> {
        match (&param.kind, value) {
            (ParamKind::Field { dims, .. }, Value::Field { field, .. }) => {
                Some(NamedField { name: &param.name, dims, field })
            }
            (_, &Value::Alias(number)) => self.named_field((param, &self.values[number])),
            _ => None,
        }
    }
}

/// Refuses a setup with a scalar or a file that matches no parameter, or that leaves a scalar without a value.
fn check_names(program: &Program, setup: &Setup) -> Result<()> {
    let Signature { name: program_name, params } = program.signature();
    let is_scalar = |param: &&Param| matches!(param.kind, ParamKind::Scalar { .. });
    let scalars = Vec::from_iter(params.iter().filter(is_scalar).map(|param| param.name.as_str()));
    if let Some(unknown) = setup.scalars.keys().find(|name| !scalars.contains(&name.as_str())) {
        let known = if scalars.is_empty() { "none".to_owned() } else { scalars.join(", ") };
        return Err(BindError::Setup(format!("`{program_name}` has no scalar `{unknown}`; it has {known}")));
    }
    if let Some(unknown) = setup.blocks.keys().find(|name| params.iter().all(|param| param.name != **name)) {
        return Err(BindError::Setup(format!("`{program_name}` has no field `{unknown}`")));
    }
    for (param, variable) in &setup.variables {
        if params.iter().all(|known| known.name != *param) {
            let known = Vec::from_iter(params.iter().map(|param| param.name.as_str())).join(", ");
            return Err(BindError::Setup(format!("`{program_name}` has no parameter `{param}`; it has {known}")));
        }
        if Stored::among_inputs(param, setup).is_none() {
            return Err(BindError::argument(param, format!("no input holds the variable `{variable}`")));
        }
    }
    let holds = |file, name| Stored::of_param(file, name, setup).is_some();
    if let Some(file) = setup.inputs.iter().find(|file| !params.iter().any(|param| holds(file, &param.name))) {
        let (path, names) = (file.path().display(), file.names().join(", "));
        let is_npy = file.path().extension().is_some_and(|ending| ending == "npy");
        let advice = if is_npy { ", as an .npy file must be named after its parameter" } else { "" };
        return Err(BindError::Setup(format!(
            "{path} holds no argument of `{program_name}`; it holds {names}{advice}"
        )));
    }
    let has_value = |name| {
        let is_given = setup.scalars.contains_key(name) || setup.inputs.iter().any(|file| holds(file, name));
        is_given || program.defaults().contains_key(name)
    };
    let missing = Vec::from_iter(scalars.into_iter().filter(|name| !has_value(name)).map(str::to_owned));
    if missing.is_empty() { Ok(()) } else { Err(BindError::MissingScalars(missing)) }
}

fn mesh_table(mesh: &Mesh, source: &str, local: &str, target: &str) -> std::result::Result<Table, String> {
    let (from, to) = Mesh::table_locations(local).map_err(|error| error.to_string())?;
    let (from, to) = (from.dim(), to.dim());
    if (from, to) != (source, target) {
        return Err(format!("its type leads from {source} to {target}, but {local} leads from {from} to {to}"));
    }
    mesh.table(local).cloned().map_err(|error| error.to_string())
}

fn ranges_of(field: &Field) -> Vec<Range<i64>> {
    field.axes().iter().map(Axis::range).collect()
}
