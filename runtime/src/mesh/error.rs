use super::{Location, Mesh};

/// Why a mesh cannot be built, or lacks what was asked of it. Positions in the messages start at 0.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum MeshError {
    #[error("{0}")]
    Degenerate(&'static str),
    #[error("the mesh would have more than 2^31 edges")]
    TooLarge,
    #[error("{table} has {rows} rows, but the mesh has {size} {}", location.plural())]
    WrongRowCount { table: &'static str, rows: usize, location: Location, size: usize },
    #[error("row {row}, slot {slot} of {table} is {entry}, but the mesh has {} 0..{size}", target.plural())]
    OutOfRange { table: &'static str, row: usize, slot: usize, entry: i32, target: Location, size: usize },
    #[error("E2C puts edge {edge} beside cell {cell}, but C2E, C2V and E2V do not make it a side of that cell")]
    Inconsistent { edge: usize, cell: usize },
    #[error("a mesh has no table {name}; it has {}", Mesh::table_names().collect::<Vec<_>>().join(", "))]
    UnknownTable { name: String },
    #[error("{} have no zone `{name}`; they have {}", location.plural(), Mesh::zone_names(*location).join(", "))]
    UnknownZone { location: Location, name: String },
    #[error("the mesh's {} are not numbered from the boundary inwards, so its zones are not ranges", location.plural())]
    UnorderedZones { location: Location },
    #[error(transparent)]
    Runtime(#[from] crate::Error),
}
