"""Where the arrays of a recording lie."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _arrays, _native
from .._compile import Table
from .._xarray import is_data_array
from .kinds import is_gt4py_field

_NAMES = {np.dtype(code): np.dtype(code).name for code in "?bhilBHILfd"}


def _from_zero(shape: Any) -> list[tuple[int, int]]:
    return [(0, length) for length in shape]


def describe(array: Any, stream: int = 0, dims: Sequence[str] = ()) -> _native.Field:
    """Describes a whole array or field, for calls on `stream`."""
    if type(array) is np.ndarray and array.dtype in _NAMES:
        return _native.Field(array, _NAMES[array.dtype], dims, _from_zero(array.shape))
    if is_gt4py_field(array):
        return _native.describe_field(array, stream)
    return _arrays.describe(array.data if is_data_array(array) else array, dims, _from_zero, stream)


def table_of(table: Any) -> _native.Table:
    return table._native if isinstance(table, Table) else _native.describe_table(table)


def layouts(*arrays: Any) -> bytes:
    # The names of a `DataArray`'s axes decide which dimension each one is.
    names = [array.dims for array in arrays if is_data_array(array)]
    return _native.layouts(*map(describe, arrays)) + repr(names).encode()


def span(array: Any) -> tuple[bool, int, int] | None:
    """Returns whether an array is on a GPU and its range of addresses, or `None` if no program could take it."""
    try:
        *_, (start, stop), is_on_device = describe(array).placement()
    except (BufferError, TypeError, ValueError):
        return None
    return is_on_device, start, stop


def overlap(a: tuple[bool, int, int] | None, b: tuple[bool, int, int] | None) -> bool:
    return a is None or b is None or a[0] == b[0] and a[1] < b[2] and b[1] < a[2]


def share_elements(a: Any, b: Any) -> bool:
    """Returns whether two arrays have an element in common, which interleaved slices of one array do not."""
    return overlap(span(a), span(b)) and describe(a).shares_memory(describe(b))
