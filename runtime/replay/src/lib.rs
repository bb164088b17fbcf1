//! The bundle: compiled programs with their inputs, which `stencil-compile` writes and `stencil-replay` runs.
//!
//! A bundle file is the line `stencil-mlir bundle N`, then a [`Bundle`] in postcard's format, in a gzip stream whose
//! checksum shows damage. It holds machine code, so it deserves the trust of a program, not that of data.
//!
//! This crate's library is internal to stencil-mlir.

mod stored_facts;

use std::io::{Read, Write};
use std::ops::Range;

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use stencil_runtime::aot::{Code, Vectors};
use stencil_runtime::{Scalar, Signature, Variant};

const MAGIC: &str = "stencil-mlir bundle ";
/// The version of the bundle format. Raise it when these types or the runtime's calling convention change.
const VERSION: u32 = 1;

/// Programs that were compiled for one mesh.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bundle {
    /// The name of a built-in mesh, or of the file that the tables came from.
    pub grid: String,
    /// The programs, in the order in which they run.
    pub programs: Vec<Program>,
}

/// A program in all its variants.
#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    /// The program's name in reports.
    pub name: String,
    /// The program's parameters.
    pub signature: Signature,
    /// The recipe for each argument.
    pub inputs: Vec<Input>,
    /// What the code assumes of the arguments.
    #[serde(with = "stored_facts")]
    pub facts: Variant,
    /// The bytes that a call has to move.
    pub compulsory_bytes: u64,
    /// A shared library with every host function, and the reference's kernels.
    pub library: Vec<u8>,
    /// The vector instructions that the CPU must have to run the library.
    pub vectors: Vectors,
    /// The CPU code that results are checked against.
    pub reference: Code,
    /// Whether a GPU gives the reference's bits. Only a bundle from before the maths functions were our own says no.
    pub is_exact: bool,
    /// The GPU code, compiled once for each set of pass options.
    pub schedules: Vec<Schedule>,
    /// Kernels written by hand that compute the same results.
    pub hand_written: Option<HandWritten>,
}

/// The GPU code that some pass options give.
#[derive(Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// The pass options.
    pub options: String,
    /// Whether the other schedules are measured against this one.
    pub is_baseline: bool,
    /// The schedule's host function and kernels.
    pub code: Code,
}

/// The recipe for one argument.
#[derive(Debug, Serialize, Deserialize)]
pub enum Input {
    /// A scalar with this value.
    Scalar(Scalar),
    /// The built-in mesh's table of this name.
    MeshTable(String),
    /// A table with these rows.
    Table(Vec<i32>),
    /// A dense field.
    Field {
        /// The positions of each axis.
        ranges: Vec<Range<i64>>,
        /// The axes, from the outermost to the contiguous one.
        order: Vec<usize>,
        /// The field's values, or `None` for random ones.
        pattern: Option<Pattern>,
    },
}

/// An array that repeats along each axis until it fills a field.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pattern {
    /// The pattern's length along each axis of the field.
    pub shape: Vec<usize>,
    /// The pattern's elements as little-endian bytes, with its axes in the same memory order as the field's.
    pub bytes: Vec<u8>,
}

/// Kernels written by hand, in several forms of which the fastest counts. `stencil-compile` reads this from JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HandWritten {
    /// The parameters of the program that every kernel takes, by name: fields and tables by address, and scalars of
    /// eight bytes. A table is dense and slot-major.
    pub params: Vec<String>,
    /// The size of the kernels' scratch memory, in bytes. If it is not zero, they take its address as their last
    /// parameter.
    pub scratch_bytes: u32,
    /// The alternative implementations.
    pub forms: Vec<Form>,
}

/// One way to compute a program by hand.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    /// The form's name in reports.
    pub label: String,
    /// The PTX module that holds the form's kernels.
    pub ptx: String,
    /// The kernels to launch, in order.
    pub kernels: Vec<String>,
    /// The number of blocks in each launch, along x, y and z.
    pub grid: [u32; 3],
    /// The number of threads in each block, along x, y and z.
    pub block: [u32; 3],
}

/// The reason why a file cannot be read as a bundle.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum BundleError {
    #[error("this is not a bundle; stencil-compile writes those")]
    Foreign,
    #[error("the bundle has format {0}, but this stencil-replay reads format {VERSION}; use tools of one version")]
    Version(u32),
    #[error("the bundle is cut short or damaged ({0})")]
    Damaged(String),
}

impl Bundle {
    /// Returns the contents of this bundle's file.
    pub fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        let mut file = GzEncoder::new(format!("{MAGIC}{VERSION}\n").into_bytes(), Compression::default());
        file.write_all(&postcard::to_stdvec(self).map_err(std::io::Error::other)?)?;
        file.finish()
    }

    /// Reads the contents of a bundle file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, BundleError> {
        let damaged = |reason: &dyn ToString| BundleError::Damaged(reason.to_string());
        let mut parts = bytes.strip_prefix(MAGIC.as_bytes()).ok_or(BundleError::Foreign)?.splitn(2, |&b| b == b'\n');
        let version = parts.next().and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        let version = version.ok_or_else(|| damaged(&"it has no format number"))?;
        if version != VERSION {
            return Err(BundleError::Version(version));
        }
        let (mut stream, mut contents) = (GzDecoder::new(parts.next().unwrap_or_default()), Vec::new());
        stream.read_to_end(&mut contents).map_err(|error| damaged(&error))?;
        if !stream.into_inner().is_empty() {
            return Err(damaged(&"something follows its end"));
        }
        postcard::from_bytes(&contents).map_err(|error| damaged(&error))
    }
}

#[test]
fn no_cut_or_flipped_bit_gives_another_bundle() {
    let bytes = Bundle { grid: "R2B5".to_owned(), programs: Vec::new() }.to_bytes().unwrap();
    assert_eq!(Bundle::from_bytes(&bytes).unwrap().grid, "R2B5");
    for length in 0..bytes.len() {
        assert!(Bundle::from_bytes(&bytes[..length]).is_err(), "{length}");
    }
    for bit in 0..8 * bytes.len() {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert!(Bundle::from_bytes(&flipped).ok().is_none_or(|bundle| bundle.grid == "R2B5"), "{bit}");
    }
    assert_eq!(Bundle::from_bytes(b"stencil-mlir bundle 7\n").unwrap_err(), BundleError::Version(7));
}
