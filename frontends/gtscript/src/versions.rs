//! The value of a field at one moment, as the boxes that have been assigned so far, and how to read from it.

use std::rc::Rc;

use stencil_dialects::prelude::*;

use crate::choices::{Choice, Decision};
use crate::program::Importer;
use crate::space::{Bound, Cut, Grid, K, Space, Span};
use crate::tree::VariableId;

/// A box in which a field has the values of a temp, or one uniform number. A temp may lack some of the field's axes.
#[derive(Clone)]
pub struct Piece {
    pub space: Space,
    pub value: Value,
}

/// A field's pieces, of which later ones hide earlier ones. A position in no piece has not been assigned, and is zero.
#[derive(Clone, Default)]
pub struct Version(pub Rc<Vec<Piece>>);

impl Version {
    pub fn with(&self, grid: &Grid, piece: Piece) -> Self {
        let visible = self.0.iter().filter(|old| !grid.covers(&piece.space, &old.space));
        let mut pieces = Vec::from_iter(visible.cloned());
        pieces.push(piece);
        Self(Rc::new(pieces))
    }

    /// Returns the part of this version that lies in a box.
    pub fn within(&self, grid: &Grid, space: &[Span]) -> Self {
        let clip = |piece: &Piece| Some(Piece { space: grid.intersect(&piece.space, space)?, value: piece.value });
        Self(Rc::new(self.0.iter().filter_map(clip).collect()))
    }

    pub fn choice(&self, grid: &Grid, space: &Space) -> Choice {
        Choice::among(grid, &self.0, space)
    }
}

impl Importer<'_> {
    /// Emits a bound that is finite as an index.
    pub fn bound(&mut self, axis: usize, bound: Bound) -> Value {
        match self.grid.resolve(axis, bound) {
            Bound::Start(offset) => self.out.index(offset),
            Bound::End(offset) => {
                let offset = self.out.index(offset);
                self.out.binary(Arith::AddI, self.sizes[axis], offset)
            }
            Bound::Low | Bound::High => unreachable!("an endless range is cut to an array's bounds first"),
        }
    }

    pub fn range(&mut self, axis: usize, span: Span) -> Range {
        Range { dim: self.dims[axis], start: self.bound(axis, span.start), stop: self.bound(axis, span.stop) }
    }

    /// Emits a range of a variable's positions. An endless one stands for all that the argument has.
    pub fn range_in(&mut self, variable: VariableId, axis: usize, span: Span) -> Range {
        if span == Span::ALL {
            self.out.bounds(self.parameters[variable], self.dims[axis])
        } else {
            self.range(axis, span)
        }
    }

    /// Emits at `builder` the test that all `cuts` hold, given a position along each axis.
    pub fn test(&mut self, builder: Builder, cuts: &[Cut], point: &[Option<Value>]) -> Option<Value> {
        let holds = |cut: &Cut| {
            let index = builder.index_of(point[cut.axis].expect("a piece ends only along the axes of its reader"));
            let predicate = if cut.below { IntPredicate::Slt } else { IntPredicate::Sge };
            builder.cmpi(predicate, index, self.bound(cut.axis, cut.bound))
        };
        builder.all(Vec::from_iter(cuts.iter().map(holds)))
    }

    /// Returns the axes of a temp.
    pub fn axes_of(&self, temp: Value) -> Vec<usize> {
        let axis = |dim| self.dims.iter().position(|&known| known == dim).expect("the dimension is declared");
        temp.ty().dims().into_iter().map(axis).collect()
    }

    /// Emits at `builder` the number that a piece's value has at a point.
    pub fn value_at(&self, builder: Builder, value: Value, point: &[Option<Value>]) -> Value {
        if !value.ty().is_temp() {
            return value;
        }
        let position = |axis: usize| point[axis].expect("a temp has only axes of its reader");
        builder.access(value, &Vec::from_iter(self.axes_of(value).into_iter().map(position)))
    }

    /// Starts the body of an apply over `axes`. Returns its position along each axis too.
    pub fn point_block(&self, axes: &[usize]) -> (Builder, Vec<Option<Value>>) {
        let body = self.out.top().new_point_block(&Vec::from_iter(axes.iter().map(|&axis| self.dims[axis])), &[]);
        let mut point = vec![None; self.dims.len()];
        axes.iter().zip(body.block().args()).for_each(|(&axis, position)| point[axis] = Some(position));
        (body, point)
    }

    /// Emits one apply over `axes` with a result for each of some variables, whose choices have the same tree.
    pub fn merge(&mut self, axes: &[usize], choices: &[(VariableId, &Choice)]) -> ops::Apply {
        let (body, point) = self.point_block(axes);
        let values = self.decide(body, &point, choices, &choices[0].1.tree);
        self.out.top().apply(body, &values)
    }

    fn decide(
        &mut self,
        builder: Builder,
        point: &[Option<Value>],
        choices: &[(VariableId, &Choice)],
        decision: &Decision,
    ) -> Vec<Value> {
        match decision {
            Decision::Unset => choices.iter().map(|&(variable, _)| self.zero(variable)).collect(),
            &Decision::Value(number) => {
                choices.iter().map(|(_, choice)| self.value_at(builder, choice.values[number], point)).collect()
            }
            Decision::Test(cuts, sides) => {
                let holds = self.test(builder, cuts, point).expect("a test has a cut");
                builder.if_else(holds, |side, taken| self.decide(side, point, choices, &sides[usize::from(!taken)]))
            }
        }
    }

    /// Returns a temp or a uniform number that has a variable's values throughout `space`.
    pub fn view(&mut self, variable: VariableId, version: &Version, space: &Space) -> Value {
        let choice = version.choice(&self.grid, space);
        if choice.values.is_empty() {
            return self.zero(variable);
        }
        if let Some(value) = choice.only().or_else(|| self.merged.get(&choice).copied()) {
            return value;
        }
        // Within a loop, a field without levels has a value for each of them.
        let is_layered = |&value: &Value| value.ty().is_temp() && self.axes_of(value).contains(&K);
        let has_levels = choice.tree.tests_along(K) || choice.values.iter().any(is_layered);
        let axes = Vec::from_iter((0..space.len()).filter(|&axis| axis != K || has_levels));
        let merged = self.merge(&axes, &[(variable, &choice)]).result(0);
        self.merged.insert(choice, merged);
        merged
    }

    /// Returns a temp of exactly a variable's axes that has its values throughout `space`.
    pub fn whole(&mut self, variable: VariableId, version: &Version, space: &Space) -> Value {
        let (choice, axes) = (version.choice(&self.grid, space), self.stencil.variables[variable].axis_numbers());
        let plain = choice.only().filter(|&value| value.ty().is_temp() && self.axes_of(value) == axes);
        plain.unwrap_or_else(|| self.merge(&axes, &[(variable, &choice)]).result(0))
    }
}
