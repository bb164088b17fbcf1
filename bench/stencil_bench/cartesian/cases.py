"""The benchmark programs on structured grids, and the allocation of their fields in each backend's layout."""

import dataclasses
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from stencil_mlir import _native

from ..fields import Array, Arrays, on_same_device, to_device

Size = tuple[int, int, int]
#: A function that takes a shape and an index, and allocates an array in which the element at that index is aligned.
Allocator = Callable[[tuple[int, ...], tuple[int, ...]], Array]

_ROOT = Path(__file__).parents[3]
_MODELS = Path(os.environ.get("STENCIL_MODELS", _ROOT / "target" / "models"))
_DOUBLES_PER_CACHE_LINE = 8


@dataclasses.dataclass(frozen=True)
class Field:
    """The description of a field, whose values are uniformly random between `low` and `high`."""

    low: float = -1
    high: float = 1
    halo: int = 0
    has_levels: bool = True
    is_output: bool = False
    #: Whether the values are instead the steps between heights, which rise from 0 to 1 in each column.
    is_height: bool = False
    #: The name of an earlier field whose array this one is.
    alias_of: str | None = None

    def shape(self, size: Size) -> tuple[int, ...]:
        return (size[0] + 2 * self.halo, size[1] + 2 * self.halo, size[2])[: 2 + self.has_levels]

    @property
    def origin(self) -> tuple[int, ...]:
        return (self.halo, self.halo, 0)[: 2 + self.has_levels]


@dataclasses.dataclass(frozen=True)
class Case:
    #: The program in MLIR, or `None` if it is the function of its name in `stencils.py`.
    file: Path | None
    fields: dict[str, Field]
    #: The schedule that gives the program the opposite of its default loop order.
    opposite: str

    @property
    def group(self) -> str:
        return "cartesian" if self.file else "gtscript"


_ROW_BY_ROW, _LEVEL_BY_LEVEL = "order=J,K,I tiles=K:0", "order=K,J,I tiles=J:0"
_OUTPUT = Field(is_output=True)

CASES = {
    "hdiff": Case(
        _ROOT / "examples/horizontal_diffusion.mlir",
        {"u": Field(halo=2), "coefficient": Field(0, 0.1), "result": _OUTPUT},
        _ROW_BY_ROW,
    ),
    "vadv": Case(
        _ROOT / "examples/vertical_advection.mlir",
        dict.fromkeys(["u_stage", "u_pos", "u_tens"], Field())
        | {"wcon": Field(-0.1, 0.1, halo=1), "u_tens_stage": _OUTPUT},
        _LEVEL_BY_LEVEL,
    ),
    "transport": Case(
        _MODELS / "transport.mlir",
        {"q": Field(1, 2, halo=3)}
        | dict.fromkeys(["area", "width_x", "width_y"], Field(1, 2, halo=3, has_levels=False))
        | dict.fromkeys(["courant_x", "courant_y", "swept_area_x", "swept_area_y"], Field(-0.2, 0.2, halo=3))
        | dict.fromkeys(["flux_x", "flux_y"], Field(halo=1, is_output=True)),
        _ROW_BY_ROW,
    ),
    "riemann": Case(
        _MODELS / "riemann.mlir",
        {"delp": Field(1000, 1200), "theta": Field(11, 12), "ground_w": Field(has_levels=False)}
        | {"dz": Field(-200, -150, is_output=True), "w": _OUTPUT, "excess": _OUTPUT},
        _LEVEL_BY_LEVEL,
    ),
    "limited_diffusion": Case(
        None,
        dict.fromkeys(["q", "u", "v"], Field(halo=2))
        | {"area": Field(1, 2, halo=2, has_levels=False), "result": _OUTPUT},
        _ROW_BY_ROW,
    ),
    "parabolic_flux": Case(
        None,
        {"q": Field(1, 2, halo=3), "courant": Field(-0.5, 0.5), "width": Field(1, 2, halo=3, has_levels=False)}
        | {"flux": _OUTPUT},
        _ROW_BY_ROW,
    ),
    "corner_fill": Case(
        None, {"source": Field(halo=3), "target": Field(halo=3, is_output=True, alias_of="source")}, _ROW_BY_ROW
    ),
    "implicit_mixing": Case(
        None,
        {"q": Field(), "exchange": Field(0, 5), "mass": Field(1, 2), "surface_flux": Field(has_levels=False)}
        | {"result": _OUTPUT},
        _LEVEL_BY_LEVEL,
    ),
    "layer_remap": Case(
        None,
        {"q": Field(1, 2)} | dict.fromkeys(["given", "wanted"], Field(1, 2, is_height=True)) | {"result": _OUTPUT},
        _ROW_BY_ROW,
    ),
    "showers": Case(
        None,
        {"temperature": Field(245, 295), "pressure": Field(5e4, 1e5), "vapour": Field(0, 0.01)}
        | dict.fromkeys(["rain", "snow"], Field(has_levels=False, is_output=True))
        | dict.fromkeys(["heating", "moistening"], _OUTPUT),
        _LEVEL_BY_LEVEL,
    ),
}


def aligned(is_vertical_contiguous: bool) -> Allocator:
    """Returns an allocator that uses our runtime's memory, and aligns each row to a cache line.

    The last axis has stride 1 if `is_vertical_contiguous`, and otherwise the first axis does.
    """

    def allocate(shape: tuple[int, ...], index: tuple[int, ...]) -> np.ndarray:
        if not is_vertical_contiguous:
            return aligned(True)(shape[::-1], index[::-1]).T
        skipped = -index[-1] % _DOUBLES_PER_CACHE_LINE
        padded = (*shape[:-1], -(-(skipped + shape[-1]) // _DOUBLES_PER_CACHE_LINE) * _DOUBLES_PER_CACHE_LINE)
        memory = np.asarray(_native.HostMemory(8 * math.prod(padded))).view(np.float64)
        return memory.reshape(padded)[..., skipped : skipped + shape[-1]]

    return allocate


def packed(order: Literal["C", "F"]) -> Allocator:
    """Returns an allocator of plain NumPy arrays, which are neither padded nor aligned."""
    return lambda shape, index: np.zeros(shape, order=order)


def on_device(shape: tuple[int, ...], index: tuple[int, ...]) -> Array:
    return to_device(np.zeros(shape, order="F"))


class Fields(Arrays):
    """A program's random fields, which have the same values whatever their layout."""

    def __init__(self, case: Case, size: Size, allocate: Allocator) -> None:
        arrays: dict[str, Array] = {}
        random = np.random.default_rng(0)
        for name, field in case.fields.items():
            if field.alias_of:
                arrays[name] = arrays[field.alias_of]
                continue
            values = random.uniform(field.low, field.high, field.shape(size))
            if field.is_height:
                values[..., 0] = 0
                values = values.cumsum(axis=-1)
                values /= values[..., -1:].copy()
            array = arrays[name] = allocate(field.shape(size), field.origin)
            array[...] = on_same_device(values, array)
        super().__init__(arrays, [name for name, field in case.fields.items() if field.is_output])
