"""Decides what a call in a traced function becomes: more tracing, a computed value, a host call, or a refusal."""

import dataclasses
import datetime
import enum
import functools
import io
import logging
import operator
import random
import time
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from .._functions.function import Function
from . import arrays, attributes, builtin_calls, bytecode, containers, functions, programs
from .declarations import Declarations, is_declared
from .graph import MISSING, Graph, Method, Node, Place, Role, Stage, example_of, is_private, with_keywords
from .kinds import LIBRARIES, Kind, kind_of, kind_of_instances, package_of

_LOG_LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "critical": logging.CRITICAL,
}
_REPORTS = (print, warnings.warn, logging.debug, logging.info, logging.warning, logging.error, logging.log)
_CLOCKS = (
    *(time.time, time.perf_counter, time.monotonic, time.process_time, time.sleep),
    *(time.time_ns, time.perf_counter_ns, time.monotonic_ns, time.process_time_ns),
)
_CACHE = type(functools.cache(len))


class Traceable:
    """A callable that a recording follows by tracing `function` in its place."""

    function: Callable[..., Any]
    declarations: Declarations


@dataclasses.dataclass(frozen=True)
class _Logged(Method):
    """A logger's method, whose records name the traced line and function in place of the replay's."""

    place: Place
    function: str

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> None:
        if kwargs.keys() - {"extra"}:
            super().__call__(owner, *args, **kwargs)
            return
        level, message, *values = (_LOG_LEVELS[self.name], *args) if self.name in _LOG_LEVELS else args
        owner.handle(
            owner.makeRecord(owner.name, level, *self.place, message, tuple(values), None, self.function, **kwargs)
        )


def call(g: Graph, callee: Node, args: list[Node], kwargs: dict[str, Node]) -> Node:
    function, declarations = callee.value, g.declarations
    if callee.kind is Kind.METHOD:
        return call(g, g.heap.part(callee, "__func__"), [g.heap.part(callee, "__self__"), *args], kwargs)
    if callee is g.skipped or declarations.skip and is_declared(g, declarations.skip, callee, args):
        return g.skipped
    if callee.kind is Kind.UNKNOWN or declarations.host and is_declared(g, declarations.host, callee, args):
        return call_host(g, callee, args, kwargs)
    if type(function) is functools.partial:
        given, keywords = g.heap.members(g.heap.part(callee, "args")), g.heap.entries(g.heap.part(callee, "keywords"))
        return call(g, g.heap.part(callee, "func"), given + args, keywords | kwargs)
    if isinstance(function, Traceable):
        return _call_recorded(g, g.fix(callee), args, kwargs)
    if isinstance(function, Method):
        return _call_method(g, function, args, kwargs)
    if isinstance(function, Function):
        return functions.call(g, callee, args, kwargs)
    if programs.is_program(function):
        return programs.call(g, callee, "__call__", args, kwargs)
    if any(function is known for known in (*_REPORTS, *_CLOCKS)):
        return _report(g, g.fix(callee), args, kwargs, is_clock=function in _CLOCKS)
    if (result := builtin_calls.call(g, callee, args, kwargs)) is not None:
        return result
    if callee.kind is Kind.PINNED:
        return _call_pinned(g, callee, args, kwargs)
    if isinstance(function, types.FunctionType):
        return bytecode.call(g, callee, args, kwargs)
    if isinstance(function, _CACHE):
        return _call_cached(g, callee, args, kwargs)
    if (method := attributes.special(g, callee, "__call__")) is None:
        g.fail(TypeError(f"{type(function).__name__!r} object is not callable"))
    if isinstance(type(function).__call__, types.WrapperDescriptorType):
        refuse_call(g, function)
    return call(g, method, args, kwargs)


def _call_recorded(g: Graph, inner: Traceable, args: list[Node], kwargs: dict[str, Node]) -> Node:
    outer, own = g.declarations, inner.declarations
    g.declarations = dataclasses.replace(outer, host=outer.host + own.host, skip=outer.skip + own.skip)
    try:
        return call(g, g.constant(inner.function), args, kwargs)
    finally:
        g.declarations = outer


def refuse_call(g: Graph, function: Any) -> NoReturn:
    name = (
        function.name
        if isinstance(function, Method)
        else getattr(function, "__qualname__", None) or type(function).__qualname__
    )
    g.refuse(
        f"a recording cannot see what `{name}` does. Declare it, or a function that calls it, with `host` to have it "
        "called in every replay, or with `skip` to leave it out"
    )


def call_host(g: Graph, callee: Node, args: list[Node], kwargs: dict[str, Node]) -> Node:
    result = g.late(Role.HOST, *with_keywords(operator.call, [callee, *args], kwargs), touches=None)
    g.epoch += 1
    return result


def _report(g: Graph, function: Any, args: list[Node], kwargs: dict[str, Node], is_clock: bool = False) -> Node:
    """Adds output or the reading of a clock. A clock keeps its place among the calls, so that timers stay true."""
    file = {"file": kwargs["file"]} if "file" in kwargs else {}
    shown = [
        leaf
        for node in (*args[isinstance(function, Method) :], *kwargs.values())
        if node not in file.values()
        for leaf in leaves(snapshot(g, node))
    ]
    touches = None if is_clock else arrays.touched(shown)
    example = 1.0 if function in _CLOCKS[:4] else None
    return g.late(Role.REPORT, *with_keywords(function, args, kwargs), example=example, touches=touches)


def _call_method(g: Graph, method: Method, args: list[Node], kwargs: dict[str, Node]) -> Node:
    """Calls a method of something that is not traced."""
    owner, name = args[0], method.name
    if owner.kind is Kind.ITERATOR:
        return bytecode.resume(g, owner, name, args[1:])
    if programs.is_program(owner.value) and name in ("__call__", "run"):
        return programs.call(g, owner, name, args[1:], kwargs)
    if isinstance(owner.value, logging.Logger):
        if name in ("isEnabledFor", "getEffectiveLevel"):
            return g.early(*with_keywords(method, args, kwargs), is_read=True)
        if name not in (*_LOG_LEVELS, "log"):
            return refuse_call(g, getattr(owner.value, name))
        level = g.constant(_LOG_LEVELS[name]) if name in _LOG_LEVELS else args[1]
        if g.guard(logging.Logger.isEnabledFor, owner, g.constant(g.fix(level))):
            frame = next(one for one in reversed(g.frames) if not one.is_model)
            _report(g, _Logged(name, frame.place, frame.code.co_name), args, kwargs)
        return g.constant(None)
    if isinstance(owner.value, str) and name in ("format", "join"):
        items = [g.new_tuple(list(builtin_calls.drain(g, node))) for node in args[1:]] if name == "join" else args[1:]
        return describe(g, *with_keywords(method, [owner, *items], kwargs))
    if owner.kind is Kind.VALUE:
        return compute(g, *with_keywords(method, args, kwargs))
    if owner.kind is Kind.ARRAY or package_of(type(owner.value)) in (*LIBRARIES, "stencil_mlir"):
        return arrays.call_library(g, method, name, type(owner.value).__module__, args, kwargs)
    return refuse_call(g, getattr(owner.value, name))


def _call_pinned(g: Graph, callee: Node, args: list[Node], kwargs: dict[str, Node]) -> Node:
    function = callee.value
    if function is np.errstate:
        g.traps_floats |= any(g.fix(node) == "raise" for node in kwargs.values())
        return call_host(g, callee, args, kwargs)
    if isinstance(function, type):
        return _instantiate(g, function, args, kwargs)
    if isinstance(function, types.MethodDescriptorType | types.WrapperDescriptorType) and args:
        return _call_c_method(g, function, args, kwargs)
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, datetime.date) and name in ("now", "utcnow", "today"):
        return _report(g, function, args, kwargs, is_clock=True)
    if isinstance(owner, type) and name == "__new__" and args:
        return _allocate(g, g.fix(args[0]), owner, args[1:])
    if owner is not None and not isinstance(owner, type | types.ModuleType):
        return call(g, attributes.get(g, g.constant(owner), name), args, kwargs)
    if package_of(function) in LIBRARIES:
        module = getattr(function, "__module__", None) or ""
        return arrays.call_library(g, function, name, module, args, kwargs)
    is_constructor = isinstance(owner, type) and _makes_values(owner)
    if is_constructor or getattr(function, "__module__", None) in ("math", "cmath"):
        return compute(g, *with_keywords(function, [builtin_calls.settle(g, node) for node in args], kwargs))
    return refuse_call(g, function)


def _call_c_method(g: Graph, function: Any, args: list[Node], kwargs: dict[str, Node]) -> Node:
    base, name, owner = function.__objclass__, function.__name__, args[0]
    if owner.kind in (Kind.VALUE, Kind.ARRAY):
        return compute(g, *with_keywords(function, args, kwargs))
    if base in (object, types.SimpleNamespace) and name in ("__setattr__", "__delattr__"):
        attributes.put_ordinarily(g, owner, g.fix(args[1]), args[2] if args[2:] else g.constant(MISSING))
        return g.constant(None)
    if base is object and name == "__getattribute__":
        return attributes.get_ordinarily(g, owner, g.fix(args[1]))
    if base is object and name == "__init__":
        return g.constant(None)
    if base is object and name in ("__eq__", "__lt__", "__le__", "__gt__", "__ge__"):
        return g.constant(True if name == "__eq__" and owner is args[1] else NotImplemented)
    if base is object and name == "__ne__":
        return containers.call_method(g, tuple, name, args, kwargs) or owner
    if isinstance(owner.value, io.IOBase) and name in ("write", "flush"):
        return _report(g, Method(name), args, kwargs)
    if isinstance(owner.value, random.Random):
        return g.late(Role.ACTION, *with_keywords(function, args, kwargs), example=0.5 if name == "random" else None)
    return containers.call_method(g, base, name, args, kwargs) or refuse_call(g, function)


def _call_cached(g: Graph, callee: Node, args: list[Node], kwargs: dict[str, Node]) -> Node:
    """Calls a function with `functools.cache`. Its result on a miss must not depend on what the step has done so far."""
    values = [g.constant(key_of(g, node)) for node in (*args, *kwargs.values())]
    if g.has_effects():
        events, forwarded = len(g.timeline), g.heap.forwarded
        call(g, attributes.get(g, callee, "__wrapped__"), args, kwargs)
        if g.heap.forwarded > forwarded or not all(map(is_private, g.timeline[events:])):
            refuse_call(g, callee.value)
    function, *inputs = with_keywords(g.fix(callee), values[: len(args)], dict(zip(kwargs, values[len(args) :])))
    return g.early(function, *inputs, is_read=True)


def _makes_values(cls: Any) -> bool:
    return issubclass(cls, enum.Enum) or kind_of_instances(cls) is Kind.VALUE


def _instantiate(g: Graph, cls: type, args: list[Node], kwargs: dict[str, Node]) -> Node:
    if _makes_values(cls):
        return builtin_calls.convert(g, cls, args, kwargs)
    if package_of(cls) in LIBRARIES:
        return arrays.call_library(g, cls, cls.__name__, cls.__module__, args, kwargs)
    if type(cls).__call__ is not type.__call__ or hasattr(cls, "__del__"):
        refuse_call(g, cls)
    instance = call(g, attributes.get(g, g.constant(cls), "__new__"), [g.constant(cls), *args], kwargs)
    if instance.kind is Kind.OBJECT and isinstance(instance.value, cls):
        call(g, attributes.special(g, instance, "__init__") or instance, args, kwargs)
    return instance


def _named_tuple(cls: type, *items: Any) -> Any:
    return tuple.__new__(cls, items)


def _allocate(g: Graph, cls: Any, base: Any, args: list[Node]) -> Node:
    """Does what `base.__new__(cls, *args)` does."""
    if base is tuple:
        items = list(builtin_calls.drain(g, args[0])) if args else []
        return g.assemble(_named_tuple, [g.constant(cls), *items], dict(enumerate(items)))
    if base not in (object, dict):
        refuse_call(g, cls)
    try:
        return g.allocate(base.__new__, g.constant(cls))
    except TypeError as error:
        g.fail(error)


def _list_of(*items: Any) -> list[Any]:
    return list(items)


def _dict_of(keys: tuple[Any, ...], *values: Any) -> dict[Any, Any]:
    return dict(zip(keys, values))


def snapshot(g: Graph, node: Node) -> Node:
    """Returns a node whose value has the present contents of `node`, so that it can be given to code that is run."""
    if node.kind is Kind.TUPLE:
        members = g.heap.members(node)
        copies = [snapshot(g, member) for member in members]
        return node if copies == members else g.new_tuple(copies)
    if type(node.value) is list and node.function is not _list_of:
        items = [snapshot(g, item) for item in g.heap.items(node)]
        return g.assemble(_list_of, items, dict(enumerate(items)))
    if type(node.value) is dict and node.function is not _dict_of:
        entries = {key: snapshot(g, value) for key, value in g.heap.entries(node).items()}
        return g.assemble(_dict_of, [g.constant(tuple(entries)), *entries.values()], dict(enumerate(entries.values())))
    return node


def leaves(node: Node) -> Iterator[Node]:
    """Yields the values within a snapshot."""
    if node.parts is not None and (node.kind is Kind.TUPLE or node.function in (_list_of, _dict_of)):
        for part in node.parts.values():
            yield from leaves(part)
    else:
        yield node


def compute(g: Graph, function: Any, *args: Node) -> Node:
    """Applies a function that has no effects, and that only looks at numbers, text and arrays."""
    inputs = [snapshot(g, node) for node in args]
    found = [leaf for node in inputs for leaf in leaves(node)]
    if any(leaf.kind in (Kind.ARRAY, Kind.UNKNOWN) for leaf in found):
        return arrays.evaluate(g, Role.VALUE, function, inputs)
    if (other := next((leaf for leaf in found if leaf.kind not in (Kind.VALUE, Kind.PINNED)), None)) is not None:
        g.refuse(f"a recording cannot compute this from a {type(other.value).__name__}")
    if all(node.stage is not Stage.LATE for node in inputs):
        result = g.early(function, *inputs)
        if g.traps_floats and isinstance(result.value, np.inexact):
            g.late(Role.ACTION, function, *inputs)  # Early nodes run outside the function's `np.errstate`.
        g.fallible += [] if function is format or function == "".join else [result]
        return result
    return g.late(Role.VALUE, function, *inputs, example=example_of(function, [node.value for node in inputs]))


def describe(g: Graph, function: Any, *args: Node) -> Node:
    """Applies a function that turns anything into text."""
    found = [leaf for node in args for leaf in leaves(snapshot(g, node))]
    if all(leaf.kind in (Kind.VALUE, Kind.PINNED) for leaf in found):
        return compute(g, function, *args)
    return g.late(Role.VALUE, function, *args, example="", touches=arrays.touched(found))


def rebuild(g: Graph, node: Node, convert: Callable[[Node], Any]) -> Any:
    """Returns a copy of the containers and dataclasses in `node`, with `convert` applied to whatever else they hold."""
    cls = type(node.value)
    if node.kind is Kind.TUPLE:
        return tuple.__new__(cls, [rebuild(g, member, convert) for member in g.heap.members(node)])
    if cls is list:
        return [rebuild(g, item, convert) for item in g.heap.items(node)]
    if cls is dict:
        return {key: rebuild(g, value, convert) for key, value in g.heap.entries(node).items()}
    if node.kind is Kind.OBJECT and dataclasses.is_dataclass(cls) and cls.__hash__ is not object.__hash__:
        copy = object.__new__(cls)
        for field in dataclasses.fields(cls):
            object.__setattr__(copy, field.name, rebuild(g, attributes.get(g, node, field.name), convert))
        return copy
    return convert(node)


def key_of(g: Graph, node: Node) -> Any:
    """Returns the value of a dict's key, and guards it."""
    return g.fix(node) if kind_of(node.value) is Kind.VALUE else rebuild(g, node, g.fix)
