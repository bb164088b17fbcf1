"""What the callables for Python functions share: their options, and reading the function again when it has changed."""

import collections
import functools
import inspect
import os
import types
from collections.abc import Callable, Hashable
from typing import Any, Literal, Self, TypedDict, Unpack

from .. import _options
from .._errors import ArgumentError
from . import objects, source
from .arguments import Arguments, hints_of
from .reading import Reading
from .shortcuts import Shortcut
from .variant import Variant, Variants

#: How many sets of values of its constants a function keeps its programs for.
_KEPT_READINGS = 16


class Options(TypedDict, total=False):
    """The options of `stencil_mlir.compile`. For a column function, the target may also be `python`."""

    target: _options.Target | Literal["python"]
    pass_options: str
    threads: int | None
    device: int | None
    cache: str | os.PathLike[str] | bool
    check: _options.Check


class Current:
    """One reading of a function, and what calls have found out under it."""

    def __init__(self, function: types.FunctionType, reading: Reading, variants: Variants) -> None:
        self.reading, self.variants, self._name = reading, variants, function.__name__
        self.signature, self.hints = inspect.signature(function, follow_wrapped=False), hints_of(function)
        self.shortcuts: dict[Hashable, Shortcut] = {}

    def take(self, keyword: str, kwargs: dict[str, Any]) -> Any:
        """Removes and returns an argument that is the call's own, such as `out`, unless the function has that name."""
        return None if keyword in self.signature.parameters else kwargs.pop(keyword, None)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Returns the argument for each parameter."""
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentError(f"`{self._name}`: {error}") from None
        bound.apply_defaults()
        return bound.arguments


class Function:
    """A Python function that is compiled for each kind of call."""

    __name__: str

    def __init__(self, function: Callable[..., Any], options: Options, target: Any) -> None:
        if not isinstance(function, types.FunctionType):
            raise TypeError(
                f"only a function that is written with `def` can be compiled, not a {type(function).__name__}"
            )
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"there is no option `{min(unknown)}`, only {', '.join(Options.__annotations__)}")
        functools.update_wrapper(self, function)  # type: ignore[arg-type]
        source.remember(function)
        self._python_function, self._options, self._symbols = function, options, objects.Symbols()
        threads, device, check = options.get("threads"), options.get("device"), options.get("check", "off")
        _options.validate(target, threads, device, check)
        schedule = _options.with_environment(options.get("pass_options", ""))
        folder = _options.cache_folder(options.get("cache", True))
        self._settings = _options.Settings(target, "auto", schedule, check, folder, threads, device)
        self._current: Current | None = None
        self._earlier: collections.deque[Variants] = collections.deque(maxlen=_KEPT_READINGS)

    def __repr__(self) -> str:
        return f"<stencil_mlir.{type(self).__name__} {self.__name__}>"

    def __reduce__(self) -> str:
        return self._python_function.__qualname__

    def with_options(self, **options: Unpack[Options]) -> Self:
        """Returns the same function with some other options, such as `target`."""
        make: Any = type(self)
        changed: Self = make(self._python_function, self._options | options)
        return changed

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """Returns the choices that the compiler makes for such arguments, with their reasons. Nothing runs."""
        variant, arguments = self._variant(self._refresh(), args, kwargs)
        return variant.compiled.explain(*variant.bind(arguments)[0])

    def to_mlir(self, /, *args: Any, **kwargs: Any) -> str:
        """Returns the program for such arguments, as text for `stencil-compile` and the other tools."""
        return self._variant(self._refresh(), args, kwargs)[0].program.mlir(True)

    def _variant(self, current: Current, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Variant, Arguments]:
        """Returns the program for a call, and the call's arguments."""
        raise NotImplementedError

    def _refresh(self) -> Current:
        """Returns the function as it is now, which is read again if anything that it refers to has changed."""
        if (current := self._current) is None or not current.reading.is_current():
            reading = Reading(self._python_function, self._symbols)
            variants = next((known for known in list(self._earlier) if known.are_of(reading)), None)
            if variants is None:
                self._earlier.append(variants := Variants(reading, self._settings))
            current = self._current = Current(self._python_function, reading, variants)
        return current
