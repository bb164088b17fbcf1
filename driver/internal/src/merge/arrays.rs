//! Finds the arrays behind a step's fields. Fields are one array if they differ only in their origins.
//!
//! Boxes in an array count from its first element along each axis.

use rustc_hash::FxHashMap;
use stencil_passes::Cuboid;
use stencil_runtime::{Arg, Blocks, DType, FieldView, Memory, ParamKind, share_memory};

use super::{Event, Step};

pub struct Array<'a> {
    /// The first value that is a view of the array, with its index.
    pub first: (usize, &'a FieldView<'a>),
    pub dims: &'a [String],
    pub is_scratch: bool,
    /// The other arrays that share memory with this one.
    pub overlaps: Vec<usize>,
}

impl Array<'_> {
    pub fn whole(&self) -> Cuboid {
        Cuboid(self.first.1.axes().iter().map(|axis| 0..axis.extent().min(i64::MAX as u64) as i64).collect())
    }

    pub fn bytes(&self, points: f64) -> f64 {
        points * self.first.1.dtype().size() as f64
    }
}

/// The address of an array's first element, its memory, element type and blocks, and each axis's name, extent and
/// stride.
type Identity<'a> = (usize, Memory, DType, Option<Blocks>, Vec<(&'a str, u64, i64)>);

#[derive(Default)]
pub struct Arrays<'a> {
    pub all: Vec<Array<'a>>,
    /// The array of each value, for each list of dimensions that a program gives that value.
    of_value: FxHashMap<(usize, &'a [String]), usize>,
}

impl<'a> Arrays<'a> {
    pub fn of(step: &Step<'a>) -> Self {
        let (mut arrays, mut known) = (Self::default(), FxHashMap::<Identity, usize>::default());
        for event in step.events {
            let Event::Call(call) = event else { continue };
            for (param, &value) in call.program.signature().params.iter().zip(&call.operands) {
                let (ParamKind::Field { dims, .. }, Arg::Field(view)) = (&param.kind, &step.values[value]) else {
                    continue;
                };
                let axes = dims.iter().zip(view.axes()).map(|(dim, axis)| (dim.as_str(), axis.extent(), axis.stride));
                let identity = (view.as_ptr().addr(), view.memory(), view.dtype(), view.blocks(), axes.collect());
                let array = *known.entry(identity).or_insert_with(|| arrays.add(value, view, dims));
                arrays.all[array].is_scratch |= step.is_scratch[value];
                arrays.of_value.insert((value, dims), array);
            }
        }
        arrays
    }

    fn add(&mut self, value: usize, view: &'a FieldView<'a>, dims: &'a [String]) -> usize {
        let (number, overlaps) = (self.all.len(), self.sharing_memory_with(view));
        overlaps.iter().for_each(|&other| self.all[other].overlaps.push(number));
        self.all.push(Array { first: (value, view), dims, is_scratch: false, overlaps });
        number
    }

    /// Returns the array that a call passes as `value` for a parameter, or `None` if that is no field.
    pub fn behind(&self, value: usize, param: &'a ParamKind) -> Option<usize> {
        let ParamKind::Field { dims, .. } = param else { return None };
        self.of_value.get(&(value, dims.as_slice())).copied()
    }

    pub fn sharing_memory_with(&self, view: &FieldView) -> Vec<usize> {
        (0..self.all.len()).filter(|&array| share_memory(self.all[array].first.1, view)).collect()
    }
}
