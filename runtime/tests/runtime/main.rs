//! Tests of the runtime, which drive it with hand-written host functions and PTX.

mod affinity;
mod blocks;
mod calls;
mod fields;
mod gpu;
mod gpu_drivers;
mod gpu_graphs;
mod gpu_process;
mod programs;
mod tables;
mod threads;
mod variants;

fn message<T: std::fmt::Debug>(result: stencil_runtime::Result<T>) -> String {
    result.unwrap_err().to_string()
}
