//! ICON's grid files. Their tables are slot-major and count from 1; a missing neighbour is 0 or -1.

use std::array;
use std::path::Path;

use stencil_runtime::Table;
use stencil_runtime::mesh::{BaseTables, Location, Mesh};

use crate::files::Reason;

pub(in crate::files) fn read_grid(path: &Path) -> Result<Mesh, Reason> {
    use Location::{Cell, Edge, Vertex};
    let grid = Grid(super::open(path)?);
    let mut tables = BaseTables::default();
    tables.c2e = grid.table("edge_of_cell", Cell, Edge)?;
    tables.c2v = grid.table("vertex_of_cell", Cell, Vertex)?;
    tables.c2e2c = grid.table("neighbor_cell_index", Cell, Cell)?;
    tables.e2c = grid.table("adjacent_cell_of_edge", Edge, Cell)?;
    tables.e2v = grid.table("edge_vertices", Edge, Vertex)?;
    tables.v2e = grid.table("edges_of_vertex", Vertex, Edge)?;
    tables.v2c = grid.table("cells_of_vertex", Vertex, Cell)?;
    tables.v2e2v = grid.table("vertices_of_vertex", Vertex, Vertex)?;
    // Zones come from these, as in ICON4Py: generators fill `start_idx_*` in different ways on global grids.
    tables.boundary_distances = [
        grid.integers("refin_c_ctrl", &[grid.size(Cell)?])?,
        grid.integers("refin_e_ctrl", &[grid.size(Edge)?])?,
        grid.integers("refin_v_ctrl", &[grid.size(Vertex)?])?,
    ];
    Ok(Mesh::from_tables(tables)?)
}

struct Grid(netcdf::File);

impl Grid {
    fn size(&self, location: Location) -> Result<usize, Reason> {
        let name = location.dim().to_lowercase();
        self.0.dimension_len(&name).ok_or_else(|| format!("not an ICON grid: it has no dimension `{name}`").into())
    }

    fn integers(&self, name: &str, shape: &[usize]) -> Result<Vec<i32>, Reason> {
        let variable = self.0.variable(name).ok_or_else(|| format!("not an ICON grid: it has no variable `{name}`"))?;
        let found: Vec<_> = variable.dimensions().iter().map(|dimension| dimension.len()).collect();
        if found != shape {
            return Err(format!("not an ICON triangle grid: `{name}` has the shape {found:?}, not {shape:?}").into());
        }
        variable.get_values(..).map_err(|error| format!("cannot read `{name}`: {error}").into())
    }

    fn table<const WIDTH: usize>(
        &self,
        name: &str,
        source: Location,
        target: Location,
    ) -> Result<Vec<[i32; WIDTH]>, Reason> {
        let (rows, targets) = (self.size(source)?, self.size(target)?);
        let stored = self.integers(name, &[WIDTH, rows])?;
        if let Some(at) = stored.iter().position(|&entry| !(-1..=targets as i64).contains(&entry.into())) {
            let (slot, row, entry, targets_name) = (at / rows, at % rows, stored[at], target.plural());
            return Err(
                format!("`{name}`[{slot}, {row}] is {entry}, but the grid has {targets_name} 1 to {targets}").into()
            );
        }
        Ok((0..rows).map(|row| array::from_fn(|slot| (stored[slot * rows + row] - 1).max(Table::SKIP))).collect())
    }
}
