"""The methods of tuples, lists, deques, dicts and sets, applied to nodes."""

import collections
import dataclasses
import operator
from collections.abc import Callable, Iterator
from typing import Any

from . import attributes, calls, models, operators
from .graph import MISSING, Graph, Node
from .heap import items_of
from .kinds import Kind

_MODELS: dict[str, Callable[..., Any]] = {
    "__contains__": models.contains,
    "index": models.index,
    "count": models.count,
    "remove": models.remove,
    "sort": models.sort,
    "__ne__": models.differs,
}


@dataclasses.dataclass(frozen=True)
class _View:
    """A dict's keys, values or items, which unlike an iterator can be gone through many times."""

    g: Graph
    owner: Node
    part: str

    def __iter__(self) -> Iterator[Node]:
        g = self.g
        for key in g.heap.keys(self.owner):
            value = g.constant(key) if self.part == "keys" else g.heap.item(self.owner, key)
            yield g.new_tuple([g.constant(key), value]) if self.part == "items" else value


def call_method(g: Graph, base: type, name: str, args: list[Node], kwargs: dict[str, Node]) -> Node | None:
    """Calls a method of a built-in container. Returns `None` for one that cannot be traced."""
    if base in (tuple, list, collections.deque):
        if name in _MODELS:
            return calls.call(g, g.constant(_MODELS[name]), args, kwargs)
        return None if kwargs else _read_sequence(g, base, name, *args) or _change_sequence(g, name, *args)
    if base in (dict, collections.OrderedDict, collections.defaultdict):
        return _call_mapping(g, name, args[0], args[1:], kwargs)
    if base is set and not kwargs and hasattr(frozenset, name):
        return _read_set(g, name, *args)
    return None


def _position(g: Graph, key: Node) -> Any:
    return g.fix(key if isinstance(key.value, slice) else operators.unary(g, "__index__", operator.index, key))


def _read_sequence(g: Graph, base: type, name: str, owner: Node, *args: Node) -> Node | None:
    def items(sequence: Node) -> list[Node]:
        return g.heap.members(sequence) if base is tuple else list(g.heap.items(sequence))

    def make(nodes: list[Node]) -> Node | None:
        return g.new_tuple(nodes) if base is tuple else g.heap.new_list(nodes) if base is list else None

    match name, args:
        case "__len__", ():
            return g.constant(len(items(owner))) if base is tuple else g.heap.length(owner)
        case "__iter__", ():
            return g.iterator(iter(items(owner) if base is tuple else g.heap.items(owner)))
        case "__getitem__", (key,):
            if isinstance(position := _position(g, key), slice):
                return make(items(owner)[position])
            if base is tuple:
                is_inside = -len(members := items(owner)) <= position < len(members)
                return members[position] if is_inside else g.fail(IndexError("tuple index out of range"))
            found = g.heap.element(owner, position)
            return found if found.value is not MISSING else g.fail(IndexError("index out of range"))
        case "copy", ():
            return make(items(owner))
        case "__mul__" | "__rmul__", (count,):
            return make(items(owner) * _position(g, count)) if count.kind is Kind.VALUE else g.constant(NotImplemented)
        case "__add__" | "__eq__" | "__lt__" | "__le__" | "__gt__" | "__ge__", (other,):
            if other.kind is Kind.UNKNOWN or not issubclass(g.type_of(other), base):
                return g.constant(NotImplemented)
            if name == "__add__":
                return make(items(owner) + items(other))
            if name == "__eq__" and any(item.kind is not Kind.VALUE for item in items(owner) + items(other)):
                return calls.call(g, g.constant(models.are_equal), [owner, other], {})
            return calls.compute(g, getattr(operator, name), g.new_tuple(items(owner)), g.new_tuple(items(other)))
    return None


def _change_sequence(g: Graph, name: str, owner: Node, *args: Node) -> Node | None:
    def change(method: str, *given: Any) -> Any:
        nodes = [
            g.new_tuple(one) if isinstance(one, list) else one if isinstance(one, Node) else g.constant(one)
            for one in given
        ]
        return g.heap.change(owner, method, *nodes, on_items=given)

    match name, args:
        case "append" | "appendleft", (item,):
            change(name, item)
        case "extend" | "__iadd__", (more,):
            for item in list(operators.iterate(g, more)):
                change("append", item)
            return owner if name == "__iadd__" else g.constant(None)
        case "insert" | "__setitem__", (key, value):
            position = _position(g, key)
            change(name, position, list(operators.iterate(g, value)) if isinstance(position, slice) else value)
        case "pop" | "popleft" | "__delitem__" | "rotate" | "reverse" | "clear", _:
            return change(name, *(_position(g, key) for key in args)) or g.constant(None)
        case _:
            return None
    return g.constant(None)


def entries(g: Graph, source: Node) -> dict[Any, Node]:
    """Returns what `dict(source)` would hold."""
    if isinstance(source.value, dict) and type(source.value).__iter__ in (
        dict.__iter__,
        collections.OrderedDict.__iter__,
    ):
        return g.heap.entries(source)
    if hasattr(type(source.value), "keys"):
        keys = operators.iterate(g, calls.call(g, attributes.get(g, source, "keys"), [], {}))
        return {calls.key_of(g, key): operators.get_item(g, source, key) for key in keys}
    pairs = (operators.unpack(g, pair, 2) for pair in operators.iterate(g, source))
    return {calls.key_of(g, key): value for key, value in pairs}


def _call_mapping(g: Graph, name: str, owner: Node, args: list[Node], kwargs: dict[str, Node]) -> Node | None:
    heap, store, none = g.heap, items_of(owner), g.constant(None)
    match name, args:
        case "update" | "__init__" | "__ior__", [] | [_] if not (
            name == "__init__" and hasattr(owner.value, "default_factory")
        ):
            for key, value in ((entries(g, args[0]) if args else {}) | kwargs).items():
                heap.write(owner, store, key, value)
            return owner if name == "__ior__" else none
        case _ if kwargs:
            return None
        case "__len__", []:
            return g.constant(len(heap.keys(owner)))
        case "__iter__", []:
            return g.iterator(map(g.constant, heap.keys(owner)))
        case "keys" | "values" | "items", []:
            return g.iterator(_View(g, owner, name))
        case "copy", [] if type(owner.value) is dict:
            return heap.new_dict(heap.entries(owner))
        case "__or__", [other] if type(owner.value) is type(other.value) is dict:
            return heap.new_dict(heap.entries(owner) | heap.entries(other))
        case "clear", []:
            for key in heap.keys(owner):
                heap.write(owner, store, key, g.constant(MISSING))
            return none
        case "__missing__", [key]:
            return calls.call(g, g.constant(models.with_default), [owner, key], {})
        case "__setitem__", [key, value]:
            heap.write(owner, store, calls.key_of(g, key), value)
            return none
        case "__getitem__" | "__contains__" | "__delitem__" | "get" | "pop" | "setdefault", [key, *default]:
            return _use_key(g, name, owner, key, default)
    return None


def _use_key(g: Graph, name: str, owner: Node, key_node: Node, default: list[Node]) -> Node:
    key = calls.key_of(g, key_node)
    found = g.heap.item(owner, key)
    if name == "__contains__":
        return g.constant(found.value is not MISSING)
    if found.value is not MISSING:
        if name in ("pop", "__delitem__"):
            g.heap.write(owner, items_of(owner), key, g.constant(MISSING))
        return found
    if name == "__getitem__" and (missing := attributes.special(g, owner, "__missing__")) is not None:
        return calls.call(g, missing, [key_node], {})
    if not default and name not in ("get", "setdefault"):
        g.fail(KeyError(key))
    found = default[0] if default else g.constant(None)
    if name == "setdefault":
        g.heap.write(owner, items_of(owner), key, found)
    return found


def new_set(g: Graph, items: list[Node]) -> Node:
    """Returns a set, which the function may read but not change."""
    return g.assemble(set, [g.constant(tuple(calls.key_of(g, item) for item in items))], {})


def _read_set(g: Graph, name: str, owner: Node, *args: Node) -> Node:
    def frozen(node: Node) -> Any:
        if not isinstance(node.value, set):
            return calls.key_of(g, node)
        if node.parts is None:
            g.heap.fix_set(node)
        return node.value

    result = getattr(set, name)(*map(frozen, (owner, *args)))
    if name == "__iter__":
        return g.iterator(map(g.constant, result))
    return new_set(g, list(map(g.constant, result))) if isinstance(result, set) else g.constant(result)
