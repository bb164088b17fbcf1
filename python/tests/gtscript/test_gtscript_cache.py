"""The cache of parsed stencils, which must save the parsing and never be stale."""

import enum
import linecache
import os
import types

import numpy as np
import pytest
from gt4py.cartesian import config, gtscript
from gt4py.cartesian.frontend import gtscript_frontend

from stencil_mlir.cartesian import _gtir, _parsed, register, to_mlir

BACKEND = register("stencil:cached", "interpreter")

SOURCE = """
import numpy as np
from gt4py.cartesian.gtscript import PARALLEL, Field, computation, float32, float64, function, interval

SCALE = 1.0

def make_adder(amount):
    @function
    def add(x, extra=0.0):
        return x + amount + extra
    return add

first, second = make_adder(1.0), make_adder(2.0)

def fill(out: Field[np.float64]):
    from __externals__ import SHIFT

    with computation(PARALLEL), interval(...):
        tenth: float64 = 0.125
        tenth = 0.1
        out = first(second(tenth * SCALE)) + SHIFT
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Returns a function that runs source text as a new process would, with nothing parsed in memory."""
    monkeypatch.setitem(config.cache_settings, "root_path", str(tmp_path))

    def load(text=SOURCE):
        (file := tmp_path / "model.py").write_text(text)
        linecache.clearcache()
        _parsed._in_memory.clear()
        _parsed._make_room.cache_clear()
        module = types.ModuleType("model")
        exec(compile(text, file, "exec"), vars(module))  # noqa: S102
        return module

    return load


def build(module, **options):
    return gtscript.stencil(BACKEND, module.fill, **dict(externals={"SHIFT": 0.0}) | options)


def value(stencil):
    stencil(out := np.zeros((1, 1, 1)))
    return out.item()


def entries(folder):
    return list(folder.rglob("*.json"))


@pytest.mark.parametrize("options", [{}, dict(dtypes={float: np.float32})])
def test_a_hit_parses_nothing(load, monkeypatch, options):
    expected = value(build(load(), **options))
    monkeypatch.delattr(_gtir, "parse")
    assert value(build(load(), **options)) == expected


@pytest.mark.parametrize(
    ("old", "new", "options"),
    [
        ("SCALE = 1.0", "SCALE = 3.0", {}),
        ("x + amount", "x - amount", {}),
        ("extra=0.0", "extra=1.0", {}),
        ("make_adder(1.0)", "make_adder(4.0)", {}),
        ("make_adder(2.0)", "make_adder(4.0)", {}),
        ("tenth: float64", "tenth: float32", {}),
        ("\nSCALE", "\n\nSCALE", {}),
        ("", "", dict(externals={"SHIFT": 1.0})),
        ("", "", dict(dtypes={float: np.float32})),
        ("", "", dict(literal_float_precision=32)),
    ],
)
def test_no_change_finds_an_old_entry(load, old, new, options):
    before, edited = to_mlir(build(load()), locations=True), SOURCE.replace(old, new)
    after = to_mlir(build(load(edited), **options), locations=True)
    assert before != after == to_mlir(build(load(edited), rebuild=True, **options), locations=True)


def test_an_enums_members_count(load, monkeypatch):
    for number in 1, 2:
        monkeypatch.setitem(gtscript_frontend._ENUM_REGISTER, "Mode", enum.IntEnum("Mode", {"ON": number}))
        module = load(SOURCE.replace("first(second(tenth * SCALE))", "Mode.ON") + "Mode = None")
        assert value(build(module)) == number


def test_lazy_stencils_of_one_definition_keep_their_own_constants(load):
    module, lazy = load(), []
    for scale, shift in (0.0, 1.0), (10.0, 5.0):
        module.SCALE = scale
        lazy.append(gtscript.lazy_stencil(BACKEND, module.fill, externals={"SHIFT": shift}, check_syntax=False))
    assert [value(stencil) for stencil in lazy] == [4, 9]


@pytest.mark.parametrize("damage", [lambda text: b"", lambda text: text.replace(b"0.1", b"0.7"), lambda text: b"\xff"])
def test_a_damaged_entry_is_made_again(load, tmp_path, damage):
    expected = value(build(load()))
    [entry] = entries(tmp_path)
    entry.write_bytes(damage(intact := entry.read_bytes()))
    assert value(build(load())) == expected and entry.read_bytes() == intact


def test_a_folder_that_cannot_be_made_costs_only_time(load, tmp_path):
    (tmp_path / ".gt_cache").write_text("")
    assert value(build(load())) == 3.1


def test_an_entry_in_memory_reaches_the_folder_once_that_is_wanted(load, tmp_path):
    build(module := load(), cache=False)
    assert not entries(tmp_path)
    build(module)
    assert value(build(load(), raise_if_not_cached=True)) == 3.1


def test_the_entries_that_were_used_longest_ago_make_way(load, tmp_path, monkeypatch):
    for blank_lines in range(3):
        build(load("\n" * blank_lines + SOURCE))
    for entry in entries(tmp_path):
        os.utime(entry, (0, 0))
    build(load())
    monkeypatch.setattr(_parsed, "_MOST_BYTES", 1.5 * entry.stat().st_size)
    build(load(SOURCE.replace("0.1", "0.2")))
    assert len(entries(tmp_path)) == 2
    build(load(), raise_if_not_cached=True)
