//! Turns what a file holds into a parameter's field, table or scalar.

use std::path::Path;

use stencil_runtime::{DType, Field, Scalar, Table};

use super::extents::Extents;
use super::{BindError, Layout, Result, Setup, axes, blocks, scalars};
use crate::elements;
use crate::files::{FieldFile, NamedField, Template};

/// One array of a file.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    file: &'a FieldFile,
    /// The array's name in the file.
    name: &'a str,
    param: &'a str,
}

impl<'a> Stored<'a> {
    pub fn find(file: &'a FieldFile, name: &'a str) -> Option<Self> {
        file.names().iter().any(|known| known == name).then_some(Self { file, name, param: name })
    }

    /// Finds a parameter's array in one of the setup's files, under the name that the setup gives it.
    pub fn of_param(file: &'a FieldFile, param: &'a str, setup: &'a Setup) -> Option<Self> {
        Some(Self { param, ..Self::find(file, setup.variables.get(param).map_or(param, String::as_str))? })
    }

    /// Finds a parameter's array in the last of the setup's files that has it.
    pub fn among_inputs(param: &'a str, setup: &'a Setup) -> Option<Self> {
        setup.inputs.iter().rev().find_map(|file| Self::of_param(file, param, setup))
    }

    /// Returns the NetCDF variable that `field` was read from, or `None` in any other format.
    pub fn template(self, field: NamedField<'a>, extents: &Extents) -> Option<Template<'a>> {
        self.file
            .template(self.name, field, |shape| axes::matched(self.file, self.name, shape, field.dims, extents).ok())
    }

    pub fn path(self) -> &'a Path {
        self.file.path()
    }

    pub fn refuse(self, problem: impl std::fmt::Display) -> BindError {
        let variable = if self.name == self.param { String::new() } else { format!("`{}` of ", self.name) };
        BindError::argument(self.param, format!("in {variable}{}, {problem}", self.file.path().display()))
    }

    pub fn scalar(self, dtype: DType) -> Result<Scalar> {
        let array = self.file.read(self.name)?;
        match elements::values(&array).next().filter(|_| array.len() == 1) {
            Some(value) => scalars::convert(value, dtype).map_err(|problem| self.refuse(problem)),
            None => Err(self.refuse(format!("it has {} values, but it is a scalar", array.len()))),
        }
    }

    /// Reads the array as a neighbour table, whose entries count from 0, with -1 for a missing neighbour.
    pub fn table(self, [source, local]: [&String; 2], extents: &Extents) -> Result<Table> {
        if self.file.is_from_fortran() {
            return Err(self.refuse("it is a Fortran model's table, with blocks and numbers of its own; use --grid"));
        }
        let array =
            self.arranged(self.file.read_table(self.name)?, &[source.clone(), local.clone()], extents, Layout::K)?;
        Table::from_view(&array.view()).map_err(|problem| self.refuse(problem))
    }

    pub fn field(self, dims: &[String], dtype: DType, extents: &Extents, layout: Layout) -> Result<Field> {
        let mut array = self.file.read(self.name)?;
        if (array.dtype(), dtype) == (DType::F32, DType::F64) {
            array = widened(&array)?;
        }
        let field = self.arranged(array, dims, extents, layout)?;
        if field.dtype() != dtype {
            return Err(self.refuse(format!("it has type {}, but the program needs {dtype}", field.dtype())));
        }
        Ok(field)
    }

    /// Reads the array with its axes in the order of `dims`, whatever their lengths.
    pub fn pattern(self, dims: &[String], extents: &Extents) -> Result<Field> {
        let array = self.file.read(self.name)?;
        let shape = Vec::from_iter(array.axes().iter().map(|axis| axis.end));
        let sources =
            axes::matched(self.file, self.name, &shape, dims, extents).map_err(|problem| self.refuse(problem))?;
        permuted(&array, &sources, &vec![0; dims.len()], &Vec::from_iter(0..dims.len()))
    }

    /// Returns `array` with its axes in the order of `dims`. Each starts at 0, or with the halo that the user has
    /// stated.
    fn arranged(self, mut array: Field, dims: &[String], extents: &Extents, layout: Layout) -> Result<Field> {
        if self.file.is_from_fortran() {
            let stated = extents.blocks.get(self.param).copied();
            array =
                blocks::unblocked(array, self.param, dims, extents, stated).map_err(|problem| self.refuse(problem))?;
        }
        let (shape, wanted) = (Vec::from_iter(array.axes().iter().map(|axis| axis.end)), dims.join(", "));
        let sources =
            axes::matched(self.file, self.name, &shape, dims, extents).map_err(|problem| self.refuse(problem))?;
        for (dim, &source) in dims.iter().zip(&sources) {
            let (extent, found) = (extents.of(dim), shape[source]);
            if extent.is_fixed && found != extent.size {
                let (size, too) = (extent.size, if found < extent.size { "small" } else { "large" });
                return Err(self.refuse(format!(
                    "it is too {too} along {dim}: it has the shape {shape:?} for ({wanted}), and {dim} has size {size}"
                )));
            }
        }
        let start = |dim: &String, length| extents.of(dim).stated_start(length).unwrap_or(0);
        let starts = Vec::from_iter(dims.iter().zip(&sources).map(|(dim, &source)| start(dim, shape[source])));
        permuted(&array, &sources, &starts, &extents.order(dims, layout))
    }
}

/// Returns an array of floats in double precision, which holds each exactly.
fn widened(array: &Field) -> Result<Field> {
    let (ranges, mut values) = (Vec::from_iter(array.axes().iter().map(|axis| axis.range())), elements::values(array));
    let next = |_: &[i64]| values.next().expect("the ranges are the array's").to_f64().into();
    Ok(elements::field_from_fn(DType::F64, &ranges, &Vec::from_iter(0..ranges.len()), next)?)
}

/// Copies `array` into a field whose axis `i` is the array's axis `sources[i]`, and starts at `starts[i]`.
fn permuted(array: &Field, sources: &[usize], starts: &[i64], order: &[usize]) -> Result<Field> {
    let range = |(&start, &source): (&i64, &usize)| start..start + array.axes()[source].end;
    let ranges = Vec::from_iter(starts.iter().zip(sources).map(range));
    let (mut there, view) = (vec![0; array.axes().len()], array.view());
    Ok(elements::field_from_fn(array.dtype(), &ranges, order, |position| {
        sources.iter().zip(position).zip(starts).for_each(|((&source, at), start)| there[source] = at - start);
        view.get(&there).expect("the ranges are the array's")
    })?)
}
