//! The facts about a call's arguments on which the compiler specialises.

use crate::overlap::overlap;
use crate::table::bit;
use crate::{Arg, Axis, Blocks, Error, Param, ParamKind, Result, Signature, Table};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};
use stencil_base::ParamFacts;

/// The multiplier of Fibonacci hashing.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// What compiled code may assume about the arguments of a call. Calls with equal variants can share code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    /// The facts about each parameter's argument.
    pub params: Vec<ParamFacts>,
}

impl Hash for Variant {
    /// Feeds the hasher one word instead of several per parameter, as variants are looked up on every call.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.params.iter().fold(0, |hash: u64, param| {
            let unit_axis = param.unit_axis.map_or(0, |axis| axis.wrapping_add(1));
            let word = param.storage << 20 ^ param.view << 8 ^ unit_axis << 1 ^ usize::from(param.has_skips);
            (hash ^ word as u64).wrapping_mul(GOLDEN_RATIO)
        }));
    }
}

impl Variant {
    /// Checks `args` against `signature` and describes them.
    pub fn of(signature: &Signature, args: &[Arg<'_>]) -> Result<Self> {
        signature.check(args)?;
        let mut params = Vec::with_capacity(args.len());
        let mut spans = SmallVec::<[(u64, u64); 64]>::from_elem((0, 0), args.len());
        let spans = spans.as_mut_slice();
        // This filter has one bit per hash of an origin, so that few fields need a search for an alias.
        let mut origins = [0u64; 64];
        let mut tables = SmallVec::<[_; 16]>::new();
        let mut first_blocked = None;
        for (number, arg) in args.iter().enumerate() {
            let mut param = ParamFacts::distinct(number, None);
            match arg {
                Arg::Scalar(_) => {}
                Arg::Table(table) => tables.push((number, *table)),
                Arg::Field(view) => {
                    let span = view.span();
                    param.is_wide = is_wide(view.axes(), view.blocks());
                    if let Some(Blocks { axis, size, .. }) = view.blocks() {
                        param.blocked_axis = Some(axis);
                        let first = *first_blocked.get_or_insert((number, size));
                        if first.1 != size {
                            return Err(unequal_blocks(signature, [first, (number, size)]));
                        }
                    }
                    let hash = (view.origin().wrapping_mul(GOLDEN_RATIO) >> 52) as usize;
                    if origins[hash / 64] & 1 << (hash % 64) != 0 {
                        param.view = first_alias(&signature.params, args, number);
                    }
                    origins[hash / 64] |= 1 << (hash % 64);
                    spans[number] = (span.start, span.end);
                    param.unit_axis = unit_axis(view.axes());
                }
            }
            params.push(param);
        }
        for (output, &(start, end)) in spans.iter().enumerate() {
            let meets = |other: &(u64, u64)| (other.0 < end) & (start < other.1);
            if signature.params[output].is_written() && spans.iter().filter(|other| meets(other)).count() > 1 {
                let candidates = (0..spans.len()).filter(|&other| meets(&spans[other]));
                candidates.for_each(|other| merge_if_overlapping(&mut params, args, output, other));
            }
        }
        describe_tables(&mut params, &signature.params, &tables);
        Ok(Self { params })
    }

    /// Tells whether every offset fits in 32 bits. Of a library's variants, all but the generic ones assume that.
    pub fn is_narrow(&self) -> bool {
        self.params.iter().all(|param| !param.is_wide)
    }

    /// Returns the variant for arguments that do not exist yet, assuming fields of ordinary size that share no memory.
    /// `unit_axis` and `table` take a parameter's number. Unless `table` gives every table, only the tables' types are
    /// used.
    pub fn distinct<'a>(
        signature: &Signature,
        unit_axis: impl Fn(usize) -> Option<usize>,
        table: impl Fn(usize) -> Option<&'a Table>,
    ) -> Self {
        let describe = |(number, param): (usize, &Param)| match param.kind {
            ParamKind::Scalar { .. } => ParamFacts::distinct(number, None),
            ParamKind::Field { .. } => ParamFacts::distinct(number, unit_axis(number)),
            ParamKind::Table { skip, .. } => ParamFacts { has_skips: skip, ..ParamFacts::distinct(number, Some(0)) },
        };
        let mut params: Vec<_> = signature.params.iter().enumerate().map(describe).collect();
        let numbers = (0..params.len()).filter(|&number| table_dims(&signature.params[number]).is_some());
        if let Some(tables) = numbers.map(|number| Some((number, table(number)?))).collect::<Option<Vec<_>>>() {
            describe_tables(&mut params, &signature.params, &tables);
        }
        Self { params }
    }
}

/// Returns the error for two fields, each given as its parameter's number and the size of its blocks.
#[cold]
fn unequal_blocks(signature: &Signature, fields: [(usize, i64); 2]) -> Error {
    let [first, second] =
        fields.map(|(number, size)| format!("`{}` has blocks of {size}", signature.params[number].name));
    Error::Check(format!("{first} and {second}, but the blocks of one call must have one size"))
}

/// Returns the dimensions of a table's rows and of its entries, or `None` if the parameter is no table.
#[inline]
fn table_dims(param: &Param) -> Option<(&str, &str)> {
    if let ParamKind::Table { source, target, .. } = &param.kind { Some((source, target)) } else { None }
}

/// Fills in the facts of the tables. `tables` must list every table argument, with its parameter's number.
fn describe_tables(facts: &mut [ParamFacts], params: &[Param], tables: &[(usize, &Table)]) {
    for &(number, table) in tables {
        let is_within_one_dim = table_dims(&params[number]).is_some_and(|(source, target)| source == target);
        let own_slots = if is_within_one_dim { table.own_slots() } else { 0 };
        let (has_skips, is_wide) = (table.has_skips(), is_wide(&table.axes(), None));
        facts[number] = ParamFacts { unit_axis: Some(0), has_skips, own_slots, is_wide, ..facts[number] };
    }
    for &(number, table) in tables {
        let way_back = table_dims(&params[number]).map(|(source, target)| (target, source));
        for (ordinal, &(other, back)) in tables.iter().enumerate() {
            let ignored = [number, other].map(|number| facts[number].own_slots);
            if table_dims(&params[other]) == way_back && table.has_inverse(back, ignored) {
                facts[number].inverses |= bit(ordinal);
            }
        }
    }
}

#[inline]
fn is_wide(axes: &[Axis], blocks: Option<Blocks>) -> bool {
    let farthest = |axis: &Axis| axis.start.unsigned_abs().max(axis.end.saturating_sub(1).unsigned_abs());
    let reach = axes.iter().map(|axis| farthest(axis).saturating_mul(axis.stride.unsigned_abs()));
    let jumps = |blocks: Blocks| {
        (farthest(&axes[blocks.axis]) / blocks.size as u64).saturating_mul(blocks.jump(axes).unsigned_abs())
    };
    reach.fold(blocks.map_or(0, jumps), u64::saturating_add) >= 1 << 31
}

#[inline]
fn unit_axis(axes: &[Axis]) -> Option<usize> {
    let long = axes.iter().rposition(|axis| axis.stride == 1 && axis.extent() > 1);
    long.or_else(|| axes.iter().rposition(|axis| axis.stride == 1))
}

/// Gives the fields `a` and `b`, and all that share storage with them, the same `storage` if the two overlap.
fn merge_if_overlapping(params: &mut [ParamFacts], args: &[Arg<'_>], a: usize, b: usize) {
    let (Arg::Field(view_a), Arg::Field(view_b)) = (&args[a], &args[b]) else { return };
    let (a, b) = (params[a].storage, params[b].storage);
    if a != b && view_a.memory() == view_b.memory() && overlap(view_a, view_b) {
        params.iter_mut().filter(|param| param.storage == a.max(b)).for_each(|param| param.storage = a.min(b));
    }
}

/// Returns the first field in which every position is the same element as in field `number`, which may be that field
/// itself. Empty fields have no aliases.
fn first_alias(params: &[Param], args: &[Arg<'_>], number: usize) -> usize {
    let is_alias = |other: usize| match (&params[number].kind, &args[number], &params[other].kind, &args[other]) {
        (ParamKind::Field { dims, .. }, Arg::Field(a), ParamKind::Field { dims: other_dims, .. }, Arg::Field(b)) => {
            (a.origin(), a.dtype(), a.memory(), a.blocks()) == (b.origin(), b.dtype(), b.memory(), b.blocks())
                && dims == other_dims
                && a.axes().iter().zip(b.axes()).all(|(a, b)| a.stride == b.stride)
                && !(a.is_empty() || b.is_empty())
        }
        _ => false,
    };
    (0..number).find(|&other| is_alias(other)).unwrap_or(number)
}
