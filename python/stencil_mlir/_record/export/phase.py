"""One trace as a library holds it: guards, calls of programs, calls of the host, and results."""

import json
from typing import Any, NoReturn

from ..._errors import RecordError
from ..._program import Program
from .. import calls, memory, programs, reductions, replay
from ..graph import Method, Node, Role
from ..kinds import Kind, is_number
from ..programs import Call, Operand
from ..trace import Trace
from .numbers import Numbers, dtype_of
from .views import Views


class Phase:
    """Its variables are named by their paths. `variables.py` finds those that are the same in several phases."""

    def __init__(self, trace: Trace, before: int, after: int) -> None:
        """`before` and `after` number the forms of Python's objects in which the phase starts and ends."""
        self.trace, self.before, self.after = trace, before, after
        self.variables: dict[str, Node] = {}
        #: The dimensions with which programs take each variable that is an array.
        self.dims: dict[str, list[str]] = {}
        #: The locations of what is neither a number nor an array, but decides a number or a guard.
        self.settings: list[Node] = []
        #: The programs, each with the axes along which its reads must be guarded.
        self.programs: dict[Program, set[tuple[str, int]]] = {}
        self._reductions: dict[Node, int] = {}
        self._paths: dict[Node, str] = {}
        self.numbers, self.views = Numbers(self), Views(self)
        for node in trace.graph.early_nodes:
            self.numbers.guard(node)
        self.condition = json.dumps([before, [self._expression(index) for index in self.numbers.guards]])
        self.last_guard = next(reversed(self.numbers.guards.values()), str(trace.graph.place)).rpartition(": ")[0]

        timeline = [event for event in trace.graph.timeline if isinstance(event, Call) or self._is_kept(event)]
        self.parts = [
            {
                "calls": list(map(self._call, part.calls)),
                "hosts": [self._host(node) for node in part.effects if node.role is Role.HOST],
            }
            for part in replay.divide(timeline)
        ]
        self.results = {name: self.numbers.of(node) for name, node in self._results(trace.result, "result").items()}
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
        return {"field": self.views.of(node, operand.field)}

    def _host(self, node: Node) -> dict[str, Any]:
        callee, *args = node.inputs
        if args and programs.is_program(args[0].value):
            self.refuse(node, "a library can hold only programs for our own backends, on one rank")
        name = callee.value.name if isinstance(callee.value, Method) else getattr(callee.value, "__name__", "__call__")
        if callee.kind is Kind.UNKNOWN and callee.function is getattr:
            name = callee.inputs[1].value
        if name == "__call__":
            name = self.trace.name(args[0] if hasattr(callee.value, "__code__") else callee).rpartition(".")[2]
        g = self.trace.graph
        given = [leaf for arg in args for leaf in calls.leaves(calls.snapshot(g, arg))]
        fields = [self.views.of(leaf, memory.describe(leaf.value)) for leaf in given if leaf.kind is Kind.ARRAY]
        numbers = [self.numbers.of(leaf) for leaf in given if is_number(leaf.value)]
        return {"name": name.strip("_"), "fields": fields, "numbers": numbers, "place": str(node.place)}

    def _results(self, node: Node, name: str) -> dict[str, Node]:
        """Returns the numbers that the function returns. A library has no use for fields or objects among them."""
        heap = self.trace.graph.heap
        if node.kind is Kind.TUPLE:
            names = getattr(node.value, "_fields", None) or [f"{name}_{index + 1}" for index in range(len(node.value))]
            members = dict(zip(names, heap.members(node)))
        elif type(node.value) is dict and node.allocation:
            members = {str(key): value for key, value in heap.entries(node).items()}
        elif node.kind is Kind.UNKNOWN:
            self.refuse(node, "a library cannot return this value, as it has no Python and no NumPy")
        else:
            return {name: node} if dtype_of(node.value) else {}
        return {inner: one for key, member in members.items() for inner, one in self._results(member, key).items()}
