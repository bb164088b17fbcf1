"""Finds the phases of a step, by tracing call after call without running any.

From each state, the next call may have the same arguments, or another value of one float or bool. A call that is
traced as something new leads to a further state. So a first step, a flag that alternates and a factor that is cached
until the time step changes all get their phases.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._errors import RecordError
from .. import state
from ..declarations import Declarations
from ..graph import MISSING, FunctionRaises, Node
from ..kinds import Kind, kind_of
from ..trace import Trace, trace
from . import numbers
from .phase import Phase

type _Arguments = tuple[tuple[Any, ...], dict[str, Any]]
#: What kind of value each changed location holds, where that is not the kind that it held at first.
type _Form = frozenset[tuple[Any, Any]]

_MOST_PHASES = 32
#: How many more calls are traced after one that was nothing new, in case swapped objects are not alike.
_REPEATS = 2


def explore(function: Callable[..., Any], arguments: _Arguments, declared: Declarations) -> list[Phase]:
    phases: list[Phase] = []
    forms: dict[_Form, int] = {frozenset(): 0}
    at_first: dict[Any, Any] = {}

    def visit(form: _Form, given: _Arguments, repeats: int) -> None:
        for varied in _variations(given) if repeats == 0 else [given]:
            try:
                traced = trace(function, *varied, declared)
            except FunctionRaises as error:
                if varied is given:
                    raise RecordError(f"{declared.place}: error: the step raises {error}") from None
                continue
            after = _form_after(traced, form, at_first)
            phase = Phase(traced, forms[form], forms.setdefault(after, len(forms)))
            is_new = _add(phases, phase)
            if is_new or repeats < _REPEATS and varied is arguments:
                with state.written(traced.graph.timeline, state.traced_value, state.traced_value):
                    visit(after, varied, 0 if is_new else repeats + 1)

    visit(frozenset(), arguments, 0)
    return phases


def _variations(given: _Arguments) -> Iterator[_Arguments]:
    def other(value: Any) -> Any:
        return type(value)(not value) if isinstance(value, bool | np.bool_) else type(value)(value / 2 or 1)

    yield given
    args, kwargs = given
    varies = bool | np.bool_ | float | np.floating
    for index, value in enumerate(args):
        yield from [((*args[:index], other(value), *args[index + 1 :]), kwargs)] if isinstance(value, varies) else []
    for name, value in kwargs.items():
        yield from [(args, kwargs | {name: other(value)})] if isinstance(value, varies) else []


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
            f"{phase.last_guard}: error: the step goes another way here in call after call, and a library holds at most "
            f"{_MOST_PHASES} ways"
        )
    phases.append(phase)
    return True


def _kind(value: Any, node: Node | None = None) -> Any:
    """Returns as much about a value as a library must know beyond its variables."""
    if (dtype := numbers.dtype_of(value)) is not None:
        return dtype
    is_setting = kind_of(value) is Kind.PINNED or isinstance(value, str) and (node is None or node.is_fixed)
    return (type(value), value) if is_setting else type(value)


def _form_after(traced: Trace, form: _Form, at_first: dict[Any, Any]) -> _Form:
    kinds = dict(form)
    for owner, store, key, value in traced.graph.heap.writes:
        if owner.allocation is None and traced.graph.heap.was_read(owner, store, key):
            location = id(owner.value), store, key
            first = at_first.setdefault(location, _kind(store.read(owner.value, key, MISSING)))
            kinds[location] = _kind(value.value, value)
            if kinds[location] == first:
                del kinds[location]
    return frozenset(kinds.items())
