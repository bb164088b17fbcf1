"""Times whole steps of the Jablonowski-Williamson run on one backend, which has the process to itself.

Setting up the model is not timed and always runs on our backend, and a peer builds only the variants that steps call.
That cuts its build from hours to minutes.
"""

import argparse
import dataclasses
import functools
import pickle
import runpy
import statistics
import sys
import time
import types
from pathlib import Path
from typing import Any

import grid_generator
import numpy as np
from gt4py.next import config
from icon4py.model.driver import driver

import stencil_mlir.gt4py

from . import machine, peers, store

#: The first step differs from the others, so two are needed to compile everything.
_WARM_UP_STEPS = 2
_step_seconds: list[float] = []


@dataclasses.dataclass
class _OnPeerInSteps:
    """A program's executable."""

    kind: str
    grid: str
    compilable: Any

    def load(self) -> "_OnPeerInSteps":
        return self

    @functools.cached_property
    def _ours(self) -> Any:
        return stencil_mlir.gt4py.cpu.executor(self.compilable)

    @functools.cached_property
    def _theirs(self) -> Any:
        name, args = str(self.compilable.data.id), self.compilable.args
        backend = peers.make_backend(self.kind, types.SimpleNamespace(__name__=name))
        depends_on = str(self.compilable.data), str(args.args), self.grid, machine.processor()
        entry = store.entry("peers", f"step.{name}.{self.kind}", *depends_on)
        if not entry.exists():
            print(f"building {name} on {self.kind}", file=sys.stderr, flush=True)
            store.write(entry, pickle.dumps(backend.executor(self.compilable)))
        return backend.load_artifact(pickle.loads(entry.read_bytes()))

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        (self._theirs if _step_seconds else self._ours)(*args, **kwargs)


def _backend(kind: str, grid: str) -> Any:
    ours: Any = stencil_mlir.gt4py.cpu
    if kind == "cpu":
        return ours
    config.BUILD_CACHE_DIR, config.BUILD_CACHE_LIFETIME = store.folder("gt4py"), config.BuildCacheLifetime.PERSISTENT
    allocator = ours.allocator if kind == "dace_k" else peers.make_backend(kind, None).allocator
    return dataclasses.replace(ours, executor=functools.partial(_OnPeerInSteps, kind, grid), allocator=allocator)


def _time_steps() -> None:
    step = driver.Icon4pyDriver._integrate_one_time_step

    def timed(*args: Any, **kwargs: Any) -> Any:
        _step_seconds.append(-time.perf_counter())
        result = step(*args, **kwargs)
        _step_seconds[-1] += time.perf_counter()
        return result

    driver.Icon4pyDriver._integrate_one_time_step = timed


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="./x bench step", description=__doc__)
    parser.add_argument("--backend", choices=["cpu", "gtfn", "dace", "dace_k"], default="cpu")
    parser.add_argument("--grid", default="R2B4", help="the name of a global grid to generate")
    parser.add_argument("--levels", type=int, default=80)
    parser.add_argument("--steps", type=int, default=7, help="how many to time")
    options = parser.parse_args(arguments)

    file = store.folder("grids") / f"{options.grid}.nc"
    if not file.exists():
        grid_generator.generate_grid_to_netcdf(options.grid, partial := file.with_suffix(".partial.nc"))
        partial.replace(file)
    _time_steps()
    simulate = runpy.run_path(str(Path(__file__).parents[2] / "examples/jablonowski_williamson.py"))["simulate"]
    _, fields = simulate(_backend(options.backend, options.grid), file, _WARM_UP_STEPS + options.steps, options.levels)
    seconds = _step_seconds[_WARM_UP_STEPS:]
    print(
        f"{options.backend}: a step takes {statistics.median(seconds):.3f} s ({min(seconds):.3f} to {max(seconds):.3f})"
    )
    print("root mean squares:", ", ".join(f"{name} {np.sqrt(np.mean(field**2)):.9g}" for name, field in fields.items()))
    return 0 if all(np.isfinite(field).all() for field in fields.values()) else 1
