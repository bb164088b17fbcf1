"""What the backends offer besides results: layouts, metrics, MLIR, background compilation and `fork`."""

import gc
import inspect
import os
import pathlib
import signal
import subprocess
import weakref

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import config, neighbor_sum
from gt4py.next.instrumentation import metrics
from gt4py.next.iterator import ir
from gt4py.next.iterator.ir_utils import ir_makers as im
from gt4py.next.otf.arguments import CompileTimeArgs

from mesh import (
    C2E,
    C2EDim,
    Cell,
    CellKField,
    Edge,
    EdgeKField,
    I,
    IKField,
    K,
    c2e,
    check,
    field,
    offsets,
    random,
    unset,
    wrap,
)
from stencil_mlir import CompileError
from stencil_mlir.gt4py import cpu, gpu_staged, make_backend, to_mlir


@gtx.field_operator
def scaled(a: IKField, factor: float) -> IKField:
    return a * factor


@gtx.field_operator
def divergence(e: EdgeKField, w: gtx.Field[gtx.Dims[Cell, C2EDim], float]) -> CellKField:
    return neighbor_sum(w * e(C2E), axis=C2EDim)


def test_layouts():
    def strides(backend, domain):
        array = gtx.zeros(domain, allocator=backend).ndarray
        assert array.ctypes.data % 64 == 0
        return array.strides

    assert strides(cpu, {Cell: 5, K: 81}) == (88 * 8, 8)
    assert strides(cpu, {Cell: 5, C2EDim: 3}) == (3 * 8, 8)
    assert strides(cpu, {Cell: 5, C2EDim: 3, K: 8}) == (3 * 64, 64, 8)
    assert strides(gpu_staged, {Cell: 17, C2EDim: 3, K: 2}) == (8, 2 * 256, 256)


def test_compiling_ahead_makes_the_code_that_the_call_needs(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("STENCIL_MLIR_CACHE_DIR", str(tmp_path))
    tables = offsets(backend)
    program = divergence.with_backend(backend).compile(offset_provider=tables)
    gtx.wait_for_compilation()
    assert len(list(tmp_path.iterdir())) == 1
    e, w, out = random(0, 9, 5), random(1, 4, 3), unset(backend, [Cell, K], 4, 5)
    program(field(backend, [Edge, K], e), field(backend, [Cell, C2EDim], w), out=out, offset_provider=tables)
    check(out, (w[:, :, None] * e[c2e]).sum(axis=1))
    assert len(list(tmp_path.iterdir())) == 1


def test_a_failure_in_the_background_is_raised():
    with pytest.raises(CompileError, match="no-such-option"):
        program = scaled.with_backend(make_backend(pass_options="no-such-option=1"))
        program.compile(offset_provider={})
        gtx.wait_for_compilation()


def test_reversed_and_repeated_elements():
    a, out = random(0, 6, 4), np.full((6, 4), np.nan)
    run = scaled.with_backend(cpu)
    run(wrap(a[::-1], I, K), 2.0, out=wrap(out[:, ::-1], I, K), offset_provider={})
    np.testing.assert_array_equal(out, 2.0 * a[::-1, ::-1])
    run(gtx.broadcast(wrap(a[0], K), (I, K)), 2.0, out=wrap(out, I, K), offset_provider={})
    np.testing.assert_array_equal(out, np.tile(2.0 * a[0], (6, 1)))


def test_a_call_keeps_no_field_alive(backend):
    a = field(backend, [I, K], random(0, 2, 2))
    program, array = scaled.with_backend(backend), weakref.ref(a.ndarray)
    program(a, 2.0, out=unset(backend, [I, K], 2, 2), offset_provider={})
    del a
    gc.collect()
    assert array() is None


def test_compute_samples(backend, monkeypatch):
    monkeypatch.setattr(config, "COLLECT_METRICS_LEVEL", metrics.PERFORMANCE)

    @gtx.program
    def step(a: IKField, factor: float, out: IKField):
        scaled(a, factor, out=out)

    known, program = set(metrics.sources), step.with_backend(backend)
    for _ in range(2):
        program(unset(backend, [I, K], 2, 2), 2.0, out=unset(backend, [I, K], 2, 2), offset_provider={})
    (source,) = (metrics.sources[key] for key in set(metrics.sources) - known)
    samples = zip(source.metrics[metrics.COMPUTE_METRIC].samples, source.metrics[metrics.TOTAL_METRIC].samples)
    assert [0 < compute < total for compute, total in samples] == [True, True]


def test_merged_operations_keep_both_positions():
    line = inspect.currentframe().f_lineno

    @gtx.field_operator
    def op(a: IKField) -> IKField:
        b = a * a
        return b + a * a

    text = to_mlir(op, locations=True)
    assert text.count("arith.mulf") == 1 and "fused[" in text
    assert f'test_backend.py":{line + 4}:' in text and f'test_backend.py":{line + 5}:' in text


@pytest.mark.skipif("STENCIL_BIN" not in os.environ, reason="STENCIL_BIN does not name the folder of the tools")
def test_the_tools_accept_printed_programs(tmp_path):
    @gtx.field_operator
    def func(dθ: EdgeKField, arg0: tuple[CellKField, float], c0: float) -> CellKField:
        return neighbor_sum(dθ(C2E), axis=C2EDim) * arg0[0] + arg0[1] * c0

    @gtx.program
    def módulo(dθ: EdgeKField, arg0: tuple[CellKField, float], c0: float, cst: CellKField):
        func(dθ, arg0, c0, out=cst, domain={Cell: (0, 4), K: (0, 3)})

    source = tmp_path / "program.mlir"
    source.write_text(to_mlir(módulo, offset_provider=offsets(None), locations=True))
    tools = pathlib.Path(os.environ["STENCIL_BIN"])
    subprocess.run([tools / "stencil-opt", source, "--stencil-cpu-pipeline", "-o", os.devnull], check=True)
    subprocess.run([tools / "stencil-run", source, "--verify", "--set", "c0=2", "--set", "arg0.1=3"], check=True)


def test_dump_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STENCIL_MLIR_DUMP_DIR", str(tmp_path))
    scaled.with_backend(cpu).compile(offset_provider={})
    (dump,) = tmp_path.iterdir()
    assert dump.read_text() == to_mlir(scaled, locations=True)


def test_nested_calls_stay_linear():
    functions = [ir.FunctionDefinition(id="f0", params=[im.sym("x")], expr=im.ref("x"))]
    for depth in range(60):
        twice = im.op_as_fieldop("plus")(im.call(f"f{depth}")("x"), im.call(f"f{depth}")("x"))
        functions.append(ir.FunctionDefinition(id=f"f{depth + 1}", params=[im.sym("x")], expr=twice))
    store = ir.SetAt(expr=im.call("f60")("a"), domain=im.domain("cartesian_domain", {I: (0, 2)}), target=im.ref("out"))
    params = [im.sym("a"), im.sym("out")]
    tower = ir.Program(id="tower", function_definitions=functions, params=params, declarations=[], body=[store])
    a, out = field(cpu, [I], [1.0, 3.0]), unset(cpu, [I], 2)
    cpu.compile(tower, CompileTimeArgs.from_concrete(a, out, offset_provider={}))(a, out, offset_provider={})
    check(out, [2.0**60, 3.0 * 2.0**60])


def test_a_chosen_device(backend):
    if backend is not gpu_staged:
        pytest.skip("needs a GPU, and fields that NumPy can fill")
    a, out = field(backend, [I, K], random(0, 5, 4)), unset(backend, [I, K], 5, 4)
    scaled.with_backend(make_backend("gpu_staged", device=0))(a, 2.0, out=out, offset_provider={})
    check(out, 2.0 * a.asnumpy())
    with pytest.raises(RuntimeError, match="device 99 was asked for"):
        scaled.with_backend(make_backend("gpu_staged", device=99))(a, 2.0, out=out, offset_provider={})


@pytest.mark.filterwarnings("ignore:.*fork")
def test_fork_after_use_and_during_compilation():
    backend = make_backend(threads=2, cache=False)
    a, out = field(backend, [I, K], random(0, 500, 40)), unset(backend, [I, K], 500, 40)
    program = scaled.with_backend(backend).compile(offset_provider={}, factor=[2.0])
    program(a, 2.0, out=out, offset_provider={})
    program.compile(offset_provider={}, factor=[3.0, 4.0, 5.0])
    child = os.fork()
    try:
        signal.alarm(0 if child else 120)
        for factor in 2.0, 5.0, 6.0:
            program(a, factor, out=out, offset_provider={})
            check(out, factor * a.asnumpy())
        if child == 0:
            os._exit(0)
    finally:
        if child == 0:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
