//! The system's libnetcdf as a [`Library`].

use std::ops::Range;
use std::path::Path;
use std::ptr;

use hdf5_metno_sys::h5::H5dont_atexit;
use hdf5_metno_sys::h5e::{H5E_DEFAULT, H5Eset_auto2};
use netcdf::types::{FloatType, IntType, NcVariableType};
use netcdf::{AttributeValue, File, FileMut, NcTypeDescriptor};

use super::library::{Attribute, Library, NumberType, Reason, Sink, Source, Variable, first};

pub(super) struct System;

impl Library for System {
    fn open(&self, path: &Path) -> Result<Box<dyn Source>, Reason> {
        prepare_hdf5();
        Ok(Box::new(netcdf::open(path)?))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn Sink>, Reason> {
        prepare_hdf5();
        Ok(Box::new(netcdf::create(path)?))
    }
}

/// Turns off HDF5's error printing and its exit handler. NetCDF probes for optional attributes, and HDF5 prints each
/// miss on every thread but the first that used it. The exit handler crashes if HDF5 has failed to close a file.
fn prepare_hdf5() {
    let _only_user = hdf5_metno_sys::LOCK.lock();
    // SAFETY: Having no error handler is a valid setting, and we hold the lock that all calls into HDF5 take.
    unsafe {
        H5dont_atexit();
        H5Eset_auto2(H5E_DEFAULT, None, ptr::null_mut());
    }
}

impl Source for File {
    fn names(&self) -> Result<Vec<String>, Reason> {
        Ok(self.variables().map(|variable| variable.name()).collect())
    }

    fn dimension(&self, name: &str) -> Result<Option<usize>, Reason> {
        Ok(self.dimension_len(name))
    }

    fn variable(&self, name: &str) -> Result<Option<Variable>, Reason> {
        // Names come from attributes too, and the crate panics on one that libnetcdf finds malformed.
        let Some(variable) = self.variables().find(|variable| variable.name() == name) else { return Ok(None) };
        let (ty, is_prefilled) = number_type(&variable).unzip();
        let named = |one: netcdf::Attribute| Some((one.name().to_owned(), attribute(one.value().ok()?)));
        Ok(Some(Variable {
            name: name.to_owned(),
            dims: variable.dimensions().iter().map(|dim| (dim.name(), dim.len())).collect(),
            ty,
            is_prefilled: is_prefilled.unwrap_or(false),
            attributes: variable.attributes().filter_map(named).collect(),
        }))
    }

    fn read(&self, name: &str, ranges: &[Range<usize>], bytes: &mut [u8]) -> Result<(), Reason> {
        let variable = File::variable(self, name).ok_or("the file has no such variable")?;
        Ok(variable.get_raw_values_into(bytes, ranges)?)
    }
}

impl Sink for FileMut {
    fn add(&mut self, variable: &Variable, bytes: &[u8]) -> Result<(), Reason> {
        for (dim, length) in &variable.dims {
            if self.dimension_len(dim).is_none() {
                self.add_dimension(dim, *length)?;
            }
        }
        add_numbers(self, variable, bytes)
    }

    fn close(self: Box<Self>) -> Result<(), Reason> {
        Ok(FileMut::close(*self)?)
    }
}

fn add_typed<T: NcTypeDescriptor>(file: &mut FileMut, variable: &Variable, values: &[T]) -> Result<(), Reason> {
    let dims = Vec::from_iter(variable.dims.iter().map(|(dim, _)| dim.as_str()));
    let mut added = file.add_variable::<T>(&variable.name, &dims)?;
    if !variable.is_prefilled {
        // SAFETY: Every element is written below.
        unsafe { added.set_nofill() }?;
    }
    for (name, value) in &variable.attributes {
        added.put_attribute(name, attribute_value(value))?;
    }
    if !values.is_empty() {
        added.put_values(values, ..)?;
    }
    Ok(())
}

macro_rules! conversions {
    ($($variant:ident $rust:ident $class:ident($kind:ident) $one:ident $many:ident),*) => {
        /// Returns the type of a variable of numbers, and whether it is prefilled.
        fn number_type(variable: &netcdf::Variable) -> Option<(NumberType, bool)> {
            match variable.vartype() {
                $(NcVariableType::$class($kind::$variant) => {
                    Some((NumberType::$variant, variable.fill_value::<$rust>().is_ok_and(|fill| fill.is_some())))
                })*
                _ => None,
            }
        }

        fn attribute(value: AttributeValue) -> Attribute {
            match value {
                AttributeValue::Str(text) => Attribute::Text(text),
                AttributeValue::Strs(texts) => Attribute::Text(texts.join(" ")),
                $(AttributeValue::$one(number) => attribute(AttributeValue::$many(vec![number])),
                AttributeValue::$many(numbers) => {
                    Attribute::Numbers(NumberType::$variant, numbers.into_iter().flat_map($rust::to_ne_bytes).collect())
                })*
            }
        }

        fn attribute_value(attribute: &Attribute) -> AttributeValue {
            match attribute {
                Attribute::Text(text) => AttributeValue::Str(text.clone()),
                $(Attribute::Numbers(NumberType::$variant, bytes) => {
                    AttributeValue::$many(numbers(bytes, $rust::from_ne_bytes))
                })*
            }
        }

        fn add_numbers(file: &mut FileMut, variable: &Variable, bytes: &[u8]) -> Result<(), Reason> {
            match variable.ty.ok_or("it holds no numbers")? {
                $(NumberType::$variant => add_typed(file, variable, &numbers(bytes, $rust::from_ne_bytes)),)*
            }
        }
    };
}

conversions! {
    I8 i8 Int(IntType) Schar Schars, I16 i16 Int(IntType) Short Shorts, I32 i32 Int(IntType) Int Ints,
    I64 i64 Int(IntType) Longlong Longlongs, U8 u8 Int(IntType) Uchar Uchars, U16 u16 Int(IntType) Ushort Ushorts,
    U32 u32 Int(IntType) Uint Uints, U64 u64 Int(IntType) Ulonglong Ulonglongs,
    F32 f32 Float(FloatType) Float Floats, F64 f64 Float(FloatType) Double Doubles
}

fn numbers<T, const N: usize>(bytes: &[u8], from_bytes: fn([u8; N]) -> T) -> Vec<T> {
    bytes.chunks_exact(N).map(|number| from_bytes(first(number))).collect()
}
