//! The triangles of the built-in meshes. Each is a triple of vertex labels, and all have the same orientation.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::hash::Hash;

type Triangle = [u32; 3];
type Position = [f64; 3];

/// A numbering of vertices in which equal keys get the same label.
struct Labels<Key> {
    known: HashMap<Key, u32>,
}

impl<Key: Eq + Hash> Labels<Key> {
    fn new() -> Self {
        Self { known: HashMap::new() }
    }

    fn of(&mut self, key: Key) -> u32 {
        let next = self.known.len() as u32;
        *self.known.entry(key).or_insert(next)
    }
}

/// Returns an icosahedron with each edge cut into `root` parts, and then bisected `bisections` times. The descendants
/// of a cell are consecutive.
pub(super) fn icosahedral(root: u32, bisections: u32) -> Vec<Triangle> {
    // A point is keyed by its barycentric weights, which are the same from every face that contains it.
    let mut labels = Labels::new();
    let divided = divide(root, |weighted| {
        let mut key = weighted.map(|(corner, weight)| (weight > 0).then_some((corner, weight)));
        key.sort_unstable();
        labels.of(key)
    });
    (0..bisections).fold(divided, |triangles, _| {
        let mut labels = Labels::new();
        bisect(&triangles, |a, b| labels.of((a.min(b), a.max(b))))
    })
}

/// Returns the positions on the unit sphere of the corners of [`icosahedral`]'s triangles.
pub(super) fn icosahedral_corners(root: u32, bisections: u32) -> Vec<[Position; 3]> {
    let divided =
        divide(root, |weighted| on_sphere(&weighted.map(|(corner, weight)| (corner_position(corner), weight.into()))));
    (0..bisections).fold(divided, |triangles, _| bisect(&triangles, |a, b| on_sphere(&[(a, 1.0), (b, 1.0)])))
}

/// Returns the unit vector in the direction of a weighted sum of positions.
fn on_sphere(weighted: &[(Position, f64)]) -> Position {
    let sum = [0, 1, 2].map(|axis| weighted.iter().map(|(position, weight)| position[axis] * weight).sum::<f64>());
    let length = sum.iter().map(|part| part * part).sum::<f64>().sqrt();
    sum.map(|part| part / length)
}

/// Returns the position of one of [`icosahedron`]'s corners.
fn corner_position(corner: u32) -> Position {
    let (fifths, height) = match corner {
        0 => return [0.0, 0.0, 1.0],
        1..=5 => (f64::from(corner - 1), 0.5),
        6..=10 => (f64::from(corner - 6) + 0.5, -0.5),
        _ => return [0.0, 0.0, -1.0],
    };
    let (y, x) = (fifths * TAU / 5.0).sin_cos();
    on_sphere(&[([x, y, height], 1.0)])
}

/// Returns the faces of an icosahedron: the north cap, then the belt, then the south cap.
fn icosahedron() -> Vec<Triangle> {
    let (north, south) = (0, 11);
    let upper = |i: u32| 1 + i % 5;
    let lower = |i: u32| 6 + i % 5;
    let cap = (0..5).map(|i| [north, upper(i), upper(i + 1)]);
    let belt = (0..5).flat_map(|i| [[upper(i), lower(i), upper(i + 1)], [upper(i + 1), lower(i), lower(i + 1)]]);
    cap.chain(belt).chain((0..5).map(|i| [south, lower(i + 1), lower(i)])).collect()
}

/// Cuts each edge of the icosahedron into `parts`. `weighted` makes a point from a face's corners and their weights.
fn divide<Point>(parts: u32, mut weighted: impl FnMut([(u32, u32); 3]) -> Point) -> Vec<[Point; 3]> {
    let mut triangles = Vec::new();
    for [a, b, c] in icosahedron() {
        let mut point = |row: u32, column: u32| weighted([(a, parts - row), (b, row - column), (c, column)]);
        for row in 0..parts {
            for column in 0..=row {
                triangles.push([point(row, column), point(row + 1, column), point(row + 1, column + 1)]);
                if column < row {
                    triangles.push([point(row, column), point(row + 1, column + 1), point(row, column + 1)]);
                }
            }
        }
    }
    triangles
}

/// Cuts each triangle into four. `between` makes the point halfway between two points of the parents.
fn bisect<Point: Copy>(parents: &[[Point; 3]], mut between: impl FnMut(Point, Point) -> Point) -> Vec<[Point; 3]> {
    parents
        .iter()
        .flat_map(|&[a, b, c]| {
            let [ab, bc, ca] = [between(a, b), between(b, c), between(c, a)];
            let [a, b, c] = [a, b, c].map(|corner| between(corner, corner));
            [[ab, bc, ca], [a, ab, ca], [ab, b, bc], [ca, bc, c]]
        })
        .collect()
}

/// Returns a doubly periodic sheet of rhombi, each cut in two.
pub(super) fn torus(columns: u32, rows: u32) -> Vec<Triangle> {
    let point = |x: u32, y: u32| y % rows * columns + x % columns;
    let rhombus = |x, y| {
        [[point(x, y), point(x + 1, y), point(x, y + 1)], [point(x + 1, y), point(x + 1, y + 1), point(x, y + 1)]]
    };
    (0..rows).flat_map(|y| (0..columns).flat_map(move |x| rhombus(x, y))).collect()
}
