"""A finished recording: the guards that admit a call, and the calls and effects that replay it.

It holds no node, and so none of the arrays of the call that was traced.
"""

import dataclasses
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .. import _native
from . import memory
from .graph import ANY, Node, Place, Role, Stage
from .kinds import is_gt4py_field, is_number
from .programs import Call, Operand
from .trace import Trace

#: A function, and one that picks its inputs from the values so far.
type _Step = tuple[Callable[..., Any], Callable[[list[Any]], Sequence[Any]]]


class Misfit(NamedTuple):
    """The guard that a call has failed."""

    place: Place
    #: The name of the value that has changed.
    name: str
    #: The integer argument that the guard is for, if any.
    argument: tuple[Place, str] | None


@dataclasses.dataclass
class Part:
    """Calls that run with no Python between them, and then the Python that must follow them."""

    calls: list[Call] = dataclasses.field(default_factory=list)
    effects: list[Node] = dataclasses.field(default_factory=list)

    @property
    def events(self) -> list[Node | Call]:
        return [*self.calls, *self.effects]


def divide(timeline: list[Node | Call]) -> list[Part]:
    """Puts Python off for as long as possible: until a call needs its result, or shares memory with its arrays."""
    parts, spans, is_closed = [Part()], list[Any](), False
    pending: set[Node] = set()
    for event in timeline:
        if isinstance(event, Node):
            parts[-1].effects.append(event)
            pending.add(event)
            is_closed |= event.touches is None
            spans += [memory.span(array.value) for array in event.touches or ()]
            continue
        fields = [one.node for one in event.operands if one.field is not None]
        is_closed |= any(operand.node in pending for operand in event.operands)
        if spans and not is_closed:
            tables = [one.node for one in event.operands if one.kind == "table" and is_gt4py_field(one.node.value)]
            own = [None if node.stage is Stage.LATE else memory.span(node.value) for node in fields + tables]
            is_closed = any(memory.overlap(a, b) for a in own for b in spans)
        if is_closed or parts[-1].calls and _machine(parts[-1].calls[0]) != _machine(event):
            parts, spans, is_closed, pending = [*parts, Part()], [], False, set()
        parts[-1].calls.append(event)
    return parts


def _machine(call: Call) -> tuple[Any, ...]:
    settings = call.program.settings
    return settings.target, settings.threads, settings.device, call.program.is_observed


class _Calls:
    def __init__(self, calls: list[Call], index: Callable[[Node], int]) -> None:
        operands: dict[Any, tuple[int, Operand]] = {}
        numbers = [[operands.setdefault(one.key, (len(operands), one))[0] for one in call.operands] for call in calls]
        listed = [operand for _, operand in operands.values()]
        windows = [one.field and _native.Window(memory.describe(one.node.value), one.field) for one in listed]
        self._native = _native.Calls(
            [(call.program, own, str(call.place)) for call, own in zip(calls, numbers)], windows
        )
        self._program, self._count = calls[0].program, len(calls)
        self._arrays = list(dict.fromkeys(index(one.node) for one in listed if one.field))
        self._operands = [index(one.node) for one in listed]
        self._tables = [
            number for number, one in enumerate(listed) if one.kind == "table" and hasattr(one.node.value, "_native")
        ]

    def _values(self, values: list[Any], stream: int) -> list[Any]:
        fields = {index: memory.describe(values[index], stream) for index in self._arrays}
        found: list[Any] = [fields[index] if index in fields else values[index] for index in self._operands]
        for number in self._tables:
            found[number] = found[number]._native
        return found

    def run(self, values: list[Any]) -> int:
        stream = self._program.stream()
        return self._native.run(self._values(values, stream), stream)

    def explain(self, values: list[Any]) -> list[str]:
        if any(is_number(values[index]) for index in self._arrays):
            return [""] * self._count  # A field of these calls does not exist until the step is running.
        return self._native.explain(self._values(values, 0))


def _picker(indices: list[int]) -> Callable[[list[Any]], Sequence[Any]]:
    if len(indices) > 1:
        return operator.itemgetter(*indices)
    return operator.itemgetter(slice(indices[0], indices[0] + 1) if indices else slice(0))


def _with_blocks(effects: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Yields the host calls that begin and end each `with` block, the inner ones first."""
    entered = []
    for node in (node for node in effects if node.role is Role.HOST):
        callee = node.inputs[0]
        name = callee.inputs[1].value if callee.function is getattr else getattr(callee.value, "__name__", None)
        if name == "__enter__":
            entered.append(node)
        elif name == "__exit__" and entered:
            yield entered.pop(), node


class Recording:
    def __init__(self, trace: Trace, parts: list[Part], arguments: dict[Node, tuple[Place, str]]) -> None:
        """`arguments` has the guards that fix integer arguments, each with the call and the name of its argument."""
        needed = trace.needed([event for part in parts for event in part.events])
        constants = [node for node in needed if node.stage is Stage.CONSTANT]
        early = [node for node in trace.graph.early_nodes if node in needed]
        late = [node for part in parts for node in part.effects]
        indices = {node: index for index, node in enumerate([*constants, *trace.roots, *early, *late])}

        def step(node: Node) -> _Step:
            return node.function, _picker([indices[one] for one in node.inputs])

        self._constants = [node.value for node in constants]
        self._early = [(*step(node), node.expected) for node in early]
        self._misfits = [Misfit(node.place, trace.name(node), arguments.get(node)) for node in early]
        self._parts = [
            (
                _Calls(part.calls, indices.__getitem__) if part.calls else None,
                [(*step(node), node.place) for node in part.effects],
            )
            for part in parts
        ]
        self._blocks = [
            (indices[enter], indices[leave], _picker([indices[one] for one in leave.inputs[:-3]]))
            for enter, leave in _with_blocks(late)
        ]
        self._result = indices[trace.result]
        self._examples = [node.value if is_number(node.value) else 1.0 for node in late]

    def admit(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any] | Misfit:
        """Returns the values of the early nodes, or the first guard that fails. Nothing is changed."""
        values = [*self._constants, args, kwargs]
        try:
            for function, pick, expected in self._early:
                value = function(*pick(values))
                if value is not expected and expected is not ANY:
                    break
                values.append(value)
            else:
                return values
        except Exception:  # noqa: S110, as a new trace will find out what the function does about it.
            pass
        return self._misfits[len(values) - len(self._constants) - 2]

    def replay(self, values: list[Any]) -> tuple[Any, int]:
        """Returns the function's result, and the number of CUDA graphs that were queued."""
        try:
            return self._run(values)
        except BaseException as error:
            # A context that stayed open, such as NumPy's `errstate`, would outlast the call.
            for enter, leave, pick in self._blocks:
                if enter < len(values) <= leave and values[enter] is not error:
                    method, *owner = pick(values)
                    method(*owner, type(error), error, error.__traceback__)
            raise

    def _run(self, values: list[Any]) -> tuple[Any, int]:
        graphs = 0
        for calls, effects in self._parts:
            graphs += calls.run(values) if calls else 0
            for function, pick, place in effects:
                try:
                    values.append(function(*pick(values)))
                except Exception as error:
                    values.append(error)  # The count of the values says which nodes have been tried.
                    error.add_note(f"{place}: note: at this line of the recorded step")
                    raise
        return values[self._result], graphs

    def explain(self, values: list[Any]) -> list[str]:
        """Returns the compiler's choices for each call. Where Python would give a value, an example stands in."""
        return [text for calls, _ in self._parts if calls for text in calls.explain(values + self._examples)]
