"""GTScript's sideways reads, horizontal regions and aliased arguments."""

# The linter takes stencils for Python, where assigning to a parameter has no effect.
# ruff: noqa: F841, SIM117

import numpy as np
import pytest
from gt4py.cartesian.gtscript import FORWARD, PARALLEL, I, J, computation, horizontal, interval, region
from gtscript_fields import SHAPE, Floats, Integers, noise
from numpy.testing import assert_array_equal


def test_temporaries_extend_as_far_as_their_readers_need(stencil):
    @stencil
    def chain(a: Floats, out: Floats):
        with computation(PARALLEL), interval(...):
            slope = a[1, 0, 0] - a
            curve = slope - slope[-1, 0, 0]
            out = curve[0, 1, 0] - curve[0, -1, 0]

    a, out = noise(2)
    expected, curve = out.copy(), np.diff(a, 2, axis=0)
    expected[1:-1, 1:-1] = curve[:, 2:] - curve[:, :-2]
    chain(a, out, origin=(1, 1, 0), domain=(3, 2, 6))
    assert_array_equal(out, expected)


def test_a_sequential_loop_reads_its_new_temporaries_sideways(stencil):
    @stencil
    def integrate(a: Floats, out: Floats):
        with computation(FORWARD), interval(1, None):
            square = a * a
            out = out[0, 0, -1] + square[1, 0, 0]

    a, out = noise(2)
    expected = out.copy()
    for k in range(1, 6):
        expected[:-1, :, k] = expected[:-1, :, k - 1] + a[1:, :, k] * a[1:, :, k]
    integrate(a, out, domain=(4, 4, 6))
    assert_array_equal(out, expected)


@pytest.mark.parametrize("width", [1, 2, 3])
def test_overlapping_regions_of_a_list_each_run_the_body(stencil, width):
    @stencil
    def edges(a: Floats):
        with computation(PARALLEL), interval(...):
            with horizontal(region[: I[0] + 2, :], region[I[-1], :], region[:, J[0]]):
                a = a * 2.0

    (a,) = noise(1)
    expected = a.copy()
    domain = expected[1 : 1 + width, 1:3]
    for part in (domain[:2], domain[-1], domain[:, 0]):
        part *= 2
    edges(a, origin=(1, 1, 0), domain=(width, 2, 6))
    assert_array_equal(a, expected)


def test_outside_the_domain_a_region_changes_only_temporaries(stencil):
    @stencil
    def boundary(a: Floats, out: Floats):
        with computation(PARALLEL), interval(...):
            t = a
            with horizontal(region[I[0] - 1, :]):
                t = 100.0
            out = t[-1, 0, 0]
            with horizontal(region[I[0] - 1, :], region[I[0] + 32767, :]):
                out = 0.0

    a, out = noise(2)
    expected = out.copy()
    expected[1], expected[2:] = 100, a[1:-1]
    boundary(a, out, origin=(1, 0, 0), domain=(4, 4, 6))
    assert_array_equal(out, expected)


def test_a_region_that_reads_inwards_needs_no_halo(stencil):
    @stencil
    def mirror(a: Floats, out: Floats):
        with computation(FORWARD), interval(1, None):
            out = out[0, 0, -1] + a
            if a > 0.0:
                with horizontal(region[I[0], :]):
                    out = a[2, 0, 0]
            with horizontal(region[:, J[-1]]):
                out = out - a[0, -1, 0]

    a, out = noise(2)
    expected = out.copy()
    for k in range(1, 6):
        level = expected[..., k - 1] + a[..., k]
        level[0] = np.where(a[0, :, k] > 0, a[2, :, k], level[0])
        level[:, -1] -= a[:, -2, k]
        expected[..., k] = level
    mirror(a, out, origin=(0, 0, 0), domain=SHAPE)
    assert_array_equal(out, expected)


def test_aliased_arguments_act_in_statement_order(stencil):
    @stencil
    def update(a: Floats, b: Floats, x: Floats, before: Floats, after: Floats):
        with computation(PARALLEL), interval(...):
            before = a
            b = a + x
            after = a

    a, b, x, before, after = noise(5)
    old = a.copy()
    update(a, b, x, before, after)
    assert_array_equal([a, b, before, after], [old, old + x, old, old])
    update(a, a, x, before, after)
    assert_array_equal([a, before, after], [old + x, old, old + x])


def test_a_corner_fill_touches_only_its_corners(stencil):
    @stencil
    def fill_corners(source: Floats, target: Floats):
        with computation(PARALLEL), interval(...):
            with horizontal(region[I[0], J[0]]):
                target = source[1, 2, 0]
            with horizontal(region[I[0] + 1, J[0]]):
                target = source[-1, 0, 0] * 2.0
            with horizontal(region[I[-1], J[-1]]):
                target = -source[-2, -1, 0]

    (q,) = noise(1)
    expected = q.copy()
    expected[0, 0], expected[1, 0], expected[4, 3] = q[1, 2], q[1, 2] * 2, -q[2, 2]
    fill_corners(q, q, origin=(0, 0, 0), domain=SHAPE)
    assert_array_equal(q, expected)


def test_an_index_that_is_read_in_a_region_needs_no_halo_on_the_other_side(stencil):
    @stencil
    def pick(a: Floats, n: Integers, out: Floats):
        with computation(PARALLEL), interval(...), horizontal(region[:, J[0] + 2 :]):
            out = a[0, 0, n[0, -2, 0]]

    a, out = noise(2)
    expected = out.copy()
    expected[:, 2:] = a[:, 2:, :1]
    levels = np.broadcast_to(-np.arange(SHAPE[2]), SHAPE)
    pick(a, levels, out, origin={"a": (0, 0, 0), "n": (0, 2, 0), "out": (0, 0, 0)}, domain=SHAPE)
    assert_array_equal(out, expected)


@pytest.mark.parametrize("is_passed", [True, False])
def test_an_argument_that_only_a_region_outside_the_domain_writes_is_left_alone(stencil, is_passed):
    @stencil
    def fill(a: Floats, out: Floats, unreached: Floats):
        with computation(PARALLEL), interval(...):
            out = a
            if a > 0.0:
                with horizontal(region[:, : J[0]]):
                    unreached = 1.0

    a, out = noise(2)
    fill(a, out, out if is_passed else None)
    assert_array_equal(out, a)
