"""Runs a column function as plain Python, on one column after the other."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._errors import ArgumentError
from . import objects, results
from .arguments import Arguments, Field


def run(function: Callable[[dict[str, Any]], Any], given: Mapping[str, Any], arguments: Arguments) -> Any:
    """Calls `function` with each column's part of the arguments, and returns the fields of its results."""
    if not arguments.columns:
        return function(_parts(given, arguments, {}))
    shape, returned = [arguments.lengths[dim] for dim in arguments.columns], []
    for index in np.ndindex(*shape):
        position = dict(zip(arguments.columns, index))
        try:
            returned.append(function(_parts(given, arguments, position)))
        except Exception as error:
            error.add_note(f"in the column at {', '.join(f'{dim} = {number}' for dim, number in position.items())}")
            raise
    if all(result is None for result in returned):
        return None
    is_tuple = isinstance(returned[0], tuple)
    arrays = [
        np.array(one, np.result_type(*one)).reshape(shape) for one in (zip(*returned) if is_tuple else [returned])
    ]
    if arguments.outputs is None:
        fields = [results.labelled(arguments.columns, array, *arguments.labellers()) for array in arrays]
    elif len(arguments.outputs) != len(arrays):
        raise ArgumentError(f"the function has {len(arrays)} results, but `out` has {len(arguments.outputs)} arrays")
    else:
        for output, array in zip(arguments.outputs, arrays):
            np.copyto(output.array, array.transpose([arguments.columns.index(dim) for dim in output.columns()]))
        fields = [output.given for output in arguments.outputs]
    return tuple(fields) if is_tuple else fields[0]


def _parts(given: Mapping[str, Any], arguments: Arguments, position: Mapping[str, int]) -> dict[str, Any]:
    def part(value: Any, described: objects.Json) -> Any:
        match described:
            case {"Input": number} if isinstance(field := arguments.inputs[number], Field):
                own = [dim for dim in field.dims or [] if dim in field.axes]
                column = field.array[tuple(position.get(dim, slice(None)) for dim in field.dims or [])]
                return column.transpose([own.index(axis) for axis in field.axes]) if own else column
            case {"Tuple": items}:
                return tuple(map(part, value, items))
            case {"Record": [_, members]}:
                stored = (name for name in members if not isinstance(getattr(type(value), name, None), property))
                return _replaced(value, {name: part(getattr(value, name), members[name]) for name in stored})
        return value

    return {name: part(value, arguments.objects[name]) for name, value in given.items()}


def _replaced(record: Any, members: Mapping[str, Any]) -> Any:
    changed = {name: member for name, member in members.items() if member is not getattr(record, name)}
    if objects.is_named_tuple(record):
        return record._replace(**{name: member for name, member in changed.items() if name in record._fields})
    record = copy.copy(record)
    for name, member in changed.items():
        object.__setattr__(record, name, member)  # A dataclass may be frozen.
    return record
