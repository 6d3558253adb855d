//! What can be decided from a request's head: whether to serve it at all, and how.

use alloc::format;
use alloc::string::{String, ToString};

use super::{EVENT_STREAM, Mode};
use crate::base::excerpt;
use crate::codec::http1::{RequestHead, list};
use crate::codec::{self, Headers, header, is_loopback, is_media_type};
use crate::server::http_response::JSON;
use crate::server::service::paths::same_path;
use crate::server::service::peer::Placement;
use crate::server::sync::catch_panic;
use crate::server::{HttpResponse, Limits, Replies, ServerOptions};

/// What an admitted request asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operation {
    Post,
    Get,
    Delete,
    LegacyStream,
    LegacyMessage,
}

/// Where a request's head leads.
pub(super) enum Routed {
    To(Operation),
    /// A preflight or a route of the application's, which needs no caller or body.
    Answered(HttpResponse),
}

/// Finds the route, or refuses the request.
pub(super) fn route(
    options: &ServerOptions,
    mode: Mode,
    placement: Placement,
    head: &RequestHead,
) -> Result<Routed, HttpResponse> {
    check_size(&options.limits, head)?;
    check_host(options, placement, head)?;
    check_origin(options, head.headers())?;

    let path = head.path();
    let is_endpoint =
        |ours: &String| same_path(ours, path) || placement == Placement::Mounted && same_path("/", path);
    let (stream, messages) = options
        .legacy_paths
        .as_ref()
        .filter(|_| mode == Mode::Full)
        .map(|(stream, messages)| (stream, messages))
        .unzip();
    let (route, allowed) = if options.path.as_ref().is_some_and(is_endpoint) {
        match head.method() {
            "POST" => (Some(Operation::Post), ""),
            // 2026-07-28, Streamable HTTP, "Earlier Streamable HTTP Revisions".
            _ if !options.has_sessions || mode == Mode::OneShot => (None, "POST"),
            "GET" => (Some(Operation::Get), ""),
            method => ((method == "DELETE").then_some(Operation::Delete), "GET, POST, DELETE"),
        }
    } else if stream.is_some_and(|ours| same_path(ours, path)) {
        ((head.method() == "GET").then_some(Operation::LegacyStream), "GET")
    } else if messages.is_some_and(|ours| same_path(ours, path)) {
        ((head.method() == "POST").then_some(Operation::LegacyMessage), "POST")
    } else if let Some((_, handler)) = options.routes.iter().find(|(ours, _)| same_path(ours, path)) {
        if matches!(head.method(), "GET" | "HEAD") {
            let response = catch_panic(|| handler(head));
            return response
                .map(Routed::Answered)
                .ok_or_else(|| HttpResponse::refusal(500, "the route panicked"));
        }
        (None, "GET, HEAD")
    } else {
        let endpoint = options.main_path().map(|path| format!("; MCP is at {path}"));
        return Err(HttpResponse::refusal(
            404,
            format!("nothing is at this path{}", endpoint.unwrap_or_default()),
        ));
    };
    match route {
        Some(route) => Ok(Routed::To(route)),
        None if head.method() == "OPTIONS"
            && head.headers().get("access-control-request-method").is_some() =>
        {
            Ok(Routed::Answered(preflight(head.headers(), allowed)))
        }
        None => Err(not_allowed(allowed)),
    }
}

pub(super) fn not_allowed(allowed: &str) -> HttpResponse {
    HttpResponse::refusal(405, format!("this path takes only {allowed}")).with_header("allow", allowed)
}

/// A driver's own buffer may be larger than the limit.
fn check_size(limits: &Limits, head: &RequestHead) -> Result<(), HttpResponse> {
    let headers = head.headers().iter().map(|(name, value)| name.len() + value.len() + 4).sum::<usize>();
    let (limit, target) = (limits.head_size, head.path().len() + head.query().map_or(0, str::len));
    if target + headers > limit {
        let status = if target > limit { 414 } else { 431 };
        return Err(HttpResponse::refusal(
            status,
            format!("the HTTP head is past the limit of {limit} bytes"),
        ));
    }
    Ok(())
}

/// A web page that reaches a local server by DNS rebinding still names its own host. A request without exactly
/// one `Host` is malformed (RFC 9112, 3.2).
fn check_host(options: &ServerOptions, placement: Placement, head: &RequestHead) -> Result<(), HttpResponse> {
    let serves_any = placement == Placement::Network && options.hosts.is_empty()
        || options.hosts.iter().any(|ours| ours == "*");
    let mut hosts = list(head.headers(), "host");
    let host = match (hosts.next().map(core::str::from_utf8), hosts.next()) {
        (Some(Ok(host)), None) => host,
        (None, _) if head.is_http_1_0 && serves_any => return Ok(()),
        _ => return Err(HttpResponse::refusal(400, "the request must have one Host header")),
    };
    let name = without_port(host);
    let is_listed = |ours: &String| {
        ours.eq_ignore_ascii_case(host) || ours.trim_matches(['[', ']']).eq_ignore_ascii_case(name)
    };
    if is_loopback(name) || options.hosts.iter().any(is_listed) {
        return Ok(());
    }
    if !host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".:-_[]~%!$&'()*+;=".contains(&byte)) {
        return Err(HttpResponse::refusal(400, "the Host header is malformed"));
    }
    if serves_any { Ok(()) } else { Err(forbidden("host", host.as_bytes())) }
}

/// An origin that is not allowed gets 403 (2026-07-28, Streamable HTTP, "Security & Endpoint").
fn check_origin(options: &ServerOptions, headers: &Headers) -> Result<(), HttpResponse> {
    let is_local = |origin: &[u8]| {
        let authority = core::str::from_utf8(origin).ok().and_then(|origin| origin.split_once("://"));
        authority.is_some_and(|(_, authority)| is_loopback(without_port(authority)))
    };
    match list(headers, "origin").find(|origin| !is_local(origin) && !is_listed_origin(options, origin)) {
        Some(origin) => Err(forbidden("origin", origin)),
        None => Ok(()),
    }
}

fn is_listed_origin(options: &ServerOptions, origin: &[u8]) -> bool {
    let is_it =
        |ours: &String| ours == "*" || ours.trim_end_matches('/').as_bytes().eq_ignore_ascii_case(origin);
    options.origins.iter().any(is_it)
}

fn forbidden(what: &str, value: &[u8]) -> HttpResponse {
    let value = excerpt(value);
    HttpResponse::refusal(
        403,
        format!("the {what} {value} is not allowed; ServerOptions::with_allowed_{what} allows it"),
    )
}

/// Gives the whole text if what follows the name is no port, so that it matches nothing.
fn without_port(authority: &str) -> &str {
    let name = match authority.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => authority,
    };
    name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name)
}

/// The headers that let a listed origin's pages read the response.
pub(super) fn cors(options: &ServerOptions, request: &Headers) -> Headers {
    let mut headers = Headers::new();
    if let Some(origin) = request.get("origin").filter(|origin| is_listed_origin(options, origin.as_bytes()))
    {
        headers.push("access-control-allow-origin", String::from(origin));
        headers.push("access-control-expose-headers", "mcp-session-id, www-authenticate, retry-after");
        headers.push("vary", "origin");
    }
    headers
}

/// Answers a CORS preflight. A browser takes it for a refusal unless [`cors`] adds its headers.
fn preflight(request: &Headers, allowed: &str) -> HttpResponse {
    HttpResponse::new(204)
        .with_header("access-control-allow-methods", allowed)
        .with_header(
            "access-control-allow-headers",
            request.get("access-control-request-headers").unwrap_or_default(),
        )
        .with_header("access-control-max-age", "600")
}

/// Checks what a request says of its body, and gives the announced length.
pub(super) fn check_body(limits: &Limits, headers: &Headers) -> Result<usize, HttpResponse> {
    if !headers.values(header::CONTENT_TYPE).next().is_some_and(|kind| is_media_type(kind, JSON)) {
        return Err(HttpResponse::refusal(415, "the Content-Type must be application/json"));
    }
    if list(headers, "content-encoding").any(|coding| !coding.eq_ignore_ascii_case(b"identity")) {
        return Err(HttpResponse::refusal(415, "the body must have no Content-Encoding"));
    }
    match headers.get("content-length").and_then(|length| length.parse::<u64>().ok()).unwrap_or(0).try_into()
    {
        Ok(length) if length <= limits.message_size => Ok(length),
        _ => Err(too_large(limits)),
    }
}

pub(super) fn too_large(limits: &Limits) -> HttpResponse {
    HttpResponse::refusal(413, codec::too_large(limits.message_size).to_string())
}

/// The form of the reply: the `preferred` one, as far as the client accepts it.
pub(super) fn negotiate(headers: &Headers, preferred: Replies) -> Result<Replies, HttpResponse> {
    if headers.values(header::ACCEPT).eq([crate::codec::media_type::JSON_OR_EVENT_STREAM.as_bytes()]) {
        return Ok(preferred);
    }
    match (accepts(headers, JSON), accepts(headers, EVENT_STREAM)) {
        (true, true) => Ok(preferred),
        (true, false) => Ok(Replies::Json),
        (false, true) => Ok(Replies::Sse),
        (false, false) => {
            Err(HttpResponse::refusal(406, format!("Accept must allow {JSON} or {EVENT_STREAM}")))
        }
    }
}

/// For a driver that cannot stream.
pub(super) fn require_json(headers: &Headers) -> Result<Replies, HttpResponse> {
    if accepts(headers, JSON) {
        return Ok(Replies::Json);
    }
    Err(HttpResponse::refusal(406, format!("Accept must allow {JSON}")))
}

pub(super) fn require_stream(headers: &Headers) -> Result<(), HttpResponse> {
    if accepts(headers, EVENT_STREAM) {
        return Ok(());
    }
    Err(HttpResponse::refusal(406, format!("Accept must allow {EVENT_STREAM}")))
}

/// The most specific range that covers the type decides, and no range at all allows everything (RFC 9110,
/// 12.5.1).
fn accepts(headers: &Headers, media_type: &str) -> bool {
    let family = if media_type == JSON { "application/*" } else { "text/*" };
    let ranges = || list(headers, header::ACCEPT).filter(|range| !range.is_empty());
    let deciding =
        [media_type, family, "*/*"].into_iter().find_map(|name| ranges().find(|it| is_media_type(it, name)));
    let is_refusal = |parameter: &[u8]| match parameter.trim_ascii() {
        [b'q' | b'Q', b'=', weight @ ..] => weight.iter().all(|digit| matches!(digit, b'0' | b'.')),
        _ => false,
    };
    match deciding {
        Some(range) => !range.split(|&byte| byte == b';').any(is_refusal),
        None => ranges().next().is_none(),
    }
}
