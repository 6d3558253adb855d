//! From files to the entries and resources of their skills (Skills extension, "Resource Mapping").

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use iri_string::percent_encode::PercentEncodedForUri;

use crate::model::skill::{MAIN_FILE, MAX_SIZE, digest_of, is_plain_path, parse_frontmatter, uri_in};
use crate::model::{Resource, Skill, SkillFile};
use crate::{Bytes, Error, ErrorKind, Json};

/// The files of one skill that every host accepts (Skills extension, "Limits").
const MAX_FILES: usize = 512;
/// The limit of Agent Skills, in characters.
const MAX_DESCRIPTION: usize = 1024;

/// Skills and all their files, in memory. Give them to [`Router::with_skills`](crate::server::Router::with_skills).
///
/// ```
/// # use mcp_proto::server::{Router, Skills};
/// let skills = Skills::from_files([
///     ("refunds/SKILL.md", "---\nname: refunds\ndescription: Handles refunds\n---\nFollow policy.md."),
///     ("refunds/policy.md", "Within 30 days."),
/// ])?;
/// let router = Router::new().with_skills(skills);
/// # Ok::<(), mcp_proto::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Skills {
    pub(super) entries: Vec<Skill>,
    pub(super) files: Vec<(Resource, Bytes)>,
    /// Each folder that holds a file, at any depth.
    pub(super) folders: Vec<Resource>,
}

/// Files by their paths.
type Files = BTreeMap<String, (SkillFile, Bytes)>;

impl Skills {
    /// Takes each file's path, with `/` between its parts, and its bytes. Each folder with a `SKILL.md` is a skill, and
    /// `billing/refunds/SKILL.md` is served as `skill://billing/refunds/SKILL.md`.
    ///
    /// It fails, and names the file, if a skill is invalid or past 512 files or 16 MiB, or a file is in no skill. An
    /// invalid `SKILL.md` inside another skill, such as a template, is only a file of that one.
    pub fn from_files(
        files: impl IntoIterator<Item = (impl Into<String>, impl Into<Bytes>)>,
    ) -> Result<Self, Error> {
        let mut all = Files::new();
        for (path, bytes) in files {
            let (path, bytes): (String, Bytes) = (path.into(), bytes.into());
            if !is_plain_path(&path) {
                return Err(invalid(
                    &path,
                    "a path must be names with / between them, such as refunds/SKILL.md",
                ));
            }
            let (uri, digest, size) = (uri_of(&path), digest_of(&bytes), Some(bytes.len() as u64));
            let file = SkillFile { uri, digest, size, ..SkillFile::default() };
            if all.insert(path.clone(), (file, bytes)).is_some() {
                return Err(invalid(&path, "it is given twice"));
            }
        }
        let (mut skills, mut folders) = (Self::default(), BTreeMap::new());
        for (path, (file, bytes)) in &all {
            let entry = skill_at(path, &all).map_err(|why| invalid(path, &why))?;
            skills.files.push((describe(path, file, bytes, entry.as_ref()), bytes.clone()));
            skills.entries.extend(entry);
            folders.extend(folders_of(path).map(|folder| (folder, name_of(folder))));
        }
        let folder = |(path, name)| Resource::new(uri_of(path), name).with_mime_type("inode/directory");
        skills.folders = folders.into_iter().map(folder).collect();
        Ok(skills)
    }

    /// What clients are told of each skill.
    pub fn entries(&self) -> &[Skill] {
        &self.entries
    }
}

impl fmt::Debug for Skills {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.iter().map(Skill::uri)).finish()
    }
}

/// Checks a file's place, and gives its skill if it is the `SKILL.md` of one.
fn skill_at(path: &str, all: &Files) -> Result<Option<Skill>, String> {
    if let Some(file) = folders_of(path).find(|&folder| all.contains_key(folder)) {
        return Err(format!("{file:?} is both a file and a folder"));
    }
    let skills_around = folders_of(path).filter(|folder| all.contains_key(&format!("{folder}/{MAIN_FILE}")));
    match (skills_around.count(), name_of(path)) {
        (0, _) => Err(format!("it is in no folder that has a {MAIN_FILE}")),
        (1, MAIN_FILE) => entry(path, all).map(Some),
        (_, MAIN_FILE) => Ok(entry(path, all).ok()),
        _ => Ok(None),
    }
}

/// An entry lists the files of the skills inside it too (Skills extension, "Resources").
fn entry(path: &str, all: &Files) -> Result<Skill, String> {
    let (folder, (main, text)) = (path.trim_end_matches(MAIN_FILE), &all[path]);
    let inside = all.range(folder.to_string()..).take_while(|(other, _)| other.starts_with(folder));
    let (files, sizes): (Vec<_>, Vec<_>) = inside.map(|(_, (file, bytes))| (file, bytes.len())).unzip();
    if files.len() > MAX_FILES {
        return Err(format!("the skill has {} files, and the limit is {MAX_FILES}", files.len()));
    }
    if sizes.into_iter().fold(0, usize::saturating_add) > MAX_SIZE {
        return Err(format!("the skill is past the limit of {MAX_SIZE} bytes"));
    }
    let (uri, frontmatter, resources) = (main.uri.clone(), parse_frontmatter(text)?, Some(Json::of(&files)));
    let skill = Skill { uri, frontmatter, resources, ..Skill::default() };
    skill.check()?;
    if skill.description().chars().count() > MAX_DESCRIPTION {
        return Err(format!("its description is past the limit of {MAX_DESCRIPTION} characters"));
    }
    Ok(skill)
}

/// A `SKILL.md` goes by its skill's name and description (Skills extension, "Resource Metadata").
fn describe(path: &str, file: &SkillFile, bytes: &[u8], skill: Option<&Skill>) -> Resource {
    let resource = match skill {
        Some(skill) => Resource::new(&file.uri, skill.name()).with_description(skill.description()),
        None => Resource::new(&file.uri, name_of(path)),
    };
    resource.with_mime_type(mime_type(path, bytes)).with_size(bytes.len() as u64)
}

fn mime_type(path: &str, bytes: &[u8]) -> &'static str {
    match &*path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase() {
        "md" => "text/markdown",
        "html" => "text/html",
        "css" => "text/css",
        "csv" => "text/csv",
        "js" | "mjs" => "text/javascript",
        "py" => "text/x-python",
        "sh" => "text/x-shellscript",
        "json" => "application/json",
        "xml" => "application/xml",
        "yaml" | "yml" => "application/yaml",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "svg" => "image/svg+xml",
        _ if as_text(bytes).is_some() => "text/plain",
        _ => "application/octet-stream",
    }
}

pub(super) fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// The first part of the path is the URI's authority.
fn uri_of(path: &str) -> String {
    let top = |name| format!("skill://{}", PercentEncodedForUri::from_reg_name(name));
    path.split_once('/').map_or_else(|| top(path), |(first, rest)| uri_in(&top(first), rest))
}

fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn invalid(path: &str, why: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("cannot serve {path:?}: {why}"))
}
