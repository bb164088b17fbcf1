"""Traces a Python function by running its bytecode on nodes. `instructions.py` has the meaning of each instruction."""

import dis
import functools
import inspect
import types
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from . import calls, instructions, models
from .graph import MISSING, Graph, Node, Place, Raised
from .heap import CELL_CONTENTS, SLOT

#: The most instructions that one trace may run. A step of ICON takes about 50,000.
_MOST_INSTRUCTIONS = 5_000_000
_DEEPEST_CALLS = 60


class _Handler(NamedTuple):
    target: int
    depth: int
    takes_offset: bool


class _Code(NamedTuple):
    instructions: list[dis.Instruction]
    #: The index in `instructions` of each offset.
    indices: dict[int, int]
    #: The handler of an exception in each instruction.
    handlers: list[_Handler | None]
    #: The names of the local variables, cells and free variables, as instructions number them.
    variables: tuple[str, ...]


@functools.lru_cache(maxsize=4096)
def _disassemble(code: types.CodeType, _file: str) -> _Code:
    bytecode: Any = dis.Bytecode(code)
    listed = list(bytecode)
    indices = {instruction.offset: index for index, instruction in enumerate(listed)}
    handlers: list[_Handler | None] = [None] * len(listed)
    for entry in bytecode.exception_entries:
        for offset in filter(indices.__contains__, range(entry.start, entry.end)):
            handlers[indices[offset]] = _Handler(indices[entry.target], entry.depth, entry.lasti)
    cells = tuple(name for name in code.co_cellvars if name not in code.co_varnames)
    return _Code(listed, indices, handlers, code.co_varnames + cells + code.co_freevars)


class Frame:
    """One call of a function. That of a generator is also the iterator of what it yields."""

    def __init__(self, g: Graph, function: Node, code: types.CodeType) -> None:
        self.g, self.function, self.code, self._listing = g, function, code, _disassemble(code, code.co_filename)
        self.is_model = code.co_filename == models.__file__
        self.names = self._listing.variables
        self.variables: list[Any] = [None] * len(self.names)
        #: Nodes, and `None` where Python has a null pointer.
        self.stack: list[Any] = []
        #: The names of the keyword arguments in the next call.
        self.keywords: tuple[str, ...] = ()
        #: The exception that is being handled.
        self.handled: Node | None = g.frames[-1].handled if g.frames else None
        #: What the function has returned or last yielded, which also stops it.
        self.result: Node | None = None
        self.has_ended = False
        self._current = self._next = 0

    @property
    def place(self) -> Place:
        positions = self._listing.instructions[self._current].positions
        return Place(self.code.co_filename, positions and positions.lineno or self.code.co_firstlineno)

    def jump(self, offset: int) -> None:
        self._next = self._listing.indices[offset]

    def pop(self, count: int) -> list[Any]:
        """Removes and returns the top `count` entries of the stack, the deepest first."""
        taken = self.stack[len(self.stack) - count :]
        del self.stack[len(self.stack) - count :]
        return taken

    def run(self, thrown: Raised | None = None) -> Node:
        """Runs until the function returns or yields. It first raises `thrown`, if that is given."""
        g, self.result = self.g, None
        if len(g.frames) >= _DEEPEST_CALLS:
            g.refuse(f"a recording follows calls at most {_DEEPEST_CALLS} deep")
        g.frames.append(self)
        if thrown is not None:
            self._handle(thrown)
        while self.result is None:
            self._current, self._next, g.instructions = self._next, self._next + 1, g.instructions + 1
            if g.instructions > _MOST_INSTRUCTIONS:
                g.refuse(f"a recording follows at most {_MOST_INSTRUCTIONS:,} of Python's instructions")
            try:
                instructions.execute(self, self._listing.instructions[self._current])
            except Raised as raised:
                self._handle(raised)
        g.frames.pop()
        return self.result

    def _handle(self, raised: Raised) -> None:
        if (handler := self._listing.handlers[self._current]) is None:
            self.has_ended = True
            self.g.frames.pop()
            raise raised
        self.stack[handler.depth :] = [None] * handler.takes_offset + [raised.exception]
        self._next = handler.target

    @property
    def has_cleanup_left(self) -> bool:
        """Whether this generator has stopped inside a `with` or `try` block."""
        handler = None if self.has_ended else self._listing.handlers[self._current]
        return handler is not None and self._listing.instructions[handler.target].opname != "CALL_INTRINSIC_1"

    def send(self, value: Node) -> Node | None:
        """Resumes a generator, and returns what it yields, or `None` if it ends."""
        if not self.has_ended:
            self.stack.append(value)
            self.run()
        return None if self.has_ended else self.result

    def __iter__(self) -> Iterator[Node]:
        return self

    def __next__(self) -> Node:
        if (yielded := self.send(self.g.constant(None))) is None:
            raise StopIteration
        return yielded

    def read_cell(self, index: int) -> Node:
        cell = self.variables[index]
        found = self.g.heap.read(cell, SLOT, CELL_CONTENTS, "")
        found.origins += [(None, self.names[index])] if cell.allocation is None and not found.is_fixed else []
        return found if found.value is not MISSING else self.g.fail(NameError(f"`{self.names[index]}` has no value"))


def call(g: Graph, function: Node, args: list[Node], kwargs: dict[str, Node]) -> Node:
    code = g.heap.part(function, "__code__").value
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        g.refuse("a recording cannot follow an `async` function")
    frame = Frame(g, function, code)
    arguments = _bind(g, function, code, args, dict(kwargs))
    frame.variables[: len(arguments)] = arguments
    return frame.run()


def _bind(g: Graph, function: Node, code: types.CodeType, args: list[Node], kwargs: dict[str, Node]) -> list[Node]:
    """Returns the value of each parameter, in the order of the function's variables."""

    def fail(problem: str) -> Any:
        g.fail(TypeError(f"{code.co_qualname}() {problem}"))

    def default(index: int, name: str) -> Node:
        is_positional = index < code.co_argcount
        defaults = g.heap.part(function, "__defaults__" if is_positional else "__kwdefaults__")
        if defaults.value is None:
            found = []
        elif is_positional:
            found = g.heap.members(defaults)[::-1][code.co_argcount - index - 1 :][:1]
        else:
            found = [g.heap.item(defaults, name)]
        if not found or found[0].value is MISSING:
            fail(f"is missing the argument {name!r}")
        found[0].origins += [] if found[0].is_fixed else [(None, f"{code.co_name}.{name}")]
        return found[0]

    bound = []
    for index, name in enumerate(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]):
        is_named = name in kwargs and index >= code.co_posonlyargcount
        if index < min(len(args), code.co_argcount):
            bound.append(fail(f"got multiple values for argument {name!r}") if is_named else args[index])
        else:
            bound.append(kwargs.pop(name) if is_named else default(index, name))
    if code.co_flags & inspect.CO_VARARGS:
        bound.append(g.new_tuple(args[code.co_argcount :]))
    elif len(args) > code.co_argcount:
        fail(f"takes {code.co_argcount} positional arguments, but {len(args)} were given")
    if code.co_flags & inspect.CO_VARKEYWORDS:
        bound.append(g.heap.new_dict(kwargs))
    elif kwargs:
        fail(f"got an unexpected keyword argument {next(iter(kwargs))!r}")
    return bound


def resume(g: Graph, generator: Node, method: str, args: list[Node]) -> Node:
    """Calls a generator's method."""
    frame = generator.value
    if method == "__next__":
        return next(frame, None) or stop(g, frame)
    if not isinstance(frame, Frame) or method not in ("send", "throw", "close"):
        g.refuse(f"a recording cannot follow `{method}` of this iterator")
    if method == "send":
        return frame.send(*args) or stop(g, frame)
    thrown = Raised(args[0] if method == "throw" else g.constant(GeneratorExit()))
    try:
        result = None if frame.has_ended else frame.run(thrown)
    except Raised as raised:
        if method == "throw" or raised.exception is not thrown.exception:
            raise
        result = None
    if method == "close":
        return g.constant(None)
    return result if result is not None and not frame.has_ended else stop(g, frame)


def stop(g: Graph, iterator: object) -> NoReturn:
    """Raises the `StopIteration` of an iterator that has ended, with a generator's result the first time."""
    results = []
    if isinstance(iterator, Frame) and iterator.result is not None:
        results, iterator.result = [iterator.result][: iterator.result.value is not None], None
    raise Raised(calls.call(g, g.constant(StopIteration), results, {}))
