//! Files that appear whole or not at all.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, process, time};

/// A file that replaces its destination when committed. Until then it has no name, where the file system allows that,
/// so that not even a kill leaves a part of it behind.
pub struct Staged {
    file: File,
    name: PathBuf,
    has_name: bool,
    destination: PathBuf,
    /// A pipe or a device such as `/dev/stdout` is written to, never replaced.
    is_stream: bool,
}

impl Staged {
    /// With the permissions of the file that is there, or else with `mode`; less the umask either way.
    pub fn new(path: &Path, mode: u32) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(fs::Metadata::is_dir) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Self::within(&env::temp_dir(), path.to_owned(), 0o600, true);
        }
        // A symbolic link stays a link, and its target gets the contents.
        let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let mode = existing.map_or(mode, |existing| existing.permissions().mode());
        Self::within(destination.parent().unwrap_or(&destination), destination.clone(), mode, false)
            .map_err(|error| io::Error::other(format!("cannot write in its folder: {}", error.kind())))
    }

    /// Replaces whatever has this name in `folder`, following no link.
    pub fn entry(folder: &Path, name: &str, mode: u32) -> io::Result<Self> {
        Self::within(folder, folder.join(name), mode, false)
    }

    fn within(folder: &Path, destination: PathBuf, mode: u32, is_stream: bool) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        // Processes on other hosts can have our number.
        let (count, now) = (COUNT.fetch_add(1, Ordering::Relaxed), time::UNIX_EPOCH.elapsed().unwrap_or_default());
        let name = folder.join(format!(".partial-{}-{count}-{:x}", process::id(), now.as_nanos()));
        let options = || File::options().read(true).write(true).mode(mode).clone();
        let nameless = options().custom_flags(libc::O_TMPFILE).open(folder).ok().filter(|file| handle(file).exists());
        let has_name = nameless.is_none();
        let file = nameless.map_or_else(|| options().create_new(true).open(&name), Ok)?;
        Ok(Self { file, name, has_name, destination, is_stream })
    }

    /// For the contents.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Puts it in place. If `is_durable`, a crash of the machine cannot leave it there incomplete.
    pub fn commit(mut self, is_durable: bool) -> io::Result<()> {
        if self.is_stream {
            self.file.rewind()?;
            return io::copy(&mut self.file, &mut File::options().write(true).open(&self.destination)?).map(drop);
        }
        if is_durable {
            self.file.sync_all()?;
        }
        if !self.has_name {
            if link(&self.file, &self.destination).is_ok() {
                return Ok(());
            }
            // A link cannot replace a file.
            link(&self.file, &self.name)?;
            self.has_name = true;
        }
        fs::rename(&self.name, &self.destination)
    }

    /// Writes a whole file.
    pub fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
        let staged = Self::new(path, 0o666)?;
        staged.file().write_all(contents).and_then(|()| staged.commit(true))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if self.has_name {
            _ = fs::remove_file(&self.name);
        }
    }
}

fn handle(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn link(file: &File, name: &Path) -> io::Result<()> {
    let (from, to) = (CString::new(handle(file).as_os_str().as_bytes())?, CString::new(name.as_os_str().as_bytes())?);
    // SAFETY: both are C strings.
    let status =
        unsafe { libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The user that this process acts as.
pub fn user() -> u32 {
    // SAFETY: it only gives a number.
    unsafe { libc::geteuid() }
}
