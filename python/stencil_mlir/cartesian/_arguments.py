"""Describes the fields of a call that are not plain NumPy arrays of the right type. The native code reads those itself."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gt4py.cartesian.definitions import AccessKind, FieldInfo
from gt4py.storage.cartesian import utils

from .. import _arrays, _native, _xarray
from .._errors import ArgumentError


def array_of(field: Any, may_copy: bool = False) -> Any:
    """Returns the array in any object that GT4Py takes as a field, with its axes in the order I, J, K and data."""
    array = getattr(field, "ndarray", field)
    if not (hasattr(array, "__cuda_array_interface__") or _arrays._offers_dlpack_on_gpu(array)):
        array = _arrays.unmasked(_host_array(array, may_copy))
    names = utils.get_dims(field)
    if names is None:
        return array
    order = sorted(range(len(names)), key=lambda axis: (names[axis].isdigit(), names[axis].zfill(2)))
    return array if order == sorted(order) else utils.asarray(array).transpose(order)


def without_data_arrays(
    arguments: dict[str, Any], fields: Mapping[str, FieldInfo], conversion: _xarray.Conversion
) -> dict[str, Any]:
    """Returns a call's arguments, with each `DataArray` that lacks GT4Py's own attributes as a plain array."""
    arrays = {}
    for name, info in fields.items():
        value = arguments.get(name)
        is_used = info is not None and info.access != AccessKind.NONE
        if is_used and _xarray.is_data_array(value) and utils.get_dims(value) is utils.get_origin(value) is None:
            # GTScript's data dimensions have no names, so they are the array's last.
            data = [str(dim) for dim in value.dims[value.ndim - len(info.data_dims) :]]
            arrays[name] = conversion.array(name, value, [*info.axes, *data], ["K"], info.dtype)
    return arguments | arrays


def _host_array(source: Any, may_copy: bool) -> np.ndarray:
    if isinstance(source, np.ndarray):
        return source
    if hasattr(source, "__dlpack__"):
        return np.from_dlpack(source)
    array = np.asanyarray(source)
    if array.ndim == 0:
        raise ArgumentError(f"must be an array, not a {type(source).__name__}")
    # Two conversions share memory unless they copy. Older libraries cannot be asked with `copy=False`.
    if not may_copy and array.size and not np.may_share_memory(array, np.asanyarray(source)):
        raise ArgumentError(f"must be an array, not a {type(source).__name__}, which NumPy can only copy")
    return array


def _check_axis_names(field: Any, axes: Sequence[str]) -> None:
    names = utils.get_dims(field)
    if names is not None and sorted(name for name in names if not name.isdigit()) != list(axes):
        raise ArgumentError(f"must have the axes ({', '.join(axes)}), not ({', '.join(names)})")


def _check_rank(shape: Sequence[int], rank: int) -> None:
    if len(shape) != rank:
        raise ArgumentError(f"must have {rank} axes, not {len(shape)}")


def describe(field: Any, dims: list[str], origin: list[int], stream: int) -> _native.Field:
    def ranges(shape: Sequence[int]) -> list[tuple[int, int]]:
        _check_rank(shape, len(dims))
        return [(-first, length - first) for first, length in zip(origin, shape)]

    _check_axis_names(field, [dim for dim in dims if dim in ("I", "J", "K")])
    return _arrays.describe(array_of(field), dims, ranges, stream)


def check_before_conversion(name: str, field: Any, info: FieldInfo, on_gpu: bool) -> None:
    """Refuses a field that an ordinary call would mistake, as GT4Py converts it to a bare array before we see it.

    That conversion drops masks and the names of axes, and a stencil's writes to a copy would be lost.
    """
    try:
        if not on_gpu:
            _check_rank(array_of(field, may_copy=info.access == AccessKind.READ).shape, info.ndim)
        elif hasattr(array := getattr(field, "ndarray", field), "__cuda_array_interface__"):
            _check_rank(_arrays.unmasked(array).__cuda_array_interface__["shape"], info.ndim)
        else:
            raise ArgumentError(f"must be a CuPy array or have its interface, but is a {type(array).__name__}")
        _check_axis_names(field, info.axes)
    except ArgumentError as error:
        raise ArgumentError(f"argument `{name}` {error}") from None
