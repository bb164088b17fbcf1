//! Remembered answers, in bounded memory.
//!
//! Models cycle through their domains and buffers. If the least recently used answer gave way, a cycle that is one too
//! long would find none. So the victim is a random one, and a store grows when something that it forgot is asked again.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, MutexGuard};
use std::thread;

/// A store keeps this many entries whatever their size, and never more than the second number.
const LEAST_ENTRIES: usize = 32;
const MOST_ENTRIES: usize = 4096;
/// A store takes any entry up to this size, and beyond it only those that come back.
const FREE_BYTES: usize = 16 << 20;
const MOST_BYTES: usize = 256 << 20;
const ATTEMPTS: usize = 64;

pub(crate) fn hash_of(key: impl Hash) -> u64 {
    FxBuildHasher.hash_one(key)
}

/// Entries by their hashes. Whoever finds one must check that it is the right one.
pub(crate) struct Store<T> {
    entries: Vec<(u64, T)>,
    places: FxHashMap<u64, usize>,
    forgotten: FxHashSet<u64>,
    evictions: u64,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: FxHashMap::default(), forgotten: FxHashSet::default(), evictions: 0 }
    }
}

impl<T> Store<T> {
    pub fn find(&mut self, hash: u64) -> Option<&mut T> {
        Some(&mut self.entries[*self.places.get(&hash)?].1)
    }

    /// Entries may grow while they are kept, so all are measured anew.
    pub fn bytes(&self, bytes_of: impl Fn(&T) -> usize) -> usize {
        self.entries.iter().map(|(_, entry)| size_of::<T>() + bytes_of(entry)).sum()
    }

    /// Gives the entries that have made way.
    pub fn insert(&mut self, hash: u64, entry: T, bytes_of: impl Fn(&T) -> usize) -> Vec<T> {
        let mut evicted = Vec::from_iter(self.places.get(&hash).copied().map(|place| self.remove(place)));
        let (is_back, mut bytes) = (self.forgotten.remove(&hash), self.bytes(&bytes_of));
        while self.entries.len() >= LEAST_ENTRIES
            && (self.entries.len() >= MOST_ENTRIES
                || bytes >= if is_back || !evicted.is_empty() { MOST_BYTES } else { FREE_BYTES })
        {
            let victim = self.evict();
            bytes = bytes.saturating_sub(size_of::<T>() + bytes_of(&victim));
            evicted.push(victim);
        }
        self.places.insert(hash, self.entries.len());
        self.entries.push((hash, entry));
        evicted
    }

    fn evict(&mut self) -> T {
        self.evictions += 1;
        let place = hash_of((self.evictions, self.entries[self.entries.len() - 1].0)) as usize % self.entries.len();
        if self.forgotten.len() >= MOST_ENTRIES {
            self.forgotten.clear();
        }
        self.forgotten.insert(self.entries[place].0);
        self.remove(place)
    }

    fn remove(&mut self, place: usize) -> T {
        let (hash, entry) = self.entries.swap_remove(place);
        self.places.remove(&hash);
        self.places.extend(self.entries.get(place).map(|moved| (moved.0, place)));
        entry
    }
}

/// A store that threads share.
pub(crate) struct Memo<K, V>(Mutex<Store<(K, V)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + PartialEq, V: Clone> Memo<K, V> {
    /// The answer must own no further memory.
    pub fn get(&self, key: K, answer: impl FnOnce() -> V) -> V {
        let Ok(value) = self.try_get(key, |_| 0, || Ok::<_, std::convert::Infallible>(answer()));
        value
    }

    /// `bytes_of` measures the memory that an answer owns. Errors are not remembered.
    pub fn try_get<E>(
        &self,
        key: K,
        bytes_of: impl Fn(&V) -> usize,
        answer: impl FnOnce() -> Result<V, E>,
    ) -> Result<V, E> {
        let hash = hash_of(&key);
        if let Some(mut known) = self.lock()
            && let Some((_, value)) = known.find(hash).filter(|(asked, _)| *asked == key)
        {
            return Ok(value.clone());
        }
        let value = answer()?;
        // Dropping a value may wait for a device, so that happens after the lock is released.
        let _evicted = self.lock().map(|mut known| known.insert(hash, (key, value.clone()), |one| bytes_of(&one.1)));
        Ok(value)
    }

    pub fn bytes(&self, bytes_of: impl Fn(&V) -> usize) -> usize {
        self.lock().map_or(0, |known| known.bytes(|entry| bytes_of(&entry.1)))
    }

    /// Never waits for long: the holder may be a thread that did not survive a fork.
    fn lock(&self) -> Option<MutexGuard<'_, Store<(K, V)>>> {
        (0..ATTEMPTS).find_map(|_| self.0.try_lock().map_err(|_| thread::yield_now()).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks for each key, where an answer takes so many bytes. Gives the number that had to be worked out.
    fn misses(memo: &Memo<usize, usize>, keys: impl Iterator<Item = usize>, bytes: usize) -> usize {
        let mut count = 0;
        for key in keys {
            let answer = || {
                count += 1;
                Ok::<_, ()>(!key)
            };
            assert_eq!(memo.try_get(key, |_| bytes, answer), Ok(!key));
        }
        count
    }

    #[test]
    fn a_cycle_of_small_answers_is_worked_out_once() {
        let memo = Memo::default();
        assert_eq!([(); 2].map(|()| misses(&memo, 0..1000, 1000)), [1000, 0]);
    }

    #[test]
    fn a_cycle_of_large_answers_is_learnt() {
        let memo = Memo::default();
        assert_eq!([(); 3].map(|()| misses(&memo, 0..200, 1 << 20)), [200, 200 - LEAST_ENTRIES, 0]);
    }

    #[test]
    fn a_cycle_that_is_just_too_large_mostly_hits() {
        let memo = Memo::default();
        let count = misses(&memo, (0..LEAST_ENTRIES + 1).cycle().take(3300), MOST_BYTES);
        assert!((100..400).contains(&count), "{count}");
    }

    #[test]
    fn memory_is_bounded() {
        for (bytes, period, most) in
            [(1 << 20, usize::MAX, LEAST_ENTRIES), (1 << 20, 1000, 256), (0, 9000, MOST_ENTRIES)]
        {
            let memo = Memo::default();
            misses(&memo, (0..10_000).map(|key| key % period), bytes);
            let store = memo.lock().unwrap();
            assert_eq!((store.entries.len(), store.places.len()), (most, most));
            assert!(store.forgotten.len() <= MOST_ENTRIES);
        }
    }
}
