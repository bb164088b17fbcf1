"""Builds and calls Fortran baselines, such as ICON's loop nests for diffusion, with OpenMP or OpenACC."""

import ctypes
import functools
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .backends import Contender, Entry, Unavailable
from .fields import Arguments, Arrays
from .frontend import Case

_ROOT = Path(__file__).parents[2]
_SOURCES = (_ROOT / "bench/fortran/one_block_loops.f90", _ROOT / "bench/fortran/entries.f90")
_DEVICES = _ROOT / "bench/fortran/devices.f90"
TABLES = {"vn": "E2C2V", "w": "C2E2CO"}
_VN_FIELDS = """u_vert v_vert primal_normal_vert_v1 primal_normal_vert_v2 z_nabla2_e inv_vert_vert_length
    inv_primal_edge_length area_edge kh_smag_e diff_multfac_vn vn"""


@functools.cache
def library(sources: tuple[Path, ...], flags: tuple[str, ...] = ("-fopenmp",)) -> tuple[ctypes.CDLL, float]:
    """Compiles Fortran sources into a shared library, and returns it with the build time in seconds."""
    compiler = shlex.split(os.environ.get("FC", "gfortran"))
    if not shutil.which(compiler[0]):
        raise Unavailable(f"{compiler[0]} is not installed")
    with tempfile.TemporaryDirectory() as folder:
        command = [*compiler, "-O3", "-march=native", *flags, "-shared", "-fPIC", "-o", "loops.so", *map(str, sources)]
        start, built = time.perf_counter(), subprocess.run(command, cwd=folder, capture_output=True, check=False)
        if built.returncode != 0:
            raise RuntimeError(built.stderr.decode(errors="replace"))
        return ctypes.CDLL(f"{folder}/loops.so"), time.perf_counter() - start


class _Mirrored(Arrays):
    """Host arrays that OpenACC mirrors on the GPU."""

    def __init__(self, runtime: ctypes.CDLL, arguments: Arguments, present: list[np.ndarray]) -> None:
        super().__init__(arguments.arrays, arguments.outputs)
        self._runtime, self._present = runtime, present
        self._each("acc_copyin", present)

    def _each(self, routine: str, arrays: Iterable[np.ndarray]) -> None:
        for array in arrays:
            self._runtime[routine](_as_c(array), ctypes.c_size_t(array.nbytes))

    def restore(self) -> None:
        super().restore()
        self._each("acc_update_device", self.outputs.values())

    def fetch(self) -> None:
        self._each("acc_update_self", self.outputs.values())

    def has_drifted(self) -> bool:
        """Always returns true, because fetching the outputs to check them would take as long as restoring them."""
        return True

    def __del__(self) -> None:
        self._each("acc_delete", self._present)


def _as_c(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.ctypes.data_as(ctypes.c_void_p)  # The pointer keeps the array alive.
    return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int(int(value))


def enter(case: Case, arguments: Arguments, with_openacc: bool) -> Entry:
    arrays, scalars, sizes, levels = arguments.arrays, arguments.scalars, case.grid.sizes, case.grid.levels
    if any(array.dtype != np.float64 for array in arrays.values()):
        raise Unavailable("written for double precision")
    entries = case.grid.tables[TABLES[case.name]].entries
    if entries.min() < 0:
        raise Unavailable("written for tables without skip values")
    openacc = shlex.split(os.environ.get("OPENACC_FLAGS", "-fopenacc"))
    built, seconds = library((*_SOURCES, _DEVICES), tuple(openacc)) if with_openacc else library(_SOURCES)
    # If ACC_DEVICE_TYPE is set, the user has chosen the device, which may be the host.
    if with_openacc and not (built.nvidia_devices() or "ACC_DEVICE_TYPE" in os.environ):
        raise Unavailable("OpenACC finds no GPU; set FC and OPENACC_FLAGS to a compiler that offloads")
    table, scratch = np.asfortranarray(entries + 1, np.int32), np.zeros((len(entries), levels), order="F")
    args: list[Any]
    if case.name == "vn":
        args = [sizes["Edge"], sizes["Vertex"], levels, table, *(arrays[name] for name in _VN_FIELDS.split()), scratch]
    else:
        gradient = np.asfortranarray(np.stack([arrays["geofac_grg_x"], arrays["geofac_grg_y"]], axis=-1))
        args = [sizes["Cell"], levels, table, arrays["area"], arrays["geofac_n2s"], gradient]
        args += [arrays[name] for name in ("w_old", "w", "dwdx", "dwdy")]
        args += [scalars["diff_multfac_w"], arrays["diff_multfac_n2w"], scalars["nrdmax"], scratch]
    contender = Contender(functools.partial(built[f"entry_{case.name}"], *map(_as_c, args)), seconds)
    present = [arg for arg in args if isinstance(arg, np.ndarray)]
    return _Mirrored(built, arguments, present) if with_openacc else arguments, lambda: contender
