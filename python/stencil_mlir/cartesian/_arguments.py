"""Describes the fields of a call that are not plain NumPy arrays of the right type. The native code reads those itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gt4py.storage.cartesian import utils

from .. import _arrays, _native
from .._errors import ArgumentError


def array_of(field: Any) -> Any:
    """Returns the array in any object that GT4Py takes as a field, with its axes in the order I, J, K and data."""
    array = getattr(field, "ndarray", field)
    if not any(hasattr(array, protocol) for protocol in ("__cuda_array_interface__", "__dlpack__")):
        if not any(hasattr(array, protocol) for protocol in ("__array_interface__", "__array__", "__buffer__")):
            raise ArgumentError(f"must be an array, not a {type(field).__name__}")
        # What a stencil wrote into a copy would be lost.
        array = np.asarray(_arrays.unmasked(array), copy=False)
    names = utils.get_dims(field)
    if names is None:
        return array
    order = sorted(range(len(names)), key=lambda axis: (names[axis].isdigit(), names[axis].zfill(2)))
    return array if order == sorted(order) else utils.asarray(array).transpose(order)


def describe(field: Any, dims: list[str], origin: list[int], stream: int) -> _native.Field:
    def ranges(shape: Sequence[int]) -> list[tuple[int, int]]:
        if len(shape) != len(dims):
            raise ArgumentError(f"must have the {len(dims)} axes ({', '.join(dims)}), not {len(shape)}")
        return [(-first, length - first) for first, length in zip(origin, shape)]

    return _arrays.describe(array_of(field), dims, ranges, stream)
