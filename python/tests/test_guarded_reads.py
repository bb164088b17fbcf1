"""A read outside a field is no error under a condition that discards it, and names its line if an output needs it."""

import inspect

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import Dims, Field, int32, neighbor_sum, where
from gt4py.next.experimental import as_offset, concat_where

import stencil_mlir
from mesh import (
    C2E,
    UNSET,
    C2EDim,
    Cell,
    CellField,
    CellKField,
    Edge,
    EdgeField,
    I,
    IKField,
    K,
    KField,
    Koff,
    c2e,
    check,
    connectivity,
    field,
    random,
    unset,
)
from stencil_mlir import ArgumentError, FaultError

Levels, Mask = Field[Dims[K], int32], Field[Dims[Cell, K], bool]
CELLS, LEVELS = 37, 21


def levels(backend):
    return field(backend, [K], np.arange(LEVELS, dtype=np.int32))


def line_of(operator, text):
    lines, first = inspect.getsourcelines(operator.definition)
    return rf"test_guarded_reads.py:{first + next(number for number, line in enumerate(lines) if text in line)}:"


@gtx.field_operator
def next_level(a: CellKField, mask: Mask) -> CellKField:
    return where(mask, a(K + 1), -1.0)


@pytest.mark.parametrize("in_place", [False, True])
def test_data_decides_each_call(backend, in_place):
    values, mask, run = random(0, CELLS, LEVELS), random(1, CELLS, LEVELS) > 1.5, next_level.with_backend(backend)
    mask[:, -1] = False
    a = field(backend, [Cell, K], values)
    out = a if in_place else unset(backend, [Cell, K], CELLS, LEVELS)
    run(a, field(backend, [Cell, K], mask), out=out)
    expected = np.where(mask, np.roll(values, -1, axis=1), -1.0)
    check(out, expected)

    mask[CELLS - 2, -1] = True
    message = rf"`a` is too small along K: the program needs 21..22.*{line_of(next_level, 'where')}"
    with pytest.raises(ArgumentError, match=message):
        run(a, field(backend, [Cell, K], mask), out=out)
    check(out, expected)


def test_only_a_field_that_is_too_small_costs_a_check(backend, target):
    if target == "interpreter":
        pytest.skip("it compiles nothing")

    def kernels(length):
        a, mask = field(backend, [Cell, K], random(0, 4, length)), field(backend, [Cell, K], np.zeros((4, 5), bool))
        text = stencil_mlir.gt4py.explain(
            next_level.with_backend(backend), a, mask, out=unset(backend, [Cell, K], 4, 5)
        )
        return text.count("remark: kernel")

    assert kernels(6) == 1 < kernels(5)


def test_both_ends_through_temporaries_and_conjunctions(backend):
    @gtx.field_operator
    def op(a: CellKField, k: Levels, last: int32) -> CellKField:
        square = a * a
        rises = (k < last) & (square(K + 1) > square)
        falls = (k <= 1) | (square(K - 2) > square)
        return where(rises, square(K + 1), where(falls, 0.0, square(K - 2)))

    a, out, run = random(0, CELLS, LEVELS), unset(backend, [Cell, K], CELLS, LEVELS), op.with_backend(backend)
    run(field(backend, [Cell, K], a), levels(backend), LEVELS - 1, out=out)
    square, k = a * a, np.arange(LEVELS)
    below, above = np.roll(square, -1, axis=1), np.roll(square, 2, axis=1)
    check(out, np.where((k < LEVELS - 1) & (below > square), below, np.where((k <= 1) | (above > square), 0.0, above)))

    # The value only decides a condition, and the line of the shift is not that of the read.
    with pytest.raises(ArgumentError, match=line_of(op, "a * a")) as refusal:
        run(field(backend, [Cell, K], a), levels(backend), LEVELS, out=out)
    assert backend.executor.target == "interpreter" or refusal.match(line_of(op, "rises ="))


@pytest.mark.parametrize("forward", [True, False])
def test_a_scan_carries_a_missing_value_only_onwards(backend, forward):
    @gtx.scan_operator(axis=K, forward=forward, init=0.0)
    def total(state: float, x: float) -> float:
        return state + x

    @gtx.field_operator
    def op(a: CellKField, k: Levels) -> CellKField:
        return where(k < 20, total(a(K + 1)), 0.0)

    a, out = random(0, CELLS, LEVELS), unset(backend, [Cell, K], CELLS, LEVELS)
    args = field(backend, [Cell, K], a), levels(backend)
    if forward:
        op.with_backend(backend)(*args, out=out)
        check(out, np.c_[np.cumsum(a[:, 1:], axis=1), np.zeros(CELLS)])
    else:
        with pytest.raises(ArgumentError, match=line_of(op, "where")):
            op.with_backend(backend)(*args, out=out)
        check(out, UNSET)


def test_two_dimensions_at_once(backend):
    @gtx.field_operator
    def op(a: IKField, inside: Field[Dims[I, K], bool]) -> IKField:
        return where(inside, a(I - 1) + a(K + 1), a)

    a, inside, out = random(0, 9, 7), np.zeros((9, 7), bool), unset(backend, [I, K], 9, 7)
    inside[1:, :-1] = True
    op.with_backend(backend)(field(backend, [I, K], a), field(backend, [I, K], inside), out=out)
    check(out, np.where(inside, np.roll(a, 1, axis=0) + np.roll(a, -1, axis=1), a))
    inside[0, 3] = True
    with pytest.raises(ArgumentError, match="too small along I: the program needs -1..0"):
        op.with_backend(backend)(field(backend, [I, K], a), field(backend, [I, K], inside), out=out)


@pytest.mark.parametrize("lacking", ["edges", "rows"])
def test_masked_cells_whose_neighbours_do_not_exist(backend, lacking):
    @gtx.field_operator
    def op(e: EdgeField, owned: Field[Dims[Cell], bool]) -> CellField:
        return where(owned, neighbor_sum(e(C2E), axis=C2EDim), 0.0)

    e, out, run = random(0, 9), unset(backend, [Cell], 4), op.with_backend(backend)
    tables = {"C2E": connectivity(backend, C2E, c2e[:3] if lacking == "rows" else np.r_[c2e[:3], [[9, 4, 700]]])}
    run(field(backend, [Edge], e), field(backend, [Cell], np.arange(4) < 3), out=out, offset_provider=tables)
    check(out, np.r_[e[c2e[:3]].sum(axis=1), 0.0])
    with pytest.raises(ArgumentError, match=line_of(op, "where")):
        run(field(backend, [Edge], e), field(backend, [Cell], np.ones(4, bool)), out=out, offset_provider=tables)


def test_a_jump_into_a_gap_between_two_branches(backend):
    @gtx.field_operator
    def op(a: KField, jump: Levels) -> KField:
        return concat_where(K < -3, 7.0, a)(as_offset(Koff, jump))

    a, out, run = field(backend, [K], [1.0, 2.0]), unset(backend, [K], 2), op.with_backend(backend)
    run(a, field(backend, [K], np.int32([1, -900])), out=out)
    check(out, [2.0, 7.0])
    with pytest.raises(ArgumentError, match="the program needs -2..-1"):
        run(a, field(backend, [K], np.int32([-2, 0])), out=out)


@gtx.field_operator
def is_large(a: CellKField) -> Mask:
    return a > 1.5


@gtx.program
def two_statements(a: CellKField, first: Mask, mask: Mask, second: CellKField):
    is_large(a, out=first)
    next_level(a, mask, out=second)


def test_an_error_in_a_later_statement(backend, target):
    def flags(value):
        return field(backend, [Cell, K], np.full((4, 5), value))

    a, second = field(backend, [Cell, K], np.full((4, 5), 2.0)), unset(backend, [Cell, K], 4, 5)
    first, run = flags(False), two_statements.with_backend(backend)
    with pytest.raises(ArgumentError, match=line_of(next_level, "where")):
        run(a, first, flags(True), second)
    assert not first.asnumpy().any()

    # Here only the first statement's result shows that the second one needs the read.
    with pytest.raises(ArgumentError if target == "interpreter" else FaultError, match=line_of(next_level, "where")):
        run(a, first, first, second)
    check(second, UNSET)


def test_checked_mode_agrees(backend, target):
    if target not in ("cpu", "gpu_staged"):
        pytest.skip("needs a compiled target on host arrays")
    run = next_level.with_backend(stencil_mlir.gt4py.make_backend(target, check="finite"))
    a, out = field(backend, [Cell, K], np.ones((4, 5))), unset(backend, [Cell, K], 4, 5)
    run(a, field(backend, [Cell, K], np.tile(np.arange(5) < 4, (4, 1))), out=out)
    check(out, np.tile([1.0, 1.0, 1.0, 1.0, -1.0], (4, 1)))
    with pytest.raises(FaultError, match=line_of(next_level, "where") + ".*reads K = 5 of `a`"):
        run(a, field(backend, [Cell, K], np.ones((4, 5), bool)), out=out)
