"""A grid that MPI ranks share out."""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _arrays, _native
from ._native import ArgumentError


class Decomposition:
    """How the ranks of an mpi4py communicator share out a grid.

    All ranks must make it, call its methods and call its programs together. If one is refused, so are all.
    """

    def __init__(self, communicator: Any) -> None:
        if not hasattr(communicator, "py2f"):
            raise ArgumentError(f"a communicator must be mpi4py's, not a {type(communicator).__name__}")
        self._native = _native.Decomposition(communicator.py2f())

    def add_points(self, dim: str, numbers: Any, owned: int) -> None:
        """The global number of each of this rank's cells, edges or vertices. The first `owned` are its own."""
        with self._together():
            numbers = np.asarray(_arrays.unmasked(numbers, "the list of global numbers ", "number"))
            if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
                raise ArgumentError(f"global numbers are 1 axis of integers, not {numbers.ndim} of {numbers.dtype}")
            if not 0 <= operator.index(owned) <= len(numbers):
                raise ArgumentError(f"a rank cannot own {owned} of {len(numbers)} points")
            listed = numbers.astype(np.int64).tolist()
        self._native.add_points(str(dim), listed, owned)

    def add_block(self, dim: str, start: int, stop: int) -> None:
        """The positions along an axis of a structured grid that are this rank's own."""
        with self._together():
            ends = [int(np.int64(operator.index(end))) for end in (start, stop)]
        self._native.add_block(str(dim), *ends)

    @contextlib.contextmanager
    def _together(self) -> Iterator[None]:
        """Tells the other ranks of a failure, which would otherwise leave them waiting."""
        try:
            yield
        except Exception as error:
            self._native.refuse(str(error))
            raise
