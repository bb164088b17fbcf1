"""Races the column functions in Python: five against their MLIR, and Kessler's scheme against Numba and Fortran.

The contenders take turns on the same arrays, must agree, and are each given their least time. Numba takes part if it is
installed. OMP_NUM_THREADS and NUMBA_NUM_THREADS set the threads.
"""

import argparse
import ctypes
import functools
import importlib.util
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import stencil_mlir

from . import fortran

_ROOT = Path(__file__).parents[2]
_EXAMPLES = _ROOT / "examples/columns"
_REFERENCE, _FUNCTIONS, _KESSLER = (
    runpy.run_path(str(_EXAMPLES / f"{name}.py")) for name in ("reference", "functions", "kessler")
)
_LAYOUTS = {"C": "vertical", "F": "horizontal"}
_SECONDS_PER_STEP = 60.0

type Contenders = dict[str, Callable[[], object]]


def _race(title: str, contenders: Contenders, outputs: list[np.ndarray], tolerance: float, options: Any) -> None:
    """Prints each contender's time, and its ratio to that of the first."""
    clock = time.process_time if options.cpu_time else time.perf_counter
    initial, least = [array.copy("K") for array in outputs], dict.fromkeys(contenders, np.inf)
    expected: list[np.ndarray] = []
    for turn in range(1 + options.repeats):
        for name, run in contenders.items():
            for array, values in zip(outputs, initial):
                array[...] = values
            start = clock()
            run()
            least[name] = min(least[name], clock() - start)
            expected = expected or [array.copy("K") for array in outputs]
            for array, values in zip(outputs if turn == 0 else [], expected):
                np.testing.assert_allclose(array, values, 0, tolerance * np.abs(values).max(), err_msg=name)
    ours = next(iter(least.values()))
    times = (f"{name} {1e3 * seconds:7.2f} ms ({seconds / ours:.2f})" for name, seconds in least.items())
    print(f"{title:34}", *times, sep="  ", flush=True)


def _against_mlir(name: str, order: str, options: Any) -> None:
    case = _REFERENCE["CASES"][name]
    arguments = _REFERENCE["laid_out"](case(np.random.default_rng(0), options.cells, options.levels)[0], order)
    contenders: Contenders = {
        "Python": functools.partial(_REFERENCE["call"], _FUNCTIONS[name], arguments),
        "MLIR": functools.partial(stencil_mlir.compile(_EXAMPLES / f"{name}.mlir"), **arguments),
    }
    outputs = [arguments[output] for output in case(np.random.default_rng(0), 2, options.levels)[1]()]
    _race(f"{name}, {_LAYOUTS[order]}", contenders, outputs, 0.0, options)


@functools.cache
def _in_numba() -> Callable[..., None]:
    import numba

    one_column = numba.njit(_KESSLER["kessler"].__wrapped__, error_model="numpy")

    def all_columns(theta: Any, qv: Any, qc: Any, qr: Any, rho: Any, exner: Any, dz: Any, out: Any, dt: float) -> None:
        for c in numba.prange(len(out)):
            out[c] = one_column(theta[c], qv[c], qc[c], qr[c], rho[c], exner[c], dz[c], dt)

    compiled: Callable[..., None] = numba.njit(all_columns, parallel=True, error_model="numpy")
    return compiled


def _kessler(order: str, options: Any) -> None:
    showers = _KESSLER["showers"](np.random.default_rng(0), options.cells, options.levels)
    fields, ground = [field.copy(order) for field in showers.values()], np.zeros(options.cells)
    flags = ("-fopenmp", "-DVERTICAL_CONTIGUOUS") if order == "C" else ("-fopenmp",)
    built, _ = fortran.library((_ROOT / "bench/fortran/kessler.F90",), flags)
    addresses = [array.ctypes.data_as(ctypes.c_void_p) for array in [*fields, ground]]
    scalars = ctypes.c_double(_SECONDS_PER_STEP), ctypes.c_int64(options.cells), ctypes.c_int64(options.levels)
    contenders: Contenders = {
        "Python": functools.partial(_KESSLER["kessler"], *fields, _SECONDS_PER_STEP, out=ground),
        "Fortran": functools.partial(built.kessler, *addresses, *scalars),
    }
    if importlib.util.find_spec("numba"):
        contenders["Numba"] = functools.partial(_in_numba(), *fields, ground, _SECONDS_PER_STEP)
    _race(f"kessler, {_LAYOUTS[order]}", contenders, [*fields[:4], ground], 1e-12, options)


def main() -> None:
    names = [*_REFERENCE["CASES"], "kessler"]
    parser = argparse.ArgumentParser(prog="./x column-race", description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=names, default=names)
    parser.add_argument("--cells", type=int, default=40_000)
    parser.add_argument("--levels", type=int, default=80)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread of a busy machine")
    options = parser.parse_args()
    for name in options.programs:
        for order in _LAYOUTS:
            if name == "kessler":
                _kessler(order, options)
            else:
                _against_mlir(name, order, options)


if __name__ == "__main__":
    main()
