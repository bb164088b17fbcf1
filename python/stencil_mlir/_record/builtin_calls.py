"""Python's built-in functions, applied to nodes."""

import collections
import functools
import itertools
import logging
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

from . import arrays, attributes, bytecode, calls, containers, models, operators
from .graph import MISSING, Graph, Node, Raised, Role, Stage, with_keywords
from .kinds import Kind, kind_of_instances

type _Handler = Callable[..., Node | None]

_MODELS: dict[Any, Callable[..., Any]] = {
    any: models.any_,
    all: models.all_,
    map: models.map_,
    filter: models.filter_,
    sorted: models.sorted_,
    functools.reduce: models.reduce,
    itertools.accumulate: models.accumulate,
}
_PURE = (divmod, pow, chr, ord, hash, slice, models.order, logging.getLogger)
_METHODS: dict[Any, str] = {abs: "__abs__", round: "__round__", operator.index: "__index__", operator.neg: "__neg__"}
_CONVERSIONS = {float: "__float__", int: "__int__"}
_OPERATORS = {
    getattr(operator, f"__{name}__"): symbol
    for symbol, name in [*operators.ARITHMETIC.items(), *((s, names[0]) for s, names in operators.COMPARISONS.items())]
}
#: Iterators that only rearrange their items. They run on nodes, and those that give tuples are marked.
_COMBINATORS: dict[Any, bool] = {zip: True, itertools.product: True, itertools.pairwise: True, itertools.chain: False}
_HANDLERS: dict[Any, _Handler] = {}


def _handles(*functions: Any) -> Callable[[_Handler], _Handler]:
    def register(handler: _Handler) -> _Handler:
        _HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def call(g: Graph, callee: Node, args: list[Node], kwargs: dict[str, Node]) -> Node | None:
    """Applies a built-in function. Returns `None` for any other, and for a use of one that cannot be traced."""
    function = callee.value
    if not isinstance(function, type | types.BuiltinFunctionType | types.FunctionType):
        return None
    if function in _MODELS:
        return calls.call(g, g.constant(_MODELS[function]), args, kwargs)
    if function in _PURE:
        return calls.compute(g, *with_keywords(g.fix(callee), args, kwargs))
    if function in _METHODS and args[1:]:
        return calls.compute(g, function, *args)
    if function in _METHODS and not kwargs:
        return operators.unary(g, _METHODS[function], function, *args)
    if function in _OPERATORS:
        return operators.binary(g, _OPERATORS[function], *args)
    if function in _COMBINATORS:
        options = {name: g.fix(node) for name, node in kwargs.items()}
        combined = function(*(operators.iterate(g, node) for node in args), **options)
        return g.iterator(_failing_within(g, map(g.new_tuple, combined) if _COMBINATORS[function] else combined))
    return _HANDLERS[function](g, function, *args, **kwargs) if function in _HANDLERS else None


def _failing_within(g: Graph, nodes: Iterator[Node]) -> Iterator[Node]:
    try:
        yield from nodes
    except ValueError as error:
        g.fail(error)


def drain(g: Graph, node: Node) -> list[Node]:
    return list(operators.iterate(g, node))


def settle(g: Graph, node: Node) -> Node:
    """Returns a tuple in the place of an iterator, for a function that is run and not traced."""
    return g.new_tuple(drain(g, node)) if node.kind is Kind.ITERATOR else node


def convert(g: Graph, cls: type, args: list[Node], kwargs: dict[str, Node]) -> Node:
    """Calls a class of immutable values, such as `float`."""
    if cls is bool and args:
        return operators.to_bool(g, *args)
    if cls is str and len(args) == 1:
        return calls.describe(g, str, *args)
    if issubclass(cls, BaseException) and any(node.kind is not Kind.VALUE for node in args):
        build, *inputs = with_keywords(cls, [calls.snapshot(g, node) for node in args], kwargs)
        return g.assemble(build, inputs, None)
    if cls in _CONVERSIONS and len(args) == 1 and args[0].kind is Kind.OBJECT:
        return operators.unary(g, _CONVERSIONS[cls], cls, args[0])
    result = calls.compute(g, *with_keywords(cls, [settle(g, node) for node in args], kwargs))
    if result.kind is Kind.UNKNOWN and kind_of_instances(cls) is Kind.VALUE and hasattr(cls, "__float__"):
        result.kind, result.value = Kind.VALUE, cls(1)  # type: ignore[call-arg]
    return result


@_handles(len)
def _len(g: Graph, _: Any, owner: Node) -> Node:
    if owner.kind is Kind.ARRAY:
        return arrays.metadata(g, len, owner)
    if owner.kind is Kind.TUPLE:
        return g.constant(len(g.heap.members(owner)))
    if owner.kind is Kind.ITERATOR and not isinstance(owner.value, Iterator):  # It is a view of a dict.
        return g.constant(len(drain(g, owner)))
    return operators.unary(g, "__len__", len, owner)


def _settled_type(g: Graph, node: Node) -> type:
    """Refuses a late number whose type could depend on its value, as that of `max(1, x)` does."""
    sources = [node] if node.is_opaque else []
    for one in sources:
        if (
            one.function in (min, max)
            and len({type(leaf.value) for own in one.inputs for leaf in calls.leaves(own)}) > 1
        ):
            g.fix(node)
        if not isinstance(one.function, type):
            sources += [given for given in one.inputs if given.stage is Stage.LATE and given not in sources]
    return g.type_of(node)


@_handles(isinstance)
def _isinstance(g: Graph, _: Any, node: Node, classes: Node) -> Node | None:
    cls, wanted = _settled_type(g, node), calls.key_of(g, classes)
    if getattr(wanted, "_is_protocol", False) and node.kind is Kind.OBJECT and wanted not in cls.__mro__:
        found = (_hasattr(g, hasattr, node, g.constant(name)) for name in wanted.__protocol_attrs__)
        return g.constant(all(one is not None and one.value for one in found))
    return g.constant(isinstance(node.value, wanted))


@_handles(issubclass)
def _issubclass(g: Graph, _: Any, cls: Node, classes: Node) -> Node:
    return g.constant(issubclass(g.fix(cls), calls.key_of(g, classes)))


@_handles(type, callable)
def _type(g: Graph, function: Any, node: Node, *rest: Node) -> Node | None:
    cls = _settled_type(g, node)
    return None if rest else g.constant(cls if function is type else callable(node.value))


@_handles(id)
def _id(g: Graph, _: Any, node: Node) -> Node:
    return g.late(Role.VALUE, id, node, example=1) if node.is_opaque else g.early(id, node, is_read=True)


@_handles(getattr)
def _getattr(g: Graph, _: Any, owner: Node, name: Node, default: Node | None = None) -> Node:
    if default is not None and owner.kind in (Kind.UNKNOWN, Kind.ITERATOR):
        g.fix(owner)
    try:
        return attributes.get(g, owner, g.fix(name))
    except Raised as raised:
        if default is None or not isinstance(raised.exception.value, AttributeError):
            raise
        return default


@_handles(hasattr)
def _hasattr(g: Graph, _: Any, owner: Node, name: Node) -> Node:
    found = _getattr(g, getattr, owner, name, g.constant(MISSING))
    return g.constant(found is not None and found.value is not MISSING)


@_handles(setattr, delattr)
def _setattr(g: Graph, _: Any, owner: Node, name: Node, value: Node | None = None) -> Node:
    attributes.put(g, owner, g.fix(name), value or g.constant(MISSING))
    return g.constant(None)


@_handles(vars)
def _vars(g: Graph, _: Any, owner: Node | None = None) -> Node | None:
    return g.heap.attributes(owner) if owner is not None and owner.kind is Kind.OBJECT else None


@_handles(repr, format, ascii)
def _describe(g: Graph, function: Any, *args: Node) -> Node:
    return calls.describe(g, function, *args)


@_handles(iter)
def _iter(g: Graph, _: Any, node: Node, *sentinel: Node) -> Node | None:
    return None if sentinel else g.iterator(operators.iterate(g, node))


@_handles(next)
def _next(g: Graph, _: Any, node: Node, default: Node | None = None) -> Node:
    if node.is_opaque:
        g.fix(node)
    return next(operators.iterate(g, node), default) or bytecode.stop(g, node.value)


@_handles(enumerate)
def _enumerate(g: Graph, _: Any, iterable: Node, start: Node | None = None) -> Node:
    numbered = enumerate(operators.iterate(g, iterable), g.fix(start) if start else 0)
    return g.iterator(g.new_tuple([g.constant(number), item]) for number, item in numbered)


@_handles(reversed)
def _reversed(g: Graph, _: Any, node: Node) -> Node | None:
    is_users = isinstance(getattr(type(node.value), "__reversed__", None), types.FunctionType)
    return None if is_users and node.kind is Kind.OBJECT else g.iterator(reversed(drain(g, node)))


@_handles(min, max, sum)
def _fold(g: Graph, function: Any, *args: Node, key: Node | None = None, **kwargs: Node) -> Node | None:
    is_single = function is sum or len(args) == 1
    if key is not None:
        items = args[0] if is_single else g.new_tuple(args)
        return None if kwargs else calls.call(g, g.constant(models.best), [g.constant(function), items, key], {})
    is_traced = is_single and args[0].kind in (Kind.OBJECT, Kind.ITERATOR)
    first = g.new_tuple(drain(g, args[0])) if is_traced else args[0]
    return calls.compute(g, *with_keywords(function, [first, *args[1:]], kwargs))


@_handles(tuple, list, set)
def _collect(g: Graph, cls: Any, source: Node | None = None) -> Node:
    items = drain(g, source) if source else []
    return (
        g.new_tuple(items) if cls is tuple else g.heap.new_list(items) if cls is list else containers.new_set(g, items)
    )


@_handles(dict, collections.OrderedDict)
def _dict(g: Graph, cls: Any, source: Node | None = None, /, **kwargs: Node) -> Node:
    return g.heap.new_dict((containers.entries(g, source) if source else {}) | kwargs, cls)


@_handles(types.SimpleNamespace)
def _namespace(g: Graph, cls: Any, /, **kwargs: Node) -> Node:
    namespace = g.allocate(cls)
    for name, value in kwargs.items():
        attributes.put_ordinarily(g, namespace, name, value)
    return namespace


@_handles(types.MethodType)
def _method(g: Graph, _: Any, function: Node, owner: Node) -> Node:
    return attributes.bind(g, function, owner)


@_handles(functools.partial)
def _partial(g: Graph, cls: Any, function: Node, /, *args: Node, **kwargs: Node) -> Node:
    build, *inputs = with_keywords(cls, [function, *args], kwargs)
    parts = {"func": function, "args": g.new_tuple(args), "keywords": g.heap.new_dict(dict(kwargs))}
    return g.assemble(build, inputs, parts)
