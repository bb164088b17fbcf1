//! Finds the coordinates and attributes that an output takes over from the NetCDF variables of a program's inputs.

use std::ops::Range;

use super::library::{Attribute, Variable};
use super::read::Fields;
use crate::files::{Direction, NamedField, Reason};

/// The attributes that say how a variable's values are stored or bounded, and so are false of new values.
const OF_STORAGE: &[&str] = &[
    "scale_factor",
    "add_offset",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "actual_range",
    "least_significant_digit",
    "dtype",
];
/// The attributes that name other variables, which the new file may lack.
const REFERENCES: &[&str] =
    &["coordinates", "grid_mapping", "bounds", "cell_measures", "ancillary_variables", "formula_terms", "mesh"];

/// The variable of a file that a field was read from.
pub(crate) struct Template<'a> {
    pub(in crate::files) file: &'a Fields,
    pub(in crate::files) variable: Variable,
    /// The field, with the program's names for its dimensions.
    pub(in crate::files) field: NamedField<'a>,
    /// The variable's axis for each of the field's.
    pub(in crate::files) sources: Vec<usize>,
}

/// A variable that is copied as it is stored, with the program's names for its dimensions.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Companion {
    pub variable: Variable,
    pub bytes: Vec<u8>,
    /// Whether this describes a map projection. Otherwise it is a coordinate.
    pub is_grid_mapping: bool,
}

/// What a NetCDF file says about a field besides its values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Labels {
    pub(super) attributes: Vec<(String, Attribute)>,
    pub(super) companions: Vec<Companion>,
}

impl Labels {
    /// Returns the labels of `output`. If it was read from a file, it keeps its own. Otherwise it gets the coordinates
    /// on which the inputs agree, and no attributes.
    pub fn of(output: NamedField, inputs: &[Template]) -> Result<Self, Reason> {
        let own = inputs.iter().find(|input| input.field.name == output.name);
        let lenders = own.map_or(inputs, std::slice::from_ref);
        // On a staggered grid, one of the program's dimensions stands for several of the file's.
        let is_unambiguous = |dim: &String| {
            let mut names = lenders.iter().filter_map(|lender| Some(lender.along(dim, output)?.0));
            names.next().is_some_and(|first| names.all(|other| other == first))
        };
        let dims = Vec::from_iter(output.dims.iter().filter(|dim| is_unambiguous(dim)));
        let mut labels = Self::default();
        for lender in lenders {
            let Template { file, variable, .. } = lender;
            let coordinates = variable.dims.iter().map(|(dim, _)| dim.as_str());
            let coordinates = coordinates.chain(variable.text("coordinates").split_whitespace());
            for (name, is_grid_mapping) in
                coordinates.map(|name| (name, false)).chain([(variable.text("grid_mapping"), true)])
            {
                let is_taken = labels.companions.iter().any(|known| known.variable.name == name);
                let Some(found) = file.source.variable(name)?.filter(|_| !is_taken) else { continue };
                let companion =
                    if is_grid_mapping { Some(grid_mapping(found)) } else { lender.cut(found, &dims, output)? };
                // Another field's height or pressure says nothing about this one, but its time does.
                let applies = |companion: &Companion| {
                    let is_time = file.direction_of(name) == Some(Direction::Time);
                    own.is_some() || is_grid_mapping || is_time || !companion.variable.dims.is_empty()
                };
                labels.companions.extend(companion.filter(applies));
            }
        }
        let is_kept = |name: &str| !(name.starts_with('_') || OF_STORAGE.contains(&name) || REFERENCES.contains(&name));
        let attributes = own.iter().flat_map(|own| &own.variable.attributes);
        labels.attributes = attributes.filter(|(name, _)| is_kept(name)).cloned().collect();
        Ok(labels)
    }
}

/// Returns a variable whose attributes describe a map projection. Its value means nothing, and is often a character.
fn grid_mapping(mut variable: Variable) -> Companion {
    variable.attributes.retain(|(name, _)| !name.starts_with('_'));
    let variable = Variable { dims: Vec::new(), ty: Some(super::NumberType::I8), ..variable };
    Companion { variable, bytes: vec![0], is_grid_mapping: true }
}

impl Template<'_> {
    /// Returns the file's name for the dimension `dim`, and the part of it that `output` covers. That must be the
    /// whole, or the whole without a halo of the same width on both sides.
    fn along(&self, dim: &String, output: NamedField) -> Option<(&str, Range<usize>)> {
        let axis = |field: NamedField| field.dims.iter().position(|known| known == dim);
        let (held, wanted) = (self.field.field.axes()[axis(self.field)?], output.field.axes()[axis(output)?]);
        let halo =
            usize::try_from(wanted.start - held.start).ok().filter(|&halo| halo as i64 == held.end - wanted.end)?;
        Some((&self.variable.dims[self.sources[axis(self.field)?]].0, halo..halo + wanted.extent() as usize))
    }

    /// Reads the part of a coordinate that belongs to `output`, or returns `None` unless it runs only along `dims`.
    fn cut(&self, mut coordinate: Variable, dims: &[&String], output: NamedField) -> Result<Option<Companion>, Reason> {
        let (mut ranges, mut renamed) = (self.file.chosen_ranges(&coordinate), Vec::new());
        for ((name, _), range) in coordinate.dims.iter().zip(&mut ranges) {
            let part = |&dim: &&String| {
                self.along(dim, output).filter(|(own, _)| own == name).map(|(_, part)| (dim.clone(), part))
            };
            let is_spare = range.len() == 1 && self.sources.iter().all(|&axis| self.variable.dims[axis].0 != *name);
            match dims.iter().find_map(part) {
                Some((dim, part)) => {
                    *range = range.start + part.start..range.start + part.end;
                    renamed.push((dim, part.len()));
                }
                None if is_spare => {}
                None => return Ok(None),
            }
        }
        if coordinate.ty.is_none() {
            return Ok(None);
        }
        let (_, bytes) = super::read_part(&*self.file.source, &coordinate, &ranges)?;
        coordinate.dims = renamed;
        let is_kept = |name: &str| !REFERENCES.contains(&name) && (name == "_FillValue" || !name.starts_with('_'));
        let ty = coordinate.ty;
        // NetCDF-4 refuses a fill value of another type than its variable's, which older formats allow.
        let is_writable = |name: &str, value: &Attribute| {
            name != "_FillValue"
                || matches!(value, Attribute::Numbers(own, bytes) if Some(*own) == ty && bytes.len() == own.size())
        };
        coordinate.attributes.retain(|(name, value)| is_kept(name) && is_writable(name, value));
        Ok(Some(Companion { variable: Variable { is_prefilled: true, ..coordinate }, bytes, is_grid_mapping: false }))
    }
}
