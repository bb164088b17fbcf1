//! Compiled code against the interpreter, bit for bit, on generated programs and arguments.
//!
//! `STENCIL_FUZZ_SEEDS=100..5000` runs other seeds than the first few. A failure prints its program, shrunk. Should
//! the process crash, the program is in `target/tmp/`, under the test's name.

mod arithmetic;
mod body;
mod case;
mod column;
mod compare;
mod generate;
mod memory;
mod params;
mod shrink;
mod solvers;

use std::ops::Range;

use stencil_mlir::{Fusion, Options, Target};

use crate::emulator;
use crate::support::Random;
use arithmetic::{ELEMENTS, Functions};
use case::Case;
use compare::{Outcome, compare};

const FUSIONS: [Fusion; 3] = [Fusion::Auto, Fusion::Inline, Fusion::Materialize];
const VECTORS: [(u32, bool); 7] =
    [(0, false), (128, false), (256, false), (512, true), (128, true), (256, true), (512, false)];

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    fn int(&mut self, range: Range<i64>) -> i64 {
        range.start + self.below((range.end - range.start) as usize) as i64
    }

    fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn pick_from<T: Clone>(&mut self, choices: impl Iterator<Item = T>) -> Option<T> {
        let choices: Vec<_> = choices.collect();
        (!choices.is_empty()).then(|| self.pick(&choices))
    }

    fn shuffled<T>(&mut self, mut items: Vec<T>) -> Vec<T> {
        (1..items.len()).for_each(|last| items.swap(last, self.below(last + 1)));
        items
    }
}

fn cpu(fusion: Fusion, (bits, masks): (u32, bool)) -> Options {
    let mut options = Options::default();
    (options.fusion, options.pass_options) = (fusion, format!("vector-bits={bits} masks={masks}"));
    options
}

fn gpu(fusion: Fusion) -> Options {
    let mut options = Options::default();
    (options.target, options.fusion) = (Target::Gpu, fusion);
    options
}

/// The same, with some of the schedule's numbers changed.
fn retuned(mut options: Options, seed: u64) -> Options {
    let choices: [(&str, &[&str]); 12] = [
        ("fusion", &["tile", "tile", "tile", "none"]),
        ("patch", &["1", "2", "3"]),
        ("stream", &["always"]),
        ("reorder", &["false", "true"]),
        ("narrow", &["false", "true"]),
        ("tile", &["1", "2", "3", "8", "13", "32"]),
        ("prefetch", &["0", "2", "64"]),
        ("levels", &["1", "2", "3", "8"]),
        ("block", &["1", "3x2", "32x4"]),
        ("unroll", &["1", "2", "3"]),
        ("scan-unroll", &["1", "2", "3"]),
        ("pairs", &["true"]),
    ];
    let mut random = Random(!seed);
    for (key, values) in choices {
        if random.percent(50) {
            options.pass_options += &format!(" {key}={}", random.pick(values));
        }
    }
    options
}

fn seeds(quick: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("STENCIL_FUZZ_SEEDS") else { return quick };
    let (start, end) = text.split_once("..").expect("STENCIL_FUZZ_SEEDS is START..END");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Compares each case, and reports the first few that fail.
fn check(cases: impl Iterator<Item = (String, Case, Options)>) {
    let test = std::thread::current().name().unwrap().replace("::", "-");
    let last = format!("{}/{test}.mlir", env!("CARGO_TARGET_TMPDIR"));
    let (mut agreed, mut refused, mut failures) = (0, 0, Vec::new());
    for (name, mut case, options) in cases {
        std::fs::write(&last, format!("// {name}, {options:?}\n{case}")).unwrap();
        match compare(&mut case, &options) {
            Outcome::Agreed => agreed += 1,
            Outcome::Refused(error) => {
                println!("{name} was refused: {error}");
                refused += 1;
            }
            Outcome::Invalid(error) => panic!("{name} is not valid: {error}\n{case}"),
            Outcome::Failed(problem) => {
                let (case, problem) = shrink::shrink(case, problem, &options);
                failures.push(format!("// {name}, {options:?}\n// {}\n{case}", problem.replace('\n', "\n// ")));
            }
        }
        if failures.len() == 3 {
            break;
        }
    }
    println!("{agreed} agreed, {refused} were refused");
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    assert!(refused <= 3 + agreed / 10, "{refused} calls were refused, and only {agreed} ran");
}

#[test]
fn programs_on_the_cpu() {
    check(seeds(0..126).map(|seed| {
        let options = cpu(FUSIONS[seed as usize % FUSIONS.len()], VECTORS[seed as usize % VECTORS.len()]);
        (format!("seed {seed}"), generate::program(seed, Functions::All), retuned(options, seed))
    }));
}

fn programs_on_the_gpu(order: &str, parity: u64) {
    let cases = seeds(0..12).filter(|seed| seed % 2 == parity).map(|seed| {
        let options = gpu(FUSIONS[seed as usize % FUSIONS.len()]);
        (format!("seed {seed}"), generate::program(seed, Functions::Portable), retuned(options, seed))
    });
    emulator::run(order, || check(cases));
}

#[test]
fn programs_on_the_emulated_gpu() {
    programs_on_the_gpu("forward", 0);
}

#[test]
fn programs_on_the_emulated_gpu_in_reverse() {
    programs_on_the_gpu("reverse", 1);
}

#[test]
fn columns_on_the_cpu() {
    check(seeds(0..21).map(|seed| {
        let options = cpu(FUSIONS[seed as usize % FUSIONS.len()], VECTORS[seed as usize % VECTORS.len()]);
        (format!("seed {seed}"), generate::with_columns(seed, Functions::All), retuned(options, seed))
    }));
}

#[test]
fn columns_on_the_emulated_gpu() {
    let cases = seeds(0..6).map(|seed| {
        let options = gpu(FUSIONS[seed as usize % FUSIONS.len()]);
        (format!("seed {seed}"), generate::with_columns(seed, Functions::Portable), retuned(options, seed))
    });
    emulator::run("reverse", || check(cases));
}

#[test]
fn reductions_and_loops_on_the_cpu() {
    check(seeds(0..14).map(|seed| {
        let options = cpu(FUSIONS[seed as usize % FUSIONS.len()], VECTORS[seed as usize % VECTORS.len()]);
        (format!("seed {seed}"), generate::solver(seed, Functions::All), retuned(options, seed))
    }));
}

#[test]
fn reductions_and_loops_on_the_emulated_gpu() {
    let cases = seeds(0..2).map(|seed| {
        let options = gpu(FUSIONS[seed as usize % FUSIONS.len()]);
        (format!("seed {seed}"), generate::solver(seed, Functions::Portable), retuned(options, seed))
    });
    emulator::run("reverse", || check(cases));
}

#[test]
fn every_op_on_the_cpu() {
    check(ELEMENTS.into_iter().flat_map(|ty| {
        let case = generate::every_op(ty, Functions::All);
        [0, 2, 3].map(|vectors| (format!("ops on {ty}"), case.clone(), cpu(Fusion::Auto, VECTORS[vectors])))
    }));
}

#[test]
fn every_op_on_the_emulated_gpu() {
    let case = |ty| (format!("ops on {ty}"), generate::every_op(ty, Functions::Portable), gpu(Fusion::Auto));
    emulator::run("forward", || check(ELEMENTS.into_iter().map(case)));
}
