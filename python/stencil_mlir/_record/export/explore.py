"""Finds the phases of a step, by tracing call after call without running any.

From each state, the next call may have the same arguments, or the other of two values of one float or bool. A call
that is traced as something new leads to a further state. So a first step, a flag that alternates and a factor that is
cached until the time step changes all get their phases. Calls that only count are skipped, up to one that branches
another way.
"""

import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._errors import RecordError
from .. import state
from ..declarations import Declarations
from ..graph import MISSING, FunctionRaises, Node
from ..kinds import Kind, kind_of
from ..trace import Trace, trace
from . import counters, numbers
from .phase import Phase

type _Arguments = tuple[tuple[Any, ...], dict[str, Any]]
#: What kind of value each changed location holds, where that is not the kind that it held at first.
type _Form = frozenset[tuple[Any, Any]]
#: The `id`s of the model's objects that have been moved to each location.
type _Arrangement = frozenset[tuple[Any, Any]]

_VARIES = (bool, np.bool_, float, np.floating)
_MOST_PHASES = 32
#: The least and the most calls that are traced after one that was nothing new, in case swapped objects are not alike.
_LEAST_REPEATS, _MOST_REPEATS = 2, 64


def explore(function: Callable[..., Any], arguments: _Arguments, declared: Declarations) -> list[Phase]:
    watched: set[Any] = set()
    while True:
        search = _Search(function, arguments, declared, watched)
        search.visit(frozenset(), frozenset(), arguments, 0)
        if not (missed := search.read & search.unwatched):
            return search.phases
        watched |= missed


class _Search:
    def __init__(
        self, function: Callable[..., Any], arguments: _Arguments, declared: Declarations, watched: set[Any]
    ) -> None:
        """`watched` has the locations that belong to the form even after a call that sets them without reading them."""
        self._function, self._arguments, self._declared, self._watched = function, arguments, declared, watched
        self.phases: list[Phase] = []
        #: The locations that any call has read, and those whose new kind has been left out of a form.
        self.read, self.unwatched = set[Any](), set[Any]()
        self._forms: dict[_Form, int] = {frozenset(): 0}
        self._at_first: dict[Any, Any] = {}
        #: The traces so far from each form with each choice of arguments, and those of them that were followed ahead.
        self._ways: dict[tuple[_Form, str], list[counters.Way]] = {}
        self._followed: set[tuple[_Form, str]] = set()
        self._seen: set[tuple[str, _Arrangement]] = set()

    def visit(self, form: _Form, arrangement: _Arrangement, given: _Arguments, repeats: int) -> None:
        for varied in [given, *self._variations(given)] if repeats == 0 else [given]:
            try:
                traced = trace(self._function, *varied, self._declared)
            except FunctionRaises as error:
                if not self.phases:
                    raise RecordError(f"{self._declared.place}: error: the step raises {error}") from None
                continue
            self.read |= traced.graph.heap.read_first
            after = self._form_after(traced, form)
            phase = Phase(traced, self._forms[form], self._forms.setdefault(after, len(self._forms)))
            is_new, is_moved = _add(self.phases, phase), (phase.condition, arrangement) not in self._seen
            self._seen.add((phase.condition, arrangement))
            if repeats == _MOST_REPEATS:
                raise RecordError(f"{self._declared.place}: error: the step's swaps do not repeat in {repeats} calls")
            choice = repr(_varying(varied))
            ways = self._ways.setdefault((after, choice), [])
            self._ways.setdefault((form, choice), []).append(counters.Way(traced, after != form))
            if is_new or is_moved or repeats < _LEAST_REPEATS and varied is self._arguments:
                with state.written(traced.graph.timeline, state.traced_value, state.traced_value):
                    arranged, is_first = _arrangement_after(traced, arrangement), (after, choice) not in self._followed
                    self._followed.add((after, choice))
                    self.visit(after, arranged, varied, 0 if is_new else repeats + 1)
                    if is_first:
                        self._skip_ahead(ways, after, arranged, varied)

    def _skip_ahead(self, ways: list[counters.Way], form: _Form, arrangement: _Arrangement, given: _Arguments) -> None:
        """Visits each call that the counters lead to and that goes none of `ways`, which grows with each."""
        for _ in range(_MOST_REPEATS):
            known, changes = len(ways), counters.next_turn(ways)
            if changes:
                with state.changed(changes):
                    self.visit(form, arrangement, given, _LEAST_REPEATS)
            if len(ways) == known:
                return

    def _variations(self, given: _Arguments) -> Iterator[_Arguments]:
        def other(value: Any, first: Any) -> Any:
            if value is not first:
                return first
            return type(value)(not value if isinstance(value, bool | np.bool_) else value / 2 or 1)

        (args, kwargs), (first_args, first_kwargs) = given, self._arguments
        for index, value in enumerate(args):
            if isinstance(value, _VARIES):
                yield (*args[:index], other(value, first_args[index]), *args[index + 1 :]), kwargs
        for name, value in kwargs.items():
            if isinstance(value, _VARIES):
                yield args, kwargs | {name: other(value, first_kwargs[name])}

    def _form_after(self, traced: Trace, form: _Form) -> _Form:
        g, found = traced.graph, dict[tuple[Any, ...], tuple[Any, Any]]()
        for owner, store, key, value in g.heap.writes:
            if owner.allocation is None:
                found[id(owner.value), store, key] = (
                    _kind(store.read(owner.value, key, MISSING)),
                    _kind(value.value, value),
                )
        for owner in _reordered(traced):
            before, after = owner.value, (item.value for item in g.heap.items(owner))
            found[(id(owner.value),)] = tuple(map(_kind, before)), tuple(map(_kind, after))
        kinds = dict(form)
        for location, (old, new) in found.items():
            first = self._at_first.setdefault(location, old)
            if new == first:
                kinds.pop(location, None)
            elif len(location) == 1 or location in g.heap.read_first or location in self._watched:
                kinds[location] = new
            else:
                self.unwatched.add(location)
        return frozenset(kinds.items())


def _varying(given: _Arguments) -> list[Any]:
    return [value for value in (*given[0], *given[1].values()) if isinstance(value, _VARIES)]


def _reordered(traced: Trace) -> list[Node]:
    """Returns the model's lists and deques that a call has changed, but not made longer or shorter."""
    changed = traced.graph.heap.changed_sequences
    return [owner for owner, methods in changed.items() if methods <= {"rotate", "reverse", "__setitem__"}]


def _arrangement_after(traced: Trace, arrangement: _Arrangement) -> _Arrangement:
    def identity(node: Node) -> int | None:
        return id(node.value) if node.kind in (Kind.OBJECT, Kind.ARRAY) and numbers.is_location(node) else None

    g, places = traced.graph, dict(arrangement)
    for owner, store, key, value in g.heap.writes:
        if owner.allocation is None:
            places[id(owner.value), store, key] = identity(value)
    places |= {id(owner.value): tuple(map(identity, g.heap.items(owner))) for owner in _reordered(traced)}
    return frozenset(places.items())


def _add(phases: list[Phase], phase: Phase) -> bool:
    """Adds a phase unless it is known, and returns whether it did."""
    for known in phases:
        if known.condition == phase.condition:
            if known.summary != phase.summary:
                raise RecordError(
                    f"{phase.first_difference(known)}: error: a library cannot tell when the step does this, as that "
                    "depends on more than numbers and bools"
                )
            return False
    if len(phases) == _MOST_PHASES:
        raise RecordError(
            f"{phase.last_guard[0]}: error: the step goes another way here in call after call, and a library holds at "
            f"most {_MOST_PHASES} ways. In the last, {phase.last_guard[1] or 'its objects had changed'}"
        )
    phases.append(phase)
    return True


def _kind(value: Any, node: Node | None = None) -> Any:
    """Returns as much about a value as a library must know beyond its variables."""
    if (dtype := numbers.dtype_of(value)) is not None:
        return dtype
    if isinstance(value, types.FunctionType):
        return value.__code__
    is_setting = kind_of(value) is Kind.PINNED or isinstance(value, str) and (node is None or node.is_fixed)
    return (type(value), value) if is_setting else type(value)
