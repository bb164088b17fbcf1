//! `ptx-emu`, which runs PTX on the CPU. Tests that need it are skipped unless it lies beside the checkout.

use std::io::{self, Write};
use std::process::Command;
use std::{env, thread};

use crate::support::path;

const INSIDE: &str = "STENCIL_TEST_UNDER_EMULATOR";

fn test_name() -> String {
    thread::current().name().unwrap().to_owned()
}

/// Says so on the real standard error, as the test harness hides `eprintln!`.
pub fn skip(reason: &str) {
    io::stderr().write_all(format!("skipped {}: {reason}\n", test_name()).as_bytes()).unwrap();
}

/// A command that runs its arguments under the emulator.
pub fn launcher() -> Option<Command> {
    let emulator = path("../shared/ptx-emu/ptx-emu");
    if !emulator.exists() {
        skip("there is no ptx-emu");
        return None;
    }
    Some(Command::new(emulator))
}

/// Runs `test` on the GPU, or under the emulator if there is none.
pub fn run_unless_gpu(test: impl FnOnce()) {
    if stencil_mlir::runtime::Device::current().is_ok() { test() } else { run("forward", test) }
}

/// Runs the current test again under the emulator, with threads in `order`, and `test` in it.
pub fn run(order: &str, test: impl FnOnce()) {
    if let Some(mut launcher) = launcher() {
        run_alone(launcher.env("PTX_EMU_ORDER", order), test);
    }
}

/// Runs the current test again as the arguments of `launcher`, and `test` in it.
pub fn run_alone(launcher: &mut Command, test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    launcher.arg(env::current_exe().unwrap()).args(["--exact", &test_name()]);
    let output = launcher.env(INSIDE, "1").output().unwrap();
    let log = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && log.contains(" 1 passed"), "{log}");
}
