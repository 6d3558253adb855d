use std::io;
use std::path::PathBuf;

use super::{CredentialStore, StoreLock};

/// Credentials in a file that only its owner can read, and that several processes can share.
///
/// A symbolic link is followed and stays a link. On Windows the file has the permissions of its folder, so
/// keep it in the user's profile.
#[derive(Clone, Debug)]
pub struct FileStore(mcp_driver::auth::FileStore);

impl FileStore {
    /// The store at this path. The file and its folder are made when they are first needed.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(mcp_driver::auth::FileStore::new(path))
    }
}

impl CredentialStore for FileStore {
    fn load(&self) -> io::Result<Option<Vec<u8>>> {
        self.0.load()
    }

    fn save(&self, document: &[u8]) -> io::Result<()> {
        self.0.save(document)
    }

    fn lock(&self) -> io::Result<StoreLock> {
        self.0.lock()
    }

    fn name(&self) -> String {
        self.0.name()
    }
}
