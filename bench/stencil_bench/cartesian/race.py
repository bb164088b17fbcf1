"""The command line, and one program on every backend."""

import argparse
import functools
import importlib.util
import os
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import stencil_mlir
from stencil_mlir import _native

from .. import machine, report
from ..check import Reference
from ..clocks import HostClock
from ..results import Results, Row
from .cases import CASES, Fields, Size, aligned

_OURS = re.compile(r"(cpu|cpu_h)(?:\[(.*)\])?")
_GT4PY = ("gt:cpu_ifirst", "gt:cpu_kfirst", "dace:cpu")
_BACKENDS = ["cpu_h", "cpu", "cpu_h[fusion=none]", "cpu[fusion=none]", "cpu_h[opposite]", *_GT4PY, "halide"]

_Entry = tuple[Callable[[], object], Fields]


def _ours(row: Row, size: Size, layout: str, schedule: str) -> _Entry:
    case = CASES[row.program]
    fields = Fields(case, size, aligned(is_levels_first=layout == "cpu"))
    program = stencil_mlir.compile(case.file, pass_options=schedule.replace("opposite", case.opposite), cache=False)
    arguments = dict(zip(("columns", "rows", "levels"), size)) | {
        name: stencil_mlir.starting_at(fields.arrays[name], [-first for first in field.origin])
        for name, field in case.fields.items()
    }
    native, described = program._program, program._describe((), arguments)
    start = time.perf_counter()
    row.compulsory_bytes = native.compulsory_bytes(*described)
    row.compile_seconds = time.perf_counter() - start
    row.kernels, row.temporary_bytes = native.profile(*described)
    return functools.partial(program, **arguments), fields


def _enter(row: Row, size: Size) -> _Entry | None:
    """None if the backend does not have the program."""
    case = CASES[row.program]
    if ours := _OURS.fullmatch(row.backend):
        return _ours(row, size, ours[1], ours[2] or "")
    if row.backend in _GT4PY:
        from . import gtscript

        if row.program in gtscript.DEFINITIONS:
            fields = Fields(case, size, gtscript.allocator(row.backend))
            return gtscript.build(row.program, row.backend, case, size, fields), fields
    elif row.program == "hdiff":
        from . import in_halide

        fields = Fields(case, size, aligned(is_levels_first=False))
        call, row.note = in_halide.build(case, fields)
        return call, fields
    return None


def _race(program: str, backends: list[str], size: Size, rounds: int, triad: _native.Triad) -> list[Row]:
    rows, clocks, reference = [], [], None
    for backend in backends:
        row = Row(program, backend, "ours" if _OURS.fullmatch(backend) else "peer", on_device=False, group="cartesian")
        if backend == "halide" and program == "hdiff" and not importlib.util.find_spec("halide"):
            rows.append(row)
            row.note = "pip install halide"
        elif entry := _enter(row, size):
            call, fields = entry
            fields.restore()
            call()
            if reference is None:
                reference, row.verdict = Reference(backend, fields), "reference"
            else:
                difference = reference.difference(fields)
                row.verdict, row.note = ("wrong", difference) if difference else ("verified", row.note)
            rows.append(row)
            clocks.append((row, HostClock(call, fields)))
    bandwidths: list[float] = []
    for number in range(rounds if clocks else 0):
        bandwidths.extend(filter(None, [triad.run()]))
        first = number % len(clocks)
        for row, clock in clocks[first:] + clocks[:first]:
            row.seconds.append(clock.sample())
    compulsory = min(filter(None, (row.compulsory_bytes for row in rows)), default=None)
    for row, _ in clocks:
        row.triad, row.compulsory_bytes = statistics.median(bandwidths), compulsory
    return rows


def _size(text: str) -> Size:
    if not (found := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)x([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not COLUMNSxROWSxLEVELS")
    return int(found[1]), int(found[2]), int(found[3])


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="./x bench cartesian",
        description="Races the structured examples. See docs/cartesian.md.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--programs", nargs="+", choices=CASES, default=list(CASES), help="which to race")
    add("--backends", nargs="+", default=_BACKENDS, help="ours take a schedule, or `opposite`, in brackets")
    add("--size", type=_size, default="256x256x80", help="of the domain")
    add("--rounds", type=int, choices=range(1, 1001), metavar="N", default=15, help="timings of each backend")
    add("--kernels", action="store_true", help="list our kernels, with their times")
    add("--json", type=Path, metavar="FILE", help="write every measurement")
    options = parser.parse_args(arguments)
    for backend in options.backends:
        if not _OURS.fullmatch(backend) and backend not in _BACKENDS:
            parser.error(f"there is no backend '{backend}'")

    threads = os.environ.get("OMP_NUM_THREADS", str(machine.cores()))
    os.environ.setdefault("HL_NUM_THREADS", threads)
    results = Results({"grid": " x ".join(map(str, options.size)), "cpu": f"{machine.processor()}, {threads} threads"})
    table, triad = report.Table(options.programs, options.backends), _native.Triad(False)
    print(table.head(results), flush=True)
    for program in options.programs:
        rows = _race(program, options.backends, options.size, options.rounds, triad)
        results.rows += rows
        print("\n".join(table.row(results, row, options.kernels) for row in rows), flush=True)
    if options.json:
        results.save(options.json)
    print(f"\n{report.summary(results)}")
    return int(any(row.verdict == "wrong" for row in results.rows))
