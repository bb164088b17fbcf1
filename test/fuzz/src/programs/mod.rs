//! Compares compiled code with the interpreter, bit for bit, on generated programs, arguments and schedules.

mod arithmetic;
mod blocks;
mod body;
mod case;
mod chains;
mod column;
mod compare;
mod generate;
mod masked;
mod memory;
mod params;
pub mod ranks;
mod setting;
mod shrink;
mod solvers;
mod tables;

use std::io;

use fastrand::Rng;
use stencil_mlir::Target;

use crate::random::RngExt;
use crate::{Subject, Verdict, process};
use arithmetic::ELEMENTS;
use blocks::sometimes_in_blocks;
use case::Case;
use compare::compare;
use setting::Setting;

/// The number of initial seeds that are not random programs: they try every scalar op on edge cases, for each element
/// type at three vector widths.
const OP_TRIALS: u64 = 3 * ELEMENTS.len() as u64;

fn case_of(subject: Subject, seed: u64) -> (Case, Setting) {
    let target = if subject.needs_gpu() { Target::Gpu } else { Target::Cpu };
    if matches!(subject, Subject::GpuSweeps) {
        return case_with_sweeps(seed);
    }
    if seed < OP_TRIALS {
        let case = generate::every_op(ELEMENTS[seed as usize % ELEMENTS.len()]);
        return (case, Setting::plain(target, seed as usize / ELEMENTS.len()));
    }
    let generate =
        if matches!(subject, Subject::CpuTiny | Subject::GpuTiny) { generate::tiny } else { generate::program };
    (sometimes_in_blocks(generate(seed), seed), Setting::random(target, seed))
}

/// Returns a program with at least two scans, and a setting that joins them wherever it can. Few of the other subjects'
/// trials have a sweep kernel.
fn case_with_sweeps(seed: u64) -> (Case, Setting) {
    let (mut random, mut setting) = (Rng::with_seed(seed), Setting::random(Target::Gpu, seed));
    setting.options.pass_options += &format!(" sweeps=chip fusion={}", random.pick(&["auto", "inline", "materialize"]));
    let mut cases = std::iter::repeat_with(|| generate::program(random.u64(..)));
    let case = cases.find(|case| case.source().matches("stencil.scan").count() >= 2).expect("the cases never end");
    (sometimes_in_blocks(case, seed), setting)
}

pub fn trial(subject: Subject, seed: u64) -> Verdict {
    let (mut case, setting) = case_of(subject, seed);
    compare(&mut case, &setting).unwrap_or_else(|error| Verdict::Failed(format!("invalid: {error}")))
}

/// Returns the text of a smaller program that fails in the same way as `seed`, after comments that describe the
/// failure.
pub fn shrunk(subject: Subject, seed: u64, problem: String) -> io::Result<String> {
    let (case, setting) = case_of(subject, seed);
    let attempt =
        |case: &Case| process::problem_of(|| compare(&mut case.clone(), &setting).unwrap_or(Verdict::Refused));
    let (case, problem) = shrink::shrink(case, problem, attempt)?;
    Ok(format!("// {}\n// {setting:?}\n{case}", problem.trim().replace('\n', "\n// ")))
}

/// Returns the text of a valid random program.
pub fn text(seed: u64) -> String {
    generate::program(seed).source()
}
