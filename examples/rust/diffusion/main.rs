//! Builds ICON's two diffusion programs in Rust, runs them on a global mesh, and checks them against the interpreter.
//!
//!     ./x cargo run --example diffusion

mod programs;

use std::error::Error;

use stencil_mlir::Options;
use stencil_mlir::harness::{Arguments, Setup, Tolerance, compare};
use stencil_mlir::runtime::RunOptions;
use stencil_mlir::runtime::mesh::Mesh;

fn main() -> Result<(), Box<dyn Error>> {
    let mesh = Mesh::icosahedral(2, 2)?;
    for program in [programs::diffusion_vn()?, programs::diffusion_w()?] {
        let mut actual = Arguments::new(&program, &mesh, &Setup::default())?;
        let mut expected = actual.clone();
        program.compile(&Options::default()).call(&actual.args(), &RunOptions::default())?;
        program.interpret(&expected.args())?;

        println!("{}", program.signature().name);
        for (actual, expected) in actual.outputs().zip(expected.outputs()) {
            match compare(actual.field, expected.field, Tolerance::default())?.differing {
                0 => println!("  {}: all {} values have the interpreter's bits", actual.name, actual.field.len()),
                count => return Err(format!("{count} values of `{}` differ", actual.name).into()),
            }
        }
    }
    Ok(())
}
