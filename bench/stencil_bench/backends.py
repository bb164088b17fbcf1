"""The backends by name, and what each makes of a case."""

import dataclasses
import functools
import re
import shlex
import time
from collections.abc import Callable
from typing import Any, Literal

import stencil_mlir.gt4py

from .fields import Arguments, Layout
from .frontend import Case

Family = Literal["ours", "peer", "cuda", "fortran"]

_KNOWN: dict[str, tuple[Family, Layout]] = {
    "cpu": ("ours", Layout.COLUMNS),
    "cpu_h": ("ours", Layout.LEVELS),
    "gpu": ("ours", Layout.DEVICE),
    "gpu_staged": ("ours", Layout.LEVELS),
    "interpreter": ("ours", Layout.COLUMNS),
    "gtfn": ("peer", Layout.LEVELS),
    "dace": ("peer", Layout.LEVELS),
    "dace_k": ("peer", Layout.PACKED_COLUMNS),
    "gtfn_gpu": ("peer", Layout.DEVICE),
    "dace_gpu": ("peer", Layout.DEVICE),
    "cuda": ("cuda", Layout.DEVICE),
    "fortran": ("fortran", Layout.PACKED_LEVELS),
}


@dataclasses.dataclass(frozen=True)
class Backend:
    label: str
    kind: str
    family: Family
    layout: Layout
    options: tuple[str, ...]

    @property
    def on_device(self) -> bool:
        return self.layout is Layout.DEVICE

    @property
    def is_timed(self) -> bool:
        """The interpreter and the staged GPU backend are only there to check results."""
        return self.kind not in ("interpreter", "gpu_staged")

    @property
    def obstacle(self) -> str | None:
        """Why it cannot run on this machine."""
        return _missing_gpu() if self.on_device else None


@dataclasses.dataclass(frozen=True)
class Contender:
    """A case, compiled by a backend and bound to its arguments."""

    call: Callable[[], object]
    compile_seconds: float
    note: str = ""
    compulsory_bytes: int | None = None
    #: Runs it, and gives each kernel's description and seconds, and the bytes of temporaries.
    profile: Callable[[], tuple[list[tuple[str, float | None]], int]] | None = None


class Unavailable(Exception):
    """The backend does not take part in this case, through no fault."""


def parse(text: str) -> list[Backend]:
    """As in `dace_k,cpu,cpu[fusion=inline]`."""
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


def compile_ours(backend: Backend, case: Case, arguments: Arguments) -> Contender:
    """With no cache, and mostly off the GIL."""
    settings: dict[str, Any] = {"target": backend.kind.removesuffix("_h"), "cache": False}
    pass_options = []
    for option in backend.options:
        match option.split("=", 1):
            case ["threads", threads]:
                settings["threads"] = int(threads)
            case ["check", check]:
                settings["check"] = check
            case _:
                pass_options.append(option)
    compiler: Any = stencil_mlir.gt4py.make_backend(pass_options=" ".join(pass_options), **settings).executor
    args, tables = arguments.args, case.grid.on_host  # binding copies a table to wherever it is needed
    start = time.perf_counter()
    program = compiler.import_program(case.compilable)
    call = functools.partial(program.run, args, tables, 0, False)
    if backend.kind == "interpreter":
        return Contender(call, time.perf_counter() - start)
    compulsory_bytes = program.compulsory_bytes(args, tables)
    seconds = time.perf_counter() - start
    if backend.on_device:
        call()  # The driver compiles the PTX now, beside the other variants.
    return Contender(call, seconds, "", compulsory_bytes, functools.partial(program.profile, args, tables))
