//! Holds an entry to the rules, and a file to its entry (Skills extension, "Integrity and Verification").

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{MAIN_FILE, MAX_SIZE, Skill, SkillFile, digest_of, frontmatter, is_plain_path, uri_in};
use crate::base::excerpt;
use crate::codec::percent_decode;
use crate::model::ReadResourceResult;
use crate::{Delivery, Error, ErrorKind, Json};

impl Skill {
    /// The URI to read a file by. `path` is relative to the skill's folder, as the links in `SKILL.md` are, or is a
    /// URI in that folder.
    ///
    /// A file that the entry does not list fails with [`ErrorKind::Verification`], and must not be read.
    pub fn locate(&self, path: &str) -> Result<String, Error> {
        self.find(path).map(|file| file.uri)
    }

    /// The bytes in a server's answer for that URI, once they are [verified](Self::verify).
    pub fn unpack(&self, path: &str, result: &ReadResourceResult) -> Result<Vec<u8>, Error> {
        let file = self.find(path)?;
        let bytes = result.contents_of(&file.uri).and_then(|contents| match contents.text() {
            Some(text) => Some(text.into()),
            None => STANDARD.decode(contents.blob()?).ok(),
        });
        let bytes = bytes.ok_or_else(|| failure(&file.uri, "came as neither text nor Base64"));
        let verified = bytes.and_then(|bytes| self.compare(&file, &bytes).map(|()| bytes));
        verified.map_err(|error| error.with_delivery(Delivery::MaybeRan))
    }

    /// Checks a file's size and digest against this entry, and for `SKILL.md` its front matter too.
    ///
    /// After [`ErrorKind::Verification`] the bytes must not be used. Most often the skill has changed, and getting
    /// its entry again helps.
    pub fn verify(&self, path: &str, bytes: &[u8]) -> Result<(), Error> {
        self.compare(&self.find(path)?, bytes)
    }

    /// Gives the files by their paths, or says which rule the entry breaks (Skills extension, "Skill Entries").
    pub(crate) fn check(&self) -> Result<BTreeMap<String, SkillFile>, String> {
        let name = self.name();
        if !is_name(&name) {
            return Err(
                "its name must be 1 to 64 lowercase letters and digits, with single hyphens between".into()
            );
        }
        if !self.uri.ends_with(&format!("/{name}/{MAIN_FILE}")) {
            return Err(format!(
                "its name is {name:?}, so it must be the {MAIN_FILE} of a folder of that name"
            ));
        }
        if self.description().is_empty() {
            return Err("it needs a description that is text".into());
        }
        let mut files = BTreeMap::new();
        if self.is_dynamic() {
            return Ok(files);
        }
        let items = self.resources.as_ref().and_then(Json::to_array);
        for item in items.ok_or("its resources must be a list or \"dynamic\"")? {
            let file = SkillFile::from(item.to_object().unwrap_or_default());
            let wrong = |what| format!("its file {:?} {what}", excerpt(file.uri.as_bytes()));
            let path = self.path_of(&file.uri).filter(|path| is_plain_path(path));
            let path = path.ok_or_else(|| wrong("is not in its folder"))?;
            if !is_digest(&file.digest) || file.size.is_none() {
                return Err(wrong("needs a size and a SHA-256 digest"));
            }
            if files.contains_key(&path) {
                return Err(wrong("is listed twice"));
            }
            files.insert(path, file);
        }
        match files.get(MAIN_FILE) {
            Some(main) if main.uri == self.uri => Ok(files),
            _ => Err(format!("its resources lack its {MAIN_FILE}")),
        }
    }

    /// The file of a dynamic skill has a URI alone.
    fn find(&self, path: &str) -> Result<SkillFile, Error> {
        let mut files =
            self.check().map_err(|why| failure(&self.uri, &format!("is no valid skill: {why}")))?;
        let within = self.path_of(path).or_else(|| (!path.contains("://")).then(|| path.into()));
        let within = within.as_deref().and_then(resolve);
        let within = within.ok_or_else(|| failure(path, "is not in the skill's folder"))?;
        if self.is_dynamic() {
            return Ok(SkillFile { uri: uri_in(self.root(), &within), ..SkillFile::default() });
        }
        // A link in Markdown writes a space as an escape.
        let file = files.remove(&within).or_else(|| files.remove(&percent_decode(&within)));
        file.ok_or_else(|| failure(path, "is not among the files that the skill lists"))
    }

    fn path_of(&self, uri: &str) -> Option<String> {
        uri.strip_prefix(self.root())?.strip_prefix('/').map(percent_decode)
    }

    fn compare(&self, file: &SkillFile, bytes: &[u8]) -> Result<(), Error> {
        let wrong = |what: &str| Err(failure(&file.uri, what));
        match file.size {
            Some(size) if size != bytes.len() as u64 => {
                return wrong(&format!("has {} bytes, and the skill lists its size as {size}", bytes.len()));
            }
            Some(_) if digest_of(bytes) != file.digest => {
                return wrong("does not have the digest that the skill lists");
            }
            None if bytes.len() > MAX_SIZE => {
                return wrong(&format!("is past the limit of {MAX_SIZE} bytes for a skill"));
            }
            _ => {}
        }
        if file.uri != self.uri {
            return Ok(());
        }
        match frontmatter::parse(bytes).map(|own| frontmatter::difference(&own, &self.frontmatter)) {
            Ok(None) => Ok(()),
            Ok(Some(field)) => {
                wrong(&format!("differs from the listed front matter in {:?}", excerpt(field.as_bytes())))
            }
            Err(why) => wrong(&format!("is no valid skill: {why}")),
        }
    }
}

/// Works out `.` and `..`, unless they leave the folder.
fn resolve(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "." => {}
            ".." => drop(parts.pop().filter(|part: &&str| !part.is_empty())?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/")).filter(|path| is_plain_path(path))
}

/// The rules of Agent Skills for the field `name`.
fn is_name(name: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9'));
    name.len() <= 64 && name.split('-').all(is_word)
}

fn is_digest(digest: &str) -> bool {
    let digits = digest.strip_prefix("sha256:").unwrap_or_default();
    digits.len() == 64 && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

fn failure(subject: &str, what: &str) -> Error {
    Error::new(ErrorKind::Verification, format!("{:?} {what}", excerpt(subject.as_bytes())))
}
