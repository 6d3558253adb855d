//! Turns a status that is no success, and the body that came with it, into an error.

use alloc::format;
use alloc::string::{String, ToString};

use bytes::Bytes;

use super::exchange::Exchange;
use super::response::Response;
use crate::base::excerpt;
use crate::client::engine::{Engine, TransportKind};
use crate::client::trace_wire;
use crate::codec::jsonrpc::RequestId;
use crate::codec::{Frame, sse};
use crate::{Delivery, Error, ErrorCode, ErrorKind, Json, Object, RpcError};

pub(super) fn read(engine: &mut Engine, exchange: &Exchange, response: Response) -> Error {
    let Response { status, challenge, body, .. } = response;
    let body = unwrap_event(body.into_bytes());
    trace_wire!(engine, "<- {}", engine.secrets.mask_bytes(&body));
    // Servers often leave out `jsonrpc` and the id here, so this is not read as a message.
    let members = Json::parse(body.clone()).ok().and_then(|json| json.to_object()).unwrap_or_default();
    let has_code = members.read::<Object>("error").is_some_and(|error| error.has("code"));
    let rpc: Option<RpcError> = members.read("error").filter(|_| has_code);
    let id = members.read::<RequestId>("id").and_then(|id| id.to_u64());
    let is_own = rpc.is_some() && id.is_some() && id == exchange.purpose.wire();
    let words = match &rpc {
        Some(rpc) => excerpt(engine.secrets.mask(&rpc.to_string()).as_bytes()),
        None => readable(engine.secrets.mask_bytes(&body).as_bytes()),
    };

    let code = rpc.as_ref().map(RpcError::code);
    // An error with our id may be the handler's own, about a session in the tool's sense of the word.
    let is_from_handler =
        is_own && matches!(code, Some(ErrorCode::INVALID_PARAMS | ErrorCode::INTERNAL_ERROR));
    let names_session = !is_from_handler && words.to_ascii_lowercase().contains("session");
    let is_in_session = exchange.session.is_some()
        || (engine.transport == TransportKind::LegacySse && !engine.is_connecting());
    // The old SDKs refuse a stateless request with one of these.
    let is_from_older_server = !is_own && code.is_some_and(|code| matches!(code.get(), -32000 | -32600));
    // 2025-11-25 basic/transports, "Session Management", prescribes 404. Real servers also send the others.
    let kind = match status {
        404 | 410 if is_in_session && (names_session || !is_own) => ErrorKind::SessionLost,
        400 | 401 if is_in_session && names_session && challenge.is_none() => ErrorKind::SessionLost,
        400 if engine.is_stateless() && is_from_older_server => ErrorKind::SessionLost,
        401 | 403 => ErrorKind::Unauthorized,
        _ if is_own => ErrorKind::Rpc,
        _ => ErrorKind::Http,
    };
    let delivery = match rpc.clone().filter(|_| kind == ErrorKind::Rpc) {
        // JSON-RPC has no code for a busy server, so only the status says that nothing ran.
        Some(_) if status == 429 => Delivery::Refused,
        Some(rpc) => Error::from(rpc).delivery(),
        None if status < 500 => Delivery::Refused,
        None => Delivery::MaybeRan,
    };
    let separator = if words.is_empty() { "" } else { ": " };
    let error = Error::new(kind, format!("the server answered HTTP {status}{separator}{words}"));
    let error = error.with_status(status).with_delivery(delivery);
    match rpc {
        Some(rpc) => error.with_rpc(rpc),
        None if wants_client_certificate(status, &words) => {
            error.with_remedy(crate::Remedy::ClientCertificate)
        }
        None => error,
    }
}

/// nginx completes the TLS handshake, and then refuses a missing or bad certificate with one of these pages.
fn wants_client_certificate(status: u16, words: &str) -> bool {
    matches!(status, 400 | 495 | 496)
        && ["No required SSL certificate", "The SSL certificate error"]
            .iter()
            .any(|page| words.contains(page))
}

/// The last event's data, if the body is an event stream under another media type or status.
pub(super) fn unwrap_event(body: Bytes) -> Bytes {
    if ![&b"data:"[..], b"event:", b"id:", b":"].iter().any(|field| body.starts_with(field)) {
        return body;
    }
    let (mut parser, mut rest) = (sse::Parser::new(body.len()), body.clone());
    match core::iter::from_fn(|| parser.next(&mut rest)).last().map(sse::Event::into_data) {
        Some(Frame::Whole(data)) => data,
        _ => body,
    }
}

/// The start of a body, without the markup of an error page.
pub(super) fn readable(body: &[u8]) -> String {
    if !body.trim_ascii_start().starts_with(b"<") {
        return excerpt(body);
    }
    let page = String::from_utf8_lossy(&body[..body.len().min(8192)]);
    let texts = page.split('<').filter_map(|tag| tag.split_once('>'));
    let texts = texts.filter(|(tag, _)| !tag.starts_with("style") && !tag.starts_with("script"));
    excerpt(texts.flat_map(|(_, text)| [text.trim(), " "]).collect::<String>().trim().as_bytes())
}
