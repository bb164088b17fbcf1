"""Writes GTScript programs at random, and compares backends with GT4Py's `debug`. See docs/testing.md.

Whole arrays have to agree bit for bit, apart from the outputs of inexact functions. Our own backends have to agree with
each other on those too. `--backends reference` checks the generator itself.
"""

import argparse
import gc
import importlib
import itertools
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import reference  # noqa: F401
from gt4py.cartesian.backend import REGISTRY
from loops import generate, source
from trial import NUMPY_LACKS, Refused, Trial


def seeds(text: str | None, minutes: float | None) -> Iterator[int]:
    start, _, end = (text or f"{int(time.time()) * 1000}..{2**63}").partition("..")
    deadline = time.monotonic() + 60 * (minutes or (float("inf") if text else 1))
    return itertools.takewhile(lambda _: time.monotonic() < deadline, range(int(start), int(end)))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./x fuzz gtscript", description=__doc__)
    parser.add_argument("--seeds", metavar="START..END", help="the programs to run")
    parser.add_argument("--minutes", type=float, help="stop after this long; 1, unless there are --seeds")
    parser.add_argument(
        "--backends", metavar="A,B,...", type=lambda text: text.split(","), default="stencil:cpu", help="%(default)s"
    )
    parser.add_argument("--print", metavar="SEED", type=int, help="show a program and its arguments, and run nothing")
    parser.add_argument(
        "--findings", type=Path, default=Path("target/findings"), help="where failing programs are kept"
    )
    options = parser.parse_args()
    if options.print is None:
        if any(backend.startswith("stencil:") for backend in options.backends):
            importlib.import_module("stencil_mlir.cartesian")
        if unknown := [backend for backend in options.backends if backend not in REGISTRY]:
            parser.error(f"there is no backend {unknown[0]}")
    return options


def show(seed: int, folder: Path) -> None:
    program = generate(seed)
    try:
        print(Trial(program, folder).describe(), end="")
    except Refused as refusal:
        print(f"{source(program)}\n\n# GT4Py refuses this: {str(refusal)!r}")


def hunt(options: argparse.Namespace, folder: Path) -> int:
    agreed, refused, faults = 0, 0, 0
    for seed in seeds(options.seeds, options.minutes):
        program = generate(seed)
        backends = [name for name in options.backends if name != "numpy" or not program.used & NUMPY_LACKS]
        if not backends:
            continue
        try:
            trial = Trial(program, folder)
        except Refused:
            refused += 1
            continue
        try:
            trial.run(backends)
            agreed += 1
        except Exception:  # noqa: BLE001
            options.findings.mkdir(parents=True, exist_ok=True)
            (kept := options.findings / f"gtscript_{seed}.py").write_text(trial.describe())
            print(f"{kept}: {traceback.format_exc(limit=0)}", flush=True)
            faults += 1
        # GT4Py keeps the IR of every stencil, and each collection would walk all of it.
        gc.collect()
        gc.freeze()
    print(f"gtscript: {agreed} agreed, {refused} that GT4Py cannot run, {faults} faults")
    return int(faults > 0 or refused > 3 + agreed * 0.03)


def main() -> int:
    options = parse_options()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        if options.print is None:
            return hunt(options, Path(folder))
        show(options.print, Path(folder))
        return 0


if __name__ == "__main__":
    sys.exit(main())
