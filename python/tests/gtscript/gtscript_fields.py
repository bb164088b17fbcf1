"""The types and the data that the GTScript tests share."""

import numpy as np
from gt4py.cartesian.gtscript import IJ, Field

Floats, Singles, Integers, Flags = Field[np.float64], Field[np.float32], Field[np.int64], Field[np.bool_]
FloatPlane, IntegerPlane = Field[IJ, np.float64], Field[IJ, np.int64]

SHAPE = (5, 4, 6)


def noise(count, shape=SHAPE):
    """Returns `count` different arrays, with I contiguous."""
    rng = np.random.default_rng(1)
    return [np.asfortranarray(rng.uniform(-4, 4, shape)) for _ in range(count)]


def integers(low, high, shape=SHAPE):
    """Returns integers from `low` up to and including `high`."""
    return np.asfortranarray(np.random.default_rng(2).integers(low, high + 1, shape))


def row(values, dtype=np.float64):
    """Returns a field that has the values along I."""
    return np.array(values, dtype).reshape(-1, 1, 1)
