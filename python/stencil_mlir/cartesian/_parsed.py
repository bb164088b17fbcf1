"""Keeps parsed stencils, in memory and in GT4Py's cache folder, as GT4Py's parser takes longer than loading our code."""

import contextlib
import functools
import hashlib
import inspect
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import gt4py
from gt4py.cartesian.frontend import gtscript_frontend
from gt4py.cartesian.utils import meta

from . import _gtir, _positions
from ._gtir import Parsed

#: The size to which a folder's entries are cut back.
_MOST_BYTES = 100_000_000

_in_memory: dict[str, Parsed] = {}


class Store:
    """The place of one stencil's entry."""

    def __init__(self, builder: Any, on_disk: bool) -> None:
        self._builder, self._on_disk, self._key = builder, on_disk, _fingerprint(builder)

    def load(self) -> Parsed | None:
        parsed = _in_memory.get(self._key)
        if self._on_disk:
            # An entry that is missing or damaged is made again, and a folder that cannot be written costs only time.
            with contextlib.suppress(OSError, ValueError, TypeError):
                path = self._path()
                if parsed is None:
                    parsed = _in_memory[self._key] = _read(path)
                    os.utime(path)
                elif not path.exists():
                    _write(path, parsed)
        return parsed

    def save(self, parsed: Parsed) -> None:
        _in_memory[self._key] = parsed
        if self._on_disk:
            with contextlib.suppress(OSError):
                _write(self._path(), parsed)

    def _path(self) -> Path:
        return Path(self._builder.caching.backend_root_path, f"{self._key}.json")


def _read(path: Path) -> Parsed:
    checksum, _, text = path.read_bytes().partition(b"\n")
    if checksum.decode() != hashlib.sha256(text).hexdigest():
        raise ValueError(f"{path} is damaged")
    return Parsed(*json.loads(text))


def _write(path: Path, parsed: Parsed) -> None:
    _make_room(path.parent)
    text = json.dumps(parsed).encode()
    with tempfile.NamedTemporaryFile(dir=path.parent, delete_on_close=False) as file:
        file.write(hashlib.sha256(text).hexdigest().encode() + b"\n" + text)
        file.close()
        Path(file.name).replace(path)


@functools.cache
def _make_room(folder: Path) -> None:
    """Deletes the entries that were used longest ago, once in a process. Every edit that moves a line adds entries."""
    entries = []
    for path in folder.glob("[0-9a-f]" * 64 + ".json"):
        with contextlib.suppress(OSError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > _MOST_BYTES:
            with contextlib.suppress(OSError):
                path.unlink()


@functools.cache
def _versions() -> list[str]:
    return [gt4py.__version__, *(Path(inspect.getfile(module)).read_text("utf-8") for module in (_gtir, _positions))]


def _fingerprint(builder: Any) -> str:
    """Hashes all that the parser's result depends on.

    GT4Py's own `stencil_id` leaves out source positions, `dtypes`, the members of enums, and the constants of all but
    one of the functions that a factory has made.
    """
    described: dict[int, str] = {}

    def describe(value: Any) -> str:
        if not hasattr(value, "_gtscript_"):
            return (
                f"{type(value)} {value.tolist() if hasattr(value, 'tolist') else value!r} {getattr(value, 'dtype', '')}"
            )
        if id(value) not in described:
            described[id(value)] = "itself"
            info, code = value._gtscript_, inspect.unwrap(value).__code__
            facts = [code.co_filename, code.co_firstlineno, meta.get_source(value), value.__defaults__]
            facts += [value.__kwdefaults__, [str(annotation) for annotation in info["api_annotations"]]]
            facts += [sorted((name, str(annotation)) for name, annotation in info["temp_annotations"].items())]
            facts += [
                info["temp_init_values"],
                sorted((name, describe(one)) for name, one in info["nonlocals"].items()),
            ]
            described[id(value)] = hashlib.sha256(repr(facts).encode()).hexdigest()
        return described[id(value)]

    definition, options = builder.definition, builder.options
    externals = sorted((name, describe(value)) for name, value in definition._gtscript_["externals"].items())
    enums = sorted((name, repr(enum.__members__)) for name, enum in gtscript_frontend._ENUM_REGISTER.items())
    precisions = options.literal_int_precision, options.literal_float_precision
    facts = _versions(), options.name, describe(definition), externals, builder.dtypes, enums, precisions
    return hashlib.sha256(repr(facts).encode()).hexdigest()
