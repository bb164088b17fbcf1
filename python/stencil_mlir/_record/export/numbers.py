"""Turns a trace's arithmetic on numbers into operations that a library repeats, with the same bits.

What a library cannot repeat, such as `range(n)` or `round(x)`, is taken as it was traced, and guards make sure that the
numbers and sizes behind it are the same too.
"""

import enum
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import calls, heap, memory, reductions
from ..graph import ANY, Node, Stage
from ..kinds import Kind, is_gt4py_field, is_number, is_table, same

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
_CASTS = (float, int, bool, operator.index, np.float64, np.float32, np.int64, np.int32, np.bool_)
#: The types of a library's numbers, each of which can hold the values of those before it.
DTYPES = {"bool": np.bool_, "i64": np.int64, "f32": np.float32, "f64": np.float64}
_MOST_MEMBERS = 256
_NO_PYTHON = (
    "a library cannot compute this, as it has no Python and no NumPy. It can take a field's `max` or `min`, and numbers "
    "from attributes, tuples and dicts"
)


def dtype_of(value: Any) -> str | None:
    """Returns the type in which a library holds a number or an array without axes, or `None` for anything else."""
    if getattr(value, "shape", None) == () and hasattr(value, "__dlpack__"):
        value = np.zeros((), value.dtype)[()]
    if not is_number(value) or isinstance(value, np.float16 | np.longdouble):
        return None
    if isinstance(value, bool | np.bool_):
        return "bool"
    return "f32" if isinstance(value, np.float32) else "f64" if isinstance(value, float) else "i64"


def widest(*dtypes: str) -> str:
    return max(dtypes, key=list(DTYPES).index)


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
        #: The results of `min` and `max` that are in single or in double precision, depending on which number wins.
        self._of_either_precision: set[int] = set()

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
            self._phase.refuse(node, _NO_PYTHON)
        leaves = self.pin(node)
        # What follows from a date or a duration goes into the file of constants, as it may differ from mesh to mesh.
        is_derived = any(leaf.kind is Kind.VALUE and not isinstance(leaf.value, str) for leaf in leaves)
        if is_derived and (dtype := dtype_of(node.value)):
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
            return self._add({"variable": self._phase.variable(node)}, self._phase.widened.get(node, dtype), [], node)
        if (measured := _measured(node)) is not None and (extent := self._extent(*measured)) is not None:
            return extent
        if function is operator.getitem and inputs[1].value == () and dtype_of(inputs[0].value):
            return self.of(inputs[0])
        if function is operator.contains and inputs[0].is_fixed and dtype_of(inputs[1].value) == "i64":
            return self._is_among(node, *inputs)
        if (
            function is tuple.__getitem__
            and inputs[0].function is divmod
            and all(dtype_of(one.value) for one in inputs[0].inputs)
        ):
            operands = self._operands(inputs[0], dtype)
            return self._add(("floor_divide", "modulo")[inputs[1].value], self.dtype(operands[0]), operands, node)
        if (
            function is operator.and_
            and dtype == "i64"
            and inputs[1].is_fixed
            and _is_low_bits(mask := inputs[1].value)
        ):
            return self._add(
                "modulo", dtype, [self._cast(self.of(inputs[0]), dtype, node), self._constant(mask + 1, node)], node
            )
        if function in (min, max):
            inputs = tuple(leaf for one in inputs for leaf in calls.leaves(one))
        if not inputs or not all(dtype_of(one.value) or isinstance(one.value, enum.IntEnum) for one in inputs):
            return None
        if function in (*_CASTS, operator.not_, operator.pos, round, math.floor, math.ceil) and len(inputs) == 1:
            return self._convert(node, self.of(inputs[0]), dtype)
        if function in (min, max):
            return self._choose(node, [self.of(one) for one in inputs])
        if function in _COMPARISONS:
            types = [
                one.value if type(one.value) in (int, float) else DTYPES[dtype_of(one.value) or "i64"] for one in inputs
            ]
            common = dtype_of(np.result_type(*types).type(0)) or "f64"
            return self._add(_COMPARISONS[function], dtype, self._operands(node, common), node)
        if function in _ARITHMETIC and dtype != "bool" and len(inputs) == (1 if _ARITHMETIC[function] in _UNARY else 2):
            operands = self._operands(node, dtype)
            return self._add(_ARITHMETIC[function], self.dtype(operands[0]), operands, node)
        return None

    def dtype(self, index: int) -> str:
        return str(self.operations[index]["dtype"])

    def _operands(self, node: Node, dtype: str) -> list[int]:
        """Returns a node's inputs in the type that it was traced with, or as floats if an integer need not stay one."""
        indices = [self.of(one) for one in node.inputs]
        if self._of_either_precision.intersection(indices):
            self._phase.refuse(
                node, "the precision of this depends on which number `min` or `max` gives; give both one type"
            )
        common = dtype if dtype.startswith("f") else widest(dtype, *map(self.dtype, indices))
        return [self._cast(index, common, node) for index in indices]

    def _convert(self, node: Node, index: int, dtype: str) -> int:
        own = self.dtype(index)
        if node.function is operator.pos:
            return self._cast(index, widest(own, dtype), node)
        if node.function in (math.floor, math.ceil) and own.startswith("f"):
            one = self._cast(self._constant(1 if node.function is math.floor else -1, node), own, node)
            index = self._add("multiply", own, [self._add("floor_divide", own, [index, one], node), one], node)
        if node.function is round and own.startswith("f"):
            index = self._add("round", own, [index], node)
        is_changed = own != dtype or index in self._of_either_precision
        index = self._add("cast", dtype, [index], node) if is_changed else index
        return self._add("not", dtype, [index], node) if node.function is operator.not_ else index

    def _is_among(self, node: Node, members: Node, number: Node) -> int | None:
        if not isinstance(members.value, frozenset | range) or len(members.value) > _MOST_MEMBERS:
            return None
        if any(type(one) is not int for one in members.value):
            return None
        result, index = self._constant(False, node), self.of(number)
        for member in sorted(members.value):
            is_equal = self._add(
                "equal", "bool", [index, self._cast(self._constant(member, node), self.dtype(index), node)], node
            )
            result = self._add("first_greatest", "bool", [result, is_equal], node)
        return result

    def _choose(self, node: Node, indices: list[int]) -> int:
        """Returns `min` or `max` in a type that holds whichever number wins."""
        dtypes = set(map(self.dtype, indices))
        common = self.dtype(indices[0]) if len(dtypes) == 1 else "i64" if dtypes == {"bool", "i64"} else "f64"
        result, *rest = (self._cast(index, common, node) for index in indices)
        for index in rest:
            result = self._add(
                "first_least" if node.function is min else "first_greatest", common, [result, index], node
            )
        if "f32" in dtypes and len(dtypes) > 1 or self._of_either_precision.intersection(indices):
            self._of_either_precision.add(result)
        return result

    def _extent(self, array: Node, axis: int) -> int | None:
        views, axis = self._phase.views, axis % len(array.value.shape)
        if whole := array if is_table(array.value) else views.whole(array):
            return self._add({"extent": [self._phase.variable(whole), axis]}, "i64", [], array)
        if views.relative_key(array) is None:
            return None
        view = views.of(array, memory.describe(array.value))
        kept = [(own, cut["keep"]) for own, cut in enumerate(view["cuts"]) if "keep" in cut]
        own, cut = kept[axis] if kept else (axis, {"front": 0, "back": 0})
        length = self._add({"extent": [view["variable"], own]}, "i64", [], array)
        return self._add("subtract", "i64", [length, self._constant(cut["front"] + cut["back"], array)], array)

    def require(self, index: int, value: Any, node: Node, about: str) -> None:
        """Adds the guard that an operation gives `value`."""
        if isinstance(value, bool | np.bool_):
            index = self._cast(index, "bool", node)
            holds = index if value else self._add("not", "bool", [index], node)
        else:
            expected = self._cast(self._constant(value, node), self.dtype(index), node)
            holds = self._add("same", "bool", [index, expected], node)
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

    def pin(self, node: Node, apart_from: Node | None = None) -> list[Node]:
        """Guards the numbers and the sizes that a node is computed from. Returns the locations that it depends on."""
        leaves, queue = [], [one for one in dict.fromkeys(node.inputs) if one is not apart_from]
        for one in queue:
            if one.stage is Stage.CONSTANT or one.kind is Kind.OBJECT and one.parts is None:
                continue
            if one.kind is Kind.ARRAY or is_table(one.value):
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
        root = array if is_table(array.value) else self._phase.views.root(array)
        for axis in range(len(getattr(root.value, "shape", ()))) if axes is None else axes:
            length = root.value.shape[axis]
            about = f"`{self._phase.trace.name(root)}` had {length} positions along axis {axis}"
            self.require(
                self._add({"extent": [self._phase.variable(root), axis]}, "i64", [], root), length, array, about
            )
            if root.kind is Kind.ARRAY and is_gt4py_field(root.value):
                first = root.value.domain.ranges[axis].start
                about = f"`{self._phase.trace.name(root)}` started at {first} along axis {axis}"
                self.require(
                    self._add({"start": [self._phase.variable(root), axis]}, "i64", [], root), first, array, about
                )


def _is_low_bits(mask: Any) -> bool:
    return type(mask) is int and 0 < mask < 2**62 and mask & mask + 1 == 0


def _is_size(node: Node) -> bool:
    """Returns whether a node could depend on the size of an array that it takes."""
    others = ("array_ns", "dtype", "ndim", "itemsize", "skip_value", "codomain", "max_neighbors", "__class__")
    return node.function is not getattr or node.inputs[1].value not in others


def _measured(node: Node) -> tuple[Node, int] | None:
    """Returns the array and the axis whose length a node is."""
    if node.function is len and node.inputs[0].kind is Kind.ARRAY:
        return node.inputs[0], 0
    shape = node.inputs[0] if node.function is tuple.__getitem__ else node
    is_shape = shape is not node and shape.function is getattr and shape.inputs[1].value == "shape"
    is_measured = is_shape and (shape.inputs[0].kind is Kind.ARRAY or is_table(shape.inputs[0].value))
    return (shape.inputs[0], node.inputs[1].value) if is_measured else None
