"""`stencil_mlir.compile`: programs in the dialects, on plain arrays and on GT4Py's fields."""

import pathlib
import re
import subprocess
import sys

import gt4py.next as gtx
import numpy as np
import pytest

import stencil_mlir
from stencil_mlir import ArgumentError, Table, starting_at

ROOT = pathlib.Path(__file__).parents[2]
GATHER = """
stencil.dim @Cell horizontal  stencil.dim @Edge horizontal  stencil.dim @E2C local  stencil.dim @K vertical
stencil.program @gather(%e2c: !neighbor.table<@Edge x @E2C -> @Cell, 2, skip>, %q: !stencil.field<@Cell x @K, f64>,
    %out: !stencil.field<@Edge x @K, f64>, %start: f64 {default = 100}, %edges: index {default = "edges"}) {
  %c0 = arith.constant 0 : index
  %top, %bottom = stencil.bounds %out[@K] : !stencil.field<@Edge x @K, f64>
  %in = stencil.load %q : <@Cell x @K, f64>
  %new = stencil.apply (%e: @Edge, %k: @K) -> f64 {
    %up = stencil.shift %k by -1 : <@K>
    %sum = neighbor.reduce (%slot, %c) in %e2c[%e] : <@Edge x @E2C -> @Cell, 2, skip> init(%acc = %start) -> f64 {
      %value = stencil.access %in[%c, %up] : <@Cell x @K, f64>
      %next = arith.addf %acc, %value : f64
      neighbor.yield %next : f64
    }
    stencil.yield %sum : f64
  }
  stencil.store %new into %out [@Edge = %c0 to %edges, @K = %top to %bottom] : <@Edge x @K, f64>
}
"""
E2C, Q = np.array([[0, 1], [1, -1]], np.int32), np.array([[1.0, 2.0], [10.0, 20.0]])
EXPECTED = [[111, 122], [110, 120]]


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDlpack])
def test_arrays_with_any_strides(wrap):
    wide = np.zeros((2, 4))
    q = starting_at(wrap(np.asfortranarray(Q)), (0, -1))
    stencil_mlir.compile(GATHER)(Table(E2C), edges=2, out=wrap(wide[:, ::2]), q=q)
    assert wide[:, ::2].tolist() == EXPECTED and not wide[:, 1::2].any()


def test_each_target_on_the_arrays_of_its_backend(backend, target):
    cell, edge = gtx.Dimension("Cell"), gtx.Dimension("Edge")
    k, slot = gtx.Dimension("K", gtx.DimensionKind.VERTICAL), gtx.Dimension("E2C", gtx.DimensionKind.LOCAL)
    e2c = gtx.as_connectivity([edge, slot], cell, E2C, skip_value=-1)
    q = gtx.as_field({cell: 2, k: (-1, 1)}, Q, allocator=backend)
    fields, arrays = (gtx.zeros({edge: 2, k: 2}, allocator=backend) for _ in range(2))
    gather = stencil_mlir.compile(GATHER, target)
    gather(e2c, q, fields, edges=2)
    gather(Table(E2C), starting_at(q.ndarray, (0, -1)), arrays.ndarray, edges=2)
    assert fields.asnumpy().tolist() == arrays.asnumpy().tolist() == EXPECTED
    with pytest.raises(ArgumentError, match=re.escape("`q` must have the dimensions (Cell, K), not (Edge, K)")):
        gather(e2c, fields, arrays, edges=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict(q=Q), "argument `q` .*-1"),
        (dict(q=starting_at(Q, (0,))), r"argument `q` has 2 axes, but starts at \(0,\)"),
        (dict(q=starting_at(Q, (0, 2**70))), "argument `q` cannot be read"),
        (dict(q=Q[0]), "argument `q` .*Cell, K"),
        (dict(q=Q.astype(np.float32)), "argument `q` must have type float64, not float32"),
        (dict(q=Q.astype(">f8")), "argument `q` has the unsupported type >f8"),
        (dict(q=Q.tolist()), "argument `q` must be an array, not a list"),
        (dict(e2c=E2C), "argument `e2c` must be a stencil_mlir.Table"),
        (dict(e2c=Table(E2C + 1)), "row 0, slot 1 of table `e2c` is 2"),
        (dict(edges=None), "argument `edges` is missing"),
        (dict(edges=1.5), "argument `edges` must be a scalar of type int64"),
        (dict(levels=1), "argument `levels` is no parameter of `gather`"),
    ],
)
def test_a_refusal_names_its_argument(change, message):
    out = np.zeros((2, 2))
    with pytest.raises(ArgumentError, match=message):
        stencil_mlir.compile(GATHER)(**dict(e2c=Table(E2C), q=starting_at(Q, (0, -1)), out=out, edges=2) | change)
    assert not out.any()


def test_too_many_or_repeated_arguments():
    gather = stencil_mlir.compile(GATHER)
    with pytest.raises(ArgumentError, match="`gather` takes 5 arguments, not 6"):
        gather(*range(6))
    with pytest.raises(ArgumentError, match="argument `e2c` is given twice"):
        gather(Table(E2C), e2c=Table(E2C))


def test_sources(tmp_path):
    file = tmp_path / "two.mlir"
    file.write_text(GATHER + "stencil.program @other() {}")
    assert stencil_mlir.compile(file, name="other").__name__ == "other"
    with pytest.raises(stencil_mlir.CompileError, match="two.mlir holds several programs"):
        stencil_mlir.compile(str(file))
    with pytest.raises(stencil_mlir.CompileError, match=r"<text>:12:\d+: error"):
        stencil_mlir.compile(GATHER.replace("arith.addf", "arith.addi"))
    with pytest.raises(FileNotFoundError):
        stencil_mlir.compile("missing.mlir")


def test_explain():
    text = stencil_mlir.compile(GATHER).explain(Table(E2C), starting_at(Q, (0, -1)), np.zeros((2, 2)), edges=2)
    assert "kernel 0 writes out" in text


def test_the_manual_runs_without_gt4py():
    code = "".join(re.findall("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))
    subprocess.run(
        [sys.executable, "-c", f"{code}\nimport sys; assert 'gt4py' not in sys.modules"], cwd=ROOT, check=True
    )
