//! Reading skills from a folder.

use std::io::{self, Read};
use std::path::{self, Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirEntry};
use mcp_proto::server::Skills;

use crate::{Error, ErrorKind};

const MAIN_FILE: &str = "SKILL.md";
/// These stop the walk of a wrong folder, such as a home directory.
const MAX_DEPTH: usize = 32;
const MAX_ENTRIES: usize = 65_536;
const MAX_BYTES: u64 = 256 << 20;

/// Reads the skills in a folder, at any depth, or the one skill that the folder is. It blocks while it does.
///
/// All is read now, and no request touches the disk. So what is served always has its listed digest, whatever becomes
/// of the files. Left out are names that begin with a dot, `__pycache__`, and files that are in no skill. A symbolic
/// link is never followed: it is an error, as is a folder with no skill or an [invalid](Skills::from_files) one.
pub fn read_skills(folder: impl AsRef<Path>) -> Result<Skills, Error> {
    let folder = folder.as_ref();
    let mut walk = Walk { folder, files: Vec::new(), entries: 0, bytes: 0 };
    // The system keeps whatever is opened through a `Dir` inside it, even if a file becomes a link meanwhile.
    let root =
        Dir::open_ambient_dir(folder, ambient_authority()).map_err(|cause| unreadable(folder, cause))?;
    walk.visit(&root, &[], false)?;

    let mut files = walk.files;
    if files.is_empty() {
        return Err(invalid(folder, &format!("no {MAIN_FILE} is in it")));
    }
    if files.iter().any(|(path, _)| path == MAIN_FILE) {
        let whole = path::absolute(folder).map_err(|cause| unreadable(folder, cause))?;
        let name = whole.file_name().ok_or_else(|| invalid(folder, "a skill's path must end in its name"))?;
        files.iter_mut().for_each(|(path, _)| *path = format!("{}/{path}", name.display()));
    }
    Skills::from_files(files).map_err(|error| Error::new(error.kind(), format!("in {folder:?}: {error}")))
}

struct Walk<'a> {
    folder: &'a Path,
    files: Vec<(String, Vec<u8>)>,
    entries: usize,
    bytes: u64,
}

impl Walk<'_> {
    /// `names` lead from the folder to `dir`.
    fn visit(&mut self, dir: &Dir, names: &[&str], is_in_skill: bool) -> Result<(), Error> {
        let place: PathBuf = names.iter().fold(self.folder.into(), |path: PathBuf, name| path.join(name));
        if names.len() > MAX_DEPTH {
            return Err(invalid(&place, &format!("it is past the limit of {MAX_DEPTH} levels")));
        }
        let entries = self.entries_of(dir).map_err(|cause| unreadable(&place, cause))?;
        let is_in_skill = is_in_skill || entries.iter().any(|entry| entry.file_name() == MAIN_FILE);
        for entry in entries {
            let (name, place) = (entry.file_name(), place.join(entry.file_name()));
            let failed = |cause| unreadable(&place, cause);
            let kind = entry.file_type().map_err(failed)?;
            // A link to a folder may be meant as a skill, so it is not passed over in silence.
            if !is_in_skill && !place.is_dir() {
                continue;
            }
            let name = name.to_str().ok_or_else(|| invalid(&place, "its name is not UTF-8"))?;
            let names = [names, &[name]].concat();
            if kind.is_dir() {
                self.visit(&entry.open_dir().map_err(failed)?, &names, is_in_skill)?;
            } else if kind.is_file() {
                let bytes = self.read(&entry).map_err(failed)?;
                self.files.push((names.join("/"), bytes));
            } else if kind.is_symlink() {
                return Err(invalid(&place, "it is a symbolic link; put a copy in its place"));
            } else {
                return Err(invalid(&place, "it is neither a file nor a folder"));
            }
        }
        Ok(())
    }

    fn entries_of(&mut self, dir: &Dir) -> io::Result<Vec<DirEntry>> {
        let mut entries = Vec::new();
        for entry in dir.entries()? {
            let entry = entry?;
            self.entries += 1;
            if self.entries > MAX_ENTRIES {
                return Err(io::Error::other(format!(
                    "the folder is past the limit of {MAX_ENTRIES} entries"
                )));
            }
            let name = entry.file_name();
            if !name.as_encoded_bytes().starts_with(b".") && name != "__pycache__" {
                entries.push(entry);
            }
        }
        entries.sort_by_cached_key(DirEntry::file_name);
        Ok(entries)
    }

    fn read(&mut self, entry: &DirEntry) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.bytes += entry.open()?.take(MAX_BYTES + 1 - self.bytes).read_to_end(&mut bytes)? as u64;
        if self.bytes > MAX_BYTES {
            return Err(io::Error::other(format!("the skills are past the limit of {MAX_BYTES} bytes")));
        }
        Ok(bytes)
    }
}

fn invalid(place: &Path, why: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("cannot serve {place:?}: {why}"))
}

fn unreadable(place: &Path, cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read {place:?}")).with_source(cause)
}
