"""GT4Py backends: `program.with_backend(stencil_mlir.gt4py.cpu)`."""

from .._backend_options import Tuned
from . import _entry_points
from ._backend import make_backend, to_mlir
from ._tuning import explain, tune

__all__ = ["Tuned", "cpu", "explain", "gpu", "gpu_staged", "make_backend", "to_mlir", "tune"]

_entry_points.install()

#: The backend for this machine's cores and vector units.
cpu = make_backend("cpu")
#: The backend for an NVIDIA GPU, on CuPy or DLPack arrays.
gpu = make_backend("gpu")
#: The backend for an NVIDIA GPU, on NumPy arrays that each call copies to the GPU and back.
gpu_staged = make_backend("gpu_staged")
