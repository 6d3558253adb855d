//! The keys that sign request state where the options give none. There is one for each day.
//!
//! A replica holds those of yesterday, today and tomorrow, signs with today's and accepts all. So the change at
//! midnight needs no store and fails no round, and no call waits for the store.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::requests::{damaged, unavailable};
use super::{EVERYONE, Replica, kind, message};
use crate::server::Failure;
use crate::server::service::secret::Secret;
use crate::{Instant, Object};

const DAY: u64 = 86_400;
const TTL: Duration = Duration::from_secs(3 * DAY);
const UPDATE_INTERVAL: Duration = Duration::from_secs(3600);
/// A day has a second key only if the store has lost the first.
const KEPT_KEYS: usize = 8;

#[derive(Default)]
pub(super) struct Keys {
    /// Each with its day. Of two for one day, the later is the store's.
    known: Vec<(u64, String)>,
    next_update: Instant,
    is_updating: bool,
    has_tried: bool,
}

impl Replica {
    /// The key to sign with, and then the others to accept. It is empty if the options give a key.
    pub(crate) fn shared_secrets(&self) -> Result<Vec<Secret>, Failure> {
        let Some(keys) = &self.state.keys else { return Ok(Vec::new()) };
        let (mut known, today) = (keys.with(|keys| keys.known.clone()), self.today());
        if known.is_empty() {
            return Err(unavailable("this replica has not yet got the key for rounds of input from it"));
        }
        known.sort_by_key(|(day, _)| (*day <= today, *day));
        Ok(known.iter().rev().filter_map(|(_, key)| Secret::new(key.as_bytes()).ok()).collect())
    }

    pub(super) fn has_tried_keys(&self) -> bool {
        self.state.keys.as_ref().is_none_or(|keys| keys.with(|keys| keys.has_tried))
    }

    /// The store may have lost them, or have new ones.
    pub(super) fn update_keys(&self) {
        self.state.keys.as_ref().inspect(|keys| keys.with(|keys| keys.next_update = Instant::ZERO));
        self.update_keys_if_due();
    }

    pub(super) fn update_keys_if_due(&self) {
        let (Some(keys), now) = (&self.state.keys, self.now()) else { return };
        let is_due = keys.with(|keys| {
            let is_due = keys.next_update <= now && !mem::replace(&mut keys.is_updating, true);
            if is_due {
                keys.next_update = now + UPDATE_INTERVAL;
            }
            is_due
        });
        if !is_due {
            return;
        }
        self.spawn(|replica| async move {
            let (fetched, Some(keys)) = (replica.fetch_keys().await, &replica.state.keys) else { return };
            let today = replica.today();
            keys.with(|keys| {
                (keys.is_updating, keys.has_tried) = (false, true);
                let Ok(fetched) = fetched else { return keys.next_update = Instant::ZERO };
                keys.known.retain(|known| known.0 + 1 >= today && !fetched.contains(known));
                keys.known.extend(fetched);
                keys.known.drain(..keys.known.len().saturating_sub(KEPT_KEYS));
            });
            replica.end_start_if_ready();
        });
    }

    async fn fetch_keys(&self) -> Result<Vec<(u64, String)>, Failure> {
        let (today, mut fetched) = (self.today(), Vec::new());
        for day in today.saturating_sub(1)..=today + 1 {
            fetched.push((day, self.fetch_key(day).await?));
        }
        Ok(fetched)
    }

    /// The first replica to want a key makes it. One that the store has lost is put back.
    async fn fetch_key(&self, day: u64) -> Result<String, Failure> {
        let name = format!("state-key:{day}");
        let stored = match self.read(&name, TTL).await? {
            Some(stored) => Some(stored),
            None => {
                let of_day = |keys: &mut Keys| keys.known.iter().rfind(|known| known.0 == day).cloned();
                let known = self.state.keys.as_ref().and_then(|keys| keys.with(of_day));
                let random = || self.service.0.registry.unique_key();
                let key =
                    known.map_or_else(|| format!("{:032x}{:032x}", random(), random()), |known| known.1);
                if self.write(&name, 0, &Object::new().with("key", &*key), TTL).await? {
                    self.publish_soon(EVERYONE, message(kind::NEW_KEY));
                    return Ok(key);
                }
                self.read(&name, TTL).await?
            }
        };
        let key = stored.and_then(|(_, record)| record.read::<String>("key"));
        key.filter(|key| key.len() >= 32).ok_or_else(damaged)
    }

    fn today(&self) -> u64 {
        self.service.unix_time().as_secs() / DAY
    }
}
