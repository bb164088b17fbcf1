"""`stencil-compile` on GT4Py programs that are named by module."""

import ctypes
import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.skipif("STENCIL_BIN" not in os.environ, reason="STENCIL_BIN does not name the tools' folder")

MODEL = """
import gt4py.next as gtx
import numpy as np

Cell, Edge = gtx.Dimension("Cell"), gtx.Dimension("Edge")
E2CDim = gtx.Dimension("E2C", gtx.DimensionKind.LOCAL)
E2C = gtx.FieldOffset("E2C", source=Cell, target=(Edge, E2CDim))
WIDE = {"E2C": gtx.as_connectivity([Edge, E2CDim], Cell, np.zeros((1, 5), np.int32))}

@gtx.field_operator
def _jump(a: gtx.Field[[Cell], float], scale: float) -> gtx.Field[[Edge], float]:
    return scale * (a(E2C[1]) - a(E2C[0]))

@gtx.program
def jump(a: gtx.Field[[Cell], float], scale: float, out: gtx.Field[[Edge], float]):
    _jump(a, scale, out=out)
"""


class Field(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("axes", ctypes.c_int64 * 3 * 7),
    )


def field(array):
    described = Field(array.ctypes.data, {"int32": 4, "float64": 7}[array.dtype.name], array.ndim)
    for axis, (length, stride) in enumerate(zip(array.shape, array.strides)):
        described.axes[axis][:] = 0, length, stride // array.itemsize
    return described


def compile_in(folder, *arguments):
    (folder / "model.py").write_text(MODEL)
    command = [pathlib.Path(os.environ["STENCIL_BIN"], "stencil-compile"), *arguments]
    environment = os.environ | {"STENCIL_PYTHON": sys.executable}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def test_a_program_becomes_a_library(tmp_path):
    compiled = compile_in(tmp_path, "model:jump", "-o", "libjump.so")
    assert compiled.returncode == 0, compiled.stderr
    library, table = ctypes.CDLL(tmp_path / "libjump.so"), ctypes.c_void_p()
    entries = np.array([[0, 2], [3, 1], [2, 3]], np.int32)
    a, out = np.array([1.0, 10, 100, 1000]), np.zeros(3)
    assert library.stencil_table_create(ctypes.byref(table), field(entries), 0) == 0
    assert library.jump_run(field(a), ctypes.c_double(0.5), field(out), table) == 0
    assert out.tolist() == [49.5, -495, 450]


def test_the_offset_provider_gives_the_tables(tmp_path):
    compiled = compile_in(tmp_path, "model:jump", "-o", "libjump.a", "--offset-provider", "model:WIDE")
    assert compiled.returncode == 0, compiled.stderr
    assert "E2C: 5 of Cell per Edge" in (tmp_path / "jump.h").read_text()


def test_a_missing_program_is_named(tmp_path):
    compiled = compile_in(tmp_path, "model:leap", "-o", "libleap.a")
    assert compiled.returncode == 2
    assert "cannot find model:leap" in compiled.stderr and "Traceback" not in compiled.stderr
    assert not list(tmp_path.glob("*leap*"))
