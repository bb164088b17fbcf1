"""Traces one call of a function, and keeps the part of its graph that matters."""

import dataclasses
import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Any

from .._errors import RecordError
from . import attributes, calls, memory, names, state
from .declarations import Declarations
from .graph import ANY, FunctionRaises, Graph, Node, Raised, Role, Stage
from .heap import Heap
from .kinds import Kind
from .programs import Call


@dataclasses.dataclass
class Trace:
    graph: Graph
    #: The nodes of a call's positional arguments and of its keyword arguments.
    roots: tuple[Node, Node]
    result: Node
    #: The node of each argument, by its name.
    arguments: dict[str, Node]
    paths: dict[Node, names.Path]

    def name(self, node: Node) -> str:
        return names.name_of(node, self.paths)

    def needed(self, timeline: list[Node | Call]) -> set[Node]:
        """Returns the nodes that the guards, the effects in `timeline` and the result need."""
        guards = (node for node in self.graph.early_nodes if node.expected is not ANY)
        found: set[Node] = set()
        waiting: dict[Node, list[Node]] = {}
        queue = [self.result, *guards, *self.graph.fallible]
        for event in timeline:
            if isinstance(event, Call):
                queue += [operand.node for operand in event.operands]
            elif event.role in (Role.WRITE, Role.CHECK) and (allocation := event.inputs[0].allocation):
                waiting.setdefault(allocation, []).append(event)
            elif event.role is not Role.VALUE:
                queue.append(event)
        while queue:
            if (node := queue.pop()) not in found:
                found.add(node)
                queue += [*node.inputs, *waiting.pop(node, ())]
        return found


def trace(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], declared: Declarations) -> Trace:
    while True:
        g = Graph(declared)
        g.heap = Heap(g)
        try:
            return _trace(g, function, (g.root(args), g.root(kwargs)))
        except attributes.CacheToFill as cache:
            owner, name, writes = cache.args
            with state.written(writes, state.traced_value, state.traced_value):
                getattr(owner, name)
        except Raised as raised:
            raise FunctionRaises(f"{raised.exception.value!r} at {g.last_raised}") from None
        except (FunctionRaises, RecordError, MemoryError):
            raise
        except Exception as error:
            try:
                g.refuse(f"a recording cannot follow this: {type(error).__name__}: {error}")
            except RecordError as refusal:
                raise refusal from error


def _trace(g: Graph, function: Callable[..., Any], roots: tuple[Node, Node]) -> Trace:
    args, kwargs, callee = g.heap.members(roots[0]), g.heap.entries(roots[1]), g.constant(function)
    result = calls.call(g, callee, args, kwargs)
    for frame in g.generators:
        if frame.has_cleanup_left:
            raise RecordError(f"{frame.place}: error: a recording cannot leave a generator inside `with` or `try`")
    if callee.kind is Kind.METHOD:
        g.heap.part(callee, "__self__").origins.append((None, "self"))
    nodes = [*g.objects.values(), *g.early_nodes]
    arguments = _name_arguments(function, args) | kwargs
    found = Trace(g, roots, result, arguments, names.find_paths(nodes, arguments))
    needed = found.needed(g.timeline)
    if escaping := next((node for node in needed if node.kind is Kind.ITERATOR), None):
        raise RecordError(f"{escaping.place}: error: a recording cannot keep this iterator, or pass it on; make a list")
    _guard_memory(g, needed)
    return found


def _name_arguments(function: Callable[..., Any], args: list[Node]) -> dict[str, Node]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        parameters = {}.values()  # type: ignore[assignment]
    known = [one.name for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    return {known[index] if index < len(known) else f"args[{index}]": node for index, node in enumerate(args)}


def _are_distinct(*objects: object) -> bool:
    return len(set(map(id, objects))) == len(objects)


def _guard_memory(g: Graph, needed: set[Node]) -> None:
    """Guards that different objects stay different, and that arrays keep their layouts and their overlaps."""
    g.guard(
        _are_distinct,
        *(node for node in g.objects.values() if node.allocation is None and (node in needed or node.is_fixed)),
    )
    used: Iterable[Node] = (
        node
        for event in g.timeline
        if isinstance(event, Call) or event in needed
        for node in (
            [one.node for one in event.operands if one.field] if isinstance(event, Call) else event.touches or ()
        )
    )
    arrays = [node for node in dict.fromkeys(used) if node.stage is not Stage.LATE and memory.span(node.value)]
    layouts = g.early(memory.layouts, *arrays, is_read=True)
    g.guard(operator.eq, layouts, g.constant(layouts.value))
