//! Meshes of polygons: their sizes, their neighbour tables by ICON4Py's names, and ICON's boundary zones.

mod base;
mod derived;
mod error;
mod polygons;
mod rows;
mod surfaces;
#[cfg(test)]
mod tests;
mod zones;

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

pub use base::BaseTables;
pub use error::MeshError;
pub use polygons::Polygons;
pub use rows::Rows;

use crate::Table;
use crate::host_memory::check_memory;
use derived::{RECIPES, Recipe, Topology};
use zones::Zones;

const MISSING: i32 = Table::SKIP;

/// An upper bound on the bytes that building a built-in mesh takes per cell.
const BYTES_PER_CELL: usize = 170;

/// Where on a mesh a value lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// The polygons.
    Cell,
    /// The sides of the polygons.
    Edge,
    /// The corners of the polygons.
    Vertex,
}

impl Location {
    /// Cells, edges and vertices.
    pub const ALL: [Self; 3] = [Self::Cell, Self::Edge, Self::Vertex];

    /// Returns the name of the location's dimension: `Cell`, `Edge` or `Vertex`.
    pub const fn dim(self) -> &'static str {
        match self {
            Self::Cell => "Cell",
            Self::Edge => "Edge",
            Self::Vertex => "Vertex",
        }
    }

    /// Returns the location whose dimension has this name, if there is one.
    pub fn from_dim(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|location| location.dim() == name)
    }

    /// Returns the location's name in the plural: `cells`, `edges` or `vertices`.
    pub const fn plural(self) -> &'static str {
        match self {
            Self::Cell => "cells",
            Self::Edge => "edges",
            Self::Vertex => "vertices",
        }
    }
}

/// A mesh that is built in, or made from ICON's tables or from any polygons.
pub struct Mesh {
    topology: Topology,
    zones: [Zones; 3],
    is_limited_area: bool,
    /// The root division and the bisections of a built-in sphere.
    sphere: Option<(u32, u32)>,
    /// A table for each entry of `RECIPES`, which is built when it is first requested.
    tables: Vec<OnceLock<Table>>,
}

impl Mesh {
    /// Builds ICON's grid R`root`B`bisections`: a sphere of 20 root² 4^bisections cells.
    ///
    /// The four children of a cell are consecutive, and edges and vertices are numbered as the cells reach them.
    pub fn icosahedral(root: u32, bisections: u32) -> Result<Self, MeshError> {
        if root == 0 {
            return Err(MeshError::Degenerate("an icosahedral mesh needs a root division of at least 1"));
        }
        check_cell_count(20.0 * f64::from(root).powi(2) * 4f64.powf(bisections.into()))?;
        let mesh = Self::from_tables(BaseTables::of_closed_surface(&surfaces::icosahedral(root, bisections)))?;
        Ok(Self { sphere: Some((root, bisections)), ..mesh })
    }

    /// Builds a doubly periodic mesh of `columns` by `rows` vertices, each with six neighbours.
    pub fn torus(columns: u32, rows: u32) -> Result<Self, MeshError> {
        if columns.min(rows) < 3 {
            return Err(MeshError::Degenerate("a torus needs at least 3 columns and 3 rows"));
        }
        check_cell_count(2.0 * f64::from(columns) * f64::from(rows))?;
        Self::from_tables(BaseTables::of_closed_surface(&surfaces::torus(columns, rows)))
    }

    /// Builds the mesh with a name such as `R2B5`, `R02B05` or `torus4x3`. Returns `None` for a name of another form.
    pub fn built_in(name: &str) -> Option<Result<Self, MeshError>> {
        let name = name.to_ascii_lowercase();
        let numbers = |prefix, separator| {
            let (first, second) = name.strip_prefix(prefix)?.split_once(separator)?;
            Some((first.parse().ok()?, second.parse().ok()?))
        };
        let icosahedral = numbers("r", 'b').map(|(root, bisections)| Self::icosahedral(root, bisections));
        icosahedral.or_else(|| numbers("torus", 'x').map(|(columns, rows)| Self::torus(columns, rows)))
    }

    /// Checks ICON's tables, and makes a mesh of them. A neighbour of a vertex that repeats the one before it counts as
    /// missing.
    pub fn from_tables(mut base: BaseTables) -> Result<Self, MeshError> {
        base.check()?;
        base.drop_repeated_neighbors();
        let zones = Location::ALL.map(|location| Zones::new(location, &base.boundary_distances[location as usize]));
        let is_limited_area = base.boundary_distances[Location::Cell as usize].iter().any(|&distance| distance > 0);
        Ok(Self::new(base.into_topology(), zones, is_limited_area))
    }

    /// Checks that polygons form a surface, and makes a mesh of them.
    pub fn from_polygons(polygons: Polygons) -> Result<Self, MeshError> {
        let topology = polygons.into_topology()?;
        let is_closed = !topology.e2c.entries.contains(&MISSING);
        let zones = Location::ALL.map(|location| Zones::without_rows(location, topology.size(location), is_closed));
        Ok(Self::new(topology, zones, !is_closed))
    }

    fn new(topology: Topology, zones: [Zones; 3], is_limited_area: bool) -> Self {
        let tables = RECIPES.iter().map(|_| OnceLock::new()).collect();
        Self { topology, zones, is_limited_area, sphere: None, tables }
    }

    /// The number of cells, edges or vertices.
    pub fn size(&self, location: Location) -> usize {
        self.topology.size(location)
    }

    /// Whether the mesh has a lateral boundary.
    pub fn is_limited_area(&self) -> bool {
        self.is_limited_area
    }

    /// Returns the position of each vertex on the unit sphere, or `None` unless the mesh is a built-in sphere.
    pub fn vertex_positions(&self) -> Option<Vec<[f64; 3]>> {
        let (root, bisections) = self.sphere?;
        let mut positions = vec![[0.0; 3]; self.size(Location::Vertex)];
        let corners = surfaces::icosahedral_corners(root, bisections);
        for (&vertex, &position) in self.topology.c2v.entries.iter().zip(corners.as_flattened()) {
            positions[vertex as usize] = position;
        }
        Some(positions)
    }

    /// Returns the names that [`table`](Self::table) knows.
    pub fn table_names() -> impl Iterator<Item = &'static str> {
        RECIPES.iter().map(|recipe| recipe.name)
    }

    /// Returns the locations of the named table's rows and of its entries.
    pub fn table_locations(name: &str) -> Result<(Location, Location), MeshError> {
        find_recipe(name).map(|(_, recipe)| (recipe.source, recipe.target))
    }

    /// Returns the number of slots in a row of the named table. The table is not kept.
    pub fn table_width(&self, name: &str) -> Result<usize, MeshError> {
        Ok((find_recipe(name)?.1.make)(&self.topology)?.width)
    }

    /// Returns the table with a name such as `C2E` or `E2C2V`. Its slots are in ICON4Py's order.
    pub fn table(&self, name: &str) -> Result<&Table, MeshError> {
        let (number, recipe) = find_recipe(name)?;
        if let Some(table) = self.tables[number].get() {
            return Ok(table);
        }
        let rows = (recipe.make)(&self.topology)?;
        check_memory(size_of_val(rows.entries.as_slice()))?;
        let table = Table::from_rows(&rows.entries, rows.width)?;
        Ok(self.tables[number].get_or_init(|| table))
    }

    /// Returns the positions of a zone, named as ICON4Py's `Zone` in lower case: `interior`, `nudging_level_2` and so
    /// on.
    ///
    /// Without a boundary, the boundary and nudging zones are `0..0`. Halos are empty and lie at the end.
    pub fn zone(&self, location: Location, name: &str) -> Result<Range<usize>, MeshError> {
        self.zones[location as usize].get(name)
    }

    /// Returns the names that [`zone`](Self::zone) knows.
    pub fn zone_names(location: Location) -> Vec<String> {
        zones::names(location)
    }
}

impl fmt::Debug for Mesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut mesh = f.debug_struct("Mesh");
        for location in Location::ALL {
            mesh.field(location.plural(), &self.size(location));
        }
        mesh.finish_non_exhaustive()
    }
}

fn find_recipe(name: &str) -> Result<(usize, &'static Recipe), MeshError> {
    let found = RECIPES.iter().enumerate().find(|(_, recipe)| recipe.name == name);
    found.ok_or_else(|| MeshError::UnknownTable { name: name.to_owned() })
}

/// Fails if a mesh of this many cells would not fit into memory, or its edges not into a table's 32-bit entries. A
/// closed mesh has three edges for every two cells.
fn check_cell_count(cells: f64) -> Result<(), MeshError> {
    if 1.5 * cells > f64::from(i32::MAX) {
        return Err(MeshError::TooLarge);
    }
    Ok(check_memory(cells as usize * BYTES_PER_CELL)?)
}
