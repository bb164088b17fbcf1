"""Finds the fields and scalars among a call's arguments, and which of the fields' dimensions tell columns apart."""

import dataclasses
import functools
import inspect
import itertools
import sys
import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np

from .. import _xarray
from .._errors import ArgumentError
from . import objects, properties
from .objects import Json
from .reading import Reading

#: The annotations of parameters that have a number for each level, and for each interface between levels.
Levels = Annotated[np.ndarray, "K"]
HalfLevels = Annotated[np.ndarray, "KHalf"]

_INT64_LIMIT = 2**63


def hints_of(owner: Any) -> dict[str, Any]:
    """Returns the annotations of a function or a class. One that is text and cannot be evaluated is left out."""
    hints = {}
    for one in reversed(owner.__mro__) if isinstance(owner, type) else [owner]:
        names = getattr(one, "__globals__", None) or getattr(sys.modules.get(one.__module__), "__dict__", {})
        for name, hint in inspect.get_annotations(one).items():
            text = hint.__forward_arg__ if isinstance(hint, typing.ForwardRef) else hint
            try:
                hints[name] = eval(text, names) if isinstance(text, str) else hint
            except (AttributeError, NameError, SyntaxError):
                continue
    return hints


_hints_of_class = functools.lru_cache(maxsize=256)(hints_of)


def _axes(hint: Any) -> list[str]:
    """Returns the axes that an annotation names, also within one such as `Levels | None` or `tuple[Levels, ...]`."""
    if isinstance(hint, typing.TypeAliasType):
        return _axes(hint.__value__)
    if typing.get_origin(hint) is not Annotated:
        return next(filter(None, map(_axes, typing.get_args(hint))), [])
    names = (getattr(one, "value", one) for one in hint.__metadata__)  # GT4Py's dimensions have a `value`.
    return [] if hint.__origin__ in (bool, int, float) else [name for name in names if isinstance(name, str)]


@dataclasses.dataclass(eq=False)
class Field:
    name: str
    #: The argument as it was given, and the array in it.
    given: Any
    array: Any
    #: The dimensions that the function indexes.
    axes: list[str]
    #: All dimensions, in the array's order. For a plain array, `Arguments` finds them last.
    dims: list[str] | None = None
    #: For each dimension that has them, GT4Py's range or xarray's index.
    labels: Mapping[Any, Any] = dataclasses.field(default_factory=dict)
    #: If `array` is not the caller's own memory, the reason and the remedy.
    problem: str | None = None

    @classmethod
    def of(cls, name: str, given: Any, axes: list[str]) -> "Field":
        if hasattr(type(given), "domain"):  # A DataArray may have an attribute of that name.
            dims = [dim.value for dim in given.domain.dims]
            field = cls(name, given, given.ndarray, axes, dims, dict(zip(dims, given.domain.ranges)))
            if field.array.shape != given.domain.shape:
                raise ArgumentError(f"argument `{name}` is broadcast, and has no element for each point")
        elif hasattr(given, "coords"):
            labels = {str(dim): index for dim, index in given.indexes.items() if dim in given.dims}
            array, problem = _xarray.values_of(given, np.dtype(given.dtype.name))
            field = cls(
                name, given, array[...] if problem else array, axes, list(map(str, given.dims)), labels, problem
            )
        else:
            field = cls(name, given, given, axes)
        if len(set(axes)) < len(axes):
            raise ArgumentError(f"parameter `{name}` has one name for two axes; give each its own")
        if missing := [axis for axis in axes if field.dims is not None and axis not in field.dims]:
            found = ", ".join(field.dims or [])
            advice = "rename the dimension, or change the parameter's annotation"
            raise ArgumentError(f"argument `{name}` has no dimension {missing[0]}, only ({found}); {advice}")
        if len(field.array.shape) < len(axes):
            raise ArgumentError(f"argument `{name}` has the shape {field.array.shape}, but needs ({', '.join(axes)})")
        return field

    def columns(self) -> list[str]:
        return [dim for dim in self.dims or [] if dim not in self.axes]

    def describe(self) -> Json:
        element = _element(self.array.dtype)
        if element not in objects.ELEMENTS:
            supported = ", ".join(objects.ELEMENTS)
            raise ArgumentError(f"argument `{self.name}` has the type {element}; convert it to one of {supported}")
        return {
            "name": self.name,
            "kind": {"element": element, "is_python": False},
            "dims": self.dims,
            "axes": self.axes,
        }


@functools.lru_cache(maxsize=64)
def _element(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]  # PyTorch's types have a prefix.


@dataclasses.dataclass
class Scalar:
    name: str
    value: Any
    kind: Json

    def is_int(self) -> bool:
        return bool(self.kind["element"].startswith("int"))

    def describe(self) -> Json:
        return {"name": self.name, "kind": self.kind, "axes": []}


@dataclasses.dataclass
class Members:
    """The class and the attributes of a record, which a recording passes in its place."""

    cls: type
    values: dict[str, Any]


class Arguments:
    """The arguments of one call."""

    #: Whether the program takes the arrays within fields, whose positions then count from 0.
    passes_arrays = True

    def __init__(
        self, given: Mapping[str, Any], hints: Mapping[str, Any], out: Any, reading: Reading, shared: list[Field]
    ) -> None:
        """`shared` are the fields for the global arrays."""
        self.reading = reading
        self.inputs: list[Field | Scalar] = [*shared]
        self.objects = {name: self._describe(value, name, hints.get(name), 0) for name, value in given.items()}
        self.outputs = list(_outputs(out)) if out is not None else None
        self.fields = [one for one in self.inputs if isinstance(one, Field)]
        self.axes = list(dict.fromkeys(axis for field in self.fields for axis in field.axes))
        #: The dimensions that tell columns apart, and the neighbour tables.
        self.columns: list[str] = []
        self.tables: Mapping[str, Any] = {}

    def _find_lengths(self) -> None:
        self.lengths = _lengths(self.fields + (self.outputs or []))

    def _describe(self, value: Any, name: str, hint: Any, depth: int) -> Json:
        if kind := objects.kind_of_type(type(value)):
            if isinstance(value, int) and not -_INT64_LIMIT <= value < _INT64_LIMIT:
                raise ArgumentError(f"argument `{name}` does not fit in 64 bits")
            self.inputs.append(Scalar(name, value, kind))
        elif isinstance(value, np.ndarray) or objects.is_array(value):
            self.inputs.append(Field.of(name, value, _axes(hint)))
        elif depth < objects.DEEPEST and objects.is_record(value):
            if not isinstance(value, Members):
                used = sorted(self.reading.attributes)
                if self.passes_arrays:
                    check_properties(value, name, used)
                value = Members(type(value), {key: getattr(value, key) for key in used if hasattr(value, key)})
            hints, members = _hints_of_class(value.cls), value.values.items()
            described = {key: self._describe(x, f"{name}.{key}", hints.get(key), depth + 1) for key, x in members}
            return {"Record": [value.cls.__name__, described]}
        elif depth < objects.DEEPEST and isinstance(value, tuple):
            own = typing.get_args(hint) if typing.get_origin(hint) is tuple else ()
            pairs = enumerate(zip(value, own if len(own) == len(value) and ... not in own else [hint] * len(value)))
            return {"Tuple": [self._describe(item, f"{name}[{n}]", one, depth + 1) for n, (item, one) in pairs]}
        else:
            return self.reading.symbols.describe(value) or objects.opaque(value)
        return {"Input": len(self.inputs) - 1}

    def conversion(self) -> _xarray.Conversion:
        """Returns a context for the call, in which results cannot be lost in a copy of an argument."""
        conversion = _xarray.Conversion()
        for field in self.fields + (self.outputs or []):
            conversion.protect(field.name, field.array, field.problem)
        return conversion

    def widest(self) -> Field:
        """Returns the first field that differs along the most dimensions."""
        return max(self.fields, key=lambda field: len(field.columns()))

    def labellers(self) -> list[Any]:
        """Returns the arguments from which results take their coordinates or ranges."""
        return [field.given for field in reversed(self.fields) if field.given is not field.array and field.columns()]

    def shape(self, dims: list[str]) -> tuple[int, ...]:
        return tuple(self.lengths[dim] for dim in dims)

    def describe(self) -> Json:
        """Returns the part of `Call` in `frontends/functions/src/syntax.rs` that is the same in all calls of a kind."""
        entry = self.reading.functions[0]
        return {
            "arguments": [self.objects[name] for name in entry["variables"][: len(entry["defaults"])]],
            "inputs": [one.describe() for one in self.inputs],
            "outputs": self.outputs and [output.describe() for output in self.outputs],
            "columns": self.columns,
        }

    def complete(self, call: Json) -> list[str]:
        """Adds this call's sizes and integers to its description. Returns the GTIR of the field operators."""
        for described, one in zip(call["inputs"], self.inputs):
            if isinstance(one, Scalar) and one.is_int():
                described["example"] = int(one.value)
        call["axes"] = [(axis, self.lengths[axis]) for axis in self.axes]
        return []

    def variables(self) -> list[int]:
        """Returns the numbers that a program may make assumptions about: the axes' lengths, and then the integers."""
        integers = [int(one.value) for one in self.inputs if isinstance(one, Scalar) and one.is_int()]
        return [self.lengths[axis] for axis in self.axes] + integers


class ColumnArguments(Arguments):
    """The arguments of a column function."""

    def __init__(self, given: Mapping[str, Any], hints: Mapping[str, Any], out: Any, reading: Reading) -> None:
        shared = []
        for number, (name, table) in enumerate(reading.tables):
            array = Field.of(name, table, []).array
            axes = [f"Table{number}_{axis}" for axis in range(len(array.shape))]
            shared.append(Field(name, table, array, axes, axes))
        super().__init__(given, hints, out, reading, shared)
        self.columns = _name_dims(self.fields + (self.outputs or []))
        self._find_lengths()
        for output in self.outputs or []:
            if not self.columns or sorted(output.columns()) != sorted(self.columns):
                raise ArgumentError(f"argument `{output.name}` needs the dimensions of the columns: {self.columns}")


def check_properties(record: Any, name: str, attributes: list[str]) -> None:
    """Refuses a property that needs one column's values, since a call evaluates it once for all columns."""

    def is_shared(owner: Any, attribute: str, array: Any) -> bool:
        return len(array.shape) == len(_axes(_hints_of_class(owner.__class__).get(attribute)))

    for attribute in attributes:
        if used := properties.first_array(record, attribute, is_shared):
            raise ArgumentError(
                f"the property `{name}.{attribute}` uses `{used}`, which differs from column to column; "
                f"write it as a function that takes `{name}`"
            )


def _outputs(out: Any) -> Iterator[Field]:
    for number, given in enumerate(out if isinstance(out, tuple) else [out]):
        if not objects.is_array(given):
            raise ArgumentError(f"`out` takes an array or a tuple of arrays, not a {type(given).__name__}")
        if isinstance(out, tuple) and any(given is other for other in out[:number]):
            raise ArgumentError("`out` has one array for two results")
        yield Field.of(f"out{number}", given, [])


def _name_dims(fields: list[Field]) -> list[str]:
    """Names the dimensions of plain arrays, and returns those that tell columns apart."""
    axes = {axis for field in fields for axis in field.axes}
    for field in fields:
        if mixed := axes.intersection(field.columns()):
            raise ArgumentError(f"argument `{field.name}` has the axis {min(mixed)}, which its annotation must name")
    named = sorted((field.columns() for field in fields), key=len, reverse=True)
    columns = list(dict.fromkeys(dim for dims in named for dim in dims))
    for one, other in itertools.combinations(columns, 2):
        are_apart = not any({one, other} <= set(dims) for dims in named)
        if are_apart and _xarray.meaning_of(one) == (_xarray.meaning_of(other) or ""):
            raise ArgumentError(f"the arguments' dimensions {one} and {other} mean the same, so give them one name")
    plain = [field for field in fields if field.dims is None]
    if not columns:
        count = max((len(field.array.shape) - len(field.axes) for field in plain), default=0)
        columns = {1: ["Cell"], 2: ["I", "J"]}.get(count, [f"Column{number}" for number in range(count)])
        columns = [f"{dim}_of_columns" if dim in axes else dim for dim in columns]
    for field in plain:
        is_shared = len(field.array.shape) == len(field.axes)
        field.dims = field.axes if is_shared else columns + field.axes
        if len(field.dims) != len(field.array.shape):
            needed = ", ".join(field.dims)
            raise ArgumentError(f"argument `{field.name}` has the shape {field.array.shape}, but needs ({needed})")
    return columns


def _lengths(fields: list[Field]) -> dict[str, int]:
    """Returns the length of each dimension, after checking that the fields agree on it."""
    lengths: dict[str, tuple[int, Field]] = {}
    labelled: dict[tuple[str, bool], Field] = {}
    for field in fields:
        for dim, length in zip(field.dims or [], field.array.shape):
            known, first = lengths.setdefault(dim, (length, field))
            if length != known:
                shapes = (
                    f"`{first.name}` is ({', '.join(first.dims or [])}), `{field.name}` ({', '.join(field.dims or [])})"
                )
                raise ArgumentError(
                    f"argument `{field.name}` has {length} elements along {dim}, but `{first.name}` has {known}: {shapes}"
                )
        for dim, labels in field.labels.items():
            first = labelled.setdefault((dim, hasattr(labels, "equals")), field)
            if not getattr(labels, "equals", labels.__eq__)(first.labels[dim]):
                raise ArgumentError(f"arguments `{first.name}` and `{field.name}` lie at different points along {dim}")
    return {dim: length for dim, (length, _) in lengths.items()}
