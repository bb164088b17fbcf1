//! How many tables away from a rank's own points each temp is read. That is how many rings of it the rank needs.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use super::split_dims;

pub struct Reach {
    dims: Vec<Dim>,
    /// For each temp that is needed beyond the rank's own points: the rings, and a read that needs them.
    pub halos: FxHashMap<Value, (i64, Op)>,
    pub deepest: i64,
}

/// The tables between a position and its body's own point.
fn hops(position: Value) -> i64 {
    let reduce = || position.block().parent().filter(|_| position.def().is_none() && position.number() == 1);
    match position.def().or_else(reduce).map(Op::view) {
        Some(View::Lookup(lookup)) => 1 + hops(lookup.source()),
        Some(View::Reduce(reduce)) => 1 + hops(reduce.source()),
        _ => 0,
    }
}

impl Reach {
    pub fn of(program: ops::Program) -> Result<Self> {
        let mut reach = Self { dims: split_dims(program), halos: FxHashMap::default(), deepest: 0 };
        program.descendants().into_iter().try_for_each(|op| reach.check(op))?;
        reach.statements(program.body());
        Ok(reach)
    }

    fn split(&self, dims: Vec<Dim>) -> Vec<Dim> {
        dims.into_iter().filter(|dim| self.dims.contains(dim)).collect()
    }

    /// A rank knows its neighbours only through tables.
    fn check(&self, op: Op) -> Result<()> {
        let (what, dims) = match op.view() {
            View::Shift(_) | View::At(_) => {
                let positions = op.results().into_iter().chain(op.operands());
                ("a position that no table gives", positions.filter_map(|one| one.ty().as_position()).collect())
            }
            View::Scan(scan) => ("a scan", vec![scan.range().dim]),
            View::Array(array) => ("an array", array.ranges().dims()),
            View::DomainReduce(reduce) if !op.result(0).ty().dims().is_empty() => {
                ("a reduction that keeps other dimensions", reduce.domain().dims())
            }
            _ => match op.result_types().into_iter().map(|ty| self.split(ty.dims())).find(|dims| dims.len() > 1) {
                Some(dims) => ("a value with a second horizontal dimension", dims),
                None => return Ok(()),
            },
        };
        self.split(dims).first().map_or(Ok(()), |dim| {
            Err(op.error(format!("on several ranks, {} is split, and {what} along it is not supported", dim.name())))
        })
    }

    fn statements(&mut self, block: Block) {
        for op in block.ops().into_iter().rev() {
            let wanted = op.results().into_iter().filter_map(|temp| self.halos.get(&temp).copied());
            let wanted = wanted.max_by_key(|&(rings, _)| rings);
            match op.view() {
                View::Loop(_) => self.statements(op.body()),
                View::Apply(_) | View::Scan(_) | View::Column(_) => self.body(op, wanted),
                _ => op.operands().into_iter().for_each(|operand| self.need(operand, wanted)),
            }
        }
    }

    fn body(&mut self, producer: Op, wanted: Option<(i64, Op)>) {
        let rings = wanted.map_or(0, |(rings, _)| rings);
        for op in producer.descendants() {
            let positions =
                op.operands().into_iter().chain(op.results()).filter(|one| one.ty().as_position().is_some());
            let farthest = positions.map(hops).max().unwrap_or(0) + i64::from(ops::Reduce::of(op).is_some());
            self.deepest = self.deepest.max(rings + farthest);
            let need = if farthest > 0 { Some((rings + farthest, op)) } else { wanted };
            op.operands().into_iter().for_each(|operand| self.need(operand, need));
        }
    }

    fn need(&mut self, temp: Value, need: Option<(i64, Op)>) {
        let is_split = temp.ty().is_temp() && !self.split(temp.ty().dims()).is_empty();
        if let Some(need) = need.filter(|need| is_split && self.halos.get(&temp).is_none_or(|known| known.0 < need.0)) {
            self.halos.insert(temp, need);
        }
    }
}
