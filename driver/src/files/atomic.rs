//! Files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

/// A temporary file that replaces its destination when committed, and is removed otherwise.
pub(super) struct Staged {
    temporary: TempPath,
    destination: PathBuf,
    /// A pipe or a device such as `/dev/stdout` is written to, never replaced.
    is_stream: bool,
}

impl Staged {
    pub fn new(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(fs::Metadata::is_dir) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            let temporary = Builder::new().tempfile()?.into_temp_path();
            return Ok(Self { temporary, destination: path.to_owned(), is_stream: true });
        }
        // A symbolic link stays a link, and its target gets the contents.
        let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let permissions = existing.map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
        let temporary = Builder::new()
            .permissions(permissions)
            .tempfile_in(destination.parent().unwrap_or(&destination))
            .map_err(|error| io::Error::other(format!("cannot write in its folder: {}", error.kind())))?;
        Ok(Self { temporary: temporary.into_temp_path(), destination, is_stream: false })
    }

    pub fn path(&self) -> &Path {
        &self.temporary
    }

    pub fn commit(self) -> io::Result<()> {
        let mut contents = File::open(&self.temporary)?;
        if self.is_stream {
            return io::copy(&mut contents, &mut File::options().write(true).open(&self.destination)?).map(drop);
        }
        contents.sync_all()?;
        Ok(self.temporary.persist(&self.destination)?)
    }
}
