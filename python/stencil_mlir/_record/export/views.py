"""Says which part of which array a call takes, in terms that hold for any layout."""

from typing import TYPE_CHECKING, Any

from ... import _native
from .. import memory
from ..graph import Node, Stage
from ..kinds import Kind, is_gt4py_field
from . import numbers

if TYPE_CHECKING:
    from .phase import Phase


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
        """Returns the root of an array that is all of it."""
        root = self.root(array)
        is_whole = memory.describe(root.value).placement() == memory.describe(array.value).placement()
        return root if is_whole and not _has_keys(array) else None

    def of(self, array: Node, field: _native.Field) -> dict[str, Any]:
        """Returns a reference to `field`, which lies in the value of `array`."""
        root, counts = self.root(array), self._phase.numbers
        whole = memory.describe(root.value)
        (address, axes, *_), (own_address, own_axes, *_) = field.placement(), whole.placement()
        (dims, ranges, _), (_, own_ranges, _) = field.domain(), whole.domain()
        indices, rest = _indices(address - own_address, own_axes), list(zip(axes, ranges))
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
                counts.pin_extents(root, [axis] if index or back else [])
            else:
                cuts.append({"fix": index})
                counts.pin_extents(root, [axis] if index else [])
        if rest or any(cut.get("keep", {}).get("back", 0) < 0 for cut in cuts):
            self._phase.refuse(array, "a library can take a slice of an array, but not one with steps or other axes")
        if _has_keys(array):
            counts.pin(array)
        is_whole = all(cut == {"keep": {"front": 0, "back": 0, "start": None}} for cut in cuts)
        if len(dims) == len(cuts):
            self._phase.dims.setdefault(self._phase.variable(root), dims)
        return {"variable": self._phase.variable(root), "cuts": [] if is_whole else cuts}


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
