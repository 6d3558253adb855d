use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{CredentialStore, StoreLock};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// A second in all.
const REPLACE_RETRIES: usize = 50;
const REPLACE_PAUSE: Duration = Duration::from_millis(20);

/// Credentials in a file that only its owner can read, and that several processes can share.
///
/// A symbolic link is followed and stays a link. On Windows the file has the permissions of its folder, so
/// keep it in the user's profile.
#[derive(Clone, Debug)]
pub struct FileStore(PathBuf);

impl FileStore {
    /// The store at this path. The file and its folder are made when they are first needed.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The file that the path leads to. Unlike with `canonicalize`, it need not exist yet.
    fn target(&self) -> io::Result<PathBuf> {
        let mut path = self.0.clone();
        for _ in 0..MAX_LINKS {
            if !path.is_symlink() {
                return Ok(path);
            }
            path = folder_of(&path).join(path.read_link()?);
        }
        Err(io::Error::other("its symbolic links form a loop"))
    }
}

impl CredentialStore for FileStore {
    fn load(&self) -> io::Result<Option<Vec<u8>>> {
        match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    fn save(&self, document: &[u8]) -> io::Result<()> {
        let target = self.target()?;
        let draft = sibling(&target, ".new");
        let _usually_absent = fs::remove_file(&draft);
        let mut file = private_file().create_new(true).open(&draft)?;
        file.write_all(document)?;
        file.sync_all()?;
        drop(file);
        replace(&target, &draft)
    }

    /// The lock is on a file of its own, as the document is replaced.
    fn lock(&self) -> io::Result<StoreLock> {
        let target = self.target()?;
        private_folder().create(folder_of(&target))?;
        let file = private_file().create(true).open(sibling(&target, ".lock"))?;
        file.lock()?;
        Ok(Box::new(file))
    }

    fn name(&self) -> String {
        self.0.display().to_string()
    }
}

/// Windows may refuse to replace a file while another process reads it, as a client or a virus scanner does for a moment.
fn replace(target: &Path, draft: &Path) -> io::Result<()> {
    for _ in 0..REPLACE_RETRIES {
        match fs::rename(draft, target) {
            Err(error) if cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied => {
                std::thread::sleep(REPLACE_PAUSE);
            }
            outcome => return outcome,
        }
    }
    fs::rename(draft, target)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
