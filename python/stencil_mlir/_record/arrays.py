"""What NumPy, CuPy and GT4Py do with arrays and fields in a traced function.

An array's shape and views are early, as they do not depend on its elements. Anything else is late, and is done by its
own library in each replay. So it has the same result as in a plain call.
"""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from . import attributes, calls, operators, reductions
from .graph import UNKNOWN, Graph, Method, Node, Role, Stage, example_of, with_keywords
from .kinds import Kind, is_gt4py_field, is_instance, is_number

_METADATA = {
    *("shape", "ndim", "size", "dtype", "strides", "itemsize", "nbytes", "dims", "domain", "codomain", "array_ns"),
    *("__class__", "__gt_origin__", "__gt_dims__"),
}
_VIEW_ATTRIBUTES = {"ndarray", "T", "mT", "data", "values"}
#: Functions whose result is a view of their first argument, or else a copy if that has an unsuitable layout.
_VIEWS = {
    *("transpose", "swapaxes", "moveaxis", "squeeze", "expand_dims", "view", "broadcast_to", "flip", "restrict"),
    *("reshape", "ravel", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray", "asnumpy", "_field"),
}
_MEASURES = {"shape", "ndim", "size", "result_type", "__array_namespace__"}
_COPIES = ("copy", "flatten", "astype")
_REDUCTIONS = ("sum", "prod", "mean", "std", "var", "max", "min", "amax", "amin")
_LIKE = {"zeros_like", "ones_like", "empty_like", "full_like"}
#: Methods that make a program from another.
_BINDINGS = ("with_", "freeze")
_DATA = (Kind.VALUE, Kind.PINNED, Kind.ARRAY)
#: Functions that may act on more than their result, and so must not be tried while tracing.
_EFFECTS = (
    *("copyto", "put", "place", "fill", "sort", "partition", "set", "save", "load", "tofile"),
    *("fromfile", "dump", "genfromtxt", "memmap", "apply_", "vectorize", "wait", "synchronize"),
)


def attribute(g: Graph, owner: Node, name: str) -> Node:
    is_data = name == "data" and isinstance(owner.value, np.ndarray) or name == "values" and not _is_on_host(owner)
    if name in _METADATA or name in _VIEW_ATTRIBUTES and not is_data:
        return metadata(g, getattr, owner, g.constant(name))
    member = getattr(type(owner.value), name, None)
    if callable(member):
        return attributes.bind(g, g.constant(Method(name)), owner)
    if member is None and not hasattr(owner.value, name):
        g.fail(AttributeError(f"{type(owner.value).__name__!r} object has no attribute {name!r}"))
    return evaluate(g, Role.VALUE, getattr, [owner, g.constant(name)])


def _is_on_host(node: Node) -> bool:
    return isinstance(getattr(node.value, "data", None), np.ndarray)


def metadata(g: Graph, function: Any, *inputs: Node) -> Node:
    """Applies a function that does not look at the elements of its arrays."""
    if all(node.stage is not Stage.LATE for node in inputs):
        return g.early(function, *inputs)
    example = example_of(function, [node.value for node in inputs])
    is_size = function is len or function is getattr and inputs[1].value in ("shape", "ndim", "size")
    if is_size and example is not UNKNOWN and _fix_shape(g, inputs[0]):
        return g.constant(example)
    return g.late(Role.VALUE, function, *inputs, example=example)


def function_name(node: Node) -> str:
    """Returns the name of the function or the method that gives a node."""
    function = getattr(node.function, "function", node.function)
    return str(getattr(function, "name", None) or getattr(function, "__name__", ""))


def _fix_shape(g: Graph, node: Node) -> bool:
    """Guards what decides the shape of a value. Returns `False` if the elements of an array could decide it."""
    if node.kind is not Kind.ARRAY:
        return node.kind is Kind.VALUE and is_number(node.value)
    if node.stage is not Stage.LATE:
        g.fix(g.early(getattr, node, g.constant("shape")))
        return True
    name, (first, *rest) = function_name(node), node.inputs or [node]
    if isinstance(node.function, np.ufunc) or name in (*operators.ARITHMETIC.values(), "and_", "or_", "neg", "abs"):
        return all(_fix_shape(g, one) for one in node.inputs)
    options = [leaf for one in rest for leaf in calls.leaves(one)]
    if name not in (*_COPIES, *_REDUCTIONS) or any(one.is_opaque or one.kind is Kind.ARRAY for one in options):
        return False
    for one in options:
        g.fix(one)
    return _fix_shape(g, first)


def subscript(g: Graph, owner: Node, key: Node) -> Node:
    """Returns a view if the key has only slices and integers, and leaves some axis."""
    key = calls.snapshot(g, key)
    parts = list(calls.leaves(key))
    is_basic = all(
        part.kind in (Kind.VALUE, Kind.PINNED) and not isinstance(part.value, bool | np.bool_ | str) for part in parts
    )
    if is_basic and not _has_list(key) and owner.stage is not Stage.LATE and key.stage is not Stage.LATE:
        result = example_of(operator.getitem, [owner.value, key.value])
        is_view = isinstance(result, type(owner.value)) and (is_gt4py_field(result) or getattr(result, "ndim", 0) > 0)
        if is_view or result is UNKNOWN:
            for part in parts:
                g.type_of(part)
            return g.early(operator.getitem, owner, key)
    return evaluate(g, Role.VALUE, operator.getitem, [owner, key])


def _has_list(key: Node) -> bool:
    items = key.value if type(key.value) is tuple else ()
    return (
        isinstance(key.value, list)
        or any(isinstance(item, list | tuple | range) for item in items)
        or isinstance(key.value, range)
    )


def touched(nodes: Iterable[Node]) -> list[Node] | None:
    """Returns the arrays that a late node may touch through these values, or `None` if that could be any."""
    arrays = []
    for node in nodes:
        if node.kind is Kind.ARRAY and node.stage is not Stage.LATE:
            arrays.append(node)
        elif node.kind not in (Kind.VALUE, Kind.PINNED):
            return None
    return arrays


def _can_protect(array: Any) -> bool:
    """Fields and labelled arrays change only through operators and functions that are never tried."""
    is_labelled = is_gt4py_field(array) or is_instance(array, "xarray", "DataArray")
    return is_labelled or isinstance(array, np.ndarray) or is_instance(array, "cupy", "ndarray")


def _protected(value: Any) -> Any:
    """Returns a stand-in for a value, through which a function that is only being tried cannot change an array."""
    if isinstance(value, np.ndarray):
        view = value.view()
        view.flags.writeable = False
        return view
    if type(value) in (tuple, list):
        return type(value)(map(_protected, value))
    return value.copy() if is_instance(value, "cupy", "ndarray") else value


def evaluate(g: Graph, role: Role, function: Any, inputs: Sequence[Node]) -> Node:
    """Adds a late function of snapshots that hold arrays, after trying it to learn the type of its result."""
    found = [leaf for node in inputs for leaf in calls.leaves(node)]
    is_known = all(leaf.kind in _DATA and (leaf.kind is not Kind.ARRAY or _can_protect(leaf.value)) for leaf in found)
    example = example_of(function, [_protected(node.value) for node in inputs]) if is_known else UNKNOWN
    return g.late(role if is_known else Role.ACTION, function, *inputs, example=example, touches=touched(found))


def change(g: Graph, function: Any, *args: Node) -> Node:
    """Adds a late function that may write into its arrays, and so is not tried."""
    inputs = [calls.snapshot(g, node) for node in args]
    arrays = touched(leaf for node in inputs for leaf in calls.leaves(node))
    result = g.late(Role.ACTION, function, *inputs, touches=arrays)
    g.epoch += any(node.kind is Kind.UNKNOWN for node in inputs[:1])  # It may be one of the model's own containers.
    return result


def update(g: Graph, method: str, left: Node, right: Node) -> Node:
    """Applies an operator such as `+=`. GT4Py's fields have none, so they get a new field."""
    if left.kind is Kind.ARRAY and not hasattr(left.value, method):
        return calls.compute(g, getattr(operator, method.replace("__i", "__", 1)), left, right)
    result = change(g, getattr(operator, method), left, right)
    return left if left.kind is Kind.ARRAY else result


def call_library(g: Graph, function: Any, name: str, module: str, args: list[Node], kwargs: dict[str, Node]) -> Node:
    """Calls a function of NumPy, CuPy or GT4Py, or a method of one of their objects."""
    applied, *given = with_keywords(function, args, kwargs)
    is_own_method = isinstance(function, Method) and args[0].kind is Kind.PINNED
    if is_own_method and name.startswith(_BINDINGS):
        return g.constant(applied(*(calls.key_of(g, node) for node in given)))
    # The library must not call the user's functions, or change the user's lists, where the trace cannot see it.
    if any(node.kind is not Kind.PINNED and callable(node.value) and node.kind is not Kind.ARRAY for node in given):
        calls.refuse_call(g, function)
    if name == "shuffle" and any(node.kind is Kind.OBJECT for node in given) or function == Method("resize"):
        calls.refuse_call(g, function)
    is_extreme = name in ("max", "amax", "min", "amin") and len(given) == len(args) == 1
    if is_extreme and (reduced := reductions.extreme(g, name.endswith("max"), args[0])) is not None:
        return reduced
    if module.startswith("numpy.testing"):  # A check that fails must stop the step before any later call.
        return g.late(Role.ACTION, applied, *(calls.snapshot(g, node) for node in given), touches=None)
    output = kwargs.get("out") or (args[-1] if isinstance(function, np.ufunc) and len(args) > function.nin else None)
    if output or name == "at" or name.startswith(_EFFECTS) or ".random" in module or ".cuda" in module:
        result = change(g, applied, *given)
        return output if output and output.kind is Kind.ARRAY else result
    inputs = [calls.snapshot(g, node) for node in given]
    found = [leaf for node in inputs for leaf in calls.leaves(node)]
    if all(leaf.stage is not Stage.LATE and leaf.kind in _DATA for leaf in found):
        arrays = [leaf for leaf in found if leaf.kind is Kind.ARRAY]
        if not arrays or name in _LIKE and len(arrays) == 1 or name in _MEASURES:
            result = g.early(applied, *inputs, is_read=is_own_method, is_new=True)
            return result if result.value is not None else calls.refuse_call(g, function)
        may_be_view = name in _VIEWS and len(arrays) == 1
        if may_be_view and _is_view(example_of(applied, [node.value for node in inputs]), arrays[0].value):
            view = g.early(applied, *inputs)
            g.guard(_is_view, view, arrays[0])
            return view
    is_pure = name in _VIEWS or name in (*_COPIES, *_REDUCTIONS) and len(args) <= 2 or isinstance(function, np.ufunc)
    return evaluate(g, Role.VALUE if is_pure else Role.ACTION, applied, inputs)


def _is_view(result: Any, array: Any) -> bool:
    result, array = (getattr(one, "ndarray", one) for one in (result, array))
    if isinstance(result, np.ndarray) and isinstance(array, np.ndarray):
        return bool(np.may_share_memory(result, array))
    return all(is_instance(one, "cupy", "ndarray") for one in (result, array)) and result.data.mem is array.data.mem
