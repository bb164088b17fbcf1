//! The system's C compiler, which links our object files.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::Result;
use crate::jit::Host;

pub struct Linker {
    /// The program, and its first arguments.
    command: Vec<OsString>,
}

impl Linker {
    /// `cc` if it is given. Otherwise `$CC` or `cc`, or Debian's cross compiler for another architecture.
    pub fn new(cc: Option<&str>, host: &Host) -> Self {
        let usual = || match host.architecture() {
            env::consts::ARCH => env::var("CC").ok().filter(|cc| !cc.trim().is_empty()).unwrap_or("cc".to_owned()),
            other => format!("{other}-linux-gnu-gcc"),
        };
        let cc = cc.map_or_else(usual, str::to_owned);
        let is_whole = Path::new(&cc).is_file() || cc.trim().is_empty();
        Self { command: if is_whole { vec![cc.into()] } else { cc.split_whitespace().map(OsString::from).collect() } }
    }

    /// A shared library of `objects`, whose undefined symbols the program that loads it provides.
    pub fn plug_in(&self, objects: &[Vec<u8>]) -> Result<Vec<u8>> {
        let folder = TempDir::new()?;
        let (objects, library) = (write_objects(&folder, "variant", objects)?, folder.path().join("library.so"));
        run(self.cc().args(["-shared", "-s", "-o"]).arg(&library).args(objects).arg("-lm"))?;
        Ok(fs::read(library)?)
    }

    fn cc(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        command
    }
}

fn write_objects(folder: &TempDir, stem: &str, objects: &[Vec<u8>]) -> Result<Vec<PathBuf>> {
    let write = |(number, object)| {
        let path = folder.path().join(format!("{stem}{number}.o"));
        fs::write(&path, object).map(|()| path)
    };
    Ok(objects.iter().enumerate().map(write).collect::<std::io::Result<_>>()?)
}

/// Returns what it prints.
fn run(command: &mut Command) -> Result<String> {
    let program = OsStr::display(command.get_program()).to_string();
    let output = command.output().map_err(|error| {
        format!("cannot run `{program}` to link the code: {error}; install a C compiler, or name one with --cc")
    })?;
    if !output.status.success() {
        return Err(format!("`{program}` failed:\n{}", String::from_utf8_lossy(&output.stderr).trim_end()).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
