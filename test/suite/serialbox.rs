//! Serialbox savepoints as inputs and as expected results.

use serde_json::json;
use stencil_mlir::files::FieldFile;
use stencil_mlir::runtime::Scalar;

use crate::command::Folder;
use crate::support::path;

fn open(savepoint: &str) -> Result<FieldFile, String> {
    FieldFile::open(&path(&format!("test/data/serialbox/MetaData-icon.json{savepoint}")))
        .map_err(|error| error.to_string())
}

#[test]
fn serialboxs_own_files_are_read() {
    let element = |savepoint, name, at: &[i64]| open(savepoint).unwrap().read(name).unwrap().view().get(at).unwrap();
    let second = "@diffusion-init,step=2,date=2021-06-20T12:00:10";
    assert_eq!(element(second, "w", &[0, 1]), Scalar::F64(10.5));
    assert_eq!(element("@step=1", "w", &[1, 0]), Scalar::F64(1.5));
    assert_eq!(element("@diffusion-exit", "w", &[1, 2]), Scalar::F64(10.0));
    assert_eq!(element(second, "idx", &[0, 1]), Scalar::I32(-1));
    assert_eq!(element(second, "mask", &[1, 0]), true.into());
    assert_eq!(element(second, "dtime", &[0]), Scalar::F32(1.5));
    assert_eq!(element(second, "linit", &[]), false.into());
}

#[test]
fn a_savepoint_that_is_not_one_is_refused_with_the_choices() {
    let [several, none] = ["@diffusion-init", "@dycore"].map(|savepoint| open(savepoint).err().unwrap());
    assert!(several.contains("several savepoints fit") && several.ends_with("linit=false,step=2"), "{several}");
    assert!(none.contains("no savepoint fits") && none.ends_with("@diffusion-exit"), "{none}");
}

#[test]
fn icons_padded_blocks_are_an_input_and_a_reference() {
    let folder = Folder::new();
    folder.write(
        "double.mlir",
        "stencil.dim @Cell horizontal  stencil.dim @K vertical
         stencil.program @double(%w: !stencil.field<@Cell x @K, f64>) {
           %first, %last = stencil.bounds %w[@Cell] : !stencil.field<@Cell x @K, f64>
           %top, %bottom = stencil.bounds %w[@K] : !stencil.field<@Cell x @K, f64>
           %old = stencil.load %w : <@Cell x @K, f64>
           %new = stencil.apply (%c: @Cell, %k: @K) -> f64 {
             %x = stencil.access %old[%c, %k] : <@Cell x @K, f64>  %y = arith.addf %x, %x : f64  stencil.yield %y : f64 }
           stencil.store %new into %w [@Cell = %first to %last, @K = %top to %bottom] : <@Cell x @K, f64> }",
    );
    // The 80 cells of R2B0, in blocks of `nproma`.
    for (nproma, blocks) in [(32, 3), (120, 1)] {
        let length = nproma * 2 * blocks;
        let value = |at: usize| (at / (2 * nproma) * nproma + at % nproma) as f64 + (at / nproma % 2) as f64 * 0.5;
        let both = [1.0, 2.0]
            .into_iter()
            .flat_map(|factor| (0..length).flat_map(move |at| (factor * value(at)).to_le_bytes()));
        folder.write("m_w.dat", Vec::from_iter(both));
        let savepoints = json!({
            "savepoints": [{"name": "in"}, {"name": "out"}], "fields_per_savepoint": [{"in": {"w": 0}}, {"out": {"w": 1}}],
        });
        let fields = json!({"w": {"dims": [nproma, 2, blocks, -1], "type_id": 5}});
        folder.write(
            "MetaData-m.json",
            json!({"prefix": "m", "field_map": fields, "savepoint_vector": savepoints}).to_string(),
        );
        let archive = json!({"archive_name": "Binary", "fields_table": {"w": [[0, ""], [8 * length, ""]]}});
        folder.write("ArchiveMetaData-m.json", archive.to_string());

        let run = |rest| folder.run(&format!("double.mlir --grid R2B0 --levels 2 --input MetaData-m.json@in {rest}"));
        run("--expect MetaData-m.json@out --output out.npz").passed();
        assert_eq!(folder.read_field("out.npz", "w").view().get(&[79, 1]), Some(Scalar::F64(159.0)));
        assert_eq!(run("--expect MetaData-m.json@in").status, Some(1));
        folder.write("m_w.dat", [0; 100]);
        run("--verify").refused("m_w.dat is too short");
    }
}
