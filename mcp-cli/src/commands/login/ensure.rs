//! A login that several processes may need at once, and that only one of them runs.

use std::fs::{File, OpenOptions, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use mcp_transport_blocking::auth::{CredentialStore, FileStore, MemoryStore, forget};
use mcp_transport_blocking::config::ServerConfig;
use mcp_transport_blocking::{Endpoint, ErrorKind, Request, Target};

use super::{Flags, Stdin};
use crate::failure::Failure;
use crate::options::Options;
use crate::output::note;
use crate::{connect, credentials};

/// How long after a failed login no other begins, since processes that start together do not all arrive in time
/// to wait for it.
const RETRY_DELAY: Duration = Duration::from_secs(30);

/// Logs in with a browser, unless the stored login works. It leaves stdin and stdout alone.
pub fn ensure(target: Target, entry: Option<&ServerConfig>, options: &Options) -> Result<(), Failure> {
    let (endpoint, path) = (super::endpoint(target)?, credentials::required_path()?);
    if endpoint.headers().get("authorization").is_some() {
        return Err(Failure::Other("the server refused the Authorization header that it was given".into()));
    }
    let url = endpoint.url()?;
    let failed =
        |error| Failure::Other(format!("cannot use the login's lock beside {}: {error}", path.display()));
    let lock = Lock::take(&path, url.as_str()).map_err(failed)?;
    if is_logged_in(&endpoint, &path, entry, options)? {
        return lock.record_success().map_err(failed);
    }
    if lock.follows_failure().map_err(failed)? {
        return Err(Failure::Other(
            "a login to this server has just failed or was abandoned; log in with `mcpctl login SERVER`"
                .into(),
        ));
    }
    // This comes first, so that it also holds for a process that is killed.
    lock.record_failure().map_err(failed)?;
    let outcome = super::run(endpoint, &path, entry, &Flags::default(), options, Stdin::UsedByProtocol);
    if outcome.is_ok() { lock.record_success() } else { lock.record_failure() }.map_err(failed)?;
    outcome
}

fn is_logged_in(
    endpoint: &Endpoint,
    path: &Path,
    entry: Option<&ServerConfig>,
    options: &Options,
) -> Result<bool, Failure> {
    let client = credentials::client(connect::config(options, None), endpoint.clone().into(), entry)?;
    match client.send(Request::ping()) {
        Err(error) if error.kind() == ErrorKind::Unauthorized => Ok(false),
        Err(error) if error.kind() != ErrorKind::Rpc => Err(error.into()),
        // Some servers answer a ping from anyone, and want a login only for their tools.
        _ => {
            let copy = MemoryStore::new();
            if let Ok(Some(document)) = FileStore::new(path).load() {
                copy.save(&document)?;
            }
            Ok(forget(&copy, endpoint.url()?.as_str())?)
        }
    }
}

/// The exclusive lock on one server's login. Its file is empty unless the last login failed.
struct Lock {
    file: File,
    has_waited: bool,
}

impl Lock {
    fn take(store: &Path, url: &str) -> io::Result<Self> {
        // The store makes its folder, which only the owner may read.
        drop(FileStore::new(store).lock()?);
        let mut hasher = DefaultHasher::new();
        url.hash(&mut hasher);
        let mut path = store.as_os_str().to_owned();
        path.push(format!(".login-{:016x}", hasher.finish()));
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create(true).truncate(false).open(path)?;
        let has_waited = match file.try_lock() {
            Ok(()) => false,
            Err(TryLockError::WouldBlock) => {
                note("waiting for another process's login to this server");
                file.lock().map(|()| true)?
            }
            Err(TryLockError::Error(error)) => return Err(error),
        };
        Ok(Self { file, has_waited })
    }

    /// Whether the login that this process waited for failed, or another did a moment ago.
    fn follows_failure(&self) -> io::Result<bool> {
        let metadata = self.file.metadata()?;
        if metadata.len() == 0 {
            return Ok(false);
        }
        if metadata.modified()?.elapsed().is_ok_and(|age| age < RETRY_DELAY) {
            return Ok(true);
        }
        // A process that was killed could not record when its login ended.
        if self.has_waited {
            self.record_failure()?;
        }
        Ok(self.has_waited)
    }

    fn record_failure(&self) -> io::Result<()> {
        self.file.set_len(1)?;
        self.file.set_modified(SystemTime::now())
    }

    fn record_success(&self) -> io::Result<()> {
        self.file.set_len(0)
    }
}
