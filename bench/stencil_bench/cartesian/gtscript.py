# mypy: disable-error-code="index"
"""Builds GTScript for our backends and for GT4Py's, and has two of the MLIR examples in that language."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable
from typing import Any

import gt4py.storage
import numpy as np
from gt4py.cartesian import config, gtscript
from gt4py.cartesian.gtscript import BACKWARD, FORWARD, PARALLEL, computation, interval

from stencil_mlir.cartesian import _backend, register

from .. import backends, store
from . import stencils
from .cases import CASES, Allocator, Case, Fields, Size

register("stencil:interpreter", "interpreter")
#: The lock that keeps our backends, which compile side by side, from sharing one program and its compile time.
_building = threading.Lock()

Field: Any = gtscript.Field[np.float64]


def hdiff(u: Field, coefficient: Field, result: Field) -> None:
    with computation(PARALLEL), interval(...):
        laplacian = 4.0 * u - u[-1, 0, 0] - u[1, 0, 0] - u[0, -1, 0] - u[0, 1, 0]
        step_x = laplacian[1, 0, 0] - laplacian
        step_y = laplacian[0, 1, 0] - laplacian
        eastward = 0.0 if step_x * (u[1, 0, 0] - u) > 0.0 else step_x
        northward = 0.0 if step_y * (u[0, 1, 0] - u) > 0.0 else step_y
        result[0, 0, 0] = u - coefficient * (eastward - eastward[-1, 0, 0] + northward - northward[0, -1, 0])


def vadv(u_stage: Field, u_pos: Field, u_tens: Field, wcon: Field, u_tens_stage: Field) -> None:
    with computation(FORWARD):
        with interval(0, 1):
            c = 0.125 * (wcon[0, 0, 1] + wcon[1, 0, 1])
            inverse = 1.0 / (0.15 - c)
            upper = inverse * c
            right = inverse * (0.15 * u_pos + u_tens + u_tens_stage - c * (u_stage[0, 0, 1] - u_stage))
        with interval(1, -1):
            a = -0.125 * (wcon + wcon[1, 0, 0])
            c = 0.125 * (wcon[0, 0, 1] + wcon[1, 0, 1])
            explicit = a * (u_stage[0, 0, -1] - u_stage) + c * (u_stage[0, 0, 1] - u_stage)
            inverse = 1.0 / (0.15 - a - c - a * upper[0, 0, -1])
            upper = inverse * c
            right = inverse * (0.15 * u_pos + u_tens + u_tens_stage - explicit - a * right[0, 0, -1])
        with interval(-1, None):
            a = -0.125 * (wcon + wcon[1, 0, 0])
            explicit = a * (u_stage[0, 0, -1] - u_stage)
            inverse = 1.0 / (0.15 - a - a * upper[0, 0, -1])
            right = inverse * (0.15 * u_pos + u_tens + u_tens_stage - explicit - a * right[0, 0, -1])
    with computation(BACKWARD):
        with interval(-1, None):
            u_tens_stage[0, 0, 0] = 0.15 * (right - u_pos)
        with interval(0, -1):
            right = right - upper * right[0, 0, 1]
            u_tens_stage[0, 0, 0] = 0.15 * (right - u_pos)


DEFINITIONS: dict[str, Callable[..., None]] = {"hdiff": hdiff, "vadv": vadv}
DEFINITIONS |= {name: getattr(stencils, name) for name, case in CASES.items() if case.file is None}


def allocator(backend: str) -> Allocator:
    return lambda shape, index: gt4py.storage.zeros(shape, np.float64, backend=backend, aligned_index=index)


def build(name: str, backend: str, case: Case, size: Size, fields: Fields) -> Callable[[], object]:
    """Compiles a stencil for this machine's CPU, and returns a call that skips GT4Py's argument checks."""
    folder = store.folder("cartesian")
    config.cache_settings["root_path"] = str(folder)
    # Leave the repository's folder, because GT4Py runs setuptools, which would read our pyproject.toml.
    with contextlib.chdir(folder):
        try:
            stencil = gtscript.stencil(backend, DEFINITIONS[name], extra_opt_flags="-march=native")
        except SystemExit as error:  # This is how setuptools reports an error of the C++ compiler.
            raise RuntimeError(f"{backend} cannot build {name}") from error
    return functools.partial(_freeze(stencil, case, size), **fields.arrays)


def build_ours(name: str, backend: backends.Backend, case: Case, size: Size, fields: Fields) -> backends.Contender:
    """Parses and compiles a stencil. As for the peers, the call that is timed is that of the frozen stencil."""
    frozen: Any = None

    def load(settings: dict[str, Any]) -> tuple[Any, Any, Any]:
        nonlocal frozen
        options = settings | {"rebuild": True, "device_sync": False}
        options["cache_settings"] = {"root_path": str(store.folder("cartesian"))}
        with _building:
            _backend.import_stencil.cache_clear()
            stencil = gtscript.stencil(f"stencil:{options.pop('target')}", DEFINITIONS[name], **options)
        frozen = _freeze(stencil, case, size)
        program, args = stencil._native.bind(size, frozen.origin, fields.arrays, 0)
        return program, args, {}

    contender = backends.compile_with(backend, fields, load)
    return dataclasses.replace(contender, call=functools.partial(frozen, **fields.arrays))


def _freeze(stencil: Any, case: Case, size: Size) -> Any:
    return stencil.freeze(origin={name: field.origin for name, field in case.fields.items()}, domain=size)
