//! What a call reveals about one argument, and what code that is compiled for that call may assume.

use serde::{Deserialize, Serialize};

/// The facts about one argument on which the compiler specialises.
///
/// Libraries store these fields in this order, so a change here needs a new version of their format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ParamFacts {
    /// The number of an axis whose stride is 1, preferring one with more than one position. A table's is axis 0.
    pub unit_axis: Option<usize>,
    /// The lowest parameter number among the fields that share memory with this one, directly or through others.
    /// Sharing between two fields that are only read does not count.
    pub storage: usize,
    /// The lowest parameter number among this field's aliases: the fields in which each position is the same element as
    /// in this one. Their ranges of positions may differ.
    pub view: usize,
    /// Whether a table holds a skip value, whatever its type says.
    pub has_skips: bool,
    /// A bit for each slot in which every row holds its own number. Only a table whose rows and entries lie in the same
    /// dimension has such slots.
    pub own_slots: u32,
    /// A bit for each table parameter, counted in order, that is an inverse of this table: it leads from every
    /// neighbour back to the row that names it. The `own_slots` of both tables are ignored.
    pub inverses: u32,
    /// Whether a field or table has an element that lies 2^31 elements or more from position zero.
    pub is_wide: bool,
    /// The number of a field's axis that is cut into blocks. Code for blocks is also right for a field without them.
    pub blocked_axis: Option<usize>,
}

impl ParamFacts {
    /// Returns the facts of parameter `number` for an argument that shares no memory with another.
    #[inline]
    pub fn distinct(number: usize, unit_axis: Option<usize>) -> Self {
        Self {
            unit_axis,
            storage: number,
            view: number,
            has_skips: false,
            own_slots: 0,
            inverses: 0,
            is_wide: false,
            blocked_axis: None,
        }
    }
}
