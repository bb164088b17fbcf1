"""The decorator `column`, and the callable that it makes."""

import collections
import contextvars
import functools
import inspect
import os
import types
from collections.abc import Callable, Hashable
from typing import Any, Literal, TypedDict, Unpack, overload

from .. import _options
from .._errors import ArgumentError
from . import objects, plain, source
from .arguments import Arguments, hints_of
from .reading import Reading
from .shortcuts import Shortcut, key_of
from .variant import Variant, Variants

#: Whether a plain run is under way, in which a column function that another calls is an ordinary function.
_is_plain = contextvars.ContextVar("is_plain", default=False)
#: How many sets of values of its constants a function keeps its programs for.
_KEPT_READINGS = 16
_KEPT_SHORTCUTS = 64


class Options(TypedDict, total=False):
    """The options of `stencil_mlir.compile`, where the target may also be `python`."""

    target: _options.Target | Literal["python"]
    pass_options: str
    threads: int | None
    device: int | None
    cache: str | os.PathLike[str] | bool
    check: _options.Check


class _Current:
    """One reading of a function, and what calls have found out under it."""

    def __init__(self, function: types.FunctionType, reading: Reading, variants: Variants) -> None:
        self.reading, self.variants, self._name = reading, variants, function.__name__
        self._signature, self._hints = inspect.signature(function, follow_wrapped=False), hints_of(function)
        self.shortcuts: dict[Hashable, Shortcut] = {}

    def take_out(self, kwargs: dict[str, Any]) -> Any:
        return None if "out" in self._signature.parameters else kwargs.pop("out", None)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> tuple[inspect.BoundArguments, Arguments]:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentError(f"`{self._name}`: {error}") from None
        bound.apply_defaults()
        return bound, Arguments(bound.arguments, self._hints, out, self.reading)

    def add_shortcut(self, key: Hashable, names: list[str], variant: Variant, arguments: Arguments) -> None:
        """Remembers a call that has given the parameters `names`, unless a default is among its inputs."""
        count = len(self.reading.tables)
        own = [one.name for one in arguments.inputs[count:]]
        if not set(own) <= set(names):
            return
        if len(self.shortcuts) >= _KEPT_SHORTCUTS:
            self.shortcuts.clear()
        others = range(len(names), len(names) + count + len(arguments.outputs or []))
        self.shortcuts[key] = Shortcut(variant, arguments, [*others[:count], *map(names.index, own), *others[count:]])


class ColumnFunction:
    """A function of one column, which a call runs over all columns of its arguments. `column` makes one."""

    __name__: str

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        if not isinstance(function, types.FunctionType):
            raise TypeError(f"`column` takes a function that is written with `def`, not a {type(function).__name__}")
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"`column` has no option `{min(unknown)}`, only {', '.join(Options.__annotations__)}")
        functools.update_wrapper(self, function)
        source.remember(function)
        self._column_function, self._options, self._symbols = function, options, objects.Symbols()
        target, threads, device = options.get("target", "cpu"), options.get("threads"), options.get("device")
        self._runs_in_python, compiled_target = target == "python", "cpu" if target == "python" else target
        _options.validate(compiled_target, threads, device, check := options.get("check", "off"))
        schedule = _options.with_environment(options.get("pass_options", ""))
        folder = _options.cache_folder(options.get("cache", True))
        self._settings = _options.Settings(compiled_target, "auto", schedule, check, folder, threads, device)
        self._current: _Current | None = None
        self._earlier: collections.deque[Variants] = collections.deque(maxlen=_KEPT_READINGS)

    def __repr__(self) -> str:
        return f"<stencil_mlir.ColumnFunction {self.__name__}>"

    def __reduce__(self) -> str:
        return self._column_function.__qualname__

    def with_options(self, **options: Unpack[Options]) -> "ColumnFunction":
        """Returns the same function with some other options, such as `target`."""
        return ColumnFunction(self._column_function, self._options | options)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if _is_plain.get():
            return self._column_function(*args, **kwargs)
        current = self._refresh()
        out = current.take_out(kwargs)
        outputs = () if out is None else out if isinstance(out, tuple) else (out,)
        values = [*args, *kwargs.values(), *(table for _, table in current.reading.tables), *outputs]
        key = (parts := key_of(values)) and (len(args), *kwargs, *parts)
        if key and (shortcut := current.shortcuts.get(key)):
            return shortcut.run(values)
        bound, arguments = current.bind(args, kwargs, out)
        if arguments.columns and not self._runs_in_python:
            variant = current.variants.find(arguments)
            result = variant.run(arguments)
            if key:
                current.add_shortcut(key, [*list(bound.arguments)[: len(args)], *kwargs], variant, arguments)
            return result
        if arguments.outputs and not arguments.columns:
            raise ArgumentError("`out` needs arguments of several columns")

        def run(parts: dict[str, Any]) -> Any:
            column = inspect.BoundArguments(bound.signature, collections.OrderedDict(parts))
            return self.plain(*column.args, **column.kwargs)

        return plain.run(run, bound.arguments, arguments)

    def plain(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls the function as plain Python, with the arguments of one column."""
        token = _is_plain.set(True)
        try:
            return self._column_function(*args, **kwargs)
        finally:
            _is_plain.reset(token)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """Returns the choices that the compiler makes for such arguments, with their reasons. Nothing runs."""
        variant, arguments = self._variant(args, kwargs)
        return variant.compiled.explain(*variant.bind(arguments)[0])

    def to_mlir(self, /, *args: Any, **kwargs: Any) -> str:
        """Returns the program for such arguments, as text for `stencil-compile` and the other tools."""
        return self._variant(args, kwargs)[0].program.mlir(True)

    def _variant(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Variant, Arguments]:
        current = self._refresh()
        out = current.take_out(kwargs)
        _, arguments = current.bind(args, kwargs, out)
        if not arguments.columns:
            raise ArgumentError("the arguments are those of one column, for which nothing is compiled")
        return current.variants.find(arguments), arguments

    def _refresh(self) -> _Current:
        """Returns the function as it is now, which is read again if anything that it refers to has changed."""
        if (current := self._current) is None or not current.reading.is_current():
            reading = Reading(self._column_function, self._symbols)
            variants = next((known for known in list(self._earlier) if known.functions == reading.functions), None)
            if variants is None:
                self._earlier.append(variants := Variants(reading, self._settings))
            current = self._current = _Current(self._column_function, reading, variants)
        return current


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
