"""What is refused because of the stencil or its data, and the positions that errors give."""

# The linter takes stencils for Python, where assigning to a parameter has no effect.
# ruff: noqa: F841

import linecache
import re

import numpy as np
import pytest
from gt4py.cartesian.frontend.exceptions import GTScriptSyntaxError
from gt4py.cartesian.gtscript import FORWARD, PARALLEL, computation, function, interval
from gtscript_fields import SHAPE, Floats, Integers, integers, noise
from gtscript_functions import at_distance
from numpy.testing import assert_array_equal

from stencil_mlir import ArgumentError, CompileError, FaultError


def blamed(caught):
    """Returns the source text from the first position in an error's message to the end of that line."""
    file, line, column = re.search(r"(/\S+\.py):(\d+):(\d+)", str(caught.value)).groups()
    return linecache.getline(file, int(line))[int(column) - 1 :].rstrip()


def test_a_bad_index_in_a_function_has_that_functions_position(stencil):
    @stencil
    def gather(a: Floats, distance: Integers, out: Floats):
        with computation(PARALLEL), interval(...):
            out = at_distance(a, distance)

    a, out = noise(2)
    with pytest.raises(ArgumentError, match="`a` is accessed at a level that it does not have") as caught:
        gather(a, integers(0, 1), out)
    assert blamed(caught) == "field[0, 0, distance]"
    assert_array_equal(out, noise(2)[1])


def test_a_search_that_leaves_its_column_ends_with_nothing_written(stencil):
    @stencil
    # GT4Py does not count the lines above `def`.
    def search(a: Floats, out: Floats):
        with computation(FORWARD), interval(...):
            out = 1.0
            steps = 0
            while a[0, 0, steps] < 9.0:
                steps += 1
            out = steps

    a, out = noise(2)
    with pytest.raises(ArgumentError, match="`a` is accessed at a level") as caught:
        search(a, out)
    assert blamed(caught) == "a[0, 0, steps] < 9.0:"
    assert_array_equal(out, noise(2)[1])


def halo_of_an_output(a: Floats, out: Floats):
    with computation(PARALLEL), interval(...):
        a = 1.0
    with computation(PARALLEL), interval(...):
        out = a[1, 0, 0]


def number_as_condition(a: Floats, out: Floats):
    with computation(PARALLEL), interval(...):
        out = 1.0 if a + 1.0 else 2.0


def temporary_beyond_its_levels(a: Floats, out: Floats):
    with computation(FORWARD), interval(...):
        kept = a
        out = kept[0, 0, -1]


def race_in_a_mask(a: Floats, out: Floats):
    with computation(PARALLEL), interval(...):
        kept = a
        if a > 0.0:
            kept = -a
            found = kept[-1, 0, 0]
        out = found


@pytest.mark.parametrize(
    ("definition", "problem", "text"),
    [
        (halo_of_an_output, "non-zero read extent on written fields", "a = 1.0"),
        (number_as_condition, "must be boolean", "out = 1.0 if a + 1.0 else 2.0"),
        (temporary_beyond_its_levels, "offset in k to temporary field kept", "kept[0, 0, -1]"),
        (race_in_a_mask, "depend on the order of the points", "kept[-1, 0, 0]"),
    ],
)
def test_a_stencil_is_refused_at_its_line(stencil, definition, problem, text):
    with pytest.raises(CompileError, match=problem) as caught:
        stencil(definition)
    assert blamed(caught) == text


def test_gt4pys_parser_keeps_its_own_errors(stencil):
    @function
    def sliced(a):
        return a[0:1, 0, 0]

    def caller(a: Floats, out: Floats):
        with computation(PARALLEL), interval(...):
            out = sliced(a)

    with pytest.raises(GTScriptSyntaxError) as caught:
        stencil(caller)
    assert not re.search(r"\d00000\d", str(caught.value))


def test_an_interval_may_not_leave_a_small_domain(stencil):
    @stencil
    def fill(out: Floats):
        with computation(PARALLEL), interval(0, 4):
            out = 1.0

    (out,) = noise(1)
    with pytest.raises(CompileError, match="leaves the domain of 3 levels") as caught:
        fill.freeze(origin={"out": (0, 0, 0)}, domain=(5, 4, 3))(out=out)
    assert "interval(0, 4)" in blamed(caught)
    assert_array_equal(out, noise(1)[0])


def test_a_recurrence_cannot_run_on_overlapping_arguments(stencil):
    @stencil
    def accumulate(a: Floats, out: Floats):
        with computation(FORWARD), interval(1, None):
            out = out[0, 0, -1] + a

    (shared,) = noise(1)
    with pytest.raises(CompileError, match="`out` and `a` overlap in memory"):
        accumulate(shared[:-1], shared[1:])
    assert_array_equal(shared, noise(1)[0])


def root(a: Floats, out: Floats):
    with computation(PARALLEL), interval(...):
        half = a**0.5
        out = half + 1.0


def test_checked_mode_finds_the_origin_of_a_nan(stencil):
    a, out = noise(2)
    stencil(root, check="reads")(a, out)
    assert np.isnan(out).any()
    with pytest.raises(FaultError, match="`out`") as caught:
        stencil(root, check="finite")(a, np.zeros(SHAPE, order="F"))
    assert blamed(caught) == "a**0.5"
