"""The two diffusion programs as ICON's loop nests, from `examples/fortran`, with OpenMP."""

import ctypes
import functools
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np

from . import store
from .backends import Contender, Unavailable
from .fields import Arguments
from .frontend import Case

_ROOT = Path(__file__).parents[2]
_SOURCES = (_ROOT / "examples/fortran/icon_loops.f90", _ROOT / "bench/fortran/entries.f90")
_TABLES = {"vn": "E2C2V", "w": "C2E2CO"}
_VN_FIELDS = """u_vert v_vert primal_normal_vert_v1 primal_normal_vert_v2 z_nabla2_e inv_vert_vert_length
    inv_primal_edge_length area_edge kh_smag_e diff_multfac_vn vn"""


@functools.cache
def _library() -> tuple[ctypes.CDLL, float]:
    compiler = shlex.split(os.environ.get("FC", "gfortran"))
    if not shutil.which(compiler[0]):
        raise Unavailable(f"{compiler[0]} is not installed")
    folder, start = store.folder("fortran"), time.perf_counter()
    flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC", "-o", "loops.so"]
    subprocess.run([*compiler, *flags, *_SOURCES], cwd=folder, check=True, capture_output=True)
    return ctypes.CDLL(str(folder / "loops.so")), time.perf_counter() - start


def _as_c(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.ctypes.data_as(ctypes.c_void_p)  # which keeps the array alive
    return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int(int(value))


def load(case: Case, arguments: Arguments) -> Contender:
    arrays, scalars, sizes, levels = arguments.arrays, arguments.scalars, case.grid.sizes, case.grid.levels
    if case.name not in _TABLES:
        raise Unavailable("no loop nests")
    if any(array.dtype != np.float64 for array in arrays.values()):
        raise Unavailable("written for double precision")
    entries = case.grid.tables[_TABLES[case.name]].entries
    if entries.min() < 0:
        raise Unavailable("written for tables without skip values")
    library, seconds = _library()
    table, scratch = np.asfortranarray(entries + 1, np.int32), np.zeros((len(entries), levels), order="F")
    args: list[Any]
    if case.name == "vn":
        args = [sizes["Edge"], sizes["Vertex"], levels, table, *(arrays[name] for name in _VN_FIELDS.split()), scratch]
    else:
        gradient = np.asfortranarray(np.stack([arrays["geofac_grg_x"], arrays["geofac_grg_y"]], axis=-1))
        args = [sizes["Cell"], levels, table, arrays["area"], arrays["geofac_n2s"], gradient]
        args += [arrays[name] for name in ("w_old", "w", "dwdx", "dwdy")]
        args += [scalars["diff_multfac_w"], arrays["diff_multfac_n2w"], scalars["nrdmax"], scratch]
    return Contender(functools.partial(library[f"entry_{case.name}"], *map(_as_c, args)), seconds)
