//! Tests of the built-in meshes, the derived tables and the boundary zones.

use super::Location::{Cell, Edge, Vertex};
use super::*;

fn neighbors(mesh: &Mesh, name: &str, row: usize) -> Vec<usize> {
    let table = mesh.table(name).unwrap();
    (0..table.width()).filter_map(|slot| usize::try_from(table.get(row, slot).unwrap()).ok()).collect()
}

fn closed_meshes() -> Vec<Mesh> {
    ["R1B0", "R2B2", "R3B1", "R5B0", "torus3x3", "torus5x4"].map(|name| Mesh::built_in(name).unwrap().unwrap()).into()
}

fn icosahedron() -> BaseTables {
    BaseTables::of_closed_surface(&surfaces::icosahedral(1, 0))
}

#[test]
fn sizes_are_icons() {
    for (name, sizes) in [("R02B02", [1280, 1920, 642]), ("r3b1", [720, 1080, 362]), ("torus24x12", [576, 864, 288])] {
        let mesh = Mesh::built_in(name).unwrap().unwrap();
        assert_eq!(Location::ALL.map(|location| mesh.size(location)), sizes, "{name}");
    }
}

#[test]
fn bad_names_and_sizes_are_refused() {
    assert!(Mesh::built_in("R2B4.nc").is_none());
    assert_eq!(Mesh::built_in("R2B40").unwrap().unwrap_err(), MeshError::TooLarge);
    assert!(matches!(Mesh::icosahedral(0, 3), Err(MeshError::Degenerate(_))));
    assert!(matches!(Mesh::torus(2, 5), Err(MeshError::Degenerate(_))));
    let mesh = Mesh::torus(3, 3).unwrap();
    assert!(mesh.table("C2C").unwrap_err().to_string().contains("no table C2C; it has C2E,"));
    assert!(matches!(mesh.zone(Cell, "nudging_level_2"), Err(MeshError::UnknownZone { .. })));
}

#[test]
fn a_sphere_has_twelve_pentagons_and_a_torus_none() {
    for (mesh, expected) in [(Mesh::icosahedral(3, 1).unwrap(), 12), (Mesh::torus(4, 3).unwrap(), 0)] {
        for name in ["V2C", "V2E", "V2E2V"] {
            let pentagons = (0..mesh.size(Vertex)).filter(|&vertex| neighbors(&mesh, name, vertex).len() == 5);
            assert_eq!(pentagons.count(), expected, "{name}");
        }
        for name in Mesh::table_names() {
            assert_eq!(mesh.table(name).unwrap().has_skips(), expected > 0 && name.starts_with('V'), "{name}");
        }
    }
}

#[test]
fn each_table_is_undone_by_its_inverse() {
    let pairs = [("C2E", "E2C"), ("C2V", "V2C"), ("E2V", "V2E")];
    let symmetric = ["C2E2C", "C2E2CO", "C2E2C2E2C", "E2C2E", "E2C2EO", "V2E2V"].map(|name| (name, name));
    for mesh in closed_meshes() {
        for (there, back) in pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).chain(symmetric) {
            for row in 0..mesh.size(Mesh::table_locations(there).unwrap().0) {
                for neighbor in neighbors(&mesh, there, row) {
                    assert!(neighbors(&mesh, back, neighbor).contains(&row), "{there}[{row}] of {mesh:?}");
                }
            }
        }
    }
}

#[test]
fn diamonds_follow_the_order_of_their_cells() {
    for mesh in closed_meshes() {
        for edge in 0..mesh.size(Edge) {
            let (vertices, edges) = (neighbors(&mesh, "E2C2V", edge), neighbors(&mesh, "E2C2E", edge));
            assert_eq!(vertices[..2], neighbors(&mesh, "E2V", edge));
            assert_eq!(neighbors(&mesh, "E2C2EO", edge), [&[edge], &edges[..]].concat());
            for (side, cell) in neighbors(&mesh, "E2C", edge).into_iter().enumerate() {
                let mut sides = neighbors(&mesh, "C2E", cell);
                let own = sides.iter().position(|&side| side == edge).unwrap();
                sides.rotate_left(own);
                assert_eq!(edges[2 * side..][..2], sides[1..]);
                assert_eq!(vertices[2 + side], neighbors(&mesh, "C2V", cell)[(own + 2) % 3]);
            }
        }
    }
}

#[test]
fn the_corners_of_triangles_give_the_tables_of_their_mesh() {
    for mesh in closed_meshes() {
        let polygons = Polygons { vertices: mesh.size(Vertex), c2v: mesh.topology.c2v.clone(), ..Polygons::default() };
        let derived = Mesh::from_polygons(polygons).unwrap();
        for name in Mesh::table_names() {
            for row in 0..mesh.size(Mesh::table_locations(name).unwrap().0) {
                let mut rows = [&mesh, &derived].map(|mesh| neighbors(mesh, name, row));
                // Only ICON's tables go round a vertex in order.
                rows.iter_mut().filter(|_| name.starts_with('V')).for_each(|row| row.sort_unstable());
                assert_eq!(rows[0], rows[1], "{name}[{row}] of {mesh:?}");
            }
        }
    }
}

#[test]
fn most_neighbours_are_near_in_memory() {
    let mesh = Mesh::icosahedral(2, 4).unwrap();
    let near = |cell: usize| neighbors(&mesh, "C2E2C", cell).iter().filter(|other| other.abs_diff(cell) < 256).count();
    // A triangle of 256 cells has 768 cell sides, and only the 48 on its border lead to other cells.
    assert!((0..mesh.size(Cell)).map(near).sum::<usize>() >= mesh.size(Cell) / 256 * (768 - 48));
}

#[test]
fn a_repeated_neighbour_at_a_pentagon_is_missing() {
    let mut repeated = icosahedron();
    for row in [&mut repeated.v2e, &mut repeated.v2c, &mut repeated.v2e2v].into_iter().flatten() {
        row[5] = row[4];
    }
    let (repeated, plain) = (Mesh::from_tables(repeated).unwrap(), Mesh::from_tables(icosahedron()).unwrap());
    for name in Mesh::table_names() {
        assert_eq!(repeated.table(name), plain.table(name), "{name}");
    }
}

#[test]
fn bad_tables_are_refused_by_name() {
    let refusal = |spoil: fn(&mut BaseTables)| {
        let mut tables = icosahedron();
        spoil(&mut tables);
        Mesh::from_tables(tables).unwrap_err().to_string()
    };
    assert_eq!(refusal(|t| t.c2e[7][1] = 30), "row 7, slot 1 of C2E is 30, but the mesh has edges 0..30");
    assert_eq!(refusal(|t| t.e2v[2][0] = -1), "row 2, slot 0 of E2V is -1, but the mesh has vertices 0..12");
    assert_eq!(refusal(|t| t.v2c[0][5] = -2), "row 0, slot 5 of V2C is -2, but the mesh has cells 0..20");
    assert_eq!(refusal(|t| t.c2v.truncate(19)), "C2V has 19 rows, but the mesh has 20 cells");
    assert!(refusal(|t| t.e2c[0][1] = 19).starts_with("E2C puts edge 0 beside cell 19"));
}

#[test]
fn zones_follow_from_boundary_distances() {
    let with_distances = |distances: &[i32]| {
        let mut tables = icosahedron();
        tables.boundary_distances[0][..distances.len()].copy_from_slice(distances);
        Mesh::from_tables(tables).unwrap()
    };
    let regional = with_distances(&[1, 1, 2, 3, 3, 3, 4, 5, 5, 7, 0, 6, -4]);
    let zones = ["lateral_boundary", "lateral_boundary_level_3", "nudging", "interior", "local", "halo"];
    assert_eq!(zones.map(|zone| regional.zone(Cell, zone).unwrap()), [0..2, 3..6, 7..9, 9..20, 0..20, 20..20]);
    assert!(regional.is_limited_area());

    let global = with_distances(&[-4; 20]);
    assert_eq!(zones.map(|zone| global.zone(Cell, zone).unwrap()), [0..0, 0..0, 0..0, 0..20, 0..20, 20..20]);
    assert!(!global.is_limited_area());

    let unordered = with_distances(&[2, 1]);
    assert_eq!(unordered.zone(Cell, "interior"), Err(MeshError::UnorderedZones { location: Cell }));
    assert_eq!(unordered.zone(Cell, "local"), Ok(0..20));
}
