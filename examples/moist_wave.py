"""The Jablonowski-Williamson wave with warm rain: Kessler's scheme follows each step of ICON4Py's dynamics and transport.

    ./x python
    .venv/bin/python examples/moist_wave.py

The air starts supersaturated near the ground, so that it rains within the first hour.
"""

import argparse
import dataclasses
import tempfile
from typing import Any
from unittest import mock

import numpy as np
from columns.kessler import kessler
from icon4py.model.atmosphere.tracer_advection import tracer_advection as advection
from icon4py.model.common import constants
from icon4py.model.common.config import config_io
from icon4py.model.common.decomposition import definitions as decomposition
from icon4py.model.common.grid import geometry_attributes
from icon4py.model.common.metrics import metrics_attributes
from icon4py.model.common.states import tracer_states
from icon4py.model.driver import config, driver, driver_utils
from jablonowski_williamson import EXPERIMENT, GRID, LEVELS, SECONDS_PER_STEP

import stencil_mlir.gt4py
from stencil_mlir import Levels, column

#: The factor on the test case's own vapour.
MOISTENING = 1.7
TRANSPORT = advection.AdvectionConfig(
    advection.HorizontalAdvectionType.LINEAR_2ND_ORDER,
    advection.HorizontalAdvectionLimiter.POSITIVE_DEFINITE,
    advection.VerticalAdvectionType.PPM_3RD_ORDER,
    advection.VerticalAdvectionLimiter.SEMI_MONOTONIC,
)


def virtual_factor(qv: float, qc: float, qr: float) -> float:
    return 1 + (constants.RV / constants.RD - 1) * qv - qc - qr


@column
def warm_rain(
    theta_v: Levels,
    exner: Levels,
    rho: Levels,
    qv: Levels,
    qc: Levels,
    qr: Levels,
    dz: Levels,
    fallen: float,
    dt: float,
) -> float:
    """Applies Kessler's scheme to ICON's variables, at constant density. Returns all the rain that has fallen."""
    theta = np.empty_like(theta_v)
    for k in range(len(theta)):
        theta[k] = theta_v[k] / virtual_factor(qv[k], qc[k], qr[k])
    fallen += kessler(theta, qv, qc, qr, rho, exner, dz, dt)
    for k in range(len(theta)):
        theta_v[k] = theta[k] * virtual_factor(qv[k], qc[k], qr[k])
        exner[k] = (constants.RD / constants.P0REF * rho[k] * theta_v[k]) ** (constants.RD / constants.CVD)
    return fallen


@dataclasses.dataclass
class Physics:
    """What ICON4Py's driver calls at the end of each step."""

    thickness: Any
    area: np.ndarray
    fallen: Any = 0.0

    def run(self, prognostic: Any, tracers: Any, dtime: Any, **_: Any) -> None:
        state = prognostic.theta_v, prognostic.exner, prognostic.rho, tracers.qv, tracers.qc, tracers.qr
        self.fallen = warm_rain(*state, self.thickness, self.fallen, float(SECONDS_PER_STEP))
        air = (prognostic.rho * self.thickness).asnumpy()
        water = [(air * q.asnumpy()).sum(axis=1) for q in state[3:]] + [self.fallen.asnumpy()]
        means = [np.average(one, weights=self.area) for one in water]
        print(*(f"{mean:12.8f}" for mean in [*means, sum(means)]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=12)
    steps, backend = parser.parse_args().steps, stencil_mlir.gt4py.cpu
    process = decomposition.get_process_properties(decomposition.get_runtype(with_mpi=False))
    integrate = driver.Icon4pyDriver.time_integration

    def with_physics(model: Any, states: Any) -> None:
        states.tracers.current.qv.ndarray[...] *= MOISTENING
        factories = model.static_field_factories
        area = factories.geometry.get(geometry_attributes.CELL_AREA).asnumpy()
        model.granules.physics = Physics(factories.metrics.get(metrics_attributes.DDQZ_Z_FULL), area)
        print("Global means after each step, in kg/m²")
        print(*(f"{title:>12}" for title in ["vapour", "cloud", "rain", "fallen", "all water"]))
        integrate(model, states)

    with tempfile.TemporaryDirectory() as scratch:
        text = EXPERIMENT.format(levels=LEVELS, dtime=SECONDS_PER_STEP, steps=steps, output=f"{scratch}/output")
        experiment = config_io.read_yaml_str(text, config.ExperimentConfig)
        tracers = tracer_states.TracerConfig(qv=True, qc=True, qr=True)
        experiment = experiment.with_overrides(
            driver={"do_prep_adv": True}, tracer_config=tracers, tracer_advection=TRANSPORT
        )
        grid = driver_utils.create_grid_manager(GRID, experiment.vertical_grid, backend, process)
        # The driver has no option for a scheme from outside ICON4Py.
        with mock.patch.object(driver.Icon4pyDriver, "time_integration", with_physics):
            driver.run_driver(config=experiment, grid_manager=grid, process_props=process, backend=backend)


if __name__ == "__main__":
    main()
