"""`stencil_mlir.record`, which replays a function's calls of programs with no Python between them.

`trace.py` follows the function's bytecode without running it, and gives the graph that `graph.py` describes.
`replay.py` runs that graph.
"""

from .recorded import Recorded, record

__all__ = ["Recorded", "record"]
