"""Looks ahead for the calls at which a step that counts, or adds up the time, takes another branch."""

from typing import Any

from .. import heap
from ..graph import ANY, MISSING, Node, Stage
from ..kinds import is_number
from ..trace import Trace

#: How many calls are looked at. Each costs only the arithmetic between a counter and its guards.
_HORIZON = 20_000


def turning_points(traced: Trace) -> list[list[tuple[Any, list[Any]]]]:
    """Returns the writes that set the counters as they are before each later call whose guards go a new way."""
    g = traced.graph
    reads = {
        (id(node.inputs[0].value), node.function, node.inputs[1].value): node
        for node in g.early_nodes
        if node.function in heap.READERS and is_number(node.value) and not isinstance(node.value, bool)
    }
    last = {(id(owner.value), store.read, key): (store, value) for owner, store, key, value in g.heap.writes}
    counters = {
        reads[location]: (store, value)
        for location, (store, value) in last.items()
        if location in reads and value.stage is not Stage.LATE and is_number(value.value)
    }
    dependent = dict.fromkeys(counters)
    for node in g.early_nodes:
        if any(one in dependent for one in node.inputs):
            dependent[node] = None
    guards = [node for node in dependent if node.expected is not ANY and node.function is not type]
    needed, queue = set(), list(guards)
    while queue:
        if (node := queue.pop()) in dependent and node not in needed:
            needed.add(node)
            queue += [counters[node][1]] if node in counters else node.inputs
    steps = [node for node in dependent if node in needed and node not in counters]
    values: dict[Node, Any] = {}
    outcomes, found = {tuple(id(node.value) for node in guards)}, []
    for _ in range(_HORIZON if guards else 0):
        values = {read: values.get(new, new.value) for read, (_, new) in counters.items() if read in needed}
        changes = [
            (counters[read][0].write, [read.inputs[0].value, read.inputs[1].value, values[read]]) for read in values
        ]
        try:
            for node in steps:
                values[node] = node.function(*[values.get(one, one.value) for one in node.inputs])
        except Exception:  # The model itself would fail here, so no later call matters.
            break
        if (outcome := tuple(id(values.get(node, MISSING)) for node in guards)) not in outcomes:
            outcomes.add(outcome)
            found.append(changes)
    return found
