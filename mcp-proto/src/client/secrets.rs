use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::{Error, RpcError};

pub(crate) const MASK: &str = "***";
/// Masking shorter values, such as `1` or `json`, would garble messages and protect nothing.
const SHORTEST: usize = 6;

/// The caller's credentials, which servers echo in error pages, replies and their stderr.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// Adds a value, and its last word for the sake of `Bearer token`.
    pub(crate) fn add(&mut self, value: &str) {
        for secret in [value.trim(), value.split_whitespace().last().unwrap_or_default()] {
            if secret.len() >= SHORTEST && !self.0.iter().any(|known| known == secret) {
                self.0.push(secret.into());
            }
        }
        // One secret may hold another, and must not be left half masked.
        self.0.sort_by_key(|secret| core::cmp::Reverse(secret.len()));
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text: String, secret| text.replace(secret, MASK))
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
