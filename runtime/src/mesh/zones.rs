//! ICON's boundary zones. A regional grid numbers its outermost rows first, so each zone is a range.

use std::ops::Range;

use super::{Location, MeshError};

/// Returns the number of rows in the lateral boundary, and the number in the nudging zone.
fn row_counts(location: Location) -> (i32, i32) {
    match location {
        Location::Cell | Location::Vertex => (4, 1),
        Location::Edge => (8, 2),
    }
}

/// The zones of one kind of location.
#[derive(Debug)]
pub(super) struct Zones {
    location: Location,
    size: usize,
    /// The rows from the boundary inwards; `None` if the grid does not number them in that order.
    rows: Option<Vec<Range<usize>>>,
}

impl Zones {
    /// Finds the zones from the number of each point's row, counted from 1 at the boundary. Other values mark the
    /// interior.
    pub fn new(location: Location, distances: &[i32]) -> Self {
        let (boundary, nudging) = row_counts(location);
        let mut next = 0;
        let rows: Vec<_> = (1..=boundary + nudging)
            .map(|row| {
                let start = next;
                next += distances[start..].iter().take_while(|&&distance| distance == row).count();
                start..next
            })
            .collect();
        let ordered = !distances[next..].iter().any(|distance| (1..=boundary + nudging).contains(distance));
        Self { location, size: distances.len(), rows: ordered.then_some(rows) }
    }

    /// Returns the zones of a mesh that does not say in which row each point lies. They are known only if it has no
    /// boundary.
    pub fn without_rows(location: Location, size: usize, is_closed: bool) -> Self {
        let (boundary, nudging) = row_counts(location);
        Self { location, size, rows: is_closed.then(|| (0..boundary + nudging).map(|_| 0..0).collect()) }
    }

    pub fn get(&self, name: &str) -> Result<Range<usize>, MeshError> {
        let location = self.location;
        let rows = || self.rows.as_deref().ok_or(MeshError::UnorderedZones { location });
        match name {
            "local" => Ok(0..self.size),
            "halo" | "halo_level_2" | "end" => Ok(self.size..self.size),
            "interior" => Ok(rows()?.last().map_or(0, |row| row.end)..self.size),
            _ => match row_names(location).position(|row| row == name) {
                Some(row) => Ok(rows()?[row].clone()),
                None => Err(MeshError::UnknownZone { location, name: name.to_owned() }),
            },
        }
    }
}

fn row_names(location: Location) -> impl Iterator<Item = String> {
    let numbered = |stem: &'static str, count| {
        (1..=count).map(move |level| if level == 1 { stem.to_owned() } else { format!("{stem}_level_{level}") })
    };
    let (boundary, nudging) = row_counts(location);
    numbered("lateral_boundary", boundary).chain(numbered("nudging", nudging))
}

pub(super) fn names(location: Location) -> Vec<String> {
    row_names(location).chain(["interior", "local", "halo", "halo_level_2", "end"].map(String::from)).collect()
}
