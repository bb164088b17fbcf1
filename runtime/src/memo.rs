//! The answers to the last few questions.

use std::sync::{Mutex, MutexGuard};
use std::thread;

const REMEMBERED: usize = 32;
const ATTEMPTS: usize = 64;

pub(crate) struct Memo<K, V>(Mutex<Vec<(K, V)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, answer: impl FnOnce() -> V) -> V {
        let Ok(value) = self.try_get(key, || Ok::<_, std::convert::Infallible>(answer()));
        value
    }

    /// Errors are not remembered.
    pub fn try_get<E>(&self, key: K, answer: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        if let Some(mut known) = self.lock()
            && let Some(number) = known.iter().position(|(asked, _)| *asked == key)
        {
            known[..=number].rotate_right(1);
            return Ok(known[0].1.clone());
        }
        let value = answer()?;
        // Dropping a value may wait for a device, so that happens after the lock is released.
        let _forgotten = self.lock().and_then(|mut known| {
            known.insert(0, (key, value.clone()));
            (known.len() > REMEMBERED).then(|| known.pop())
        });
        Ok(value)
    }

    /// Never waits for long: the holder may be a thread that did not survive a fork.
    fn lock(&self) -> Option<MutexGuard<'_, Vec<(K, V)>>> {
        (0..ATTEMPTS).find_map(|_| self.0.try_lock().map_err(|_| thread::yield_now()).ok())
    }
}
