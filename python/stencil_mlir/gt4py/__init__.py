"""GT4Py backends: `program.with_backend(stencil_mlir.gt4py.cpu)`."""

from ._backend import make_backend, to_mlir
from ._tuning import Tuned, explain, tune

__all__ = ["Tuned", "cpu", "explain", "gpu", "gpu_staged", "make_backend", "to_mlir", "tune"]

#: This machine's cores and vector units.
cpu = make_backend("cpu")
#: An NVIDIA GPU, on CuPy or DLPack arrays.
gpu = make_backend("gpu")
#: An NVIDIA GPU, on NumPy arrays that are copied around each call.
gpu_staged = make_backend("gpu_staged")
