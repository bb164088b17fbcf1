//! The seeded slice of `stencil-fuzz`.

use std::process::Command;

use crate::command::Folder;
use crate::emulator;

fn assert_no_faults(launcher: Command, arguments: &str) {
    let report = Folder::new().tool_under(launcher, "stencil-fuzz", arguments).passed();
    assert!(report.contains(" 0 faults"), "{report}");
}

#[test]
fn generated_programs_on_the_cpu() {
    assert_no_faults(Command::new("env"), "cpu --seeds 0..1000 --jobs 2");
    assert_no_faults(Command::new("env"), "cpu --seeds 202179..202180");
}

#[test]
fn generated_programs_on_the_emulated_gpu() {
    for (order, seeds) in [("forward", "14..100"), ("reverse", "100..200")] {
        let Some(mut launcher) = emulator::launcher() else { return };
        launcher.env("PTX_EMU_ORDER", order);
        assert_no_faults(launcher, &format!("gpu --seeds {seeds}"));
    }
}

#[test]
fn damaged_files() {
    assert_no_faults(Command::new("env"), "mlir gtir bundle capture cache schedule grid fields --seeds 0..150");
}
