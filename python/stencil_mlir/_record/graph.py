"""The graph of one call of a recorded function: what it computes, what it assumes and what it does.

Tracing runs nothing and changes nothing. It only makes nodes, which a replay evaluates in two phases:

- *Early* nodes depend only on Python's state before the call. Some are *guards*, which must give the value that they
  gave when they were traced. If one does not, the recording does not fit, and nothing has happened yet.
- *Late* nodes have effects, or depend on the elements of fields. They run in the order of the timeline, between the
  calls of programs. The function cannot branch on them, as it is too late to choose another recording.
"""

import dataclasses
import enum
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from .._errors import RecordError
from .kinds import Kind, Opaque, kind_of, same

if TYPE_CHECKING:
    from .bytecode import Frame
    from .declarations import Declarations
    from .heap import Heap
    from .programs import Call

#: The marker of an attribute or an item that does not exist.
MISSING = Opaque()
#: The value of a late node of which not even the type is known.
UNKNOWN = Opaque()
#: What a node that is no guard expects.
ANY = Opaque()


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Stage(enum.IntEnum):
    CONSTANT = 0
    EARLY = 1
    LATE = 2


class Role(enum.Enum):
    """Why a late node runs."""

    #: It computes a value, and is left out if nothing needs that.
    VALUE = enum.auto()
    #: It changes the object that is its first input.
    WRITE = enum.auto()
    #: It checks that a host call has not changed its first input.
    CHECK = enum.auto()
    #: It may change arrays, or the state of a library.
    ACTION = enum.auto()
    #: It prints, logs or reads a clock.
    REPORT = enum.auto()
    #: It is a call that the user has declared.
    HOST = enum.auto()


@dataclasses.dataclass(eq=False, slots=True, repr=False)
class Node:
    function: Any
    inputs: tuple["Node", ...]
    #: The value in the traced call. A container's lacks the function's changes, and a late node's is only an example.
    value: Any
    kind: Kind
    stage: Stage
    place: Place
    expected: Any = ANY
    #: Whether every replay has this same value.
    is_fixed: bool = False
    #: For an object that the function has made, the node that makes it. Changes to it matter only if that is needed.
    allocation: "Node | None" = None
    #: The items of a tuple, or attributes that cannot change, as far as they are known.
    parts: dict[Any, "Node"] | None = None
    #: The objects in which this value was found, each with the text that leads from there to here, such as `.vn`.
    origins: list[tuple["Node | None", str]] = dataclasses.field(default_factory=list)
    role: Role = Role.VALUE
    #: The arrays that a late node reads or writes, or `None` if it must keep its place among all calls.
    touches: tuple["Node", ...] | None = ()

    @property
    def is_opaque(self) -> bool:
        """Whether nothing about the value can be relied on, except perhaps its type."""
        return self.stage is Stage.LATE and self.parts is None


class FunctionRaises(Exception):
    """The traced function meets an exception that only a plain call can deal with properly."""


class Raised(Exception):
    """An exception of the traced function's own."""

    def __init__(self, exception: Node) -> None:
        self.exception = exception


@dataclasses.dataclass(frozen=True)
class WithKeywords:
    """A function whose last arguments are passed under these names."""

    function: Callable[..., Any]
    names: tuple[str, ...]

    def __call__(self, *args: Any) -> Any:
        count = len(args) - len(self.names)
        return self.function(*args[:count], **dict(zip(self.names, args[count:])))


@dataclasses.dataclass(frozen=True)
class Method(Opaque):
    """A method of a value, an array or a library's object, which is called and not traced."""

    name: str

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, self.name)(*args, **kwargs)


def with_keywords(function: Any, args: Sequence[Node], kwargs: dict[str, Node]) -> tuple[Any, *tuple[Node, ...]]:
    """Returns the function and the inputs of a node that makes this call."""
    applied: Any = WithKeywords(function, tuple(kwargs)) if kwargs else function
    inputs: tuple[Node, ...] = (*args, *kwargs.values())
    return applied, *inputs


def _raised_by(function: Callable[..., Any], *args: Any) -> Exception | None:
    try:
        function(*args)
    except Exception as error:
        return error.with_traceback(None)
    return None


def _type_raised_by(function: Callable[..., Any], *args: Any) -> type:
    return type(_raised_by(function, *args))


def is_private(event: "Node | Call") -> bool:
    """Returns whether an event only fills an object that the function has made, or computes without a field."""
    if not isinstance(event, Node):
        return False
    is_filling = event.role in (Role.WRITE, Role.CHECK) and event.inputs[0].allocation is not None
    return is_filling or event.role in (Role.VALUE, Role.CHECK) and event.touches == ()


def pack(*items: Any) -> tuple[Any, ...]:
    return items


class Graph:
    heap: "Heap"

    def __init__(self, declarations: "Declarations") -> None:
        self.declarations = declarations
        self.frames: list[Frame] = []
        self.early_nodes: list[Node] = []
        #: The early nodes that run even if nothing needs their values, because they could raise an exception.
        self.fallible: list[Node] = []
        self.timeline: list[Node | Call] = []
        #: The only node of each object and array, by its `id`.
        self.objects: dict[int, Node] = {}
        #: The number of host calls so far.
        self.epoch = 0
        self.instructions = 0
        #: Whether the function has asked NumPy to raise exceptions for floating-point errors.
        self.traps_floats = False
        #: The line at which the latest exception began.
        self.last_raised = declarations.place
        self.generators: list[Frame] = []
        #: The result of a skipped call. It is `None`, but a `with` statement may use it too.
        self.skipped = Node(None, (), None, Kind.PINNED, Stage.CONSTANT, declarations.place, is_fixed=True)
        self._constants: dict[int, Node] = {}
        self._shared: dict[tuple[Any, ...], Node] = {}

    def places(self) -> Iterator[Place]:
        """Yields the line that is being traced, and the lines that it was called from."""
        return (frame.place for frame in reversed(self.frames) if not frame.is_model)

    @property
    def place(self) -> Place:
        return next(self.places(), self.declarations.place)

    def has_effects(self) -> bool:
        """Returns whether the function has done anything so far, other than to fill its own new objects."""
        return not all(map(is_private, self.timeline))

    def release(self) -> None:
        """Lets go of the traced call's arrays. The graph has cycles, so it may be a while before it is freed."""
        for node in (*self.objects.values(), *self.early_nodes, *self.timeline):
            if isinstance(node, Node):
                node.value = None
        self.timeline.clear()

    def refuse(self, problem: str) -> NoReturn:
        callers = [f"{place}: note: called from here" for place in self.places()][1:]
        raise RecordError("\n".join([f"{self.place}: error: {problem}", *callers]))

    def fail(self, error: BaseException) -> NoReturn:
        """Raises an exception within the traced function."""
        self.last_raised = self.place
        raise Raised(self.constant(error))

    def constant(self, value: Any) -> Node:
        if (known := self.objects.get(id(value))) is not None:
            self.fix(known)
            return known
        if (node := self._constants.get(id(value))) is None:
            node = Node(None, (), value, kind_of(value), Stage.CONSTANT, self.declarations.place, is_fixed=True)
            (self.objects if node.kind in (Kind.OBJECT, Kind.ARRAY) else self._constants)[id(value)] = node
        return node

    def root(self, value: Any) -> Node:
        """Returns a node that each replay is given."""
        node = Node(None, (), value, kind_of(value), Stage.EARLY, self.place)
        self.objects[id(value) if node.kind is Kind.OBJECT else id(node)] = node
        return node

    def early(self, function: Any, *inputs: Node, is_read: bool = False, is_new: bool = False) -> Node:
        """Returns the result of a function without effects. The inputs' values must be complete.

        With `is_read`, the function reads state that may change between calls. With `is_new`, it makes an array.
        """
        key = (function, *inputs)
        if (known := self._shared.get(key)) is not None:
            return known
        is_fixed = not is_read and all(node.is_fixed and node.kind is not Kind.ARRAY for node in inputs)
        try:
            value = function(*[node.value for node in inputs])
        except Exception as error:
            if is_fixed:
                self.fail(error)
            self.last_raised = self.place
            self.guard(_type_raised_by, self.constant(function), *inputs)
            raise Raised(self.early(_raised_by, self.constant(function), *inputs)) from None
        node = Node(function, inputs, value, kind_of(value), Stage.EARLY, self.place)
        if is_fixed and node.kind in (Kind.VALUE, Kind.PINNED):
            node = self.constant(value)
        else:
            self.early_nodes.append(node)
            node = self._identify(node, is_read)
        is_new |= not is_read and node.kind is Kind.ARRAY and all(one.kind is not Kind.ARRAY for one in inputs)
        if not is_new and (is_read or node.kind is not Kind.OBJECT):
            self._shared[key] = node
        return node

    def _identify(self, node: Node, is_read: bool) -> Node:
        """Guards what the trace will assume about a new node, and returns the node that stands for its value."""
        if node.kind is Kind.PINNED:
            node.expected, node.is_fixed = node.value, True
        elif node.kind in (Kind.OBJECT, Kind.ARRAY):
            if (known := self.objects.setdefault(id(node.value), node)) is not node:
                self.guard(operator.is_, node, known)
                return known
            self.type_of(node)
        elif is_read:
            self.type_of(node)
        return node

    def guard(self, function: Any, *inputs: Node) -> Any:
        """Returns a function's result, which every replay must give too. It must be known by its identity."""
        key = (Node, function, *inputs)
        if (node := self._shared.get(key)) is None:
            value = function(*[node.value for node in inputs])
            node = self._shared[key] = Node(function, inputs, value, Kind.PINNED, Stage.EARLY, self.place, value)
            self.early_nodes.append(node)
        return node.value

    def type_of(self, node: Node) -> type:
        if node.kind in (Kind.UNKNOWN, Kind.ITERATOR):
            self.fix(node)
        is_certain = node.is_fixed or node.stage is Stage.LATE or node.allocation or node.parts is not None
        return type(node.value) if is_certain else self.guard(type, node)

    def fix(self, node: Node) -> Any:
        """Returns a value that the trace is about to depend on, and guards it."""
        if node.stage is Stage.LATE:
            self.refuse(
                f"what happens next depends on a value from {node.place}, which is known only once the step is running. "
                "Move this out of the recorded function, or into a function that `host` declares"
            )
        if node.allocation is not None or node.kind is Kind.ITERATOR:
            self.refuse(f"a recording cannot use a new {type(node.value).__name__} in this way")
        if not node.is_fixed:
            is_integer = type(node.value) in (int, bool, str)
            held = Node(None, (), node.value, node.kind, Stage.CONSTANT, node.place)
            self.guard(operator.eq if is_integer and self.type_of(node) else same, node, held)
            node.is_fixed = True
        return node.value

    def allocate(self, function: Any, *inputs: Node) -> Node:
        """Returns an empty object, which each replay makes anew if it outlives the call."""
        node = self.assemble(function, inputs, None)
        node.kind, node.allocation, self.objects[id(node.value)] = Kind.OBJECT, node, node
        return node

    def assemble(self, function: Any, inputs: Sequence[Node], parts: dict[Any, Node] | None) -> Node:
        """Returns an immutable object whose parts are known, although their values may not be."""
        value, stage = function(*[node.value for node in inputs]), max([Stage.EARLY, *(node.stage for node in inputs)])
        node = Node(function, tuple(inputs), value, kind_of(value), stage, self.place, parts=parts)
        if stage is Stage.LATE:
            self.timeline.append(node)
        else:
            self.early_nodes.append(node)
        return node

    def new_tuple(self, items: Sequence[Node]) -> Node:
        return self.assemble(pack, items, dict(enumerate(items)))

    def iterator(self, nodes: Iterable[Node]) -> Node:
        return Node(None, (), nodes, Kind.ITERATOR, Stage.EARLY, self.place)

    def late(
        self,
        role: Role,
        function: Any,
        *inputs: Node,
        example: Any = UNKNOWN,
        touches: Sequence[Node] | None = (),
    ) -> Node:
        kind = kind_of(example) if example is not UNKNOWN else Kind.UNKNOWN
        if kind not in (Kind.VALUE, Kind.ARRAY):
            kind, example = Kind.UNKNOWN, UNKNOWN
        touched = None if touches is None else tuple(touches)
        node = Node(function, inputs, example, kind, Stage.LATE, self.place, role=role, touches=touched)
        self.timeline.append(node)
        return node


def example_of(function: Any, values: Sequence[Any]) -> Any:
    """Returns a function's result on values that are only examples, and so may make it fail."""
    try:
        with np.errstate(all="ignore"):
            return UNKNOWN if any(value is UNKNOWN for value in values) else function(*values)
    except Exception:
        return UNKNOWN
