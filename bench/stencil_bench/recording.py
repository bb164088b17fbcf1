"""Times ICON4Py's whole Jablonowski-Williamson step, recorded against plain, on all threads.

The two take turns on one model. `examples/time_step/record.py` checks that they give the same bits.
"""

import argparse
import runpy
import statistics
import time
from pathlib import Path

import devtools

import stencil_mlir
import stencil_mlir.gt4py

from . import store

#: The steps of each contender in a turn. The tracer's sweeps alternate, so each then has both orders.
_STEPS = 2


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x recording", description=__doc__)
    parser.add_argument("--grid", default="R2B2", help="the name of a global grid to generate")
    parser.add_argument("--levels", type=int, default=35)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--without-tracer", action="store_true")
    options = parser.parse_args()
    file = store.grid_file(options.grid)
    model = runpy.run_path(str(Path(__file__).parents[2] / "examples/time_step/model.py"))
    icon = model["set_up"](stencil_mlir.gt4py.cpu, file, options.levels, has_tracer=not options.without_tracer)
    plain = icon.driver._integrate_one_time_step
    contenders = {"plain": plain, "recorded": stencil_mlir.record(plain, skip=[devtools.Timer])}
    plain(**icon.arguments())
    icon.driver.model_time_variables.is_first_step_in_simulation = False

    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + options.rounds):
        for name, step in contenders.items():
            start = time.perf_counter()
            for _ in range(_STEPS):
                step(**icon.arguments())
            seconds[name].append((time.perf_counter() - start) / _STEPS)
    print(f"{'ms a step':10} {'first':>8} {'least':>8} {'median':>8} {'speedup':>8}")
    for name, (first, *times) in seconds.items():
        speedup = statistics.median(other / own for other, own in zip(seconds["plain"][1:], times))
        print(
            f"{name:10} {1e3 * first:8.1f} {1e3 * min(times):8.1f} {1e3 * statistics.median(times):8.1f} {speedup:8.2f}"
        )


if __name__ == "__main__":
    main()
