"""Runs the code of the README, of the tutorials and of the page on real data, as a reader would paste it."""

import os
import pathlib
import re
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import stencil_mlir
from mesh import random
from mesh_files import ICON, ROOT, mpas, ugrid_sphere, write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(page):
    """Runs a page's Python as one file, and returns its variables."""
    script = pathlib.Path("model.py").absolute()
    script.write_text("\n\n".join(blocks(page, "python")))
    return runpy.run_path(str(script))


def test_the_readme(capsys):
    run("README.md")
    t = xr.load_dataarray("t.nc")
    assert 255 < t.where(abs(t.lat - 25) < 2).mean() < 275 and "diffuse" in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["ICON", "MPAS", "UGRID"])
def test_real_data_is_diffused_on_each_kind_of_mesh(kind):
    if kind == "ICON":
        shutil.copy(ICON / "regional_R2B4.nc", "mesh.nc")
    else:
        write("mesh.nc", mpas() if kind == "MPAS" else ugrid_sphere())
    mesh = stencil_mlir.open_mesh("mesh.nc")
    cell = next(iter(mesh.file_dims))
    coords = {name: (cell, one.values, one.attrs) for name, one in mesh.coordinates("Cell").items()}
    coords["time"] = np.array(["2020-01-01", "2020-01-02"], "datetime64[ns]")
    state = xr.DataArray(random(0, 2, mesh.cells), coords, ["time", cell], "psi", dict(units="kg m-2"))
    state.to_netcdf("state.nc", encoding=dict(psi=dict(dtype="int16", scale_factor=np.float32(1e-3), _FillValue=-1)))
    run("docs/data.md")
    before, after = xr.load_dataarray("state.nc")[-1], xr.load_dataarray("result.nc")
    xr.testing.assert_identical(after, before.copy(data=after.values))
    assert mesh.format == kind and after.std() < 0.8 * before.std()
    area = mesh.cell_area.values
    assert area @ after.values == pytest.approx(area @ before.values, rel=1e-13)


def test_shallow_water():
    variables = run("docs/tutorials/shallow-water.md")
    # The mountain has raised a wave of some hundred metres, and nothing has blown up.
    assert 100 < abs(variables["result"] - variables["surface"]).max() < 1000
    assert os.path.getsize("shallow-water.png") > 0


def test_speeding_up():
    variables = run("docs/tutorials/speeding-up.md")
    for name, expected in [("before", ["strided fields"]), ("after", [])]:
        (variant,) = variables[name]._recorder.programs["decay"].variants.values()
        assert [cause for cause, _ in variant.findings[1]] == expected
    assert os.path.getsize("speeding-up.png") > 0


@pytest.mark.skipif(
    not shutil.which("gfortran") or "STENCIL_BIN" not in os.environ, reason="it needs gfortran and STENCIL_BIN"
)
def test_fortran():
    page = "docs/tutorials/fortran.md"
    for code in blocks(page, "python") + blocks(page, "fortran"):
        pathlib.Path(code.split()[1]).write_text(code)
    path = os.pathsep.join([os.environ["STENCIL_BIN"], os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | dict(PATH=path, STENCIL_PYTHON=sys.executable, OMP_WAIT_POLICY="passive")
    (commands,) = blocks(page, "sh")
    printed = subprocess.run(
        ["sh", "-ec", commands], env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    assert "Every bit agrees" in printed and np.fromfile("plate.bin").max() > 90
    assert os.path.getsize("fortran.png") > 0
