//! Reads ICON's grid files. Their tables count from 1, and a missing neighbour is 0, -1, a fill value or a repeated
//! entry.

use std::array;

use stencil_runtime::Table;
use stencil_runtime::mesh::{BaseTables, Location, Mesh};

use super::library::Source;
use super::missing::declared_marks;
use crate::files::{MeshFile, MeshFormat, Reason};

pub(super) fn read_grid(file: &dyn Source) -> Result<MeshFile, Reason> {
    use Location::{Cell, Edge, Vertex};
    let grid = Grid(file);
    let mut tables = BaseTables::default();
    tables.c2e = grid.table("edge_of_cell", Cell, Edge)?;
    tables.c2v = grid.table("vertex_of_cell", Cell, Vertex)?;
    tables.e2c = grid.table("adjacent_cell_of_edge", Edge, Cell)?;
    tables.e2c.iter_mut().filter(|cells| cells[0] == cells[1]).for_each(|cells| cells[1] = Table::SKIP);
    tables.e2v = grid.table("edge_vertices", Edge, Vertex)?;
    tables.v2e = grid.table("edges_of_vertex", Vertex, Edge)?;
    tables.v2c = grid.table("cells_of_vertex", Vertex, Cell)?;
    let (cells, vertices) = (across(&tables.c2e, &tables.e2c), across(&tables.v2e, &tables.e2v));
    tables.c2e2c = grid.table_or("neighbor_cell_index", Cell, cells.clone())?;
    for (row, sides) in tables.c2e2c.iter_mut().zip(cells) {
        row.iter_mut()
            .filter(|cell| !sides.contains(cell) && sides.contains(&Table::SKIP))
            .for_each(|cell| *cell = Table::SKIP);
        if (1..3).any(|slot| row[..slot].contains(&row[slot])) {
            *row = sides;
        }
    }
    tables.v2e2v = grid.table_or("vertices_of_vertex", Vertex, vertices)?;
    // Zones come from the `refin_*_ctrl` variables, as in ICON4Py, because grid generators fill `start_idx_*` in
    // different ways on global grids.
    let is_closed = !tables.e2c.as_flattened().contains(&Table::SKIP);
    let distances = |name, location| match grid.0.variable(name)? {
        None if is_closed => Ok(vec![0; grid.size(location)?]),
        None => Err(format!("the grid has a boundary, but no variable `{name}` for its zones").into()),
        Some(_) => grid.integers(name, &[grid.size(location)?], is_closed),
    };
    tables.boundary_distances =
        [distances("refin_c_ctrl", Cell)?, distances("refin_e_ctrl", Edge)?, distances("refin_v_ctrl", Vertex)?];
    let dims = Location::ALL.map(|location| Some(location.dim().to_lowercase()));
    Ok(MeshFile { mesh: Mesh::from_tables(tables)?, format: MeshFormat::Icon, dims })
}

/// Returns, for each edge of each cell or vertex, the cell on the edge's other side or the vertex at its other end.
fn across<const WIDTH: usize>(edges: &[[i32; WIDTH]], pairs: &[[i32; 2]]) -> Vec<[i32; WIDTH]> {
    let other = |own, edge: i32| pairs.get(usize::try_from(edge).ok()?)?.iter().copied().find(|&point| point != own);
    (0..).zip(edges).map(|(own, edges)| edges.map(|edge| other(own, edge).unwrap_or(Table::SKIP))).collect()
}

struct Grid<'a>(&'a dyn Source);

impl Grid<'_> {
    fn size(&self, location: Location) -> Result<usize, Reason> {
        let name = location.dim().to_lowercase();
        self.0.dimension(&name)?.ok_or_else(|| format!("not an ICON grid: it has no dimension `{name}`").into())
    }

    /// Reads a variable of integers. Values that are marked as missing become 0 if `may_have_gaps`, and are refused
    /// otherwise.
    fn integers(&self, name: &str, shape: &[usize], may_have_gaps: bool) -> Result<Vec<i32>, Reason> {
        let variable =
            self.0.variable(name)?.ok_or_else(|| format!("not an ICON grid: it has no variable `{name}`"))?;
        let found = variable.shape();
        if found != shape {
            return Err(format!("not an ICON triangle grid: `{name}` has the shape {found:?}, not {shape:?}").into());
        }
        // Tools that mask an array of integers write it back as floats, with NaN in the gaps.
        let marks = declared_marks::<f64>(&variable).map_err(|error| format!("cannot read `{name}`: {error}"))?;
        let integer = |(at, value): (usize, f64)| match value {
            _ if value == 0.0 => Ok(0),
            _ if value.is_nan() || marks.contains(&value) => {
                may_have_gaps.then_some(0).ok_or_else(|| format!("value {at} of `{name}` is marked as missing").into())
            }
            _ if f64::from(value as i32) == value => Ok(value as i32),
            _ => Err(format!("value {at} of `{name}` is {value:e}, which is no integer of 32 bits").into()),
        };
        super::read_doubles(self.0, &variable)?.enumerate().map(integer).collect()
    }

    /// Reads an optional table, or returns `derived`, which was computed from other tables, if the file lacks it.
    fn table_or<const WIDTH: usize>(
        &self,
        name: &str,
        on: Location,
        derived: Vec<[i32; WIDTH]>,
    ) -> Result<Vec<[i32; WIDTH]>, Reason> {
        if self.0.variable(name)?.is_some() { self.table(name, on, on) } else { Ok(derived) }
    }

    fn table<const WIDTH: usize>(
        &self,
        name: &str,
        source: Location,
        target: Location,
    ) -> Result<Vec<[i32; WIDTH]>, Reason> {
        let (rows, targets) = (self.size(source)?, self.size(target)?);
        // ICON's own files are slot-major.
        let first_axis = self.0.variable(name)?.and_then(|variable| Some(variable.dims.into_iter().next()?.0));
        let is_by_rows = first_axis == Some(source.dim().to_lowercase());
        let shape = if is_by_rows { [rows, WIDTH] } else { [WIDTH, rows] };
        let stored = self.integers(name, &shape, true)?;
        if let Some(at) = stored.iter().position(|&entry| !(-1..=targets as i64).contains(&entry.into())) {
            let (outer, inner, entry, targets_name) = (at / shape[1], at % shape[1], stored[at], target.plural());
            return Err(format!(
                "`{name}`[{outer}, {inner}] is {entry}, but the grid has {targets_name} 1 to {targets}"
            )
            .into());
        }
        let entry = |row, slot| stored[if is_by_rows { row * WIDTH + slot } else { slot * rows + row }];
        Ok((0..rows).map(|row| array::from_fn(|slot| (entry(row, slot) - 1).max(Table::SKIP))).collect())
    }
}
