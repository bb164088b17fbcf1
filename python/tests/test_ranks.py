"""Python under a real mpirun."""

import importlib.util
import os
import pathlib
import subprocess
import sys

import pytest

HERE = pathlib.Path(__file__).resolve().parent
LIBRARY = pathlib.Path(os.environ.get("STENCIL_BIN", "")) / "libstencil_mpi.so"
# Shared memory alone, on however few cores.
SETTINGS = dict(OMPI_MCA_rmaps_base_oversubscribe="1", OMPI_MCA_btl="self,vader", OMPI_MCA_pml="ob1")
SETTINGS |= dict.fromkeys(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMP_NUM_THREADS"], "1")


def mpirun(ranks, *arguments):
    command = ["mpirun", "--timeout", "900", "-n", str(ranks), sys.executable, "-m", "mpi4py", *arguments]
    environment = os.environ | SETTINGS | dict(STENCIL_MPI_LIBRARY=str(LIBRARY))
    outcome = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


@pytest.mark.skipif(not LIBRARY.exists(), reason="there is no libstencil_mpi.so, which `./x mpi` builds")
def test_a_models_own_decomposition():
    assert mpirun(3, HERE / "on_ranks.py").count("passed") == 3


@pytest.mark.skipif(not importlib.util.find_spec("ghex"), reason="ICON4Py exchanges halos with ghex, which is absent")
def test_icon4py_exchanges_its_own_halos():
    assert "ours to gtfn" in mpirun(2, HERE.parents[1] / "examples/jablonowski_williamson.py", "--mpi")
