"""Says which part of which array a call takes, in terms that hold for any layout."""

import operator
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _native
from .. import memory
from ..graph import Node, Stage
from ..kinds import Kind, is_gt4py_field
from . import numbers

if TYPE_CHECKING:
    from .phase import Phase

_WHOLE: dict[str, Any] = {"keep": {"front": 0, "back": 0, "start": None}}


class Views:
    def __init__(self, phase: "Phase") -> None:
        self._phase = phase
        held = (
            node for node in phase.trace.graph.objects.values() if node.kind is Kind.ARRAY and numbers.is_location(node)
        )
        spans = {node: span for node in held if (span := memory.span(node.value))}
        # A library keeps only the largest of the arrays that share memory. A field says more than its bare array.
        order = sorted(
            spans,
            key=lambda node: (spans[node][1] - spans[node][2], -len(node.value.shape), not is_gt4py_field(node.value)),
        )
        self._arrays = {node: spans[node] for node in order}

    def root(self, array: Node) -> Node:
        """Returns the array of the model's that `array` is a part of."""
        span = None if array.stage is Stage.LATE else memory.span(array.value)
        for node, own in self._arrays.items():
            is_within = span is not None and own[1] <= span[1] <= span[2] <= own[2]
            if node is array or is_within and memory.share_elements(node.value, array.value):
                return node
        self._phase.refuse(array, "a library cannot make an array while it runs; allocate this one before the step")

    def whole(self, array: Node) -> Node | None:
        """Returns the root of an array that is all of it, whatever its size."""
        root = self.root(array)
        is_whole = memory.describe(root.value).placement() == memory.describe(array.value).placement()
        return root if is_whole and not _has_keys(array) and not _is_held_view(array, root) else None

    def relative_key(self, array: Node) -> list[Any] | None:
        """Returns a view's key for each axis, if that counts from the ends of an array, and so suits any size."""
        if array.function is not operator.getitem or is_gt4py_field(array.value) or not self.whole(array.inputs[0]):
            return None
        whole, key = (one.value for one in array.inputs)
        parts = list(key) if isinstance(key, tuple) else [key]
        gap = parts.index(...) if ... in parts else len(parts)
        parts[gap : gap + 1] = [slice(None)] * (whole.ndim - len(parts) + (... in parts))

        def suits_any_size(part: Any) -> bool:
            if isinstance(part, slice):
                return part.step is None and (part.start or 0) >= 0 and (part.stop is None or part.stop < 0)
            return isinstance(part, int | np.integer)

        # The strides say which axes a view has kept, and that of an axis with one position says nothing.
        is_clear = min(*whole.shape, *array.value.shape) > 1
        return parts if is_clear and all(map(suits_any_size, parts)) else None

    def of(
        self, array: Node, field: _native.Field, domain: dict[str, tuple[Node, Node]] | None = None
    ) -> dict[str, Any]:
        """Returns a reference to `field`, which lies in the value of `array`. `domain` may say where."""
        root, counts, dims = self.root(array), self._phase.numbers, field.domain()[0]
        if domain and self.whole(array) and is_gt4py_field(root.value):
            cuts = [{"between": list(map(counts.of, domain[dim]))} if dim in domain else _WHOLE for dim in dims]
        else:
            cuts, key = self._cuts(array, root, field), self.relative_key(array)
            if key is not None:
                cuts = [{"fix": int(part)} if "fix" in cut else cut for cut, part in zip(cuts, key)]
            else:
                is_sized = domain or _is_held_view(array, root)
                counts.pin_extents(root, [axis for axis, cut in enumerate(cuts) if is_sized or _is_placed(cut)])
            if _has_keys(array):
                counts.pin(array, None if key is None else array.inputs[0])
            for end in (end for ends in (domain or {}).values() for end in ends):
                counts.require(counts.of(end), end.value, end, f"a domain's bound was {end.value}")
        known = self._phase.dims.setdefault(self._phase.variable(root), {})
        kept = [axis for axis, cut in enumerate(cuts) if "fix" not in cut]
        # A reduction of a bare array knows its axes only by their numbers.
        known |= {axis: dim for axis, dim in zip(kept, dims) if axis not in known and not re.fullmatch(r"Axis\d", dim)}
        return {"variable": self._phase.variable(root), "cuts": [] if all(cut == _WHOLE for cut in cuts) else cuts}

    def _cuts(self, array: Node, root: Node, field: _native.Field) -> list[dict[str, Any]]:
        whole = memory.describe(root.value)
        (address, axes, *_), (own_address, own_axes, *_) = field.placement(), whole.placement()
        own_ranges = whole.domain()[1]
        indices, rest = _indices(address - own_address, own_axes), list(zip(axes, field.domain()[1]))
        cuts: list[dict[str, Any]] = []
        if indices is None or any(
            stop - start != length for (length, _), (start, stop) in [*rest, *zip(own_axes, own_ranges)]
        ):
            self._phase.refuse(array, "a library cannot take this view of an array")
        for axis, ((length, stride), (first, _), index) in enumerate(zip(own_axes, own_ranges, indices)):
            is_spare = len(own_axes) - axis > len(rest)
            if rest and (
                rest[0][0][1] == stride and not (is_spare and length == 1) or rest[0][0][0] == 1 and not is_spare
            ):
                (kept, _), (start, _) = rest.pop(0)
                back = length - index - kept
                cuts.append(
                    {"keep": {"front": index, "back": back, "start": None if start == first + index else start}}
                )
            else:
                cuts.append({"fix": index})
        if rest or any(cut.get("keep", {}).get("back", 0) < 0 for cut in cuts):
            self._phase.refuse(array, "a library can take a slice of an array, but not one with steps or other axes")
        return cuts


def _is_placed(cut: dict[str, Any]) -> bool:
    return bool(cut["keep"]["front"] or cut["keep"]["back"] if "keep" in cut else cut["fix"])


def buffer_of(array: Any) -> Any:
    return array.ndarray if is_gt4py_field(array) else array


def _is_held_view(array: Node, root: Node) -> bool:
    """Returns whether the model holds an array apart from its root, so that nothing says how the two are related."""
    while array.function is getattr and array.inputs[0].kind is Kind.ARRAY or array.function is operator.getitem:
        array = array.inputs[0]
    if not numbers.is_location(array) or buffer_of(array.value) is buffer_of(root.value):
        return False
    # A view that only drops axes of one position, as ICON has of a field with one level, is all of its root.
    shape, whole = tuple(array.value.shape), root.value.shape
    return len(shape) == len(whole) or shape != tuple(length for length in whole if length != 1)


def _has_keys(array: Node) -> bool:
    """Returns whether the step makes a view with more than an attribute, such as `ndarray`."""
    while array.function is getattr:
        array = array.inputs[0]
    return not numbers.is_location(array)


def _indices(offset: int, axes: list[tuple[int, int]]) -> list[int] | None:
    """Returns the index of the element that lies `offset` bytes from an array's first."""
    indices = [0] * len(axes)
    for axis, (length, stride) in sorted(enumerate(axes), key=lambda item: -item[1][1]):
        if length > 1 and stride > 0:
            indices[axis], offset = divmod(offset, stride)
    return indices if offset == 0 else None
