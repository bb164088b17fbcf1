"""Benchmarks on structured grids, against `gt4py.cartesian` and Halide."""

import dataclasses
import functools
import importlib.util
import os
import time
from collections.abc import Callable

import stencil_mlir

from .. import backends, machine, store
from ..backends import Backend, Contender, Entry, NotWritten, Unavailable
from ..fields import Layout
from .cases import CASES, Fields, Size, aligned, on_device, packed

#: The name in `gt4py.cartesian` of each backend that we compare with.
_GT4PY = {"gtfn": "gt:cpu_ifirst", "gtfn_k": "gt:cpu_kfirst", "dace_k": "dace:cpu"}
_ALLOCATORS = {
    Layout.VERTICAL: aligned(is_vertical_contiguous=True),
    Layout.HORIZONTAL: aligned(is_vertical_contiguous=False),
    Layout.PACKED_VERTICAL: packed("C"),
    Layout.PACKED_HORIZONTAL: packed("F"),
    Layout.DEVICE: on_device,
}


def _timed(build: Callable[[], tuple[Callable[[], object], str]]) -> Contender:
    start = time.perf_counter()
    call, note = build()
    return Contender(call, time.perf_counter() - start, note)


def _as_first_built(contender: Contender, name: str, peer: str) -> Contender:
    """Returns `contender` with at least the compile time of its first build, which later runs load from a cache."""
    cached = store.entry("cartesian", f"{name}.seconds", peer)
    if not cached.exists():
        store.write(cached, str(contender.compile_seconds).encode())
    return dataclasses.replace(contender, compile_seconds=max(contender.compile_seconds, float(cached.read_text())))


class Program:
    def __init__(self, name: str, size: Size) -> None:
        self.name, self.group, self.note, self._case, self._size = name, CASES[name].group, "", CASES[name], size

    def enter(self, backend: Backend) -> Entry:
        case, size = self._case, self._size
        if backend.family == "ours":
            return self._ours(backend)
        if backend.kind in _GT4PY:
            from . import gtscript

            if self.name in gtscript.DEFINITIONS:
                name = _GT4PY[backend.kind]
                fields = Fields(case, size, gtscript.allocator(name))
                build = functools.partial(gtscript.build, self.name, name, case, size, fields)
                return fields, lambda: _as_first_built(_timed(lambda: (build(), name)), self.name, name)
        if backend.kind == "halide" and self.name == "hdiff":
            if not importlib.util.find_spec("halide"):
                raise Unavailable("pip install halide")
            os.environ.setdefault("HL_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", str(machine.cores())))
            from . import in_halide

            fields = Fields(case, size, aligned(is_vertical_contiguous=False))
            return fields, lambda: _timed(functools.partial(in_halide.build, case, fields))
        raise NotWritten

    def _ours(self, backend: Backend) -> Entry:
        if backend.obstacle:
            raise Unavailable(backend.obstacle)
        case, allocate = self._case, _ALLOCATORS[backend.layout]
        options = tuple(case.opposite if option == "opposite" else option for option in backend.options)
        scheduled = dataclasses.replace(backend, options=options)
        if case.file is None:
            from . import gtscript

            is_own_layout = backend.layout is Layout.HORIZONTAL
            fields = Fields(case, self._size, gtscript.allocator("stencil:cpu") if is_own_layout else allocate)
            return fields, functools.partial(gtscript.build_ours, self.name, scheduled, case, self._size, fields)
        fields = Fields(case, self._size, allocate)
        arguments = dict(zip(("columns", "rows", "levels"), self._size)) | {
            name: stencil_mlir.starting_at(fields.arrays[name], [-first for first in field.origin])
            for name, field in case.fields.items()
        }
        return fields, functools.partial(backends.compile_mlir, scheduled, case.file, arguments, fields)
