"""The disk cache."""

import os
import signal
import time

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


def test_a_new_folder_is_private(tmp_path):
    run(tmp_path / "cache")
    (entry,) = entries(tmp_path / "cache")
    assert [path.stat().st_mode & 0o077 for path in (entry, entry.parent)] == [0, 0]


@pytest.mark.parametrize("expose", [lambda entry: entry.chmod(0o666), lambda entry: os.chown(entry, 54321, -1)])
def test_an_entry_that_another_user_could_have_written_is_not_run(tmp_path, expose):
    run(tmp_path)
    (entry,) = before = entries(tmp_path)
    try:
        expose(entry)
    except PermissionError:
        pytest.skip("only root can give a file away")
    run(tmp_path)
    assert entries(tmp_path) != before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_sixteen_processes_fill_a_folder_while_some_are_killed(tmp_path):
    factors = [1.0 + number for number in range(8)]

    def start(number):
        if (child := os.fork()) == 0:
            try:
                for factor in factors[number % 8 :] + factors[: number % 8]:
                    run(tmp_path, factor)
                os._exit(0)
            finally:
                os._exit(1)
        return child

    children = [start(number) for number in range(16)]
    for count, victim in enumerate(children[::3]):
        deadline = time.monotonic() + 60
        while len(os.listdir(tmp_path)) <= count and time.monotonic() < deadline:
            time.sleep(0.001)
        os.kill(victim, signal.SIGKILL)
    statuses = [os.waitpid(child, 0)[1] for child in children]
    assert signal.SIGKILL in statuses[::3] and not any(statuses[1::3] + statuses[2::3])
    whole = {path: inode for path, inode in entries(tmp_path).items() if not path.name.startswith(".")}
    for factor in factors:
        run(tmp_path, factor)
    assert len(whole) == len(factors) and whole.items() <= entries(tmp_path).items()
