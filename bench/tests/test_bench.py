"""Tests that the benchmark notices wrong results and computes its figures correctly. No test depends on a time."""

import csv
import dataclasses
import json
import pathlib
import subprocess
import sys

import numpy as np
import pytest

from stencil_bench import backends, captures, cartesian, frontend, grid, machine, model, plausible, programs, report
from stencil_bench.__main__ import main
from stencil_bench.check import Reference
from stencil_bench.fields import Layout, Layouts
from stencil_bench.results import Results, Row

TORUS = str(pathlib.Path(__file__).parents[2] / "test/data/grids/torus_24x12.nc")
CELLS, EDGES, VERTICES, LEVELS = 576, 864, 288, 16
SMALL = ["--grid", TORUS, "--levels", str(LEVELS), "--rounds", "2", "--build", "none"]


@pytest.fixture(scope="module", autouse=True)
def private_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STENCIL_BENCH_CACHE", str(tmp_path_factory.mktemp("store")))
        yield


def run(folder, *arguments):
    status = main([*SMALL, "--json", str(folder / "out.json"), "--csv", str(folder / "out.csv"), *arguments])
    return status, Results.load(folder / "out.json").rows


def test_backends_that_cannot_run_stop_nothing(tmp_path):
    status, rows = run(tmp_path, "--programs", "vn", "--backends", "dace_k,cpu[fusion=no],cpu,cpu_h[fusion=inline]")
    assert status == 1
    assert [row.verdict for row in rows] == ["absent", "failed", "reference", "verified"]
    assert [len(row.seconds) for row in rows] == [0, 0, 2, 2]
    assert "option `fusion=no`: expected" in rows[1].note
    with open(tmp_path / "out.csv") as file:
        assert [line["result"] for line in csv.DictReader(file)] == [row.verdict for row in rows]


def test_fortran_loops_agree(tmp_path, monkeypatch):
    monkeypatch.setenv("ACC_DEVICE_TYPE", "host")
    status, rows = run(tmp_path, "--programs", "vn,w,zero", "--backends", "cpu,fortran,openacc")
    assert (status, [row.verdict for row in rows]) == (0, 2 * ["reference", "verified", "verified"] + ["reference"])


def test_examples_share_the_table_and_have_rows_only_where_they_are_written(tmp_path):
    chosen = ["--programs", "riemann,columns.root*,nabla4", "--backends", "cpu,cpu_h,fortran_k,halide"]
    status, rows = run(tmp_path, *chosen, "--grid", "simple", "--box", "9x5")
    assert status == 0 and all(row.counts and row.compulsory_bytes for row in rows)
    assert [(row.group, row.backend) for row in rows if row.family != "ours"] == [("columns", "fortran_k")]
    assert [row.group for row in rows if row.backend == "cpu_h"] == ["cartesian", "columns", "dynamics"]


@pytest.mark.filterwarnings("ignore:Unknown options", "ignore:.* may be uninitialized")
def test_a_gtscript_program_agrees_with_gt4pys_debug_backend():
    from stencil_bench.cartesian import gtscript

    name, size = "layer_remap", (4, 3, 6)
    case = cartesian.CASES[name]
    expected = cartesian.Fields(case, size, gtscript.allocator("debug"))
    gtscript.build(name, "debug", case, size, expected)()
    reference, (fields, build) = (
        Reference("debug", expected),
        cartesian.Program(name, size).enter(*backends.parse("cpu_h")),
    )
    assert reference.difference(fields)
    build().call()
    assert reference.difference(fields) is None


def test_no_text_in_a_csv_file_is_a_formula():
    found = Results({"grid": "=1+1"}, [Row("a", "cpu", "ours", False, note="@sum")])
    [line] = csv.DictReader(report.to_csv(found).splitlines())
    assert (line["grid"], line["note"]) == ("'=1+1", "'@sum")


def test_a_model_that_drifts_away_is_wrong(monkeypatch):
    def run_with(backend, *_):
        w = np.array([1.0, {"cpu": 2.0, "cpu_h": 2.0001, "gtfn": 2.1, "dace": np.nan}[backend.kind]])
        return model.Run({name: [1.0] for name in model.ROWS}, {"w": w}, {"w": 1e-3}, 1)

    monkeypatch.setattr(model, "_run", run_with)
    monkeypatch.setattr(model, "_built", lambda backend, *_: pathlib.Path(__file__ + "x" * (backend.kind == "dace_k")))
    rows = model.race(backends.parse("cpu,cpu_h,gtfn,dace,dace_k,gpu"), "R2B2", 8, 1)
    assert [row.verdict for row in rows] == 3 * ["reference", "verified", "wrong", "wrong", "absent", "absent"]


def test_captured_inputs_replace_seeded_ones(tmp_path):
    case, w = frontend.load("mass_flux", grid.load(TORUS, LEVELS)), np.arange(CELLS * LEVELS * 1.0).reshape(CELLS, -1)
    np.savez(tmp_path / "update_mass_flux_weighted.1.7.npz", w_now=w, r_nsubsteps=0.2, vertical_end=3)
    arguments = Layouts(case, captures.values(case, tmp_path)).get(Layout.HORIZONTAL)
    np.testing.assert_array_equal(arguments.arrays["w_now"][:, :LEVELS], w)
    assert (arguments.scalars["r_nsubsteps"], arguments.scalars["vertical_end"]) == (0.2, LEVELS)
    _, rows = run(tmp_path, "--programs", "mass_flux,zero", "--backends", "cpu", "--captures", str(tmp_path))
    assert [row.note for row in rows] == ["captured inputs", ""]
    np.savez(tmp_path / "update_mass_flux_weighted.1.7.npz", w_now=w[1:])
    with pytest.raises(ValueError, match="but this grid needs"):
        captures.values(case, tmp_path)


def test_compulsory_bytes(tmp_path):
    _, [row] = run(tmp_path, "--programs", "vn", "--backends", "cpu")
    doubles = LEVELS * (2 * VERTICES + 4 * EDGES + 1) + (2 * 4 + 3) * EDGES
    assert row.compulsory_bytes == 8 * doubles + 4 * 4 * EDGES


def counted(name):
    """Returns the bytes that one of ICON4Py's programs only reads, only writes and updates."""
    case = frontend.load(name, grid.load(TORUS, LEVELS))
    [cpu] = backends.parse("cpu")
    return backends.compile_ours(cpu, case, Layouts(case).get(cpu.layout)).count_bytes().parts


def test_offsets_count_only_the_levels_that_they_reach():
    torus = grid.load(TORUS, LEVELS)
    levels = LEVELS - 1 + plausible.sloping_levels(torus)["ikoffset"][..., LEVELS - 1]
    full = set(zip(torus.on_host["E2C"].ndarray.flat, levels.flat))
    half = full | {(cell, level + 1) for cell, level in full}
    # Each edge has two neighbours, offsets and height differences, and one length.
    assert counted("hydro") == (8 * (2 * len(full) + len(half)) + EDGES * (2 * (4 + 4 + 8) + 8), 8 * EDGES, 0)


def test_levels_that_are_stored_back_do_not_count():
    # Eight outputs have all levels, one of them the surface too. The ninth keeps its values above `nflatlev`.
    _, written, updated = counted("fluxes")
    assert (written, updated) == (8 * EDGES * (8 * LEVELS + 1 + LEVELS - LEVELS * 3 // 8), 0)


def test_the_limit_is_measured_on_the_threads_of_each_backend(tmp_path):
    _, [usual, inlined, alone] = run(
        tmp_path, "--programs", "zero", "--backends", "cpu,cpu[fusion=inline],cpu[threads=1]"
    )
    assert usual.compulsory_bytes == 8 * CELLS * LEVELS
    assert usual.limit == inlined.limit != alone.limit


def test_results_with_a_plain_triad_open_and_show_no_share(tmp_path):
    row = dataclasses.asdict(Row("a", "cpu", "ours", False, "reference", "", [1.0], 1.0, 100)) | {"triad": 50.0}
    del row["limit"]
    (tmp_path / "old.json").write_text(json.dumps({"version": 1, "head": {}, "rows": [row]}))
    [loaded] = Results.load(tmp_path / "old.json").rows
    assert (loaded.bandwidth, loaded.limit_share) == (100, None)


def test_peak_memory_has_the_fields_and_the_temporaries(tmp_path):
    _, [fused, apart] = run(tmp_path, "--programs", "w", "--backends", "cpu,cpu[fusion=materialize]")
    assert fused.peak_bytes >= fused.compulsory_bytes / 2
    assert apart.peak_bytes >= fused.compulsory_bytes / 2 + apart.temporary_bytes > fused.compulsory_bytes / 2


def test_memory_that_a_call_frees_again_counts():
    assert 2**26 < machine.bytes_taken_by(lambda: np.ones(2**24)) < 2**28
    assert machine.bytes_taken_by(lambda: None) < 2**24


def test_a_tuned_backend_is_checked_and_names_its_schedule(tmp_path):
    status, [_, tuned] = run(tmp_path, "--programs", "mass_flux", "--backends", "cpu,cpu[tune]")
    assert (status, tuned.verdict) == (0, "verified")
    assert "=" in tuned.note or tuned.note == "nothing was faster"


@pytest.mark.parametrize("factor", [1 + 1e-6, np.nan, None])
def test_a_wrong_result_fails_the_run(tmp_path, monkeypatch, factor):
    compile_ours = backends.compile_ours

    def spoil(backend, case, arguments):
        honest = compile_ours(backend, case, arguments)

        def call():
            if factor is not None:
                honest.call()
                arguments.outputs["vn"][5, 3] *= factor

        return dataclasses.replace(honest, call=call) if backend.options else honest

    monkeypatch.setattr(backends, "compile_ours", spoil)
    status, rows = run(tmp_path, "--programs", "vn", "--backends", "cpu,cpu[threads=1]")
    assert (status, rows[1].verdict, rows[1].counts) == (1, "wrong", False)


def test_drift_is_seen_and_undone():
    arguments = Layouts(frontend.load("vn", grid.load(TORUS, LEVELS))).get(Layout.HORIZONTAL)
    vn, before = arguments.outputs["vn"], arguments.copy_outputs()["vn"]
    for factor in (1e200, 1e-200, np.nan):
        assert not arguments.has_drifted()
        vn *= factor
        assert arguments.has_drifted()
        arguments.restore()
        np.testing.assert_array_equal(vn, before)


def test_inputs_are_plausible():
    torus = grid.load(TORUS, LEVELS)
    offsets = plausible.sloping_levels(torus)["ikoffset"][..., :LEVELS]
    reached = offsets + np.arange(LEVELS)
    assert offsets.any() and reached.min() == 0 and reached.max() == LEVELS - 1
    air = plausible.cloudy_columns(torus)
    assert 180 < air["te"].min() and air["te"].max() < 305 and 0.03 < air["rho"].min() and air["rho"].max() < 1.45
    assert all(0 <= air[f"q_in[{n}]"].min() < air[f"q_in[{n}]"].max() < 0.03 for n in range(6))


def test_selection():
    assert programs.select("diffusion.*,^[ns]*") == ["vn", "w", "theta"]
    assert len(programs.select("^graupel")) == len(programs.BENCHMARKS) - 1
    assert [backend.options for backend in backends.parse("gpu[a=1,2 b=3], cpu")] == [("a=1,2", "b=3"), ()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--programs", "nothing"], "no program matches 'nothing'"),
        (["--backends", "cpu[a"], "is no backend"),
        (["--backends", "dace[a=1]"], "takes no options"),
        (["--grid", "missing.nc"], "neither a file nor a name"),
        (["--compare", __file__, __file__], "holds no results"),
    ],
)
def test_bad_options(capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def results(*rows):
    return Results(
        {}, [Row(program, name, family, False, verdict, "", times) for program, name, family, verdict, times in rows]
    )


def test_ratios_are_to_the_fastest_correct_peer():
    found = results(
        ("a", "cpu", "ours", "reference", [1.0]),
        ("a", "gtfn", "peer", "verified", [3.0]),
        ("a", "dace", "peer", "verified", [2.0]),
        ("b", "cpu", "ours", "reference", [1.0]),
        ("b", "gtfn", "peer", "verified", [8.0]),
        ("b", "dace", "peer", "wrong", [0.5]),
    )
    assert report.summary(found).splitlines()[2].split() == ["cpu", "2", "1000.000", "1.00", "4.00", "2.00", "-"]


def test_comparison_leaves_out_noise():
    before = results(*((name, "cpu", "ours", "verified", [0.9, 1.0, 1.1]) for name in "abc"))
    after = results(
        ("a", "cpu", "ours", "verified", [1.05]),
        ("b", "cpu", "ours", "verified", [0.5]),
        ("c", "cpu", "ours", "wrong", [1.0]),
    )
    changes = [line.split() for line in report.comparison(before, after).splitlines()[1:-1]]
    assert [(change[0], change[-1]) for change in changes] == [("b", "2.00x"), ("c", "-")]


def test_the_peak_memory_of_a_step_is_its_own():
    held = np.ones(2**27)
    code = "from stencil_bench import machine; print(machine.peak_bytes())"
    assert 2**20 < int(subprocess.check_output([sys.executable, "-c", code])) < held.nbytes


def test_a_peer_that_was_only_loaded_shows_the_time_of_its_build():
    times = [cartesian._as_first_built(backends.Contender(print, seconds), "p", "peer") for seconds in (9.0, 0.1)]
    assert [contender.compile_seconds for contender in times] == [9.0, 9.0]
