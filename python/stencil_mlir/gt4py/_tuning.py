"""Explains and tunes one call of a GT4Py program."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

from .._backend_options import Tuned
from .._program import Program
from ._backend import _Compiler, name_of
from ._gtir import Compilable


@dataclasses.dataclass(frozen=True)
class _Call:
    name: str
    compiler: _Compiler
    program: Program
    args: tuple[Any, ...]
    tables: Any


@dataclasses.dataclass(frozen=True)
class _Recorder:
    """A stand-in for compiled code, which records its call and runs nothing."""

    record: Callable[[tuple[Any, ...], Any], None]

    def load(self) -> "_Recorder":
        return self

    def __call__(self, *args: Any, offset_provider: Any, out: Any = None) -> None:
        self.record(args if out is None else (*args, out), offset_provider)


def _intercept(program: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
    """Lets GT4Py process a call of `program`, and returns what it passes to our backend. Nothing runs."""
    compiler = getattr(program.backend, "executor", None)
    if not isinstance(compiler, _Compiler) or compiler.target == "interpreter":
        raise ValueError("the program needs one of our compiling backends: pass `program.with_backend(...)`")
    calls: list[_Call] = []

    def import_program(compilable: Compilable) -> _Recorder:
        name, imported = name_of(compilable), compiler.import_program(compilable)
        return _Recorder(lambda args, tables: calls.append(_Call(name, compiler, imported, args, tables)))

    program.with_backend(dataclasses.replace(program.backend, executor=import_program))(*args, **kwargs)
    return calls[0]


def explain(program: Any, /, *args: Any, **kwargs: Any) -> str:
    """Returns the compiler's choices and kernels for `program(*args, **kwargs)`, with source lines. Nothing runs."""
    call = _intercept(program, args, kwargs)
    return call.program.explain(call.args, call.tables)


def tune(program: Any, file: str | os.PathLike[str] | None, /, *args: Any, **kwargs: Any) -> Tuned:
    """Times `program(*args, **kwargs)` under many schedules. Its fields keep their values.

    Args:
        file: A file of schedules to save the best in, for `make_backend(schedules=file)`. Other entries stay.
    """
    call = _intercept(program, args, kwargs)
    return call.compiler.tune(call.name, call.program, call.args, call.tables, lambda field: field.ndarray, file)
