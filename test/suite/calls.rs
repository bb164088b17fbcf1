//! Programs that call others: what they mean, which program of a file is chosen, and what the tools make of them.

use std::fmt::Write;

use stencil_driver::internal::Plan;
use stencil_mlir::runtime::{Field, ParamKind, RunOptions};
use stencil_mlir::{Check, Options, Program};

use crate::command::Folder;
use crate::random_steps::{DIMS, Memory, RandomStep};

/// Returns the calls of a step as one program, which has a parameter for each value.
fn as_one_program(step: &RandomStep) -> Program {
    let params = Vec::from_iter((0..).zip(&step.values).map(|(number, value)| format!("%a{number}: {}", value.ty())));
    let mut text = format!("{DIMS}\n{}\nstencil.program @step({}) {{\n", step.texts.concat(), params.join(", "));
    for (number, call) in step.calls().enumerate() {
        let names = Vec::from_iter(call.operands.iter().map(|operand| format!("%a{operand}")));
        let types = Vec::from_iter(call.operands.iter().map(|&operand| step.values[operand].ty()));
        writeln!(text, "stencil.call @p{number}({}) : ({})", names.join(", "), types.join(", ")).unwrap();
    }
    Program::parse(text + "}", "step.mlir").unwrap()
}

#[test]
fn a_program_of_calls_gives_the_bits_of_those_calls() {
    for seed in 0..12 {
        let step = RandomStep::new(seed);
        let (whole, [separate, interpreted, compiled]) = (as_one_program(&step), [seed; 3].map(Memory::new));
        for call in step.calls() {
            call.program.interpret(&Plan::default().args(call, &separate.args(&step.values, 0.5)).unwrap()).unwrap();
        }
        whole.interpret(&interpreted.args(&step.values, 0.5)).unwrap();
        whole.compile(&Options::default()).call(&compiled.args(&step.values, 0.5), &RunOptions::default()).unwrap();
        assert!(interpreted.arrays == separate.arrays && compiled.arrays == separate.arrays, "seed {seed}");
    }
}

const SMOOTH: &str = r#"stencil.dim @Cell horizontal  stencil.dim @K vertical
!f = !stencil.field<@Cell x @K, f64>
stencil.program @smooth(%q: !f, %flux: !f, %turns: index {default = 3}) {
  stencil.loop %turns times {
    stencil.call @halve(%q, %flux) : (!f, !f)
    stencil.call @halve(%flux, %q) : (!f, !f)
    stencil.yield
  }
}
stencil.program @halve(%from: !f, %to: !f) {
  %first, %last = stencil.bounds %to[@Cell] : !f
  %top, %bottom = stencil.bounds %to[@K] : !f
  %half = arith.constant 0.5 : f64
  %old = stencil.load %from : !f
  %new = stencil.apply (%c: @Cell, %k: @K) -> f64 {
    %value = stencil.access %old[%c, %k] : <@Cell x @K, f64>
    %less = arith.mulf %half, %value : f64
    stencil.yield %less : f64
  }
  stencil.store %new into %to [@Cell = %first to %last, @K = %top to %bottom] : !f
}
"#;

fn filled(value: f64) -> Field {
    Field::from_fn(&[0..3, 0..2], &[0, 1], |_| value).unwrap()
}

#[test]
fn the_program_that_no_other_calls_is_chosen_and_has_its_callees_effects() {
    let program = Program::parse(SMOOTH, "smooth.mlir").unwrap();
    assert_eq!(program.signature().name, "smooth");
    assert!(matches!(program.signature().params[1].kind, ParamKind::Field { read: true, written: true, .. }));
    assert_eq!(Program::parse_named(SMOOTH, "smooth.mlir", "halve").unwrap().signature().params.len(), 2);
    let two = Program::parse(format!("{SMOOTH} stencil.program @other() {{}}"), "two.mlir").unwrap_err();
    assert!(two.to_string().contains("name one of: smooth, halve, other"), "{two}");

    let (mut q, mut flux) = (filled(64.0), filled(0.0));
    program.interpret(&[q.view_mut().into(), flux.view_mut().into(), 3i64.into()]).unwrap();
    assert_eq!([q.as_slice::<f64>().unwrap(), flux.as_slice().unwrap()], [[1.0; 6], [2.0; 6]]);
}

#[test]
fn checked_mode_names_the_line_in_the_callee_and_the_call() {
    let (mut options, mut q, mut flux) = (Options::default(), filled(f64::NAN), filled(0.0));
    options.check = Check::Finite;
    let compiled = Program::parse(SMOOTH, "smooth.mlir").unwrap().compile(&options);
    let args = [q.view_mut().into(), flux.view_mut().into(), 1i64.into()];
    let fault = compiled.call(&args, &RunOptions::default()).unwrap_err().to_string();
    assert!(fault.contains("smooth.mlir:16:") && fault.contains("smooth.mlir:5:5: note: called from here"), "{fault}");
}

#[test]
fn a_rule_that_is_broken_across_a_call_is_refused() {
    let text = "stencil.dim @K vertical
        stencil.program @copy(%f: !stencil.field<@K, i64>, %count: i64) {
          %c0 = arith.constant 0 : index  %stop = arith.index_cast %count : i64 to index
          %old = stencil.load %f : <@K, i64>
          stencil.store %old into %f [@K = %c0 to %stop] : <@K, i64>
        }
        stencil.program @outer(%f: !stencil.field<@K, i64>, %n: index) {
          %old = stencil.load %f : <@K, i64>
          %sum = stencil.reduce sum %old [@K = %n to %n] : <@K, i64> -> i64
          stencil.call @copy(%f, %sum) : (!stencil.field<@K, i64>, i64)
        }";
    let refusal = Program::parse(text, "late.mlir").unwrap_err().to_string();
    assert!(refusal.contains("late.mlir:5:") && refusal.contains("before any kernel runs"), "{refusal}");
}

#[test]
fn calls_are_limited_in_depth_and_in_size() {
    let chain = |depth: usize, calls: usize| {
        let link = |n| {
            format!(
                "stencil.program @p{n}(%x: i1) {{ {} }}\n",
                format!("stencil.call @p{}(%x) : (i1) ", n + 1).repeat(calls)
            )
        };
        Program::parse(
            format!("{}stencil.program @p{depth}(%x: i1) {{}}", String::from_iter((0..depth).map(link))),
            "chain.mlir",
        )
    };
    chain(64, 1).unwrap();
    assert!(chain(65, 1).unwrap_err().to_string().contains("nested at most 64 deep"));
    assert!(chain(60, 2).unwrap_err().to_string().contains("at most 500000 ops"));
}

#[test]
fn the_tools_take_a_file_with_calls() {
    let folder = Folder::new();
    folder.write("smooth.mlir", SMOOTH);
    folder.run("smooth.mlir --grid R2B0 --levels 3 --verify").passed();
    folder.compile("smooth.mlir -o smooth.ptx").passed();
    assert!(std::fs::read_to_string(folder.file("smooth.ptx")).unwrap().contains(".entry"));
}
