"""Explaining, tuning, capturing and exporting stencils, and the manual's example."""

# The linter takes stencils for Python, where assigning to a parameter has no effect.

import os
import pathlib
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from gt4py.cartesian import config, gtscript
from gt4py.cartesian.gtscript import PARALLEL, computation, interval
from gtscript_fields import Floats, noise
from numpy.testing import assert_array_equal

import stencil_mlir
from stencil_mlir.cartesian import explain, register, to_mlir, tune

MANUAL = (pathlib.Path(__file__).parents[3] / "docs/gtscript.md").read_text()


def block(language):
    """Returns the manual's first code in a language."""
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def run(folder, *command, **variables):
    environment = os.environ | {"GT_CACHE_ROOT": str(folder)} | variables
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def tool(name):
    return sys.executable, "-c", f"import sys; from stencil_mlir import _tools; sys.exit(_tools.stencil_{name}())"


def step(a: Floats, out: Floats):
    with computation(PARALLEL), interval(...):
        out += a[1, 0, 0]


def scaled(out: Floats):
    from __externals__ import FACTOR

    with computation(PARALLEL), interval(...):
        out = out * FACTOR


@pytest.fixture(autouse=True)
def private_gt_cache(tmp_path, monkeypatch):
    monkeypatch.setitem(config.cache_settings, "root_path", str(tmp_path))


def test_the_manuals_example_runs_forks_and_is_captured(tmp_path):
    bare = "import sys, stencil_mlir; assert 'gt4py' not in sys.modules\n"
    forking = """
import os
pending = gtscript.stencil("stencil:cpu", smooth, threads=1, fusion="materialize")
if os.fork() == 0:
    pending(u, out, 0.25, origin=(1, 1, 0))
    os._exit(0)
assert os.wait()[1] == 0
gtscript.stencil("stencil:cpu", smooth, fusion="inline")
"""
    (tmp_path / "model.py").write_text(bare + block("python") + forking)
    run(tmp_path, sys.executable, "model.py", STENCIL_MLIR_CAPTURE_DIR="saved", STENCIL_MLIR_DUMP_DIR="dumped")
    assert "model.py" in next((tmp_path / "dumped").glob("smooth.*.mlir")).read_text()
    capture = next((tmp_path / "saved").glob("smooth.1.*.npz"))
    assert np.load(capture)["after/out"].any()
    run(tmp_path, *tool("run"), capture, "--verify")


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
def test_the_manuals_library_runs_from_fortran(tmp_path):
    (tmp_path / "model.py").write_text(block("python"))
    (tmp_path / "main.f90").write_text(f"""
use stencil_mlir
use mo_smooth
integer :: status
real(8) :: u(0:9, 0:7, 4), out(8, 6, 4)
u = 0; u(0, 3, 2) = 8; out = 1
{block("fortran")}
print *, out(1, 3, 2), sum(out)
call smooth_run(u, out, 0.25d0, 8, 6, 4, status=status)
print *, status == stencil_refused
call smooth_run(u, u, 0.25d0, 8, 6, 4, u_lbound=lbound(u), out_lbound=lbound(u), status=status)
print *, status == stencil_refused
call smooth_run(u, out, 0.25d0, 8, 6, 0, u_lbound=lbound(u), status=status)
print *, status == stencil_refused
end
""")
    run(tmp_path, *tool("compile"), "model:smooth", "-o", "libsmooth.a")
    run(tmp_path, "gfortran", "stencil_mlir.f90", "smooth.f90", "main.f90", "libsmooth.a", "-lm", "-ldl", "-lpthread")
    corner, total, *refused = run(tmp_path, "./a.out").split()
    assert (float(corner), float(total), refused) == (2, 2, ["T", "T", "T"])


def test_explain_names_lines_and_runs_nothing():
    built, (a, out) = gtscript.stencil("stencil:cpu", step), noise(2)
    frozen = built.freeze(origin=dict.fromkeys(["a", "out"], (0, 0, 0)), domain=(4, 4, 6))
    text = explain(built, a, out)
    assert f"{pathlib.Path(__file__).name}:" in text and "kernel 0 writes out" in text
    assert explain(frozen, a=a, out=out) == explain(gtscript.lazy_stencil("stencil:cpu", step), a, out) == text
    assert_array_equal(out, noise(2)[1])


def test_tuning_keeps_the_fields_and_saves_a_schedule(tmp_path):
    (a, out), file = noise(2), tmp_path / "schedules.json"
    assert tune(gtscript.stencil("stencil:cpu", step), file, a, out).trials
    assert_array_equal(out, noise(2)[1])
    assert '"step"' in file.read_text()
    expected = out[:-1] + a[1:]
    gtscript.stencil("stencil:cpu", step, schedules=file)(a, out)
    assert_array_equal(out[:-1], expected)


def test_a_registered_backend_has_options_that_a_stencil_overrides():
    name = register("stencil:misspelt", schedules={"step": "no_such_option=1"})
    with pytest.raises(stencil_mlir.CompileError, match="no_such_option"):
        gtscript.stencil(name, step)(*noise(2))
    gtscript.stencil(name, step, schedules={})(*noise(2))
    with pytest.raises(ValueError, match="already"):
        register(name)
    with pytest.raises(ValueError, match="threads"):
        register("stencil:idle", threads=0)


def test_to_mlir_gives_a_program_that_takes_the_sizes_last():
    text = to_mlir(step)
    assert text == to_mlir(gtscript.stencil("stencil:cpu", step)) == to_mlir(gtscript.stencil("numpy", step))
    a, out = noise(2)
    expected = out[:-1] + a[1:]
    stencil_mlir.compile(text, target="interpreter")(a, out, 4, 4, 6)
    assert_array_equal(out[:-1], expected)


def test_to_mlir_needs_the_externals():
    lazy = gtscript.lazy_stencil("gt:cpu_ifirst", scaled, externals={"FACTOR": 2.5}, check_syntax=False)
    assert "2.5" in to_mlir(lazy)
    with pytest.raises(TypeError, match="externals"):
        to_mlir(scaled)
