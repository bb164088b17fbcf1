"""A compiler for weather and climate stencils.

`compile` takes MLIR. `stencil_mlir.gt4py` has backends for `gt4py.next`, and importing `stencil_mlir.cartesian` registers
those for `gt4py.cartesian`.
"""

from ._compile import Compiled, Table, compile, starting_at
from ._errors import ArgumentError, CompileError, FaultError, RecordError
from ._native import VERSION
from ._ranks import Decomposition
from ._record import Recorded, record

__all__ = [
    "ArgumentError",
    "CompileError",
    "Compiled",
    "Decomposition",
    "FaultError",
    "RecordError",
    "Recorded",
    "Table",
    "compile",
    "record",
    "starting_at",
]
__version__ = VERSION
