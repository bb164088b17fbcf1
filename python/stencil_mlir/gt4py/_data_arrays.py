"""Turns the `xarray.DataArray`s among a call's arguments into GT4Py fields, by the types of the parameters."""

from typing import Any

import numpy as np
from gt4py.next import common
from gt4py.next.ffront import type_info
from gt4py.next.type_system import type_specifications as ts
from gt4py.next.type_system import type_translation

from .. import _xarray
from .._errors import ArgumentError


def as_fields(
    entry: Any, args: tuple[Any, ...], kwargs: dict[str, Any], conversion: _xarray.Conversion
) -> tuple[list[Any], dict[str, Any]]:
    """Returns the arguments of a call of a program or operator. GT4Py refuses those that match no parameter."""
    params = type_info.type_in_program_context(entry.__gt_type__()).definition.pos_or_kw_args
    converted = [_converted(name, value, kind, conversion) for value, (name, kind) in zip(args, params.items())]
    named = {name: _converted(name, one, params[name], conversion) for name, one in kwargs.items() if name in params}
    return [*converted, *args[len(converted) :]], kwargs | named


def _converted(name: str, value: Any, kind: ts.TypeSpec, conversion: _xarray.Conversion) -> Any:
    if not _xarray.has_data_array([value]):
        return value
    if isinstance(value, tuple):
        kinds = getattr(kind, "types", ())
        kinds = kinds if len(kinds) == len(value) else [kind] * len(value)
        members = [_converted(f"{name}.{at}", one, kinds[at], conversion) for at, one in enumerate(value)]
        return getattr(type(value), "_make", tuple)(members)
    if isinstance(kind, ts.DeferredType):
        raise ArgumentError(
            f"argument `{name}` is a DataArray, but a scan has no dimensions to match it with: call the scan from a "
            "field operator or a program"
        )
    if not isinstance(kind, ts.FieldType):
        raise ArgumentError(f"argument `{name}` must be a {kind}, not a DataArray")
    vertical = [dim.value for dim in kind.dims if dim.kind == common.DimensionKind.VERTICAL]
    dtype = np.dtype(type_translation.as_dtype(kind.dtype).scalar_type)
    array = conversion.array(name, value, [dim.value for dim in kind.dims], vertical, dtype)
    if array.dtype != dtype:
        raise ArgumentError(f"argument `{name}` must have type {dtype}, not {array.dtype}")
    return common._field(array, domain=common.domain(dict(zip(kind.dims, array.shape))))
