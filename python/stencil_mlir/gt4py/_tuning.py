"""Looks at one call of a program: what the compiler makes of it, and which schedule runs it fastest."""

import dataclasses
import functools
import operator
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import _native, _options
from ._backend import _Compiler, _Executable, name_of
from ._gtir import Compilable


@dataclasses.dataclass(frozen=True)
class Tuned:
    """What `tune` has found."""

    #: Pass options for the program. It is empty if nothing was faster.
    schedule: str
    #: How many times faster the program is with them.
    speedup: float
    #: Each schedule that was timed, and its speed over that of the best one before it.
    trials: list[tuple[str, float]]


@dataclasses.dataclass(frozen=True)
class _Call:
    name: str
    compiler: _Compiler
    executable: _Executable
    args: tuple[Any, ...]
    tables: Any


@dataclasses.dataclass(frozen=True)
class _Recorder:
    """Stands for compiled code, and runs nothing."""

    record: Callable[[tuple[Any, ...], Any], None]

    def load(self) -> "_Recorder":
        return self

    def __call__(self, *args: Any, offset_provider: Any, out: Any = None) -> None:
        self.record(args if out is None else (*args, out), offset_provider)


def _intercept(program: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
    compiler = getattr(program.backend, "executor", None)
    if not isinstance(compiler, _Compiler) or compiler.target == "interpreter":
        raise ValueError("the program needs one of our compiling backends: pass `program.with_backend(...)`")
    calls: list[_Call] = []

    def import_program(compilable: Compilable) -> _Recorder:
        executable = _Executable(compiler.import_program(compilable), compiler.is_on_gpu, None, compiler.device)
        name = name_of(compilable)
        return _Recorder(lambda args, tables: calls.append(_Call(name, compiler, executable, args, tables)))

    program.with_backend(dataclasses.replace(program.backend, executor=import_program))(*args, **kwargs)
    return calls[0]


def explain(program: Any, /, *args: Any, **kwargs: Any) -> str:
    """What the compiler would make of `program(*args, **kwargs)`: each choice and each kernel, with source lines."""
    call = _intercept(program, args, kwargs)
    return "\n".join(call.executable.program.explain(call.args, call.tables))


def tune(program: Any, file: str | os.PathLike[str] | None, /, *args: Any, **kwargs: Any) -> Tuned:
    """Times `program(*args, **kwargs)` under many schedules. Its fields keep their values.

    Args:
        file: A file of schedules to save the best in, for `make_backend(schedules=file)`. Other entries stay.
    """
    call = _intercept(program, args, kwargs)
    native, on_gpu = call.executable.program, call.compiler.is_on_gpu
    native.compulsory_bytes(call.args, call.tables)  # checks the arguments
    if file is not None and Path(file).exists():
        _native.read_schedule(Path(file), call.name, on_gpu)
    outputs: list[Any] = [functools.reduce(operator.getitem, path, call.args) for path in native.outputs()]
    with _options.on_device(call.compiler.device):
        saved = [output.ndarray.copy(order="K") for output in outputs]

    def restore() -> None:
        with _options.on_device(call.compiler.device):
            for output, values in zip(outputs, saved, strict=True):
                output.ndarray[...] = values

    try:
        schedule, speedup, trials = native.tune(call.args, call.tables, call.executable.stream(), restore)
    finally:
        restore()
    tuned = Tuned(f"{call.compiler.schedule(call.name)} {schedule}".strip(), speedup, trials)
    if file is not None:
        _native.write_schedule(Path(file), call.name, on_gpu, tuned.schedule)
    return tuned
