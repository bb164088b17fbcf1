"""GT4Py's dimensions and offsets for the tables of `stencil_mlir.open_mesh`. They equal those of ICON4Py."""

import gt4py.next as gtx

from .._mesh import TABLE_TYPES as _TABLE_TYPES

Cell, Edge, Vertex = gtx.Dimension("Cell"), gtx.Dimension("Edge"), gtx.Dimension("Vertex")
K = gtx.Dimension("K", gtx.DimensionKind.VERTICAL)


def _table(name: str) -> tuple[gtx.FieldOffset, gtx.Dimension]:
    """Returns the offset that reads through a table, and the dimension of its slots."""
    rows, entries = map(gtx.Dimension, _TABLE_TYPES[name])
    slots = gtx.Dimension(name, gtx.DimensionKind.LOCAL)
    return gtx.FieldOffset(name, source=entries, target=(rows, slots)), slots


C2E, C2EDim = _table("C2E")
C2V, C2VDim = _table("C2V")
C2E2C, C2E2CDim = _table("C2E2C")
C2E2CO, C2E2CODim = _table("C2E2CO")
C2E2C2E, C2E2C2EDim = _table("C2E2C2E")
C2E2C2E2C, C2E2C2E2CDim = _table("C2E2C2E2C")
E2C, E2CDim = _table("E2C")
E2V, E2VDim = _table("E2V")
E2C2V, E2C2VDim = _table("E2C2V")
E2C2E, E2C2EDim = _table("E2C2E")
E2C2EO, E2C2EODim = _table("E2C2EO")
V2C, V2CDim = _table("V2C")
V2E, V2EDim = _table("V2E")
V2E2V, V2E2VDim = _table("V2E2V")
