"""The options that a user gives a backend of `gt4py.next` or `gt4py.cartesian`, and the tuning that amends them."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, get_args

from . import _native, _options
from ._options import Check, Fusion, Settings, Target
from ._program import Program


@dataclasses.dataclass(frozen=True)
class Tuned:
    """The result of `tune`."""

    #: The best pass options for the program. They are empty if nothing was faster than the default.
    schedule: str
    #: The factor by which `schedule` speeds the program up.
    speedup: float
    #: Each schedule that was timed, with its speed relative to the best schedule before it.
    trials: list[tuple[str, float]]


@dataclasses.dataclass(frozen=True)
class BackendOptions:
    """The options of `stencil_mlir.gt4py.make_backend`, which documents them."""

    target: Target
    fusion: Fusion = "auto"
    pass_options: str = ""
    threads: int | None = None
    cache: Path | bool = False
    device: int | None = None
    schedules: Path | tuple[tuple[str, str], ...] = ()
    check: Check = "off"

    @classmethod
    def checked(
        cls,
        target: Target,
        fusion: Fusion = "auto",
        pass_options: str = "",
        schedules: Mapping[str, str] | str | os.PathLike[str] | None = None,
        threads: int | None = None,
        device: int | None = None,
        cache: str | os.PathLike[str] | bool = True,
        check: Check = "off",
    ) -> Self:
        """Returns the options as a user has given them, or raises `ValueError`."""
        _options.validate(target, threads, device, check)
        if fusion not in get_args(Fusion):
            raise ValueError(f"fusion must be one of {', '.join(get_args(Fusion))}, not {fusion!r}")
        folder = cache if isinstance(cache, bool) else Path(cache).absolute()
        by_name = (
            Path(schedules).absolute() if isinstance(schedules, str | os.PathLike) else tuple((schedules or {}).items())
        )
        options = cls(target, fusion, pass_options, threads, folder, device, by_name, check)
        options.schedule("")  # A bad file is refused now, and not in the middle of a run.
        return options

    @property
    def runs_on_gpu(self) -> bool:
        return _options.runs_on_gpu(self.target)

    def schedule(self, name: str) -> str:
        if isinstance(self.schedules, Path):
            return _native.read_schedule(self.schedules, name, self.runs_on_gpu)
        return dict(self.schedules).get(name, "")

    def settings(self, name: str) -> Settings:
        """Returns the settings for the program `name`."""
        pass_options = _options.with_environment(f"{self.pass_options} {self.schedule(name)}")
        cache = _options.cache_folder(self.cache)
        return Settings(self.target, self.fusion, pass_options, self.check, cache, self.threads, self.device)

    def tune(
        self,
        name: str,
        program: Program,
        args: tuple[Any, ...],
        tables: Mapping[str, object],
        array_of: Callable[[Any], Any],
        file: str | os.PathLike[str] | None,
    ) -> Tuned:
        """Tunes a call of the program `name`, and saves the best schedule in `file` if there is one."""
        if file is not None and Path(file).exists():
            _native.read_schedule(Path(file), name, self.runs_on_gpu)  # A bad file is refused before the tuning starts.
        schedule, speedup, trials = program.tune_keeping_outputs(args, tables, array_of)
        tuned = Tuned(f"{self.schedule(name)} {schedule}".strip(), speedup, trials)
        if file is not None:
            _native.write_schedule(Path(file), name, self.runs_on_gpu, tuned.schedule)
        return tuned
