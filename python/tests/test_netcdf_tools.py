"""`stencil-run` on real data, with the package's `netCDF4` and with the system's libnetcdf."""

import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import stencil_mlir
from mesh import random
from mesh_files import ROOT, mpas, ugrid_sphere, write
from stencil_mlir import _native

DOUBLE = """
stencil.dim @Cell horizontal
stencil.dim @K vertical
!field = !stencil.field<@Cell x @K, f64>
stencil.program @double(%a: !field, %out: !field, %cells: index {default = "cells"}, %levels: index {default = "levels"}) {
  %c0 = arith.constant 0 : index
  %in = stencil.load %a : !field
  %twice = stencil.apply (%c: @Cell, %k: @K) -> f64 {
    %x = stencil.access %in[%c, %k] : <@Cell x @K, f64>
    %y = arith.addf %x, %x : f64
    stencil.yield %y : f64
  }
  stencil.store %twice into %out [@Cell = %c0 to %cells, @K = %c0 to %levels] : !field
}
"""
MODEL = """
import gt4py.next as gtx
from gt4py.next import neighbor_sum
from stencil_mlir.gt4py.dims import C2E2C, C2E2CDim, Cell

@gtx.field_operator
def total(a: gtx.Field[gtx.Dims[Cell], float]) -> gtx.Field[gtx.Dims[Cell], float]:
    return neighbor_sum(a(C2E2C), axis=C2E2CDim)
"""
STORED = np.arange(3 * 2 * 42, dtype=np.uint8).reshape(3, 2, 42)
PACKING = dict(scale_factor=np.float32(0.1), add_offset=np.float32(270), _FillValue=np.uint8(100))
STATE = {
    "T": ("Time lev nCells", STORED, PACKING | dict(units="K", coordinates="lon h2m", valid_max=np.uint8(250))),
    "Time": ("Time", [0, 6, 12], dict(units="hours since 2020-01-01", bounds="absent")),
    "lev": ("lev", [500.0, 850.0], dict(units="hPa", _FillValue=np.nan)),
    "lon": ("nCells", np.arange(42, dtype=np.float32), dict(units="degrees_east")),
    "h2m": ("", 2.0),
}
SMALL = "double.mlir --grid mesh.nc --levels 2"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STENCIL_PYTHON", sys.executable)
    pathlib.Path("double.mlir").write_text(DOUBLE)
    write("mesh.nc", mpas())
    write("state.nc", STATE)


@pytest.fixture(params=["netCDF4", "libnetcdf"])
def run(request, capfd):
    """A function that runs `stencil-run`, checks its exit status, and returns its standard error."""
    if request.param == "libnetcdf" and "STENCIL_BIN" not in os.environ:
        pytest.skip("STENCIL_BIN does not name the tools' folder")

    def run(arguments, status=0):
        if request.param == "netCDF4":
            found = _native.run_tool("stencil-run", ["stencil-run", *arguments.split()])
        else:
            found = subprocess.run(
                [f"{os.environ['STENCIL_BIN']}/stencil-run", *arguments.split()], check=False
            ).returncode
        errors = capfd.readouterr().err
        assert found == status, errors
        return errors

    return run


@pytest.mark.parametrize("record", ["time=1", "Time=-2"])
def test_a_record_is_unpacked_and_widened_and_keeps_its_labels(run, record):
    run(f"{SMALL} -i state.nc@{record} --map a=T --map out=T -o out.nc --verify")
    before, after = xr.load_dataset("state.nc")["T"].isel(Time=1), xr.load_dataset("out.nc")["out"]
    assert (after.dims, after.dtype, after.attrs) == (("Cell", "K"), np.float64, dict(units="K"))
    assert before.dtype == np.float32 and before.isnull().sum() == 1
    assert_array_equal(after, 2 * before.T)
    assert sorted(after.coords) == ["Time", "h2m", "lev", "lon"]
    for name, coordinate in after.coords.items():
        assert_array_equal(coordinate, before[name], strict=True)
    assert (after.lev.dims, after.lev.units, after.Time.attrs) == (("K",), "hPa", {})
    run(f"{SMALL} -i state.nc@{record} --map a=T --expect out.nc")


def test_a_new_output_borrows_coordinates_but_no_attributes(run):
    run(f"{SMALL} -i state.nc@time=2 --map a=T -o out.nc")
    after = xr.load_dataset("out.nc")["out"]
    assert (sorted(after.coords), after.attrs) == (["Time", "lev", "lon"], {})
    assert after.Time == np.datetime64("2020-01-01T12")


@pytest.mark.parametrize("x", ["x", "x_stag"])
def test_coordinates_lose_their_halo_and_staggered_ones_are_not_guessed(run, x):
    variables = dict(u=("z y x", random(0, 2, 7, 8), dict(grid_mapping="pole")), pole=("", b"x", dict(latitude=43.0)))
    write("u.nc", variables | dict(x=("x", np.arange(8.0)), y=("y", np.arange(7.0))))
    write("kappa.nc", dict(kappa=(f"z y {x}", random(1, 2, 3, 4))))
    program = ROOT / "examples/horizontal_diffusion.mlir"
    field, coefficient, output = (name for name, *_ in stencil_mlir.compile(program)._params[:3])
    run(
        f"{program} --size I=4 --size J=3 --levels 2 -i u.nc -i kappa.nc --map {field}=u --map {coefficient}=kappa -o o.nc"
    )
    after = xr.load_dataset("o.nc")
    expected = dict(y=[2, 3, 4]) | (dict(x=[2, 3, 4, 5]) if x == "x" else {})
    assert {name: one.values.tolist() for name, one in after[output].coords.items()} == expected
    assert after[after[output].grid_mapping].latitude == 43


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-i state.nc --map a=T", "in `T` of state.nc, it has the shape [3, 2, 42]"),
        ("-i state.nc --map a=T", "choose a record by adding `@Time=N` to the path"),
        ("-i state.nc@time=3 --map a=T", "`Time` has length 3, so it has no index 3"),
        ("-i state.nc@step=0 --map a=T", "it has no dimension `step`; it has Time, lev, nCells"),
        ("-i state.nc@3 --map a=T", "`3` is not a choice such as `time=0`"),
        ("-i state.nc@time=0 --map a=t", "argument `a`: no input holds the variable `t`"),
        ("-i state.nc@time=0 --map T=a", "`double` has no parameter `T`; it has a, out"),
        ("-i state.nc@time=0 --map a=T -o state.nc", "--input"),
    ],
)
def test_a_bad_choice_is_refused(run, arguments, message):
    before = pathlib.Path("state.nc").read_bytes()
    assert message in run(f"{SMALL} {arguments}", status=2)
    assert pathlib.Path("state.nc").read_bytes() == before


def test_a_program_from_python_takes_the_widths_of_the_mesh(run):
    pathlib.Path("model.py").write_text(MODEL)
    a, table = random(0, 42), stencil_mlir.open_mesh(write("mesh.ug", ugrid_sphere())).table("C2E2C")
    write("a.nc", dict(a=("n_face", a)))
    run("model:total --grid mesh.ug -i a.nc -o out.nc --verify")
    assert_array_equal(xr.load_dataarray("out.nc"), np.where(table < 0, 0, a[table]).sum(axis=1))
