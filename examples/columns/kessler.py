"""Kessler's warm-rain scheme, with the rates of Klemp and Wilhelmson (1978), J. Atmos. Sci. 35, 1070-1096.

Levels count from the top. Water is in kilograms per kilogram of air, and everything else in SI units.
"""

import numpy as np

from stencil_mlir import Levels, column

GAS_CONSTANT, HEAT_CAPACITY, LATENT_HEAT, REFERENCE_PRESSURE = 287.0, 1003.0, 2.5e6, 1e5
#: Cloud water beyond this threshold turns into rain, at this rate per second.
THRESHOLD, AUTOCONVERSION = 1e-3, 1e-3
#: The largest share of a layer's rain that may leave it in one substep.
COURANT = 0.8


@column
def kessler(
    theta: Levels, qv: Levels, qc: Levels, qr: Levels, rho: Levels, exner: Levels, dz: Levels, dt: float
) -> float:
    """Advances potential temperature, vapour, cloud and rain by `dt`. Returns the rain on the ground, in kg/m²."""
    levels, flux = len(qr), np.zeros_like(qr)
    fallen, remaining = 0.0, dt
    while remaining > 0:
        # Rain falls in substeps, which are as long as the fastest drops allow.
        step = remaining
        for k in range(levels):
            flux[k] = 0.0
            if qr[k] > 0:
                speed = 36.34 * (1e-3 * rho[k] * qr[k]) ** 0.1364 * np.sqrt(rho[-1] / rho[k])
                flux[k] = rho[k] * qr[k] * speed
                step = min(step, COURANT * dz[k] / speed)
        inflow = 0.0
        for k in range(levels):
            qr[k] += step * (inflow - flux[k]) / (rho[k] * dz[k])
            inflow = flux[k]
        fallen += step * inflow
        remaining -= step

    for k in range(levels):
        # Cloud turns into rain by itself, and where rain collects it.
        rate = AUTOCONVERSION * max(qc[k] - THRESHOLD, 0.0)
        if qc[k] > 0 and qr[k] > 0:
            rate += 2.2 * qc[k] * qr[k] ** 0.875
        converted = min(dt * rate, qc[k])
        cloud, rain = qc[k] - converted, qr[k] + converted

        # Vapour condenses, or cloud evaporates, until the air is saturated.
        temperature, pressure = theta[k] * exner[k], REFERENCE_PRESSURE * exner[k] ** (HEAT_CAPACITY / GAS_CONSTANT)
        saturated = 380.0 / pressure * np.exp(17.27 * (temperature - 273.0) / (temperature - 36.0))
        excess = (qv[k] - saturated) / (
            1 + saturated * 4093.0 * LATENT_HEAT / HEAT_CAPACITY / (temperature - 36.0) ** 2
        )
        condensed, evaporated = max(excess, -cloud), 0.0

        # Rain evaporates in air that is still not saturated. The rate's formula takes g/cm³ and hPa.
        if rain > 0 and excess < condensed:
            density = 1e-3 * rho[k]
            ventilated = (1.6 + 124.9 * (density * rain) ** 0.2046) * (density * rain) ** 0.525
            rate = ventilated * (1 - qv[k] / saturated) / (density * (5.4e5 + 2.55e8 / (pressure * saturated)))
            evaporated = min(dt * rate, rain, condensed - excess)

        theta[k] += LATENT_HEAT / (HEAT_CAPACITY * exner[k]) * (condensed - evaporated)
        qv[k] += evaporated - condensed
        qc[k], qr[k] = cloud + condensed, rain - evaporated
    return fallen


def showers(random: np.random.Generator, cells: int, levels: int) -> dict[str, np.ndarray]:
    """Returns the fields of columns that are each drawn by themselves. Half of them have a cloud, with rain below it."""
    interfaces = 20e3 * np.linspace(1.0, 0.0, levels + 1) ** 1.3
    z, dz = np.tile(0.5 * (interfaces[:-1] + interfaces[1:]), (cells, 1)), np.tile(-np.diff(interfaces), (cells, 1))
    temperature = random.uniform(285.0, 303.0, (cells, 1)) - 6.5e-3 * np.minimum(z, 12e3)
    pressure = REFERENCE_PRESSURE * np.exp(-z / 7.8e3)
    exner = (pressure / REFERENCE_PRESSURE) ** (GAS_CONSTANT / HEAT_CAPACITY)
    base, top = random.uniform(500.0, 2e3, (cells, 1)), random.uniform(3e3, 8e3, (cells, 1))
    below_top = (z < top) & (random.random((cells, 1)) < 0.5)
    in_cloud = below_top & (z > base)
    humidity = np.where(in_cloud, random.uniform(1.0, 1.02, z.shape), random.uniform(0.4, 0.9, z.shape))
    return {
        "theta": temperature / exner,
        "qv": humidity * 380.0 / pressure * np.exp(17.27 * (temperature - 273.0) / (temperature - 36.0)),
        "qc": in_cloud * random.uniform(0.0, 2e-3, z.shape),
        "qr": below_top * random.uniform(0.0, 2e-3, (cells, 1)) * random.uniform(0.5, 1.0, z.shape),
        "rho": pressure / (GAS_CONSTANT * temperature),
        "exner": exner,
        "dz": dz,
    }
