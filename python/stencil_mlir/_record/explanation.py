"""Writes what `Recorded.explain` returns."""

from collections.abc import Iterator

from .graph import Node, Role
from .merging import Plan
from .programs import Call
from .replay import Misfit
from .trace import Trace


def explain(trace: Trace, plan: Plan, choices: list[str], misfit: Misfit | None) -> str:
    """`choices` has the compiler's remarks on each call of the plan, and `misfit` led to the latest recording."""
    calls = [call for part in plan.parts for call in part.calls]
    traced = [one for call in calls for one in call.merged or [call]]
    runs = sum(bool(part.calls) for part in plan.parts)
    lines = [
        f"{len(traced)} calls of programs run as {len(calls)}, in {runs} {'part' if runs == 1 else 'parts'} with no Python inside."
    ]
    if misfit is not None:
        lines.append(
            f"The latest recording was made because `{misfit.name}` had changed, which {misfit.place} depends on."
        )
    lines += ["", "In order:"]
    for part in plan.parts:
        lines += [f"  {call.place}: {_describe(call)}" for call in part.calls]
        lines += dict.fromkeys(
            f"{effect.place}: {text}" for effect in part.effects for text in _describe_effect(trace, effect)
        )
    written = dict.fromkeys(
        trace.name(one.node)
        for call in traced
        for one in call.operands
        if one.kind == "output" and one.field and one.field.domain()[1]
    )
    lines += [
        "",
        "Fields that the calls write, by the names that `scratch` takes:",
        *(f"  {name}" for name in sorted(written)),
    ]
    if plan.remarks:
        lines += ["", "Merging:", *(f"  {remark}" for remark in plan.remarks)]
    for program, text in dict(zip((call.program for call in calls), choices)).items():
        lines += ["", f"Program `{program.signature()[0]}`:", text] if text else []
    return "\n".join(lines)


def _describe(call: Call) -> str:
    return f"merged: {', '.join(one.name for one in call.merged)}" if call.merged else call.name


def _describe_effect(trace: Trace, effect: Node) -> Iterator[str]:
    """Describes Python's work if it is of the kind that can end a part."""
    if effect.role is Role.HOST:
        yield f"the host calls `{getattr(effect.inputs[0].value, '__qualname__', 'a function')}`"
    elif effect.role is Role.REPORT and effect.touches is None:
        yield "Python reads a clock or prints an object"
    elif effect.touches is None or any(array.value.shape for array in effect.touches):
        yield f"Python works on {', '.join(f'`{trace.name(one)}`' for one in effect.touches or ()) or 'an array'}"
