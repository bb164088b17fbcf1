"""The layouts in which each target runs fastest."""

import contextlib
import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from gt4py.next import DeviceType, common
from gt4py.next import custom_layout_allocators as layouts
from gt4py.storage import allocators

from .. import _native

_CACHE_LINE = 64
_GPU_LINE = 128


def _host_bytes(shape: tuple[int], dtype: np.dtype) -> np.ndarray:
    return np.asarray(_native.HostMemory(shape[0])).view(dtype)


def _in_order(dims: Sequence[common.Dimension]) -> allocators.BufferLayoutMap:
    """GT4Py orders dimensions horizontal, local, vertical, so the last is the one to make contiguous."""
    return allocators.BufferLayoutMap(tuple(range(len(dims))))


class _ColumnAllocator(layouts.BaseFieldBufferAllocator[Any]):
    """Starts each column on a cache line. Short rows, such as a cell's three weights, are not padded."""

    def __gt_allocate__(
        self,
        domain: common.Domain,
        dtype: Any,
        device_id: int = 0,
        aligned_index: Sequence[common.NamedIndex] | None = None,
    ) -> allocators.TensorBuffer[Any, Any]:
        is_column = domain.ndim > 0 and domain.dims[-1].kind != common.DimensionKind.LOCAL
        is_long = is_column and domain.shape[-1] * dtype.byte_size >= _CACHE_LINE
        alignment = self.byte_alignment if is_long or aligned_index else dtype.byte_size
        plain = layouts.BaseFieldBufferAllocator(self.device_type, self.array_utils, self.layout_mapper, alignment)
        return plain.__gt_allocate__(domain, dtype, device_id, aligned_index)


_HOST_ARRAYS = dataclasses.replace(allocators.numpy_array_utils, empty=_host_bytes)

COLUMNS = _ColumnAllocator(DeviceType.CPU, _HOST_ARRAYS, _in_order, _CACHE_LINE)
LEVELS_ON_HOST = layouts.BaseFieldBufferAllocator(
    DeviceType.CPU, _HOST_ARRAYS, layouts.horizontal_first_layout_mapper, _GPU_LINE
)
# GT4Py's own has the layout that we want. Without CuPy it explains what is missing when it is used.
LEVELS_ON_DEVICE = layouts.StandardGPUFieldBufferAllocator()


@dataclasses.dataclass(frozen=True)
class OnDevice:
    """`LEVELS_ON_DEVICE`, on one GPU whichever is current."""

    number: int

    @property
    def __gt_device_type__(self) -> DeviceType:
        return LEVELS_ON_DEVICE.__gt_device_type__

    def __gt_allocate__(self, *args: Any, **kwargs: Any) -> allocators.TensorBuffer[Any, Any]:
        cupy = sys.modules.get("cupy")
        with cupy.cuda.Device(self.number) if cupy else contextlib.nullcontext():
            return LEVELS_ON_DEVICE.__gt_allocate__(*args, **kwargs)
