"""The backends that the benchmark can run, and the code that compiles a program with ours."""

import dataclasses
import functools
import re
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Protocol

import stencil_mlir.gt4py
from stencil_mlir._program import CompulsoryBytes

from .fields import Arguments, Arrays, Layout
from .frontend import Case

Family = Literal["ours", "peer", "cuda", "fortran"]

_KNOWN: dict[str, tuple[Family, Layout]] = {
    "cpu": ("ours", Layout.VERTICAL),
    "cpu_k": ("ours", Layout.PACKED_VERTICAL),
    "cpu_h": ("ours", Layout.HORIZONTAL),
    "cpu_f": ("ours", Layout.PACKED_HORIZONTAL),
    "gpu": ("ours", Layout.DEVICE),
    "gpu_staged": ("ours", Layout.HORIZONTAL),
    "interpreter": ("ours", Layout.VERTICAL),
    "gtfn": ("peer", Layout.HORIZONTAL),
    "dace": ("peer", Layout.HORIZONTAL),
    "dace_k": ("peer", Layout.PACKED_VERTICAL),
    "gtfn_k": ("peer", Layout.PACKED_VERTICAL),
    "halide": ("peer", Layout.HORIZONTAL),
    "gtfn_gpu": ("peer", Layout.DEVICE),
    "dace_gpu": ("peer", Layout.DEVICE),
    "cuda": ("cuda", Layout.DEVICE),
    "fortran": ("fortran", Layout.PACKED_HORIZONTAL),
    "fortran_k": ("fortran", Layout.PACKED_VERTICAL),
    "openacc": ("fortran", Layout.MIRRORED),
}
#: The peers, that is, the other compilers, that can compile `gt4py.next` programs.
NEXT_PEERS = ("gtfn", "dace", "dace_k", "gtfn_gpu", "dace_gpu")
DEFAULT = ",".join(kind for kind in _KNOWN if kind not in ("gpu_staged", "interpreter"))


@dataclasses.dataclass(frozen=True)
class Backend:
    label: str
    kind: str
    family: Family
    layout: Layout
    options: tuple[str, ...]

    @property
    def on_device(self) -> bool:
        return self.layout in (Layout.DEVICE, Layout.MIRRORED)

    @property
    def is_timed(self) -> bool:
        """Whether the backend is timed. The interpreter and the staged GPU backend only check results."""
        return self.kind not in ("interpreter", "gpu_staged")

    @property
    def is_tuned(self) -> bool:
        return "tune" in self.options

    @property
    def obstacle(self) -> str | None:
        """The reason why the backend cannot run on this machine, or `None` if it can."""
        return _missing_gpu() if self.layout is Layout.DEVICE else None


@dataclasses.dataclass(frozen=True)
class Contender:
    """A program that one backend has compiled, bound to its arguments and ready to be timed."""

    call: Callable[[], object]
    compile_seconds: float
    note: str = ""
    #: A function that counts the compulsory bytes, which can take longer than compiling.
    count_bytes: Callable[[], CompulsoryBytes] | None = None
    #: A function that runs the program once. It returns each kernel's description and time in seconds, and the size of
    #: the temporaries in bytes.
    profile: Callable[[], tuple[list[tuple[str, float | None]], int]] | None = None


class Unavailable(Exception):
    """Raised when a backend cannot run a program for a reason that is not a failure, such as a missing GPU."""


class NotWritten(Unavailable):
    """Raised when a program has not been written for a backend, which then gets no row in the table."""


#: A program's fields in a backend's layout, and a function that compiles the program for those fields.
Entry = tuple[Arrays, Callable[[], Contender]]


class Subject(Protocol):
    """A benchmark program, which can be set up for each backend."""

    name: str
    group: str
    note: str

    def enter(self, backend: Backend) -> Entry: ...


def parse(text: str) -> list[Backend]:
    """Parses a list of backends with their options, such as `dace_k,cpu,cpu[fusion=inline]`."""
    backends = {}
    for label in map(str.strip, re.split(r",(?![^\[]*\])", text)):
        match = re.fullmatch(r"(\w+)(?:\[(.*)\])?", label)
        if match is None or match[1] not in _KNOWN:
            raise ValueError(f"'{label}' is no backend; there are {', '.join(_KNOWN)}")
        family, layout = _KNOWN[match[1]]
        if match[2] and family != "ours":
            raise ValueError(f"'{match[1]}' takes no options")
        backends[label] = Backend(label, match[1], family, layout, tuple(shlex.split(match[2] or "")))
    return list(backends.values())


@functools.cache
def _missing_gpu() -> str | None:
    try:
        import cupy

        cupy.cuda.runtime.getDeviceCount()
    except ImportError:
        return "CuPy is not installed"
    except RuntimeError as error:
        return f"no GPU: {error}"
    return None


def _settings(backend: Backend) -> dict[str, Any]:
    """Returns the keyword arguments that configure our compiler for `backend`, with the cache turned off."""
    settings: dict[str, Any] = {"target": re.sub("_[khf]$", "", backend.kind), "cache": False, "pass_options": ""}
    for option in backend.options:
        match option.split("=", 1):
            case ["threads", threads]:
                settings["threads"] = int(threads)
            case ["check", check]:
                settings["check"] = check
            case ["tune"]:
                pass
            case _:
                settings["pass_options"] += f" {option}"
    return settings


def _bound(backend: Backend, program: Any, args: Any, tables: Any, start: float) -> Contender:
    """Generates a program's code, mostly without holding the GIL, and binds it to its arguments.

    `start` is the `time.perf_counter()` at which compilation began.
    """
    call = functools.partial(program.run, args, tables, 0, False)
    if backend.kind == "interpreter":
        return Contender(call, time.perf_counter() - start)
    program.generate(args, tables)
    seconds = time.perf_counter() - start
    if backend.on_device:
        call()  # This makes the CUDA driver compile the PTX now, in parallel with the other backends' builds.
    count_bytes = functools.partial(program.compulsory_bytes, args, tables)
    return Contender(call, seconds, "", count_bytes, functools.partial(program.profile, args, tables))


def compile_with(backend: Backend, arrays: Arrays, load: Callable[[dict[str, Any]], tuple[Any, Any, Any]]) -> Contender:
    """Compiles a program with our compiler, and tunes it if the backend asks for that.

    `load` takes the compiler's settings, and returns the native program, its arguments and its tables.
    """
    start, settings = time.perf_counter(), _settings(backend)
    if not backend.is_tuned:
        return _bound(backend, *load(settings), start)
    program, args, tables = load(settings)
    schedule, _, _ = program.tune(args, tables, 0, arrays.keep_in_range)
    tuned = load(settings | {"pass_options": f"{settings['pass_options']} {schedule}"})
    return dataclasses.replace(_bound(backend, *tuned, start), note=schedule or "nothing was faster")


def compile_ours(backend: Backend, case: Case, arguments: Arguments) -> Contender:
    def load(settings: dict[str, Any]) -> tuple[Any, Any, Any]:
        compiler: Any = stencil_mlir.gt4py.make_backend(**settings).executor
        # Host tables suit every target, because a call copies each table to the device that needs it.
        return compiler.import_program(case.compilable), arguments.args, case.grid.on_host

    return compile_with(backend, arguments, load)


def compile_mlir(backend: Backend, file: Path, arguments: dict[str, Any], arrays: Arrays) -> Contender:
    def load(settings: dict[str, Any]) -> tuple[Any, Any, Any]:
        program = stencil_mlir.compile(file, **settings)
        return program._program, *program._describe((), arguments)

    return compile_with(backend, arrays, load)
