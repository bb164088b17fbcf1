"""Writes a GT4Py program or stencil as MLIR, for `stencil-compile`.

The arguments are `MODULE:PROGRAM`, the file to write, and either `MODULE:OFFSET_PROVIDER` or tables as
`NAME,SOURCE,TARGET,WIDTH`. Each half of GT4Py is imported only if the program is written in it.
"""

import inspect
import pkgutil
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import CompileError

#: The recursion limit for GT4Py, which recurses through its IR. That is deep for programs such as ICON's microphysics.
_RECURSION_LIMIT = 10_000


def _table(name: str, source: str, target: str, width: str) -> Any:
    """Returns a placeholder connectivity of the given type, as the import needs no entries."""
    import gt4py.next as gtx

    dims = gtx.Dimension(source), gtx.Dimension(name, gtx.DimensionKind.LOCAL)
    return gtx.as_connectivity(dims, gtx.Dimension(target), np.zeros((1, int(width)), np.int32), skip_value=-1)


def _find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except CompileError as error:
        sys.exit(str(error))
    except (ImportError, AttributeError, ValueError) as error:
        sys.exit(f"error: cannot find {name}: {error}")


def _program_to_mlir(program: Any, tables: tuple[str, ...]) -> str:
    from .gt4py import to_mlir

    if len(tables) == 1:
        provider = _find(tables[0])
    else:
        provider = {table.partition(",")[0]: _table(*table.split(",")) for table in tables}
    if not isinstance(provider, dict):
        sys.exit(f"error: {tables[0]} is a {type(provider).__name__}, not a dict of neighbour tables")
    return to_mlir(program, offset_provider=provider, locations=True)


def _stencil_to_mlir(name: str, stencil: Any) -> str:
    from gt4py.cartesian.definitions import GTError

    from .cartesian import to_mlir

    try:
        return to_mlir(stencil, locations=True)
    except (GTError, TypeError, ValueError) as error:
        sys.exit(f"error: {name}: {error}")


def main(name: str, file: str, *tables: str) -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    program = _find(name)
    is_definition = inspect.isfunction(program) and "computation" in program.__code__.co_names
    is_stencil = is_definition or type(program).__name__ == "LazyStencil" or hasattr(program, "field_info")
    if not (is_stencil or hasattr(program, "with_backend")):
        sys.exit(f"error: {name} is a {type(program).__name__}, not a GT4Py program")
    try:
        text = _stencil_to_mlir(name, program) if is_stencil else _program_to_mlir(program, tables)
    except CompileError as error:
        sys.exit(str(error))
    Path(file).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
