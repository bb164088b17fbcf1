"""The command-line tools. They lie in the package's one shared library, which holds MLIR and LLVM."""

import functools
import os
import signal
import sys

from . import _native


def _main(name: str) -> int:
    # Python's own handler would not run before the tool returns.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("STENCIL_PYTHON", sys.executable)
    return _native.run_tool(name, [name, *sys.argv[1:]])


stencil_compile = functools.partial(_main, "stencil-compile")
stencil_opt = functools.partial(_main, "stencil-opt")
stencil_run = functools.partial(_main, "stencil-run")
