"""The disk cache."""

import os

import gt4py.next as gtx
import numpy as np
import pytest

from mesh import I, IField, check, field, unset
from stencil_mlir.gt4py import _backend, make_backend


@gtx.field_operator
def scaled(a: IField, factor: float) -> IField:
    return a * factor


def run(folder, factor=2.0, **options):
    """As a new process would."""
    _backend._import.cache_clear()
    backend = make_backend(cache=folder, **options)
    out = unset(backend, [I], 3)
    program = scaled.with_backend(backend).compile(offset_provider={}, factor=[factor])
    program(field(backend, [I], [1.0, 2.0, 3.0]), factor, out=out, offset_provider={})
    check(out, factor * np.array([1.0, 2.0, 3.0]))


def entries(folder):
    return {path: path.stat().st_ino for path in folder.iterdir()}


def test_an_entry_is_reused_and_can_be_moved(tmp_path):
    run(tmp_path / "built")
    shipped = (tmp_path / "built").rename(tmp_path / "shipped")
    before = entries(shipped)
    run(shipped)
    assert len(before) == 1 and entries(shipped) == before


def test_the_key_tells_programs_and_options_apart(tmp_path):
    run(tmp_path)
    run(tmp_path, factor=3.0)
    run(tmp_path, fusion="materialize")
    assert len(entries(tmp_path)) == 3


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:]],
    ids=["empty", "cut", "flipped"],
)
def test_a_damaged_entry_is_rebuilt(tmp_path, damage):
    run(tmp_path)
    (entry,) = entries(tmp_path)
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    run(tmp_path)
    assert entry.read_bytes() == whole


def test_an_entry_under_another_name_is_not_used(tmp_path):
    run(tmp_path, factor=2.0)
    run(tmp_path, factor=3.0)
    first, second = entries(tmp_path)
    second.write_bytes(first.read_bytes())
    run(tmp_path, factor=2.0)
    run(tmp_path, factor=3.0)


def test_a_folder_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    run(tmp_path / "file" / "cache")


def test_the_environment_picks_the_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STENCIL_MLIR_CACHE_DIR", str(tmp_path))
    run(False)
    assert not entries(tmp_path)
    run(True)
    assert len(entries(tmp_path)) == 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_processes_share_a_folder(tmp_path):
    children = []
    for _ in range(4):
        if (child := os.fork()) == 0:
            try:
                run(tmp_path)
                os._exit(0)
            finally:
                os._exit(1)
        children.append(child)
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * 4
    assert len(entries(tmp_path)) == 1
