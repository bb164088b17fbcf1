"""The decomposition of a grid among MPI ranks."""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _arrays, _native
from ._errors import ArgumentError


class Decomposition:
    """How the ranks of an mpi4py communicator share out a grid.

    All ranks must make it, call its methods and call its programs together. If one is refused, so are all.
    """

    def __init__(self, communicator: Any) -> None:
        if not hasattr(communicator, "py2f"):
            raise ArgumentError(f"a communicator must be mpi4py's, not a {type(communicator).__name__}")
        self._native = _native.Decomposition(communicator.py2f())

    def add_points(self, dim: str, numbers: Any, owned: int) -> None:
        """Declares the global numbers of this rank's cells, edges or vertices, of which it owns the first `owned`."""
        with self._together():
            numbers = np.asarray(_arrays.unmasked(numbers, "the list of global numbers ", "number"))
            if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
                raise ArgumentError(f"global numbers are 1 axis of integers, not {numbers.ndim} of {numbers.dtype}")
            if not 0 <= operator.index(owned) <= len(numbers):
                raise ArgumentError(f"a rank cannot own {owned} of {len(numbers)} points")
            listed = numbers.astype(np.int64).tolist()
        self._native.add_points(str(dim), listed, owned)

    def add_block(self, dim: str, start: int, stop: int) -> None:
        """Declares the range of positions that this rank owns along an axis of a structured grid."""
        with self._together():
            ends = [int(np.int64(operator.index(end))) for end in (start, stop)]
        self._native.add_block(str(dim), *ends)

    @contextlib.contextmanager
    def _together(self) -> Iterator[None]:
        """Reports an exception in the `with` block to the other ranks, which would otherwise wait for this one."""
        try:
            yield
        except Exception as error:
            self._native.refuse(str(error))
            raise
