//! Finds a session by its key, and enforces the limits on their number.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::secret::Secret;
use super::session::{SessionKind, SharedSession};
use crate::server::sync::RwLock;
use crate::server::{Failure, Limits};

/// The sessions that the timer and the notifier must reach: all but those of plain stateless requests.
pub(crate) struct Registry {
    secret: Secret,
    table: RwLock<Table>,
}

#[derive(Default)]
struct Table {
    all: BTreeMap<u128, Arc<SharedSession>>,
    /// How many count against `Limits::sessions`, and how many against `Limits::listeners`.
    sessions: usize,
    listeners: usize,
    serial: u64,
    is_closed: bool,
}

impl Registry {
    pub(super) fn new(secret: Secret) -> Self {
        Self { secret, table: RwLock::default() }
    }

    /// Gives the session its key, which over HTTP is its id.
    pub(super) fn insert(&self, session: &Arc<SharedSession>, limits: &Limits) -> Result<u128, Failure> {
        let key = self.unique_key();
        // The copy of a shared session has its key already.
        #[cfg(feature = "replicas")]
        let key = session.key.get().unwrap_or(key);
        session.key.get_or_init(|| key);
        self.table.write(|table| {
            match session.kind {
                _ if table.is_closed => return Err(Failure::shutting_down()),
                // Two requests have each made a copy of a shared session. The first stays.
                #[cfg(feature = "replicas")]
                _ if table.all.contains_key(&key) => return Ok(key),
                SessionKind::Http | SessionKind::Legacy if table.sessions >= limits.sessions => {
                    return Err(Failure::at_limit("sessions", limits.sessions));
                }
                SessionKind::Request if table.listeners >= limits.listeners => {
                    return Err(Failure::at_limit("subscription streams", limits.listeners));
                }
                _ => {}
            }
            if let Some(count) = table.count(session.kind) {
                *count += 1;
            }
            table.all.insert(key, Arc::clone(session));
            Ok(key)
        })
    }

    /// A key that nobody can guess and that nothing else has, as a session id must be (2025-11-25, Transports,
    /// "Session Management").
    pub(super) fn unique_key(&self) -> u128 {
        self.secret.id(self.table.write(|table| {
            table.serial += 1;
            table.serial
        }))
    }

    /// Says whether it was there.
    pub(super) fn remove(&self, session: &SharedSession) -> bool {
        let Some(key) = session.key.get() else { return false };
        self.table.write(|table| {
            // A later copy of a shared session has the same key.
            #[cfg(feature = "replicas")]
            if table.all.get(&key).is_some_and(|kept| !core::ptr::eq(&**kept, session)) {
                return false;
            }
            let was_there = table.all.remove(&key).is_some();
            if was_there && let Some(count) = table.count(session.kind) {
                *count -= 1;
            }
            was_there
        })
    }

    pub(super) fn get(&self, key: u128) -> Option<Arc<SharedSession>> {
        self.table.read(|table| table.all.get(&key).cloned())
    }

    pub(super) fn all(&self) -> Vec<Arc<SharedSession>> {
        self.table.read(|table| table.all.values().cloned().collect())
    }

    /// Takes no more sessions, and gives those that it has.
    pub(super) fn close(&self) -> Vec<Arc<SharedSession>> {
        self.table.write(|table| table.is_closed = true);
        self.all()
    }
}

impl Table {
    fn count(&mut self, kind: SessionKind) -> Option<&mut usize> {
        match kind {
            SessionKind::Http | SessionKind::Legacy => Some(&mut self.sessions),
            SessionKind::Request => Some(&mut self.listeners),
            SessionKind::OneShot | SessionKind::Stream => None,
        }
    }
}
