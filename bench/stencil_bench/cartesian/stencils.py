# mypy: disable-error-code="index,name-defined"
"""The benchmark programs that are written only in GTScript, each with a construct that models depend on."""

# The linter takes stencils for Python, in which `if` on a field could be merged or be an expression.

from typing import Any

import numpy as np
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import (
    BACKWARD,
    FORWARD,
    PARALLEL,
    I,
    J,
    computation,
    exp,
    horizontal,
    interval,
    region,
    sqrt,
)

Field: Any = gtscript.Field[np.float64]
Plane: Any = gtscript.Field[gtscript.IJ, np.float64]


def limited_diffusion(q: Field, u: Field, v: Field, area: Plane, result: Field) -> None:
    """Diffuses at fourth order, as fast as the flow deforms. The result stays within the range of its neighbours."""
    with computation(PARALLEL), interval(...):
        stretch = u[1, 0, 0] - u[-1, 0, 0] - v[0, 1, 0] + v[0, -1, 0]
        shear = u[0, 1, 0] - u[0, -1, 0] + v[1, 0, 0] - v[-1, 0, 0]
        rate = min(0.03, 0.02 * sqrt(stretch**2 + shear**2))
        curvature = (q[-1, 0, 0] + q[1, 0, 0] + q[0, -1, 0] + q[0, 1, 0] - 4.0 * q) / area
        west = 0.5 * (rate + rate[-1, 0, 0]) * (curvature - curvature[-1, 0, 0])
        south = 0.5 * (rate + rate[0, -1, 0]) * (curvature - curvature[0, -1, 0])
        lowest = min(min(min(q[-1, 0, 0], q[1, 0, 0]), min(q[0, -1, 0], q[0, 1, 0])), q)
        highest = max(max(max(q[-1, 0, 0], q[1, 0, 0]), max(q[0, -1, 0], q[0, 1, 0])), q)
        result[0, 0, 0] = max(lowest, min(highest, q + (west - west[1, 0, 0] + south - south[0, 1, 0]) / area))


def parabolic_flux(q: Field, courant: Field, width: Plane, flux: Field) -> None:
    """Finds the flux through each cell's western face from monotone parabolas, with other formulas at the edges."""
    with computation(PARALLEL), interval(...):
        face = (7.0 * (q[-1, 0, 0] + q) - q[-2, 0, 0] - q[1, 0, 0]) / 12.0
        with horizontal(region[I[0] - 1, :], region[I[-1], :]):
            face = (2.0 * q + 5.0 * q[-1, 0, 0] - q[-2, 0, 0]) / 6.0
        with horizontal(region[I[0], :], region[I[-1] + 1, :]):
            face = (width * q[-1, 0, 0] + width[-1, 0] * q) / (width[-1, 0] + width)
        with horizontal(region[I[0] + 1, :]):
            face = (2.0 * q[-1, 0, 0] + 5.0 * q - q[1, 0, 0]) / 6.0
        left = face - q
        right = face[1, 0, 0] - q
        if left * right >= 0.0:
            left = 0.0
            right = 0.0
        elif abs(left) > 2.0 * abs(right):
            left = -2.0 * right
        elif abs(right) > 2.0 * abs(left):
            right = -2.0 * left
        bend = left + right
        if courant > 0.0:
            mean = q[-1, 0, 0] + (1.0 - courant) * (right[-1, 0, 0] - courant * bend[-1, 0, 0])
        else:
            mean = q + (1.0 + courant) * (left + courant * bend)
        flux[0, 0, 0] = courant * mean


def corner_fill(source: Field, target: Field) -> None:
    """Fills the corners of a field from the blocks beside them. Both arguments are the same array."""
    with computation(PARALLEL), interval(...):
        with horizontal(region[: I[0] + 3, : J[0] + 3]):
            target[0, 0, 0] = 0.5 * (source[3, 0, 0] + source[0, 3, 0])
        with horizontal(region[I[-1] - 2 :, : J[0] + 3]):
            target[0, 0, 0] = 0.5 * (source[-3, 0, 0] + source[0, 3, 0])
        with horizontal(region[: I[0] + 3, J[-1] - 2 :]):
            target[0, 0, 0] = 0.5 * (source[3, 0, 0] + source[0, -3, 0])
        with horizontal(region[I[-1] - 2 :, J[-1] - 2 :]):
            target[0, 0, 0] = 0.5 * (source[-3, 0, 0] + source[0, -3, 0])


def implicit_mixing(q: Field, exchange: Field, mass: Field, surface_flux: Plane, result: Field) -> None:
    """Mixes each column by solving a tridiagonal system. `exchange` couples a level with the one below it."""
    with computation(FORWARD):
        with interval(0, 1):
            pivot = mass + exchange
            upper = exchange / pivot
            partial = mass * q / pivot
        with interval(1, -1):
            pivot = mass + exchange + exchange[0, 0, -1] * (1.0 - upper[0, 0, -1])
            upper = exchange / pivot
            partial = (mass * q + exchange[0, 0, -1] * partial[0, 0, -1]) / pivot
        with interval(-1, None):
            pivot = mass + exchange[0, 0, -1] * (1.0 - upper[0, 0, -1])
            partial = (mass * q + surface_flux + exchange[0, 0, -1] * partial[0, 0, -1]) / pivot
    with computation(BACKWARD):
        with interval(-1, None):
            result[0, 0, 0] = partial
        with interval(0, -1):
            result[0, 0, 0] = partial + upper * result[0, 0, 1]


def layer_remap(q: Field, given: Field, wanted: Field, result: Field) -> None:
    """Averages the layers between the `given` heights over those between the `wanted` ones, with the same ends."""
    with computation(PARALLEL), interval(0, -1):
        offset = 0
        while given[0, 0, offset] > wanted:
            offset -= 1
        while given[0, 0, offset + 1] <= wanted:
            offset += 1
        total = 0.0
        reached = wanted
        while given[0, 0, offset + 1] < wanted[0, 0, 1]:
            total += q[0, 0, offset] * (given[0, 0, offset + 1] - reached)
            reached = given[0, 0, offset + 1]
            offset += 1
        result[0, 0, 0] = (total + q[0, 0, offset] * (wanted[0, 0, 1] - reached)) / (wanted[0, 0, 1] - wanted)


def showers(
    temperature: Field, pressure: Field, vapour: Field, rain: Plane, snow: Plane, heating: Field, moistening: Field
) -> None:
    """Condenses excess vapour, and lets it melt, freeze and evaporate on its way down each column."""
    with computation(FORWARD), interval(0, 1):
        rain[0, 0] = 0.0
        snow[0, 0] = 0.0
    with computation(FORWARD), interval(...):
        celsius = temperature - 273.15
        if celsius > 0.0:
            saturated = 380.0 / pressure * exp(17.62 * celsius / (243.12 + celsius))
        else:
            saturated = 380.0 / pressure * exp(22.46 * celsius / (272.62 + celsius))
        condensed = 0.0
        frozen = 0.0
        if vapour > saturated:
            condensed = (vapour - saturated) / (1.0 + 1.35e7 * saturated / temperature**2)
            if celsius < 0.0:
                frozen = condensed * min(1.0, -0.05 * celsius)
        elif rain > 1e-9:
            condensed = -min(rain, 4.0 * (saturated - vapour) * sqrt(rain))
        if celsius > 2.0:
            frozen = frozen - snow * min(1.0, 0.1 * (celsius - 2.0))
        elif celsius < -15.0:
            frozen = frozen + 0.5 * (rain + min(condensed, 0.0))
        rain[0, 0] = max(0.0, rain + condensed - frozen)
        snow[0, 0] = snow + frozen
        heating[0, 0, 0] = 2490.0 * condensed + 332.0 * frozen
        moistening[0, 0, 0] = -condensed
