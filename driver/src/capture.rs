//! Saves calls to files when the environment asks for that.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, fs, process};

use stencil_runtime::aot::Copies;
use stencil_runtime::{Arg, Axis, Field, FieldView, RunReport, Variant};

use crate::files::capture::{Capture, Manifest, after};
use crate::{Error, Program, Result, elements};

struct Request {
    folder: PathBuf,
    /// `NAME`, `NAME:N` or `:N`.
    choice: String,
    calls: Mutex<BTreeMap<String, u64>>,
}

static REQUEST: LazyLock<Option<Request>> = LazyLock::new(|| {
    let folder = env::var_os("STENCIL_MLIR_CAPTURE_DIR").filter(|folder| !folder.is_empty())?.into();
    Some(Request { folder, choice: env::var("STENCIL_MLIR_CAPTURE").unwrap_or_default(), calls: Mutex::default() })
});

/// Makes a call, and saves it if it is one that was asked for. A call that fails is saved without outputs.
pub(crate) fn around(program: &Program, args: &[Arg], call: impl FnOnce() -> Result<RunReport>) -> Result<RunReport> {
    let Some(path) = REQUEST.as_ref().map(|request| request.file_for(program)).transpose()?.flatten() else {
        return call();
    };
    let (manifest, mut arrays) = inputs(program, args)?;
    let outcome = call();
    for (param, arg) in program.signature().params.iter().zip(args).filter(|_| outcome.is_ok()) {
        if let (true, Arg::Field(view)) = (param.is_written(), arg) {
            arrays.push((after(&param.name), array_of(view)?));
        }
    }
    Capture::write(&path, &manifest, &arrays).map_err(|error| Error::Capture(error.to_string()))?;
    outcome
}

impl Request {
    /// Counts a call.
    fn file_for(&self, program: &Program) -> Result<Option<PathBuf>> {
        let (wanted, number) = self.choice.rsplit_once(':').unwrap_or((&self.choice, "1"));
        let number = number.parse::<u64>().ok().filter(|&number| number > 0).ok_or_else(|| {
            Error::Capture(format!("STENCIL_MLIR_CAPTURE is `{}`, and must be NAME, NAME:N or :N", self.choice))
        })?;
        let name = &program.signature().name;
        let mut calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        let count = calls.entry(name.clone()).or_default();
        *count += 1;
        if *count != number || !name.contains(wanted) {
            return Ok(None);
        }
        fs::create_dir_all(&self.folder).map_err(|why| Error::Capture(format!("{}: {why}", self.folder.display())))?;
        let stem: String = name.chars().take(160).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        Ok(Some(self.folder.join(format!("{stem}.{number}.{}.npz", process::id()))))
    }
}

fn inputs(program: &Program, args: &[Arg]) -> Result<(Manifest, Vec<(String, Field)>)> {
    let (params, facts) = (&program.signature().params, Variant::of(program.signature(), args)?.params);
    let (mut manifest, mut arrays) = (Manifest { program: program.to_mlir(true)?, ..Manifest::default() }, Vec::new());
    for (number, arg) in args.iter().enumerate() {
        let name = params[number].name.clone();
        let array = match arg {
            Arg::Scalar(value) => elements::field_from_fn(value.dtype(), &[], &[], |_| *value)?,
            Arg::Table(table) => Field::from_fn(&[0..table.rows() as i64, 0..table.width() as i64], &[0, 1], |at| {
                table.get(at[0] as usize, at[1] as usize).unwrap_or(-1)
            })?,
            Arg::Field(view) => {
                manifest.starts.insert(name.clone(), view.axes().iter().map(|axis| axis.start).collect());
                let twin = facts[number].view;
                if twin != number && matches!(&args[twin], Arg::Field(other) if other.axes() == view.axes()) {
                    manifest.twins.insert(name, params[twin].name.clone());
                    continue;
                }
                if facts[number].storage != number {
                    manifest.overlapping.push(name.clone());
                }
                array_of(view)?
            }
        };
        arrays.push((name, array));
    }
    Ok((manifest, arrays))
}

fn array_of(view: &FieldView) -> Result<Field> {
    let (on_host, ranges) = (Copies::of(&[view], view.memory())?, Vec::from_iter(view.axes().iter().map(Axis::range)));
    Ok(elements::copy(&on_host.view(0), &ranges, &Vec::from_iter(0..ranges.len()))?)
}
