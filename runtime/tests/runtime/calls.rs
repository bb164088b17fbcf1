//! Tests of calls on the CPU: their results, reports, refusals and workspaces.

use crate::message;
use crate::programs::*;
use std::cell::Cell;
use stencil_runtime::{Axis, DType, Device, Error, Executable, FieldView, Memory, RunOptions, Table, symbols};

#[test]
fn a_program_runs_and_reports() {
    let (e2c, input) = chain(20_000);
    for threads in [1, 2, 5] {
        let (mut out, mut options) = (line(20_000, |_| -1.0), RunOptions::default());
        (options.threads, options.time_kernels) = (Some(threads), threads == 2);
        let report = gather_on_cpu().run(&gather_args(&e2c, input.view(), out.view_mut(), 20_000), &options).unwrap();
        assert_eq!(out.as_slice::<f64>().unwrap(), chain_result(20_000));
        assert_eq!(report.workspace_bytes, 160_000);
        assert_eq!(report.kernel_seconds.len(), if threads == 2 { 2 } else { 0 });
        assert!(report.kernel_seconds.iter().all(|&seconds| seconds > 0.0));
    }
}

/// Runs `gather` in place, on a reversed input that does not start at 0 and an output with gaps.
pub fn check_strided_and_aliased(gather: &Executable, options: &RunOptions) {
    let data = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0].map(Cell::new);
    let e2c = Table::from_rows(&[10, 11, 12, 13], 2).unwrap();
    let input = FieldView::from_cells(&data, &[Axis::new(10..14, -1)]).unwrap();
    let out = FieldView::from_cells(&data[2..], &[Axis::new(-1..2, -2)]).unwrap();
    gather.run(&gather_args(&e2c, input, out, 2), options).unwrap();
    assert_eq!(data.map(Cell::into_inner), [1.0, 2.0, 1.5, 8.0, 6.0, 32.0, 64.0]);
}

#[test]
fn fields_may_be_strided_and_aliased() {
    check_strided_and_aliased(&gather_on_cpu(), &RunOptions::default());
}

pub fn check_refusals(gather: &Executable, options: &RunOptions) {
    let refusal = |e2c: &[i32], cells, out_len, edges| {
        let (e2c, input, mut out) = (Table::from_rows(e2c, 2).unwrap(), line(cells, |_| 1.0), line(out_len, |_| -1.0));
        let error = message(gather.run(&gather_args(&e2c, input.view(), out.view_mut(), edges), options));
        assert!(out.as_slice::<f64>().unwrap().iter().all(|&value| value == -1.0));
        error
    };
    assert_eq!(
        refusal(&[0, 1, 1, 2], 3, 1, 2),
        "argument `out` is too small along Edge: the program needs 0..2, but it has 0..1"
    );
    assert_eq!(
        refusal(&[0, 1], 3, 1, 2),
        "argument `e2c` is too small along Edge: the program needs 0..2, but it has 0..1"
    );
    assert_eq!(
        refusal(&[0, 1, 1, 7, 99, 0], 3, 2, 2),
        "argument `input` is too small along Cell: the program needs 1..8, but it has 0..3 \
         (row 1, slot 1 of table `e2c` is 7)"
    );
    assert_eq!(refusal(&[0, 1], 3, 1, -1), "`edges` is negative");
}

#[test]
fn nothing_is_written_unless_every_check_passes() {
    check_refusals(&gather_on_cpu(), &RunOptions::default());
}

#[test]
fn a_dry_run_needs_no_memory_and_no_gpu() {
    let e2c = Table::from_rows(&[5, 9, 3, 6, 0, 50], 2).unwrap();
    let (input, mut out) = (line(0, |_| 0.0), line(0, |_| 0.0));
    for gather in [gather_on_cpu(), gather_on_gpu()] {
        let mut needed = |edges| gather.requirements(&gather_args(&e2c, input.view(), out.view_mut(), edges));
        assert_eq!(format!("{:?}", needed(2).unwrap()), "[[0..2, 0..0], [3..10], [0..2], [], []]");
        assert_eq!(format!("{:?}", needed(0).unwrap()), "[[0..0, 0..0], [0..0], [0..0], [], []]");
        assert_eq!(message(needed(-1)), "`edges` is negative");
    }
}

#[test]
fn workspaces_are_aligned_or_refused() {
    let run = |bytes: i64| of_integers(1, only_begin, None).run(&[bytes.into()], &RunOptions::default());
    for bytes in [0, 1, 100_000, 5 << 20] {
        assert_eq!(run(bytes).unwrap().workspace_bytes as i64, bytes);
        assert!(WORKSPACE.get() != 0 && WORKSPACE.get().is_multiple_of(256));
    }
    assert_eq!(run(i64::MAX), Err(Error::OutOfMemory { bytes: i64::MAX as usize }));
    assert_eq!(message(run(-8)), "the temporaries of `p` are too large: their size overflows to -8 bytes");
    assert_eq!(WORKSPACE.get(), 0);
}

#[test]
fn memory_on_the_wrong_side_is_refused_by_name() {
    let ((e2c, input), mut out, options) = (chain(1), line(1, |_| 0.0), RunOptions::default());
    // SAFETY: the view has no positions.
    let device =
        unsafe { FieldView::from_raw_parts(256 as _, DType::F64, &[Axis::new(0..0, 1)], Memory::Device, true) };
    assert_eq!(
        message(gather_on_cpu().run(&gather_args(&e2c, input.view(), device, 0), &options)),
        "argument `out` is in device memory, but the program runs on the CPU"
    );
    assert_eq!(
        message(gather_on_gpu().run(&gather_args(&e2c, input.view(), out.view_mut(), 1), &options)),
        "argument `input` is in host memory, but the program runs on the GPU"
    );
}

#[test]
fn a_missing_driver_is_a_plain_error() {
    let result = of_integers(1, only_begin, Some(PTX)).run(&[0i64.into()], &RunOptions::default());
    assert_eq!(result.is_ok(), Device::current().is_ok());
    assert!(matches!(result, Ok(_) | Err(Error::NoGpu(_))));
}

#[test]
fn the_jit_can_find_every_function() {
    let names: Vec<_> = symbols().iter().map(|(name, _)| name.strip_prefix("stencil_rt_").unwrap()).collect();
    let expected = "require check table_range order halo lines outgrows_cache threads block_size block_jump \
        multiprocessors shared_bytes begin next_turn interrupt_flag is_interrupted fetch read_outside \
        fail_after_stores share exchange wait parallel launch launch_shared";
    assert_eq!(names.join(" "), expected);
}

#[test]
fn any_number_of_arguments_arrives() {
    /// A host function whose first argument is the index of its last one, which gives the size of the workspace to ask
    /// for.
    unsafe extern "C" fn entry(args: *const u64, launch: *mut stencil_runtime::Launch) {
        // SAFETY: the test below passes that many integers.
        unsafe { only_begin(args.add(*args as usize), launch) };
    }
    for count in [2, 512, 513, 2000] {
        let args: Vec<_> = [count - 1].into_iter().chain(1..count).map(|number| (number as i64).into()).collect();
        let report = of_integers(count, entry, None).run(&args, &RunOptions::default()).unwrap();
        assert_eq!(report.workspace_bytes, count - 1);
    }
}
