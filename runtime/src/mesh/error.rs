//! The errors of building a mesh and of looking up its tables and zones.

use super::{Location, Mesh};

/// Why a mesh cannot be built, or lacks what was asked of it. Positions in the messages start at 0.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MeshError {
    /// The sizes that were asked for make no mesh.
    #[error("{0}")]
    Degenerate(&'static str),
    /// The mesh's positions would not fit a table's 32-bit entries.
    #[error("the mesh would have more than 2^31 edges")]
    TooLarge,
    /// A table lacks a row for some position, or has too many.
    #[error("{table} has {rows} rows, but the mesh has {size} {}", location.plural())]
    WrongRowCount {
        /// The table's name.
        table: &'static str,
        /// The number of rows that the table has.
        rows: usize,
        /// The location that the table's rows stand for.
        location: Location,
        /// The number of points that the mesh has at that location.
        size: usize,
    },
    /// A table points outside the mesh.
    #[error("row {row}, slot {slot} of {table} is {entry}, but the mesh has {} 0..{size}", target.plural())]
    OutOfRange {
        /// The table's name.
        table: &'static str,
        /// The entry's row.
        row: usize,
        /// The entry's slot.
        slot: usize,
        /// The entry.
        entry: i32,
        /// The location that the table's entries stand for.
        target: Location,
        /// The number of points that the mesh has at that location.
        size: usize,
    },
    /// The tables disagree on whether an edge is a side of a cell.
    #[error("E2C puts edge {edge} beside cell {cell}, but C2E, C2V and E2V do not make it a side of that cell")]
    Inconsistent {
        /// The edge.
        edge: usize,
        /// The cell.
        cell: usize,
    },
    /// Polygons do not fit together into a surface, or a table contradicts their corners.
    #[error("{0}")]
    NoSurface(String),
    /// There is no such table.
    #[error("a mesh has no table {name}; it has {}", Mesh::table_names().collect::<Vec<_>>().join(", "))]
    UnknownTable {
        /// The name that was asked for.
        name: String,
    },
    /// There is no such zone.
    #[error("{} have no zone `{name}`; they have {}", location.plural(), Mesh::zone_names(*location).join(", "))]
    UnknownZone {
        /// The location whose zones were searched.
        location: Location,
        /// The name that was asked for.
        name: String,
    },
    /// A zone is not a range of positions.
    #[error("the mesh's {} are not numbered from the boundary inwards, so its zones are not ranges", location.plural())]
    UnorderedZones {
        /// The location whose points are out of order.
        location: Location,
    },
    /// A table could not be made, or the mesh does not fit into memory.
    #[error(transparent)]
    Runtime(#[from] crate::Error),
}
