"""Times merged calls against separate ones in ICON4Py: a recorded tracer advection, and a substep as one program.

The times are those of the CPU on one thread, so other processes disturb them little.
"""

import argparse
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import stencil_mlir
import stencil_mlir.gt4py
from stencil_mlir import _native

from . import pasting, store

#: The work arrays of ICON4Py's tracer advection, and the fluxes, which nothing else reads.
TRACER_SCRATCH = ["_rhodz_ast2", "_r_m", "_p_coeff_*", "_p_distv_bary_*", "_z_*", "_l_limit", "?fl_tracer"]


def race(title: str, contenders: dict[str, Callable[[], object]], arrays: Iterable[np.ndarray], rounds: int) -> bool:
    """Prints each contender's speed relative to the first. Returns whether all leave the same bits in `arrays`."""
    saved, results = [(array, array.copy()) for array in arrays], []
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for contender in contenders.values():
        for array, before in saved:
            array[...] = before
        contender()
        results.append([hash(array.tobytes()) for array, _ in saved])
    for _ in range(rounds):
        for name, contender in contenders.items():
            start = time.thread_time()
            contender()
            seconds[name].append(time.thread_time() - start)
    print(f"{title:44} {'least ms':>9} {'median ms':>9} {'speedup':>8}")
    baseline = next(iter(seconds.values()))
    for (name, times), result in zip(seconds.items(), results):
        speedup = statistics.median(first / own for first, own in zip(baseline, times))
        verdict = "" if result == results[0] else " WRONG"
        print(f"  {name:42} {1e3 * min(times):9.1f} {1e3 * statistics.median(times):9.1f} {speedup:8.2f}{verdict}")
    return all(result == results[0] for result in results)


def without_python(calls: Iterable[Callable[[], object]]) -> Callable[[], object]:
    """Returns a function that makes the same calls of programs, without GT4Py's dispatch."""
    intercepted = [one for call in calls for one in _native.intercept(call)]
    return lambda: [program.run(args, tables, 0, False) for program, args, tables in intercepted]


def race_tracer(icon: Any, rounds: int) -> bool:
    advect, states = icon.driver.granules.tracer_advection.run, icon.states
    arguments = {
        "diagnostic_state": states.tracer_advection_diagnostic,
        "prep_adv": states.prep_tracer_advection_prognostic,
        "p_tracer_now": states.tracers.current.qv,
        "p_tracer_new": states.tracers.next.qv,
        "dtime": 300.0,
    }

    def twice(step: Callable[..., object]) -> Callable[[], object]:
        """The two sweeps swap their order from one step to the next. Each is recorded alone, so neither is dead code."""
        return lambda: [step(**arguments) for _ in range(2)]

    contenders = {
        "plain calls": twice(advect),
        "plain calls, without Python": without_python([twice(advect)]),
        "recorded": twice(stencil_mlir.record(advect)),
        "recorded, with scratch fields": twice(stencil_mlir.record(advect, scratch=TRACER_SCRATCH)),
    }
    return race("Two steps of one tracer", contenders, [states.tracers.next.qv.ndarray], rounds)


def race_substep(calls: list[pasting.Call], rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        whole = pasting.paste(calls, Path(folder))
        contenders = {
            f"{len(calls)} separate calls": without_python(calls),
            "one GT4Py program": without_python([whole]),
        }
    arrays = [value.ndarray for value in whole.arguments.values() if hasattr(value, "ndarray")]
    return race("A substep of the dycore, without Python", contenders, arrays, rounds)


def take_a_step(icon: Any) -> list[pasting.Call]:
    """Takes the model's first step, and returns the calls of its third substep, which is like most others."""
    solver, substeps = icon.driver.granules.solve_nonhydro, []
    run = solver.time_step

    def listed(**arguments: Any) -> None:
        with pasting.listing_calls() as calls:
            run(**arguments)
        substeps.append(calls)

    with mock.patch.object(solver, "time_step", listed):
        icon.driver._integrate_one_time_step(**icon.arguments())
    return substeps[2]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./x merging", description=__doc__)
    parser.add_argument("--grid", default="R2B4", help="the name of a global grid to generate")
    parser.add_argument("--levels", type=int, default=35)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    file = store.grid_file(options.grid)
    model = runpy.run_path(str(Path(__file__).parents[2] / "examples/time_step/model.py"))
    icon = model["set_up"](stencil_mlir.gt4py.make_backend("cpu", threads=1), file, options.levels)
    substep = take_a_step(icon)
    return int(not all([race_tracer(icon, options.rounds), race_substep(substep, options.rounds)]))


if __name__ == "__main__":
    sys.exit(main())
