//! Masks credentials in text that goes to an error, an event or a log.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::{Error, RpcError};

pub(crate) const MASK: &str = "***";
/// Masking shorter values, such as `1` or `json`, would garble messages and protect nothing.
const SHORTEST_SECRET: usize = 6;

/// The caller's credentials, which servers echo in error pages, replies and their stderr.
#[derive(Clone, Default)]
pub(crate) struct Secrets {
    /// The longest first.
    all: Vec<String>,
    /// Those that change, such as tokens, the oldest first.
    #[cfg(feature = "http")]
    learned: Vec<String>,
    /// The values of cookies, the newest first. A balancer may change them with each response, so they are kept
    /// apart, where they cannot push a token out of `learned`.
    cookies: Vec<String>,
}

impl Secrets {
    /// Adds a value, and its last word for the sake of `Bearer token`.
    pub(crate) fn add(&mut self, value: &str) {
        for secret in whole_and_last_word(value) {
            #[cfg(feature = "http")]
            self.learned.retain(|known| known != secret);
            if secret.len() >= SHORTEST_SECRET && !self.all.iter().any(|known| known == secret) {
                self.all.push(secret.into());
            }
        }
        // One secret may hold another, and must not be left half masked.
        self.all.sort_by_key(|secret| core::cmp::Reverse(secret.len()));
    }

    /// Adds a token. Each refresh brings more, so only the latest are remembered.
    #[cfg(feature = "http")]
    pub(crate) fn learn(&mut self, secret: &str) {
        const REMEMBERED: usize = 32;
        match self.learned.iter().position(|known| known == secret) {
            Some(at) => self.learned[at..].rotate_left(1),
            None if secret.len() < SHORTEST_SECRET || self.all.iter().any(|known| known == secret) => {}
            None => {
                self.learned.push(secret.into());
                self.all.insert(self.all.partition_point(|known| known.len() > secret.len()), secret.into());
            }
        }
        if self.learned.len() > REMEMBERED {
            let oldest = self.learned.remove(0);
            self.all.retain(|known| *known != oldest);
        }
    }

    /// Like [`learn`](Self::learn), for a header's value.
    #[cfg(feature = "http")]
    pub(crate) fn learn_header(&mut self, value: &str) {
        for secret in whole_and_last_word(value) {
            self.learn(secret);
        }
    }

    /// Lets a value that was added and is no longer sent be forgotten in its turn.
    #[cfg(feature = "http")]
    pub(crate) fn retire(&mut self, value: &str) {
        let parts = whole_and_last_word(value);
        self.all.retain(|known| !parts.contains(&&**known));
        self.learned.retain(|known| !parts.contains(&&**known));
        self.learn_header(value);
    }

    /// Masks the cookies that are stored now, and a few that they replaced.
    #[cfg(feature = "http")]
    pub(crate) fn set_cookies<'a>(&mut self, values: impl Iterator<Item = &'a str>) {
        const REPLACED: usize = 4;
        let mut cookies: Vec<String> =
            values.filter(|value| value.len() >= SHORTEST_SECRET).map(String::from).collect();
        self.cookies.retain(|old| !cookies.contains(old));
        cookies.extend(self.cookies.drain(..).take(REPLACED));
        self.cookies = cookies;
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        self.all
            .iter()
            .chain(&self.cookies)
            .fold(mask_logins(text), |text: String, secret| text.replace(secret, MASK))
    }

    pub(crate) fn mask_bytes(&self, text: &[u8]) -> String {
        self.mask(&String::from_utf8_lossy(text))
    }

    pub(crate) fn mask_error(&self, error: Error) -> Error {
        let error = error.reworded(|message| self.mask(message));
        let Some(rpc) = error.rpc() else { return error };
        let masked = RpcError::new(rpc.code(), self.mask(rpc.message()));
        match rpc.data().and_then(|data| self.mask(data.as_text()).parse::<crate::Json>().ok()) {
            Some(data) => error.with_rpc(masked.with_data(data)),
            None => error.with_rpc(masked),
        }
    }
}

/// Masks the password of a URL, and the credentials of the Basic scheme. Those of a proxy come from the
/// environment, so they are known by their form alone.
fn mask_logins(text: &str) -> String {
    let mut masked = String::new();
    let mut parts = text.split_inclusive("://");
    masked.extend(parts.next());
    for part in parts {
        let authority =
            part.split(|c: char| c.is_whitespace() || "/\"".contains(c)).next().unwrap_or_default();
        match (authority.find(':'), authority.rfind('@')) {
            (Some(colon), Some(at)) if colon < at => masked.extend([&part[..=colon], MASK, &part[at..]]),
            _ => masked += part,
        }
    }
    #[cfg(feature = "http")]
    if masked.contains("Basic ") {
        return masked.split_inclusive("Basic ").flat_map(mask_leading_credentials).collect();
    }
    masked
}

#[cfg(feature = "http")]
fn mask_leading_credentials(text: &str) -> [&str; 2] {
    use base64::Engine;
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+/=".contains(c));
    let decoded = base64::engine::general_purpose::STANDARD.decode(&text[..text.len() - rest.len()]);
    let is_login = |bytes: Vec<u8>| String::from_utf8(bytes).is_ok_and(|pair| pair.contains(':'));
    if decoded.is_ok_and(is_login) { [MASK, rest] } else { ["", text] }
}

fn whole_and_last_word(value: &str) -> [&str; 2] {
    [value.trim(), value.split_whitespace().last().unwrap_or_default()]
}

/// Whether the name of a variable or a flag says that its value is secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["key", "token", "secret", "pass", "credential", "auth", "cookie"].iter().any(|word| name.contains(word))
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}
