"""Checks each example and its Fortran loops against NumPy, then times them in turns, in both layouts."""

import argparse
import ctypes
import functools
import os
import runpy
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import stencil_mlir

EXAMPLES = Path(__file__).parents[2] / "examples/columns"
REFERENCE = runpy.run_path(str(EXAMPLES / "reference.py"))
FLAGS = ["-O3", "-march=native", "-fopenmp"]
LAYOUTS = {"F": "cells", "C": "levels"}
CHECKED_CELLS = 200


def build_fortran(folder: str, order: str) -> ctypes.CDLL:
    library, source = f"{folder}/loops_{order}.so", Path(__file__).with_name("loops.F90")
    layout = ["-DLEVELS_FIRST"] if order == "C" else []
    subprocess.run(["gfortran", *FLAGS, *layout, "-shared", "-fPIC", "-J", folder, source, "-o", library], check=True)
    return ctypes.CDLL(library)


def call_fortran(routine: Any, /, **arguments: Any) -> None:
    def word(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value)

    lengths = [len(arguments["table"])] if "table" in arguments else []
    routine(*map(word, [*arguments.values(), *lengths]))


def race(runners: list[Callable[..., None]], arguments: dict[str, Any], outputs: list[str], rounds: int) -> list[float]:
    """The median seconds of each. All work on the same memory, and start from the same values."""
    saved = {name: arguments[name].copy("K") for name in outputs}
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(rounds + 1):
        for run, own in zip(runners, times, strict=True):
            for name, values in saved.items():
                arguments[name][...] = values
            time.sleep(0.02)  # until the threads of the one before have stopped spinning
            start = time.perf_counter()
            run(**arguments)
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x columns", description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(REFERENCE["CASES"]), help="by default, all")
    parser.add_argument("--cells", type=int, default=81920)
    parser.add_argument("--levels", type=int, default=80)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--pass-options", default="")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(REFERENCE["CASES"]):
        parser.error(f"there is no example {unknown.pop()}; there are {', '.join(REFERENCE['CASES'])}")
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    with tempfile.TemporaryDirectory() as folder:
        libraries = {order: build_fortran(folder, order) for order in LAYOUTS}

    print(f"{options.cells} cells, {options.levels} levels, {options.threads} threads; gfortran {' '.join(FLAGS)}")
    print(f"{'program':22} {'contiguous':10} {'ours, ms':>9} {'Fortran, ms':>12} {'speed-up':>9}")
    for name in options.programs:
        case, random = REFERENCE["CASES"][name], np.random.default_rng(0)
        few, expected = case(random, CHECKED_CELLS, options.levels)
        outputs, (many, _) = expected(), case(random, options.cells, options.levels)
        path = EXAMPLES / f"{name}.mlir"
        ours = stencil_mlir.compile(path, threads=options.threads, pass_options=options.pass_options)
        for order, library in libraries.items():
            runners: list[Callable[..., None]] = [ours, functools.partial(call_fortran, library[name])]
            for run in runners:
                run(**(found := REFERENCE["laid_out"](few, order)))
                REFERENCE["check"](found, outputs)
            own, theirs = race(runners, REFERENCE["laid_out"](many, order), list(outputs), options.rounds)
            print(
                f"{name:22} {LAYOUTS[order]:10} {1e3 * own:9.2f} {1e3 * theirs:12.2f} {theirs / own:9.2f}", flush=True
            )


main()
