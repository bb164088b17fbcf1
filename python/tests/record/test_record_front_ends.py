"""Recorded calls from each front end, on the backend under test, with merging, checked mode, `explain` and captures."""

import dataclasses
import os
import pathlib
import re
import subprocess
import sys
import types

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import PARALLEL, computation, interval
from gt4py.next import neighbor_sum
from record_helpers import AXPY, agrees, axpy, new_state

import mesh
import stencil_mlir
import stencil_mlir.cartesian
from mesh import C2E, E2C, C2EDim, Cell, CellKField, E2CDim, Edge, EdgeKField, K

ROOT = pathlib.Path(__file__).parents[3]
LEVELS = 5


@gtx.field_operator
def to_edges(q: CellKField, weight: float) -> EdgeKField:
    return weight * neighbor_sum(q(E2C), axis=E2CDim)


@gtx.field_operator
def _update(q: CellKField, flux: EdgeKField, dt: float, is_damped: bool) -> CellKField:
    new = q + dt * neighbor_sum(flux(C2E), axis=C2EDim)
    return 0.5 * new if is_damped else new


@gtx.program
def update(q: CellKField, flux: EdgeKField, new: CellKField, dt: float, is_damped: bool, cells: gtx.int32):
    _update(q, flux, dt, is_damped, out=new, domain={Cell: (0, cells), K: (0, 5)})


@gtx.field_operator
def scale(q: CellKField, factor: float) -> CellKField:
    return factor * q


def on_mesh(backend):
    def field(dim, count):
        return gtx.as_field([dim, K], np.random.default_rng(count).uniform(size=(count, LEVELS)), allocator=backend)

    tables = {"C2E": mesh.connectivity(backend, C2E, mesh.c2e), "E2C": mesh.connectivity(backend, E2C, mesh.e2c)}
    fields = dict(q=field(Cell, 4), new=field(Cell, 4), work=field(Cell, 4), flux=field(Edge, 9))
    return types.SimpleNamespace(**fields, tables=tables, dt=0.25, is_damped=False, cells=gtx.int32(4))


def advection(backend):
    first, second = to_edges.with_backend(backend), update.with_backend(backend).with_static_params("is_damped")

    def step(s):
        first(s.q, 2 * s.dt, out=s.flux, offset_provider=s.tables)
        second(s.q, s.flux, s.new, s.dt, s.is_damped, cells=s.cells, offset_provider=s.tables)
        s.q, s.new = s.new, s.q

    return step


def test_gt4py_programs_are_recorded_again_only_for_a_static_argument(backend):
    def between(s, number):
        s.dt, s.is_damped = 0.1 * number, number >= 4

    assert agrees(advection(backend), lambda: on_mesh(backend), between).times_recorded == 2


def test_an_integer_that_changes_is_not_compiled_in_twice(backend):
    change = lambda s, number: vars(s).update(cells=gtx.int32(1 + number % 4))
    assert agrees(advection(backend), lambda: on_mesh(backend), change, scratch=["new"]).times_recorded <= 2


def test_a_table_that_is_changed_or_replaced_is_read_again(backend):
    def between(s, number):
        if number == 2:
            s.tables["C2E"].ndarray[0] = s.tables["C2E"].ndarray[1]
        if number == 4:
            s.tables["E2C"] = mesh.connectivity(backend, E2C, mesh.e2c[::-1])

    agrees(advection(backend), lambda: on_mesh(backend), between)


def test_a_table_that_the_step_changes_between_calls_is_read_again():
    advect = advection(stencil_mlir.gt4py.cpu)

    def step(s):
        advect(s)
        s.tables["C2E"].ndarray[...] = s.tables["C2E"].ndarray[::-1]
        advect(s)

    agrees(step, lambda: on_mesh(stencil_mlir.gt4py.cpu))


def test_a_program_may_be_bound_and_given_a_part_of_a_field_within_the_step(backend):
    def step(s):
        scale.with_backend(backend)(s.q, s.dt, out=s.new, domain={Cell: (1, 3), K: (0, LEVELS)})
        scale.with_backend(backend)(s.new, 3.0, out=s.q[Cell(0) : Cell(2)])

    assert agrees(step, lambda: on_mesh(backend), calls=2).times_recorded == 1


@pytest.mark.filterwarnings("ignore:Field View Program")
def test_a_program_of_another_backend_is_a_host_call():
    def step(s):
        ours(s.q, 2.0, out=s.new)
        scale(s.new, s.dt, out=s.work)
        ours(s.work + s.new, 2.0, out=s.q)

    ours = scale.with_backend(stencil_mlir.gt4py.cpu)
    assert agrees(step, lambda: on_mesh(stencil_mlir.gt4py.cpu)).times_recorded == 1


def test_a_maximum_becomes_a_program_and_a_gpu_runs_the_step_as_one_graph(backend, target):
    advect = advection(backend)

    def step(s):
        advect(s)
        largest = s.q.ndarray[1:, :].max()
        advect(s)
        return largest

    recorded, state, plain = stencil_mlir.record(step), on_mesh(backend), on_mesh(backend)
    for _ in range(4):
        found, expected = (
            getattr(one, "get", one.item if hasattr(one, "item") else None)() for one in (recorded(state), step(plain))
        )
        assert found == expected and (state.q.asnumpy() == plain.q.asnumpy()).all()
    assert recorded.graphs == (target == "gpu")
    assert re.match(r"5 calls of programs run as \d, in 1 part ", recorded.explain(state))


def smooth(a: gtscript.Field[np.float64], b: gtscript.Field[np.float64], weight: np.float64):
    with computation(PARALLEL), interval(...):
        b = weight * (a[1, 0, 0] + a[-1, 0, 0])  # noqa: F841


@dataclasses.dataclass
class Quantity:
    """Wraps an array, as NDSL's class of this name does."""

    data: np.ndarray
    __hash__ = object.__hash__
    __gt_origin__ = (1, 0, 0)

    @property
    def __array_interface__(self):
        return self.data.__array_interface__


@pytest.mark.filterwarnings("ignore:The layout of the field")
def test_gtscript_stencils_mix_with_other_programs(tmp_path):
    stencil = gtscript.stencil("stencil:cpu", smooth, cache_settings={"root_path": str(tmp_path)})
    frozen = stencil.freeze(origin={"a": (2, 0, 0), "b": (1, 0, 0)}, domain=(3, 2, 3))

    def step(s):
        stencil(s.a, s.b, s.dt, origin=(1, 0, 0), domain=(s.count, 2, 3))
        frozen(a=s.b, b=s.a, weight=2 * s.dt)
        stencil(s.wrapped, s.b, weight=0.5, domain=(2, 2, 3))
        axpy(s.a[:, 0], stencil_mlir.starting_at(s.b[:, 1], (-1, 0)), s.dt)

    def make():
        a, b = np.random.default_rng(1).uniform(size=(2, 6, 2, 3))
        return new_state(a=a, b=b, wrapped=Quantity(a), count=4)

    between = lambda s, number: vars(s).update(dt=0.1 * number, count=4 - number // 4)
    assert agrees(step, make, between).times_recorded == 2


@pytest.mark.parametrize("name", [lambda s: "work", lambda s: "s.w*", lambda s: s.work])
def test_a_scratch_field_is_not_stored(backend, name):
    if backend is None or backend.executor.target == "interpreter":
        pytest.skip("only compiled calls are merged")
    program = scale.with_backend(backend)

    def step(s):
        program(s.q, s.dt, out=s.work)
        program(s.work, 3.0, out=s.new)

    def large():
        q, work, new = (gtx.full({Cell: 300, K: 40}, value, allocator=backend) for value in (1.0, -7.0, 0.0))
        return types.SimpleNamespace(q=q, work=work, new=new, dt=0.5)

    state = large()
    recorded = stencil_mlir.record(step, scratch=[name(state)])
    recorded(state)
    assert (state.new.asnumpy() == 1.5).all() and (state.work.asnumpy() == -7).all()
    assert "merged: " in recorded.explain(state)

    other = large()
    recorded(other)
    assert (other.work.asnumpy() == (-7 if isinstance(name(state), str) else 0.5)).all()


def test_a_scratch_field_that_python_reads_or_moves_is_stored():
    def step(s):
        axpy(s.u, s.w, s.dt)
        axpy(s.w, s.v)
        s.u, s.w = s.w, s.u
        return s.v.sum()

    agrees(step, scratch=["w", "v"])


def test_a_scratch_field_that_its_list_moves_is_stored():
    program = scale.with_backend(stencil_mlir.gt4py.cpu)

    def step(s):
        program(s.buffers[0], 2.0, out=s.buffers[1])
        program(s.buffers[1], 3.0, out=s.new)
        s.buffers.reverse()

    def large():
        new, *buffers = (gtx.full({Cell: 300, K: 40}, one, allocator=stencil_mlir.gt4py.cpu) for one in (0.0, 1.0, 5.0))
        return types.SimpleNamespace(new=new, buffers=buffers)

    agrees(step, large, scratch=["buffers[1]"])


def test_checked_mode_finds_a_fault_in_a_replay():
    checked = stencil_mlir.compile(AXPY, check="finite", cache=False)

    def step(s):
        checked(s.u, s.v, s.dt)
        checked(s.w, s.v, s.dt)

    recorded, state = stencil_mlir.record(step), new_state()
    recorded(state)
    state.w[1, 2] = np.nan
    with pytest.raises(stencil_mlir.FaultError, match="`x`") as raised:
        recorded(state)
    assert f":{step.__code__.co_firstlineno + 2}: note" in raised.value.__notes__[0]


def test_a_call_in_a_replay_can_be_captured(tmp_path):
    script = (
        "import stencil_mlir, record_helpers as h\n"
        "step, s = stencil_mlir.record(lambda s: (h.axpy(s.u, s.v, s.dt), h.axpy(s.v, s.w, 2 * s.dt))), h.new_state()\n"
        "step(s); s.dt = 4.0; step(s)"
    )
    settings = dict(STENCIL_MLIR_CAPTURE_DIR=str(tmp_path), STENCIL_MLIR_CAPTURE="axpy:4")
    subprocess.run(
        [sys.executable, "-c", script], cwd=pathlib.Path(__file__).parent, env=os.environ | settings, check=True
    )
    [file] = tmp_path.iterdir()
    saved = np.load(file)
    assert saved["a"] == 8.0 and (saved["after/y"][:2] == 8.0 * saved["x"][:2] + saved["y"][:2]).all()


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/recording.md").read_text().partition("## ICON4Py")[0]
    exec("".join(re.findall("```python\n(.*?)```", page, re.DOTALL)).replace("examples/", f"{ROOT}/examples/"), {})  # noqa: S102
