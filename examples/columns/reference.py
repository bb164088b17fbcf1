"""Plausible arguments for each program of this folder, and its expected outputs, computed with NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

type Arguments = dict[str, Any]
type Case = tuple[Arguments, Callable[[], Arguments]]


def _atmosphere(random: np.random.Generator, cells: int, levels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the heights of half levels, the heights of full levels, and temperatures. Every column is random."""
    ground = random.uniform(0.0, 500.0, (cells, 1))
    interfaces = ground + (24e3 - ground) * np.linspace(1.0, 0.0, levels + 1) ** 1.5
    z = 0.5 * (interfaces[:, :-1] + interfaces[:, 1:])
    tropopause = random.uniform(8e3, 16e3, (cells, 1))
    t = random.uniform(275.0, 305.0, (cells, 1)) - 6.5e-3 * np.minimum(z, tropopause)
    return interfaces, z, t + 2e-3 * np.maximum(z - tropopause, 0.0) + random.normal(0.0, 0.3, z.shape)


def tropopause(random: np.random.Generator, cells: int, levels: int) -> Case:
    interfaces, z, t = _atmosphere(random, cells, levels)
    lowest, margin = levels * 2 // 3, 2.0

    def expected() -> Arguments:
        upward = t[:, lowest::-1]
        is_past = np.logical_or.accumulate(upward > np.minimum.accumulate(upward, axis=1) + margin, axis=1)
        level = lowest - np.where(is_past, np.inf, upward).argmin(axis=1)
        return {"level": level, "height": z[np.arange(cells), level]}

    fields = {"temperature": t, "interface_height": interfaces}
    outputs = {"level": np.zeros(cells, np.int32), "height": np.zeros(cells)}
    return fields | outputs | {"lowest": lowest, "margin": margin, "cells": cells, "levels": levels}, expected


def root_zone(random: np.random.Generator, cells: int, levels: int) -> Case:
    moisture, thickness = random.uniform(0.05, 0.45, (cells, levels)), np.geomspace(0.01, 1.0, levels)
    roots = random.integers(0, levels + 2, cells, np.int32)

    def expected() -> Arguments:
        share = np.interp(moisture, [0.1, 0.35], [0.0, 1.0])
        return {"available": (share * (np.arange(levels) < roots[:, None])) @ thickness}

    fields = {"moisture": moisture, "thickness": thickness, "root_layers": roots, "available": np.zeros(cells)}
    return fields | {"wilting": 0.1, "capacity": 0.35, "cells": cells, "layers": levels}, expected


def sedimentation(random: np.random.Generator, cells: int, levels: int) -> Case:
    interfaces, z, t = _atmosphere(random, cells, levels)
    dz, base = -np.diff(interfaces), random.uniform(0.0, 5e3, (cells, 1))
    in_cloud = (z > base) & (z < base + random.uniform(-2e3, 7e3, (cells, 1)))
    ice, rain = in_cloud * random.uniform(0.0, 1e-3, z.shape), random.uniform(0.0, 1e-4, z.shape)
    share, reach, melt_rate = 0.5, 900.0, 0.1

    def expected() -> Arguments:
        # The ice that falls from each level is independent of the other levels, so what remains of it is a cumulative
        # product over the layers below.
        survives = 1.0 - np.clip(melt_rate * (t - 273.15), 0.0, 1.0)
        new_ice, new_rain, ground = (1.0 - share) * ice, rain.copy(), np.zeros(cells)
        for k in range(levels):
            below = np.s_[:, k + 1 :]
            has_stopped = np.cumsum(dz[below], axis=1) >= reach
            onward = np.cumprod(np.column_stack([share * ice[:, k], survives[below] * ~has_stopped]), axis=1)
            new_rain[below] += onward[:, :-1] * (1.0 - survives[below])
            new_ice[below] += onward[:, :-1] * survives[below] * has_stopped
            ground += onward[:, -1]
        return {"ice": new_ice, "rain": new_rain, "ground": ground}

    fields = {"ice": ice, "rain": rain, "temperature": t, "thickness": dz, "ground": np.zeros(cells)}
    return fields | {"share": share, "reach": reach, "melt_rate": melt_rate, "cells": cells, "levels": levels}, expected


def saturation_adjustment(random: np.random.Generator, cells: int, levels: int) -> Case:
    _, z, t = _atmosphere(random, cells, levels)
    density, kelvin = 1.2 * np.exp(-z / 8e3), 150.0 + 0.1 * np.arange(2000)
    table = 611.2 * np.exp(17.62 * (kelvin - 273.15) / (kelvin - 30.03)) / (461.5 * kelvin)
    # Each column has moist and dry layers, and about a fifth of all points are cloudy.
    humidity = 0.75 + 0.3 * np.sin(z / 1.5e3 + random.uniform(0.0, 2 * np.pi, (cells, 1)))
    vapour = humidity * np.interp(t, kelvin, table) / density
    cloud = (humidity > 0.97) * random.uniform(0.0, 0.02, z.shape) * vapour

    def expected() -> Arguments:
        # Solve for the cloud water by bisection, independently of the program's Newton iteration.
        water, clear = vapour + cloud, t - 2490.0 * cloud
        least, most = np.zeros_like(water), water
        for _ in range(60):
            middle = 0.5 * (least + most)
            is_too_much = water - middle < np.interp(clear + 2490.0 * middle, kelvin, table) / density
            least, most = np.where(is_too_much, least, middle), np.where(is_too_much, middle, most)
        return {"temperature": clear + 2490.0 * least, "vapour": water - least, "cloud": least}

    fields = {"temperature": t, "vapour": vapour, "cloud": cloud, "density": density, "table": table}
    scalars = {"coldest": 150.0, "spacing": 0.1, "tolerance": 1e-6, "most_steps": 10}
    return fields | scalars | {"cells": cells, "levels": levels}, expected


def optical_depth(random: np.random.Generator, cells: int, levels: int) -> Case:
    interfaces, _, _ = _atmosphere(random, cells, levels)
    radius = np.geomspace(0.05, 5.0, 5)
    mass = random.uniform(0.0, 1e-5, (cells, levels, len(radius)))

    def expected() -> Arguments:
        efficiency = -np.expm1(-((radius / 0.55) ** 2)) / radius
        return {"depth": np.einsum("ckb,b,ck->c", mass, efficiency, -np.diff(interfaces))}

    fields = {"mass": mass, "radius": radius, "interface_height": interfaces, "depth": np.zeros(cells)}
    return fields | {"wavelength": 0.55, "cells": cells, "levels": levels, "bins": len(radius)}, expected


CASES = {case.__name__: case for case in [tropopause, root_zone, sedimentation, saturation_adjustment, optical_depth]}


def laid_out(arguments: Arguments, order: Any) -> Arguments:
    """Returns copies of the arrays that are vertical-contiguous for order "C", and horizontal-contiguous for "F"."""
    return {name: x.copy(order) if isinstance(x, np.ndarray) else x for name, x in arguments.items()}


def call(function: Any, arguments: Arguments) -> None:
    """Calls a function of `functions.py`, which takes no sizes, and returns the outputs that have no levels."""
    results = tuple(
        arguments[name] for name in ("level", "height", "available", "ground", "depth") if name in arguments
    )
    inputs = [x for name, x in arguments.items() if name not in ("cells", "levels", "layers", "bins")]
    function(*(x for x in inputs if not any(x is result for result in results)), out=results or None)


def check(found: Arguments, expected: Arguments) -> None:
    """Asserts that each output agrees with the expected one to within 1e-12 of its largest value."""
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=0, atol=1e-12 * np.abs(values).max(), err_msg=name)
