//! Fields as NetCDF variables. A bool is a byte with the attribute `dtype = "bool"`, as in xarray.

use std::fs::File;
use std::io;
use std::path::Path;

use netcdf::types::{FloatType, IntType, NcVariableType};
use netcdf::{AttributeValue, FileMut, NcTypeDescriptor, Variable};
use stencil_runtime::{DType, Element, Field, Scalar};
use tempfile::NamedTempFile;

use crate::elements;
use crate::files::{NamedField, Reader, Reason};

pub(in crate::files) fn open_fields(path: &Path) -> Result<Box<dyn Reader>, Reason> {
    Ok(Box::new(super::open(path)?))
}

impl Reader for netcdf::File {
    fn names(&self) -> Vec<String> {
        self.variables().map(|variable| variable.name()).collect()
    }

    fn dims(&self, name: &str) -> Vec<String> {
        let names = |variable: Variable<'_>| variable.dimensions().iter().map(|dim| dim.name()).collect();
        self.variable(name).map(names).unwrap_or_default()
    }

    fn read(&self, name: &str) -> Result<Field, Reason> {
        let variable = self.variable(name).ok_or("the file has no such variable")?;
        if let Some(packing) = ["scale_factor", "add_offset"].into_iter().find(|a| variable.attribute(a).is_some()) {
            return Err(format!("it is packed with `{packing}`; unpack it first").into());
        }
        let is_bool =
            matches!(variable.attribute_value("dtype"), Some(Ok(AttributeValue::Str(name))) if name == "bool");
        match variable.vartype() {
            NcVariableType::Int(IntType::I8) if is_bool => read(&variable, |byte: i8| byte != 0),
            NcVariableType::Int(IntType::I8) => read(&variable, |value: i8| value),
            NcVariableType::Int(IntType::I16) => read(&variable, |value: i16| value),
            NcVariableType::Int(IntType::I32) => read(&variable, |value: i32| value),
            NcVariableType::Int(IntType::I64) => read(&variable, |value: i64| value),
            NcVariableType::Float(FloatType::F32) => read(&variable, |value: f32| value),
            NcVariableType::Float(FloatType::F64) => read(&variable, |value: f64| value),
            other => Err(format!("its type is {other:?}, and a field holds bools, signed integers, f32 or f64").into()),
        }
    }
}

fn read<Stored: NcTypeDescriptor + Copy + Default, T: Element>(
    variable: &Variable<'_>,
    convert: fn(Stored) -> T,
) -> Result<Field, Reason> {
    let ranges: Vec<_> = variable.dimensions().iter().map(|dim| 0..dim.len() as i64).collect();
    let mut field = Field::zeros(T::DTYPE, &ranges, &Vec::from_iter(0..ranges.len()))?;
    if !field.is_empty() {
        let stored = super::values::<Stored>(variable)?;
        for (element, value) in field.as_slice_mut().unwrap_or_default().iter_mut().zip(stored) {
            *element = convert(value);
        }
    }
    Ok(field)
}

pub(in crate::files) fn write_fields(mut target: &File, path: &Path, fields: &[NamedField<'_>]) -> Result<(), Reason> {
    // The library needs a name, but only to open the file. Without one, a kill leaves nothing behind.
    let beside = std::path::absolute(path)?.parent().and_then(|folder| NamedTempFile::new_in(folder).ok());
    let named = beside.map_or_else(NamedTempFile::new, Ok)?;
    let (mut file, mut contents) = (super::create(named.path())?, named.into_file());
    for field in fields {
        match field.field.dtype() {
            DType::Bool => write(&mut file, field, |value| Some(value.to_bits() as i8)),
            DType::I8 => write(&mut file, field, i8::from_scalar),
            DType::I16 => write(&mut file, field, i16::from_scalar),
            DType::I32 => write(&mut file, field, i32::from_scalar),
            DType::I64 => write(&mut file, field, i64::from_scalar),
            DType::F32 => write(&mut file, field, f32::from_scalar),
            DType::F64 => write(&mut file, field, f64::from_scalar),
        }
        .map_err(|reason| format!("cannot write `{}`: {reason}", field.name))?;
    }
    file.close()?;
    Ok(io::copy(&mut contents, &mut target).map(drop)?)
}

fn write<Stored: NcTypeDescriptor>(
    file: &mut FileMut,
    &NamedField { name, dims, field }: &NamedField<'_>,
    convert: fn(Scalar) -> Option<Stored>,
) -> Result<(), Reason> {
    let mut dimensions = Vec::new();
    for (dim, axis) in dims.iter().zip(field.axes()) {
        dimensions.push(dimension(file, dim, axis.extent() as usize)?);
    }
    let mut variable = file.add_variable::<Stored>(name, &Vec::from_iter(dimensions.iter().map(String::as_str)))?;
    if field.dtype() == DType::Bool {
        variable.put_attribute("dtype", "bool")?;
    }
    if !field.is_empty() {
        variable.put_values(&Vec::from_iter(elements::values(field).filter_map(convert)), ..)?;
    }
    Ok(())
}

/// A NetCDF dimension has one length, so a second length of `K`, say 81, becomes `K_81`.
fn dimension(file: &mut FileMut, dim: &str, length: usize) -> Result<String, Reason> {
    let taken = file.dimension_len(dim).is_some_and(|known| known != length);
    let name = if taken { format!("{dim}_{length}") } else { dim.to_owned() };
    if file.dimension_len(&name) != Some(length) {
        file.add_dimension(&name, length)?;
    }
    Ok(name)
}
