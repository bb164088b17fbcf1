"""Gives the native code the stored contents of NetCDF files, through `netCDF4`. It interprets no convention."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

#: An attribute's text, or the name of its numbers' type with their bytes.
type _Value = str | tuple[str, bytes]
#: A variable's dimensions, the name of its type, whether it is prefilled, and its attributes.
type _Description = tuple[list[tuple[str, int]], str, bool, list[tuple[str, _Value]]]


class _Open:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def close(self) -> None:
        dataset, self._dataset = self._dataset, None
        if dataset is not None:
            dataset.close()


class Reader(_Open):
    def __init__(self, path: Path) -> None:
        super().__init__(netCDF4.Dataset(path))
        self._dataset.set_auto_maskandscale(False)

    def names(self) -> list[str]:
        return list(self._dataset.variables)

    def dimension(self, name: str) -> int | None:
        return len(self._dataset.dimensions[name]) if name in self._dataset.dimensions else None

    def variable(self, name: str) -> _Description | None:
        if (variable := self._dataset.variables.get(name)) is None:
            return None
        is_numeric = isinstance(variable.datatype, np.dtype) and variable.datatype.kind in "iuf"
        attributes = [(key, value) for key in variable.ncattrs() if (value := _attribute(variable, key)) is not None]
        is_prefilled = is_numeric and variable.get_fill_value() is not None
        dims = list(zip(variable.dimensions, variable.shape))
        return dims, variable.datatype.name if is_numeric else "", is_prefilled, attributes

    def read(self, name: str, ranges: Sequence[tuple[int, int]]) -> np.ndarray:
        variable = self._dataset.variables[name]
        values = variable[tuple(slice(*ends) for ends in ranges) or ...]
        return np.ascontiguousarray(values, variable.datatype.name).reshape(-1).view(np.uint8)


def _attribute(variable: Any, name: str) -> _Value | None:
    """Returns an attribute, or `None` unless it holds text or numbers."""
    try:
        value = np.asarray(variable.getncattr(name))
    except KeyError:  # `netCDF4` does not support the attribute's type.
        return None
    if value.dtype.kind == "U":
        return " ".join(value.reshape(-1).tolist())
    return (value.dtype.name, value.astype(value.dtype.name).tobytes()) if value.dtype.kind in "iuf" else None


class Writer(_Open):
    def __init__(self, path: Path) -> None:
        super().__init__(netCDF4.Dataset(path, "w"))

    def add(self, name: str, description: _Description, contents: bytes) -> None:
        dims, dtype, is_prefilled, described = description
        for dim, length in dims:
            if dim not in self._dataset.dimensions:
                self._dataset.createDimension(dim, length)
        attributes = {key: one if isinstance(one, str) else np.frombuffer(one[1], one[0]) for key, one in described}
        fill = attributes.pop("_FillValue", [None if is_prefilled else False])[0]
        variable = self._dataset.createVariable(name, dtype, [dim for dim, _ in dims], fill_value=fill)
        variable.set_auto_maskandscale(False)
        variable.setncatts(attributes)
        if contents:
            variable[...] = np.frombuffer(contents, dtype).reshape([length for _, length in dims])
