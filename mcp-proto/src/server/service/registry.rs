use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{Link, LinkKind, Secret};
use crate::server::{Failure, Limits};

/// The links that outlast a request: sessions, `subscriptions/listen` streams and pipes.
///
/// Its lock and a link's are never held together.
pub(in crate::server) struct Registry {
    secret: Secret,
    table: RwLock<Table>,
}

#[derive(Default)]
struct Table {
    links: BTreeMap<u128, Arc<Link>>,
    sessions: usize,
    listeners: usize,
    serial: u64,
    is_closed: bool,
}

impl Registry {
    pub(super) fn new(secret: Secret) -> Self {
        Self { secret, table: RwLock::default() }
    }

    /// Gives the link its key, which for a session is its id.
    pub(in crate::server) fn insert(&self, link: &Arc<Link>, limits: &Limits) -> Result<u128, Failure> {
        let mut table = self.write();
        match link.kind {
            _ if table.is_closed => return Err(Failure::shutting_down()),
            LinkKind::Session | LinkKind::Legacy if table.sessions >= limits.sessions => {
                return Err(Failure::busy("sessions", limits.sessions));
            }
            LinkKind::Request if table.listeners >= limits.listeners => {
                return Err(Failure::busy("subscription streams", limits.listeners));
            }
            kind => table.count(kind).into_iter().for_each(|count| *count += 1),
        }
        table.serial += 1;
        let key = *link.key.get_or_init(|| self.secret.id(table.serial));
        table.links.insert(key, Arc::clone(link));
        Ok(key)
    }

    /// A key that nobody can guess, and that nothing else has.
    pub(super) fn unique_key(&self) -> u128 {
        let mut table = self.write();
        table.serial += 1;
        self.secret.id(table.serial)
    }

    pub(super) fn remove(&self, link: &Link) {
        let Some(key) = link.key.get() else { return };
        let mut table = self.write();
        if table.links.remove(key).is_some() {
            table.count(link.kind).into_iter().for_each(|count| *count -= 1);
        }
    }

    pub(in crate::server) fn get(&self, key: u128) -> Option<Arc<Link>> {
        self.read().links.get(&key).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<Link>> {
        self.read().links.values().cloned().collect()
    }

    /// Takes no more links, and gives those that it has.
    pub(super) fn close(&self) -> Vec<Arc<Link>> {
        self.write().is_closed = true;
        self.all()
    }

    fn read(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Table> {
        self.table.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    fn count(&mut self, kind: LinkKind) -> Option<&mut usize> {
        match kind {
            LinkKind::Session | LinkKind::Legacy => Some(&mut self.sessions),
            LinkKind::Request => Some(&mut self.listeners),
            LinkKind::Pipe => None,
        }
    }
}
