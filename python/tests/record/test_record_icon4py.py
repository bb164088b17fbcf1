"""The examples in `examples/time_step`, which record and export ICON4Py's whole step."""

import os
import pathlib
import subprocess
import sys

import pytest

from test_ranks import SETTINGS, mpirun

EXAMPLE = pathlib.Path(__file__).parents[3] / "examples/time_step"
#: The place where `./x fortran` installs the CMake package.
PREFIX = pathlib.Path(os.environ.get("STENCIL_BIN", "")).parent / "fortran/prefix"


def run(*command):
    outcome = subprocess.run(command, env=os.environ | SETTINGS, capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


def check_replays(output):
    assert "after 10 steps, all fields and CFL numbers have the bits of the plain run" in output
    assert "CFL numbers: 1." in output


def test_replays_give_the_plain_runs_bits():
    check_replays(run(sys.executable, EXAMPLE / "record.py"))


@pytest.mark.exhaustive
def test_replays_give_the_plain_runs_bits_on_two_ranks():
    check_replays(mpirun(2, EXAMPLE / "record.py", "--mpi"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder with the exported step, its data for one rank, and the Fortran program in `build`."""
    if not PREFIX.exists():
        pytest.skip("`./x fortran` has not installed the CMake package")
    folder = tmp_path_factory.mktemp("time_step")
    run(sys.executable, EXAMPLE / "export.py", "--step", folder / "jw.step", "--data", folder / "one")
    run("cmake", "-S", EXAMPLE, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={PREFIX}", f"-DSTEP={folder}/jw.step")
    run("cmake", "--build", folder / "build")
    return folder


@pytest.mark.parametrize("nproma", ["7", "2048"])
def test_fortran_gets_pythons_bits(folder, nproma):
    assert "1280 cells of 35 levels have the bits" in run(folder / "build/time_step", folder / "one", nproma)


@pytest.mark.exhaustive
def test_the_same_library_runs_on_two_ranks_with_another_mesh(folder):
    import grid_generator

    grid_generator.generate_grid_to_netcdf("R2B1", grid := folder / "R2B1.nc")
    mpirun(2, EXAMPLE / "export.py", "--data", folder / "two", "--grid", grid, "--levels", "20", "--mpi")
    assert (
        run("mpirun", "-n", "2", folder / "build/time_step", folder / "two", "8").count("20 levels have the bits") == 2
    )
