use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::{fmt, io};

use mcp_proto::client::auth::Credentials;

use crate::sync::lock as lock_mutex;
use crate::{Error, ErrorKind, Url};

/// Keeps others out of a store until it is dropped. Dropping it must not block.
pub type StoreLock = Box<dyn Send>;

/// Where tokens and registrations are kept, as one secret document. Its methods may block.
///
/// One store serves any number of servers, and one person or service.
pub trait CredentialStore: Send + Sync + 'static {
    /// The document, if one was saved.
    fn load(&self) -> io::Result<Option<Vec<u8>>>;

    /// Replaces the document, wholly or not at all.
    fn save(&self, document: &[u8]) -> io::Result<()>;

    /// Waits until no other client holds the lock. It is held from loading, through a refresh, to saving.
    fn lock(&self) -> io::Result<StoreLock>;

    /// What error messages call the store.
    fn name(&self) -> String {
        "the credential store".into()
    }
}

/// A store that lasts as long as the process. Clones share it.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Memory>);

#[derive(Default)]
struct Memory {
    document: Mutex<Option<Vec<u8>>>,
    is_locked: Mutex<bool>,
    unlocked: Condvar,
}

struct MemoryLock(Arc<Memory>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl CredentialStore for MemoryStore {
    fn load(&self) -> io::Result<Option<Vec<u8>>> {
        Ok(lock_mutex(&self.0.document).clone())
    }

    fn save(&self, document: &[u8]) -> io::Result<()> {
        *lock_mutex(&self.0.document) = Some(document.into());
        Ok(())
    }

    fn lock(&self) -> io::Result<StoreLock> {
        let free = self.0.unlocked.wait_while(lock_mutex(&self.0.is_locked), |is_locked| *is_locked);
        *free.unwrap_or_else(PoisonError::into_inner) = true;
        Ok(Box::new(MemoryLock(self.0.clone())))
    }
}

impl Drop for MemoryLock {
    fn drop(&mut self) {
        *lock_mutex(&self.0.is_locked) = false;
        self.0.unlocked.notify_one();
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

/// Removes what a store holds for the server at this URL, and says whether there was anything.
///
/// It blocks. The authorization server is not told, so copies of the tokens stay valid until they expire.
/// [`Request::log_out`](crate::Request::log_out) revokes them too.
pub fn forget(store: &impl CredentialStore, server: &str) -> Result<bool, Error> {
    let server: Url = server.parse()?;
    // Looking first leaves no trace in a store that was never used.
    if !load(store)?.forget(&server) {
        return Ok(false);
    }
    let (_lock, mut credentials) = (lock(store)?, load(store)?);
    credentials.forget(&server);
    save(store, &credentials).map(|()| true)
}

pub(crate) fn lock(store: &dyn CredentialStore) -> Result<StoreLock, Error> {
    store.lock().map_err(|cause| failed("lock", store, cause))
}

pub(crate) fn load(store: &dyn CredentialStore) -> Result<Credentials, Error> {
    let Some(document) = store.load().map_err(|cause| failed("read", store, cause))? else {
        return Ok(Credentials::new());
    };
    Credentials::from_bytes(&document).map_err(|why| {
        Error::new(why.kind(), format!("cannot use {}: {why}; it is left as it is", store.name()))
    })
}

pub(crate) fn save(store: &dyn CredentialStore, credentials: &Credentials) -> Result<(), Error> {
    store.save(&credentials.to_bytes()).map_err(|cause| failed("write", store, cause))
}

fn failed(verb: &str, store: &dyn CredentialStore, cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot {verb} {}", store.name())).with_source(cause)
}
