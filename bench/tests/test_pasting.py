"""Tests that calls which are pasted into one GT4Py program give what they give apart."""

import gt4py.next as gtx
import numpy as np

import stencil_mlir.gt4py
from stencil_bench import pasting

Cell = gtx.Dimension("Cell")
Values = gtx.Field[gtx.Dims[Cell], gtx.float64]


@gtx.field_operator
def _scaled(x: Values, factor: gtx.float64) -> Values:
    return factor * x + 1.0


@gtx.program(backend=stencil_mlir.gt4py.cpu, grid_type=gtx.GridType.UNSTRUCTURED)
def scale(x: Values, out: Values, factor: gtx.float64, stop: gtx.int32):
    """A docstring is no statement."""
    _scaled(x, factor, out=out, domain={Cell: (0, stop)})


def test_a_pasted_program_shares_its_fields_and_keeps_each_calls_scalars(tmp_path):
    a, b, c = (gtx.as_field([Cell], np.full(3, value)) for value in (1.0, 0.0, 0.0))
    with pasting.listing_calls() as calls:
        scale(a, b, 2.0, 2)
        scale(b, c, factor=10.0, stop=3)
    b.ndarray[...] = c.ndarray[...] = 0.0
    whole = pasting.paste(calls, tmp_path)
    whole()
    assert len(whole.arguments) == 7
    assert (b.asnumpy().tolist(), c.asnumpy().tolist()) == ([3.0, 3.0, 0.0], [31.0, 31.0, 1.0])
