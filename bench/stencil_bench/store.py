"""The benchmark's cache on disk, which holds the grids' tables, GT4Py's IR and the other compilers' builds."""

import functools
import hashlib
import importlib.metadata
import os
import shutil
from pathlib import Path

VERSION = 1


def folder(kind: str) -> Path:
    root = os.environ.get("STENCIL_BENCH_CACHE") or Path(__file__).parents[2] / "target" / "bench-cache"
    path = Path(root).absolute() / kind
    path.mkdir(parents=True, exist_ok=True)
    return path


def grid_file(name: str) -> Path:
    """Returns the file of a global ICON grid such as R2B4, which is generated the first time."""
    file = folder("grids") / f"{name}.nc"
    if not file.exists():
        import grid_generator

        grid_generator.generate_grid_to_netcdf(name, partial := file.with_suffix(".partial.nc"))
        partial.replace(file)
    return file


@functools.cache
def versions() -> dict[str, str]:
    return {package: importlib.metadata.version(package) for package in ("gt4py", "dace", "icon4py-common")}


def entry(kind: str, name: str, *depends_on: object) -> Path:
    """Returns the path of the cache file for `name`. The path changes whenever the `repr` of `depends_on` does."""
    key = hashlib.sha256(repr((VERSION, versions(), depends_on)).encode()).hexdigest()[:16]
    return folder(kind) / f"{name}.{key}"


def write(path: Path, content: bytes) -> None:
    """Writes a file atomically, so that other processes see all of it or none of it."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_bytes(content)
    if path.exists():
        shutil.copymode(path, partial)
    partial.replace(path)
