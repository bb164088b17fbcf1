"""Exports ICON4Py's dynamical core and diffusion, and writes what `main.F90` needs to run them on one mesh.

    python export.py --step jw.step --data R2B2
    mpirun -n 2 python -m mpi4py export.py --data R2B2_on_two --mpi

`--step` is the same for any mesh, levels and ranks. `--data` is a folder, in which each rank writes its constants, and
a file with its initial state, its halo and the results of ten steps in Python.
"""

import argparse
import pathlib
import time
from collections.abc import Callable
from typing import Any, BinaryIO

import model
import numpy as np
from icon4py.model.common import dimension as dims

import stencil_mlir
import stencil_mlir.gt4py

STEPS = 10


def time_step(icon: model.Model) -> Callable[..., dict[str, float]]:
    driver, clock, diagnostics = icon.driver, icon.driver.model_time_variables, icon.states.solve_nonhydro_diagnostic
    others = {name: value for name, value in icon.arguments().items() if name != "prognostic_states"}

    # This function's arguments and results become those of the library's `run`. All else that it uses is the library's.
    def step(prognostics: Any, dtime: float) -> dict[str, float]:
        clock.dtime_in_seconds = dtime
        clock.advance_simulation_datetime()
        diagnostics.max_vertical_cfl = 0.0
        driver._integrate_one_time_step(prognostic_states=prognostics, **others)
        clock.is_first_step_in_simulation = False
        return {"cfl": diagnostics.max_vertical_cfl}

    return step


def write(file: BinaryIO, values: Any, dtype: type) -> None:
    file.write(np.asarray(values, dtype).tobytes(order="F"))


def write_case(file: BinaryIO, icon: model.Model, step: Callable[..., dict[str, float]]) -> None:
    """Writes what a Fortran model would have from its own set-up, and then runs the steps to write their results."""
    grid, exchange = icon.driver.grid, icon.driver.exchange
    write(file, [grid.num_cells, grid.num_edges, grid.num_vertices, grid.num_levels, STEPS], np.int32)
    for dim in dims.CellDim, dims.EdgeDim, dims.VertexDim:
        for sent, received in exchange.routes[dim] if exchange.get_size() > 1 else [([], [])]:
            write(file, [len(sent), len(received), *sent, *received], np.int32)
    for name in model.PROGNOSTICS:
        write(file, icon.fields()[name], np.float64)
    for seconds in map(model.seconds_of, range(STEPS)):
        write(file, [seconds, step(icon.states.prognostics, seconds)["cfl"]], np.float64)
    for name in model.PROGNOSTICS:
        write(file, icon.fields()[name], np.float64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--step", type=pathlib.Path, help="where to write the step, for stencil-compile")
    parser.add_argument("--data", type=pathlib.Path, help="the folder for the constants and the case")
    parser.add_argument("--grid", type=pathlib.Path, default=model.GRID, help="a global ICON grid file")
    parser.add_argument("--levels", type=int, default=35)
    parser.add_argument("--mpi", action="store_true", help="run under mpirun; it needs mpi4py and pymetis")
    options = parser.parse_args()

    icon = model.set_up(stencil_mlir.gt4py.cpu, options.grid, options.levels, has_tracer=False, with_mpi=options.mpi)
    icon.add_updraught()
    start, rank, step = time.perf_counter(), icon.driver.exchange.my_rank(), time_step(icon)
    exported = stencil_mlir.record(step, host=[icon.driver.exchange]).export(
        icon.states.prognostics, model.seconds_of(0)
    )
    if options.step and rank == 0:
        exported.save(options.step)
        print(f"exported in {time.perf_counter() - start:.1f} s; `run` takes {', '.join(exported.arguments)}")
    if options.data:
        options.data.mkdir(parents=True, exist_ok=True)
        exported.save_constants(options.data / f"constants.{rank}.npz")
        with open(options.data / f"case.{rank}.bin", "wb") as file:
            write_case(file, icon, step)


if __name__ == "__main__":
    main()
