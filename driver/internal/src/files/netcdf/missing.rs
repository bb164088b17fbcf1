//! Recognises the missing values of a NetCDF variable, by the conventions of NetCDF's guide and of CF.

use std::str::FromStr;

use stencil_runtime::{DType, Element};

use super::library::{Attribute, NumberType, Variable};
use crate::files::Reason;

/// A type that holds a variable's values as they are stored.
pub(super) trait Number: Element + FromStr + PartialEq {
    fn to_f64(self) -> f64 {
        self.into().to_f64()
    }
}

impl<T: Element + FromStr + PartialEq> Number for T {}

/// Returns the value that libnetcdf puts where nothing was written. Bytes have too few values to spare one.
fn default_fill(variable: &Variable) -> Option<&'static str> {
    Some(match variable.ty? {
        NumberType::F32 | NumberType::F64 => "9.969209968386869e36",
        _ if !variable.is_prefilled => return None,
        NumberType::I8 | NumberType::U8 => return None,
        NumberType::I16 => "-32767",
        NumberType::I32 => "-2147483647",
        NumberType::I64 => "-9223372036854775806",
        NumberType::U16 => "65535",
        NumberType::U32 => "4294967295",
        NumberType::U64 => "18446744073709551614",
    })
}

/// Returns the numbers of an attribute as decimal strings. Files often store an attribute in another type than its
/// variable's, or as text.
pub(super) fn decimals(variable: &Variable, name: &str) -> Result<Vec<String>, Reason> {
    let decimals: Vec<_> = match variable.attribute(name) {
        None => Vec::new(),
        Some(Attribute::Text(text)) => {
            text.split([',', ' ']).filter(|word| !word.is_empty()).map(String::from).collect()
        }
        Some(Attribute::Numbers(ty, bytes)) => bytes.chunks_exact(ty.size()).map(|number| ty.decimal(number)).collect(),
    };
    match decimals.iter().find(|text| text.parse::<f64>().is_err()) {
        // A word such as "none" means that no number stands for a missing value.
        Some(_) if name == "missing_value" => Ok(Vec::new()),
        Some(text) => Err(format!("its `{name}` is `{text}`, which is no number").into()),
        None => Ok(decimals),
    }
}

/// Returns the type of an attribute, or `None` unless it holds floats.
pub(super) fn float_type(variable: &Variable, name: &str) -> Option<DType> {
    match variable.attribute(name)? {
        Attribute::Numbers(NumberType::F32, _) => Some(DType::F32),
        Attribute::Numbers(NumberType::F64, _) => Some(DType::F64),
        _ => None,
    }
}

/// Returns the values that `_FillValue` and `missing_value` declare to be missing.
pub(super) fn declared_marks<T: Number>(variable: &Variable) -> Result<Vec<T>, Reason> {
    let mut marks = Vec::new();
    for name in ["_FillValue", "missing_value"] {
        let mut spellings = decimals(variable, name)?;
        // A single-precision marker may have been widened to the variable's doubles through its decimal text or
        // exactly, so both forms count.
        if float_type(variable, name) == Some(DType::F32) {
            let widened = spellings.iter().filter_map(|text| text.parse::<f32>().ok());
            spellings.extend(Vec::from_iter(widened.map(|mark| f64::from(mark).to_string())));
        }
        marks.extend(spellings.iter().filter_map(|text| text.parse::<T>().ok()));
    }
    Ok(marks)
}

/// Returns the values that are missing, by declaration or because they were never written.
pub(super) fn marks<T: Number>(variable: &Variable) -> Result<Vec<T>, Reason> {
    let default = default_fill(variable).filter(|_| variable.attribute("_FillValue").is_none());
    let mut marks = declared_marks(variable)?;
    marks.extend(default.and_then(|text| text.parse::<T>().ok()));
    Ok(marks)
}

/// The rules that say which values of one variable are missing.
pub(super) struct Missing<T> {
    marks: Vec<T>,
    /// The least and the greatest valid value.
    range: [f64; 2],
    /// Whether `range` applies to the unpacked values, as it does when floats bound packed integers.
    bounds_unpacked_values: bool,
}

impl<T: Number> Missing<T> {
    pub fn of(variable: &Variable) -> Result<Self, Reason> {
        let marks = marks(variable)?;
        let names = ["valid_range", "valid_min", "valid_max"];
        let [both, least, greatest] = names.map(|name| decimals(variable, name));
        let (both, least, greatest) = (both?, least?, greatest?);
        let bound = |text: Option<&String>| text?.parse::<T>().map(T::to_f64).ok().or_else(|| text?.parse().ok());
        let range = [
            bound(both.first().or(least.first())).unwrap_or(f64::NEG_INFINITY),
            bound(both.get(1).or(greatest.first())).unwrap_or(f64::INFINITY),
        ];
        let has_float_bounds = names.iter().any(|name| float_type(variable, name).is_some());
        Ok(Self { marks, range, bounds_unpacked_values: has_float_bounds && !T::DTYPE.is_float() })
    }

    /// Returns whether a stored value is missing. `unpacked` is that value after its scale and offset are applied.
    pub fn includes(&self, stored: T, unpacked: f64) -> bool {
        let bounded = if self.bounds_unpacked_values { unpacked } else { stored.to_f64() };
        self.marks.contains(&stored) || bounded < self.range[0] || bounded > self.range[1]
    }
}
