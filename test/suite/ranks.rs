//! Tests of `stencil-run`, and of libraries for C and Fortran, on several ranks under a real `mpirun`.

#[path = "../../examples/rust/models/programs/mod.rs"]
mod models;

use std::fs;
use std::process::Command;

use stencil_test_needs::test_needing;

use crate::command::{Folder, Outcome, TOOLS};
use crate::emulator;
use crate::fuzz::assert_no_faults;

const LIBRARY: &str = "libstencil_mpi.so";

/// Returns a folder with the programs and the grid that these tests run.
fn folder() -> Folder {
    assert!(TOOLS.join(LIBRARY).exists(), "this test needs {LIBRARY}, which `./x mpi` builds");
    let folder = Folder::new();
    folder.copy("examples/conjugate_gradients.mlir", "cg.mlir");
    folder.copy("examples/horizontal_diffusion.mlir", "hdiff.mlir");
    folder.copy("test/data/ranks.mlir", "smooth.mlir");
    folder.copy("test/data/blocks.mlir", "drift.mlir");
    folder.copy("test/data/grids/regional_R2B4.nc", "regional.nc");
    for program in models::all().unwrap() {
        folder.write(&format!("{}.mlir", program.signature().name), program.to_mlir(true).unwrap());
    }
    // Each time step of `w` starts from the previous step's result, and each step of `vn` from vertex winds that are
    // interpolated from the previous result.
    let copy = "%fed = stencil.load %w : <@Cell x @K, f64>
        stencil.store %fed into %w_old
            [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] : <@Cell x @K, f64>";
    in_a_time_loop(&folder, "w", "", copy);
    let table = "!neighbor.table<@Vertex x @V2E -> @Edge, 6, skip>";
    let interpolate = format!(
        "%now = stencil.load %vn : <@Edge x @K, f64>
        %first, %vertices = stencil.bounds %u_vert[@Vertex] : !stencil.field<@Vertex x @K, f64>
        %fed = stencil.apply (%p: @Vertex, %k: @K) -> f64 {{
          %total = neighbor.reduce (%s, %n) in %V2E[%p] : {table} init(%part = %two) -> f64 {{
            %speed = stencil.access %now[%n, %k] : <@Edge x @K, f64>
            %more = arith.addf %part, %speed : f64
            neighbor.yield %more : f64
          }}
          stencil.yield %total : f64
        }}
        stencil.store %fed into %u_vert
            [@Vertex = %first to %vertices, @K = %vertical_start to %vertical_end] : <@Vertex x @K, f64>"
    );
    in_a_time_loop(&folder, "vn", &format!("%V2E: {table}, "), &interpolate);
    folder
}

/// Writes `NAME_steps.mlir`, which wraps a diffusion example in a time loop. `feed` is code that prepares the next
/// step's input, and `params` are the extra parameters that it needs.
fn in_a_time_loop(folder: &Folder, name: &str, params: &str, feed: &str) {
    let text = fs::read_to_string(folder.file(&format!("{name}.mlir"))).unwrap();
    let (head, body) = text.trim_end().strip_suffix('}').unwrap().split_once(") {\n").unwrap();
    let looped = format!(
        "stencil.dim @V2E local\n{head}, {params}%steps: index {{default = 3}}) {{
           %end = stencil.loop %steps times on [] init(%unused = %steps) -> (index) {{
             {body} {feed} stencil.yield %unused : index }} }}"
    );
    folder.write(&format!("{name}_steps.mlir"), looped);
}

fn mpirun(ranks: usize) -> Command {
    let mut launcher = Command::new("mpirun");
    launcher
        .envs(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMP_NUM_THREADS"].map(|name| (name, "1")));
    // The ranks communicate through shared memory alone. They may outnumber the cores, so a waiting rank yields its
    // core.
    launcher.envs([
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ]);
    launcher.env("STENCIL_MPI_LIBRARY", TOOLS.join(LIBRARY)).args(["--timeout", "600", "-n", &ranks.to_string()]);
    launcher
}

fn emulated(ranks: usize) -> Command {
    let mut launcher = mpirun(ranks);
    launcher.arg(emulator::launcher().get_program());
    launcher
}

fn run(folder: &Folder, ranks: usize, arguments: &str) -> Outcome {
    folder.run_under(mpirun(ranks), arguments)
}

fn assert_verified(folder: &Folder, launcher: Command, ranks: usize, arguments: &str) {
    let report = folder.run_under(launcher, &format!("{arguments} --levels 7 --verify --json")).json();
    let count = report["ranks"]["count"].as_u64().unwrap_or(1);
    assert_eq!((&report["passed"], count), (&true.into(), ranks as u64), "{arguments} on {ranks}");
}

fn assert_all_verified(cases: &[(&str, &[usize])]) {
    let folder = folder();
    for (arguments, counts) in cases {
        counts.iter().for_each(|&ranks| assert_verified(&folder, mpirun(ranks), ranks, arguments));
    }
}

/// Between them, the cases cover each number of ranks and each kind of grid.
#[test_needing(mpi)]
fn meshes_give_the_interpreters_bits() {
    assert_all_verified(&[
        ("vn_steps.mlir --grid R2B2", &[1, 4]),
        ("vn_steps.mlir --grid regional.nc", &[3, 7]),
        ("vn_steps.mlir --grid torus9x8", &[2]),
        ("w_steps.mlir --grid R2B2", &[2, 7]),
        ("w_steps.mlir --grid regional.nc --pass-options halo=1", &[4]),
        ("w_steps.mlir --grid torus9x8", &[1, 3]),
        ("cg.mlir --grid R2B2", &[2, 7]),
        ("cg.mlir --grid regional.nc", &[1, 3]),
        ("cg.mlir --grid torus9x8", &[4]),
        ("smooth.mlir --grid regional.nc", &[3]),
        ("smooth.mlir --grid R2B1 --layout horizontal --static", &[4]),
        ("smooth.mlir --grid torus4x3", &[7]),
    ]);
}

#[test_needing(mpi)]
fn blocks_give_the_interpreters_bits() {
    assert_all_verified(&[
        // On 7 ranks a block is narrower than its halo.
        ("advection_diffusion.mlir --size I=15 --size J=11", &[1, 2, 3, 4, 7]),
        ("advection_diffusion.mlir --layout horizontal --static", &[4]),
        ("hdiff.mlir --layout horizontal", &[4]),
        ("drift.mlir --size I=9 --size J=8", &[2, 6]),
        ("statistics.mlir --size I=9 --size J=8", &[4]),
    ]);
}

#[test_needing(mpi, emulator)]
fn ranks_on_emulated_gpus() {
    let folder = folder();
    let cases = [
        "vn_steps.mlir --grid regional.nc",
        "w_steps.mlir --grid R2B1 --layout k",
        "cg.mlir --grid torus9x8 --set most=5",
        "advection_diffusion.mlir --size I=9 --size J=8 --set steps=2",
        "drift.mlir --size I=8 --size J=9 --time --repeat 1",
    ];
    for arguments in cases {
        assert_verified(&folder, emulated(2), 2, &format!("{arguments} --target gpu"));
    }
}

/// The pass option `unshared=N`, which leaves out the Nth halo exchange, exists only in development builds.
#[cfg(debug_assertions)]
#[test_needing(mpi)]
fn every_halo_that_is_exchanged_is_needed() {
    let folder = folder();
    let cases = [
        ("smooth.mlir --grid R2B1", 2, 3),
        ("w_steps.mlir --grid R2B1", 2, 2),
        ("vn_steps.mlir --grid R2B1", 2, 3),
        ("cg.mlir --grid R2B1 --set most=3", 2, 1),
        ("drift.mlir --size I=8 --size J=9", 2, 3),
        ("advection_diffusion.mlir --size I=9 --size J=8 --set steps=1", 2, 6),
    ];
    for (arguments, ranks, halos) in cases {
        let line = format!("{arguments} --levels 2 --verify");
        let outcome = run(&folder, ranks, &format!("{line} --explain"));
        assert_eq!(outcome.stderr.matches("brings the halo of").count(), halos, "{}", outcome.stderr);
        let choices = Vec::from_iter(outcome.stderr.lines().filter(|line| line.contains("remark: materialized")));
        assert_eq!(std::collections::HashSet::<&&str>::from_iter(&choices).len(), choices.len(), "{choices:?}");
        outcome.passed();
        for number in 1..=halos {
            let outcome = run(&folder, ranks, &format!("{line} --pass-options unshared={number} --json"));
            // Without its exchange, a reduction's result does not even exist in the halo, so the call is refused.
            let is_refused = outcome.stderr.contains("is read outside its range");
            assert!(is_refused || outcome.json()["passed"] == false, "{arguments} without halo {number}");
        }
    }
}

#[test_needing(mpi)]
fn ranks_write_the_file_of_one_process_and_explain_their_exchanges() {
    let folder = folder();
    let outcomes = ["smooth.mlir --grid R2B1", "drift.mlir"].map(|arguments| {
        let line = format!("{arguments} --levels 3 --json --output");
        folder.run(&format!("{line} one.npz")).passed();
        let outcome = run(&folder, 2, &format!("{line} two.npz --explain"));
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        assert_eq!(fs::read(folder.file("one.npz")).unwrap(), fs::read(folder.file("two.npz")).unwrap());
        outcome
    });
    // The five exchanges are of the weights, of the loop-carried temp in each of three iterations, and of the result.
    let ranks = &outcomes[0].json()["ranks"];
    assert_eq!([&ranks["depth"], &ranks["exchanges"], &ranks["messages"]], [2, 5, 10]);
    let remarks = [
        "smooth.mlir:35:14: remark: exchange 0 brings the halo of `weight`",
        "halo of `q` for this read, 2 before and 0 after along I, 0 before and 1 after along J",
    ];
    outcomes
        .iter()
        .zip(remarks)
        .for_each(|(outcome, remark)| assert!(outcome.stderr.contains(remark), "{}", outcome.stderr));
}

#[test_needing(mpi)]
fn an_error_ends_all_ranks() {
    let folder = folder();
    run(&folder, 2, "transport.mlir").refused("is split, and an absolute position along it is not supported");
    run(&folder, 2, "w.mlir --grid R2B0 --set horizontal_end=81").refused("is too small along Cell");
    run(&folder, 3, "hdiff.mlir --size I=2 --size J=2").refused("a grid of [2, 2] points cannot be cut into 3 blocks");
    // Each rank runs its own command, and only the second one's is wrong.
    for (second, reason) in
        [("absent.mlir", "rank 1: error: absent.mlir"), ("w.mlir --grid R2B0 --set nrdmax=4", "the ranks differ")]
    {
        let mut launcher = mpirun(1);
        launcher.arg(TOOLS.join("stencil-run")).args(["w.mlir", "--grid", "R2B0", ":", "-n", "1"]);
        folder.run_under(launcher, second).refused(reason);
    }
}

#[test_needing(mpi)]
fn a_check_of_a_reduction_holds_or_fails_on_all_ranks() {
    let folder = folder();
    folder.copy("test/data/late_check.mlir", "double.mlir");
    for ranks in [1, 3] {
        assert_verified(&folder, mpirun(ranks), ranks, "double.mlir --grid R2B1 --set limit=100");
        run(&folder, ranks, "double.mlir --grid R2B1 --set limit=-100").refused("`q` exceeds the limit");
    }
    folder.run("double.mlir --grid R2B1 --set limit=100 --check=finite").passed();
    folder.run("double.mlir --grid R2B1 --set limit=-100 --check=finite").refused("`q` exceeds the limit");
}

#[test_needing(mpi)]
fn tasks_that_have_only_pmix_are_ranks() {
    let folder = folder();
    // The second set of variables is what `srun --mpi=pmix` sets.
    for added in ["", "SLURM_NTASKS=2 SLURM_STEP_NUM_TASKS=2"] {
        let mut launcher = mpirun(2);
        launcher.args("env -u OMPI_COMM_WORLD_RANK -u OMPI_COMM_WORLD_SIZE".split(' ')).args(added.split_whitespace());
        assert_verified(&folder, launcher, 2, "smooth.mlir --grid R2B1");
    }
}

#[test]
fn tasks_that_mpi_does_not_join_write_nothing() {
    let folder = Folder::new();
    let run = |variables: &str| {
        let mut launcher = Command::new("env");
        launcher.args(variables.split(' '));
        folder.run_under(launcher, "w.mlir --grid R2B0 --levels 3 --output out.npz")
    };
    run("SLURM_STEP_NUM_TASKS=2").refused("SLURM_STEP_NUM_TASKS shows that this is one of 2 tasks");
    run("PALS_RANKID=1 STENCIL_MPI_LIBRARY=absent").refused("is one of 2 or more tasks, but several ranks need");
    assert!(!folder.file("out.npz").exists());
    run("SLURM_STEP_NUM_TASKS=2 STENCIL_MPI=0").passed();
    run("SLURM_NTASKS=2 SLURM_PROCID=0").passed();
    run("PALS_RANKID=0 STENCIL_MPI_LIBRARY=absent").passed();
}

#[test_needing(mpi)]
fn an_error_that_mpi_returns_ends_all_ranks() {
    let folder = folder();
    folder.copy("test/data/libraries/failing_mpi.c", "failing.c");
    folder.execute(Command::new("mpicc").args("-shared -fPIC failing.c -o failing.so".split(' '))).passed();
    for (spoiled, reason) in [
        ("send", "MPI_Isend failed: MPI_ERR_RANK"),
        ("long", "MPI_Wait failed: MPI_ERR_TRUNCATE"),
        ("short", "bytes instead of"),
        ("reduce", "MPI_Allreduce failed: MPI_ERR_COUNT"),
    ] {
        let mut launcher = mpirun(2);
        launcher.args(["env", "LD_PRELOAD=./failing.so", &format!("SPOILED={spoiled}")]);
        folder.run_under(launcher, "smooth.mlir --grid R2B1 --levels 3 --output out.npz").refused(reason);
        assert!(!folder.file("out.npz").exists());
    }
}

#[test_needing(mpi)]
fn generated_programs_on_decompositions_from_rust() {
    assert_no_faults(mpirun(2), "ranks --seeds 0..30");
    assert_no_faults(mpirun(4), "ranks --seeds 30..38");
}

#[test_needing(mpi, emulator)]
fn generated_programs_on_emulated_gpus() {
    assert_no_faults(emulated(2), "gpu-ranks --seeds 38..48");
}

#[test_needing(mpi, gfortran)]
fn decompositions_from_c_and_fortran() {
    let folder = folder();
    folder.compile("cg.mlir --output libcg.a --ranks").passed();
    folder.compile("cg.mlir --output libwhole_cg.a").passed();
    folder.compile("hdiff.mlir --output libhdiff.a --ranks").passed();
    folder.compile("hdiff.mlir --output libwhole_hdiff.a").passed();
    let libraries = "libcg.a libwhole_cg.a libhdiff.a libwhole_hdiff.a -lm -ldl -lpthread";
    let modules = "stencil_mlir.f90 cg.f90 whole_cg.f90 hdiff.f90 whole_hdiff.f90";
    for (source, compiler) in [
        ("ranks.c", "mpicc -std=c99 -Wall -Werror".to_owned()),
        ("ranks.f90", format!("mpifort -fcheck=all {modules}")),
    ] {
        folder.copy(&format!("test/data/libraries/{source}"), source);
        folder
            .execute(Command::new("env").args(format!("{compiler} {source} -o model {libraries}").split(' ')))
            .passed();
        assert_eq!(folder.execute(mpirun(3).arg("./model")).passed().matches("passed").count(), 3);
    }
}
