"""Records a call of a program from any front end. The front end checks the call as usual, but nothing runs."""

import dataclasses
import functools
import inspect
import itertools
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _native, _xarray
from .._compile import Compiled, Table
from .._program import Program
from . import arrays, attributes, calls, memory
from .graph import UNKNOWN, FunctionRaises, Graph, Method, Node, Place, Raised, Stage
from .kinds import Kind, is_instance, is_number, same

_NEXT, _CARTESIAN = "gt4py.next.ffront.decorator", "gt4py.cartesian.stencil_object"


@dataclasses.dataclass(frozen=True, eq=False)
class Operand:
    node: Node
    #: `"input"` or `"output"` for a field, `"table"`, or the type of a scalar.
    kind: str
    #: For a field, the part of the node's array that the call takes.
    field: _native.Field | None = None
    #: In an export, the start and the stop along each dimension that a field operator's `domain` names.
    domain: dict[str, tuple[Node, Node]] | None = None

    @property
    def key(self) -> tuple[Any, ...]:
        """A key that is equal for operands that are the same in every replay."""
        if self.field is None:
            return self.node, self.kind
        (dims, ranges, dtype), (address, axes, *_) = self.field.domain(), self.field.placement()
        return self.node, tuple(dims), tuple(ranges), dtype, address, tuple(axes)


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    program: Program
    operands: list[Operand]
    place: Place
    #: Whether the front end has put the sizes of the arrays into the program, or into its scalars.
    has_fixed_sizes: bool = False
    #: In an export, the parameters and axes that lack positions which the program reads under a condition.
    short_axes: tuple[tuple[str, int], ...] = ()
    #: The calls that this one replaces, if it is made by merging.
    merged: tuple["Call", ...] = ()

    @property
    def name(self) -> str:
        return self.program.signature()[0]


def is_program(value: object) -> bool:
    return (
        isinstance(value, Compiled)
        or is_instance(value, _NEXT, "Program", "FieldOperator")
        or is_instance(value, _CARTESIAN, "StencilObject", "FrozenStencil")
        or is_instance(value, "gt4py.cartesian.lazy_stencil", "LazyStencil")
    )


def _is_ours(entry: Any) -> bool:
    """Returns whether a program runs on one of our backends, and in this process alone."""
    if isinstance(entry, Compiled):
        return entry._ranks is None
    if is_instance(entry, _NEXT, "Program", "FieldOperator"):
        return is_instance(entry.backend, "stencil_mlir.gt4py._backend", "_Backend")
    return is_instance(getattr(entry, "stencil_object", entry), "stencil_mlir.cartesian._stencil", "Stencil")


def _positional_names(entry: Any, method: str) -> list[str]:
    if isinstance(entry, Compiled):
        return entry._names
    if not is_instance(entry, _NEXT, "Program", "FieldOperator"):
        return list(getattr(entry, "_positional", ())) if method == "__call__" else []
    names = [name for name in inspect.signature(entry.definition_stage.definition).parameters]
    is_scan = "axis" in (getattr(entry.definition_stage, "attributes", None) or {})
    return [name for name in names[is_scan:] if name not in getattr(entry, "bound_args", ())]


def _unneeded_scalars(entry: Any, method: str) -> set[str]:
    """Returns the names of the scalars that have no effect if the compiled program has no parameter for them."""
    if not is_instance(entry, _NEXT, "Program", "FieldOperator"):
        return set(getattr(getattr(entry, "stencil_object", entry), "parameter_info", ()))
    described = entry._compiled_programs.argument_descriptor_mapping or {}
    return set(_positional_names(entry, method)).difference(*described.values())


class _Arguments:
    """Makes the real arguments of a call, and remembers the node behind each."""

    def __init__(self, g: Graph) -> None:
        self.g = g
        self.arrays: list[Node] = []
        self.tables: dict[int, Node] = {}
        self.scalars: dict[str, Node] = {}

    def convert(self, name: str | None, node: Node) -> Any:
        if name is not None and (node.kind is Kind.UNKNOWN or is_number(node.value)):
            self.scalars[name] = node
            return 1.0 if node.value is UNKNOWN else node.value
        if name == "exec_info" and isinstance(node.value, dict):
            # NDSL always passes this, so it cannot be refused.
            warnings.warn("a replay does not time its calls, so it leaves `exec_info` as it is", RuntimeWarning, 1)
            return None
        return calls.rebuild(self.g, node, self._convert_leaf)

    def _convert_leaf(self, node: Node) -> Any:
        g = self.g
        if node.kind is Kind.ARRAY:
            self.arrays.append(node)
            return node.value
        if node.kind is Kind.OBJECT:  # It wraps an array, as NDSL's quantities do.
            found = {name: self._attribute(node, name) for name in ("ndarray", "data", "__gt_origin__", "__gt_dims__")}
            self.arrays += [one for one in found.values() if one.kind is Kind.ARRAY]
            for one in found["__gt_origin__"], found["__gt_dims__"]:
                calls.key_of(g, one)
            if any(owner is node or (node, "") in owner.origins for owner, *_ in g.heap.writes):
                g.refuse(f"a recording cannot pass a {type(node.value).__name__} that it has changed; pass its array")
        self.tables[id(node.value._native if isinstance(node.value, Table) else node.value)] = node
        return g.fix(node)

    def _attribute(self, owner: Node, name: str) -> Node:
        try:
            return attributes.get(self.g, owner, name)
        except Raised:
            return self.g.constant(None)

    def take_scalar(self, name: str, value: Any) -> Node:
        """Takes the node of a run-time scalar out of `scalars`. Any that are left there have shaped the program."""
        g, node = self.g, self.scalars.get(name)
        if array := next((one for one in self.arrays if one.value is value), None):
            return arrays.subscript(g, array, g.constant(()))  # The step may change its element before this call.
        if node is None or node.value is not UNKNOWN and not same(node.value, value):
            return g.constant(value)
        del self.scalars[name]
        if node.stage is not Stage.LATE:
            g.type_of(node)
        return node

    @functools.cached_property
    def _placements(self) -> list[tuple[Node, Any]]:
        return [(node, memory.describe(node.value).placement()) for node in self.arrays if memory.span(node.value)]

    def array_with(self, field: _native.Field, name: str) -> Node:
        """Returns the array that holds a field, which is best the array that is the whole field."""
        wanted = field.placement()
        start, stop = wanted[2]
        whole = (node for node, own in self._placements if own == wanted)
        around = (node for node, own in self._placements if own[2][0] <= start <= stop <= own[2][1])
        if node := next(itertools.chain(whole, around), None):
            return node
        self.g.refuse(f"a recording cannot find the array that is passed as `{name}`; pass the array itself")


def call(g: Graph, owner: Node, method: str, args: list[Node], kwargs: dict[str, Node]) -> Node:
    entry = owner.value
    if is_instance(entry, "gt4py.cartesian.lazy_stencil", "LazyStencil"):
        entry = entry.implementation
    if not _is_ours(entry):
        return calls.call_host(g, g.constant(Method(method)), [owner, *args], kwargs)
    names, found = _positional_names(entry, method), _Arguments(g)
    values = [found.convert(names[index] if index < len(names) else None, node) for index, node in enumerate(args)]
    has_domain = (
        g.declarations.generalize is not None and is_instance(entry, _NEXT, "FieldOperator") and "domain" in kwargs
    )
    domain = _bounds(g, kwargs["domain"], kwargs.get("out")) if has_domain else None
    named = {name: found.convert(name, node) for name, node in kwargs.items() if name != "domain" or domain is None}
    if domain is not None:
        named["domain"] = {dim: (start.value, stop.value) for dim, (start, stop) in domain.items()} or kwargs[
            "domain"
        ].value
    short: list[tuple[str, int]] = []
    try:
        [(program, given, tables)] = _native.intercept(functools.partial(getattr(entry, method), *values, **named))
        if g.declarations.generalize is not None:
            short = program.short_axes(given, tables)
        if g.declarations.generalize is not None and is_instance(entry, _NEXT, "Program", "FieldOperator"):
            entry = g.declarations.generalize(entry, dict(zip(names, values)) | named)
            named.pop("enable_jit", None)
            [(program, given, tables)] = _native.intercept(functools.partial(entry, *values, **named))
        listed = _native.operands(program, given, tables)
    except Exception as error:
        if late := next((node for node in found.scalars.values() if node.kind is Kind.UNKNOWN), None):
            g.refuse(
                f"a recording does not know the type of the value from {late.place}. Convert a number with `float`, "
                f"`bool` or a type of NumPy's, and copy an array into a field that exists: {error}"
            )
        raise FunctionRaises(f"{error!r} at {g.place}") from None
    guard_labelled(g, found.arrays)
    operands = []
    for name, value, kind in listed:
        if isinstance(value, _native.Field):
            bounds = {dim.value: ends for dim, ends in domain.items()} if domain and kind != "input" else None
            operands.append(Operand(found.array_with(value, name), kind, value, bounds))
        elif kind == "table":
            operands.append(Operand(found.tables.get(id(value)) or g.constant(value), kind))
        else:
            operands.append(Operand(found.take_scalar(name, value), kind))
    unneeded = _unneeded_scalars(entry, method)
    for name in [name for name in found.scalars if name not in unneeded]:
        g.fix(found.scalars[name])
    has_fixed_sizes = is_instance(entry, _CARTESIAN, "StencilObject", "FrozenStencil") or has_domain and domain is None
    g.timeline.append(Call(program, operands, g.place, has_fixed_sizes, tuple(short)))
    return g.constant(None)


def guard_labelled(g: Graph, nodes: Iterable[Node]) -> None:
    """Guards what a plain call checks of the `DataArray`s among its arguments."""
    labelled = [node for node in nodes if _xarray.is_data_array(node.value) and node.stage is not Stage.LATE]
    if labelled and not g.guard(_xarray.are_usable_in_place, *labelled):
        g.refuse("a recording needs `DataArray`s that are loaded and decoded, and have the same labels")


def _bounds(g: Graph, domain: Node, out: Node | None) -> dict[Any, tuple[Node, Node]] | None:
    """Returns the ends of each range in a field operator's `domain`, or `None` if they are not given as integers."""
    if domain.function is getattr and domain.inputs[0] is out:
        return {}
    if type(domain.value) is not dict:
        return None
    found = {}
    for dim, ends in g.heap.entries(domain).items():
        members = g.heap.members(ends) if ends.kind is Kind.TUPLE else []
        if len(members) != 2 or any(one.is_opaque or not isinstance(one.value, int | np.integer) for one in members):
            return None
        found[dim] = members[0], members[1]
    return found or None
