"""Makes the fields that a call returns, of the same library as its arguments."""

from typing import Any

import numpy as np

from .._errors import ArgumentError
from .arguments import Arguments


def allocate(arguments: Arguments, dtype: Any) -> Any:
    """Returns an array with an element for each column, in the same memory as the arguments."""
    model = arguments.widest().array
    if not hasattr(model, "__array_function__"):
        raise ArgumentError(f"no {type(model).__name__} can be made for the results; pass arrays for them as `out`")
    shape = tuple(arguments.lengths[dim] for dim in arguments.columns)
    return np.empty_like(model, dtype, arguments.result_order(), False, shape)


def labelled(arguments: Arguments, array: Any) -> Any:
    """Returns `array` as a field of GT4Py or of xarray, if the columns come from such fields."""
    named = [field.given for field in arguments.fields if field.given is not field.array and field.columns()]
    if labelled := [given for given in named if hasattr(given, "coords")]:
        coords = {name: x for given in reversed(labelled) for name, x in given.coords.items()}
        kept = {name: x.variable for name, x in coords.items() if set(x.dims) <= set(arguments.columns)}
        return type(labelled[0])(array, dims=arguments.columns, coords=kept)
    if named:
        from gt4py.next import common

        ranges = {axis.dim.value: axis for given in named for axis in given.domain}
        return common._field(array, domain=common.Domain(*(ranges[dim] for dim in arguments.columns)))
    return array
