"""Makes it cheap to bind a program to one of our backends again.

`with_backend` returns a new object, which GT4Py would parse, lower and look up from scratch. Here it takes over the
parsed form of an earlier binding, and lets that binding make its calls. Two bindings count as the same only if every
name that the definition uses still refers to the same object, and if the backend's settings are equal.
"""

import dataclasses
import functools
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

from .._backend_options import BackendOptions

#: The number of definitions, and of bindings, that are remembered.
_REMEMBERED = 512


class _Identities:
    """A key that is equal for the very same objects. It holds them, so that no others can take their addresses."""

    __slots__ = ("_ids", "_objects")

    def __init__(self, objects: list[object]) -> None:
        self._objects, self._ids = objects, tuple(map(id, objects))

    def __hash__(self) -> int:
        return hash(self._ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identities) and self._ids == other._ids


def _reached(function: types.FunctionType) -> Iterator[object]:
    """Yields what the names in a function refer to now, both as variables and as attributes of the modules among those."""
    names, scope, modules = function.__code__.co_names, function.__globals__, set()
    values = [scope.get(name) for name in names] + [cell.cell_contents for cell in function.__closure__ or ()]
    for value in values:
        yield value
        if isinstance(value, types.ModuleType) and value not in modules:
            modules.add(value)
            values += map(vars(value).get, names)


@functools.lru_cache(maxsize=2 * _REMEMBERED)
def _slot(*_key: object) -> list[Any]:
    """Returns the same list for equal keys. It is empty at first."""
    return []


def parse_once(entry: Any, stage: str, parse: Callable[[Any], None]) -> None:
    """Gives a new program or operator its attribute `stage`, from an earlier binding or else by calling `parse`."""
    definition = entry.definition_stage
    try:
        reached = list(_reached(definition.definition))
    except ValueError:  # A variable of an enclosing function has no value yet, which GT4Py reports.
        return parse(entry)
    parts = [getattr(definition, field.name) for field in dataclasses.fields(definition)]
    key = _Identities([definition.definition.__code__, *parts, *reached])
    if earlier := _slot(key):
        vars(entry)[stage] = earlier[0]
    else:
        parse(entry)
        earlier.append(getattr(entry, stage))


def caller(entry: Any, stage: str, options: BackendOptions) -> Any:
    """Returns the binding that makes the calls of `entry`: the first equal one that was called, or `entry` itself."""
    own, compilation = vars(entry), entry.compilation_options
    # A binding has its own variants once `compile` has been called on it.
    if "_compiled_programs" in own or compilation.connectivities is not None or not compilation.enable_jit:
        return entry
    if (known := own.get("_stencil_mlir_caller")) is not None:
        return known
    static = tuple(compilation.static_params or ()), compilation.static_domains
    environment = options.settings(entry.__name__), os.environ.get("STENCIL_MLIR_DUMP_DIR")
    first = _slot(_Identities([type(entry), getattr(entry, stage)]), entry.backend.name, static, environment)
    if not first:
        first.append(entry)
    if first[0] is not entry:
        own["_stencil_mlir_caller"] = first[0]
    return first[0]
