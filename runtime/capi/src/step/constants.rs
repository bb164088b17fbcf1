//! Reads the file of constants that Python has saved for a step: NumPy's `.npz`, with a manifest.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::{BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use stencil_runtime::{DType, Field, FieldView, Scalar};
use zip::ZipArchive;

use crate::status::{Failure, Result};

const VERSION: u64 = 1;
const MANIFEST: &str = "constants.json";
/// The start of an `.npy` file of version 1.0, which the length of its header follows.
const NPY_MAGIC: &[u8] = b"\x93NUMPY\x01\x00";

pub struct Constants {
    path: PathBuf,
    archive: ZipArchive<BufReader<File>>,
    entries: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

#[derive(Deserialize)]
struct Manifest {
    fingerprint: String,
    entries: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    starts: Vec<i32>,
    shape: Vec<u32>,
    /// Whether the archive has the array. One that it does not have is all zeros.
    is_stored: bool,
}

type Problem<T> = std::result::Result<T, Box<dyn Error>>;

impl Constants {
    /// Opens the file, and checks that it was saved from the step with this `fingerprint`.
    pub fn open(path: &Path, fingerprint: &str) -> Result<Self> {
        let open = || -> Problem<Self> {
            let not_ours = |error| format!("it is no file from `save_constants`: {error}");
            let mut archive = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(not_ours)?;
            let mut text = Vec::new();
            archive.by_name(MANIFEST).map_err(not_ours)?.read_to_end(&mut text)?;
            let Versioned { version } = serde_json::from_slice(&text)?;
            if version != VERSION {
                return Err(format!("it has version {version}, and this library reads version {VERSION}").into());
            }
            let manifest: Manifest = serde_json::from_slice(&text)?;
            if manifest.fingerprint != fingerprint {
                return Err("it was saved from a step that does something else than this library's, as with other \
                            settings or another version of the model; export the step again"
                    .into());
            }
            Ok(Self { path: path.to_owned(), archive, entries: manifest.entries })
        };
        open().map_err(|problem| Failure::refusal(format!("{}: {problem}", path.display())))
    }

    /// Reads an array into the field of zeros that `allocate` makes for its ranges.
    pub fn read(
        &mut self,
        name: &str,
        dtype: DType,
        rank: usize,
        allocate: impl FnOnce(&[Range<i64>]) -> Result<Field>,
    ) -> Result<Field> {
        let refuse = |problem: &dyn ToString| {
            Failure::refusal(format!("{}: `{name}`: {}", self.path.display(), problem.to_string()))
        };
        let entry = self.entries.get(name).filter(|entry| (entry.starts.len(), entry.shape.len()) == (rank, rank));
        let Entry { starts, shape, is_stored } = entry.ok_or_else(|| refuse(&"it is missing, or has another rank"))?;
        let range = |(&start, &length): (&i32, &u32)| i64::from(start)..i64::from(start) + i64::from(length);
        let mut field = allocate(&Vec::from_iter(starts.iter().zip(shape).map(range)))?;
        if *is_stored {
            let array = self.archive.by_name(&format!("{name}.npy")).map_err(|error| refuse(&error))?;
            read_npy(BufReader::with_capacity(1 << 16, array), dtype, &field.view_mut())
                .map_err(|error| refuse(&error))?;
        }
        Ok(field)
    }
}

/// Reads an array that must have the type and the shape of `view`.
///
/// The crate that the compiler reads `.npy` with depends on assembly code, which a library cannot carry.
fn read_npy(mut file: impl Read, dtype: DType, view: &FieldView) -> Problem<()> {
    let mut start = [0; NPY_MAGIC.len() + 2];
    file.read_exact(&mut start)?;
    let mut header = vec![0; u16::from_le_bytes([start[NPY_MAGIC.len()], start[NPY_MAGIC.len() + 1]]).into()];
    file.read_exact(&mut header)?;
    let letter = if dtype.is_float() {
        'f'
    } else if dtype == DType::Bool {
        'b'
    } else {
        'i'
    };
    let (size, axes) = (dtype.size(), view.axes());
    let shape = Vec::from_iter(axes.iter().map(|axis| axis.extent().to_string())).join(", ");
    let (order, comma) = (if size == 1 { '|' } else { '<' }, if axes.len() == 1 { "," } else { "" });
    let expected = format!("{{'descr': '{order}{letter}{size}', 'fortran_order': False, 'shape': ({shape}{comma})");
    if !start.starts_with(NPY_MAGIC) || !header.starts_with(expected.as_bytes()) {
        return Err(format!("it is not an array of {dtype} with the shape ({shape})").into());
    }
    let mut position = (!view.is_empty()).then(|| Vec::from_iter(axes.iter().map(|axis| axis.start)));
    while let Some(at) = &mut position {
        let mut bytes = [0; 8];
        file.read_exact(&mut bytes[..size])?;
        view.set(at, Scalar::from_bits(dtype, u64::from_le_bytes(bytes)))?;
        let Some(axis) = (0..axes.len()).rfind(|&axis| at[axis] + 1 < axes[axis].end) else { break };
        at[axis] += 1;
        (axis + 1..axes.len()).for_each(|inner| at[inner] = axes[inner].start);
    }
    // The archive checks an entry's checksum when its end is read.
    if file.read(&mut [0])? == 0 { Ok(()) } else { Err("it is longer than its shape says".into()) }
}
