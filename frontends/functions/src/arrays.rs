//! Arrays, and their indices, which count from the end if they are negative and are an error if they are out of range.

use stencil_dialects::prelude::*;

use crate::bounds::{HIGH, LOW};
use crate::importer::Importer;
use crate::syntax::Expression;
use crate::value::{ArrayView, Item, Kind, Number};

pub struct Array {
    pub kind: Kind,
    /// The dimension and the length of each axis.
    pub axes: Vec<(Dim, Number)>,
    /// The column's `stencil.array`, or the load of a field that columns share.
    pub memory: Value,
}

/// The result of indexing.
pub struct Place {
    view: ArrayView,
    /// For each axis, a number that its index is known to be below.
    stops: Vec<Value>,
}

impl<'a> Importer<'a> {
    /// Returns the lengths of a view's axes.
    pub fn lengths(&self, view: &ArrayView) -> Vec<Number> {
        let axes = self.arrays[view.array].axes.iter().zip(&view.fixed);
        axes.filter(|(_, fixed)| fixed.is_none()).map(|((_, length), _)| length.clone()).collect()
    }

    /// Adds an array with the dimensions `dims`, which holds `initial` or else zeros.
    pub fn add_array(
        &mut self,
        kind: Kind,
        dims: &[Dim],
        axes: Vec<(Dim, Number)>,
        initial: Option<Value>,
    ) -> ArrayView {
        let start = self.out.index(0);
        let ranges = Domain::from_iter(axes.iter().map(|(dim, length)| Range { dim: *dim, start, stop: length.value }));
        let is_shared = dims.len() < axes.len() + self.body.arg_count();
        let memory = initial.filter(|_| is_shared).unwrap_or_else(|| {
            let ty = kind.element.ty(self.out.ctx()).field_over(dims);
            Builder::at_start(self.body, self.out.loc).array(ty, &ranges, initial)
        });
        let view = ArrayView { array: self.arrays.len(), fixed: vec![None; axes.len()] };
        self.arrays.push(Array { kind, axes, memory });
        view
    }

    /// Adds a local array.
    pub fn new_array(&mut self, kind: Kind, lengths: Vec<Number>, call: &Expression) -> Result<ArrayView> {
        if self.whole.is_some() {
            return Err(self.refuse(call, "makes an array; make a field with `np.zeros_like(x)`"));
        }
        if lengths.is_empty() || lengths.iter().any(|length| !self.out.is_uniform(length.value)) {
            let problem = "needs a length that is the same in all columns and turns; make it as long as it may get";
            return Err(self.refuse(call, problem));
        }
        let mut axes: Vec<(Dim, Number)> = Vec::new();
        for length in lengths {
            if !self.prover.proves_at_least(&length.bounds, 0, self.out.loc) {
                let zero = self.out.index(0);
                let is_length = self.out.cmpi(IntPredicate::Sge, length.value, zero);
                self.require(is_length, &format!("`{}` has a negative length", call.text));
            }
            // An axis that is as long as an argument's takes its dimension, so that one loop can run along both.
            let is_free = |dim: &Dim| axes.iter().all(|axis| axis.0 != *dim);
            let known = self.arrays.iter().flat_map(|array| &array.axes).filter(|axis| axis.1.value == length.value);
            let dim = known.map(|axis| axis.0).chain(self.local_dims.iter().copied()).find(is_free);
            let dim = dim.unwrap_or_else(|| {
                let kind = if self.local_dims.is_empty() { DimKind::Vertical } else { DimKind::Data };
                self.local_dims.push(self.out.declare_dim("Local", kind));
                self.local_dims[self.local_dims.len() - 1]
            });
            axes.push((dim, length));
        }
        let columns = self.body.args().into_iter().filter_map(|position| position.ty().as_position());
        let dims = Vec::from_iter(columns.chain(axes.iter().map(|axis| axis.0)));
        Ok(self.add_array(kind, &dims, axes, None))
    }

    /// Returns the position from 0 that a Python index names, and a uniform number that this position is below.
    pub fn checked_index(&mut self, mut index: Number, length: &Number, expression: &Expression) -> (Value, Value) {
        self.locate(expression.at);
        let (loc, zero) = (self.out.loc, self.out.index(0));
        let mut is_not_below = self.prover.proves_at_least(&index.bounds, 0, loc);
        let is_not_above = self.prover.proves_at_least(&length.bounds.plus(-1, &index.bounds), 1, loc);
        if is_not_below && is_not_above {
            // A loop over another axis has its own limit, with which passes see that the position is valid.
            let last = index.bounds.sides[HIGH].as_ref().map(|high| high.limit.negated());
            let is_of_length =
                |factors| length.bounds.sides[LOW].as_ref().is_some_and(|low| low.limit.factors == factors);
            if let Some(mut stop) = last.filter(|last| !is_of_length(last.factors.clone())) {
                stop.constant += 1;
                return (index.value, self.emit(&stop));
            }
        }
        if !is_not_below {
            is_not_below = self.prover.proves_at_least(&length.bounds.plus(1, &index.bounds), 0, loc);
            let from_end = self.out.binary(Arith::AddI, length.value, index.value);
            let is_negative = self.out.cmpi(IntPredicate::Slt, index.value, zero);
            index.value = self.out.select(is_negative, from_end, index.value);
        }
        if !(is_not_below && is_not_above) {
            let is_within = self.out.cmpi(IntPredicate::Ult, index.value, length.value);
            self.require(is_within, &format!("the index of `{}` is out of range", expression.text));
        }
        (index.value, length.value)
    }

    /// Applies indices to a view's first axes.
    pub fn place(
        &mut self,
        view: ArrayView,
        indices: &'a [Option<Expression>],
        expression: &Expression,
    ) -> Result<Place> {
        let open = Vec::from_iter((0..view.fixed.len()).filter(|&axis| view.fixed[axis].is_none()));
        if indices.len() > open.len() {
            return Err(
                self.refuse(expression, &format!("has {} indices, for an array of {} axes", indices.len(), open.len()))
            );
        }
        let mut place = self.whole(view);
        for (axis, source) in open.into_iter().zip(indices) {
            let Some(source) = source else { continue };
            let (index, length) = (self.evaluate(source)?, self.arrays[place.view.array].axes[axis].1.clone());
            let index = self.as_integer(index, source)?;
            let (index, stop) = self.checked_index(index, &length, expression);
            (place.view.fixed[axis], place.stops[axis]) = (Some(index), stop);
        }
        Ok(place)
    }

    fn whole(&self, view: ArrayView) -> Place {
        Place { stops: self.arrays[view.array].axes.iter().map(|axis| axis.1.value).collect(), view }
    }

    /// Returns the position along each dimension of a place's memory, or `None` if the place is no single element.
    fn positions(&mut self, place: &Place) -> Option<Vec<Value>> {
        let (array, start) = (&self.arrays[place.view.array], self.out.index(0));
        let indices: Vec<Value> = place.view.fixed.iter().copied().collect::<Option<_>>()?;
        let mut positions = self.body.args();
        for (((dim, _), index), &stop) in array.axes.iter().zip(indices).zip(&place.stops) {
            positions.push(self.out.shared(|builder| builder.at(*dim, Offset::Dynamic(index), Some([start, stop]))));
        }
        Some(along(array.memory, &positions))
    }

    pub fn read(&mut self, place: &Place) -> Item {
        let Some(positions) = self.positions(place) else { return Item::Array(place.view.clone()) };
        let Array { kind, memory, .. } = self.arrays[place.view.array];
        let value = match memory.ty().is_temp() {
            true => self.out.builder().access(memory, &positions),
            false => self.out.builder().get(memory, &positions),
        };
        Item::Number(self.loaded(value, kind))
    }

    pub fn write(&mut self, place: &Place, item: Item, target: &Expression) -> Result<()> {
        let Array { kind, memory, .. } = self.arrays[place.view.array];
        self.locate(target.at);
        if memory.ty().is_temp() {
            return Err(
                self.refuse(target, "writes to an array that columns share; give each its own, or use `.copy()`")
            );
        }
        let Some(positions) = self.positions(place) else { return self.fill(&place.view, item, target) };
        let Item::Number(number) = item else {
            return Err(self.refuse(target, &format!("is a number, and cannot be set to {}", item.describe())));
        };
        let value = self.stored(number, kind.element, target);
        self.out.builder().set(value, memory, &positions);
        Ok(())
    }

    /// Sets each element of a view to a number, or to the same element of another view.
    pub fn fill(&mut self, view: &ArrayView, source: Item, target: &Expression) -> Result<()> {
        let kind = self.arrays[view.array].kind;
        let shape = |view| Vec::from_iter(self.lengths(view).into_iter().map(|length| length.value));
        let open = |view: &ArrayView| Vec::from_iter(view.fixed.iter().map(Option::is_none));
        let lengths = shape(view);
        let source = match source {
            Item::Number(number) => Item::Number(self.convert(number, kind, target)),
            Item::Array(other)
                if shape(&other) == lengths
                    && (kind.is_float() || kind == self.arrays[other.array].kind)
                    && (other.array != view.array || open(&other) == open(view)) =>
            {
                Item::Array(other)
            }
            _ => {
                return Err(
                    self.refuse(target, "can be set only to a number, or an array of its axes and type; write a loop")
                );
            }
        };
        self.fill_along(&lengths, view.clone(), source, target)
    }

    fn fill_along(
        &mut self,
        lengths: &[Value],
        mut view: ArrayView,
        mut source: Item,
        target: &Expression,
    ) -> Result<()> {
        let [length, rest @ ..] = lengths else {
            let item = if let Item::Array(other) = source { self.read(&self.whole(other)) } else { source };
            return self.write(&self.whole(view), item, target);
        };
        let (outer, [start, step]) = (self.out.builder(), [0, 1].map(|number| self.out.index(number)));
        let body = outer.new_block(&[start.ty()]);
        for view in [Some(&mut view), if let Item::Array(other) = &mut source { Some(other) } else { None }] {
            view.into_iter().flat_map(|view| view.fixed.iter_mut().find(|index| index.is_none())).for_each(|index| {
                *index = Some(body.block().arg(0));
            });
        }
        self.out.enter(body);
        self.fill_along(rest, view, source, target)?;
        let block = self.out.leave(&[]).scf_yield(&[]);
        outer.op_with_regions(OpKind::For, &[start, *length, step], &[], &[], &[Some(block)]);
        Ok(())
    }
}

/// Picks from `positions` the one along each dimension of a temp or an array.
pub fn along(memory: Value, positions: &[Value]) -> Vec<Value> {
    let pick = |dim: Dim| positions.iter().copied().find(|position| position.ty() == dim.position_type());
    memory.ty().dims().into_iter().filter_map(pick).collect()
}
