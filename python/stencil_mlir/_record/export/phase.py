"""One trace as a library holds it: guards, calls of programs, calls of the host, and results."""

import json
from typing import Any, NoReturn

from ..._errors import RecordError
from ..._program import Program
from .. import reductions, replay
from ..graph import Node, Role
from ..kinds import Kind
from ..programs import Call, Operand
from ..trace import Trace
from . import hosts
from .numbers import Numbers, dtype_of
from .views import Views


class Phase:
    """Its variables are named by their paths. `variables.py` finds those that are the same in several phases."""

    def __init__(self, trace: Trace, before: int, after: int, widened: dict[Node, str] | None = None) -> None:
        """`before` and `after` number the forms of Python's objects in which the phase starts and ends.

        `widened` has the type of each number that was traced as an integer, but may be a float in the library.
        """
        self.trace, self.before, self.after, self.widened = trace, before, after, widened or {}
        self.variables: dict[str, Node] = {}
        #: For each variable that is an array, the dimensions as which programs take its axes.
        self.dims: dict[str, dict[int, str]] = {}
        #: The locations of what is neither a number nor an array, but decides a number or a guard.
        self.settings: list[Node] = []
        #: The programs, each with the axes along which its reads must be guarded.
        self.programs: dict[Program, set[tuple[str, int]]] = {}
        self._reductions: dict[Node, int] = {}
        self._paths: dict[Node, str] = {}
        self.numbers, self.views = Numbers(self), Views(self)
        for node in trace.graph.early_nodes:
            self.numbers.guard(node)

        timeline = [event for event in trace.graph.timeline if isinstance(event, Call) or self._is_kept(event)]
        self.parts = [
            {
                "calls": list(map(self._call, part.calls)),
                "hosts": [hosts.describe(self, node) for node in part.effects if node.role is Role.HOST],
            }
            for part in replay.divide(timeline)
        ]
        self.results: dict[str, int] = {}
        for name, node in self._results(trace.result, ""):
            while name in self.results:
                name += "_"
            self.results[name] = self.numbers.of(node)
        self.condition = json.dumps([before, [self._expression(index) for index in self.numbers.guards]])
        self.last_guard = next(reversed(self.numbers.guards.values()), f"{trace.graph.place}: ").split(": ", 1)
        self._events = [event for part in self.parts for event in (*part["calls"], *part["hosts"])]
        self.summary = json.dumps([self._events, self.numbers.operations, self.results, after], default=id)

    def refuse(self, node: Node, problem: str) -> NoReturn:
        raise RecordError(f"{node.place}: error: {problem}")

    def first_difference(self, other: "Phase") -> str:
        differing = (own["place"] for own, theirs in zip(self._events, [*other._events, None]) if own != theirs)
        return next(differing, str(self.trace.graph.place))

    def variable(self, node: Node) -> str:
        if node not in self._paths:
            path = self.trace.name(node) if node in self.trace.paths else f"{self.trace.name(node)}.derived"
            while self.variables.setdefault(path, node) is not node:  # Two modules may have globals of one name.
                path += "_"
            self._paths[node] = path
        return self._paths[node]

    def reduction(self, buffer: Node) -> int:
        return self._reductions.setdefault(buffer, len(self._reductions))

    def _expression(self, index: int) -> Any:
        operation = self.numbers.operations[index]
        return [operation["operation"], *map(self._expression, operation["inputs"])]

    def _is_kept(self, node: Node) -> bool:
        if node.role is Role.ACTION:
            self.refuse(node, "a library cannot do this, as it has no Python and no NumPy; write it as a program")
        return node.role is Role.HOST or node.role is Role.VALUE and dtype_of(node.value) is not None

    def _call(self, call: Call) -> dict[str, Any]:
        self.programs.setdefault(call.program, set()).update(call.short_axes)
        for operand in call.operands if call.has_fixed_sizes else ():
            self.numbers.pin_extents(operand.node) if operand.field else None
        return {"program": call.program, "operands": list(map(self._operand, call.operands)), "place": str(call.place)}

    def _operand(self, operand: Operand) -> dict[str, Any]:
        node = operand.node
        if operand.kind == "table":
            return {"table": self.variable(node)}
        if operand.field is None:
            return {"number": self.numbers.of(node)}
        if node.inputs and isinstance(node.inputs[0].value, reductions.ResultBuffer):
            return {"reduction": self.reduction(node)}
        return {"field": self.views.of(node, operand.field, operand.domain)}

    def _results(self, node: Node, name: str) -> list[tuple[str, Node]]:
        """Returns the numbers that the function returns. A library has no use for fields or objects among them."""
        heap = self.trace.graph.heap
        members: dict[Any, Node]
        if node.kind is Kind.TUPLE and hasattr(node.value, "_fields"):
            members = dict(zip(node.value._fields, heap.members(node)))
        elif node.kind is Kind.TUPLE or type(node.value) is list and node.allocation:
            items = heap.members(node) if node.kind is Kind.TUPLE else heap.items(node)
            members, name = dict(enumerate(items, 1)), name or "result"
        elif type(node.value) is dict and node.allocation:
            members = heap.entries(node)
        elif node.kind is Kind.OBJECT and node.allocation and (attributes := heap.attributes(node)):
            members = heap.entries(attributes)
        elif node.kind is Kind.UNKNOWN:
            self.refuse(node, "a library cannot return this value, as it has no Python and no NumPy")
        else:
            return [(name or "result", node)] if dtype_of(node.value) else []
        return [
            one for key, item in members.items() for one in self._results(item, f"{name}_{key}" if name else str(key))
        ]
