"""Divides a trace into parts, and lets the compiler merge the calls within each where that pays."""

import collections
import dataclasses
import fnmatch
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import _native
from .._program import Program
from . import memory, replay
from .declarations import Declarations
from .graph import UNKNOWN, Node, Place, Role, Stage
from .kinds import Kind
from .programs import Call, Operand
from .replay import Part
from .trace import Trace

#: The most merged programs that are kept, so that other recordings with the same calls need not compile them again.
_MOST_PROGRAMS = 256
_programs: collections.OrderedDict[Any, Program] = collections.OrderedDict()
_programs_lock = threading.Lock()


@dataclasses.dataclass
class Plan:
    parts: list[Part]
    #: The guards that fix integer arguments for merged calls, each with the call and the name of its argument.
    guards: dict[Node, tuple[Place, str]] = dataclasses.field(default_factory=dict)
    remarks: list[str] = dataclasses.field(default_factory=list)


class _Value(NamedTuple):
    value: Any
    kind: str
    name: str
    is_fixed: bool
    is_scratch: bool


def plan(trace: Trace, declared: Declarations) -> Plan:
    needed = trace.needed(trace.graph.timeline)
    parts = replay.divide([event for event in trace.graph.timeline if isinstance(event, Call) or event in needed])
    calls = [call for part in parts for call in part.calls if _can_merge(call)]
    if not calls:
        return Plan(parts)
    settings = collections.Counter(call.program.settings for call in calls).most_common(1)[0][0]
    step = _Step(trace, declared)
    for part in parts:
        for call in part.calls:
            step.add_call(call, _can_merge(call) and call.program.settings == settings)
        step.add_host(array for effect in part.effects for array in _touched(trace, effect))
    # What the step returns, or moves to another place, is no longer what the user has called scratch.
    writes = (one for part in parts for one in part.effects if one.role is Role.WRITE)
    stored = (value for one in writes for value in one.inputs[1:])
    reordered = (one for one, methods in trace.graph.heap.changed_sequences.items() if methods - {"__setitem__"})
    step.add_host(trace.graph.heap.arrays_within((trace.result, *stored, *reordered)))
    like = next(call.program for call in calls if call.program.settings == settings)
    merged, views, remarks = _native.plan(like, step.events, step.values)

    operands = step.operands + [dataclasses.replace(step.operands[value], field=field) for value, field in views]
    replacements: dict[Call, list[Call]] = {}
    for start, stop, source, numbers in merged:
        calls = [step.calls[event] for event in range(start, stop)]
        call = Call(
            _shared(Program(source, settings)),
            [operands[number] for number in numbers],
            calls[0].place,
            merged=tuple(calls),
        )
        replacements |= {one: [] for one in calls} | {calls[0]: [call]}
    for part in parts:
        part.calls = [new for call in part.calls for new in replacements.get(call, [call])]
    return Plan(parts, step.guard() if merged else {}, remarks + step.unused_scratch())


def _can_merge(call: Call) -> bool:
    """Checked mode and captures see each call by itself, and so does the rule for -1 in a table without skips."""
    if call.program.is_observed or call.program.settings.target == "interpreter":
        return False
    return not any(
        one.field
        and one.node.stage is Stage.LATE
        or one.kind == "table"
        and memory.table_of(one.node.value).is_ambiguous
        for one in call.operands
    )


def _touched(trace: Trace, effect: Node) -> Iterable[Node]:
    """Returns the arrays that Python could reach from what it is given here."""
    if effect.touches is not None:
        return effect.touches
    found, queue = dict.fromkeys(effect.inputs), list(effect.inputs)
    for node in queue:  # A late value may hold on to anything that it was computed from.
        inputs = [one for one in node.inputs if one not in found] if node.stage is Stage.LATE else []
        found |= dict.fromkeys(inputs)
        queue += inputs
    return trace.graph.heap.arrays_within(tuple(found))


def _shared(program: Program) -> Program:
    key = program.mlir(True), program.settings
    with _programs_lock:
        _programs[key] = known = _programs.pop(key, program)
        if len(_programs) > _MOST_PROGRAMS:
            _programs.popitem(last=False)
    return known


class _Step:
    """A trace's events and values, as the planner takes them."""

    def __init__(self, trace: Trace, declared: Declarations) -> None:
        self._trace, self._declared = trace, declared
        self.events: list[tuple[Program | None, list[int]]] = []
        self.values: list[_Value] = []
        self.operands: list[Operand] = []
        #: The call that each event is, by the event's number.
        self.calls: dict[int, Call] = {}
        self._numbers: dict[Any, int] = {}
        self._fixed: dict[Node, tuple[Place, str]] = {}
        self._patterns = [one for one in declared.scratch if isinstance(one, str)]
        self._arrays = [one for one in declared.scratch if not isinstance(one, str)]
        self._placements = [memory.describe(array).placement() for array in self._arrays]
        #: The arrays that are scratch because they are among `_arrays`, and the patterns that have matched.
        self._named: set[Node] = set()
        self._matched: set[str] = set()

    def add_call(self, call: Call, is_mergeable: bool) -> None:
        if not is_mergeable:
            self.add_host(one.node for one in call.operands if one.field)
            return
        self.calls[len(self.events)] = call
        names = call.program.parameters()
        self.events.append(
            (call.program, [self._number(one, (call.place, name)) for one, name in zip(call.operands, names)])
        )

    def add_host(self, arrays: Iterable[Node]) -> None:
        known = (node for node in dict.fromkeys(arrays) if node.stage is not Stage.LATE and memory.span(node.value))
        self.events.append(
            (None, [self._number(Operand(node, "input", memory.describe(node.value))) for node in known])
        )

    def _number(self, operand: Operand, argument: tuple[Place, str] | None = None) -> int:
        node, kind = operand.node, operand.kind
        if (key := operand.key) not in self._numbers:
            is_whole_number = operand.field is None and kind != "table" and not kind.startswith("float")
            is_fixed = is_whole_number and (
                node.is_fixed or node.stage is not Stage.LATE and argument not in self._declared.varying
            )
            if is_fixed and argument and not node.is_fixed:
                self._fixed[node] = argument
            value = operand.field or (
                memory.table_of(node.value) if kind == "table" else 1.0 if node.value is UNKNOWN else node.value
            )
            self._numbers[key] = len(self.values)
            self.values.append(
                _Value(value, kind, self._trace.name(node), is_fixed, bool(operand.field) and self._is_scratch(node))
            )
            self.operands.append(operand)
        return self._numbers[key]

    def _is_scratch(self, array: Node) -> bool:
        """Returns whether an array is scratch, or is a view that the step makes of one."""
        if self._arrays and _is_among(self._placements, array.value):
            self._named.add(array)
            return True
        # A name may also be that of an object, such as a dataclass, and then stands for all fields in it.
        path = self._trace.paths.get(array)
        matching = {
            one for one in self._patterns if path and fnmatch.fnmatchcase(f".{path.text}.", f"*.{_literal(one)}[.[]*")
        }
        self._matched |= matching
        return bool(matching) or any(self._is_scratch(base) for base in array.inputs[:1] if base.kind is Kind.ARRAY)

    def guard(self) -> dict[Node, tuple[Place, str]]:
        """Guards what the plan has assumed, and returns the guards of integer arguments."""
        g, guards = self._trace.graph, {}
        for array in self._named:
            g.guard(_is_among, g.constant(tuple(self._placements)), array)
        for node, argument in self._fixed.items():
            g.fix(node)
            guards[g.early_nodes[-1]] = argument
        return guards

    def unused_scratch(self) -> list[str]:
        return [
            f"no field of these calls matches the scratch name `{one}`"
            for one in self._patterns
            if one not in self._matched
        ]


def _literal(pattern: str) -> str:
    """Makes the brackets of a name such as `buffers[0]` stand for themselves."""
    return pattern.replace("[", "[[]")


def _is_among(placements: Any, array: Any) -> bool:
    return memory.describe(array).placement() in placements
