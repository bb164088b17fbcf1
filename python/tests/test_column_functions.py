"""`stencil_mlir.column`: the language against plain Python, its errors, and the kinds of arguments."""

import dataclasses
import enum
import math
import runpy
import sys
from types import SimpleNamespace
from typing import Annotated, NamedTuple

import gt4py.next as gtx
import numpy as np
import pytest
import xarray as xr

import stencil_mlir
from stencil_mlir import ArgumentError, CompileError, FaultError, HalfLevels, Levels, column

GRAVITY = 9.8


def profiles(*shape, dtype=np.float64):
    return np.random.default_rng(sum(shape)).normal(0, 2, shape).astype(dtype)


def agree(function, *args, rtol=0.0, **options):
    """Asserts that a compiled call and a plain one leave and return the same, and returns the results."""
    runs = []
    for variant in function.with_options(**options), function.with_options(target="python"):
        copies = [one.copy("K") if isinstance(one, np.ndarray) else one for one in args]
        result = variant(*copies)
        results = [] if result is None else list(result) if isinstance(result, tuple) else [result]
        runs.append(results + [one for one in copies if isinstance(one, np.ndarray)])
    for ours, plain in zip(*runs, strict=True):
        np.testing.assert_allclose(ours, plain, rtol, strict=True)
    return runs[0]


def defined(tmp_path, body, parameters="t: Levels, x=1.5"):
    """Returns a column function whose body starts on line 5 of its file."""
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    head = "import math, numpy as np\nfrom stencil_mlir import Levels, column\n@column\n"
    (file := tmp_path / "scheme.py").write_text(f"{head}def f({parameters}):\n{lines}")
    return runpy.run_path(str(file))["f"]


def first_above(t, limit):
    for k in range(len(t)):
        if t[k] > limit:
            return k, t[k]
    return -1, limit


@column
def search(t: Levels, limit):
    k, value = first_above(t, limit=limit)
    while True:
        below = t[k - 1]
        if below < value or k <= 1 - len(t):
            break
        k -= 1
    for j in range(len(t) - 1, -1, -2):
        if j % 3 == 0:
            continue
        t[j] += below
    if k < 0:
        return k, 0.0
    return k // 2, value


@pytest.mark.parametrize("order", "CF")
def test_control_flow(order, target):
    agree(search, profiles(37, 9).copy(order), 2.5, target="gpu_staged" if target == "gpu" else target)


def test_one_column_is_plain_python(capsys):
    @column
    def loud(t: Levels):
        print("top", t[0])
        return search(t, 0.0)[0]

    assert loud(np.array([-1.0, -2.0, 3.0])) == loud.plain(np.array([-1.0, -2.0, 3.0])) == 1
    assert capsys.readouterr().out == "top -1.0\n" * 2
    with pytest.warns(UserWarning, match="`print` does nothing in compiled code"):
        assert loud(np.array([[-1.0, -2.0, 3.0]])).tolist() == [1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_promotion_is_numpys(dtype):
    @column
    def mixed(t: Levels, n, x):
        weak = t[0] * 0.1 + x / 3 + len(t)
        return weak, t[0] * n, t[0] * np.float64(x), math.sqrt(abs(t[1])) * t[0], n / 2, n - 1, t[0] > 0.1

    results = agree(mixed, profiles(5, 3, dtype=dtype), np.arange(5, dtype=np.int32), 0.7)
    assert [result.dtype for result in results[:7]] == [dtype, float, float, dtype, float, np.int32, bool]


def test_division_rounding_and_extremes():
    @column
    def table(a, b, x):
        return a // b, a % b, x // b, x % b, round(x), int(x), max(x, 0.0), max(0.0, x * np.nan), 2**-1, (-a) ** 3

    a, b = (np.repeat([7, -7, 6], 2), np.tile([2, -2], 3))
    agree(table, a, b, np.array([2.5, -2.5, 3.5, -0.5, 0.0, -7.25]))


def test_maths_functions():
    @column
    def maths(x):
        ours = np.exp(x) + np.log1p(x) + np.arctan2(x, 2) + np.tanh(x) + x**0.3 + np.clip(x, 0.3, 0.6) + np.cbrt(x)
        return ours, math.erf(x) + math.gamma(x) + math.asin(x) + math.pow(x, 1.5) + math.copysign(2, x) + math.pi

    agree(maths, np.linspace(0.1, 0.9, 9), rtol=1e-15)


class Phase(enum.Enum):
    ICE = enum.auto()
    WATER = enum.auto()


class Species(enum.IntEnum):
    CLOUD = 0
    RAIN = 1


@dataclasses.dataclass(frozen=True)
class Settings:
    rate: float = 0.5
    phase: Phase = Phase.ICE

    @property
    def twice(self):
        return 2 * self.rate


class State(NamedTuple):
    t: Levels
    z: HalfLevels
    surface: np.ndarray


DEFAULTS, POWERS = Settings(0.25), 2.0 ** np.arange(5)


def decay(q, settings):
    for k in range(len(q)):
        q[k] *= settings.rate


def test_records_enums_tables_and_tracers():
    @column
    def scheme(q: Annotated[np.ndarray, "K", "Tracer"], state, settings, extra: Levels | None = None):
        decay(q[:, Species.RAIN], DEFAULTS)
        old = q.copy()
        for k in range(1, len(q)):
            phase = Phase.ICE if state.t[k] < 0 else Phase.WATER
            if phase is settings.phase:
                for n in range(q.shape[1]):
                    q[k, n] += settings.twice * old[k - 1][n] * (state.z[k] - state.z[k + 1])
        return state.surface * POWERS[int(abs(state.t[0])) % 5] + (0.0 if extra is None else extra[-1])

    state = State(profiles(11, 6), profiles(11, 7), profiles(11))
    agree(scheme, profiles(11, 6, 2), state, Settings())
    agree(scheme, profiles(11, 6, 2), state, Settings(0.1, Phase.WATER), profiles(6))


def test_what_changes_after_compiling_is_seen(monkeypatch):
    factor, table, terms = 2.0, np.array([1.0, 2.0]), [0.5]

    def helper(x):
        return x

    @column
    def scaled(x):
        total = helper(x) * factor * GRAVITY * table[-1] * DEFAULTS.twice
        for term in terms:
            total += term
        return total

    def check():
        assert scaled(np.ones(1)) == scaled.plain(1.0) not in seen
        seen.append(scaled.plain(1.0))

    seen = []
    check()
    factor = 3.0
    check()
    table[-1] = 5.0
    check()
    table = np.array([7.0, 7.0, 7.0])
    check()
    terms.append(1.0)
    check()
    monkeypatch.setattr(sys.modules[__name__], "GRAVITY", 1.6)
    check()
    monkeypatch.setattr(sys.modules[__name__], "DEFAULTS", Settings(4.0))
    check()
    helper.__code__ = first_above.__code__
    with pytest.raises(CompileError, match="missing its argument `limit`"):
        scaled(np.ones(1))


def test_a_file_that_has_changed_is_refused(tmp_path):
    (file := tmp_path / "helper.py").write_text("def half(x):\n    return x / 2\n")
    half = runpy.run_path(str(file))["half"]
    file.write_text("def half(x):\n    return x / 3\n")
    with pytest.raises(CompileError, match="no longer holds `half`"):
        column(half)(np.ones(2))


@pytest.mark.parametrize(
    ("body", "plain_error", "message"),
    [
        (
            "for k in range(len(t)):\n    t[k] = t[k + 1]",
            IndexError,
            r"scheme.py:6:16: the index of `t\[k \+ 1\]` is out",
        ),
        ("t[int(t[0] * 9)] = 0", IndexError, "5:5: the index of"),
        ("return t[-5]", IndexError, "out of range"),
        ("k = 0\nwhile t[k] < 99:\n    k += 1\nreturn k", IndexError, "6:11: the index of"),
        ("return 1 // int(t[0] > 0)", ZeroDivisionError, "divides an integer by zero"),
        ("for k in range(int(t[0] * math.inf)):\n    t[0] += 1", OverflowError, "makes an integer of NaN"),
        ("return np.int32(t[0]) * 2**30", RuntimeWarning, "overflows int32"),
        ("return np.int64(t[0]) + 0x7FFFFFFFFFFFFFFF", RuntimeWarning, "overflows int64"),
        ("assert t[0] > 0, 'too cold'\nt[0] = 1", AssertionError, "too cold"),
        ("if t[0] < 0:\n    raise ValueError('too cold')\nreturn t[0]", ValueError, "too cold"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_what_fails_in_python_fails_compiled(tmp_path, body, plain_error, message):
    function, t = defined(tmp_path, body), np.tile([[3.0], [-3.0]], (9, 4))
    with pytest.raises(plain_error) as raised:
        function.with_options(target="python")(t.copy())
    assert raised.value.__notes__[0].startswith("in the column at Cell = ")
    with pytest.raises(FaultError, match=message):
        function(t)


def test_a_scheme_that_is_switched_off(tmp_path):
    function, t = defined(tmp_path, "if x is None:\n    return\nt[0] = x"), profiles(3, 4)
    assert function(t, None) is None and function(t, None) is None and (t == profiles(3, 4)).all()
    function(t, 2.0)
    assert (t[:, 0] == 2).all()


def test_an_index_that_depends_on_the_call():
    @column
    def layer(t: Levels, z: HalfLevels, k):
        return t[k] * (z[k] - z[k + 1])

    for k in 2, 0, -1, 3:
        agree(layer, profiles(3, 4), profiles(3, 5), k)
    for interfaces, k in (5, 4), (4, 3), (5, -5), (5, 2**62):
        with pytest.raises(FaultError, match="out of range"):
            layer(profiles(3, 4), profiles(3, interfaces), k)

    # The exported program checks nothing in its columns, and refuses a call that would need such a check.
    text = column(layer.__wrapped__).to_mlir(profiles(3, 4), profiles(3, 5), 2)
    assert "stencil.reduce" not in text
    with pytest.raises(ArgumentError, match="compiled for k >= 0"):
        stencil_mlir.compile(text)(profiles(3, 4), profiles(3, 5), -1, np.zeros(3))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("if t[0] > 0:\n    y = 1\nreturn y", "7:12: error: `y` may have no value here; give it one before"),
        ("for k in range(len(t)):\n    pass\nreturn k", "`k` may have no value"),
        ("t *= 2", "5:5: error: `t` is an array, where a number is needed; loop over its elements"),
        ("return t.sum()", "is an array, where a number is needed; loop"),
        ("return t[1:][0]", "write a loop over the indices"),
        ("return sum(y for y in t)", "write a `for` loop"),
        ("for y in t:\n    pass", "loop over indices"),
        ("return t[x]", "`x` may be a float; make it an integer with `int"),
        ("return x[0]", "a parameter that is an array needs its axes"),
        ("return np.zeros(int(t[0]))[0]", "the same in all columns"),
        ("a = t if t[0] > 0 else t.copy()", "is an array on one path, and a different one on another"),
        ("if t[0] > 0:\n    return 1.0", "must return the same count of numbers on every path"),
        ("return t", "take the array as a parameter, and fill it"),
        ("return f(t)", "`f` calls itself; write a loop"),
        ("return (t[0] > 0) + (t[1] > 0)", "convert one with `int"),
        ("return 2 ** len(t)", "make the base a float"),
        ("return np.interp(x, x, x)", "write it with arithmetic"),
        ("return undefined", "`undefined` is not defined"),
        ("try:\n    pass\nfinally:\n    pass", "test for the case with `if`"),
    ],
)
def test_refusals_name_the_line_and_the_way_out(tmp_path, body, message):
    with pytest.raises(CompileError, match=message) as raised:
        defined(tmp_path, body)(profiles(3, 4))
    assert "scheme.py:" in str(raised.value)


@column
def weigh(t: Levels, dz: Levels, scale):
    t[-1] *= scale
    return t[0] * dz[0]


def test_bad_arguments():
    t, dz = profiles(3, 4), profiles(4)
    cases = {
        "`dz` has 3 elements along K, but `t` has 4": (t, dz[1:], 1.0),
        r"`scale` has 4 elements along Cell": (t, dz, dz),
        "has the type complex128": (t.astype(complex), dz, 1.0),
        "share memory": (t, t, 1.0),
        "masked": (np.ma.masked_less(t, 0), dz, 1.0),
        "missing a required argument": (t, dz),
    }
    for message, args in cases.items():
        with pytest.raises(ArgumentError, match=message):
            weigh(*args)
    with pytest.raises(CompileError, match="writes to an array that columns share"):
        weigh(dz, t, 1.0)
    assert (t == profiles(3, 4)).all()
    assert weigh(t[:0], dz, 1.0).shape == (0,)


def test_a_repeated_call_takes_its_own_arguments():
    table = np.array([2.0])

    @column
    def layer(t: Levels, k, x):
        return t[k] * x * table[0], k

    t, out = profiles(2, 3, 4), (np.zeros((2, 3)), np.zeros((2, 3), np.int8))
    for k, x in (1, 0.5), (1, 0.25), (-1, 0.25), (1, 2), (1, 3):
        t, table[0] = t + 1, x
        for results in layer(t, k, x), layer(x=x, t=t, k=k), layer(t, k, x=x, out=out):
            assert (results[0] == t[..., k] * x * x).all() and (results[1] == k).all()
        assert results[1] is out[1]


def test_a_recording_follows_arguments_and_constants(monkeypatch):
    @column
    def fall(t: Levels, settings, k, dt):
        t[k] += GRAVITY * POWERS[1] * settings.rate * dt
        return t[0]

    def step(state):
        state.top = fall(state.t, state.settings, state.k, dt=state.dt / 2)

    states = [SimpleNamespace(t=profiles(3, 4), settings=SimpleNamespace(rate=0.5), k=0, dt=1.0) for _ in range(2)]
    recorded, tops = stencil_mlir.record(step), []
    for number, times in enumerate([1, 1, 1, 2, 3]):
        if number == 3:
            monkeypatch.setattr(sys.modules[__name__], "GRAVITY", 1.6)
        for function, state in zip([step, recorded], states):
            state.dt, state.settings.rate, state.k = 1.0 + number, 0.5 / (1 + number), -(number == 4)
            function(state)
        tops.append([state.top for state in states])
        assert (states[0].t == states[1].t).all() and recorded.times_recorded == times
    assert all((plain == replayed).all() for plain, replayed in tops)


def test_gt4py_fields():
    cell, k = gtx.Dimension("Cell"), gtx.Dimension("K", gtx.DimensionKind.VERTICAL)
    values, dz = profiles(3, 4), profiles(4)
    t = gtx.as_field(gtx.domain({cell: (2, 5), k: (0, 4)}), values)
    result = weigh(t, gtx.as_field([k], dz), 2.0)
    assert result.domain == gtx.domain({cell: (2, 5)})
    assert (result.asnumpy() == values[:, 0] * dz[0]).all() and (t.asnumpy()[:, -1] == 2 * values[:, -1]).all()
    with pytest.raises(ArgumentError, match="different points along Cell"):
        weigh(t, dz, gtx.as_field([cell], np.ones(3)))


def test_xarray_fields_are_matched_by_name():
    xarray = pytest.importorskip("xarray")
    t = xarray.DataArray(profiles(4, 3, 3), dims=("K", "lat", "lon"), coords={"lat": [10, 20, 30]})
    dz, scale = (
        xarray.DataArray(profiles(3, 4), dims=("lon", "K")),
        xarray.DataArray(profiles(3, 3), dims=("lon", "lat")),
    )
    dz.attrs["domain"] = "EUR-11"
    before, out = t.copy(), xarray.zeros_like(scale, np.float32)
    xarray.testing.assert_equal(weigh(t, dz, scale), before[0] * dz[:, 0])
    xarray.testing.assert_identical(t[-1], before[-1] * scale)
    assert weigh(t, dz, 1.0, out=out) is out
    assert (out == (before[0] * dz[:, 0]).astype(np.float32)).all()
    with pytest.raises(ArgumentError, match="different points along lat"):
        weigh(t, dz, scale.assign_coords(lat=[30, 20, 10]))
    with pytest.raises(ArgumentError, match=r"has no dimension K, only \(lev, lat, lon\); rename"):
        weigh(t.rename(K="lev"), dz, 1.0)


@column
def warm(t: Levels, by):
    for k in range(len(t)):
        t[k] += by


@column
def top(t: Levels, weight):
    return weight * t[0]


def test_a_recording_never_uses_a_constant_from_before_the_step():
    clock, t = SimpleNamespace(time=0.0, steps=0), np.zeros((2, 2))

    @column
    def force(t: Levels):
        t[0] += clock.time

    def advance():
        clock.time += 0.0 if clock.steps < 2 else 1.0

    def step():
        clock.steps += 1
        advance()
        force(t)

    with pytest.raises(stencil_mlir.RecordError, match="`force` uses has changed"):
        stencil_mlir.record(step)()
    with_host = stencil_mlir.record(step, host=[advance])
    with_host()
    with pytest.raises(stencil_mlir.RecordError, match="`force` uses has changed"):
        with_host()


def test_a_property_may_use_only_what_all_columns_share():
    @dataclasses.dataclass
    class State:
        t: Levels
        z: Levels
        levels = property(lambda self: len(self.z))
        mean = property(lambda self: self.t.sum() / self.levels)

    @column
    def lowest(s):
        return s.t[s.levels - 1]

    @column
    def anomaly(s):
        return s.t[0] - s.mean

    state = State(np.arange(10.0).reshape(2, 5), np.arange(5.0))
    assert lowest(state).tolist() == [4, 9]
    for call in anomaly, stencil_mlir.record(lambda s: anomaly(s)):
        with pytest.raises(ArgumentError, match="`s.mean` uses `t`"):
            call(state)


def test_data_from_a_file_is_decoded_and_no_write_to_it_is_lost(tmp_path):
    packing = {"scale_factor": 0.5, "add_offset": 273.0, "_FillValue": -999}
    packed = xr.DataArray(np.array([[20, 1], [-999, 2]], np.int16), dims=("cell", "K"), attrs=packing)
    np.testing.assert_array_equal(top(packed, 1.0), [283, np.nan])
    xr.Dataset({"t": (("cell", "lev"), np.ones((2, 2)))}).to_netcdf(tmp_path / "t.nc")
    recorded = stencil_mlir.record(lambda t: warm(t, 1.0))
    recorded(xr.load_dataset(tmp_path / "t.nc").t.rename(lev="K"))
    with xr.open_dataset(tmp_path / "t.nc") as lazy:
        assert top(lazy.t.rename(lev="K"), 2.0).values.tolist() == [2, 2]
        with pytest.raises(ArgumentError, match=r"`t` is written .* call `.load\(\)`"):
            warm(lazy.t.rename(lev="K"), 1.0)
        with pytest.raises(stencil_mlir.RecordError, match="loaded and decoded"):
            recorded(lazy.t.rename(lev="K"))


def test_labels_and_names_that_do_not_agree_are_refused():
    t = xr.DataArray(np.ones((3, 2)), dims=("nCells", "K"), coords={"nCells": [1, 2, 3]})
    weight, recorded = t.isel(K=0).copy(), stencil_mlir.record(lambda t, weight: top(t, weight))
    recorded(t, weight)
    with pytest.raises(ArgumentError, match="different points"):
        recorded(t, weight.assign_coords(nCells=[3, 2, 1]))
    with pytest.raises(ArgumentError, match="nCells and Cell mean the same"):
        top(t, weight.rename(nCells="Cell"))


@pytest.mark.parametrize("dtype", [int, bool])
def test_out_cannot_drop_a_fraction(dtype):
    with pytest.raises(CompileError, match="cannot hold this result"):
        top(np.full((2, 2), 0.9), 1.0, out=np.zeros(2, dtype))
