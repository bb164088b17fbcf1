"""A small stand-in for CuPy: arrays in CUDA memory that offer nothing but DLPack.

It needs only the CUDA driver, or an emulation of it. Each array has a host copy with the same layout,
on which NumPy does the indexing.
"""

import ctypes
import dataclasses
import functools
import sys
import weakref

import numpy as np
from gt4py.next import DeviceType, common
from gt4py.next.embedded import nd_array_field

import stencil_mlir.gt4py

DLPACK_CUDA = 2


@functools.cache
def driver():
    library = ctypes.CDLL("libcuda.so.1")
    context = ctypes.c_void_p()
    assert library.cuInit(0) == 0
    assert library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert library.cuCtxSetCurrent(context) == 0
    return library


class Allocation:
    def __init__(self, host):
        self.host_address, end = np.lib.array_utils.byte_bounds(host)
        self.size, self.address = ctypes.c_size_t(end - self.host_address), ctypes.c_uint64()
        assert driver().cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(max(self.size.value, 1))) == 0
        weakref.finalize(self, driver().cuMemFree_v2, self.address)
        self.upload()

    def upload(self):
        assert driver().cuMemcpyHtoD_v2(self.address, ctypes.c_void_p(self.host_address), self.size) == 0

    def download(self):
        assert driver().cuMemcpyDtoH_v2(ctypes.c_void_p(self.host_address), self.address, self.size) == 0


class Array:
    def __init__(self, host, allocation=None):
        self.host, self.allocation = host, allocation or Allocation(host)
        self.shape, self.ndim, self.dtype = host.shape, host.ndim, host.dtype
        #: The stream that each call of `__dlpack__` was given.
        self.export_streams = []

    def __getitem__(self, index):
        return Array(self.host[index], self.allocation)

    def __setitem__(self, index, value):
        self.allocation.download()
        self.host[index] = value.get() if isinstance(value, Array) else value
        self.allocation.upload()

    def get(self):
        self.allocation.download()
        return self.host.copy()

    def copy(self):
        return Array(self.get())

    def max(self):
        return Array(np.array(self.get().max()))

    def __reduce__(self):
        """Gives a copy of the array its own device memory, as CuPy does."""
        return Array, (self.get(),)

    def __array_namespace__(self, api_version=None):
        return sys.modules[__name__]

    def __dlpack_device__(self):
        return DLPACK_CUDA, 0

    def __dlpack__(self, *, stream=None, max_version=None, copy=None):
        """Returns the host copy's capsule, with the address and the device replaced."""
        self.export_streams.append(stream)
        capsule = self.host.__dlpack__(max_version=max_version)
        name, header_bytes = (b"dltensor_versioned", 32) if max_version else (b"dltensor", 0)
        unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name) + header_bytes
        ctypes.c_uint64.from_address(tensor).value += self.allocation.address.value - self.allocation.host_address
        ctypes.c_int32.from_address(tensor + 8).value = DLPACK_CUDA
        return capsule


class Interface:
    """Offers an `Array` through `__cuda_array_interface__`, with further `entries`, and nothing else."""

    def __init__(self, array, **entries):
        self.array, self.entries = array, entries

    @property
    def __cuda_array_interface__(self):
        host, allocation = self.array.host, self.array.allocation
        data = host.ctypes.data - allocation.host_address + allocation.address.value, False
        return dict(version=3, shape=host.shape, strides=host.strides, typestr=host.dtype.str, data=data) | self.entries


def new_stream():
    """Returns a new CUDA stream that waits for no other stream."""
    handle = ctypes.c_void_p()
    assert driver().cuStreamCreate(ctypes.byref(handle), 1) == 0
    return handle.value


# The names below let GT4Py use this module as the array namespace of `Array`.
dtype = np.dtype
vars().update({kind.__name__: kind for kind in np.sctypeDict.values() if np.dtype(kind).kind in "biuf"})


def asarray(data, dtype=None, device=None):
    return data if isinstance(data, Array) else Array(np.array(data, dtype=dtype))


@dataclasses.dataclass(frozen=True, eq=False)
class Field(nd_array_field.NdArrayField):
    array_ns = sys.modules[__name__]

    def asnumpy(self):
        return self.ndarray.get()


@dataclasses.dataclass(frozen=True, eq=False)
class Connectivity(nd_array_field.NdArrayConnectivityField):
    array_ns = sys.modules[__name__]

    def asnumpy(self):
        return self.ndarray.get()


common._field.register(Array, Field.from_array)
common._connectivity.register(Array, Connectivity.from_array)


class Allocator:
    __gt_device_type__ = device_type = DeviceType.CUDA

    def __gt_allocate__(self, *args, **kwargs):
        host = stencil_mlir.gt4py.gpu_staged.allocator.__gt_allocate__(*args, **kwargs)
        return dataclasses.replace(host, ndarray=Array(host.ndarray))


gpu = dataclasses.replace(stencil_mlir.gt4py.gpu, allocator=Allocator())
