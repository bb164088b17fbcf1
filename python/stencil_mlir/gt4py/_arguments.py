"""Describes GT4Py's fields and connectivities to the native code, which calls here if one has no description yet.

A description is kept on the object, like GT4Py's own cached properties, beside the array and the domain that it was
made from. Each call checks that the object still has those two, as GT4Py may replace a field's array.
"""

from typing import Any

import numpy as np
from gt4py.next import common
from gt4py.next.embedded.nd_array_field import NdArrayField

from .. import _arrays, _native
from .._errors import ArgumentError

_INDEX_LIMIT = 2**31


def describe_field(field: Any, stream: int) -> _native.Field:
    if not (hasattr(field, "domain") and hasattr(field, "ndarray")):
        raise ArgumentError(f"must be a field, not a {type(field).__name__}")
    array = field.ndarray
    described = _describe(field, array, stream)
    return _remember(field, described) if _arrays.has_lasting_description(array) else described


def describe_table(table: Any) -> _native.Table:
    if not common.is_neighbor_table(table):
        raise ArgumentError(f"must be a neighbour table, not a {type(table).__name__}")
    try:
        entries = table.asnumpy()
    except NotImplementedError:
        raise ArgumentError(f"is a {type(table).__name__}, which has no array of entries") from None
    try:
        connectivity = _describe(table, table.ndarray), table.codomain.value, table.skip_value is not None
        return _remember(table, _native.Table(_describe(table, _as_int32(entries, table.skip_value)), connectivity))
    except ArgumentError as error:
        raise ArgumentError(f"is not valid: {error}") from None


def forget(table: Any) -> None:
    getattr(table, "__dict__", {}).pop("_stencil_mlir", None)


def _as_int32(entries: np.ndarray, skip_value: int | None) -> np.ndarray:
    """Returns the entries as `int32`, with -1 as the skip value.

    An entry beyond 32 bits becomes a position that no field has, which matters only in a row that is read.
    """
    if entries.dtype.kind not in "iu" or (entries.dtype == np.int32 and skip_value in (None, -1)):
        return entries
    if skip_value not in (None, -1) and (entries == -1).any():
        raise ArgumentError(f"it holds -1, which marks a missing neighbour here, beside its skip value {skip_value}")
    wide = np.minimum(entries, _INDEX_LIMIT - 1) if entries.dtype == np.uint64 else entries
    positions = wide.astype(np.int64).clip(-_INDEX_LIMIT, _INDEX_LIMIT - 1).astype(np.int32)
    return np.where(entries == skip_value, np.int32(-1), positions)


def _remember[T](field: Any, described: T) -> T:
    # Only GT4Py's own properties are known to return the two attributes that a call checks.
    if all(getattr(type(field), name, None) is getattr(NdArrayField, name) for name in ("ndarray", "domain")):
        field.__dict__["_stencil_mlir"] = field.ndarray, field.domain, described
    return described


def _axes(domain: common.Domain) -> tuple[list[str], list[tuple[int, int]]]:
    """Returns the names and ranges of the dimensions.

    An unbounded dimension, as `broadcast` leaves it, gets the whole range of GT4Py's 32-bit positions.
    """
    ranges = [
        (
            -_INDEX_LIMIT if isinstance(span.start, common.Infinity) else span.start,
            _INDEX_LIMIT if isinstance(span.stop, common.Infinity) else span.stop,
        )
        for span in domain.ranges
    ]
    return [dim.value for dim in domain.dims], ranges


def _describe(field: Any, array: Any, stream: int = 0) -> _native.Field:
    dims, ranges = _axes(field.domain)
    return _arrays.describe(array, dims, lambda _: ranges, stream)
