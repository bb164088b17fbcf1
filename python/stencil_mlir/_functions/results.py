"""Makes the fields that a call returns, of the same library as its arguments."""

from typing import Any, Literal

import numpy as np

from .._errors import ArgumentError


def order_of(model: Any) -> Literal["C", "F"]:
    return "F" if model.flags.f_contiguous else "C"


def allocate(dtype: str, shape: tuple[int, ...], model: Any) -> Any:
    """Returns a new array in the same memory as the array `model`."""
    if not hasattr(model, "__array_function__"):
        raise ArgumentError(f"no {type(model).__name__} can be made for the results; pass arrays for them as `out`")
    return np.empty_like(model, dtype, order_of(model), False, shape)


def labelled(dims: list[str], array: Any, *arguments: Any) -> Any:
    """Returns `array` as a field of xarray or of GT4Py, if `arguments` are such fields. Of those, the last prevails."""
    if not dims or not arguments:
        return array
    if labellers := [given for given in arguments if hasattr(given, "coords")]:
        coords = {
            name: x.variable for given in labellers for name, x in given.coords.items() if set(x.dims) <= set(dims)
        }
        return type(labellers[0])(array, dims=dims, coords=coords)
    from gt4py.next import common

    ranges = {axis.dim.value: axis for given in arguments for axis in given.domain}
    return common._field(array, domain=common.Domain(*(ranges[dim] for dim in dims)))
