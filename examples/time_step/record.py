"""Records ICON4Py's whole time step, with a tracer, and checks that replays give the bits of plain calls.

.venv/bin/python examples/time_step/record.py
OMP_NUM_THREADS=1 mpirun -n 2 .venv/bin/python -m mpi4py examples/time_step/record.py --mpi
"""

import argparse
import pathlib
import sys
import time
from collections.abc import Callable
from typing import Any

import devtools
import model

import stencil_mlir
import stencil_mlir.gt4py


def record(icon: model.Model, with_mpi: bool) -> stencil_mlir.Recorded:
    # In one process ICON4Py's halo exchange does nothing, which the recording sees for itself.
    exchanges = [icon.driver.exchange] if with_mpi else []
    return stencil_mlir.record(icon.driver._integrate_one_time_step, host=exchanges, skip=[devtools.Timer])


def run(icon: model.Model, step: Callable[..., Any], steps: int) -> tuple[list[float], float]:
    """Runs the driver's time loop around `step`. Returns each step's vertical CFL number, and the least time."""
    clock, diagnostics = icon.driver.model_time_variables, icon.states.solve_nonhydro_diagnostic
    numbers, seconds = [], []
    for number in range(steps):
        if number % 4 == 0:
            icon.add_updraught()
        clock.dtime_in_seconds = model.seconds_of(number)
        clock.advance_simulation_datetime()
        start = time.perf_counter()
        step(**icon.arguments())
        seconds.append(time.perf_counter() - start)
        clock.is_first_step_in_simulation = False
        numbers.append(float(diagnostics.max_vertical_cfl))
        icon.driver._adjust_ndyn_substeps_var(diagnostics)
    return numbers, min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backend", choices=["cpu", "gpu", "gpu_staged"], default="cpu")
    parser.add_argument("--grid", type=pathlib.Path, default=model.GRID, help="a global ICON grid file")
    parser.add_argument("--levels", type=int, default=35)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--mpi", action="store_true", help="run under mpirun; it needs mpi4py and pymetis")
    parser.add_argument("--explain", action="store_true", help="print what the next replay would run")
    options = parser.parse_args()

    backend = getattr(stencil_mlir.gt4py, options.backend)
    plain, recorded = (model.set_up(backend, options.grid, options.levels, with_mpi=options.mpi) for _ in range(2))
    step = record(recorded, options.mpi)
    expected, plain_seconds = run(plain, plain.driver._integrate_one_time_step, options.steps)
    found, seconds = run(recorded, step, options.steps)
    if options.explain:
        print(step.explain(**recorded.arguments()))
    print("CFL numbers:", " ".join(f"{number:.3f}" for number in found))
    print(
        f"fastest step: {1e3 * plain_seconds:.0f} ms plain, {1e3 * seconds:.0f} ms with {step.times_recorded} recordings"
    )
    differing = [name for name, field in recorded.fields().items() if field.tobytes() != plain.fields()[name].tobytes()]
    if differing or found != expected:
        sys.exit(f"the replays differ from the plain run in {', '.join(differing) or 'the CFL number'}")
    print(f"after {options.steps} steps, all fields and CFL numbers have the bits of the plain run")


if __name__ == "__main__":
    main()
