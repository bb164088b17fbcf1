"""A compiler for weather and climate stencils.

`compile` takes MLIR. `stencil_mlir.gt4py` has backends for `gt4py.next`, and importing `stencil_mlir.cartesian` registers
those for `gt4py.cartesian`.
"""

from ._compile import Compiled, Table, compile, starting_at
from ._errors import ArgumentError, CompileError, FaultError
from ._mesh import Mesh, open_mesh
from ._native import VERSION
from ._profile import Profile, profile
from ._ranks import Decomposition

__all__ = [
    "ArgumentError",
    "CompileError",
    "Compiled",
    "Decomposition",
    "FaultError",
    "Mesh",
    "Profile",
    "Table",
    "compile",
    "open_mesh",
    "profile",
    "starting_at",
]
__version__ = VERSION
