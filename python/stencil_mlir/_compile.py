"""`stencil_mlir.compile`: the adapter that makes a Python callable of a program in MLIR text."""

import contextlib
import dataclasses
import operator
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

# NumPy would otherwise import `ma` during a first call, and a child that was forked at that moment would wait for that
# import for ever.
from numpy import ma

from . import _arrays, _native, _options, _profile, _xarray
from ._errors import ArgumentError
from ._program import Program
from ._ranks import Decomposition


@dataclasses.dataclass(frozen=True)
class _Placed:
    """An array and the position of its first element, which is the origin if `start` is `None`."""

    array: Any
    start: tuple[int, ...] | None

    def ranges(self, shape: Sequence[int]) -> list[tuple[int, int]]:
        start = (0,) * len(shape) if self.start is None else self.start
        if len(start) != len(shape):
            raise ArgumentError(f"has {len(shape)} axes, but starts at {start}")
        return [(first, first + length) for first, length in zip(start, shape)]


def starting_at(array: Any, start: Sequence[int]) -> object:
    """Returns `array` as a field whose first element is at position `start`, such as `(-2, -2, 0)` for a halo of 2."""
    return _Placed(array, tuple(map(operator.index, start)))


class Table:
    """A checked copy of a neighbour table, from integers of shape (rows, slots) in which -1 is no neighbour."""

    def __init__(self, entries: Any) -> None:
        entries = np.asarray(_arrays.unmasked(ma.asanyarray(entries), "a table ", -1))
        if entries.ndim != 2 or entries.dtype.kind != "i":
            raise ArgumentError(f"a table has 2 axes of signed integers, not {entries.ndim} of {entries.dtype}")
        self._native = _native.Table(_arrays.describe(entries, [], _Placed(entries, None).ranges), None)


class Compiled:
    """A program, which is called with its parameters in order or by name. `compile` makes one."""

    def __init__(self, program: Program, ranks: Decomposition | None) -> None:
        self._program, self._ranks = program, ranks
        self.__name__, self._params = program.signature()
        self._names = [name for name, *_ in self._params]
        self._dtypes, self._vertical = program.field_types()

    def __repr__(self) -> str:
        return f"<stencil_mlir.Compiled {self.__name__}({', '.join(self._names)})>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        with _profile.calling(self.__name__), _xarray.Conversion() as conversion:
            if self._ranks is None:
                stream = self._program.stream()
                self._program.run(*self._describe(args, kwargs, stream, conversion), stream, False)
                return
            with self._ranks._together():
                stream = self._program.stream()
                described = self._describe(args, kwargs, stream, conversion)
            with _profile.running(self.__name__):
                self._program.run_on(self._ranks._native, *described, stream)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """Returns the choices that the compiler makes for such arguments, with their reasons. Nothing runs."""
        if self._ranks is not None:
            return self._program.explain_on(self._ranks._native, *self._describe(args, kwargs))
        return self._program.explain(*self._describe(args, kwargs))

    def _describe(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        stream: int = 0,
        conversion: _xarray.Conversion | None = None,
    ) -> tuple[tuple[object, ...], dict[str, object]]:
        """Returns a call's arguments in the order of the parameters, and its tables by name."""
        if len(args) > len(self._names):
            raise ArgumentError(f"`{self.__name__}` takes {len(self._names)} arguments, not {len(args)}")
        given = dict(zip(self._names, args))
        for name in kwargs:
            if name in given or name not in self._names:
                problem = "is given twice" if name in given else f"is no parameter of `{self.__name__}`"
                raise ArgumentError(f"argument `{name}` {problem}")
        given |= kwargs
        described, tables = [], {}
        for name, kind, dims, default in self._params:
            value = given.get(name, default)
            if value is None:
                raise ArgumentError(f"argument `{name}` is missing")
            if kind == "field" and _xarray.is_data_array(array := value.array if isinstance(value, _Placed) else value):
                array = (conversion or _xarray.Conversion()).array(
                    name, array, dims, self._vertical, self._dtypes[name]
                )
                value = _Placed(array, value.start if isinstance(value, _Placed) else None)
            # GT4Py's fields and connectivities, which have a `domain`, are described by the native code.
            if kind != "scalar" and not hasattr(value, "domain"):
                with _blaming(name):
                    value = _field(value, dims, stream) if kind == "field" else _table(value)
            elif isinstance(value, ma.MaskedArray):
                _arrays.unmasked(value, f"argument `{name}` ", "number")
            if kind == "table":
                tables[name] = value
            described.append(value)
        return tuple(described), tables


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Adds the name of a parameter to any error from reading its argument."""
    try:
        yield
    except ArgumentError as error:
        raise ArgumentError(f"argument `{name}` {error}") from None
    except (BufferError, OverflowError, TypeError, ValueError) as error:
        raise ArgumentError(f"argument `{name}` cannot be read: {error}") from error


def _field(value: Any, dims: list[str], stream: int) -> _native.Field:
    placed = value if isinstance(value, _Placed) else _Placed(value, None)
    if not (hasattr(placed.array, "__dlpack__") or hasattr(placed.array, "__cuda_array_interface__")):
        raise ArgumentError(f"must be an array, not a {type(placed.array).__name__}")
    return _arrays.describe(placed.array, dims, placed.ranges, stream)


def _table(value: Any) -> _native.Table:
    if not isinstance(value, Table):
        raise ArgumentError(f"must be a stencil_mlir.Table or GT4Py's connectivity, not a {type(value).__name__}")
    return value._native


def compile(
    source: str | os.PathLike[str],
    target: _options.Target = "cpu",
    *,
    name: str | None = None,
    pass_options: str = "",
    threads: int | None = None,
    device: int | None = None,
    cache: str | os.PathLike[str] | bool = True,
    check: _options.Check = "off",
    decomposition: Decomposition | None = None,
) -> Compiled:
    """Verifies a `stencil.program`. Its code is generated at the first call with each layout of the arguments.

    Args:
        source: MLIR text, or the path of a file. A string is text if it holds a brace or a line break.
        target: Where it runs. `interpreter` is slow, and defines what the others must compute.
        name: Which program, if there are several.
        pass_options: A schedule.
        threads: The most CPU threads to use. By default `OMP_NUM_THREADS`, or else all cores.
        device: The number of the GPU to use. By default the current one, or else the first.
        cache: A folder for compiled code, `False` for none, or `True` for `STENCIL_MLIR_CACHE_DIR` or its default.
        check: Whether calls raise `FaultError` if a bad read reaches an output, or with `finite` a NaN or infinity too.
        decomposition: The ranks that call it together, each with its part of the fields and tables.
    """
    _options.validate(target, threads, device, check)
    if decomposition is not None and (target == "interpreter" or not isinstance(decomposition, Decomposition)):
        raise ValueError("`decomposition` must be a stencil_mlir.Decomposition, and needs a compiled target")
    if isinstance(source, str) and ("{" in source or "\n" in source):
        content, file = source.encode(), "<text>"
    else:
        content, file = Path(source).read_bytes(), os.fspath(source)
    pass_options, folder = _options.with_environment(pass_options), _options.cache_folder(cache)
    settings = _options.Settings(target, "auto", pass_options, check, folder, threads, device)
    return Compiled(Program(_native.parse_mlir(content, file, name), settings), decomposition)
