"""Chooses the values, shapes, origins and layouts of a program's arguments, and calls a stencil with them."""

import importlib
from dataclasses import dataclass
from typing import Any

import gt4py.storage
import numpy as np
from gt4py.cartesian.backend import from_name
from model import Program, Variable

LAYOUTS = ("C", "Fortran", "storage", "storage", "sliced", "reversed")


@dataclass
class Array:
    values: np.ndarray
    origin: tuple[int, ...]
    layout: str


def contents(variable: Variable, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    if variable.dtype == "bool":
        return np.asarray(rng.random(shape) < 0.6)
    if "int" in variable.dtype:
        low, high = variable.limits or (-9, 9)
        return np.asarray(rng.integers(low, high + 1, shape), variable.dtype)
    # Multiples of a half make ties for the comparisons and the roundings.
    values = np.where(rng.random(shape) < 0.25, rng.integers(-8, 9, shape) / 2, rng.uniform(-4, 4, shape))
    if variable.has_special_values:
        values = np.where(rng.random(shape) < 0.2, rng.choice([np.nan, np.inf, -np.inf, -0.0], shape), values)
    return values.astype(variable.dtype)


def extent(program: Program, names: list[Variable], field_info: dict[str, Any], axis: str) -> tuple[int, int]:
    """Returns the first and one past the last index that an array with these names needs along an axis."""
    halos = [field_info[variable.name].boundary["IJK".index(axis)] for variable in names]
    spans = [(-below, program.domain[axis] + above) for below, above in halos]
    spans += [variable.reach[axis] for variable in names if axis in variable.reach]
    return min(0, *(start for start, _ in spans)), max(1, *(end for _, end in spans))


def place(variable: Variable, array: Array, backend: str) -> tuple[Any, Any]:
    """Returns the array in its layout, and the whole allocation of which that is a view."""
    values = array.values
    if array.layout == "storage" and variable.axes:
        dimensions = [*variable.axes, *map(str, range(len(variable.data_dims)))]
        index = tuple(min(origin, size - 1) for origin, size in zip(array.origin, values.shape))
        whole = gt4py.storage.from_array(
            values, values.dtype, backend=backend, aligned_index=index, dimensions=dimensions
        )
        return whole, whole
    library = importlib.import_module("cupy") if from_name(backend).storage_info["device"] == "gpu" else np
    if array.layout == "sliced":
        whole = library.ones([2 * size + 1 for size in values.shape], values.dtype)
        view = whole[(slice(1, None, 2),) * values.ndim]
    else:
        whole = library.empty(values.shape, values.dtype, order="F" if array.layout == "Fortran" else "C")
        view = whole[::-1] if array.layout == "reversed" else whole
    view[...] = library.asarray(values)
    return view, whole


class Arguments:
    def __init__(self, program: Program, field_info: dict[str, Any]) -> None:
        """Many arrays get no more than the halo that GT4Py asks for in `field_info`, or that the program needs."""
        rng = np.random.default_rng(program.seed)
        self.program, self.is_frozen = program, rng.random() < 0.4
        self.scalars: dict[str, Any] = {}
        self.arrays: dict[Variable, Array] = {}
        common_layout, most_padding = rng.choice([*LAYOUTS, "", ""]), rng.choice([0, 2])
        for variable in program.parameters:
            if not variable.axes and not variable.data_dims:
                scalar = contents(variable, (), rng)[()]
                self.scalars[variable.name] = scalar if "32" in variable.dtype or rng.random() < 0.5 else scalar.item()
            elif variable.alias_of is None:
                names = [other for other in program.parameters if other.storage is variable]
                spans = [extent(program, names, field_info, axis) for axis in variable.axes]
                origin = [int(rng.integers(most_padding + 1)) - start for start, _ in spans]
                shape = [first + end + int(rng.integers(most_padding + 1)) for first, (_, end) in zip(origin, spans)]
                self.arrays[variable] = Array(
                    contents(variable, (*shape, *variable.data_dims), rng),
                    (*origin, *[0] * len(variable.data_dims)),
                    str(common_layout or rng.choice(LAYOUTS)),
                )

    def describe(self) -> str:
        """Returns the setup as Python comments."""
        program = self.program
        lines = [f"domain {program.domain}, literal bits {program.literal_bits}, frozen {self.is_frozen}"]
        lines += [f"{name} = {scalar!r}" for name, scalar in self.scalars.items()]
        for variable in program.parameters:
            if variable.alias_of or variable.is_unused:
                lines.append(f"{variable.name} is {variable.alias_of and variable.alias_of.name}")
            elif array := self.arrays.get(variable):
                lines.append(f"{variable.name}: shape {array.values.shape}, origin {array.origin}, {array.layout}")
        return "".join(f"# {line}\n" for line in lines)

    def call(self, stencil: Any, backend: str) -> dict[Variable, np.ndarray]:
        """Calls the stencil on fresh arrays, and returns their whole allocations afterwards."""
        placed = {variable: place(variable, array, backend) for variable, array in self.arrays.items()}
        fields = [variable for variable in self.program.parameters if variable.storage in placed]
        values = {each.name: None if each.is_unused else placed[each.storage][0] for each in fields} | self.scalars
        origin = {variable.name: self.arrays[variable.storage].origin for variable in fields}
        domain = tuple(self.program.domain.values())
        if self.is_frozen:
            stencil.freeze(origin=origin, domain=domain)(**values)
        else:
            stencil(**values, origin=origin, domain=domain)
        return {each: whole if isinstance(whole, np.ndarray) else whole.get() for each, (_, whole) in placed.items()}
