"""Finds the file, line and column of each node of a stencil.

GT4Py counts lines from the start of each function, and does not record which function an inlined node came from. So
while it parses, we add a different large number to the lines of each function that it reads.
"""

import ast
import inspect
import threading
from collections.abc import Callable
from typing import Any

from gt4py.cartesian.gtc import gtir
from gt4py.cartesian.utils import meta

#: The distance between the line numbers of two functions, which no function's length reaches.
_LINES_APART = 1_000_000

#: The lock that is held while GT4Py's `get_ast` is replaced.
_lock = threading.RLock()


class Positions:
    """The functions of one stencil, numbered from its definition on."""

    def __init__(self, definition: Callable[..., Any]) -> None:
        #: The file of each function.
        self.files: list[str] = []
        #: The lines and the columns that precede each function's source in its file.
        self._starts: list[tuple[int, int]] = []
        # GT4Py counts a definition's lines from its `def`, but those of a called function from its first decorator.
        decorators = meta.split_def_decorators(definition)[1]
        self.add(definition, skipped_lines=decorators.count("\n") + 1 if decorators else 0)

    def add(self, function: Callable[..., Any], skipped_lines: int = 0) -> int:
        """Adds a function, and returns the number that its lines are to be raised by."""
        code, source = inspect.unwrap(function).__code__, meta.get_source(function)
        self.files.append(code.co_filename)
        self._starts.append((code.co_firstlineno - 1 + skipped_lines, len(source) - len(source.lstrip(" \t"))))
        return (len(self.files) - 1) * _LINES_APART

    def of(self, location: Any) -> tuple[int, int, int] | None:
        """Returns the number of a location's file, its line and its column."""
        if location is None:
            return None
        function, line = divmod(location.line, _LINES_APART)
        # GT4Py may reuse a function's tree from another stencil's parse, where it had another number.
        if function >= len(self._starts):
            return None
        lines, columns = self._starts[function]
        return function, lines + line, columns + location.column


def parse(builder: Any) -> tuple[gtir.Stencil, Positions]:
    definition = builder.definition
    positions, thread = Positions(definition), threading.get_ident()

    def generate() -> gtir.Stencil:
        options = builder.options
        return builder.frontend.generate(definition, builder.externals, builder.dtypes, options, builder.backend.name)

    def get_numbered_ast(function: Any, **options: Any) -> Any:
        tree = get_ast(function, **options)
        is_called = threading.get_ident() == thread and hasattr(function, "_gtscript_") and function is not definition
        return ast.increment_lineno(tree, positions.add(function)) if is_called else tree

    with _lock:
        get_ast, meta.get_ast = meta.get_ast, get_numbered_ast
        try:
            return generate(), positions
        except Exception:
            if len(positions.files) == 1:
                raise
        finally:
            meta.get_ast = get_ast
    # The error may quote a line that we have raised. Parsing again gives it as GT4Py does for any backend.
    return generate(), positions
