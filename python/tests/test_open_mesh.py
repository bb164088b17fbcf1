"""`stencil_mlir.open_mesh`, on files of each convention."""

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mesh_files import AREAS, CORNERS, ICON, POSITIONS, degrees, mpas, padded, ugrid, ugrid_sphere, write
from stencil_mlir import open_mesh
from stencil_mlir._mesh import TABLE_TYPES
from stencil_mlir.gt4py import cpu, dims

EARTH = 6_371_229.0


@pytest.fixture
def opened(tmp_path):
    return lambda *contents, **options: open_mesh(write(tmp_path / "my mesh ä.nc", *contents), **options)


def rows(mesh, name):
    return [[entry for entry in row if entry >= 0] for row in mesh.table(name).tolist()]


def test_polygons_of_any_number_of_sides(opened):
    mesh = opened(ugrid())
    assert (mesh.format, mesh.sizes, mesh.is_limited_area) == ("UGRID", dict(Cell=3, Edge=10, Vertex=8), True)
    assert mesh.file_dims == dict(nMesh2_face="Cell", nMesh2_node="Vertex")
    assert rows(mesh, "C2E") == [[0, 1, 2, 3, 4, 5], [6, 7, 8, 1], [8, 9, 2]]
    assert mesh.table("C2E2C").tolist() == [[-1, 1, 2, -1, -1, -1], [-1, -1, 2, 0, -1, -1], [1, -1, 0, -1, -1, -1]]
    assert [rows(mesh, name)[3] for name in ("V2C", "V2E", "V2E2V")] == [[0, 1, 2], [1, 2, 8], [1, 4, 7]]
    assert mesh.table("E2C2E")[8].tolist() == [1, 6, 7, -1, -1, 9, 2, -1, -1, -1]
    assert mesh.table("E2C2V")[8].tolist() == [7, 3, 1, 2, -1, -1, 4, -1, -1, -1]
    assert mesh.edge_sign.values[1].tolist() == [1, 1, 1, -1, 0, 0]
    assert (mesh.radius, mesh.cell_area.values.tolist()) == (None, AREAS)
    assert_allclose(mesh.edge_length[[0, 9]], [2, 2**0.5])
    assert_allclose(mesh.dual_edge_length[[1, 6]], [np.hypot(1.5, 0.5), 0.5])
    with pytest.raises(ValueError, match="zones are not ranges"):
        mesh.zone("Cell", "interior")


@pytest.mark.parametrize(
    "corners",
    [
        ("slot nMesh2_face", padded(CORNERS, -1).T),
        ("nMesh2_face slot", padded(CORNERS, -1) + 1, dict(start_index=1)),
        ("nMesh2_face slot", padded(CORNERS, -1000) + 1, dict(start_index="1", _FillValue=-999)),
        ("nMesh2_face slot", padded(CORNERS, 2**32 - 1).astype(np.uint32)),
        ("nMesh2_face slot", padded(CORNERS, -(2**63)), dict(_FillValue=-(2**63))),
        ("nMesh2_face slot", padded(CORNERS, np.nan)),
        ("nMesh2_face slot", padded(CORNERS, lambda row: row[-1])),
        ("nMesh2_face slot", padded(CORNERS, lambda row: row[0])),
    ],
)
def test_the_forms_in_which_models_write_ugrid(opened, corners):
    clean = opened(ugrid())
    mesh = opened(ugrid(face_dimension="nMesh2_face") | dict(corners=corners))
    for name in TABLE_TYPES:
        assert_array_equal(mesh.table(name), clean.table(name), name)


def test_a_files_edges_keep_their_numbers_and_their_sides(opened):
    clean = opened(ugrid())
    ends, sides = clean.table("E2V")[::-1], clean.table("E2C")[::-1, ::-1]
    edges = dict(ends=("edge two", ends), sides=("edge two", sides))
    mesh = opened(ugrid(edge_node_connectivity="ends", edge_face_connectivity="sides") | edges)
    assert_array_equal(mesh.table("E2V"), ends)
    assert_array_equal(mesh.table("E2C"), sides)
    assert rows(mesh, "C2E")[2] == [1, 0, 7]
    assert_array_equal(mesh.edge_sign, -clean.edge_sign)


@pytest.mark.parametrize("filler", [0, -1, 81, lambda row: row[-1]])
def test_mpas_keeps_its_slots_whatever_pads_them(opened, filler):
    stored = mpas()
    mesh = opened(mpas(filler), dict(on_a_sphere="YES             ", sphere_radius=1.0), "NETCDF3_64BIT_OFFSET")
    assert (mesh.format, mesh.sizes, mesh.is_limited_area) == ("MPAS", dict(Cell=42, Edge=120, Vertex=80), False)
    for name, variable in dict(C2V="verticesOnCell", C2E="edgesOnCell", E2C="cellsOnEdge").items():
        assert_array_equal(mesh.table(name), stored[variable][1] - 1, name)
    for cell, (edges, beside) in enumerate(zip(rows(mesh, "C2E"), rows(mesh, "C2E2C"))):
        assert [set(mesh.table("E2C")[edge]) for edge in edges] == [{cell, other} for other in beside]
    assert mesh.zone("Cell", "interior") == range(42)
    assert_allclose(mesh.cell_area.sum(), 4 * np.pi, rtol=1e-13)


def test_a_radius_scales_the_files_own_geometry(opened):
    mesh = opened(mpas() | dict(areaCell=("nCells", np.arange(42.0))), dict(sphere_radius=2.0), radius=6.0)
    assert_array_equal(mesh.cell_area, 9 * np.arange(42.0))
    assert_allclose(np.linalg.norm(mesh.points("Edge"), axis=1), 6.0)


def test_computed_geometry_agrees_with_icons_own(opened):
    icon = open_mesh(ICON / "regional_R2B4.nc")
    assert (icon.format, icon.cells, icon.radius, icon.zone("Edge", "local")) == ("ICON", 1772, EARTH, range(2711))
    with netCDF4.Dataset(ICON / "regional_R2B4.nc") as file:
        assert_array_equal(icon.table("C2E"), file["edge_of_cell"][:].T - 1)
        assert_allclose(icon.coordinates("Cell")["lat"], np.degrees(file["clat"][:]))
    # The latitude is listed first, and only its units say what it is.
    lon, lat = degrees(icon.points("Cell")).T
    extra = dict(ends=("edge two", icon.table("E2V")), a=("nMesh2_face", lat, dict(units="degree_N")))
    extra |= dict(b=("nMesh2_face", lon, dict(units="degree_E")))
    topology = dict(edge_node_connectivity="ends", face_coordinates="a b")
    mesh = opened(ugrid(icon.table("C2V"), degrees(icon.points("Vertex")), ("degrees",) * 2, **topology) | extra)
    inner = (icon.table("E2C") >= 0).all(axis=1)
    assert_allclose(mesh.cell_area, icon.cell_area, rtol=1e-9)
    assert_allclose(mesh.edge_length, icon.edge_length, rtol=1e-9)
    assert_allclose(mesh.dual_edge_length[inner], icon.dual_edge_length[inner], rtol=1e-9)


def test_icons_torus_lies_in_a_plane():
    mesh = open_mesh(ICON / "torus_24x12.nc")
    assert (mesh.radius, list(mesh.coordinates("Cell"))) == (None, ["x", "y"])
    assert_allclose(mesh.edge_length, 1000.0)


@pytest.mark.parametrize("name", ["R1B0", "R2B2", "R3B1"])
def test_a_built_in_sphere_is_covered_once_and_is_orthogonal(name):
    mesh = open_mesh(name, radius=1.0)
    assert_allclose(mesh.cell_area.sum(), 4 * np.pi, rtol=1e-13)
    assert mesh.cell_area.max() < 1.4 * mesh.cell_area.min()
    (a, b), (c, d) = mesh.points("Vertex")[mesh.table("E2V").T], mesh.points("Cell")[mesh.table("E2C").T]
    assert_allclose(np.vecdot(a - b, c - d), 0, atol=1e-14)
    assert (np.vecdot(c, a) > 0).all()


def test_connectivities_are_made_once_and_fit_our_offsets(opened):
    mesh = opened(ugrid_sphere())
    tables = mesh.connectivities(allocator=cpu)
    assert tables["C2E"] is mesh.connectivities("C2E", allocator=cpu)["C2E"]
    assert (tables["C2E"].skip_value, tables["E2C"].skip_value) == (-1, None)
    for name, table in tables.items():
        offset = getattr(dims, name)
        assert (table.domain.dims, table.codomain) == (offset.target, offset.source)
        assert offset.target[1] == getattr(dims, f"{name}Dim")
        assert_array_equal(table.asnumpy(), mesh.table(name))


def test_one_of_several_meshes_is_chosen_by_name(tmp_path):
    other = dict(
        coarse=("", 0, dict(node_coordinates="x y", face_node_connectivity="one")), one=("f three", [[0, 2, 5]])
    )
    path = write(tmp_path / "a@b.nc", ugrid() | other)
    with pytest.raises(ValueError, match="several meshes; add `@NAME` to the path, with one of: mesh, coarse"):
        open_mesh(path)
    assert open_mesh(f"{path}@coarse").cell_area.values.tolist() == [3.0]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (
            ugrid(padded(CORNERS, -2) + 1),
            r"`corners`\[1, 2\] is 8, but the mesh has vertices 0 to 7; .*start_index = 1",
        ),
        (ugrid([[0, 1, 2.5]]), r"`corners`\[0, 2\] is 2.5"),
        (ugrid([[0, 1, 2], [3, 3, 4]]), "cell 1 has fewer than three different corners"),
        (ugrid([[0, 1, 2], [0, 1, 3], [1, 0, 4]]), "the cells 0, 1 and 2 all share one side"),
        (ugrid(np.zeros((0, 3), int)), "the mesh has no cells"),
        (ugrid(edge_node_connectivity="e") | dict(e=("edge two", [[0, 1]])), "no edge joins the vertices 1 and 3"),
        (ugrid(face_node_connectivity="gone"), "the file lacks the variable `gone`"),
        (mpas() | dict(cellsOnEdge=("nEdges TWO", mpas()["cellsOnEdge"][1][::-1])), "row 0 of E2C is"),
        (dict(t=("x", POSITIONS[0])), "not a mesh"),
    ],
)
def test_a_bad_mesh_is_refused(opened, variables, message):
    with pytest.raises(ValueError, match=f"my mesh ä.nc: .*{message}"):
        opened(variables)


def test_a_missing_or_damaged_file_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="no such file, nor a built-in mesh"):
        open_mesh(tmp_path / "absent.nc")
    for file_format in "NETCDF4", "NETCDF3_CLASSIC":
        path = write(tmp_path / "cut.nc", mpas(), None, file_format)
        path.write_bytes(path.read_bytes()[:-100])
        with pytest.raises(ValueError, match="cut short"):
            open_mesh(path)
