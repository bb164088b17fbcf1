//! Saves calls to files when the environment asks for that. `docs/debugging.md` has the format.
//!
//! This crate is internal to stencil-mlir. It links no compiler, so libraries for C and Fortran carry it too.

mod npz;

pub use npz::Npz;

use std::collections::BTreeMap;
use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{env, fs, process};

use serde::{Deserialize, Serialize};
use stencil_runtime::copies::Copies;
use stencil_runtime::files::Staged;
use stencil_runtime::{Arg, Axis, Field, FieldView, Memory, Signature, Variant, fork};

pub const VERSION: u64 = 1;
pub const MANIFEST: &str = "capture.json";

/// The description of a captured call. The arrays are stored beside it in the archive, under their parameters' names.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u64,
    /// The program as MLIR, with its source positions.
    pub program: String,
    /// The first position of each field.
    pub starts: BTreeMap<String, Vec<i64>>,
    /// The fields for which an earlier field was passed again, each with that field's name. They have no array of their
    /// own.
    #[serde(rename = "twins")]
    pub aliases: BTreeMap<String, String>,
    /// The fields that shared memory with an output in any other way.
    pub overlapping: Vec<String>,
    /// The tables in which -1 is an ordinary position, not a missing neighbour.
    #[serde(default)]
    pub without_skips: Vec<String>,
}

/// Returns the name of the array that holds an output's values after the call.
pub fn after(name: &str) -> String {
    format!("after/{name}")
}

/// The calls that the environment asks to capture, and the folder for their files.
struct Request {
    folder: PathBuf,
    /// The value of `STENCIL_MLIR_CAPTURE`: `NAME`, `NAME:N` or `:N`.
    choice: String,
    calls: Mutex<BTreeMap<String, u64>>,
}

static REQUEST: OnceLock<Option<Request>> = OnceLock::new();

fn read_request() -> Option<Request> {
    let folder = env::var_os("STENCIL_MLIR_CAPTURE_DIR").filter(|folder| !folder.is_empty())?.into();
    Some(Request { folder, choice: env::var("STENCIL_MLIR_CAPTURE").unwrap_or_default(), calls: Mutex::default() })
}

/// Tells whether the environment asks for any call to be captured.
pub fn is_requested() -> bool {
    fork::get_or_init(&REQUEST, read_request).is_some()
}

/// Makes a call, and saves it if it is one that was asked for. A call that fails is saved without outputs.
///
/// `source` gives the program as MLIR. The outer error says why the call could not be saved.
#[inline]
pub fn around<T, E>(
    signature: &Signature,
    source: impl FnOnce() -> Result<String, String>,
    args: &[Arg],
    call: impl FnOnce() -> Result<T, E>,
) -> Result<Result<T, E>, String> {
    let request = fork::get_or_init(&REQUEST, read_request).as_ref();
    let path = request.map(|request| request.file_for(&signature.name)).transpose()?.flatten();
    // If the arguments do not match the signature, nothing is saved, and the call reports the error.
    let Some((path, Ok(variant))) = path.map(|path| (path, Variant::of(signature, args))) else { return Ok(call()) };
    save(&path, signature, manifest(signature, source()?, args, &variant), args, call)
        .map_err(|error| format!("{}: {error}", path.display()))
}

impl Request {
    /// Counts a call of the program `name`, and returns the file to save it in, or `None` if it is not to be captured.
    fn file_for(&self, name: &str) -> Result<Option<PathBuf>, String> {
        let (wanted, number) = self.choice.rsplit_once(':').unwrap_or((&self.choice, "1"));
        let number = number.parse::<u64>().ok().filter(|&number| number > 0);
        let number = number
            .ok_or_else(|| format!("STENCIL_MLIR_CAPTURE is `{}`, and must be NAME, NAME:N or :N", self.choice))?;
        let mut calls = fork::lock(&self.calls);
        let count = calls.entry(name.to_owned()).or_default();
        *count += 1;
        if *count != number || !name.contains(wanted) {
            return Ok(None);
        }
        fs::create_dir_all(&self.folder).map_err(|why| format!("{}: {why}", self.folder.display()))?;
        let stem: String = name.chars().take(160).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        Ok(Some(self.folder.join(format!("{stem}.{number}.{}.npz", process::id()))))
    }
}

fn manifest(signature: &Signature, program: String, args: &[Arg], variant: &Variant) -> Manifest {
    let mut manifest = Manifest { version: VERSION, program, ..Manifest::default() };
    for (number, (arg, facts)) in args.iter().zip(&variant.params).enumerate() {
        let name = signature.params[number].name.clone();
        if matches!(arg, Arg::Table(table) if !table.has_skips() && table.target_range(0..i64::MAX, None).contains(&-1))
        {
            manifest.without_skips.push(name.clone());
        }
        let Arg::Field(view) = arg else { continue };
        manifest.starts.insert(name.clone(), view.axes().iter().map(|axis| axis.start).collect());
        if facts.view != number && matches!(&args[facts.view], Arg::Field(other) if other.axes() == view.axes()) {
            manifest.aliases.insert(name, signature.params[facts.view].name.clone());
        } else if facts.storage != number {
            manifest.overlapping.push(name);
        }
    }
    manifest
}

fn save<T, E>(
    path: &Path,
    signature: &Signature,
    manifest: Manifest,
    args: &[Arg],
    call: impl FnOnce() -> Result<T, E>,
) -> Result<Result<T, E>, Box<dyn Error>> {
    let staged = Staged::new(path, 0o666)?;
    let (mut npz, named) = (Npz::new(staged.file()), || signature.params.iter().zip(args));
    let text = serde_json::to_vec_pretty(&manifest)?;
    npz.entry(MANIFEST).and_then(|mut entry| entry.write_all(&text).and_then(|()| entry.flush()))?;
    for (param, arg) in named().filter(|(param, _)| !manifest.aliases.contains_key(&param.name)) {
        add(&mut npz, &param.name, arg)?;
    }
    let outcome = call();
    for (param, arg) in named().filter(|(param, _)| param.is_written() && outcome.is_ok()) {
        add(&mut npz, &after(&param.name), arg)?;
    }
    npz.finish().and_then(|()| staged.commit(true))?;
    Ok(outcome)
}

fn add(npz: &mut Npz, name: &str, arg: &Arg) -> Result<(), Box<dyn Error>> {
    match arg {
        Arg::Field(view) if view.memory() == Memory::Host => npz.array(name, view)?,
        Arg::Field(view) => npz.array(name, &Copies::of(&[view], view.memory())?.view(0))?,
        Arg::Scalar(value) => {
            let mut field = Field::zeros(value.dtype(), &[], &[])?;
            field.view_mut().set(&[], *value)?;
            npz.array(name, &field.view())?;
        }
        Arg::Table(table) => {
            let (rows, width) = (table.rows(), table.width());
            let entries = Vec::from_iter((0..rows * width).filter_map(|at| table.get(at / width, at % width)));
            npz.array(
                name,
                &FieldView::from_slice(&entries, &Axis::dense(&[0..rows as i64, 0..width as i64], &[0, 1])?)?,
            )?;
        }
    }
    Ok(())
}
