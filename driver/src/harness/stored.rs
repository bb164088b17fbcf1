//! Turns what a file holds into a parameter's field, table or scalar.

use stencil_runtime::mesh::Location;
use stencil_runtime::{DType, Field, Scalar, Table};

use super::extents::Extents;
use super::{BindError, Layout, Result, scalars};
use crate::elements;
use crate::files::FieldFile;

/// One array of a file.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    file: &'a FieldFile,
    name: &'a str,
}

impl<'a> Stored<'a> {
    pub fn find(file: &'a FieldFile, name: &'a str) -> Option<Self> {
        file.names().iter().any(|known| known == name).then_some(Self { file, name })
    }

    pub fn refuse(self, problem: impl std::fmt::Display) -> BindError {
        BindError::argument(self.name, format!("in {}, {problem}", self.file.path().display()))
    }

    pub fn scalar(self, dtype: DType) -> Result<Scalar> {
        let array = self.file.read(self.name)?;
        match elements::values(&array).next().filter(|_| array.len() == 1) {
            Some(value) => scalars::convert(value, dtype).map_err(|problem| self.refuse(problem)),
            None => Err(self.refuse(format!("it has {} values, but it is a scalar", array.len()))),
        }
    }

    /// Entries count from 0, and -1 is a missing neighbour.
    pub fn table(self, [source, local, target]: [&String; 3], extents: &Extents) -> Result<Table> {
        if self.file.is_from_fortran() {
            return Err(self.refuse("it is a Fortran model's table, with blocks and numbers of its own; use --grid"));
        }
        let array = self.arranged(&[source.clone(), local.clone()], extents, Layout::K)?;
        let table = Table::from_view(&array.view()).map_err(|problem| self.refuse(problem))?;
        let targets = extents.of(target);
        let is_stray = |entry: Scalar| targets.is_fixed && entry.to_i64().is_some_and(|entry| entry >= targets.size);
        if let Some((index, entry)) = elements::values(&array).enumerate().find(|&(_, entry)| is_stray(entry)) {
            let (row, slot, size) = (index / table.width(), index % table.width(), targets.size);
            return Err(self.refuse(format!("row {row}, slot {slot} is {entry}, but {target} has positions 0..{size}")));
        }
        Ok(table)
    }

    pub fn field(self, dims: &[String], dtype: DType, extents: &Extents, layout: Layout) -> Result<Field> {
        let field = self.arranged(dims, extents, layout)?;
        if field.dtype() != dtype {
            return Err(self.refuse(format!("it has type {}, but the program needs {dtype}", field.dtype())));
        }
        Ok(field)
    }

    /// The array with the axes `dims`, each starting at 0.
    fn arranged(self, dims: &[String], extents: &Extents, layout: Layout) -> Result<Field> {
        let mut array = self.file.read(self.name)?;
        if self.file.is_from_fortran() {
            array = unblocked(array, dims, extents)?;
        }
        let shape = Vec::from_iter(array.axes().iter().map(|axis| axis.end));
        let wanted = dims.join(", ");
        let Some(sources) = match_axes(dims, &self.file.dims(self.name), &shape) else {
            return Err(self.refuse(format!("it has the shape {shape:?}, but its dimensions are ({wanted})")));
        };
        for (dim, &source) in dims.iter().zip(&sources) {
            let (extent, found) = (extents.of(dim), shape[source]);
            if extent.is_fixed && found != extent.size {
                let (size, too) = (extent.size, if found < extent.size { "small" } else { "large" });
                return Err(self.refuse(format!(
                    "it is too {too} along {dim}: it has the shape {shape:?} for ({wanted}), and {dim} has size {size}"
                )));
            }
        }
        let ranges = Vec::from_iter(sources.iter().map(|&source| 0..shape[source]));
        let mut there = vec![0; shape.len()];
        let view = array.view();
        Ok(elements::field_from_fn(array.dtype(), &ranges, &extents.order(dims, layout), |position| {
            sources.iter().zip(position).for_each(|(&source, &at)| there[source] = at);
            view.get(&there).expect("the ranges are the array's")
        })?)
    }
}

/// ICON's `(nproma, ..., nblks)` as `(cells, ...)`, without its padding. Other last axes of length 1 are dropped.
fn unblocked(array: Field, dims: &[String], extents: &Extents) -> Result<Field> {
    let (shape, view) = (Vec::from_iter(array.axes().iter().map(|axis| axis.end)), array.view());
    let Some((own, spare)) = shape.split_at_checked(dims.len()).filter(|_| !dims.is_empty()) else { return Ok(array) };
    let (mut ranges, points) = (Vec::from_iter(own.iter().map(|&length| 0..length)), extents.of(&dims[0]));
    let blocks = spare.first().copied().unwrap_or(1);
    // With one block, ICON's `nproma` is as long as the largest of the three kinds of points.
    let is_padded = |size: i64| (1..=own[0] * blocks).contains(&size) && size > own[0] * (blocks - 1);
    if Location::from_dim(&dims[0]).is_some() && points.is_fixed && is_padded(points.size) {
        ranges[0] = 0..points.size;
    } else if blocks != 1 {
        return Ok(array);
    }
    if spare.iter().skip(1).any(|&length| length != 1) {
        return Ok(array);
    }
    let mut there = vec![0; shape.len()];
    Ok(elements::field_from_fn(array.dtype(), &ranges, &Vec::from_iter((0..dims.len()).rev()), |position| {
        there[..dims.len()].copy_from_slice(position);
        there[0] = position[0] % own[0];
        there.get_mut(dims.len()).into_iter().for_each(|block| *block = position[0] / own[0]);
        view.get(&there).expect("the blocks hold every point")
    })?)
}

/// For each of `dims`, its axis in the file: by name where the file has names, and otherwise in order. Spare leading
/// axes of length 1, such as the `time` of ICON's output, are passed over.
fn match_axes(dims: &[String], names: &[String], shape: &[i64]) -> Option<Vec<usize>> {
    let spare = shape.len().checked_sub(dims.len())?;
    if shape[..spare].iter().any(|&length| length != 1) {
        return None;
    }
    let mut free = Vec::from_iter(spare..shape.len());
    let by_name = Vec::from_iter(dims.iter().map(|dim| {
        let found = free.iter().position(|&axis| names.get(axis).is_some_and(|name| is_name_of(name, dim)))?;
        Some(free.remove(found))
    }));
    let mut free = free.into_iter();
    by_name.into_iter().map(|axis| axis.or_else(|| free.next())).collect()
}

/// ICON's output calls its horizontal dimensions `ncells`, `ncells_2` and so on, wherever the field lives.
fn is_name_of(name: &str, dim: &str) -> bool {
    let stem = name.rsplit_once('_').filter(|(_, number)| number.parse::<u64>().is_ok()).map_or(name, |(stem, _)| stem);
    let is_horizontal = |name| matches!(name, "ncells" | "cells" | "nedges" | "edges" | "nverts" | "vertices");
    name.eq_ignore_ascii_case(dim)
        || stem.eq_ignore_ascii_case(dim)
        || is_horizontal(stem) && Location::from_dim(dim).is_some()
}
