"""The backend classes, which take a stencil from GT4Py's parser to a class that can be called."""

import contextlib
import copyreg
import functools
import inspect
import os
import time
import warnings
from pathlib import Path
from typing import Any, ClassVar

from gt4py.cartesian import backend
from gt4py.storage.cartesian import layout

from .. import _background, _native, _profile
from .._backend_options import BackendOptions
from .._options import Settings, Target
from .._program import Program
from . import _arguments, _gtir, _parsed, _stencil

#: The names of our options, which both `register` and `gtscript.stencil` take.
_OWN_OPTIONS = tuple(inspect.signature(BackendOptions.checked).parameters)[1:]
#: The options of GT4Py's other backends that models pass to any backend. Only `device_sync` has an effect here.
_CUSTOMARY_OPTIONS = ("device_sync", "oir_pipeline", "verbose", "debug_mode", "clean", "add_profile_info")

#: The number of elements that rows are aligned to, which for `float64` fills a cache line of a CPU or of a GPU.
_CPU_ALIGNMENT, _GPU_ALIGNMENT = 8, 16
#: I is contiguous, and data dimensions are the slowest.
_LAYOUT = layout.layout_maker_factory((2, 1, 0))


class _Backend(backend.Backend):
    options: ClassVar[dict[str, Any]] = {name: {"versioning": False} for name in _OWN_OPTIONS + _CUSTOMARY_OPTIONS}
    languages: ClassVar[dict[str, Any]] = {"computation": "mlir", "bindings": ["python"]}

    target: ClassVar[Target]
    #: The options that the backend was registered with, which a stencil's own override.
    defaults: ClassVar[dict[str, Any]]

    def load(self) -> type[_stencil.Stencil] | None:
        started = time.perf_counter()
        options, store = self._prepare()
        parsed = store.load()
        stencil = parsed and self._make_class(parsed, options)
        self._note_time("load_time", started)
        return stencil

    def generate(self) -> type[_stencil.Stencil]:
        # The entry's key is taken first, because GT4Py's parser changes some of what it hashes.
        options, store = self._prepare()
        with _profile.compiling(self.builder.options.name):
            parsed = _gtir.parse(self.builder)
            started = time.perf_counter()
            stencil = self._make_class(parsed, options)
        store.save(parsed)
        self._note_time("module_time", started)
        return stencil

    def _prepare(self) -> tuple[BackendOptions, _parsed.Store]:
        given = self.builder.options.backend_opts
        if unknown := given.keys() - self.options.keys():
            warnings.warn(f"Unknown options '{unknown}' for backend '{self.name}'", RuntimeWarning, stacklevel=2)
        options = BackendOptions.checked(
            self.target, **self.defaults | {name: given[name] for name in given.keys() & _OWN_OPTIONS}
        )
        _gtir.restore_externals(self.builder)
        return options, _parsed.Store(self.builder, on_disk=options.cache is not False)

    def _make_class(self, parsed: _gtir.Parsed, options: BackendOptions) -> type[_stencil.Stencil]:
        native = import_stencil(parsed.json, parsed.name, options.settings(parsed.name))
        return _stencil.make_class(self.builder, parsed, native, options)

    def _note_time(self, key: str, started: float) -> None:
        if (info := self.builder.options.build_info) is not None:
            info[key] = time.perf_counter() - started


@functools.lru_cache(maxsize=1024)
def import_stencil(json: str, name: str, settings: Settings) -> _native.Stencil:
    """Imports a stencil, and starts to compile it for the usual call. Models ask for the same stencil many times."""

    def make_program(source: _native.Source) -> Program:
        program = Program(source, settings)
        program.dump_if_asked(name)
        return program

    stencil = _native.Stencil(json, make_program, _arguments.describe)
    stencil.imported_from = json, name, settings
    program = stencil.general_program()
    # An error is kept with the program, and the first call raises it.
    prepare = functools.partial(program.prepare, program.in_cartesian_storage())
    # Python starts no job once it has begun to exit, and then the first call compiles.
    with contextlib.suppress(RuntimeError):
        _background.submit(prepare, len(os.sched_getaffinity(0)))
    return stencil


# Dask and joblib send a stencil's class to their workers by value, with all its members.
copyreg.pickle(_native.Stencil, lambda stencil: (import_stencil, stencil.imported_from))


def register(name: str, target: Target = "cpu", **options: Any) -> str:
    """Registers a backend with options of its own, for models that take only a backend's name. Returns that name.

    Args:
        name: A name that no backend has yet.
        target: Where stencils run. `interpreter` is slow, and defines what the others must compute.
        options: Those of `stencil_mlir.gt4py.make_backend`.
    """
    # A relative path keeps its meaning if the model changes its working folder.
    checked = vars(BackendOptions.checked(target, **options))
    options |= {key: value for key, value in checked.items() if isinstance(value, Path)}
    if name in backend.REGISTRY:
        raise ValueError(f"there is a backend {name!r} already")
    storage = layout.LayoutInfo(
        alignment=_GPU_ALIGNMENT if target == "gpu" else _CPU_ALIGNMENT,
        device="gpu" if target == "gpu" else "cpu",
        layout_map=_LAYOUT,
        is_optimal_layout=layout.layout_checker_factory(_LAYOUT),
    )
    members = {"name": name, "target": target, "defaults": options, "storage_info": storage}
    backend.register(type("StencilMlirBackend", (_Backend,), members))
    return name
