//! What we need of a NetCDF library. The tools use the system's libnetcdf, and the Python package the module `netCDF4`,
//! which brings its own. All conventions are interpreted above this interface, and so are the same for both.

use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

pub use crate::files::Reason;

static CHOSEN: OnceLock<&'static dyn Library> = OnceLock::new();

/// Makes this process read and write NetCDF files through `library`. Only the first choice counts.
pub fn use_library(library: &'static dyn Library) {
    _ = CHOSEN.set(library);
}

pub(super) fn current() -> Result<&'static dyn Library, Reason> {
    #[cfg(feature = "netcdf")]
    let system = Some(&super::system::System as &dyn Library);
    #[cfg(not(feature = "netcdf"))]
    let system = None;
    let absent = "this build has no NetCDF support; build it with the cargo feature `netcdf`";
    Ok(CHOSEN.get().copied().or(system).ok_or(absent)?)
}

/// A library that opens NetCDF files.
pub trait Library: Sync {
    /// Opens a file for reading.
    fn open(&self, path: &Path) -> Result<Box<dyn Source>, Reason>;
    /// Overwrites a file with an empty one in the format NetCDF-4.
    fn create(&self, path: &Path) -> Result<Box<dyn Sink>, Reason>;
}

/// A file that is open for reading.
pub trait Source {
    /// Returns the names of the variables.
    fn names(&self) -> Result<Vec<String>, Reason>;
    /// Returns the length of a dimension, if the file has it.
    fn dimension(&self, name: &str) -> Result<Option<usize>, Reason>;
    /// Describes a variable, if the file has it.
    fn variable(&self, name: &str) -> Result<Option<Variable>, Reason>;
    /// Fills `bytes` with a range of each axis of a variable of numbers, in C order and as they are stored.
    fn read(&self, name: &str, ranges: &[Range<usize>], bytes: &mut [u8]) -> Result<(), Reason>;
}

/// A file that is being written.
pub trait Sink {
    /// Adds a variable of numbers with all its values, and those of its dimensions that are new.
    fn add(&mut self, variable: &Variable, bytes: &[u8]) -> Result<(), Reason>;
    /// Completes the file.
    fn close(self: Box<Self>) -> Result<(), Reason>;
}

/// The description of a variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// The variable's name.
    pub name: String,
    /// The name and the length of each dimension.
    pub dims: Vec<(String, usize)>,
    /// The type of the values, or `None` unless they are numbers.
    pub ty: Option<NumberType>,
    /// Whether elements that were never written hold a fill value.
    pub is_prefilled: bool,
    /// The attributes that hold text or numbers, with their names.
    pub attributes: Vec<(String, Attribute)>,
}

impl Variable {
    pub(super) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// Returns a text attribute, or an empty string if the variable has none of that name.
    pub(super) fn text(&self, name: &str) -> &str {
        if let Some(Attribute::Text(text)) = self.attribute(name) { text.trim_matches([' ', '\n', '\0']) } else { "" }
    }

    pub(super) fn shape(&self) -> Vec<usize> {
        self.dims.iter().map(|&(_, length)| length).collect()
    }
}

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// A string.
    Text(String),
    /// Numbers of one type, in this machine's byte order.
    Numbers(NumberType, Vec<u8>),
}

macro_rules! number_types {
    ($($variant:ident $rust:ident $name:literal),*) => {
        /// A type in which NetCDF stores numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum NumberType {
            $(#[doc = concat!("Rust's `", stringify!($rust), "`.")] $variant),*
        }

        impl NumberType {
            /// Returns the type that NumPy calls `name`.
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// Returns NumPy's name for the type.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub(super) fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$rust>()),* }
            }

            /// Returns the decimal digits of the number that `bytes` start with.
            pub(super) fn decimal(self, bytes: &[u8]) -> String {
                match self { $(Self::$variant => $rust::from_ne_bytes(first(bytes)).to_string()),* }
            }

            /// Returns the number that `bytes` start with, rounded to a double.
            pub(super) fn to_f64(self, bytes: &[u8]) -> f64 {
                match self { $(Self::$variant => $rust::from_ne_bytes(first(bytes)) as f64),* }
            }

            /// Returns the integer that `bytes` start with.
            pub(super) fn to_i64(self, bytes: &[u8]) -> i64 {
                match self { $(Self::$variant => $rust::from_ne_bytes(first(bytes)) as i64),* }
            }
        }
    };
}

number_types! {
    I8 i8 "int8", I16 i16 "int16", I32 i32 "int32", I64 i64 "int64",
    U8 u8 "uint8", U16 u16 "uint16", U32 u32 "uint32", U64 u64 "uint64",
    F32 f32 "float32", F64 f64 "float64"
}

pub(super) fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("the bytes hold a whole number")
}
