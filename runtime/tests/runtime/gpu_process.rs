//! Gives a GPU test a process of its own, since a fault spoils the context for everything after it.

use std::io::Write;
use std::{env, path::Path, process::Command, thread};

const INSIDE: &str = "STENCIL_GPU_TEST_PROCESS";

/// Runs the current test again, and `test` in it: on the GPU if there is one, or else under `ptx-emu`.
pub fn run(has_gpu: bool, test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let name = thread::current().name().unwrap().to_owned();
    let emulator = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/ptx-emu/ptx-emu");
    if !has_gpu && !emulator.exists() {
        // Not `eprintln!`, which the test harness would hide.
        return std::io::stderr().write_all(format!("skipped {name}: no GPU and no ptx-emu\n").as_bytes()).unwrap();
    }
    let mut command = Command::new(if has_gpu { Path::new("env") } else { &emulator });
    let output = command.arg(env::current_exe().unwrap()).args(["--exact", &name]).env(INSIDE, "1").output().unwrap();
    let log = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && log.contains(" 1 passed"), "{log}");
}
