"""Tests that arrays with masked elements are refused, because the values under a mask are not data."""

import types

import gt4py.next as gtx
import numpy as np
import pytest

import stencil_mlir
from mesh import I, IField, unset
from stencil_mlir import ArgumentError, Table, starting_at
from stencil_mlir.gt4py import cpu
from test_compile import E2C, EXPECTED, GATHER, OnlyDlpack, Q

MASKED = np.ma.masked_equal(Q, 10.0)


def gather(q, out):
    stencil_mlir.compile(GATHER)(Table(E2C), starting_at(q, (0, -1)), out, edges=2)


def with_mask(array, mask):
    array.mask = mask
    return array


@pytest.mark.parametrize(
    ("q", "message"),
    [
        (MASKED, r"has masked elements, the first at index \(1, 0\)"),
        (with_mask(OnlyDlpack(Q), MASKED.mask), "has masked elements"),
        (types.SimpleNamespace(__cuda_array_interface__=Q.__array_interface__ | dict(mask=Q)), "has a mask"),
    ],
)
def test_a_masked_input_is_refused(q, message):
    out = np.zeros((2, 2))
    with pytest.raises(ArgumentError, match=f"argument `q` {message}"):
        gather(q, out)
    assert not out.any()


def test_an_output_whose_mask_would_hide_results_is_refused():
    with pytest.raises(ArgumentError, match="argument `out` has masked elements"):
        gather(Q, MASKED.copy())


def test_a_masked_table_is_refused():
    with pytest.raises(ArgumentError, match=r"a table has masked elements, .* `.filled\(-1\)`"):
        Table(np.ma.masked_equal(E2C, 1))
    with pytest.raises(ArgumentError, match="a table has masked elements"):
        Table(list(np.ma.masked_equal(E2C, 1)))


def test_a_masked_scalar_is_refused():
    with pytest.raises(ArgumentError, match="argument `edges` is masked"):
        stencil_mlir.compile(GATHER)(
            Table(E2C), starting_at(Q, (0, -1)), np.zeros((2, 2)), edges=np.ma.array(2, mask=True)
        )


@pytest.mark.parametrize("mask", [np.ma.nomask, False])
def test_a_mask_that_hides_nothing(mask):
    """A masked array with no masked element is accepted. netCDF4 returns such arrays."""
    out = np.ma.array(np.zeros((2, 2)), mask=mask)
    gather(np.ma.array(Q, mask=mask), out)
    assert out.tolist() == EXPECTED


def test_a_field_that_gains_a_mask_between_calls():
    @gtx.field_operator(backend=cpu)
    def twice(a: IField) -> IField:
        return a + a

    out, values = unset(cpu, [I], 2), np.ma.ones(2)
    a = type(out)(out.domain, values)
    twice(a, out=out)
    values[1] = np.ma.masked
    with pytest.raises(ArgumentError, match="argument `a` has masked elements"):
        twice(a, out=out)
