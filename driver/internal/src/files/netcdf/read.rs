//! Reads NetCDF variables as fields. A bool is a byte with the attribute `dtype = "bool"`, as in xarray.

use std::ops::Range;
use std::path::Path;

use stencil_runtime::{DType, Field, Scalar, Table};

use super::library::{NumberType, Source, Variable};
use super::missing::{Missing, Number, decimals, float_type};
use crate::elements;
use crate::files::{Direction, Reader, Reason};

/// An open NetCDF file of fields.
pub(in crate::files) struct Fields {
    pub(super) source: Box<dyn Source>,
    names: Vec<String>,
    /// The dimensions along which only one index is read, each with that index.
    chosen: Vec<(String, usize)>,
}

impl Reader for Fields {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn dims(&self, name: &str) -> Vec<String> {
        self.variable(name).into_iter().flat_map(|variable| variable.dims).map(|(dim, _)| dim).collect()
    }

    fn direction(&self, dim: &str) -> Option<Direction> {
        self.direction_of(dim)
    }

    fn read(&self, name: &str) -> Result<Field, Reason> {
        self.decoded(name, false)
    }

    fn read_table(&self, name: &str) -> Result<Field, Reason> {
        self.decoded(name, true)
    }

    fn as_netcdf(&self) -> Option<&Fields> {
        Some(self)
    }
}

impl Fields {
    /// Opens a file. `choices` are of the form `time=3,member=0`, and a negative index counts from the end.
    pub fn open(path: &Path, choices: Option<&str>) -> Result<Self, Reason> {
        let source = super::open(path)?;
        let mut fields = Self { names: source.names()?, source, chosen: Vec::new() };
        for choice in choices.iter().flat_map(|choices| choices.split(',')) {
            let (dim, index) = fields.parse_choice(choice)?;
            if fields.chosen.iter().any(|(known, _)| *known == dim) {
                return Err(format!("`{dim}` is chosen twice").into());
            }
            fields.chosen.push((dim, index));
        }
        Ok(fields)
    }

    fn parse_choice(&self, choice: &str) -> Result<(String, usize), Reason> {
        let parts = choice.split_once('=').and_then(|(dim, index)| Some((dim.trim(), index.trim().parse().ok()?)));
        let (asked, index): (_, isize) = parts.ok_or_else(|| format!("`{choice}` is not a choice such as `time=0`"))?;
        let mut dims =
            Vec::from_iter(self.names.iter().filter_map(|name| self.variable(name)).flat_map(|one| one.dims));
        dims.sort();
        dims.dedup();
        let exact = dims.iter().find(|(dim, _)| dim == asked);
        let Some((dim, length)) = exact.or_else(|| dims.iter().find(|(dim, _)| dim.eq_ignore_ascii_case(asked))) else {
            let all = Vec::from_iter(dims.iter().map(|(dim, _)| dim.as_str())).join(", ");
            return Err(format!("it has no dimension `{asked}`; it has {all}").into());
        };
        let counted = if index < 0 { length.checked_add_signed(index) } else { Some(index as usize) };
        let counted = counted.filter(|counted| counted < length);
        Ok((dim.clone(), counted.ok_or_else(|| format!("`{dim}` has length {length}, so it has no index {index}"))?))
    }

    pub fn variable(&self, name: &str) -> Option<Variable> {
        self.source.variable(name).ok()?
    }

    /// Returns the range of each of a variable's axes that is read.
    pub fn chosen_ranges(&self, variable: &Variable) -> Vec<Range<usize>> {
        let range = |(dim, length): &(String, usize)| {
            self.chosen.iter().find(|(known, _)| known == dim).map_or(0..*length, |&(_, index)| index..index + 1)
        };
        variable.dims.iter().map(range).collect()
    }

    /// Infers a dimension's direction from the attributes of its coordinate variable, by the CF conventions.
    pub(super) fn direction_of(&self, dim: &str) -> Option<Direction> {
        let coordinate = self.variable(dim)?;
        let [axis, units, name] = ["axis", "units", "standard_name"].map(|name| coordinate.text(name).to_lowercase());
        let is_degrees = |letter| {
            units.strip_prefix("degree").is_some_and(|rest| rest.trim_start_matches(['s', '_']).starts_with(letter))
        };
        let is_pressure = matches!(units.as_str(), "pa" | "hpa" | "mbar" | "millibar" | "millibars" | "bar");
        Some(match axis.as_str() {
            "x" => Direction::X,
            "y" => Direction::Y,
            "z" => Direction::Z,
            "t" => Direction::Time,
            _ if is_degrees('e') || name.ends_with("longitude") || name == "projection_x_coordinate" => Direction::X,
            _ if is_degrees('n') || name.ends_with("latitude") || name == "projection_y_coordinate" => Direction::Y,
            _ if is_pressure || coordinate.attribute("positive").is_some() || is_vertical(&name) => Direction::Z,
            _ if units.contains(" since ") || name == "time" => Direction::Time,
            _ => return None,
        })
    }

    fn decoded(&self, name: &str, is_table: bool) -> Result<Field, Reason> {
        use NumberType::*;
        let variable = self.source.variable(name)?.ok_or("the file has no such variable")?;
        let refuse = |what: &str| Err(format!("{what}, and a field holds bools, signed integers, f32 or f64").into());
        if variable.text("_Unsigned").eq_ignore_ascii_case("true") {
            return refuse("it is marked `_Unsigned`");
        }
        let stands_for_others = !matches!(Meaning::of(&variable, DType::I64, is_table)?, Meaning::Themselves);
        match variable.ty {
            Some(I8) => self.decode(&variable, is_table, |ty, bytes| ty.to_i64(bytes) as i8),
            Some(I16) => self.decode(&variable, is_table, |ty, bytes| ty.to_i64(bytes) as i16),
            Some(I32) => self.decode(&variable, is_table, |ty, bytes| ty.to_i64(bytes) as i32),
            Some(I64) => self.decode(&variable, is_table, NumberType::to_i64),
            Some(U8 | U16 | U32) if stands_for_others => self.decode(&variable, is_table, NumberType::to_i64),
            Some(F32) => self.decode(&variable, is_table, |_, bytes| f32::from_ne_bytes(super::library::first(bytes))),
            Some(F64) => self.decode(&variable, is_table, NumberType::to_f64),
            Some(other) => refuse(&format!("its type is {}", other.name())),
            None => refuse("it holds no numbers"),
        }
    }

    fn decode<T: Number>(
        &self,
        variable: &Variable,
        is_table: bool,
        number: impl Fn(NumberType, &[u8]) -> T,
    ) -> Result<Field, Reason> {
        let ranges = self.chosen_ranges(variable);
        let (ty, bytes) = super::read_part(&*self.source, variable, &ranges)?;
        let positions = Vec::from_iter(ranges.iter().map(|range| 0..range.len() as i64));
        interpret(variable, is_table, &positions, bytes.chunks_exact(ty.size()).map(|bytes| number(ty, bytes)))
    }
}

fn is_vertical(standard_name: &str) -> bool {
    matches!(standard_name, "height" | "altitude" | "depth" | "air_pressure" | "model_level_number")
        || standard_name.starts_with("atmosphere_") && standard_name.ends_with("_coordinate")
}

/// What a variable's stored values stand for.
#[derive(Clone, Copy)]
enum Meaning {
    Themselves,
    Bools,
    /// The values are floats of type `dtype`, packed with a scale and an offset as in the CF conventions.
    Packed {
        dtype: DType,
        scale: f64,
        offset: f64,
    },
    /// The values are neighbours, counted from UGRID's `start_index`.
    Neighbors {
        first: i64,
    },
}

impl Meaning {
    fn of(variable: &Variable, stored: DType, is_table: bool) -> Result<Self, Reason> {
        let number = |name| -> Result<Option<f64>, Reason> {
            let Some(text) = decimals(variable, name)?.pop() else { return Ok(None) };
            let is_single = float_type(variable, name) == Some(DType::F32);
            Ok(Some(if is_single { text.parse::<f32>()?.into() } else { text.parse()? }))
        };
        let (scale, offset) = (number("scale_factor")?.unwrap_or(1.0), number("add_offset")?.unwrap_or(0.0));
        let types = [Some(stored), float_type(variable, "scale_factor"), float_type(variable, "add_offset")];
        let widest_float = [DType::F64, DType::F32].into_iter().find(|&dtype| types.contains(&Some(dtype)));
        let changes_type = !stored.is_float() && widest_float.is_some();
        Ok(match stored {
            _ if (scale, offset) != (1.0, 0.0) || changes_type => {
                Self::Packed { dtype: widest_float.unwrap_or(DType::F64), scale, offset }
            }
            _ if is_table && !stored.is_float() => {
                Self::Neighbors { first: number("start_index")?.unwrap_or(0.0) as i64 }
            }
            DType::I8 if variable.text("dtype").eq_ignore_ascii_case("bool") => Self::Bools,
            _ => Self::Themselves,
        })
    }

    fn value(self, stored: Scalar) -> Scalar {
        match self {
            Self::Themselves => stored,
            Self::Bools => (stored.to_bits() != 0).into(),
            Self::Packed { dtype: DType::F32, scale, offset } => {
                (stored.to_f64() as f32 * scale as f32 + offset as f32).into()
            }
            Self::Packed { scale, offset, .. } => (stored.to_f64() * scale + offset).into(),
            Self::Neighbors { first } => match stored.to_i64().unwrap_or_default() {
                -1 => i64::from(Table::SKIP),
                entry => entry.saturating_sub(first),
            }
            .into(),
        }
    }
}

/// Makes a field of a variable's stored values. A missing float becomes NaN, and a missing neighbour -1. Other missing
/// values are refused.
fn interpret<T: Number>(
    variable: &Variable,
    is_table: bool,
    ranges: &[Range<i64>],
    mut values: impl Iterator<Item = T>,
) -> Result<Field, Reason> {
    let (meaning, missing) = (Meaning::of(variable, T::DTYPE, is_table)?, Missing::<T>::of(variable)?);
    let dtype = meaning.value(T::default().into()).dtype();
    let stand_in: Option<Scalar> = match (meaning, dtype) {
        (Meaning::Neighbors { .. }, _) => Some(i64::from(Table::SKIP).into()),
        (_, DType::F32) => Some(f32::NAN.into()),
        (_, DType::F64) => Some(f64::NAN.into()),
        _ => None,
    };
    let mut first_gap: Option<(Vec<i64>, Scalar)> = None;
    let field = elements::field_from_fn(dtype, ranges, &Vec::from_iter(0..ranges.len()), |position| {
        let stored = values.next().unwrap_or_default();
        let value = meaning.value(stored.into());
        if !missing.includes(stored, value.to_f64()) {
            return value;
        }
        first_gap.get_or_insert_with(|| (position.to_vec(), stored.into()));
        stand_in.unwrap_or(value)
    })?;
    match first_gap.filter(|_| stand_in.is_none()) {
        Some((position, stored)) => {
            Err(format!("at {position:?} it has {stored}, which the file marks as missing, and {dtype} has no NaN")
                .into())
        }
        None => Ok(field),
    }
}
