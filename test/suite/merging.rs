//! Plans of merged calls give what the separate calls give, and drop only the stores that nothing needs.

use std::cell::Cell;

use stencil_driver::internal::{Call, Event, Plan, Step, plan_merges};
use stencil_mlir::runtime::{Arg, Axis, FieldView, RunOptions};
use stencil_mlir::{Check, Options, Program, Result, Target};
use stencil_test_needs::test_needing;

use crate::emulator;
use crate::random_steps::{Memory, RandomStep, Value};
use crate::support::program;

fn plan(events: &[Event], values: &[Arg], is_scratch: &[bool], options: &Options) -> Result<Plan> {
    let names = Vec::from_iter((0..values.len()).map(|number| format!("v{number}")));
    let is_fixed = Vec::from_iter(values.iter().map(|arg| matches!(arg, Arg::Scalar(one) if one.to_i64().is_some())));
    plan_merges(&Step { events, values, names: &names, is_fixed: &is_fixed, is_scratch, options })
}

fn plan_of(step: &RandomStep, options: &Options) -> Plan {
    let is_scratch = |value: &Value| matches!(*value, Value::Field { array, .. } if step.scratch[array]);
    let (memory, is_scratch) = (Memory::new(0), Vec::from_iter(step.values.iter().map(is_scratch)));
    plan(&step.events, &memory.args(&step.values, 0.0), &is_scratch, options).unwrap()
}

/// Runs a step twice on other memory than it was planned for, and returns all that the user could see.
fn observe(step: &RandomStep, plan: &Plan, run_merged: impl Fn(usize, &[Arg]) -> Result<()>) -> Vec<Vec<u64>> {
    let (memory, mut seen) = (Memory::new(1), Vec::new());
    for factor in [0.5, -0.25] {
        let values = memory.args(&step.values, factor);
        for (number, event) in step.events.iter().enumerate() {
            match (plan.merged.iter().position(|merged| merged.events.contains(&number)), event) {
                (Some(merged), _) if plan.merged[merged].events.start == number => {
                    run_merged(merged, &plan.args(&plan.merged[merged].call, &values).unwrap()).unwrap();
                }
                (Some(_), _) => {}
                (None, Event::Call(call)) => call.program.interpret(&plan.args(call, &values).unwrap()).unwrap(),
                (None, Event::Host { touched }) => {
                    let Value::Field { array, .. } = step.values[touched[0]] else { panic!("the host takes a field") };
                    seen.push(memory.bits(array));
                    memory.arrays[array].iter().step_by(7).for_each(|cell| cell.set(factor));
                }
            }
        }
        seen.extend((0..step.scratch.len()).filter(|&array| !step.scratch[array]).map(|array| memory.bits(array)));
    }
    seen
}

/// The variable `MERGING_SEEDS` multiplies the number of seeds, for a longer search.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("MERGING_SEEDS").map_or(1, |factor| factor.parse().unwrap())
}

#[test]
fn random_steps_keep_their_bits() {
    let (mut remarks, mut views) = (String::new(), 0);
    for seed in seeds(150) {
        let step = RandomStep::new(seed);
        let plan = plan_of(&step, &Options::default());
        let merged = observe(&step, &plan, |number, args| plan.merged[number].call.program.interpret(args));
        assert!(merged == observe(&step, &Plan::default(), |_, _| Ok(())), "seed {seed}: {:#?}", plan.remarks);
        assert!(!plan.remarks.concat().contains("refuses"), "seed {seed}: {:#?}", plan.remarks);
        (remarks, views) = (remarks + &plan.remarks.concat(), views + plan.views.len());
    }
    for case in [": merged, without storing", "the few points", "previous step", "overlaps another view", "not merged"]
    {
        assert!(remarks.matches(case).count() >= 5, "too few seeds have `{case}`");
    }
    assert!(views > 20);
}

fn compare_compiled(target: Target, count: u64) {
    let (options, mut run_options) = (Options::for_target(target), RunOptions::default());
    run_options.staged = target == Target::Gpu;
    for seed in seeds(count) {
        let step = RandomStep::new(seed);
        let plan = plan_of(&step, &options);
        let compiled = Vec::from_iter(plan.merged.iter().map(|one| one.call.program.compile(&options)));
        let merged = observe(&step, &plan, |number, args| compiled[number].call(args, &run_options).map(drop));
        assert!(merged == observe(&step, &Plan::default(), |_, _| Ok(())), "seed {seed}: {:#?}", plan.remarks);
    }
}

#[test]
fn random_steps_keep_their_bits_when_compiled() {
    compare_compiled(Target::Cpu, 40);
}

#[test_needing(gpu)]
fn random_steps_keep_their_bits_on_a_gpu() {
    emulator::run_unless_gpu(|| compare_compiled(Target::Gpu, 12));
}

const LEVELS: usize = 6;

/// Returns a program that stores `out[k] = x[k + by] + 1` over `levels`, or just 1 where `x[k]` is negative.
fn shifting(name: &str, by: i64, levels: [i64; 2]) -> Program {
    let [top, bottom] = levels;
    program(&format!(
        "stencil.program @{name}(%x: !stencil.field<@K, f64>, %out: !stencil.field<@K, f64>) {{
          %top = arith.constant {top} : index  %bottom = arith.constant {bottom} : index
          %zero = arith.constant 0.0 : f64  %one = arith.constant 1.0 : f64
          %old = stencil.load %x : <@K, f64>
          %new = stencil.apply (%k: @K) -> f64 {{
            %there = stencil.shift %k by {by} : <@K>
            %own = stencil.access %old[%k] : <@K, f64>  %other = stencil.access %old[%there] : <@K, f64>
            %is_negative = arith.cmpf olt, %own, %zero : f64
            %chosen = arith.select %is_negative, %zero, %other : f64
            %sum = arith.addf %chosen, %one : f64
            stencil.yield %sum : f64
          }}
          stencil.store %new into %out [@K = %top to %bottom] : <@K, f64>
        }}"
    ))
}

fn call(program: &Program, operands: [usize; 2]) -> Event {
    Event::Call(Call { program: program.clone(), operands: operands.into() })
}

fn columns(count: usize) -> Vec<[Cell<f64>; LEVELS]> {
    (0..count).map(|array| std::array::from_fn(|level| Cell::new((10 * array + level) as f64))).collect()
}

fn views(columns: &[[Cell<f64>; LEVELS]]) -> Vec<Arg<'_>> {
    columns
        .iter()
        .map(|cells| FieldView::from_cells(cells, &[Axis::new(0..LEVELS as i64, 1)]).unwrap().into())
        .collect()
}

fn run(plan: &Plan, number: usize, values: &[Arg]) -> Result<()> {
    let call = &plan.merged[number].call;
    call.program.compile(&Options::default()).call(&plan.args(call, values)?, &RunOptions::default()).map(drop)
}

#[test]
fn a_scratch_field_is_not_stored_and_its_unwritten_part_is_still_read() {
    let events = [call(&shifting("part", 0, [2, 6]), [0, 1]), call(&shifting("whole", 0, [0, 6]), [1, 2])];
    let arrays = columns(3);
    let values = views(&arrays);
    let plan = plan(&events, &values, &[false, true, false], &Options::default()).unwrap();
    assert!(plan.remarks[0].starts_with("calls 1 to 2 (`part` to `whole`): merged, without storing `v1`"), "{plan:?}");
    run(&plan, 0, &values).unwrap();
    assert_eq!(arrays[1], columns(3)[1]);
    assert_eq!(arrays[2].each_ref().map(Cell::get), [11.0, 12.0, 4.0, 5.0, 6.0, 7.0]);
}

#[test]
fn scratch_that_is_read_before_it_is_written_keeps_its_last_store() {
    let whole = shifting("whole", 0, [0, 6]);
    let (events, arrays) = ([call(&whole, [1, 2]), call(&whole, [2, 1]), call(&whole, [1, 0])], columns(3));
    let values = views(&arrays);
    let plan = plan(&events, &values, &[false, true, true], &Options::default()).unwrap();
    let carried = "`v1` is scratch, but call 1 (`whole`) may read what the previous step left in it";
    assert!(plan.remarks[0].contains("without storing `v2`;") && plan.remarks[1].starts_with(carried), "{plan:?}");
    (0..2).for_each(|_| run(&plan, 0, &values).unwrap());
    assert_eq!(arrays[0][0].get(), 15.0);
}

#[test]
fn a_read_beyond_the_column_is_still_guarded_and_still_an_error() {
    let (below, whole) = (shifting("below", 1, [0, 6]), shifting("whole", 0, [0, 6]));
    let (events, arrays) = ([call(&below, [0, 1]), call(&whole, [1, 2])], columns(3));
    let values = views(&arrays);
    let plan = plan(&events, &values, &[false, true, false], &Options::default()).unwrap();
    assert_eq!(plan.merged[0].events, 0..2);
    let refusal = run(&plan, 0, &values).unwrap_err().to_string();
    assert!(refusal.contains("test.mlir:7") && refusal.contains("0..6"), "{refusal}");
    assert_eq!(arrays[2], columns(3)[2]);
    arrays[0][5].set(-0.5);
    run(&plan, 0, &values).unwrap();
    assert_eq!(arrays[2].each_ref().map(Cell::get), [3.0, 4.0, 5.0, 6.0, 1.5, 2.0]);
}

#[test]
fn equal_runs_of_calls_share_one_program_wherever_their_arrays_lie() {
    let whole = shifting("whole", 0, [0, 6]);
    let host = Event::Host { touched: vec![2] };
    let events = [call(&whole, [0, 1]), call(&whole, [1, 2]), host, call(&whole, [2, 1]), call(&whole, [1, 0])];
    let texts = [columns(3), columns(3)].map(|arrays| {
        let plan = plan(&events, &views(&arrays), &[false, true, false], &Options::default()).unwrap();
        let [first, second] = &plan.merged[..] else { panic!("{plan:?}") };
        assert_eq!([&first.events, &second.events], [&(0..2), &(3..5)]);
        assert!(std::ptr::eq(first.call.program.signature(), second.call.program.signature()));
        first.call.program.to_mlir(true).unwrap()
    });
    assert_eq!(texts[0], texts[1]);
}

#[test]
fn calls_stay_apart_for_a_schedule_for_clashing_dimensions_and_for_checked_mode() {
    let (whole, arrays, scratch) = (shifting("whole", 0, [0, 6]), columns(3), [false, true, false]);
    let edited = |from, to| Program::parse(whole.to_mlir(false).unwrap().replacen(from, to, 1), "edited.mlir").unwrap();
    let remarks = |second: &Program, options: &Options| {
        let plan = plan(&[call(&whole, [0, 1]), call(second, [1, 2])], &views(&arrays), &scratch, options).unwrap();
        assert!(plan.merged.is_empty(), "{plan:?}");
        plan.remarks
    };
    let (scheduled, mut options) = (edited(") {", r#") attributes {schedule = "tile=8"} {"#), Options::default());
    assert_eq!(remarks(&scheduled, &options), ["`whole` is not merged, as it has a schedule of its own"]);
    remarks(&edited("@K vertical", "@K horizontal"), &options);
    options.check = Check::Reads;
    assert_eq!(remarks(&whole, &options), ["no calls are merged, so that checked mode sees every store"]);
}

#[test]
fn a_step_whose_lists_disagree_is_refused() {
    let (whole, arrays) = (shifting("whole", 0, [0, 6]), columns(2));
    let refusal = |operands, scratch: &[bool]| {
        plan(&[call(&whole, operands)], &views(&arrays), scratch, &Options::default()).unwrap_err().to_string()
    };
    assert!(refusal([0, 2], &[false; 2]).contains("a value that it does not have"));
    assert!(refusal([0, 1], &[false]).contains("a name and two flags"));
}
