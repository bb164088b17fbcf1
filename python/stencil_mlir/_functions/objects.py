"""Describes Python objects in the form of `Object` in `frontends/functions/src/syntax.rs`."""

import dataclasses
import enum
import threading
import types
from typing import Any

import numpy as np

type Json = Any

ELEMENTS = ("bool", "int8", "int16", "int32", "int64", "float32", "float64")
_PYTHON_ELEMENTS = {bool: "bool", int: "int64", float: "float64"}
#: How deep records and tuples may be nested, which ends any cycle among them.
DEEPEST = 8


def kind_of_type(scalar_type: type) -> Json | None:
    """Returns the description of a type of numbers, or `None` for any other type."""
    if issubclass(scalar_type, np.generic):
        name = next((name for name in ELEMENTS if issubclass(scalar_type, np.dtype(name).type)), None)
        return name and {"element": name, "is_python": False}
    name = next((name for base, name in _PYTHON_ELEMENTS.items() if issubclass(scalar_type, base)), None)
    return name and {"element": name, "is_python": True}


def is_record(value: object) -> bool:
    is_dataclass = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return is_dataclass or isinstance(value, types.SimpleNamespace) or is_named_tuple(value)


def is_named_tuple(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def is_array(value: object) -> bool:
    markers = ("__dlpack__", "__cuda_array_interface__", "ndarray", "coords")
    return (
        not isinstance(value, type | types.ModuleType | np.generic)
        and hasattr(value, "dtype")
        and any(hasattr(value, m) for m in markers)
    )


def is_of_gt4py(value: object, name: str) -> bool:
    """Returns whether an object is of one of `gt4py.next`'s classes, without importing those."""
    return any(cls.__name__ == name and cls.__module__.startswith("gt4py.next.") for cls in type(value).__mro__)


def periodic(field: Any, *dims: Any) -> Any:
    """Within a `stencil_mlir.program`, returns a field that repeats `field` beyond its ends along these dimensions."""
    raise TypeError("`periodic` works only within a function that `stencil_mlir.program` compiles")


def opaque(value: object) -> Json:
    if isinstance(value, types.MethodType):
        return {"Opaque": "a method"}
    return {"Opaque": f"the class {value.__name__}" if isinstance(value, type) else f"a {type(value).__name__}"}


class Symbols:
    """Numbers the objects that a column can only compare. Equal ones have one number, and `None` has 0."""

    def __init__(self) -> None:
        self._known: list[object] = [None]
        self._lock = threading.Lock()

    def describe(self, value: object) -> Json | None:
        """Returns the description of `value`, or `None` if it is no such object."""
        if not (value is None or isinstance(value, str | enum.Enum)):
            return None
        with self._lock:
            if value not in self._known:
                self._known.append(value)
            return {"Symbol": self._known.index(value)}
