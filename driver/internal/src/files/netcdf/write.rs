//! Writes fields as NetCDF variables. A bool is a byte with the attribute `dtype = "bool"`, as in xarray.

use std::fs::File;
use std::io;
use std::path::Path;

use stencil_runtime::DType;
use stencil_runtime::files::check_disk_space;
use stencil_runtime::host_memory::check_memory;
use tempfile::NamedTempFile;

use super::labels::{Companion, Labels};
use super::library::{self, Attribute, NumberType, Sink, Variable};
use crate::elements;
use crate::files::{NamedField, Reason};

/// An upper bound on the bytes that libnetcdf writes to describe a file, or a variable with its dimensions.
const DESCRIPTION_BYTES: u64 = 8 << 10;

/// Writes fields, of which the first have the given labels.
pub(in crate::files) fn write_fields(
    mut target: &File,
    path: &Path,
    fields: &[NamedField<'_>],
    labels: &[Labels],
) -> Result<(), Reason> {
    // Disk space is checked first, as libnetcdf can crash on a failed write, and does not say why a write failed.
    let companions = labels.iter().flat_map(|labels| &labels.companions).map(|companion| companion.bytes.len());
    let bytes = fields.iter().map(|named| named.field.as_bytes().len()).chain(companions);
    check_disk_space(target, bytes.map(|bytes| bytes as u64 + DESCRIPTION_BYTES).sum::<u64>() + DESCRIPTION_BYTES)?;
    // libnetcdf needs a path only to open the file. The path is then deleted, so a killed process leaves nothing
    // behind.
    let beside = std::path::absolute(path)?.parent().and_then(|folder| NamedTempFile::new_in(folder).ok());
    let named = beside.map_or_else(NamedTempFile::new, Ok)?;
    let (sink, mut contents) = (library::current()?.create(named.path())?, named.into_file());
    let names = fields.iter().map(|field| field.name.to_owned()).collect();
    let mut writer = Writer { sink, dims: Vec::new(), names, companions: Vec::new() };
    let unlabelled = Labels::default();
    for (number, field) in fields.iter().enumerate() {
        let added = writer.add_field(field, labels.get(number).unwrap_or(&unlabelled));
        added.map_err(|reason| format!("cannot write `{}`: {reason}", field.name))?;
    }
    writer.sink.close()?;
    Ok(io::copy(&mut contents, &mut target).map(drop)?)
}

struct Writer<'a> {
    sink: Box<dyn Sink>,
    dims: Vec<(String, usize)>,
    /// The names of all fields, and of the companions so far.
    names: Vec<String>,
    /// The companions that have been written, each with its name in this file.
    companions: Vec<(&'a Companion, String)>,
}

impl<'a> Writer<'a> {
    fn add_field(&mut self, &NamedField { name, dims, field }: &NamedField, labels: &'a Labels) -> Result<(), Reason> {
        let dims =
            dims.iter().zip(field.axes()).map(|(dim, axis)| self.dimension(dim, axis.extent() as usize)).collect();
        let mut attributes = labels.attributes.clone();
        for (attribute, is_grid_mapping) in [("coordinates", false), ("grid_mapping", true)] {
            let companions = labels.companions.iter().filter(|companion| companion.is_grid_mapping == is_grid_mapping);
            let names = companions.map(|companion| self.add_companion(companion)).collect::<Result<Vec<_>, _>>()?;
            attributes.extend((!names.is_empty()).then(|| (attribute.to_owned(), Attribute::Text(names.join(" ")))));
        }
        // The fill values are chosen so that no real value is read back as a missing one.
        let fill = |ty, bytes: &[u8]| (ty, Some(("_FillValue".to_owned(), Attribute::Numbers(ty, bytes.to_vec()))));
        let (ty, marker) = match field.dtype() {
            DType::Bool => (NumberType::I8, Some(("dtype".to_owned(), Attribute::Text("bool".to_owned())))),
            DType::I8 => (NumberType::I8, None),
            DType::I16 => (NumberType::I16, None),
            DType::I32 => (NumberType::I32, None),
            DType::I64 => (NumberType::I64, None),
            DType::F32 => fill(NumberType::F32, &f32::NAN.to_ne_bytes()),
            DType::F64 => fill(NumberType::F64, &f64::NAN.to_ne_bytes()),
        };
        let is_prefilled = marker.is_some();
        attributes.extend(marker);
        // The library makes a copy of these bytes.
        check_memory(2 * field.as_bytes().len())?;
        let mut bytes = Vec::with_capacity(field.len() * ty.size());
        elements::values(field).for_each(|value| bytes.extend(&value.to_bits().to_le_bytes()[..ty.size()]));
        self.sink.add(&Variable { name: name.to_owned(), dims, ty: Some(ty), is_prefilled, attributes }, &bytes)
    }

    /// Adds a companion unless an equal one is there, and returns its name. A name that is taken gets a number.
    fn add_companion(&mut self, companion: &'a Companion) -> Result<String, Reason> {
        if let Some((_, name)) = self.companions.iter().find(|(known, _)| *known == companion) {
            return Ok(name.clone());
        }
        let mut variable = companion.variable.clone();
        variable.dims = variable.dims.iter().map(|(dim, length)| self.dimension(dim, *length)).collect();
        for number in 2.. {
            if !self.names.contains(&variable.name) {
                break;
            }
            variable.name = format!("{}_{number}", companion.variable.name);
        }
        self.sink.add(&variable, &companion.bytes)?;
        self.names.push(variable.name.clone());
        self.companions.push((companion, variable.name.clone()));
        Ok(variable.name)
    }

    /// Returns the file's dimension for an axis. A NetCDF dimension has one length, so a second length of `K`, say 81,
    /// becomes `K_81`.
    fn dimension(&mut self, dim: &str, length: usize) -> (String, usize) {
        let is_taken = self.dims.iter().any(|(known, known_length)| known == dim && *known_length != length);
        let dimension = (if is_taken { format!("{dim}_{length}") } else { dim.to_owned() }, length);
        if !self.dims.contains(&dimension) {
            self.dims.push(dimension.clone());
        }
        dimension
    }
}
