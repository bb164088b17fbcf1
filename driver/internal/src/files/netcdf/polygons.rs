//! Reads the meshes of MPAS, and those that follow the UGRID conventions.

use stencil_runtime::Table;
use stencil_runtime::mesh::{Location, Mesh, Polygons, Rows};

use super::library::{Source, Variable};
use super::missing::{decimals, marks};
use crate::files::{MeshFile, MeshFormat, Reason};

/// How one table is stored.
struct Layout<'a> {
    /// The dimension of the rows, if it is known. It may be the variable's first or last, and is otherwise the first.
    rows: Option<&'a str>,
    /// The entry that stands for the first point. Smaller entries, down to -1, are missing neighbours.
    first: i32,
    /// The location of the entries, and its number of points.
    targets: (Location, usize),
    /// The number of slots that each row uses, if the file says. The other slots may hold anything.
    counts: Option<&'a [f64]>,
    /// Whether the entry after the last point is a missing neighbour, as MPAS's models write it.
    has_spare_point: bool,
}

/// Reads a table, and returns it with the name of the dimension of its rows.
fn table(file: &dyn Source, variable: &Variable, layout: Layout) -> Result<(Rows, String), Reason> {
    let (name, (target, targets)) = (&variable.name, layout.targets);
    let [outer, inner] = &variable.dims[..] else {
        return Err(format!("`{name}` has {} dimensions, but a table has 2", variable.dims.len()).into());
    };
    let is_by_slots = layout.rows == Some(&inner.0);
    let ((rows_dim, rows), &(_, width)) = if is_by_slots { (inner, outer) } else { (outer, inner) };
    if layout.counts.is_some_and(|counts| counts.len() != *rows) {
        return Err(
            format!("`{name}` has {rows} rows, which is not the length of the variable that counts them").into()
        );
    }
    let gaps = marks::<f64>(variable).map_err(|error| format!("cannot read `{name}`: {error}"))?;
    let (first, end) = (f64::from(layout.first), f64::from(layout.first) + targets as f64);
    let values = super::read_doubles(file, variable)?;
    let mut entries = vec![Table::SKIP; rows * width];
    for (at, value) in values.enumerate() {
        let (major, minor) = (at / inner.1, at % inner.1);
        let (row, slot) = if is_by_slots { (minor, major) } else { (major, minor) };
        let is_unused = layout.counts.is_some_and(|counts| slot as f64 >= counts[row]);
        let is_gap = value.is_nan() || gaps.contains(&value) || (-1.0..first).contains(&value);
        if is_unused || is_gap || layout.has_spare_point && value == end {
            continue;
        }
        if !(first..end).contains(&value) || value.fract() != 0.0 {
            let (targets, last) = (target.plural(), end - 1.0);
            let hint =
                if value == end && first == 0.0 { "; if it counts from 1, it needs `start_index = 1`" } else { "" };
            return Err(format!(
                "`{name}`[{major}, {minor}] is {value}, but the mesh has {targets} {first} to {last}{hint}"
            )
            .into());
        }
        entries[row * width + slot] = (value - first) as i32;
    }
    Ok((Rows { width, entries }, rows_dim.clone()))
}

pub(super) fn read_mpas(file: &dyn Source) -> Result<MeshFile, Reason> {
    use Location::{Cell, Edge, Vertex};
    let dims = ["nCells", "nEdges", "nVertices"];
    let size = |location: Location| -> Result<usize, Reason> {
        let dim = dims[location as usize];
        Ok(file.dimension(dim)?.ok_or_else(|| format!("not an MPAS mesh: it has no dimension `{dim}`"))?)
    };
    let counts = |name| -> Result<Option<Vec<f64>>, Reason> {
        file.variable(name)?.map(|variable| Ok(super::read_doubles(file, &variable)?.collect())).transpose()
    };
    let optional = |name, source: Location, target, counts: Option<&[f64]>| -> Result<Option<Rows>, Reason> {
        let Some(variable) = file.variable(name)? else { return Ok(None) };
        let (rows, targets) = (Some(dims[source as usize]), (target, size(target)?));
        Ok(Some(table(file, &variable, Layout { rows, first: 1, targets, counts, has_spare_point: true })?.0))
    };
    let lacks = |name| format!("not an MPAS mesh: it has no variable `{name}`");
    let sides = counts("nEdgesOnCell")?.ok_or_else(|| lacks("nEdgesOnCell"))?;
    let mut polygons = Polygons::default();
    polygons.vertices = size(Vertex)?;
    polygons.c2v = optional("verticesOnCell", Cell, Vertex, Some(&sides))?.ok_or_else(|| lacks("verticesOnCell"))?;
    polygons.e2v = Some(optional("verticesOnEdge", Edge, Vertex, None)?.ok_or_else(|| lacks("verticesOnEdge"))?);
    polygons.c2e = optional("edgesOnCell", Cell, Edge, Some(&sides))?;
    polygons.e2c = optional("cellsOnEdge", Edge, Cell, None)?;
    polygons.e2c2e = optional("edgesOnEdge", Edge, Edge, counts("nEdgesOnEdge")?.as_deref())?;
    polygons.v2e = optional("edgesOnVertex", Vertex, Edge, None)?;
    polygons.v2c = optional("cellsOnVertex", Vertex, Cell, None)?;
    let dims = dims.map(|dim| Some(dim.to_owned()));
    Ok(MeshFile { mesh: Mesh::from_polygons(polygons)?, format: MeshFormat::Mpas, dims })
}

/// Returns the variables that describe a UGRID mesh with faces.
pub(super) fn topologies(file: &dyn Source) -> Result<Vec<Variable>, Reason> {
    let has_faces = |variable: &Variable| !variable.text("face_node_connectivity").is_empty();
    let mut found = Vec::new();
    for name in file.names()? {
        found.extend(file.variable(&name)?.filter(has_faces));
    }
    Ok(found)
}

/// Reads the mesh that the topology called `name` describes, or the only one.
///
/// Only the faces' corners, the edges' ends and the faces beside each edge are read, as those decide how points are
/// numbered and oriented. Models fill the other tables in ways that disagree with them.
pub(super) fn read_ugrid(file: &dyn Source, topologies: Vec<Variable>, name: Option<&str>) -> Result<MeshFile, Reason> {
    let all = Vec::from_iter(topologies.iter().map(|topology| topology.name.as_str())).join(", ");
    let topology = match (name, &topologies[..]) {
        (None, [only]) => only,
        (None, _) => return Err(format!("it holds several meshes; add `@NAME` to the path, with one of: {all}").into()),
        (Some(name), _) => (topologies.iter().find(|topology| topology.name == name))
            .ok_or_else(|| format!("it has no UGRID mesh `{name}`; it has: {all}"))?,
    };
    let named = |attribute| -> Result<Option<Variable>, Reason> {
        topology.text(attribute).split_whitespace().next().map_or(Ok(None), |name| file.variable(name))
    };
    let stated = |attribute| Some(topology.text(attribute)).filter(|dim| !dim.is_empty());
    let nodes = match (named("node_coordinates")?, stated("node_dimension")) {
        (Some(Variable { dims, .. }), _) if dims.len() == 1 => dims.into_iter().next(),
        (_, Some(dim)) => file.dimension(dim)?.map(|length| (dim.to_owned(), length)),
        _ => None,
    };
    let (node_dim, vertices) =
        nodes.ok_or_else(|| format!("the file lacks the `node_coordinates` of the mesh `{}`", topology.name))?;
    let read = |attribute, rows: Option<&str>, targets| -> Result<Option<(Rows, String)>, Reason> {
        let Some(variable) = named(attribute)? else { return Ok(None) };
        let first = match decimals(&variable, "start_index")?.pop().as_deref() {
            None | Some("0") => 0,
            Some("1") => 1,
            Some(other) => return Err(format!("`{}` has the `start_index` {other}, not 0 or 1", variable.name).into()),
        };
        table(file, &variable, Layout { rows, first, targets, counts: None, has_spare_point: false }).map(Some)
    };
    let corners = (Location::Vertex, vertices);
    let (c2v, face_dim) = read("face_node_connectivity", stated("face_dimension"), corners)?
        .ok_or_else(|| format!("the file lacks the variable `{}`", topology.text("face_node_connectivity")))?;
    let (e2v, edge_dim) = read("edge_node_connectivity", stated("edge_dimension"), corners)?.unzip();
    let mut polygons = Polygons::default();
    if let Some(dim) = &edge_dim {
        let faces = (Location::Cell, c2v.entries.len() / c2v.width.max(1));
        polygons.e2c = read("edge_face_connectivity", Some(dim), faces)?.map(|(rows, _)| rows);
    }
    (polygons.vertices, polygons.c2v, polygons.e2v) = (vertices, c2v, e2v);
    let (format, dims) = (MeshFormat::Ugrid(topology.name.clone()), [Some(face_dim), edge_dim, Some(node_dim)]);
    Ok(MeshFile { mesh: Mesh::from_polygons(polygons)?, format, dims })
}
