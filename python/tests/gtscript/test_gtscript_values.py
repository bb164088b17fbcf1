"""GTScript's types, native functions, and fields with other axes than I, J and K."""

# The linter takes stencils for Python, where assigning to a parameter has no effect.
# ruff: noqa: F841

import math

import numpy as np
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import (
    IJ,
    IJK,
    PARALLEL,
    Field,
    GlobalTable,
    I,
    J,
    K,
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atanh,
    cbrt,
    ceil,
    computation,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    float32,
    floor,
    gamma,
    int32,
    int64,
    interval,
    isfinite,
    isinf,
    isnan,
    log,
    log10,
    round_away_from_zero,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
    trunc,
)
from gtscript_fields import SHAPE, Floats, Integers, Singles, integers, noise, row
from numpy.testing import assert_array_equal, assert_array_max_ulp


def results(program, count, *inputs, dtype=np.float64):
    """Calls a stencil whose last parameter has `count` components, and returns those as rows."""
    out = np.zeros((*inputs[0].shape, count), dtype, order="F")
    program(*inputs, out)
    return out[:, 0, 0].T


def test_a_remainder_has_the_sign_of_its_divisor(stencil):
    @stencil
    def remainders(x: Floats, y: Floats, out: Field[IJK, (np.float64, (2,))]):
        with computation(PARALLEL), interval(...):
            out[0, 0, 0][0] = x % y
            out[0, 0, 0][1] = int64(x) % int64(y)

    found = results(remainders, 2, row([-7, 7, -7.5, 7.5, -6]), row([2, -2, -2, 2, 3]))
    assert_array_equal(found, [[1, -1, -1.5, 1.5, 0], [1, -1, -1, 1, 0]])


def test_min_and_max_pass_on_a_nan(stencil):
    @stencil
    def extremes(x: Floats, y: Floats, out: Field[IJK, (np.float64, (2,))]):
        with computation(PARALLEL), interval(...):
            out[0, 0, 0][0] = min(x, y)
            out[0, 0, 0][1] = max(x, y)

    found = results(extremes, 2, row([np.nan, 1, 1, np.inf]), row([1, np.nan, 2, 2]))
    assert_array_equal(found, [[np.nan, np.nan, 1, 2], [np.nan, np.nan, 2, np.inf]])


def test_roundings(stencil):
    @stencil
    def roundings(x: Floats, out: Field[IJK, (np.float64, (6,))]):
        with computation(PARALLEL), interval(...):
            out[0, 0, 0][0] = round(x)
            out[0, 0, 0][1] = round_away_from_zero(x)
            out[0, 0, 0][2] = floor(x)
            out[0, 0, 0][3] = ceil(x)
            out[0, 0, 0][4] = trunc(x)
            out[0, 0, 0][5] = int32(x)

    to_even, away, down, up, to_zero, cast = results(roundings, 6, row([-2.5, -1.7, 0.5, 1.5, 2.5, 2.2]))
    assert_array_equal(to_even, [-2, -2, 0, 2, 2, 2])
    assert_array_equal(away, [-3, -2, 1, 2, 3, 2])
    assert_array_equal(down, [-3, -2, 0, 1, 2, 2])
    assert_array_equal(up, [-2, -1, 1, 2, 3, 3])
    assert_array_equal([to_zero, cast], [[-2, -1, 0, 1, 2, 2]] * 2)


def test_classes_of_floats(stencil):
    @stencil
    def classify(x: Floats, out: Field[IJK, (np.bool_, (3,))]):
        with computation(PARALLEL), interval(...):
            out[0, 0, 0][0] = isnan(x)
            out[0, 0, 0][1] = isinf(x)
            out[0, 0, 0][2] = isfinite(x)

    assert_array_equal(results(classify, 3, row([np.nan, -np.inf, 1e308]), dtype=bool), np.eye(3, dtype=bool))


def test_elementary_functions(stencil):
    @stencil
    def functions(x: Floats, out: Field[IJK, (np.float64, (21,))]):
        with computation(PARALLEL), interval(...):
            out[0, 0, 0][0], out[0, 0, 0][1], out[0, 0, 0][2] = sin(x), cos(x), tan(x)
            out[0, 0, 0][3], out[0, 0, 0][4], out[0, 0, 0][5] = asin(x), acos(x), atan(x)
            out[0, 0, 0][6], out[0, 0, 0][7], out[0, 0, 0][8] = sinh(x), cosh(x), tanh(x)
            out[0, 0, 0][9], out[0, 0, 0][10], out[0, 0, 0][11] = asinh(x), atanh(x), exp(x)
            out[0, 0, 0][12], out[0, 0, 0][13], out[0, 0, 0][14] = log(x), log10(x), cbrt(x)
            out[0, 0, 0][15], out[0, 0, 0][16], out[0, 0, 0][17] = erf(x), erfc(x), gamma(x)
            out[0, 0, 0][18], out[0, 0, 0][19], out[0, 0, 0][20] = acosh(x + 1.0), x**1.7, (-x) ** 3

    names = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp log log10 cbrt erf erfc gamma"
    references = [getattr(math, name) for name in names.split()]
    references += [lambda x: math.acosh(x + 1), lambda x: x**1.7, lambda x: -(x**3)]
    values = [0.1, 0.3, 0.55, 0.8]
    expected = np.array([[reference(x) for x in values] for reference in references])
    assert_array_max_ulp(results(functions, 21, row(values)), expected, maxulp=4)


def test_integers_are_promoted_to_single_precision(stencil):
    @stencil
    def promote(m: Integers, n: Integers, x: Singles, out: Field[IJK, (np.float64, (4,))]):
        with computation(PARALLEL), interval(...):
            out[0, 0, 0][0] = m / n
            out[0, 0, 0][1] = sqrt(m)
            out[0, 0, 0][2] = x * m
            out[0, 0, 0][3] = x * 0.1

    m, n, x = np.float32([2, 7, 2**24 + 1]), np.float32([3, -9, 1]), np.float32([0.1, 1.3, 3])
    found = results(promote, 4, row([2, 7, 2**24 + 1], np.int64), row(n, np.int64), row(x, np.float32))
    assert_array_equal(found, [m / n, np.sqrt(m), x * m, x.astype(np.float64) * 0.1])


def test_literals_may_have_32_bits(stencil):
    def scale(x: Singles, out: Field[IJK, (np.float64, (2,))]):
        with computation(PARALLEL), interval(...):
            out[0, 0, 0][0] = x * 0.1
            out[0, 0, 0][1] = float(out[0, 0, 0][0] + 0.7)

    x, tenth = np.float32([0.1, 1.3, 3]), np.float32(0.1)
    found = results(stencil(scale, literal_float_precision=32), 2, row(x, np.float32))
    assert_array_equal(found, [x * tenth, x * tenth + np.float32(0.7)])


def test_a_temporary_has_the_type_of_its_first_assignment(stencil):
    @stencil
    def narrow(x: Floats, out: Field[IJK, (np.float64, (3,))]):
        with computation(PARALLEL), interval(...):
            whole = 0
            whole = x
            single = float32(0.0)
            single = x
            declared: float32 = x
            out[0, 0, 0][0], out[0, 0, 0][1], out[0, 0, 0][2] = whole, single, declared

    singles = np.float32([1.5, -2.7, 0.1])
    assert_array_equal(results(narrow, 3, row([1.5, -2.7, 0.1])), [[1, -2, 0], singles, singles])


def test_fields_with_fewer_axes_have_their_own_origins(stencil):
    @stencil
    def spread(
        x: Field[I, np.float64],
        y: Field[J, np.float64],
        z: Field[K, np.float64],
        xy: Field[IJ, np.float64],
        out: Floats,
    ):
        with computation(PARALLEL), interval(...):
            out = x[1] * y + z[-1] * xy[0, 1]

    (x, y, z), (xy,), out = noise(3, 8), noise(1, (6, 5)), np.zeros(SHAPE, order="F")
    spread(x, y, z, xy, out, origin=dict(x=(2,), y=(3,), z=(1,), xy=(1, 0), out=(0, 0, 0)), domain=SHAPE)
    assert_array_equal(out, x[3:, None, None] * y[3:7, None] + z[:6] * xy[1:, 1:, None])


def test_data_dimensions_and_tables_take_variable_indices(stencil):
    @stencil
    def look_up(
        table: GlobalTable[(np.float64, (3, 2))], index: Integers, a: Floats, out: Field[IJK, (np.float64, (3,))]
    ):
        pair: Field[IJK, (np.float64, (2,))] = 0.5
        with computation(PARALLEL), interval(...):
            pair[0, 0, 0][1] = a
            out[0, 0, 0][index] = table.A[index, 1] * pair[0, 0, 0][index % 2]

    (table,), (a,), (out,), index = noise(1, (3, 2)), noise(1), noise(1, (*SHAPE, 3)), integers(0, 2)
    expected = out.copy()
    np.put_along_axis(expected, index[..., None], (table[index, 1] * np.where(index == 1, a, 0.5))[..., None], axis=3)
    look_up(table, index, a, out)
    assert_array_equal(out, expected)


@gtscript.function
def sum_and_slope(x):
    return x[1, 0, 0] + x, x[1, 0, 0] - x


def test_a_function_reads_its_argument_sideways(stencil):
    @stencil
    def ratio(a: Floats, out: Floats):
        with computation(PARALLEL), interval(...):
            total, slope = sum_and_slope(a * a)
            out = slope / total

    (a,), out = noise(1, (6, 4, 6)), np.zeros(SHAPE, order="F")
    ratio(a, out)
    square = a * a
    assert_array_equal(out, (square[1:] - square[:-1]) / (square[1:] + square[:-1]))


def test_a_whole_vector_of_many_components_is_assigned(stencil):
    bins = Field[(np.float64, (150,))]

    @stencil
    def scale(a: bins, factor: Floats, out: bins):
        with computation(PARALLEL), interval(...):
            squared = factor * factor
            out = a * squared

    (a, out), (factor,) = noise(2, (3, 2, 2, 150)), noise(1, (3, 2, 2))
    scale(a, factor, out)
    assert_array_equal(out, a * (factor * factor)[..., None])
