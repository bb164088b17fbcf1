"""Looks ahead for the next call at which a step that counts, or adds up the time, takes a new branch."""

from typing import Any

from .. import heap
from ..graph import ANY, Node, Stage
from ..kinds import is_number
from ..trace import Trace

#: How many calls are looked at. Each costs only the arithmetic between the counters and their guards.
_HORIZON = 10_000

#: The `id` of an object, the function that reads from it, and the key.
type _Location = tuple[int, Any, Any]


class Way:
    """What one trace does with the numbers that it reads from the model and writes there."""

    def __init__(self, traced: Trace, is_last: bool) -> None:
        """With `is_last`, the call changes more than numbers, so the calls after it cannot be foreseen."""
        self.is_last, self.nodes = is_last, traced.graph.early_nodes
        self.reads: dict[Node, _Location] = {
            node: (id(node.inputs[0].value), node.function, node.inputs[1].value)
            for node in self.nodes
            if node.function in heap.READERS and is_number(node.value)
        }
        last = {
            (id(owner.value), store.read, key): (owner.value, store, value)
            for owner, store, key, value in traced.graph.heap.writes
            if not owner.allocation
        }
        self.writes = {
            place: one for place, one in last.items() if is_number(one[2].value) and one[2].stage is not Stage.LATE
        }

    def depending_on(self, counters: set[_Location]) -> dict[Node, None]:
        found = {node: None for node, place in self.reads.items() if place in counters}
        for node in self.nodes:
            if node.function is not type and any(one in found for one in node.inputs):
                found[node] = None
        return found


class _Arithmetic:
    """The part of a way that leads from the counters to its guards, and to the next values of those in `needed`."""

    def __init__(self, way: Way, dependent: dict[Node, None], needed: set[_Location]) -> None:
        self.is_last = way.is_last
        self._updates = {place: new for place, (_, _, new) in way.writes.items() if place in needed}
        used = {node for node in dependent if node.expected is not ANY}.union(self._updates.values())
        for node in reversed(dependent):
            used.update(node.inputs if node in used else ())
        self.reads = {node: way.reads[node] for node in dependent if node in used and node in way.reads}
        self._steps = [node for node in dependent if node in used and node not in way.reads]

    def advance(self, counters: dict[_Location, Any]) -> dict[_Location, Any] | None:
        """Returns the counters after a call, or `None` if it would not go this way."""
        values = {node: counters[place] for node, place in self.reads.items()}
        try:
            for node in self._steps:
                values[node] = node.function(*[values.get(one, one.value) for one in node.inputs])
                if node.expected is not ANY and values[node] is not node.expected:
                    return None
        except Exception:  # A trace will find out what the function does about it.
            return None
        return counters | {place: values.get(new, new.value) for place, new in self._updates.items()}


def next_turn(ways: list[Way]) -> list[tuple[Any, list[Any]]] | None:
    """Returns the writes that take the counters from their present values to the first call that goes none of `ways`."""
    owners = {place: (owner, store) for way in ways for place, (owner, store, _) in way.writes.items()}
    dependent = [way.depending_on(set(owners)) for way in ways]
    needed: set[_Location] = set()
    while True:
        parts = [_Arithmetic(way, own, needed) for way, own in zip(ways, dependent)]
        if (read := {place for part in parts for place in part.reads.values()}) <= needed:
            break
        needed |= read
    counters = {place: place[1](owners[place][0], place[2], None) for place in needed}
    seen: set[tuple[Any, ...]] = set()
    while len(seen) < _HORIZON and (values := tuple(counters.values())) not in seen:
        seen.add(values)
        for part in parts:
            if (after := part.advance(counters)) is not None:
                break
        else:
            return [(owners[place][1].write, [owners[place][0], place[2], value]) for place, value in counters.items()]
        if part.is_last:
            break
        counters = after
    return None
