"""Times whole steps of the Jablonowski-Williamson test case on one backend. It runs as its own process.

Setting up the model is not timed, and always runs on our backend. A peer (gtfn or DaCe) therefore builds only the
program variants that the time steps call, which cuts its build time from hours to minutes.
"""

import dataclasses
import functools
import pickle
import runpy
import sys
import time
import types
from pathlib import Path
from typing import Any

from gt4py.next import config
from icon4py.model.atmosphere.diffusion import diffusion
from icon4py.model.driver import driver

import stencil_mlir.gt4py

from . import machine, model, peers, store

#: The number of untimed steps. The first step differs from the others, so it takes two to compile everything.
_WARM_UP_STEPS = 2
_PARTS = {
    "jw": (driver.Icon4pyDriver, "_integrate_one_time_step"),
    "jw_dycore": (driver.Icon4pyDriver, "_do_dyn_substepping"),
    "jw_diffusion": (diffusion.Diffusion, "run"),
}
_seconds: dict[str, list[float]] = {name: [] for name in _PARTS}


@dataclasses.dataclass
class _OnPeerInSteps:
    """A program's executable, which runs on our backend while the model is set up, and on the peer afterwards."""

    kind: str
    grid: str
    compilable: Any

    def load(self) -> "_OnPeerInSteps":
        return self

    @functools.cached_property
    def _ours(self) -> Any:
        return stencil_mlir.gt4py.cpu.executor(self.compilable)

    @functools.cached_property
    def _peer(self) -> Any:
        name, args = str(self.compilable.data.id), self.compilable.args
        backend = peers.make_backend(self.kind, types.SimpleNamespace(__name__=name))
        depends_on = str(self.compilable.data), str(args.args), self.grid, machine.processor()
        entry = store.entry("peers", f"step.{name}.{self.kind}", *depends_on)
        if not entry.exists():
            print(f"building {name} on {self.kind}", file=sys.stderr, flush=True)
            store.write(entry, pickle.dumps(backend.executor(self.compilable)))
        return backend.load_artifact(pickle.loads(entry.read_bytes()))

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        (self._peer if _seconds["jw"] else self._ours)(*args, **kwargs)


def _backend(kind: str, grid: str) -> Any:
    ours: Any = stencil_mlir.gt4py.cpu
    allocator = ours.allocator if kind in ("cpu", "dace_k") else peers.make_backend("gtfn", None).allocator
    if kind in ("cpu", "cpu_h"):
        return dataclasses.replace(ours, allocator=allocator)
    config.BUILD_CACHE_DIR, config.BUILD_CACHE_LIFETIME = store.folder("gt4py"), config.BuildCacheLifetime.PERSISTENT
    return dataclasses.replace(ours, executor=functools.partial(_OnPeerInSteps, kind, grid), allocator=allocator)


def _time(name: str) -> None:
    method, seconds = getattr(*_PARTS[name]), _seconds[name]

    def timed(*args: Any, **kwargs: Any) -> Any:
        seconds.append(-time.perf_counter())
        result = method(*args, **kwargs)
        seconds[-1] += time.perf_counter()
        return result

    setattr(*_PARTS[name], timed)


def _run(kind: str, grid: str, levels: int, steps: int) -> model.Run:
    file = store.grid_file(grid)
    for name in _PARTS:
        _time(name)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/jablonowski_williamson.py"))
    _, fields = example["simulate"](_backend(kind, grid), file, _WARM_UP_STEPS + steps, levels)
    peak = machine.peak_bytes()
    timed = {name: seconds[len(seconds) - steps :] for name, seconds in _seconds.items()}
    return model.Run(timed, fields, {name: 10 * share for name, share in example["GTFN_TO_DACE"].items()}, peak)


if __name__ == "__main__":
    store.write(Path(sys.argv[5]), pickle.dumps(_run(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))))
