"""Describes a field or table to the native code, which asks when it first meets the object.

The description is kept on the object, like GT4Py's own cached properties, and so lives exactly as long.
"""

import math
from typing import Any

import numpy as np
from gt4py.next import common
from gt4py.next.embedded.nd_array_field import NdArrayField

from .. import _native
from .._native import ArgumentError

_DLPACK_CUDA_DEVICES = (2, 13)  # plain and managed memory
_INDEX_LIMIT = 2**31


def describe_field(field: Any) -> _native.Field:
    if not (hasattr(field, "domain") and hasattr(field, "ndarray")):
        raise ArgumentError(f"must be a field, not a {type(field).__name__}")
    array = field.ndarray
    if hasattr(array, "__cuda_array_interface__"):
        interface = array.__cuda_array_interface__
        address, read_only = interface["data"]
        dtype = str(np.dtype(interface["typestr"]))
        described = _on_device(
            field, array, dtype, address, interface["shape"], interface.get("strides"), not read_only
        )
    elif hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES:
        capsule = _export(array)
        described = _on_device(field, capsule, *_native.read_dlpack(capsule))
    else:
        described = _on_host(field, array if isinstance(array, np.ndarray) else np.from_dlpack(array))
    return _remember(field, described)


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
        return _remember(table, _native.Table(_on_host(table, entries), table.codomain.value))
    except ArgumentError as error:
        raise ArgumentError(f"is not valid: {error}") from None


def _remember[T](field: Any, described: T) -> T:
    # Only these are known never to exchange their array or domain.
    if getattr(type(field), "__gt_buffer_info__", None) is NdArrayField.__gt_buffer_info__:
        field.__dict__["_stencil_mlir"] = described
    return described


def _export(array: Any) -> object:
    try:
        return array.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:  # a producer from before DLPack 1.0
        return array.__dlpack__()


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


def _on_host(field: Any, array: np.ndarray) -> _native.Field:
    return _native.Field(array, str(array.dtype), *_axes(field.domain))


def _on_device(
    field: Any, owner: object, dtype: str, address: int, shape: list[int], strides: list[int] | None, writable: bool
) -> _native.Field:
    if strides is None:
        strides = [np.dtype(dtype).itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return _native.Field(owner, dtype, *_axes(field.domain), (address, list(zip(shape, strides)), writable))
