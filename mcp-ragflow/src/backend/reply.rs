//! Tells a success from the many forms of failure. RAGFlow reports most errors with HTTP 200.

use bytes::Bytes;
use hyper::Response;
use hyper::header::LOCATION;
use mcp_transport_tokio::{Json, Object};

use super::{Error, Key, normalize};

/// Gives the normalized members of a success. The caller puts "RAGFlow" before the text of an [`Error::Failed`].
pub fn parse(response: &Response<Bytes>, key: &Key) -> Result<Object, Error> {
    let json = Json::parse(normalize::normalize(response.body()));
    let (status, reply) =
        (response.status(), json.ok().and_then(|json| json.to_object()).unwrap_or_default());
    match reply.get("code").and_then(|code| code.decode().ok()) {
        Some(0) if status.is_success() => Ok(reply),
        Some(code) if code != 0 => {
            let message = reply.get("message").cloned().unwrap_or_default();
            let message = key.mask(&message.to_str().unwrap_or_else(|| message.as_text().into()));
            Err(Error::Refused { code, message })
        }
        _ => Err(Error::Failed(format!("answered HTTP {status} with {}", key.mask(&describe(response))))),
    }
}

fn describe(response: &Response<Bytes>) -> String {
    if let Some(location) = response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
        let location = String::from_utf8_lossy(location.as_bytes());
        // A query can repeat the request in escapes that would keep the key from being masked.
        let location = location.split('?').next().unwrap_or_default();
        return format!("a redirect to {location}, which is not followed; check the base URL");
    }
    let text = String::from_utf8_lossy(response.body());
    match text.trim() {
        "" => "an empty body".into(),
        page if page.starts_with('<') => {
            let title = page.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
            let title = title.map(|(title, _)| format!(" ({})", title.trim())).unwrap_or_default();
            format!("an HTML page{title} instead of JSON")
        }
        other => format!("a body that is not its JSON: {other}"),
    }
}
