//! `stencil-run` under a real `mpirun`.

use std::process::Command;

use crate::command::{Folder, Outcome, TOOLS};
use crate::emulator;

fn folder() -> Option<Folder> {
    if !TOOLS.join("libstencil_mpi.so").exists() {
        emulator::skip("there is no libstencil_mpi.so, which `./x mpi` builds");
        return None;
    }
    let folder = Folder::new();
    folder.copy("examples/conjugate_gradients.mlir", "cg.mlir");
    folder.copy("examples/horizontal_diffusion.mlir", "box.mlir");
    folder.copy("test/data/ranks.mlir", "smooth.mlir");
    folder.copy("test/data/grids/regional_R2B4.nc", "regional.nc");
    Some(folder)
}

fn mpirun(ranks: usize) -> Command {
    let mut launcher = Command::new("mpirun");
    launcher
        .envs(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMP_NUM_THREADS"].map(|name| (name, "1")));
    // Shared memory alone, on however few cores.
    launcher.envs([
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_pml", "ob1"),
    ]);
    launcher.args(["-n", &ranks.to_string()]);
    launcher
}

fn run(folder: &Folder, ranks: usize, arguments: &str) -> Outcome {
    folder.run_under(mpirun(ranks), arguments)
}

#[test]
fn any_number_of_ranks_gives_the_interpreters_bits() {
    let Some(folder) = folder() else { return };
    let cases = [
        ("smooth.mlir --grid regional.nc", &[2, 3, 7][..]),
        ("smooth.mlir --grid R2B1 --layout horizontal --static", &[4]),
        ("smooth.mlir --grid torus4x3", &[7]),
        ("cg.mlir --grid R2B2", &[2, 7]),
        ("cg.mlir --grid regional.nc", &[3]),
        ("cg.mlir --grid torus9x8", &[4]),
        ("vn.mlir --grid regional.nc", &[3]),
        ("w.mlir --grid regional.nc", &[4]),
        ("w.mlir --grid R2B2", &[2]),
    ];
    for (arguments, counts) in cases {
        for &ranks in counts {
            let report = run(&folder, ranks, &format!("{arguments} --levels 7 --verify --json")).json();
            assert_eq!((&report["passed"], &report["ranks"]["count"]), (&true.into(), &ranks.into()), "{arguments}");
        }
    }
}

#[test]
fn ranks_write_the_file_of_one_process_and_explain_their_exchanges() {
    let Some(folder) = folder() else { return };
    let line = "smooth.mlir --grid R2B1 --levels 3 --json --output";
    folder.run(&format!("{line} one.npz")).passed();
    let outcome = run(&folder, 2, &format!("{line} two.npz --explain"));
    assert_eq!(std::fs::read(folder.file("one.npz")).unwrap(), std::fs::read(folder.file("two.npz")).unwrap());
    // The weights once, the carried temp in each of three turns, and the result.
    let ranks = &outcome.json()["ranks"];
    assert_eq!([&ranks["depth"], &ranks["exchanges"], &ranks["messages"]], [2, 5, 10]);
    assert!(
        outcome.stderr.contains("smooth.mlir:35:14: remark: exchange 0 brings the halo of `weight`"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn an_error_ends_all_ranks() {
    let Some(folder) = folder() else { return };
    run(&folder, 2, "box.mlir").refused("box.mlir:17:10: error: on several ranks, I is split");
    run(&folder, 2, "w.mlir --grid R2B0 --set horizontal_end=81").refused("is too small along Cell");
    // Each rank runs its own command, and only the second one's is wrong.
    let tool = TOOLS.join("stencil-run");
    let mut launcher = mpirun(1);
    launcher.arg(&tool).args(["w.mlir", "--grid", "R2B0", ":", "-n", "1"]);
    folder.run_under(launcher, "absent.mlir").refused("rank 1: error: absent.mlir");
}
