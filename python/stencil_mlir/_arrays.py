"""Describes an array of any library to the native code."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _native
from ._errors import ArgumentError

_DLPACK_CUDA_DEVICES = (2, 13)  # DLPack's device types for plain and for managed CUDA memory
#: The number of CUDA's legacy default stream in DLPack and `__cuda_array_interface__`, which both forbid 0.
_LEGACY_STREAM = 1
#: The stream by which DLPack tells the owner of an array not to synchronise.
_DLPACK_NO_ORDER = -1
#: The codes that replace the handle of an owner's stream, when it has none or it is unknown.
_NO_STREAM, _UNKNOWN_STREAM = 0, -1

#: A function from the shape of an array to the range of positions along each axis.
Ranges = Callable[[Sequence[int]], list[tuple[int, int]]]


def describe(array: Any, dims: Sequence[str], ranges: Ranges, stream: int = 0) -> _native.Field:
    """Describes an array for one call, which is queued on `stream` if it runs on a GPU."""
    unmasked(array)
    if isinstance(array, np.ndarray):
        return _native.Field(array, str(array.dtype), dims, ranges(array.shape))
    if interface := getattr(array, "__cuda_array_interface__", None):
        if interface.get("mask") is not None:
            raise ArgumentError("has a mask, which programs cannot take: fill the masked elements, and pass the data")
        owner, dtype, (address, read_only) = array, str(np.dtype(interface["typestr"])), interface["data"]
        shape, strides, writable = interface["shape"], interface.get("strides"), not read_only
        owner_stream = _owner_stream(array, interface.get("stream"), stream)
    elif _offers_dlpack_on_gpu(array):
        owner = _export(array, _DLPACK_NO_ORDER if _is_capturing(stream) else stream)
        dtype, address, shape, strides, writable = _native.read_dlpack(owner)
        owner_stream = _UNKNOWN_STREAM
    else:
        return describe(np.from_dlpack(array), dims, ranges)
    if strides is None:
        strides = [np.dtype(dtype).itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    layout = address, list(zip(shape, strides)), writable
    return _native.Field(owner, dtype, dims, ranges(shape), layout, owner_stream)


def has_lasting_description(array: Any) -> bool:
    """Returns whether later calls may reuse the array's description.

    Only unmasked NumPy and CuPy arrays qualify, because any other array may move, change its stream or gain a mask.
    """
    return (isinstance(array, np.ndarray) or _is_cupy(array)) and not hasattr(array, "mask")


def unmasked[T](array: T, subject: str = "", filler: object = "numpy.nan") -> T:
    """Returns `array`, or raises `ArgumentError` if any element is masked, as by NumPy's `ma` or a library like it.

    The message starts with `subject`, and suggests `filler` as a value for those elements.
    """
    mask = getattr(array, "mask", None)
    if mask is None or callable(mask) or not np.any(mask):
        return array
    if getattr(array, "ndim", None) == 0:
        raise ArgumentError(f"{subject}is masked: give it a value, as with `.filled({filler})`")
    first = tuple(np.argwhere(mask)[0].tolist())
    raise ArgumentError(
        f"{subject}has masked elements, the first at index {first}: give them a value, as with `.filled({filler})`"
    )


def _owner_stream(array: Any, exported: int | None, ours: int) -> int:
    """Returns the stream on which the owner of an array with `__cuda_array_interface__` works on it."""
    if _is_cupy(array):  # CuPy always exports its current stream, and calls are queued there.
        return _NO_STREAM
    if exported is not None:
        return exported or _LEGACY_STREAM
    # PyTorch and JAX export no stream, although they queue work. DLPack lets them order it.
    if _offers_dlpack_on_gpu(array) and not _is_capturing(ours):
        _export(array, ours)
        return _UNKNOWN_STREAM
    return _NO_STREAM


def _is_cupy(array: Any) -> bool:
    return type(array) is getattr(sys.modules.get("cupy"), "ndarray", None)


def _is_capturing(stream: int) -> bool:
    return stream > _LEGACY_STREAM and _native.is_capturing(stream)


def _offers_dlpack_on_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES


def _export(array: Any, stream: int) -> object:
    """Returns the array's DLPack capsule. The array's owner makes `stream` wait for its pending work on the array."""
    stream = stream or _LEGACY_STREAM
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # The library is from before DLPack 1.0.
        return array.__dlpack__(stream=stream)
