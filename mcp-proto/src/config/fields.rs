//! Reads an entry's members under their many spellings. No message quotes a value, as it may be secret.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::invalid;
use crate::{Error, Json, Object};

pub(super) const URL: [&str; 4] = ["httpUrl", "url", "serverUrl", "baseUrl"];
pub(super) const TYPE: [&str; 3] = ["type", "transport", "transportType"];

/// Compares without case, spaces, `-` and `_`.
pub(super) fn same_word(a: &str, b: &str) -> bool {
    let letters = |word| str::chars(word).filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase());
    letters(a).eq(letters(b))
}

/// A string, or a number or boolean as it is written.
pub(super) fn scalar(value: &Json) -> Option<String> {
    match value.as_bytes().first()? {
        b'"' => value.to_str().map(String::from),
        b'[' | b'{' | b'n' => None,
        _ => Some(value.as_text().into()),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub(super) &'a Object);

impl<'a> Fields<'a> {
    /// The members with one of these names, in the order of the names. `null` and `""` count as absent.
    fn all(self, names: &[&'static str]) -> impl Iterator<Item = (&'static str, &'a Json)> {
        let is_blank =
            |value: &Json| value.is_null() || value.to_str().is_some_and(|text| text.trim().is_empty());
        names.iter().filter_map(move |name| {
            let (_, value) = self.0.iter().filter(|(key, _)| same_word(key, name)).last()?;
            (!is_blank(value)).then_some((*name, value))
        })
    }

    pub(super) fn get(self, names: &[&'static str]) -> Option<&'a Json> {
        self.all(names).next().map(|(_, value)| value)
    }

    pub(super) fn has(self, names: &[&'static str]) -> bool {
        self.get(names).is_some()
    }

    /// One string without the spaces around it, which may stand alone in a list.
    pub(super) fn text(self, names: &[&'static str]) -> Result<Option<String>, Error> {
        let Some((name, value)) = self.all(names).next() else { return Ok(None) };
        let text = match value.to_array().as_deref() {
            Some([only]) => scalar(only),
            _ => scalar(value),
        };
        let text = text.ok_or_else(|| invalid(format!("`{name}` must be a string")))?;
        checked(name, text.trim().into()).map(Some)
    }

    pub(super) fn flag(self, name: &'static str) -> Result<Option<bool>, Error> {
        let Some(value) = self.get(&[name]) else { return Ok(None) };
        match scalar(value).unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(Some(true)),
            "false" | "0" => Ok(Some(false)),
            _ => Err(invalid(format!("`{name}` must be true or false"))),
        }
    }

    pub(super) fn list(self, names: &[&'static str]) -> Result<Option<Vec<String>>, Error> {
        let Some((name, value)) = self.all(names).next() else { return Ok(None) };
        let wrong = || invalid(format!("`{name}` must be a list of strings"));
        let items = value.to_array().ok_or_else(wrong)?;
        items
            .iter()
            .map(|item| checked(name, scalar(item).ok_or_else(wrong)?))
            .collect::<Result<_, _>>()
            .map(Some)
    }

    /// Names and values, from an object or from a list of strings with `separator` between the two.
    pub(super) fn pairs(
        self,
        names: &[&'static str],
        separator: char,
    ) -> Result<Vec<(String, String)>, Error> {
        let mut pairs = Vec::new();
        for (name, value) in self.all(names) {
            let wrong = || invalid(format!("`{name}` must be an object of names and values"));
            let Some(object) = value.to_object() else {
                for item in value.to_array().ok_or_else(wrong)? {
                    let item = item.to_str().ok_or_else(wrong)?;
                    let (key, value) = item.split_once(separator).ok_or_else(wrong)?;
                    pairs.push((key.trim().into(), checked(name, value.into())?));
                }
                continue;
            };
            for (key, value) in object.iter().filter(|(_, value)| !value.is_null()) {
                let wrong = || invalid(format!("the value of {key:?} in `{name}` must be a string"));
                pairs.push((key.trim().into(), checked(name, scalar(value).ok_or_else(wrong)?)?));
            }
        }
        Ok(pairs)
    }
}

/// `"C:\tools\node"` is valid JSON, with a tab and a line break in it.
fn checked(name: &str, text: String) -> Result<String, Error> {
    match text.as_bytes() {
        [drive, b':', next, ..] if drive.is_ascii_alphabetic() && next.is_ascii_control() => {
            Err(invalid(format!("`{name}` holds a Windows path with single backslashes; write each twice")))
        }
        _ => Ok(text),
    }
}
