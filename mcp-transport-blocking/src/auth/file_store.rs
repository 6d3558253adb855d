use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use mcp_proto::driver::auth::{CredentialStore, StoreLock, StorePaths};

/// Credentials in a file that only its owner can read, and that several processes can share.
///
/// On Windows the file has the permissions of its folder, so keep it in the user's profile.
#[derive(Clone, Debug)]
pub struct FileStore(StorePaths);

impl FileStore {
    /// The store at this path. The file and its folder are made when they are first needed.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(StorePaths::new(path.into()))
    }
}

impl CredentialStore for FileStore {
    fn load(&self) -> io::Result<Option<Vec<u8>>> {
        match fs::read(self.0.document()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    fn save(&self, document: &[u8]) -> io::Result<()> {
        let draft = self.0.sibling(".new");
        let _usually_absent = fs::remove_file(&draft);
        let mut file = StorePaths::private().create_new(true).open(&draft)?;
        file.write_all(document)?;
        file.sync_all()?;
        fs::rename(draft, self.0.document())
    }

    /// The lock is on a file of its own, as the document is replaced.
    fn lock(&self) -> io::Result<StoreLock> {
        let (builder, folder) = self.0.folder();
        builder.create(folder)?;
        let file = StorePaths::private().create(true).open(self.0.sibling(".lock"))?;
        file.lock()?;
        Ok(Box::new(file))
    }

    fn name(&self) -> String {
        self.0.document().display().to_string()
    }
}
