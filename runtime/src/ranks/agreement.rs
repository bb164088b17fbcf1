//! Before ranks depend on each other, they agree that all can go on. So a refusal on one never leaves another waiting.

use std::fmt::Display;
use std::hash::{BuildHasher, Hash};

use super::Communicator;
use crate::Error;

/// The same in every process.
pub fn hash(value: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(value)
}

/// Fails on all ranks if it has on any.
pub fn all_succeed<T, E: Display + From<Error>>(all: &Communicator, outcome: Result<T, E>) -> Result<T, E> {
    compare(all, outcome, [0; 2]).map(|(value, _)| value)
}

/// Also tells whether all ranks have the same of each number.
pub fn compare<T, E: Display + From<Error>>(
    all: &Communicator,
    outcome: Result<T, E>,
    numbers: [u64; 2],
) -> Result<(T, [bool; 2]), E> {
    // Not every MPI orders the upper half of the unsigned numbers rightly.
    let [a, b] = numbers.map(|number| [number, !number].map(|number| number & u64::MAX >> 1));
    let failed = if outcome.is_err() { all.count - all.rank } else { 0 };
    let [failed, greatest @ ..] = all.greatest([failed as u64, a[0], a[1], b[0], b[1]]);
    if failed == 0 {
        return Ok((outcome?, [greatest[..2] == a, greatest[2..] == b]));
    }
    let (rank, own) = (all.count - failed as usize, outcome.as_ref().err().map(ToString::to_string));
    let message = String::from_utf8_lossy(&all.broadcast(rank, own.unwrap_or_default().into_bytes())).into_owned();
    Err(outcome.err().unwrap_or_else(|| Error::OtherRank { rank, message }.into()))
}
