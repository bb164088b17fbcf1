"""Writes small meshes in the conventions of MPAS and UGRID. They are made from one list of polygons, with loops."""

import pathlib

import netCDF4
import numpy as np

import stencil_mlir

ROOT = pathlib.Path(__file__).parents[2]
ICON = ROOT / "test/data/grids"

#  5---4
#  |   | \      A rectangle of six sides, a square and a triangle, in a plane.
#  6   3--7
#  |   |  |
#  0---1--2
CORNERS = [[0, 1, 3, 4, 5, 6], [1, 2, 7, 3], [3, 7, 4]]
POSITIONS = np.array([[0, 0], [2, 0], [3, 0], [2, 1], [2, 2], [0, 2], [0, 1], [3, 1]], float)
AREAS = [4.0, 1.0, 0.5]


def padded(rows, filler, width=None):
    """Returns rows of one length. `filler` is a number, or a function of the row."""
    width = width or max(map(len, rows))
    return np.array([[*row, *[filler(row) if callable(filler) else filler] * (width - len(row))] for row in rows])


def write(path, variables, attributes=None, file_format="NETCDF4"):
    """Writes variables as they are given, each as its dimensions, its values and perhaps its attributes."""
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.setncatts(attributes or {})
        for name, (dims, values, *rest) in variables.items():
            values, own = np.asarray(values), dict(*rest)
            for dim, length in zip(dims.split(), values.shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, length)
            variable = file.createVariable(name, values.dtype, dims.split(), fill_value=own.pop("_FillValue", None))
            variable.set_auto_maskandscale(False)
            variable.setncatts(own)
            variable[...] = values
    return path


def ugrid(corners=None, positions=POSITIONS, units=("m", "m"), **topology):
    """Returns the variables of a UGRID mesh. Keywords are further attributes of its topology."""
    corners = padded(CORNERS, -1) if corners is None else corners
    required = dict(
        cf_role="mesh_topology", topology_dimension=2, node_coordinates="x y", face_node_connectivity="corners"
    )
    return {
        "mesh": ("", np.int32(0), required | topology),
        "corners": ("nMesh2_face slot", corners),
        "x": ("nMesh2_node", positions[:, 0], dict(units=units[0])),
        "y": ("nMesh2_node", positions[:, 1], dict(units=units[1])),
    }


def degrees(points):
    x, y, z = points.T
    return np.degrees(np.stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))], axis=1))


def hexagons(name="R2B0"):
    """Returns the dual of a built-in sphere: the corners of its cells, and the positions of its vertices."""
    triangles = stencil_mlir.open_mesh(name)
    return [[cell for cell in row if cell >= 0] for row in triangles.table("V2C").tolist()], triangles.points("Cell")


def ugrid_sphere():
    corners, points = hexagons()
    return ugrid(padded(corners, -1), degrees(points), ("degrees_east", "degrees_north"))


def mpas(filler=0):
    """Returns the variables of an MPAS mesh of 42 cells. Its edges are numbered and oriented unlike any that we derive."""
    corners, points = hexagons()
    sides = [[frozenset((row[slot - 1], row[slot])) for slot in range(len(row))] for row in corners]
    edges = sorted({side for row in sides for side in row}, key=sorted, reverse=True)
    beside = [[cell for cell, row in enumerate(sides) if edge in row][::-1] for edge in edges]
    lon, lat = np.radians(degrees(points)).T

    def counted_from_1(rows):
        return padded([[entry + 1 for entry in row] for row in rows], filler, 7).astype(np.int32)

    return {
        "nEdgesOnCell": ("nCells", np.int32([len(row) for row in corners])),
        "verticesOnCell": ("nCells maxEdges", counted_from_1(corners)),
        "edgesOnCell": ("nCells maxEdges", counted_from_1([[edges.index(side) for side in row] for row in sides])),
        "verticesOnEdge": ("nEdges TWO", np.int32([sorted(edge) for edge in edges]) + 1),
        "cellsOnEdge": ("nEdges TWO", np.int32(beside) + 1),
        "lonVertex": ("nVertices", lon),
        "latVertex": ("nVertices", lat),
    }
