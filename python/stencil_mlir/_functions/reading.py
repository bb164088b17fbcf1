"""Reads a function and all that it refers to, and notices when any of that has changed."""

import builtins
import functools
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from . import objects, syntax
from .objects import Json

#: What a name or an attribute gives if it does not exist.
_MISSING = object()


class Reading:
    """The functions that a call may reach, with the values that their global names have now."""

    def __init__(self, entry: types.FunctionType, symbols: objects.Symbols) -> None:
        self.symbols = symbols
        self.functions: list[Json] = []
        #: The global arrays and their names. Each call passes them as its first inputs, so they may change freely.
        self.tables: list[tuple[str, Any]] = []
        #: The field operators of GT4Py.
        self.operators: list[Any] = []
        #: The names of the attributes that the functions read from their variables.
        self.attributes: set[str] = set()
        #: The name, the file and the line of each call that only a plain run makes, such as `print`.
        self.skipped: list[tuple[str, str, int]] = []
        self._watched: list[tuple[Callable[[], object], object]] = []
        self._found = [entry]
        self._records: list[tuple[object, str, int, dict[str, Json], set[str]]] = []
        # A function may name more attributes of a record, and those may be more functions.
        while len(self.functions) < len(self._found) or any(seen != self.attributes for *_, seen in self._records):
            while len(self.functions) < len(self._found):
                self.functions.append(syntax.describe(self._found[len(self.functions)], self))
            for record, name, depth, members, seen in self._records:
                for attribute in sorted(self.attributes - seen):
                    seen.add(attribute)
                    if (member := self.attribute(record, attribute)) is not _MISSING:
                        members[attribute] = self.describe(member, f"{name}.{attribute}", depth + 1)

    def is_current(self) -> bool:
        return all((now := read()) is then or _is_same_number(now, then) for read, then in self._watched)

    def watch(self, read: Callable[[], Any]) -> Any:
        """Returns what `read` gives, which must stay the same for this reading to be current."""
        self._watched.append((read, value := read()))
        return value

    def name(self, function: types.FunctionType, name: str) -> object:
        """Returns the value of a name that is not local to `function`."""
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            return self.watch(functools.partial(_contents, cell))
        names = function.__globals__
        return self.watch(lambda: names[name] if name in names else getattr(builtins, name, _MISSING))

    def attribute(self, owner: object, name: str) -> object:
        return self.watch(functools.partial(getattr, owner, name, _MISSING))

    def exists(self, value: object) -> bool:
        return value is not _MISSING

    def describe(self, value: Any, name: str, depth: int = 0) -> Json:
        """Describes a constant, which messages call `name`."""
        if kind := objects.kind_of_type(type(value)):
            return {"Number": [kind, repr(float(value)) if "float" in kind["element"] else str(int(value))]}
        if symbol := self.symbols.describe(value):
            return symbol
        if isinstance(value, np.dtype) or (isinstance(value, type) and _is_plain_number_type(value)):
            kind = objects.kind_of_type(value.type if isinstance(value, np.dtype) else value)
            return {"Type": kind} if kind else objects.opaque(value)
        if objects.is_array(value):
            if not any(table is value for _, table in self.tables):
                self.tables.append((name, value))
            return {"Input": [table is value for _, table in self.tables].index(True)}
        if objects.is_of_gt4py(value, "Dimension"):
            return {"Dimension": value.value}
        if objects.is_of_gt4py(value, "FieldOperator"):
            if not any(known is value for known in self.operators):
                self.operators.append(value)
            return {"Operator": [known is value for known in self.operators].index(True)}
        if objects.is_of_gt4py(value, "Program"):
            return {"Opaque": "a GT4Py program, and not a field operator"}
        if builtin := _builtin_name(value):
            return {"Builtin": builtin}
        if isinstance(function := getattr(value, "_python_function", value), types.FunctionType):
            if function not in self._found:
                self._found.append(function)
            return {"Function": self._found.index(function)}
        if depth < objects.DEEPEST and objects.is_record(value):
            members: dict[str, Json] = {}
            self._records.append((value, name, depth, members, set()))
            return {"Record": [type(value).__name__, members]}
        if depth < objects.DEEPEST and isinstance(value, tuple | list):
            # A list's length is watched first, so that its elements are read only if they exist.
            count = self.watch(value.__len__)
            items = [self.watch(functools.partial(value.__getitem__, number)) for number in range(count)]
            return {"Tuple": [self.describe(item, f"{name}[{n}]", depth + 1) for n, item in enumerate(items)]}
        return objects.opaque(value)


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _is_same_number(a: object, b: object) -> bool:
    """Returns whether two objects are equal numbers, such as a property makes anew each time. NaN equals NaN here."""
    return type(a) is type(b) and isinstance(a, int | float | np.number) and repr(a) == repr(b)


def _is_plain_number_type(value: type) -> bool:
    return value in (bool, int, float) or issubclass(value, np.generic)


def _builtin_name(value: object) -> str | None:
    if value is objects.periodic:
        return "periodic"
    name = getattr(value, "__name__", None)
    for prefix, module in (("", builtins), ("math.", math), ("numpy.", np)):
        if isinstance(name, str) and vars(module).get(name) is value:
            return prefix + name
    return None
