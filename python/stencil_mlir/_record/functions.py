"""Records a call of a column function, or of a function of whole fields, as a call of the program that it has become."""

import functools
from typing import Any

from .._errors import ArgumentError, RecordError
from .._functions import objects, results
from .._functions.arguments import Arguments, Field, Members, check_properties
from .._functions.columns import ColumnFunction
from .._functions.function import Function
from .._functions.reading import Reading
from .._functions.variant import Variant
from .._xarray import is_data_array
from . import arrays, attributes, heap, programs, state
from .graph import Graph, Node, Raised, Role, Stage
from .kinds import Kind, Opaque, is_gt4py_field


class _Values:
    """Makes the real arguments of a call, guards all that decides its program, and remembers each input's node."""

    def __init__(self, g: Graph, reading: Reading, is_by_column: bool) -> None:
        self._g, self._attributes, self._is_by_column = g, sorted(reading.attributes), is_by_column
        self.nodes: dict[str, Node] = {}

    def of(self, name: str, node: Node, depth: int = 0) -> Any:
        g = self._g
        self.nodes[name] = node
        if node.kind is Kind.ARRAY:
            programs.guard_labelled(g, [node])  # Asking a lazy array for its data would load it.
            array = _array_of(g, node)
            for owner, attribute in (array, "shape"), (array, "dtype"), (node, "dims"), (node, "domain"):
                if node.stage is not Stage.LATE and hasattr(owner.value, attribute):
                    g.fix(attributes.get(g, owner, attribute))
            return node.value
        if (
            node.kind is Kind.VALUE
            and (kind := objects.kind_of_type(type(node.value)))
            and "int" not in kind["element"]
        ):
            g.type_of(node)
            return node.value
        if depth < objects.DEEPEST and objects.is_record(node.value):
            if self._is_by_column:
                self._check_properties(name, node)
            members = {key: member for key in self._attributes if (member := self._member(node, key)) is not None}
            return Members(g.type_of(node), {key: self.of(f"{name}.{key}", x, depth + 1) for key, x in members.items()})
        if depth < objects.DEEPEST and node.kind is Kind.TUPLE:
            return tuple(self.of(f"{name}[{n}]", item, depth + 1) for n, item in enumerate(g.heap.members(node)))
        return g.fix(node)

    def _check_properties(self, name: str, record: Node) -> None:
        used = [key for key in self._attributes if isinstance(getattr(type(record.value), key, None), property)]
        if used and record.allocation:
            self._g.refuse(
                f"a recording cannot pass a new `{name}` for its property `{used[0]}`; make it before the step"
            )
        try:
            check_properties(record.value, name, used)
        except ArgumentError as error:
            self._g.fail(error)

    def _member(self, record: Node, name: str) -> Node | None:
        try:
            return attributes.get(self._g, record, name)
        except Raised:
            return None


def call(g: Graph, owner: Node, args: list[Node], kwargs: dict[str, Node]) -> Node:
    function: Function = g.fix(owner)
    current = function._refresh()
    _guard_constants(g, owner, current.reading)
    values, kwargs = _Values(g, current.reading, isinstance(function, ColumnFunction)), dict(kwargs)
    out, provider = current.take("out", kwargs), current.take("offset_provider", kwargs)
    outputs = [] if out is None or out.value is None else g.heap.members(out) if out.kind is Kind.TUPLE else [out]
    tables = {} if provider is None else g.heap.entries(provider)
    own: dict[str, Any] = {} if provider is None else {"offset_provider": {k: g.fix(x) for k, x in tables.items()}}
    if outputs:
        own["out"] = tuple(values.of(f"out{number}", node) for number, node in enumerate(outputs))
    names = [*current.signature.parameters, *[""] * len(args)]
    given = tuple(values.of(name, node) for name, node in zip(names, args))
    named = {name: values.of(name, node) for name, node in kwargs.items()}
    try:
        variant, arguments = function._variant(current, given, named | own)
    except Exception as error:
        g.fail(error)
    programs.guard_labelled(g, [*values.nodes.values(), *(g.constant(table) for _, table in current.reading.tables)])

    # The global arrays come first, and an input that the call has not given is a default.
    count = len(current.reading.tables)
    inputs = [
        (values.nodes.get(one.name) if number >= count else None)
        or g.constant(one.given if isinstance(one, Field) else one.value)
        for number, one in enumerate(arguments.inputs)
    ]
    fields = outputs or _new_fields(g, variant, arguments, [*inputs, *tables.values()])
    operands = [_array_of(g, node) if arguments.passes_arrays else node for node in [*inputs, *fields]]
    operands += [tables[name] for name in variant.tables]
    programs.call(g, g.constant(variant.compiled), "__call__", [operands[number] for number in variant.taken], {})
    returned = [
        field if outputs or dims else arrays.subscript(g, field, g.new_tuple([]))
        for field, (_, dims) in zip(fields, variant.results)
    ]
    return g.new_tuple(returned) if variant.returns_tuple else next(iter(returned), g.constant(None))


def _guard_constants(g: Graph, owner: Node, reading: Reading) -> None:
    """Makes sure that the global values which the function was compiled with are still the same when it is called."""
    g.guard(reading.is_current)
    problem = f"a global value that `{owner.value.__name__}` uses has changed within the step; pass it as an argument"
    # A marker takes the place of each value that the step has set so far, as that may be another in each replay.
    changes = [(store.write, [one.value, key, Opaque()]) for one, store, key, _ in g.heap.writes if not one.allocation]
    for sequence in g.heap.changed_sequences:
        changes.append((heap.sequence_type(sequence.value).append, [sequence.value, Opaque()]))
    try:
        with state.changed(changes):
            is_unaffected = reading.is_current()
    except Exception:  # A property has met a marker.
        is_unaffected = False
    if not is_unaffected:
        g.refuse(problem)
    if g.epoch:
        g.late(Role.CHECK, functools.partial(_require_current, reading, f"{g.place}: error: {problem}"), owner)


def _require_current(reading: Reading, problem: str, _function: Function) -> None:
    if not reading.is_current():
        raise RecordError(problem)


def _array_of(g: Graph, node: Node) -> Node:
    if is_gt4py_field(node.value):
        return attributes.get(g, node, "ndarray")
    return attributes.get(g, node, "data") if is_data_array(node.value) else node


def _new_fields(g: Graph, variant: Variant, arguments: Arguments, nodes: list[Node]) -> list[Node]:
    """Returns the fields for a call's results, which each replay makes anew."""

    def node_of(given: Any) -> Node:
        return next(node for node in nodes if node.value is given)

    model, labellers = _array_of(g, node_of(arguments.widest().given)), list(map(node_of, arguments.labellers()))
    if variant.results and any(node.stage is Stage.LATE for node in [model, *labellers]):
        g.refuse("a recording cannot make results for a field that it has computed; pass fields for them as `out`")
    fields = []
    for dtype, dims in variant.results:
        field = g.early(functools.partial(results.allocate, dtype, arguments.shape(dims)), model, is_new=True)
        if dims and labellers:
            field = g.early(functools.partial(results.labelled, dims), field, *labellers, is_new=True)
        fields.append(field)
    return fields
