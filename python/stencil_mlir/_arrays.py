"""Describes an array of any library to the native code."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _native

_DLPACK_CUDA_DEVICES = (2, 13)  # plain and managed memory

#: The positions along each axis of an array, from its shape.
Ranges = Callable[[Sequence[int]], list[tuple[int, int]]]


def describe(array: Any, dims: Sequence[str], ranges: Ranges) -> _native.Field:
    if isinstance(array, np.ndarray):
        return _native.Field(array, str(array.dtype), dims, ranges(array.shape))
    if hasattr(array, "__cuda_array_interface__"):
        interface = array.__cuda_array_interface__
        owner, dtype, (address, read_only) = array, str(np.dtype(interface["typestr"])), interface["data"]
        shape, strides, writable = interface["shape"], interface.get("strides"), not read_only
    elif hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES:
        owner = _export(array)
        dtype, address, shape, strides, writable = _native.read_dlpack(owner)
    else:
        return describe(np.from_dlpack(array), dims, ranges)
    if strides is None:
        strides = [np.dtype(dtype).itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return _native.Field(owner, dtype, dims, ranges(shape), (address, list(zip(shape, strides)), writable))


def _export(array: Any) -> object:
    try:
        return array.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:  # a producer from before DLPack 1.0
        return array.__dlpack__()
