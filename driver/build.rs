//! Fingerprints the sources that decide what code is generated, for the key of the disk cache.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

const SOURCES: [&str; 6] =
    ["src", "../dialects/ods", "../dialects/shim", "../dialects/src", "../passes/src", "../runtime/src"];

fn absorb(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| absorb(entry, hasher))
    } else {
        (path, fs::read(path)?).hash(hasher);
        Ok(())
    }
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    // A published crate has no siblings, and its version stands for them.
    for path in SOURCES.map(Path::new).into_iter().filter(|path| path.exists()) {
        println!("cargo::rerun-if-changed={}", path.display());
        absorb(path, &mut hasher)?;
    }
    println!("cargo::rustc-env=STENCIL_SOURCES_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}
