"""Turns a host call into a call of the library's host, which gets only fields and numbers, and can change only fields."""

import dis
import types
from typing import TYPE_CHECKING, Any

from .. import calls, memory, programs
from ..graph import Method, Node, Role
from ..kinds import Kind, is_number
from .numbers import is_location

if TYPE_CHECKING:
    from .phase import Phase

_SETS = "this host call sets `{}`, and a library's host cannot; make that an argument of the step"


def describe(phase: "Phase", node: Node) -> dict[str, Any]:
    callee, *args = node.inputs
    if args and programs.is_program(args[0].value):
        phase.refuse(node, "a library can hold only programs for our own backends, on one rank")
    name = callee.value.name if isinstance(callee.value, Method) else getattr(callee.value, "__name__", "__call__")
    if callee.kind is Kind.UNKNOWN and callee.function is getattr:
        name = callee.inputs[1].value
    if name == "__call__":
        name = phase.trace.name(args[0] if hasattr(callee.value, "__code__") else callee).rpartition(".")[2]
    given = [leaf for arg in args for leaf in calls.leaves(calls.snapshot(phase.trace.graph, arg))]
    _check_reach(phase, node, [callee, *given])
    fields = [phase.views.of(leaf, memory.describe(leaf.value)) for leaf in given if leaf.kind is Kind.ARRAY]
    numbers = [phase.numbers.of(leaf) for leaf in given if is_number(leaf.value)]
    return {"name": name.strip("_"), "fields": fields, "numbers": numbers, "place": str(node.place)}


def _check_reach(phase: "Phase", call: Node, given: list[Node]) -> None:
    """Refuses a function that names one of the library's variables, which its counterpart in Fortran would not get."""
    trace, g = phase.trace, phase.trace.graph
    objects = g.heap.within(tuple(given))
    used, stored, modules = _names_in([one.value for one in objects if one.kind is Kind.OBJECT])
    named = [
        node
        for node in g.objects.values()
        if any(one and id(one.value) in modules and step[1:] in used for one, step in node.origins)
    ]
    holders = {id(one.value) for one in (*objects, *g.heap.within(tuple(named)))} | modules
    checked = {event.inputs[-1] for event in g.timeline if isinstance(event, Node) and event.role is Role.CHECK}
    passed = {phase.views.root(one) for one in given if one.kind is Kind.ARRAY}
    cells = _cells_set_by(given[0].value)
    for node in g.early_nodes:
        if is_location(node) and id(node.inputs[0].value) in cells:
            phase.refuse(call, _SETS.format(cells[id(node.inputs[0].value)]))
        if not is_location(node) or id(node.inputs[0].value) not in holders:
            continue
        key, path = getattr(node.inputs[1].value, "__name__", node.inputs[1].value), trace.paths.get(node)
        if not isinstance(key, str):
            continue
        is_callers = path is not None and path.is_argument and node not in checked
        if node.kind in (Kind.VALUE, Kind.PINNED) and key in stored and not is_callers:
            phase.refuse(call, _SETS.format(trace.name(node)))
        if node.kind is Kind.ARRAY and key in used and node in trace.paths and phase.views.root(node) not in passed:
            problem = (
                f"this host call uses `{trace.name(node)}`, and a library's host gets only the fields that are passed"
            )
            phase.refuse(call, problem)


def _cells_set_by(function: Any) -> dict[int, str]:
    """Returns the name of each variable that a function sets through `nonlocal`, by the `id` of its cell."""
    if not isinstance(function, types.FunctionType):
        return {}
    stored = {one.argval for one in dis.get_instructions(function) if one.opname == "STORE_DEREF"}
    closure = zip(function.__code__.co_freevars, function.__closure__ or ())
    return {id(cell): name for name, cell in closure if name in stored}


def _names_in(objects: list[Any]) -> tuple[set[str], set[str], set[int]]:
    """Returns the names that the first object's code uses, those that it sets, and the `id`s of its globals.

    That code includes the functions that it names, and the methods of any of the objects that it names.
    """
    used, stored, modules = set[str](), set[str](), set[int]()
    classes = {type(one) for one in objects}
    queue = [(one.__code__, one.__globals__) for one in objects[:1] if isinstance(one, types.FunctionType)]
    seen = {code for code, _ in queue}
    for code, module in queue:
        modules.add(id(module))
        keys, instructions = {one for one in code.co_consts if isinstance(one, str)}, list(dis.get_instructions(code))
        used.update(code.co_names, keys)
        stored.update(one.argval for one in instructions if one.opname in ("STORE_ATTR", "STORE_GLOBAL"))
        stored |= keys if any(one.opname == "STORE_SUBSCR" for one in instructions) else set()
        named = [
            one for name in code.co_names for one in (module.get(name), *(getattr(cls, name, None) for cls in classes))
        ]
        found = [(one.__code__, one.__globals__) for one in named if isinstance(one, types.FunctionType)]
        for inner, own in [*found, *((one, module) for one in code.co_consts if isinstance(one, types.CodeType))]:
            queue += [] if inner in seen else [(inner, own)]
            seen.add(inner)
    return used, stored, modules
