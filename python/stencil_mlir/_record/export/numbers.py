"""Turns a trace's arithmetic on numbers into operations that a library repeats, with the same bits.

What a library cannot repeat, such as `range(n)` or `round(x)`, is taken as it was traced, and guards make sure that the
numbers and sizes behind it are the same too.
"""

import enum
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import heap, memory, reductions
from ..graph import ANY, Node, Stage
from ..kinds import Kind, is_number, same

if TYPE_CHECKING:
    from .phase import Phase

_ARITHMETIC: dict[Any, str] = {
    operator.add: "add",
    operator.sub: "subtract",
    operator.mul: "multiply",
    operator.truediv: "divide",
    operator.floordiv: "floor_divide",
    operator.mod: "modulo",
    operator.pow: "power",
    operator.neg: "negate",
    abs: "absolute",
    np.absolute: "absolute",
    math.fabs: "absolute",
    math.sqrt: "sqrt",
    np.sqrt: "sqrt",
    math.exp: "exp",
    math.log: "log",
    math.sin: "sin",
    math.cos: "cos",
    math.tanh: "tanh",
    min: "first_least",
    max: "first_greatest",
    np.minimum: "minimum",
    np.maximum: "maximum",
}
_UNARY = {"negate", "absolute", "sqrt", "exp", "log", "sin", "cos", "tanh"}
_COMPARISONS: dict[Any, str] = {
    operator.lt: "less",
    operator.le: "less_or_equal",
    operator.gt: "greater",
    operator.ge: "greater_or_equal",
    operator.eq: "equal",
    operator.ne: "unequal",
    same: "same",
}
_CASTS = (float, int, bool, operator.index, operator.pos, np.float64, np.float32, np.int64, np.int32, np.bool_)
#: The types of a library's numbers, each of which can hold the values of those before it.
DTYPES = {"bool": np.bool_, "i64": np.int64, "f32": np.float32, "f64": np.float64}


def dtype_of(value: Any) -> str | None:
    """Returns the type in which a library holds a number or an array without axes, or `None` for anything else."""
    if getattr(value, "shape", None) == () and hasattr(value, "__dlpack__"):
        value = np.zeros((), value.dtype)[()]
    if not is_number(value) or isinstance(value, np.float16 | np.longdouble):
        return None
    if isinstance(value, bool | np.bool_):
        return "bool"
    return "f32" if isinstance(value, np.float32) else "f64" if isinstance(value, float) else "i64"


def bits_of(value: Any, dtype: str) -> int:
    return int.from_bytes(np.array(value, DTYPES[dtype]).tobytes(), "little")


def is_location(node: Node) -> bool:
    """Returns whether a node reads an attribute, an item or an argument."""
    return node.stage is Stage.EARLY and (
        node.function in heap.READERS or node.function is tuple.__getitem__ and _is_held(node)
    )


def _is_held(node: Node) -> bool:
    holder = node.inputs[0]
    return (
        holder.function is None
        or is_location(holder)
        or holder.function is getattr
        and holder.inputs[0].kind is Kind.OBJECT
    )


class Numbers:
    """The list of a phase's operations, in which each is named by its index."""

    def __init__(self, phase: "Phase") -> None:
        self._phase = phase
        self.operations: list[dict[str, Any]] = []
        #: Each condition that must hold, with the text that says what it is about.
        self.guards: dict[int, str] = {}
        self._known: dict[Any, int] = {}

    def _add(self, operation: Any, dtype: str, inputs: list[int], node: Node) -> int:
        key = repr(operation), dtype, *inputs
        if key not in self._known:
            self._known[key] = len(self.operations)
            self.operations.append({"operation": operation, "dtype": dtype, "inputs": inputs, "place": str(node.place)})
        return self._known[key]

    def _cast(self, index: int, dtype: str, node: Node) -> int:
        return index if self.operations[index]["dtype"] == dtype else self._add("cast", dtype, [index], node)

    def _constant(self, value: Any, node: Node) -> int:
        value = value.value if isinstance(value, enum.Enum) else value
        if (dtype := dtype_of(value)) is None or dtype == "i64" and not -(2**63) <= value < 2**63:
            self._phase.refuse(node, f"a library cannot hold this {type(value).__name__} as a number")
        return self._add({"constant": bits_of(value, dtype)}, dtype, [], node)

    def of(self, node: Node) -> int:
        if node not in self._known:
            self._known[node] = self._translate(node)
        return self._known[node]

    def _translate(self, node: Node) -> int:
        if (index := self._repeat(node)) is not None:
            return index
        if node.stage is Stage.LATE:
            self._phase.refuse(node, "a library cannot compute this, as it has no Python and no NumPy")
        leaves = self.pin(node)
        if any(leaf.kind is Kind.VALUE and not is_number(leaf.value) for leaf in leaves) and (
            dtype := dtype_of(node.value)
        ):
            return self._add({"variable": self._phase.variable(node)}, dtype, [], node)
        return self._constant(node.value, node)

    def _repeat(self, node: Node) -> int | None:
        """Returns the operation that computes a node, or `None` if a library has none."""
        function, inputs, dtype = node.function, node.inputs, dtype_of(node.value)
        if (
            node.stage is Stage.CONSTANT
            or node.kind is Kind.PINNED
            and node.expected is node.value
            and not isinstance(node.value, bool)
        ):
            return self._constant(node.value, node)
        if dtype is None:
            return None
        if function is reductions.take_result:
            return self._add({"reduced": self._phase.reduction(inputs[0])}, dtype, [], node)
        if is_location(node):
            return self._add({"variable": self._phase.variable(node)}, dtype, [], node)
        if (measured := _measured(node)) is not None and (extent := self._extent(*measured)) is not None:
            return extent
        if function is operator.getitem and inputs[1].value == () and dtype_of(inputs[0].value):
            return self.of(inputs[0])
        if not inputs or not all(dtype_of(one.value) or isinstance(one.value, enum.IntEnum) for one in inputs):
            return None
        if function in (*_CASTS, operator.not_) and len(inputs) == 1:
            index = self._cast(self.of(inputs[0]), dtype, node)
            return self._add("not", dtype, [index], node) if function is operator.not_ else index
        if function in _COMPARISONS:
            types = [
                one.value if type(one.value) in (int, float) else DTYPES[dtype_of(one.value) or "i64"] for one in inputs
            ]
            common = dtype_of(np.result_type(*types).type(0)) or "f64"
            return self._add(
                _COMPARISONS[function], dtype, [self._cast(self.of(one), common, node) for one in inputs], node
            )
        if function in _ARITHMETIC and dtype != "bool" and len(inputs) == (1 if _ARITHMETIC[function] in _UNARY else 2):
            is_mixed = len({dtype_of(one.value) for one in inputs}) > 1
            common = "f64" if function in (min, max) and is_mixed else dtype
            return self._add(
                _ARITHMETIC[function], common, [self._cast(self.of(one), common, node) for one in inputs], node
            )
        return None

    def _extent(self, array: Node, axis: int) -> int | None:
        whole = self._phase.views.whole(array)
        if whole is None:
            return None
        return self._add({"extent": [self._phase.variable(whole), axis % len(array.value.shape)]}, "i64", [], array)

    def require(self, index: int, value: Any, node: Node, about: str) -> None:
        """Adds the guard that an operation gives `value`."""
        if isinstance(value, bool | np.bool_):
            holds = index if value else self._add("not", "bool", [index], node)
        else:
            holds = self._add("same", "bool", [index, self._constant(value, node)], node)
        self.guards.setdefault(holds, f"{node.place}: {about}")

    def guard(self, node: Node) -> None:
        """Adds what a library can check of a guard of the trace."""
        if node.expected is ANY or node.function is type or is_location(node):
            return
        # A library takes arrays of any layout, and checks their ranks itself.
        if any(one.function in (memory.layouts, tuple.__len__) for one in node.inputs):
            return
        index = self._repeat(node) if isinstance(node.value, bool) else None
        if index is not None:
            self.require(index, node.value, node, f"a condition on `{self._phase.trace.name(node)}`")
        elif not any(one.kind in (Kind.OBJECT, Kind.ARRAY) for one in node.inputs) or node.function is getattr:
            self.pin(node)

    def pin(self, node: Node) -> list[Node]:
        """Guards the numbers and the sizes that a node is computed from. Returns the locations that it depends on."""
        leaves, queue = [], list(dict.fromkeys(node.inputs))
        for one in queue:
            if one.stage is Stage.CONSTANT or one.kind is Kind.OBJECT and one.parts is None:
                continue
            if one.kind is Kind.ARRAY:
                is_sized = any(_is_size(user) for user in (node, *queue) if one in user.inputs)
                self.pin_extents(one) if is_sized else None
            elif is_number(one.value) and (index := self._repeat(one)) is not None:
                self.require(index, one.value, node, f"`{self._phase.trace.name(one)}` was {one.value}")
            elif is_location(one):
                leaves.append(one)
                self._phase.settings.append(one)
            else:
                queue += [inner for inner in one.inputs if inner not in queue]
        return leaves

    def pin_extents(self, array: Node, axes: list[int] | None = None) -> None:
        root = self._phase.views.root(array)
        for axis in range(len(root.value.shape)) if axes is None else axes:
            length = root.value.shape[axis]
            about = f"`{self._phase.trace.name(root)}` had {length} positions along axis {axis}"
            self.require(
                self._add({"extent": [self._phase.variable(root), axis]}, "i64", [], root), length, array, about
            )


def _is_size(node: Node) -> bool:
    """Returns whether a node could depend on the size of an array that it takes."""
    return node.function is not getattr or node.inputs[1].value not in (
        "array_ns",
        "dtype",
        "ndim",
        "itemsize",
        "__class__",
    )


def _measured(node: Node) -> tuple[Node, int] | None:
    """Returns the array and the axis whose length a node is."""
    if node.function is len and node.inputs[0].kind is Kind.ARRAY:
        return node.inputs[0], 0
    shape = node.inputs[0] if node.function is tuple.__getitem__ else node
    is_shape = shape is not node and shape.function is getattr and shape.inputs[1].value == "shape"
    return (shape.inputs[0], node.inputs[1].value) if is_shape and shape.inputs[0].kind is Kind.ARRAY else None
