"""Python's operators, truth, subscripts and iteration, applied to nodes."""

import operator
from collections.abc import Iterator
from typing import Any

from . import arrays, attributes, calls, models
from .graph import MISSING, Graph, Node, Raised, Role, Stage
from .kinds import Kind, is_number

#: The name of the method behind each binary operator, without its underscores.
ARITHMETIC = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "truediv",
    "//": "floordiv",
    "%": "mod",
    "**": "pow",
    "@": "matmul",
    "&": "and",
    "|": "or",
    "^": "xor",
    "<<": "lshift",
    ">>": "rshift",
}
#: The method behind each comparison, and that of the same comparison with its operands exchanged.
COMPARISONS = {
    "<": ("lt", "gt"),
    "<=": ("le", "ge"),
    ">": ("gt", "lt"),
    ">=": ("ge", "le"),
    "==": ("eq", "eq"),
    "!=": ("ne", "ne"),
}
_TRACED = (Kind.OBJECT, Kind.TUPLE, Kind.METHOD, Kind.ITERATOR)


def binary(g: Graph, symbol: str, left: Node, right: Node) -> Node:
    """Applies an operator such as `+`, `+=` or `<`."""
    is_in_place = symbol not in COMPARISONS and symbol.endswith("=")
    stem = "" if symbol in COMPARISONS else ARITHMETIC[symbol.removesuffix("=")]
    name, reflected = COMPARISONS.get(symbol) or (stem, f"r{stem}")
    if is_in_place and left.kind in (Kind.ARRAY, Kind.UNKNOWN):
        return arrays.update(g, f"__i{name}__", left, right)
    is_formatting = symbol.startswith("%") and isinstance(left.value, str)
    if is_formatting:
        return calls.describe(g, operator.mod, left, right)
    if name in ("eq", "ne") and any(a.value is None and is_number(b.value) for a, b in [(left, right), (right, left)]):
        return g.constant(name == "ne")
    has_data = {left.kind, right.kind} & {Kind.ARRAY, Kind.UNKNOWN}
    if left.kind not in _TRACED and (right.kind not in _TRACED or has_data):
        return calls.compute(g, getattr(operator, f"__{name}__"), left, right)
    attempts = [(left, name, right), (right, reflected, left)]
    if left.kind is right.kind is Kind.OBJECT and g.type_of(left) in g.type_of(right).__mro__[1:]:
        is_overridden = getattr(type(right.value), f"__{reflected}__", None) is not getattr(
            type(left.value), f"__{reflected}__", None
        )
        attempts = attempts[::-1] if is_overridden or symbol in COMPARISONS else attempts
    for owner, method_name, other in [(left, f"i{name}", right)] * is_in_place + attempts:
        if owner.kind in (Kind.ARRAY, Kind.UNKNOWN):
            return calls.compute(g, getattr(operator, f"__{name}__"), left, right)
        method = attributes.special(g, owner, f"__{method_name}__") if owner.kind in (Kind.OBJECT, Kind.TUPLE) else None
        if method is not None and (result := calls.call(g, method, [other], {})).value is not NotImplemented:
            return result
    if name in ("eq", "ne") and not {left.kind, right.kind} & {Kind.METHOD, Kind.ITERATOR}:
        return g.constant((left is right) == (name == "eq"))
    g.refuse(f"a recording cannot apply `{symbol}` to a {type(left.value).__name__} and a {type(right.value).__name__}")


def unary(g: Graph, name: str, function: Any, operand: Node) -> Node:
    """Applies `function`, such as `abs`, for which objects have the method `name`."""
    if operand.kind is not Kind.OBJECT:
        return calls.compute(g, function, operand)
    return calls.call(g, _required(g, operand, name), [], {})


def _required(g: Graph, owner: Node, name: str) -> Node:
    return attributes.special(g, owner, name) or g.fail(TypeError(f"a {type(owner.value).__name__} has no {name}"))


def truth(g: Graph, node: Node) -> bool:
    """Returns the way that a branch on `node` goes, and guards it."""
    if node.kind is Kind.ARRAY:
        node = calls.compute(g, bool, node)
    if node.is_opaque or node.is_fixed and node.kind in (Kind.VALUE, Kind.PINNED):
        return bool(g.fix(node))
    if node.kind is Kind.VALUE:
        return bool(g.guard(bool, node))
    if node.kind is Kind.ITERATOR and not isinstance(node.value, Iterator):
        return next(iter(node.value), None) is not None
    if node.kind in (Kind.OBJECT, Kind.TUPLE):
        for name in "__bool__", "__len__":
            if (method := attributes.special(g, node, name)) is not None:
                return truth(g, calls.call(g, method, [], {}))
    return True


def to_bool(g: Graph, node: Node) -> Node:
    """Returns `bool(node)`, with no guard if it is a number."""
    return calls.compute(g, bool, node) if node.kind not in _TRACED else g.constant(truth(g, node))


def negate(g: Graph, node: Node) -> Node:
    return calls.compute(g, operator.not_, to_bool(g, node))


def is_identical(g: Graph, left: Node, right: Node) -> Node:
    kinds = {left.kind, right.kind}
    if left is not right and (Kind.UNKNOWN in kinds or kinds == {Kind.ARRAY} and (left.is_opaque or right.is_opaque)):
        return g.late(Role.VALUE, operator.is_, left, right, example=False)
    types = [g.type_of(node) for node in (left, right) if node.kind is Kind.VALUE]
    if types == [int, int] and g.frames[-1].is_model:  # A search of a sequence goes on to compare them.
        return g.constant(False)
    if left is not right and len(types) == 2 and types[0] is types[1]:
        return calls.compute(g, operator.is_, left, right)
    if left is not right and kinds in ({Kind.TUPLE}, {Kind.METHOD}):
        return g.constant(Stage.LATE not in (left.stage, right.stage) and g.guard(operator.is_, left, right))
    return g.constant(left.value is right.value)


def contains(g: Graph, container: Node, item: Node) -> Node:
    if container.kind not in _TRACED:
        return calls.compute(g, operator.contains, container, item)
    method = attributes.special(g, container, "__contains__") if container.kind is not Kind.ITERATOR else None
    if method is None:
        return calls.call(g, g.constant(models.contains), [container, item], {})
    return to_bool(g, calls.call(g, method, [item], {}))


def get_item(g: Graph, owner: Node, key: Node) -> Node:
    if owner.kind is Kind.ARRAY:
        return arrays.subscript(g, owner, key)
    if isinstance(owner.value, type):
        return g.constant(owner.value[calls.key_of(g, key)])  # type: ignore[index]
    if owner.kind not in _TRACED:
        return calls.compute(g, operator.getitem, owner, key)
    return calls.call(g, _required(g, owner, "__getitem__"), [key], {})


def put_item(g: Graph, owner: Node, key: Node, value: Node) -> None:
    """Sets an item, or deletes it if `value` is `MISSING`."""
    if value.value is MISSING:
        calls.call(g, _required(g, owner, "__delitem__"), [key], {})
    elif owner.kind in _TRACED:
        calls.call(g, _required(g, owner, "__setitem__"), [key, value], {})
    else:
        arrays.change(g, operator.setitem, owner, key, value)


def iterate(g: Graph, node: Node) -> Iterator[Node]:
    if node.kind is Kind.ITERATOR:
        return iter(node.value)
    if node.kind is Kind.ARRAY:
        length = g.fix(arrays.metadata(g, len, node))
        return (arrays.subscript(g, node, g.constant(index)) for index in range(length))
    if node.kind not in _TRACED:
        try:
            return map(g.constant, iter(g.fix(node)))
        except TypeError as error:
            g.fail(error)
    if (method := attributes.special(g, node, "__iter__")) is None:
        return iterate(g, calls.call(g, g.constant(models.by_index), [node], {}))
    iterator = calls.call(g, method, [], {})
    return iterate(g, iterator) if iterator.kind is Kind.ITERATOR else _advance(g, iterator)


def _advance(g: Graph, iterator: Node) -> Iterator[Node]:
    while True:
        try:
            yield calls.call(g, _required(g, iterator, "__next__"), [], {})
        except Raised as raised:
            if isinstance(raised.exception.value, StopIteration):
                return
            raise


def _exactly(values: Any, count: int) -> tuple[Any, ...]:
    if len(items := tuple(values)) != count:
        raise ValueError(f"expected {count} values to unpack, but got {len(items)}")
    return items


def unpack(g: Graph, node: Node, count: int) -> list[Node]:
    if node.is_opaque:
        items = g.late(Role.ACTION, _exactly, node, g.constant(count), touches=None)
        return [g.late(Role.VALUE, operator.getitem, items, g.constant(index)) for index in range(count)]
    try:
        return list(_exactly(iterate(g, node), count))
    except ValueError as error:
        g.fail(error)
