"""The callable that `record` returns, which keeps a recording for each path through its function."""

import functools
import inspect
import types
import warnings
from collections.abc import Callable, Iterable
from typing import Any, overload

from .._errors import RecordError
from . import attributes, calls, explanation, memory, merging
from .declarations import Declarations
from .export import ExportedStep
from .graph import FunctionRaises, Place
from .kinds import Kind, kind_of
from .replay import Misfit, Recording
from .trace import trace

#: The most recordings that a function keeps.
_MOST_RECORDINGS = 16


class Recorded(calls.Traceable):
    """A recorded function, which is called like the function itself. `record` makes one."""

    def __init__(self, function: Callable[..., Any], declarations: Declarations) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function, self.declarations = function, declarations
        self._recordings: list[Recording] = []
        #: The guard whose failure has led to the latest recording.
        self._misfit: Misfit | None = None
        self._was_plain = False
        #: How many times the function has been recorded.
        self.times_recorded = 0
        #: The number of CUDA graphs that the latest call has queued.
        self.graphs = 0

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        is_method = instance is not None and isinstance(self.function, types.FunctionType)
        return types.MethodType(self, instance) if is_method else self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        misfits = []
        for recording in self._recordings:
            if not isinstance(admitted := recording.admit(args, kwargs), Misfit):
                break
            misfits.append(admitted)
        else:
            try:
                recording, obstacle = self._record(args, kwargs, misfits), None
            except (FunctionRaises, attributes.NeedsPlainCall) as error:
                obstacle = error.with_traceback(None)
            was_plain, self._was_plain = self._was_plain, obstacle is not None
            if obstacle is not None:
                result = self.function(*args, **kwargs)
                if isinstance(obstacle, FunctionRaises) or was_plain:
                    warnings.warn(f"this call ran as plain Python, as its recording met {obstacle}", RuntimeWarning, 2)
                return result
            if isinstance(admitted := recording.admit(args, kwargs), Misfit):
                raise RecordError(f"{admitted.place}: error: `{admitted.name}` is different each time that it is read")
        result, self.graphs = recording.replay(admitted)
        return result

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """Returns what a call with these arguments would run, and the compiler's choices for it. Nothing runs."""
        try:
            traced = trace(self.function, args, kwargs, self.declarations)
        except FunctionRaises as error:
            raise RecordError(f"{self.declarations.place}: error: the function raises {error}") from None
        plan = merging.plan(traced, self.declarations)
        recording = Recording(traced, plan.parts, plan.guards)
        admitted = recording.admit(args, kwargs)
        return explanation.explain(
            traced, plan, [] if isinstance(admitted, Misfit) else recording.explain(admitted), self._misfit
        )

    def export(self, /, *args: Any, **kwargs: Any) -> ExportedStep:
        """Returns the step as a library will run it, starting from these arguments. Nothing runs, and nothing changes."""
        return ExportedStep(self.function, self.declarations, args, kwargs)

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any], misfits: list[Misfit]) -> Recording:
        self._misfit = misfits[0] if misfits else None
        self.declarations.varying.update(misfit.argument for misfit in misfits if misfit.argument)
        traced = trace(self.function, args, kwargs, self.declarations)
        plan = merging.plan(traced, self.declarations)
        recording = Recording(traced, plan.parts, plan.guards)
        traced.graph.release()
        self._recordings = [recording, *self._recordings[: _MOST_RECORDINGS - 1]]
        self.times_recorded += 1
        if self.times_recorded == _MOST_RECORDINGS and misfits:
            place, name, _ = misfits[0]
            problem = (
                f"{self.times_recorded} recordings have been made, which is slow. The last was for a change of `{name}`"
            )
            warnings.warn_explicit(problem, RuntimeWarning, place.file, place.line)
        return recording


def _place_of(function: Any) -> Place:
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None)
    return Place(code.co_filename, code.co_firstlineno) if code else Place(f"<{type(function).__name__}>", 1)


@overload
def record(
    function: Callable[..., Any], /, *, host: Iterable[Any] = (), skip: Iterable[Any] = (), scratch: Iterable[Any] = ()
) -> Recorded: ...
@overload
def record(
    *, host: Iterable[Any] = (), skip: Iterable[Any] = (), scratch: Iterable[Any] = ()
) -> Callable[[Callable[..., Any]], Recorded]: ...
def record(
    function: Callable[..., Any] | None = None,
    /,
    *,
    host: Iterable[Any] = (),
    skip: Iterable[Any] = (),
    scratch: Iterable[Any] = (),
) -> Any:
    """Returns a callable that does what `function` does, and runs its calls of programs with no Python between them.

    Args:
        host: Functions, objects or classes that every replay must call for real, such as a halo exchange.
        skip: Functions, objects or classes whose calls a replay may leave out, such as timers.
        scratch: Fields whose values nobody needs after the step, or patterns of their names.
    """
    for name, given in {"host": host, "skip": skip, "scratch": scratch}.items():
        if not isinstance(given, list | tuple | set | frozenset | types.GeneratorType | type({}.values())):
            raise TypeError(f"`{name}` must be a list, not a {type(given).__name__}")
    if function is None:
        return functools.partial(record, host=tuple(host), skip=tuple(skip), scratch=tuple(scratch))
    if not callable(function):
        raise TypeError(f"`record` takes a function, not a {type(function).__name__}")
    # An object such as NDSL's quantity stands for the array that it wraps.
    named = tuple(
        one if isinstance(one, str) or kind_of(one) is Kind.ARRAY else getattr(one, "data", one) for one in scratch
    )
    for number, one in enumerate(named):
        if not isinstance(one, str) and (kind_of(one) is not Kind.ARRAY or memory.span(one) is None):
            raise TypeError(f"`scratch[{number}]` must be a field or a name, not a {type(one).__name__}")
    return Recorded(function, Declarations(_place_of(function), tuple(host), tuple(skip), named))
