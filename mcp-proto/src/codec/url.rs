use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::{self, Write};
use core::ops::Range;
use core::str::FromStr;

use iri_string::types::{UriAbsoluteStr, UriReferenceStr};

use crate::base::Shared;
use crate::{Error, ErrorKind};

/// An `http` or `https` URL that is cheap to clone.
///
/// Paths and queries often hold keys, so `Debug` shows the origin only.
#[derive(Clone, PartialEq)]
pub struct Url(Shared<Parts>);

#[derive(PartialEq)]
struct Parts {
    /// With the origin in its normal form, and no user or fragment.
    text: String,
    authority: Range<usize>,
    host: Range<usize>,
    port: u16,
    user_info: Option<String>,
}

impl Url {
    /// The whole URL, without a user name, password or fragment.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// Scheme, host and port, as in `https://example.com:8443`.
    pub fn origin(&self) -> &str {
        &self.0.text[..self.0.authority.end]
    }

    /// Whether the scheme is `https`.
    pub fn is_https(&self) -> bool {
        self.0.text.starts_with("https:")
    }

    /// The value of the `Host` header.
    pub fn authority(&self) -> &str {
        &self.0.text[self.0.authority.clone()]
    }

    /// The name or address to connect to, without the brackets of IPv6.
    pub fn host(&self) -> &str {
        self.0.text[self.0.host.clone()].trim_matches(['[', ']'])
    }

    /// The port to connect to.
    pub fn port(&self) -> u16 {
        self.0.port
    }

    /// The path and query, as they stand in a request line.
    pub fn target(&self) -> &str {
        &self.0.text[self.0.authority.end..]
    }

    pub(crate) fn path(&self) -> &str {
        self.target().split('?').next().unwrap_or_default()
    }

    pub(crate) fn query(&self) -> Option<&str> {
        Some(self.target().split_once('?')?.1)
    }

    /// The user name and password that stood before the host, decoded.
    pub(crate) fn credentials(&self) -> Option<(String, String)> {
        let user_info = self.0.user_info.as_deref()?;
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        Some((percent_decode(user), percent_decode(password)))
    }

    /// Resolves a reference, such as a `Location`, against this URL.
    pub(crate) fn join(&self, reference: &str) -> Result<Self, Error> {
        let reference = escape_loose_characters(reference);
        let reference = UriReferenceStr::new(&reference).map_err(|_| invalid("it is malformed"))?;
        let base = UriAbsoluteStr::new(self.as_str()).map_err(|_| invalid("it is malformed"))?;
        reference.resolve_against(base).to_string().parse()
    }
}

impl FromStr for Url {
    type Err = Error;

    /// Spaces around the text are dropped. Spaces and non-ASCII text in the path and query are escaped.
    fn from_str(text: &str) -> Result<Self, Error> {
        let escaped = escape_loose_characters(text);
        let (scheme, default_port) = match escaped.split_once("://") {
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("http") => ("http://", 80),
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("https") => ("https://", 443),
            _ => return Err(invalid("it must start with http:// or https://")),
        };
        let uri = UriReferenceStr::new(&escaped).map_err(|_| invalid("its host or port is malformed"))?;
        let authority = uri.authority_components().filter(|authority| !authority.host().is_empty());
        let authority = authority.ok_or_else(|| invalid("it has no host"))?;
        if authority.host().contains('%') {
            return Err(invalid("its host must be plain ASCII; write an international name as xn--…"));
        }
        let port = match authority.port() {
            None | Some("") => default_port,
            Some(port) => port.parse().map_err(|_| invalid("its port is above 65535"))?,
        };

        let mut text = format!("{scheme}{}", authority.host().to_ascii_lowercase());
        let host = scheme.len()..text.len();
        if port != default_port {
            text += &format!(":{port}");
        }
        let user_info = authority.userinfo().map(String::from);
        let authority = scheme.len()..text.len();
        text += if uri.path_str().is_empty() { "/" } else { uri.path_str() };
        if let Some(query) = uri.query_str() {
            text.extend(["?", query]);
        }
        Ok(Self(Shared::new(Parts { text, authority, host, port, user_info })))
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/…", self.origin())
    }
}

fn invalid(why: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("invalid URL: {why}"))
}

/// Escapes what people leave unescaped and RFC 3986 refuses, and drops the fragment.
fn escape_loose_characters(text: &str) -> String {
    let text = text.trim().split('#').next().unwrap_or_default();
    let authority = text.find("//").filter(|&at| !text[..at].contains(['/', '?'])).map(|at| at + 2);
    let path = authority.map_or(0, |at| text[at..].find(['/', '?']).map_or(text.len(), |length| at + length));
    let mut escaped = String::new();
    for (at, byte) in text.bytes().enumerate() {
        let fits = match byte {
            b'%' => escape_at(text.as_bytes(), at).is_some(),
            b'[' | b']' => at < path,
            _ => is_unreserved(byte) || b":/?@!$&'()*+,;=".contains(&byte),
        };
        push_byte(&mut escaped, byte, fits);
    }
    escaped
}

/// Escapes all but letters, digits and `-._~`, so that the text stays one segment or value.
pub(crate) fn percent_encode(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        push_byte(&mut escaped, byte, is_unreserved(byte));
    }
    escaped
}

pub(crate) fn percent_decode(text: &str) -> String {
    let (mut bytes, mut at) = (Vec::new(), 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        let escape = escape_at(text.as_bytes(), at);
        bytes.push(escape.unwrap_or(byte));
        at += if escape.is_some() { 3 } else { 1 };
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn escape_at(text: &[u8], at: usize) -> Option<u8> {
    let [b'%', high, low] = *text.get(at..at + 3)? else { return None };
    u8::try_from(char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?).ok()
}

fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
}

fn push_byte(out: &mut String, byte: u8, as_it_is: bool) {
    let _infallible = if as_it_is { out.write_char(byte.into()) } else { write!(out, "%{byte:02X}") };
}

/// Whether a host, without port or brackets, names this machine.
pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: core::net::IpAddr| ip.to_canonical().is_loopback())
}
