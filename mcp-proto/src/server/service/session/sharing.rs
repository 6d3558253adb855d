//! What a session keeps because other replicas serve it too. `replica::sessions` says how they share it.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;

use super::{SessionState, SharedSession};
use crate::server::service::caller::Caller;
use crate::{Instant, Object};

/// What a session has because other replicas serve it too.
#[derive(Debug)]
pub(crate) enum Sharing {
    /// A session of Streamable HTTP has a copy on each replica that its client has reached.
    Copy(SessionCopy),
    /// A session of HTTP+SSE stays with its stream. This is who opened that.
    Stream(Arc<Caller>),
}

/// What this replica's copy of a session knows of the record that all copies share.
#[derive(Debug)]
pub(crate) struct SessionCopy {
    pub(crate) version: u64,
    /// As it was last seen, with the members of later releases.
    pub(crate) record: Object,
    /// The tag of the copy that holds the main stream.
    pub(crate) holder: String,
    /// When the record was last read or written. `None` if it may have changed unnoticed.
    pub(crate) read_at: Option<Instant>,
}

impl SessionState {
    /// Whether the main stream is with another copy.
    pub(crate) fn is_held_elsewhere(&self) -> bool {
        self.copy().is_some_and(|copy| self.machine.tag.as_deref() != Some(&copy.holder))
    }

    pub(crate) fn copy(&self) -> Option<&SessionCopy> {
        if let Sharing::Copy(copy) = self.sharing.as_deref()? { Some(copy) } else { None }
    }

    /// Takes over what a record says, unless a later one is known.
    pub(crate) fn apply_record(&mut self, version: u64, record: Object, now: Instant) -> Option<()> {
        if self.copy().is_some_and(|copy| copy.version > version) {
            return Some(());
        }
        let holder = record.read("holder")?;
        self.machine.read_record(&record)?;
        self.sharing =
            Some(Box::new(Sharing::Copy(SessionCopy { version, record, holder, read_at: Some(now) })));
        if self.is_held_elsewhere() {
            self.outbox.end_main_reader();
        }
        Some(())
    }
}

impl SharedSession {
    pub(crate) fn tag(&self) -> Option<String> {
        self.with(|state| state.machine.tag.as_deref().map(Into::into))
    }

    pub(crate) fn holds_main_stream(&self) -> bool {
        !self.with(|state| state.is_held_elsewhere())
    }
}
