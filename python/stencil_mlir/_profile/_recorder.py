"""Collects the times of calls while a profile is open. The adapters mark their work, and the native code reports runs."""

import collections
import contextlib
import dataclasses
import threading
import time
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from .. import _native

type Activity = Literal["call", "compile", "run", "kernel", "profile"]
#: The fields that each kernel writes with its file and line, and each obstacle's cause with its advice.
type Findings = tuple[list[tuple[str, tuple[str, int] | None]], list[tuple[str, str]]]

_NOTHING = contextlib.nullcontext()


class Span(NamedTuple):
    activity: Activity
    name: str
    thread: int
    start: float
    seconds: float


@dataclasses.dataclass
class Variant:
    """The totals of the calls that ran one piece of code."""

    target: str
    threads: int | None
    findings: Findings
    seconds: float = 0.0
    kernel_seconds: collections.defaultdict[int, float] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(float)
    )
    #: The calls whose bytes were counted, their time, and the bytes that they read, wrote and updated.
    counted_calls: int = 0
    counted_seconds: float = 0.0
    traffic: tuple[int, ...] = (0, 0, 0)


@dataclasses.dataclass
class Totals:
    """The totals of all programs of one name, in seconds."""

    calls: int = 0
    running: float = 0.0
    in_python: float = 0.0
    compiling: float = 0.0
    #: The part of `compiling` that followed the first run.
    compiling_again: float = 0.0
    variants: dict[int, Variant] = dataclasses.field(default_factory=dict)


class _Thread(threading.local):
    #: The seconds that spans within the thread's open call have taken, or `None` outside a call.
    accounted: float | None = None


class Recorder:
    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.programs: dict[str, Totals] = collections.defaultdict(Totals)
        self.own_seconds = 0.0
        self.start = self.end = time.perf_counter()
        self._thread, self._lock = _Thread(), threading.RLock()

    def add(self, activity: Activity, name: str, start: float, seconds: float) -> None:
        with self._lock:
            self.spans.append(Span(activity, name, threading.get_native_id(), start, seconds))
            if activity == "compile":
                self.programs[name].compiling += seconds
                self.programs[name].compiling_again += seconds if self.programs[name].calls else 0.0
            elif activity == "run":
                self.programs[name].calls += 1
                self.programs[name].running += seconds
            elif activity == "profile":
                self.own_seconds += seconds
            else:
                self.programs[name].in_python += max(0.0, seconds - (self._thread.accounted or 0.0))
        if self._thread.accounted is not None:
            self._thread.accounted += seconds

    @contextlib.contextmanager
    def span(self, activity: Activity, name: str) -> Iterator[None]:
        is_call = activity == "call"
        if is_call and self._thread.accounted is not None:  # One adapter's method has called another.
            yield
            return
        if is_call:
            self._thread.accounted = 0.0
        start = time.perf_counter()
        try:
            yield
        finally:
            self.add(activity, name, start, time.perf_counter() - start)
            if is_call:
                self._thread.accounted = None

    def on_runs(self, ages: list[float], measurements: list[dict[str, Any]]) -> None:
        """Takes the native code's measurements of this thread's latest calls, which began so many seconds ago."""
        now = time.perf_counter()
        for age, measurement in zip(ages, measurements):
            self.add_run(now - age, **measurement)
        self.add("profile", "", now, time.perf_counter() - now)

    def add_run(
        self,
        began: float,
        *,
        name: str,
        target: str,
        threads: int | None,
        variant: int,
        waiting: float,
        running: float,
        analysing: float,
        kernel_seconds: list[float],
        traffic: tuple[int, int, int] | None,
        findings: Findings | None,
    ) -> None:
        name, start = name.removeprefix("__field_operator_"), began + waiting
        # Only a variant's first call can wait for its code. Later ones look it up for the profile's sake.
        self.add("profile" if findings is None else "compile", name, began, waiting)
        self.add("run", name, start, running)
        self.add("profile", name, start + running, analysing)
        with self._lock:
            totals = self.programs[name].variants.setdefault(variant, Variant(target, threads, ([], [])))
            totals.findings = findings or totals.findings
            totals.seconds += running
            if traffic is not None:
                totals.counted_calls += 1
                totals.counted_seconds += running
                totals.traffic = tuple(map(sum, zip(totals.traffic, traffic)))
            kernels = totals.findings[0]
            for number, seconds in enumerate(kernel_seconds if len(kernel_seconds) == len(kernels) else ()):
                totals.kernel_seconds[number] += seconds
                label = f"kernel {number}: {kernels[number][0]}"
                self.spans.append(Span("kernel", label, threading.get_native_id(), start, seconds))
                start += seconds


#: The recorder of the profile that is open, if one is.
current: Recorder | None = None


def start() -> Recorder:
    global current
    if current is not None:
        raise RuntimeError("a profile is already open, and profiles cannot be nested")
    current = Recorder()
    _native.observe_calls(current.on_runs)
    return current


def stop() -> None:
    global current
    _native.observe_calls(None)
    if current is not None:
        current.end, current = time.perf_counter(), None


def calling(name: str) -> contextlib.AbstractContextManager[None]:
    """Returns a context around a whole call of the program `name`. What no inner span takes counts as Python's time."""
    return _NOTHING if current is None else current.span("call", name)


def compiling(name: str) -> contextlib.AbstractContextManager[None]:
    """Returns a context around a front end's work on the program `name`."""
    return _NOTHING if current is None else current.span("compile", name)


def running(name: str) -> contextlib.AbstractContextManager[None]:
    """Returns a context around a run that the native code does not report."""
    return _NOTHING if current is None else current.span("run", name)
