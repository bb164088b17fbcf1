"""The ways to call a stencil, and the calls that are refused."""

# The linter takes stencils for Python, where assigning to a parameter has no effect.
# ruff: noqa: F841

import enum
import subprocess
import sys
import types

import numpy as np
import pytest
from gt4py import storage
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import IJ, PARALLEL, Field, computation, interval
from gtscript_fields import SHAPE, Floats, noise
from numpy.testing import assert_array_equal

from stencil_mlir import ArgumentError, CompileError

Pairs = Field[IJ, (np.float64, (2,))]
DOMAIN, ORIGIN = (4, 4, 6), dict.fromkeys(["a", "pairs", "out"], (0, 0, 0))


@gtscript.enum
class Sign(enum.IntEnum):
    KEPT = 1
    FLIPPED = 2


def blend(a: Floats, pairs: Pairs, out: Floats, weight: float = 2.0, *, times: int = 1):
    with computation(PARALLEL), interval(...):
        out = weight * a[1, 0, 0] + times * pairs[0, 0][1]


def arguments():
    (a, out), (pairs,) = noise(2), noise(1, (5, 4, 2))
    return dict(a=a, pairs=pairs, out=out, weight=2.0, times=1)


def blended(a, pairs, out, weight, times):
    return np.concatenate([weight * a[1:] + times * pairs[:-1, :, 1:], out[-1:]])


def labelled(array, **attributes):
    return types.SimpleNamespace(__array_interface__=array.__array_interface__, base=array, **attributes)


def read_only(array):
    return np.broadcast_to(array, array.shape)


@pytest.fixture(params=["ordinary", "frozen"])
def call(request, stencil):
    """`blend`, after a good call. GT4Py checks only the first call with any set of shapes."""
    built = stencil(blend)
    call = built if request.param == "ordinary" else built.freeze(origin=ORIGIN, domain=DOMAIN)
    call(**arguments())
    return call


def test_defaults_and_keywords(stencil):
    built = stencil(blend)
    for args, kwargs, weight, times in [((), {}, 2, 1), ((3.0,), dict(times=5), 3, 5)]:
        given = arguments()
        expected = blended(**given | dict(weight=weight, times=times))
        built(given["a"], given["pairs"], given["out"], *args, **kwargs)
        assert_array_equal(given["out"], expected)
    with pytest.raises(TypeError, match="too many positional"):
        built(*given.values())
    with pytest.raises(TypeError, match="missing a required argument: 'out'"):
        built(given["a"], given["pairs"])


@pytest.mark.parametrize(
    ("name", "spoil", "problem"),
    [
        ("a", lambda a: a.astype(np.float32), "must have type float64"),
        ("a", lambda a: a.astype(">f8"), "type >f8"),
        ("a", lambda a: a[..., 0], "must have 3 axes, not 2"),
        ("a", lambda a: None, "must be an array"),
        ("a", lambda a: np.ma.masked_greater(a, 0), "has masked elements"),
        ("pairs", lambda pairs: labelled(pairs, __gt_dims__=("I", "K", "0")), r"must have the axes \(I, J\)"),
        ("out", read_only, "read-only"),
        ("out", np.ndarray.tolist, "must be an array, not a list"),
        ("weight", str, "must be a scalar of type float64"),
        ("times", float, "must be a scalar of type int64"),
    ],
)
def test_a_bad_argument_is_refused_by_name(call, name, spoil, problem):
    given = arguments()
    with pytest.raises(ArgumentError, match=f"`{name}`.*{problem}"):
        call(**given | {name: spoil(given[name])})
    assert_array_equal(given["out"], arguments()["out"])


@pytest.mark.parametrize(
    ("origin", "domain", "changed", "problem"),
    [
        ({}, SHAPE, {}, "`a`"),
        (dict(out=(0, -1, 0)), DOMAIN, {}, "`out`"),
        (dict(out=(0, 0.5, 0)), DOMAIN, {}, "`out` must have an origin of 3 integers"),
        ({}, (4, 4), {}, "three sizes"),
        ({}, (4, -4, 6), {}, "three sizes"),
        ({}, DOMAIN, dict(pairs=np.zeros((5, 4, 3), order="F")), "`pairs` must have the data dimensions"),
        ({}, DOMAIN, dict(wait=1), "`wait` is no parameter"),
    ],
)
def test_a_frozen_call_must_fit_its_arrays(stencil, origin, domain, changed, problem):
    given = arguments() | changed
    with pytest.raises(ArgumentError, match=problem):
        stencil(blend).freeze(origin=ORIGIN | origin, domain=domain)(**given)
    assert_array_equal(given["out"], arguments()["out"])


def test_objects_that_hold_arrays(call):
    class Labelled:
        """Like an array of xarray's, with a coordinate that happens to be called `mask`."""

        mask = np.ones(3)

        def __array__(self, dtype=None, copy=None):
            return given["out"]

    given = arguments()
    expected = blended(**given)
    a, pairs = labelled(given["a"].T, __gt_dims__="KJI"), np.ma.masked_invalid(given["pairs"])
    call(**given | dict(a=a, pairs=pairs, out=Labelled()))
    assert_array_equal(given["out"], expected)


def test_a_field_may_bring_its_origin(stencil):
    given = arguments()
    expected = blended(**given)
    stencil(blend)(
        **given | dict(a=labelled(np.asfortranarray(np.pad(given["a"], 1)), __gt_origin__=(1, 1, 1))), domain=DOMAIN
    )
    assert_array_equal(given["out"], expected)


def test_awkward_names_and_enums(stencil):
    @stencil
    def awkward(self: Floats, unused: Floats, time: float, ni: int, sign: Sign):
        with computation(PARALLEL), interval(...):
            self = time + ni if sign == Sign.KEPT else -time

    (out,) = noise(1)
    awkward(self=out, unused=None, time=0.5, ni=2, sign=Sign.KEPT)
    assert (out == 2.5).all()
    frozen = awkward.freeze(origin=dict.fromkeys(["self", "unused"], (0, 0, 0)), domain=SHAPE)
    frozen(self=out, unused=None, time=0.5, ni=2, sign=Sign.FLIPPED)
    assert (out == -0.5).all()


def test_a_parameter_cannot_hide_an_option(stencil):
    def hiding(domain: Floats):
        with computation(PARALLEL), interval(...):
            domain = 1.0

    with pytest.raises(CompileError, match="rename the parameter `domain`"):
        stencil(hiding)


def test_overlapping_arguments_act_in_statement_order(stencil):
    @stencil
    def copy_twice(a: Floats, b: Floats, c: Floats):
        with computation(PARALLEL), interval(...):
            b = a
            c = a

    (shared,), (c,) = noise(1, (6, 4, 6)), noise(1)
    expected = np.concatenate([shared[:1], shared[:-1]])
    copy_twice(shared[:-1], shared[1:], c)
    assert_array_equal(shared, expected)
    assert_array_equal(c, expected[:-1])


def test_storage_has_aligned_rows_along_i(cartesian_backend):
    array = storage.zeros((9, 3, 2), backend=cartesian_backend, aligned_index=(2, 0, 0))
    assert array.strides[0] == 8 and array[2:, 1, 1].ctypes.data % 64 == 0


def test_the_backend_gpu_takes_only_device_arrays(backend, target, tmp_path):
    if target != "gpu":
        pytest.skip("needs a GPU or ptx-emu")
    import device
    import stencil_mlir.cartesian  # noqa: F401

    built, given = gtscript.stencil("stencil:gpu", blend, cache_settings={"root_path": tmp_path}), arguments()
    frozen, expected = built.freeze(origin=ORIGIN, domain=DOMAIN), blended(**given)
    a, pairs, out = (device.Array(given[name]) for name in ORIGIN)
    frozen(**given | dict(a=device.Interface(a), pairs=pairs, out=out))
    assert_array_equal(out.get(), expected)
    for call in built, frozen:
        with pytest.raises(ArgumentError, match="`a`"):
            call(**given)


def test_a_stencil_runs_in_a_process_that_it_was_pickled_to(stencil):
    cloudpickle = pytest.importorskip("cloudpickle")

    @stencil
    def double(a: Floats, out: Floats):
        with computation(PARALLEL), interval(...):
            out = a + a

    worker = "import pickle, sys; run, a, out = pickle.load(sys.stdin.buffer); run(a, out); print((out == 2 * a).all())"
    sent = cloudpickle.dumps((double, *noise(2)))
    assert subprocess.check_output([sys.executable, "-Pc", worker], input=sent).strip() == b"True"
