"""The positions, lengths and areas of a mesh. They are the file's own where it has them, and are otherwise computed."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import _native

DIMS = "Cell", "Edge", "Vertex"
#: The radius of the Earth in metres, as ICON and MPAS take it.
EARTH_RADIUS = 6_371_229.0
#: The values of ICON's attribute `grid_geometry` that are not a sphere: a torus, a channel and any other plane.
_ICON_PLANES = 2, 4, 5


@dataclasses.dataclass
class _Stored:
    """What a file says about its geometry."""

    #: The radius of the sphere that the lengths and areas belong to, or `None` in a plane.
    radius: float | None
    #: Whether a plane wraps round, so that differences of positions are no distances.
    is_periodic: bool = False
    #: The positions of each dimension's points. On a sphere they are unit vectors.
    points: dict[str, np.ndarray | None] = dataclasses.field(default_factory=dict)
    cell_area: np.ndarray | None = None
    edge_length: np.ndarray | None = None
    dual_edge_length: np.ndarray | None = None


class _File:
    """Reads the variables that hold one number for each point of a dimension."""

    def __init__(self, dataset: Any, path: Path, sizes: dict[str, int]) -> None:
        self.dataset, self._path, self._sizes = dataset, path, sizes

    def values(self, dim: str, name: str) -> np.ndarray | None:
        if (variable := self.dataset.variables.get(name)) is None:
            return None
        if variable.shape != (self._sizes[dim],):
            raise ValueError(f"{self._path}: `{name}` has the shape {variable.shape}, not ({self._sizes[dim]},)")
        return np.ma.filled(variable[:].astype(np.float64), np.nan)

    def text(self, name: str, attribute: str) -> str:
        return str(getattr(self.dataset.variables.get(name), attribute, "")).strip().lower()

    def on_sphere(self, dim: str, lon: str, lat: str, default_units: str) -> np.ndarray | None:
        angles = []
        for name in lon, lat:
            if (angle := self.values(dim, name)) is None:
                return None
            angles.append(angle if (self.text(name, "units") or default_units).startswith("rad") else np.radians(angle))
        east, north = angles
        return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=1)

    def in_plane(self, dim: str, x_name: str, y_name: str) -> np.ndarray | None:
        x, y = self.values(dim, x_name), self.values(dim, y_name)
        return None if x is None or y is None else np.stack([x, y, np.zeros_like(x)], axis=1)


def _read_icon(file: _File) -> _Stored:
    if getattr(file.dataset, "grid_geometry", 1) in _ICON_PLANES:
        stored = _Stored(None, is_periodic=True)
        names = "cell_circumcenter_cartesian_{}", "edge_middle_cartesian_{}", "cartesian_{}_vertices"
        stored.points = {dim: file.in_plane(dim, name.format("x"), name.format("y")) for dim, name in zip(DIMS, names)}
    else:
        stored = _Stored(float(getattr(file.dataset, "sphere_radius", EARTH_RADIUS)))
        stored.points = {dim: file.on_sphere(dim, f"{c}lon", f"{c}lat", "radian") for dim, c in zip(DIMS, "cev")}
    stored.cell_area, stored.edge_length = file.values("Cell", "cell_area"), file.values("Edge", "edge_length")
    stored.dual_edge_length = file.values("Edge", "dual_edge_length")
    return stored


def _read_mpas(file: _File) -> _Stored:
    def is_set(attribute: str, default: str) -> bool:
        return str(getattr(file.dataset, attribute, default)).strip().upper().startswith("YES")

    if is_set("on_a_sphere", "YES"):
        stored = _Stored(float(getattr(file.dataset, "sphere_radius", 1.0)))
        stored.points = {dim: file.on_sphere(dim, f"lon{dim}", f"lat{dim}", "radian") for dim in DIMS}
    else:
        stored = _Stored(None, is_periodic=is_set("is_periodic", "NO"))
        stored.points = {dim: file.in_plane(dim, f"x{dim}", f"y{dim}") for dim in DIMS}
    stored.cell_area, stored.edge_length = file.values("Cell", "areaCell"), file.values("Edge", "dvEdge")
    stored.dual_edge_length = file.values("Edge", "dcEdge")
    return stored


def _read_ugrid(file: _File, topology: str, has_edges: bool) -> _Stored:
    def listed(location: str) -> list[str]:
        names = str(getattr(file.dataset.variables[topology], f"{location}_coordinates", "")).split()
        return [name for name in names if name in file.dataset.variables]

    def angles(names: list[str]) -> list[str]:
        """Returns the longitude and the latitude among coordinates, in that order, or nothing."""
        found = [
            [name for name in names if is_angle(name, *marks)] for marks in [("longitude", "e"), ("latitude", "n")]
        ]
        if all(found):
            return [found[0][0], found[1][0]]
        in_order = [name for name in names if file.text(name, "units").startswith(("degree", "radian"))]
        return in_order[:2] if len(in_order) >= 2 else []

    def is_angle(name: str, standard_name: str, letter: str) -> bool:
        units = file.text(name, "units")
        if units.startswith("degree") and units.removeprefix("degree").lstrip("s_").startswith(letter):
            return True
        is_named = name.lower().rpartition("_")[2] in (standard_name, standard_name[:3])
        return file.text(name, "standard_name").endswith(standard_name) or is_named

    stored = _Stored(EARTH_RADIUS if angles(listed("node")) else None)
    # If the file does not number its edges, no coordinates can belong to ours.
    for dim, location in [("Cell", "face"), ("Vertex", "node"), *[("Edge", "edge")] * has_edges]:
        names = listed(location) if stored.radius is None else angles(listed(location))
        if stored.radius is None:
            names.sort(key=lambda name: file.text(name, "standard_name") != "projection_x_coordinate")
        if len(names) >= 2:
            first, second = names[:2]
            on_sphere = stored.radius is not None
            stored.points[dim] = (
                file.on_sphere(dim, first, second, "degree") if on_sphere else file.in_plane(dim, first, second)
            )
    return stored


def _read(mesh: _native.Mesh, table: Callable[[str], np.ndarray]) -> _Stored:
    if mesh.file is None:
        if (positions := mesh.vertex_positions()) is None:
            raise ValueError("a built-in torus has tables, but no geometry")
        vertices = np.frombuffer(positions).reshape(-1, 3)
        a, b, c = vertices[table("C2V").T]
        # As in ICON, a cell's centre is its circumcentre, so that edges and their duals cross at right angles.
        return _Stored(EARTH_RADIUS, points={"Vertex": vertices, "Cell": _unit(np.cross(b - a, c - a))})
    import netCDF4

    with netCDF4.Dataset(mesh.file) as dataset:
        file = _File(dataset, mesh.file, dict(zip(DIMS, mesh.sizes())))
        if mesh.topology is not None:
            return _read_ugrid(file, mesh.topology, has_edges=mesh.dims[1] is not None)
        return _read_icon(file) if mesh.format == "ICON" else _read_mpas(file)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


class Geometry:
    def __init__(self, mesh: _native.Mesh, table: Callable[[str], np.ndarray], radius: float | None) -> None:
        self._stored, self._table, self._path = _read(mesh, table), table, mesh.file
        if self._stored.radius is None and radius is not None:
            raise ValueError(f"{mesh.file}: the mesh lies in a plane, so it takes no radius")
        self.radius = radius or self._stored.radius
        #: The factors from the file's lengths to ours, and from those of `_points` to ours.
        self._stored_scale = radius / self._stored.radius if radius and self._stored.radius else 1.0
        self._scale = self.radius or 1.0

    def points(self, dim: str) -> np.ndarray:
        return self._points(dim) * self._scale

    def _points(self, dim: str) -> np.ndarray:
        """Returns positions in the plane or on the unit sphere. Unless the file has them, they are means of vertices."""
        if (points := self._stored.points.get(dim)) is not None:
            return points
        if dim == "Vertex":
            raise ValueError(f"{self._path}: the file has no coordinates of its vertices")
        corners = self._table("C2V" if dim == "Cell" else "E2V")
        is_there = (corners >= 0)[:, :, None]
        means = np.where(is_there, self._measurable("Vertex")[corners], 0.0).sum(axis=1) / is_there.sum(axis=1)
        return means if self.radius is None else _unit(means)

    def _measurable(self, dim: str) -> np.ndarray:
        if self._stored.is_periodic:
            raise ValueError(f"{self._path}: the mesh may be periodic, so the file must hold all of its geometry")
        return self._points(dim)

    def _distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if self.radius is None:
            return np.linalg.norm(a - b, axis=1)
        return self.radius * np.arctan2(np.linalg.norm(np.cross(a, b - a), axis=1), _dot(a, b))

    def cell_area(self) -> np.ndarray:
        if self._stored.cell_area is not None:
            return self._stored.cell_area * self._stored_scale**2
        corners, vertices = self._table("C2V"), self._measurable("Vertex")
        # The triangles of a fan have signs, so that their sum is right for a concave cell too.
        first, total = vertices[corners[:, 0]], np.zeros(len(corners))
        for slot in range(2, corners.shape[1]):
            b, c = vertices[corners[:, slot - 1]], vertices[corners[:, slot]]
            normal = np.cross(b - first, c - first)
            if self.radius is None:
                area = normal[:, 2] / 2
            else:  # This is the solid angle, by the formula of Van Oosterom and Strackee.
                area = 2 * np.arctan2(_dot(first, normal), 1 + _dot(first, b) + _dot(b, c) + _dot(c, first))
            total += np.where(corners[:, slot] >= 0, area, 0.0)
        return np.abs(total) * self._scale**2

    def edge_length(self) -> np.ndarray:
        if self._stored.edge_length is not None:
            return self._stored.edge_length * self._stored_scale
        return self._distances(*self._measurable("Vertex")[self._table("E2V").T])

    def dual_edge_length(self) -> np.ndarray:
        """Returns the distances between cells. At a boundary, the edge's midpoint stands in for the missing cell."""
        if self._stored.dual_edge_length is not None:
            return self._stored.dual_edge_length * self._stored_scale
        cells = self._table("E2C").T
        return self._distances(
            *np.where((cells >= 0)[:, :, None], self._measurable("Cell")[cells], self._points("Edge"))
        )
