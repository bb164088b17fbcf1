"""Follows what a traced function reads from Python's objects and writes into them, and leaves the objects alone.

The first read of a location is an early node. A write is a late node, and later reads get its value from here.
"""

import collections
import dataclasses
import operator
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from .._errors import RecordError
from .graph import MISSING, Graph, Node, Role
from .kinds import Kind, same


class Store(NamedTuple):
    """One kind of location, which is named by an object and a key."""

    #: It takes the object, the key and the value to return if there is none.
    read: Callable[[Any, Any, Any], Any]
    write: Callable[[Any, Any, Any], None]
    delete: Callable[[Any, Any], None]


def _read_slot(owner: Any, descriptor: Any, default: Any) -> Any:
    try:
        return descriptor.__get__(owner)
    except (AttributeError, ValueError):  # An empty cell raises the latter.
        return default


def _write_slot(owner: Any, descriptor: Any, value: Any) -> None:
    descriptor.__set__(owner, value)


def _delete_slot(owner: Any, descriptor: Any) -> None:
    descriptor.__delete__(owner)


def _read_class(cls: type, name: str, default: Any) -> Any:
    return cls.__dict__.get(name, default)


def read_index(sequence: Any, index: int, default: Any) -> Any:
    base = sequence_type(sequence)
    return base.__getitem__(sequence, index) if -base.__len__(sequence) <= index < base.__len__(sequence) else default


def _keys(mapping: Any) -> tuple[Any, ...]:
    return tuple((collections.OrderedDict if isinstance(mapping, collections.OrderedDict) else dict).keys(mapping))


def _length(sequence: Any) -> int:
    return int(sequence_type(sequence).__len__(sequence))


def _elements(sequence: Any) -> tuple[Any, ...]:
    return tuple(sequence_type(sequence).__iter__(sequence))


_ITEM = Store(dict.get, dict.__setitem__, dict.__delitem__)
_ORDERED_ITEM = Store(dict.get, collections.OrderedDict.__setitem__, collections.OrderedDict.__delitem__)
SLOT = Store(_read_slot, _write_slot, _delete_slot)
CLASS = Store(_read_class, type.__setattr__, type.__delattr__)
#: The functions of the nodes that read a location. Their first two inputs name it.
READERS = (dict.get, _read_slot, _read_class, read_index)
#: The functions of the nodes that read a list or a deque, which is their first input.
SEQUENCE_READERS = (read_index, _length)
CELL_CONTENTS = types.CellType.__dict__["cell_contents"]


def store_with(function: Any) -> Store | None:
    """Returns the store that writes or deletes with `function`."""
    return next((store for store in (_ITEM, _ORDERED_ITEM, SLOT, CLASS) if function in store), None)


def items_of(mapping: Node) -> Store:
    return _ORDERED_ITEM if isinstance(mapping.value, collections.OrderedDict) else _ITEM


def sequence_type(sequence: Any) -> Any:
    return list if isinstance(sequence, list) else collections.deque


@dataclasses.dataclass(frozen=True)
class _Unchanged:
    """Checks, while a step is running, that a host call has not changed something that the step then reads."""

    read: Callable[..., Any]
    problem: str

    def __call__(self, *args: Any) -> None:
        found = self.read(*args[:-1])
        if found is not args[-1] and not same(found, args[-1]):
            raise RecordError(self.problem)


@dataclasses.dataclass
class _Mapping:
    #: The keys in their order, once the function has asked for them.
    keys: dict[Any, None] | None
    #: Until then, each key that has been written or deleted, and whether it was written.
    history: list[tuple[Any, bool]] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class _Sequence:
    #: All items, once the function has needed them. Appending does not, so a list may grow from call to call.
    items: Any
    appended: list[Node] = dataclasses.field(default_factory=list)


class Heap:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._locations: dict[tuple[int, Store, Any], Node] = {}
        #: The locations whose values from before the call the function has read.
        self.read_first: set[tuple[int, Store, Any]] = set()
        self._written: set[tuple[int, Store, Any]] = set()
        #: How many reads have got what the function itself has put into an object of the model's.
        self.forwarded = 0
        #: The lists and deques of the model's that the function has changed, each with the methods that it has used.
        self.changed_sequences: dict[Node, set[str]] = collections.defaultdict(set)
        self._mappings: dict[int, _Mapping] = {}
        self._sequences: dict[int, _Sequence] = {}
        #: The number of host calls that had been made when a location was last written or checked.
        self._epochs: dict[tuple[Any, ...], int] = {}
        #: All values that have been seen in an object.
        self.held: dict[Node, list[Node]] = collections.defaultdict(list)
        #: The owner, store, key and value of each write to a location, in order.
        self.writes: list[tuple[Node, Store, Any, Node]] = []

    def read(self, owner: Node, store: Store, key: Any, step: str) -> Node:
        """Returns what a location holds, or `MISSING`. `step` is the text that names the location in its owner."""
        g, location = self._graph, (id(owner.value), store, key)
        if (node := self._locations.get(location)) is None:
            is_new = owner.allocation is not None
            node = g.constant(MISSING) if is_new else self.first_read(store.read, owner, key, step)
            self._locations[location] = node
            self.read_first.add(location)
        self.forwarded += owner.allocation is None and location in self._written
        if self._is_due(location):
            self._check(store.read, step, owner, g.constant(key), g.constant(MISSING), node)
        return node

    def first_read(self, read: Any, owner: Node, key: Any, step: str) -> Node:
        g = self._graph
        node = g.early(read, owner, g.constant(key), g.constant(MISSING), is_read=True)
        node.origins.append((owner, step))
        self.held[owner].append(node)
        return node

    def write(self, owner: Node, store: Store, key: Any, value: Node) -> None:
        """Writes a location, or deletes it if `value` is `MISSING`."""
        g, location, is_present = self._graph, (id(owner.value), store, key), value.value is not MISSING
        self._locations[location], self._epochs[location] = value, g.epoch
        self.held[owner].append(value)
        self._written.add(location)
        self.writes.append((owner, store, key, value))
        g.late(Role.WRITE, store.write if is_present else store.delete, owner, g.constant(key), *[value][:is_present])
        if store.read is dict.get:
            mapping = self._mapping(owner)
            if mapping.keys is None:
                mapping.history.append((key, is_present))
            else:
                _note_key(mapping.keys, key, is_present)

    def _is_due(self, location: tuple[Any, ...]) -> bool:
        """Returns whether a host call could have changed a location since it was last checked."""
        is_due = self._epochs.get(location, 0) < self._graph.epoch
        self._epochs[location] = self._graph.epoch
        return is_due

    def _check(self, read: Any, step: str, owner: Node, *inputs: Node) -> None:
        what = f"`{step.removeprefix('.')}`" if step else f"this {type(owner.value).__name__}"
        problem = (
            f"{self._graph.place}: error: a host call has changed {what}, which the recording had already read. The step "
            "has stopped here, and its fields may be wrong. Have that call return the value, or remove it from `host`"
        )
        self._graph.late(Role.CHECK, _Unchanged(read, problem), owner, *inputs)

    def _mapping(self, owner: Node) -> _Mapping:
        if id(owner.value) not in self._mappings:
            self._mappings[id(owner.value)] = _Mapping(None if owner.allocation is None else {})
        return self._mappings[id(owner.value)]

    def keys(self, owner: Node) -> list[Any]:
        g, mapping = self._graph, self._mapping(owner)
        if mapping.keys is None:
            mapping.keys = dict.fromkeys(g.fix(g.early(_keys, owner, is_read=True)))
            for key, is_present in mapping.history:
                _note_key(mapping.keys, key, is_present)
        if self._is_due((id(owner.value),)):
            self._check(_keys, "", owner, g.constant(tuple(mapping.keys)))
        return list(mapping.keys)

    def fix_set(self, owner: Node) -> None:
        members = self._graph.early(tuple, owner, is_read=True)
        self._graph.fix(members)
        if self._is_due((id(owner.value),)):
            self._check(tuple, "", owner, members)

    def item(self, owner: Node, key: Any) -> Node:
        step = f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{getattr(key, 'value', key)!r}]"
        return self.read(owner, items_of(owner), key, step)

    def entries(self, owner: Node) -> dict[Any, Node]:
        return {key: self.item(owner, key) for key in self.keys(owner)}

    def new_dict(self, entries: dict[Any, Node], cls: type = dict) -> Node:
        owner = self._graph.allocate(cls)
        for key, value in entries.items():
            self.write(owner, items_of(owner), key, value)
        return owner

    def new_list(self, items: list[Node]) -> Node:
        owner = self._graph.allocate(list)
        self.change(owner, "extend", self._graph.new_tuple(items), on_items=(items,))
        return owner

    def _sequence(self, owner: Node) -> _Sequence:
        if id(owner.value) not in self._sequences:
            self._sequences[id(owner.value)] = _Sequence(None if owner.allocation is None else _like(owner.value, []))
        return self._sequences[id(owner.value)]

    def _sequence_to_read(self, owner: Node) -> _Sequence:
        self.forwarded += owner in self.changed_sequences
        return self._sequence(owner)

    def items(self, owner: Node) -> Any:
        """Returns a list or a deque of the nodes in such a sequence. The caller must not change it."""
        g, sequence = self._graph, self._sequence_to_read(owner)
        if sequence.items is None:
            length = g.fix(g.early(_length, owner, is_read=True))
            if isinstance(owner.value, collections.deque):
                g.fix(g.early(getattr, owner, g.constant("maxlen"), is_read=True))
            found = [self.first_read(read_index, owner, index, f"[{index}]") for index in range(length)]
            sequence.items = _like(owner.value, found + sequence.appended)
        if self._is_due((id(owner.value),)):
            self._check(_elements, "", owner, g.new_tuple(list(sequence.items)))
        return sequence.items

    def length(self, owner: Node) -> Node:
        g, sequence = self._graph, self._sequence_to_read(owner)
        if sequence.items is not None or not isinstance(owner.value, list):
            return g.constant(len(self.items(owner)))
        length = g.early(operator.add, g.early(_length, owner, is_read=True), g.constant(len(sequence.appended)))
        if g.epoch:
            self._check(_length, "", owner, length)
        return length

    def element(self, owner: Node, index: int) -> Node:
        """Returns an item of a list or a deque, or `MISSING`."""
        g, sequence = self._graph, self._sequence_to_read(owner)
        appended = sequence.appended
        if sequence.items is not None or not isinstance(owner.value, list) or (appended and index >= 0):
            found: Node = read_index(self.items(owner), index, g.constant(MISSING))
            return found
        is_appended = -len(appended) <= index < 0
        found = (
            appended[index] if is_appended else self.first_read(read_index, owner, index + len(appended), f"[{index}]")
        )
        if g.epoch:
            self._check(read_index, "", owner, g.constant(index), g.constant(MISSING), found)
        return found

    def change(self, owner: Node, method: str, *args: Node, on_items: tuple[Any, ...]) -> Any:
        """Calls a method that changes a list or a deque: in a replay with `args`, and here with `on_items`."""
        sequence, function = self._sequence(owner), getattr(sequence_type(owner.value), method)
        try:
            if method == "append" and sequence.items is None:
                sequence.appended += on_items
                result = None
            else:
                result = function(self.items(owner), *on_items)
        except (IndexError, TypeError, ValueError) as error:
            self._graph.fail(error)
        if owner.allocation is None:
            self.changed_sequences[owner].add(method)
        self.held[owner] += args
        self._graph.late(Role.WRITE, function, owner, *args)
        return result

    def part(self, owner: Node, name: str) -> Node:
        """Returns an attribute that the function cannot change, such as a method's `__self__`."""
        if owner.parts is not None and name in owner.parts:
            return owner.parts[name]
        node = self._graph.early(getattr, owner, self._graph.constant(name), is_read=True)
        if (owner, "") not in node.origins:
            node.origins.append((owner, ""))
            self.held[owner].append(node)
        return node

    def members(self, owner: Node) -> list[Node]:
        """Returns the items of a tuple."""
        g = self._graph
        if owner.parts is None:
            length = tuple.__len__(owner.value) if owner.is_fixed else g.fix(g.early(tuple.__len__, owner))
            names = getattr(type(owner.value), "_fields", ())
            parts = {}
            for index in range(length):
                read = g.early(tuple.__getitem__, owner, g.constant(index), is_read=not owner.is_fixed)
                read.origins.append((owner, f".{names[index]}" if names else f"[{index}]"))
                parts[index] = read
            owner.parts = parts
        return list(owner.parts.values())

    def attributes(self, owner: Node) -> Node | None:
        """Returns an object's `__dict__`, if it has one."""
        if not type(owner.value).__dictoffset__:
            return None
        if owner.allocation is None:
            node = self._graph.early(_attributes, owner, is_read=True)
        elif (known := self._graph.objects.get(id(_attributes(owner.value)))) is not None:
            return known
        else:
            node = self._graph.allocate(_attributes, owner)
            node.allocation = owner.allocation
        if (owner, "") not in node.origins:
            node.origins.append((owner, ""))
            self.held[owner].append(node)
        return node

    def arrays_within(self, nodes: tuple[Node, ...]) -> list[Node]:
        return [node for node in self.within(nodes) if node.kind is Kind.ARRAY]

    def within(self, nodes: tuple[Node, ...]) -> list[Node]:
        """Returns these values, and all that the trace has found in them at any depth."""
        seen = dict.fromkeys(nodes)
        queue = list(seen)
        for node in queue:
            inner = [*self.held.get(node, ()), *(node.parts or {}).values()] if node.kind is not Kind.PINNED else []
            queue += [one for one in dict.fromkeys(inner) if one not in seen]
            seen |= dict.fromkeys(inner)
        return queue


def _attributes(owner: object) -> Any:
    return object.__getattribute__(owner, "__dict__")


def _like(sequence: Any, items: list[Node]) -> Any:
    return items if isinstance(sequence, list) else collections.deque(items, sequence.maxlen)


def _note_key(keys: dict[Any, None], key: Any, is_present: bool) -> None:
    if is_present:
        keys.setdefault(key)
    else:
        del keys[key]
