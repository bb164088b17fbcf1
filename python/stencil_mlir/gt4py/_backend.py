"""The GT4Py backend, which runs GT4Py's front end and hands its IR (GTIR) to our importer and compiler."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Mapping
from typing import Any

from gt4py.next import backend, common
from gt4py.next.ffront import foast_to_past, func_to_foast, func_to_past, past_process_args
from gt4py.next.ffront.past_passes import linters
from gt4py.next.instrumentation import hooks, metrics
from gt4py.next.otf import workflow
from gt4py.next.otf.arguments import CompileTimeArgs

from .. import _native, _options, _profile, _program
from .._backend_options import BackendOptions
from .._options import Fusion, Target
from .._program import Program
from . import _allocators, _gtir, _jobs, _linking, _variants
from ._gtir import Compilable

_HOST_ALLOCATORS = {
    "cpu": _allocators.VERTICAL_CONTIGUOUS,
    "gpu_staged": _allocators.HORIZONTAL_CONTIGUOUS,
    "interpreter": _allocators.VERTICAL_CONTIGUOUS,
}

# GT4Py's usual front end, without its caches. Each cache key is a hash of every operator that the program reaches,
# which takes longer than the cached step. Before 1.2.3 a key also omits annotations, and so confuses the operators that
# one factory function makes.
_FRONTEND = dataclasses.replace(
    backend.DEFAULT_TRANSFORMS,
    func_to_foast=func_to_foast.adapted_func_to_foast_factory(cached=False),
    func_to_past=func_to_past.adapted_func_to_past_factory(cached=False),
    field_view_op_to_prog=foast_to_past.operator_to_program_factory(cached=False),
    past_lint=workflow.make_step(_linking.link).chain(linters.adapted_linter_factory(cached=False)),
    field_view_prog_args_transform=past_process_args.transform_program_args_factory(cached=False),
    past_to_itir=workflow.make_step(_linking.lower),
)

# GT4Py warns about any backend that does not compile in its worker processes. Starting one takes longer than we need to
# compile.
warnings.filterwarnings("ignore", message="Compiling 'stencil_mlir.* in the calling thread")


class _Executable:
    """The callable that GT4Py gets for a program. It also serves as GT4Py's compilation artifact, which has `load`."""

    __slots__ = ("_job", "program")

    def __init__(self, program: Program, job: object) -> None:
        # GT4Py tracks the job that generates the code only for as long as something refers to it.
        self.program, self._job = program, job

    def load(self) -> "_Executable":
        return self

    def __call__(self, *args: Any, offset_provider: common.OffsetProvider, out: Any = None) -> None:
        if out is not None:
            args = (*args, out)
        program, timed = self.program, metrics.is_level_enabled(metrics.PERFORMANCE)
        seconds = program.run(args, offset_provider, program.stream() if program.runs_on_gpu else 0, timed)
        if timed:
            metrics.add_sample_to_current_source(metrics.COMPUTE_METRIC, seconds)


class _Compiler(BackendOptions):
    """The backend's step after GT4Py's front end."""

    def import_program(self, compilable: Compilable) -> Program:
        # `load` remembers programs, because GT4Py compiles again for each new connectivity, and for each `compile` of a
        # new binding.
        return _program.load(_native.import_gtir, _gtir.to_json(compilable), self.settings(name_of(compilable)))

    def __call__(self, compilable: Compilable) -> _Executable:
        name, program = compilable.data.id, self.import_program(compilable)
        program.dump_if_asked(name)
        prepare = functools.partial(program.prepare, program.bind_tables(compilable.args.offset_provider))
        job = _jobs.start(prepare, f"{name} (stencil_mlir.{self.target})")
        return _Executable(program, job)


class _Backend(backend.Backend[Any]):
    def compile(self, program: Any, compile_time_args: CompileTimeArgs) -> Any:
        """Compiles as the base class does. GT4Py compiles in this process only if this method is overridden."""
        with _profile.compiling(getattr(getattr(program, "definition", None), "__name__", "a program")):
            return super().compile(program, compile_time_args)


def options_of(candidate: Any) -> BackendOptions | None:
    """Returns the options of a backend that `make_backend` has made, or `None` for any other."""
    is_ours = type(candidate) is _Backend and type(candidate.executor) is _Compiler
    return candidate.executor if is_ours and candidate.transforms is _FRONTEND else None


def _on_compile(program_pool: Any, key: Any, backend: Any, argument_descriptors: Any, offset_provider: Any) -> None:
    if isinstance(backend, _Backend):
        _variants.forget_with_tables(program_pool, key, offset_provider)


# GT4Py warns unless a hook has its own annotations, some of which name private types.
with warnings.catch_warnings(action="ignore"):
    hooks.compile_variant_hook.register(_on_compile)


def name_of(compilable: Compilable) -> str:
    """Returns the name of the user's program or field operator."""
    return str(compilable.data.id).removeprefix("__field_operator_")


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
    """Returns a GT4Py backend, which is also an allocator. No option changes a result.

    Args:
        target: Where programs run. `interpreter` is slow, and defines what the others must compute.
        fusion: Whether a field that is read at several positions is computed again, or stored.
        pass_options: Options for the passes, as `stencil-opt` takes them.
        schedules: Further pass options for single programs, by program name, or a schedule file that `tune` wrote.
        threads: The most CPU threads to use. By default `OMP_NUM_THREADS`, or else all cores.
        device: The number of the GPU to use. By default the current one, as CuPy sets it, or else the first.
        cache: A folder for compiled code, `False` for none, or `True` for `STENCIL_MLIR_CACHE_DIR` or its default.
        check: Whether calls raise `FaultError` if a bad read reaches an output, or with `finite` a NaN or infinity too.
    """
    compiler = _Compiler.checked(target, fusion, pass_options, schedules, threads, device, cache, check)
    allocator = _allocators.DeviceAllocator(device) if target == "gpu" else _HOST_ALLOCATORS[target]
    return _Backend(f"stencil_mlir.{target}", compiler, allocator, _FRONTEND)


def with_sizes_at_run_time(program: Any, static: tuple[str, ...]) -> Any:
    """Returns a program on one of our backends with only these static parameters. Its calls generate no code ahead."""
    own = program.backend

    def import_only(compilable: Compilable) -> _Executable:
        return _Executable(own.executor.import_program(compilable), None)

    general = program.with_backend(_Backend("stencil_mlir.export", import_only, own.allocator, _FRONTEND))
    return general.with_compilation_options(static_params=static, static_domains=False, enable_jit=True)


def to_mlir(
    program: Any, /, *, offset_provider: common.OffsetProvider | None = None, locations: bool = False, **static: Any
) -> str:
    """Returns a GT4Py program or field operator as text that `stencil-opt` and `stencil-run` accept.

    Args:
        offset_provider: The neighbour tables. Only their types matter.
        locations: Whether to give each op its position in the Python source.
        static: Values for scalar parameters, which become constants.
    """
    imported: list[Program] = []

    def record(compilable: Compilable) -> _Executable:
        imported.append(_Compiler("interpreter").import_program(compilable))
        return _Executable(imported[0], None)

    recorder = _Backend("stencil_mlir.to_mlir", record, _allocators.VERTICAL_CONTIGUOUS, _FRONTEND)
    variant = {name: [value] for name, value in static.items()}
    compiled = program.with_backend(recorder).compile(offset_provider=offset_provider or {}, **variant)
    for job in compiled._compiled_programs._compilation_jobs.values():
        job.result()
    return imported[0].mlir(locations)
