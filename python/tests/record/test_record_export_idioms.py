"""Ways in which models write their steps, each of which gives a library with Python's results, or is refused."""

import collections
import ctypes
import itertools
import math
import types

import gt4py.next as gtx
import numpy as np
import pytest
from library_helpers import REFUSED, Library, field
from record_helpers import axpy

import stencil_mlir
import stencil_mlir.gt4py
from stencil_mlir import RecordError

C_TYPES = {"bool": ctypes.c_bool, "i64": ctypes.c_int64, "f64": ctypes.c_double}
_names = (f"idiom{number}" for number in itertools.count())


def new_state(rows=4, **more):
    u, v = np.random.default_rng(rows).uniform(0, 1, (2, 3, rows)).transpose(0, 2, 1)
    return types.SimpleNamespace(u=u.copy("F"), v=v.copy("F"), **more)


def agrees(step, folder, exported_with=new_state, run_with=None, dts=(0.5,) * 6):
    """Compares the attributes of a state and the results after each call, and returns the names of the results."""
    exported = stencil_mlir.record(step).export(exported_with(), 0.5)
    exported.save_constants(folder / "constants.npz")
    library, described = Library(exported, folder, next(_names)), exported._step
    assert library.init(folder / "constants.npz") == 0, library.message
    plain, own = ((run_with or exported_with)() for _ in range(2))
    given, args = {}, []
    for one in (one for one in described["variables"] if one["is_argument"]):
        value = getattr(own, one["name"], 0)
        given[one["name"]] = value = C_TYPES[one["kind"]["scalar"]](value or 0) if "scalar" in one["kind"] else value
        args.append(ctypes.byref(value) if one["is_updated"] else value)
    results = {one["name"]: C_TYPES[one["dtype"]]() for one in described["results"]}
    for dt in dts:
        given["dt"].value = dt
        assert library.run(*args, *map(ctypes.byref, results.values())) == 0, library.message
        expected = step(plain, dt)
        assert [one.value for one in results.values()] == numbers_in(expected)
        for name, value in vars(plain).items():
            if name in given or isinstance(value, float):
                assert np.array_equal(getattr(given[name], "value", given[name]), value), name
    return list(results)


def numbers_in(value):
    if isinstance(value, dict | list):
        return [one for item in (value.values() if isinstance(value, dict) else value) for one in numbers_in(item)]
    return [] if value is None else [value]


def test_a_number_whose_type_depends_on_its_value_is_not_truncated(tmp_path):
    def step(s, dt):
        limit = 2 * min(1, 2 / max(q.max() for q in (s.u, s.v)))
        axpy(s.u, s.v, 1 - max(0, s.t - 1.2))
        axpy(s.v, s.u, limit)
        s.t += dt
        return limit

    agrees(step, tmp_path, lambda: new_state(t=0.0))


def test_a_number_that_starts_as_an_integer_may_be_a_float(tmp_path):
    def step(s, dt):
        axpy(s.u, s.v, 2 * s.t)
        s.t += dt
        if s.is_first:
            s.is_first = False
            return 0
        return s.v.max()

    agrees(step, tmp_path, lambda: new_state(t=0, is_first=True), lambda: new_state(t=10.75, is_first=True))


def test_what_happens_every_so_many_steps_is_exported(tmp_path):
    def step(s, dt):
        axpy(s.u, s.v, dt)
        if s.n % 5 == 0:
            axpy(s.v, s.u, 0.1)
        if s.n % 7 == 0:
            axpy(s.v, s.u, -0.1)
        if s.t >= 12:
            axpy(s.v, s.v, -0.5)
        s.n, s.t = s.n + 1, s.t + dt

    agrees(step, tmp_path, lambda: new_state(n=1, t=0.0), dts=(0.5,) * 40)


def test_flags_and_carries_are_followed_ahead(tmp_path):
    def step(s, dt):
        if s.is_due:
            axpy(s.v, s.u, 0.1)
        s.hour += 1
        s.is_due = s.hour == 2 and s.day == 9
        if s.hour == 4:
            s.hour, s.day = 0, s.day + 1
        axpy(s.u, s.v, dt if s.day % 8 == 7 else -dt)

    agrees(step, tmp_path, lambda: new_state(hour=0, day=0, is_due=False), dts=(0.5,) * 45)


def test_the_usual_tests_of_a_counter_are_repeated(tmp_path):
    def step(s, dt):
        s.n += 1
        axpy(s.u, s.v, dt if s.n in (1, 6) else -dt)
        return [s.n in {2, 3}, s.n in range(4, 6), s.n & 1, *divmod(-s.n, 4), round(s.n * dt)]

    agrees(step, tmp_path, lambda: new_state(n=0), dts=(0.5,) * 9)


def test_substeps_follow_the_time_step(tmp_path):
    def step(s, dt):
        for _ in range(math.ceil(dt / 0.2) + int(1 / dt) + math.floor(-dt)):
            axpy(s.u, s.v, dt)

    agrees(step, tmp_path, dts=(0.5, 0.45, 0.25, 0.22))


def test_long_rotations_and_named_modes_get_their_phases(tmp_path):
    def dynamics(s, dt):
        axpy(s.u, s.v, dt if s.mode == "euler" else 2 * dt)

    def physics(s, dt):
        axpy(s.v, s.u, -dt)

    def step(s, dt):
        s.queue[0](s, dt)
        s.queue.rotate(-1)
        if s.queue[0] is physics:
            s.mode = "leapfrog"

    queue = [dynamics] * 4 + [physics]
    agrees(step, tmp_path, lambda: new_state(queue=collections.deque(queue), mode="euler"), dts=(0.5,) * 11)


def test_a_mode_that_one_way_sets_and_another_reads_gets_its_phases(tmp_path):
    def step(s, dt):
        if dt < 0.3:
            s.mode = "damped"
        else:
            axpy(s.u, s.v, dt if s.mode == "free" else -dt)

    agrees(step, tmp_path, lambda: new_state(mode="free"), dts=(0.5, 0.25, 0.5))


def test_tracers_in_one_array_serve_any_mesh(tmp_path):
    def step(s, dt):
        for n in range(2):
            inner = s.q[1:-1, :, n]
            axpy(s.q[2:, :, 2], inner, dt, inner.shape[0])
        return s.q[:, -1].max()

    def with_rows(rows):
        return lambda: types.SimpleNamespace(q=np.asfortranarray(np.arange(rows * 9.0).reshape(rows, 3, 3)))

    agrees(step, tmp_path, with_rows(5), with_rows(9))


def test_every_number_that_the_step_leaves_in_its_arguments_or_returns_comes_back(tmp_path):
    def step(s, dt):
        axpy(s.u, s.v, dt)
        s.peak = s.added = s.extremes[1] = s.v.max()
        return {"u": {"max": s.u.max()}, "v": {"max": s.peak, "ends": [s.v.min(), dt]}}

    make = lambda: new_state(peak=None, extremes=[0.0, 0.0])
    assert agrees(step, tmp_path, make) == ["u_max", "v_max", "v_ends_1", "v_ends_2"]
    assert {"peak", "added", "extremes_1"} <= stencil_mlir.record(step).export(make(), 0.5).arguments.keys()


def test_a_tables_size_is_that_of_the_table_that_is_passed(tmp_path):
    cell, slot = gtx.Dimension("I"), gtx.Dimension("Slot", kind=gtx.DimensionKind.LOCAL)

    def step(u, neighbors):
        axpy(u, u, 1.0, neighbors.shape[0])

    neighbors = gtx.as_connectivity([cell, slot], cell, np.zeros((2, 2), np.int32))
    library = Library(stencil_mlir.record(step).export(np.ones((2, 2), order="F"), neighbors), tmp_path, "rows")
    u, entries, table = np.ones((5, 2), order="F"), np.zeros((4, 2), np.int32), ctypes.c_void_p()
    assert library.code.stencil_table_create(ctypes.byref(table), field(entries), 0) == 0, library.message
    assert library.init() == 0 and library.run(u, table) == 0, library.message
    assert u[:, 0].tolist() == [2, 2, 2, 2, 1]


Cell, K = gtx.Dimension("Cell"), gtx.Dimension("K", kind=gtx.DimensionKind.VERTICAL)


@gtx.field_operator(backend=stencil_mlir.gt4py.cpu)
def doubled(u: gtx.Field[[Cell, K], float]):
    return 2.0 * u


def test_an_operators_domain_is_computed_in_each_call(tmp_path):
    def step(u, v, owned):
        doubled(u, out=v, domain={Cell: (0, owned), K: (1, u.shape[1])})
        doubled(v, out=u, domain=u.domain)

    u, v = (gtx.as_field([Cell, K], np.ones((4, 3)), allocator=stencil_mlir.gt4py.cpu) for _ in range(2))
    library = Library(stencil_mlir.record(step).export(u, v, 4), tmp_path, "domain")
    u, v, expected = np.ones((7, 5), order="F"), np.zeros((7, 5), order="F"), np.zeros((7, 5))
    assert library.init() == 0 and library.run(u, v, ctypes.c_int64(6)) == 0, library.message
    expected[:6, 1:] = 4
    assert (u == expected).all()


def test_a_view_that_the_model_holds_ties_the_library_to_its_size(tmp_path):
    state = new_state()
    state.owned = state.v[:4]
    step = lambda s: axpy(s.u, s.v) or axpy(s.u, s.owned)
    library = Library(stencil_mlir.record(step).export(state), tmp_path, "held")
    assert library.init() == 0 and library.run(state.u, state.v) == 0, library.message
    assert library.run(new_state(9).u, new_state(9).v) == REFUSED and "had 4 positions" in library.message


def test_a_held_view_without_an_axis_of_one_position_serves_any_size():
    single = np.ones((4, 3, 1), order="F")
    state = types.SimpleNamespace(single=single, plane=single[..., 0], v=np.ones((4, 3), order="F"))
    exported = stencil_mlir.record(lambda s: axpy(s.plane, s.v, float(s.single.ndim))).export(state)
    assert list(exported.arguments) == ["single", "v"] and not exported._step["phases"][0]["guards"]


def test_an_array_of_tracers_has_the_dimensions_of_its_slices():
    exported = stencil_mlir.record(lambda q: axpy(q[..., 0], q[..., 1])).export(np.ones((4, 3, 2), order="F"))
    assert exported._step["variables"][0]["kind"]["field"]["dims"] == ["I", "K", "Axis2"]


class Forcing:
    amplitude = 1.0

    def advance(self):
        self.grow()

    def grow(self):
        self.amplitude += 1


FORCING, SHARED = Forcing(), np.ones((4, 3))


SETTINGS = {"amplitude": 1.0}


def double_amplitude():
    SETTINGS["amplitude"] *= 2


def fill_halo(s, *_):
    s.v[0] = s.v[-1]


def add_up(total):
    total[...] += 1


@pytest.mark.parametrize(
    "step, problem",
    [
        (lambda s: axpy(s.u, s.v, FORCING.amplitude) or FORCING.advance(), "this host call sets `.*amplitude`"),
        (lambda s: axpy(s.u, s.v) or fill_halo(s, s.u), "this host call uses `s.v`"),
        (lambda s: axpy(s.u, s.v, SETTINGS["amplitude"]) or double_amplitude(), "sets `SETTINGS.amplitude`"),
        (lambda s: [add_up(s.total), axpy(s.u, s.v, float(s.total))][1], "as a field and as a number"),
        (lambda s: axpy(SHARED, s.shared), "`s.shared` is also `.*SHARED`"),
        (lambda s: axpy(s.u, s.v, 0.1 * min(1.0, s.single)), "give both one type"),
    ],
)
def test_what_a_library_would_do_differently_is_refused(step, problem):
    state = new_state(total=np.array(1.0), shared=SHARED, single=np.float32(2))
    with pytest.raises(RecordError, match=rf"idioms.py:\d+: error: .*{problem}"):
        stencil_mlir.record(step, host=[Forcing, fill_halo, add_up, double_amplitude]).export(state)


def test_a_host_call_that_sets_an_enclosing_variable_is_refused():
    amplitude = 1.0

    def grow():
        nonlocal amplitude
        amplitude += 1

    def step(s):
        axpy(s.u, s.v, amplitude)
        grow()

    with pytest.raises(RecordError, match="this host call sets `amplitude`"):
        stencil_mlir.record(step, host=[grow]).export(new_state())
