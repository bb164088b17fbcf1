//! Meshes of any polygons, whose edges and other tables follow from their corners.

use std::collections::HashMap;

use super::Location::{self, Cell, Edge, Vertex};
use super::derived::Topology;
use super::rows::{Rows, check_entries};
use super::{MISSING, MeshError};
use crate::host_memory::check_memory;

/// An upper bound on the bytes that finding the edges takes per corner, and that any table takes per vertex.
const BYTES_PER_POINT: usize = 64;

/// A mesh of polygons with any numbers of sides, as MPAS and UGRID describe one.
///
/// Start from `default()`, and set `vertices` and `c2v`. A table that is given keeps the order of its slots, and one
/// that is `None` is derived.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Polygons {
    /// The number of vertices.
    pub vertices: usize,
    /// The corners of each cell, in order round it. A corner that repeats the one before it or the first is dropped.
    pub c2v: Rows,
    /// The ends of each edge. This decides how edges are numbered, so the other tables of edges need it.
    pub e2v: Option<Rows>,
    /// The edges of each cell.
    pub c2e: Option<Rows>,
    /// The cells beside each edge.
    pub e2c: Option<Rows>,
    /// The other sides of the cells beside each edge.
    pub e2c2e: Option<Rows>,
    /// The edges around each vertex.
    pub v2e: Option<Rows>,
    /// The cells around each vertex.
    pub v2c: Option<Rows>,
}

impl Polygons {
    pub(super) fn into_topology(mut self) -> Result<Topology, MeshError> {
        self.check()?;
        self.tidy_corners()?;
        let (c2e, e2v) = self.find_edges()?;
        let e2c = cells_beside(&c2e, e2v.count())?;
        let c2e = agreeing("C2E", self.c2e, c2e)?;
        let e2c = agreeing("E2C", self.e2c, e2c)?;
        let Self { vertices, c2v, e2c2e, v2e, v2c, .. } = self;
        Ok(Topology { vertices, c2v, c2e, e2v, e2c, c2e2c: None, e2c2e, v2e, v2c, v2e2v: None })
    }

    fn check(&self) -> Result<(), MeshError> {
        if self.c2v.count() == 0 {
            return Err(MeshError::Degenerate("the mesh has no cells"));
        }
        if self.vertices.max(self.c2v.entries.len()) > i32::MAX as usize {
            return Err(MeshError::TooLarge);
        }
        check_memory((self.vertices + self.c2v.entries.len()) * BYTES_PER_POINT)?;
        if self.e2v.is_none() && [&self.c2e, &self.e2c, &self.e2c2e, &self.v2e].iter().any(|table| table.is_some()) {
            return Err(MeshError::Degenerate("tables of edges need E2V, which says how the edges are numbered"));
        }
        if [&self.e2v, &self.e2c].into_iter().flatten().any(|table| table.width != 2) {
            return Err(MeshError::Degenerate("an edge has two ends and two sides, so E2V and E2C need two slots"));
        }
        let sizes = [self.c2v.count(), self.e2v.as_ref().map_or(0, Rows::count), self.vertices];
        let sized = |location: Location| (location, sizes[location as usize]);
        for (name, table, source, target, least) in [
            ("C2V", Some(&self.c2v), Cell, Vertex, MISSING),
            ("E2V", self.e2v.as_ref(), Edge, Vertex, 0),
            ("C2E", self.c2e.as_ref(), Cell, Edge, MISSING),
            ("E2C", self.e2c.as_ref(), Edge, Cell, MISSING),
            ("E2C2E", self.e2c2e.as_ref(), Edge, Edge, MISSING),
            ("V2E", self.v2e.as_ref(), Vertex, Edge, MISSING),
            ("V2C", self.v2c.as_ref(), Vertex, Cell, MISSING),
        ] {
            let Some(Rows { entries, width }) = table else { continue };
            check_entries(name, (entries, *width), sized(source), sized(target), least)?;
        }
        Ok(())
    }

    /// Moves each cell's corners to the front of its row. Files pad a row by repeating a corner, or close the ring.
    fn tidy_corners(&mut self) -> Result<(), MeshError> {
        let mut corners = Vec::new();
        for cell in 0..self.c2v.count() as i32 {
            corners.clear();
            corners.extend(self.c2v.neighbors(cell));
            corners.dedup();
            if corners.first() == corners.last() {
                corners.pop();
            }
            if corners.len() < 3 {
                return Err(MeshError::NoSurface(format!("cell {cell} has fewer than three different corners")));
            }
            corners.resize(self.c2v.width, MISSING);
            self.c2v.row_mut(cell).copy_from_slice(&corners);
        }
        Ok(())
    }

    /// Returns `C2E`, whose slot `i` joins the corners `i` and `i + 1`, and `E2V`. Unless the edges are given, they are
    /// numbered as the cells reach them.
    fn find_edges(&mut self) -> Result<(Rows, Rows), MeshError> {
        let (is_given, key) = (self.e2v.is_some(), |from: i32, to: i32| (from.min(to), from.max(to)));
        let mut e2v = self.e2v.take().unwrap_or(Rows { width: 2, entries: Vec::new() });
        let mut numbers = HashMap::new();
        for (edge, ends) in (0..).zip(e2v.entries.chunks_exact(2)) {
            if let Some(earlier) = numbers.insert(key(ends[0], ends[1]), edge) {
                return Err(MeshError::NoSurface(format!("edges {earlier} and {edge} join the same two vertices")));
            }
        }
        let mut c2e = Rows::filled(self.c2v.count(), self.c2v.width, |_, _| {})?;
        for cell in 0..self.c2v.count() as i32 {
            let corners = self.c2v.neighbors(cell);
            for (slot, (from, to)) in corners.clone().zip(corners.cycle().skip(1)).enumerate() {
                let next = e2v.count() as i32;
                let edge = *numbers.entry(key(from, to)).or_insert(next);
                if edge == next && is_given {
                    let problem = format!("no edge joins the vertices {from} and {to}, a side of cell {cell}");
                    return Err(MeshError::NoSurface(problem));
                }
                if edge == next {
                    e2v.entries.extend([from, to]);
                }
                c2e.row_mut(cell)[slot] = edge;
            }
        }
        Ok((c2e, e2v))
    }
}

/// Returns `E2C`, with the cell of the lower number first.
fn cells_beside(c2e: &Rows, edges: usize) -> Result<Rows, MeshError> {
    let mut e2c = Rows::filled(edges, 2, |_, _| {})?;
    for cell in 0..c2e.count() as i32 {
        for edge in c2e.neighbors(cell) {
            let problem = match e2c.row_mut(edge) {
                [first, _] if *first == cell => format!("cell {cell} has one side twice"),
                [free @ MISSING, _] | [_, free @ MISSING] => {
                    *free = cell;
                    continue;
                }
                cells => format!("the cells {}, {} and {cell} all share one side", cells[0], cells[1]),
            };
            return Err(MeshError::NoSurface(problem));
        }
    }
    Ok(e2c)
}

/// Returns the table that was given, after checking that each row has the neighbours of `derived`, in any order.
fn agreeing(name: &str, given: Option<Rows>, derived: Rows) -> Result<Rows, MeshError> {
    let Some(given) = given else { return Ok(derived) };
    let differs = |&row: &i32| {
        given.neighbors(row).count() != derived.neighbors(row).count()
            || derived.neighbors(row).any(|entry| !given.row(row).contains(&entry))
    };
    let Some(row) = (0..derived.count() as i32).find(differs) else { return Ok(given) };
    let [found, expected] = [&given, &derived].map(|table| Vec::from_iter(table.neighbors(row)));
    Err(MeshError::NoSurface(format!("row {row} of {name} is {found:?}, but the cells' corners make it {expected:?}")))
}
