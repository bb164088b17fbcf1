"""`stencil_mlir.profile`. No test depends on how long a call takes, so ranking is tested on times that are made up."""

import json
import threading

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import PARALLEL, computation, interval
from gt4py.next import exp, neighbor_sum, sin

import stencil_mlir
import stencil_mlir.cartesian
from mesh import wrap
from stencil_mlir._profile import _output, _recorder, _rows
from stencil_mlir.gt4py import cpu, explain, make_backend, to_mlir
from stencil_mlir.gt4py.dims import C2E2C, C2E2CDim, Cell, K

Volume = gtx.Field[gtx.Dims[Cell, K], float]
MESH = stencil_mlir.open_mesh("R2B3")
TABLES, SHAPE = MESH.connectivities("C2E2C"), (MESH.cells, 4)


@gtx.field_operator
def mix(a: Volume) -> Volume:
    return neighbor_sum(a(C2E2C), axis=C2E2CDim)


@gtx.field_operator
def twice(a: Volume) -> Volume:
    return mix(mix(a))


@gtx.field_operator
def costly(a: Volume) -> Volume:
    return exp(sin(a))


def ones(array=None):
    return wrap(np.ones(SHAPE) if array is None else array, Cell, K)


def causes(operator, a=None, out=None, backend=cpu, tables=TABLES):
    """Returns what the compiler finds in a call, whatever time that takes."""
    with stencil_mlir.profile() as profile:
        operator.with_backend(backend)(
            ones() if a is None else a, out=ones() if out is None else out, offset_provider=tables
        )
    (variant,) = profile._recorder.programs[operator.__name__].variants.values()
    return dict(variant.findings[1])


def test_a_row_has_its_calls_bytes_kernels_and_lines():
    bound, out = twice.with_backend(make_backend(fusion="materialize")), ones()
    with stencil_mlir.profile(bandwidth=1e10) as profile:
        for _ in range(3):
            bound(ones(), out=out, offset_provider=TABLES)
    bound(ones(), out=ones(), offset_provider=TABLES)
    (row,) = profile.rows
    assert (out.asnumpy() == 9).all()
    assert (row.name, row.calls, row.bytes_per_call) == ("twice", 3, MESH.cells * (2 * 4 * 8 + 3 * 4))
    assert row.share_of_limit == pytest.approx(3 * row.bytes_per_call / row.running / 1e10)
    assert [(kernel.outputs, kernel.source[0]) for kernel in row.kernels] == [
        ("temporaries", __file__),
        ("out", __file__),
    ]
    assert 0 < sum(kernel.seconds for kernel in row.kernels) <= row.running
    assert min(row.in_python, row.compiling) > 0 and row.running + row.in_python + row.compiling <= profile.seconds
    assert f"test_profile.py:{row.source[1]}" in str(profile) and "writes temporaries" in str(profile)


def test_each_cause_is_found_alone():
    assert causes(mix) == {}
    assert "`a`" in causes(mix, a=ones(np.ones((*SHAPE, 2))[..., 0]))["strided fields"]
    assert list(causes(mix, out=ones(np.ones(SHAPE, order="F")))) == ["mixed layouts"]
    assert list(causes(mix, a=(both := ones()), out=both)) == ["an update in place", "temporaries"]
    assert list(causes(mix, backend=make_backend(check="reads"))) == ["checked mode"]
    assert list(causes(twice, backend=make_backend(fusion="materialize"))) == ["a forced schedule", "temporaries"]
    line = costly.definition.__code__.co_firstlineno + 2
    assert f"exp 1 time, sin 1 time, first at {__file__}:{line}" in causes(costly)["maths functions"]
    shuffled = np.random.default_rng(0).permutation(MESH.cells).astype(np.int32)
    table = gtx.as_connectivity([Cell, C2E2CDim], Cell, shuffled[MESH.table("C2E2C")][shuffled.argsort()])
    assert list(causes(mix, tables={"C2E2C": table})) == ["scattered neighbours"]


def test_the_first_row_is_the_program_that_loses_most_and_names_its_cause():
    recorder = _recorder.Recorder()

    def call(name, seconds, megabytes, obstacles=(), variant=1, waiting=0.0):
        traffic, findings = (megabytes * 10**6, 0, 0), ([("out", ("model.py", 7))], list(obstacles))
        times = dict(waiting=waiting, running=seconds, analysing=0.0, kernel_seconds=[seconds])
        recorder.add_run(
            0.0, name=name, target="cpu", threads=None, variant=variant, traffic=traffic, findings=findings, **times
        )

    call("large", 9.0, 8000, [("temporaries", "Do not mind them.")], waiting=60.0)
    call("slow", 5.0, 100, [("strided fields", "Copy them.")])
    call("unclear", 0.5, 10)
    for variant in range(3):
        call("static", 0.1, 50, variant=variant, waiting=1.0)
    recorder.add("call", "chatty", 0.0, 3.0)
    rows = _rows.summarize(recorder.programs, 1e9)
    assert [(row.name, row.cause, round(row.lost, 2)) for row in rows] == [
        ("slow", "strided fields", 4.9),
        ("chatty", "Python", 3.0),
        ("static", "compiling again", 2.15),
        ("large", "memory bandwidth", 1.0),
        ("unclear", "arithmetic or gathers", 0.49),
    ]
    lines = _output.table(rows, 100.0).splitlines()
    assert lines[3].split() == ["slow", "model.py:7", "1", "5,000.0", "2", "0.0", "0.0", "4,900.0", "strided", "fields"]
    assert "- slow, strided fields: Copy them." in lines


def test_every_language_and_thread_is_on_the_timeline(tmp_path):
    @gtscript.stencil("stencil:cpu")
    def zero(out: gtscript.Field[float]):
        with computation(PARALLEL), interval(...):
            out = 0.0  # noqa: F841

    text = stencil_mlir.compile(to_mlir(costly).replace("__field_operator_costly", "text"), "interpreter")
    with stencil_mlir.profile(bandwidth=1e10) as profile:
        zero(np.ones((2, 2, 2)))
        thread = threading.Thread(target=text, args=[np.ones((2, 2)), np.ones((2, 2))])
        thread.start()
        thread.join()
    assert {row.name: row.calls for row in profile.rows} == dict(zero=1, text=1)
    profile.save(tmp_path / "timeline.json")
    events = {event["name"]: event for event in json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]}
    assert events["text"]["tid"] != events["zero"]["tid"]
    for outer, inner in [("zero", "run zero"), ("run zero", "kernel 0: out"), ("text", "run text")]:
        (start, length), (inner_start, inner_length) = (
            (events[name]["ts"], events[name]["dur"]) for name in (outer, inner)
        )
        assert start <= inner_start and inner_start + inner_length <= start + length


def test_the_calls_of_a_recorded_step_are_seen():
    bound, a, b = mix.with_backend(cpu), ones(), ones()
    step = stencil_mlir.record(lambda: bound(a, out=b, offset_provider=TABLES))
    step()
    with stencil_mlir.profile(bandwidth=1e10) as profile:
        step()
        step()
    assert [(row.calls, len(row.kernels), row.in_python) for row in profile.rows] == [(2, 1, 0)]


def test_misuse_is_refused_and_an_error_ends_the_profile():
    with pytest.raises(stencil_mlir.ArgumentError), stencil_mlir.profile() as profile:
        with pytest.raises(RuntimeError, match="cannot be nested"), stencil_mlir.profile():
            pass
        with pytest.raises(RuntimeError, match="after its `with` block"):
            profile.save("never.json")
        mix.with_backend(cpu)(ones(np.ones((2, 4))), out=ones(), offset_provider=TABLES)
    assert [(row.name, row.calls) for row in profile.rows] == [("mix", 0)]
    with stencil_mlir.profile() as empty:
        pass
    assert "No program of stencil-mlir was called" in str(empty)


def test_explain_starts_with_a_summary_and_gives_units():
    text = explain(twice.with_backend(cpu), ones(), out=ones(), offset_provider=TABLES)
    assert "twice` runs as 1 kernel, with 0 full-size temporaries. It moves about 16 bytes" in text.splitlines()[0]
    assert "(in additions)" in text
