//! Decides, for a box of positions, which piece of a field each of them sees.

use stencil_dialects::prelude::*;

use crate::space::{Cut, Grid, Space};
use crate::versions::Piece;

/// The most pieces that are tested one after the other. More are first divided in halves.
const MOST_IN_A_ROW: usize = 8;

/// A decision tree on the position, and the values at its leaves from left to right.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Choice {
    pub tree: Decision,
    pub values: Vec<Value>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Decision {
    /// The value with this number.
    Value(usize),
    /// Nothing has been assigned here.
    Unset,
    /// The decisions for the positions that pass all the tests, and for the others.
    Test(Vec<Cut>, Box<[Decision; 2]>),
}

impl Choice {
    /// Returns the choice among `pieces`, of which later ones hide earlier ones, for the positions of `space`.
    pub fn among(grid: &Grid, pieces: &[Piece], space: &Space) -> Self {
        let mut values = Vec::new();
        let tree = decide(grid, &Vec::from_iter(pieces.iter().rev()), space.clone(), &mut values);
        Self { tree, values }
    }

    /// Returns the value, if it is the same for all positions.
    pub fn only(&self) -> Option<Value> {
        matches!(self.tree, Decision::Value(_)).then(|| self.values[0])
    }
}

impl Decision {
    pub fn tests_along(&self, axis: usize) -> bool {
        let Self::Test(cuts, sides) = self else { return false };
        cuts.iter().any(|cut| cut.axis == axis) || sides.iter().any(|side| side.tests_along(axis))
    }
}

/// Builds the tree for the box `hull`, with the newest of `pieces` first.
///
/// A piece is tested for unless it covers all that the earlier tests leave as a box. Domain inference reasons in boxes
/// too, so it never asks for a temp outside its piece, where its own reads may not exist.
fn decide(grid: &Grid, pieces: &[&Piece], mut hull: Space, values: &mut Vec<Value>) -> Decision {
    let (mut visible, mut unseen) = (Vec::new(), vec![hull.clone()]);
    for &piece in pieces {
        if unseen.iter().any(|part| grid.intersect(part, &piece.space).is_some()) {
            unseen = unseen.iter().flat_map(|part| grid.subtract(part, &piece.space)).collect();
            visible.push(piece);
        }
    }
    if visible.len() > MOST_IN_A_ROW {
        let cut = median_cut(grid, &visible, &hull);
        let sides = [cut, cut.opposite()].map(|side| {
            let mut half = hull.clone();
            side.narrow(&mut half);
            decide(grid, &visible, half, values)
        });
        return Decision::Test(vec![cut], Box::new(sides));
    }
    let mut alternatives = Vec::new();
    for piece in visible {
        let cuts = grid.cuts(&piece.space, &hull);
        if let [only] = cuts[..] {
            only.opposite().narrow(&mut hull);
        }
        alternatives.push((cuts, Decision::Value(values.len())));
        values.push(piece.value);
    }
    alternatives.into_iter().rev().fold(Decision::Unset, |otherwise, (cuts, then)| match cuts.is_empty() {
        true => then,
        false => Decision::Test(cuts, Box::new([then, otherwise])),
    })
}

/// Returns the middle one of the pieces' ends inside `hull`, along the axis that has most of them.
fn median_cut(grid: &Grid, pieces: &[&Piece], hull: &Space) -> Cut {
    let mut ends = vec![Vec::new(); hull.len()];
    for cut in pieces.iter().flat_map(|piece| grid.cuts(&piece.space, hull)) {
        ends[cut.axis].push(grid.resolve(cut.axis, cut.bound));
    }
    for along in &mut ends {
        along.sort_unstable();
        along.dedup();
    }
    let (axis, along) = ends.iter().enumerate().max_by_key(|(_, along)| along.len()).expect("a box has axes");
    Cut { axis, bound: along[along.len() / 2], below: true }
}
