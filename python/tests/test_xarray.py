"""`xarray.DataArray`s as the fields of programs from each source language."""

import gt4py.next as gtx
import numpy as np
import pytest
import xarray as xr
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import PARALLEL, computation, interval
from numpy.testing import assert_array_equal

import stencil_mlir
import stencil_mlir.cartesian
from mesh import Cell, CellKField, K, random
from mesh_files import ROOT
from stencil_mlir import ArgumentError
from stencil_mlir.gt4py import cpu, to_mlir

A, B = random(0, 3, 3), random(1, 3, 3)


@gtx.field_operator(backend=cpu)
def operator(a: CellKField, b: CellKField) -> CellKField:
    return a - 2.0 * b


@gtx.program(backend=cpu)
def program(a: CellKField, b: CellKField, out: CellKField):
    operator(a, b, out=out)


@pytest.fixture(scope="module", params=["operator", "program", "mlir"])
def subtract(request):
    return {"operator": operator, "program": program}.get(request.param) or stencil_mlir.compile(to_mlir(program))


def labelled(values, dims="Cell K", **options):
    return xr.DataArray(np.array(values), dims=dims.split(), **options)


def test_axes_are_matched_by_name_and_outputs_stay_labelled(subtract):
    # GT4Py's fields have a `domain`, and NumPy's masked arrays a `mask`.
    coords, attrs = dict(height=[30, 20, 10], mask=("ncells", [True] * 3)), dict(units="K", domain="global")
    out = labelled(np.zeros((3, 1, 3)), "height time ncells", coords=coords, attrs=attrs)
    subtract(
        labelled(A.T, "nVertLevels nCells"),
        labelled(B, "cell p", coords=dict(p=("p", [1, 2, 3], dict(axis="Z")))),
        out=out,
    )
    xr.testing.assert_identical(out, labelled((A - 2 * B).T[:, None], "height time ncells", coords=coords, attrs=attrs))


def test_inputs_are_loaded_unpacked_and_widened(subtract, tmp_path):
    packing = dict(dtype="int16", scale_factor=0.25, add_offset=1.0, _FillValue=-1)
    values = np.where(np.eye(3), np.nan, 1 + np.arange(9).reshape(3, 3) / 4)
    labelled([A, values], "time Cell K", name="a").to_netcdf(tmp_path / "a.nc", encoding=dict(a=packing))
    for decodes in True, False:
        with xr.open_dataarray(tmp_path / "a.nc", mask_and_scale=decodes) as stored:
            for dtype in "f4", ">f8":
                out = labelled(np.zeros((3, 3)))
                subtract(stored.isel(time=1), labelled(B.astype(dtype)), out=out)
                assert_array_equal(out, values - 2 * B.astype(dtype).astype(float))


def test_an_output_whose_results_would_be_lost_is_refused(subtract, tmp_path):
    labelled(A, name="a").to_netcdf(tmp_path / "a.nc")
    with xr.open_dataarray(tmp_path / "a.nc") as lazy:
        for out, remedy in [
            (labelled(A.astype("f4")), "astype"),
            (lazy, "load"),
            (labelled(A, attrs=dict(scale_factor=2.0)), "decode_cf"),
        ]:
            with pytest.raises(ArgumentError, match=f"argument `out` is written by the program, but .*{remedy}"):
                subtract(labelled(A), labelled(B), out=out)
        subtract(labelled(A), labelled(B), out=lazy.load())
        assert_array_equal(lazy, A - 2 * B)


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (labelled([B, B], "time Cell K"), r"\.isel\(\{'time': 0\}\)"),
        (labelled(B, "time Cell"), r"\.isel\(\{'time': 0\}\)"),
        (labelled(B, "nEdges K"), r"\.rename\(\{'nEdges': 'Cell'\}\)"),
        (labelled(B, "Cell tracer"), r"\.rename\(\{'tracer': 'K'\}\)"),
        (labelled(B[0], "K"), r"has the dimensions \(K\), but the program's are \(Cell, K\)$"),
        (labelled(B.astype(int)), "must have type float64, not int64"),
        (labelled(B, coords=dict(K=[3, 2, 1])), "other labels along `K` than `a`"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(subtract, b, message):
    out = labelled(np.zeros((3, 3)))
    with pytest.raises(ArgumentError, match=f"argument `b` .*{message}"):
        subtract(labelled(A, coords=dict(K=[1, 2, 3])), b, out=out)
    assert not out.any()


def test_a_recorded_step_follows_the_names_and_refuses_a_copy(subtract):
    step, out = stencil_mlir.record(lambda a, b, out: subtract(a, b, out=out)), labelled(np.zeros((3, 3)))
    for dims, values in [("Cell K", A), ("K Cell", A.T)]:
        step(labelled(A, dims), labelled(B), out)
        assert_array_equal(out, values - 2 * B)
    with pytest.raises(stencil_mlir.RecordError, match="cannot find the array that is passed as `b`"):
        step(labelled(A), labelled(B.astype("f4")), out)


def test_tuples_may_mix_arrays_and_fields():
    @gtx.field_operator(backend=cpu)
    def swap(pair: tuple[CellKField, CellKField]) -> tuple[CellKField, CellKField]:
        return pair[1], pair[0]

    a, b = labelled(A.T, "K Cell"), gtx.as_field([Cell, K], B)
    swap((a, b), out=(a, b))
    assert_array_equal([a.T, b.asnumpy()], [B, A])


def test_a_halo_is_stated_in_the_order_of_the_programs_dimensions():
    diffuse, u = stencil_mlir.compile(ROOT / "examples/horizontal_diffusion.mlir"), random(2, 8, 8, 2)
    kappa, outputs = np.full((4, 4, 2), 0.1), np.zeros((2, 4, 4, 2))
    for given, out in zip([u, labelled(u.T, "lev lat lon")], outputs):
        diffuse(stencil_mlir.starting_at(given, (-2, -2, 0)), kappa, out, columns=4, rows=4, levels=2)
    assert outputs.all() and (outputs[0] == outputs[1]).all()


def test_gtscript_matches_names_too():
    @gtscript.stencil("stencil:cpu")
    def double(a: gtscript.Field[float], out: gtscript.Field[float]):
        with computation(PARALLEL), interval(...):
            out = 2.0 * a  # noqa: F841

    values = random(3, 3, 3, 3).astype("f4")
    for call in double, double.freeze(origin=dict(a=(0, 0, 0), out=(0, 0, 0)), domain=(3, 3, 3)):
        out = labelled(np.zeros((3, 3, 3)), "x y z")
        call(a=labelled(values, "lev lat lon"), out=out)
        assert_array_equal(out, 2 * values.T)
