//! Finds the entries of a file, wherever its product keeps them.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::fields::{TYPE, URL, same_word};
use super::text::{self, Position};
use super::{Dialect, Entry, invalid};
use crate::{Error, Json};

const ROOTS: [&str; 7] =
    ["mcpServers", "servers", "mcp", "context_servers", "sse_servers", "shttp_servers", "stdio_servers"];

/// The servers that a config file lists.
#[derive(Clone, Debug)]
pub struct ConfigFile {
    entries: Vec<Entry>,
}

impl ConfigFile {
    /// Reads a file's bytes: JSON with or without comments and trailing commas, in UTF-8, UTF-16 or UTF-32.
    ///
    /// It fails only if that is not what they are, or if no place for servers is in them.
    pub fn parse(bytes: impl AsRef<[u8]>) -> Result<Self, Error> {
        let json = text::strict_json(bytes.as_ref())?;
        let found = find_entries(text::parse(&json)?)?;
        let (mut position, mut offset) = (Position::START, 0);
        let mut entries = Vec::new();
        for Found { key, start, value } in found {
            // Entries are found in the order of the text.
            let start = start.get().as_ptr().addr() - json.as_ptr().addr();
            (position, offset) = (position.after(json.get(offset..start).unwrap_or_default()), start);
            entries.push(Entry::new(key, position, &value.get().parse::<Json>()?));
        }
        let mut later = BTreeMap::new();
        for entry in entries.iter_mut().rev() {
            if let Some(line) = later.insert(String::from(entry.name()), entry.line()) {
                entry.members =
                    Err(invalid(format!("the entry of the same name at line {line} replaces it")));
            }
        }
        Ok(Self { entries })
    }

    /// Says which product wrote the file, so that nothing has to be guessed.
    #[must_use]
    pub fn with_dialect(mut self, dialect: Dialect) -> Self {
        for entry in &mut self.entries {
            entry.dialect = Some(dialect);
        }
        self
    }

    /// Every entry in the file's order, with those that are bad or switched off.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entry with this name or key. The error lists the names that there are.
    pub fn entry(&self, name: &str) -> Result<&Entry, Error> {
        let by_name = self.entries.iter().rfind(|entry| entry.name() == name);
        by_name.or_else(|| self.entries.iter().rfind(|entry| entry.key == name)).ok_or_else(|| {
            let names: Vec<&str> = self.entries.iter().map(Entry::name).collect();
            invalid(format!("the config has no server named {name:?}; it has {names:?}"))
        })
    }
}

struct Found<'a> {
    key: String,
    /// The key, or the value if it stands in a list.
    start: &'a RawValue,
    value: &'a RawValue,
}

fn find_entries(document: &RawValue) -> Result<Vec<Found<'_>>, Error> {
    if !document.get().starts_with('{') {
        return Err(invalid("the file must hold a JSON object, as in {\"mcpServers\": {…}}"));
    }
    let mut found = Vec::new();
    if under_roots(document, 2, &mut found)? {
        return Ok(found);
    }
    if is_entry(document) {
        return Err(invalid("the server needs a name: put it inside {\"mcpServers\": {\"NAME\": …}}"));
    }
    // A bare map of names.
    found = members(document);
    found.retain(|member| member.key != "$schema" && member.key != "inputs");
    if !found.is_empty() && !found.iter().any(|member| is_entry(member.value)) {
        return Err(invalid(
            "the file lists no servers: it has no `mcpServers`, `servers`, `mcp` or `context_servers`",
        ));
    }
    Ok(found)
}

/// Collects what is under the root keys of `object`, and says whether it has any.
fn under_roots<'a>(object: &'a RawValue, levels: u8, found: &mut Vec<Found<'a>>) -> Result<bool, Error> {
    let is_root =
        |member: &Found<'_>| ROOTS.iter().any(|root| same_word(root, &member.key)) && !is_entry(member.value);
    let roots: Vec<_> = members(object).into_iter().filter(is_root).collect();
    for Found { key, value, .. } in &roots {
        match value.get().as_bytes().first() {
            // VS Code's settings and OpenHands have their root keys inside `mcp`.
            Some(b'{') if key == "mcp" && levels > 1 && under_roots(value, levels - 1, found)? => {}
            // Beside another root, `mcp` also holds Gemini's settings.
            Some(b'{') if key == "mcp" => {
                let has_entries = members(value).iter().any(|member| member.value.get().starts_with('{'));
                found.extend(members(value).into_iter().filter(|_| has_entries));
            }
            Some(b'{') => found.extend(members(value)),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(value.get()).unwrap_or_default();
                found.extend(items.into_iter().enumerate().map(|(index, value)| {
                    let name = members(value).into_iter().find(|member| member.key == "name");
                    let name = name.and_then(|name| serde_json::from_str(name.value.get()).ok());
                    Found { key: name.unwrap_or_else(|| format!("{key}_{index}")), start: value, value }
                }));
            }
            Some(b'n') => {}
            _ => return Err(invalid(format!("`{key}` must be an object with an entry for each server"))),
        }
    }
    Ok(!roots.is_empty())
}

/// Whether an object says where a server is, as opposed to listing servers that have such names.
fn is_entry(value: &RawValue) -> bool {
    let keys = || URL.iter().chain(&TYPE).chain(&["command"]);
    let says_where = |member: &Found<'_>| keys().any(|key| same_word(key, &member.key));
    let is_plain = |member: &Found<'_>| !member.value.get().starts_with('{');
    let has_nested = |member: &Found<'_>| {
        member.key == "transport" && members(member.value).iter().any(|m| m.key == "type")
    };
    members(value).iter().any(|member| says_where(member) && (is_plain(member) || has_nested(member)))
}

/// The members of an object as slices of the file; none for any other value.
fn members(value: &RawValue) -> Vec<Found<'_>> {
    struct Members;

    impl<'de> Visitor<'de> for Members {
        type Value = Vec<Found<'de>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = Vec::new();
            while let Some((start, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                let key = start.get().parse::<Json>().unwrap_or_default();
                members.push(Found { key: key.to_str().unwrap_or_default().trim().into(), start, value });
            }
            Ok(members)
        }
    }

    serde_json::Deserializer::from_str(value.get()).deserialize_map(Members).unwrap_or_default()
}
