"""The adapters for Python functions: `stencil_mlir.column` for one column, and `stencil_mlir.program` for whole fields."""

from .arguments import HalfLevels, Levels
from .columns import ColumnFunction, column
from .objects import periodic
from .whole import FieldProgram, program

__all__ = ["ColumnFunction", "FieldProgram", "HalfLevels", "Levels", "column", "periodic", "program"]
