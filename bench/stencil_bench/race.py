"""One program on every backend: compile, check, then time in turns."""

import contextlib
import functools
import statistics
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from stencil_mlir import _native

from . import backends, captures, cuda, fortran, peers, programs
from .backends import Backend, Contender, Unavailable
from .check import Reference
from .clocks import DeviceClock, HostClock
from .fields import Arguments, Layouts
from .frontend import Case
from .results import Row


class _Entrant:
    arguments: Arguments
    contender: Contender
    clock: HostClock | DeviceClock

    def __init__(self, case: Case, backend: Backend) -> None:
        self.backend, self.row = backend, Row(case.name, backend.label, backend.family, backend.on_device)
        self.row.group = programs.BENCHMARKS[case.name].group
        self.is_running = True

    @contextlib.contextmanager
    def retiring_on_error(self) -> Iterator[None]:
        """Whatever goes wrong with one backend goes into its row, and stops no other."""
        try:
            yield
        except Unavailable as reason:
            self.is_running, self.row.note = False, str(reason)
        except Exception as error:  # noqa: BLE001
            self.is_running, self.row.verdict, self.row.note = False, "failed", f"{type(error).__name__}: {error}"


def race(case: Case, chosen: list[Backend], rounds: int, jobs: int, folder: Path | None) -> list[Row]:
    """`folder` holds captured calls."""
    entrants = [_Entrant(case, backend) for backend in chosen]
    captured = captures.values(case, folder) if folder else {}
    _compile(case, Layouts(case, captured), entrants, jobs)
    _check(entrants)
    _time([entrant for entrant in entrants if entrant.backend.is_timed], rounds)
    # Our compiler counts them, from the positions that the program needs. They hold for every backend.
    counts = [entrant.contender.compulsory_bytes for entrant in _running(entrants)]
    for entrant in entrants:
        entrant.row.compulsory_bytes = min(filter(None, counts), default=None)
        entrant.row.note = "; ".join(filter(None, [entrant.row.note, "captured inputs" if captured else ""]))
    return [entrant.row for entrant in entrants]


def _running(entrants: list[_Entrant]) -> list[_Entrant]:
    return [entrant for entrant in entrants if entrant.is_running]


def _compile(case: Case, layouts: Layouts, entrants: list[_Entrant], jobs: int) -> None:
    for entrant in entrants:
        with entrant.retiring_on_error():
            if obstacle := entrant.backend.obstacle:
                raise Unavailable(obstacle)
            if entrant.backend.family == "peer":
                peers.require_build(entrant.backend, case)
            entrant.arguments = layouts.get(entrant.backend.layout)
    with ThreadPoolExecutor(jobs) as pool:
        ours: dict[_Entrant, Future[Contender]] = {
            entrant: pool.submit(backends.compile_ours, entrant.backend, case, entrant.arguments)
            for entrant in _running(entrants)
            if entrant.backend.family == "ours"
        }
    for entrant in _running(entrants):
        with entrant.retiring_on_error():
            match entrant.backend.family:
                case "ours":
                    entrant.contender = ours[entrant].result()
                case "peer":
                    entrant.contender = peers.load(entrant.backend, case, entrant.arguments)
                case "cuda":
                    entrant.contender = cuda.tune(case, entrant.arguments)
                case "fortran":
                    entrant.contender = fortran.load(case, entrant.arguments)
            frontend_seconds = case.frontend_seconds if entrant.backend.family in ("ours", "peer") else 0
            entrant.row.compile_seconds = frontend_seconds + entrant.contender.compile_seconds
            entrant.row.note = entrant.contender.note


def _check(entrants: list[_Entrant]) -> None:
    reference = None
    for entrant in _running(entrants):
        with entrant.retiring_on_error():
            entrant.arguments.restore()
            entrant.contender.call()
            if reference is None:
                reference, entrant.row.verdict = Reference(entrant.backend.label, entrant.arguments), "reference"
            elif difference := reference.difference(entrant.arguments):
                entrant.row.verdict, entrant.row.note = "wrong", difference
            else:
                entrant.row.verdict = "verified"


_triad = functools.cache(_native.Triad)


def _time(entrants: list[_Entrant], rounds: int) -> None:
    for entrant in _running(entrants):
        clock = DeviceClock if entrant.backend.on_device else HostClock
        entrant.clock = clock(entrant.contender.call, entrant.arguments)
    triads: dict[bool, list[float]] = {entrant.backend.on_device: [] for entrant in _running(entrants)}
    for number in range(rounds):
        for on_device, bandwidths in triads.items():
            with contextlib.suppress(RuntimeError):  # after a fault on the device, which a row reports
                bandwidths.extend(filter(None, [_triad(on_device).run()]))
        # Each round starts further on, so that no backend always follows the triad.
        running = _running(entrants)
        first = number % max(len(running), 1)
        for entrant in running[first:] + running[:first]:
            with entrant.retiring_on_error():
                entrant.row.seconds.append(entrant.clock.sample())
    for entrant in _running(entrants):
        row, bandwidths = entrant.row, triads[entrant.backend.on_device]
        row.triad = statistics.median(bandwidths) if bandwidths else None
        row.note = "; ".join(filter(None, [row.note, entrant.clock.note]))
        if entrant.contender.profile:
            with entrant.retiring_on_error():
                row.kernels, row.temporary_bytes = entrant.contender.profile()
