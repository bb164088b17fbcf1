"""The decorator `column`, and the callable that it makes."""

import collections
import contextvars
import functools
import inspect
from collections.abc import Callable
from typing import Any, Unpack, overload

from .._errors import ArgumentError
from . import plain, shortcuts
from .arguments import Arguments, ColumnArguments
from .function import Current, Function, Options
from .variant import Variant

#: Whether a plain run is under way, in which a column function that another calls is an ordinary function.
_is_plain = contextvars.ContextVar("is_plain", default=False)
_KEPT_SHORTCUTS = 64


class ColumnFunction(Function):
    """A function of one column, which a call runs over all columns of its arguments. `column` makes one."""

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        self._runs_in_python = options.get("target") == "python"
        super().__init__(function, options, "cpu" if self._runs_in_python else options.get("target", "cpu"))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if _is_plain.get():
            return self._python_function(*args, **kwargs)
        current = self._refresh()
        out = current.take("out", kwargs)
        outputs = () if out is None else out if isinstance(out, tuple) else (out,)
        values = [*args, *kwargs.values(), *(table for _, table in current.reading.tables), *outputs]
        key = (parts := shortcuts.key_of(values)) and (len(args), len(outputs), *kwargs, *parts)
        if key and (shortcut := current.shortcuts.get(key)):
            return shortcut.run(values)
        given = current.bind(args, kwargs)
        arguments = ColumnArguments(given, current.hints, out, current.reading)
        if self._runs_in_python or not arguments.columns:
            with arguments.conversion():
                return plain.run(functools.partial(self._on_parts, current.signature), given, arguments)
        variant = current.variants.find(arguments)
        result = variant.run(arguments)
        if key and (shortcut := shortcuts.of(variant, arguments, [*list(given)[: len(args)], *kwargs])):
            if len(current.shortcuts) >= _KEPT_SHORTCUTS:
                current.shortcuts.clear()
            current.shortcuts[key] = shortcut
        return result

    def plain(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls the function as plain Python, with the arguments of one column."""
        token = _is_plain.set(True)
        try:
            return self._python_function(*args, **kwargs)
        finally:
            _is_plain.reset(token)

    def _on_parts(self, signature: inspect.Signature, parts: dict[str, Any]) -> Any:
        bound = inspect.BoundArguments(signature, collections.OrderedDict(parts))
        return self.plain(*bound.args, **bound.kwargs)

    def _variant(self, current: Current, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Variant, Arguments]:
        out = current.take("out", kwargs)
        arguments = ColumnArguments(current.bind(args, kwargs), current.hints, out, current.reading)
        if self._runs_in_python or not arguments.columns:
            raise ArgumentError("nothing is compiled for one column, or for the target `python`")
        return current.variants.find(arguments), arguments


@overload
def column(function: Callable[..., Any], /, **options: Unpack[Options]) -> ColumnFunction: ...
@overload
def column(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], ColumnFunction]: ...
def column(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Makes a function of one column into one of whole fields, which is compiled at its first call.

    A parameter that is an array within a column is annotated with its axes, as `Levels` or as
    `Annotated[np.ndarray, "K", "Bin"]`. An argument's other dimensions tell the columns apart. The function may write to
    its arrays, and each number that it returns becomes a field, which is new unless the call gives it as `out`.
    """
    return functools.partial(column, **options) if function is None else ColumnFunction(function, options)
