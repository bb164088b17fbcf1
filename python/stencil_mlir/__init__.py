"""A compiler for weather and climate stencils.

`column` takes a Python function of one column, and `compile` takes MLIR. `stencil_mlir.gt4py` has backends for
`gt4py.next`, and importing `stencil_mlir.cartesian` registers those for `gt4py.cartesian`.
"""

from ._columns import ColumnFunction, HalfLevels, Levels, column
from ._compile import Compiled, Table, compile, starting_at
from ._errors import ArgumentError, CompileError, FaultError, RecordError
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
    "profile",
    "record",
    "starting_at",
]
__version__ = VERSION
