"""Describes a field or table to the native code, which asks when it first meets the object.

The description is kept on the object, like GT4Py's own cached properties, and so lives exactly as long.
"""

from typing import Any

import numpy as np
from gt4py.next import common
from gt4py.next.embedded.nd_array_field import NdArrayField

from .. import _arrays, _native
from .._native import ArgumentError

_INDEX_LIMIT = 2**31


def describe_field(field: Any) -> _native.Field:
    if not (hasattr(field, "domain") and hasattr(field, "ndarray")):
        raise ArgumentError(f"must be a field, not a {type(field).__name__}")
    return _remember(field, _describe(field, field.ndarray))


def describe_table(table: Any) -> _native.Table:
    if not common.is_neighbor_table(table):
        raise ArgumentError(f"must be a neighbour table, not a {type(table).__name__}")
    try:
        entries = table.asnumpy()
    except NotImplementedError:
        raise ArgumentError(f"is a {type(table).__name__}, which has no array of entries") from None
    if entries.dtype.kind == "u" or table.skip_value not in (None, -1):
        entries = np.where(entries == table.skip_value, -1, entries.astype(np.int64))
    try:
        return _remember(table, _native.Table(_describe(table, entries), table.codomain.value))
    except ArgumentError as error:
        raise ArgumentError(f"is not valid: {error}") from None


def _remember[T](field: Any, described: T) -> T:
    # Only these are known never to exchange their array or domain.
    if getattr(type(field), "__gt_buffer_info__", None) is NdArrayField.__gt_buffer_info__:
        field.__dict__["_stencil_mlir"] = described
    return described


def _axes(domain: common.Domain) -> tuple[list[str], list[tuple[int, int]]]:
    """An unbounded dimension, as `broadcast` leaves it, gets all the indices that GT4Py can name."""
    ranges = [
        (
            -_INDEX_LIMIT if isinstance(span.start, common.Infinity) else span.start,
            _INDEX_LIMIT if isinstance(span.stop, common.Infinity) else span.stop,
        )
        for span in domain.ranges
    ]
    return [dim.value for dim in domain.dims], ranges


def _describe(field: Any, array: Any) -> _native.Field:
    dims, ranges = _axes(field.domain)
    return _arrays.describe(array, dims, lambda _: ranges)
