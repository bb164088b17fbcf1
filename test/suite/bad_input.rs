//! `stencil-run` refuses bad input by name, and touches no output file.

use std::fs;

use stencil_mlir::runtime::mesh::Mesh;
use stencil_mlir::runtime::{DType, Device, Field};

use crate::command::Folder;
use crate::emulator;

#[track_caller]
fn assert_refused(folder: &Folder, arguments: &str, message: &str) {
    folder.write("old.npz", "old");
    let before = folder.names();
    let outcome = folder.run(&format!("{arguments} --output old.npz --emit-ptx new.ptx"));
    assert_eq!(outcome.status, Some(2), "{}", outcome.stderr);
    assert!(outcome.stderr.contains(message), "`{message}` is not in: {}", outcome.stderr);
    assert_eq!(outcome.stdout, "");
    assert_eq!(fs::read(folder.file("old.npz")).unwrap(), b"old");
    assert_eq!(folder.names(), before);
}

/// `w.mlir` with one edit, as `edited.mlir`.
fn edited(from: &str, to: &str) -> Folder {
    let folder = Folder::new();
    let text = fs::read_to_string(folder.file("w.mlir")).unwrap();
    assert!(text.contains(from));
    folder.write("edited.mlir", text.replace(from, to));
    folder
}

fn zeros(dtype: DType, rows: i64, columns: i64) -> Field {
    Field::zeros(dtype, &[0..rows, 0..columns], &[0, 1]).unwrap()
}

#[test]
fn a_parse_error_shows_its_place_and_line() {
    let folder = Folder::new();
    folder.write("bad.mlir", "stencil.program @p() {\n  %a = arith.addf %b %b : f64\n}\n");
    let message = "bad.mlir:2:21: error: expected ','\n  %a = arith.addf %b %b : f64\n                    ^";
    assert_refused(&folder, "bad.mlir", message);
}

#[test]
fn a_type_error_shows_its_place_and_line() {
    let folder = edited("%areas[%c] : <@Cell, f64>", "%areas[%k] : <@Cell, f64>");
    let text = fs::read_to_string(folder.file("edited.mlir")).unwrap();
    let (number, line) = (1..).zip(text.lines()).find(|(_, line)| line.contains("%areas[%k]")).unwrap();
    let column = line.find("%k").unwrap() + 1;
    assert_refused(&folder, "edited.mlir", &format!("edited.mlir:{number}:{column}: error: "));
    assert_refused(&folder, "edited.mlir", line);
}

#[test]
fn missing_files_and_programs() {
    let folder = Folder::new();
    assert_refused(&folder, "none.mlir", "none.mlir: No such file");
    assert_refused(&folder, "w.mlir --program other", "holds no program `other`");
    assert_refused(&folder, "w.mlir --grid none.nc", "none.nc: no such file, nor a built-in mesh");
    assert_refused(&folder, "w.mlir --grid R2B20", "R2B20: the mesh would have more than 2^31 edges");
    assert_refused(&folder, "w.mlir --grid R1B0 --input none.npz", "none.npz: No such file");
}

#[test]
fn missing_and_wrong_scalars() {
    let folder = edited("%nrdmax: index {default = 5}", "%nrdmax: index");
    assert_refused(&folder, "edited.mlir --grid R1B0", "no value for the scalar `nrdmax`; add --set nrdmax=VALUE");
    for (set, message) in [
        ("nrdmx=3", "has no scalar `nrdmx`; it has type_shear, diff_multfac_w, nrdmax,"),
        ("nrdmax=2.5", "argument `nrdmax`: 2.5 is not a value of type i64"),
        ("type_shear=3000000000", "argument `type_shear`: 3000000000 is not a value of type i32"),
        ("diff_multfac_w=0,5", "argument `diff_multfac_w`: `0,5` is not a number"),
        ("diff_multfac_w=true", "argument `diff_multfac_w`: true is not a value of type f64"),
        ("halo_idx=cell.end.nudging_level_2", "argument `halo_idx`: cells have no zone `nudging_level_2`"),
        ("horizontal_end=cells+1", "is too small along Cell: the program needs 0..21, but it has 0..20"),
    ] {
        assert_refused(&folder, &format!("w.mlir --grid R1B0 --set {set}"), message);
    }
}

#[test]
fn sizes_and_tables_that_the_mesh_does_not_have() {
    let folder = edited("C2E2CO", "C2C");
    assert_refused(&folder, "edited.mlir --grid R1B0", "argument `C2C`: a mesh has no table C2C; it has C2E,");
    assert_refused(&folder, "w.mlir --grid R1B0 --size Cell=5", "Cell has size 20 on this mesh, and cannot be 5");
    assert_refused(&folder, "w.mlir --grid R1B0 --size J=5", "the program has no dimension J");
    let folder = edited("C2E2CO", "E2C2V");
    assert_refused(&folder, "edited.mlir --grid R1B0", "from Cell to Cell, but E2C2V leads from Edge to Vertex");
    let folder = edited("C2E2CO", "C2E2C");
    assert_refused(&folder, "edited.mlir --grid R1B0", "argument `C2E2C` must have 4 neighbours per row, not 3");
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
        refused("Cell K", zeros(DType::F32, 20, 7), ": in FILE, it has type f32, but the program needs f64");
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
    assert_refused(&folder, "w.mlir --grid vn.mlir", "vn.mlir: not an ICON grid: it is not a NetCDF file");
    folder.write_fields("data.nc", &[("t", "lat lon", &zeros(DType::F64, 2, 3))]);
    assert_refused(&folder, "w.mlir --grid data.nc", "data.nc: not an ICON grid: it has no dimension `cell`");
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

#[test]
fn no_gpu_is_said_plainly() {
    if Device::current().is_ok() {
        return emulator::skip("this machine has a GPU");
    }
    assert_refused(&Folder::new(), "w.mlir --target gpu", "error: no GPU is available");
}
