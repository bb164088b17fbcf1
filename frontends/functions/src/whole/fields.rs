//! Arithmetic on whole fields, their sums and extremes, and periodic boundaries.

use stencil_dialects::ops::Reducer;
use stencil_dialects::prelude::*;

use crate::arrays::along;
use crate::builtins::Argument;
use crate::importer::{FAULT, Importer};
use crate::syntax::{Expression, Relation};
use crate::value::{Item, Kind, Number, Temp};

/// A function of numbers.
type Formula<'f, 'a> = &'f mut dyn FnMut(&mut Importer<'a>, &[Number]) -> Result<Number>;

const REDUCERS: [(&str, Reducer); 5] = [
    ("numpy.sum", Reducer::Sum),
    ("numpy.min", Reducer::Min),
    ("numpy.max", Reducer::Max),
    ("numpy.any", Reducer::Any),
    ("numpy.all", Reducer::All),
];

impl<'a> Importer<'a> {
    /// Applies a formula to numbers, or at each point if some of its operands are fields.
    pub fn compute(
        &mut self,
        operands: Vec<(Item, &Expression)>,
        source: &Expression,
        formula: Formula<'_, 'a>,
    ) -> Result<Item> {
        self.locate(source.at);
        let temps = operands
            .iter()
            .filter_map(|(item, _)| if let Item::Field(temp) = item { Some(temp.ty.dims()) } else { None });
        let Some(dims) = temps.reduce(|a, b| self.union(a, b)) else {
            let numbers = operands.into_iter().map(|(item, source)| self.as_number(item, source));
            let numbers = numbers.collect::<Result<Vec<_>>>()?;
            return formula(self, &numbers).map(Item::Number);
        };
        let (outer, fault) = (self.out.builder(), self.state.value(FAULT));
        let body = outer.new_point_block(&dims, &[]);
        self.out.enter(body);
        let read = |(item, source): (Item, &Expression)| match item {
            Item::Field(Temp { value, element, .. }) => {
                Ok(self.loaded(body.access(value, &along(value, &body.block().args())), Kind::numpy(element)))
            }
            item => self.as_number(item, source),
        };
        let numbers = operands.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        let result = formula(self, &numbers)?;
        let element = result.kind.element;
        let value = self.stored(result, element, source);
        if self.state.value(FAULT) != fault {
            return Err(self.refuse(source, "computes integers that may overflow; do that in a field operator"));
        }
        let body = self.out.leave(&[value]);
        Ok(Item::Field(Temp::new(outer.apply(body, &[value]).result(0), element)))
    }

    /// Returns the dimensions of an operation on two fields, in GT4Py's order.
    fn union(&self, mut a: Vec<Dim>, b: Vec<Dim>) -> Vec<Dim> {
        if a.iter().all(|dim| b.contains(dim)) {
            return b;
        }
        if !b.iter().all(|dim| a.contains(dim)) {
            let order = [DimKind::Horizontal, DimKind::Local, DimKind::Vertical];
            a.extend(b);
            a.sort_by_key(|dim| (order.iter().position(|kind| *kind == self.parameters.kinds[dim]), dim.name()));
            a.dedup();
        }
        a
    }

    /// Returns the field of bools that a comparison gives, or `None` if it is not one of two sides with a field.
    pub fn compare_fields(
        &mut self,
        left: &'a Expression,
        chain: &'a [(Relation, Expression)],
        source: &Expression,
    ) -> Result<Option<Item>> {
        let ([(relation, right)], Some(_)) = (chain, &self.whole) else { return Ok(None) };
        let operands = vec![(self.evaluate(left)?, left), (self.evaluate(right)?, right)];
        if matches!(relation, Relation::Is | Relation::IsNot)
            || !operands.iter().any(|one| matches!(one.0, Item::Field(_)))
        {
            return Ok(None);
        }
        let mut compare =
            |this: &mut Self, x: &[Number]| Ok(Number::new(this.compare(*relation, &x[0], &x[1]).value, Kind::BOOL));
        self.compute(operands, source, &mut compare).map(Some)
    }

    /// Returns a temp of zeros.
    pub fn zeros(&mut self, ty: Type) -> Value {
        let builder = self.out.builder();
        let body = builder.new_point_block(&ty.dims(), &[]);
        builder.apply(body, &[body.zero(ty.element())]).result(0)
    }

    /// Imports a call of a function that takes a field as a whole. Returns `None` for any other call.
    pub fn of_fields(&mut self, name: &str, arguments: &[Argument], call: &Expression) -> Result<Option<Item>> {
        let [(None, Item::Field(temp), source), rest @ ..] = arguments else { return Ok(None) };
        let (temp, reducer) = (*temp, REDUCERS.iter().find(|known| known.0 == name).map(|known| known.1));
        Ok(Some(match (name, reducer) {
            ("numpy.zeros_like", _) if rest.is_empty() => Item::Field(Temp { value: self.zeros(temp.ty), ..temp }),
            ("periodic", _) => {
                let mut value = temp.value;
                for (_, item, argument) in rest {
                    let dim =
                        if let Item::Dimension(name) = item { self.parameters.dims.get(name).copied() } else { None };
                    let Some(dim) = dim.filter(|dim| temp.ty.dims().contains(dim)) else {
                        return Err(self.refuse(argument, &format!("is no dimension of `{}`", source.text)));
                    };
                    value = self.periodic(value, self.parameters.ranges[&dim].0);
                }
                Item::Field(Temp { value, ..temp })
            }
            (_, Some(reducer)) if rest.is_empty() => Item::Number(self.reduce(reducer, temp, source)?),
            (_, Some(_)) => {
                return Err(self.refuse(call, "can only reduce a whole field, and takes no other arguments"));
            }
            _ => return Ok(None),
        }))
    }

    fn reduce(&mut self, reducer: Reducer, mut temp: Temp, source: &Expression) -> Result<Number> {
        let kind = match reducer {
            Reducer::Any | Reducer::All => Kind::BOOL,
            _ if Kind::numpy(temp.element).is_bool() || (reducer == Reducer::Sum && !temp.element.is_float()) => {
                Kind::INT
            }
            _ => Kind::numpy(temp.element),
        };
        if kind.element != temp.element {
            let mut widen = |this: &mut Self, x: &[Number]| Ok(this.widened(&x[0], kind));
            let Item::Field(wide) = self.compute(vec![(Item::Field(temp), source)], source, &mut widen)? else {
                unreachable!("a function of a field is a field")
            };
            temp = wide;
        }
        let domain = self.parameters.domain(&temp.ty.dims());
        let value = self.out.builder().domain_reduce(reducer, temp.value, &domain, true).result(0);
        Ok(self.loaded(value, Kind::numpy(kind.element)))
    }

    /// Returns a temp that equals `temp` within `period`, and repeats it for one period before and one after.
    fn periodic(&mut self, temp: Value, period: Range) -> Value {
        let builder = self.out.builder();
        let [before, after] = [(period.stop, period.start), (period.start, period.stop)].map(|(to, from)| {
            let (distance, body) =
                (self.out.binary(Arith::SubI, to, from), builder.new_point_block(&temp.ty().dims(), &[]));
            let moved = |position: Value| match position.ty() == period.dim.position_type() {
                true => body.shift(position, Offset::Dynamic(distance), period.dim),
                false => position,
            };
            let point = Vec::from_iter(body.block().args().into_iter().map(moved));
            builder.apply(body, &[body.access(temp, &point)]).result(0)
        });
        builder.piecewise(period.dim, &[(before, period.start), (temp, period.stop)], after)
    }
}
