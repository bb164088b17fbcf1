"""The examples of column physics, against NumPy and against the interpreter."""

import pathlib
import runpy

import numpy as np
import pytest

import stencil_mlir

FOLDER = pathlib.Path(__file__).parents[2] / "examples/columns"
REFERENCE = runpy.run_path(str(FOLDER / "reference.py"))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("name", REFERENCE["CASES"])
def test_example(name, order, target):
    arguments, expected = REFERENCE["CASES"][name](np.random.default_rng(1), cells=83, levels=43)
    compiled, interpreted = (REFERENCE["laid_out"](arguments, order) for _ in range(2))
    stencil_mlir.compile(FOLDER / f"{name}.mlir", "gpu_staged" if target == "gpu" else target)(**compiled)
    stencil_mlir.compile(FOLDER / f"{name}.mlir", "interpreter")(**interpreted)

    outputs = expected()
    REFERENCE["check"](interpreted, outputs)
    for output in outputs:
        assert compiled[output].tobytes() == interpreted[output].tobytes(), output
        assert not np.array_equal(compiled[output], arguments[output]), output
