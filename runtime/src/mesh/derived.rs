//! Derives each named table from those that a mesh was made of, with its slots in the order that ICON and ICON4Py use.

use std::borrow::Cow;

use super::Location::{self, Cell, Edge, Vertex};
use super::rows::Rows;
use super::{MISSING, MeshError};

/// The checked tables of a mesh. Those that are `None` are derived when they are needed.
pub(super) struct Topology {
    pub vertices: usize,
    pub c2v: Rows,
    pub c2e: Rows,
    pub e2v: Rows,
    pub e2c: Rows,
    pub c2e2c: Option<Rows>,
    pub e2c2e: Option<Rows>,
    pub v2e: Option<Rows>,
    pub v2c: Option<Rows>,
    pub v2e2v: Option<Rows>,
}

type Made<'a> = Result<Cow<'a, Rows>, MeshError>;

/// How one table follows from a mesh's own.
pub(super) struct Recipe {
    pub name: &'static str,
    pub source: Location,
    pub target: Location,
    pub make: fn(&Topology) -> Made<'_>,
}

const fn recipe(name: &'static str, source: Location, target: Location, make: fn(&Topology) -> Made<'_>) -> Recipe {
    Recipe { name, source, target, make }
}

pub(super) static RECIPES: [Recipe; 14] = [
    recipe("C2E", Cell, Edge, |mesh| Ok(Cow::Borrowed(&mesh.c2e))),
    recipe("C2V", Cell, Vertex, |mesh| Ok(Cow::Borrowed(&mesh.c2v))),
    recipe("C2E2C", Cell, Cell, Topology::c2e2c),
    recipe("C2E2CO", Cell, Cell, |mesh| with_origin(&*mesh.c2e2c()?)),
    recipe("C2E2C2E", Cell, Edge, |mesh| compose(&*mesh.c2e2c()?, &mesh.c2e)),
    recipe("C2E2C2E2C", Cell, Cell, |mesh| mesh.c2e2c().and_then(|cells| compose(&cells, &cells))),
    recipe("E2C", Edge, Cell, |mesh| Ok(Cow::Borrowed(&mesh.e2c))),
    recipe("E2V", Edge, Vertex, |mesh| Ok(Cow::Borrowed(&mesh.e2v))),
    recipe("E2C2V", Edge, Vertex, Topology::e2c2v),
    recipe("E2C2E", Edge, Edge, Topology::e2c2e),
    recipe("E2C2EO", Edge, Edge, |mesh| with_origin(&*mesh.e2c2e()?)),
    recipe("V2C", Vertex, Cell, |mesh| given_or(&mesh.v2c, || mesh.c2v.inverse(mesh.vertices))),
    recipe("V2E", Vertex, Edge, Topology::v2e),
    recipe("V2E2V", Vertex, Vertex, |mesh| given_or(&mesh.v2e2v, || across(&*mesh.v2e()?, &mesh.e2v))),
];

impl Topology {
    pub fn size(&self, location: Location) -> usize {
        match location {
            Cell => self.c2v.count(),
            Edge => self.e2v.count(),
            Vertex => self.vertices,
        }
    }

    fn c2e2c(&self) -> Made<'_> {
        given_or(&self.c2e2c, || across(&self.c2e, &self.e2c))
    }

    fn v2e(&self) -> Made<'_> {
        given_or(&self.v2e, || self.e2v.inverse(self.vertices))
    }

    /// Returns, for each edge, its two ends, and then the other corners of each of its two cells.
    fn e2c2v(&self) -> Made<'_> {
        let others = self.c2v.width - 2;
        let fill = |edge, row: &mut [i32]| {
            let ends = self.e2v.row(edge);
            write(row, ends.iter().copied());
            for (part, &cell) in row[2..].chunks_exact_mut(others).zip(self.e2c.row(edge)) {
                write(part, self.c2v.neighbors(cell).filter(|corner| !ends.contains(corner)));
            }
        };
        Rows::filled(self.e2v.count(), 2 + 2 * others, fill).map(Cow::Owned)
    }

    /// Returns, for each edge, the other sides of each of its two cells, in the order in which they follow it.
    fn e2c2e(&self) -> Made<'_> {
        let others = self.c2e.width - 1;
        let fill = |edge, row: &mut [i32]| {
            for (part, &cell) in row.chunks_exact_mut(others).zip(self.e2c.row(edge)) {
                let sides = self.c2e.neighbors(cell);
                let own = sides.clone().position(|side| side == edge).unwrap_or(0);
                write(part, sides.clone().skip(own + 1).chain(sides.take(own)));
            }
        };
        given_or(&self.e2c2e, || Rows::filled(self.e2v.count(), 2 * others, fill))
    }
}

fn given_or(given: &Option<Rows>, derive: impl FnOnce() -> Result<Rows, MeshError>) -> Made<'_> {
    given.as_ref().map_or_else(|| derive().map(Cow::Owned), |rows| Ok(Cow::Borrowed(rows)))
}

fn write(slots: &mut [i32], entries: impl Iterator<Item = i32>) {
    slots.iter_mut().zip(entries).for_each(|(slot, entry)| *slot = entry);
}

fn with_origin(table: &Rows) -> Made<'static> {
    let fill = |origin, row: &mut [i32]| write(row, [origin].into_iter().chain(table.row(origin).iter().copied()));
    Rows::filled(table.count(), table.width + 1, fill).map(Cow::Owned)
}

fn compose(first: &Rows, second: &Rows) -> Made<'static> {
    let fill = |origin, row: &mut [i32]| {
        for (part, &neighbor) in row.chunks_exact_mut(second.width).zip(first.row(origin)) {
            write(part, second.row(neighbor).iter().copied());
        }
    };
    Rows::filled(first.count(), first.width.saturating_mul(second.width), fill).map(Cow::Owned)
}

/// Returns, for each edge of each cell or vertex, the cell on the edge's other side or the vertex at its other end.
fn across(edges: &Rows, pairs: &Rows) -> Result<Rows, MeshError> {
    Rows::filled(edges.count(), edges.width, |own, row| {
        let other = |&edge| pairs.neighbors(edge).find(|&point| point != own).unwrap_or(MISSING);
        write(row, edges.row(own).iter().map(other));
    })
}
