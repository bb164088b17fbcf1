//! The tables that an ICON grid file stores, from which all others follow.

use std::collections::HashMap;

use super::derived::Topology;
use super::rows::{Rows, check_entries};
use super::{Location, MISSING, MeshError};

/// The connectivity of a triangle mesh, as ICON stores it. Indices start at 0, and -1 is a missing neighbour.
///
/// Start from `default()` and set every field.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BaseTables {
    /// The edges of each cell.
    pub c2e: Vec<[i32; 3]>,
    /// The vertices of each cell.
    pub c2v: Vec<[i32; 3]>,
    /// The cells beside each cell.
    pub c2e2c: Vec<[i32; 3]>,
    /// The cells beside each edge.
    pub e2c: Vec<[i32; 2]>,
    /// The ends of each edge.
    pub e2v: Vec<[i32; 2]>,
    /// The edges around each vertex.
    pub v2e: Vec<[i32; 6]>,
    /// The cells around each vertex.
    pub v2c: Vec<[i32; 6]>,
    /// The vertices around each vertex.
    pub v2e2v: Vec<[i32; 6]>,
    /// ICON's `refin_ctrl` of the cells, the edges and the vertices: the number of each one's row, counted from 1 at
    /// the lateral boundary. Zero and negative values mark the interior.
    pub boundary_distances: [Vec<i32>; 3],
}

impl BaseTables {
    pub(super) fn size(&self, location: Location) -> usize {
        match location {
            Location::Cell => self.c2e.len(),
            Location::Edge => self.e2c.len(),
            Location::Vertex => self.v2e.len(),
        }
    }

    /// Refuses tables that the derived ones cannot be built from.
    pub(super) fn check(&self) -> Result<(), MeshError> {
        use Location::{Cell, Edge, Vertex};
        self.check_table("C2E", &self.c2e, Cell, Edge, 0)?;
        self.check_table("C2V", &self.c2v, Cell, Vertex, 0)?;
        self.check_table("C2E2C", &self.c2e2c, Cell, Cell, MISSING)?;
        self.check_table("E2C", &self.e2c, Edge, Cell, MISSING)?;
        self.check_table("E2V", &self.e2v, Edge, Vertex, 0)?;
        self.check_table("V2E", &self.v2e, Vertex, Edge, MISSING)?;
        self.check_table("V2C", &self.v2c, Vertex, Cell, MISSING)?;
        self.check_table("V2E2V", &self.v2e2v, Vertex, Vertex, MISSING)?;
        for (location, distances) in Location::ALL.into_iter().zip(&self.boundary_distances) {
            self.check_rows("the boundary distance", distances.len(), location)?;
        }
        self.check_edges_border_their_cells()
    }

    fn check_rows(&self, table: &'static str, rows: usize, location: Location) -> Result<(), MeshError> {
        let size = self.size(location);
        if rows == size { Ok(()) } else { Err(MeshError::WrongRowCount { table, rows, location, size }) }
    }

    fn check_table<const WIDTH: usize>(
        &self,
        table: &'static str,
        rows: &[[i32; WIDTH]],
        source: Location,
        target: Location,
        least: i32,
    ) -> Result<(), MeshError> {
        let [source, target] = [source, target].map(|location| (location, self.size(location)));
        check_entries(table, (rows.as_flattened(), WIDTH), source, target, least)
    }

    fn check_edges_border_their_cells(&self) -> Result<(), MeshError> {
        for (edge, (cells, ends)) in self.e2c.iter().zip(&self.e2v).enumerate() {
            for cell in cells.iter().filter_map(|&cell| usize::try_from(cell).ok()) {
                let shared = self.c2v[cell].iter().filter(|vertex| ends.contains(vertex)).count();
                if !self.c2e[cell].contains(&(edge as i32)) || shared != 2 {
                    return Err(MeshError::Inconsistent { edge, cell });
                }
            }
        }
        Ok(())
    }

    /// Marks a vertex's repeated neighbours as missing. Some of ICON's files fill a pentagon's sixth slot with the
    /// fifth neighbour, which a sum would count twice.
    pub(super) fn drop_repeated_neighbors(&mut self) {
        for row in [&mut self.v2e, &mut self.v2c, &mut self.v2e2v].into_iter().flatten() {
            for slot in (1..row.len()).rev() {
                if row[slot] == row[slot - 1] {
                    row[slot] = MISSING;
                }
            }
        }
    }

    pub(super) fn into_topology(self) -> Topology {
        Topology {
            vertices: self.v2e.len(),
            c2v: Rows::of_arrays(self.c2v),
            c2e: Rows::of_arrays(self.c2e),
            e2v: Rows::of_arrays(self.e2v),
            e2c: Rows::of_arrays(self.e2c),
            c2e2c: Some(Rows::of_arrays(self.c2e2c)),
            e2c2e: None,
            v2e: Some(Rows::of_arrays(self.v2e)),
            v2c: Some(Rows::of_arrays(self.v2c)),
            v2e2v: Some(Rows::of_arrays(self.v2e2v)),
        }
    }

    /// Returns the tables of a closed surface. Its triangles must all have the same orientation, and at most six may
    /// meet at a vertex.
    ///
    /// Cells keep their order. Edges and vertices are numbered as the cells reach them, and so inherit their locality.
    pub(super) fn of_closed_surface(triangles: &[[u32; 3]]) -> Self {
        // Exact capacities keep the memory within what the caller has checked for.
        let (cell_count, edge_count, vertex_count) =
            (triangles.len(), triangles.len() / 2 * 3, triangles.len() / 2 + 2);
        let mut tables = Self::default();
        for table in [&mut tables.c2e, &mut tables.c2v] {
            table.reserve_exact(cell_count);
        }
        for table in [&mut tables.e2c, &mut tables.e2v] {
            table.reserve_exact(edge_count);
        }
        for table in [&mut tables.v2e, &mut tables.v2c, &mut tables.v2e2v] {
            table.reserve_exact(vertex_count);
        }
        let mut vertex_numbers = HashMap::with_capacity(vertex_count);
        let mut first_cells = Vec::with_capacity(vertex_count);
        let mut open_edges = HashMap::new();
        for (cell, triangle) in (0..).zip(triangles) {
            let vertices = triangle.map(|vertex| {
                *vertex_numbers.entry(vertex).or_insert_with(|| {
                    first_cells.push(cell);
                    first_cells.len() as i32 - 1
                })
            });
            let edges = [0, 1, 2].map(|side| {
                let (from, to) = (vertices[side], vertices[(side + 1) % 3]);
                if let Some(edge) = open_edges.remove(&(to, from)) {
                    tables.e2c[edge as usize][1] = cell;
                    return edge;
                }
                let edge = tables.e2c.len() as i32;
                open_edges.insert((from, to), edge);
                tables.e2c.push([cell, MISSING]);
                tables.e2v.push([from, to]);
                edge
            });
            tables.c2v.push(vertices);
            tables.c2e.push(edges);
        }
        tables.c2e2c = (0..)
            .zip(&tables.c2e)
            .map(|(cell, edges)| edges.map(|edge| other(tables.e2c[edge as usize], cell)))
            .collect();
        for (vertex, cell) in (0..).zip(first_cells) {
            tables.walk_around(vertex, cell);
        }
        tables.boundary_distances = Location::ALL.map(|location| vec![0; tables.size(location)]);
        tables
    }

    /// Appends the rows of `vertex`, turning round it from the cell `first`.
    fn walk_around(&mut self, vertex: i32, first: i32) {
        let [mut edges, mut cells, mut vertices] = [[MISSING; 6]; 3];
        let mut cell = first;
        for slot in 0..6 {
            let corners = self.c2v[cell as usize];
            let corner = corners.iter().position(|&corner| corner == vertex).expect("the walk stays at its vertex");
            (cells[slot], edges[slot]) = (cell, self.c2e[cell as usize][corner]);
            vertices[slot] = corners[(corner + 1) % 3];
            cell = self.c2e2c[cell as usize][(corner + 2) % 3];
            if cell == first {
                break;
            }
        }
        self.v2e.push(edges);
        self.v2c.push(cells);
        self.v2e2v.push(vertices);
    }
}

fn other([first, second]: [i32; 2], known: i32) -> i32 {
    if first == known { second } else { first }
}
