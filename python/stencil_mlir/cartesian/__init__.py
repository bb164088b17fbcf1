"""Backends for `gt4py.cartesian`. Importing this module registers them, as in `gtscript.stencil("stencil:cpu")`."""

from .._backend_options import Tuned
from ._backend import register
from ._ndsl import ndsl_backend
from ._tools import explain, to_mlir, tune

__all__ = ["Tuned", "explain", "ndsl_backend", "register", "to_mlir", "tune"]

register("stencil:cpu", "cpu")
register("stencil:gpu", "gpu")
register("stencil:gpu_staged", "gpu_staged")
