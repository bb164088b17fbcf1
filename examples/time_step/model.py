"""Sets up ICON4Py's Jablonowski-Williamson case, ready for its first step. Nothing here is particular to recording."""

import dataclasses
import pathlib
import tempfile
from typing import Any
from unittest import mock

import numpy as np
from icon4py.model.common import dimension as dims
from icon4py.model.common.config import config_io
from icon4py.model.common.decomposition import definitions as decomposition
from icon4py.model.driver import config, driver, driver_utils

GRID = pathlib.Path(__file__).resolve().parents[2] / "test/data/grids/global_R2B2.nc"
PROGNOSTICS = ("vn", "w", "rho", "exner", "theta_v")

_EXPERIMENT = """
geometry: {{}}
metrics: {{}}
interpolation: {{}}
nonhydrostatic: {{}}
diffusion: {{}}
vertical_grid: {{num_levels: {levels}}}
prescribed_tendencies: {{data_path: null}}
topography: {{config: {{type: jablonowski_williamson}}}}
initial_condition: {{config: {{type: jablonowski_williamson}}}}
driver:
  experiment_name: jw
  output_path: {output}
  profiling_options: null
  do_prep_adv: {has_tracer}
  dtime: 300
  start_of_simulation: '2020-01-01T00:00:00'
  start_of_timestepping: '2020-01-01T00:00:00'
  end_of_simulation: {{type: numsteps, value: 1}}
"""
_TRACER = """
tracer_config: {qv: true}
tracer_advection:
  horizontal_advection_type: linear_2nd_order
  horizontal_advection_limiter: positive_definite
  vertical_advection_type: ppm_3rd_order
  vertical_advection_limiter: semi_monotonic
"""


@dataclasses.dataclass
class Model:
    driver: Any
    states: Any

    def arguments(self) -> dict[str, Any]:
        """Returns the arguments of the driver's `_integrate_one_time_step`."""
        states = self.states
        return {
            "prognostic_states": states.prognostics,
            "tracers": states.tracers,
            "diffusion_diagnostic_state": states.diffusion_diagnostic,
            "solve_nonhydro_diagnostic_state": states.solve_nonhydro_diagnostic,
            "tracer_advection_diagnostic_state": states.tracer_advection_diagnostic,
            "prep_adv": states.prep_advection_prognostic,
            "tracer_prep_adv": states.prep_tracer_advection_prognostic,
        }

    def add_updraught(self) -> None:
        """Stirs some columns hard enough to raise the vertical CFL number, which is zero in the undisturbed wave."""
        w, numbers = self.states.prognostics.current.w, self.driver.decomposition_info.global_index(dims.CellDim)
        w.ndarray[numbers % 97 == 0, w.shape[1] - 6] = 4.5

    def fields(self) -> dict[str, np.ndarray]:
        """Returns copies of the prognostic fields and the tracers."""
        current = {name: getattr(self.states.prognostics.current, name) for name in PROGNOSTICS}
        return {
            name: field.asnumpy().copy()
            for name, field in [*current.items(), *self.states.tracers.current.active_fields()]
        }


def seconds_of(step: int) -> float:
    """Returns the length of each step of a run, counted from 0. It changes after five steps."""
    return 300.0 if step < 5 else 240.0


def set_up(
    backend: Any, grid: pathlib.Path = GRID, levels: int = 35, has_tracer: bool = True, with_mpi: bool = False
) -> Model:
    if with_mpi:
        import mpi_exchange  # noqa: F401
    process = decomposition.get_process_properties(decomposition.get_runtype(with_mpi=with_mpi))
    # The driver makes an output folder even with output off, and has no entry point that stops before its time loop.
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(driver.Icon4pyDriver, "time_integration"):
        text = _EXPERIMENT.format(levels=levels, output=f"{scratch}/output", has_tracer=has_tracer)
        experiment = config_io.read_yaml_str(text + _TRACER * has_tracer, config.ExperimentConfig)
        mesh = driver_utils.create_grid_manager(grid, experiment.vertical_grid, backend, process)
        states, icon = driver.run_driver(config=experiment, grid_manager=mesh, process_props=process, backend=backend)
    return Model(icon, states)
