//! Checks the headers that repeat parts of a request's body (2026-07-28, Streamable HTTP, "Request Metadata").

use alloc::format;

use crate::ErrorCode;
use crate::base::excerpt;
use crate::codec::{Headers, header, mcp_headers};
use crate::model::Version;
use crate::model::names::meta;
use crate::server::machine::status;
use crate::server::{Failure, HttpResponse, Request};

/// An unknown revision gets 400 ("Protocol Version Header").
pub(super) fn check_version(headers: &Headers) -> Result<(), HttpResponse> {
    match headers.get(header::VERSION).map(Version::from) {
        Some(version) if !version.is_known() => {
            Err(HttpResponse::refusal_of(None, Request::unsupported(&version)))
        }
        _ => Ok(()),
    }
}

/// A proxy may have acted on the headers, so the body must say the same ("Server Validation").
pub(super) fn check_stateless(
    headers: &Headers,
    announced: Option<&Version>,
    request: &Request,
) -> Result<(), Failure> {
    if request.meta().has(meta::VERSION) {
        check_header(headers, header::VERSION, Some(request.protocol_version().as_str()))?;
    }
    if let Some(version) = announced.filter(|version| !version.is_known()) {
        return Err(Request::unsupported(version));
    }
    if !request.is_stateless {
        return Err(request.lacks_session());
    }
    check_header(headers, header::METHOD, Some(request.method()))?;
    match mcp_headers::name_parameter(request.method()).and_then(|name| request.params().get(name)?.to_str())
    {
        Some(name) => check_header(headers, header::NAME, Some(&name)),
        None => Ok(()),
    }
}

/// Checks that the header `name` repeats the body's `value`, and is missing if that is.
fn check_header(headers: &Headers, name: &str, value: Option<&str>) -> Result<(), Failure> {
    check_parameter(headers, name, value, &|| false)
}

/// The same for a value that may be a number in the body.
pub(super) fn check_parameter(
    headers: &Headers,
    name: &str,
    value: Option<&str>,
    is_number: &dyn Fn() -> bool,
) -> Result<(), Failure> {
    let is_parameter = name.starts_with(header::PARAM_PREFIX);
    let is_same = |sent: &str, value: &str| {
        // `42.0` is 42 to the many languages that have one kind of number.
        let is_same_number = |(whole, fraction): (&str, &str)| {
            whole == value && whole.parse::<i64>().is_ok() && fraction.bytes().all(|digit| digit == b'0')
        };
        sent == value || sent.split_once('.').is_some_and(is_same_number) && is_number()
    };
    // Only these may be in Base64 ("Value Encoding").
    let matches = |sent: &[u8], value: &str| match is_parameter || name == header::NAME {
        true => mcp_headers::decode_value(sent).is_some_and(|sent| is_same(&sent, value)),
        false => sent == value.as_bytes(),
    };
    let mut sent = headers.values(name).peekable();
    let fault = match (sent.peek().is_some(), value) {
        (false, None) => return Ok(()),
        (false, Some(_)) => "is missing".into(),
        (true, None) => "has no value in the body".into(),
        (true, Some(value)) if sent.all(|sent| matches(sent, value)) => return Ok(()),
        (true, Some(value)) => format!("does not match the body's {}", excerpt(value.as_bytes())),
    };
    Err(mismatch(name, &fault))
}

pub(super) fn mismatch(name: &str, fault: &str) -> Failure {
    let message = format!("Header mismatch: {name} {fault}");
    Failure::refusal(status::BAD_REQUEST, ErrorCode::HEADER_MISMATCH, message)
}
