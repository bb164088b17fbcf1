"""Reads and changes Python's real objects outside a replay, and puts them back as they were."""

import collections
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import heap
from .graph import MISSING, Node, Role, Stage


def evaluator(roots: tuple[Node, Node], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[Node], Any]:
    """Returns a function that gives an early node's value for these arguments, or `MISSING` if it has none."""
    values: dict[Node, Any] = dict(zip(roots, (args, kwargs)))

    def evaluate(node: Node) -> Any:
        if node not in values:
            try:
                is_early = node.stage is Stage.EARLY
                values[node] = node.function(*map(evaluate, node.inputs)) if is_early else node.value
            except Exception:
                values[node] = MISSING
        return values[node]

    return evaluate


def writes_in(timeline: Sequence[object]) -> list[Node]:
    return [event for event in timeline if isinstance(event, Node) and event.role is Role.WRITE]


def traced_value(node: Node) -> Any:
    return node.value


@contextlib.contextmanager
def written(
    timeline: Sequence[object], locate: Callable[[Node], Any], value_of: Callable[[Node], Any]
) -> Iterator[None]:
    """Makes a trace's changes to Python's objects for the time of a `with` block.

    `locate` gives the objects and keys, and `value_of` what is stored under them.
    """
    changes = [
        (node.function, [*map(locate, node.inputs[:2]), *map(value_of, node.inputs[2:])])
        for node in writes_in(timeline)
    ]
    with changed(changes):
        yield


@contextlib.contextmanager
def changed(changes: Sequence[tuple[Any, list[Any]]]) -> Iterator[None]:
    """Calls functions that each change the object that is their first argument, and undoes that after the block."""
    with contextlib.ExitStack() as undo:
        for function, (owner, *rest) in changes:
            if owner is not MISSING:
                undo.callback(_restorer(function, owner, rest))
                function(owner, *rest)
        yield


def _restorer(function: Any, owner: Any, args: list[Any]) -> Callable[[], Any]:
    store = heap.store_with(function)
    if store is None:
        base, items = heap.sequence_type(owner), list(owner)
        return lambda: (base.clear(owner), base.extend(owner, items))
    if function is store.delete and isinstance(owner, dict):  # A deleted key would come back in another place.
        base = collections.OrderedDict if isinstance(owner, collections.OrderedDict) else dict
        entries = list(base.items(owner))
        return lambda: (base.clear(owner), [store.write(owner, key, value) for key, value in entries])
    old = store.read(owner, args[0], MISSING)
    return lambda: store.delete(owner, args[0]) if old is MISSING else store.write(owner, args[0], old)
