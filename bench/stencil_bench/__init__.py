"""Races ICON4Py's programs on stencil-mlir, gtfn and DaCe. `docs/benchmarks.md` has the usage and the rules."""

import os
import sys

# GT4Py, DaCe and CuPy read these when they are imported, and CMake when it starts.
os.environ.setdefault("CXXFLAGS", "-fPIC -O3 -march=native")
os.environ.setdefault("CUPY_ACCELERATORS", "")  # CUB takes seconds to compile, and only checks would use it
os.environ.setdefault("CMAKE_TOOLCHAIN_FILE", os.path.join(os.path.dirname(__file__), "without_mpi.cmake"))
os.environ["GT4PY_BUILD_JOBS"] = "0"

# GT4Py recurses through GTIR, and graupel's is deep.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))
