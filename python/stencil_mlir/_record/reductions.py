"""Turns NumPy's `max` and `min` of a field, or of a slice of one, into a program.

These are exact, so they give NumPy's result. A sum is left to NumPy, as its rounding depends on NumPy's order.
"""

import functools
import operator
import sys
import threading
from typing import Any

import numpy as np

from .. import _native
from .._options import Settings
from .._program import Program
from . import arrays, memory, programs
from .graph import Graph, Node, Role, Stage
from .kinds import Kind, Opaque, is_gt4py_field

#: A slice's stop that lies beyond the end of any axis.
_END = 2**39


@functools.lru_cache(maxsize=64)
def _program(is_greatest: bool, dtype: str, dims: tuple[tuple[str, str], ...], settings: Settings) -> Program:
    return Program(_native.extreme(is_greatest, dtype, dims), settings)


class ResultBuffer(Opaque, threading.local):
    """The place for one reduction's result. Each thread keeps its own, so that a CUDA graph finds it again."""

    def __init__(self, library: Any, dtype: str) -> None:
        self.array = library.asarray(np.ones((), dtype))


def take_result(buffer: Any) -> Any:
    """Returns the result as its library would: a number on the host, or an array without axes on a GPU."""
    return buffer[()] if isinstance(buffer, np.ndarray) else buffer.copy()


def _slices(g: Graph, key: Node) -> list[tuple[Node, Node]] | None:
    """Returns the start and stop of each slice in a key, or `None` if it holds anything else."""
    bounds = []
    for part in g.heap.members(key) if key.kind is Kind.TUPLE else [key]:
        if not isinstance(part.value, slice) or part.value.step is not None:
            return None
        ends = part.inputs if part.function is slice else map(g.constant, (g.fix(part).start, part.value.stop))
        start, stop = (g.constant(whole) if end.value is None else end for end, whole in zip(ends, (0, _END)))
        bounds.append((start, stop))
    return bounds


def extreme(g: Graph, is_greatest: bool, array: Node) -> Node | None:
    """Returns the greatest or least element, or `None` if NumPy has to find it."""
    last = next((event for event in reversed(g.timeline) if isinstance(event, programs.Call)), None)
    is_export = g.declarations.generalize is not None
    if array.kind is not Kind.ARRAY or not is_export and (last is None or last.program.is_observed):
        return None
    if arrays.function_name(array) in ("ravel", "flatten") and (array.stage is Stage.EARLY or g.timeline[-1] is array):
        array = array.inputs[0]
    if array.stage is Stage.LATE or is_gt4py_field(array.value) or (span := memory.span(array.value)) is None:
        return None
    library = sys.modules[type(array.value).__module__.partition(".")[0]]
    is_plain = type(array.value) is np.ndarray or span[0]
    # An export keeps only a program's source, so any settings will do for it.
    settings = (
        last.program.settings if last else Settings("gpu" if span[0] else "cpu", "auto", "", "off", None, None, None)
    )
    dtype = str(array.value.dtype)
    if not is_plain or span[0] != (settings.target == "gpu") or dtype not in ("float32", "float64", "int32", "int64"):
        return None
    if 0 in array.value.shape or not array.value.shape:
        return None
    bounds = _slices(g, array.inputs[1]) if array.function is operator.getitem else None
    array = array.inputs[0] if bounds is not None else array
    shape = array.value.shape
    bounds = [*(bounds or []), *[(g.constant(0), g.constant(_END))] * len(shape)][: len(shape)]

    holder = array.inputs[0] if array.function is getattr or arrays.function_name(array) == "asnumpy" else array
    if is_gt4py_field(holder.value) and holder.value.ndarray is array.value and holder.value.shape == shape:
        array, dims = holder, tuple((dim.value, dim.kind.value) for dim in holder.value.domain.dims)
        field = memory.describe(array.value)
    else:
        dims = tuple(
            (f"Axis{axis}", "vertical" if 0 < axis == len(shape) - 1 else "horizontal") for axis in range(len(shape))
        )
        field = memory.describe(array.value, dims=[name for name, _ in dims])
    plain = settings._replace(fusion="auto", pass_options="")
    buffer = g.early(getattr, g.constant(ResultBuffer(library, dtype)), g.constant("array"), is_read=True)
    operands = [
        programs.Operand(array, "input", field),
        programs.Operand(buffer, "output", memory.describe(buffer.value)),
        *(programs.Operand(end, "int64") for ends in bounds for end in ends),
    ]
    g.timeline.append(programs.Call(_program(is_greatest, dtype, dims, plain), operands, g.place))
    return g.late(Role.VALUE, take_result, buffer, example=take_result(buffer.value), touches=[buffer])
