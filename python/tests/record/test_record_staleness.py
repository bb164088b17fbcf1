"""Each way in which a replay could go stale: it is replayed, makes a new recording, or is refused at its line."""

import functools
import inspect
import logging
import random
import threading
import time
import warnings

import numpy as np
import pytest
import xarray
from record_helpers import agrees, axpy, contents, new_state

import stencil_mlir
from stencil_mlir import RecordError

FACTOR = 1.0


def test_a_replay_runs_none_of_the_functions_python():
    def step(s):
        axpy(s.u, s.v, s.dt)
        axpy(s.v, s.w, 2 * s.dt)

    recorded, state, entered = agrees(step), new_state(), []
    inspect.sys.setprofile(lambda frame, event, _: entered.append(frame.f_code.co_qualname))
    try:
        recorded(state)
    finally:
        inspect.sys.setprofile(None)
    assert entered and not [name for name in entered if "step" in name or "Compiled" in name]


def test_scalars_that_derive_from_the_time_step_need_no_new_recording():
    def step(s):
        axpy(s.u, s.v, 0.65 / (s.dt * (0.85 - s.dt)))

    assert agrees(step, between=lambda s, n: vars(s).update(dt=0.1 * (n + 1))).times_recorded == 1


def test_swapped_buffers_need_no_new_recording():
    def step(s):
        axpy(s.u, s.v, s.dt)
        s.u, s.v, s.w = s.v, s.w, s.u

    assert agrees(step).times_recorded == 1


def test_a_cached_factor_is_computed_again_when_its_input_changes():
    def step(s):
        if s.dt != s.previous:
            axpy(s.u, s.w, s.dt)
            s.previous = s.dt
        axpy(s.w, s.v)

    change = lambda s, n: vars(s).update(dt=0.5 + n // 2)
    assert agrees(step, lambda: new_state(previous=0.0), change).times_recorded == 2


def test_a_flag_that_flips_has_a_recording_for_each_value():
    def step(s):
        axpy(*((s.u, s.v) if s.is_even else (s.v, s.u)))
        s.is_even = not s.is_even

    assert agrees(step, lambda: new_state(is_even=True)).times_recorded == 2


def test_counters_and_histories_grow_in_replays():
    def step(s):
        s.step += 1
        axpy(s.u, s.v, float(len(s.log)))
        s.log.append((s.step, s.v.max()))
        return s.log[-1], s.log[0] if s.step % 3 == 0 else None

    assert agrees(step, calls=9).times_recorded <= 4


def test_globals_closures_defaults_and_class_attributes_are_read_again(monkeypatch):
    class Config:
        weight = 1.0

    local = 1.0

    def scaled(by=1.0):
        return by * FACTOR * local * Config.weight

    def between(_, number):
        nonlocal local
        local, Config.weight, scaled.__defaults__ = number + 2.0, number + 3.0, (number + 5.0,)
        monkeypatch.setitem(globals(), "FACTOR", number + 7.0)

    assert agrees(lambda s: axpy(s.u, s.v, scaled()), between=between).times_recorded == 1


def test_a_replaced_function_or_method_is_traced_again():
    class Model:
        def weight(self):
            return 1.0

    def between(s, number):
        if number == 2:
            Model.weight = lambda self: 2.0
        if number == 4:
            s.model.weight = lambda: 3.0

    step = lambda s: axpy(s.u, s.v, s.model.weight())
    assert agrees(step, lambda: new_state(model=Model()), between).times_recorded == 3


@pytest.mark.parametrize(
    "change",
    [
        lambda s: vars(s).update(v=s.u),
        lambda s: vars(s).update(v=s.u[::-1]),
        lambda s: vars(s).update(v=np.asfortranarray(s.v)),
        lambda s: vars(s).update(u=np.ones((5, 6)), v=np.ones((2, 6))),
        lambda s: vars(s).update(dt=2),
    ],
)
def test_other_aliases_layouts_and_types_are_recorded_again(change):
    def step(s):
        axpy(s.u, s.v, s.dt)
        return s.v is s.u, s.u.max(), s.v.min()

    assert agrees(step, between=lambda s, n: n == 3 and change(s)).times_recorded == 2


def test_objects_that_become_one_are_recorded_again():
    def step(s):
        s.first.dt = 5.0
        axpy(s.u, s.v, s.second.dt)

    join = lambda s, n: n == 3 and vars(s).update(second=s.first)
    assert agrees(step, lambda: new_state(first=new_state(), second=new_state()), join).times_recorded == 2


def test_views_of_one_array_keep_their_order():
    def step(s):
        axpy(s.u, s.v, s.dt)
        axpy(s.v[:, 1:], s.w.T[:2].T, rows=4)
        s.row[...] = s.row * 2
        axpy(s.w[::-1], s.u)

    def make():
        s = new_state()
        s.row = s.w[3]
        return s

    assert agrees(step, make).times_recorded == 1


@pytest.mark.parametrize(
    "numpy_work",
    [
        lambda s: np.maximum(np.max(s.v[1:-1, :].ravel(order="K")), s.w[0, 0]),
        lambda s: (s.v.min(), np.amin(s.v[:1]), s.v[-3:, :2].max(), s.v[::2].max(), s.v.max(axis=0)),
        lambda s: float(np.abs(s.v).sum()) + np.linalg.norm(s.v),
        lambda s: s.v.fill(s.v.mean()),
        lambda s: np.multiply(s.v, 0.5, out=s.v),
        lambda s: np.clip(s.v, 0, 0.5, s.v),
        lambda s: np.copyto(s.u, s.v),
        lambda s: np.add.at(s.v, [0, 0], 1.0),
        lambda s: s.v.__setitem__(s.v < 0, 0.0),
        lambda s: axpy(s.v * 2 + 1, s.u, s.v.sum()),
        lambda s: axpy(s.v, s.u, 1 / float(s.v.max())),
        lambda s: axpy(np.ones_like(s.v), s.v) or axpy(s.v, (new := np.zeros((4, 3)))) or new,
        lambda s: axpy(s.v, (twice := s.u * 2), rows=twice.shape[0]) or [*twice.mean(axis=0)],
        lambda s: (np.mgrid[0:3].__iadd__(1), np.mgrid[0:3]),
        lambda s: (s.v.tolist(), s.v[[0, 2]], s.v[1, 1], f"{s.v}", np.nonzero(s.v > 0)),
    ],
)
def test_numpy_on_a_field_sees_and_leaves_the_right_values(numpy_work):
    def step(s):
        axpy(s.u, s.v, s.dt)
        s.v[0] += 0.125
        result = numpy_work(s)
        axpy(s.v, s.w, s.dt)
        axpy(s.w, s.v, s.dt)
        return result

    assert agrees(step).times_recorded == 1


def test_an_array_without_axes_is_read_when_the_call_that_takes_it_as_a_number_runs():
    def step(s):
        s.time += s.dt
        axpy(s.u, s.v, s.time)

    assert agrees(step, lambda: new_state(time=np.array(0.5))).times_recorded == 1


def test_the_coordinates_of_a_labelled_array_are_read_after_they_change():
    def step(s):
        s.labelled["K"] = s.labelled["K"] + s.dt
        return s.labelled["K"].values

    recorded, state = stencil_mlir.record(step), new_state(labelled=xarray.DataArray([1.0], {"K": [0.0]}))
    assert [recorded(state).item() for _ in range(3)] == [0.25, 0.5, 0.75]


def test_numpys_checks_stop_a_replay_before_the_next_call():
    def step(s):
        np.testing.assert_array_less(s.w, 2)
        with np.errstate(all="raise"):
            axpy(s.u, s.v, np.float64(1) / s.dt)

    recorded = agrees(step)
    for change, error in [(dict(w=np.full((4, 3), 3.0)), AssertionError), (dict(dt=0.0), FloatingPointError)]:
        vars(state := new_state()).update(change)
        with pytest.raises(error), warnings.catch_warnings(action="ignore"):
            recorded(state)
        assert (state.v == new_state().v).all() and np.geterr()["divide"] == "warn"


def test_an_exception_in_a_replay_leaves_the_hosts_contexts():
    events = []

    class Region:
        def __enter__(self):
            events.append("enter")

        def __exit__(self, kind, *_):
            events.append(kind)

    def step(region, rows):
        with region:
            axpy(state.u, state.v)
        with region:
            axpy(state.u, state.v, rows=rows)

    recorded, state = stencil_mlir.record(step, host=[Region]), new_state()
    with pytest.raises(stencil_mlir.ArgumentError):
        recorded(Region(), 9)
    assert events == ["enter", None, "enter", stencil_mlir.ArgumentError]


def test_a_maximum_is_nan_if_an_element_is():
    def step(s):
        axpy(s.u, s.v)
        return bool(np.isnan(s.v.max()))

    agrees(step, between=lambda s, n: n == 2 and s.u.__setitem__((0, 0), np.nan))


def test_a_copy_is_reduced_as_it_was_when_it_was_made():
    def step(s):
        axpy(s.u, s.v)
        before = s.v.flatten()
        axpy(s.u, s.v, 100.0)
        return before.max()

    agrees(step)


def test_host_calls_run_in_their_place_and_pass_their_results_on():
    class Exchange:
        def start(self, field, *, weight):
            field[2:] = weight * field[:2]
            return [field]

        def wait(self, handle):
            handle[0][3] += 1

    def step(s):
        axpy(s.u, s.v)
        handle = s.exchange.start(s.v, weight=s.dt)
        axpy(s.u, s.w, float(largest(s.v)))
        s.exchange.wait(handle)
        axpy(s.v, s.u, rows=4)

    def largest(field):
        return max(field.ravel())

    assert agrees(step, lambda: new_state(exchange=Exchange()), host=[Exchange, largest]).times_recorded == 1


def test_a_host_call_that_changes_what_the_step_reads_is_an_error():
    def advance(s):
        s.dt *= 2

    def step(s):
        advance(s)
        axpy(s.u, s.v, s.dt)

    with pytest.raises(RecordError, match=rf"staleness.py:{step.__code__.co_firstlineno + 2}: .*has changed `dt`"):
        stencil_mlir.record(step, host=[advance])(new_state())


def test_a_host_call_that_changes_a_set_that_the_step_reads_is_an_error():
    def schedule(s):
        s.active ^= {"radiation"}

    step = lambda s: [schedule(s), "radiation" in s.active]
    with pytest.raises(RecordError, match="has changed this set"):
        stencil_mlir.record(step, host=[schedule])(new_state(active=set()))


def test_output_clocks_and_random_numbers_are_replayed(capsys, caplog):
    logger = logging.getLogger("model")

    def step(s):
        start = time.perf_counter()
        axpy(s.u, s.v, s.own.random() + s.rng.normal())
        print("maximum", s.v.max())
        logger.info(f"step {s.dt}")
        elapsed.append(time.perf_counter() - start)

    elapsed, state, plain = [], *(new_state(own=random.Random(1), rng=np.random.default_rng(1)) for _ in range(2))
    recorded = stencil_mlir.record(step)
    for level in logging.WARNING, logging.WARNING, logging.INFO:
        caplog.set_level(level, "model")
        recorded(state)
        printed = capsys.readouterr().out
        step(plain)
        assert printed == capsys.readouterr().out == f"maximum {plain.v.max()}\n"
    assert caplog.messages == ["step 0.25"] * 2 and len(set(elapsed)) == 6 and recorded.times_recorded == 2
    assert len({(one.pathname, one.lineno, one.funcName) for one in caplog.records}) == 1


def test_skipped_calls_are_left_out():
    notes = []

    def step(s):
        note("started")
        axpy(s.u, s.v)

    def note(text):
        notes.append(text)

    stencil_mlir.record(step, skip=[note])(new_state())
    assert not notes


@pytest.mark.parametrize("is_first", [True, False])
def test_a_cached_property_that_cannot_be_traced_is_filled_by_plain_python(is_first):
    class Model:
        def __init__(self):
            self.s = new_state()

        @functools.cached_property
        def weight(self):
            return 2.0 if self.s.v.sum() > 0 else 3.0

    def step(model):
        axpy(model.s.u, model.s.v, model.weight if is_first else 50.0)
        axpy(model.s.v, model.s.w, model.weight)

    assert agrees(step, Model).times_recorded == 1


@pytest.mark.parametrize(
    "work, problem",
    [
        (lambda s: 1 if s.v.max() > 1 else 2, "known only once the step is running"),
        (lambda s: [0] * int(s.v[0, 0]), "known only once the step is running"),
        (lambda s: [x for x in s.v.tolist()], "known only once the step is running"),
        (lambda s: len(s.v[s.v > 0]) or 1, "known only once the step is running"),
        (lambda s: isinstance(max(1, float(s.v.max())), int), "known only once the step is running"),
        (lambda s: s.v.resize(20), "cannot see what `resize` does"),
        (lambda s: time.time() > 0 or 1, "known only once the step is running"),
        (lambda s: open("/dev/null"), "cannot see what `open` does"),  # noqa: SIM115
        (lambda s: next(s.numbers), "cannot see what"),
        (lambda s: np.random.shuffle(s.log), "cannot see what"),
        (lambda s: s.local.value, "cannot follow the attributes of a _local"),
        (lambda s: setattr(s.v, "shape", (3, 4)), "cannot change `shape`"),
        (lambda s: setattr(s, "rest", iter([1])), "cannot keep this iterator"),
    ],
)
def test_what_cannot_be_replayed_is_refused_at_its_line_before_anything_is_written(work, problem):
    def step(s):
        s.step += 1
        axpy(s.u, s.v)
        work(s)

    state = new_state(numbers=iter([1]), local=threading.local())
    before = contents([state.step, state.v])
    with pytest.raises(RecordError, match=rf"staleness.py:{work.__code__.co_firstlineno}: error: .*{problem}"):
        stencil_mlir.record(step)(state)
    assert contents([state.step, state.v]) == before


def test_a_function_that_never_settles_gets_a_warning_that_names_the_cause():
    def step(s):
        for _ in range(s.step):
            axpy(s.u, s.v)

    with pytest.warns(RuntimeWarning, match="change of `s.step`"):
        agrees(step, between=lambda s, n: vars(s).update(step=n), calls=17)


def test_a_refused_call_in_a_replay_names_its_line():
    def step(s):
        axpy(s.u, s.v, rows=9)

    with pytest.raises(stencil_mlir.ArgumentError) as raised:
        stencil_mlir.record(step)(new_state())
    assert f"staleness.py:{step.__code__.co_firstlineno + 1}" in raised.value.__notes__[0]


def test_a_refused_call_that_the_function_handles_is_not_recorded():
    def step(s):
        try:
            axpy(s.u, s.v)
        except stencil_mlir.ArgumentError:
            s.step += 1

    with pytest.warns(RuntimeWarning, match="ran as plain Python"):
        agrees(step, between=lambda s, n: vars(s).update(u=s.w.astype(np.float64 if n % 2 else np.float32)))


def test_a_cached_function_that_reads_what_the_step_has_changed_is_refused():
    state = new_state()
    for cached in functools.cache(lambda: state.dt), functools.cache(lambda: state.v.max()):

        def step(weight=cached):
            state.dt += 1
            axpy(state.u, state.v)
            axpy(state.u, state.w, weight())

        with pytest.raises(RecordError, match="cannot see"):
            stencil_mlir.record(step)()


def test_a_recording_keeps_no_array_alive():
    import weakref

    recorded, state = stencil_mlir.record(lambda s: axpy(s.u, s.v) or s.v.max()), new_state()
    recorded(state)
    array = weakref.ref(state.v)
    del state
    assert array() is None
