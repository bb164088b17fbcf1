//! Checks that `stencil-run` refuses bad input with a message that names it, and touches no output file.

use std::fs;

use insta::assert_snapshot;
use stencil_mlir::runtime::mesh::Mesh;
use stencil_mlir::runtime::{DType, Field};
use stencil_test_needs::test_needing;

use crate::command::Folder;

/// Checks that `stencil-run` refuses `arguments` and leaves the folder as it was. Returns the error message.
#[track_caller]
fn refusal(folder: &Folder, arguments: &str) -> String {
    folder.write("old.npz", "old");
    let before = folder.names();
    let outcome = folder.run(&format!("{arguments} --output old.npz --emit-ptx new.ptx"));
    assert_eq!(outcome.status, Some(2), "{}", outcome.stderr);
    assert_eq!(outcome.stdout, "");
    assert_eq!(fs::read(folder.file("old.npz")).unwrap(), b"old");
    assert_eq!(folder.names(), before);
    outcome.stderr
}

/// Returns a transcript for a snapshot: each refused command, followed by its error message.
fn refusals(folder: &Folder, commands: &[&str]) -> String {
    commands.iter().map(|arguments| format!("$ stencil-run {arguments}\n{}\n", refusal(folder, arguments))).collect()
}

#[track_caller]
fn assert_refused(folder: &Folder, arguments: &str, message: &str) {
    let found = refusal(folder, arguments);
    assert!(found.contains(message), "`{message}` is not in: {found}");
}

/// Writes a copy of `w.mlir` as `name`, with `from` replaced by `to`.
fn write_edited(folder: &Folder, name: &str, from: &str, to: &str) {
    let text = fs::read_to_string(folder.file("w.mlir")).unwrap();
    assert!(text.contains(from));
    folder.write(name, text.replace(from, to));
}

fn zeros(dtype: DType, rows: i64, columns: i64) -> Field {
    Field::zeros(dtype, &[0..rows, 0..columns], &[0, 1]).unwrap()
}

#[test]
fn errors_in_a_program_show_their_place_and_line() {
    let folder = Folder::new();
    let program = |body| {
        format!(
            "stencil.dim @Cell horizontal\nstencil.dim @K vertical\n\
             stencil.program @p(%f: !stencil.field<@Cell, f64>, %n: index) {{\n  \
             %in = stencil.load %f : <@Cell, f64>\n  %t = stencil.apply (%c: @Cell, %k: @K) -> f64 {{\n    \
             {body}\n    stencil.yield %x : f64\n  }}\n}}\n"
        )
    };
    folder.write("syntax.mlir", program("%x = arith.addf %n %n : f64"));
    folder.write("position.mlir", program("%x = stencil.access %in[%k] : <@Cell, f64>"));
    folder.write("misplaced.mlir", program("%x = arith.constant 1.0 : f64  %y = stencil.load %f : <@Cell, f64>"));
    assert_snapshot!(refusals(&folder, &["syntax.mlir", "position.mlir", "misplaced.mlir"]));
}

#[test]
fn missing_files_and_programs() {
    let commands = [
        "none.mlir",
        "w.mlir --program other",
        "w.mlir --grid none.nc",
        "w.mlir --grid R2B20",
        "w.mlir --grid R1B0 --input none.npz",
    ];
    assert_snapshot!(refusals(&Folder::new(), &commands));
}

#[test]
fn missing_and_wrong_scalars() {
    let folder = Folder::new();
    write_edited(&folder, "no_default.mlir", "%nrdmax: index {default = 5}", "%nrdmax: index");
    let commands = [
        "no_default.mlir --grid R1B0",
        "w.mlir --grid R1B0 --set nrdmx=3",
        "w.mlir --grid R1B0 --set nrdmax=2.5",
        "w.mlir --grid R1B0 --set type_shear=3000000000",
        "w.mlir --grid R1B0 --set diff_multfac_w=0,5",
        "w.mlir --grid R1B0 --set diff_multfac_w=true",
        "w.mlir --grid R1B0 --set halo_idx=cell.end.nudging_level_2",
    ];
    assert_snapshot!(refusals(&folder, &commands));
    let message = "is too small along Cell: the program needs 0..21, but it has 0..20";
    assert_refused(&folder, "w.mlir --grid R1B0 --set horizontal_end=cells+1", message);
}

#[test]
fn sizes_and_tables_that_the_mesh_does_not_have() {
    let folder = Folder::new();
    for table in ["C2C", "E2C2V", "C2E2C"] {
        write_edited(&folder, &format!("{table}.mlir"), "C2E2CO", table);
    }
    let commands = [
        "w.mlir --grid R1B0 --size Cell=5",
        "w.mlir --grid R1B0 --size J=5",
        "C2C.mlir --grid R1B0",
        "E2C2V.mlir --grid R1B0",
        "C2E2C.mlir --grid R1B0",
    ];
    assert_snapshot!(refusals(&folder, &commands));
}

#[test]
fn fields_that_are_too_small_or_of_the_wrong_type() {
    let folder = Folder::new();
    for file in ["in.npz", "in.nc"] {
        let refused = |dims, field: Field, message: &str| {
            folder.write_fields(file, &[("w_old", dims, &field)]);
            let message = format!("argument `w_old`{}", message.replace("FILE", file));
            assert_refused(&folder, &format!("w.mlir --grid R1B0 --levels 7 --input {file}"), &message);
        };
        refused("Cell K", zeros(DType::F64, 19, 7), ": in FILE, it is too small along Cell");
        refused("Cell K", zeros(DType::F64, 20, 6), " is too small along K: the program needs 0..7, but it has 0..6");
        refused("Cell K", zeros(DType::I32, 20, 7), ": in FILE, it has type i32, but the program needs f64");
        let cube = Field::zeros(DType::F64, &[0..2, 0..20, 0..7], &[0, 1, 2]).unwrap();
        refused("time Cell K", cube, ": in FILE, it has the shape [2, 20, 7], but its dimensions are (Cell, K)");
    }
}

#[test]
fn field_files_that_are_of_no_use() {
    let folder = Folder::new();
    folder.write_fields("other.npz", &[("rho", "", &zeros(DType::F64, 20, 80))]);
    folder.write_fields("short.npz", &[("w", "", &zeros(DType::F64, 20, 79))]);
    folder.write("cut.npz", &fs::read(folder.file("other.npz")).unwrap()[..5000]);
    for (option, message) in [
        ("--input other.npz", "other.npz holds no argument of"),
        ("--expect other.npz", "other.npz holds none of the program's outputs (w, dwdx, dwdy)"),
        ("--expect short.npz", "argument `w`: in short.npz, it has the shape [20, 79], but the result has [20, 80]"),
        ("--input cut.npz", "cut.npz: the .npz file is cut short"),
        ("--input vn.mlir", "vn.mlir: not an .npz or NetCDF file"),
    ] {
        assert_refused(&folder, &format!("w.mlir --grid R1B0 {option}"), message);
    }
}

#[test]
fn a_table_entry_out_of_range() {
    let folder = Folder::new();
    let mesh = Mesh::icosahedral(1, 0).unwrap();
    let table = mesh.table("C2E2CO").unwrap();
    for entry in [20, -2] {
        let spoiled =
            |at: &[i64]| if at == [7, 2] { entry } else { table.get(at[0] as usize, at[1] as usize).unwrap() };
        folder.write_fields("in.npz", &[("C2E2CO", "", &Field::from_fn(&[0..20, 0..4], &[0, 1], spoiled).unwrap())]);
        let message = format!("row 7, slot 2 of table `C2E2CO` is {entry})");
        assert_refused(&folder, "w.mlir --grid R1B0 --input in.npz", &message);
    }
    for entry in [577, -2] {
        folder.copy("test/data/grids/torus_24x12.nc", "grid.nc");
        let mut grid = netcdf::append(folder.file("grid.nc")).unwrap();
        grid.variable_mut("neighbor_cell_index").unwrap().put_value(entry, [1, 40]).unwrap();
        grid.close().unwrap();
        let message = format!("grid.nc: `neighbor_cell_index`[1, 40] is {entry}, but the grid has cells 1 to 576");
        assert_refused(&folder, "w.mlir --grid grid.nc", &message);
    }
}

#[test]
fn a_grid_that_is_cut_short_or_is_no_grid() {
    let folder = Folder::new();
    folder.copy("test/data/grids/torus_24x12.nc", "grid.nc");
    let whole = fs::read(folder.file("grid.nc")).unwrap();
    for length in [100, whole.len() / 2, whole.len() - 1] {
        folder.write("cut.nc", &whole[..length]);
        assert_refused(&folder, "w.mlir --grid cut.nc", "cut.nc: the NetCDF file is cut short");
    }
    folder.write("empty.nc", "");
    assert_refused(&folder, "w.mlir --grid empty.nc", "empty.nc: the file is empty");
    assert_refused(&folder, "w.mlir --grid vn.mlir", "vn.mlir: not a mesh: it is not a NetCDF file");
    folder.write_fields("data.nc", &[("t", "lat lon", &zeros(DType::F64, 2, 3))]);
    assert_refused(&folder, "w.mlir --grid data.nc", "data.nc: not a mesh: it has neither ICON's");
    folder.write_fields("data.nc", &[("t", "cell edge", &zeros(DType::F64, 2, 3))]);
    assert_refused(&folder, "w.mlir --grid data.nc", "data.nc: not an ICON grid: it has no variable `edge_of_cell`");
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_others_are() {
    let folder = Folder::new();
    let before = folder.names();
    for (outputs, message) in [
        ("--output out.csv --emit-ptx new.ptx", "out.csv: the name must end in .npz or .nc"),
        ("--output new.npz --emit-ptx none/new.ptx", "none/new.ptx: cannot write in its folder"),
    ] {
        let outcome = folder.run(&format!("w.mlir --grid R1B0 {outputs}"));
        assert!(outcome.status == Some(2) && outcome.stderr.contains(message), "{}", outcome.stderr);
        assert_eq!(folder.names(), before);
    }
}

#[test_needing(no_gpu)]
fn no_gpu_is_said_plainly() {
    assert_refused(&Folder::new(), "w.mlir --target gpu", "error: no GPU is available");
}
