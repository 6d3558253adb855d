//! Remembers what lookups found: for each key apart, for about five minutes, in bounded memory.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lru::LruCache;
use mcp_transport_tokio::Json;

use crate::backend::Key;

const CAPACITY_BYTES: usize = 8 << 20;
/// About what an entry costs besides its texts.
const OVERHEAD_BYTES: usize = 256;

/// A dataset, or a document in one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    pub dataset: String,
    pub document: Option<String>,
}

pub struct Cache(Mutex<Entries>);

struct Entries {
    by_use: LruCache<(Key, Subject), Entry>,
    bytes: usize,
}

struct Entry {
    value: Json,
    expiry: Instant,
    bytes: usize,
}

impl Cache {
    pub fn new() -> Self {
        Self(Mutex::new(Entries { by_use: LruCache::unbounded(), bytes: 0 }))
    }

    pub fn get(&self, key: &Key, subject: &Subject, now: Instant) -> Option<Json> {
        let mut entries = self.lock();
        let entry = entries.by_use.get(&(key.clone(), subject.clone()))?;
        (now < entry.expiry).then(|| entry.value.clone())
    }

    /// `value` must own its bytes: a slice of a reply would keep the whole reply alive, uncounted.
    pub fn insert(&self, key: &Key, subject: Subject, value: Json, now: Instant) {
        let ids = subject.dataset.len() + subject.document.as_ref().map_or(0, String::len);
        let bytes = OVERHEAD_BYTES + key.reveal().len() + ids + value.as_bytes().len();
        // Entries that came together should not all expire together.
        let expiry = now + Duration::from_secs(fastrand::u64(270..=330));
        let mut entries = self.lock();
        let replaced = entries.by_use.put((key.clone(), subject), Entry { value, expiry, bytes });
        entries.bytes = entries.bytes + bytes - replaced.map_or(0, |entry| entry.bytes);
        while entries.bytes > CAPACITY_BYTES
            && let Some((_, oldest)) = entries.by_use.pop_lru()
        {
            entries.bytes -= oldest.bytes;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject(number: usize) -> Subject {
        Subject { dataset: number.to_string(), document: None }
    }

    #[test]
    fn an_entry_lasts_about_five_minutes() {
        let (cache, key, now) = (Cache::new(), Key::new("k").unwrap(), Instant::now());
        cache.insert(&key, subject(0), "name".into(), now);
        assert_eq!(cache.get(&key, &subject(0), now + Duration::from_secs(269)), Some("name".into()));
        assert_eq!(cache.get(&key, &subject(0), now + Duration::from_secs(330)), None);
    }

    #[test]
    fn the_entries_that_were_used_last_stay_within_the_capacity() {
        let (cache, key, now) = (Cache::new(), Key::new("k").unwrap(), Instant::now());
        let value = Json::from("x".repeat(CAPACITY_BYTES / 10));
        for number in (0..30).flat_map(|number| [number, number]) {
            cache.insert(&key, subject(number), value.clone(), now);
            assert!(cache.get(&key, &subject(0), now).is_some());
        }
        let kept: Vec<_> = (0..30).filter(|&it| cache.get(&key, &subject(it), now).is_some()).collect();
        assert_eq!(kept, [0, 22, 23, 24, 25, 26, 27, 28, 29]);
    }
}
