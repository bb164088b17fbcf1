//! Reads and writes the facts that may be assumed about a program's arguments, which its parameters' attributes hold.
//!
//! | Attribute | Field of [`ParamFacts`] | Assumed if the attribute is absent |
//! |---|---|---|
//! | `unit = @K` | `unit_axis` | Any strides |
//! | `blocked = @Cell` | `blocked_axis` | No blocks |
//! | `storage = 0`, `view = 0` | `storage`, `view` | No shared memory |
//! | `skips = false` | `has_skips` | As the table's type says |
//! | `own_slots = array<i64: 0>`, `inverses = array<i64: 1>` | `own_slots`, `inverses` | None |
//! | `wide = false` | `is_wide` | Offsets of 64 bits |

use stencil_base::ParamFacts;

use super::Program;
use crate::ir::{Attr, Dim, Value};

const GUARDED: &str = "guarded";
const WITHIN: &str = "within";

impl Program {
    /// Replaces the facts of all parameters.
    pub fn set_facts(self, facts: &[ParamFacts]) {
        let ctx = self.ctx();
        let mut dicts = Vec::new();
        for ((param, dict), facts) in self.params().into_iter().zip(self.param_dicts()).zip(facts) {
            let kept = ["name", "static", GUARDED, WITHIN].into_iter();
            let mut entries = Vec::from_iter(kept.filter_map(|key| Some((key, dict.get(key)?))));
            if param.ty().is_field() {
                for (key, axis) in [("unit", facts.unit_axis), ("blocked", facts.blocked_axis)] {
                    entries.extend(axis.and_then(|axis| Some((key, param.ty().dims().get(axis)?.attr()))));
                }
                entries.push(("storage", ctx.i64_attr(facts.storage as i64)));
                entries.push(("view", ctx.i64_attr(facts.view as i64)));
                entries.push(("wide", ctx.bool_attr(facts.is_wide)));
            } else if param.ty().as_table().is_some() {
                entries.push(("skips", ctx.bool_attr(facts.has_skips)));
                entries.push(("wide", ctx.bool_attr(facts.is_wide)));
                for (key, bits) in [("own_slots", facts.own_slots), ("inverses", facts.inverses)] {
                    entries.push((key, ctx.i64s_attr(&Vec::from_iter((0..32).filter(|bit| bits >> bit & 1 != 0)))));
                }
            }
            dicts.push(ctx.dict_attr(&entries));
        }
        self.set_attr("params", ctx.array_attr(&dicts));
    }

    /// Returns the facts about each parameter.
    pub fn facts(self) -> Vec<ParamFacts> {
        let facts = |(number, (param, dict)): (usize, (Value, Attr))| {
            let table = param.ty().as_table();
            let axis = |key| {
                let named = dict.get(key).and_then(Attr::as_dim)?;
                param.ty().dims().into_iter().position(|dim| dim == named)
            };
            let class = |key| dict.get(key).and_then(Attr::as_int).map_or(number, |class| class as usize);
            let bits = |key| {
                let numbers = dict.get(key).and_then(Attr::as_i64s).unwrap_or_default();
                (0..32).filter(|bit| numbers.contains(bit)).fold(0, |bits, bit| bits | 1 << bit)
            };
            ParamFacts {
                unit_axis: table.map(|_| 0).or_else(|| axis("unit")),
                blocked_axis: axis("blocked").filter(|_| table.is_none()),
                storage: class("storage"),
                view: class("view"),
                own_slots: if table.is_some_and(|table| table.source == table.target) { bits("own_slots") } else { 0 },
                inverses: bits("inverses"),
                is_wide: dict.get("wide").and_then(Attr::as_bool).unwrap_or(true),
                has_skips: table.is_some_and(|table| dict.get("skips").and_then(Attr::as_bool).unwrap_or(table.skip)),
            }
        };
        self.params().into_iter().zip(self.param_dicts()).enumerate().map(facts).collect()
    }

    /// Returns the dimensions along which conditional reads may lie outside a parameter, or `None` if it is not
    /// `guarded`.
    pub fn guarded_dims(self, param: usize) -> Option<Vec<Dim>> {
        self.param_attr(param, GUARDED)?.as_dims()
    }

    /// Returns the positions along `dim` to which a field's guarded reads are confined, if those are constants.
    pub fn guarded_range(self, field: Value, dim: Dim) -> Option<std::ops::Range<i64>> {
        let axis = field.ty().dims().into_iter().position(|other| other == dim).filter(|_| field.def().is_none())?;
        let bounds = self.param_attr(field.number(), WITHIN)?.as_i64s()?;
        Some(*bounds.get(2 * axis)?..*bounds.get(2 * axis + 1)?)
    }

    pub fn set_guarded_ranges(self, param: usize, ranges: &[std::ops::Range<i64>]) {
        let bounds = Vec::from_iter(ranges.iter().flat_map(|range| [range.start, range.end]));
        self.set_param_attr(param, WITHIN, self.ctx().i64s_attr(&bounds));
    }

    pub fn set_guarded_dims(self, param: usize, dims: &[Dim]) {
        self.set_param_attr(param, GUARDED, self.ctx().dims_attr(dims));
    }
}
