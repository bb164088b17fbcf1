"""A compiler for weather and climate stencils. `stencil_mlir.gt4py` has the GT4Py backends."""

from ._native import VERSION, ArgumentError, CompileError

__all__ = ["ArgumentError", "CompileError"]
__version__ = VERSION
