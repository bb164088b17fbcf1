"""The one program type, which compiles, caches, explains, tunes and calls a program from any source language.

Each language has a thin adapter. The adapter gets a `Source` from a front end in `_native`, and turns the language's
calls into a tuple of arguments and a mapping of tables. The adapter for MLIR text is `_compile.py`.
"""

import functools
import hashlib
import operator
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from . import _native, _options


class CompulsoryBytes(int):
    """The number of bytes that a call has to move."""

    #: The bytes that are only read, those that are only written, and those that are updated and so count twice.
    parts: tuple[int, int, int]

    def __new__(cls, read: int, written: int, updated: int) -> Self:
        total = super().__new__(cls, read + written + 2 * updated)
        total.parts = read, written, updated
        return total


class Program(_native.Program):
    """A program with its settings. The native base class has the methods that call it, so a call runs no code here."""

    __slots__ = ("device", "runs_on_gpu", "settings")

    def __init__(self, source: _native.Source, settings: _options.Settings) -> None:
        self.settings = settings
        self.device, self.runs_on_gpu = settings.device, _options.runs_on_gpu(settings.target)

    def stream(self) -> int:
        """Returns the CUDA stream for a call that is made now, or 0 for the default stream or a CPU."""
        return _options.current_stream(self.device) if self.runs_on_gpu else 0

    def dump_if_asked(self, name: str) -> None:
        """Writes the program as MLIR into the folder that `STENCIL_MLIR_DUMP_DIR` names, if it names one."""
        if folder := os.environ.get("STENCIL_MLIR_DUMP_DIR"):
            text = self.mlir(True).encode()
            Path(folder).mkdir(parents=True, exist_ok=True)
            Path(folder, f"{name}.{hashlib.sha256(text).hexdigest()[:8]}.mlir").write_bytes(text)

    def compulsory_bytes(self, args: tuple[Any, ...], tables: Mapping[str, object]) -> CompulsoryBytes:
        """Generates the code for these arguments, and counts the bytes that a call on them has to move."""
        self.generate(args, tables)
        return CompulsoryBytes(*self.traffic(args, tables))

    def tune_keeping_outputs(
        self, args: tuple[Any, ...], tables: Mapping[str, object], array_of: Callable[[Any], Any]
    ) -> tuple[str, float, list[tuple[str, float]]]:
        """Times a call under many schedules, and restores the fields that it writes after each run.

        Returns the best schedule, its speedup, and all schedules that were tried. `array_of` returns a field's array.
        """
        self.generate(args, tables)  # This checks the arguments before they are copied.
        outputs = [array_of(functools.reduce(operator.getitem, path, args)) for path in self.outputs()]
        with _options.on_device(self.device):
            saved = [output.copy(order="K") for output in outputs]

        def restore() -> None:
            with _options.on_device(self.device):
                for output, values in zip(outputs, saved, strict=True):
                    output[...] = values

        try:
            return self.tune(args, tables, self.stream(), restore)
        finally:
            restore()


@functools.lru_cache(maxsize=512)
def load(front_end: Callable[[str], _native.Source], text: str, settings: _options.Settings) -> Program:
    """Imports `text` with `front_end`. Equal arguments return the same program, with the code that it has compiled."""
    return Program(front_end(text), settings)
