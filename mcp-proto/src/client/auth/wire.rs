//! The requests and replies of OAuth.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use bytes::Bytes;

use super::failure;
use crate::base::excerpt;
use crate::base::secrets::Secrets;
use crate::client::HttpRequest;
use crate::codec::{Headers, Url, dpop, header, media_type, percent_decode, percent_encode};
use crate::{Error, Json, Object};

/// A whole response. It is never logged, as it may hold tokens that we do not know yet.
pub(in crate::client) struct OAuthResponse {
    pub(super) status: u16,
    members: Option<Object>,
}

impl OAuthResponse {
    pub(in crate::client) fn new(status: u16, body: Bytes) -> Self {
        Self { status, members: Json::parse(body).ok().and_then(|json| json.to_object()) }
    }

    /// The JSON object of a success.
    pub(super) fn success(&self) -> Option<&Object> {
        self.members.as_ref().filter(|_| (200..300).contains(&self.status))
    }

    pub(super) fn error_code(&self) -> Option<String> {
        self.members.as_ref()?.read("error")
    }

    pub(super) fn error_description(&self) -> Option<String> {
        self.members.as_ref()?.read("error_description")
    }

    pub(super) fn lacks_nonce(&self) -> bool {
        self.error_code().as_deref() == Some(dpop::USE_NONCE)
    }

    /// Whether the same request may succeed later.
    pub(super) fn is_transient(&self) -> bool {
        matches!(self.status, 408 | 429 | 500..)
    }

    pub(super) fn refusal(&self, what: &str, secrets: &Secrets) -> Error {
        let reason = reason(self.error_code(), self.error_description(), secrets);
        let error = failure(format!("{what}: HTTP {}{reason}", self.status));
        if self.is_transient() {
            error.with_kind(crate::ErrorKind::Http).with_status(self.status)
        } else {
            error
        }
    }
}

/// An authorization server's error code and description, to append to our message.
pub(super) fn reason(code: Option<String>, description: Option<String>, secrets: &Secrets) -> String {
    let words = code.into_iter().chain(description);
    words.map(|words| format!(": {}", excerpt(secrets.mask(&words).as_bytes()))).collect()
}

/// A member that counts seconds. Some issuers write the number as a string.
pub(super) fn seconds(members: &Object, name: &str) -> Option<Duration> {
    members.read(name).or_else(|| members.read::<String>(name)?.parse().ok()).map(Duration::from_secs)
}

pub(super) fn get(url: Url) -> HttpRequest {
    let mut headers = Headers::new();
    headers.push(header::ACCEPT, media_type::JSON);
    HttpRequest {
        method: "GET",
        url,
        headers,
        body: Bytes::new(),
        call: None,
        is_for_oauth: true,
        unsigned_proof: None,
    }
}

pub(super) fn post(url: Url, content_type: &'static str, body: impl Into<Bytes>) -> HttpRequest {
    let mut request = HttpRequest { method: "POST", body: body.into(), ..get(url) };
    request.headers.push(header::CONTENT_TYPE, content_type);
    request
}

/// Pairs for a query or a form. Those with an empty value are left out.
pub(super) fn form<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| format!("{name}={}", percent_encode(value))).collect::<Vec<_>>().join("&")
}

/// Every value that a URL's query gives to a name.
pub(super) fn parameters<'a>(url: &'a str, name: &'a str) -> impl Iterator<Item = String> + 'a {
    let query = url.split('#').next().and_then(|url| url.split_once('?')).map_or("", |(_, query)| query);
    let pairs = query.trim_end().split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.filter(move |(key, _)| *key == name).map(|(_, value)| percent_decode(&value.replace('+', " ")))
}

pub(super) fn parameter(url: &str, name: &str) -> Option<String> {
    parameters(url, name).next()
}
