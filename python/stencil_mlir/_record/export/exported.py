"""A step as a library sees it, and the two files that are written from it. `docs/recording.md` has their formats."""

import contextlib
import dataclasses
import enum
import functools
import hashlib
import json
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ... import _native
from ..._compile import Table
from ..._errors import CompileError, RecordError
from ..._program import Program
from .. import memory
from ..declarations import Declarations
from ..graph import MISSING
from ..kinds import Kind, is_gt4py_field
from .explore import explore
from .numbers import DTYPES, widest
from .phase import Phase
from .variables import Variable, Variables, dims_of

_VERSION = 1


class ExportedStep:
    """A recorded step, ready to become a library. `Recorded.export` makes one."""

    def __init__(
        self, function: Callable[..., Any], declared: Declarations, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        phases = explore(function, (args, kwargs), dataclasses.replace(declared, generalize=_generalizer()))
        variables = Variables(phases, args, kwargs)
        while any(widened := [variables.widened(phase) for phase in phases]):
            phases = [Phase(one.trace, one.before, one.after, one.widened | more) for one, more in zip(phases, widened)]
            variables = Variables(phases, args, kwargs)
        self._variables = variables.all
        self._programs: dict[Program, set[tuple[str, int]]] = {}
        for program, short in (item for phase in phases for item in phase.programs.items()):
            self._programs.setdefault(program, set()).update(short)
        self._numbers: dict[Any, int] = {
            one: index for listed in (variables.all, self._programs) for index, one in enumerate(listed)
        }
        for phase in phases:
            if list(phase.results) != list(phases[0].results) or _swaps(variables, phase) != _swaps(
                variables, phases[0]
            ):
                raise RecordError(
                    f"{declared.place}: error: a library must return the same values, and swap the same arguments, in every step"
                )
        results = {
            name: widest(*(one.numbers.dtype(one.results[name]) for one in phases)) for name in phases[0].results
        }
        self._step = {
            "name": getattr(function, "__name__", "step"),
            "variables": [_describe(one) for one in variables.all],
            "results": [{"name": name, "dtype": dtype} for name, dtype in results.items()],
            "phases": [self._phase(phase, variables) for phase in phases],
        }
        self._step["fingerprint"] = _fingerprint(self._step, list(self._programs))
        _check_tables(variables.all)
        # The model may run on, so the numbers are read now. Arrays are too large to copy.
        self._scalars = {one: _number(one) for one in variables.all if one.dtype}

    @property
    def arguments(self) -> dict[str, Any]:
        """The fields, tables and numbers that the library's `run` takes, by their names there."""
        return {one.name: None if one.value is MISSING else one.value for one in self._variables if one.is_argument}

    @property
    def constants(self) -> dict[str, Any]:
        """The fields, tables and numbers that the library's `init` takes, or reads from a file, by their names there."""
        return {one.name: None if one.value is MISSING else one.value for one in self._variables if not one.is_argument}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the step's programs and their order, which `stencil-compile` makes into a library."""
        programs = [_source(program, short) for program, short in self._programs.items()]
        with _replacing(Path(path)) as file:
            file.write(json.dumps({"version": _VERSION, "step": self._step, "programs": programs}).encode())

    def save_constants(self, path: str | os.PathLike[str]) -> None:
        """Writes what `init` needs for this mesh, with the values that the fields have now."""
        entries = {}
        with _replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
            for one in self._variables:
                if not one.is_argument:
                    array, starts = (self._scalars[one], []) if one.dtype else _elements(one)
                    is_stored = one.node.kind is not Kind.ARRAY or bool(array.reshape(-1).view(np.uint8).any())
                    entries[one.name] = {"starts": starts, "shape": array.shape, "is_stored": is_stored}
                    if is_stored:
                        with archive.open(f"{one.name}.npy", "w", force_zip64=True) as entry:
                            np.lib.format.write_array(entry, array, (1, 0))
            manifest = {"version": _VERSION, "fingerprint": self._step["fingerprint"], "entries": entries}
            archive.writestr("constants.json", json.dumps(manifest, indent=1))

    def build(self, path: str | os.PathLike[str], *options: str) -> None:
        """Makes the library `path`, with its header and Fortran module beside it. `options` go to `stencil-compile`."""
        with tempfile.TemporaryDirectory() as folder:
            self.save(source := Path(folder, "exported.step"))
            if _native.run_tool(
                "stencil-compile", ["stencil-compile", str(source), f"--output={os.fspath(path)}", *options]
            ):
                raise CompileError(f"stencil-compile could not make {os.fspath(path)}, and has printed why")

    def _phase(self, phase: Phase, variables: Variables) -> dict[str, Any]:
        def numbered(item: Any) -> Any:
            """Replaces the paths of variables, and the programs, by their numbers."""
            if isinstance(item, dict):
                return {key: number(key, value) for key, value in item.items()}
            return [numbered(one) for one in item] if isinstance(item, list) else item

        def number(key: str, value: Any) -> Any:
            if key in ("extent", "start") and isinstance(value, list):
                return [number("variable", value[0]), value[1]]
            if key in ("variable", "table"):
                return self._numbers[variables.at(phase, value)]
            return self._numbers[value] if key == "program" else numbered(value)

        updates = variables.updates[phase].items()
        return {
            "before": phase.before,
            "after": phase.after,
            "numbers": numbered(phase.numbers.operations),
            "guards": [{"number": index, "about": about} for index, about in phase.numbers.guards.items()],
            "parts": numbered(phase.parts),
            "results": list(phase.results.values()),
            "assigned": sorted((self._numbers[one], index) for one, index in updates if isinstance(index, int)),
            "moved": sorted(
                (self._numbers[one], self._numbers[source]) for one, source in updates if not isinstance(source, int)
            ),
        }


def _source(program: Program, short: set[tuple[str, int]]) -> dict[str, Any]:
    names = program.parameters()
    return {
        "mlir": program.mlir(True),
        "guarded": sorted([names.index(name), axis] for name, axis in short if name in names),
    }


def _generalizer() -> Callable[[Any, dict[str, Any]], Any]:
    @functools.cache
    def general(key: int, static: tuple[str, ...]) -> Any:
        from ...gt4py._backend import with_sizes_at_run_time

        return with_sizes_at_run_time(programs[key], static)

    def generalize(program: Any, arguments: dict[str, Any]) -> Any:
        programs[id(program)] = program
        return general(
            id(program), tuple(sorted(name for name, value in arguments.items() if _chooses_code(name, value)))
        )

    programs: dict[int, Any] = {}
    return generalize


def _chooses_code(name: str, value: Any) -> bool:
    """Returns whether an argument stays a compile-time constant. Any other number may depend on the mesh."""
    return isinstance(value, bool | np.bool_ | enum.Enum) and name != "enable_jit"


def _swaps(variables: Variables, phase: Phase) -> dict[Variable, Any]:
    return {one: source for one, source in variables.updates[phase].items() if one.is_argument and not one.dtype}


def _describe(variable: Variable) -> dict[str, Any]:
    kind: Any = {"scalar": variable.dtype}
    if variable.node.kind is Kind.PINNED:
        kind = "table"
    elif not variable.dtype:
        _, ranges, name = memory.describe(variable.value).domain()
        dtype = "bool" if name == "bool" else f"{name[0].replace('u', 'i')}{np.dtype(name).itemsize * 8}"
        kind = {"field": {"dims": dims_of(variable), "dtype": dtype, "has_origin": any(start for start, _ in ranges)}}
    return {
        "name": variable.name,
        "path": variable.path,
        "kind": kind,
        "is_argument": variable.is_argument,
        "is_updated": variable.is_updated,
    }


def _fingerprint(step: dict[str, Any], programs: list[Program]) -> str:
    """Returns a hash that is the same for any mesh, rank and installation, unless the step does something else."""

    def essentials(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: essentials(value) for key, value in item.items() if key not in ("place", "about", "path")}
        return [essentials(one) for one in item] if isinstance(item, list) else item

    signatures = [(program.signature()[0], program.parameters()) for program in programs]
    return hashlib.sha256(json.dumps([essentials(step), signatures]).encode()).hexdigest()[:32]


def _check_tables(variables: list[Variable]) -> None:
    """Refuses a table in which -1 may be a position, since in a library it always marks a missing neighbour."""
    fields = [
        memory.describe(one.value).domain()
        for one in variables
        if one.node.kind is Kind.ARRAY and is_gt4py_field(one.value)
    ]
    below_zero = {dim for dims, ranges, _ in fields for dim, (start, _) in zip(dims, ranges) if start < 0}
    for one in variables:
        if (
            one.node.kind is Kind.PINNED
            and memory.table_of(one.value).is_ambiguous
            and one.value.codomain.value in below_zero
        ):
            one.phase.refuse(one.node, f"`{one.path}` holds -1 but has no skip value, and a library would skip it")


def _number(variable: Variable) -> np.ndarray:
    value = 0 if variable.value is MISSING or variable.value is None else variable.value
    return np.array(value.item() if hasattr(value, "item") else value, DTYPES[variable.dtype or "f64"])


def _elements(variable: Variable) -> tuple[np.ndarray, list[int]]:
    """Returns the elements of a field or a table, in C order on the host, and its first position."""
    value = variable.value
    if variable.node.kind is Kind.PINNED:
        if not isinstance(value, Table):
            value.__dict__.pop("_stencil_mlir", None)  # The connectivity may have changed since it was copied.
        entries, width = memory.table_of(value).entries()
        return np.frombuffer(entries, np.int32).reshape(-1, width), [0, 0]
    array = value.asnumpy() if is_gt4py_field(value) else value.get() if hasattr(value, "get") else value
    array = np.asarray(array, order="C")
    signed = array.view(array.dtype.str.replace("u", "i"))
    return signed, [start for start, _ in memory.describe(value).domain()[1]]


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Gives a file its name only when it is complete."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        with open(Path(folder, path.name), "wb") as file:
            yield file
        os.replace(file.name, path)
