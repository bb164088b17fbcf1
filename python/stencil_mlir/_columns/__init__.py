"""`stencil_mlir.column`: the adapter that runs a Python function of one column over all columns."""

from .arguments import HalfLevels, Levels
from .function import ColumnFunction, column

__all__ = ["ColumnFunction", "HalfLevels", "Levels", "column"]
