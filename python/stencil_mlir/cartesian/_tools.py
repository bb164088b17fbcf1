"""Explains and tunes one call of a stencil, and writes a stencil as MLIR."""

import inspect
import os
from typing import Any, NamedTuple

from gt4py.cartesian import backend, gtscript
from gt4py.cartesian.lazy_stencil import LazyStencil
from gt4py.cartesian.stencil_object import FrozenStencil

from .._backend_options import BackendOptions, Tuned
from .._program import Program
from . import _arguments, _backend, _gtir
from ._stencil import Stencil

#: The name of a backend that only imports stencils, which is registered when it is first needed.
_IMPORTER = "stencil:to_mlir"


class _Call(NamedTuple):
    stencil: Stencil
    program: Program
    args: tuple[Any, ...]
    #: The user's objects, in the order of `args`.
    given: list[Any]


def _intercept(callable_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
    """Lets GT4Py process a call of a stencil, and returns what would run. Nothing does."""
    is_frozen = isinstance(callable_, FrozenStencil)
    stencil = callable_.stencil_object if is_frozen else getattr(callable_, "implementation", callable_)
    if not isinstance(stencil, Stencil) or stencil._options.target == "interpreter":
        raise ValueError("the stencil needs one of our compiling backends, such as `stencil:cpu`")
    calls: list[_Call] = []

    def record(_: Stencil, /, _domain_: Any, _origin_: Any, exec_info: Any = None, **arguments: Any) -> None:
        program, bound = stencil._native.bind(_domain_, _origin_, arguments, 0)
        calls.append(_Call(stencil, program, bound, [arguments[name] for name, *_ in stencil._native.arguments()]))

    recorder = type("Recorder", (type(stencil),), {"run": record, "_instance": None})()
    (recorder.freeze(origin=callable_.origin, domain=callable_.domain) if is_frozen else recorder)(*args, **kwargs)
    return calls[0]


def explain(stencil: Any, /, *args: Any, **kwargs: Any) -> str:
    """Returns the compiler's choices and kernels for `stencil(*args, **kwargs)`, with source lines. Nothing runs."""
    call = _intercept(stencil, args, kwargs)
    return call.program.explain(call.args, {})


def tune(stencil: Any, file: str | os.PathLike[str] | None, /, *args: Any, **kwargs: Any) -> Tuned:
    """Times `stencil(*args, **kwargs)` under many schedules. Its fields keep their values.

    Args:
        file: A file of schedules to save the best in, for the option `schedules=file`. Other entries stay.
    """
    call = _intercept(stencil, args, kwargs)
    given = {id(described): field for described, field in zip(call.args, call.given)}
    return call.stencil._options.tune(
        call.stencil.options["name"],
        call.program,
        call.args,
        {},
        lambda field: _arguments.array_of(given[id(field)]),
        file,
    )


def to_mlir(stencil: Any, /, *, locations: bool = False) -> str:
    """Returns a stencil as text that `stencil-opt`, `stencil-run` and `stencil-compile` accept.

    Args:
        stencil: A stencil of one of our backends, or a lazy one of any. A definition, or another backend's stencil, is
            parsed again with no `externals` and no `dtypes`.
        locations: Whether to give each op its position in the Python source.
    """
    if isinstance(stencil, FrozenStencil):
        stencil = stencil.stencil_object
    if isinstance(stencil, LazyStencil):
        # Building it could start another backend's C++ compiler.
        _gtir.restore_externals(stencil.builder)
        parsed = _gtir.parse(stencil.builder)
        native = _backend.import_stencil(parsed.json, parsed.name, BackendOptions("interpreter").settings(parsed.name))
        return str(native.general_program().mlir(locations))
    if not isinstance(stencil, Stencil):
        stencil = _import_again(stencil)
    return str(stencil._native.general_program().mlir(locations))


def _import_again(stencil: Any) -> Stencil:
    definition, options = getattr(stencil, "definition_func", stencil), getattr(stencil, "options", {})
    if not inspect.isfunction(definition):
        raise TypeError(f"a {type(stencil).__name__} is not a stencil")
    if getattr(definition, "_gtscript_", {}).get("imported") or "__externals__" in definition.__code__.co_names:
        raise TypeError("only our backends remember a stencil's externals, so build it with `stencil:cpu`")
    if _IMPORTER not in backend.REGISTRY:
        _backend.register(_IMPORTER, "interpreter", cache=False)
    kept = {key: options[key] for key in ("name", "literal_int_precision", "literal_float_precision") if key in options}
    return gtscript.stencil(_IMPORTER, definition, **kept)
