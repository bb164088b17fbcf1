//! The facts about a call's arguments on which the compiler specialises.

use crate::overlap::overlap;
use crate::{Arg, FieldView, Param, ParamKind, Result, Signature};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};

/// What compiled code may assume about the arguments of a call. Calls with equal variants can share code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    /// One entry per parameter.
    pub params: Vec<ParamVariant>,
}

/// What compiled code may assume about one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParamVariant {
    /// An axis whose stride is 1, preferring one with more than one position. For a table it is 0.
    pub unit_dim: Option<usize>,
    /// The least parameter number among the fields that share memory with this one, directly or through others.
    /// Sharing between two fields that are only read does not count.
    pub storage: usize,
    /// The least parameter number among the fields in which every position is the same element as in this one.
    /// Their ranges of positions may differ.
    pub view: usize,
    /// Whether a table holds a skip value, whatever its type says.
    pub has_skips: bool,
}

impl Hash for ParamVariant {
    /// One word instead of five, as variants are looked up on every call.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let unit_dim = self.unit_dim.map_or(0, |axis| axis.wrapping_add(1));
        state.write_u32((self.storage << 20 ^ self.view << 8 ^ unit_dim << 1 ^ usize::from(self.has_skips)) as u32);
    }
}

/// A field argument that has elements, and the addresses between which they lie.
#[derive(Clone, Copy)]
struct Placed<'a> {
    start: u64,
    end: u64,
    origin: u64,
    number: usize,
    view: &'a FieldView<'a>,
}

impl Variant {
    /// Checks `args` against `signature` and describes them.
    pub fn of(signature: &Signature, args: &[Arg<'_>]) -> Result<Self> {
        signature.check(args)?;
        let mut variant = Self { params: args.iter().enumerate().map(|(number, arg)| alone(number, arg)).collect() };
        let mut fields = SmallVec::<[Placed<'_>; 64]>::new();
        // One bit per hash of an origin, so that few fields need a search for their twin.
        let mut origins = [0u64; 16];
        for (number, arg) in args.iter().enumerate() {
            let Arg::Field(view) = arg else { continue };
            let span = view.span();
            if span.is_empty() {
                continue;
            }
            let field = Placed { start: span.start, end: span.end, origin: view.origin(), number, view };
            let hash = (field.origin.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize;
            if origins[hash / 64] & 1 << (hash % 64) != 0
                && let Some(twin) = fields.iter().find(|other| same_view(&signature.params, other, &field))
            {
                variant.params[number].view = twin.number;
            }
            origins[hash / 64] |= 1 << (hash % 64);
            fields.push(field);
        }
        for output in fields.iter().filter(|field| signature.params[field.number].is_written()) {
            for other in fields.iter().filter(|other| (other.start < output.end) & (output.start < other.end)) {
                let (a, b) = (variant.params[output.number].storage, variant.params[other.number].storage);
                if a != b && output.view.memory() == other.view.memory() && overlap(output.view, other.view) {
                    let merged = variant.params.iter_mut().filter(|param| param.storage == a.max(b));
                    merged.for_each(|param| param.storage = a.min(b));
                }
            }
        }
        Ok(variant)
    }
}

#[inline]
fn alone(number: usize, arg: &Arg<'_>) -> ParamVariant {
    let (unit_dim, has_skips) = match arg {
        Arg::Field(view) => {
            let axes = view.axes();
            let long = axes.iter().rposition(|axis| axis.stride == 1 && axis.extent() > 1);
            (long.or_else(|| axes.iter().rposition(|axis| axis.stride == 1)), false)
        }
        Arg::Table(table) => (Some(0), table.has_skips()),
        Arg::Scalar(_) => (None, false),
    };
    ParamVariant { unit_dim, storage: number, view: number, has_skips }
}

#[inline]
fn same_view(params: &[Param], a: &Placed<'_>, b: &Placed<'_>) -> bool {
    let dims = |field: &Placed<'_>| match &params[field.number].kind {
        ParamKind::Field { dims, .. } => dims.as_slice(),
        _ => &[],
    };
    a.origin == b.origin
        && (a.view.dtype(), a.view.memory()) == (b.view.dtype(), b.view.memory())
        && dims(a) == dims(b)
        && a.view.axes().iter().zip(b.view.axes()).all(|(a, b)| a.stride == b.stride)
}
