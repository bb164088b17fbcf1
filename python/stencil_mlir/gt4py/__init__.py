"""GT4Py backends: `program.with_backend(stencil_mlir.gt4py.cpu)`."""

from ._backend import make_backend, to_mlir

__all__ = ["cpu", "gpu", "gpu_staged", "make_backend", "to_mlir"]

#: This machine's cores and vector units.
cpu = make_backend("cpu")
#: An NVIDIA GPU, on CuPy or DLPack arrays.
gpu = make_backend("gpu")
#: An NVIDIA GPU, on NumPy arrays that are copied around each call.
gpu_staged = make_backend("gpu_staged")
