"""The `.mlir` programs of this folder as Python functions of one column. They give the same bits."""

from typing import Annotated

import numpy as np

from stencil_mlir import HalfLevels, Levels, column

Soil = Annotated[np.ndarray, "Soil"]
Table = Annotated[np.ndarray, "Entry"]
Bins = Annotated[np.ndarray, "Bin"]
LevelsAndBins = Annotated[np.ndarray, "K", "Bin"]

FREEZING = 273.15
#: The latent heat of evaporation divided by the heat capacity of air, in kelvin.
HEATING = 2490.0


@column
def tropopause(temperature: Levels, interface_height: HalfLevels, lowest: int, margin: float) -> tuple[int, float]:
    """Returns the coldest level above `lowest` and its height. The search ends where it is warmer by `margin`."""
    level, coldest = lowest, np.inf
    for k in range(lowest, -1, -1):
        if temperature[k] > coldest + margin:
            break
        if temperature[k] < coldest:
            level, coldest = k, temperature[k]
    return level, 0.5 * (interface_height[level] + interface_height[level + 1])


@column
def root_zone(moisture: Soil, thickness: Soil, root_layers: int, wilting: float, capacity: float) -> float:
    """Returns the water that plants can reach."""
    available = 0.0
    for k in range(min(root_layers, len(moisture))):
        available += thickness[k] * min(max((moisture[k] - wilting) / (capacity - wilting), 0.0), 1.0)
    return available


@column
def sedimentation(
    ice: Levels, rain: Levels, temperature: Levels, thickness: Levels, share: float, reach: float, melt_rate: float
) -> float:
    """Lets a share of the ice fall `reach` metres and melt on its way. Returns what reaches the ground."""
    ground = 0.0
    for k in reversed(range(len(ice))):
        if ice[k] > 0:
            mass, way, m = share * ice[k], reach, k + 1
            ice[k] -= mass
            while m < len(ice) and mass > 0:
                if temperature[m] - FREEZING > 0:
                    melted = min(melt_rate * (temperature[m] - FREEZING), 1.0) * mass
                    rain[m] += melted
                    mass -= melted
                way -= thickness[m]
                if way <= 0:
                    ice[m] += mass
                    mass = 0.0
                m += 1
            ground += mass
    return ground


@column
def saturation_adjustment(
    t: Levels, qv: Levels, qc: Levels, rho: Levels, table: Table, coldest: float, dt: float, tolerance: float, most: int
) -> None:
    """Condenses or evaporates by Newton's method. `table` has saturated vapour's density, every `dt` from `coldest`."""
    for k in range(len(t)):
        water, volume, per_kelvin = qv[k] + qc[k], 1 / rho[k], 1 / dt
        guess = clear = t[k] - HEATING * qc[k]
        for _ in range(most):
            x = (guess - coldest) * per_kelvin
            n = int(min(max(0, x), len(table) - 2))
            rise = table[n + 1] - table[n]
            residual = clear + HEATING * (water - (table[n] + (x - n) * rise) * volume) - guess
            last, guess = guess, max(guess + residual / (1 + HEATING * (rise * volume * per_kelvin)), clear)
            if not abs(guess - last) > tolerance:
                break
        t[k], qc[k] = guess, (guess - clear) / HEATING
        qv[k] = water - qc[k]


@column
def optical_depth(mass: LevelsAndBins, radius: Bins, interface_height: HalfLevels, wavelength: float) -> float:
    """Returns the optical depth of the aerosol, whose mass is given for each size bin."""
    efficiency, depth = np.empty_like(radius), 0.0
    for b in range(len(radius)):
        efficiency[b] = (1 - np.exp(-((radius[b] / wavelength) ** 2))) / radius[b]
    for k in range(len(mass)):
        thickness, extinction = interface_height[k] - interface_height[k + 1], 0.0
        for b in range(len(radius)):
            extinction += mass[k, b] * efficiency[b]
        depth += extinction * thickness
    return depth
