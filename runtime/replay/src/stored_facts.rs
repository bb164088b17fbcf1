//! The form in which a bundle stores a [`Variant`]. A bundle's fields are dense, so that form says nothing of blocks.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stencil_runtime::{ParamFacts, Variant};

/// The members of [`ParamFacts`] that are stored, in their order there.
type Stored = (Option<usize>, usize, usize, bool, u32, u32, bool);

pub fn serialize<S: Serializer>(variant: &Variant, serializer: S) -> Result<S::Ok, S::Error> {
    let stored = |facts: &ParamFacts| -> Stored {
        let ParamFacts { unit_axis, storage, view, has_skips, own_slots, inverses, is_wide, blocked_axis: _ } = *facts;
        (unit_axis, storage, view, has_skips, own_slots, inverses, is_wide)
    };
    Vec::from_iter(variant.params.iter().map(stored)).serialize(serializer)
}

pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Variant, D::Error> {
    let facts = |(unit_axis, storage, view, has_skips, own_slots, inverses, is_wide): Stored| ParamFacts {
        unit_axis,
        storage,
        view,
        has_skips,
        own_slots,
        inverses,
        is_wide,
        blocked_axis: None,
    };
    Ok(Variant { params: Vec::<Stored>::deserialize(deserializer)?.into_iter().map(facts).collect() })
}
