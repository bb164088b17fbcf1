//! Imports a GT4Py program or stencil that a command line names as `MODULE:NAME`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use stencil_runtime::mesh::Mesh;

use super::Result;
use crate::Program;

/// Returns whether `source` has the form `MODULE:PROGRAM`, and no file has that name.
pub fn is_in_python(source: &Path) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'));
    let parts = source.to_str().and_then(|source| source.split_once(':'));
    parts.is_some_and(|(module, program)| is_name(module) && is_name(program)) && !source.exists()
}

/// Has Python export a program. The types of its tables are those in `offset_provider`, or else those of `mesh`.
pub fn export(source: &Path, offset_provider: Option<&str>, mesh: &Mesh) -> Result<Program> {
    let python = env::var_os("STENCIL_PYTHON").unwrap_or("python3".into());
    let (file, name) = (tempfile::NamedTempFile::new()?, source.display());
    let mut export = Command::new(&python);
    export.args(["-m", "stencil_mlir._export"]).arg(source).arg(file.path());
    match offset_provider {
        Some(provider) => export.arg(provider),
        None => export.args(mesh_tables(mesh)?),
    };
    let (python, status) = (python.display(), export.stdin(Stdio::null()).stdout(io::stderr()).status());
    let advice = "STENCIL_PYTHON names the Python that has GT4Py and stencil_mlir";
    match status {
        Ok(status) if status.success() => Ok(Program::parse(fs::read(file.path())?, &name.to_string())?),
        Ok(_) => Err(format!("`{python}` could not export {name}; {advice}").into()),
        Err(error) => Err(format!("cannot run `{python}`: {error}; {advice}").into()),
    }
}

/// Returns the mesh's tables, each as `NAME,SOURCE,TARGET,WIDTH`.
fn mesh_tables(mesh: &Mesh) -> Result<Vec<String>> {
    let table = |name| {
        let (source, target) = Mesh::table_locations(name)?;
        Ok(format!("{name},{},{},{}", source.dim(), target.dim(), mesh.table_width(name)?))
    };
    Mesh::table_names().map(table).collect()
}
