//! Tests of the libraries that `stencil-compile` writes, called from C and Fortran.

use std::process::Command;
use std::{env, fs};

use stencil_mlir::files::FieldFile;
use stencil_mlir::harness::{Arguments, Layout, Setup};
use stencil_mlir::runtime::mesh::Location;
use stencil_mlir::runtime::{Arg, Axis, DType, Field, Scalar};
use stencil_test_needs::test_needing;

use crate::command::{Folder, Outcome};
use crate::emulator;
use crate::support::{example, grid, path};

/// Runs a command line that is split at spaces.
fn shell(folder: &Folder, line: &str) -> Outcome {
    folder.execute(Command::new("env").args(line.split(' ')))
}

/// The start of gfortran's command line, up to the module `stencil_mlir`, which all libraries share.
const GFORTRAN: &str = "gfortran -std=f2018 -Wall -Werror -Wno-compare-reals -fcheck=all stencil_mlir.f90";
/// The start of flang's command line, up to the module `stencil_mlir`, which all libraries share.
const FLANG: &str = "flang-22 -std=f2018 stencil_mlir.f90";

/// Declares a test for each Fortran compiler, which calls `$check` with the start of that compiler's command line.
macro_rules! test_each_fortran_compiler {
    ($check:ident $(, $need:ident)*) => {
        mod $check {
            #[stencil_test_needs::test_needing(gfortran $(, $need)*)]
            fn gfortran() {
                super::$check(super::GFORTRAN);
            }

            #[stencil_test_needs::test_needing(flang $(, $need)*)]
            fn flang() {
                super::$check(super::FLANG);
            }
        }
    };
}

fn with_shift(files: &[&str]) -> Folder {
    let folder = Folder::new();
    for name in files.iter().chain(&["shift.mlir"]) {
        folder.copy(&format!("test/data/libraries/{name}"), name);
    }
    folder
}

/// A diffusion example with arguments on the regional grid. A generated C or Fortran program reads argument N from the
/// file `N.bin`, and writes the results back there.
struct Case {
    folder: Folder,
    name: &'static str,
    arguments: Arguments,
}

impl Case {
    fn new(name: &'static str, layout: Layout) -> Self {
        Self::with_inputs(name, layout, Vec::new())
    }

    fn with_inputs(name: &'static str, layout: Layout, inputs: Vec<FieldFile>) -> Self {
        let mut setup = Setup::default();
        (setup.levels, setup.layout, setup.inputs) = (11, layout, inputs);
        let arguments = Arguments::new(&example(&format!("diffusion_{name}")), &grid("regional_R2B4"), &setup);
        let mut case = Self { folder: Folder::new(), name, arguments: arguments.unwrap() };
        let mut fields =
            case.arguments.fields().map(|field| field.field.as_bytes().to_vec()).collect::<Vec<_>>().into_iter();
        for (number, arg) in case.arguments.args().iter().enumerate() {
            let bytes = match arg {
                Arg::Field(_) => fields.next().unwrap(),
                // Tables are written as ICON has them: slot-major, counting from 1, and with 0 for a missing neighbour.
                Arg::Table(table) => (0..table.width())
                    .flat_map(|slot| {
                        (0..table.rows()).flat_map(move |row| (table.get(row, slot).unwrap() + 1).to_le_bytes())
                    })
                    .collect(),
                Arg::Scalar(_) => continue,
            };
            case.folder.write(&format!("{number}.bin"), bytes);
        }
        case
    }

    fn write_c_caller(&mut self) {
        let (mut before, mut passed, mut after) = (String::new(), Vec::new(), String::new());
        for (number, arg) in self.arguments.args().iter().enumerate() {
            let field = |dtype: &str, axes: &[Axis]| {
                let described = axes.iter().map(|axis| format!("{{{}, {}, {}}}", axis.start, axis.end, axis.stride));
                format!(
                    "(stencil_field){{p{number}, {dtype}, {}, {{{}}}}}",
                    axes.len(),
                    Vec::from_iter(described).join(", ")
                )
            };
            let mut load = |element: &str, len: u64| {
                before += &format!("static {element} p{number}[{len}]; MOVE(fread, {number}, \"rb\");\n");
            };
            passed.push(match arg {
                Arg::Scalar(value) => value.to_string(),
                Arg::Field(view) => {
                    load("double", view.axes().iter().map(Axis::extent).product());
                    after += &format!("MOVE(fwrite, {number}, \"wb\");\n");
                    field("STENCIL_F64", view.axes())
                }
                Arg::Table(table) => {
                    let (rows, width) = (table.rows() as i64, table.width() as i64);
                    load("int32_t", (rows * width) as u64);
                    let entries = field("STENCIL_I32", &[Axis::new(0..rows, 1), Axis::new(0..width, rows)]);
                    before +=
                        &format!("stencil_table *t{number}; TRY(stencil_table_create(&t{number}, {entries}, 1));\n");
                    format!("t{number}")
                }
            });
        }
        let (name, passed) = (self.name, passed.join(", "));
        let source = format!(
            r#"#include <stdio.h>
            #include "{name}.h"
            #define MOVE(how, n, mode) {{ FILE *f = fopen(#n ".bin", mode); if (!how(p##n, sizeof p##n, 1, f)) return 3; fclose(f); }}
            #define TRY(call) if (call) return puts(stencil_message()), 1
            int main(void) {{ stencil_set_host_fields(1); {before} TRY({name}_run({passed})); {after} }}"#
        );
        self.folder.write("main.c", source);
    }

    /// Writes `main.f90`, which calls the library. Its arrays have ICON's block axis, with a single block.
    fn write_fortran_caller(&mut self) {
        let (mut declared, mut before, mut passed, mut after) =
            (String::new(), String::new(), Vec::new(), String::new());
        for (number, arg) in self.arguments.args().iter().enumerate() {
            let transfer =
                |how| format!("open (9, file='{number}.bin', access='stream')\n{how} (9) p{number}\nclose (9)\n");
            passed.push(match arg {
                Arg::Scalar(Scalar::Bool(value)) => format!(".{value}."),
                Arg::Scalar(value) => format!("{value}{}", if value.dtype() == DType::F64 { "d0" } else { "" }),
                Arg::Field(view) => {
                    let shape = String::from_iter(view.axes().iter().map(|axis| format!("{}, ", axis.end)));
                    declared += &format!("real(kind(0d0)), save :: p{number}({shape}1)\n");
                    (before, after) = (before + &transfer("read"), after + &transfer("write"));
                    format!("p{number}")
                }
                Arg::Table(table) => {
                    let (rows, shape) = (table.rows(), format!("{}, 1, {}", table.rows(), table.width()));
                    declared += &format!("integer, save :: p{number}({shape})\ntype(stencil_table) :: t{number}\n");
                    before += &format!(
                        "{}call stencil_bind(t{number}, p{number}, 0 * p{number} + 1, {rows})\n",
                        transfer("read")
                    );
                    format!("t{number}")
                }
            });
        }
        let (name, passed) = (self.name, passed.join(", &\n"));
        let source =
            format!("use stencil_mlir\nuse mo_{name}\n{declared}{before}call {name}_run({passed})\n{after}end\n");
        self.folder.write("main.f90", source);
    }

    fn compile(&self, options: &str) {
        self.folder.compile(format!("{0}.mlir -o lib{0}.a {options}", self.name).trim_end()).passed();
    }

    #[track_caller]
    fn assert_interpreters_bits(mut self) {
        let program = example(&format!("diffusion_{}", self.name));
        program.interpret(&self.arguments.args()).unwrap();
        for field in self.arguments.fields() {
            let number = program.signature().params.iter().position(|param| param.name == field.name).unwrap();
            let found = fs::read(self.folder.file(&format!("{number}.bin"))).unwrap();
            assert!(found == field.field.as_bytes(), "{} differs", field.name);
        }
    }
}

fn check_fortran_caller(name: &'static str, compiler: &str, openmp_flag: &str) {
    let mut case = Case::new(name, Layout::Horizontal);
    case.compile("");
    case.write_fortran_caller();
    shell(&case.folder, &format!("{compiler} {openmp_flag} {name}.f90 main.f90 lib{name}.a")).passed();
    shell(&case.folder, "OMP_NUM_THREADS=3 ./a.out").passed();
    case.assert_interpreters_bits();
}

#[test_needing(gfortran)]
fn gfortran_gets_the_interpreters_bits_with_and_without_openmp() {
    check_fortran_caller("vn", GFORTRAN, "-fopenmp");
    check_fortran_caller("w", GFORTRAN, "-fno-openmp");
}

#[test_needing(flang, libomp)]
fn flang_gets_the_interpreters_bits() {
    check_fortran_caller("vn", FLANG, "-fopenmp");
}

#[test_needing(gfortran)]
fn a_call_from_fortran_is_captured_and_replayed() {
    let mut case = Case::new("w", Layout::Horizontal);
    case.compile("");
    case.write_fortran_caller();
    shell(&case.folder, &format!("{GFORTRAN} w.f90 main.f90 libw.a")).passed();
    shell(&case.folder, "STENCIL_MLIR_CAPTURE_DIR=saved ./a.out").passed();
    let saved = fs::read_dir(case.folder.file("saved")).unwrap().next().unwrap().unwrap().file_name();
    let report = case.folder.run(&format!("saved/{} --verify --json", saved.display())).json();
    assert_eq!((&report["passed"], &report["expect"]["fields"]["w"]["values"]), (&true.into(), &(1772 * 11).into()));
}

#[test]
fn c_gets_the_interpreters_bits_from_specialised_and_generic_code() {
    let oldest = if cfg!(target_arch = "x86_64") { "--cpu x86-64" } else { "--cpu cortex-a72" };
    for (name, options) in [("w", "--order c"), ("vn", oldest)] {
        let mut case = Case::new(name, Layout::K);
        case.compile(options);
        case.write_c_caller();
        shell(&case.folder, &format!("cc main.c lib{name}.a -lm -ldl -lpthread")).passed();
        shell(&case.folder, "./a.out").passed();
        case.assert_interpreters_bits();
    }
}

#[test]
fn tables_that_only_have_icons_names_get_the_interpreters_bits() {
    let (inputs, cells) = (Folder::new(), grid("regional_R2B4").size(Location::Cell) as i64);
    // Neither table has the structure of a real C2E2CO. In both, a cell is not among its neighbours' neighbours, and
    // only in the first is slot 0 the cell itself.
    for first in [0, 1] {
        let entry = |at: &[i64]| ((at[0] + first + at[1] * 7) % cells) as i32;
        inputs.write_fields("t.npz", &[("C2E2CO", "", &Field::from_fn(&[0..cells, 0..4], &[0, 1], entry).unwrap())]);
        let mut case =
            Case::with_inputs("w", Layout::Horizontal, vec![FieldFile::open(&inputs.file("t.npz")).unwrap()]);
        case.compile("");
        case.write_c_caller();
        shell(&case.folder, "cc main.c libw.a -lm -ldl -lpthread").passed();
        shell(&case.folder, "./a.out").passed();
        case.assert_interpreters_bits();
    }
}

#[test_needing(emulator)]
fn an_emulated_gpu_gives_c_the_interpreters_bits() {
    let mut case = Case::new("w", Layout::Horizontal);
    case.compile("--target gpu");
    case.write_c_caller();
    shell(&case.folder, "cc main.c libw.a -lm -ldl -lpthread").passed();
    case.folder.execute(emulator::launcher().arg("./a.out")).passed();
    case.assert_interpreters_bits();
}

#[test]
#[ignore = "needs a cross-compiler and qemu; `./x arm` runs it"]
fn arm_gets_the_interpreters_bits() {
    let runtime = env::var("STENCIL_ARM_RUNTIME").expect("`./x arm` sets STENCIL_ARM_RUNTIME");
    for name in ["vn", "w"] {
        let mut case = Case::new(name, Layout::Horizontal);
        fs::copy(&runtime, case.folder.file("runtime.a")).unwrap();
        case.compile("--cpu neoverse-v2 --runtime runtime.a");
        case.write_c_caller();
        shell(&case.folder, &format!("aarch64-linux-gnu-gcc main.c lib{name}.a -lm -ldl -lpthread")).passed();
        let qemu = |cpu| shell(&case.folder, &format!("qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu {cpu} ./a.out"));
        assert!(qemu("neoverse-n1").stdout.contains("compiled for a CPU with SVE, which this one lacks"));
        qemu("max,sve128=on").passed();
        case.assert_interpreters_bits();
    }
}

test_each_fortran_compiler!(fortran_arrays_pass_as_they_are);
fn fortran_arrays_pass_as_they_are(compiler: &str) {
    let folder = with_shift(&["arrays.f90"]);
    folder.compile("shift.mlir -o libshift.a").passed();
    shell(&folder, &format!("{compiler} -O2 shift.f90 arrays.f90 libshift.a")).passed();
    let outcome = shell(&folder, "./a.out");
    assert_eq!((outcome.stdout.as_str(), outcome.status), ("all passed\n", Some(1)), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("stencil-mlir: argument `"), "{}", outcome.stderr);
}

test_each_fortran_compiler!(fortran_passes_every_rank_without_what_nvfortran_lacks);
fn fortran_passes_every_rank_without_what_nvfortran_lacks(compiler: &str) {
    let folder = with_shift(&["scaled.mlir", "shapes.f90"]);
    folder.compile("scaled.mlir -o libscaled.a").passed();
    for module in ["stencil_mlir.f90", "scaled.f90"] {
        let text = fs::read_to_string(folder.file(module)).unwrap().to_lowercase().replace(' ', "");
        assert!(!text.contains("selectrank") && !text.contains("rank("), "{module}");
    }
    shell(&folder, &format!("{compiler} scaled.f90 shapes.f90 libscaled.a")).passed();
    assert_eq!(shell(&folder, "./a.out").passed(), "all passed\n");
}

/// Returns a folder in which `a.out` runs `blocks.f90`, with a library that was compiled with `options`.
fn with_blocks_example(compiler: &str, options: &str) -> Folder {
    let folder = with_shift(&["weighted.mlir", "blocks.f90"]);
    folder.compile(&format!("weighted.mlir -o libweighted.a {options}")).passed();
    shell(&folder, &format!("{compiler} weighted.f90 blocks.f90 libweighted.a")).passed();
    folder
}

test_each_fortran_compiler!(icons_blocked_arrays_pass_as_they_are);
fn icons_blocked_arrays_pass_as_they_are(compiler: &str) {
    let folder = with_blocks_example(compiler, "--target cpu");
    assert_eq!(shell(&folder, "STENCIL_MLIR_CAPTURE_DIR=saved ./a.out").passed(), "all passed\n");
    let saved = fs::read_dir(folder.file("saved")).unwrap().next().unwrap().unwrap().file_name();
    let report = folder.run(&format!("saved/{} --verify --json", saved.display())).json();
    assert_eq!((&report["passed"], &report["expect"]["fields"]["out"]["values"]), (&true.into(), &(37 * 3 * 2).into()));
}

#[test_needing(gfortran, emulator)]
fn an_emulated_gpu_takes_icons_blocked_arrays() {
    let folder = with_blocks_example(GFORTRAN, "--target gpu");
    assert_eq!(folder.execute(emulator::launcher().arg("./a.out")).passed(), "all passed\n");
}

test_each_fortran_compiler!(fortran_passes_device_addresses, emulator);
fn fortran_passes_device_addresses(compiler: &str) {
    let folder = with_shift(&["device.f90"]);
    folder.compile("shift.mlir -o libshift.a --target gpu").passed();
    let line = format!(r#"{compiler} shift.f90 device.f90 libshift.a -L"${{LD_LIBRARY_PATH%%:*}}" -lcuda"#);
    folder.execute(emulator::launcher().args(["sh", "-c", &line])).passed();
    assert_eq!(folder.execute(emulator::launcher().arg("./a.out")).passed(), "all passed\n");
}

/// Returns a folder in which `a.out` runs the OpenACC example of `docs/embedding.md`.
fn with_openacc_example() -> Folder {
    let (folder, page) = (with_shift(&["openacc.f90"]), fs::read_to_string(path("docs/embedding.md")).unwrap());
    let mut examples = page.split("```").filter_map(|block| block.strip_prefix("fortran\n"));
    folder.write("example.f90", examples.find(|example| example.contains("!$acc")).unwrap());
    folder.copy("examples/horizontal_diffusion.mlir", "hdiff.mlir");
    folder.compile("hdiff.mlir -o libhdiff.a --target gpu").passed();
    shell(&folder, &format!("{GFORTRAN} -fopenacc hdiff.f90 example.f90 openacc.f90 libhdiff.a")).passed();
    folder
}

#[test_needing(gfortran)]
fn the_openacc_example_in_the_docs_compiles() {
    assert!(with_openacc_example().file("a.out").exists());
}

#[test_needing(gfortran, emulator)]
fn the_openacc_example_in_the_docs_runs() {
    let folder = with_openacc_example();
    assert_eq!(folder.execute(emulator::launcher().arg("./a.out")).passed(), "all passed\n");
}

#[test]
fn libraries_share_one_runtime_and_refuse_bad_arguments() {
    for (ending, compiler) in [("a", "cc -std=c99"), ("so", "c++ -x c++")] {
        let folder = with_shift(&["calls.c"]);
        folder.compile(&format!("shift.mlir -o libshift.{ending} --order c")).passed();
        folder.compile(&format!("shift.mlir -o libfixed.{ending} --set k_end=50")).passed();
        let flags = "-Wall -Wextra -pedantic -Werror";
        shell(&folder, &format!("{compiler} {flags} calls.c -L. -lshift -lfixed -lm -ldl -lpthread")).passed();
        assert_eq!(shell(&folder, "LD_LIBRARY_PATH=. ./a.out").passed(), "all passed\n");
        let symbols = shell(&folder, &format!("nm --extern-only --defined-only libshift.{ending}")).passed();
        assert!(symbols.contains(" shift_run\n") && !symbols.contains(" cbrt\n"), "{symbols}");
    }
}

/// Generates the C header and the Fortran module for programs with awkward names, and runs `command` on each.
fn check_awkward_names(command: &str) {
    let long = "x".repeat(70);
    let names = ["int", "status", "A", "a", "a_lbound", "2d", "stencil_table", "q.0", "p_run", "$", "size", "errno"];
    let names = names.into_iter().map(String::from).chain([format!("{long}1"), format!("{long}2")]);
    let scalars = ["i1", "i8", "i16", "i32", "i64", "f32", "index"];
    let field = |(number, name)| format!("%{name}: !stencil.field<@\"*/ !\\0A\" x @{long}, {}>", scalars[number % 6]);
    let params = Vec::from_iter(names.map(|name| name.replace("2d", "-2d")).enumerate().map(field));
    let scalars = Vec::from_iter(scalars.map(|ty| format!("%{ty}: {ty}")));
    let dims = format!("stencil.dim @\"*/ !\\0A\" horizontal stencil.dim @{long} vertical");
    for params in [[params, scalars].concat().join(", "), String::new()] {
        let folder = Folder::new();
        folder.write("p.mlir", format!("{dims} stencil.program @\"*/\\0Aend\"({params}) {{}}"));
        folder.compile("p.mlir -o p.so").passed();
        shell(&folder, command).passed();
    }
}

#[test]
fn any_names_and_types_make_valid_c() {
    check_awkward_names("cc -std=c99 -Wall -pedantic -Werror -include errno.h -fsyntax-only p.h");
}

test_each_fortran_compiler!(any_names_and_types_make_valid_fortran);
fn any_names_and_types_make_valid_fortran(compiler: &str) {
    check_awkward_names(&format!("{compiler} -c p.f90"));
}

#[test]
fn a_refused_library_writes_nothing() {
    let folder = with_shift(&[]);
    folder.write("w.f90", "module w\nend module\n");
    let before = folder.names();
    let foreign = if cfg!(target_arch = "x86_64") { "neoverse-v2" } else { "znver4" };
    for (arguments, reason) in [
        ("shift.mlir -o libmy-shift.a", "`my-shift` cannot name functions"),
        ("shift.mlir -o libshift.a --name stencil_call", "are the runtime's"),
        ("shift.mlir -o libw.a", "w.f90 would be replaced, and is not ours"),
        ("shift.mlir -o shift.ptx --target gpu", "need an output that ends in .a or .so"),
        ("shift.mlir -o libshift.a --runtime w.f90", "the runtime is not a libstencil_capi.a"),
        (&format!("shift.mlir -o libshift.a --cpu {foreign}"), "carries no runtime for"),
        ("shift.mlir -o missing/libshift.a", "cannot write in its folder"),
    ] {
        folder.compile(arguments).refused(reason);
        assert_eq!(folder.names(), before, "{arguments}");
    }
}
