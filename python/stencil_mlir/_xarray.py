"""Makes an `xarray.DataArray` a field, by the names of its dimensions. xarray is never imported here."""

import re
import sys
from collections.abc import Collection, Iterable, Sequence
from types import TracebackType
from typing import Any, Self

import numpy as np

from . import _native
from ._errors import ArgumentError

#: The names that ICON, MPAS, CAM, FESOM and the writers of UGRID give a mesh's dimensions, in lower case.
_MESH_NAMES = {
    "cell": re.compile(r"(n_?|.*_n?|nmesh\w*?)?(cells?|faces?)|ncol|elem"),
    "edge": re.compile(r"(n_?|.*_n?|nmesh\w*?)?edges?|edg_n"),
    "vertex": re.compile(r"(n_?|.*_n?|nmesh\w*?)?(vertex|vertices|verts|nodes?)|nod2"),
}
_PACKING = "scale_factor", "add_offset"
_MARKS = "_FillValue", "missing_value"
_READ_ONLY = re.compile(r"argument `(.*)` is written by the program, but is read-only")


def is_data_array(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("xarray"), "DataArray", ()))


def has_data_array(values: Iterable[object]) -> bool:
    """Returns whether any value, or any member of a tuple among them, is a `DataArray`. Every call asks this."""
    if (data_array := getattr(sys.modules.get("xarray"), "DataArray", None)) is None:
        return False
    for kind in set(map(type, values)):
        if issubclass(kind, data_array):
            return True
        if issubclass(kind, tuple) and any(has_data_array(value) for value in values if isinstance(value, kind)):
            return True
    return False


class Conversion:
    """Turns the `DataArray`s of one call into plain arrays.

    An array that is not the caller's own memory is read-only, so a program cannot write results that would be lost. As
    a context around the call, a conversion explains that refusal.
    """

    def __init__(self) -> None:
        #: For each argument that must not be written, the reason and the remedy.
        self._unwritable: dict[str, str] = {}
        #: For each name and length of a dimension, the first argument that has labels along it, with those labels.
        self._indexes: dict[tuple[str, int], tuple[str, Any]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: TracebackType | None) -> None:
        found = _READ_ONLY.match(str(error)) if isinstance(error, ArgumentError) else None
        if found and found[1] in self._unwritable:
            raise ArgumentError(
                f"argument `{found[1]}` is written by the program, but {self._unwritable[found[1]]}"
            ) from None

    def array(self, name: str, value: Any, dims: Sequence[str], vertical: Collection[str], dtype: Any) -> Any:
        """Returns the values of the argument `name` with their axes in the order of `dims`, as a view if possible."""
        try:
            axes = _matched(value, dims, vertical)
            self._check_labels(name, value, axes)
        except ArgumentError as error:
            raise ArgumentError(f"argument `{name}` {error}") from None
        array, problem = values_of(value, np.dtype(dtype))
        spare = [axis for axis in range(value.ndim) if axis not in axes]
        array = array.transpose([*spare, *axes])[(*[0] * len(spare), ...)]
        self.protect(name, array, problem)
        return array

    def protect(self, name: str, view: Any, problem: str | None) -> None:
        """Makes an argument's view read-only if there is a reason not to write to it."""
        if problem is not None:
            self._unwritable[name], view.flags.writeable = problem, False

    def _check_labels(self, name: str, value: Any, axes: Sequence[int]) -> None:
        """Refuses a coordinate that differs from an earlier argument's. Programs pair points by position, not by label."""
        for dim in (value.dims[axis] for axis in axes):
            if (index := value.xindexes.get(dim)) is not None:
                other, labels = self._indexes.setdefault((dim, value.sizes[dim]), (name, index))
                if labels is not index and not labels.equals(index):
                    raise ArgumentError(
                        f"has other labels along `{dim}` than `{other}`: align them, as with `.reindex_like(...)`, "
                        f"or drop them with `.drop_vars({dim!r})`"
                    )


def values_of(value: Any, dtype: np.dtype) -> tuple[Any, str | None]:
    """Returns the array of a `DataArray`, and unless that is the caller's own memory, why it must not be written."""
    problem = None
    if _is_lazy(value):
        value, problem = value.compute(), "is not in memory: call `.load()` on it first"
    if _is_encoded(value, dtype):
        options = {"decode_times": False, "decode_coords": False, "decode_timedelta": False}
        xarray = sys.modules["xarray"]
        value = xarray.decode_cf(xarray.Dataset({"values": value.variable}), **options)["values"]
        problem = "its attributes say that it is packed or has a fill value: pass it through `xarray.decode_cf` first"
    array = value.data
    if isinstance(array, np.ndarray) and array.dtype != dtype:
        own = np.dtype(array.dtype.name)
        if own == dtype or (own, dtype) == (np.float32, np.float64):
            array, problem = array.astype(dtype), f'has type {array.dtype}: convert it with `.astype("{dtype}")` first'
    return array, problem


def _is_lazy(value: Any) -> bool:
    # The public `data` would load the array.
    return not value.variable._in_memory and not hasattr(value.variable._data, "__cuda_array_interface__")


def _is_encoded(value: Any, dtype: np.dtype) -> bool:
    is_marked = any(not np.all(np.isnan(_numbers(value.attrs[key]))) for key in _MARKS if key in value.attrs)
    return any(key in value.attrs for key in _PACKING) or (is_marked and dtype.kind == "f")


def are_usable_in_place(*values: Any) -> bool:
    """Returns whether these `DataArray`s hold their own decoded values, and have the same labels."""
    indexes: dict[tuple[str, int], Any] = {}
    for value in values:
        if _is_lazy(value) or _is_encoded(value, value.dtype):
            return False
        for dim, index in value.xindexes.items():
            first = indexes.setdefault((dim, value.sizes[dim]), index) if dim in value.dims else index
            if first is not index and not first.equals(index):
                return False
    return True


def _numbers(attribute: Any) -> np.ndarray:
    """Returns an attribute's numbers. A word such as "none" stands for no number."""
    return np.asarray(attribute) if np.asarray(attribute).dtype.kind in "iuf" else np.empty(0)


def meaning_of(name: str) -> str | None:
    """Returns what a dimension of this name runs along, if the name is a common one."""
    stem = re.sub(r"_\d+$", "", name.lower())
    on_mesh = (location for location, names in _MESH_NAMES.items() if names.fullmatch(stem))
    return next(on_mesh, None) or _native.direction_by_name(name)


def _stated_meaning(value: Any, dim: str) -> str | None:
    """Returns what a dimension runs along, by the CF attributes of its coordinate or else by its name."""
    attributes = value.coords[dim].attrs if dim in value.coords else {}
    axis = str(attributes.get("axis", "z" if "positive" in attributes else "")).lower()
    return {"x": "x", "y": "y", "z": "z", "t": "time"}.get(axis) or meaning_of(str(dim))


def _matched(value: Any, dims: Sequence[str], vertical: Collection[str]) -> list[int]:
    """Returns the `DataArray`'s axis for each of `dims`. All of its other axes have length 1."""
    names = [str(dim) for dim in value.dims]
    if names == list(dims) or names == [f"dim_{axis}" for axis in range(len(dims))]:
        return list(range(len(dims)))

    def has_same_meaning(axis: int, dim: str) -> bool:
        meaning = "z" if dim in vertical else meaning_of(dim)
        return meaning is not None and meaning == _stated_meaning(value, value.dims[axis])

    free, axes = list(range(len(names))), {}
    for fits in (
        lambda axis, dim: names[axis] == dim,
        lambda axis, dim: names[axis].lower() == dim.lower(),
        has_same_meaning,
    ):
        for dim in (dim for dim in dims if dim not in axes):
            found = [axis for axis in free if fits(axis, dim)]
            # A spare axis of length 1, such as a height of 2 m, may run the same way as a real one.
            found = [axis for axis in found if value.shape[axis] != 1] or found[:1]
            if len(found) == 1:
                axes[dim] = found[0]
                free.remove(found[0])
    left, lacking = [axis for axis in free if value.shape[axis] != 1], [dim for dim in dims if dim not in axes]
    if not (left or lacking):
        return [axes[dim] for dim in dims]
    problem = f"has the dimensions ({', '.join(names)}), but the program's are ({', '.join(dims)})"
    times = [axis for axis in left if _stated_meaning(value, value.dims[axis]) == "time"]
    if times or not lacking:
        raise ArgumentError(f"{problem}: choose one index, as with `.isel({{{names[(times or left)[0]]!r}: 0}})`")
    if free:
        raise ArgumentError(
            f"{problem}: say which is which, as with `.rename({{{names[(left or free)[0]]!r}: {lacking[0]!r}}})`"
        )
    raise ArgumentError(problem)
