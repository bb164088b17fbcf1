"""`stencil_mlir.open_mesh`: a mesh's sizes, tables and geometry, as programs take them."""

import functools
import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _geometry, _native

if TYPE_CHECKING:
    import xarray

#: The dimensions of each table's rows and of its entries.
TABLE_TYPES = {name: (source, target) for name, source, target in _native.Mesh.table_types()}


class Mesh:
    """A mesh of polygons, which `open_mesh` returns. A dimension is named `"Cell"`, `"Edge"` or `"Vertex"`.

    Its arrays are shared between all who ask for them, and so are read-only.
    """

    def __init__(self, native: _native.Mesh, radius: float | None) -> None:
        self._native, self._radius = native, radius
        self._tables: dict[str, np.ndarray] = {}
        self._connectivities: list[tuple[str, object, Any]] = []
        #: `"ICON"`, `"MPAS"`, `"UGRID"` or `"built-in"`.
        self.format = native.format
        #: The numbers of cells, edges and vertices.
        self.cells, self.edges, self.vertices = native.sizes()
        #: The same numbers, by the name of their dimension.
        self.sizes = dict(zip(_geometry.DIMS, native.sizes()))
        #: Our name for each of the file's dimensions of points.
        self.file_dims = {theirs: ours for theirs, ours in zip(native.dims, _geometry.DIMS) if theirs is not None}
        self.is_limited_area = native.is_limited_area()

    def __repr__(self) -> str:
        return f"<stencil_mlir.Mesh {self.format}: {self.cells} cells, {self.edges} edges, {self.vertices} vertices>"

    def table(self, name: str) -> np.ndarray:
        """Returns a table such as `"C2E"`, as `int32` of shape (rows, slots), with -1 for a missing neighbour."""
        if name not in self._tables:
            width, entries = self._native.table(name)
            self._tables[name] = np.frombuffer(entries, np.int32).reshape(-1, width)
        return self._tables[name]

    def connectivities(self, *names: str, allocator: Any = None) -> dict[str, Any]:
        """Returns the named tables, or else all, as an `offset_provider` for GT4Py.

        Later calls return the same connectivities, because GT4Py compiles a program again for new ones.
        """
        return {name: self._connectivity(name, allocator) for name in names or TABLE_TYPES}

    def _connectivity(self, name: str, allocator: Any) -> Any:
        for known, known_allocator, connectivity in self._connectivities:
            if known == name and known_allocator is allocator:
                return connectivity
        import gt4py.next as gtx

        entries = self.table(name)
        source, target = map(gtx.Dimension, TABLE_TYPES[name])
        dims, skip = [source, gtx.Dimension(name, gtx.DimensionKind.LOCAL)], -1 if (entries < 0).any() else None
        connectivity = gtx.as_connectivity(dims, target, entries.copy(), allocator=allocator, skip_value=skip)
        self._connectivities.append((name, allocator, connectivity))
        return connectivity

    def zone(self, dim: str, name: str) -> range:
        """Returns the positions of one of ICON's boundary zones, such as `"interior"`."""
        return range(*self._native.zone(dim, name))

    @functools.cached_property
    def _geometry(self) -> _geometry.Geometry:
        return _geometry.Geometry(self._native, self.table, self._radius)

    @property
    def radius(self) -> float | None:
        """The radius of the sphere, or `None` for a mesh in a plane."""
        return self._geometry.radius

    def points(self, dim: str) -> np.ndarray:
        """Returns x, y and z of each cell's centre, edge's midpoint or vertex, with the shape (points, 3)."""
        if dim not in self.sizes:
            raise ValueError(f"a mesh has the dimensions Cell, Edge and Vertex, not {dim}")
        return self._geometry.points(dim)

    def coordinates(self, dim: str) -> dict[str, "xarray.DataArray"]:
        """Returns `lon` and `lat` in degrees, or in a plane `x` and `y`, as xarray's `coords` take them."""
        x, y, z = self.points(dim).T
        if self.radius is None:
            return {"x": _labelled(x, dim), "y": _labelled(y, dim)}
        lon, lat = np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))
        return {
            "lon": _labelled(lon, dim, standard_name="longitude", units="degrees_east"),
            "lat": _labelled(lat, dim, standard_name="latitude", units="degrees_north"),
        }

    @functools.cached_property
    def cell_area(self) -> "xarray.DataArray":
        """The area of each cell."""
        return _labelled(self._geometry.cell_area(), "Cell")

    @functools.cached_property
    def edge_length(self) -> "xarray.DataArray":
        """The distance between the ends of each edge."""
        return _labelled(self._geometry.edge_length(), "Edge")

    @functools.cached_property
    def dual_edge_length(self) -> "xarray.DataArray":
        """The distance between the centres of the two cells beside each edge."""
        return _labelled(self._geometry.dual_edge_length(), "Edge")

    @functools.cached_property
    def edge_sign(self) -> "xarray.DataArray":
        """For each slot of `C2E`, 1 if the cell is the edge's first in `E2C`, -1 if it is the second, and otherwise 0.

        A flux from an edge's first cell to its second, times this sign, is the flux out of the cell.
        """
        edges = self.table("C2E")
        is_first = self.table("E2C")[edges, 0] == np.arange(self.cells)[:, None]
        return _labelled(np.where(edges < 0, 0.0, np.where(is_first, 1.0, -1.0)), "Cell", "C2E")


def _labelled(values: np.ndarray, *dims: str, **attributes: str) -> "xarray.DataArray":
    import xarray

    values = np.array(values, order="C")
    values.flags.writeable = False
    return xarray.DataArray(values, dims=dims, attrs=attributes)


def open_mesh(path: str | os.PathLike[str], *, radius: float | None = None) -> Mesh:
    """Reads the mesh in an ICON, MPAS or UGRID file, or makes a built-in one such as `"R2B4"`.

    Args:
        path: The file. If a UGRID file holds several meshes, `FILE@NAME` chooses one.
        radius: The radius to scale a sphere to. By default it is the file's own, or else the Earth's in metres.
    """
    if radius is not None and not (math.isfinite(radius) and radius > 0):
        raise ValueError(f"radius must be a positive number, not {radius}")
    return Mesh(_native.Mesh(os.path.expanduser(path)), radius)
