//! What may be assumed about a program's arguments, kept as attributes of its parameters.

use stencil_dialects::prelude::*;

use crate::guard::GUARDED;

/// What is known about one argument. A parameter with no attributes has any strides and shares no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParamFacts {
    /// The axis whose stride is 1. Attribute: `unit = @K`.
    pub unit_axis: Option<usize>,
    /// Fields with the same number may share memory. Attribute: `storage = 0`.
    pub storage: usize,
    /// In fields with the same number, the same position is the same element. Attribute: `view = 0`.
    pub view: usize,
    /// Whether a table holds a skip value, whatever its type says. Attribute: `skips = false`.
    pub has_skips: bool,
    /// A bit for each slot in which every row of a table holds itself. Attribute: `own_slots = array<i64: 0>`.
    pub own_slots: u32,
    /// A bit for each table, counting only tables, that leads back from every neighbour to its row by a slot that is
    /// not an own one. Attribute: `inverses = array<i64: 1>`.
    pub inverses: u32,
    /// Whether its offsets may need more than 32 bits. Attribute: `wide = false`.
    pub is_wide: bool,
}

impl ParamFacts {
    pub fn attach(program: ops::Program, facts: &[ParamFacts]) {
        let ctx = program.ctx();
        let mut dicts = Vec::new();
        for (number, (param, facts)) in program.params().into_iter().zip(facts).enumerate() {
            let mut entries = vec![("name", ctx.string_attr(program.param_name(number)))];
            entries.extend(
                ["static", GUARDED].into_iter().filter_map(|key| Some((key, program.param_attr(number, key)?))),
            );
            if param.ty().is_field() {
                let unit = facts.unit_axis.and_then(|axis| param.ty().dims().get(axis).copied());
                entries.extend(unit.map(|dim| ("unit", dim.attr())));
                entries.push(("storage", ctx.i64_attr(facts.storage as i64)));
                entries.push(("view", ctx.i64_attr(facts.view as i64)));
                entries.push(("wide", ctx.bool_attr(facts.is_wide)));
            } else if param.ty().as_table().is_some() {
                entries.push(("skips", ctx.bool_attr(facts.has_skips)));
                entries.push(("wide", ctx.bool_attr(facts.is_wide)));
                for (key, bits) in [("own_slots", facts.own_slots), ("inverses", facts.inverses)] {
                    entries.push((key, ctx.i64s_attr(&(0..32).filter(|&bit| has_bit(bits, bit)).collect::<Vec<_>>())));
                }
            }
            dicts.push(ctx.dict_attr(&entries));
        }
        program.set_attr("params", ctx.array_attr(&dicts));
    }

    /// The facts of each parameter.
    pub(crate) fn of(program: ops::Program) -> Vec<ParamFacts> {
        let facts = |(number, (param, dict)): (usize, (Value, Attr))| {
            let table = param.ty().as_table();
            let unit = dict.get("unit").and_then(Attr::as_dim);
            let class = |key| dict.get(key).and_then(Attr::as_int).map_or(number, |class| class as usize);
            let bits = |key| {
                let numbers = dict.get(key).and_then(Attr::as_i64s).unwrap_or_default();
                (0..32).filter(|bit| numbers.contains(bit)).fold(0, |bits, bit| bits | 1 << bit)
            };
            ParamFacts {
                unit_axis: table.map(|_| 0).or(param.ty().dims().into_iter().position(|dim| Some(dim) == unit)),
                storage: class("storage"),
                view: class("view"),
                own_slots: if table.is_some_and(|table| table.source == table.target) { bits("own_slots") } else { 0 },
                inverses: bits("inverses"),
                is_wide: dict.get("wide").and_then(Attr::as_bool).unwrap_or(true),
                has_skips: table.is_some_and(|table| dict.get("skips").and_then(Attr::as_bool).unwrap_or(table.skip)),
            }
        };
        program.params().into_iter().zip(program.param_dicts()).enumerate().map(facts).collect()
    }
}

pub(crate) fn has_bit(bits: u32, number: i64) -> bool {
    (0..32).contains(&number) && bits >> number & 1 != 0
}
