"""The GT4Py program behind `gt4py.mlir`: a reduction, a boundary and a scan."""

from pathlib import Path

import gt4py.next as gtx
import numpy as np
from gt4py.next import neighbor_sum
from gt4py.next.experimental import concat_where

from stencil_mlir.gt4py import to_mlir

Cell, Edge = gtx.Dimension("Cell"), gtx.Dimension("Edge")
K = gtx.Dimension("K", gtx.DimensionKind.VERTICAL)
C2EDim = gtx.Dimension("C2E", gtx.DimensionKind.LOCAL)
C2E = gtx.FieldOffset("C2E", source=Edge, target=(Cell, C2EDim))
CellK, EdgeK = gtx.Field[gtx.Dims[Cell, K], float], gtx.Field[gtx.Dims[Edge, K], float]


@gtx.scan_operator(axis=K, forward=True, init=0.0)
def accumulate(total: float, value: float) -> float:
    return total + value


@gtx.field_operator
def column_flux(flux: EdgeK, top: CellK) -> CellK:
    return accumulate(concat_where(K < 1, top, neighbor_sum(flux(C2E), axis=C2EDim)))


@gtx.program
def divergence(flux: EdgeK, top: CellK, out: CellK):
    column_flux(flux, top, out=out)


def export(file):
    table = gtx.as_connectivity([Cell, C2EDim], Edge, np.zeros((1, 3), np.int32))
    Path(file).write_text(to_mlir(divergence, offset_provider={"C2E": table}))
