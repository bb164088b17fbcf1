"""GTScript's orders, intervals, recurrences and vertical indices."""

# The linter takes stencils for Python, where assigning to a parameter has no effect.
# ruff: noqa: F841

import numpy as np
import pytest
from gt4py.cartesian.gtscript import BACKWARD, FORWARD, IJ, PARALLEL, Field, K, computation, interval
from gtscript_fields import SHAPE, FloatPlane, Floats, IntegerPlane, Integers, integers, noise
from numpy.testing import assert_array_equal

LEVELS = np.arange(SHAPE[2])


def test_intervals_count_from_the_domain_and_leave_gaps_alone(stencil):
    @stencil
    def layers(a: Floats, out: Floats):
        with computation(PARALLEL):
            with interval(0, 1):
                out = a
            with interval(2, -2):
                out = a[0, 0, -1] + a[0, 0, 1]
            with interval(-1, None):
                out = -a

    a, out = noise(2, (5, 4, 9))
    expected = out.copy()
    expected[..., 1], expected[..., 3:5], expected[..., 6] = a[..., 1], a[..., 2:4] + a[..., 4:6], -a[..., 6]
    layers(a, out, origin=(0, 0, 1), domain=(5, 4, 6))
    assert_array_equal(out, expected)


def test_a_temporary_is_set_interval_by_interval(stencil):
    @stencil
    def staggered(a: Floats, out: Floats):
        with computation(PARALLEL):
            with interval(0, 2):
                t = a
            with interval(2, None):
                t = a * 2.0
        with computation(PARALLEL), interval(1, None):
            out = t - t[0, 0, -1]

    a, out = noise(2)
    expected = out.copy()
    expected[..., 1:] = np.diff(np.where(LEVELS < 2, a, a * 2))
    staggered(a, out)
    assert_array_equal(out, expected)


def test_a_read_behind_is_new_and_a_read_ahead_is_old(stencil):
    @stencil
    def sweep(a: Floats):
        with computation(FORWARD), interval(...):
            a = a[0, 0, -1] * 0.5 + a[0, 0, 1]

    (a,) = noise(1)
    expected = a.copy()
    for k in range(1, 5):
        expected[..., k] = expected[..., k - 1] * 0.5 + expected[..., k + 1]
    sweep(a, origin=(0, 0, 1), domain=(5, 4, 4))
    assert_array_equal(a, expected)


def test_recurrences_two_levels_deep(stencil):
    @stencil
    def sweeps(a: Floats, b: Floats):
        with computation(FORWARD), interval(2, None):
            a = a[0, 0, -1] - b[0, 0, -2]
            b = b + a[0, 0, -2] * a
        with computation(BACKWARD), interval(2, -2):
            b = b[0, 0, 2] - b[0, 0, 1] * b[0, 0, -2]

    a, b = noise(2, (5, 4, 9))
    x, y = a.copy(), b.copy()
    for k in range(2, 9):
        x[..., k] = x[..., k - 1] - y[..., k - 2]
        y[..., k] += x[..., k - 2] * x[..., k]
    for k in range(6, 1, -1):
        y[..., k] = y[..., k + 2] - y[..., k + 1] * y[..., k - 2]
    sweeps(a, b)
    assert_array_equal([a, b], [x, y])


def test_an_ij_field_is_state_across_levels_and_intervals(stencil):
    @stencil
    def accumulate(a: Floats, total: FloatPlane, out: Floats):
        with computation(BACKWARD):
            with interval(3, None):
                out = total
                total = total + a
            with interval(0, 2):
                total = total * a
                out = total

    (a, out), (total,) = noise(2), noise(1, SHAPE[:2])
    expected, state = out.copy(), total.copy()
    for k in (5, 4, 3):
        expected[..., k], state = state, state + a[..., k]
    for k in (1, 0):
        expected[..., k] = state = state * a[..., k]
    accumulate(a, total, out)
    assert_array_equal(out, expected)
    assert_array_equal(total, state)


def test_an_ij_temporary_lives_on_and_is_read_sideways(stencil):
    @stencil
    def peaks(a: Floats, out: Floats):
        with computation(FORWARD), interval(0, 1):
            peak: Field[IJ, np.float64] = a
        with computation(FORWARD), interval(1, None):
            peak = max(peak, a)
        with computation(PARALLEL), interval(...):
            out = peak[1, 0] - a

    (a,), out = noise(1, (6, 4, 6)), np.zeros(SHAPE, order="F")
    peaks(a, out)
    assert_array_equal(out, a.max(axis=2, keepdims=True)[1:] - a[:-1])


def test_k_counts_from_the_first_level_of_the_domain(stencil):
    @stencil
    def number(levels: Integers, a: Floats):
        with computation(PARALLEL), interval(1, None):
            levels = K
        with computation(BACKWARD), interval(...):
            if K < 2:
                a = a * K

    (a,), levels = noise(1), np.full(SHAPE, -1, order="F")
    expected = a * [1, 1, 0, 1, 1, 1]
    number(levels, a, origin=(0, 0, 2), domain=(5, 4, 3))
    assert_array_equal(levels, np.broadcast_to([-1, -1, -1, 1, 2, -1], SHAPE))
    assert_array_equal(a, expected)


def test_absolute_k_counts_from_the_first_level_of_the_domain(stencil):
    @stencil
    def pick(a: Floats, profile: Field[K, np.float64], where: IntegerPlane, out: Floats, level: int):
        with computation(PARALLEL), interval(...):
            t = a * 2.0
        with computation(PARALLEL), interval(...):
            out = a.at(K=0) + t.at(K=level) * a.at(K=where) - profile.at(K=4 - K)

    (a, out), (profile,), where = noise(2), noise(1, 6), integers(0, 4, SHAPE[:2])
    expected, chosen = out.copy(), np.take_along_axis(a, where[..., None] + 1, axis=2)
    expected[..., 1:] = a[..., 1:2] + a[..., 4:5] * 2 * chosen - profile[:0:-1]
    pick(a, profile, where, out, 3, origin=(0, 0, 1), domain=(5, 4, 5))
    assert_array_equal(out, expected)


def test_absolute_k_sees_what_the_loop_has_written(stencil):
    @stencil
    def relative(a: Floats):
        with computation(FORWARD), interval(...):
            a = a + a.at(K=2)

    (a,) = noise(1)
    expected = a + np.where(LEVELS <= 2, 1, 2) * a[..., 2:3]
    relative(a)
    assert_array_equal(a, expected)


def test_a_variable_offset_may_leave_the_domain(stencil):
    @stencil
    def gather(a: Floats, jump: Integers, out: Floats):
        with computation(PARALLEL), interval(...):
            out = a[0, 0, jump]

    (a, out), jump = noise(2), integers(-2, 2)
    expected = out.copy()
    expected[..., 2:4] = np.take_along_axis(a, (LEVELS + jump)[..., 2:4], axis=2)
    gather(a, jump, out, origin=(0, 0, 2), domain=(5, 4, 2))
    assert_array_equal(out, expected)


def test_later_levels_see_writes_at_an_offset(stencil):
    @stencil
    def scatter(a: Floats, b: Floats, jump: Integers):
        with computation(FORWARD), interval(...):
            a[0, 0, 1] = a[0, 0, 1] + a
        with computation(BACKWARD), interval(...):
            b[0, 0, jump] = b + a

    (a, b), jump = noise(2), integers(-1, 1)
    x, y = a.copy(), b.copy()
    x[..., 1:] = np.cumsum(a[..., 1:], axis=2)
    for i, j in np.ndindex(SHAPE[:2]):
        for k in (4, 3, 2, 1):
            y[i, j, k + jump[i, j, k]] = y[i, j, k] + x[i, j, k]
    scatter(a, b, jump, origin=(0, 0, 1), domain=(5, 4, 4))
    assert_array_equal([a, b], [x, y])


@pytest.mark.parametrize(("start", "end"), [(0, 6), (2, 5), (3, 3), (4, 1)])
def test_an_interval_between_scalars_may_be_empty(stencil, start, end):
    @stencil
    def partial_sum(a: Floats, total: FloatPlane, start: int, end: int):
        with computation(FORWARD), interval(start, end):
            total = total + a
            a = total

    (a,), (total,) = noise(1), noise(1, SHAPE[:2])
    expected, state = a.copy(), total.copy()
    for k in range(start, end):
        expected[..., k] = state = state + a[..., k]
    partial_sum(a, total, start, end)
    assert_array_equal(a, expected)
    assert_array_equal(total, state)


def test_each_column_has_its_own_interval(stencil):
    @stencil
    def split(a: Floats, cut: IntegerPlane):
        with computation(PARALLEL), interval(0, cut):
            a = -a
        with computation(BACKWARD), interval(cut, -1):
            a = a + a[0, 0, 1]

    (a,), cut = noise(1), integers(0, 6, SHAPE[:2])
    expected = a.copy()
    for i, j in np.ndindex(cut.shape):
        column, level = expected[i, j], cut[i, j]
        column[:level] *= -1
        column[level:] = np.cumsum(column[level:][::-1])[::-1]
    split(a, cut)
    assert_array_equal(a, expected)


def test_offsets_in_a_computed_interval_need_only_the_levels_that_they_reach(stencil):
    @stencil
    def running_sum(a: Floats, out: Floats, top: IntegerPlane, bottom: IntegerPlane):
        with computation(FORWARD), interval(top, bottom):
            out = out[0, 0, -1] + a[0, 0, 1]

    a, out = noise(2)
    top, bottom = integers(1, 2, SHAPE[:2]), integers(3, SHAPE[2] - 1, SHAPE[:2])
    expected = out.copy()
    for k in LEVELS[1:-1]:
        expected[..., k] = np.where((top <= k) & (k < bottom), expected[..., k - 1] + a[..., k + 1], expected[..., k])
    running_sum(a, out, top, bottom)
    assert_array_equal(out, expected)

    top[2, 1] = 0
    with pytest.raises(ValueError, match="`out` is accessed at a level that it does not have"):
        running_sum(a, out, top, bottom)
    assert_array_equal(out, expected)


def test_a_field_of_full_levels_serves_a_computed_interval_in_a_domain_of_half_levels(stencil):
    @stencil
    def cloud(full: Floats, half: Floats, bottom: IntegerPlane):
        with computation(PARALLEL), interval(0, -1):
            half = full
        with computation(PARALLEL), interval(0, bottom):
            half = -full

    (full,), half = noise(1), np.zeros((*SHAPE[:2], SHAPE[2] + 1))
    bottom = integers(0, SHAPE[2], SHAPE[:2])
    cloud(full, half, bottom)
    assert_array_equal(half[..., :-1], np.where(bottom[..., None] > LEVELS, -full, full))


def test_a_recurrence_may_reach_far_back(stencil):
    @stencil
    def count(a: Floats):
        with computation(FORWARD), interval(20, None):
            a = a[0, 0, -20] + 1.0

    a = np.zeros((3, 2, 50))
    count(a)
    assert_array_equal(a, np.broadcast_to(np.arange(50) // 20, a.shape))


def test_a_frozen_call_assigns_no_level_beyond_an_array_that_it_also_writes_at_computed_levels(stencil):
    @stencil
    def mark(a: Floats, n: Integers):
        with computation(FORWARD), interval(...):
            a = 1.0
        with computation(FORWARD), interval(0, 1):
            a[0, 0, n] = 2.0

    a, n = np.zeros((2, 2, 4)), np.zeros((2, 2, 5), np.int64)
    with pytest.raises(ValueError, match="outside its range along @K|too small along K"):
        mark.freeze(origin={"a": (0, 0, 0), "n": (0, 0, 0)}, domain=(2, 2, 5))(a=a, n=n)
    assert not a.any()


def test_a_computed_interval_cannot_read_beyond_a_temporary(stencil):
    @stencil
    def lift(a: Floats, out: Floats, bottom: int):
        with computation(PARALLEL), interval(...):
            t = a * 2.0
        with computation(PARALLEL), interval(0, bottom):
            out = t[0, 0, 1]

    a, out = noise(2)
    lift(a, out, SHAPE[2] - 1)
    assert_array_equal(out[..., :-1], a[..., 1:] * 2.0)
    with pytest.raises(ValueError, match="`t` is accessed at a level that it does not have"):
        lift(a, out, SHAPE[2])


def test_what_a_loop_derives_from_its_array_may_be_read_in_another_column(stencil):
    @stencil
    def chase(a: Floats, n: Integers, out: Floats):
        with computation(PARALLEL), interval(...):
            t = a
        with computation(FORWARD), interval(...):
            t += t[0, 0, n]
            doubled = t * 2.0
            out = doubled[1, 0, 0] - t

    a, out = noise(2)
    t = a + np.where(LEVELS == 0, a, 2.0 * a[..., :1])
    chase(a, np.broadcast_to(-LEVELS, SHAPE), out, domain=(SHAPE[0] - 1, *SHAPE[1:]))
    assert_array_equal(out[:-1], 2.0 * t[1:] - t[:-1])
