"""A compiler for weather and climate stencils.

`compile` takes MLIR. `stencil_mlir.gt4py` has backends for `gt4py.next`, and importing `stencil_mlir.cartesian` registers
those for `gt4py.cartesian`.
"""

from ._compile import Compiled, Table, compile, starting_at
from ._errors import ArgumentError, CompileError, FaultError, RecordError
from ._mesh import Mesh, open_mesh
from ._native import VERSION
from ._profile import Profile, profile
from ._ranks import Decomposition
from ._record import Recorded, record

__all__ = [
    "ArgumentError",
    "CompileError",
    "Compiled",
    "Decomposition",
    "FaultError",
    "Mesh",
    "Profile",
    "RecordError",
    "Recorded",
    "Table",
    "compile",
    "open_mesh",
    "profile",
    "record",
    "starting_at",
]
__version__ = VERSION
