"""The package's exceptions, which the native code raises too."""


class CompileError(Exception):
    """The program cannot be compiled."""

    __module__ = "stencil_mlir"


class ArgumentError(ValueError, TypeError):
    """The call was refused, and nothing was written. The cause may be an argument's type or its value."""

    __module__ = "stencil_mlir"


class FaultError(RuntimeError):
    """A bad value has reached an output. Outputs may have been written."""

    __module__ = "stencil_mlir"


class RecordError(Exception):
    """The function does something that a recording cannot replay, or that a library cannot hold."""

    __module__ = "stencil_mlir"
