"""Finds a library's variables, and what each phase leaves in them.

A variable is a place in the model's objects, such as `state.current.vn`, as they are before the first call. A phase
that swaps two objects moves arrays between variables, and one that sets a number gives a variable a new value. Both
are found by making the phase's changes to the real objects, and looking at each place again.
"""

import collections
import dataclasses
import itertools
import re
from collections.abc import Callable
from typing import Any

from ..._errors import RecordError
from .. import heap, memory, state
from ..graph import MISSING, Node, Stage, pack
from ..kinds import Kind, is_gt4py_field, kind_of
from .numbers import dtype_of, is_location, widest
from .phase import Phase
from .views import buffer_of

#: The most letters in a name, which leaves room for a number within what Fortran modules allow.
_LONGEST_NAME = 46


@dataclasses.dataclass(frozen=True)
class _Assigned:
    """Stands in the model's objects for a number that a phase has computed."""

    node: Node


@dataclasses.dataclass(eq=False)
class Variable:
    path: str
    #: The node that leads to the variable, in the trace of `phase`.
    node: Node
    phase: Phase
    #: The value before the first call, or `MISSING`.
    value: Any
    is_argument: bool
    #: The type of a number, or `None` for a field or a table.
    dtype: str | None
    dims: dict[int, str] = dataclasses.field(default_factory=dict)
    is_updated: bool = False
    name: str = ""


class Variables:
    def __init__(self, phases: list[Phase], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._arguments = args, kwargs
        self._at_first = {phase: state.evaluator(phase.trace.roots, args, kwargs) for phase in phases}
        self._by_identity: dict[Any, Variable] = {}
        self._sources: dict[tuple[Phase, Variable], Variable | int] = {}
        #: For each phase, the variables that it changes. Each gets another variable's value, or an operation's.
        self.updates: dict[Phase, dict[Variable, Variable | int]] = {phase: {} for phase in phases}
        for phase in phases:
            self._check_settings(phase, phases)
            self._add_results_in_arguments(phase)
        # Following a change may bring in further variables, whose own changes must be followed too.
        followed: set[tuple[Phase, str]] = set()
        while routes := [(own, path) for own in phases for path in own.variables if (own, path) not in followed]:
            followed.update(routes)
            found = [(self.at(own, path), own, own.variables[path]) for own, path in routes]
            for phase in phases:
                self._follow(phase, found)
        for phase in phases:  # The new values may have brought in further settings.
            self._check_settings(phase, phases)
        order = {name: index for index, name in enumerate(phases[0].trace.arguments)}
        self.all = sorted(
            self._by_identity.values(),
            key=lambda one: (
                order.get(re.split(r"[.\[]", one.path)[0], 0) if one.is_argument else len(order),
                one.path,
            ),
        )
        for phase in phases:
            self._check_uses(phase)
        _check_apart(self.all)
        _give_names(self.all)

    def at(self, phase: Phase, path: str) -> Variable:
        node = phase.variables[path]
        evaluate, found = self._at_first[phase], phase.trace.paths.get(node)
        value, is_argument = evaluate(node), found is not None and found.is_argument
        dtype = None if node.kind is Kind.ARRAY and path in phase.dims else dtype_of(node.value)
        if dtype is None and value is MISSING:
            phase.refuse(node, f"a library needs `{path}` to exist before the first step")
        new = Variable(path, node, phase, value, is_argument, dtype)
        variable = self._by_identity.setdefault(_identity(new, node, evaluate), new)
        if is_argument and not variable.is_argument:
            variable.path, variable.is_argument = path, True
        if not dtype and node.kind is Kind.ARRAY and buffer_of(value) is not buffer_of(variable.value):
            phase.numbers.pin_extents(node)  # It is a view, which need not be all of the array on another mesh.
        variable.dims = phase.dims.get(path, {}) | variable.dims
        variable.dtype = dtype and widest(dtype, variable.dtype or dtype)
        return variable

    def widened(self, phase: Phase) -> dict[Node, str]:
        """Returns the numbers that a phase reads as integers, although they hold floats at other times."""
        read = (
            one
            for one in phase.numbers.operations
            if "variable" in one["operation"] and one["dtype"] in ("bool", "i64")
        )
        held = {path: self.at(phase, path).dtype for one in read for path in [one["operation"]["variable"]]}
        return {
            node: dtype
            for path, dtype in held.items()
            if dtype in ("f32", "f64") and is_location(node := phase.variables[path]) and dtype_of(node.value) == "i64"
        }

    def _add_results_in_arguments(self, phase: Phase) -> None:
        """Makes a variable of each place in the arguments that the phase sets to a number, so that the caller gets it."""
        g, paths = phase.trace.graph, phase.trace.paths
        for write in state.writes_in(g.timeline):
            store, is_item = heap.store_with(write.function), write.function is list.__setitem__
            if len(write.inputs) < 3 or not (store or is_item) or not dtype_of(write.inputs[2].value):
                continue
            owner, key, value = write.inputs
            if (path := paths.get(owner)) is not None and path.is_argument and not owner.allocation:
                name = getattr(key.value, "__name__", key.value)
                step, reader = f"[{name}]" if is_item else f".{name}", store.read if store else heap.read_index
                read = g.heap.first_read(reader, owner, key.value, step)
                if not (dtype_of(read.value) and is_location(read)):  # The place holds `None` so far, or nothing.
                    inputs = owner, key, g.constant(MISSING)
                    read = Node(reader, inputs, value.value, Kind.VALUE, Stage.EARLY, write.place)
                paths.setdefault(read, path._replace(text=path.text + step))
                phase.variable(read)

    def _check_uses(self, phase: Phase) -> None:
        fields = [one.value for one in self.all if not one.dtype and one.node.kind is Kind.ARRAY]
        for path in (
            one["operation"]["variable"] for one in phase.numbers.operations if "variable" in one["operation"]
        ):
            node = phase.variables[path]
            if node.kind is Kind.ARRAY and any(memory.share_elements(node.value, field) for field in fields):
                phase.refuse(node, f"the step uses `{path}` as a field and as a number; a library can take its `max`")
        paths = phase.trace.paths
        for path, node in phase.variables.items():
            if self.at(phase, path).is_argument and not dtype_of(node.value):
                for holder, step in node.origins:
                    if holder and holder not in phase.trace.roots and holder in paths and not paths[holder].is_argument:
                        other = (paths[holder].text + step).removeprefix(".")
                        phase.refuse(
                            node, f"the argument `{path}` is also `{other}`, and a library cannot tell them apart"
                        )

    def _follow(self, phase: Phase, routes: list[tuple[Variable, Phase, Node]]) -> None:
        """Finds what a phase leaves in some variables, each of which is given with a node that leads to it."""
        at_first = self._at_first[phase]

        def value_of(node: Node) -> Any:
            if node.kind is Kind.TUPLE and node.function is pack:
                return tuple(map(value_of, node.inputs))
            return _Assigned(node) if dtype_of(node.value) or node.stage is Stage.LATE else at_first(node)

        with state.written(phase.trace.graph.timeline, at_first, value_of):
            now = {own: state.evaluator(own.trace.roots, *self._arguments) for own in self._at_first}
            found = [(now[own](node), _identity(one, node, now[own])) for one, own, node in routes]
        for (variable, _, node), (value, identity) in zip(routes, found):
            source: Variable | int = variable
            if isinstance(value, _Assigned) and variable.dtype:
                source = phase.numbers.of(value.node)
                variable.dtype = widest(variable.dtype, phase.numbers.dtype(source))
            elif self._by_identity.get(identity) is not variable:
                source = self._source(phase, variable, value, identity)
            if self._sources.setdefault((phase, variable), source) != source:
                phase.refuse(node, f"the step changes only some of the places that hold `{variable.path}` at first")
            if source is not variable:
                self.updates[phase][variable], variable.is_updated = source, True

    def _source(self, phase: Phase, variable: Variable, value: Any, identity: Any) -> Variable:
        """Returns the variable whose value a phase moves into `variable`."""
        is_alike = dtype_of(value) if variable.dtype else kind_of(value) is variable.node.kind
        if not is_alike or not is_location(variable.node):
            phase.refuse(variable.node, f"a library cannot follow what the step puts into `{variable.path}`")
        if identity not in self._by_identity:
            raise RecordError(
                f"{variable.node.place}: error: the step moves a value into `{variable.path}` that none of its calls "
                "use, so a library does not have it"
            )
        source = self._by_identity[identity]
        if source.is_argument != variable.is_argument and not variable.dtype:
            phase.refuse(
                variable.node,
                f"the step swaps `{source.path}` and `{variable.path}`, so pass both as arguments, or neither",
            )
        return source

    def _check_settings(self, phase: Phase, phases: list[Phase]) -> None:
        """Refuses a step that depends on something other than a number, such as a date, and also changes that."""
        changed = {
            (id(self._at_first[other](owner)), key)
            for other in phases
            for owner, _, key, value in other.trace.graph.heap.writes
            if not value.is_fixed
        }
        sequences: dict[int, set[str]] = collections.defaultdict(set)
        for other in phases:
            for owner, methods in other.trace.graph.heap.changed_sequences.items():
                sequences[id(self._at_first[other](owner))] |= methods - {"__setitem__"}
        for node in (node for node in phase.trace.graph.early_nodes if node.function in heap.SEQUENCE_READERS):
            methods = sequences[id(self._at_first[phase](node.inputs[0]))]
            if methods - {"rotate", "reverse"} or methods and is_location(node) and dtype_of(node.value):
                phase.refuse(
                    node, f"the step reads and changes `{phase.trace.name(node.inputs[0])}`, and a library has no lists"
                )
        for node in phase.settings:
            if node.kind is Kind.VALUE and (id(self._at_first[phase](node.inputs[0])), node.inputs[1].value) in changed:
                problem = (
                    f"the step changes `{phase.trace.name(node)}`, and a library can change only numbers and bools"
                )
                phase.refuse(node, problem)


def _identity(variable: Variable, node: Node, evaluate: Callable[[Node], Any]) -> Any:
    """Returns a key that is the same for all nodes that lead to one array, table or number."""
    value = evaluate(node)
    if variable.dtype is None:
        return repr(memory.describe(value).placement()) if kind_of(value) is Kind.ARRAY else id(value)
    return (id(evaluate(node.inputs[0])), node.inputs[1].value) if is_location(node) else (variable.path, repr(value))


def _check_apart(variables: list[Variable]) -> None:
    arrays = {one: memory.span(one.value) for one in variables if not one.dtype and one.node.kind is Kind.ARRAY}
    for one, other in itertools.combinations(arrays, 2):
        if memory.overlap(arrays[one], arrays[other]) and memory.share_elements(one.value, other.value):
            one.phase.refuse(
                one.node,
                f"`{one.path}` and `{other.path}` share memory, and a library needs the whole array that both lie in",
            )


def _give_names(variables: list[Variable]) -> None:
    """Names each variable by as few of its path's last words as make it unique, whatever their case."""
    words = {
        one: [word for part in re.findall(r"\w+", one.path) if (word := part.strip("_"))] or ["value"]
        for one in variables
    }
    count = dict.fromkeys(variables, 1)
    while True:
        groups = collections.defaultdict(list)
        for one in variables:
            one.name = "_".join(words[one][-count[one] :])
            while len(one.name) > _LONGEST_NAME:
                one.name = one.name.partition("_")[2] or one.name[-_LONGEST_NAME:]
            groups[one.name.lower()].append(one)
        clashing = [
            one
            for group in groups.values()
            for one in group
            if count[one] < len(words[one]) and (len(group) > 1 or one.name[0].isdigit())
        ]
        if not clashing:
            break
        count |= {one: count[one] + 1 for one in clashing}
    for group in groups.values():
        for number, one in enumerate(group[1:], 2):
            one.name += f"_{number}"


def dims_of(variable: Variable) -> list[str]:
    own = memory.describe(variable.value).domain()[0] if is_gt4py_field(variable.value) else None
    return own or [variable.dims.get(axis, f"Axis{axis}") for axis in range(len(variable.value.shape))]
