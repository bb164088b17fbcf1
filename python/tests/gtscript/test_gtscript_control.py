"""GTScript's conditions and `while` loops."""

# The linter takes stencils for Python, where assigning to a parameter has no effect.
# ruff: noqa: F841, SIM102

import numpy as np
import pytest
from gt4py.cartesian.gtscript import FORWARD, PARALLEL, computation, interval
from gtscript_fields import SHAPE, Flags, Floats, Integers, integers, noise
from numpy.testing import assert_array_equal


def test_a_mask_is_fixed_before_either_branch(stencil):
    @stencil
    def flip(a: Floats, out: Floats):
        with computation(PARALLEL), interval(...):
            if a > 0.0:
                a = -a
                out = a
            elif a < -2.0:
                a = a + 10.0
            else:
                out = 7.0

    a, out = noise(2)
    expected = [np.select([a > 0, a < -2], [-a, a + 10], a), np.select([a > 0, a < -2], [-a, out], 7)]
    flip(a, out)
    assert_array_equal([a, out], expected)


@pytest.mark.parametrize("mode", [0, 1, 2])
def test_conditions_on_scalars_and_ternaries(stencil, mode):
    @stencil
    def choose(a: Floats, flags: Flags, out: Floats, mode: int):
        with computation(PARALLEL), interval(...):
            if mode == 1:
                out = a if flags else -a
            elif mode > 1:
                if not flags or a > 1.0:
                    out = 3.0 if mode == 2 else a

    (a, out), flags = noise(2), integers(0, 1) == 1
    expected = [out.copy(), np.where(flags, a, -a), np.where(~flags | (a > 1), 3, out)][mode]
    choose(a, flags, out, mode)
    assert_array_equal(out, expected)


def test_while_finishes_its_body_after_the_counter_moves(stencil):
    @stencil
    def repeat(turns: Integers, out: Integers):
        with computation(PARALLEL), interval(...):
            count = 0
            while count < turns:
                count += 1
                out += count

    turns, out = integers(0, 4), np.zeros(SHAPE, np.int64, order="F")
    repeat(turns, out)
    assert_array_equal(out, turns * (turns + 1) // 2)


def test_while_runs_only_under_its_if(stencil):
    @stencil
    def grow(a: Floats):
        with computation(PARALLEL), interval(...):
            # Elsewhere the loop would never end.
            if a > 0.0:
                while a < 16.0:
                    a = a * 2.0

    (a,) = noise(1)
    expected = np.where(a > 0, np.frexp(a)[0] * 32, a)
    grow(a)
    assert_array_equal(a, expected)


def test_while_searches_a_column(stencil):
    @stencil
    def search(a: Floats, distance: Integers):
        with computation(FORWARD), interval(0, -1):
            steps = 0
            while a[0, 0, steps] < 1.0:
                steps += 1
            distance = steps

    (a,), distance = noise(1), np.zeros(SHAPE, np.int64, order="F")
    a[..., -1] = 1
    search(a, distance)
    for i, j, k in np.ndindex(SHAPE):
        assert distance[i, j, k] == np.argmax(a[i, j, k:] >= 1)
