//! Checks the files that `stencil-run` is asked to write.

use stencil_runtime::files::FilesInUse;

use super::Result;
use super::cli::Cli;
use crate::tools::inputs;
use crate::{Target, files};

/// Refuses, before any work, an output that cannot be written or that would replace another file of the run.
pub fn check(cli: &Cli) -> Result<()> {
    let mut used = FilesInUse::default();
    used.reads("the source", [inputs::source_path(&cli.file)]);
    used.reads("--grid", cli.grid.iter().flat_map(|path| files::parts(path)));
    used.reads("--input", cli.input.iter().flat_map(|path| files::parts(path)));
    used.reads("--expect", cli.expect.iter().flat_map(|path| files::parts(path)));
    used.reads("--schedule", cli.schedule.iter().filter(|_| !cli.tune));
    if let Some(path) = &cli.output {
        used.writes("--output", path)?;
        files::check_fields_writable(path)?;
    }
    if let Some(path) = &cli.emit_ptx {
        used.writes("--emit-ptx", path)?;
        files::check_writable(path)?;
    }
    if let Some(path) = cli.schedule.as_deref().filter(|_| cli.tune) {
        used.writes("--schedule", path)?;
        files::check_writable(path)?;
        path.is_file().then(|| files::read_schedule(path, "", Target::Cpu)).transpose()?;
    }
    Ok(())
}
