"""Repeats a call whose arguments are NumPy arrays and numbers, without examining them again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _native, _profile
from . import results
from .arguments import Arguments, Field
from .variant import Variant

#: The types of the arguments whose value has no bearing on the program, and of those whose value may have.
_ANY_VALUE = {float, bool, np.float32, np.float64, np.bool_}
_ONE_VALUE = {int, np.int32, np.int64, str, type(None)}


def key_of(values: Sequence[Any]) -> list[object] | None:
    """Returns all that decides a call's program and the layout of its parameters, or `None` for other kinds of values."""
    key: list[object] = []
    for value in values:
        if (kind := type(value)) is np.ndarray:
            key.append((value.dtype, value.shape))
        elif kind in _ANY_VALUE:
            key.append(kind)
        elif kind in _ONE_VALUE:
            key.append((kind, value))
        else:
            return None
    return key


class Shortcut:
    """The way from the values of a call to its program's parameters."""

    def __init__(self, variant: Variant, arguments: Arguments, places: list[int]) -> None:
        """`places` say where each input and given output is among the values."""
        self._variant, self._count = variant, len(variant.results)
        self._shape = tuple(arguments.lengths[dim] for dim in arguments.columns)
        self._new = [] if arguments.outputs else [dtype for dtype, _ in variant.results]
        self._order = results.order_of(arguments.widest().array) if self._new else "C"

        def field(dtype: str, dims: list[str]) -> tuple[str, list[str], list[tuple[int, int]]]:
            return dtype, dims, [(0, arguments.lengths[dim]) for dim in dims]

        given = [*arguments.inputs, *(arguments.outputs or [])]
        fields = [field(str(one.array.dtype), one.dims or []) if isinstance(one, Field) else None for one in given]
        sources = [*zip(places, fields)]
        sources += [(n - self._count, field(dtype, arguments.columns)) for n, dtype in enumerate(self._new)]
        self._parameters = [sources[number] for number in variant.taken]

    def run(self, values: list[Any]) -> Any:
        """Calls the program. The values end with the arrays for its results, if those are given."""
        values += [np.empty(self._shape, dtype, self._order) for dtype in self._new]
        given = [_native.Field(values[place], *field) if field else values[place] for place, field in self._parameters]
        program = self._variant.program
        with _profile.calling(self._variant.compiled.__name__):
            program.run(tuple(given), {}, program.stream(), False)
        return self._variant.returned(values[len(values) - self._count :])


def of(variant: Variant, arguments: Arguments, names: list[str]) -> Shortcut | None:
    """Returns the shortcut for a call that has given the parameters `names`, unless a default is among its inputs."""
    count = len(arguments.reading.tables)
    own = [one.name for one in arguments.inputs[count:]]
    if not set(own) <= set(names):
        return None
    others = range(len(names), len(names) + count + len(arguments.outputs or []))
    return Shortcut(variant, arguments, [*others[:count], *map(names.index, own), *others[count:]])
