"""The backend: GT4Py's frontend, then our importer and compiler."""

import dataclasses
import functools
import hashlib
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from gt4py.next import backend, common
from gt4py.next.ffront import foast_to_past, func_to_foast, func_to_past, past_process_args
from gt4py.next.ffront.past_passes import linters
from gt4py.next.instrumentation import hooks, metrics
from gt4py.next.otf import workflow
from gt4py.next.otf.arguments import CompileTimeArgs

from .. import _native, _options
from .._options import Target
from . import _allocators, _gtir, _jobs, _linking, _variants
from ._gtir import Compilable

Fusion = Literal["auto", "inline", "materialize"]

_HOST_ALLOCATORS = {
    "cpu": _allocators.COLUMNS,
    "gpu_staged": _allocators.LEVELS_ON_HOST,
    "interpreter": _allocators.COLUMNS,
}

# GT4Py's usual steps without their caches. Each key is a hash of every operator that the program reaches, which
# takes longer than the step itself. Before 1.2.3 a key also omits annotations, and so confuses a factory's operators.
_FRONTEND = dataclasses.replace(
    backend.DEFAULT_TRANSFORMS,
    func_to_foast=func_to_foast.adapted_func_to_foast_factory(cached=False),
    func_to_past=func_to_past.adapted_func_to_past_factory(cached=False),
    field_view_op_to_prog=foast_to_past.operator_to_program_factory(cached=False),
    past_lint=workflow.make_step(_linking.link).chain(linters.adapted_linter_factory(cached=False)),
    field_view_prog_args_transform=past_process_args.transform_program_args_factory(cached=False),
    past_to_itir=workflow.make_step(_linking.lower),
)

# GT4Py warns of any backend that stays out of its worker processes. Starting one takes longer than we compile.
warnings.filterwarnings("ignore", message="Compiling 'stencil_mlir.* in the calling thread")

# Each `with_backend` makes GT4Py forget what it has compiled, and ICON4Py's field factories call it on every use.
_import = functools.lru_cache(maxsize=512)(_native.Program)


class _Executable:
    """What GT4Py calls. It is its own compilation artifact."""

    __slots__ = ("_device", "_job", "_on_device", "program")

    def __init__(self, program: _native.Program, on_device: bool, job: object, device: int | None = None) -> None:
        self.program, self._on_device, self._job, self._device = program, on_device, job, device

    def load(self) -> "_Executable":
        return self

    def stream(self) -> int:
        return _options.current_stream(self._device) if self._on_device else 0

    def __call__(self, *args: Any, offset_provider: common.OffsetProvider, out: Any = None) -> None:
        if out is not None:
            args = (*args, out)
        stream = self.stream() if self._on_device else 0
        timed = metrics.is_level_enabled(metrics.PERFORMANCE)
        seconds = self.program.run(args, offset_provider, stream, timed)
        if timed:
            metrics.add_sample_to_current_source(metrics.COMPUTE_METRIC, seconds)


@dataclasses.dataclass(frozen=True)
class _Compiler:
    target: Target
    fusion: Fusion = "auto"
    pass_options: str = ""
    threads: int | None = None
    cache: Path | bool = False
    device: int | None = None
    schedules: Path | tuple[tuple[str, str], ...] = ()
    check: _options.Check = "off"

    @property
    def is_on_gpu(self) -> bool:
        return self.target.startswith("gpu")

    def schedule(self, name: str) -> str:
        if isinstance(self.schedules, Path):
            return _native.read_schedule(self.schedules, name, self.is_on_gpu)
        return dict(self.schedules).get(name, "")

    def import_program(self, compilable: Compilable) -> _native.Program:
        schedule = self.schedule(name_of(compilable))
        pass_options = _options.with_environment(f"{self.pass_options} {schedule}")
        cache = _options.cache_folder(self.cache)
        gtir = _gtir.to_json(compilable)
        return _import(gtir, self.target, self.fusion, (pass_options, self.check), self.threads, self.device, cache)

    def __call__(self, compilable: Compilable) -> _Executable:
        name, program = compilable.data.id, self.import_program(compilable)
        if folder := os.environ.get("STENCIL_MLIR_DUMP_DIR"):
            _dump(Path(folder), name, program)
        prepare = functools.partial(program.prepare, program.bind_tables(compilable.args.offset_provider))
        job = _jobs.start(prepare, f"{name} (stencil_mlir.{self.target})")
        return _Executable(program, self.is_on_gpu, job, self.device)


class _Backend(backend.Backend[Any]):
    def compile(self, program: Any, compile_time_args: CompileTimeArgs) -> Any:
        """Overriding this is what tells GT4Py to compile in this process."""
        return super().compile(program, compile_time_args)


def _on_compile(program_pool: Any, key: Any, backend: Any, argument_descriptors: Any, offset_provider: Any) -> None:
    if isinstance(backend, _Backend):
        _variants.forget_with_tables(program_pool, key, offset_provider)


# GT4Py warns unless a hook has its own annotations, some of which name private types.
with warnings.catch_warnings(action="ignore"):
    hooks.compile_variant_hook.register(_on_compile)


def name_of(compilable: Compilable) -> str:
    """That of the user's program or field operator."""
    return str(compilable.data.id).removeprefix("__field_operator_")


def _dump(folder: Path, name: str, program: _native.Program) -> None:
    text = program.mlir(True).encode()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.{hashlib.sha256(text).hexdigest()[:8]}.mlir").write_bytes(text)


def make_backend(
    target: Target = "cpu",
    *,
    fusion: Fusion = "auto",
    pass_options: str = "",
    schedules: Mapping[str, str] | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    device: int | None = None,
    cache: str | os.PathLike[str] | bool = True,
    check: _options.Check = "off",
) -> backend.Backend[Any]:
    """A GT4Py backend, which is also an allocator. No option changes a result.

    Args:
        target: Where programs run. `interpreter` is slow, and defines what the others must compute.
        fusion: Whether a field that is read at several positions is computed again, or stored.
        pass_options: More options for the passes, as `stencil-opt` takes them.
        schedules: Yet more for single programs, by their names; or a file of those, as `tune` writes it.
        threads: The most CPU threads to use. By default `OMP_NUM_THREADS`, or else all cores.
        device: The number of the GPU to use. By default the current one, as CuPy sets it, or else the first.
        cache: A folder for compiled code, `False` for none, or `True` for `STENCIL_MLIR_CACHE_DIR` or its default.
        check: Whether calls raise `FaultError` if a bad read reaches an output, or with `finite` a NaN or infinity too.
    """
    _options.validate(target, threads, device, check)
    if fusion not in get_args(Fusion):
        raise ValueError(f"fusion must be one of {', '.join(get_args(Fusion))}, not {fusion!r}")
    allocator = _allocators.DeviceAllocator(device) if target == "gpu" else _HOST_ALLOCATORS[target]
    folder = cache if isinstance(cache, bool) else Path(cache).absolute()
    by_name = (
        Path(schedules).absolute() if isinstance(schedules, str | os.PathLike) else tuple((schedules or {}).items())
    )
    compiler = _Compiler(target, fusion, pass_options, threads, folder, device, by_name, check)
    compiler.schedule("")  # A bad file is refused now, and not in the middle of a run.
    return _Backend(f"stencil_mlir.{target}", compiler, allocator, _FRONTEND)


def to_mlir(
    program: Any, /, *, offset_provider: common.OffsetProvider | None = None, locations: bool = False, **static: Any
) -> str:
    """A GT4Py program or field operator as text that `stencil-opt` and `stencil-run` accept.

    Args:
        offset_provider: The neighbour tables. Only their types matter.
        locations: Whether to give each op its position in the Python source.
        static: Values for scalar parameters, which become constants.
    """
    imported: list[_native.Program] = []

    def record(compilable: Compilable) -> _Executable:
        imported.append(_Compiler("interpreter").import_program(compilable))
        return _Executable(imported[0], False, None)

    recorder = _Backend("stencil_mlir.to_mlir", record, _allocators.COLUMNS, _FRONTEND)
    variant = {name: [value] for name, value in static.items()}
    compiled = program.with_backend(recorder).compile(offset_provider=offset_provider or {}, **variant)
    for job in compiled._compiled_programs._compilation_jobs.values():
        job.result()
    return imported[0].mlir(locations)
