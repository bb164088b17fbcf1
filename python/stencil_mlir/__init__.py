"""A compiler for weather and climate stencils.

`column` takes a Python function of one column, `program` one of whole fields, and `compile` takes MLIR.
`stencil_mlir.gt4py` has backends for `gt4py.next`, and importing `stencil_mlir.cartesian` registers those for
`gt4py.cartesian`.
"""

from ._compile import Compiled, Table, compile, starting_at
from ._errors import ArgumentError, CompileError, FaultError, RecordError
from ._functions import ColumnFunction, FieldProgram, HalfLevels, Levels, column, periodic, program
from ._mesh import Mesh, open_mesh
from ._native import VERSION
from ._profile import Profile, profile
from ._ranks import Decomposition
from ._record import Recorded, record

__all__ = [
    "ArgumentError",
    "ColumnFunction",
    "CompileError",
    "Compiled",
    "Decomposition",
    "FaultError",
    "FieldProgram",
    "HalfLevels",
    "Levels",
    "Mesh",
    "Profile",
    "RecordError",
    "Recorded",
    "Table",
    "column",
    "compile",
    "open_mesh",
    "periodic",
    "profile",
    "program",
    "record",
    "starting_at",
]
__version__ = VERSION
