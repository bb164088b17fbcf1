//! Matches the axes of an array in a file to the dimensions of a parameter.

use stencil_runtime::mesh::Location;

use super::extents::Extents;
use crate::DimKind;
use crate::files::{Direction, FieldFile};

/// Returns, for each of `dims`, its axis in the file's array.
///
/// Names decide first, then directions, and the rest go in order. Spare axes of length 1, such as the `time` of ICON's
/// output, are passed over.
pub(super) fn matched(
    file: &FieldFile,
    array: &str,
    shape: &[i64],
    dims: &[String],
    extents: &Extents,
) -> Result<Vec<usize>, String> {
    let (names, wanted) = (file.dims(array), dims.join(", "));
    let direction = |axis| names.get(axis).and_then(|name: &String| file.direction(name).or_else(|| by_name(name)));
    let directions = Vec::from_iter((0..shape.len()).map(direction));
    let (mut sources, mut free) = (vec![None; dims.len()], Vec::from_iter(0..shape.len()));
    // Axes of length 1 come last, as a spare one can have the same direction as a real one.
    free.sort_by_key(|&axis| shape[axis] == 1);
    let mut assign = |fits: &dyn Fn(usize, &str) -> bool| {
        for (source, dim) in sources.iter_mut().zip(dims).filter(|(source, _)| source.is_none()) {
            *source = free.iter().position(|&axis| fits(axis, dim)).map(|found| free.remove(found));
        }
    };
    assign(&|axis, dim| names.get(axis).is_some_and(|name| name.eq_ignore_ascii_case(dim)));
    assign(&|axis, dim| names.get(axis).is_some_and(|name| stem(name).eq_ignore_ascii_case(dim)));
    assign(&|axis, dim| directions[axis].is_some() && directions[axis] == direction_of(dim, dims, extents));

    free.sort_by_key(|&axis| (directions[axis].is_none(), axis));
    while free.len() > sources.iter().filter(|source| source.is_none()).count()
        && let Some(spare) = free.iter().position(|&axis| shape[axis] == 1)
    {
        free.remove(spare);
    }
    free.sort_unstable();
    if free.len() != sources.iter().filter(|source| source.is_none()).count() {
        let times = free.iter().find(|&&axis| shape[axis] > 1 && directions[axis] == Some(Direction::Time));
        let advice = times.map(|&axis| format!("; choose a record by adding `@{}=N` to the path", names[axis]));
        let advice = advice.unwrap_or_default();
        return Err(format!("it has the shape {shape:?}, but its dimensions are ({wanted}){advice}"));
    }
    // Swapped axes of different lengths are refused later for their sizes, but swapped axes of equal length would go
    // unnoticed.
    let is_ambiguous =
        |&axis: &usize| shape[axis] > 1 && free.iter().any(|&other| other != axis && shape[other] == shape[axis]);
    if let Some(name) = free.iter().find(|axis| is_ambiguous(axis)).and_then(|&axis| names.get(axis)) {
        return Err(format!(
            "it has the axes ({}) for ({wanted}), and nothing says which dimension `{name}` runs along; give its \
             coordinate variable an `axis` attribute, or name it as the program does",
            names.join(", ")
        ));
    }
    for (source, dim) in sources.iter_mut().zip(dims).filter(|(source, _)| source.is_none()) {
        let axis = free.remove(0);
        if directions[axis].is_some_and(|direction| contradicts(direction, extents.of(dim).kind)) {
            let (all, name) = (names.join(", "), &names[axis]);
            return Err(format!("it has the axes ({all}) for ({wanted}), and `{name}` does not run along {dim}"));
        }
        *source = Some(axis);
    }
    Ok(sources.into_iter().flatten().collect())
}

/// Strips a numeric suffix, as in `height_2`, which files add to a dimension's name when it has several lengths.
fn stem(name: &str) -> &str {
    name.rsplit_once('_').filter(|(_, number)| number.parse::<u64>().is_ok()).map_or(name, |(stem, _)| stem)
}

/// Guesses a direction from the dimension names that models commonly use. ICON's output says `ncells` for edges and
/// vertices too.
pub(crate) fn by_name(name: &str) -> Option<Direction> {
    Some(match stem(name).to_ascii_lowercase().trim_end_matches("_stag").trim_end_matches("dim") {
        "i" | "x" | "nx" | "ni" | "xc" | "xh" | "xq" | "nlon" | "lon" | "rlon" | "longitude" | "west_east"
        | "grid_xt" | "xaxis" => Direction::X,
        "j" | "y" | "ny" | "nj" | "yc" | "yh" | "yq" | "nlat" | "lat" | "rlat" | "latitude" | "south_north"
        | "grid_yt" | "yaxis" => Direction::Y,
        "k" | "z" | "nz" | "nk" | "zl" | "zi" | "layer" | "sigma" | "hybrid" | "pressure" | "lev" | "ilev" | "plev"
        | "nlev" | "level" | "levels" | "height" | "depth" | "alt" | "altitude" | "pfull" | "phalf" | "bottom_top"
        | "nvertlevels" | "nvertlevelsp1" | "zaxis" => Direction::Z,
        "time" | "valid_time" => Direction::Time,
        "cell" | "cells" | "ncells" | "edge" | "edges" | "nedges" | "vertex" | "vertices" | "nverts" | "nvertices"
        | "ncol" => Direction::Mesh,
        _ => return None,
    })
}

/// Returns the direction of one of a field's dimensions. Unless their names say otherwise, the first of two horizontal
/// dimensions runs east and the second north.
fn direction_of(dim: &str, dims: &[String], extents: &Extents) -> Option<Direction> {
    let horizontal = Vec::from_iter(dims.iter().filter(|dim| extents.of(dim).kind == DimKind::Horizontal));
    match extents.of(dim).kind {
        DimKind::Vertical => Some(Direction::Z),
        DimKind::Horizontal if Location::from_dim(dim).is_some() => Some(Direction::Mesh),
        DimKind::Horizontal => by_name(dim).or_else(|| match horizontal[..] {
            [first, second] if by_name(first).or(by_name(second)).is_none() => {
                Some(if first == dim { Direction::X } else { Direction::Y })
            }
            _ => None,
        }),
        _ => None,
    }
}

fn contradicts(direction: Direction, kind: DimKind) -> bool {
    match kind {
        DimKind::Vertical => direction != Direction::Z,
        DimKind::Horizontal => matches!(direction, Direction::Z | Direction::Time),
        _ => false,
    }
}
