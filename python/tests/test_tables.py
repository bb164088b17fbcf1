"""A call computes with the entries that a connectivity has at that moment, whatever they are."""

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import common, neighbor_sum

from mesh import C2E, UNSET, C2EDim, Cell, CellField, Edge, EdgeField, array, check, field, random, unset
from stencil_mlir import ArgumentError


@gtx.field_operator
def edge_sum(e: EdgeField) -> CellField:
    return neighbor_sum(e(C2E), axis=C2EDim)


def over(backend, entries, skip_value=None):
    """The connectivity shares the memory of `entries`, unless the backend takes real device arrays."""
    domain = gtx.domain({Cell: len(entries), C2EDim: entries.shape[1]})
    return common._connectivity(array(backend, entries), Edge, domain=domain, skip_value=skip_value)


LAYOUTS = {
    "rows": lambda memory: memory.reshape(-1, 3)[:30_000],
    "slots": lambda memory: memory.reshape(3, -1).T[:30_000],
    "backwards": lambda memory: memory.reshape(-1, 3)[29_999::-1, ::-1],
    "scattered": lambda memory: memory.reshape(-1, 100)[:, 5:8],
}


@pytest.mark.parametrize(
    "layout, dtype", [*((layout, np.int32) for layout in LAYOUTS), ("rows", np.int64), ("scattered", np.uint8)]
)
def test_writes_in_place(backend, layout, dtype):
    memory, e = np.random.default_rng(0).integers(0, 100, 270_000).astype(dtype), random(0, 100)
    entries, run = LAYOUTS[layout](memory), edge_sum.with_backend(backend)
    table, out = over(backend, entries), unset(backend, [Cell], len(entries))
    for place in [None, (0, 0), (-1, -1), (-1, 0), (0, -1), (len(entries) // 2, 1)]:
        if place:
            entries[place] = (entries[place] + 1) % 100
            if not isinstance(table.ndarray, np.ndarray):
                table.ndarray[...] = array(backend, entries)
        run(field(backend, [Edge], e), out=out, offset_provider={"C2E": table})
        check(out, e[entries].sum(axis=1))


def test_a_write_that_needs_other_code_or_is_bad(backend):
    e, out = field(backend, [Edge], [1.0, 10.0, 100.0]), unset(backend, [Cell], 2)
    table, run = over(backend, np.int32([[0, 1], [1, 2]]), skip_value=-1), edge_sum.with_backend(backend)
    for entries, expected in [([[0, 1], [1, 2]], [11.0, 110.0]), ([[-1, 1], [2, 2]], [10.0, 200.0])]:
        table.ndarray[...] = array(backend, np.int32(entries))
        run(e, out=out, offset_provider={"C2E": table})
        check(out, expected)
    table.ndarray[...] = array(backend, np.int32([[0, 1], [3, 2]]))
    with pytest.raises(ArgumentError, match="`e` is too small along Edge"):
        run(e, out=out, offset_provider={"C2E": table})
    check(out, expected)


@pytest.mark.parametrize("skip_value, expected", [(None, [101.0, 1010.0]), (-1, [1.0, 1010.0])])
def test_a_field_that_starts_below_zero(backend, skip_value, expected):
    e, out = field(backend, {Edge: (-3, 1)}, [1.0, 10.0, 100.0, 1000.0]), unset(backend, [Cell], 2)
    table = over(backend, np.int32([[-3, -1], [0, -2]]), skip_value)
    edge_sum.with_backend(backend)(e, out=out, offset_provider={"C2E": table})
    check(out, expected)


@pytest.mark.parametrize("padding", [-2, -(2**31), 2**40, -(2**63)])
def test_rows_that_are_not_read_may_hold_anything(backend, padding):
    e, run = field(backend, [Edge], [1.0, 10.0]), edge_sum.with_backend(backend)
    tables, out = {"C2E": over(backend, np.int64([[0, 1], [padding, 0]]))}, unset(backend, [Cell], 1)
    run(e, out=out, offset_provider=tables)
    check(out, [11.0])
    out = unset(backend, [Cell], 2)
    with pytest.raises(ArgumentError, match="`e` is too small along Edge"):
        run(e, out=out, offset_provider=tables)
    check(out, UNSET)
