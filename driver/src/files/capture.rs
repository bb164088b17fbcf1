//! A call as one `.npz` file: the program, its arguments, and the outputs that it gave. See `docs/debugging.md`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use stencil_runtime::Field;
use zip::ZipArchive;

use super::{FieldFile, FileError, Format, NamedField, at, atomic, npz};
use crate::elements;

const VERSION: u64 = 1;
const MANIFEST: &str = "capture.json";
/// Far more than the largest program takes.
const MANIFEST_LIMIT: u64 = 1 << 28;

/// All but the arrays, which have their parameters' names.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The program as MLIR, with its source positions.
    pub program: String,
    /// The first position of each field.
    pub starts: BTreeMap<String, Vec<i64>>,
    /// The fields that were an earlier one passed again. They have no array of their own.
    pub twins: BTreeMap<String, String>,
    /// The fields that shared memory with an output in any other way.
    pub overlapping: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    rest: T,
}

pub(crate) struct Capture {
    pub manifest: Manifest,
    pub arrays: FieldFile,
}

/// The name of an output's array after the call.
pub(crate) fn after(name: &str) -> String {
    format!("after/{name}")
}

impl Capture {
    /// Whether a file is to be read as a capture, and not as MLIR.
    pub fn is_at(path: &Path) -> bool {
        path.is_file() && Format::of_contents(path).is_ok_and(|format| format == Some(Format::Npz))
    }

    pub fn open(path: &Path) -> Result<Self, FileError> {
        let arrays = FieldFile::open(path)?;
        let manifest = at(path, || {
            let mut archive = ZipArchive::new(BufReader::new(File::open(path)?))?;
            let entry = archive.by_name(MANIFEST).map_err(|_| "it holds arrays but no program, so it is no capture")?;
            let mut text = Vec::new();
            entry.take(MANIFEST_LIMIT).read_to_end(&mut text)?;
            let damaged = |error| format!("{MANIFEST} is damaged: {error}");
            let Versioned { version, rest } =
                serde_json::from_slice::<Versioned<serde_json::Value>>(&text).map_err(damaged)?;
            if version != VERSION {
                return Err(format!("it is a capture of version {version}, and this program reads {VERSION}").into());
            }
            Ok(serde_json::from_value(rest).map_err(damaged)?)
        })?;
        Ok(Self { manifest, arrays })
    }

    pub fn write(path: &Path, manifest: &Manifest, arrays: &[(String, Field)]) -> Result<(), FileError> {
        at(path, || {
            let staged = atomic::Staged::new(path)?;
            let text = serde_json::to_vec_pretty(&Versioned { version: VERSION, rest: manifest })?;
            let fields = Vec::from_iter(arrays.iter().map(|(name, field)| NamedField { name, dims: &[], field }));
            npz::write(staged.path(), &fields, &[(MANIFEST, &text)])?;
            Ok(staged.commit()?)
        })
    }

    /// A parameter's array, or that of its output, at its own positions and with its axes in `order`.
    pub fn field(&self, name: &str, array: &str, order: &[usize]) -> Result<Field, FileError> {
        let stored = self.arrays.read(array)?;
        at(self.arrays.path(), || {
            let starts = self.manifest.starts.get(name).filter(|starts| starts.len() == order.len());
            let range = |(&start, axis): (&i64, &stencil_runtime::Axis)| Some(start..start.checked_add(axis.end)?);
            let ranges =
                starts.and_then(|starts| starts.iter().zip(stored.axes()).map(range).collect::<Option<Vec<_>>>());
            let ranges = ranges.filter(|_| stored.axes().len() == order.len());
            let ranges = ranges.ok_or_else(|| format!("`{array}` does not have the axes of its parameter"))?;
            Ok(elements::copy(&stored.view(), &ranges, order)?)
        })
    }
}
