"""Binding a program again reuses its code, unless something that it depends on has changed."""

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.eve.utils import FrozenNamespace
from gt4py.next import astype, neighbor_sum

from mesh import (
    C2E,
    C2EDim,
    Cell,
    CellField,
    Edge,
    EdgeField,
    I,
    IField,
    c2e,
    check,
    connectivity,
    field,
    random,
    unset,
)
from stencil_mlir import CompileError
from stencil_mlir.gt4py import _gtir, cpu, make_backend

constants = FrozenNamespace(factor=2.0)


@pytest.fixture
def lowered(monkeypatch):
    """The names of the programs that GT4Py has lowered."""
    names, to_json = [], _gtir.to_json
    monkeypatch.setattr(_gtir, "to_json", lambda program: names.append(program.data.id) or to_json(program))
    return names


def result(bound, *scalars):
    out = unset(cpu, [I], 1)
    bound(field(cpu, [I], [3.0]), *scalars, out=out)
    return out.asnumpy()[0]


def scaling():
    @gtx.field_operator
    def scale(a: IField, times: np.int32) -> IField:
        return a * astype(times, float)

    @gtx.program
    def scaled(a: IField, times: np.int32, out: IField):
        scale(a, times, out=out)

    return scale, scaled


def test_a_program_is_lowered_once(lowered):
    for entry in scaling():
        assert [result(entry.with_backend(make_backend()), times) for times in (1, 2, 3)] == [3, 6, 9]
    assert len(lowered) == 2


def test_other_settings_are_not_mistaken_for_earlier_ones(monkeypatch):
    scale, _ = scaling()
    assert result(scale.with_backend(cpu), 2) == 6
    with pytest.raises(CompileError, match="Level"):
        result(scale.with_backend(make_backend(pass_options="order=Level")), 2)
    monkeypatch.setenv("STENCIL_MLIR_PASS_OPTIONS", "order=Level")
    with pytest.raises(CompileError, match="Level"):
        result(scale.with_backend(cpu), 2)


def test_each_binding_may_be_compiled_for_its_own_static_arguments():
    _, scaled = scaling()
    assert result(scaled.with_backend(cpu), 2) == 6
    for _ in range(2):
        assert result(scaled.with_backend(cpu).compile(times=[4], offset_provider={}), 4) == 12
    assert result(scaled.with_backend(cpu).with_static_params("times"), 5) == 15
    with pytest.raises(RuntimeError, match="No program compiled"):
        result(scaled.with_backend(cpu).with_compilation_options(enable_jit=False), 2)


def test_a_name_that_refers_to_something_new_is_read_again(monkeypatch):
    offsets = FrozenNamespace(offset=1.0)

    @gtx.field_operator
    def affine(a: IField) -> IField:
        return a * constants.factor + offsets.offset

    assert result(affine.with_backend(cpu)) == 7
    monkeypatch.setitem(globals(), "constants", FrozenNamespace(factor=10.0))
    assert result(affine.with_backend(cpu)) == 31
    offsets = FrozenNamespace(offset=2.0)
    assert result(affine.with_backend(cpu)) == 32


def test_bindings_may_have_different_tables():
    @gtx.field_operator
    def total(e: EdgeField) -> CellField:
        return neighbor_sum(e(C2E), axis=C2EDim)

    e, out = random(0, 9), unset(cpu, [Cell], 4)
    for table in c2e, c2e[:, :2], c2e[::-1]:
        tables = {"C2E": connectivity(cpu, C2E, table)}
        total.with_backend(cpu)(field(cpu, [Edge], e), out=out, offset_provider=tables)
        check(out, e[table].sum(axis=1))
