//! Builds parts of weather models in Rust, and writes each as MLIR for `stencil-run` and for Python.
//!
//!     ./x cargo run --example models target/models

mod programs;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("usage: models FOLDER")?);
    fs::create_dir_all(&folder)?;
    for program in programs::all()? {
        let file = folder.join(format!("{}.mlir", program.signature().name));
        fs::write(&file, program.to_mlir(true)?)?;
        println!("{}", file.display());
    }
    Ok(())
}
