//! Runs the system's C compiler to link our object files.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::Result;
use crate::jit::Host;

pub struct Linker {
    /// The C compiler, followed by its first arguments.
    command: Vec<OsString>,
}

/// The object files of a library.
pub struct Parts {
    folder: TempDir,
    objects: Vec<PathBuf>,
}

/// The prefix of the runtime's own member in its archive. The other members are Rust's copies of C's maths functions,
/// which must not replace a model's own.
const RUNTIME_MEMBERS: &str = "stencil_capi";
const SYSTEM_LIBRARIES: [&str; 3] = ["-lm", "-ldl", "-lpthread"];

impl Linker {
    /// Uses the command `cc` if it is given. The default is `$CC` or `cc`, or Debian's cross compiler for another
    /// architecture.
    pub fn new(cc: Option<&str>, host: &Host) -> Self {
        let usual = || match host.architecture() {
            env::consts::ARCH => env::var("CC").ok().filter(|cc| !cc.trim().is_empty()).unwrap_or("cc".to_owned()),
            other => format!("{other}-linux-gnu-gcc"),
        };
        let cc = cc.map_or_else(usual, str::to_owned);
        let is_whole = Path::new(&cc).is_file() || cc.trim().is_empty();
        Self { command: if is_whole { vec![cc.into()] } else { cc.split_whitespace().map(OsString::from).collect() } }
    }

    /// Links `objects` into a shared library. The program that loads it must provide its undefined symbols.
    pub fn plug_in(&self, objects: &[Vec<u8>]) -> Result<Vec<u8>> {
        let folder = TempDir::new()?;
        let (objects, library) = (write_objects(&folder, "variant", objects)?, folder.path().join("library.so"));
        run(self.cc().args(["-shared", "-s", "-o"]).arg(&library).args(objects).arg("-lm"))?;
        Ok(fs::read(library)?)
    }

    /// Collects a library's object files: the variants, the compiled `glue`, and the needed member of the `runtime`
    /// archive.
    pub fn gather(&self, name: &str, variants: &[Vec<u8>], glue: &str, runtime: &[u8]) -> Result<Parts> {
        let folder = TempDir::new()?;
        let mut objects = write_objects(&folder, &format!("{name}_variant"), variants)?;
        let [source, object, archive] = ["c", "o", "a"].map(|ending| folder.path().join(format!("{name}.{ending}")));
        fs::write(&source, glue)?;
        run(self.cc().args(["-c", "-O2", "-fPIC", "-o"]).arg(&object).arg(&source))?;
        objects.push(object);

        fs::write(&archive, runtime)?;
        let members = run(self.ar()?.arg("t").arg(&archive)).unwrap_or_default();
        let members = Vec::from_iter(members.lines().filter(|member| member.starts_with(RUNTIME_MEMBERS)));
        let [member] = members[..] else {
            return Err("the runtime is not a libstencil_capi.a that was built with --profile capi".into());
        };
        run(self.ar()?.arg("x").arg(&archive).arg(member).current_dir(&folder))?;
        objects.push(folder.path().join(member));
        if elf_machine(&fs::read(folder.path().join(member))?) != variants.first().and_then(|one| elf_machine(one)) {
            return Err("the runtime is for another architecture than --cpu".into());
        }
        Ok(Parts { folder, objects })
    }

    /// Returns a static library. Several of them can be linked together, and then share the runtime of the first.
    pub fn archive(&self, parts: &Parts) -> Result<Vec<u8>> {
        let library = parts.folder.path().join("library.archive");
        run(self.ar()?.arg("rcsD").arg(&library).args(&parts.objects))?;
        Ok(fs::read(library)?)
    }

    /// Returns a shared library. It exports the runtime's symbols, so that several such libraries share one runtime.
    pub fn shared(&self, parts: &Parts, name: &str, soname: &OsStr) -> Result<Vec<u8>> {
        let [library, exports] = ["library.shared", "library.exports"].map(|file| parts.folder.path().join(file));
        fs::write(&exports, format!("{{ global: stencil_*; {name}_init; {name}_run; {name}_program; local: *; }};"))?;
        let mut link = self.cc();
        // The runtime's threads outlive a `dlclose`, so their code must stay loaded.
        link.args(["-shared", "-Wl,--gc-sections,--strip-debug,-z,defs,-z,nodelete", "-o"]).arg(&library);
        link.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(exports);
        link.args(["-Xlinker", "-soname", "-Xlinker"]).arg(soname);
        run(link.args(&parts.objects).args(SYSTEM_LIBRARIES))?;
        Ok(fs::read(library)?)
    }

    /// Returns the command of the archiver that belongs to the C compiler.
    fn ar(&self) -> Result<Command> {
        let named = run(self.cc().arg("-print-prog-name=ar")).unwrap_or_default();
        Ok(Command::new(if Path::new(&named).is_file() { std::path::absolute(named)? } else { "ar".into() }))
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

fn elf_machine(object: &[u8]) -> Option<&[u8]> {
    object.get(18..20)
}

/// Runs a command and returns its standard output.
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
