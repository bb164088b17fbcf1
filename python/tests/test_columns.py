"""The examples of column physics, against NumPy, the interpreter and plain Python, and their manual."""

import pathlib
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

import stencil_mlir

ROOT = pathlib.Path(__file__).parents[2]
FOLDER = ROOT / "examples/columns"
REFERENCE, FUNCTIONS, KESSLER = (
    runpy.run_path(str(FOLDER / f"{name}.py")) for name in ("reference", "functions", "kessler")
)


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


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("name", REFERENCE["CASES"])
def test_a_function_gives_the_bits_of_its_mlir(name, order, target):
    arguments, expected = REFERENCE["CASES"][name](np.random.default_rng(2), cells=83, levels=43)
    ours, interpreted = (REFERENCE["laid_out"](arguments, order) for _ in range(2))
    REFERENCE["call"](FUNCTIONS[name].with_options(target="gpu_staged" if target == "gpu" else target), ours)
    stencil_mlir.compile(FOLDER / f"{name}.mlir", "interpreter")(**interpreted)
    for output in expected():
        assert ours[output].tobytes() == interpreted[output].tobytes(), output


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 5e-5)])
def test_kessler(dtype, tolerance, target):
    before = {name: x.astype(dtype) for name, x in KESSLER["showers"](np.random.default_rng(3), 45, 30).items()}
    ours, plain = (REFERENCE["laid_out"](before, "C") for _ in range(2))
    for fields, own_target in (ours, "gpu_staged" if target == "gpu" else target), (plain, "python"):
        fields["ground"] = KESSLER["kessler"].with_options(target=own_target)(**fields, dt=120.0)
    for name, values in plain.items():
        np.testing.assert_allclose(ours[name], values, 0, tolerance * values.max(), err_msg=name)

    def water(fields):
        return ((fields["qv"] + fields["qc"] + fields["qr"]) * fields["rho"] * fields["dz"]).sum(axis=1)

    assert ours["ground"].dtype == dtype and ours["ground"].max() > 0.5
    assert min(ours[name].min() for name in ("qv", "qc", "qr")) >= 0
    np.testing.assert_allclose(water(ours) + ours["ground"], water(before), tolerance)


@pytest.mark.parametrize("page", ["column-functions.md", "solvers.md", "tutorials/physics.md"])
def test_the_manual_runs(page, tmp_path):
    code = "".join(re.findall("```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))
    (tmp_path / "page.py").write_text(code)
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, check=True)


@pytest.mark.exhaustive
def test_rain_in_the_baroclinic_wave():
    command = [sys.executable, ROOT / "examples/moist_wave.py", "--steps", "4"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    *_, fallen, water = np.loadtxt(lines[-4:], unpack=True)
    assert fallen[-1] > 0.1
    np.testing.assert_allclose(water, water[0], 1e-9)
