"""Gets the IR of a field operator, for a function of whole fields that calls it."""

import inspect
from typing import Any

from gt4py.next import common

from .._errors import CompileError
from . import _allocators, _backend, _gtir


def signature(operator: Any) -> tuple[str, list[str]]:
    """Returns an operator's name, and the names of its parameters."""
    definition = operator.definition_stage.definition
    if "axis" in (operator.definition_stage.attributes or {}):
        place = f"{definition.__code__.co_filename}:{definition.__code__.co_firstlineno}:1"
        raise CompileError(f"{place}: error: `{definition.__name__}` is a scan; call it from a field operator")
    return definition.__name__, list(inspect.signature(definition).parameters)


def to_json(operator: Any, offset_provider: common.OffsetProvider) -> str:
    """Returns the GTIR of a program that applies an operator. Of the neighbour tables, only the types matter."""
    found: list[str] = []

    def record(compilable: _gtir.Compilable) -> Any:
        found.append(_gtir.to_json(compilable))
        return _backend._Executable(_backend._Compiler("interpreter").import_program(compilable), None)

    backend = _backend._Backend("stencil_mlir.program", record, _allocators.VERTICAL_CONTIGUOUS, _backend._FRONTEND)
    compiled = operator.with_backend(backend).compile(offset_provider=offset_provider)
    for job in compiled._compiled_programs._compilation_jobs.values():
        job.result()
    return found[0]
