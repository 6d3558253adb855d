//! The skills extension, `io.modelcontextprotocol/skills`.

mod frontmatter;
mod verify;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

#[cfg(feature = "router-alloc")]
pub(crate) use frontmatter::parse as parse_frontmatter;
use iri_string::percent_encode::PercentEncodedForUri;
use sha2::{Digest, Sha256};

use super::{CacheScope, record};
use crate::base::FromJson;
use crate::{Json, Object};

pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/skills";
pub(crate) const MAIN_FILE: &str = "SKILL.md";
/// The bytes of one skill that every host accepts (Skills extension, "Limits").
pub(crate) const MAX_SIZE: usize = 16 << 20;

record! {
    /// What a server says of a skill: a folder of instructions for a model. It holds none of the files.
    ///
    /// A skill is identified by its server and its URI together. Names need not be unique.
    pub struct Skill {
        /// The URI of its `SKILL.md`.
        uri: [String] = "uri",
        /// All the front matter of its `SKILL.md`. A field such as `allowed-tools` is the server's wish, and no grant.
        frontmatter: [Object] = "frontmatter",
        resources: [Option<Json>] = "resources" by hand,
    }

    /// A file of a [`Skill`].
    pub struct SkillFile {
        /// What to read it by.
        uri: [String] = "uri",
        /// `sha256:` and the hash of its bytes in hexadecimal.
        digest: [String] = "digest",
        /// Its size in bytes.
        size: [Option<u64>] = "size",
    }

    /// The result of `skills/list`.
    pub struct ListSkillsResult {
        /// The skills. A server may have more than it lists.
        skills / with_skills: [Vec<Skill>] = "skills",
        /// Where the next page starts.
        next_cursor: [Option<String>] = "nextCursor",
        /// For how many milliseconds this may be cached.
        ttl_ms: [Option<u64>] = "ttlMs",
        /// Who may be given a cached copy.
        cache_scope: [Option<CacheScope>] = "cacheScope",
    }

    /// The result of `skills/get`.
    pub struct GetSkillResult {
        /// The skill.
        skill: [Skill] = "skill",
        /// For how many milliseconds this may be cached.
        ttl_ms: [Option<u64>] = "ttlMs",
        /// Who may be given a cached copy.
        cache_scope: [Option<CacheScope>] = "cacheScope",
    }
}

impl Skill {
    /// The name in its front matter, which is also that of its folder.
    pub fn name(&self) -> String {
        self.frontmatter.read("name").unwrap_or_default()
    }

    /// What it does and when to use it, written for a model.
    pub fn description(&self) -> String {
        self.frontmatter.read("description").unwrap_or_default()
    }

    /// The URI of its folder.
    pub fn root(&self) -> &str {
        self.uri.rsplit_once('/').map_or("", |(root, _)| root)
    }

    /// All its files, `SKILL.md` among them. A [dynamic](Self::is_dynamic) skill names none.
    pub fn files(&self) -> Vec<SkillFile> {
        self.resources.as_ref().and_then(Vec::from_json).unwrap_or_default()
    }

    /// Whether the server makes its files anew for each read. Only the front matter can then be verified.
    pub fn is_dynamic(&self) -> bool {
        self.resources.as_ref().and_then(Json::to_str).as_deref() == Some("dynamic")
    }

    /// A digest of the URIs and digests of all its files, to store with a user's approval: once it differs, that
    /// approval is void. A dynamic skill has none (Skills extension, "Security Considerations").
    pub fn fingerprint(&self) -> Option<String> {
        let mut files: Vec<_> = self.files().into_iter().map(|file| [file.uri, file.digest]).collect();
        files.sort();
        (!files.is_empty()).then(|| digest_of(Json::of(&files.concat()).as_bytes()))
    }
}

impl ListSkillsResult {
    /// The skills alone.
    pub fn into_skills(self) -> Vec<Skill> {
        self.skills
    }
}

impl GetSkillResult {
    /// The skill alone.
    pub fn into_skill(self) -> Skill {
        self.skill
    }
}

pub(crate) fn digest_of(bytes: &[u8]) -> String {
    let digits: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{digits}")
}

/// The URI of a path in a folder. It escapes only what it must, as hosts also make URIs from the links in a skill.
pub(crate) fn uri_in(folder: &str, path: &str) -> String {
    format!("{folder}/{}", PercentEncodedForUri::from_path(path))
}

/// Whether a path stays in its folder on any system, and is the only way to write that file.
pub(crate) fn is_plain_path(path: &str) -> bool {
    let is_odd = |c: char| c == '\\' || c.is_control();
    !path.contains(is_odd) && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}
