//! Reductions over domains, and loops around stencils.

use super::{Builder, types_of};
use crate::ir::Value;
use crate::ops::{self, Domain, Reducer};

impl Builder {
    /// Gives temps over the other dimensions, or if there are none, perhaps scalars.
    pub fn domain_reduce(self, reducer: Reducer, temp: Value, domain: &Domain, as_scalars: bool) -> ops::DomainReduce {
        let mut kept = temp.ty().dims();
        kept.retain(|&dim| domain.along(dim).is_none());
        let positions = vec![self.ctx().int(64); if reducer.gives_positions() { domain.len() } else { 0 }];
        let elements = [temp.ty().element()].into_iter().chain(positions);
        let results: Vec<_> = elements.map(|ty| if as_scalars { ty } else { ty.temp_over(&kept) }).collect();
        let attrs = [("reducer", self.ctx().string_attr(reducer.keyword())), self.dims_of(domain)];
        ops::DomainReduce(self.op(ops::DomainReduce::NAME, &[vec![temp], domain.bounds()].concat(), &results, &attrs))
    }

    /// Ends `body` with the next state, and makes it a loop.
    pub fn stencil_loop(
        self,
        count: Value,
        domain: &Domain,
        inits: &[Value],
        body: Builder,
        next: &[Value],
    ) -> ops::Loop {
        body.op(ops::Yield::NAME, next, &[], &[]);
        let operands = [&[count], domain.bounds().as_slice(), inits].concat();
        let (results, attrs) = (types_of(inits), [self.dims_of(domain)]);
        ops::Loop(self.op_with_regions(ops::Loop::NAME, &operands, &results, &attrs, &[Some(body.block)]))
    }

    pub fn loop_start(self, count: Value, condition: Option<Value>) {
        self.op(ops::LoopStart::NAME, &Vec::from_iter([count].into_iter().chain(condition)), &[], &[]);
    }

    /// Each field comes with its depth.
    pub fn exchange(self, fields: &[(Value, i64)]) {
        let (fields, depths): (Vec<_>, Vec<_>) = fields.iter().copied().unzip();
        self.op(ops::Exchange::NAME, &fields, &[], &[("depths", self.ctx().i64s_attr(&depths))]);
    }

    pub fn wait(self) {
        self.op(ops::Wait::NAME, &[], &[], &[]);
    }

    pub fn loop_end(self, swaps: &[[Value; 2]]) {
        self.op(ops::LoopEnd::NAME, swaps.as_flattened(), &[], &[]);
    }
}
